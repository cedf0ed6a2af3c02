package io.psnode.shards.table;

/**
 * A step of a sync group. A table knows the last that pushed to it, so that a trainer that repeats
 * a half-applied step can tell whether the table's step count already includes it, and so that an
 * export does not split a step.
 *
 * @param group the group's id, which is never 0
 */
public record SyncStep(int group, long number) {
  public static final SyncStep NONE = new SyncStep(0, 0);
}
