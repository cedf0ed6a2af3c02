package io.psnode.shards.checkpoint.leader;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.catalog.ClosedNamespaces;
import io.psnode.shards.checkpoint.CheckpointListing;
import io.psnode.shards.checkpoint.CheckpointStore;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.checkpoint.protocol.CheckpointHost;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes;
import io.psnode.shards.checkpoint.protocol.SaveRequest;
import io.psnode.shards.checkpoint.protocol.WorkOrder;
import io.psnode.shards.groups.TornStep;
import io.psnode.shards.groups.TornSteps;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.DataQueueState;
import io.psnode.shards.state.Group;
import io.psnode.shards.state.NodeInfo;
import io.psnode.shards.table.TableMark;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One try at a save. Until its last step, the store shows nothing of it.
 *
 * <pre>
 * fence -> plan -> PREPARE -> [STOP_STEPS] -> WRITE -> publish
 *                     any failure from here on -> CANCEL -> discard the files
 * </pre>
 *
 * Every shard is cut after the fence by a primary that has heard of it, so the checkpoint holds
 * each write that was acknowledged before. Sync groups are stopped in all shards, and each shard
 * catches up with the furthest before it is cut.
 */
final class SaveAttempt extends Attempt<Manifest> {
  /** A restore reads the whole chain, and retention must keep all of it. */
  private static final int MAX_CHAIN = 64;

  private static final long CANCEL_MILLIS = 1_000;

  /** The store may be what hangs, and the client should hear of that soon. */
  private static final long DISCARD_MILLIS = 10_000;

  /** {@code done} is the checkpoint that an earlier attempt has published for this request. */
  private record Plan(@Nullable Manifest done, long sequence, @Nullable Manifest base) {}

  private final SaveRequest request;
  private ClusterState state = ClusterState.UNKNOWN;
  private List<TableDef> tables = List.of();
  private Map<NodeInfo, List<Integer>> primaries = Map.of();

  SaveAttempt(CheckpointHost host, SaveRequest request, JobProgress progress) {
    super(host, request.namespace(), progress);
    this.request = request;
  }

  @Override
  void begun(ClusterState now) {
    state = now;
    await(onStore(this::plan), this::planned);
  }

  /** Runs on a file thread. */
  private Plan plan(CheckpointStore store) {
    // After this, an earlier leader has published its attempt, or never will.
    host.claimedStore(namespace).discardAttempts();
    CheckpointListing listing = store.list();
    Manifest done = listing.withId(request.requestId());
    if (done != null) {
      return new Plan(done, 0, null);
    } else if (request.name() != null && store.exists(request.name())) {
      throw ErrorCode.CONFLICT.refusal(
          "checkpoint " + request.name() + " exists; choose another name, or delete it");
    }
    tables =
        Manifest.pick(
            state.catalog().tablesIn(namespace),
            request.tables(),
            namespace.equals(Namespaces.DEFAULT) ? "the cluster" : "namespace '" + namespace + "'");
    requireIntact();
    primaries = primaries(state);
    long sequence = 1 + listing.readable().stream().mapToLong(Manifest::sequence).max().orElse(0);
    while (store.exists(automaticName(sequence))) {
      sequence++;
    }
    store.create(token, Objects.requireNonNullElse(request.name(), automaticName(sequence)));
    return new Plan(null, sequence, request.incremental() ? baseIn(store, listing) : null);
  }

  private void requireIntact() {
    ClosedNamespaces.requireOpen(state.notes(), namespace);
    if (!state.ready() || state.catalog().hasFreedIn(namespace)) {
      throw ErrorCode.RETRY.refusal(
          "the cluster is waiting for " + CheckpointNotes.awaitedRestore(state));
    }
    for (int shard : state.lostShards()) {
      for (TableDef table : tables) {
        if (table.id() < state.placements().get(shard).lostBelowId()) {
          throw ErrorCode.SHARD_LOST.refusal(
              "every copy of shard %d was lost, so table '%s' is incomplete; restore it, or drop it"
                  .formatted(shard, table.name()));
        }
      }
    }
  }

  /** The newest sound checkpoint that has these tables, if its chain may grow. */
  private @Nullable Manifest baseIn(CheckpointStore store, CheckpointListing listing) {
    Manifest newest =
        listing.readable().stream()
            .filter(
                saved ->
                    !saved.kind().equals(Manifest.RESCUE)
                        && saved.shards().size() == state.placements().size())
            .filter(
                saved ->
                    saved.allTables()
                        || Set.copyOf(idsOf(saved.tables())).containsAll(idsOf(tables)))
            .reduce((older, newer) -> newer)
            .orElse(null);
    try {
      return newest != null && store.chain(newest.name()).links().size() < MAX_CHAIN
          ? newest
          : null;
    } catch (Refusal damaged) {
      host.warn("Saving in full, as " + damaged.getMessage());
      return null;
    }
  }

  private void planned(Plan plan) {
    if (plan.done() != null) {
      finish(plan.done());
    } else {
      order(WorkOrder.Kind.PREPARE, null, prepared -> stopSteps(plan));
    }
  }

  private void stopSteps(Plan plan) {
    if (state.groups().stream().anyMatch(group -> group.def().isSyncIn(namespace))) {
      order(
          WorkOrder.Kind.STOP_STEPS, null, steps -> write(plan, CutSteps.merge(steps, Math::max)));
    } else {
      write(plan, Map.of());
    }
  }

