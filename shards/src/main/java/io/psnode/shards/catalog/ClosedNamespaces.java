package io.psnode.shards.catalog;

import io.psnode.api.internal.ErrorCode;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.Notes;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * The namespaces that a new cluster could not bring back, as all their checkpoints are damaged.
 * They take no table and no save, or a job would start from nothing and take that for its model.
 */
public final class ClosedNamespaces {
  private static final String NOTE = "namespace.closed";

  // The whole state travels as one message.
  private static final int MAX_CHARS = 500;

  private ClosedNamespaces() {}

  public static void close(ClusterState.Draft draft, String namespace, String fault) {
    String text =
        "namespace '%s' is closed, as none of its checkpoints could be restored. Repair one and restore it, or drop the namespace: %s"
            .formatted(namespace, fault.substring(0, Math.min(fault.length(), MAX_CHARS)));
    draft.notes.put(Notes.nameIn(namespace, NOTE), text);
  }

  public static void open(ClusterState.Draft draft, String namespace) {
    draft.notes.remove(Notes.nameIn(namespace, NOTE));
  }

  public static Stream<String> names(Map<String, String> notes) {
    return Notes.namespacesWith(notes, NOTE);
  }

  /** One for each, with the remedy. */
  public static List<String> warnings(Map<String, String> notes) {
    return names(notes)
        .sorted()
        .map(name -> notes.getOrDefault(Notes.nameIn(name, NOTE), ""))
        .toList();
  }

  public static void requireOpen(Map<String, String> notes, String namespace) {
    String why = notes.get(Notes.nameIn(namespace, NOTE));
    if (why != null) {
      throw ErrorCode.CONFLICT.refusal(why);
    }
  }
}
