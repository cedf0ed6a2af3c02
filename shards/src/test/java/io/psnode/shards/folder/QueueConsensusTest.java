package io.psnode.shards.folder;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.api.internal.GroupDef;
import io.psnode.api.internal.Refusal;
import io.psnode.shards.consensus.Ballot;
import io.psnode.shards.consensus.ControlLink;
import io.psnode.shards.consensus.ControlMessage;
import io.psnode.shards.consensus.Coordinator;
import io.psnode.shards.consensus.Vote;
import io.psnode.shards.consensus.Voter;
import io.psnode.shards.disk.SimulatedDisk;
import io.psnode.shards.groups.DataQueues;
import io.psnode.shards.groups.Groups;
import io.psnode.shards.log.LogHost;
import io.psnode.shards.log.LogSettings;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.Group;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Takes from a data queue, through three real voters with their disks and any coordinator. */
class QueueConsensusTest {
  private static final int TRAINERS = 5;
  private static final int SPLITS = 120;
  private static final DataQueues.Source SOURCE = new DataQueues.Source("q", "data", SPLITS, 1);
  private static final ClusterMembers MEMBERS = new ClusterMembers(Set.of(1L, 2L, 3L), Set.of());

  private record Mail(long from, long to, ControlMessage message) {}

  private final List<Mail> network = new ArrayList<>();
  private final List<ControlMessage> sent = new ArrayList<>();
  private final List<Node> nodes = new ArrayList<>();
  private final Map<Long, Integer> owners = new HashMap<>();
  private final long[] held = new long[TRAINERS];
  private final int[] calls = new int[TRAINERS];
  private Group group;
  private boolean ended;

  QueueConsensusTest() throws IOException {
    Arrays.fill(held, -1);
    GroupDef job = new GroupDef(0, "job", GroupDef.ASYNC, 0, false, false, 0, -1, 10_000, 0, null);
    ClusterState first =
        ClusterState.initial(List.of(1L, 2L, 3L))
            .edit(
                draft -> {
                  for (int rank = 0; rank < TRAINERS; rank++) {
                    group = Groups.join(draft, job, rank, rank + 1, 0, 0).group();
                  }
                });
    for (long id = 1; id <= 3; id++) {
      Node node = new Node(id);
      node.store.save(new Vote(Ballot.NONE, Ballot.NONE, first));
      node.diskWork.remove().run();
      node.restart();
      nodes.add(node);
    }
  }

  @Test
  void takesKeepTheVersionAndNeitherSendNorStoreTheWholeState() {
    Node leader = nodes.get(0);
    leader.coordinator.members(MEMBERS, 0);
    settle();
    take(leader, 0);
    settle();
    long version = leader.coordinator.committedVersion();
    byte[] stored = leader.disk.contents("node-a");
    sent.clear();

    for (int round = 0; round < SPLITS && !ended; round++) {
      for (int rank = 0; rank < TRAINERS; rank++) {
        take(leader, rank);
      }
      settle();
    }

    assertThat(ended).isTrue();
    assertThat(owners).hasSize(SPLITS);
    assertThat(leader.coordinator.committedVersion()).isEqualTo(version);
    assertThat(leader.disk.contents("node-a")).isEqualTo(stored);
    assertThat(sent)
        .hasOnlyElementsOfTypes(ControlMessage.AcceptProgress.class, ControlMessage.Accepted.class);
  }

  @Test
  void aBatchOfTakesCostsOneRound() {
    Node leader = nodes.get(0);
    leader.coordinator.members(MEMBERS, 0);
    settle();
    take(leader, 0);
    settle();
    sent.clear();

    leader.coordinator.inOneRound(
        () -> {
          for (int rank = 0; rank < TRAINERS; rank++) {
            take(leader, rank);
          }
          return true;
        });
    assertThat(owners).as("handed out before the commit").hasSize(1);
    settle();

    assertThat(owners).hasSize(1 + TRAINERS);
    assertThat(sent).filteredOn(ControlMessage.AcceptProgress.class::isInstance).hasSize(3);
  }

