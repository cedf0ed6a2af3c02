package io.psnode.launcher.http;

import static io.psnode.launcher.http.ServedNodes.SHARDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.client.Batch;
import io.psnode.client.GroupMember;
import io.psnode.client.GroupSpec;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.launcher.cli.SecretFiles;
import io.psnode.launcher.http.ServedNodes.Served;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** One cluster's life, as Chromium shows it. Screenshots go to target/screenshots. */
class DashboardTest {
  private static final String MARKUP = "<script>document.title='x'</script><img src=x>";
  private static final long[] KEYS = LongStream.range(0, 1_234).toArray();

  @AutoClose private Browser browser;
  @AutoClose private ServedNodes nodes;
  private Path saves;

  @BeforeEach
  void start(@TempDir Path folder) throws IOException {
    saves = folder.resolve("saves");
    browser = new Browser();
    nodes = new ServedNodes(folder);
  }

  @Test
  void followsAClusterFromItsStartThroughAFailoverAndARestart() throws Exception {
    Served watched = addServer("--name=first");
    open(watched);
    awaitVerdict("Starting Waiting for 3 servers");

    Served second = addServer("--name=" + MARKUP, "--label=" + MARKUP);
    Served doomed = addServer("--name=doomed");
    try (PsClient ps = nodes.connect()) {
      awaitVerdict("Healthy 12 shards on 3 servers.");
      assertThat(browser.texts("#shards .primary")).hasSize(SHARDS);
      assertThat(browser.texts("#shards .backup")).hasSize(SHARDS);
      assertThat(browser.texts("#folders small"))
          .contains(nodes.dataFolder(0).toRealPath().toString());

      SparseTable table = ps.table(TableSpec.sparse(MARKUP, 2));
      showsTrafficAndTables(table);
      showsTheHotKeyAndTheSlowRank(ps, table);
      namesStayText(ps);
      browser.screenshot("healthy");
      followsCheckpoints(ps);

      showsTheFailoverOf(doomed);
      browser.screenshot("failover");
    }
    loadedNothingFromElsewhere(watched);
    assertThat(browser.complaints()).isEmpty();

    watched.crash();
    awaitVerdict("No answer");
    assertThat(browser.texts("main.stale #tables tbody tr")).hasSize(1);

    showsWhatTheClusterCouldNotRecord(second, watched);
    second.crash();
    aNewServerSaysOnlyWhatItWaitsFor(watched);
    aServerThatRestartsAloneSaysForWhomItWaits(watched);
  }

  private void showsWhatTheClusterCouldNotRecord(Served survivor, Served dead) {
    open(survivor);
    awaitVerdict("may be the one that is cut off");
    browser.awaitThat(
        () ->
            assertThat(browser.texts("#events .bad span"))
                .startsWith("this node has no quorum any more, and serves no rows")
                .contains("this node cannot reach server " + dead.address()));
  }

  private void aNewServerSaysOnlyWhatItWaitsFor(Served deadSeed) {
    Served joining = addServer();
    open(joining);
    awaitVerdict("Joining Waiting for");
    awaitVerdict(deadSeed.address());
    assertThat(browser.texts("main[hidden]")).hasSize(1);
    joining.crash();
  }

  /** Of the two that were left, it is not the one that breaks ties. */
  private void aServerThatRestartsAloneSaysForWhomItWaits(Served absent) throws Exception {
    Served alone = addServer("--data-dir=" + nodes.dataFolder(1));
    open(alone);
    awaitVerdict("No quorum");
    awaitVerdict("first is absent");
    assertThat(browser.texts("#tables").get(0)).contains("Partial figures");
    assertThat(browser.texts("#folders .badge")).contains("no answer");
    assertThat(nodes.get(alone, "/api/status", SecretFiles.READ_TOKEN).body())
        .contains("\"awaited\":[\"" + absent.address());
    assertThat(nodes.get(alone, "/metrics", SecretFiles.READ_TOKEN).body())
        .contains("psnode_cluster_quorum 0.0");
    browser.screenshot("no-quorum");
  }

  private void showsTrafficAndTables(SparseTable table) {
    browser.awaitThat(
        () -> {
          table.push(KEYS, new float[2 * KEYS.length]);
          assertThat(browser.texts("#throughput .area")).hasSize(3);
          assertThat(browser.texts("#latency .line")).hasSize(3);
          assertThat(browser.texts("#tables td:nth-child(2)")).containsExactly("1,234");
          assertThat(browser.texts("#figures b").get(0)).matches("[1-9][0-9.]*[KM]?");
        });
  }

