package io.psnode.launcher.train;

import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.local.ServerProcess;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;

/** Three server processes, which end with this object or with this process. */
final class DemoCluster implements AutoCloseable {
  private static final int SERVERS = 3;
  private static final List<String> FLAGS =
      List.of("--min-servers", String.valueOf(SERVERS), "--shards", "6", "--memory", "512m");

  private final List<ServerProcess> servers = new ArrayList<>();
  private final ExitHook hook = new ExitHook(this::killAll);
  private boolean ended;

  /** Starts the first server, and returns at once. */
  DemoCluster() {
    launch(List.of());
  }

  /** Starts the others once the first has an address for them to join. */
  void grow() {
    String seed = server(0).address();
    for (int count = 1; count < SERVERS; count++) {
      launch(List.of("--seeds", seed));
    }
  }

  String seeds() {
    return running().stream().map(ServerProcess::address).collect(Collectors.joining(","));
  }

  ServerProcess youngest() {
    return server(SERVERS - 1);
  }

  private ServerProcess server(int index) {
    return running().get(index);
  }

  private synchronized List<ServerProcess> running() {
    return List.copyOf(servers);
  }

  private synchronized void launch(List<String> moreFlags) {
    if (ended) {
      throw CommandFailure.failed("the demo was stopped");
    }
    List<String> flags = new ArrayList<>(FLAGS);
    flags.addAll(moreFlags);
    servers.add(ServerProcess.launch(flags.toArray(String[]::new)));
  }

  private synchronized void killAll() {
    ended = true;
    servers.forEach(ServerProcess::kill);
  }

  @Override
  public void close() {
    killAll();
    hook.close();
  }
}
