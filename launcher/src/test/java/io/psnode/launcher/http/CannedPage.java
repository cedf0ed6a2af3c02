package io.psnode.launcher.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import io.psnode.transport.Json;
import io.psnode.transport.Status;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;

/** The dashboard with no node behind it. A test moves its time and answers its requests. */
final class CannedPage implements AutoCloseable {
  private final Browser browser;
  private final HttpServer files;

  CannedPage(Browser browser) throws IOException {
    this.browser = browser;
    try (InputStream script = CannedPage.class.getResourceAsStream("canned.js")) {
      browser.runBeforeEachPage(new String(script.readAllBytes(), UTF_8));
    }
    files = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    files.createContext("/", CannedPage::serve);
    files.start();
  }

  private static void serve(HttpExchange exchange) throws IOException {
    try (exchange) {
      Response file = Dashboard.find(exchange.getRequestURI().getPath());
      exchange.getResponseHeaders().set("Content-Type", file.type());
      exchange.getResponseHeaders().set("Cache-Control", "max-age=600");
      exchange.sendResponseHeaders(200, file.body().length);
      exchange.getResponseBody().write(file.body());
    }
  }

  void open() {
    browser.open("http://127.0.0.1:" + files.getAddress().getPort() + "/");
  }

  void pass(long millis) {
    browser.run("canned.pass(arguments[0])", millis);
  }

  /**
   * Lets a second pass, and answers with a healthy cluster's status as {@code change}, a script,
   * leaves {@code s}. The answer goes through {@link Status}, so it has the form of a node's.
   */
  void answer(String change) {
    Object json =
        browser.run(
            "canned.pass(1000); const s = canned.healthy(); "
                + change
                + "; return JSON.stringify(s)");
    Status status = Json.read(Status.class, json.toString().getBytes(UTF_8));
    browser.run("canned.answer(JSON.parse(arguments[0]))", new String(Json.write(status), UTF_8));
  }

  void answerHealthy(int times) {
    for (int i = 0; i < times; i++) {
      answer("");
    }
  }

  void refuse() {
    browser.run("canned.pass(1000); canned.refuse()");
  }

  @Override
  public void close() {
    files.stop(0);
  }
}
