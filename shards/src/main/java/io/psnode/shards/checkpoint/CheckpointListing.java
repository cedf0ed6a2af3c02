package io.psnode.shards.checkpoint;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import java.util.Comparator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What a store of checkpoints holds.
 *
 * @param readable oldest first
 * @param unreadable what is wrong with each of the others
 */
public record CheckpointListing(List<Manifest> readable, List<Refusal> unreadable) {
  static final Comparator<Manifest> OLDEST_FIRST =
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

  /** The checkpoint that a request has made, if any has. */
  public @Nullable Manifest withId(long id) {
    return readable.stream().filter(saved -> saved.id() == id).findAny().orElse(null);
  }
}
