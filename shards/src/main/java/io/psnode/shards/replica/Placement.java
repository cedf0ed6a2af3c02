package io.psnode.shards.replica;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Where one shard lives, as the coordinator decided.
 *
 * @param epoch grows whenever the primary changes
 * @param inSync the primary and then its backups: the copies that hold every acknowledged write
 * @param learners copies that are still being built
 * @param retiring a node whose copy goes once enough others are in sync; 0 for none
 * @param lostBelowId tables and groups with a lower id lost their share of this shard
 */
public record Placement(
    int epoch, List<Copy> inSync, List<Copy> learners, long retiring, int lostBelowId) {
  public static final Placement NOWHERE = new Placement(0, List.of(), List.of(), 0, 0);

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

  public @Nullable Copy copyOn(long node) {
    Copy copy = on(node, inSync);
    return copy != null ? copy : on(node, learners);
  }

  /** Drops a backup or a learner. */
  public Placement without(Copy copy) {
    if (copy.equals(primary())) {
      throw new IllegalArgumentException("the primary cannot be dropped: " + this);
    }
    return new Placement(
        epoch,
        except(inSync, copy),
        except(learners, copy),
        retiring == copy.node() ? 0 : retiring,
        lostBelowId);
  }

  /** Makes a backup the primary. Learners start over, as they followed the old one. */
  public Placement promoting(Copy backup) {
    if (!backups().contains(backup)) {
      throw new IllegalArgumentException(backup + " is no backup in " + this);
    }
    return new Placement(
        epoch + 1,
        joined(List.of(backup), except(inSync, backup)),
        List.of(),
        retiring,
        lostBelowId);
  }

  /** The same primary under a new epoch. Learners start over. */
  public Placement restarted() {
    return new Placement(epoch + 1, inSync, List.of(), retiring, lostBelowId);
  }

  public Placement withLearner(Copy learner) {
    return new Placement(epoch, inSync, joined(learners, List.of(learner)), retiring, lostBelowId);
  }

  public Placement withCaughtUp(Copy learner) {
    return new Placement(
        epoch, joined(inSync, List.of(learner)), except(learners, learner), retiring, lostBelowId);
  }

  public Placement withRetiring(long node) {
    return new Placement(epoch, inSync, learners, node, lostBelowId);
  }

  private static @Nullable Copy on(long node, List<Copy> copies) {
    for (int i = 0; i < copies.size(); i++) {
      if (copies.get(i).node() == node) {
        return copies.get(i);
      }
    }
    return null;
  }

  private static List<Copy> joined(List<Copy> first, List<Copy> second) {
    List<Copy> both = new ArrayList<>(first);
    both.addAll(second);
    return List.copyOf(both);
  }

  private static List<Copy> except(List<Copy> copies, Copy unwanted) {
    return copies.stream().filter(copy -> !copy.equals(unwanted)).toList();
  }
}
