package io.psnode.shards.replica;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Where one shard lives, as the coordinator decided.
 *
 * @param epoch grows whenever the primary changes, or an in-sync copy restarts
 * @param inSync the primary and then its backups: the copies that hold every acknowledged write
 * @param learners copies that are being built, or are catching up
 * @param away nodes that were in sync, the latest first. They keep their rows, and catch up from
 *     them as learners when they return
 * @param restarts the in-sync copies that have restarted. No copy serves until the coordinator has
 *     chosen among them
 * @param retiring a node whose copy goes once enough others are in sync; 0 for none
 * @param firstEpoch the epoch in which the shard last started empty. Older rows are void
 * @param rollbackEpoch clients have been told that writes of earlier epochs may be lost
 * @param lostBelowId tables and groups with a lower id lost their share of this shard
 */
public record Placement(
    int epoch,
    List<Copy> inSync,
    List<Copy> learners,
    List<Long> away,
    List<Restart> restarts,
    long retiring,
    int firstEpoch,
    int rollbackEpoch,
    int lostBelowId) {
  public static final Placement NOWHERE =
      new Placement(0, List.of(), List.of(), List.of(), List.of(), 0, 0, 0, 0);

  public @Nullable Copy primary() {
    return inSync.isEmpty() ? null : inSync.get(0);
  }

  public List<Copy> backups() {
    return inSync.isEmpty() ? inSync : inSync.subList(1, inSync.size());
  }

  public boolean ledBy(long node) {
    return !inSync.isEmpty() && inSync.get(0).node() == node;
  }

  /** In-sync copies and learners. */
  public List<Copy> copies() {
    return learners.isEmpty() ? inSync : joined(inSync, learners);
  }

  /** The node's in-sync copy or learner. */
  public @Nullable Copy copyOn(long node) {
    Copy copy = on(node, inSync);
    return copy != null ? copy : on(node, learners);
  }

  /** Whether the node must keep whatever rows of this shard it has. */
  public boolean keptOn(long node) {
    return copyOn(node) != null || away.contains(node);
  }

  public @Nullable Restart restartOf(long node) {
    return restarts.stream().filter(restart -> restart.node() == node).findAny().orElse(null);
  }

  /** Whether every in-sync copy has found its files damaged. Only an operator can go on from it. */
  public boolean unreadable() {
    return !restarts.isEmpty()
        && restarts.size() == inSync.size()
        && restarts.stream().allMatch(restart -> restart.index() == Restart.UNREADABLE);
  }

  /** Empty copies are level with each other, so all of them start in sync. */
  public Placement startingEmptyOn(List<Copy> copies) {
    return new Placement(
        epoch + 1,
        List.copyOf(copies),
        List.of(),
        List.of(),
        List.of(),
        0,
        epoch + 1,
        epoch + 1,
        lostBelowId);
  }

  /** Gives up every row that the shard had. */
  public Placement lostBelow(int id) {
    return new Placement(
        epoch + 1, List.of(), List.of(), List.of(), List.of(), 0, epoch + 1, epoch + 1, id);
  }

  /** Takes a backup or a learner out of the replication. A backup is then away. */
  public Placement without(Copy copy) {
    if (copy.equals(primary())) {
      throw new IllegalArgumentException("the primary cannot be dropped: " + this);
    }
    return new Placement(
        epoch,
        except(inSync, copy::equals),
        except(learners, copy::equals),
        inSync.contains(copy) ? joined(List.of(copy.node()), away) : away,
        except(restarts, restart -> restart.node() == copy.node()),
        retiring == copy.node() ? 0 : retiring,
        firstEpoch,
        rollbackEpoch,
        lostBelowId);
  }

  /** Lets a node that is away delete its rows. */
  public Placement releasing(long node) {
    return with(epoch, inSync, learners, except(away, other -> other == node), restarts);
  }

  /** Makes an in-sync copy the primary. Learners start over, as they followed the old one. */
  public Placement promoting(Copy copy) {
    if (!inSync.contains(copy)) {
      throw new IllegalArgumentException(copy + " is not in sync in " + this);
    }
    List<Copy> reordered = joined(List.of(copy), except(inSync, copy::equals));
    return with(epoch + 1, reordered, List.of(), away, restarts);
  }

  /** The same primary under a later epoch. Learners start over. */
  public Placement skippingEpochs(int epochs) {
    return with(epoch + epochs, inSync, List.of(), away, restarts);
  }

  /** A new epoch, before which writes may have been lost. Learners start over. */
  public Placement rolledBack() {
    return new Placement(
        epoch + 1, inSync, List.of(), away, restarts, retiring, firstEpoch, epoch + 1, lostBelowId);
  }

  /** Adds a restart, or replaces that of the same node. */
  public Placement withRestart(Restart restart) {
    List<Restart> others = except(restarts, other -> other.node() == restart.node());
    return with(epoch, inSync, learners, away, joined(others, List.of(restart)));
  }

  public Placement withoutRestarts() {
    return with(epoch, inSync, learners, away, List.of());
  }

  /** Leaves only these copies, each of which must first say how much it holds. */
  public Placement fallingBackOn(List<Copy> copies) {
    List<Restart> stale =
        copies.stream()
            .map(copy -> new Restart(copy.node(), Restart.Trust.STALE, Restart.LOADING))
            .toList();
    return with(epoch + 1, List.copyOf(copies), List.of(), List.of(), stale).withRetiring(0);
  }

  public Placement withLearner(Copy learner) {
    return with(epoch, inSync, joined(learners, List.of(learner)), away, restarts);
  }

  public Placement withCaughtUp(Copy learner) {
    List<Copy> others = except(learners, learner::equals);
    return with(epoch, joined(inSync, List.of(learner)), others, away, restarts)
        .releasing(learner.node());
  }

  public Placement withRetiring(long node) {
    return new Placement(
        epoch, inSync, learners, away, restarts, node, firstEpoch, rollbackEpoch, lostBelowId);
  }

  private Placement with(
      int newEpoch,
      List<Copy> newInSync,
      List<Copy> newLearners,
      List<Long> newAway,
      List<Restart> newRestarts) {
    return new Placement(
        newEpoch,
        newInSync,
        newLearners,
        newAway,
        newRestarts,
        retiring,
        firstEpoch,
        rollbackEpoch,
        lostBelowId);
  }

  private static @Nullable Copy on(long node, List<Copy> copies) {
    for (int i = 0; i < copies.size(); i++) {
      if (copies.get(i).node() == node) {
        return copies.get(i);
      }
    }
    return null;
  }

  private static <T> List<T> joined(List<T> first, List<T> second) {
    List<T> both = new ArrayList<>(first);
    both.addAll(second);
    return List.copyOf(both);
  }

  private static <T> List<T> except(List<T> all, Predicate<T> unwanted) {
    return all.stream().filter(unwanted.negate()).toList();
  }
}
