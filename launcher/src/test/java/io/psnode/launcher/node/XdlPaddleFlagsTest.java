package io.psnode.launcher.node;

import static io.psnode.launcher.node.NodePlanTest.node;
import static io.psnode.launcher.node.NodePlanTest.refusal;
import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.actors.settings.NodeSettings;
import io.psnode.actors.settings.Seed;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.slf4j.event.Level;

class XdlPaddleFlagsTest {
  private static String[] words(String line) {
    return line.split(" ", -1);
  }

  static String loopbackName() throws SocketException {
    return NetworkInterface.getByInetAddress(InetAddress.getLoopbackAddress()).getName();
  }

  @Test
  void xdlsServerLineNamesSeedsAndTakesFreePorts() {
    NodePlan plan =
        NodeCommand.plan(Map.of(), words("-bc False -sp zfs://127.0.0.1:12181 -si 1 -r server"));
    NodeSettings node = plan.node();

    assertThat(List.of(node.server, node.name, node.host, node.port, node.clusterName))
        .isEqualTo(List.of(true, "1", "127.0.0.1", 0, "ps-node"));
    assertThat(node.seeds).isEqualTo(Seed.parseList("127.0.0.1:12181"));
    assertThat(plan.notices())
        .containsExactly(new Notice(Level.INFO, "Not needed here, and ignored: -bc"));
    assertThat(NodeCommand.plan(Map.of("PSNODE_PORT", "7000"), "-si", "1").node().port)
        .isEqualTo(7000);
  }

  @Test
  void xdlsSchedulerListensInZooKeepersPlace() {
    NodePlan plan =
        NodeCommand.plan(
            Map.of(),
            words(
                "-r scheduler -sp zfs://localhost:12181/ads/ -sn 3,2 -smem 4000 -cp /tmp/c"
                    + " -snet 1 -sqps 2"));
    NodeSettings node = plan.node();

    assertThat(List.of(node.server, node.host, node.port, node.clusterName, node.minServers))
        .isEqualTo(List.of(false, "localhost", 12181, "ads", 3));
    assertThat(node.memoryBytes).isEqualTo(4000L << 20);
    assertThat(node.checkpointDir).hasToString("/tmp/c");
    assertThat(plan.notices()).singleElement().asString().contains("-snet, -sqps");
  }

  @Test
  void aServerTakesFromTheSchedulerWhatItLacksAndKeepsItForItsNextStart(@TempDir Path folder) {
    Map<String, String> offered = node(words("-r scheduler -smem 64 -cp saves")).forServers;
    String[] line = {"-r", "server", "--data-dir=" + folder};
    NodePlan first = NodeCommand.plan(Map.of("PSNODE_MEMORY", "32m"), line);
    var offer = first.fromScheduler().listen();

    assertThat(first.node().restartsFor.test(offered)).isTrue();
    first.fromScheduler().take(offer.join());
    assertThat(first.node().memoryBytes).isEqualTo(32L << 20);
    String saves = Path.of("saves").toAbsolutePath().toString();
    assertThat(first.node().checkpointDir).hasToString(saves);

    NodePlan next = NodeCommand.plan(Map.of("PSNODE_MEMORY", "32m"), line);
    next.fromScheduler().listen();
    assertThat(next.node().checkpointDir).hasToString(saves);
    assertThat(next.node().restartsFor.test(offered)).isFalse();
    assertThat(node("--role=scheduler", "--memory=64m").forServers).isEmpty();
  }

  @Test
  void xdlsLongFormsMeanTheSame() {
    assertThat(
            node(
                words(
                    "--role server --scheduler_kv_path zfs://127.0.0.1:1/a --server_id 7"
                        + " --server_num 2 --bind_cores True --server_memory_limit 64"
                        + " --checkpoint_path /tmp/c")))
        .usingRecursiveComparison()
        .ignoringFields("pekko", "tokens", "restartsFor")
        .isEqualTo(
            node(words("-r server -sp zfs://127.0.0.1:1/a -si 7 -sn 2 -smem 64 -cp /tmp/c")));
  }

  @Test
  void paddlesLineHasADecimalPortAndWarnsWithoutSeeds() throws SocketException {
    String[] line =
        words(
            "--num_gradient_servers=150 --nics="
                + loopbackName()
                + " --port=03538 --ports_num=1 --ports_num_for_sparse=1 --rdma_tcp=tcp"
                + " --comment=paddle_cluster_job");
    NodePlan plan = NodeCommand.plan(Map.of(), line);
    NodeSettings node = plan.node();

    assertThat(List.of(node.server, node.host, node.port, node.defaultGroupSize, node.label))
        .isEqualTo(List.of(true, "127.0.0.1", 3538, 150, "paddle_cluster_job"));
    assertThat(plan.notices())
        .filteredOn(notice -> notice.level() == Level.WARN)
        .singleElement()
        .asString()
        .contains("PSNODE_SEEDS");
    assertThat(NodeCommand.plan(Map.of("PSNODE_SEEDS", "127.0.0.1:3538"), line).notices())
        .noneMatch(notice -> notice.level() == Level.WARN);
  }

  @Test
  void whatCannotBeTranslatedIsRefusedUnderItsOwnName() throws SocketException {
    assertThat(refusal(Map.of(), "--rdma_tcp=rdma")).contains("no RDMA");
    assertThat(refusal(Map.of(), "--nics=nosuch0")).contains("'nosuch0'", loopbackName());
    assertThat(refusal(Map.of(), "-sp", "127.0.0.1:2181")).contains("-sp", "zfs://HOST:PORT");
    assertThat(refusal(Map.of(), "-sp", "zfs://nowhere")).contains("-sp", "HOST:PORT");
    assertThat(refusal(Map.of(), "-r", "worker")).contains("-r is 'worker'");
    assertThat(refusal(Map.of(), "-smem", "4g")).contains("-smem", "'4g'", "MB");
    assertThat(refusal(Map.of("PSNODE_BIND_HOST", "0.0.0.0"), "-r", "server", "-si", "1"))
        .contains("TLS", "PSNODE_INSECURE");
  }
}
