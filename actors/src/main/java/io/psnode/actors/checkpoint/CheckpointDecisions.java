package io.psnode.actors.checkpoint;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.actors.control.NodeContext;
import io.psnode.actors.rpc.RpcRouter.Access;
import io.psnode.actors.rpc.RpcRouter.Place;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.checkpoint.Manifest;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.DataQueueState;
import io.psnode.transport.Json;
import io.psnode.transport.Status;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletionStage;
import java.util.function.BiConsumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The changes to the cluster's state that saves and restores ask the coordinator to commit. The
 * coordinator may run on a node without the checkpoint folder, so it is only told results. Every
 * change is idempotent.
 */
final class CheckpointDecisions {
  private static final String BEGIN = "checkpoint.decide.begin";
  private static final String SAVED = "checkpoint.decide.saved";
  private static final String RESTORED = "checkpoint.decide.restored";
  private static final String PASSED_OVER = "checkpoint.decide.passed_over";
  private static final String ALARM = "checkpoint.decide.alarm";

  // Keys in ClusterState.notes.
  private static final String ATTEMPT = "checkpoint.attempt";
  private static final String LATEST = "checkpoint.latest";
  private static final String LATEST_IS_EMPTY = "checkpoint.latest_is_empty";
  private static final String LAST_RESTORE = "checkpoint.restored";
  private static final String STEPS = "checkpoint.steps";
  private static final String DAMAGED = "checkpoint.damaged";
  private static final String PROBLEM = "checkpoint.problem";

  /** Supersedes any earlier attempt, and replaces its staged tables with these. */
  record Begin(long attempt, List<TableDef> tables) {}

  /** {@code stagedIds} are in the order of the request's tables. */
  record Begun(long version, List<Integer> stagedIds) {}

  /** {@code latest} is absent if a new cluster would not restore this checkpoint. */
  record Saved(Status.@Nullable Checkpoint latest, boolean empty, String event) {}

  /** {@code training} is absent unless all tables were restored. */
  record Restored(
      long attempt, LastRestore request, Manifest.@Nullable Training training, Saved outcome) {}

  record LastRestore(long requestId, String name) {}

  /** {@code blocksStart} says that this is why a new cluster is not ready. */
  record Alarm(String event, boolean blocksStart) {}

  /** The checkpoints that a new cluster found damaged before the one that it started from. */
  record Damaged(List<Long> ids) {}

  private final NodeContext node;

  CheckpointDecisions(NodeContext node) {
    this.node = node;
    serve(BEGIN, Begin.class, CheckpointDecisions::begin);
    serve(SAVED, Saved.class, CheckpointDecisions::saved);
    serve(RESTORED, Restored.class, CheckpointDecisions::restored);
    serve(PASSED_OVER, Damaged.class, (draft, damaged) -> putNote(draft, DAMAGED, damaged));
    serve(ALARM, Alarm.class, CheckpointDecisions::alarm);
  }

  /** Returns once a majority has agreed, and this node has heard all that was decided before. */
  Begun begin(long attempt, List<TableDef> tables) {
    Begun begun = ask(BEGIN, new Begin(attempt, tables));
    Blocking.retrying(
        Blocking.CALL_TIMEOUT, Duration.ofMillis(5), () -> requireVersion(node, begun.version()));
    return begun;
  }

  static ClusterState requireVersion(NodeContext node, long version) {
    if (node.state().version() < version) {
      throw ErrorCode.RETRY.refusal("it has not heard from the coordinator");
    }
    return node.state();
  }

  void saved(Saved saved) {
    ask(SAVED, saved);
  }

  /** Swaps the staged tables in, and returns the version that shows them. */
  long restored(Restored restored) {
    return ask(RESTORED, restored).version();
  }

  void alarm(String event, boolean blocksStart) {
    ask(ALARM, new Alarm(event, blocksStart));
  }

  void passedOver(List<Long> ids) {
    ask(PASSED_OVER, new Damaged(List.copyOf(ids)));
  }

  static List<Long> damaged(ClusterState state) {
    Damaged damaged = note(state.notes(), DAMAGED, Damaged.class);
    return damaged == null ? List.of() : damaged.ids();
  }

  private Begun ask(String method, Object request) {
    return Blocking.result(
        node.rpc().callCoordinator(method, request, Begun.class, Blocking.CALL_TIMEOUT),
        "the coordinator");
  }

  static Status.@Nullable Checkpoint latest(ClusterState state) {
    return note(state.notes(), LATEST, Status.Checkpoint.class);
  }

