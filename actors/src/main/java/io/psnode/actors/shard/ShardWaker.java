package io.psnode.actors.shard;

import io.psnode.shards.shard.Shard;
import io.psnode.transport.netty.RowNetwork;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.IntConsumer;
import org.apache.pekko.actor.typed.ActorRef;

/**
 * Tells shards that the log has news for them. One that replays its log always has more to do, and
 * Netty reads no socket for up to a second while it has tasks. So such a shard gets one turn
 * between two reads, and the shards that already serve go on doing so. Thread-safe.
 */
public final class ShardWaker implements IntConsumer {
  private final RowNetwork network;
  private final Set<Integer> due = ConcurrentHashMap.newKeySet();
  private volatile List<Shard> shards = List.of();
  private volatile List<ActorRef<ShardActor.Command>> actors = List.of();

  public ShardWaker(RowNetwork network) {
    this.network = network;
  }

  /** The log may call before this. The actors' first tick makes up for that. */
  public void start(List<Shard> allShards, List<ActorRef<ShardActor.Command>> theirActors) {
    shards = allShards;
    actors = theirActors;
  }

  @Override
  public void accept(int shard) {
    if (shard >= actors.size()) {
      return;
    }
    // Asked from outside the shard's actor, so the answer may be old. Either way the shard is
    // woken.
    if (!shards.get(shard).loading()) {
      actors.get(shard).tell(ShardActor.LogAdvanced.INSTANCE);
    } else if (due.add(shard)) {
      network.executeAfterReading(
          () -> {
            due.remove(shard);
            actors.get(shard).tell(ShardActor.LogAdvanced.INSTANCE);
          });
    }
  }
}
