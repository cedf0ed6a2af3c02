package io.psnode.shards.checkpoint.leader;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.checkpoint.CheckpointStore;
import io.psnode.shards.checkpoint.RestoreSize;
import io.psnode.shards.checkpoint.RestoreStaging;
import io.psnode.shards.checkpoint.format.Chain;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.checkpoint.protocol.CheckpointDecision;
import io.psnode.shards.checkpoint.protocol.CheckpointHost;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes.PendingRestore;
import io.psnode.shards.checkpoint.protocol.RestoreRequest;
import io.psnode.shards.checkpoint.protocol.WorkOrder;
import io.psnode.shards.groups.TornStep;
import io.psnode.shards.state.Catalog;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import io.psnode.shards.table.TableRules;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One try at a restore. Rows are loaded into staged tables, which clients cannot see, and one
 * decision then swaps those in.
 *
 * <pre>
 * fence -> read the manifests -> MEASURE -+-> stage -> RESERVE ---------+-> LOAD -> SYNC -> swap
 *                                         +-> COPY -> stage -> RESERVE -> free
 * </pre>
 *
 * On the upper path the old tables stay until the swap, so any failure leaves them as they were.
 * The lower one is for tables that do not fit memory twice. Its decision to free the old ones is
 * the point of no return: any later attempt takes the upper path, from the copies on disk. Each
 * attempt stages tables under new ids, so a late load of an earlier one cannot reach them.
 */
final class RestoreAttempt extends Attempt<Manifest> {
  /** Who asks, and what is known from earlier attempts. */
  enum Mode {
    USUAL,
    /** Tables that are being trained have taken the room beside the old ones. */
    PREFER_IN_PLACE,
    /** A new cluster's own restore, which is off once the cluster is ready. */
    COLD_START
  }

  private final RestoreRequest request;
  private final Mode mode;
  private @Nullable PendingRestore resumed;
  private @Nullable Manifest saved;
  private List<TableDef> tables = List.of();
  private List<Long> shardBytes = List.of();
  private List<Integer> stagedIds = List.of();
  private long stagingId;
  private boolean inPlace;
  private boolean couldGoInPlace;

  RestoreAttempt(CheckpointHost host, RestoreRequest request, Mode mode, JobProgress progress) {
    super(host, request.namespace(), progress);
    this.request = request;
    this.mode = mode;
  }

  /** Whether this attempt went beside the old tables, where it could have freed them first. */
  boolean couldGoInPlace() {
    return couldGoInPlace && !inPlace;
  }

  /** Null until it has been read. */
  @Nullable Manifest manifest() {
    return saved;
  }

  @Override
  void begun(ClusterState state) {
    requireNoOutcome(state, request.requestId());
    if (mode == Mode.COLD_START && state.ready()) {
      throw ErrorCode.RETRY.refusal("another server took over");
    } else if (state.placements().isEmpty()) {
      throw ErrorCode.RETRY.refusal("the cluster is waiting for its servers");
    }
    PendingRestore pending = CheckpointNotes.pending(state);
    resumed =
        pending != null && pending.request().requestId() == request.requestId() ? pending : null;
    inPlace = resumed != null;
    stagingId =
        resumed != null
            ? resumed.source().stagingId()
            : CheckpointNotes.attempt(state.notes()).number();
    progress.awaited = JobProgress.STORE;
    await(host.onStore(() -> read(state)), read -> measure(WorkOrder.Kind.MEASURE, this::choose));
  }

  /** Runs on a file thread. */
  private boolean read(ClusterState state) {
    Chain chain;
    if (resumed != null) {
      RestoreStaging staging = host.staging();
      RestoreStaging.Staged staged = staging == null ? null : staging.find(stagingId);
      chain = staged != null ? staged.chain() : resumed.source().in(host.store(namespace));
    } else {
      CheckpointStore store = host.store(namespace);
      chain =
          store.chain(
              request.name() != null
                  ? request.name()
                  : store.list().latest(CheckpointNotes.damaged(state, namespace)).name());
    }
    tables =
        chain.last().pick(request.tables()).stream()
            .map(table -> request.targetOf(table, host.nowMillis()))
            .map(TableRules::normalize)
            .toList();
    if (resumed == null) {
      request.requireNewNamesFree(state.catalog(), tables);
    }
    shardBytes = RestoreSize.ofShards(chain, tables, state.placements().size());
    saved = chain.last();
    return true;
  }

