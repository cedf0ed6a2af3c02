package io.psnode.serving.source;

import static io.psnode.serving.source.FollowedTable.POLL_NANOS;
import static java.util.stream.Collectors.toMap;

import io.psnode.api.PsException;
import io.psnode.api.internal.TableDef;
import io.psnode.api.internal.changes.ChangeReader;
import io.psnode.client.Change;
import io.psnode.client.internal.call.ControlCall;
import io.psnode.client.internal.connection.ClientSettings;
import io.psnode.client.internal.connection.Deadline;
import io.psnode.client.internal.table.ChangeStream;
import io.psnode.client.internal.table.TableClient;
import io.psnode.serving.model.ModelVersion;
import io.psnode.serving.model.ServedModel;
import io.psnode.serving.table.WeightType;
import io.psnode.shards.memory.Arena;
import io.psnode.transport.Calls;
import io.psnode.transport.ServingCalls;
import io.psnode.transport.Status;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Feeds a {@link TableMirror} from a cluster, as a read-only client of it, on one thread. */
public final class ClusterFollower implements ModelSource {
  private static final Logger LOG = LoggerFactory.getLogger(ClusterFollower.class);
  private static final Duration REPORT_TIMEOUT = Duration.ofSeconds(1);

  /** Between attempts after a failure, and between lists while memory is short. */
  private static final long RETRY_NANOS = TimeUnit.SECONDS.toNanos(1);

  /** With no {@code tables}, it follows all. With no {@code joinTimeout}, it waits for ever. */
  public record Plan(
      ClientSettings cluster,
      Set<String> tables,
      WeightType type,
      @Nullable Duration joinTimeout) {}

  private final Plan plan;
  private final ServedModel model;
  private final Arena arena;
  private final long startNanos = System.nanoTime();
  private volatile TableClient client;
  private volatile boolean closed;
  private @Nullable TableMirror mirror;
  private boolean listOutdated = true;
  private long listedVersion;
  private long listedNanos;
  private String missingTables = "";
  private int turn;

  public ClusterFollower(Plan plan, ServedModel model, Arena arena) {
    this.plan = plan;
    this.model = model;
    this.arena = arena;
    this.client = new TableClient(plan.cluster(), null);
  }

  @Override
  public void run() throws InterruptedException {
    try {
      while (!closed) {
        try {
          step();
        } catch (PsException.RolledBack | PsException.NotFound replaced) {
          listOutdated = true;
          pause(POLL_NANOS / 10);
        } catch (PsException failure) {
          recover(failure);
        }
      }
    } finally {
      client.loop.close();
      if (mirror != null) {
        mirror.close();
      }
    }
  }

  private void recover(PsException failure) throws InterruptedException {
    Duration patience = plan.joinTimeout();
    boolean denied = failure instanceof PsException.Denied;
    boolean late = patience != null && System.nanoTime() - startNanos > patience.toNanos();
    if (closed) {
      return;
    } else if (mirror == null && (denied || late)) {
      throw failure;
    }
    setProblem("cannot follow its cluster: " + failure.getMessage());
    listOutdated = true;
    pause(failure instanceof PsException.Timeout ? POLL_NANOS : RETRY_NANOS);
    if (denied && mirror != null) {
      // A client keeps to the cluster that it first met, and a new one may now have the seeds.
      TableClient former = client;
      client = new TableClient(plan.cluster(), null);
      former.loop.close();
      mirror.tables().forEach(table -> table.stream = null);
    }
  }

  private void step() throws InterruptedException {
    TableMirror tables = mirror == null || listIsDue(mirror) ? list() : mirror;
    if (tables == null) {
      pause(RETRY_NANOS);
      return;
    }
    long now = System.nanoTime();
    long wait = POLL_NANOS;
    List<FollowedTable> due = new ArrayList<>();
    for (FollowedTable table : tables.tables()) {
      if (table.isRead() && table.dueNanos - now <= 0) {
        due.add(table);
      } else if (table.isRead()) {
        wait = Math.min(wait, table.dueNanos - now);
      }
    }
    if (!due.isEmpty()) {
      poll(due, now);
      // Every answer carries the version of the cluster's state, of which the list is a part.
      if (client.loop.nodes.version() == listedVersion) {
        tables.confirmList(now);
      }
    }
    boolean wasShown = tables.isShown();
    tables.publishIfWhole();
    if (!wasShown && tables.isShown()) {
      LOG.info("Caught up with the cluster; serving {} tables", tables.tables().size());
    }
    setProblem(tables.lacksRows() ? String.valueOf(tables.shortage().getMessage()) : missingTables);
    if (due.isEmpty()) {
      pause(wait);
    }
  }

  /** A list that is loading is not replaced, or a stream of new tables could hold all others up. */
  private boolean listIsDue(TableMirror tables) {
    long age = System.nanoTime() - listedNanos;
    if (listOutdated || tables.lacksRows()) {
      return listOutdated || age >= RETRY_NANOS;
    }
    boolean mayDiffer = tables.tables().isEmpty() || client.loop.nodes.version() != listedVersion;
    return mayDiffer && !tables.isLoading() && age >= POLL_NANOS;
  }

