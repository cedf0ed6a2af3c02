package io.psnode.launcher.http;

import static org.awaitility.Awaitility.await;

import io.psnode.actors.node.Node;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.client.ConnectOptions;
import io.psnode.client.PsClient;
import io.psnode.launcher.cli.SecretFiles;
import io.psnode.launcher.node.NodeCommand;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * Nodes in this JVM, each with its HTTP port, under TLS and tokens. They keep production's timings,
 * since a browser beside them takes the processors for seconds.
 */
final class ServedNodes implements AutoCloseable {
  static final Duration PATIENCE = Duration.ofMinutes(2);
  static final int SHARDS = 12;

  record Served(Node node, HttpPort http) {
    String address() {
      return node.address().toString();
    }

    void crash() {
      http.close();
      node.close();
    }
  }

  private final SecretFiles secrets;
  private final HttpClient http;
  private final List<Served> all = new ArrayList<>();

  ServedNodes(Path folder) throws IOException {
    secrets = SecretFiles.in(folder);
    http = HttpClient.newBuilder().sslContext(secrets.trustingContext()).build();
  }

  /** The first node forms the cluster, and the others join it. */
  Served add(String... moreFlags) {
    List<String> flags = new ArrayList<>(secrets.nodeFlags());
    flags.addAll(List.of("--port=0", "--shards=" + SHARDS, "--memory=128m"));
    flags.addAll(List.of(moreFlags));
    Map<String, String> defaults =
        Map.of(
            "PSNODE_SEEDS",
            all.isEmpty() ? "" : all.get(0).address(),
            "PSNODE_DATA_DIR",
            dataFolder(all.size()).toString());
    NodeSettings settings = NodeCommand.plan(defaults, flags.toArray(String[]::new)).node();
    Served served = new Served(Node.start(settings), HttpPort.bind(settings, 0));
    all.add(served);
    served.http().serve(served.node());
    return served;
  }

  /** That of the node which was added as this number, from 0. */
  Path dataFolder(int number) {
    return secrets.folder().resolve("data-" + number);
  }

  PsClient connect() {
    await().atMost(PATIENCE).until(() -> all.stream().allMatch(each -> each.node().ready()));
    Path folder = secrets.folder();
    return PsClient.connect(
        all.get(0).address(),
        ConnectOptions.defaults()
            .tlsCa(folder.resolve("ca.pem"))
            .tokenFile(folder.resolve("token")));
  }

  HttpResponse<String> get(Served served, String path, String token)
      throws IOException, InterruptedException {
    HttpRequest request =
        HttpRequest.newBuilder(URI.create(served.http().url() + path))
            .header("Authorization", "Bearer " + token)
            .timeout(PATIENCE)
            .build();
    return http.send(request, HttpResponse.BodyHandlers.ofString());
  }

  @Override
  public void close() {
    all.forEach(served -> served.node().abort());
    all.forEach(Served::crash);
  }
}
