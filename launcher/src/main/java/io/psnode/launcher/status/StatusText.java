package io.psnode.launcher.status;

import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.joining;

import io.psnode.api.internal.Namespaces;
import io.psnode.launcher.cli.Columns;
import io.psnode.launcher.cli.Sizes;
import io.psnode.shards.state.Ranges;
import io.psnode.transport.Status;
import java.time.Instant;
import java.time.ZoneId;
import java.time.format.DateTimeFormatter;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Stream;

/** A status for people: the verdict first, then one table for each kind of thing that exists. */
public final class StatusText {
  private static final int EVENTS_SHOWN = 15;
  private static final int SHARDS_SHOWN = 3;
  private static final DateTimeFormatter TIME = DateTimeFormatter.ofPattern("yyyy-MM-dd HH:mm:ss");

  private final StringBuilder text = new StringBuilder();
  private final ZoneId zone;

  private StatusText(ZoneId zone) {
    this.zone = zone;
  }

  static String of(Status status, ZoneId zone) {
    StatusText page = new StatusText(zone);
    if (status.fromReplica()) {
      page.ofReplica(status);
      return page.text.toString();
    }
    page.verdict(status);
    page.members(status);
    page.table(
        List.of("MEMBER", "DISK", "LOG", "SNAPSHOTS", "FREE", "UNSYNCED", "WAITED", "DATA FOLDER"),
        Stream.concat(status.servers().stream(), status.schedulers().stream())
            .map(StatusText::folderRow));
    page.table(ReplicaRows.HEADINGS, status.replicas().stream().map(ReplicaRows::of));
    page.namespaces(status);
    page.tables(status);
    page.table(
        List.of("TABLE", "HOTTEST KEYS, WITH USES A SECOND"),
        status.tables().stream()
            .filter(table -> !table.hotKeys().isEmpty())
            .map(StatusText::hotKeysRow));
    page.table(GroupRows.GROUP_HEADINGS, status.groups().stream().map(GroupRows::group));
    page.table(GroupRows.WAIT_HEADINGS, status.groups().stream().flatMap(GroupRows::waits));
    page.table(
        List.of("TIME", "EVENT"),
        status.events().stream()
            .skip(Math.max(0, status.events().size() - EVENTS_SHOWN))
            .map(event -> List.of(page.time(event.timeMillis()), event.text())));
    return page.text.toString();
  }

  private void tables(Status status) {
    if (status.partial() && !status.tables().isEmpty()) {
      line("");
      line("These figures are PARTIAL: they do not count each shard once.");
    }
    table(
        List.of("TABLE", "SHAPE", "OPTIMIZER", "ROWS", "SIZE", "SKIPPED", "EVICTED"),
        status.tables().stream().map(StatusText::tableRow));
  }

  private void ofReplica(Status status) {
    line("This replica is " + (status.ready() ? "ready" : "waiting for " + status.waitingFor()));
    status.replicas().stream()
        .map(Status.Replica::loadedFrom)
        .filter(Objects::nonNull)
        .forEach(files -> line("Loaded from " + files));
    status.warnings().forEach(warning -> line("Warning: " + warning));
    table(ReplicaRows.HEADINGS, status.replicas().stream().map(ReplicaRows::of));
    table(
        List.of("TABLE", "SHAPE", "OPTIMIZER", "ROWS", "SIZE"),
        status.tables().stream().map(table -> tableRow(table).subList(0, 5)));
  }

  private void verdict(Status status) {
    line(headline(status) + (status.saveFailed() ? ". The last save FAILED" : ""));
    status.warnings().forEach(warning -> line("Warning: " + warning));
    if (!status.shards().isEmpty()) {
      line(
          "Shards: %d, copies wanted: %d, under-replicated: %d, moving: %d"
              .formatted(
                  status.shards().size(),
                  status.copies(),
                  status.underReplicated(),
                  status.moving()));
      line("Failures tolerated now: " + status.toleratesFailures());
      busiestShards(status);
    }
    if (!status.awaited().isEmpty()) {
      line(
          (status.quorum() ? "Awaited: " : "No quorum. Awaited: ")
              + String.join(", ", status.awaited()));
    }
    copies("away", status, Status.Shard::away);
    copies("loading", status, Status.Shard::loading);
    copies("UNREADABLE", status, Status.Shard::unreadable);
    if (!status.lostShards().isEmpty()) {
      line("LOST shards, until a restore: " + Ranges.of(status.lostShards()));
    }
    Status.Checkpoint checkpoint = status.lastCheckpoint();
    if (checkpoint != null) {
      line("Last checkpoint: " + checkpoint.name() + ", " + time(checkpoint.timeMillis()));
    }
    if (status.digest() != null) {
      line("Digest: " + status.digest());
    }
  }

  private static String headline(Status status) {
    String cluster = status.clusterName();
    if (status.servers().isEmpty() && status.schedulers().isEmpty()) {
      return "This node has not joined cluster " + cluster + ": waiting for " + status.waitingFor();
    } else if (!status.ready()) {
      return "Cluster " + cluster + " is not ready: waiting for " + status.waitingFor();
    }
    return "Cluster "
        + cluster
        + " is ready"
        + (status.warnings().isEmpty() ? "" : ", but needs attention");
  }

  private void busiestShards(Status status) {
    List<Status.Shard> measured =
        status.shards().stream()
            .filter(shard -> shard.keysPerSecond() != null)
            .sorted(Comparator.comparingDouble(StatusText::load).reversed())
            .toList();
    double mean = measured.stream().mapToDouble(StatusText::load).average().orElse(0);
    if (mean > 0) {
      line(
          measured.stream()
              .limit(SHARDS_SHOWN)
              .map(shard -> shard.shard() + " (" + rate(load(shard)) + ")")
              .collect(
                  joining(", ", "Busiest shards, with keys a second: ", "; mean " + rate(mean))));
    }
  }

