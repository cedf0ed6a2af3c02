package io.psnode.shards.placement;

import io.psnode.api.internal.TableDef;
import io.psnode.shards.replica.Copy;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.Ranges;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.stream.Stream;

/**
 * The decisions that give up acknowledged writes. Each is an event, and each reaches the clients.
 */
public final class Losses {
  /** The note in the cluster's state that describes the last rollback, for {@code status}. */
  public static final String LAST_ROLLBACK = "rollback";

  /** The note that holds its time, in milliseconds since 1970. */
  public static final String LAST_ROLLBACK_MILLIS = "rollback-millis";

  /** The note with the highest id of a table just after it. Restored and new tables are above. */
  public static final String LAST_ROLLBACK_TABLE = "rollback-table";

  private Losses() {}

  /**
   * Goes on without nodes that are gone for good. A shard with no other in-sync copy falls back on
   * an older one, or is lost.
   */
  public static void forget(ClusterState.Draft draft, Collection<Long> nodes, long nowMillis) {
    List<Integer> bereft = new ArrayList<>();
    for (int shard = 0; shard < draft.placements.size(); shard++) {
      Placement placement = draft.placements.get(shard);
      Copy survivor =
          placement.inSync().stream()
              .filter(copy -> !nodes.contains(copy.node()))
              .findFirst()
              .orElse(null);
      if (survivor == null && !placement.inSync().isEmpty()) {
        bereft.add(shard);
      } else if (survivor != null) {
        draft.placements.set(shard, without(placement, survivor, nodes));
      }
    }
    fallBack(draft, bereft, nodes, nowMillis);
    draft.nodes.removeIf(node -> nodes.contains(node.id()));
  }

  private static Placement without(Placement placement, Copy survivor, Collection<Long> nodes) {
    Placement next =
        survivor.equals(placement.primary()) ? placement : placement.promoting(survivor);
    for (long node : nodes) {
      Copy copy = next.copyOn(node);
      next = (copy == null ? next : next.without(copy)).releasing(node);
    }
    return next;
  }

  /** Lets these shards go on from whichever of their copies, in sync or away, has the most. */
  static void fallBack(
      ClusterState.Draft draft, List<Integer> shards, Collection<Long> gone, long nowMillis) {
    List<Integer> lost = new ArrayList<>();
    for (int shard : shards) {
      Placement placement = draft.placements.get(shard);
      List<Copy> left =
          Stream.concat(placement.inSync().stream().map(Copy::node), placement.away().stream())
              .filter(node -> !gone.contains(node))
              .map(node -> new Copy(node, draft.takeId()))
              .toList();
      if (left.isEmpty()) {
        lost.add(shard);
      } else {
        draft.placements.set(shard, placement.fallingBackOn(left));
      }
    }
    giveUp(draft, lost, nowMillis);
  }

  /** Calls that need these shards fail from now on, until their table is restored or dropped. */
  static void giveUp(ClusterState.Draft draft, List<Integer> shards, long nowMillis) {
    for (int shard : shards) {
      draft.placements.set(shard, draft.placements.get(shard).lostBelow(draft.takeId()));
    }
    if (!shards.isEmpty()) {
      draft.record(nowMillis, true, "no copy is left of shards " + Ranges.of(shards));
    }
  }

  /** These shards go on from a copy that may lack acknowledged writes. */
  static void announceRollback(
      ClusterState.Draft draft, List<Integer> shards, boolean stale, long nowMillis) {
    if (!shards.isEmpty()) {
      String cause =
          stale
              ? "they go on from copies that were not known to be up to date"
              : "no copy's log is known to be complete, as after a power cut or in a copied data folder";
      rollBack(
          draft,
          "acknowledged writes to shards " + Ranges.of(shards) + " may be lost: " + cause,
          nowMillis);
    }
  }

  /** A returning copy has shown that the shard went on without acknowledged writes. */
  static void announceForgottenWrites(ClusterState.Draft draft, int shard, long nowMillis) {
    rollBack(
        draft,
        "acknowledged writes to shard "
            + shard
            + ", and perhaps to others, are lost: it went on from a data folder that had been rolled"
            + " back, or whose disk did not keep what it had synced",
        nowMillis);
  }

  private static void rollBack(ClusterState.Draft draft, String loss, long nowMillis) {
    // A snapshot that is on its way to a learner has the old ids, so those start over.
    draft.placements.replaceAll(Placement::rolledBack);
    if (draft.catalog.stored().isEmpty()) {
      return;
    }
    // A table that has lost a shard keeps its id, since the id is what marks it as lost.
    int firstId = draft.placements.stream().mapToInt(Placement::lostBelowId).max().orElse(0);
    draft.catalog = draft.catalog.afterLoss(firstId, draft::takeId);
    // Shards may now be at different steps, so sync groups must form again.
    draft.groups.removeIf(group -> group.def().sync());
    String text = loss + ". Each client's next write fails as rolled back";
    draft.notes.put(LAST_ROLLBACK, text);
    draft.notes.put(LAST_ROLLBACK_MILLIS, Long.toString(nowMillis));
    int lastTable = draft.catalog.tables().stream().mapToInt(TableDef::id).max().orElse(0);
    draft.notes.put(LAST_ROLLBACK_TABLE, Integer.toString(lastTable));
    draft.record(nowMillis, true, text);
  }
}
