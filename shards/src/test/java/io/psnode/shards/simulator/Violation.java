package io.psnode.shards.simulator;

/** A broken promise. */
final class Violation extends AssertionError {
  enum Rule {
    /** Every in-sync copy holds every acknowledged write. */
    NO_WRITE_LOST,
    /** No copy applies a write twice, nor one that was refused. */
    NO_WRITE_DOUBLED,
    /** A primary acknowledges no write that it took after its successor began to serve. */
    ONE_PRIMARY,
    /** A pull returns every write that was acknowledged before it began. */
    NO_STALE_READ,
    /** In-sync copies that have applied equally many operations are identical. */
    COPIES_AGREE,
    /** Committed states of one version are identical, and later ones keep every decision. */
    ONE_HISTORY,
    /**
     * A shard is rolled back or given up only if no in-sync disk survives, and then calls say so.
     */
    HONEST_LOSS,
    /** A sync group's weights are those of a local computation. */
    SYNC_EXACT,
    /** A checkpoint holds every write that was acknowledged before it was asked for. */
    CHECKPOINT_COMPLETE,
    /** A restore gives all its tables exactly the checkpoint's rows, at once, and only once. */
    RESTORE_ALL_OR_NOTHING,
    /** A restore that was refused has changed no table, and never will. */
    REFUSED_RESTORE_CHANGES_NOTHING,
    /**
     * A reader that applies a change stream ends equal to the table, and restarts only for cause.
     */
    STREAM_EXACT,
    /** A clone shows one instant, appears whole and once, and never appears after a refusal. */
    CLONE_ALL_OR_NOTHING,
    /** A request is answered once, and with nothing that its sender could not expect. */
    PROPER_ANSWERS,
    /** After healing all work ends, copies are whole and balanced, and no memory is left over. */
    PROGRESS
  }

  Violation(Rule rule, String what) {
    super(rule + ": " + what);
  }
}
