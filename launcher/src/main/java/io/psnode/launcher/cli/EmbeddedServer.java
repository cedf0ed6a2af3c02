package io.psnode.launcher.cli;

import io.psnode.actors.node.Node;
import io.psnode.actors.node.NodeSettings;
import io.psnode.launcher.settings.MachineMemory;
import java.util.UUID;
import java.util.function.Consumer;

/** A lone server inside this process, on free loopback ports. */
public final class EmbeddedServer implements AutoCloseable {
  private final Node node;

  private EmbeddedServer(Node node) {
    this.node = node;
  }

  /** Returns once it listens. A client's first call waits until it is ready. */
  public static EmbeddedServer start() {
    return start(settings -> {});
  }

  public static EmbeddedServer start(long memoryBytes) {
    return start(settings -> settings.memoryBytes = memoryBytes);
  }

  public static EmbeddedServer start(Consumer<NodeSettings> configure) {
    Logging.quietenNodes();
    NodeSettings settings = new NodeSettings();
    settings.clusterName = "embedded-" + UUID.randomUUID();
    settings.copies = 1;
    settings.memoryBytes = MachineMemory.defaultBudgetBytes(MachineMemory.totalBytes());
    configure.accept(settings);
    return new EmbeddedServer(Node.start(settings));
  }

  public String seeds() {
    return node.address().toString();
  }

  /** Discards the model. */
  @Override
  public void close() {
    node.close();
  }
}