  static boolean latestHasTables(ClusterState state) {
    return latest(state) != null && !Boolean.parseBoolean(state.notes().get(LATEST_IS_EMPTY));
  }

  /** Why a new cluster's last try to start failed. */
  static @Nullable String problem(ClusterState state) {
    return state.notes().get(PROBLEM);
  }

  static @Nullable LastRestore lastRestore(ClusterState state) {
    return note(state.notes(), LAST_RESTORE, LastRestore.class);
  }

  /** The steps of sync groups as they were restored, which hold until those groups train again. */
  static Map<String, Long> restoredSteps(ClusterState state) {
    Manifest.Training training = note(state.notes(), STEPS, Manifest.Training.class);
    return training == null ? Map.of() : training.groupSteps();
  }

  private static <T> @Nullable T note(Map<String, String> notes, String name, Class<T> type) {
    String json = notes.get(name);
    return json == null ? null : Json.read(type, json.getBytes(UTF_8));
  }

  private static void putNote(ClusterState.Draft draft, String name, Object value) {
    draft.notes.put(name, new String(Json.write(value), UTF_8));
  }

  private <T> void serve(String method, Class<T> type, BiConsumer<ClusterState.Draft, T> change) {
    Function<T, CompletionStage<?>> body =
        request ->
            node.decide(
                    draft -> {
                      change.accept(draft, request);
                      return draft.catalog.staged().stream().map(TableDef::id).toList();
                    })
                .thenApply(decided -> new Begun(decided.version(), decided.value()));
    node.rpc().serve(method, Access.NODES_ONLY, Place.ANY_NODE, type, body);
  }

  private static void begin(ClusterState.Draft draft, Begin begin) {
    draft.notes.put(ATTEMPT, Long.toString(begin.attempt()));
    if (!begin.tables().isEmpty() || !draft.catalog.staged().isEmpty()) {
      draft.catalog =
          draft.catalog.withStaged(
              begin.tables().stream().map(table -> table.withId(draft.takeId())).toList());
      if (draft.catalog.withStagedPublished().tables().size() > Limits.MAX_TABLES) {
        throw ErrorCode.INVALID.refusal(
            "a cluster holds at most " + Limits.MAX_TABLES + " tables; drop some first");
      }
    }
  }

  private static void saved(ClusterState.Draft draft, Saved saved) {
    if (saved.latest() != null) {
      putNote(draft, LATEST, saved.latest());
      draft.notes.put(LATEST_IS_EMPTY, Boolean.toString(saved.empty()));
    }
    if (!saved.event().isEmpty()) {
      draft.record(System.currentTimeMillis(), false, saved.event());
    }
  }

  private static void restored(ClusterState.Draft draft, Restored restored) {
    if (!Long.toString(restored.attempt()).equals(draft.notes.remove(ATTEMPT))) {
      throw ErrorCode.RETRY.refusal("another server took over");
    }
    int oldest =
        draft.catalog.staged().stream().mapToInt(TableDef::id).min().orElse(Integer.MAX_VALUE);
    if (draft.placements.stream().anyMatch(placement -> placement.lostBelowId() > oldest)) {
      throw ErrorCode.RETRY.refusal("a shard was lost meanwhile");
    }
    draft.catalog = draft.catalog.withStagedPublished();
    draft.ready = true;
    draft.notes.remove(PROBLEM);
    putNote(draft, LAST_RESTORE, restored.request());
    Manifest.Training training = restored.training();
    if (training != null) {
      // A sync group counts steps that the tables no longer have, so it must form again.
      draft.groups.removeIf(group -> group.def().sync());
      putNote(draft, STEPS, new Manifest.Training(training.groupSteps(), List.of()));
      draft.queues.clear();
      training.queues().forEach(saved -> draft.queues.add(queueOf(saved)));
    }
    saved(draft, restored.outcome());
  }

  private static DataQueueState queueOf(Manifest.SavedQueue saved) {
    List<DataQueueState.Lease> open =
        saved.open().stream().map(ticket -> new DataQueueState.Lease(ticket, 0)).toList();
    return new DataQueueState(
        saved.group(),
        0,
        saved.name(),
        saved.source(),
        saved.splits(),
        saved.epochs(),
        saved.next(),
        open);
  }

  private static void alarm(ClusterState.Draft draft, Alarm alarm) {
    if (!alarm.blocksStart() || !alarm.event().equals(draft.notes.put(PROBLEM, alarm.event()))) {
      draft.record(System.currentTimeMillis(), true, alarm.event());
    }
  }
}
