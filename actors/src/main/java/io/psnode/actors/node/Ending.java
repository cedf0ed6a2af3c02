package io.psnode.actors.node;

/** Why a node is no longer running. */
public record Ending(Cause cause, String message) {
  public enum Cause {
    /** It was asked to stop, and lost nothing by it. */
    STOPPED,
    /** It was refused, or its time to join ran out. */
    NOT_JOINED,
    /** Its data folder is a copy of a running node's. */
    WRONG_FOLDER,
    /** Another cluster takes the place of its empty one. {@link Node#startAnew} should follow. */
    SUPERSEDED,
    /** Anything else. */
    FAILED
  }
}
