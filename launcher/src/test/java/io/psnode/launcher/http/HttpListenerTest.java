package io.psnode.launcher.http;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.CompletableFuture.completedFuture;
import static org.assertj.core.api.Assertions.assertThat;

import io.netty.handler.ssl.JdkSslContext;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.actors.settings.Tls;
import io.psnode.launcher.cli.Program;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The HTTP server without a node, spoken to byte by byte. */
class HttpListenerTest {
  private static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();

  private final List<AutoCloseable> opened = new ArrayList<>();
  private final CompletableFuture<Void> slowAsked = new CompletableFuture<>();
  private final CompletableFuture<Response> slow = new CompletableFuture<>();

  private int listen(Tls tls) throws IOException {
    HttpAccess access = new HttpAccess(new NodeSettings());
    HttpListener listener = new HttpListener(new InetSocketAddress(LOOPBACK, 0), tls, true);
    opened.add(listener);
    listener.serve(
        request -> {
          if (request.path().equals("/slow")) {
            slowAsked.complete(null);
            return slow;
          }
          return completedFuture(
              access.checkHost(request).orElse(Response.text(200, "at " + request.path())));
        });
    return listener.port();
  }

  private Socket send(int port, String text) throws IOException {
    return send(new Socket(LOOPBACK, port), text);
  }

  private Socket send(Socket socket, String text) throws IOException {
    opened.add(socket);
    socket.setSoTimeout(60_000);
    socket.getOutputStream().write(text.getBytes(UTF_8));
    return socket;
  }

  private static String lastRequest(String line, String host) {
    return line + " HTTP/1.1\r\nHost: " + host + "\r\nConnection: close\r\n\r\n";
  }

  private static String answers(Socket socket) throws IOException {
    return new String(socket.getInputStream().readAllBytes(), UTF_8);
  }

  @AfterEach
  void close() throws Exception {
    for (AutoCloseable each : opened) {
      each.close();
    }
  }

  @Test
  void idleAndHalfSentConnectionsGiveWayAndABusyOneDoesNot() throws IOException {
    int port = listen(null);
    Socket busy = send(port, lastRequest("GET /slow", "localhost"));
    slowAsked.join();
    Socket oldest = send(port, "");
    for (int i = 0; i < HttpListener.MAX_IDLE + 4; i++) {
      send(port, i % 2 == 0 ? "" : "GET /health/li");
    }

    assertThat(answers(send(port, lastRequest("GET /probe", "localhost")))).contains("at /probe");
    oldest.setSoTimeout(1_000); // It was closed before the probe was let in, not at its deadline.
    assertThat(answers(oldest)).isEmpty();
    slow.complete(Response.text(200, "at last"));
    assertThat(answers(busy)).contains("at last");
  }

  @Test
  void pipelinedRequestsAreAnsweredInOrderAndHeadHasNoBody() throws IOException {
    String three =
        "GET /slow HTTP/1.1\r\n\r\nHEAD /head HTTP/1.1\r\n\r\n" + lastRequest("GET /b", "[::1]");
    Socket socket = send(listen(null), three);
    slowAsked.join();
    slow.complete(Response.text(200, "at last"));

    assertThat(answers(socket))
        .containsSubsequence("at last", "Content-Length: 9", "at /b")
        .doesNotContain("at /head");
  }

  @Test
  void aMalformedRequestIsRefusedAndClosed() throws IOException {
    int port = listen(null);

    assertThat(answers(send(port, "GET /%zz HTTP/1.1\r\n\r\n"))).startsWith("HTTP/1.1 400");
    assertThat(answers(send(port, "nonsense\r\n\r\n"))).startsWith("HTTP/1.1 400");
  }

  @ParameterizedTest
  @CsvSource({
    "rebound.example, 403",
    "rebound.example:8355, 403",
    "localhost.rebound.example, 403",
    "127.0.0.1.rebound.example, 403",
    "127.0.0.1:8355, 200",
    "LocalHost:9000, 200",
    "[::1]:8355, 200"
  })
  void aNodeOnLoopbackAnswersOnlyToItsOwnNames(String host, int code) throws IOException {
    assertThat(answers(send(listen(null), lastRequest("GET /", host))))
        .startsWith("HTTP/1.1 " + code);
  }

  @ParameterizedTest
  @CsvSource({
    "genpkey -algorithm ed25519 -out KEY",
    "genrsa -traditional -out KEY 2048",
    "genrsa -out KEY 2048",
    "ecparam -genkey -name prime256v1 -out KEY"
  })
  void keysWorkAsOpensslWritesThem(String generate, @TempDir Path folder) throws Exception {
    Program openssl = Program.find("openssl");
    Path key = folder.resolve("node.key");
    Path pem = folder.resolve("node.pem");
    openssl.run(generate.replace("KEY", key.toString()).split(" ")).orFail();
    openssl.run("req", "-x509", "-subj", "/CN=n", "-key", "" + key, "-out", "" + pem).orFail();
    Tls tls = Tls.load(pem, key, pem);

    Socket socket =
        ((JdkSslContext) tls.dialling())
            .context()
            .getSocketFactory()
            .createSocket(LOOPBACK, listen(tls));

    assertThat(answers(send(socket, lastRequest("GET /x", "localhost")))).contains("at /x");
  }
}
