package io.psnode.launcher.replica;

import static org.awaitility.Awaitility.await;

import io.psnode.client.ConnectOptions;
import io.psnode.client.PsClient;
import io.psnode.launcher.http.HttpPort;
import io.psnode.launcher.node.NodeCommand;
import io.psnode.launcher.node.NodePlan;
import io.psnode.serving.ReplicaNode;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.Map;
import org.awaitility.core.ConditionFactory;

/** A replica in this JVM, started from its flags. */
record TestReplica(ReplicaNode node, HttpPort http) implements AutoCloseable {
  private static final HttpClient HTTP =
      HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

  static ConditionFactory patiently() {
    return await().pollInterval(Duration.ofMillis(10)).atMost(Duration.ofMinutes(2));
  }

  static TestReplica start(String... flags) {
    NodePlan plan =
        NodeCommand.plan(
            Map.of("PSNODE_ROLE", "replica", "PSNODE_PORT", "0", "PSNODE_MEMORY", "64m"), flags);
    plan.node().networkThreads = 1;
    TestReplica replica =
        new TestReplica(
            ReplicaNode.start(plan.node(), plan.replica()), HttpPort.bind(plan.node(), 0));
    replica.http.serve(replica.node);
    return replica;
  }

  /** Throws what ended it, if something did. */
  TestReplica awaitReady() {
    patiently().until(() -> node.model().ready() || node.ended().isDone());
    if (node.ended().isDone()) {
      close();
      node.ended().join();
    }
    return this;
  }

  /** Waits until it has all that was written before this call. */
  void awaitFresh() {
    long start = System.nanoTime();
    patiently()
        .until(
            () -> {
              long now = System.nanoTime();
              Long lag = node.model().lagMillis(now);
              return lag != null && lag + 1 < (now - start) / 1_000_000;
            });
  }

  String address() {
    return node.address().toString();
  }

  PsClient connect(String namespace) {
    return PsClient.connect(address(), ConnectOptions.defaults().namespace(namespace));
  }

  HttpResponse<String> get(String path) throws IOException, InterruptedException {
    return HTTP.send(request(path).build(), HttpResponse.BodyHandlers.ofString());
  }

  HttpResponse<String> post(String path, String body) throws IOException, InterruptedException {
    return HTTP.send(
        request(path).POST(HttpRequest.BodyPublishers.ofString(body)).build(),
        HttpResponse.BodyHandlers.ofString());
  }

  HttpRequest.Builder request(String path) {
    return HttpRequest.newBuilder(URI.create(http.url() + path));
  }

  @Override
  public void close() {
    http.close();
    node.close();
  }
}
