package io.psnode.launcher.train;

import io.psnode.client.ConnectOptions;
import io.psnode.client.PsClient;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.local.EmbeddedServer;
import io.psnode.launcher.settings.ClientOptions;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** Where a command's model lives: in the user's cluster, or on a server inside this process. */
final class ModelHost implements AutoCloseable {
  /** A step is a few thousand keys, and handing them to more shards costs more than it gains. */
  private static final String SHARDS = "--shards=1";

  private final PsClient ps;
  private final @Nullable EmbeddedServer server;

  private ModelHost(PsClient ps, @Nullable EmbeddedServer server) {
    this.ps = ps;
    this.server = server;
  }

  static ModelHost cluster(ClientOptions client, ConnectOptions.WireType wire) {
    return new ModelHost(PsClient.connect(client.seeds(), client.options().wireType(wire)), null);
  }

  /** Starts with the models in {@code folder}, if there is one, and can save to it. */
  static ModelHost embedded(
      ClientOptions client, ConnectOptions.WireType wire, @Nullable Path folder) {
    EmbeddedServer server =
        folder == null
            ? EmbeddedServer.start(SHARDS)
            : EmbeddedServer.start(SHARDS, "--checkpoint-dir=" + folder);
    return connect(server, client, wire);
  }

  /** Reads a folder without changing it. */
  static ModelHost saved(ClientOptions client, Path folder) {
    if (!Files.isDirectory(folder)) {
      throw CommandFailure.usage("--load " + folder + " is no folder; train --save writes one");
    }
    return connect(
        EmbeddedServer.startReadOnly(folder, SHARDS), client, ConnectOptions.WireType.FLOAT32);
  }

  private static ModelHost connect(
      EmbeddedServer server, ClientOptions client, ConnectOptions.WireType wire) {
    try {
      return new ModelHost(
          PsClient.connect(server.seeds(), client.ownServerOptions().wireType(wire)), server);
    } catch (RuntimeException e) {
      server.close();
      throw e;
    }
  }

  PsClient ps() {
    return ps;
  }

  @Override
  public void close() {
    try (server) {
      ps.close();
    }
  }
}
