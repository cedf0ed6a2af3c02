package io.psnode.launcher.http;

import io.netty.util.concurrent.DefaultThreadFactory;
import io.psnode.actors.node.Node;
import io.psnode.actors.settings.ListenAddress;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.actors.settings.StartException;
import io.psnode.api.internal.HostPort;
import io.psnode.serving.ReplicaNode;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** A node's HTTP port. It is bound before the node starts, so a taken port harms no cluster. */
public final class HttpPort implements AutoCloseable {
  /** They mostly wait for other members' figures. */
  private static final int WORKERS = 32;

  private static final int MAX_QUEUED = 256;

  private final NodeSettings settings;
  private final HttpListener listener;
  private final String url;
  private final ThreadPoolExecutor workers =
      new ThreadPoolExecutor(
          WORKERS,
          WORKERS,
          5,
          TimeUnit.SECONDS,
          new ArrayBlockingQueue<>(MAX_QUEUED),
          new DefaultThreadFactory("ps-node-http-worker", true));

  private HttpPort(NodeSettings settings, HttpListener listener) {
    this.settings = settings;
    this.listener = listener;
    this.url =
        (settings.tls == null ? "http://" : "https://")
            + new HostPort(settings.host, listener.port());
    workers.allowCoreThreadTimeOut(true);
  }

  public static HttpPort bind(NodeSettings settings, int port) {
    InetSocketAddress address = new InetSocketAddress(ListenAddress.resolve(settings), port);
    try {
      return new HttpPort(settings, new HttpListener(address, settings.tls, settings.checksUser()));
    } catch (IOException e) {
      throw StartException.cannotListen("--http-port", settings.listenHost(), port, e);
    }
  }

  /** Answers for this node from now on. */
  public void serve(Node node) {
    listener.serve(new Routes(node, settings, workers)::answer);
  }

  /** Answers for this replica from now on. */
  public void serve(ReplicaNode replica) {
    listener.serve(new ReplicaRoutes(replica, settings, workers)::answer);
  }

  public String url() {
    return url;
  }

  @Override
  public void close() {
    listener.close();
    workers.shutdownNow();
  }
}
