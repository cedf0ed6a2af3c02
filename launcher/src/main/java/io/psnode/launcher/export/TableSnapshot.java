package io.psnode.launcher.export;

import io.psnode.api.PsException;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.api.internal.changes.ChangePage;
import io.psnode.api.internal.changes.PageRequest;
import io.psnode.client.internal.connection.Deadline;
import io.psnode.client.internal.rows.RowClient;
import io.psnode.client.internal.rows.TableRef;
import io.psnode.launcher.cli.CommandFailure;
import java.io.IOException;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.IntToLongFunction;
import org.agrona.collections.LongHashSet;
import org.jspecify.annotations.Nullable;

/**
 * Reads a table as it was at one instant, while training goes on. Every shard takes a snapshot and
 * holds its writes back until all have. Those that then lack a sync step get it first.
 */
final class TableSnapshot implements AutoCloseable {
  private static final Duration STEP_PATIENCE = Duration.ofMillis(Limits.STEP_PATIENCE_MILLIS);
  private static final Duration CLOSE_PATIENCE = Duration.ofSeconds(2);
  private static final int MAX_PAUSE_MILLIS = 100;
  private static final int OPEN_ROUNDS = 4;

  /** Orders answers to an opening by their sync group, and then by its step. */
  private static final Comparator<ChangePage> BY_STEP =
      Comparator.<ChangePage>comparingLong(page -> page.words()[1])
          .thenComparingLong(ChangePage::step);

  /** A shard no longer has its snapshot. */
  static final class Lost extends RuntimeException {
    Lost(int shard) {
      super(
          "shard "
              + shard
              + " gave up its snapshot: it got another primary, an answer was lost, or"
              + " training filled the eighth of the server's heap that holds rows for exports"
              + " while this one was writing");
    }
  }

  /** Where rows go. */
  interface RowSink {
    void addRow(long key, float[] values, int from) throws IOException;
  }

  private final BiFunction<List<PageRequest>, Deadline, List<ChangePage>> network;
  private final TableDef definition;
  private final RowClient calls;
  private final int shards;
  private final long id = new SecureRandom().nextLong();

  /** The room that each shard that has more wants for its next page. */
  private final Map<Integer, Integer> unfinished = new TreeMap<>();

  TableSnapshot(TableRef table) {
    this(table, (requests, deadline) -> table.calls().readPages(table, requests, deadline));
  }

  /** For a test, whose {@code network} may reach some shards late. */
  TableSnapshot(TableRef table, BiFunction<List<PageRequest>, Deadline, List<ChangePage>> network) {
    this.network = network;
    this.definition = table.definition();
    this.calls = table.calls();
    this.shards = calls.shardCount(calls.deadline());
  }

  /**
   * Picks the instant. With {@code after}, only the changes since then will be read. Returns null
   * if the shards cannot tell which those are.
   */
  @Nullable TableVersion open(@Nullable TableVersion after, Consumer<String> warnings) {
    TableVersion any = versionOf(List.of());
    if (after != null
        && !(after.clusterId().equals(any.clusterId())
            && after.tableId() == any.tableId()
            && after.ticks().size() == shards)) {
      return null;
    }
    Deadline deadline = calls.deadline();
    Deadline forSteps = Deadline.after(STEP_PATIENCE);
    for (int attempt = 1; ; attempt++) {
      for (int shard = 0; shard < shards; shard++) {
        unfinished.put(shard, 0);
      }
      List<ChangePage> opened = openAtOneStep(after);
      if (anyRestart(opened)) {
        close();
        return null;
      }
      long group = opened.stream().mapToLong(page -> page.words()[1]).max().orElse(0);
      List<ChangePage> resumed = ask(PageRequest.RESUME, shard -> group, calls.deadline());
      boolean level = resumed.stream().map(ChangePage::step).distinct().count() == 1;
      boolean stuck =
          !level && resumed.stream().anyMatch(page -> page.has(ChangePage.GROUP_RUNNING));
      boolean late = deadline.remainingNanos(System.nanoTime()) <= 0;
      if (!anyRestart(resumed) && !stuck) {
        if (!level) {
          warnings.accept(
              "a sync group has stopped within a step, so the table has that step in some shards only");
        }
        for (int shard = 0; shard < shards; shard++) {
          unfinished.put(shard, resumed.get(shard).expected());
        }
        return versionOf(resumed);
      } else if (!anyRestart(resumed)
          && (late || forSteps.remainingNanos(System.nanoTime()) <= 0)) {
        throw CommandFailure.failed(
            "a sync step has reached only some shards; status names the rank that is awaited."
                + " Try again once that step is done, or the job has ended");
      } else if (late) {
        throw CommandFailure.failed(
            "the shards did not all answer within the half second for which they hold writes");
      }
      // A random pause keeps the attempts from falling in with the rhythm of the steps.
      long mostMicros = 1_000L * Math.min(attempt, MAX_PAUSE_MILLIS);
      LockSupport.parkNanos(1_000 * ThreadLocalRandom.current().nextLong(mostMicros));
    }
  }

