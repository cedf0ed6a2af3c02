package io.psnode.launcher.bench;

import io.psnode.api.TableSpec;
import io.psnode.client.ConnectOptions;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import java.util.ArrayList;
import java.util.List;

/** What a server pays for clients that have made one small pull each, and then stay connected. */
final class IdleSessions {
  private IdleSessions() {}

  static void measure(int sessions, ConnectOptions options, Measurements figures) {
    List<PsClient> clients = new ArrayList<>();
    try (ChildServers cluster = new ChildServers(1, 1, 1L << 30)) {
      cluster.startServers(1);
      long[] keys = BenchData.uniformBatches(1, 64, 1 << 20)[0];
      try (PsClient ps = PsClient.connect(cluster.seeds(), options)) {
        SparseTable table = ps.table(TableSpec.sparse("idle", 16));
        // As many pulls as will follow, so that compiling them is not charged to the sessions.
        for (int i = 0; i < sessions; i++) {
          table.pull(keys);
        }
      }
      Footprint before = Footprint.of(cluster.pids().get(0));
      for (int i = 0; i < sessions; i++) {
        clients.add(PsClient.connect(cluster.seeds(), options));
        clients.get(i).table("idle").pull(keys);
      }
      Footprint after = Footprint.of(cluster.pids().get(0));
      figures.put("server_threads_before", before.threads());
      figures.put("server_threads", after.threads());
      figures.put("server_resident_mib_before", before.residentMib());
      figures.put("server_resident_mib", after.residentMib());
    } finally {
      clients.forEach(PsClient::close);
    }
  }
}
