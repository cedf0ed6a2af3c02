package io.psnode.launcher.http;

import com.sun.net.httpserver.HttpServer;
import com.sun.net.httpserver.HttpsConfigurator;
import com.sun.net.httpserver.HttpsServer;
import io.psnode.actors.node.Node;
import io.psnode.actors.settings.ListenAddress;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.actors.settings.StartException;
import io.psnode.actors.settings.Tls;
import io.psnode.api.internal.HostPort;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** A node's HTTP port. It is bound before the node starts, so a taken port harms no cluster. */
public final class HttpPort implements AutoCloseable {
  /**
   * The JDK's server takes its limits from system properties alone. It reads a request on a thread
   * of its own, so the cap on connections is also the cap on threads.
   */
  private static final Map<String, String> LIMITS =
      Map.of(
          "jdk.httpserver.maxConnections", "256",
          "sun.net.httpserver.maxReqTime", "10",
          "sun.net.httpserver.maxRspTime", "60",
          "sun.net.httpserver.nodelay", "true");

  private final NodeSettings settings;
  private final HttpServer server;
  private final ExecutorService threads = Executors.newCachedThreadPool(HttpPort::newThread);

  private HttpPort(NodeSettings settings, HttpServer server) {
    this.settings = settings;
    this.server = server;
  }

  public static HttpPort bind(NodeSettings settings, int port) {
    LIMITS.forEach(System.getProperties()::putIfAbsent);
    InetSocketAddress address = new InetSocketAddress(ListenAddress.resolve(settings), port);
    try {
      Tls tls = settings.tls;
      if (tls == null) {
        return new HttpPort(settings, HttpServer.create(address, 0));
      }
      HttpsServer server = HttpsServer.create(address, 0);
      server.setHttpsConfigurator(new HttpsConfigurator(tls.httpsContext()));
      return new HttpPort(settings, server);
    } catch (IOException e) {
      throw StartException.cannotListen("--http-port", settings.listenHost(), port, e);
    }
  }

  public void serve(Node node) {
    server.createContext("/", new Routes(node, settings.tokens));
    server.setExecutor(threads);
    server.start();
  }

  public String url() {
    return (settings.tls == null ? "http://" : "https://")
        + new HostPort(settings.host, server.getAddress().getPort());
  }

  @Override
  public void close() {
    server.stop(0);
    threads.shutdownNow();
  }

  private static Thread newThread(Runnable task) {
    Thread thread = new Thread(task, "ps-node-http");
    thread.setDaemon(true);
    return thread;
  }
}