  /**
   * A quick job makes a step between the first shard's snapshot and the last one's, however often
   * it is tried. The job then stands still at the held shards, which are opened again behind it.
   */
  private List<ChangePage> openAtOneStep(@Nullable TableVersion after) {
    Map<Integer, ChangePage> opened = new TreeMap<>();
    List<Integer> behind = List.copyOf(unfinished.keySet());
    long group = 0;
    for (int round = 0; round < OPEN_ROUNDS && !behind.isEmpty(); round++) {
      List<PageRequest> requests = new ArrayList<>();
      for (int shard : behind) {
        long[] words = {
          id, PageRequest.OPEN, after == null ? 0 : after.ticks().get(shard) + 1, group
        };
        requests.add(new PageRequest(definition, shard, Section.EXPORT, 0, words));
      }
      List<ChangePage> pages = network.apply(requests, calls.deadline());
      for (int i = 0; i < pages.size(); i++) {
        opened.put(behind.get(i), pages.get(i));
      }
      ChangePage furthest = Collections.max(opened.values(), BY_STEP);
      group = furthest.words()[1];
      behind =
          furthest.has(ChangePage.GROUP_RUNNING) && !anyRestart(pages)
              ? opened.keySet().stream()
                  .filter(shard -> BY_STEP.compare(opened.get(shard), furthest) < 0)
                  .toList()
              : List.of();
    }
    return List.copyOf(opened.values());
  }

  /** Hands over each row once, in no order, and returns the keys that were deleted. */
  LongHashSet readInto(RowSink rows) throws IOException {
    LongHashSet deleted = new LongHashSet();
    for (long number = PageRequest.RESUME + 1; !unfinished.isEmpty(); number++) {
      List<Integer> asked = List.copyOf(unfinished.keySet());
      List<ChangePage> pages = ask(number, shard -> 0, calls.deadline());
      for (int i = 0; i < pages.size(); i++) {
        ChangePage page = pages.get(i);
        if (page.has(ChangePage.RESTART)) {
          throw new Lost(asked.get(i));
        }
        unfinished.compute(
            asked.get(i), (shard, room) -> page.has(ChangePage.ENDED) ? null : page.expected());
        for (long key : page.deleted()) {
          deleted.add(key);
        }
        for (int row = 0; row < page.keys().length; row++) {
          if (!deleted.isEmpty()) {
            deleted.remove(page.keys()[row]);
          }
          rows.addRow(page.keys()[row], page.values(), row * definition.dim());
        }
      }
    }
    return deleted;
  }

  private List<ChangePage> ask(long request, IntToLongFunction argument, Deadline deadline) {
    List<PageRequest> requests = new ArrayList<>();
    unfinished.forEach(
        (shard, expected) -> {
          int room = ChangePage.roomFor(expected, definition.dim(), shards);
          long[] words = {id, request, argument.applyAsLong(shard), 0};
          requests.add(new PageRequest(definition, shard, Section.EXPORT, room, words));
        });
    return network.apply(requests, deadline);
  }

  private static boolean anyRestart(List<ChangePage> pages) {
    return pages.stream().anyMatch(page -> page.has(ChangePage.RESTART));
  }

  private TableVersion versionOf(List<ChangePage> pages) {
    return new TableVersion(
        calls.clusterId(), definition.id(), pages.stream().map(page -> page.words()[0]).toList());
  }

  @Override
  public void close() {
    try {
      if (!unfinished.isEmpty()) {
        unfinished.replaceAll((shard, room) -> 0);
        ask(PageRequest.CLOSE, shard -> 0, Deadline.after(CLOSE_PATIENCE));
      }
    } catch (PsException ignored) {
      // A shard drops a snapshot that nobody reads.
    }
    unfinished.clear();
  }
}
