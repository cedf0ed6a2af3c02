package io.psnode.shards.groups;

import io.psnode.shards.load.RankWaits;
import java.util.List;

/** What the coordinator knows of a group's ranks beyond the committed state, in their order. */
public record GroupProgress(int group, List<Rank> ranks) {
  /**
   * One rank.
   *
   * @param step as of its last heartbeat
   * @param waits at barriers, and at the staleness bound of an ssp group
   */
  public record Rank(long step, long discarded, RankWaits.Shares waits) {}
}
