package io.psnode.shards.consensus;

import static io.psnode.shards.groups.GroupFixture.assertRefused;
import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.api.internal.ErrorCode;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** A cluster of one node, whose messages arrive when the test says so. */
class CoordinatorTest {
  private static final long SELF = 1;

  private final ArrayDeque<ControlMessage> mail = new ArrayDeque<>();
  private final List<ClusterState> published = new ArrayList<>();
  private final Voter voter =
      new Voter(SELF, (to, message) -> mail.add(message), VoteStore.EPHEMERAL, published::add);
  private final Coordinator coordinator =
      new Coordinator(SELF, 1, (to, message) -> mail.add(message));

  @BeforeEach
  void found() {
    voter.bootstrap();
    takeOffice();
  }

  private void takeOffice() {
    coordinator.members(new ClusterMembers(Set.of(SELF), Set.of()), 0);
    deliver();
  }

  private void deliver() {
    while (!mail.isEmpty()) {
      ControlMessage message = mail.remove();
      if (message instanceof ControlMessage.ToVoter toVoter) {
        voter.receive(SELF, toVoter);
      } else {
        coordinator.receive(SELF, (ControlMessage.ToCoordinator) message, 0);
      }
    }
  }

  private CompletableFuture<?> note(String key) {
    return coordinator.decide(draft -> draft.notes.put(key, "") == null);
  }

  @Test
  void decisionsAreAnsweredOnlyOnceCommittedAndThoseThatWaitShareACommit() {
    published.clear();
    List<CompletableFuture<?>> answers = List.of(note("a"), note("b"), note("c"));
    assertThat(answers).noneMatch(CompletableFuture::isDone);

    deliver();

    assertThat(answers).allMatch(CompletableFuture::isDone);
    assertThat(published).extracting(state -> state.notes().size()).containsExactly(1, 3);
  }

  @Test
  void aChangeThatThrowsLeavesNoTrace() {
    assertRefused(
        () ->
            coordinator.decide(
                draft -> {
                  draft.notes.put("half", "");
                  throw ErrorCode.CONFLICT.refusal("no");
                }),
        ErrorCode.CONFLICT,
        "no");

    assertThat(coordinator.draft().notes()).isEmpty();
  }

  @Test
  void aSecondTimeInOfficeHasANewBallot() {
    CompletableFuture<?> undecided = note("first");
    ControlMessage.Accept late = (ControlMessage.Accept) mail.remove();
    coordinator.stepDown();
    assertThat(undecided).isCompletedExceptionally();

    takeOffice();
    note("second");

    assertThat(((ControlMessage.Accept) mail.element()).ballot()).isGreaterThan(late.ballot());
  }
}
