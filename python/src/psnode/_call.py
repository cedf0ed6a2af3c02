"""One run of a batch: merges duplicates, orders the exchanges, and judges the outcome."""

import contextlib
import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from psnode import _wire as wire
from psnode._cluster import Cluster
from psnode._elements import FLOAT32, Element
from psnode._errors import Error, Invalid, Outcome, RolledBack
from psnode._exchange import NO_SEAT, Exchange, Seat
from psnode._handle import Handle
from psnode._keys import Floats, Ids, Routing, keep_last, sum_duplicates
from psnode._operations import Pull, Write
from psnode._overflow import overflow_of
from psnode._stacks import MIN_TABLES, Header, Stack
from psnode._waves import Wave, cut, cut_step


@dataclass(slots=True)
class Writing:
    table: Handle
    op: int
    keys: list[Ids]
    values: list[Floats]
    rate: float | None = None
    step: int = 0
    sent_if_empty: bool = False
    by_lowest_rank: bool = False
    """For an assign in a sync step: the lowest rank that has one counts."""

    @property
    def fits_step(self) -> bool:
        return self.op == wire.PUSH or self.by_lowest_rank


@dataclass(slots=True)
class Reading:
    table: Handle
    keys: Ids
    flags: int
    exact: bool = False


class Call:
    """Checks and copies its input when it is made, so bad input changes nothing."""

    def __init__(self, cluster: Cluster, writings: list[Writing], readings: list[Reading]) -> None:
        cluster.check_open()
        self._cluster = cluster
        self._shards = len(cluster.await_layout(cluster.deadline()).routes)
        self._written = [writing.table for writing in writings]
        self._writes = self._plan_writes(writings)
        self._require_no_rollback()
        self._readings = list(readings)
        self._written_names = {table._id: table.name for table in self._written}
        self._plan_pulls()
        self._sent: list[Wave] = []
        self.has_pulls = bool(readings)
        self.discarded = False

    def _require_no_rollback(self) -> None:
        """A pull follows a restore with no error, so the next write is what tells the trainer."""
        if rewound := [table for table in self._written if table._rolled_back]:
            for table in rewound:
                table._rolled_back = False
            raise RolledBack(
                f"table {rewound[0].name!r} was rolled back since its last write, by a restore or "
                "after a loss of writes; status lists the event"
            )

    def _plan_writes(self, writings: list[Writing]) -> list[Write | Stack]:
        """A table that is written once has no order to keep, so its push may join a stack."""
        times = Counter([writing.table.name for writing in writings])
        by_width: dict[int, list[int]] = {}
        for at, writing in enumerate(writings):
            spec = writing.table.spec
            alone = times[spec.name] == 1 and not writing.sent_if_empty
            if writing.op == wire.PUSH and not spec.shape and alone:
                by_width.setdefault(spec.dim, []).append(at)
        writes: list[Write | Stack] = []
        stacked: set[int] = set()
        for some in by_width.values():
            if len(some) >= MIN_TABLES and (stack := self._stack([writings[at] for at in some])):
                writes.append(stack)
                stacked.update(some)
        return writes + [self._write(one) for at, one in enumerate(writings) if at not in stacked]

    def _stack(self, pushes: list[Writing]) -> Stack | None:
        dim, element = pushes[0].table.spec.dim, self._cluster.settings.element
        keys = [_joined(push.keys) for push in pushes]
        values = [_joined([array.reshape(-1, dim) for array in push.values]) for push in pushes]
        stack = Stack.of(wire.PUSH, keys, dim, element, self._shards)
        if stack is not None and not stack.ascends():
            keys, values = map(list, zip(*map(sum_duplicates, keys, values), strict=True))
            stack = Stack.of(wire.PUSH, keys, dim, element, self._shards)
        if stack is None:
            return None
        joined = np.concatenate(values)
        if not _largest(joined) < element.overflows_at:
            for push, own in zip(pushes, values, strict=True):
                _check_range(push.table.name, own, element)
        headers = [
            Header(push.table._current_id(), 0, 0.0, push.step)
            if push.rate is None
            else Header(push.table._current_id(), wire.HAS_RATE, push.rate, push.step)
            for push in pushes
        ]
        stack.pack(headers, joined)
        return stack

    def _plan_pulls(self) -> None:
        readings, element = self._readings, self._cluster.settings.element
        self._pulled_ids = [reading.table._current_id() for reading in readings]
        by_width: dict[int, list[int]] = {}
        for at, one in enumerate(readings):
            if not (one.table.spec.shape or one.exact or one.flags & wire.WANT_FOUND):
                by_width.setdefault(one.table.spec.dim, []).append(at)
        self._stacks: list[tuple[list[int], Stack]] = []
        for dim, some in by_width.items():
            keys = [readings[at].keys.reshape(-1) for at in some]
            if stack := Stack.of(wire.PULL, keys, dim, element, self._shards):
                stack.pack([Header(self._pulled_ids[at], readings[at].flags) for at in some])
                self._stacks.append((some, stack))
        stacked = {at for some, _ in self._stacks for at in some}
        self._singles = {
            at: self._pull(one) for at, one in enumerate(readings) if at not in stacked
        }
        self._pulls: list[Pull | Stack] = [*self._singles.values(), *[s for _, s in self._stacks]]

    def _write(self, writing: Writing) -> Write:
        table, dim = writing.table, writing.table.spec.dim
        keys = _joined(writing.keys)
        element = self._cluster.settings.element if writing.op == wire.PUSH else FLOAT32
        values = routing = None
        if writing.op == wire.DELETE:
            keys = np.unique(keys)
        else:
            values = _joined([_as_rows(array, dim) for array in writing.values])
            routing = table._last_routing(keys)
            if routing is None or not routing.surely_distinct():
                merge = keep_last if writing.op == wire.ASSIGN else sum_duplicates
                (keys, values), routing = merge(keys, values), None
            _check_range(table.name, values, element)
        if writing.sent_if_empty and not len(keys):
            routing = Routing(keys, self._shards)
            routing.spans = {0: (0, 0)}
        table._was_written = True
        write = Write(
            table._current_id(), dim, element, routing or table._route(keys, self._shards)
        )
        write.carry(writing.op, values, writing.rate, writing.step)
        return write

    def _pull(self, reading: Reading) -> Pull:
        table = reading.table
        element = FLOAT32 if reading.exact else self._cluster.settings.element
        routing = table._route(reading.keys.reshape(-1), self._shards)
        return Pull(table._current_id(), table.spec.dim, element, routing, reading.flags)

    def written_ids(self) -> set[int]:
        return set(self._written_names)

    def run(self, seat: Seat = NO_SEAT) -> list[Any]:
        """Writes, then pulls."""
        self.write(seat, with_pulls=True)
        return self.results()

    def write(self, seat: Seat, with_pulls: bool) -> None:
        """A wave holds one part for each shard, so that it needs one sequence number."""
        deadline = self._cluster.deadline()
        self._sent = waves = cut(self._writes, wire.WRITE, 0)
        reads = cut(self._pulls, wire.READ, 0) if with_pulls else []
        if not waves:
            self._read(reads, seat, deadline)
            return
        numbers = self._cluster.numbers
        try:
            for wave in waves:
                wave.number = numbers.take(deadline)
                try:
                    self._exchange([wave], reads if wave is waves[-1] else [], seat, deadline)
                finally:
                    numbers.release(wave.number)
                self.discarded |= wave.discarded
        except Error as error:
            raise self._judged(error, deadline) from None

    def end_step(self, seat: Seat, step: int) -> None:
        """Ends a sync step at every shard, and pulls for the next."""
        deadline = self._cluster.deadline()
        self._sent = cut_step(self._writes, step, range(self._shards))
        try:
            self._exchange(self._sent, cut(self._pulls, wire.READ, step + 1), seat, deadline)
        except Error as error:
            raise self._judged(error, deadline) from None

    def read(self, seat: Seat, step: int) -> None:
        self._read(cut(self._pulls, wire.READ, step), seat, self._cluster.deadline())

    def _exchange(self, writes: list[Wave], reads: list[Wave], seat: Seat, deadline: float) -> None:
        """The first wave of reads shares the writes' round trip."""
        try:
            Exchange(self._cluster, writes + reads[:1], seat, deadline).run(self._work_ahead)
        except RolledBack:
            if any(wave.shards - wave.applied.keys() for wave in self._sent):
                raise
            self._read(reads, seat, deadline)
        else:
            self._read(reads[1:], seat, deadline)

    def _read(self, waves: list[Wave], seat: Seat, deadline: float) -> None:
        while True:
            try:
                for wave in waves:
                    Exchange(self._cluster, [wave], seat, deadline).run(self._work_ahead)
                return
            except RolledBack:
                if not self._follow_restore(deadline):
                    raise
                # Rows that were read before the restore must not stand beside the others.
                waves = cut(self._pulls, wire.READ, waves[0].number)

    def _work_ahead(self) -> None:
        """Uses the wait for rows to prepare their unpacking, and the push that will follow."""
        for at, pull in self._singles.items():
            pull.routing.places()
            if self._readings[at].table._was_written:
                pull.routing.surely_distinct()

    def _follow_restore(self, deadline: float) -> bool:
        before = self._pulled_ids
        for reading in self._readings:
            reading.table._reopen(deadline)
        self._pulled_ids = ids = [reading.table._id for reading in self._readings]
        for at, pull in self._singles.items():
            pull.table_id = ids[at]
        for some, stack in self._stacks:
            stack.pack([Header(ids[at], self._readings[at].flags) for at in some])
        return before != ids

    def _judged(self, error: Error, deadline: float) -> Error:
        if isinstance(error, RolledBack):
            with contextlib.suppress(Error):  # so that the caller's next write works
                for table in self._written:
                    table._reopen(deadline)
                    table._rolled_back = False
        if any(wave.in_doubt - wave.applied.keys() for wave in self._sent):
            error.outcome = Outcome.UNKNOWN
        elif any(wave.applied for wave in self._sent):
            error.outcome = Outcome.PARTLY_APPLIED
        error.args = (f"{error} (the write's outcome: {error.outcome.value})",)
        return error

    def results(self) -> list[Any]:
        """Call it last: it raises for rows that overflowed, though the call has succeeded."""
        if reports := {text for wave in self._sent for text in wave.overflows.values()}:
            raise overflow_of(reports, self._written_names)
        results: list[Any] = [None] * len(self._readings)
        for some, stack in self._stacks:
            for at, rows in zip(some, stack.rows(), strict=True):
                results[at] = rows.reshape(*self._readings[at].keys.shape, rows.shape[1])
        for at, pull in self._singles.items():
            reading = self._readings[at]
            spec = reading.table.spec
            if spec.shape:
                rows = pull.rows().reshape(-1)[: math.prod(spec.shape)].reshape(spec.shape)
            else:
                rows = pull.rows().reshape(*reading.keys.shape, spec.dim)
            if reading.flags & wire.WANT_FOUND:
                results[at] = rows, pull.found().reshape(reading.keys.shape)
            else:
                results[at] = rows
        return results


def _largest(values: Floats) -> float:
    return max(float(values.max(initial=0)), -float(values.min(initial=0)))


def _check_range(table: str, values: Floats, element: Element) -> None:
    largest = _largest(values)
    if not math.isfinite(largest):
        raise Invalid(f"values for {table!r} hold NaN or infinity; nothing was sent")
    if largest >= element.overflows_at:
        raise Invalid(
            f"values for {table!r} reach {largest:g}, too large for wire_type {element.name!r}; "
            "nothing was sent"
        )


def _joined(arrays: list[Any]) -> Any:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _as_rows(values: Floats, dim: int) -> Floats:
    """Only the last block of a dense tensor can be short."""
    if short := -values.size % dim:
        values = np.concatenate([values.reshape(-1), np.zeros(short, np.float32)])
    return values.reshape(-1, dim)
