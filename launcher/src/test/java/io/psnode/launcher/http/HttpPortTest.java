package io.psnode.launcher.http;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.psnode.actors.node.Node;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.launcher.cli.SecretFiles;
import io.psnode.launcher.node.NodeCommand;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Base64;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class HttpPortTest {
  @TempDir Path folder;

  @Test
  void probesNeedNoTokenAndFollowReadinessWhileStatusNeedsOne() throws Exception {
    SecretFiles secrets = SecretFiles.in(folder);
    String[] flags = secrets.nodeFlags().toArray(String[]::new);
    Map<String, String> environment = Map.of("PSNODE_PORT", "0", "PSNODE_MIN_SERVERS", "2");
    NodeSettings settings = NodeCommand.plan(environment, flags).node();
    HttpClient client = HttpClient.newBuilder().sslContext(secrets.trustingContext()).build();
    try (HttpPort http = HttpPort.bind(settings, 0);
        Node node = Node.start(settings)) {
      http.serve(node);
      Caller anyone = new Caller(client, http.url(), "");
      Caller reader = new Caller(client, http.url(), "Bearer " + SecretFiles.READ_TOKEN);
      String password =
          Base64.getEncoder().encodeToString(("me:" + SecretFiles.TOKEN).getBytes(UTF_8));

      assertThat(http.url()).startsWith("https://");
      assertThat(anyone.get("/health/live").statusCode()).isEqualTo(200);
      assertThat(anyone.get("/health/ready").statusCode()).isEqualTo(503);
      assertThat(anyone.get("/api/status").statusCode()).isEqualTo(401);
      assertThat(reader.get("/nothing").statusCode()).isEqualTo(404);

      Map<String, String> joining = Map.of("PSNODE_PORT", "0", "PSNODE_SEEDS", "" + node.address());
      try (Node second = Node.start(NodeCommand.plan(joining, flags).node())) {
        await()
            .atMost(Duration.ofMinutes(2))
            .until(() -> anyone.get("/health/ready").statusCode() == 200);
        // The probe knows where shards are placed; the status also waits for their primaries.
        await()
            .atMost(Duration.ofMinutes(2))
            .untilAsserted(
                () ->
                    assertThat(reader.get("/api/status").body())
                        .contains("\"ready\":true", "" + second.address()));
        assertThat(
                new Caller(client, http.url(), "Basic " + password).get("/api/status").statusCode())
            .isEqualTo(200);
        assertThat(new Caller(client, http.url(), "Bearer wrong").get("/api/status").statusCode())
            .isEqualTo(401);
      }
    }
  }

  private record Caller(HttpClient client, String url, String authorization) {
    HttpResponse<String> get(String path) throws IOException, InterruptedException {
      HttpRequest.Builder request = HttpRequest.newBuilder(URI.create(url + path));
      if (!authorization.isEmpty()) {
        request.header("Authorization", authorization);
      }
      return client.send(request.build(), HttpResponse.BodyHandlers.ofString());
    }
  }
}
