package io.psnode.api.internal.changes;

import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Follows one table id: send its {@link #requests}, and give it the pages. Requests change nothing,
 * so they may be repeated, at any primary.
 *
 * <p>A shard hands out its changes in <em>passes</em>, each from one tick to a later one. A
 * <em>round</em> is over once every shard has ended a pass that began within the round. The reader
 * then has every write that was acknowledged before the round, and the next round begins.
 */
public final class ChangeReader {
  /** How long to wait before the next requests while {@link #awaitsExpiry}. */
  public static final int EXPIRY_PAUSE_MILLIS = 20;

  /** A shard whose disk has failed removes no rows, so the wait for that needs an end. */
  private static final int MAX_IDLE_ROUNDS = 30_000 / EXPIRY_PAUSE_MILLIS;

  /** What the reader's caller gets; the public {@code Change} explains the fields. */
  @SuppressWarnings("ArrayRecordComponent")
  public record Update(
      long[] keys,
      float[] values,
      long[] deleted,
      String cursor,
      boolean reset,
      boolean caughtUp) {}

  private static final class Progress {
    /** All zeros start a snapshot. The second word is 0 between passes. */
    long[] position = new long[Section.PAGE_WORDS];

    /** An answer has the size that was asked for, so a pass starts by asking for none. */
    int expected;

    boolean passIsOfThisRound;
    boolean done;
    boolean expiring;
    long step;
  }

  private final String clusterId;
  private final TableDef table;
  private final Progress[] shards;
  private boolean reset;
  private long stepsOfLastRound = -1;
  private int idleRounds;

  /** Starts from a snapshot unless {@code since} is a cursor of this very table. */
  public ChangeReader(String clusterId, TableDef table, int shardCount, @Nullable String since) {
    this.clusterId = clusterId;
    this.table = table;
    this.shards = new Progress[shardCount];
    startSnapshot();
    ChangeCursor cursor = since == null ? null : ChangeCursor.parse(since);
    if (cursor != null
        && cursor.clusterId().equals(clusterId)
        && cursor.tableId() == table.id()
        && cursor.positions().size() == shardCount) {
      reset = false;
      for (int shard = 0; shard < shardCount; shard++) {
        shards[shard].position = cursor.positions().get(shard);
      }
    }
  }

  public TableDef table() {
    return table;
  }

  /** Never empty. */
  public List<PageRequest> requests() {
    List<PageRequest> requests = new ArrayList<>();
    for (int shard = 0; shard < shards.length; shard++) {
      if (!shards[shard].done) {
        int room = ChangePage.roomFor(shards[shard].expected, table.dim(), shards.length);
        requests.add(new PageRequest(table, shard, Section.CHANGES, room, shards[shard].position));
      }
    }
    return requests;
  }

  /** Whether a round has just ended that must be repeated once expired rows are removed. */
  public boolean awaitsExpiry() {
    return idleRounds > 0 && Arrays.stream(shards).noneMatch(shard -> shard.passIsOfThisRound);
  }

  /** Takes the answers to {@link #requests}, in order. Returns null if there is nothing to tell. */
  public @Nullable Update accept(List<ChangePage> pages) {
    if (pages.stream().anyMatch(page -> page.has(ChangePage.RESTART))) {
      startSnapshot();
      return null;
    }
    var answers = pages.iterator();
    for (Progress shard : shards) {
      if (!shard.done) {
        advance(shard, answers.next());
      }
    }
    long[] keys = join(pages.stream().map(ChangePage::keys));
    long[] deleted = join(pages.stream().map(ChangePage::deleted));
    boolean empty = keys.length + deleted.length == 0;
    idleRounds = empty ? idleRounds : 0;
    boolean caughtUp = Arrays.stream(shards).allMatch(shard -> shard.done) && endRound();
    if (empty && !caughtUp) {
      return null;
    }
    float[] values = new float[keys.length * table.dim()];
    int at = 0;
    for (ChangePage page : pages) {
      System.arraycopy(page.values(), 0, values, at, page.values().length);
      at += page.values().length;
    }
    List<long[]> positions = Arrays.stream(shards).map(shard -> shard.position).toList();
    String cursor = new ChangeCursor(clusterId, table.id(), positions).text();
    Update update = new Update(keys, values, deleted, cursor, reset, caughtUp);
    reset = false;
    return update;
  }

  private void startSnapshot() {
    reset = true;
    Arrays.setAll(shards, shard -> new Progress());
  }

  private static void advance(Progress shard, ChangePage page) {
    shard.passIsOfThisRound |= shard.position[1] == 0;
    shard.done = shard.passIsOfThisRound && page.has(ChangePage.ENDED);
    shard.position = page.words();
    shard.expected = page.expected();
    shard.expiring = page.has(ChangePage.EXPIRING);
    shard.step = page.step();
  }

  /**
   * Returns whether the reader has caught up. A row that is too many steps old reads as absent at
   * once, but is listed as deleted only when its shard removes it. So on a table at rest, the
   * reader waits for that. While steps go on, more rows expire all the time, and waiting would not
   * help.
   */
  private boolean endRound() {
    long steps = 0;
    boolean expiring = false;
    for (Progress shard : shards) {
      steps += shard.step;
      expiring |= shard.expiring;
      shard.done = false;
      shard.passIsOfThisRound = false;
    }
    boolean mayBeAtRest = stepsOfLastRound == -1 || steps == stepsOfLastRound;
    stepsOfLastRound = steps;
    idleRounds = expiring && mayBeAtRest && idleRounds < MAX_IDLE_ROUNDS ? idleRounds + 1 : 0;
    return idleRounds == 0;
  }

  private static long[] join(Stream<long[]> arrays) {
    List<long[]> all = arrays.toList();
    long[] joined = new long[all.stream().mapToInt(array -> array.length).sum()];
    int at = 0;
    for (long[] array : all) {
      System.arraycopy(array, 0, joined, at, array.length);
      at += array.length;
    }
    return joined;
  }
}
