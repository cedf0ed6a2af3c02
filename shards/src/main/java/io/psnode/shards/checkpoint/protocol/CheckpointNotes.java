package io.psnode.shards.checkpoint.protocol;

import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.catalog.ClosedNamespaces;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.state.Catalog;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.DataQueueState;
import io.psnode.shards.state.Notes;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What checkpoints keep among the notes of the cluster's state. Only decisions write them. */
public final class CheckpointNotes {
  static final String ATTEMPT = "checkpoint.attempt";
  static final String LATEST = "checkpoint.latest";
  static final String OUTCOMES = "checkpoint.restores";
  static final String PENDING = "checkpoint.pending";
  static final String STEPS = "checkpoint.steps";
  static final String DAMAGED = "checkpoint.damaged";
  static final String PROBLEM = "checkpoint.problem";

  /**
   * The one save or restore that may go on. It fences all earlier ones.
   *
   * @param number grows with each attempt
   * @param token chosen by its leader; 0 once it is over
   */
  public record CurrentAttempt(long number, long token) {}

  /** The checkpoint that a new cluster would restore. {@code empty} if it has no tables. */
  public record Latest(String name, long createdMillis, boolean empty) {
    /** Null if a new cluster would not restore this one. */
    public static @Nullable Latest of(Manifest saved) {
      return saved.resumable()
          ? new Latest(saved.name(), saved.createdMillis(), saved.tables().isEmpty())
          : null;
    }
  }

  /**
   * How a request that changes tables ended, for good: a restore, a clone, or a namespace's drop.
   *
   * @param code 0 if it was done, or else the number of an {@link ErrorCode}
   * @param text a restored checkpoint's name, or the refusal's message
   */
  public record RestoreOutcome(long requestId, int code, String text) {}

  /** A restore that has freed the old tables, so that it can only go forward. */
  public record PendingRestore(RestoreRequest request, WorkOrder.Source source) {}

  record Outcomes(List<RestoreOutcome> newestFirst) {}

  record Damaged(List<Long> ids) {}

  private CheckpointNotes() {}

  public static CurrentAttempt attempt(Map<String, String> notes) {
    return Objects.requireNonNullElse(
        Notes.read(notes, ATTEMPT, CurrentAttempt.class), new CurrentAttempt(0, 0));
  }

  public static @Nullable Latest latest(ClusterState state, String namespace) {
    return Notes.read(state.notes(), Notes.nameIn(namespace, LATEST), Latest.class);
  }

  /**
   * In order, the namespaces that have a table, a group, a queue or a latest checkpoint, or are
   * closed.
   */
  public static List<String> namespaces(ClusterState state) {
    return Stream.of(
            state.catalog().tables().stream().map(TableDef::namespace),
            state.groups().stream().map(group -> group.def().namespace()),
            state.queues().stream().map(DataQueueState::namespace),
            ClosedNamespaces.names(state.notes()),
            Notes.namespacesWith(state.notes(), LATEST))
        .flatMap(names -> names)
        .distinct()
        .sorted()
        .toList();
  }

  static List<RestoreOutcome> outcomes(Map<String, String> notes) {
    Outcomes outcomes = Notes.read(notes, OUTCOMES, Outcomes.class);
    return outcomes == null ? List.of() : outcomes.newestFirst();
  }

  public static @Nullable RestoreOutcome outcome(Map<String, String> notes, long requestId) {
    return outcomes(notes).stream()
        .filter(each -> each.requestId() == requestId)
        .findAny()
        .orElse(null);
  }

  public static @Nullable PendingRestore pending(ClusterState state) {
    return pending(state.catalog(), state.notes());
  }

  /** A user who drops all the freed tables has called the restore off. */
  static @Nullable PendingRestore pending(Catalog catalog, Map<String, String> notes) {
    return catalog.freed().isEmpty() ? null : Notes.read(notes, PENDING, PendingRestore.class);
  }

  /** The steps of sync groups as they were restored, which hold until those groups train again. */
  public static Map<String, Long> restoredSteps(ClusterState state, String namespace) {
    Manifest.Training training =
        Notes.read(state.notes(), Notes.nameIn(namespace, STEPS), Manifest.Training.class);
    return training == null ? Map.of() : training.groupSteps();
  }

  /** The checkpoints that a new cluster tried in vain before the one that it started from. */
  public static List<Long> damaged(ClusterState state, String namespace) {
    Damaged damaged = Notes.read(state.notes(), Notes.nameIn(namespace, DAMAGED), Damaged.class);
    return damaged == null ? List.of() : damaged.ids();
  }

  /** The restore that a new cluster, or the freed tables, wait for, and what holds it up. */
  public static String awaitedRestore(ClusterState state) {
    PendingRestore pending = pending(state);
    String problem = state.notes().get(PROBLEM);
    return "the restore of "
        + (pending == null
            ? "the latest checkpoint"
            : "checkpoint "
                + pending.source().name()
                + Namespaces.suffix(pending.request().namespace()))
        + (problem == null ? "" : " (" + problem + ")");
  }
}
