package io.psnode.actors.status;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.actors.control.Observations;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.placement.Losses;
import io.psnode.shards.replica.Copy;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.replica.Restart;
import io.psnode.shards.replica.Restart.Trust;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import io.psnode.shards.state.NodeRun;
import io.psnode.shards.state.Policy;
import io.psnode.transport.Status;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;

/** Three servers, and one shard that 1 leads and 2 backs up. */
class ClusterHealthTest {
  private static final int TABLE = 7;
  private static final Copy BACKUP = new Copy(2, 2);

  private final Set<Long> present = new HashSet<>(Set.of(1L, 2L, 3L));
  private final Map<Long, NodeStats> stats = new HashMap<>(Map.of(1L, serving(TABLE)));
  private final Set<Long> replaced = new HashSet<>();
  private boolean justPaused;
  private long nowMillis = 62_000;
  private ClusterState state =
      ClusterState.initial(List.of(1L, 2L, 3L))
          .edit(
              draft -> {
                draft.nodes.addAll(List.of(node(1, true), node(2, true), node(3, true)));
                draft.placements.add(
                    Placement.NOWHERE.startingEmptyOn(List.of(new Copy(1, 1), BACKUP)));
                TableDef table = TableDef.of(TableSpec.sparse("t", 1)).withId(TABLE);
                draft.catalog = draft.catalog.withTables(List.of(table));
              });

  @Test
  void aWholeClusterHasNothingToSay() {
    assertThat(health().outage()).isEmpty();
    assertThat(health().partial()).isFalse();
    assertThat(health().toleratedFailures()).isEqualTo(1);
    assertThat(warnings()).isEmpty();
  }

  @Test
  void aShardWaitsForItsAbsentCopyThoughOneThatIsAwayIsHere() {
    place(shard -> shard.without(BACKUP));
    present.remove(1L);
    stats.clear();

    assertThat(health().outage()).isEqualTo("the primaries of shards 0, and so for server s:1");
    assertThat(health().awaited(true)).map(NodeInfo::id).containsExactly(1L);
    assertThat(health().partial()).isTrue();
    assertThat(warning()).contains("shards 0 wait", "s:1", "with its data folder", "recover");

    state = state.edit(draft -> draft.nodes.set(0, node(1, false)));
    assertThat(warning()).contains("rows end with its process");
  }

  @Test
  void aCopyFromAPowerCutWaitsForTheOneThatWasSpared() {
    place(shard -> shard.withRestart(new Restart(2, Trust.UNSYNCED, 9)));
    present.remove(1L);
    assertThat(health().awaited(true)).map(NodeInfo::id).containsExactly(1L);
  }

  @Test
  void withoutAQuorumEveryMissingVoterIsAwaited() {
    present.retainAll(Set.of(1L));
    assertThat(health().quorum()).isFalse();
    assertThat(health().awaited(false)).map(NodeInfo::id).containsExactly(2L, 3L);
    assertThat(health().toleratedFailures()).isZero();
  }

  @Test
  void noFailureIsToleratedWhileEitherSetOfVotersNeedsItsTieBreaker() {
    state = state.edit(draft -> draft.formerVoters = List.of(1L, 2L));
    assertThat(health().toleratedFailures()).isZero();
  }

  @Test
  void loadingAndUnreadableCopiesAreNamedAndNotCounted() {
    place(shard -> shard.withRestart(new Restart(1, Trust.INTACT, Restart.LOADING)));
    stats.put(1L, stats(List.of(), List.of(0), List.of(), false, ""));
    assertThat(health().loading(0)).containsExactly(1L);
    assertThat(health().outage()).contains("are loading");
    assertThat(health().underReplicated()).isEqualTo(1);
    assertThat(warnings()).isEmpty();

    place(shard -> shard.withRestart(new Restart(1, Trust.INTACT, Restart.UNREADABLE)));
    place(shard -> shard.withRestart(new Restart(2, Trust.INTACT, Restart.UNREADABLE)));
    assertThat(health().outage()).isEqualTo("a repair: no copy of shards 0 can be read");
    assertThat(warning()).contains("damaged files", "recover");
  }

  @Test
  void figuresOfAReplacedPrimaryOrUnderAnOldIdArePartial() {
    stats.put(1L, serving(TABLE - 1));
    assertThat(health().partial()).isTrue();

    stats.put(1L, serving(TABLE));
    place(shard -> shard.promoting(BACKUP));
    assertThat(health().partial()).isTrue();
  }

  @Test
  void aSlowDiskWarnsAndAFullOneCostsAVoteBeforeTheClusterHasRecordedIt() {
    stats.put(3L, stats(List.of(), List.of(), List.of(), true, ""));
    assertThat(warning()).contains("server s:3 is slow");
    assertThat(health().toleratedFailures()).isEqualTo(1);

    stats.put(3L, stats(List.of(), List.of(), List.of(), true, "No space left on device"));
    assertThat(warning()).contains("server s:3 takes no writes (No space left on device)");
    assertThat(health().toleratedFailures()).isZero();
  }

