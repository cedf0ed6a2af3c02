package io.psnode.launcher.failover;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.client.ConnectOptions;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * Clients that each push unit gradients to keys of their own under SGD at rate 1, so that every
 * value must equal minus the pushes acknowledged. Each checks that after every push.
 */
public final class CountingClients implements AutoCloseable {
  private static final int KEYS = 256;
  private static final int DIM = 4;
  private static final Duration PATIENCE = Duration.ofMinutes(3);

  /** Pushes; lost and doubled count a push once however many of its rows went wrong. */
  public record Tally(long acknowledged, long lost, long doubled, List<String> failures) {}

  private final List<Counter> counters = new ArrayList<>();
  private final List<String> failures = new CopyOnWriteArrayList<>();
  private final AtomicLong longestPauseNanos = new AtomicLong();
  private final long restNanos;
  private volatile boolean running = true;

  CountingClients(String seeds, String table, int count, Duration rest) {
    this(seeds, ConnectOptions.defaults(), table, count, rest);
  }

  public CountingClients(
      String seeds, ConnectOptions options, String table, int count, Duration rest) {
    restNanos = rest.toNanos();
    TableSpec spec =
        TableSpec.sparse(table, DIM).optimizer(Optimizer.sgd(1)).init(Initializer.zeros());
    for (int i = 0; i < count; i++) {
      counters.add(new Counter(PsClient.connect(seeds, options), spec, i));
    }
    counters.forEach(Thread::start);
  }

  /** Waits until every client has had twenty more pushes acknowledged, or one has failed. */
  public void awaitProgress() {
    awaitPushes(20);
  }

  void awaitPushes(int more) {
    long[] goals =
        counters.stream().mapToLong(counter -> counter.acknowledged.get() + more).toArray();
    long start = System.nanoTime();
    while (failures.isEmpty()
        && IntStream.range(0, goals.length)
            .anyMatch(i -> counters.get(i).acknowledged.get() < goals[i])) {
      if (System.nanoTime() - start > PATIENCE.toNanos()) {
        throw new AssertionError("the counting clients made no progress");
      }
      LockSupport.parkNanos(20_000_000);
    }
  }

  /** The longest call since this was last asked. */
  public Duration takeLongestPause() {
    return Duration.ofNanos(longestPauseNanos.getAndSet(0));
  }

  public Tally stop() {
    close();
    return tally();
  }

  /** So far. A client that still runs may have counted more. */
  Tally tally() {
    return new Tally(
        counters.stream().mapToLong(counter -> counter.acknowledged.get()).sum(),
        counters.stream().mapToLong(counter -> counter.lost).sum(),
        counters.stream().mapToLong(counter -> counter.doubled).sum(),
        List.copyOf(failures));
  }

  @Override
  public void close() {
    running = false;
    for (Counter counter : counters) {
      try {
        counter.join();
      } catch (InterruptedException e) {
        throw new AssertionError(e);
      }
    }
  }

  private final class Counter extends Thread {
    private final PsClient ps;
    private final SparseTable table;
    private final long[] keys;
    private final AtomicLong acknowledged = new AtomicLong();
    private long lost;
    private long doubled;

    Counter(PsClient ps, TableSpec spec, int number) {
      this.ps = ps;
      this.table = ps.table(spec);
      this.keys = LongStream.range(0, KEYS).map(key -> key + (long) number * KEYS).toArray();
      setDaemon(true);
    }

    @Override
    public void run() {
      float[] ones = new float[KEYS * DIM];
      Arrays.fill(ones, 1);
      try (ps) {
        while (running) {
          long start = System.nanoTime();
          table.push(keys, ones);
          long pushed = System.nanoTime();
          for (float value : table.pull(keys)) {
            lost = Math.max(lost, acknowledged.get() + 1 + (long) value);
            doubled = Math.max(doubled, -(long) value - acknowledged.get() - 1);
          }
          longestPauseNanos.accumulateAndGet(
              Math.max(pushed - start, System.nanoTime() - pushed), Math::max);
          acknowledged.incrementAndGet();
          LockSupport.parkNanos(restNanos);
        }
      } catch (PsException failure) {
        failures.add(failure.toString());
      }
    }
  }
}
