package io.psnode.shards.groups;

import static io.psnode.shards.groups.GroupFixture.assertRefused;
import static io.psnode.shards.groups.GroupFixture.job;
import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.GroupDef;
import io.psnode.shards.groups.DataQueues.Source;
import io.psnode.shards.groups.DataQueues.Ticket;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.DataQueueState;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class DataQueuesTest {
  private static final GroupDef JOB = job(GroupDef.ASYNC, 0, false);
  private static final Source THREE_SPLITS = new Source("train", "clicks.csv", 3, 1);
  private static final long NOTHING = -1;
  private static final Ticket WAIT = new Ticket(NOTHING, false);
  private static final Ticket END = new Ticket(NOTHING, true);

  private final GroupFixture roster = new GroupFixture();

  @BeforeEach
  void seatTwo() {
    roster.join(JOB, 0, 10);
    roster.join(JOB, 1, 11);
  }

  private Ticket take(long member, long done) {
    return take(member, THREE_SPLITS, done);
  }

  private Ticket take(long member, Source source, long done) {
    return DataQueues.take(roster.draft, roster.group(), member, source, done);
  }

  private void startNewRun() {
    roster.leave(0, 10, false);
    roster.leave(1, 11, false);
    roster.join(JOB, 0, 12);
  }

  @Test
  void eachTicketGoesOutOnceAndTheEndComesWhenAllAreDone() {
    assertThat(take(10, NOTHING).number()).isZero();
    assertThat(take(11, NOTHING).number()).isEqualTo(1);
    assertThat(take(10, 0).number()).isEqualTo(2);
    assertThat(take(10, 2)).isEqualTo(WAIT);
    assertThat(take(11, 1)).isEqualTo(END);
    assertThat(take(10, 2)).isEqualTo(END);
  }

  @Test
  void aRepeatedOrLateTakeGetsTheTicketThatItsMemberHolds() {
    take(10, NOTHING);

    assertThat(take(10, 0).number()).isEqualTo(1);
    assertThat(take(10, 0).number()).isEqualTo(1);
    assertThat(take(10, NOTHING).number()).isEqualTo(1);
  }

  @Test
  void aDroppedMembersTicketGoesToTheNextTaker() {
    take(11, NOTHING);
    roster.leave(1, 11, false);

    assertThat(take(10, NOTHING).number()).isZero();
    assertThat(take(10, 0).number()).isEqualTo(1);
  }

  @Test
  void nobodyEndsAnothersTicket() {
    Source one = new Source("train", "clicks.csv", 1, 1);
    take(10, one, NOTHING);

    assertThat(take(11, one, 0)).isEqualTo(WAIT);
  }

  /**
   * Member 11 got ticket 0 from a later coordinator, after member 10 was dropped. Were it told to
   * wait, it would never report that ticket again, and so be given it a second time.
   */
  @Test
  void aCoordinatorThatWasReplacedNeedsAQuorumToAnswerForATicketThatItNeverGave() {
    Source one = new Source("train", "clicks.csv", 1, 1);
    take(10, one, NOTHING);
    ClusterState committed = roster.draft.build();

    take(11, one, NOTHING);
    assertThat(roster.draft.build()).as("mere waiting costs no round").isEqualTo(committed);

    take(11, one, 0);
    assertThat(roster.draft.build()).isNotEqualTo(committed);
  }

  @Test
  void aNewRunResumesAnUnfinishedQueue() {
    take(10, NOTHING);
    take(10, 0);
    startNewRun();

    assertThat(take(12, NOTHING).number()).isEqualTo(1);
  }

  @Test
  void aNewRunRestartsAFinishedQueue() {
    for (long done = NOTHING; done < 3; done++) {
      take(10, done);
    }
    startNewRun();

    assertThat(take(12, NOTHING).number()).isZero();
  }

  @Test
  void otherDataIsAConflictInOneRunAndAFreshStartInTheNext() {
    Source other = new Source("train", "views.csv", 3, 1);
    take(10, NOTHING);
    take(10, 0);
    assertRefused(() -> take(11, other, NOTHING), ErrorCode.CONFLICT, "'clicks.csv', not");

    startNewRun();
    assertThat(take(12, other, NOTHING).number()).isZero();
  }

  @Test
  void onlyAnEndedQueueMakesWayPastTheLimit() {
    for (int queue = 0; queue < 256; queue++) {
      take(10, new Source("q" + queue, "", 1, 1), NOTHING);
    }
    assertRefused(() -> take(10, NOTHING), ErrorCode.INVALID, "at most 256 data queues");

    take(10, new Source("q7", "", 1, 1), 0);
    assertThat(take(10, NOTHING).number()).isZero();
    assertThat(roster.draft.queues)
        .extracting(DataQueueState::name)
        .hasSize(256)
        .doesNotContain("q7");
  }
}
