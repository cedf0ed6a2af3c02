package io.psnode.launcher.http;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.psnode.actors.node.Node;
import io.psnode.launcher.node.NodeCommand;
import io.psnode.launcher.node.NodePlan;
import io.psnode.serving.ReplicaNode;
import io.psnode.transport.Frame;
import io.psnode.transport.Handshake;
import io.psnode.transport.Json;
import java.io.OutputStream;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What another user of the machine gets from a node on loopback. Only root can act as one. */
@Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class OtherUserTest {
  private static final String SETPRIV = "/usr/bin/setpriv";
  private static final int ROOT = 0;
  private static final int NOBODY = 65_534;
  private static final String TOKEN = "secret";
  private static final String WELCOME = "\"cluster_name\"";

  private final Deque<AutoCloseable> started = new ArrayDeque<>();
  private int rowPort;
  private int httpPort;

  @BeforeEach
  void needsRoot() {
    assumeTrue(System.getProperty("user.name").equals("root"), "needs root");
    assumeTrue(Files.isExecutable(Path.of(SETPRIV)), "needs " + SETPRIV);
  }

  @AfterEach
  void stop() throws Exception {
    for (AutoCloseable each : started) {
      each.close();
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aDefaultNodeGivesThemOnlyItsProbesAndMetrics(boolean replica) throws Exception {
    start(replica, Map.of());

    assertThat(hello(NOBODY))
        .contains("denied", "--token-file", "--insecure")
        .doesNotContain(WELCOME);
    assertThat(get(NOBODY, "/api/status")).contains(" 403 ", "--token-file", "--insecure");
    assertThat(get(NOBODY, "/")).startsWith("HTTP/1.1 403");
    assertThat(get(NOBODY, "/metrics")).startsWith("HTTP/1.1 200");
    assertThat(get(NOBODY, "/health/live")).startsWith("HTTP/1.1 200");
    assertThat(get(NOBODY, "/health/ready")).endsWith("ready\n");
    assertThat(hello(ROOT)).doesNotContain("--insecure");
    assertThat(get(ROOT, "/")).startsWith("HTTP/1.1 200");
  }

  @ParameterizedTest
  @CsvSource({"PSNODE_INSECURE, true", "PSNODE_TOKEN, " + TOKEN})
  void eitherRemedyLetsThemIn(String variable, String value) throws Exception {
    start(false, Map.of(variable, value));

    assertThat(hello(NOBODY)).contains(WELCOME);
    assertThat(get(NOBODY, "/")).startsWith("HTTP/1.1 200");
  }

  private void start(boolean replica, Map<String, String> variables) {
    NodePlan plan = NodeCommand.plan(variables, "--port=0", "--ephemeral", "--memory=64m");
    Node node = Node.start(plan.node());
    started.push(node);
    node.joined().join();
    if (replica) {
      plan = NodeCommand.plan(variables, "--port=0", "--role=replica", "--seeds=" + node.address());
    }
    HttpPort http = HttpPort.bind(plan.node(), 0);
    started.push(http);
    httpPort = URI.create(http.url()).getPort();
    if (replica) {
      ReplicaNode follower = ReplicaNode.start(plan.node(), plan.replica());
      started.push(follower);
      http.serve(follower);
      rowPort = follower.address().port();
    } else {
      http.serve(node);
      rowPort = node.address().port();
    }
  }

  /** A second HELLO breaks the protocol, so the node hangs up also on a caller that it admits. */
  private String hello(int user) throws Exception {
    byte[] json = Json.write(new Handshake.Hello(Handshake.CLIENT, TOKEN, null, null, null));
    return exchange(
        user, rowPort, new String(Frame.of(Frame.HELLO, 1, json).array(), ISO_8859_1).repeat(2));
  }

  private String get(int user, String path) throws Exception {

    return exchange(
        user,
        httpPort,
        "GET %s HTTP/1.1\r\nAuthorization: Bearer %s\r\nConnection: close\r\n\r\n"
            .formatted(path, TOKEN));
  }

  private static String exchange(int user, int port, String request) throws Exception {
    String relay = "exec 3<>/dev/tcp/127.0.0.1/" + port + " && cat >&3 && exec cat <&3";
    Process caller = new ProcessBuilder(SETPRIV, "--reuid=" + user, "bash", "-c", relay).start();
    try {
      try (OutputStream out = caller.getOutputStream()) {
        out.write(request.getBytes(ISO_8859_1));
      }
      return new String(caller.getInputStream().readAllBytes(), ISO_8859_1);
    } finally {
      caller.destroyForcibly();
    }
  }
}