  @Test
  void damagedFilesWarnThoughOtherCopiesHaveMendedThem() {
    Status.Folder folder = new Status.Folder("/data", 0, 0, 0, 0, 0, 0, false, 2);
    stats.put(
        3L,
        new NodeStats(
            List.of(),
            List.of(),
            0,
            1,
            0,
            0,
            0,
            0,
            1,
            NodeLoad.UNKNOWN,
            List.of(),
            List.of(),
            folder,
            "",
            List.of(),
            null));
    assertThat(warning()).contains("server s:3 has found damage in the files of 2 of its copies");
  }

  @Test
  void aServerThatStopsWithItsFolderIsStillMissed() {
    state =
        state.edit(
            draft -> {
              draft.nodes.remove(2);
              draft.nodes.set(1, node(2, true).asLeaving());
            });
    place(shard -> shard.without(BACKUP));
    assertThat(health().underReplicated()).isEqualTo(1);
  }

  @Test
  void aLossIsAWarningForAnHourOrUntilItsTablesAreRestored() {
    state =
        state.edit(
            draft -> {
              draft.notes.put(Losses.LAST_ROLLBACK, "writes may be lost");
              draft.notes.put(Losses.LAST_ROLLBACK_MILLIS, "61500");
              draft.notes.put(Losses.LAST_ROLLBACK_TABLE, "" + TABLE);
            });
    nowMillis = 3_600_000;
    assertThat(warning()).isEqualTo("reported at 1970-01-01T00:01:01Z: writes may be lost");
    nowMillis += 62_000;
    assertThat(warnings()).isEmpty();

    nowMillis = 62_000;
    TableDef restored = TableDef.of(TableSpec.sparse("t", 1)).withId(TABLE + 1);
    state = state.edit(draft -> draft.catalog = draft.catalog.withTables(List.of(restored)));
    assertThat(warnings()).isEmpty();
    assertThat(Warnings.lastLoss(state)).isNotNull();
  }

  @Test
  void withoutAQuorumItSaysWhoseViewThisIsAndAfterAPauseNeverAdvisesRecover() {
    present.retainAll(Set.of(3L));
    assertThat(warnings().get(0)).contains("its own view", "may be the one that is cut off");
    assertThat(warnings().get(1)).contains("recover");

    justPaused = true;
    assertThat(warnings().get(0)).contains("has just been paused", "its own view");
    assertThat(warnings()).hasSize(2).noneMatch(warning -> warning.contains("recover"));
  }

  @Test
  void rowsAreCalledGoneOnlyOnceEveryHolderIsEphemeralAndReplaced() {
    present.retainAll(Set.of(3L));
    replaced.addAll(Set.of(1L, 2L));
    assertThat(warnings().get(1)).contains("without the data folders. Bring one back");

    state = state.edit(draft -> draft.nodes.replaceAll(node -> node(node.id(), false)));
    assertThat(warnings().get(0)).contains("server s:1, server s:2", "is the way on");
    assertThat(warnings().get(1)).contains("so the rows are gone");

    replaced.remove(2L);
    assertThat(warnings().get(0)).contains("its own view");
    assertThat(warnings().get(1)).contains("if it has ended");
  }

  private ClusterHealth health() {
    return new ClusterHealth(
        state,
        new ClusterMembers(present, Set.of()),
        stats,
        new Observations.Snapshot(justPaused, replaced, List.of()));
  }

  private List<String> warnings() {
    return Warnings.of(health(), health().quorum(), nowMillis);
  }

  private String warning() {
    List<String> all = warnings();
    assertThat(all).hasSize(1);
    return all.get(0);
  }

  private void place(UnaryOperator<Placement> change) {
    state = state.edit(draft -> draft.placements.replaceAll(change));
  }

  private static NodeInfo node(long id, boolean durable) {
    Policy policy = new Policy(1, 2, 1, 0, false, 60_000);
    return new NodeInfo(id, NodeRun.ONLY, "s:" + id, "s", "", "", true, durable, policy, false, "");
  }

  private static NodeStats serving(int table) {
    return stats(List.of(0), List.of(), List.of(table), false, "");
  }

  private static NodeStats stats(
      List<Integer> served,
      List<Integer> loading,
      List<Integer> tables,
      boolean slow,
      String fault) {
    Status.Folder folder = new Status.Folder("/data", 0, 0, 0, 0, 0, 0, slow, 0);
    return new NodeStats(
        served,
        List.of(),
        0,
        1,
        0,
        0,
        0,
        0,
        1,
        NodeLoad.UNKNOWN,
        loading,
        tables,
        folder,
        fault,
        List.of(),
        null);
  }
}
