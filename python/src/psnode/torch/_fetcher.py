"""Pulls the rows of a forward pass: now, ahead of time, or again for a recomputation."""

from collections import deque
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from psnode._batch import Batch
from psnode._errors import Invalid
from psnode._group import GroupMember
from psnode._keys import Floats, Ids
from psnode.torch._rows import Named, Rows

_KEPT_BYTES = 16 << 20
_KEPT_LOOKUPS = 8


class Request(NamedTuple):
    """The ids of one feature, in one dimension."""

    rows: Rows
    ids: Ids
    training: bool
    """If not, ids without a row read as zeros, and the pull takes no turn in a group."""


class Selection:
    """The distinct ids of some requests, sorted by table and then by id.

    Its tables have one width, so that their rows make one array. Handling them all at once is what
    makes many small tables cheap.
    """

    def __init__(self, requests: list[Request]) -> None:
        slots: dict[tuple[Rows, bool], int] = {}
        self.slot_of = [slots.setdefault((one.rows, one.training), len(slots)) for one in requests]
        self.slots = list(slots)
        self.counts = [len(one.ids) for one in requests]
        self.given = np.concatenate([one.ids for one in requests])
        order = self.given.argsort()
        ends = [len(order)]
        if len(slots) > 1:
            kind = np.uint16 if len(slots) <= 1 << 16 else np.int64  # 16 bits get a radix sort
            slot = np.repeat(np.array(self.slot_of, kind), self.counts)
            order = order.take(slot.take(order).argsort(kind="stable"))
            ends = np.bincount(slot, minlength=len(slots)).cumsum().tolist()
        ids = self.given.take(order)
        # Whether a new id begins at each position, with one more position for the end.
        begins = np.ones(len(ids) + 1, bool)
        np.not_equal(ids[1:], ids[:-1], out=begins[1:-1])
        begins[ends] = True
        place = begins.cumsum() - 1
        self.ids: Ids = ids[begins[:-1]]
        self.bounds: list[int] = [0, *place[ends].tolist()]
        self.places: NDArray[np.int64] = np.empty(len(ids), np.int64)
        """For each given id, its place among the distinct ones."""
        self.places[order] = place[:-1]

    def asks_as(self, other: "Selection") -> bool:
        return (
            (self.counts, self.slot_of) == (other.counts, other.slot_of)
            and [rows for rows, _ in self.slots] == [rows for rows, _ in other.slots]
            and np.array_equal(self.given, other.given)
        )


class _Pulled:
    """Rows for some selections, and when they were asked for."""

    def __init__(self, selections: list[Selection], rows: Future[list[Any]] | list[Floats]) -> None:
        self.selections = selections
        self._rows = rows
        self.moment = _moment(selections)
        self.replayed_in = -1

    def rows(self) -> list[Floats]:
        if isinstance(self._rows, Future):
            self._rows = _stacked(self.selections, self._rows.result())
        return self._rows

    def serves(self, selections: list[Selection]) -> bool:
        return len(selections) == len(self.selections) and all(
            map(Selection.asks_as, selections, self.selections)
        )

    def reads_as(self, selections: list[Selection]) -> bool:
        return all(a.slots == b.slots for a, b in zip(selections, self.selections, strict=True))


