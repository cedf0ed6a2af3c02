"""Cuts operations on tables into bounded parts, each for one shard."""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psnode import _wire as wire
from psnode._elements import Element
from psnode._keys import Floats, Routing

MAX_PART_BYTES = 2 << 20
"""Of request and of reply. A WRITE and a READ of this size fit one frame with room to spare."""

_PART_BYTES, _SECTION_BYTES = wire.PART.size, wire.SECTION.size
_ROOM_BYTES = MAX_PART_BYTES - _SECTION_BYTES - 16  # less one more section's header and paddings


_SPARE_BYTES = range(128 << 10, (16 << 20) + 1)
_spares: deque[NDArray[np.uint8]] = deque(maxlen=2)
"""Buffers of finished pulls. Freeing one together with the rows that it became makes malloc hand
both back to the system, and faulting them in again would double a step's time."""


class Part:
    """Sections for one shard, where their answers go, and what became of them."""

    # Defaults on the class, since each call makes a part for every shard.
    piece = 0
    flags = 0
    reply_size = 0
    value = 0
    applied = False
    in_doubt = False
    discarded = False

    def __init__(self, kind: int, number: int = 0) -> None:
        self.kind = kind
        self.number = number
        self.size = _PART_BYTES
        self.chunks: list[wire.Bytes] = []
        self.sinks: list[memoryview] = []

    def add(self, chunk: wire.Bytes) -> None:
        self.chunks.append(chunk)
        self.size += len(chunk)
        if padding := -self.size % 8:
            self.chunks.append(bytes(padding))
            self.size += padding

    def expect(self, sink: memoryview) -> None:
        self.sinks.append(sink)
        self.reply_size += (len(sink) + 7) & ~7

    def fill(self, reply: memoryview, at: int) -> None:
        for sink in self.sinks:
            size = len(sink)
            sink[:] = reply[at : at + size]
            at += (size + 7) & ~7


def bytes_of(array: NDArray[Any]) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _buffer(size: int) -> NDArray[np.uint8]:
    try:
        if size in _SPARE_BYTES and len(spare := _spares.pop()) >= size:
            return spare
    except IndexError:
        pass
    return np.empty(size, np.uint8)


class Operation:
    """One operation on one table."""

    _op: int
    _flags = 0
    _rate = 0.0
    _step = 0

    def __init__(self, table_id: int, width: int, element: Element, routing: Routing) -> None:
        self.table_id = table_id
        self.routing = routing
        self._width = width
        self._element = element
        self._row_bytes = width * element.dtype.itemsize
        self.bytes_per_key = 9 + self._row_bytes

    def append(self, part: Part, start: int, end: int) -> None:
        """Adds a section for the sorted keys from `start` to `end`."""
        raise NotImplementedError

    def _begin(self, part: Part, start: int, end: int) -> None:
        header = wire.SECTION.pack(
            self.table_id,
            self._op,
            self._element.code,
            self._flags,
            end - start,
            self._width,
            self._rate,
            self._step,
        )
        part.chunks += (header, self.routing.sorted_bytes[8 * start : 8 * end])
        part.size += _SECTION_BYTES + 8 * (end - start)


class Pull(Operation):
    _op = wire.PULL

    def __init__(
        self, table_id: int, width: int, element: Element, routing: Routing, flags: int
    ) -> None:
        super().__init__(table_id, width, element, routing)
        self._flags = flags
        self._buffer = _buffer(len(routing.order) * self._row_bytes)
        self._found = np.empty(len(routing.order), np.bool_)
        self._row_sink = self._buffer.data

    def append(self, part: Part, start: int, end: int) -> None:
        self._begin(part, start, end)
        part.expect(self._row_sink[start * self._row_bytes : end * self._row_bytes])
        if self._flags & wire.WANT_FOUND:
            part.expect(bytes_of(self._found[start:end]))

    def _in_input_order(self, answers: NDArray[Any]) -> NDArray[Any]:
        # Gathering rows is several times as fast as scattering them.
        places = np.empty_like(self.routing.order)
        places[self.routing.order] = np.arange(len(places))
        return answers.take(places, axis=0)

    def rows(self) -> Floats:
        """Can be called once, since it gives the buffer away."""
        buffer = self._buffer
        del self._buffer, self._row_sink
        received = buffer[: len(self.routing.order) * self._row_bytes].view(self._element.dtype)
        rows = self._in_input_order(received.reshape(-1, self._width))
        if len(buffer) in _SPARE_BYTES:
            _spares.append(buffer)
        return self._element.widen(rows)

    def found(self) -> NDArray[np.bool_]:
        return self._in_input_order(self._found)


class Write(Operation):
    """Its keys must be distinct. It copies what it needs, so a resend has the same contents."""

    _values: memoryview | None = None

    def carry(self, op: int, values: Floats | None, rate: float | None, step: int) -> None:
        self._op, self._step = op, step
        if rate is not None:
            self._flags, self._rate = wire.HAS_RATE, rate
        if values is not None:
            self._values = bytes_of(self._element.narrow(values).take(self.routing.order, axis=0))

    def append(self, part: Part, start: int, end: int) -> None:
        self._begin(part, start, end)
        if self._values is not None:
            part.add(self._values[start * self._row_bytes : end * self._row_bytes])


def cut(operations: Iterable[Operation], kind: int, number: int) -> dict[int, list[Part]]:
    """The parts of each shard that has keys."""
    parts: dict[int, list[Part]] = {}
    for operation in operations:
        start, bytes_per_key = 0, operation.bytes_per_key
        for shard, count in enumerate(operation.routing.counts):
            if not count:
                continue
            if shard in parts:
                part = parts[shard][-1]
            else:
                part = Part(kind, number)
                parts[shard] = [part]
            end = start + count
            while end - start > (
                room := (_ROOM_BYTES - part.size - part.reply_size) // bytes_per_key
            ):
                if room > 0:
                    operation.append(part, start, start + room)
                    start += room
                part = Part(kind, number)
                parts[shard].append(part)
            operation.append(part, start, end)
            start = end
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
