package io.psnode.shards.replica;

/**
 * What a shard asks of the coordinator. It is repeated until the placement shows the change.
 *
 * @param copy the copy that the report is about
 * @param index for LOADED, the copy's last operation
 * @param trouble the reason, for people to read
 */
public record CopyReport(Kind kind, int shard, int epoch, Copy copy, long index, String trouble) {
  public enum Kind {
    /** From the primary: this learner holds every acknowledged write, and can count as in sync. */
    CAUGHT_UP,
    /** From the primary: this follower holds writes up, and should be dropped. */
    FAILED,
    /** From the primary: this backup does not answer. The fault may be at either end. */
    SILENT,
    /** From the primary: this learner holds acknowledged writes that the shard has lost. */
    LOST_WRITES,
    /** From the copy itself: another should take its place. */
    DAMAGED,
    /** From a restarted copy: its log is replayed. */
    LOADED,
    /** From a restarted copy: its files are damaged. */
    UNREADABLE
  }

  public CopyReport(Kind kind, int shard, int epoch, Copy copy, String trouble) {
    this(kind, shard, epoch, copy, 0, trouble);
  }
}
