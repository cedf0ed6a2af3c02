"""Marks: what a `state_dict` holds in place of a table, to tell later whether it has moved on.

A mark is a stored format. It has the table's fingerprint from `status`, which every write changes
and a restore brings back.
"""

import contextlib
import struct
import time
import zlib
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from psnode import _wire as wire
from psnode._batch import Batch
from psnode._cluster import Cluster, backoff_seconds
from psnode._errors import Conflict, NotFound, Timeout
from psnode._exchange import NO_SEAT, Exchange
from psnode._handle import Handle
from psnode._keys import fnv1a
from psnode._tables import SparseTable
from psnode._waves import Wave
from psnode._wire import Json

_MAGIC = b"PSNMARK2"
_LAYOUT = struct.Struct("<8sQQ8x")
_SAMPLED_MAGIC = int.from_bytes(b"PSNMARK1", "little")
_SAMPLED_WORDS = 72
_LIMITS = "max_rows", "expire_after_steps", "expire_after_seconds"
_asked: ContextVar[dict[Cluster, dict[str, Json]]] = ContextVar("asked")


class Mark(NamedTuple):
    start: int
    """A hash of what gives the rows that were never written their values."""
    fingerprint: int

    def as_tensor(self) -> Tensor:
        """Floats, so that code that averages or rounds a state's weights spoils the mark too."""
        words = np.frombuffer(_LAYOUT.pack(_MAGIC, *self), "<u2")
        return torch.from_numpy(words.astype(np.float32))

    def fits(self, table: Handle) -> bool:
        return take(table) == self


class _SampledMark(NamedTuple):
    """Version 1, which is only read. It knows a table's step, its size and a few of its rows."""

    words: list[int]

    def as_tensor(self) -> Tensor:
        return torch.tensor(self.words, device="cpu")

    def fits(self, table: Handle) -> bool:
        assert isinstance(table, SparseTable)
        step, size, count, *pairs = self.words[5:]
        then = dict(zip(pairs[: 2 * count : 2], pairs[1 : 2 * count : 2], strict=True))
        ((rows, found),) = Batch()._pull_exactly(table, np.array(list(then), np.int64)).run()
        now = {one: zlib.crc32(rows[at].tobytes()) for at, one in enumerate(then) if found[at]}
        status, spec = _status_of(table), table.spec
        if status["step"] not in (step, 0):  # an imported table has no steps
            return False
        if spec.max_rows or spec.expire_after or spec.expire_after_steps:
            return now.items() <= then.items()
        return status["rows"] == size and now == then


AnyMark = Mark | _SampledMark


def blank() -> Tensor:
    """For modules whose state holds all that is needed to compare it with the servers'."""
    return Mark(0, 0).as_tensor()


def parse(value: object) -> AnyMark | None:
    if not isinstance(value, Tensor):
        return None
    if value.shape == (_SAMPLED_WORDS,) and value.dtype == torch.int64:
        return _SampledMark(value.tolist()) if value[0] == _SAMPLED_MAGIC else None
    if value.shape != (_LAYOUT.size // 2,) or not value.is_floating_point():
        return None
    words = value.detach().cpu().double().nan_to_num().clamp(0, 0xFFFF).numpy().astype("<u2")
    mark = Mark(*_LAYOUT.unpack(words.tobytes())[1:])
    return mark if mark.as_tensor().tolist() == value.tolist() else None


def without_marks(state: Mapping[str, Any]) -> dict[str, Any]:
    """A model's or an optimizer's state that loads whatever has become of the tables.

    Loading it sets the local layers alone. It is for a process that joins or evaluates a job that
    is still training.
    """
    return {key: value for key, value in state.items() if key != "marks" and parse(value) is None}


def statuses(cluster: Cluster) -> dict[str, Json]:
    """Of every table. While a shard has no primary, the sums would lack it, so this waits."""
    deadline, rounds = cluster.deadline(), 0
    # Any node answers `status`, also one that has yet to hear of a new table or of a restore.
    catalog = cluster.call("table.list", {}, deadline)
    version = catalog["version"]
    if any(table["life_cycle"].get(limit) for table in catalog["tables"] for limit in _LIMITS):
        # Altering a limit changes the fingerprint as each shard hears of it. Reads wait for that.
        shards = range(len(cluster.await_layout(deadline).routes))
        Exchange(cluster, [Wave(wire.READ, 0, shards)], NO_SEAT, deadline).run()
    while True:
        status = cluster.call("status", {"digest": False}, deadline)
        if status["version"] >= version and status["ready"] and not status["partial"]:
            return {table["name"]: table for table in status["tables"]}
        if time.monotonic() >= deadline:
            awaited = status.get("waiting_for") or "every shard to know every table"
            raise Timeout(f"timed out waiting for the cluster: {awaited}")
        time.sleep(backoff_seconds(rounds := rounds + 1))


@contextlib.contextmanager
def one_status() -> Iterator[None]:
    """Lets the marks of many tables be taken or compared by one `status`, which covers them all."""
    token = _asked.set(_asked.get({}))
    try:
        yield
    finally:
        _asked.reset(token)


def _status_of(table: Handle) -> Json:
    asked = _asked.get({})
    if table._cluster not in asked:
        asked[table._cluster] = statuses(table._cluster)
    if table.name not in asked[table._cluster]:
        raise NotFound(f"table {table.name!r} has been dropped or renamed")
    return asked[table._cluster][table.name]


def take(table: Handle) -> Mark:
    status = _status_of(table)
    # Rows that were written before servers kept fingerprints must not pass for an empty table.
    return Mark(_start_of(table), int(status["fingerprint"], 16) or status["rows"])


def _start_of(table: Handle) -> int:
    spec = table.spec
    settings = [value for _, value in sorted(spec.init.settings.items())]
    numbers = struct.pack(f"<qq{len(settings)}d", spec.dim, spec.seed, *settings)
    rounding = "" if spec.dtype == "float32" else spec.dtype
    return fnv1a(spec.init.kind.encode() + numbers + rounding.encode())


def moved_on(what: str) -> Conflict:
    return Conflict(
        f"{what} is not as it was when this state was taken, and load_state_dict cannot take the "
        "servers back. To go back, keep states with psnode.torch.save and psnode.torch.load, or "
        "first restore the servers' checkpoint of that moment. To load the local part alone, as "
        "beside imported tables, load psnode.torch.without_marks(state)"
    )
