"""Cuts operations on tables into bounded parts, each for one shard."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psnode import _wire as wire
from psnode._elements import FLOAT32, Element
from psnode._errors import Invalid
from psnode._keys import Floats, Ids, by_shard

MAX_PART_BYTES = 2 << 20
"""Of request and of reply. A WRITE and a READ of this size fit one frame with room to spare."""

_OVERHEAD_BYTES = wire.SECTION.size + 16  # a section's header and paddings


class Part:
    """Sections for one shard, where their answers go, and what became of them."""

    __slots__ = (
        "applied",
        "chunks",
        "discarded",
        "flags",
        "in_doubt",
        "kind",
        "number",
        "piece",
        "reply_size",
        "sinks",
        "size",
        "value",
    )

    def __init__(self, kind: int, number: int = 0) -> None:
        self.kind = kind
        self.number = number
        self.piece = 0
        self.flags = 0
        self.chunks: list[wire.Bytes] = []
        self.size = wire.PART.size
        self.sinks: list[memoryview] = []
        self.reply_size = 0
        self.value = 0
        self.applied = False
        self.in_doubt = False
        self.discarded = False

    def add(self, chunk: wire.Bytes) -> None:
        self.chunks.append(chunk)
        self.size += len(chunk)
        if padding := -len(chunk) % 8:
            self.chunks.append(bytes(padding))
            self.size += padding

    def expect(self, sink: memoryview) -> None:
        self.sinks.append(sink)
        self.reply_size += wire.padded(len(sink))

    def fill(self, reply: memoryview, at: int) -> None:
        for sink in self.sinks:
            sink[:] = reply[at : at + len(sink)]
            at += wire.padded(len(sink))


def bytes_of(array: NDArray[Any]) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


class Operation:
    """One operation on one table, with its keys sorted by shard."""

    def __init__(self, table_id: int, width: int, element: Element, keys: Ids, shards: int) -> None:
        self.table_id = table_id
        self._width = width
        self._element = element
        self._row_bytes = width * element.dtype.itemsize
        self._order, self.counts = by_shard(keys, shards)
        self._keys = bytes_of(keys.take(self._order).astype("<i8", copy=False))
        self.bytes_per_key = 9 + self._row_bytes

    def append(self, part: Part, start: int, end: int) -> None:
        """Adds a section for the sorted keys from `start` to `end`."""
        raise NotImplementedError

    def _begin(
        self, part: Part, start: int, end: int, op: int, flags: int, rate: float, step: int
    ) -> None:
        count = end - start
        header = wire.SECTION.pack(
            self.table_id, op, self._element.code, flags, count, self._width, rate, step
        )
        part.chunks += (header, self._keys[8 * start : 8 * end])
        part.size += wire.SECTION.size + 8 * count


class Pull(Operation):
    def __init__(
        self, table_id: int, width: int, element: Element, keys: Ids, shards: int, flags: int
    ) -> None:
        super().__init__(table_id, width, element, keys, shards)
        self._flags = flags
        self._rows = np.empty((len(keys), width), element.dtype)
        self._found = np.empty(len(keys), np.bool_)
        self._row_sink, self._found_sink = bytes_of(self._rows), bytes_of(self._found)

    def append(self, part: Part, start: int, end: int) -> None:
        self._begin(part, start, end, wire.PULL, self._flags, 0.0, 0)
        part.expect(self._row_sink[start * self._row_bytes : end * self._row_bytes])
        if self._flags & wire.WANT_FOUND:
            part.expect(self._found_sink[start:end])

    def _in_input_order(self, answers: NDArray[Any]) -> NDArray[Any]:
        # Gathering rows is several times as fast as scattering them.
        places = np.empty_like(self._order)
        places[self._order] = np.arange(len(places))
        return answers.take(places, axis=0)

    def rows(self) -> Floats:
        return self._element.widen(self._in_input_order(self._rows))

    def found(self) -> NDArray[np.bool_]:
        return self._in_input_order(self._found)


class Write(Operation):
    """Its keys must be distinct. It copies what it needs, so a resend has the same contents."""

    def carry(self, op: int, values: Floats | None, rate: float | None, step: int) -> None:
        element = self._element
        self._header = (op, 0 if rate is None else wire.HAS_RATE, rate or 0.0, step)
        self._values = None
        if values is not None:
            narrowed = element.narrow(values.take(self._order, axis=0))
            if element is not FLOAT32 and not np.isfinite(element.widen(narrowed)).all():
                raise Invalid(f"a value is too large for {element.name}; nothing was sent")
            self._values = bytes_of(narrowed)

    def append(self, part: Part, start: int, end: int) -> None:
        self._begin(part, start, end, *self._header)
        if self._values is not None:
            part.add(self._values[start * self._row_bytes : end * self._row_bytes])


def cut(operations: Iterable[Operation], kind: int, number: int) -> dict[int, list[Part]]:
    """The parts of each shard that has keys."""
    parts: dict[int, list[Part]] = {}
    for operation in operations:
        start = 0
        for shard, count in enumerate(operation.counts):
            if not count:
                continue
            pieces = parts.get(shard) or parts.setdefault(shard, [Part(kind, number)])
            end = start + count
            while start < end:
                part = pieces[-1]
                free = MAX_PART_BYTES - _OVERHEAD_BYTES - part.size - part.reply_size
                stop = min(end, start + free // operation.bytes_per_key)
                if stop > start:
                    operation.append(part, start, stop)
                    start = stop
                else:
                    pieces.append(Part(kind, number))
    return parts


def cut_step(
    operations: Iterable[Operation], step: int, shards: Sequence[int]
) -> dict[int, list[Part]]:
    """A sync step, which ends at every one of `shards`, keys or none."""
    parts = cut(operations, wire.STEP, step)
    for shard in shards:
        pieces = parts.setdefault(shard, [Part(wire.STEP, step)])
        for index, piece in enumerate(pieces):
            piece.piece = index
        pieces[-1].flags = wire.LAST_PIECE
    return parts
