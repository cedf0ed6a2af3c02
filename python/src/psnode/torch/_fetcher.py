"""Pulls the rows of a forward pass, now or ahead of time."""

import functools
from collections import deque
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from psnode._batch import Batch
from psnode._errors import Invalid
from psnode._group import GroupMember
from psnode._keys import Floats, Ids, as_ids
from psnode._tables import SparseTable
from psnode.torch._gradients import RowGradients


class Request:
    """The ids of one feature."""

    def __init__(
        self, table: SparseTable, ids: Tensor, training: bool, gradients: RowGradients | None
    ) -> None:
        self.table = table
        self.device = ids.device
        self.ids = as_ids(ids.cpu().numpy()).copy()
        self.training = training
        self.member = None if gradients is None else gradients.member
        self.steps = 0 if gradients is None else gradients.steps

    @functools.cached_property
    def distinct(self) -> tuple[Ids, NDArray[np.intp]]:
        """The ids in ascending order, and the place of each input among them."""
        ids, places = np.unique(self.ids.reshape(-1), return_inverse=True)
        return ids, places.reshape(self.ids.shape)

    def serves(self, later: "Request") -> bool:
        return (
            self.table is later.table
            and self.training == later.training
            and 0 <= later.steps - self.steps <= 1
            and np.array_equal(self.ids, later.ids)
        )


class _Prefetch(NamedTuple):
    requests: list[Request]
    rows: Future[list[Any]]


class Fetcher:
    def __init__(self) -> None:
        # Two, since a loop may ask for the next batch before it runs the current one.
        self._ahead: deque[_Prefetch] = deque(maxlen=2)

    def __reduce__(self) -> tuple[Any, ...]:
        return Fetcher, ()

    def fetch(self, requests: list[Request]) -> list[Floats]:
        for index, (earlier, rows) in enumerate(self._ahead):
            if len(earlier) == len(requests) and all(map(Request.serves, earlier, requests)):
                del self._ahead[index]
                return rows.result()
        member = _member_of(requests)
        return member.pull(_pulls(requests)) if member else _pulls(requests).run()

    def prefetch(self, requests: list[Request]) -> None:
        if any(request.member and request.member.mode == "sync" for request in requests):
            raise Invalid("prefetched rows are one step stale, which a sync group does not allow")
        member, pulls = _member_of(requests), _pulls(requests)
        rows = member._pull_async(pulls) if member else pulls.run_async()
        self._ahead.append(_Prefetch(requests, rows))


def _member_of(requests: list[Request]) -> GroupMember | None:
    """Evaluation needs no turn in the group, and goes on after the member has left."""
    for request in requests:
        if request.training and request.member and not request.member._left:
            return request.member
    return None


def _pulls(requests: list[Request]) -> Batch:
    batch = Batch()
    for request in requests:
        ids = request.distinct[0]
        batch.pull(request.table, ids, missing="initial" if request.training else "zeros")
    return batch
