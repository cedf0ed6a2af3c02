"""Handles of sparse tables and dense tensors."""

import base64
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from psnode import _checks as checks
from psnode import _wire as wire
from psnode._batch import Batch, Missing
from psnode._changes import Change, changes_of
from psnode._errors import RolledBack
from psnode._exchange import NO_SEAT, Exchange
from psnode._handle import Handle
from psnode._keys import Floats, Ids
from psnode._operations import SCAN_PAGE_BYTES, Scan
from psnode._waves import Wave

_MAX_NEAREST = 10_000


class SparseTable(Handle):
    """Rows of `dim` floats, keyed by any 64-bit integer. Thread-safe, and can be pickled.

    Ids may have any shape; their rows have that shape and then `dim`. A write returns once every
    copy has applied it, exactly once. Each method is short for a `Batch` of one operation.
    """

    @property
    def dim(self) -> int:
        return self._spec.dim

    @overload
    def pull(
        self, ids: ArrayLike, *, missing: Missing = ..., return_found: Literal[False] = ...
    ) -> Floats: ...

    @overload
    def pull(
        self, ids: ArrayLike, *, missing: Missing = ..., return_found: Literal[True]
    ) -> tuple[Floats, NDArray[np.bool_]]: ...

    def pull(
        self, ids: ArrayLike, *, missing: Missing = "initial", return_found: bool = False
    ) -> Floats | tuple[Floats, NDArray[np.bool_]]:
        """The rows of `ids`, in their order. Ids may repeat. A pull never creates a row.

        An id without a row reads as the value that its first push would start from, or with
        `missing="zeros"` as zeros. `return_found` adds a mask of the ids that have one.
        """
        batch = Batch().pull(self, ids, missing=missing, return_found=return_found)
        result: Floats | tuple[Floats, NDArray[np.bool_]] = batch.run()[0]
        return result

    def pull_async(self, ids: ArrayLike, *, missing: Missing = "initial") -> Future[Floats]:
        return Batch().pull(self, ids, missing=missing)._start(lambda results: results[0])

    def push(
        self,
        ids: ArrayLike,
        gradients: ArrayLike,
        *,
        lr: float | None = None,
        step: int | None = None,
    ) -> None:
        """Takes one optimizer step for each id, with the sum of its gradients in input order.

        `lr` replaces the table's rate, and `step`, from 1, each row's own count of steps.
        """
        Batch().push(self, ids, gradients, lr=lr, step=step).run()

    def push_async(
        self,
        ids: ArrayLike,
        gradients: ArrayLike,
        *,
        lr: float | None = None,
        step: int | None = None,
    ) -> Future[None]:
        return Batch().push(self, ids, gradients, lr=lr, step=step)._start(lambda _: None)

    def assign(self, ids: ArrayLike, values: ArrayLike) -> None:
        """Sets rows. Of an id that repeats, the last row counts."""
        Batch().assign(self, ids, values).run()

    def add(self, ids: ArrayLike, deltas: ArrayLike) -> None:
        """Adds to rows, past the optimizer."""
        Batch().add(self, ids, deltas).run()

    def delete(self, ids: ArrayLike) -> None:
        """Removes rows with their optimizer state."""
        Batch().delete(self, ids).run()

    def scan(self) -> Iterator[tuple[Ids, Floats]]:
        """Every row, in no particular order, as pages of ids and rows.

        This is no snapshot: rows that are created or deleted meanwhile may or may not appear.
        """
        shards = len(self._cluster.await_layout(self._cluster.deadline()).routes)
        self.pull([0])  # follows a restore now, since a cursor cannot follow one later
        table_id = self._id
        for shard in range(shards):
            cursor, ended = 0, False
            while not ended:
                try:
                    cursor, ended, ids, rows = self._page(table_id, shard, cursor)
                except RolledBack:
                    raise RolledBack(f"{self.name!r} was restored; scan it again") from None
                if len(ids):
                    yield ids, rows

    def changes(self, since: str | bytes | None = None) -> Iterator[Change]:
        """What has changed since a `Change.cursor`, as current rows and deletions.

        With no cursor, or one that is too old or from before a restore, it starts from a snapshot.
        It ends with a change that has caught up; ask again from that cursor to follow the table.
        """
        return changes_of(self, since)

    def nearest(
        self, vector: ArrayLike, k: int = 10, metric: Literal["dot", "cosine"] = "dot"
    ) -> tuple[Ids, Floats]:
        """The ids and scores of the `k` rows that score highest against `vector`, best first.

        The search is exact. Only a replica does it: connect to one, and not to its cluster.
        """
        request = {
            "vector": base64.b64encode(
                self._floats(vector, (self.dim,)).astype("<f4").tobytes()
            ).decode(),
            "k": checks.whole("k", k, 1, _MAX_NEAREST),
            "metric": checks.one_of("metric", metric, ("dot", "cosine")),
        }
        deadline = self._cluster.deadline()
        try:
            found = self._search(request, deadline)
        except RolledBack:
            self._reopen(deadline)
            found = self._search(request, deadline)
        return np.array(found["ids"], np.int64), np.array(found["scores"], np.float32)

    def _search(self, request: wire.Json, deadline: float) -> wire.Json:
        return self._cluster.call("table.nearest", request | {"id": self._id}, deadline)

    def _page(self, table_id: int, shard: int, cursor: int) -> tuple[int, bool, Ids, Floats]:
        scan, wave = Scan(table_id, self.dim, cursor), Wave(wire.READ)
        wave.add(scan, {shard: (0, 0)}, SCAN_PAGE_BYTES)
        Exchange(self._cluster, [wave], NO_SEAT, self._cluster.deadline()).run()
        return scan.page()


class DenseTensor(Handle):
    """A tensor that is pulled and pushed whole. Thread-safe, and can be pickled.

    It is spread over all shards, so a pull that overlaps a write can see that write in some blocks
    and not in others.
    """

    @property
    def shape(self) -> tuple[int, ...]:
        return self._spec.shape

    def pull(self) -> Floats:
        values: Floats = Batch().pull(self).run()[0]
        return values

    def pull_async(self) -> Future[Floats]:
        return Batch().pull(self)._start(lambda results: results[0])

    def push(
        self, gradient: ArrayLike, *, lr: float | None = None, step: int | None = None
    ) -> None:
        """Takes one optimizer step. `lr` and `step`, from 1, replace the tensor's own."""
        Batch().push(self, gradient, lr=lr, step=step).run()

    def push_async(
        self, gradient: ArrayLike, *, lr: float | None = None, step: int | None = None
    ) -> Future[None]:
        return Batch().push(self, gradient, lr=lr, step=step)._start(lambda _: None)

    def assign(self, values: ArrayLike) -> None:
        Batch().assign(self, values).run()

    def add(self, deltas: ArrayLike) -> None:
        """Adds to the values, past the optimizer."""
        Batch().add(self, deltas).run()

    def changes(self, since: str | bytes | None = None) -> Iterator[Change]:
        """As `SparseTable.changes`, with the flat tensor's blocks of `spec.dim` floats as rows."""
        return changes_of(self, since)
