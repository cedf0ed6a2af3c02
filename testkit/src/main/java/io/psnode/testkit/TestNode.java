package io.psnode.testkit;

import io.psnode.actors.node.Node;

/** One node of a {@link TestCluster}. It stands for the same address across restarts. */
public final class TestNode {
  private final boolean server;
  private volatile Node run;

  TestNode(boolean server, Node run) {
    this.server = server;
    this.run = run;
  }

  /** {@code host:port}, as clients dial it and {@code status} shows it. */
  public String address() {
    return run.address().toString();
  }

  /** False for a scheduler. */
  public boolean isServer() {
    return server;
  }

  /** False once it has crashed or stopped. A node that is cut off goes on running. */
  public boolean isRunning() {
    return !run.ended().isDone();
  }

  Node run() {
    return run;
  }

  void replaceRun(Node next) {
    run = next;
  }

  @Override
  public String toString() {
    return (server ? "server " : "scheduler ") + address();
  }
}
