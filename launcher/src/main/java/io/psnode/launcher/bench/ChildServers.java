package io.psnode.launcher.bench;

import io.psnode.launcher.local.ServerProcess;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;

/** Server processes that a run starts and ends itself. */
final class ChildServers implements AutoCloseable {
  private final List<String> flags;
  private final List<ServerProcess> servers = new ArrayList<>();

  /** The cluster is ready once {@code size} servers have been started. */
  ChildServers(int size, int copies, long memoryBytes) {
    flags =
        List.of(
            "--role=server",
            "--min-servers=" + size,
            "--copies=" + copies,
            "--memory=" + (memoryBytes >> 20) + "m");
  }

  void startServers(int count) {
    for (int i = 0; i < count; i++) {
      List<String> all = new ArrayList<>(flags);
      if (!servers.isEmpty()) {
        all.add("--seeds=" + servers.get(0).address());
      }
      servers.add(ServerProcess.launch(all.toArray(String[]::new)));
    }
  }

  String seeds() {
    return servers.stream().map(ServerProcess::address).collect(Collectors.joining(","));
  }

  List<Long> pids() {
    return servers.stream().map(ServerProcess::pid).toList();
  }

  @Override
  public void close() {
    servers.forEach(ServerProcess::close);
  }
}
