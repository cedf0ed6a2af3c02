package io.psnode.actors.session;

import io.psnode.actors.peers.Handshaker;
import io.psnode.actors.peers.PeerLinks;
import io.psnode.actors.rpc.RpcRouter;
import io.psnode.actors.shard.ShardActor;
import io.psnode.transport.netty.ByteBudget;
import io.psnode.transport.netty.RowNetwork;
import java.util.List;
import java.util.concurrent.CompletionStage;
import org.apache.pekko.actor.typed.ActorRef;

/**
 * The parts of a node that its sessions and its control actor share.
 *
 * @param shards empty on a scheduler
 * @param shardsStopped completes when no shard can touch a frame any more
 * @param requests bounds the frames being read or worked on
 * @param replies bounds their answers; apart from {@code requests}, so that neither starves the
 *     other
 * @param held bounds the frames that wait for a sync step, which must never stop others being read
 */
public record NodeServices(
    RowNetwork network,
    Handshaker handshaker,
    ClusterView view,
    RpcRouter rpc,
    PeerLinks peers,
    List<ActorRef<ShardActor.Command>> shards,
    CompletionStage<Void> shardsStopped,
    Traffic traffic,
    ByteBudget requests,
    ByteBudget replies,
    ByteBudget held) {}