  private static double load(Status.Shard shard) {
    return Objects.requireNonNull(shard.keysPerSecond());
  }

  private void copies(String state, Status status, Function<Status.Shard, List<String>> holders) {
    Map<String, Long> counts =
        status.shards().stream()
            .flatMap(shard -> holders.apply(shard).stream())
            .collect(groupingBy(address -> address, TreeMap::new, counting()));
    if (!counts.isEmpty()) {
      line(
          counts.entrySet().stream()
              .map(each -> each.getValue() + " on " + each.getKey())
              .collect(joining(", ", "Copies " + state + ": ", "")));
    }
  }

  private static List<String> folderRow(Status.Member member) {
    Status.Folder folder = member.dataFolder();
    if (folder == null) {
      return List.of(member.address(), disk(member), "-", "-", "-", "-", "-", "-");
    }
    return List.of(
        member.address(),
        disk(member),
        Sizes.format(folder.logBytes()) + " of " + Sizes.format(folder.logLimitBytes()),
        Sizes.format(folder.snapshotBytes()),
        Sizes.format(folder.freeBytes()),
        Sizes.format(folder.unsyncedBytes()),
        String.format(Locale.ROOT, "%.1f s", folder.waitedMillis() / 1e3),
        folder.path());
  }

  private static String disk(Status.Member member) {
    Status.Folder folder = member.dataFolder();
    if (!member.diskFault().isEmpty()) {
      return "takes no writes";
    } else if (folder == null) {
      return member.ephemeral() ? "ephemeral" : "no answer";
    }
    return folder.damagedCopies() > 0 ? "had damage" : folder.slow() ? "slow" : "fine";
  }

  /** A cluster that uses only the default namespace shows nothing of them. */
  private void namespaces(Status status) {
    String shown = Namespaces.orDefault(status.namespace());
    if (Stream.concat(Stream.of(shown), status.namespaces().stream().map(Status.Namespace::name))
        .allMatch(Namespaces.DEFAULT::equals)) {
      return;
    }
    table(
        List.of("NAMESPACE", "TABLES", "ROWS", "SIZE", "GROUPS", "LAST CHECKPOINT"),
        status.namespaces().stream().map(this::namespaceRow));
    line("");
    line("In namespace " + shown + (status.tables().isEmpty() ? ": no tables" : ":"));
  }

  private List<String> namespaceRow(Status.Namespace namespace) {
    Status.Checkpoint last = namespace.lastCheckpoint();
    return List.of(
        namespace.name(),
        count(namespace.tables()),
        count(namespace.rows()),
        Sizes.format(namespace.bytes()),
        count(namespace.groups()),
        last == null ? "-" : last.name() + ", " + time(last.timeMillis()));
  }

  private void members(Status status) {
    table(
        List.of("MEMBER", "ROLE", "STATE", "PRIMARIES", "BACKUPS", "ROWS", "MEMORY", "NAME"),
        Stream.concat(
            status.servers().stream().map(member -> memberRow(status, member, true)),
            status.schedulers().stream().map(member -> memberRow(status, member, false))));
  }

  private static List<String> memberRow(Status status, Status.Member member, boolean server) {
    boolean coordinates = member.address().equals(status.coordinator());
    // Only a server that has answered has a budget.
    boolean figures = member.memoryBudget() > 0;
    String memory =
        Sizes.format(member.memoryUsed()) + " of " + Sizes.format(member.memoryBudget());
    return List.of(
        member.address(),
        (server ? "server" : "scheduler") + (coordinates ? ", coordinator" : ""),
        member.replaced() ? "replaced" : member.absent() ? "absent" : member.state(),
        server ? count(member.primaries()) : "-",
        server ? count(member.backups()) : "-",
        figures ? count(member.rows()) : "-",
        figures ? memory : "-",
        (member.name() + (member.label().isEmpty() ? "" : " (" + member.label() + ")")).strip());
  }

  private static List<String> tableRow(Status.Table table) {
    return List.of(
        table.name(),
        table.shape().isEmpty()
            ? "sparse x " + table.dim()
            : table.shape().stream().map(String::valueOf).collect(joining(" x ")),
        table.optimizer(),
        count(table.rows()),
        Sizes.format(table.bytes()),
        count(table.skipped()),
        count(table.evicted()));
  }

  private static List<String> hotKeysRow(Status.Table table) {
    return List.of(
        table.name(),
        table.hotKeys().stream()
            .map(hot -> hot.key() + " (" + rate(hot.perSecond()) + ")")
            .collect(joining(", ")));
  }

  private void table(List<String> headings, Stream<List<String>> body) {
    List<String> lines = Columns.lines(headings, body);
    if (!lines.isEmpty()) {
      line("");
      lines.forEach(this::line);
    }
  }

  /** The part of the page that lists tables, alone; empty if there are none. */
  public static String tablesOf(Status status) {
    StatusText page = new StatusText(ZoneId.systemDefault());
    page.tables(status);
    return page.text.toString().strip();
  }

  /** Blanks control characters, so that no name can steer the terminal. */
  private void line(String line) {
    text.append(line.replaceAll("\\p{Cc}", " ")).append(System.lineSeparator());
  }

  private String time(long millis) {
    return TIME.format(Instant.ofEpochMilli(millis).atZone(zone));
  }

  private static String rate(double perSecond) {
    return String.format(Locale.ROOT, perSecond < 10 ? "%.1f" : "%,.0f", perSecond);
  }

  static String count(long number) {
    return String.format(Locale.ROOT, "%,d", number);
  }
}