  /** Returns null if the cluster is not to be followed yet. */
  private @Nullable TableMirror list() {
    listOutdated = true;
    listedNanos = System.nanoTime();
    client.rows.shardCount(client.rows.deadline());
    Calls.Tables all = call(Calls.LIST, new Calls.None(), Calls.Tables.class);
    List<TableDef> chosen =
        all.tables().stream()
            .filter(def -> plan.tables().isEmpty() || plan.tables().contains(def.name()))
            .toList();
    String identity = "replica of " + client.rows.clusterId();
    if (mirror == null || !mirror.identity.equals(identity)) {
      if (mirror != null) {
        mirror.close();
      }
      mirror = new TableMirror(identity, model, arena, plan.type());
    } else if (all.version() < listedVersion) {
      // A coordinator that does not know yet that it was replaced.
      return null;
    }
    listedVersion = all.version();
    if (!hasRequiredTables(chosen, mirror)) {
      return null;
    }
    boolean ranOut = mirror.lacksRows();
    mirror.list(chosen, mirror.needsRowCounts(chosen) ? rowCounts() : Map.of(), listedNanos);
    if ((ranOut || mirror.lacksRows()) && !model.ready()) {
      throw mirror.shortage();
    }
    listOutdated = false;
    return mirror;
  }

  /**
   * A replica is not ready without the tables that were asked for. Nor does it give up what it
   * serves for a new cluster that has less, as one does that has started with nothing.
   */
  private boolean hasRequiredTables(List<TableDef> chosen, TableMirror tables) {
    Set<String> missing = new HashSet<>(plan.tables());
    if (!tables.isShown()) {
      try (ModelVersion served = model.acquire()) {
        served.tables().forEach(table -> missing.add(table.def().name()));
      }
    }
    chosen.forEach(def -> missing.remove(def.name()));
    missingTables =
        missing.isEmpty()
            ? ""
            : "waits for the tables %s, which %s does not have"
                .formatted(
                    missing.stream().sorted().limit(20).toList(),
                    model.ready() && !tables.isShown()
                        ? "the new cluster at its --seeds"
                        : "its cluster");
    boolean usable = missing.isEmpty() || tables.isShown();
    if (!usable) {
      setProblem(missingTables);
    }
    return usable;
  }

  private Map<String, Long> rowCounts() {
    return call(Calls.STATUS, new Calls.StatusRequest(false), Status.class).tables().stream()
        .collect(toMap(Status.Table::name, ClusterFollower::rowsOf, Math::max));
  }

  /** A dense tensor's stream has every block, whether or not it was ever written. */
  private static long rowsOf(Status.Table table) {
    long floats = table.shape().stream().reduce(1L, Math::multiplyExact);
    return table.shape().isEmpty() ? table.rows() : (floats + table.dim() - 1) / table.dim();
  }

  private void poll(List<FollowedTable> due, long nowNanos) {
    // One call may not have room for all of them, and serves the first.
    Collections.rotate(due, turn++);
    List<ChangeStream> streams = new ArrayList<>();
    for (FollowedTable table : due) {
      if (table.stream == null) {
        table.stream = ChangeStream.ofId(client, table.def, table.cursor);
      }
      table.asking(nowNanos);
      streams.add(table.stream);
    }
    Map<ChangeStream, Change> changes = ChangeStream.pollSameIds(streams);
    for (int i = 0; i < due.size(); i++) {
      Change change = changes.get(streams.get(i));
      if (change != null) {
        due.get(i).accept(change);
      } else if (streams.get(i).awaitsExpiry()) {
        due.get(i).dueNanos =
            nowNanos + TimeUnit.MILLISECONDS.toNanos(ChangeReader.EXPIRY_PAUSE_MILLIS);
      }
    }
  }

  private <T> T call(String method, Object request, Class<T> result) {
    return client.loop.run(
        new ControlCall<>(client.loop, client.rows.deadline(), method, request, result));
  }

  private void setProblem(String problem) {
    String former = model.problem();
    // The words before the first figure or colon say what kind of problem it is.
    if (!problem.split("[:0-9]", 2)[0].equals(former.split("[:0-9]", 2)[0])) {
      if (problem.isEmpty()) {
        LOG.info("This replica follows its cluster again");
      } else {
        LOG.warn("This replica {}", problem);
      }
    }
    model.setProblem(problem);
  }

  private static void pause(long nanos) throws InterruptedException {
    TimeUnit.NANOSECONDS.sleep(nanos);
  }

  @Override
  public void report(ServingCalls.Report report) {
    TableClient to = client;
    try {
      to.loop.run(
          new ControlCall<>(
              to.loop,
              Deadline.after(REPORT_TIMEOUT),
              ServingCalls.REPORT,
              report,
              Calls.None.class));
    } catch (PsException unheard) {
      LOG.debug("The cluster took no report: {}", unheard.getMessage());
    }
  }

  @Override
  public void close() {
    closed = true;
    client.loop.close();
  }
}