  /**
   * First every copy follows the catalog, so that dropped tables no longer count as memory in use.
   */
  private void measure(WorkOrder.Kind kind, Consumer<MemoryCheck> next) {
    prepare(
        () -> {
          Catalog catalog = host.state().catalog();
          Map<NodeInfo, List<Integer>> holders = holders(host.state());
          Map<Integer, Long> rows = saved().rowsByTable();
          long rowBytes =
              tables.stream()
                  .mapToLong(table -> RestoreSize.ofRows(table, rows.getOrDefault(table.id(), 0L)))
                  .sum();
          boolean othersStay = catalog.replacedBy(tables).size() < catalog.tables().size();
          await(
              round(kind, holders, null, subject()),
              reports ->
                  next.accept(new MemoryCheck(reports, holders, shardBytes, rowBytes, othersStay)));
        });
  }

  private void prepare(Runnable next) {
    order(WorkOrder.Kind.PREPARE, primaries(host.state()), next);
  }

  private void choose(MemoryCheck memory) {
    if (resumed != null || !host.state().ready()) {
      memory.requireMayFit();
      stage(() -> prepare(this::load));
      return;
    }
    Catalog catalog = host.state().catalog();
    couldGoInPlace = memory.allCanStage() && !catalog.replacedBy(tables).isEmpty();
    inPlace =
        couldGoInPlace
            && (mode == Mode.PREFER_IN_PLACE
                || !memory.fitsBesideEasily()
                || !catalog.freed().isEmpty());
    requireFits(memory);
    if (inPlace) {
      order(WorkOrder.Kind.COPY, holders(host.state()), () -> stage(this::reserve));
    } else {
      stage(this::reserve);
    }
  }

  private void requireFits(MemoryCheck memory) {
    memory.requireFitsInTheEnd();
    if (!inPlace) {
      memory.requireFitsBeside();
    }
  }

  private void stage(Runnable next) {
    decide(
        new CheckpointDecision.Stage(token, tables),
        state -> {
          stagedIds = state.catalog().stagedIds();
          next.run();
        });
  }

  /** Tables have grown since the first check, and stop growing into this room only now. */
  private void reserve() {
    measure(
        WorkOrder.Kind.RESERVE,
        memory -> {
          requireFits(memory);
          if (inPlace) {
            var pending = new PendingRestore(request, subject().source());
            decide(
                new CheckpointDecision.Free(token, pending, shardBytes),
                freed -> prepare(this::load));
          } else {
            load();
          }
        });
  }

  private void load() {
    order(
        WorkOrder.Kind.LOAD,
        primaries(host.state()),
        () -> order(WorkOrder.Kind.SYNC, holders(host.state()), this::swap));
  }

  private void swap() {
    Manifest manifest = saved();
    boolean whole = request.tables().isEmpty() && manifest.allTables();
    var swap =
        new CheckpointDecision.Swap(
            token,
            stagedIds,
            request,
            manifest.name(),
            whole ? manifest.training() : null,
            tornSteps(manifest),
            host.state().ready() ? null : CheckpointNotes.Latest.of(manifest));
    await(commit(swap), swapped -> finish(manifest));
  }

  /** A table that is restored under another name is not the one that its job goes on with. */
  private List<TornStep> tornSteps(Manifest manifest) {
    Map<Integer, Integer> staged = new HashMap<>();
    for (int i = 0; i < tables.size(); i++) {
      String name = tables.get(i).name();
      if (!request.rename().containsValue(name) || name.equals(request.rename().get(name))) {
        staged.put(tables.get(i).id(), stagedIds.get(i));
      }
    }
    List<TornStep> torn = manifest.training().tornSteps();
    return torn == null
        ? List.of()
        : torn.stream()
            .filter(
                step ->
                    step.tables().isEmpty()
                        || !Collections.disjoint(step.tables(), staged.keySet()))
            .map(step -> step.in(staged))
            .toList();
  }

  private void order(WorkOrder.Kind kind, Map<NodeInfo, List<Integer>> servers, Runnable next) {
    await(round(kind, servers, null, subject()), results -> next.run());
  }

  private WorkOrder.Restore subject() {
    ClusterState state = host.state();
    if (CheckpointNotes.attempt(state.notes()).token() != token) {
      throw ErrorCode.RETRY.refusal("another server took over");
    }
    return new WorkOrder.Restore(
        new WorkOrder.Source(saved().name(), saved().id(), stagingId),
        tables.stream().map(TableDef::id).toList(),
        stagedIds,
        state.catalog().replacedBy(tables).stream().map(TableDef::id).toList(),
        shardBytes,
        inPlace);
  }

  private Manifest saved() {
    return Objects.requireNonNull(saved);
  }
}
