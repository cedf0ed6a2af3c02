package io.psnode.shards.groups;

import java.util.List;
import java.util.Map;

/**
 * A sync step that some shards of a checkpoint have, and others lack. Its fields are a stored
 * format.
 *
 * @param tables the ids of the tables that it went to, which only a strict group tells
 */
public record TornStep(String group, long step, List<Integer> tables) {
  /** Keeps the tables that are among the keys, under the ids that those map to. */
  public TornStep in(Map<Integer, Integer> newIds) {
    return new TornStep(
        group, step, tables.stream().filter(newIds::containsKey).map(newIds::get).toList());
  }
}
