package io.psnode.launcher.http;

import static io.psnode.launcher.cli.SecretFiles.READ_TOKEN;
import static io.psnode.launcher.http.ServedNodes.PATIENCE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.time.temporal.ChronoUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.google.gson.JsonElement;
import com.google.gson.JsonParser;
import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.TableDef;
import io.psnode.client.Batch;
import io.psnode.client.GroupMember;
import io.psnode.client.GroupSpec;
import io.psnode.client.PsClient;
import io.psnode.client.SaveOptions;
import io.psnode.client.SparseTable;
import io.psnode.client.internal.Client;
import io.psnode.launcher.cli.Program;
import io.psnode.launcher.http.ServedNodes.Served;
import io.psnode.transport.Calls;
import io.psnode.transport.Json;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.slf4j.LoggerFactory;

class MetricsTest {
  private static final Path ALERTS = Path.of("..", "config", "prometheus", "alerts.yml");
  private static final String NAME = "<script>\"} 1 \\n é</script>";
  private static final String LABEL = "\"<script>\\\"} 1 \\\\n é</script>\"";

  private static ServedNodes nodes;
  private static Served server;
  private static Served scheduler;
  private static PsClient ps;
  private static SparseTable table;
  private static Instant savingBegan;
  private static Path checkpointDir;

  @BeforeAll
  static void start(@TempDir Path folder) throws Exception {
    nodes = new ServedNodes(folder);
    checkpointDir = folder.resolve("checkpoints");
    String checkpoints = "--checkpoint-dir=" + checkpointDir;
    server = nodes.add(checkpoints);
    scheduler = nodes.add(checkpoints, "--role=scheduler", "--ephemeral");
    ps = nodes.connect();
    table = ps.table(TableSpec.sparse(NAME, 4));
    table.push(LongStream.range(0, 1_000).toArray(), new float[4_000]);
    savingBegan = Instant.now();
    ps.checkpoints().save();
    GroupMember fast = ps.join(GroupSpec.async(NAME).size(2), 0);
    ps.join(GroupSpec.async(NAME).size(2), 1);
    for (int step = 0; step < 5; step++) {
      fast.endStep(Batch.create());
    }
    await()
        .atMost(PATIENCE)
        .until(
            () ->
                samples(server).get("psnode_cluster_trainer_step{group=" + LABEL + ",rank=\"0\"}"),
            Double.valueOf(5)::equals);
  }

  @AfterAll
  static void stop() {
    try (ServedNodes closing = nodes) {
      ps.close();
    }
  }

  @Test
  void eachNodeReportsItsOwnRowsAndMemory() throws Exception {
    Map<String, Double> own = samples(server);
    assertThat(own)
        .containsEntry("psnode_table_rows{table=" + LABEL + "}", 1_000.0)
        .containsEntry("psnode_memory_budget_bytes", 128.0 * 1024 * 1024)
        .containsEntry("psnode_primary_shards", (double) ServedNodes.SHARDS)
        .containsEntry("psnode_request_keys_total{kind=\"write\"}", 1_000.0);
    assertThat(own.get("psnode_table_bytes{table=" + LABEL + "}"))
        .isBetween(1_000.0 * 4 * Float.BYTES, own.get("psnode_memory_used_bytes"));
    assertThat(samples(scheduler))
        .containsEntry("psnode_memory_budget_bytes", 0.0)
        .containsEntry("psnode_request_keys_total{kind=\"write\"}", 0.0)
        .doesNotContainKey("psnode_table_rows{table=" + LABEL + "}");
  }

  @Test
  void onlyANodeWithADataFolderReportsADisk() throws Exception {
    Map<String, Double> own = samples(server);
    assertThat(own).containsEntry("psnode_ephemeral", 0.0).containsEntry("psnode_disk_fault", 0.0);
    assertThat(own.get("psnode_log_bytes"))
        .isBetween(1_000.0 * 4 * Float.BYTES, own.get("psnode_log_limit_bytes"));
    assertThat(own).containsEntry("psnode_disk_damaged_copies", 0.0);
    assertThat(own.get("psnode_disk_free_bytes")).isPositive();
    assertThat(samples(scheduler))
        .containsEntry("psnode_ephemeral", 1.0)
        .doesNotContainKey("psnode_disk_free_bytes");
  }

