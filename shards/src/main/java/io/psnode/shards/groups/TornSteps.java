package io.psnode.shards.groups;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.GroupDef;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.Notes;
import java.util.Map;
import java.util.TreeMap;

/**
 * The sync steps that a restored checkpoint has in some shards only. A checkpoint keeps neither
 * which shards those are nor the weights from before the step, so no job can repeat it exactly.
 */
public final class TornSteps {
  private static final String NOTE = "groups.torn";

  private record Note(Map<String, Long> stepsByGroup) {}

  private TornSteps() {}

  /** The torn step of each group that has not formed again since the restore. */
  public static Map<String, Long> in(Map<String, String> notes, String namespace) {
    Note note = Notes.read(notes, Notes.nameIn(namespace, NOTE), Note.class);
    return note == null ? Map.of() : note.stepsByGroup();
  }

  public static void set(ClusterState.Draft draft, String namespace, Map<String, Long> steps) {
    if (steps.isEmpty()) {
      draft.notes.remove(Notes.nameIn(namespace, NOTE));
    } else {
      Notes.write(draft, Notes.nameIn(namespace, NOTE), new Note(steps));
    }
  }

  /** Call it before a group forms. Only a strict one promises the model of an undisturbed run. */
  static void admit(ClusterState.Draft draft, GroupDef group) {
    Map<String, Long> steps = new TreeMap<>(in(draft.notes, group.namespace()));
    Long torn = steps.remove(group.name());
    if (torn != null && group.sync() && group.strict() && group.firstStep() >= torn) {
      throw ErrorCode.CONFLICT.refusal(
          ("the restored checkpoint has step %d of group '%s' in some shards only, so the job cannot go on"
                  + " bit for bit. Restore an earlier checkpoint, or go on without strict")
              .formatted(torn, group.name()));
    }
    set(draft, group.namespace(), steps);
  }
}
