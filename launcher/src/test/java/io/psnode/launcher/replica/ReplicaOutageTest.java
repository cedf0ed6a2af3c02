package io.psnode.launcher.replica;

import static io.psnode.launcher.replica.TestReplica.patiently;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.actors.node.Node;
import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.client.ConnectOptions;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.launcher.cli.SecretFiles;
import io.psnode.launcher.node.NodeCommand;
import io.psnode.testkit.TestCluster;
import io.psnode.testkit.TestNode;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Replicas whose cluster goes away, is replaced, or does not let them in. */
class ReplicaOutageTest {
  private static final long[] KEY = {1};

  @Test
  void servesWhileItsClusterIsAwayAndDoesNotFollowAnEmptySuccessor() throws Exception {
    try (TestCluster cluster = TestCluster.builder().build().start();
        TestReplica replica = TestReplica.start("--seeds=" + cluster.seeds())) {
      try (PsClient ps = cluster.connect()) {
        ps.table(TableSpec.sparse("t", 1)).assign(KEY, new float[] {7});
      }
      replica.awaitFresh();
      try (PsClient reader = replica.connect("default")) {
        SparseTable table = reader.table("t");
        TestNode server = cluster.nodes().get(0);
        cluster.crash(server);
        patiently().until(() -> replica.node().status().replicas().get(0).lagMillis() > 1_000);
        assertThat(table.pull(KEY)).containsExactly(7);
        assertThat(replica.get("/health/ready").statusCode()).isEqualTo(200);
        assertThat(replica.get("/metrics").body())
            .containsPattern("\npsnode_replica_lag_seconds [1-9]");

        cluster.restart(server);
        patiently().until(() -> replica.node().model().problem().contains("the new cluster"));
        assertThat(table.pull(KEY)).containsExactly(7);

        try (PsClient ps = cluster.connect()) {
          // This one takes the id that the reader's table had.
          ps.table(TableSpec.sparse("other", 1)).assign(KEY, new float[] {-1});
          ps.table(TableSpec.sparse("t", 1)).assign(KEY, new float[] {8});
        }
        replica.awaitFresh();
        assertThatThrownBy(() -> table.pull(KEY))
            .isInstanceOf(PsException.Denied.class)
            .hasMessageContaining("connect again");
      }
      assertThat(replica.post("/api/tables/t/lookup", "{\"ids\":[1]}").body()).contains("8.0");
    }
  }

  @Test
  void followsUnderTlsWithTheReadOnlyTokenAndAsksItsOwnClientsForThat(@TempDir Path folder)
      throws Exception {
    SecretFiles secrets = SecretFiles.in(folder);
    List<String> flags = new ArrayList<>(secrets.nodeFlags());
    flags.addAll(List.of("--port=0", "--shards=2", "--memory=64m"));
    ConnectOptions tls = ConnectOptions.defaults().tlsCa(folder.resolve("ca.pem"));
    try (Node server = Node.start(NodeCommand.plan(Map.of(), flags.toArray(String[]::new)).node());
        PsClient ps =
            PsClient.connect(server.address().toString(), tls.tokenFile(folder.resolve("token")))) {
      ps.table(TableSpec.sparse("t", 1)).assign(KEY, new float[] {7});
      String seeds = "--seeds=" + server.address();
      List<String> own = new ArrayList<>(secrets.nodeFlags());
      own.removeIf(flag -> flag.startsWith("--token-file"));
      own.add(seeds);
      Path readToken = folder.resolve("read-token");

      try (TestReplica replica = TestReplica.start(own.toArray(String[]::new)).awaitReady();
          PsClient reader = PsClient.connect(replica.address(), tls.tokenFile(readToken)); ) {
        assertThat(reader.table("t").pull(KEY)).containsExactly(7);
        assertThatThrownBy(() -> PsClient.connect(replica.address(), tls))
            .isInstanceOf(PsException.Denied.class);
        HttpClient https = HttpClient.newBuilder().sslContext(secrets.trustingContext()).build();
        HttpRequest.Builder lookup =
            replica
                .request("/api/tables/t/lookup")
                .POST(HttpRequest.BodyPublishers.ofString("{\"ids\":[1]}"));
        var text = HttpResponse.BodyHandlers.ofString();
        assertThat(https.send(lookup.build(), text).statusCode()).isEqualTo(401);
        lookup.header("Authorization", "Bearer " + Files.readString(readToken).strip());
        assertThat(https.send(lookup.build(), text).body()).contains("7.0");
      }
      assertThatThrownBy(
              TestReplica.start(seeds, "--tls-ca=" + folder.resolve("ca.pem"))::awaitReady)
          .hasMessageContaining("needs a token");
    }
  }
}
