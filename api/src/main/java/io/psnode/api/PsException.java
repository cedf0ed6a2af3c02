package io.psnode.api;

import java.util.List;
import java.util.Map;

/**
 * A failed call. The nested subclasses name the causes that a caller can act on; any other cause is
 * a plain {@code PsException}.
 */
public class PsException extends RuntimeException {
  private final Outcome outcome;

  public PsException(String message, Outcome outcome) {
    super(message);
    this.outcome = outcome;
  }

  /** What the call did to the model before it failed. */
  public final Outcome outcome() {
    return outcome;
  }

  /** The request is wrong in itself, or past a stated limit. Sending it again will not help. */
  public static final class Invalid extends PsException {
    public Invalid(String message, Outcome outcome) {
      super(message, outcome);
    }
  }

  /** The table, group or checkpoint does not exist. */
  public static final class NotFound extends PsException {
    public NotFound(String message, Outcome outcome) {
      super(message, outcome);
    }
  }

  /** The request disagrees with what exists. The message names the field that differs. */
  public static final class Conflict extends PsException {
    public Conflict(String message, Outcome outcome) {
      super(message, outcome);
    }
  }

  /** The deadline passed. The message names what was awaited. */
  public static final class Timeout extends PsException {
    public Timeout(String message, Outcome outcome) {
      super(message, outcome);
    }
  }

  /** A server is at its memory budget. Pulls and updates of existing rows still work. */
  public static final class Full extends PsException {
    public Full(String message, Outcome outcome) {
      super(message, outcome);
    }
  }

  /**
   * A write would have made some rows infinite. Those are as they were, and the rest of the call is
   * done, the end of its step and its pulls included. It must not be sent again.
   */
  public static final class Overflow extends PsException {
    private final Map<String, List<Long>> keys;

    public Overflow(String message, Map<String, List<Long>> keys) {
      super(message, Outcome.PARTLY_APPLIED);
      this.keys = Map.copyOf(keys);
    }

    /** The rows that were not updated, by table name: up to 1,000 from each shard. */
    public Map<String, List<Long>> keys() {
      return keys;
    }
  }

  /** Every copy of a shard is gone. Calls that need it fail until a restore. */
  public static final class ShardLost extends PsException {
    public ShardLost(String message, Outcome outcome) {
      super(message, outcome);
    }
  }

  /** The table went back in time after this write began: by a restore, or a loss of writes. */
  public static final class RolledBack extends PsException {
    public RolledBack(String message, Outcome outcome) {
      super(message, outcome);
    }
  }

  /** This member's lease ran out, and its group went on without it. */
  public static final class Dropped extends PsException {
    public Dropped(String message, Outcome outcome) {
      super(message, outcome);
    }
  }

  /** The server refused this client: a wrong token, cluster or protocol version. */
  public static final class Denied extends PsException {
    public Denied(String message, Outcome outcome) {
      super(message, outcome);
    }
  }

  /** The client or group was closed. */
  public static final class Closed extends PsException {
    public Closed(String message, Outcome outcome) {
      super(message, outcome);
    }
  }
}
