"""The errors that callers see."""

import enum


class Outcome(enum.Enum):
    """What a failed call did to the model."""

    NOT_APPLIED = "not applied"
    """Nothing changed, and nothing will. Failed reads always say this."""
    PARTLY_APPLIED = "partly applied"
    """Some shards applied their share once, and the others did not."""
    UNKNOWN = "unknown"
    """Some shard never answered. It applied its share once or not at all."""


class Error(Exception):
    """A failed call. The subclasses name the causes that a caller can act on."""

    def __init__(self, message: str, outcome: Outcome = Outcome.NOT_APPLIED) -> None:
        super().__init__(message)
        self.outcome = outcome


class Invalid(Error, ValueError):
    """The request is wrong in itself, or past a stated limit. Sending it again will not help."""


class NotFound(Error):
    """The table, group or checkpoint does not exist."""


class Conflict(Error):
    """The request disagrees with what exists. The message names the field that differs."""


class Timeout(Error):
    """The deadline passed. The message names what was awaited."""


class Full(Error):
    """A server is at its memory budget. Pulls and updates of existing rows still work."""


class Overflow(Error):
    """A write would have made some rows infinite, and left those as they were.

    The rest of the call is done, the end of its step included. It must not be sent again.
    """

    keys: dict[str, list[int]]
    """The rows that were not updated, by table name: up to 1,000 from each shard."""


class ShardLost(Error):
    """Every copy of a shard is gone. Calls that need it fail until a restore."""


class RolledBack(Error):
    """The table went back in time after this write began: by a restore, or a loss of writes."""


class Dropped(Error):
    """This member's lease ran out, and its group went on without it."""


class Denied(Error):
    """A wrong token, certificate or cluster, or a write with a read-only token."""


class Closed(Error):
    """The client or group was closed."""
