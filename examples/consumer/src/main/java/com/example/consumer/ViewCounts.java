package com.example.consumer;

import io.psnode.api.Initializer;
import io.psnode.api.TableSpec;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import java.util.Arrays;

/** How often each item was viewed, shared by every process that uses the cluster. */
final class ViewCounts {
  private final SparseTable table;

  ViewCounts(PsClient ps) {
    table = ps.table(TableSpec.sparse("views", 1).init(Initializer.zeros()));
  }

  void viewed(long... items) {
    float[] ones = new float[items.length];
    Arrays.fill(ones, 1);
    table.add(items, ones);
  }

  float[] of(long... items) {
    return table.pull(items);
  }
}
