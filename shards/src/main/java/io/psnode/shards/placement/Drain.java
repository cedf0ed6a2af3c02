package io.psnode.shards.placement;

import io.psnode.shards.replica.Placement;
import io.psnode.shards.replica.Replica;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import io.psnode.shards.state.WriteFence;
import java.util.List;

/**
 * A node's way out, from the moment that it describes itself as leaving.
 *
 * <pre>
 * handing over -> saving        it still has copies, and no server stays to take them
 * saving       -> handing over  the last checkpoint is over; a server may have joined meanwhile
 * handing over -> done          others have its shards, or none stays; and a quorum stays, or nobody
 * handing over -> done          it has a data folder, and the hand-over makes no progress
 * </pre>
 *
 * With a data folder a node keeps its copies, and only gives up their roles. It moves just those
 * that have no other copy, so that no call fails. Without one, all its copies are built elsewhere
 * first, however long that takes.
 */
public final class Drain {
  public enum Stage {
    HANDING_OVER,
    /** The caller takes the last checkpoint, and then calls {@link #saved}. */
    SAVING,
    DONE
  }

  /** How long a node with a data folder waits for a quorum, or for a server to take a copy. */
  private static final int MAX_STALLED_TICKS = 3_000 / Replica.TICK_MILLIS;

  private final NodeInfo self;
  private Stage stage = Stage.HANDING_OVER;
  private boolean saved;
  private int stalledTicks;

  public Drain(NodeInfo self) {
    this.self = self;
  }

  public Stage stage() {
    return stage;
  }

  /** Called every {@link Replica#TICK_MILLIS}. */
  public Stage tick(ClusterState state, ClusterMembers members) {
    boolean moving =
        state.isQuorum(members.healthy())
            && (held(state).stream().anyMatch(placement -> !placement.learners().isEmpty())
                || othersAreSaving(state, members));
    stalledTicks = moving || stage != Stage.HANDING_OVER ? 0 : stalledTicks + 1;
    return update(state, members);
  }

  /** Called with each committed state. */
  public Stage update(ClusterState state, ClusterMembers members) {
    if (stage == Stage.HANDING_OVER) {
      stage = next(state, members);
    }
    return stage;
  }

  /** The last checkpoint was taken, or there is no folder for one. */
  public void saved() {
    saved = true;
    stage = Stage.HANDING_OVER;
  }

  private Stage next(ClusterState state, ClusterMembers members) {
    if (state.version() == 0 || (self.durable() && stalledTicks > MAX_STALLED_TICKS)) {
      return Stage.DONE;
    }
    NodeInfo known = state.node(self.id());
    if (known != null && !(known.leaving() && state.knowsRunOf(self))) {
      return Stage.HANDING_OVER;
    }
    List<NodeInfo> staying =
        state.nodes().stream().filter(node -> !node.leaving() && !members.gone(node.id())).toList();
    if (!held(state).isEmpty()) {
      if (staying.stream().anyMatch(NodeInfo::server)) {
        saved &= WriteFence.isUp(state); // Once writes go on, that checkpoint is not the last.
        return Stage.HANDING_OVER;
      }
      if (!saved) {
        return Stage.SAVING;
      }
    }
    if (othersAreSaving(state, members)) {
      return Stage.HANDING_OVER;
    }
    boolean needed =
        self.durable()
            ? !state.isQuorum(staying.stream().map(NodeInfo::id).toList())
            : state.voters().contains(self.id());
    return needed && !staying.isEmpty() ? Stage.HANDING_OVER : Stage.DONE;
  }

  /** A node without copies stays for the others' last checkpoint, which may need its vote. */
  private boolean othersAreSaving(ClusterState state, ClusterMembers members) {
    return state.policy().checkpoints()
        && held(state).isEmpty()
        && state.nodes().stream()
            .noneMatch(node -> node.server() && !node.leaving() && !members.gone(node.id()))
        && state.placements().stream()
            .flatMap(placement -> placement.inSync().stream())
            .anyMatch(copy -> members.healthy(copy.node()));
  }

  private List<Placement> held(ClusterState state) {
    return state.placements().stream()
        .filter(placement -> placement.copyOn(self.id()) != null)
        .toList();
  }
}
