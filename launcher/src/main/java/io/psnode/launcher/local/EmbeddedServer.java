package io.psnode.launcher.local;

import io.psnode.actors.node.Node;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.launcher.cli.Logging;
import io.psnode.launcher.node.NodeCommand;
import io.psnode.launcher.settings.Setting;
import io.psnode.shards.storage.LocalLocation;
import java.nio.file.Path;
import java.util.Map;
import java.util.UUID;

/** A lone server inside this process, on free loopback ports, that serves only this user. */
public final class EmbeddedServer implements AutoCloseable {
  private final Node node;

  private EmbeddedServer(Node node) {
    this.node = node;
  }

  /**
   * Takes a node's flags. Returns once it listens; a client's first call waits until it is ready.
   */
  public static EmbeddedServer start(String... nodeFlags) {
    return new EmbeddedServer(Node.start(settings(nodeFlags)));
  }

  /** Restores the folder's latest checkpoint, and neither claims the folder nor writes to it. */
  public static EmbeddedServer startReadOnly(Path checkpointDir, String... nodeFlags) {
    NodeSettings settings = settings(nodeFlags);
    settings.checkpointDir = new LocalLocation(checkpointDir.toAbsolutePath());
    settings.checkpointKeep = 0;
    return new EmbeddedServer(Node.start(settings));
  }

  private static NodeSettings settings(String... nodeFlags) {
    Logging.quietenNodes();
    // These replace the real environment, whose PSNODE_ variables may describe a cluster that this
    // server must not join.
    Map<String, String> unlessSet =
        Map.of(
            Setting.PORT.variable(), "0",
            Setting.EPHEMERAL.variable(), "true",
            Setting.OWNER_ONLY.variable(), "true",
            Setting.COPIES.variable(), "1",
            Setting.CLUSTER_NAME.variable(), "embedded-" + UUID.randomUUID());
    return NodeCommand.plan(unlessSet, nodeFlags).node();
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