  private void write(Plan plan, Map<Integer, Long> agreed) {
    var save =
        new WorkOrder.Save(
            idsOf(tables),
            plan.base() == null ? null : plan.base().name(),
            agreed,
            request.lastChance());
    order(
        WorkOrder.Kind.WRITE,
        save,
        reached -> {
          if (CutSteps.ranAhead(reached, agreed)) {
            abandon(ErrorCode.RETRY.refusal("a sync group went on before every shard was cut"));
            return;
          }
          // The alarms come first, as a successor that finds the checkpoint would know nothing of
          // them.
          List<CompletableFuture<Void>> alarms = new ArrayList<>();
          Manifest.Training training = training(reached, warning -> alarms.add(alarm(warning)));
          await(
              CompletableFuture.allOf(alarms.toArray(CompletableFuture<?>[]::new)),
              raised ->
                  await(
                      onStore(store -> publish(store, plan, training)),
                      this::finish,
                      this::abandon));
        });
  }

  /**
   * Queues are as they were before the cut, so a restore may repeat a split but never skips one.
   */
  private Manifest.Training training(List<Map<Integer, Long>> reached, Consumer<String> warnings) {
    Map<String, Long> steps = new TreeMap<>(CheckpointNotes.restoredSteps(state, namespace));
    List<TornStep> torn = new ArrayList<>(TornSteps.of(state.notes(), tables));
    Map<Integer, Long> highest = CutSteps.merge(reached, Math::max);
    CutSteps.merge(reached, Math::min)
        .forEach(
            (id, step) -> {
              Group group = state.group(id) != null ? state.group(id) : host.state().group(id);
              if (group != null && group.def().isSyncIn(namespace)) {
                steps.put(group.def().name(), step);
                if (!step.equals(highest.get(id))) {
                  torn.add(new TornStep(group.def().name(), step, group.tables()));
                  warnings.accept(
                      "group '%s'%s has stopped within step %d: the checkpoint has that step in some shards only"
                          .formatted(group.def().name(), Namespaces.suffix(namespace), step));
                }
              }
            });
    return new Manifest.Training(
        steps,
        state.queues().stream()
            .filter(queue -> queue.namespace().equals(namespace))
            .map(SaveAttempt::saved)
            .toList(),
        torn.isEmpty() ? null : torn);
  }

  private static Manifest.SavedQueue saved(DataQueueState queue) {
    return new Manifest.SavedQueue(
        queue.group(),
        queue.name(),
        queue.source(),
        queue.splits(),
        queue.epochs(),
        queue.next(),
        queue.open().stream().map(DataQueueState.Lease::ticket).toList());
  }

  /** Runs on a file thread. */
  private Manifest publish(CheckpointStore store, Plan plan, Manifest.Training training) {
    List<Manifest.Part> parts = store.collectParts(token, state.placements().size());
    Manifest base = plan.base();
    boolean buildsOnBase =
        parts.stream().flatMap(part -> part.tables().stream()).anyMatch(TableMark::changesOnly);
    Manifest manifest =
        new Manifest(
            Manifest.Versions.CURRENT,
            request.requestId(),
            Objects.requireNonNullElse(request.name(), automaticName(plan.sequence())),
            request.name() == null ? Manifest.AUTOMATIC : Manifest.NAMED,
            plan.sequence(),
            host.nowMillis(),
            base != null && buildsOnBase ? new Manifest.Base(base.name(), base.id()) : null,
            request.tables().isEmpty(),
            request.blob(),
            tables.stream().map(TableDef::withoutNamespace).toList(),
            training,
            parts,
            host.clusterId());
    // A cluster that was paused during the save may have lost the store to another.
    host.claimStore();
    store.publish(token, manifest);
    return manifest;
  }

  /** {@code next} gets the steps that the shards report. */
  private void order(
      WorkOrder.Kind kind, WorkOrder.@Nullable Save save, Consumer<List<Map<Integer, Long>>> next) {
    await(
        round(kind, primaries, save, null),
        results -> next.accept(stepsIn(results)),
        this::abandon);
  }

  /** A server that does not hear of this gives up by itself, when the attempt is ended. */
  private void abandon(Refusal why) {
    // A successor discards this attempt's files, which looks like any other fault of the store.
    boolean superseded = CheckpointNotes.attempt(host.state().notes()).token() != token;
    Refusal refusal = superseded ? ErrorCode.RETRY.refusal(why.getMessage()) : why;
    CompletableFuture<Boolean> discarded =
        round(WorkOrder.Kind.CANCEL, primaries, null, null)
            .applyToEither(host.after(CANCEL_MILLIS).thenApply(late -> Map.of()), cancelled -> true)
            .exceptionally(unheard -> true)
            .thenCompose(cancelled -> host.runOnStore(() -> host.store(namespace).discard(token)));
    await(discarded, done -> fail(refusal), failure -> fail(refusal));
    after(DISCARD_MILLIS, () -> fail(refusal));
  }

  private static List<Integer> idsOf(List<TableDef> some) {
    return some.stream().map(TableDef::id).toList();
  }

  private static String automaticName(long sequence) {
    return String.format(Locale.ROOT, "auto-%06d", sequence);
  }
}
