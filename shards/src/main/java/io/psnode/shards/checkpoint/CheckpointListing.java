package io.psnode.shards.checkpoint;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.checkpoint.format.Manifest;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What a store of checkpoints holds.
 *
 * @param readable oldest first
 * @param unreadable what is wrong with each of the others
 */
public record CheckpointListing(List<Manifest> readable, List<Refusal> unreadable) {
  public static final Comparator<Manifest> OLDEST_FIRST =
      Comparator.comparingLong(Manifest::sequence).thenComparingLong(Manifest::createdMillis);

  /** Those that a new cluster would try, newest first. */
  public List<Manifest> resumable() {
    requireNoTransientFault();
    return readable.stream().filter(Manifest::resumable).sorted(OLDEST_FIRST.reversed()).toList();
  }

  /** The newest of those, leaving out the ones with these ids. */
  public Manifest latest(List<Long> damaged) {
    return resumable().stream()
        .filter(saved -> !damaged.contains(saved.id()))
        .findFirst()
        .orElseThrow(
            () -> ErrorCode.NOT_FOUND.refusal("there is no checkpoint of all tables" + describe()));
  }

  /**
   * Throws any fault other than damage, since a manifest that is unreadable for the moment may be
   * the one looked for.
   */
  void requireNoTransientFault() {
    for (Refusal fault : unreadable) {
      if (!fault.isDamage()) {
        throw fault;
      }
    }
  }

  /** The folder of an increment's base, which may have been renamed or copied. */
  String nameOf(Manifest.Base base) {
    List<String> names =
        readable.stream().filter(saved -> saved.id() == base.id()).map(Manifest::name).toList();
    return names.isEmpty() || names.contains(base.name()) ? base.name() : names.get(0);
  }

  String describe() {
    List<String> names = readable.stream().map(Manifest::name).toList();
    return (names.isEmpty()
            ? ""
            : "; the newest are " + names.subList(Math.max(0, names.size() - 10), names.size()))
        + (unreadable.isEmpty() ? "" : "; " + unreadable.get(0).getMessage());
  }

  /**
   * What a start from {@code restored}, or from nothing, leaves out: the tables whose newest state
   * is in a later checkpoint of picked tables, by its name, newest first.
   */
  public Map<String, List<String>> newerTablesThan(@Nullable Manifest restored) {
    Map<String, List<String>> newer = new LinkedHashMap<>();
    Set<String> seen = new HashSet<>();
    for (Manifest saved : readable.stream().sorted(OLDEST_FIRST.reversed()).toList()) {
      if (!saved.allTables() && (restored == null || OLDEST_FIRST.compare(saved, restored) > 0)) {
        for (TableDef table : saved.tables()) {
          if (seen.add(table.name())) {
            newer.computeIfAbsent(saved.name(), first -> new ArrayList<>()).add(table.name());
          }
        }
      }
    }
    return newer;
  }

  /** The checkpoint that a request has made, if any has. */
  public @Nullable Manifest withId(long id) {
    return readable.stream().filter(saved -> saved.id() == id).findAny().orElse(null);
  }
}
