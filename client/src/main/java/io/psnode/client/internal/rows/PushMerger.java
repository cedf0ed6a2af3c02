package io.psnode.client.internal.rows;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.Section;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Joins a batch's pushes to one table, so that a key in several of them takes one step. */
final class PushMerger {
  private PushMerger() {}

  /** In a sync step a table takes one push, so pushes that cannot be joined are refused. */
  static List<TableOperation> merge(List<TableOperation> operations, boolean syncStep) {
    if (operations.size() < 2) {
      return operations;
    }
    List<List<TableOperation>> runs = new ArrayList<>();
    Map<Integer, List<TableOperation>> lastByTable = new HashMap<>();
    for (TableOperation operation : operations) {
      int table = operation.table().definition().id();
      List<TableOperation> run = lastByTable.get(table);
      if (run == null || !joinable(run.get(0), operation)) {
        if (run != null && syncStep && !operation.isRead()) {
          throw ErrorCode.INVALID.exception(
              "table '%s': the pushes of one sync step need the same lr and step"
                  .formatted(operation.table().name()));
        }
        run = new ArrayList<>(1);
        runs.add(run);
        lastByTable.put(table, run);
      }
      run.add(operation);
    }
    return runs.stream().map(PushMerger::join).toList();
  }

  private static boolean joinable(TableOperation first, TableOperation next) {
    return first.op() == Section.PUSH
        && next.op() == Section.PUSH
        && first.flags() == next.flags()
        && first.rate() == next.rate()
        && first.step() == next.step();
  }

  private static TableOperation join(List<TableOperation> run) {
    if (run.size() == 1) {
      return run.get(0);
    }
    return run.get(0).table().definition().dense() ? sum(run) : concatenate(run);
  }

  private static TableOperation sum(List<TableOperation> run) {
    float[] sum = run.get(0).values().clone();
    for (TableOperation next : run.subList(1, run.size())) {
      for (int i = 0; i < sum.length; i++) {
        sum[i] += next.values()[i];
      }
    }
    return run.get(0).with(run.get(0).keys(), sum);
  }

  private static TableOperation concatenate(List<TableOperation> run) {
    int dim = run.get(0).table().definition().dim();
    long count = run.stream().mapToLong(push -> push.keys().length).sum();
    long limit = Math.min(TableOperation.MAX_KEYS, Limits.MAX_DENSE_FLOATS / dim);
    Limits.checkRange("the number of keys pushed to one table", count, 0, limit);
    long[] keys = new long[(int) count];
    float[] values = new float[keys.length * dim];
    int at = 0;
    for (TableOperation push : run) {
      System.arraycopy(push.keys(), 0, keys, at, push.keys().length);
      System.arraycopy(push.values(), 0, values, at * dim, push.values().length);
      at += push.keys().length;
    }
    return run.get(0).with(keys, values);
  }
}