class Fetcher(Named):
    """One module's pulls.

    Activation checkpointing runs a forward pass again during backward, when other trainers may have
    changed the rows. So the rows of the passes since the last step are kept, up to a limit.
    """

    def __init__(self) -> None:
        super().__init__()
        # Two, since a loop may ask for the next batch before it runs the current one.
        self._ahead: deque[_Pulled] = deque(maxlen=2)
        self._kept: deque[_Pulled] = deque()
        self._kept_bytes = 0
        self._forgot = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Fetcher, ()

    def fetch(self, selections: list[Selection]) -> list[Floats]:
        """The rows of each selection. They must not be changed."""
        moment = _moment(selections)
        if self._kept and self._kept[-1].moment != moment:
            self._kept.clear()
            self._kept_bytes, self._forgot = 0, False
        task = torch._C._current_graph_task_id()
        if task >= 0 and (replayed := self._replay(selections, task)):
            return replayed.rows()
        pulled = _Pulled(selections, self._prefetched(selections, moment) or _pull(selections))
        # Inside an autograd function, such as a reentrant checkpoint, both kinds of grad are off.
        in_function = not torch._C._is_fwd_grad_enabled() and not torch.is_inference_mode_enabled()
        if torch.is_grad_enabled() or in_function:
            self._keep(pulled)
        return pulled.rows()

    def prefetch(self, selections: list[Selection]) -> None:
        if any(rows.trainer and rows.trainer.in_sync for rows in _tables(selections)):
            raise Invalid("prefetched rows are one step stale, which a sync group does not allow")
        member, pulls = _member_of(selections), _pulls(selections)
        future = member._pull_async(pulls) if member else pulls.run_async()
        self._ahead.append(_Pulled(selections, future))

    def _prefetched(self, selections: list[Selection], moment: tuple[int, int]) -> list[Floats]:
        for index, earlier in enumerate(self._ahead):
            fresh = earlier.moment in (moment, (moment[0] - 1, moment[1]))
            if fresh and earlier.serves(selections) and earlier.reads_as(selections):
                del self._ahead[index]
                return earlier.rows()
        return []

    def _keep(self, pulled: _Pulled) -> None:
        self._kept.append(pulled)
        self._kept_bytes += _bytes_of(pulled)
        while self._kept_bytes > _KEPT_BYTES and len(self._kept) > _KEPT_LOOKUPS:
            self._kept_bytes -= _bytes_of(self._kept.popleft())
            self._forgot = True

    def _replay(self, selections: list[Selection], task: int) -> _Pulled | None:
        """Backward meets the passes in reverse, so it gets the latest that it has not had."""
        found = None
        for kept in reversed(self._kept):
            if kept.serves(selections):
                found = kept
                if kept.replayed_in != task:
                    break
        if found is None:
            if self._forgot:
                raise Invalid(
                    "activation checkpointing needs the rows of an earlier forward pass, and too "
                    "many have come since: look ids up outside the checkpointed function"
                )
            return None
        if not found.reads_as(selections) and not all(one.any(1).all() for one in found.rows()):
            raise Invalid(
                "under eval(), a reentrant checkpoint read ids without a row as zeros, since it "
                "cannot be told from an evaluation: pass use_reentrant=False"
            )
        found.replayed_in = task
        return found


def _bytes_of(pulled: _Pulled) -> int:
    return sum([4096 + 16 * len(one.given) for one in pulled.selections]) + sum(
        [rows.nbytes for rows in pulled.rows()]
    )


def _moment(selections: list[Selection]) -> tuple[int, int]:
    """The number of steps and of restores so far."""
    trainers = [rows.trainer for rows in _tables(selections) if rows.trainer]
    restores = selections[0].slots[0][0].table._cluster.restores
    return max([trainer.steps for trainer in trainers], default=0), restores


def _tables(selections: list[Selection]) -> list[Rows]:
    return [rows for selection in selections for rows, _ in selection.slots]


def _member_of(selections: list[Selection]) -> GroupMember | None:
    """Evaluation needs no turn in the group, and goes on after the member has left."""
    for selection in selections:
        for rows, training in selection.slots:
            member = rows.trainer and rows.trainer.member
            if training and member and not member._left:
                return member
    return None


def _pull(selections: list[Selection]) -> list[Floats]:
    member, pulls = _member_of(selections), _pulls(selections)
    return _stacked(selections, member.pull(pulls) if member else pulls.run())


def _pulls(selections: list[Selection]) -> Batch:
    batch = Batch()
    for selection in selections:
        bounds = selection.bounds
        for slot, (rows, training) in enumerate(selection.slots):
            rows.check_pin()
            ids = selection.ids[bounds[slot] : bounds[slot + 1]]
            batch.pull(rows.table, ids, missing="initial" if training else "zeros")
    return batch


def _stacked(selections: list[Selection], pulled: list[Floats]) -> list[Floats]:
    stacked, at = [], 0
    for selection in selections:
        parts = pulled[at : at + len(selection.slots)]
        stacked.append(parts[0] if len(parts) == 1 else np.concatenate(parts))
        at += len(parts)
    return stacked
