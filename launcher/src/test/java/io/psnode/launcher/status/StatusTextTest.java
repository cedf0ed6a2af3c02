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
         "warnings": ["add a third member"], "save_failed": true, "schedulers": [],
         "groups": [{"name": "job", "mode": "sync", "size": 2, "trainers": [
                     {"rank": 0, "state": "active", "lag": 1, "waiting_share": 0.62},
                     {"rank": 1, "state": "active", "awaited_share": 0.62, "slow": true}]}],
         "quorum": false, "awaited": ["b:1"], "unreadable_shards": [], "partial": true,
         "servers": [{"address": "a:1", "name": "1", "label": "job\\u001b[2J", "state": "up",
                      "rows": 1200, "primaries": 1, "memory_used": 1536, "memory_budget": 1073741824,
                      "disk_fault": "", "data_folder": {"path": "/data", "log_bytes": 2048,
                      "log_limit_bytes": 4096, "free_bytes": 1048576, "waited_millis": 1400}},
                     {"address": "b:1", "name": "", "label": "", "state": "unreachable",
                      "absent": true, "ephemeral": true, "disk_fault": ""}],
         "shards": [{"primary": "a:1", "keys_per_second": 2500.2, "backups": [], "building": [],
                     "away": ["b:1"], "loading": ["a:1"], "unreadable": []}],
         "tables": [{"name": "users", "dim": 16, "shape": [], "optimizer": "adagrad", "rows": 1200,
                     "fingerprint": "", "hot_keys": [{"key": "9007199254740993", "per_second": 80}, {"key": "-1", "per_second": 0.4}]}],
         "events": [{"time_millis": 61000, "text": "b:1 was lost"}]}
        """;

    assertThat(StatusText.of(Json.read(Status.class, json.getBytes(UTF_8)), ZoneOffset.UTC))
        .isEqualToNormalizingNewlines(
            """
            Cluster ads is ready, but needs attention. The last save FAILED
            Warning: add a third member
            Shards: 1, copies wanted: 2, under-replicated: 1, moving: 0
            Failures tolerated now: 0
            Busiest shards, with keys a second: 0 (2,500); mean 2,500
            No quorum. Awaited: b:1
            Copies away: 1 on b:1
            Copies loading: 1 on a:1

            MEMBER  ROLE                 STATE   PRIMARIES  BACKUPS  ROWS   MEMORY              NAME
            a:1     server, coordinator  up      1          0        1,200  1.5 KiB of 1.0 GiB  1 (job [2J)
            b:1     server               absent  0          0        -      -

            MEMBER  DISK       LOG                 SNAPSHOTS  FREE     UNSYNCED  WAITED  DATA FOLDER
            a:1     fine       2.0 KiB of 4.0 KiB  0 B        1.0 MiB  0 B       1.4 s   /data
            b:1     ephemeral  -                   -          -        -         -       -

            These figures are PARTIAL: they do not count each shard once.

            TABLE  SHAPE        OPTIMIZER  ROWS   SIZE  SKIPPED  EVICTED
            users  sparse x 16  adagrad    1,200  0 B   0        0

            TABLE  HOTTEST KEYS, WITH USES A SECOND
            users  9007199254740993 (80), -1 (0.4)

            GROUP  MODE  SIZE  ACTIVE  FINISHED  DROPPED  SLOWEST
            job    sync  2     2       0         0        rank 1; the others wait for it 62% of the time

            GROUP  RANK  STEP  WAITS FOR OTHERS  OTHERS WAIT FOR IT
            job    1     0     0%                62%
            job    0     0     62%               0%

            TIME                 EVENT
            1970-01-01 00:01:01  b:1 was lost
            """);
  }

  @Test
  void aNodeThatIsJoiningSaysOnlyWhatItWaitsFor() {
    String json =
        """
        {"cluster_name": "ads", "cluster_id": "", "waiting_for": "seed a:1", "coordinator": "",
         "lost_shards": [], "warnings": [], "schedulers": [], "groups": [], "awaited": [],
         "unreadable_shards": [], "servers": [], "shards": [], "tables": [], "events": []}
        """;

    assertThat(StatusText.of(Json.read(Status.class, json.getBytes(UTF_8)), ZoneOffset.UTC))
        .isEqualToNormalizingNewlines(
            "This node has not joined cluster ads: waiting for seed a:1\n");
  }
}
