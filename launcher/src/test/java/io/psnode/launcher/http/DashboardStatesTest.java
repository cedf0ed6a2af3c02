package io.psnode.launcher.http;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** What Chromium shows in the moments that a real cluster passes too quickly, or too rarely. */
class DashboardStatesTest {
  private static final String SILENT_SERVER =
      "Object.assign(s.servers[2], {uptime_millis: 0, memory_budget: 0, data_folder: null});";

  /** Elements whose content sticks out of them, and so is cut off or needs scrolling sideways. */
  private static final String OVERFLOWING =
      """
      return [...document.querySelectorAll('html, body *')]
        .filter(each => each instanceof HTMLElement && each.clientWidth > 0)
        .filter(each => each.scrollWidth > each.clientWidth + 1)
        .map(each => each.cloneNode().outerHTML)
      """;

  @AutoClose private static Browser browser;
  @AutoClose private static CannedPage page;

  @BeforeAll
  static void start() throws IOException {
    browser = new Browser();
    page = new CannedPage(browser);
  }

  @BeforeEach
  void open() {
    page.open();
  }

  @AfterEach
  void noScriptFailed() {
    assertThat(browser.complaints()).isEmpty();
  }

  @Test
  void aWarningIsNeverHealthy() {
    page.answer("");
    assertThat(verdict()).startsWith("Healthy");
    page.answer("s.warnings = ['a disk is slow']");
    assertThat(verdict()).startsWith("Needs attention");
    assertThat(browser.texts("#verdict .warn li")).containsExactly("Warning: a disk is slow");
  }

  @Test
  void aFailedSaveIsOnTheVerdictLineWhateverElseIsWrong() {
    page.answer("Object.assign(s, {save_failed: true, under_replicated: 1})");
    assertThat(verdict()).startsWith("Save failed").contains("1 shard short of a copy");
    assertThat(browser.texts("#figures .bad small"))
        .containsExactly("epoch-3 · the last save failed");

    page.answer("Object.assign(s, {save_failed: true, ready: false})");
    assertThat(verdict()).startsWith("Interrupted").contains("could not be saved");
  }

  @Test
  void lostShardsLookLostThoughTheyHaveNewCopies() throws IOException {
    page.answer(
        """
        Object.assign(s, {ready: false, waiting_for: 'a restore', lost_shards: [1, 4]});
        [1, 4, 9].forEach(shard => s.shards[shard].served = false)
        """);
    browser.screenshot("lost");
    assertThat(verdict()).startsWith("Shards lost");
    assertThat(browser.texts("#shards .dead")).hasSize(4);
    assertThat(browser.texts("#shards .unserved")).hasSize(1);
    assertThat(browser.texts("#shards .count.bad")).containsExactly("0", "0", "2");
  }

  @Test
  void theRankThatOthersWaitForIsNamedAndNotTheOneThatSeemsBehind() {
    page.answer(
        """
        s.groups = [canned.group('job', 'sync',
          {lag: 1, waiting_share: 0.62}, {waiting_share: 0.6}, {awaited_share: 0.61, slow: true})]
        """);
    assertThat(browser.texts("#trainers .note"))
        .containsExactly("Rank 2 is slow: the others wait for it 61% of the time.");
    assertThat(column("trainers", "Trainer")).containsExactly("Rank 2 slow", "Rank 0", "Rank 1");
    assertThat(column("trainers", "Waits for others")).containsExactly("0%", "62%", "60%");

    page.answer("s.groups = [{...canned.group('job', 'sync', {step: 0}), partial: true}]");
    assertThat(column("trainers", "Step")).containsExactly("–");
  }

  @Test
  void ranksThatNeverWaitAreListedFurthestBehindFirst() {
    page.answer("s.groups = [canned.group('job', 'async', {}, {lag: 7}, {lag: 2})]");
    assertThat(column("trainers", "Steps behind")).containsExactly("7", "2", "0");
  }

