package io.psnode.testkit;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.tuple;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.client.Batch;
import io.psnode.client.GroupMember;
import io.psnode.client.GroupSpec;
import io.psnode.client.PsClient;
import io.psnode.client.SaveOptions;
import io.psnode.client.SparseTable;
import io.psnode.client.internal.group.PartialStep;
import io.psnode.shards.checkpoint.CheckpointFolder;
import io.psnode.shards.groups.TornStep;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Saves and clones while step 1 of a job has reached one shard of two. */
class TornStepTest {
  private static final long[] KEYS = LongStream.range(0, 50).toArray();
  private static final GroupSpec JOB = GroupSpec.sync("job").size(1).strict();

  @TempDir Path folder;
  private TestCluster cluster;
  private PsClient ps;
  private Batch push;
  private GroupMember member;

  @BeforeEach
  void tearAStep() {
    cluster = TestCluster.builder().servers(1).shards(2).checkpointDir(folder).build().start();
    ps = cluster.connect();
    SparseTable table =
        ps.table(TableSpec.sparse("t", 1).init(Initializer.zeros()).optimizer(Optimizer.sgd(1)));
    float[] gradients = new float[KEYS.length];
    Arrays.fill(gradients, -1);
    push = Batch.create().push(table, KEYS, gradients);
    member = ps.join(JOB, 0);
    member.endStep(push);
    ps.checkpoints().save("whole");
    PartialStep.endOnlyAt(member, push, 0);
  }

  @AfterEach
  void stop() {
    ps.close();
    cluster.close();
  }

  @Test
  void theyAreRefusedWhileTheJobRunsAndWorkOnceTheStepIsDone() {
    String cause = "step 1 has reached only some shards, as shard 1 awaits rank 0 of group 'job'";
    assertThatThrownBy(() -> ps.clone("t", "copy")).hasMessageContaining(cause);
    assertThatThrownBy(() -> ps.checkpoints().save("next")).hasMessageContaining(cause);
    assertThat(ps.tables()).hasSize(1);
    assertThat(ps.checkpoints().names()).containsExactly("whole");

    member.endStep(push);

    ps.clone("t", "copy");
    assertThat(ps.table("copy").pull(KEYS)).containsOnly(2);
    assertThat(ps.checkpoints().save("next").groupSteps()).containsEntry("job", 2L);
  }

  @Test
  void theTablesOfAJobThatHasEndedAreCopiedAsTheyAreButNoStrictJobResumesFromThat() {
    member.close();
    ps.clone("t", "copy");
    assertThat(ps.table("copy").pull(KEYS)).containsOnly(1, 2).isEqualTo(ps.table("t").pull(KEYS));
    ps.checkpoints().save("torn");
    ps.checkpoints().save(SaveOptions.defaults().name("picked").tables(List.of("t")));
    ps.checkpoints().restore("torn");
    ps.checkpoints().save("torn-again");

    for (String name : List.of("torn", "picked", "torn-again")) {
      ps.checkpoints().restore("whole", List.of("t"));
      ps.checkpoints().restore(name, Map.of("t", "beside-" + name));
      ps.join(JOB.firstStep(1), 0).finish();

      ps.checkpoints().restore(name, List.of("t"));
      assertThatThrownBy(() -> ps.join(JOB, 0))
          .isInstanceOf(PsException.Conflict.class)
          .hasMessageContaining("step 1 of group 'job' in some shards only");
    }
    ps.join(GroupSpec.sync("job").size(1).firstStep(1), 0).finish();
    ps.join(JOB.firstStep(2), 0).finish();
  }

  @Test
  void theLastServerSavesAllTheSameWhenItStops() {
    cluster.stop(cluster.nodes().get(0));

    assertThat(new CheckpointFolder(folder).list().latest(List.of()).training().tornSteps())
        .extracting(TornStep::group, TornStep::step)
        .containsExactly(tuple("job", 1L));
  }
}
