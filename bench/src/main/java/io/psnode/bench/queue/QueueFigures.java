package io.psnode.bench.queue;

import io.psnode.api.TableSpec;
import io.psnode.api.internal.Layout;
import io.psnode.client.DataQueue;
import io.psnode.client.GroupMember;
import io.psnode.client.GroupSpec;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.client.internal.Client;
import io.psnode.launcher.local.ServerProcess;
import io.psnode.transport.Calls;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.LongSummaryStatistics;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * The program behind {@code bench/queue}. Each trainer has a client of its own, and they call on
 * the three servers in equal shares. One more client pulls a few rows every 10 ms.
 */
public final class QueueFigures {
  private static final long[] KEYS = LongStream.range(0, 64).toArray();
  private static final long PROGRESS_NANOS = 10_000_000_000L;

  /** The takes so far and the time that they took, and the processor time of both sides. */
  private record Totals(
      long atNanos, long takes, long takeNanos, long clientNanos, long serverNanos) {}

  private final int splits;
  private final long workNanos;
  private final AtomicLongArray takeNanos;

  private QueueFigures(int splits, long workMillis) {
    this.splits = splits;
    this.workNanos = workMillis * 1_000_000;
    this.takeNanos = new AtomicLongArray(splits);
  }

  public static void main(String[] args) {
    List<ServerProcess> servers = new ArrayList<>();
    try {
      for (int i = 0; i < 3; i++) {
        String folder = "--data-dir=" + Path.of(args[3], "server-" + i);
        String seeds = i == 0 ? "--min-servers=3" : "--seeds=" + servers.get(0).address();
        servers.add(ServerProcess.launch(folder, seeds));
      }
      new QueueFigures(Integer.parseInt(args[1]), Long.parseLong(args[2]))
          .run(Integer.parseInt(args[0]), servers.stream().map(ServerProcess::address).toList());
    } catch (RuntimeException failure) {
      servers.forEach(server -> System.err.println(server.log() + "\n"));
      throw failure;
    } finally {
      servers.forEach(ServerProcess::close);
    }
  }

  private void run(int trainers, List<String> addresses) {
    List<PsClient> clients = new ArrayList<>();
    try (PsClient ps = PsClient.connect(addresses.get(0))) {
      SparseTable table = ps.table(TableSpec.sparse("rows", 16));
      List<GroupMember> members = new ArrayList<>();
      List<DataQueue> queues = new ArrayList<>();
      for (int rank = 0; rank < trainers; rank++) {
        clients.add(PsClient.connect(addresses.get(rank % addresses.size())));
        GroupMember member =
            clients.get(rank).join(GroupSpec.async("job").lease(Duration.ofSeconds(60)));
        members.add(member);
        queues.add(member.queue("splits", "made up", splits, 1));
      }
      long version = layoutVersion(ps);
      long startNanos = System.nanoTime();
      CompletableFuture<Void> all = drainAll(queues);
      Totals printed = totals();
      LongStream.Builder pulls = LongStream.builder();
      while (!all.isDone()) {
        long beforeNanos = System.nanoTime();
        table.pull(KEYS);
        pulls.add(System.nanoTime() - beforeNanos);
        LockSupport.parkNanos(10_000_000);
        if (System.nanoTime() - printed.atNanos() >= PROGRESS_NANOS) {
          printed = printProgress(printed, startNanos);
        }
      }
      all.join();
      printProgress(printed, startNanos);
      double seconds = (System.nanoTime() - startNanos) / 1e9;
      long[] takes = IntStream.range(0, splits).mapToLong(takeNanos::get).sorted().toArray();
      report("takes", takes, seconds);
      report("another client's pulls", pulls.build().sorted().toArray(), seconds);
      if (takes[0] == 0) {
        throw new IllegalStateException("a split was never handed out");
      }
      // The first take creates the queue, which is a decision like any other.
      if (layoutVersion(ps) > version + 1) {
        throw new IllegalStateException("the layout's version has moved on");
      }
      members.forEach(GroupMember::finish);
    } finally {
      clients.forEach(PsClient::close);
    }
  }

  /** Fails as soon as one trainer does, since the others would wait for the split that it holds. */
  private CompletableFuture<Void> drainAll(List<DataQueue> queues) {
    List<CompletableFuture<Void>> trainers =
        queues.stream()
            .map(
                queue ->
                    CompletableFuture.runAsync(
                        () -> drain(queue), task -> new Thread(task).start()))
            .toList();
    CompletableFuture<Void> all =
        CompletableFuture.allOf(trainers.toArray(CompletableFuture<?>[]::new));
    for (CompletableFuture<Void> trainer : trainers) {
      trainer.exceptionally(
          failure -> {
            all.completeExceptionally(failure);
            return null;
          });
    }
    return all;
  }

  private Totals totals() {
    LongSummaryStatistics takes =
        IntStream.range(0, splits)
            .mapToLong(takeNanos::get)
            .filter(nanos -> nanos > 0)
            .summaryStatistics();
    ProcessHandle self = ProcessHandle.current();
    return new Totals(
        System.nanoTime(),
        takes.getCount(),
        takes.getSum(),
        processorNanos(self),
        self.children().mapToLong(QueueFigures::processorNanos).sum());
  }

  private static long processorNanos(ProcessHandle process) {
    return process.info().totalCpuDuration().orElse(Duration.ZERO).toNanos();
  }

  private Totals printProgress(Totals before, long startNanos) {
    Totals now = totals();
    double divisor = 1e6 * Math.max(1, now.takes() - before.takes());
    System.out.printf(
        Locale.ROOT,
        "%3.0f s: %,d takes, mean %.1f ms; since the last line %.1f ms, and processor time a take"
            + " %.2f ms in the servers, %.2f ms in the clients%n",
        (now.atNanos() - startNanos) / 1e9,
        now.takes(),
        now.takeNanos() / 1e6 / Math.max(1, now.takes()),
        (now.takeNanos() - before.takeNanos()) / divisor,
        (now.serverNanos() - before.serverNanos()) / divisor,
        (now.clientNanos() - before.clientNanos()) / divisor);
    return now;
  }

  private void drain(DataQueue queue) {
    while (true) {
      long beforeNanos = System.nanoTime();
      Optional<DataQueue.Split> split = queue.next();
      if (split.isEmpty()) {
        return;
      }
      if (takeNanos.getAndSet(split.get().index(), System.nanoTime() - beforeNanos) != 0) {
        throw new IllegalStateException(split.get() + " was handed out twice");
      }
      LockSupport.parkNanos(workNanos);
    }
  }

  private static long layoutVersion(PsClient ps) {
    return Client.of(ps).call(Calls.LAYOUT, new Calls.None(), Layout.class).version();
  }

  private static void report(String what, long[] sortedNanos, double seconds) {
    System.out.printf(
        Locale.ROOT,
        "%s: mean %.1f ms, 99th percentile %.1f ms, %,.0f a second%n",
        what,
        LongStream.of(sortedNanos).average().orElse(0) / 1e6,
        sortedNanos[(int) (sortedNanos.length * 0.99)] / 1e6,
        sortedNanos.length / seconds);
  }
}
