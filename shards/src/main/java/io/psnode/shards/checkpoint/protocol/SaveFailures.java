package io.psnode.shards.checkpoint.protocol;

import io.psnode.api.internal.Namespaces;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.Notes;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The failed saves that no success has followed, as a note of the cluster's state. */
public record SaveFailures(List<Failure> newestFirst) {
  private static final String NOTE = "checkpoint.failures";

  // The whole state travels as one message, and a full store fails every namespace's save.
  private static final int MAX_KEPT = 8;
  private static final int MAX_CHARS = 1_000;

  /**
   * A failed save.
   *
   * @param namespace null if the store takes no save at all
   * @param picked whether only saves of picked tables have failed, so that any save makes up for it
   */
  public record Failure(@Nullable String namespace, boolean picked, long timeMillis, String text) {}

  /** Leaves out those that no save can follow, since their namespace or the store is gone. */
  public static List<Failure> of(ClusterState state) {
    return read(state.notes()).stream()
        .filter(failure -> state.policy().checkpoints())
        .filter(
            failure ->
                failure.namespace() == null
                    || failure.namespace().equals(Namespaces.DEFAULT)
                    || CheckpointNotes.namespaces(state).contains(failure.namespace()))
        .toList();
  }

  static void add(
      ClusterState.Draft draft,
      @Nullable String namespace,
      boolean picked,
      long millis,
      String text) {
    Failure failure =
        new Failure(
            namespace,
            picked && !lacksWholeSave(draft, namespace),
            millis,
            text.substring(0, Math.min(text.length(), MAX_CHARS)));
    write(draft, Stream.concat(Stream.of(failure), ofOthers(draft, namespace)));
  }

  /** A small table may fit a store that has no room for the model. */
  static void clear(ClusterState.Draft draft, String namespace, boolean allTables) {
    if (allTables || !lacksWholeSave(draft, namespace)) {
      write(draft, ofOthers(draft, namespace));
    }
  }

  private static boolean lacksWholeSave(ClusterState.Draft draft, @Nullable String namespace) {
    return read(draft.notes).stream()
        .anyMatch(
            failure ->
                !failure.picked() && namespace != null && namespace.equals(failure.namespace()));
  }

  private static Stream<Failure> ofOthers(ClusterState.Draft draft, @Nullable String namespace) {
    return read(draft.notes).stream()
        .filter(failure -> failure.namespace() != null && !failure.namespace().equals(namespace));
  }

  private static List<Failure> read(Map<String, String> notes) {
    SaveFailures failures = Notes.read(notes, NOTE, SaveFailures.class);
    return failures == null ? List.of() : failures.newestFirst();
  }

  private static void write(ClusterState.Draft draft, Stream<Failure> failures) {
    List<Failure> kept = failures.limit(MAX_KEPT).toList();
    if (kept.isEmpty()) {
      draft.notes.remove(NOTE);
    } else {
      Notes.write(draft, NOTE, new SaveFailures(kept));
    }
  }
}
