"""Saving and restoring tables."""

import base64
import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from psnode._cluster import Cluster
from psnode._errors import Invalid, NotFound, Outcome, Timeout
from psnode._wire import Json

_MAX_BLOB_BYTES = 64 << 10


@dataclass(frozen=True)
class Checkpoint:
    """A checkpoint that is whole and published."""

    name: str
    created: datetime
    base: str | None
    """The checkpoint that an incremental one builds on."""
    tables: tuple[str, ...]
    rows: int
    """In its own files; for an incremental one, those that changed."""
    blob: bytes = field(repr=False)
    bytes: int
    group_steps: dict[str, int]
    """For each sync group, the step that training goes on with."""


class Checkpoints:
    """The checkpoints in the servers' `--checkpoint-dir`. Thread-safe.

    A save or restore may take longer than the client's timeout; it fails only when it has made no
    progress for that long.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def save(
        self,
        name: str | None = None,
        *,
        tables: Iterable[str] | None = None,
        incremental: bool = False,
        blob: bytes = b"",
    ) -> Checkpoint:
        """Saves while training goes on, and returns once the files are on disk.

        Args:
            name: The servers choose one unless it is given.
            tables: All, unless given.
            incremental: Saves only what changed since the last checkpoint.
            blob: Up to 64 KiB to keep with it, such as a position in the data.
        """
        if not isinstance(blob, bytes | bytearray) or len(blob) > _MAX_BLOB_BYTES:
            raise Invalid(f"a checkpoint's blob is bytes, at most {_MAX_BLOB_BYTES} of them")
        request = {"incremental": bool(incremental), "blob": base64.b64encode(blob).decode()}
        return self._await("checkpoint.save", name, tables, request)

    def restore(
        self, name: str | None = None, *, tables: Iterable[str] | None = None
    ) -> Checkpoint:
        """Replaces tables with those of a checkpoint, the latest unless named: all or none.

        This client's handles follow. Another client's next write raises `RolledBack`, once.
        """
        checkpoint = self._await("checkpoint.restore", name, tables, {})
        self._cluster.restores += 1
        return checkpoint

    def names(self) -> list[str]:
        """Oldest first."""
        return [one["name"] for one in self._cluster.call("checkpoint.list", {})["checkpoints"]]

    def get(self, name: str) -> Checkpoint:
        return _parse(self._cluster.call("checkpoint.describe", {"name": name}))

    def latest(self) -> Checkpoint | None:
        """The newest checkpoint of all tables, the one that a new cluster would restore."""
        try:
            return _parse(self._cluster.call("checkpoint.describe", {}))
        except NotFound:
            return None

    def delete(self, name: str) -> None:
        """Removes a checkpoint, unless an incremental one builds on it."""
        self._cluster.call("checkpoint.delete", {"name": name}, writes=True)

    def _await(
        self, method: str, name: str | None, tables: Iterable[str] | None, request: Json
    ) -> Checkpoint:
        chosen = [tables] if isinstance(tables, str) else list(tables or ())
        if tables is not None and not chosen:
            raise Invalid("tables is empty; name some, or leave it out for all")
        request |= {"request_id": secrets.randbits(63) | 1, "name": name, "tables": chosen}
        done, deadline = 0, self._cluster.deadline()
        while True:  # the server holds each request for up to a second, so this does not spin
            progress = self._cluster.call(method, request, writes=True)
            if progress.get("checkpoint"):
                return _parse(progress["checkpoint"])
            if progress.get("bytes", 0) != done:
                done, deadline = progress.get("bytes", 0), self._cluster.deadline()
            elif time.monotonic() >= deadline:
                raise Timeout(
                    f"{method} made no progress for {self._cluster.settings.timeout:g} s, "
                    f"waiting for {progress.get('awaited')}; it may still finish",
                    Outcome.UNKNOWN,
                )


def _parse(checkpoint: Json) -> Checkpoint:
    return Checkpoint(
        checkpoint["name"],
        datetime.fromtimestamp(checkpoint.get("created_millis", 0) / 1000, UTC),
        checkpoint.get("base"),
        tuple(checkpoint["tables"]),
        checkpoint.get("rows", 0),
        base64.b64decode(checkpoint["blob"]),
        checkpoint.get("bytes", 0),
        checkpoint["group_steps"],
    )
