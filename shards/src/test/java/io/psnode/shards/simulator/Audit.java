package io.psnode.shards.simulator;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.replica.Copy;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.replica.ReplicaMessage;
import io.psnode.shards.replica.Restart;
import io.psnode.shards.shard.Shard;
import io.psnode.shards.shard.ShardRequest;
import io.psnode.shards.shard.ShardResult;
import io.psnode.shards.simulator.Violation.Rule;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.store.Requests;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;

/**
 * Looks into the copies after every event, and into every answer as it is given. It reads a copy's
 * rows again only when the copy has applied something.
 */
final class Audit {
  /** What a copy held at one index. */
  private static final class Reading {
    final Node run;
    final long index;

    /** The shard's total, and then each write's row. */
    final float[] counts;

    Long fingerprint;

    Reading(Node run, long index, float[] counts) {
      this.run = run;
      this.index = index;
      this.counts = counts;
    }

    float count(int write) {
      return write + 1 < counts.length ? counts[write + 1] : 0;
    }
  }

  /** All that is known of one shard. */
  private static final class Books {
    final List<Write> writes = new ArrayList<>();
    final Map<Copy, Reading> readings = new HashMap<>();
    long[] keys = {};
    ByteBuffer pull;
    int pulledTable;
    int newestServingEpoch;
    int rolledBackBelowEpoch;
  }

  private final World world;
  private final List<Books> books = new ArrayList<>();
  private final Map<Integer, Long> snapshotMillisByTicket = new HashMap<>();
  private final Set<Integer> ticketsInMidSnapshot = new HashSet<>();
  private TableDef table;
  private long tableVersion;
  private final Set<Integer> everUnreadable = new HashSet<>();
  private long nextKey;

  /** Hashing a large shard after every write would take most of a run's time. */
  boolean comparesAtCommitsOnly;

  Audit(World world) {
    this.world = world;
    for (int shard = 0; shard < world.shape.shards(); shard++) {
      Books shardBooks = new Books();
      shardBooks.keys = new long[] {freshKey(shard)};
      books.add(shardBooks);
    }
    world.history.onCommit(this::committed);
  }

  void countIn(TableDef counts) {
    table = counts;
  }

  /** The version of the state that gave the counting table its present id. */
  long tableVersion() {
    return tableVersion;
  }

  boolean rolledBack() {
    return world.state().catalog().losses() > 0 || world.history.wasOverruled();
  }

  /** Whether an operator's recovery went back to before the counting table was declared. */
  boolean tableForgotten() {
    return table != null && world.state().catalog().named(table.namespace(), table.name()) == null;
  }

  /** Whether a loss that the cluster has announced is reason enough for this refusal. */
  boolean explains(ErrorCode code, int shard) {
    return switch (code) {
      case SHARD_LOST -> lost(shard) || everUnreadable.contains(shard) || rolledBack();
      case ROLLED_BACK, DROPPED -> rolledBack();
      case NOT_FOUND -> world.history.wasOverruled();
      default -> false;
    };
  }

  long freshKey(int shard) {
    while (Keys.shardOf(nextKey, world.shape.shards()) != shard) {
      nextKey++;
    }
    return nextKey++;
  }

  Write newWrite(long client, long sequence, int shard) {
    Books own = books.get(shard);
    Write write = new Write(client, sequence, shard, freshKey(shard));
    own.writes.add(write);
    own.keys = Arrays.copyOf(own.keys, own.keys.length + 1);
    own.keys[own.keys.length - 1] = write.key;
    own.pull = null;
    return write;
  }

  TableDef countingTable() {
    return table;
  }

  /** The rows that a write adds 1 to: its shard's total, and its own. */
  long[] keysOf(Write write) {
    return new long[] {books.get(write.shard).keys[0], write.key};
  }

  /** How many writes the shard's primary has counted. */
  float total(int shard) {
    return Requests.pull(
        world.primary(shard).shards.get(shard).rows(), table, books.get(shard).keys[0])[0];
  }

  /** How many copies have been sent whole. */
  int snapshotsSent() {
    return snapshotMillisByTicket.size();
  }

  List<Write> acknowledged() {
    return books.stream()
        .flatMap(own -> own.writes.stream())
        .filter(write -> write.fate == Write.Fate.ACKNOWLEDGED)
        .toList();
  }

  long acknowledgedWrites() {
    return acknowledged().size();
  }

  /** Whether the counting table's share of this shard has been given up. */
  boolean lost(int shard) {
    return table != null && table.id() < world.placement(shard).lostBelowId();
  }

