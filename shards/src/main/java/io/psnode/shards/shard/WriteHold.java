package io.psnode.shards.shard;

import io.psnode.api.internal.Section;
import io.psnode.shards.replica.Replica;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.HashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Holds back a table's writes, other than sync steps, until a clone has cut this shard. No shard is
 * cut before all hold, so the cuts show the instant at which the last one began to.
 */
final class WriteHold {
  /** The longest that writes wait, in case the clone's leader dies halfway. */
  private static final int TICKS = 1_000 / Replica.TICK_MILLIS;

  private final ArrayDeque<ShardRequest> kept = new ArrayDeque<>();
  private final Set<Long> keptClients = new HashSet<>();
  private int tableId;
  private int ticksLeft;

  /** Whether no write of the table has got through since the hold began. */
  private boolean intact;

  void begin(int table) {
    tableId = table;
    ticksLeft = TICKS;
    intact = true;
  }

  /** Returns whether there was a hold that no write got through. */
  boolean end() {
    boolean held = intact;
    intact = false;
    ticksLeft = 0;
    return held;
  }

  void tick() {
    ticksLeft = Math.max(0, ticksLeft - 1);
  }

  boolean active() {
    return ticksLeft > 0;
  }

  /**
   * Takes the request if it must wait: a write of the table, or what its client sent after one. A
   * sync step always passes, since the cut may be waiting for it.
   */
  boolean keeps(ShardRequest request) {
    boolean follows =
        !kept.isEmpty()
            && request.kind() != ShardRequest.Kind.STEP
            && keptClients.contains(request.caller().client());
    if (!follows && !(active() && writesTable(request))) {
      return false;
    }
    kept.add(request);
    keptClients.add(request.caller().client());
    return true;
  }

  /** Null once nothing is kept. */
  @Nullable ShardRequest takeNewest() {
    if (kept.size() == 1) {
      keptClients.clear();
    }
    return kept.pollLast();
  }

  void noteRun(ShardRequest request) {
    intact = intact && !writesTable(request);
  }

  private boolean writesTable(ShardRequest request) {
    if (request.kind() != ShardRequest.Kind.WRITE) {
      return false;
    }
    ByteBuffer in = request.in();
    for (int at = request.from(); at < request.to(); at += (int) Section.requestBytes(in, at)) {
      if (Section.table(in, at) == tableId) {
        return true;
      }
    }
    return false;
  }
}
