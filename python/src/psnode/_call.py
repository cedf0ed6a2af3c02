"""One run of a batch: merges duplicates, orders the exchanges, and judges the outcome."""

import contextlib
import json
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from psnode import _wire as wire
from psnode._cluster import Cluster
from psnode._elements import FLOAT32, Element
from psnode._errors import Error, Invalid, Outcome, Overflow, RolledBack
from psnode._exchange import NO_SEAT, Exchange, Seat
from psnode._handle import Handle
from psnode._keys import Floats, Ids, keep_last, sum_duplicates
from psnode._operations import Pull, Write
from psnode._waves import Wave, cut, cut_step


@dataclass(slots=True)
class Writing:
    table: Handle
    op: int
    keys: list[Ids]
    values: list[Floats]
    rate: float | None = None
    step: int = 0


@dataclass(slots=True)
class Reading:
    table: Handle
    keys: Ids
    flags: int


class Call:
    """Checks and copies its input when it is made, so bad input changes nothing."""

    def __init__(self, cluster: Cluster, writings: list[Writing], readings: list[Reading]) -> None:
        cluster.check_open()
        self._cluster = cluster
        self._shards = len(cluster.await_layout(cluster.deadline()).routes)
        self._written = [writing.table for writing in writings]
        self._writes = [self._write(writing) for writing in writings]
        self._readings = list(readings)
        self._pulls = [self._pull(reading) for reading in readings]
        self._sent: list[Wave] = []
        self.has_pulls = bool(readings)
        self.discarded = False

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
        table._was_written = True
        write = Write(
            table._current_id(), dim, element, routing or table._route(keys, self._shards)
        )
        write.carry(writing.op, values, writing.rate, writing.step)
        return write

    def _pull(self, reading: Reading) -> Pull:
        table, element = reading.table, self._cluster.settings.element
        routing = table._route(reading.keys.reshape(-1), self._shards)
        return Pull(table._current_id(), table.spec.dim, element, routing, reading.flags)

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
        for reading, pull in zip(self._readings, self._pulls, strict=True):
            pull.routing.places()
            if reading.table._was_written:
                pull.routing.surely_distinct()

    def _follow_restore(self, deadline: float) -> bool:
        before = [pull.table_id for pull in self._pulls]
        for reading, pull in zip(self._readings, self._pulls, strict=True):
            reading.table._reopen(deadline)
            pull.table_id = reading.table._id
        return before != [pull.table_id for pull in self._pulls]

    def _judged(self, error: Error, deadline: float) -> Error:
        if isinstance(error, RolledBack):
            with contextlib.suppress(Error):  # so that the caller's next write works
                for table in self._written:
                    table._reopen(deadline)
        if any(wave.in_doubt - wave.applied.keys() for wave in self._sent):
            error.outcome = Outcome.UNKNOWN
        elif any(wave.applied for wave in self._sent):
            error.outcome = Outcome.PARTLY_APPLIED
        error.args = (f"{error} (the write's outcome: {error.outcome.value})",)
        return error

    def _raise_overflow(self) -> None:
        # Every piece of a sync step gets the same list.
        reports = [json.loads(text) for text in {t for w in self._sent for t in w.overflows.values()}]
        if not reports:
            return
        keys = {
            table.name: sorted({key for r in reports for key in r["keys"].get(str(write.table_id), [])})
            for table, write in zip(self._written, self._writes, strict=True)
        }
        keys = {name: left for name, left in keys.items() if left}
        named = "".join(
            f"; table {name!r}, keys {left[:10]}{' and more' if left[10:] else ''}"
            for name, left in keys.items()
        )
        error = Overflow(
            f"the write is applied, except to {sum(report['rows'] for report in reports)} of its "
            f"rows, which it would have made infinite{named}. Clip the gradients or lower the "
            "rate, and do not send this write again",
            Outcome.PARTLY_APPLIED,
        )
        error.keys = keys
        raise error

    def results(self) -> list[Any]:
        """Call it last: it raises for rows that overflowed, though the call has succeeded."""
        self._raise_overflow()
        results: list[Any] = []
        for reading, pull in zip(self._readings, self._pulls, strict=True):
            spec = reading.table.spec
            if spec.shape:
                rows = pull.rows().reshape(-1)[: math.prod(spec.shape)].reshape(spec.shape)
            else:
                rows = pull.rows().reshape(*reading.keys.shape, spec.dim)
            if reading.flags & wire.WANT_FOUND:
                results.append((rows, pull.found().reshape(reading.keys.shape)))
            else:
                results.append(rows)
        return results


def _check_range(table: str, values: Floats, element: Element) -> None:
    largest = max(float(values.max(initial=0)), -float(values.min(initial=0)))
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