  /** Call it after any event that reached this node's shard. */
  void inspect(Node node, int shard) {
    Books own = books.get(shard);
    Placement known = node.placement(shard);
    if (known.epoch() > own.newestServingEpoch && node.shards.get(shard).serving()) {
      own.newestServingEpoch = known.epoch();
    }
    Copy copy = known.copyOn(node.id);
    Reading last = copy == null ? null : own.readings.get(copy);
    boolean changed =
        last == null || !last.run.equals(node) || last.index != node.shards.get(shard).index();
    if (copy != null && changed && world.placement(shard).inSync().contains(copy)) {
      checkCopies(shard, !comparesAtCommitsOnly);
    }
  }

  /** Notes a request's arrival, and returns the check of its answer. */
  Consumer<ShardResult> arriving(Node node, Part part) {
    int shard = part.shard();
    Books own = books.get(shard);
    Placement known = node.placement(shard);
    int number = part.kind() == ShardRequest.Kind.WRITE ? numberOf(own, part) : -1;
    if (number < 0
        || !known.ledBy(node.id)
        || !isLoaded(node, shard)
        || !known.restarts().isEmpty()) {
      return verdict -> {};
    }
    Write write = own.writes.get(number);
    boolean repeat = read(node, shard, known.primary()).count(number) > 0;
    boolean deposed = !repeat && known.epoch() < own.newestServingEpoch && !lost(shard);
    noteHardCases(node, write, repeat, deposed);
    return verdict -> {
      world.trace(() -> node + " answers " + write + ": " + verdict);
      if (verdict.refusal() == null) {
        world.require(
            !deposed, Rule.ONE_PRIMARY, () -> node + " acknowledged " + write + " though deposed");
        world.require(
            known.lostBelowId() < table.id(),
            Rule.HONEST_LOSS,
            () -> node + " acknowledged " + write + " into a lost shard");
        // The answer of a primary that is deposed by now may be older than a rollback.
        boolean excused = known.epoch() < own.rolledBackBelowEpoch;
        write.fate = excused ? Write.Fate.ROLLED_BACK : Write.Fate.ACKNOWLEDGED;
        world.timeline.after(0, () -> FreshReads.after(world, table, write));
      } else if (verdict.refusal() == ErrorCode.FULL) {
        write.fate = Write.Fate.REFUSED;
      } else if (verdict.refusal() == ErrorCode.WAITING) {
        world.reached(HardCase.PRIMARY_DEPOSED_WITH_OPEN_WRITES);
      }
      // The shard is in mid-event, so its copies are compared only after that.
      checkCopies(shard, false);
    };
  }

  void sent(ReplicaMessage message) {
    switch (message.kind()) {
      case BEGIN -> {
        if (snapshotMillisByTicket.putIfAbsent(message.ticket(), world.nowMillis()) == null) {
          ticketsInMidSnapshot.add(message.ticket());
        }
      }
      case END -> ticketsInMidSnapshot.remove(message.ticket());
      case OPERATION -> {
        if (ticketsInMidSnapshot.contains(message.ticket())) {
          world.reached(HardCase.WRITE_BETWEEN_SNAPSHOT_CHUNKS);
        }
        if (snapshotMillisByTicket.containsKey(message.ticket())
            && world.placement(message.shard()).learners().stream()
                .anyMatch(learner -> learner.ticket() == message.ticket())) {
          world.reached(HardCase.WRITE_WHILE_A_COPY_IS_BUILT);
        }
      }
      case REPORT -> {
        if (message.payload().length > 0) {
          world.reached(HardCase.LEVELLED_FROM_A_BACKUP_AHEAD);
        }
      }
      case RESUME -> world.reached(HardCase.CAUGHT_UP_FROM_THE_LOG);
      case DROP_BACK -> world.reached(HardCase.DROPPED_BACK);
      case UNABLE -> world.reached(HardCase.FOLLOWER_OUT_OF_MEMORY);
      default -> {}
    }
  }

  void checkAllShards() {
    for (int shard = 0; shard < books.size(); shard++) {
      checkCopies(shard, true);
    }
  }

