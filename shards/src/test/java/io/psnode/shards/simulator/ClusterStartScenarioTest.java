package io.psnode.shards.simulator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.internal.Namespaces;
import io.psnode.shards.checkpoint.CheckpointStore;
import io.psnode.shards.checkpoint.protocol.CheckpointDecision;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes;
import io.psnode.shards.checkpoint.protocol.SaveRequest;
import io.psnode.shards.state.ClusterState;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** A new cluster loses a shard when it has restored one namespace, and has yet to read the next. */
class ClusterStartScenarioTest {
  private final CheckpointStorage storage = new CheckpointStorage();
  private final CheckpointStore store = storage.store(Namespaces.DEFAULT);
  private World world;

  @BeforeEach
  void loseAShardDuringTheStart() {
    saveInAnEarlierCluster();
    storage.store("next");
    world = newCluster();
    world.history.onCommit(
        (before, after) ->
            storage.unreachable |=
                before.catalog().tables().isEmpty() && !after.catalog().tables().isEmpty());
    world.await("the first namespace", () -> storage.unreachable);
    Node holder = world.primary(0);
    holder.crash();
    holder.machine.restart();
    world.await("the loss", () -> !world.state().lostShards().isEmpty());
    assertThat(world.state().ready()).isFalse();
  }

  @AfterEach
  void stop() {
    world.close();
  }

  @Test
  void itRestoresAgain() {
    awaitReady();

    assertThat(world.state().catalog().tables()).hasSameSizeAs(RestoredTables.NAMES);
    assertThat(world.state().lostShards()).isEmpty();
  }

  /** An unready cluster lets nobody drop them, so it would wait for ever. */
  @Test
  void tablesThatNoCheckpointHasAnyMoreAreReportedLost() {
    store.remove(store.list().latest(List.of()).name());
    awaitReady();

    assertThat(world.state().incompleteTableIds()).hasSameSizeAs(RestoredTables.NAMES);
    assertThat(world.state().lostShards()).containsExactly(0);
  }

  @Test
  void aStartThatBeganBeforeTheLossDoesNotMakeItReady() {
    long token = storage.takeId();
    long previous = CheckpointNotes.attempt(world.state().notes()).number();
    ClusterState begun =
        world.state().edit(draft -> new CheckpointDecision.Begin(previous, token).apply(draft, 0));
    var ready =
        new CheckpointDecision.Ready(token, List.of(Namespaces.DEFAULT), List.of(), Map.of());

    assertThatThrownBy(() -> begun.edit(draft -> ready.apply(draft, 0)))
        .hasMessageContaining("lost meanwhile");
  }

  private void awaitReady() {
    storage.unreachable = false;
    world.await("a ready cluster", () -> world.state().ready());
  }

  private World newCluster() {
    return new World(new Timeline(1), Shape.of(3, 1, 1).ephemeral(), PlantedBug.NONE, storage);
  }

  private void saveInAnEarlierCluster() {
    try (World earlier = newCluster()) {
      earlier.await("a ready cluster", () -> earlier.state().ready());
      earlier.decide(RestoredTables::declare);
      Node leader = earlier.node(1);
      var request = SaveRequest.automatic(storage.takeId(), Namespaces.DEFAULT);
      leader.run(() -> leader.checkpoints.machines.leader().save(request));
      earlier.await("the checkpoint", () -> !store.list().readable().isEmpty());
    }
  }
}
