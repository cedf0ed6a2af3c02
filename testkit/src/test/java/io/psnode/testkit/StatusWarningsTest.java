package io.psnode.testkit;

import static io.psnode.testkit.LooseNodes.awaitOneCluster;
import static io.psnode.testkit.LooseNodes.eventually;
import static io.psnode.testkit.LooseNodes.freePort;
import static io.psnode.testkit.LooseNodes.seeds;
import static io.psnode.testkit.LooseNodes.status;
import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.actors.node.Node;
import io.psnode.shards.storage.LocalLocation;
import io.psnode.transport.Status;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;

/** What {@code status} says of troubles that the cluster's state cannot hold. */
class StatusWarningsTest {
  @RegisterExtension final LooseNodes nodes = new LooseNodes();

  @Test
  void storesAreComparedByWhatIsInThemBeforeAnySave(@TempDir Path folder) throws IOException {
    Path shared = Files.createDirectory(folder.resolve("shared"));
    int seed = freePort();
    Node first = start(seed, seed, shared);
    Node linked = start(0, seed, Files.createSymbolicLink(folder.resolve("link"), shared));
    Node third = start(0, seed, shared);
    awaitOneCluster(first, linked, third);
    eventually(
        () -> {
          assertThat(List.of(first, linked, third))
              .allMatch(
                  node ->
                      Waits.get("figures", node.runtime().stats()).claim().heldMillis() > 14_000);
        });
    assertThat(status(first).warnings()).isEmpty();
    assertThat(status(first).storeFault()).isFalse();

    Node apart = start(0, seed, folder.resolve("apart"));
    eventually(
        () ->
            assertThat(status(first).warnings())
                .singleElement()
                .asString()
                .contains(
                    "not one shared place", apart.address() + " in " + folder.resolve("apart")));
    assertThat(status(first).storeFault()).isTrue();

    Waits.get("a stop", apart.stop());
    Node without = start(0, seed, null);
    eventually(
        () ->
            assertThat(status(first).warnings())
                .singleElement()
                .asString()
                .contains("no --checkpoint-dir on server " + without.address()));
    List.of(first, linked, third, without).forEach(Node::close);
  }

  @Test
  void newNodesOnTheAddressesOfTwoEphemeralServersMeanThatTheirRowsAreGone() {
    try (TestCluster cluster = TestCluster.builder().servers(3).build().start()) {
      List<TestNode> all = cluster.nodes();
      Node survivor = all.get(0).run();
      List<TestNode> killed = all.subList(1, 3);
      killed.forEach(
          node ->
              all.forEach(other -> NetworkPartitions.setControl(node.run(), other.run(), true)));
      killed.forEach(cluster::crash);
      eventually(
          () ->
              assertThat(status(survivor).events())
                  .map(Status.Event::text)
                  .contains(
                      "this node cannot reach " + killed.get(0),
                      "this node cannot reach " + killed.get(1))
                  .anyMatch(text -> text.contains("no quorum")));
      assertThat(status(survivor).servers()).noneMatch(Status.Member::replaced);

      for (TestNode old : killed) {
        nodes.start(
            settings -> {
              settings.clusterName = status(survivor).clusterName();
              settings.shards = status(survivor).shards().size();
              settings.port = old.run().address().port();
              settings.seeds = seeds(survivor.address().port());
            });
      }
      eventually(
          () ->
              assertThat(status(survivor).warnings())
                  .anyMatch(warning -> warning.contains("`ps-node recover` is the way on"))
                  .anyMatch(warning -> warning.contains("so the rows are gone")));
      assertThat(status(survivor).servers()).filteredOn(Status.Member::replaced).hasSize(2);
    }
  }

  private Node start(int port, int seed, @Nullable Path store) {
    return nodes.start(
        settings -> {
          settings.port = port;
          settings.seeds = seeds(seed);
          settings.checkpointDir = store == null ? null : new LocalLocation(store);
        });
  }
}