  private void committed(ClusterState before, ClusterState after) {
    TableDef renumbered =
        table == null ? null : after.catalog().named(table.namespace(), table.name());
    if (renumbered != null && renumbered.id() != table.id()) {
      if (world.history.wasOverruled()
          && before.catalog().named(table.namespace(), table.name()) == null) {
        // An operator's recovery went back to an empty cluster, which has now restored a
        // checkpoint.
        books.stream()
            .flatMap(own -> own.writes.stream())
            .filter(write -> write.fate != Write.Fate.OPEN)
            .forEach(write -> write.fate = Write.Fate.ROLLED_BACK);
      }
      table = renumbered;
      tableVersion = after.version();
    }
    int shards = Math.min(before.placements().size(), after.placements().size());
    for (int shard = 0; shard < shards; shard++) {
      Placement old = before.placements().get(shard);
      Placement now = after.placements().get(shard);
      if (now.restarts().stream().anyMatch(restart -> restart.index() == Restart.UNREADABLE)) {
        world.reached(HardCase.UNREADABLE_COPY);
        everUnreadable.add(shard);
      }
      // The commit that ends the doubt may also note that the chosen copy has restarted again.
      boolean doubtEnded = now.restarts().isEmpty() || (isDoubted(old) && !isDoubted(now));
      boolean rolledBack =
          after.catalog().losses() != before.catalog().losses()
              && doubtEnded
              && noDiskSurvives(shard, old);
      if (now.lostBelowId() != old.lostBelowId()) {
        world.require(
            noDiskSurvives(shard, old),
            Rule.HONEST_LOSS,
            () -> old + " was given up though an in-sync disk survives");
      } else if (rolledBack) {
        excuseLostWrites(shard, now);
      }
      for (Copy copy : now.restarts().isEmpty() ? now.inSync() : List.<Copy>of()) {
        Node holder = world.node(copy.node());
        if (after.knowsRunOf(holder.info()) && !holder.stopped()) {
          holder.machine.trustedWith(shard);
        }
      }
      if (now.epoch() != old.epoch()) {
        world.reached(lost(shard) ? HardCase.SHARD_LOST : HardCase.PRIMARY_CHANGED);
      }
      if (!now.inSync().equals(old.inSync()) || !old.restarts().isEmpty()) {
        checkCopies(shard, true);
      }
    }
  }

  private static boolean isDoubted(Placement placement) {
    return placement.restarts().stream().anyMatch(copy -> copy.trust() != Restart.Trust.INTACT);
  }

  /** A shard that fell back on older copies had no sound one when it did. */
  private boolean noDiskSurvives(int shard, Placement placement) {
    return world.history.wasOverruled()
        || placement.restarts().stream().anyMatch(copy -> copy.trust() == Restart.Trust.STALE)
        || placement.inSync().stream()
            .allMatch(copy -> world.node(copy.node()).machine.mayHaveLost(shard));
  }

  private void excuseLostWrites(int shard, Placement now) {
    world.reached(HardCase.ROLLED_BACK);
    Books own = books.get(shard);
    own.rolledBackBelowEpoch = now.epoch();
    Node chosen = world.node(now.primary().node());
    Reading kept = isLoaded(chosen, shard) ? read(chosen, shard, now.primary()) : null;
    for (int number = 0; number < own.writes.size(); number++) {
      Write write = own.writes.get(number);
      // An older copy may also hold a write that a later primary went on to refuse.
      boolean missing = kept == null || kept.count(number) < 1;
      if (write.fate == Write.Fate.REFUSED || (write.fate != Write.Fate.OPEN && missing)) {
        if (kept != null && write.fate == Write.Fate.ACKNOWLEDGED) {
          world.reached(HardCase.ACKNOWLEDGED_WRITE_ROLLED_BACK);
        }
        write.fate = Write.Fate.ROLLED_BACK;
      }
    }
  }

  /**
   * Whether this run of the node holds its rows in memory, and the coordinator knows of the run.
   */
  boolean isLoaded(Node node, int shard) {
    return !node.stopped()
        && !node.shards.get(shard).loading()
        && world.state().knowsRunOf(node.info())
        && node.state().knowsRunOf(node.info());
  }

  private void noteHardCases(Node node, Write write, boolean repeat, boolean deposed) {
    int ticket = node.placement(write.shard).primary().ticket();
    if (repeat && write.appliedMillis < snapshotMillisByTicket.getOrDefault(ticket, 0L)) {
      world.reached(HardCase.REPEAT_AFTER_A_MOVE);
    }
    if (repeat && write.appliedMillis < node.startMillis) {
      world.reached(HardCase.REPEAT_AFTER_A_RESTART);
    }
    if (deposed) {
      world.reached(HardCase.WRITE_TO_A_DEPOSED_PRIMARY);
    }
    if (world.membership.removed(node.id)) {
      world.reached(HardCase.REMOVED_NODE_STILL_SERVING);
    }
    for (Write other : books.get(write.shard).writes) {
      boolean later = other.client == write.client && other.sequence > write.sequence;
      if (!repeat && later && other.fate == Write.Fate.ACKNOWLEDGED) {
        world.reached(HardCase.OVERTAKEN_RETRY);
      }
    }
  }

