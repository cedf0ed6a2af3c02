"""Pulls or pushes on many small tables of one width, laid out together.

A frame has a section for each table and shard, so 27 tables on 32 shards make 864. Written one by
one, they would cost far more than their few rows. A stack writes the same bytes with a fixed
number of NumPy calls.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from psnode import _wire as wire
from psnode._elements import Element
from psnode._keys import Floats, Ids, Spans, hash_of, shard_of

MIN_TABLES = 3
_MAX_BYTES = 1 << 20
"""Of one shard's share of a stack, which is never cut and so must fit a part."""
_MAX_CELLS_PER_KEY = 16
_HEADER = np.dtype(
    [
        *[("table", "<u4"), ("op", "u1"), ("element", "u1"), ("flags", "<u2")],
        *[("count", "<u4"), ("width", "<u4"), ("rate", "<f8"), ("step", "<u8")],
    ]
)
"""`wire.SECTION`, for many sections at once."""

_Offsets = NDArray[np.int64]


class Header(NamedTuple):
    """What the sections of one table share."""

    table_id: int
    flags: int
    rate: float = 0.0
    step: int = 0


class Stack:
    """One operation for `cut`, in which all of a shard's sections count as a single key."""

    def __init__(
        self, op: int, keys: Sequence[Ids], width: int, element: Element, shards: int
    ) -> None:
        self._op, self._width, self._element = op, width, element
        self._row_bytes = width * element.dtype.itemsize
        self._tables = len(keys)
        self._lengths = [len(one) for one in keys]
        self._keys = np.concatenate(keys)
        self._table = np.repeat(np.arange(len(keys)), self._lengths)
        shard = shard_of(hash_of(self._keys), shards)
        # A cell is one table's keys in one shard. Those that have any become sections.
        self._cell = shard * len(keys) + self._table
        self._counts = np.bincount(self._cell, minlength=shards * len(keys))
        self._rank = np.empty_like(self._cell)
        self._rank[shard.astype(np.uint16).argsort(kind="stable")] = np.arange(len(shard))
        self._rank -= _starts(self._counts).take(self._cell)

        value_bytes = (self._counts * self._row_bytes + 7) & ~7
        key_bytes = (self._counts > 0) * wire.SECTION.size + 8 * self._counts
        self._request_at = _starts(key_bytes if op == wire.PULL else key_bytes + value_bytes)
        self._reply_at = _starts(value_bytes)
        self._request_ends: list[int] = self._request_at[:: len(keys)].tolist()
        self._reply_ends: list[int] = self._reply_at[:: len(keys)].tolist()
        totals = (key_bytes + value_bytes).reshape(shards, -1).sum(1)
        self.bytes_per_key = max(int(totals.max()), 1)
        self.spans: Spans = {at: (at, at + 1) for at in np.flatnonzero(totals).tolist()}
        self.longest_span = 1
        self._request = memoryview(b"")
        self._reply: NDArray[np.uint8] | None = None

    @classmethod
    def of(
        cls, op: int, keys: Sequence[Ids], width: int, element: Element, shards: int
    ) -> Self | None:
        """None for large tables, which gain nothing, and for a few keys among many empty cells."""
        count = sum(map(len, keys))
        if (
            len(keys) < MIN_TABLES
            or count * (8 + 4 * width) > shards * _MAX_BYTES
            or shards * len(keys) > count * _MAX_CELLS_PER_KEY
        ):
            return None
        stack = cls(op, keys, width, element, shards)
        return stack if stack.bytes_per_key <= _MAX_BYTES else None

    @property
    def routing(self) -> Self:
        return self

    def ascends(self) -> bool:
        """Whether each table's keys do, which shows that they are distinct."""
        rises = self._keys[1:] > self._keys[:-1]
        return bool((rises | (self._table[1:] != self._table[:-1])).all())

    def pack(self, headers: Sequence[Header], values: Floats | None = None) -> None:
        """Copies its input, so a resend has the same contents."""
        request = np.zeros(self._request_ends[-1], np.uint8)
        by_table = np.array(
            [
                (one.table_id, self._op, self._element.code, one.flags, 0, self._width, *one[2:])
                for one in headers
            ],
            _HEADER,
        )
        cells = np.flatnonzero(self._counts)
        sections = by_table.take(cells % self._tables)
        sections["count"] = self._counts.take(cells)
        _records(request, _HEADER.itemsize)[self._request_at.take(cells)] = _as_records(sections)
        keys_at = self._request_at[:-1] + wire.SECTION.size
        request.view("<i8")[(keys_at >> 3).take(self._cell) + self._rank] = self._keys
        if values is None:
            self._reply = np.empty(self._reply_ends[-1], np.uint8)
        else:
            rows = np.ascontiguousarray(self._element.narrow(values))
            offsets = self._offsets(keys_at + 8 * self._counts)
            _records(request, self._row_bytes)[offsets] = _as_records(rows)
        self._request = request.data

    def _offsets(self, cells_at: _Offsets) -> _Offsets:
        offsets: _Offsets = cells_at.take(self._cell) + self._rank * self._row_bytes
        return offsets

    def append(
        self, chunks: list[wire.Bytes], sinks: list[memoryview], start: int, end: int
    ) -> int:
        first, last = self._request_ends[start], self._request_ends[end]
        chunks.append(self._request[first:last])
        if self._reply is not None:
            sinks.append(self._reply.data[self._reply_ends[start] : self._reply_ends[end]])
        return last - first

    def rows(self) -> list[Floats]:
        """Each table's, of a pull that has been answered."""
        assert self._reply is not None
        records = _records(self._reply, self._row_bytes)[self._offsets(self._reply_at)]
        rows = self._element.widen(records.view(self._element.dtype).reshape(-1, self._width))
        ends = np.cumsum(self._lengths).tolist()
        return [rows[end - length : end] for end, length in zip(ends, self._lengths, strict=True)]


def _starts(sizes: _Offsets) -> _Offsets:
    """Where each begins, and then where the last ends."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=starts[1:])
    return starts


def _records(buffer: NDArray[np.uint8], size: int) -> NDArray[np.void]:
    """A view whose element i is the `size` bytes from offset i on."""
    return np.ndarray((len(buffer) - size + 1,), f"V{size}", buffer.data, 0, (1,))


def _as_records(array: NDArray[Any]) -> NDArray[np.void]:
    return array.reshape(-1).view(f"V{array.nbytes // len(array)}")