  static LongStream seeds() {
    return LongStream.range(0, 25);
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void eachSplitGoesToOneTrainerThroughLostMailRivalCoordinatorsAndPowerCuts(long seed)
      throws IOException {
    SplittableRandom random = new SplittableRandom(seed);
    Node leader = nodes.get(0);
    for (int step = 0; step < 100_000 && !ended; step++) {
      Node any = nodes.get(random.nextInt(3));
      int dice = random.nextInt(1_000);
      if (dice < 2) {
        for (Node node : dice == 0 ? nodes : List.of(any)) {
          node.restart();
        }
      } else if (dice < 5) {
        leader = any; // The one before is not told.
      } else if (dice < 30) {
        leader.coordinator.members(MEMBERS, 0);
        leader.coordinator.tick(0);
      } else if (dice < 200) {
        take(dice < 50 ? any : leader, random.nextInt(TRAINERS));
      } else if (dice < 400 && !any.diskWork.isEmpty()) {
        any.diskWork.remove().run();
      } else if (!network.isEmpty()) {
        Mail mail = network.remove(random.nextInt(Math.min(4, network.size())));
        if (dice < 950) {
          deliver(mail);
        }
        if (dice < 420) {
          network.add(mail);
        }
      }
    }

    assertThat(ended).isTrue();
    assertThat(owners).hasSize(SPLITS);
  }

  /** A trainer heeds only the answer to its latest call. */
  private void take(Node at, int rank) {
    long done = held[rank];
    int call = calls[rank];
    try {
      at.coordinator
          .decide(draft -> DataQueues.take(draft, group, rank + 1, SOURCE, done))
          .thenAccept(
              decided -> {
                if (call == calls[rank]) {
                  calls[rank]++;
                  held[rank] = decided.value().number();
                  ended |= decided.value().ended();
                  // An assertion would vanish into the future, so a second owner spoils the count.
                  if (held[rank] >= 0 && owners.put(held[rank], rank) != null) {
                    owners.put(-1L, rank);
                  }
                }
              });
    } catch (Refusal noCoordinatorHere) {
      // The trainer asks again.
    }
  }

  private void settle() {
    while (!network.isEmpty()) {
      deliver(network.remove(0));
      for (Node node : nodes) {
        while (!node.diskWork.isEmpty()) {
          node.diskWork.remove().run();
        }
      }
    }
  }

  private void deliver(Mail mail) {
    Node to = nodes.get((int) mail.to() - 1);
    if (mail.message() instanceof ControlMessage.ToVoter message) {
      to.voter.receive(mail.from(), message);
    } else {
      to.coordinator.receive(mail.from(), (ControlMessage.ToCoordinator) mail.message(), 0);
    }
  }

  private final class Node implements ControlLink {
    final long id;
    final SimulatedDisk disk;
    final ArrayDeque<Runnable> diskWork = new ArrayDeque<>();
    NodeStore store;
    Voter voter;
    Coordinator coordinator;

    Node(long id) throws IOException {
      this.id = id;
      this.disk = new SimulatedDisk(id);
      restart();
    }

    void restart() throws IOException {
      diskWork.clear();
      disk.cutPower();
      store = new NodeStore(disk, id, 0);
      LogHost idle =
          new LogHost(
              task -> {}, task -> {}, task -> {}, task -> {}, () -> 0, () -> 0, shard -> {});
      store.start(
          new LogSettings(0, id, 1, 1_000, 1 << 16),
          idle,
          0,
          diskWork::add,
          () -> voter.storeAdvanced());
      voter = new Voter(id, this, store, state -> {});
      coordinator = new Coordinator(id, store.run().number(), this);
    }

    @Override
    public void send(long node, ControlMessage message) {
      sent.add(message);
      network.add(new Mail(id, node, message));
    }
  }
}