  @Test
  void everyNodeReportsTheClusterAndItsTrainers() throws Exception {
    assertThat(samples(scheduler))
        .containsEntry("psnode_cluster_ready", 1.0)
        .containsEntry("psnode_cluster_quorum", 1.0)
        .containsEntry("psnode_cluster_losses", 0.0)
        .containsEntry("psnode_cluster_members{state=\"up\"}", 2.0)
        .containsEntry("psnode_cluster_tolerated_failures", 0.0)
        .containsEntry("psnode_cluster_trainer_lag_steps{group=" + LABEL + ",rank=\"0\"}", 0.0)
        .containsEntry("psnode_cluster_trainer_lag_steps{group=" + LABEL + ",rank=\"1\"}", 5.0);
  }

  @Test
  void theCheckpointsAgeIsInSeconds() throws Exception {
    double age = samples(server).get("psnode_cluster_checkpoint_age_seconds");
    assertThat(age).isStrictlyBetween(0.0, savingBegan.until(Instant.now(), SECONDS) + 2.0);
  }

  @Test
  void aTableNameWithALineBreakIsRefusedAndForgesNoSample() throws Exception {
    TableDef forged = Json.read(TableDef.class, declarationOf("x\\npsnode_forged 1"));

    // Past the client's own check, as another client might send it.
    assertThatThrownBy(() -> Client.of(ps).call(Calls.DECLARE, forged, Calls.Table.class))
        .isInstanceOf(PsException.Invalid.class)
        .hasMessage("a table name may not hold control characters");
    assertThat(scrape(server)).doesNotContain("psnode_forged");
  }

  private static byte[] declarationOf(String nameInJson) {
    String json = new String(Json.write(TableDef.of(TableSpec.sparse("NAME", 1))), UTF_8);
    return json.replace("NAME", nameInJson).getBytes(UTF_8);
  }

  @Test
  void namesStayTextInTheLogAndForgeNoLine() {
    ByteArrayOutputStream log = new ByteArrayOutputStream();
    PrintStream usual = System.err;
    System.setErr(new PrintStream(log, true, UTF_8));
    try {
      ps.join(GroupSpec.async(NAME + " {} %n").size(1)).close();
      await().atMost(PATIENCE).until(() -> log.toString(UTF_8).contains(NAME + " {} %n'"));
      LoggerFactory.getLogger(MetricsTest.class).warn("table {}", "x\r\nERROR forged");
    } finally {
      System.setErr(usual);
    }
    assertThat(log.toString(UTF_8).lines()).anyMatch(line -> line.endsWith("x  ERROR forged"));
  }

  @Test
  void aPullCountsAsOneTimedRead() throws Exception {
    String count = "psnode_request_duration_seconds_count{kind=\"read\"}";
    String seconds = "psnode_request_duration_seconds_sum{kind=\"read\"}";
    String keys = "psnode_request_keys_total{kind=\"read\"}";
    Map<String, Double> before = samples(server);

    Map<String, Double> after = pullAndAwaitItsCount(before);

    assertThat(after.get(count) - before.get(count)).isEqualTo(1);
    assertThat(after.get(keys) - before.get(keys)).isEqualTo(3);
    assertThat(after.get(seconds)).isStrictlyBetween(before.get(seconds), 120.0);
  }

  private static Map<String, Double> pullAndAwaitItsCount(Map<String, Double> before) {
    List<String> counters =
        List.of(
            "psnode_request_duration_seconds_count{kind=\"read\"}",
            "psnode_request_keys_total{kind=\"read\"}");
    table.pull(new long[] {1, 2, 3});
    return await()
        .atMost(PATIENCE)
        .until(
            () -> samples(server),
            now -> counters.stream().allMatch(name -> now.get(name) > before.get(name)));
  }

  @Test
  void aDroppedTableLeavesNoSeriesAndItsRefusalIsCounted() throws Exception {
    String rows = "psnode_table_rows{table=\"brief\"}";
    String refusals = "psnode_refusals_total{reason=\"not_found\"}";
    ps.table(TableSpec.sparse("brief", 1));
    await().atMost(PATIENCE).until(() -> samples(server).containsKey(rows));
    double before = samples(server).get(refusals) + samples(scheduler).get(refusals);

    ps.drop("brief");
    assertThatThrownBy(() -> ps.table("brief")).isInstanceOf(PsException.NotFound.class);

    await().atMost(PATIENCE).until(() -> !samples(server).containsKey(rows));
    assertThat(samples(server).get(refusals) + samples(scheduler).get(refusals))
        .isEqualTo(before + 1);
  }

  @Test
  void promtoolAcceptsTheMetricsAndTheAlerts() throws Exception {
    Program promtool = Program.find("promtool");
    assertThat(promtool.runOn(scrape(server), "check", "metrics").orFail()).isEmpty();
    assertThat(promtool.runOn(scrape(scheduler), "check", "metrics").orFail()).isEmpty();
    assertThat(promtool.run("check", "rules", ALERTS.toString()).orFail()).contains("SUCCESS");
  }

