package io.psnode.actors.rpc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.GroupDef;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.catalog.Tables;
import io.psnode.shards.consensus.Ballot;
import io.psnode.shards.consensus.ControlMessage;
import io.psnode.shards.groups.DataQueues;
import io.psnode.shards.groups.Groups;
import io.psnode.shards.replica.Copy;
import io.psnode.shards.replica.CopyReport;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.DataQueueState;
import io.psnode.shards.state.NodeInfo;
import io.psnode.shards.state.NodeRun;
import io.psnode.shards.state.Policy;
import io.psnode.shards.state.QueueProgress;
import java.io.NotSerializableException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;

class KryoSerializerTest {
  private static final NodeInfo NODE =
      new NodeInfo(
          -5,
          NodeRun.ONLY,
          "h:1",
          "h",
          "",
          "",
          true,
          true,
          new Policy(4, 2, 1, 0, false, 9),
          false,
          "");

  private final KryoSerializer serializer = new KryoSerializer();

  @Test
  void everyControlMessageSurvivesARoundTrip() throws Exception {
    Ballot ballot = new Ballot(2, -5, 1);
    ClusterState state = state(2);
    for (Object body :
        List.of(
            new ControlMessage.Prepare(ballot),
            new ControlMessage.Accept(ballot, state),
            new ControlMessage.Committed(ballot, state),
            new ControlMessage.Promise(ballot, ballot, state),
            new ControlMessage.Accepted(ballot, 3, 4),
            new ControlMessage.AcceptProgress(
                ballot,
                new QueueProgress(
                    3,
                    4,
                    5,
                    Map.of(
                        0,
                        new DataQueueState(
                            "",
                            "job",
                            1,
                            "q",
                            "",
                            2,
                            1,
                            1,
                            List.of(new DataQueueState.Lease(0, 7)))))),
            new ControlMessage.Outbid(ballot),
            new ControlMessage.Presence(NODE, 3, new Ballot(1, 2, 3)),
            new ControlMessage.Testimony(List.of(4L, 5L)),
            new ControlMessage.Report(
                new CopyReport(CopyReport.Kind.FAILED, 1, 2, new Copy(3, 4), "why")))) {
      Envelope sent = new Envelope(1, 2, 3, body);
      assertThat(serializer.fromBinary(serializer.toBinary(sent), serializer.manifest(sent)))
          .isEqualTo(sent);
    }
  }

  @Test
  void theMostTablesFitOneMessage() {
    Envelope sent =
        new Envelope(1, 2, 3, new ControlMessage.Accept(Ballot.NONE, state(Limits.MAX_TABLES)));

    assertThat(serializer.toBinary(sent).length).isLessThan(3 << 19);
  }

  @Test
  void anUnregisteredClassAndAnotherVersionAreRefused() {
    assertThatThrownBy(() -> serializer.toBinary(new Envelope(1, 2, 3, Duration.ZERO)))
        .hasMessageContaining("not registered");
    assertThatThrownBy(() -> serializer.fromBinary(new byte[1], "1"))
        .isInstanceOf(NotSerializableException.class);
  }

  @Test
  void aLaterReleaseMayAddFieldsTypesAndMessages() throws Exception {
    Object later =
        new Later.Note(7, List.of(new Later.Extra(Later.Kind.NEW)), "text", 9, Set.of(1L));
    KryoSerializer older = new KryoSerializer(Envelope.class, Older.Note.class);
    KryoSerializer newer = new KryoSerializer(Envelope.class, Later.Note.class);

    assertThat(older.fromBinary(renamed(newer.toBinary(later), "Later", "Older"), "2"))
        .isEqualTo(new Older.Note("text", 7));
    assertThat(
            newer.fromBinary(
                renamed(older.toBinary(new Older.Note("text", 7)), "Older", "Later"), "2"))
        .isEqualTo(new Later.Note(7, List.of(), "text", 0, Set.of()));
    assertThat(serializer.fromBinary(newer.toBinary(new Envelope(1, 2, 3, later)), "2"))
        .isEqualTo(new Envelope(1, 2, 3, NamedRecords.UNKNOWN));
  }

  /** One test cannot hold two versions of a class, so two classes stand in for them. */
  private static byte[] renamed(byte[] message, String from, String to) {
    return new String(message, StandardCharsets.ISO_8859_1)
        .replace(from, to)
        .getBytes(StandardCharsets.ISO_8859_1);
  }

  private interface Older {
    record Note(String text, int number) {}
  }

  private interface Later {
    enum Kind {
      NEW
    }

    record Extra(Kind kind) {}

    record Note(int number, List<Extra> extras, String text, long count, Set<Long> nodes) {}
  }

  private static ClusterState state(int tables) {
    return ClusterState.UNKNOWN.edit(
        draft -> {
          draft.nodes.add(NODE);
          draft.placements.add(
              Placement.NOWHERE
                  .fallingBackOn(List.of(new Copy(-5, 1)))
                  .withLearner(new Copy(6, 2)));
          for (int i = 0; i < tables; i++) {
            Tables.declare(
                draft,
                TableDef.of(
                    TableSpec.dense("x".repeat(250) + i, 2, 3).optimizer(Optimizer.ftrl(0.1))));
          }
          GroupDef def = new GroupDef(0, "job", GroupDef.SSP, 2, false, false, 1, -1, 10_000, 0);
          Groups.Place place = Groups.join(draft, def, 0, 77, 0, 0);
          Groups.openBarrier(draft, place.group().def().id(), "epoch", 0);
          DataQueues.take(
              draft, place.group(), 77, new DataQueues.Source("files", "a.csv", 3, 2), -1);
          draft.record(9, true, "an event");
          draft.notes.put("key", "value");
        });
  }
}