  /** Both take seconds to measure, so one wait serves for both. */
  private void showsTheHotKeyAndTheSlowRank(PsClient ps, SparseTable table) {
    List<GroupMember> ranks =
        IntStream.range(0, 2)
            .mapToObj(rank -> ps.join(GroupSpec.sync(MARKUP).size(2), rank))
            .toList();
    var waiting = ranks.get(0).endStepAsync(Batch.create());
    browser.awaitThat(
        () -> {
          IntStream.range(0, 20).forEach(use -> table.pull(new long[] {1_001}));
          assertThat(browser.texts("#trainers td:first-child"))
              .containsExactly("Rank 1 slow", "Rank 0");
          assertThat(browser.texts("#tables .keys li")).first().asString().startsWith("1001 ");
          assertThat(browser.texts("#shards .load:not(.unknown)")).hasSize(SHARDS);
        });
    ranks.get(1).endStep(Batch.create());
    waiting.join();
    ranks.forEach(GroupMember::finish);
  }

  private void namesStayText(PsClient ps) {
    // A member that is closed before it has finished makes an event with its group's name.
    ps.join(GroupSpec.async(MARKUP + " again").size(1)).close();
    for (String panel :
        List.of("#tables", "#trainers", "#members", "#folders", "#shards", "#events")) {
      browser.awaitThat(() -> assertThat(browser.texts(panel).get(0)).as(panel).contains(MARKUP));
    }
    assertThat(browser.texts("main script, main img")).isEmpty();
  }

  private void followsCheckpoints(PsClient ps) throws IOException {
    Path aside = Files.move(saves, saves.resolveSibling("aside"));
    Files.createFile(saves);
    assertThatThrownBy(() -> ps.checkpoints().save()).isInstanceOf(PsException.class);
    awaitVerdict("Save failed");

    Files.delete(saves);
    Files.move(aside, saves);
    ps.checkpoints().save("kept");
    ps.checkpoints().save("deleted");
    ps.checkpoints().delete("deleted");
    browser.awaitThat(() -> assertThat(browser.texts("#figures small")).endsWith("kept"));
    awaitVerdict("Healthy");
  }

  private void showsTheFailoverOf(Served doomed) {
    String lane = "#shards [data-address='" + doomed.address() + "'] ";
    int led = browser.texts(lane + ".primary").size();
    int held = led + browser.texts(lane + ".backup").size();
    assertThat(led).isPositive();

    doomed.crash();

    browser.awaitThat(
        () -> assertThat(browser.texts("#shards .promoted")).hasSizeGreaterThanOrEqualTo(led));
    browser.awaitThat(
        () -> {
          assertThat(browser.texts(lane + ".badge")).containsExactly("lost");
          assertThat(browser.texts(lane + ".dead")).hasSize(held);
          assertThat(browser.texts("#shards .primary")).hasSize(SHARDS);
          assertThat(browser.texts("#shards .count.good")).hasSize(SHARDS).containsOnly("2");
          assertThat(browser.texts("#events .bad"))
              .anyMatch(text -> text.contains(doomed.address()));
          assertThat(browser.texts("#tables td:nth-child(2)")).containsExactly("1,234");
        });
    awaitVerdict("two members cannot fail over");
  }

  private void loadedNothingFromElsewhere(Served watched) {
    Object origins =
        browser.run(
            "return [...new Set(performance.getEntriesByType('resource')"
                + ".map(entry => new URL(entry.name).origin))]");
    assertThat(origins).isEqualTo(List.of(watched.http().url()));
  }

  private Served addServer(String... own) {
    Stream<String> common =
        Stream.of("--min-servers=3", "--rebuild-after=1s", "--checkpoint-dir=" + saves);
    return nodes.add(Stream.concat(common, Stream.of(own)).toArray(String[]::new));
  }

  private void open(Served node) {
    browser.open(node.http().url().replace("//", "//anyone:" + SecretFiles.READ_TOKEN + "@"));
  }

  private void awaitVerdict(String text) {
    browser.awaitThat(() -> assertThat(browser.texts("#verdict").get(0)).contains(text));
  }
}