  @Test
  void everyPanelOfTheGrafanaDashboardHasFigures(@TempDir Path folder) throws Exception {
    RecordedScrapes scrapes = new RecordedScrapes();
    scrapes.add("server", scrape(server));
    scrapes.add("scheduler", scrape(scheduler));
    pullAndAwaitItsCount(samples(server));
    scrapes.add("server", scrape(server));
    scrapes.add("scheduler", scrape(scheduler));

    List<String> queries = new ArrayList<>();
    String json = Files.readString(Path.of("..", "config", "grafana", "ps-node.json"));
    for (JsonElement panel :
        JsonParser.parseString(json).getAsJsonObject().getAsJsonArray("panels")) {
      for (JsonElement target : panel.getAsJsonObject().getAsJsonArray("targets")) {
        String query = target.getAsJsonObject().get("expr").getAsString();
        assertThat(query).contains("{job=\"$job\"}");
        queries.add(query.replace("$job", "ps").replace("$__rate_interval", "5m"));
      }
    }
    assertThat(queries).isNotEmpty();
    scrapes.assertAnswers(queries, folder);
  }

  @Test
  void aFailedSaveIsAWarningAndAMetricUntilOneWorks() throws Exception {
    Path aside = Files.move(checkpointDir, checkpointDir.resolveSibling("aside"));
    Files.writeString(checkpointDir, "no folder");
    assertThatThrownBy(() -> ps.checkpoints().save()).isInstanceOf(PsException.class);
    awaitFailing(1);
    assertThat(warnings()).contains("the checkpoint failed", checkpointDir.toString());

    Files.delete(checkpointDir);
    Files.move(aside, checkpointDir);
    ps.checkpoints().save(SaveOptions.defaults().tables(List.of(ps.tables().get(0).name())));
    await()
        .atMost(PATIENCE)
        .until(
            () ->
                scheduler.node().runtime().context().state().events().stream()
                    .dropWhile(event -> !event.text().contains("the checkpoint failed"))
                    .anyMatch(event -> event.text().startsWith("saved")));
    assertThat(warnings()).as("after a save of one table").contains("the checkpoint failed");
    ps.checkpoints().save();
    awaitFailing(0);
    assertThat(warnings()).doesNotContain("checkpoint");
  }

  private static void awaitFailing(double value) {
    await()
        .atMost(PATIENCE)
        .untilAsserted(
            () ->
                assertThat(samples(scheduler))
                    .containsEntry("psnode_cluster_checkpoint_failing", value));
  }

  private static String warnings() {
    return scheduler
        .node()
        .runtime()
        .status(false)
        .toCompletableFuture()
        .join()
        .warnings()
        .toString();
  }

  @Test
  void theManualListsEveryMetricAndAlertsUseNoOthers() throws Exception {
    List<String> served = namesIn("(?<=# TYPE )psnode_\\w+", scrape(server));
    String manual = Files.readString(Path.of("..", "docs", "tasks", "monitoring.md"));
    assertThat(namesIn("(?m)(?<=^\\| `)psnode_\\w+", manual)).hasSameElementsAs(served);
    assertThat(namesIn("psnode_(?!replica_)\\w+[a-z]\\b", Files.readString(ALERTS)))
        .isSubsetOf(served);
  }

  @Test
  void allButTheProbesNeedATokenAndNoPathLeavesTheDashboardsFolder() throws Exception {
    for (String path : List.of("/metrics", "/", "/dashboard/main.js", "/api/status")) {
      assertThat(nodes.get(server, path, "wrong").statusCode()).as(path).isEqualTo(401);
      assertThat(nodes.get(server, path, READ_TOKEN).statusCode()).as(path).isEqualTo(200);
    }
    for (String path : List.of("/dashboard/../Routes.class", "/dashboard/", "/dashboard/no.js")) {
      assertThat(nodes.get(server, path, READ_TOKEN).statusCode()).as(path).isEqualTo(404);
    }
  }

  private static List<String> namesIn(String pattern, String text) {
    return Pattern.compile(pattern).matcher(text).results().map(MatchResult::group).toList();
  }

  private static String scrape(Served node) throws Exception {
    return nodes.get(node, "/metrics", READ_TOKEN).body();
  }

  private static Map<String, Double> samples(Served node) throws Exception {
    return scrape(node)
        .lines()
        .filter(line -> line.startsWith("psnode_"))
        .collect(
            Collectors.toMap(
                line -> line.substring(0, line.lastIndexOf(' ')),
                line -> Double.valueOf(line.substring(line.lastIndexOf(' ') + 1))));
  }
}
