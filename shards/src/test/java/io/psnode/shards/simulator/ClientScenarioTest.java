package io.psnode.shards.simulator;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What the Java client's own pauses cost, and what it asks of a cluster that is down. */
class ClientScenarioTest {
  private static final int SHARDS = 8;

  private final World world = World.settled(1, Shape.of(3, SHARDS, 2));
  private final Workload workload = Workload.started(world, 0);
  private final Writer writer = workload.writers.get(0);

  @AfterEach
  void stop() {
    world.close();
  }

  @ParameterizedTest
  @CsvSource({"1, true", "2, true", "3, true", "1, false", "2, false", "3, false"})
  void aWriteEndsJustAfterTheServersHaveFailedOver(long id, boolean freezes) {
    workload.touchEveryShard();
    workload.awaitDone();
    Node victim = world.node(id);
    if (freezes) {
      victim.freeze();
    } else {
      victim.crash();
    }
    workload.touchEveryShard();
    world.await(
        "the failover",
        () -> IntStream.range(0, SHARDS).allMatch(shard -> isServedWithout(victim, shard)));

    assertThat(world.await("the writes", () -> writer.openWrites() == 0)).isLessThanOrEqualTo(50);
    assertThat(writer.failures).isEmpty();
  }

  private boolean isServedWithout(Node victim, int shard) {
    Node primary = world.primary(shard);
    return primary.placement(shard).copyOn(victim.id) == null
        && primary.shards.get(shard).serving();
  }

  @ParameterizedTest
  @CsvSource({"2", "3"})
  void aClusterThatIsDownForAMinuteIsAskedAFewTimesASecond(int crashed) {
    world.alive().stream().limit(crashed).forEach(Node::crash);
    writer.count(IntStream.range(0, SHARDS).toArray());
    world.timeline.runFor(10_000);
    int before = writer.client.framesSent;
    world.timeline.runFor(50_000);

    assertThat((writer.client.framesSent - before) / 50).isBetween(1, 12);

    world.machines().stream().limit(crashed).forEach(Machine::restart);
    workload.awaitDone();
    workload.verify();
    assertThat(writer.failures).isEmpty();
  }

  @Test
  void anIdleClientSendsNothing() {
    workload.touchEveryShard();
    workload.awaitDone();
    int before = writer.client.framesSent;
    world.timeline.runFor(10_000);

    assertThat(writer.client.framesSent).isEqualTo(before);
  }
}
