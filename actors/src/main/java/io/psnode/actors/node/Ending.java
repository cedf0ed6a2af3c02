package io.psnode.actors.node;

/** Why a node is no longer running. */
public record Ending(Cause cause, String message) {
  public enum Cause {
    /** It was asked to stop, and lost nothing by it. */
    STOPPED,
    /** It was refused, or its time to join ran out. */
    NOT_JOINED,
    /** The split brain resolver, or a successor on its address, downed it. */
    REMOVED,
    /** Anything else. */
    FAILED
  }
}
