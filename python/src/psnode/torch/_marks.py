"""Marks: what a `state_dict` holds in place of a table, to tell later whether it has moved on.

A mark is a stored format. It has the counters that `status` gives for the table, and checksums of
a few rows of the last push. The count of changes tells exactly whether a table is untouched, but
starts anew at a restore. So a restored table is known by the rest, which checkpoints keep.
"""

import time
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from psnode._batch import Batch
from psnode._cluster import Cluster, backoff_seconds
from psnode._errors import Conflict, NotFound, Timeout
from psnode._keys import Ids, seed_of
from psnode._tables import SparseTable

_MAGIC = int.from_bytes(b"PSNMARK1", "little")
_SAMPLE_ROWS = 32
_HEADER_WORDS = 8
_WORDS = _HEADER_WORDS + 2 * _SAMPLE_ROWS


class Counters(NamedTuple):
    changes: int
    shards: int
    step_sum: int
    step: int
    rows: int


class Mark(NamedTuple):
    lineage: int
    """Names the cluster and the table's id, which a restore changes."""
    counters: Counters
    sample: dict[int, int]
    """Checksums of rows, by id."""

    def as_tensor(self) -> Tensor:
        """Of one size, and int64, so that any format and tool for states can hold it."""
        words = [_MAGIC, self.lineage, *self.counters, len(self.sample)]
        words += [word for pair in self.sample.items() for word in pair]
        return torch.tensor(words + [0] * (_WORDS - len(words)), device="cpu")


def blank() -> Tensor:
    """For modules whose state holds all that is needed to compare it with the servers'."""
    return Mark(0, Counters(0, 0, 0, 0, 0), {}).as_tensor()


def parse(value: object) -> Mark | None:
    if not isinstance(value, Tensor) or value.shape != (_WORDS,) or value.dtype != torch.int64:
        return None
    magic, lineage, *counters, count = value[:_HEADER_WORDS].tolist()
    pairs = value[_HEADER_WORDS:].reshape(-1, 2)[:count].tolist()
    return Mark(lineage, Counters(*counters), dict(pairs)) if magic == _MAGIC else None


def without_marks(state: Mapping[str, Any]) -> dict[str, Any]:
    """A model's or an optimizer's state that loads whatever has become of the tables.

    Loading it sets the local layers alone. It is for a process that joins or evaluates a job that
    is still training.
    """
    return {key: value for key, value in state.items() if key != "marks" and parse(value) is None}


def counters(cluster: Cluster) -> dict[str, Counters]:
    """Of every table. While a shard has no primary, the sums would lack it, so this waits."""
    deadline, rounds = cluster.deadline(), 0
    while True:
        status = cluster.call("status", {"digest": False}, deadline)
        if status.get("ready") and not status.get("partial"):
            break
        if time.monotonic() >= deadline:
            awaited = status.get("waiting_for") or "every shard to know every table"
            raise Timeout(f"timed out waiting for the cluster: {awaited}")
        time.sleep(backoff_seconds(rounds := rounds + 1))
    return {
        table["name"]: Counters(
            table.get("changes", 0),
            len(status["shards"]),
            table.get("step_sum", 0),
            table.get("step", 0),
            table.get("rows", 0),
        )
        for table in status["tables"]
    }


def take(table: SparseTable, ids: Ids) -> Mark | None:
    """None once the client is closed, when a program may still want its local layers' state."""
    if table._cluster.closed:
        return None
    return _read(table, ids[:: -(-len(ids) // _SAMPLE_ROWS) or 1])


def _read(table: SparseTable, ids: Ids) -> Mark:
    # Id 0 makes sure that there is a pull, which has the handle follow a restore.
    batch = Batch()._pull_exactly(table, np.append(ids, 0))
    ((rows, found),) = batch.run()
    sample = {
        one: zlib.crc32(rows[at].tobytes()) for at, one in enumerate(ids.tolist()) if found[at]
    }
    now = counters(table._cluster).get(table.name)
    if now is None:
        raise NotFound(f"table {table.name!r} has been dropped or renamed")
    return Mark(seed_of(f"{table._cluster.cluster_id}/{table._id}"), now, sample)


def matches(mark: Mark, table: SparseTable) -> bool:
    lineage, now, sample = _read(table, np.array(list(mark.sample), np.int64))
    then, spec = mark.counters, table.spec
    if lineage == mark.lineage and now.changes != then.changes:
        return False
    imported = now.step == 0 and now.rows > 0  # an export has the weights, and no steps
    if not imported and (
        now.step != then.step or (now.shards == then.shards and now.step_sum != then.step_sum)
    ):
        return False
    if spec.max_rows or spec.expire_after or spec.expire_after_steps:
        return sample.items() <= mark.sample.items()  # rows may have left since the restore
    return now.rows == then.rows and sample == mark.sample


def moved_on(what: str) -> Conflict:
    return Conflict(
        f"{what} is not as it was when this state was taken, and load_state_dict cannot take the "
        "servers back. To go back, keep states with psnode.torch.save and psnode.torch.load, or "
        "first restore the servers' checkpoint of that moment. To load the local part alone, "
        "load psnode.torch.without_marks(state)"
    )