  private static int numberOf(Books own, Part part) {
    for (int number = own.writes.size() - 1; number >= 0; number--) {
      Write write = own.writes.get(number);
      if (part.carries(write)) {
        return number;
      }
    }
    return -1;
  }

  private void checkCopies(int shard, boolean compare) {
    Placement placement = world.placement(shard);
    List<Copy> inSync = placement.restarts().isEmpty() ? placement.inSync() : List.of();
    List<Copy> seen = new ArrayList<>(inSync.size());
    for (Copy copy : inSync) {
      Node node = world.node(copy.node());
      if (!isLoaded(node, shard)) {
        continue;
      }
      // A node that has yet to hear of its first placement holds nothing.
      boolean held = copy.equals(node.placement(shard).copyOn(node.id));
      checkCounts(shard, copy, held ? read(node, shard, copy) : new Reading(node, 0, new float[1]));
      if (held && compare) {
        seen.forEach(other -> compare(shard, other, copy));
        seen.add(copy);
      }
    }
  }

  private void checkCounts(int shard, Copy copy, Reading reading) {
    List<Write> writes = lost(shard) || tableForgotten() ? List.of() : books.get(shard).writes;
    float sum = 0;
    for (int number = 0; number < writes.size(); number++) {
      Write write = writes.get(number);
      float count = reading.count(number);
      if (count < 1 && write.fate == Write.Fate.ACKNOWLEDGED) {
        world.require(false, Rule.NO_WRITE_LOST, () -> copy + " lacks " + write);
      } else if (count > (write.fate == Write.Fate.REFUSED ? 0 : 1)) {
        world.require(false, Rule.NO_WRITE_DOUBLED, () -> copy + " has " + count + " of " + write);
      }
      sum += count;
    }
    float total = reading.counts[0];
    if (total != sum && !lost(shard) && !tableForgotten()) {
      world.require(
          false,
          total < sum ? Rule.NO_WRITE_LOST : Rule.NO_WRITE_DOUBLED,
          () ->
              copy + " has a total that is not its rows' sum: " + Arrays.toString(reading.counts));
    }
  }

  private void compare(int shard, Copy one, Copy other) {
    Map<Copy, Reading> readings = books.get(shard).readings;
    long index = readings.get(one).index;
    if (index == readings.get(other).index) {
      world.require(
          fingerprint(shard, one) == fingerprint(shard, other),
          Rule.COPIES_AGREE,
          () -> one + " and " + other + " of shard " + shard + " differ at index " + index);
    }
  }

  private long fingerprint(int shard, Copy copy) {
    Reading reading = books.get(shard).readings.get(copy);
    if (reading.fingerprint == null) {
      Shard held = world.node(copy.node()).shards.get(shard);
      reading.fingerprint =
          held.fingerprint()
              + held.rows().stats().stream()
                  .mapToLong(table -> table.lastWrite() + table.lastSyncStep().hashCode())
                  .sum();
    }
    return reading.fingerprint;
  }

  private Reading read(Node node, int shard, Copy copy) {
    Books own = books.get(shard);
    Shard held = node.shards.get(shard);
    Reading reading = own.readings.get(copy);
    if (reading == null || !reading.run.equals(node) || reading.index != held.index()) {
      reading = new Reading(node, held.index(), counts(own, held));
      own.readings.put(copy, reading);
      for (int number = 0; number < own.writes.size(); number++) {
        Write write = own.writes.get(number);
        if (reading.count(number) > 0) {
          write.appliedMillis = Math.min(write.appliedMillis, world.nowMillis());
        }
      }
    }
    return reading;
  }

  /** The copy may still have the table under an earlier id, or not have it yet. */
  private float[] counts(Books own, Shard held) {
    float[] counts = new float[own.keys.length];
    for (TableDef stored : table == null ? List.<TableDef>of() : held.rows().tables()) {
      if (stored.name().equals(table.name())) {
        if (own.pull == null || own.pulledTable != stored.id()) {
          own.pull = Requests.section(stored, Section.PULL, own.keys);
          own.pulledTable = stored.id();
        }
        Requests.read(held.rows(), own.pull).asFloatBuffer().get(counts);
      }
    }
    return counts;
  }
}
