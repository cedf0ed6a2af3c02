package io.psnode.shards.groups;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.GroupDef;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.Notes;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The torn steps that restores have brought into live tables. A checkpoint keeps neither which
 * shards have such a step nor the weights from before it, so no job can complete it exactly.
 */
public final class TornSteps {
  private static final String NOTE = "groups.torn";

  private record Note(List<TornStep> steps) {}

  private TornSteps() {}

  /** Those of these tables. A restore gives a table a new id, so its step goes with the old one. */
  public static List<TornStep> of(Map<String, String> notes, List<TableDef> tables) {
    Note note = Notes.read(notes, NOTE, Note.class);
    return note == null ? List.of() : within(note.steps(), tables);
  }

  public static void add(ClusterState.Draft draft, List<TornStep> steps) {
    write(draft, Stream.concat(of(draft.notes, draft.catalog.tables()).stream(), steps.stream()));
  }

  /**
   * Call it before a group forms. Only a strict one promises the model of an undisturbed run; with
   * any other, its user has accepted the step as it is.
   */
  static void admit(ClusterState.Draft draft, GroupDef group) {
    List<TornStep> own =
        of(draft.notes, draft.catalog.tablesIn(group.namespace())).stream()
            .filter(torn -> torn.group().equals(group.name()))
            .toList();
    if (!own.isEmpty() && group.sync() && group.strict()) {
      throw ErrorCode.CONFLICT.refusal(
          ("the restored tables have step %d of group '%s' in some shards only, so the job cannot go on"
                  + " bit for bit. Restore an earlier checkpoint, or go on without strict")
              .formatted(own.get(0).step(), group.name()));
    }
    write(
        draft,
        of(draft.notes, draft.catalog.tables()).stream().filter(Predicate.not(own::contains)));
  }

  private static List<TornStep> within(List<TornStep> steps, List<TableDef> tables) {
    Map<Integer, Integer> same =
        tables.stream().collect(Collectors.toMap(TableDef::id, TableDef::id));
    return steps.stream()
        .map(torn -> torn.in(same))
        .filter(torn -> !torn.tables().isEmpty())
        .toList();
  }

  private static void write(ClusterState.Draft draft, Stream<TornStep> steps) {
    List<TornStep> kept = within(steps.toList(), draft.catalog.tables());
    if (kept.isEmpty()) {
      draft.notes.remove(NOTE);
    } else {
      Notes.write(draft, NOTE, new Note(kept));
    }
  }
}
