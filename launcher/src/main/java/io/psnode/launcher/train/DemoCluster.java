package io.psnode.launcher.train;

import io.psnode.api.internal.HostPort;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.cli.ExitHook;
import io.psnode.launcher.local.ServerProcess;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Three server processes and their data folders, which end with this object or with this process.
 */
final class DemoCluster implements AutoCloseable {
  private static final int SERVERS = 3;
  private static final List<String> FLAGS =
      List.of(
          "--min-servers=" + SERVERS,
          "--shards=6",
          "--memory=512m",
          "--cluster-port=0",
          "--http-port=0");

  private final List<ServerProcess> servers = new ArrayList<>();
  private final Path folders;
  private final ExitHook hook;
  private boolean ended;

  /** Starts the first server, and returns at once. */
  DemoCluster() throws IOException {
    folders = Files.createTempDirectory("ps-node-demo-");
    hook = new ExitHook(this::end);
    launch();
  }

  /** Starts the others once the first has an address for them to join. */
  void grow() {
    String seed = servers().get(0).address();
    for (int count = 1; count < SERVERS; count++) {
      launch("--seeds=" + seed);
    }
  }

  String seeds() {
    return servers().stream().map(ServerProcess::address).collect(Collectors.joining(","));
  }

  synchronized List<ServerProcess> servers() {
    return List.copyOf(servers);
  }

  synchronized void killAll() {
    servers.forEach(ServerProcess::kill);
  }

  /** Starts killed servers again on their folders and ports, and returns once they listen. */
  void startAgain() {
    String seeds = seeds();
    synchronized (this) {
      List<ServerProcess> killed = servers();
      servers.clear();
      for (ServerProcess server : killed) {
        launch("--seeds=" + seeds, "--port=" + HostPort.parse(server.address()).port());
      }
    }
    servers().forEach(ServerProcess::listening);
  }

  private synchronized void launch(String... moreFlags) {
    if (ended) {
      throw CommandFailure.failed("the demo was stopped");
    }
    List<String> flags = new ArrayList<>(FLAGS);
    flags.add("--data-dir=" + folders.resolve("server-" + servers.size()));
    flags.addAll(List.of(moreFlags));
    servers.add(ServerProcess.launch(flags.toArray(String[]::new)));
  }

  private synchronized void end() {
    if (ended) {
      return;
    }
    ended = true;
    killAll();
    try (Stream<Path> files = Files.walk(folders)) {
      for (Path file : files.sorted(Comparator.reverseOrder()).toList()) {
        Files.delete(file);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public void close() {
    end();
    hook.close();
  }
}
