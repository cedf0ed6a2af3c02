"""Saving and restoring tables."""

import base64
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

from psnode import _checks as checks
from psnode._cluster import Cluster
from psnode._errors import Invalid, NotFound
from psnode._server_jobs import run_job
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
    """The checkpoints of the client's namespace, in the servers' `--checkpoint-dir`. Thread-safe.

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
        return self._await("checkpoint.save", name, request | {"tables": _chosen(tables)})

    def restore(
        self,
        name: str | None = None,
        *,
        tables: Iterable[str] | None = None,
        rename: Mapping[str, str] | None = None,
    ) -> Checkpoint:
        """Replaces tables with those of a checkpoint, the latest unless named: all or none.

        This client's handles follow. Another client's next write raises `RolledBack`, once.

        Args:
            tables: All unless given; with `rename`, the renamed ones.
            rename: New names for tables, which are then restored beside the live ones. The names
                must be free.
        """
        chosen = _chosen(tables)
        if rename is None:
            checkpoint = self._await("checkpoint.restore", name, {"tables": chosen})
            self._cluster.note_restore(chosen or checkpoint.tables)
            return checkpoint
        if not isinstance(rename, Mapping):
            raise Invalid(f"rename is {rename!r}; give a dict of old names to new ones")
        names = {checks.name("table", old): checks.name("table", rename[old]) for old in rename}
        checkpoint = self._await("checkpoint.restore_as", name, {"tables": chosen, "rename": names})
        self._cluster.note_restore(names.get(table, table) for table in chosen or names)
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

    def _await(self, method: str, name: str | None, request: Json) -> Checkpoint:
        return _parse(run_job(self._cluster, method, request | {"name": name})["checkpoint"])


def _chosen(tables: Iterable[str] | None) -> list[str]:
    chosen = [tables] if isinstance(tables, str) else list(tables or ())
    if tables is not None and not chosen:
        raise Invalid("tables is empty; name some, or leave it out for all")
    return chosen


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
