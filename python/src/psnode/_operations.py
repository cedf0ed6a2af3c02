"""Operations on one table, as the sections that they add to a frame."""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from psnode import _wire as wire
from psnode._elements import Element
from psnode._keys import Floats, Ids, Routing

_SECTION_BYTES = wire.SECTION.size
SCAN_PAGE_BYTES = 1 << 20

_SPARE_BYTES = range(128 << 10, (16 << 20) + 1)
_spares: deque[NDArray[np.uint8]] = deque(maxlen=2)
"""Buffers of finished pulls. Freeing one together with the rows that it became makes malloc hand
both back to the system, and faulting them in again would double a step's time."""


def _buffer(size: int) -> NDArray[np.uint8]:
    try:
        if size in _SPARE_BYTES and len(spare := _spares.pop()) >= size:
            return spare
    except IndexError:
        pass
    return np.empty(size, np.uint8)


class Operation:
    """Its keys are sorted by shard, so that a section is a range of them."""

    def __init__(self, table_id: int, width: int, element: Element, routing: Routing) -> None:
        self.table_id = table_id
        self.routing = routing
        self._keys = routing.sorted_keys
        self._width = width
        self._element = element
        self._row_bytes = width * element.dtype.itemsize
        self.bytes_per_key = 9 + self._row_bytes

    def append(
        self, chunks: list[wire.Bytes], sinks: list[memoryview], start: int, end: int
    ) -> int:
        """Adds a section to `chunks`, and where its answers go to `sinks`. Returns its size."""
        raise NotImplementedError


class Pull(Operation):
    def __init__(
        self, table_id: int, width: int, element: Element, routing: Routing, flags: int
    ) -> None:
        super().__init__(table_id, width, element, routing)
        self._flags = flags
        self._buffer = _buffer(len(routing.order) * self._row_bytes)
        self._rows = self._buffer.data
        self._found = memoryview(bytearray(len(routing.order))) if flags & wire.WANT_FOUND else None

    def append(
        self, chunks: list[wire.Bytes], sinks: list[memoryview], start: int, end: int
    ) -> int:
        count = end - start
        header = wire.SECTION.pack(
            self.table_id, wire.PULL, self._element.code, self._flags, count, self._width, 0.0, 0
        )
        chunks += (header, self._keys[8 * start : 8 * end])
        sinks.append(self._rows[start * self._row_bytes : end * self._row_bytes])
        if self._found is not None:
            sinks.append(self._found[start:end])
        return _SECTION_BYTES + 8 * count

    def rows(self) -> Floats:
        """Can be called once, since it gives the buffer away."""
        buffer = self._buffer
        del self._buffer, self._rows
        shape = len(self.routing.order), self._width
        rows = np.ndarray(shape, self._element.dtype, buffer.data).take(self.routing.places(), 0)
        if len(buffer) in _SPARE_BYTES:
            _spares.append(buffer)
        return self._element.widen(rows)

    def found(self) -> NDArray[np.bool_]:
        return np.asarray(self._found).view(np.bool_).take(self.routing.places())


class Write(Operation):
    """Its keys must be distinct. It copies what it needs, so a resend has the same contents."""

    _flags = 0
    _rate = 0.0
    _values: memoryview | None = None

    def carry(self, op: int, values: Floats | None, rate: float | None, step: int) -> None:
        self._op, self._step = op, step
        if rate is not None:
            self._flags, self._rate = wire.HAS_RATE, rate
        if values is not None:
            rows = self._element.narrow(values).take(self.routing.order, axis=0)
            self._values = rows.reshape(-1).view(np.uint8).data

    def append(
        self, chunks: list[wire.Bytes], sinks: list[memoryview], start: int, end: int
    ) -> int:
        count = end - start
        header = wire.SECTION.pack(
            self.table_id,
            self._op,
            self._element.code,
            self._flags,
            count,
            self._width,
            self._rate,
            self._step,
        )
        chunks += (header, self._keys[8 * start : 8 * end])
        size = _SECTION_BYTES + 8 * count
        if self._values is not None:
            chunks.append(self._values[start * self._row_bytes : end * self._row_bytes])
            size += count * self._row_bytes
            if padding := -size % 8:
                chunks.append(bytes(padding))
                size += padding
        return size


class Scan:
    """One page of a shard's rows."""

    def __init__(self, table_id: int, width: int, cursor: int) -> None:
        room = SCAN_PAGE_BYTES // (8 + 4 * width)
        self._width = width
        self._header = wire.SECTION.pack(table_id, wire.SCAN, 0, 0, room, width, 0.0, cursor)
        self._rows_at = wire.SCAN_HEADER.size + 8 * room
        self._page = bytearray(self._rows_at + 4 * room * width)

    def append(
        self, chunks: list[wire.Bytes], sinks: list[memoryview], start: int, end: int
    ) -> int:
        chunks.append(self._header)
        sinks.append(memoryview(self._page))
        return _SECTION_BYTES

    def page(self) -> tuple[int, bool, Ids, Floats]:
        """The next cursor, whether the shard has ended, and the ids with their rows."""
        cursor, count, ended = wire.SCAN_HEADER.unpack_from(self._page)
        ids = np.frombuffer(self._page, "<i8", count, wire.SCAN_HEADER.size).astype(np.int64)
        rows = np.frombuffer(self._page, "<f4", count * self._width, self._rows_at)
        return cursor, bool(ended), ids, rows.astype(np.float32).reshape(count, self._width)


class ChangePages:
    """One page of changes from each of some shards. A span starts with its shard's number."""

    class Page(NamedTuple):
        position: bytes
        flags: int
        expected: int
        step: int
        deleted: Ids
        ids: Ids
        rows: Floats

    def __init__(self, table_id: int, width: int, asked: dict[int, tuple[bytes, int]]) -> None:
        """`asked` has each shard's position, and the room for its answer in rows."""
        self._table_id, self._width, self._asked = table_id, width, asked
        self._replies = {
            shard: bytearray(wire.PAGE_HEADER.size + room * (8 + 4 * width))
            for shard, (_, room) in asked.items()
        }

    def append(
        self, chunks: list[wire.Bytes], sinks: list[memoryview], start: int, end: int
    ) -> int:
        position, room = self._asked[start]
        header = wire.SECTION.pack(self._table_id, wire.CHANGES, 0, 0, room, self._width, 0.0, 0)
        chunks += (header, position)
        sinks.append(memoryview(self._replies[start]))
        return _SECTION_BYTES + len(position)

    def page(self, shard: int) -> Page:
        reply, at = self._replies[shard], wire.PAGE_HEADER.size
        position, count, deleted, flags, expected, step = wire.PAGE_HEADER.unpack_from(reply)
        keys = np.frombuffer(reply, "<i8", deleted + count, at)
        weights = np.frombuffer(reply, "<f4", count * self._width, at + keys.nbytes)
        rows = weights.reshape(count, self._width)
        return self.Page(position, flags, expected, step, keys[:deleted], keys[deleted:], rows)
