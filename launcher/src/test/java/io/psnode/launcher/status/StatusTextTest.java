package io.psnode.launcher.status;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.transport.Json;
import io.psnode.transport.Status;
import java.time.ZoneOffset;
import org.junit.jupiter.api.Test;

class StatusTextTest {
  @Test
  void saysWhatWasLostAndKeepsNamesFromSteeringTheTerminal() {
    String json =
        """
        {"cluster_name": "ads", "cluster_id": "x", "ready": true, "waiting_for": "",
         "coordinator": "a:1", "copies": 2, "under_replicated": 1, "lost_shards": [],
         "warnings": ["add a third member"], "schedulers": [], "groups": [],
         "quorum": false, "awaited": ["b:1"], "unreadable_shards": [], "partial": true,
         "servers": [{"address": "a:1", "name": "1", "label": "job\\u001b[2J", "state": "up",
                      "rows": 1200, "primaries": 1, "memory_used": 1536, "memory_budget": 1073741824,
                      "disk_fault": "", "data_folder": {"path": "/data", "log_bytes": 2048,
                      "log_limit_bytes": 4096, "free_bytes": 1048576, "waited_millis": 1400}},
                     {"address": "b:1", "name": "", "label": "", "state": "unreachable",
                      "absent": true, "ephemeral": true, "disk_fault": ""}],
         "shards": [{"primary": "a:1", "backups": [], "building": [],
                     "away": ["b:1"], "loading": ["a:1"], "unreadable": []}],
         "tables": [{"name": "users", "dim": 16, "shape": [], "optimizer": "adagrad", "rows": 1200}],
         "events": [{"time_millis": 61000, "text": "b:1 was lost"}]}
        """;

    assertThat(StatusText.of(Json.read(Status.class, json.getBytes(UTF_8)), ZoneOffset.UTC))
        .isEqualToNormalizingNewlines(
            """
            Cluster ads is ready
            Shards: 1, copies wanted: 2, under-replicated: 1, moving: 0
            Failures tolerated now: 0
            No quorum. Awaited: b:1
            Copies away: 1 on b:1
            Copies loading: 1 on a:1
            Warning: add a third member

            MEMBER  ROLE                 STATE   PRIMARIES  BACKUPS  ROWS   MEMORY              NAME
            a:1     server, coordinator  up      1          0        1,200  1.5 KiB of 1.0 GiB  1 (job [2J)
            b:1     server               absent  0          0        -      -

            MEMBER  LOG                 SNAPSHOTS  FREE     UNSYNCED  WAITED  DATA FOLDER
            a:1     2.0 KiB of 4.0 KiB  0 B        1.0 MiB  0 B       1.4 s   /data
            b:1     -                   -          -        -         -       ephemeral

            These figures are PARTIAL: they do not count each shard once.

            TABLE  SHAPE        OPTIMIZER  ROWS   SIZE  SKIPPED  EVICTED
            users  sparse x 16  adagrad    1,200  0 B   0        0

            TIME                 EVENT
            1970-01-01 00:01:01  b:1 was lost
            """);
  }
}
