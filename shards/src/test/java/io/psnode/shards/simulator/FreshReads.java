package io.psnode.shards.simulator;

import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.shard.Caller;
import io.psnode.shards.shard.ShardRequest;
import io.psnode.shards.shard.ShardResult;
import io.psnode.shards.store.Requests;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * The worst reader there could be. As soon as a write is acknowledged, it pulls that row from every
 * node that takes itself for the primary, frozen ones too.
 */
final class FreshReads {
  private static final Caller READER = new Caller(Long.MAX_VALUE, 0, 0, 0, 0, 0, 0);

  private FreshReads() {}

  static void after(World world, TableDef table, Write write) {
    for (Node node : world.alive()) {
      if (node.placement(write.shard).ledBy(node.id)) {
        if (!node.equals(world.primary(write.shard))) {
          world.reached(HardCase.READ_FROM_A_DEPOSED_PRIMARY);
        }
        node.runFirst(() -> node.handle(write.shard, pull(world, node, table, write)));
      }
    }
  }

  private static ShardRequest pull(World world, Node node, TableDef table, Write write) {
    ByteBuffer section = Requests.section(table, Section.PULL, new long[] {write.key});
    ByteBuffer out = ByteBuffer.allocate(Long.BYTES).order(ByteOrder.LITTLE_ENDIAN);
    return new Pull(world, node, write, section, out);
  }

  private record Pull(World world, Node node, Write write, ByteBuffer in, ByteBuffer out)
      implements ShardRequest {
    @Override
    public void answer(ShardResult result, long value) {
      boolean owed = write.fate == Write.Fate.ACKNOWLEDGED && !world.audit.lost(write.shard);
      world.require(
          result.refusal() != null || !owed || out.getFloat(0) > 0,
          Violation.Rule.NO_STALE_READ,
          () -> node + " answered a pull without " + write);
    }

    @Override
    public Caller caller() {
      return READER;
    }

    @Override
    public Kind kind() {
      return Kind.READ;
    }

    @Override
    public long number() {
      return 0;
    }

    @Override
    public int piece() {
      return 0;
    }

    @Override
    public boolean lastPiece() {
      return false;
    }

    @Override
    public int from() {
      return 0;
    }

    @Override
    public int to() {
      return in.limit();
    }

    @Override
    public int outAt() {
      return 0;
    }

    @Override
    public boolean mustAnswerNow() {
      return false;
    }
  }
}