  @Test
  void runningGroupsComeBeforeThoseThatEnded() {
    page.answer(
        """
        s.groups = [...Array(40).keys()].map(i => canned.group('short' + i, 'async', {state: 'finished'}));
        s.groups.push(canned.group('long', 'async', {}))
        """);
    assertThat(browser.texts("#trainers h3")).containsExactly("long async · 1 rank", "Not running");
    assertThat(column("trainers", "Group")).hasSize(40);
  }

  @Test
  void endedGroupsAreFoldedSoAPhoneReachesTheTables() {
    String many =
        """
        s.groups = [...Array(60).keys()].map(i => canned.group('g' + i, 'async', {state: i === 9 ? 'dropped' : 'finished'}));
        s.events = s.groups.map(group => ({time_millis: 0, text: group.name}))
        """;
    String tablesTop = "return Math.round(document.getElementById('tables').offsetTop)";
    browser.setWidth(390);
    page.answer("");
    long without = (Long) browser.run(tablesTop);
    page.answer(many);
    assertThat((Long) browser.run(tablesTop)).isLessThan(without + 800);
    assertThat(browser.texts("#trainers summary"))
        .containsExactly("57 older groups, 1 with dropped ranks");

    browser.run("document.querySelector('#trainers summary').click()");
    page.answer(many);
    assertThat(browser.texts("#trainers details[open] tbody tr")).hasSize(57);
  }

  @Test
  void aNodeWithoutAQuorumSpeaksForItselfAndNamesReplacedMembers() {
    page.answer(
        """
        Object.assign(s, {ready: false, quorum: false, waiting_for: 'them', awaited: ['b:1', 'c:1']});
        Object.assign(s.servers[1], {state: 'unreachable', absent: true, replaced: true});
        Object.assign(s.servers[2], {state: 'unreachable', absent: true})
        """);
    assertThat(verdict())
        .startsWith("No quorum This is one node's own view.")
        .contains("b:1 is replaced by a new node. c:1 is absent.");
    assertThat(column("members", "State")).containsExactly("up", "replaced", "absent");
    assertThat(browser.texts("#shards .badge")).containsExactly("replaced", "absent");
  }

  @Test
  void totalsThatMissAServerAreMarked() {
    page.answerHealthy(2);
    assertThat(browser.texts("#figures b")).startsWith("3K", "2 ms", "300");
    assertThat(browser.texts("#figures .badge, .note, .partial")).isEmpty();

    page.answer(SILENT_SERVER + "s.partial = true");
    assertThat(browser.texts("#figures dt:has(.badge)"))
        .containsExactly(
            "Keys a second partial",
            "Mean latency partial",
            "Rows partial",
            "Fullest server partial");
    assertThat(browser.texts("#tables .note, #namespaces .note")).hasSize(2);
    assertThat(browser.texts("#throughput .partial")).hasSize(1);
  }

  @Test
  void aRateIsTimedByItsServerHoweverLateTheStatusIs() {
    page.answer("");
    page.answer("s.time_millis += 3000");
    assertThat(browser.texts("#figures b")).startsWith("3K");
  }

  @Test
  void timeWithoutStatusIsAGapInTheCharts() throws IOException {
    page.answerHealthy(3);
    page.refuse();
    page.pass(20_000);
    assertThat(verdict()).startsWith("No answer");
    page.answer("");
    assertThat(browser.texts("#figures b")).startsWith("–", "–");

    page.answerHealthy(2);
    browser.screenshot("gap");
    assertThat(browser.texts(".gap")).hasSize(2);
    Object piecesOfEachPath =
        browser.run(
            "return [...document.querySelectorAll('.line, .area')]"
                + ".map(path => path.getAttribute('d').match(/M/g).length)");
    assertThat(piecesOfEachPath).isEqualTo(List.of(2L, 2L, 2L, 2L, 2L, 2L));
  }

