package io.psnode.client;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.client.internal.Client;
import io.psnode.transport.Calls;
import io.psnode.transport.Status;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** What the client's cluster tests share. */
final class Trainers {
  /** Enough keys to reach every shard. */
  static final long[] KEYS = LongStream.range(0, 200).toArray();

  static final float[] ONES = filled(KEYS.length, 1);

  private Trainers() {}

  static String uniqueName() {
    return UUID.randomUUID().toString();
  }

  /** Makes each value minus the sum of its gradients. */
  static TableSpec counting(TableSpec spec) {
    return spec.optimizer(Optimizer.sgd(1)).init(Initializer.zeros());
  }

  static SparseTable counters(PsClient ps) {
    return ps.table(counting(TableSpec.sparse(uniqueName(), 1)));
  }

  static Batch pushOnes(SparseTable table) {
    return Batch.create().push(table, KEYS, ONES);
  }

  static float[] filled(int count, float value) {
    float[] values = new float[count];
    Arrays.fill(values, value);
    return values;
  }

  static CompletableFuture<Void> inBackground(Runnable work) {
    return CompletableFuture.runAsync(work, task -> new Thread(task).start());
  }

  static CompletableFuture<Void> startAll(int ranks, IntConsumer trainer) {
    return CompletableFuture.allOf(
        IntStream.range(0, ranks)
            .mapToObj(rank -> inBackground(() -> trainer.accept(rank)))
            .toArray(CompletableFuture<?>[]::new));
  }

  /** Joins every rank before any of them can finish. */
  static List<GroupMember> joinAll(PsClient ps, GroupSpec group) {
    return IntStream.range(0, group.size()).mapToObj(rank -> ps.join(group, rank)).toList();
  }

  static String stateOf(PsClient ps, GroupSpec group, int rank) {
    return status(ps).groups().stream()
        .filter(known -> known.name().equals(group.name()))
        .flatMap(known -> known.trainers().stream())
        .filter(trainer -> trainer.rank() == rank)
        .map(trainer -> trainer.state())
        .findAny()
        .orElse("");
  }

  static Status status(PsClient ps) {
    return Client.of(ps).call(Calls.STATUS, new Calls.StatusRequest(false), Status.class);
  }
}
