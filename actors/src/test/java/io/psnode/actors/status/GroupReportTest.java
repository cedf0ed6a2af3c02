package io.psnode.actors.status;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.psnode.api.internal.GroupDef;
import io.psnode.shards.groups.Groups;
import io.psnode.shards.groups.Leases;
import io.psnode.shards.load.StepWaits;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.Group;
import io.psnode.transport.Status;
import io.psnode.transport.Status.Trainer;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Groups of three ranks, on a clock that the test moves. */
class GroupReportTest {
  private ClusterState state = ClusterState.initial(List.of(1L));
  private long openStep;
  private long nowMillis;
  private final Leases leases = new Leases();
  private final StepWaits steps = new StepWaits(group -> openStep);

  @Test
  void namesTheRankThatASyncGroupWaitsForWhateverTheHeartbeatsSay() {
    Group group = start("job", GroupDef.SYNC);
    for (int i = 0; i < 100; i++) {
      step(group, 20, 100, 30);
    }
    leases.rankState(group, 0).beat(80, 0);
    leases.rankState(group, 1).beat(99, 0);

    assertThat(trainers()).map(Trainer::slow).containsExactly(false, true, false);
    assertThat(trainers()).map(Trainer::lag).containsOnly(0L);
    assertThat(trainers().get(0).waitingShare()).isCloseTo(0.8, within(0.01));
    assertThat(trainers().get(1).waitingShare()).isZero();
    assertThat(trainers().get(1).awaitedShare()).isCloseTo(0.75, within(0.01));

    for (int i = 0; i < 110; i++) {
      step(group, 100, 100, 100);
    }
    assertThat(trainers()).as("once it has recovered").noneMatch(Trainer::slow);
  }

  @Test
  void ranksThatTakeTurnsAtBeingLastAreNotSlow() {
    Group group = start("job", GroupDef.SYNC);
    for (int i = 0; i < 40; i++) {
      step(group, 100, 20, 20);
      step(group, 20, 100, 20);
      step(group, 20, 20, 100);
    }
    assertThat(trainers()).allMatch(trainer -> trainer.awaitedShare() > 0.2 && !trainer.slow());
  }

  @Test
  void aStuckRankIsNamedBeforeItsStepEnds() {
    Group group = start("job", GroupDef.SYNC);
    steps.ended(group, 0, 0, 0);
    steps.ended(group, 1, 0, 0);
    for (nowMillis = 0; nowMillis < 3_000; nowMillis += 200) {
      steps.tick(state.groups(), nowMillis);
    }
    assertThat(trainers()).map(Trainer::awaitedShare).containsExactly(0.0, 0.0, 1.0);
    assertThat(trainers()).map(Trainer::lag).containsExactly(0L, 0L, 1L);
  }

  @Test
  void waitsAtTheCoordinatorCountToo() {
    Group group = start("job", GroupDef.SSP);
    for (int tick = 0; tick < 10; tick++) {
      leases.sampleWaits(group, List.of(1, 2), List.of(0));
      leases.sampleWaits(group, List.of(), List.of());
    }
    assertThat(trainers()).map(Trainer::waitingShare).containsExactly(0.0, 0.5, 0.5);
    assertThat(trainers()).map(Trainer::slow).containsExactly(true, false, false);
  }

  @Test
  void runningGroupsComeFirstAndAreListedWithoutACoordinator() {
    finish(start("old", GroupDef.ASYNC));
    start("long", GroupDef.ASYNC);
    finish(start("new", GroupDef.ASYNC));

    List<Status.Group> groups = GroupReport.of(state.groups(), List.of(), List.of());
    assertThat(groups).map(Status.Group::name).containsExactly("long", "new", "old");
    assertThat(groups).map(Status.Group::partial).containsExactly(true, false, false);
  }

  private Group start(String name, String mode) {
    GroupDef def = new GroupDef(0, name, mode, 3, true, true, 0, -1, 1_000, 0);
    for (int rank : List.of(0, 1, 2)) {
      state = state.edit(draft -> Groups.join(draft, def, rank, rank + 1L, 0, 0));
    }
    return state.groups().get(state.groups().size() - 1);
  }

  private void finish(Group group) {
    for (int rank : List.of(0, 1, 2)) {
      state =
          state.edit(draft -> Groups.leave(draft, group.def().id(), rank, rank + 1L, 1, true, 0));
    }
  }

  /** One step, for which each rank computes so long. */
  private void step(Group group, int... millis) {
    IntStream.range(0, millis.length)
        .boxed()
        .sorted(Comparator.comparingInt(rank -> millis[rank]))
        .forEach(rank -> steps.ended(group, rank, openStep, nowMillis + millis[rank]));
    nowMillis += Arrays.stream(millis).max().orElseThrow();
    openStep++;
  }

  private List<Trainer> trainers() {
    List<Group> groups = state.groups();
    return GroupReport.of(
            groups, groups.stream().map(leases::progress).toList(), steps.reports(groups))
        .get(0)
        .trainers();
  }
}
