"""Operations on many tables in one call."""

from __future__ import annotations

import math
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from psnode import _checks as checks
from psnode import _wire as wire
from psnode._call import Call, Reading, Writing
from psnode._cluster import Cluster
from psnode._errors import Invalid
from psnode._handle import Handle
from psnode._keys import Floats, Ids, as_ids

if TYPE_CHECKING:
    from psnode._tables import DenseTensor, SparseTable

Missing = Literal["initial", "zeros"]
_T = TypeVar("_T")


class Batch:
    """Operations on any tables of one client, sent in one round trip to each server.

    >>> user_rows, weights = (
    ...     psnode.Batch()
    ...     .push(users, ids, gradients)
    ...     .push(layer, gradient)
    ...     .pull(users, next_ids)
    ...     .pull(layer)
    ...     .run()
    ... )

    Each method takes a table or tensor, and then what that one's own method takes. Writes come
    first and apply in their order. Pulls follow, and see those writes. Pushes to one table at one
    rate and step count as one push, so an id takes one optimizer step however many features hold
    it. A batch reads its arrays when it runs. It is not thread-safe.
    """

    def __init__(self) -> None:
        self._cluster: Cluster | None = None
        self._writings: list[Writing] = []
        self._readings: list[Reading] = []
        self._open_pushes: dict[tuple[str, float | None, int], Writing] = {}

    def push(
        self,
        table: SparseTable | DenseTensor,
        *arrays: ArrayLike,
        lr: float | None = None,
        step: int | None = None,
    ) -> Self:
        rate = None if lr is None else checks.finite("lr", lr, 0)
        number = 0 if step is None else checks.whole("step", step, 1, checks.MAX_LONG)
        keys, values = self._rows(table, arrays)
        writing = self._open_pushes.get((table.name, rate, number))
        if writing is None:
            writing = Writing(table, wire.PUSH, [], [], rate, number)
            self._open_pushes[table.name, rate, number] = writing
            self._writings.append(writing)
        writing.keys.append(keys)
        writing.values.append(values)
        return self

    def _count_step(self, table: SparseTable, lr: float | None, step: int) -> None:
        """A push of no rows, which still raises the table's step."""
        self.push(table, np.zeros(0, np.int64), np.zeros((0, table.dim)), lr=lr, step=step)
        self._writings[-1].sent_if_empty = True

    def assign(self, table: SparseTable | DenseTensor, *arrays: ArrayLike) -> Self:
        keys, values = self._rows(table, arrays)
        return self._write(Writing(table, wire.ASSIGN, [keys], [values]))

    def _assign_in_step(self, table: SparseTable | DenseTensor, *arrays: ArrayLike) -> Self:
        """An assign that may be part of a sync step, and is then applied together with it."""
        self.assign(table, *arrays)
        self._writings[-1].by_lowest_rank = True
        return self

    def add(self, table: SparseTable | DenseTensor, *arrays: ArrayLike) -> Self:
        keys, values = self._rows(table, arrays)
        return self._write(Writing(table, wire.ADD, [keys], [values]))

    def delete(self, table: SparseTable, ids: ArrayLike) -> Self:
        self._admit(table)
        if table.spec.shape:
            raise Invalid(f"{table.name!r} is a dense tensor, and has no rows to delete")
        return self._write(Writing(table, wire.DELETE, [as_ids(ids).reshape(-1)], []))

    def pull(
        self,
        table: SparseTable | DenseTensor,
        ids: ArrayLike | None = None,
        *,
        missing: Missing = "initial",
        return_found: bool = False,
    ) -> Self:
        self._admit(table)
        zeros = checks.one_of("missing", missing, ("initial", "zeros")) == "zeros"
        flags = (wire.MISSING_AS_ZEROS if zeros else 0) | (wire.WANT_FOUND if return_found else 0)
        if (ids is None) != bool(table.spec.shape):
            raise Invalid(
                f"{table!r} is pulled {'by ids' if ids is None else 'whole, without ids'}"
            )
        keys = _blocks(table) if ids is None else as_ids(ids)
        self._readings.append(Reading(table, keys, flags))
        return self

    def _pull_exactly(self, table: SparseTable | DenseTensor, ids: Ids | None = None) -> Self:
        """Pulls float32 whatever the wire type, with the mask of the rows that exist."""
        self.pull(table, ids, missing="zeros", return_found=True)
        self._readings[-1].exact = True
        return self

    def run(self) -> list[Any]:
        """Returns each pull's result, in order, once every copy has the writes."""
        return [] if self._cluster is None else self._prepare(self._cluster).run()

    def run_async(self) -> Future[list[Any]]:
        """Copies the arrays and starts the batch. Bad input raises here.

        This blocks while the client has 16 asynchronous calls open. Calls that are open at the
        same time apply in any order.
        """
        return self._start(lambda results: results)

    def _start(self, pick: Callable[[list[Any]], _T]) -> Future[_T]:
        if self._cluster is None:
            done: Future[_T] = Future()
            done.set_result(pick([]))
            return done
        call = self._prepare(self._cluster)
        return self._cluster.background.start(
            lambda: pick(call.run()), self._cluster.deadline(), writes=bool(self._writings)
        )

    def _prepare(self, cluster: Cluster) -> Call:
        if self._cluster not in (None, cluster):
            raise Invalid("the batch's tables belong to another client than the group")
        return Call(cluster, self._writings, self._readings)

    def _admit(self, table: Handle) -> None:
        if not isinstance(table, Handle):
            raise Invalid(f"a batch takes tables and tensors, not {type(table).__name__}")
        if self._cluster not in (None, table._cluster):
            raise Invalid(f"{table.name!r} belongs to another client than the rest of the batch")
        self._cluster = table._cluster

    def _write(self, writing: Writing) -> Self:
        # A later push may not be merged into one that comes before this write.
        name = writing.table.name
        self._open_pushes = {key: at for key, at in self._open_pushes.items() if key[0] != name}
        self._writings.append(writing)
        return self

    def _rows(self, table: Handle, arrays: tuple[ArrayLike, ...]) -> tuple[Ids, Floats]:
        self._admit(table)
        spec = table.spec
        if len(arrays) != (1 if spec.shape else 2):
            raise Invalid(f"{table!r} takes {'values alone' if spec.shape else 'ids and values'}")
        if spec.shape:
            return _blocks(table), table._floats(arrays[0], spec.shape)
        ids = as_ids(arrays[0])
        return ids.reshape(-1), table._floats(arrays[1], (*ids.shape, spec.dim))


def _blocks(tensor: Handle) -> Ids:
    return np.arange(-(-math.prod(tensor.spec.shape) // tensor.spec.dim), dtype=np.int64)