  @Test
  void aFrozenNodesPageIsStaleWithinThreeSeconds() {
    page.answer("");
    page.pass(2_000);
    assertThat(verdict()).startsWith("Healthy");
    page.pass(900);
    assertThat(verdict()).startsWith("Stale");
    assertThat(browser.texts("main.stale")).hasSize(1);

    page.answer("");
    assertThat(verdict()).startsWith("Healthy");
    assertThat(browser.texts("main.stale")).isEmpty();
  }

  @Test
  void aClusterThatHasYetToRestoreDoesNotClaimToHaveNothing() {
    page.answer("Object.assign(s, {ready: false, shards: [], tables: [], namespaces: []})");
    assertThat(browser.texts("#figures b")).endsWith("–", "–");
    assertThat(browser.texts("#tables, #namespaces")).allMatch(text -> text.contains("Not known"));
  }

  @Test
  void agesFollowTheNodesClock() {
    page.answer("s.events = [{time_millis: s.time_millis - 1000, text: 'today'}]");
    assertThat(browser.texts("#figures b")).endsWith("31 s ago");
    assertThat(column("namespaces", "Last checkpoint")).containsExactly("31 s agoepoch-3");
    assertThat(browser.texts("#events time").get(0)).as("without a date").matches("[0-9:]{8}");
  }

  @Test
  void showsLoadHotKeysNamespacesAndDisks() {
    page.answer(
        """
        s.shards[0].keys_per_second = null;
        s.namespaces.push({name: 'trial', tables: 2, rows: 1500, bytes: 3 * 2 ** 20});
        s.servers[0].data_folder.slow = true;
        s.servers[1].data_folder.damaged_copies = 1;
        s.servers[2].disk_fault = 'full'
        """);
    assertThat(browser.texts("#shards small")).contains("load: up to 520 keys/s, on shard 7");
    assertThat(browser.texts("#shards .load.unknown")).hasSize(1);
    assertThat(browser.texts("#tables .keys li"))
        .containsExactly("-9007199254740993123 440/s", "5 12/s");
    assertThat(column("namespaces", "Size")).containsExactly("4 KiB", "3 MiB");
    assertThat(column("folders", "Disk")).containsExactly("slow", "had damage", "takes no writes");
    assertThat(column("folders", "Log")).containsOnly("1 MiB of 4 MiB");
  }

  @Test
  void showsReplicasAndTheirLag() {
    page.answer(
        """
        s.replicas = [canned.replica('a', 'ready', 120), canned.replica('b', 'ready', 42000),
          canned.replica('c', 'loading'), canned.replica('d', 'silent', 7000)]
        """);
    assertThat(column("replicas", "State"))
        .containsExactly("ready", "lagging", "loading", "silent");
    assertThat(column("replicas", "Lag")).containsExactly("120 ms", "42 s", "–", "7 s");
  }

  @Test
  void longNamesAreCutOffAtNoWidth() throws IOException {
    for (int width : List.of(390, 761, 1201)) {
      browser.setWidth(width);
      page.answer(
          """
          const long = 'recommendations_candidate_generation_'.repeat(3);
          s.cluster_name = s.servers[0].name = s.servers[0].label = s.servers[0].data_folder.path = long;
          s.tables[0].name = s.tables[0].namespace = s.namespaces[0].name = long;
          s.namespaces[0].last_checkpoint.name = long;
          s.tables[0].rows = 12345678901;
          s.servers[1].state = 'unreachable';
          s.servers[2].disk_fault = 'full';
          s.warnings = [long];
          s.replicas = [{...canned.replica(long, 'ready', 120), namespace: long}];
          s.events = [{time_millis: 0, text: long}];
          s.groups = [canned.group(long, 'sync', {}, {slow: true}), canned.group(long, 'async', {state: 'dropped'})]
          """);
      browser.screenshot("width-" + width);
      assertThat(browser.run(OVERFLOWING)).as("at %d px", width).isEqualTo(List.of());
    }
  }

  private static String verdict() {
    return browser.texts("#verdict p").get(0);
  }

  private static List<String> column(String panel, String heading) {
    return browser.texts("#" + panel + " [data-heading='" + heading + "']");
  }
}
