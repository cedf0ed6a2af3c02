"""Cuts operations into waves of bounded parts, and packs those into frames.

A part has no object of its own: making one for every shard would cost more than moving its rows.
"""

from collections.abc import Iterable, Sequence

from psnode import _wire as wire
from psnode._keys import Spans
from psnode._layout import Route
from psnode._operations import ChangePages, Operation, Scan
from psnode._stacks import Stack

MAX_PART_BYTES = 2 << 20
"""Of request and of reply. A WRITE and a READ of this size fit one frame with room to spare."""

_Sections = Operation | Scan | Stack | ChangePages
_PART_BYTES = wire.PART.size
_SECTION_OVERHEAD_BYTES = wire.SECTION.size + 16  # its header and paddings


class Wave:
    """Parts of one kind and number, one for each of `shards`, and what became of them."""

    def __init__(self, kind: int, number: int = 0, shards: Iterable[int] = ()) -> None:
        self.kind = kind
        self.number = number
        self.piece = 0
        self.flags = 0
        self.shards = set(shards)
        self.sections: list[tuple[_Sections, Spans]] = []
        self.part_bytes = _PART_BYTES
        """No part is larger, with its reply."""
        self.applied: dict[int, int] = {}
        """The shards that answered "done", each with the value of its status."""
        self.overflows: dict[int, str] = {}
        """For each shard, its JSON list of the rows that it left as they were."""
        self.in_doubt: set[int] = set()
        self.discarded = False

    def add(self, operation: _Sections, spans: Spans, most_bytes: int) -> None:
        """Gives each shard in `spans` one more section, with `most_bytes` of keys and rows."""
        self.sections.append((operation, spans))
        self.shards.update(spans)
        self.part_bytes += _SECTION_OVERHEAD_BYTES + most_bytes


class Request:
    """The parts that some waves have for some shards, as the chunks of one frame."""

    def __init__(self, waves: list[Wave], shards: list[int], routes: Sequence[Route]) -> None:
        self.chunks: list[wire.Bytes] = []
        self.size = 0
        self.parts: list[tuple[Wave, int]] = []
        self._sinks: list[memoryview] = []
        for wave in waves:
            self._pack(wave, shards, routes)

    def _pack(self, wave: Wave, shards: list[int], routes: Sequence[Route]) -> None:
        chunks, sinks = self.chunks, self._sinks
        for shard in shards:
            if shard not in wave.shards:
                continue
            header_at, size = len(chunks), _PART_BYTES
            chunks.append(b"")
            for operation, spans in wave.sections:
                if shard in spans:
                    start, end = spans[shard]
                    size += operation.append(chunks, sinks, start, end)
            chunks[header_at] = wire.PART.pack(
                size, shard, wave.kind, wave.flags, routes[shard].epoch, wave.piece, wave.number
            )
            self.size += size
            self.parts.append((wave, shard))

    def reply_bytes(self) -> int:
        return sum([(len(sink) + 7) & ~7 for sink in self._sinks])

    def fill(self, reply: memoryview, at: int) -> None:
        for sink in self._sinks:
            size = len(sink)
            sink[:] = reply[at : at + size]
            at += (size + 7) & ~7


def cut(operations: Iterable[Operation | Stack], kind: int, number: int) -> list[Wave]:
    """No wave where there are no keys, and several where one shard's do not fit a part."""
    waves = [Wave(kind, number)]
    for operation in operations:
        spans, longest = operation.routing.spans, operation.routing.longest_span
        while longest > (room := _room_bytes(waves[-1]) // operation.bytes_per_key) and spans:
            if room > 0:
                first, spans = _split(spans, room)
                waves[-1].add(operation, first, room * operation.bytes_per_key)
                longest -= room
            waves.append(Wave(kind, number))
        if spans:
            waves[-1].add(operation, spans, longest * operation.bytes_per_key)
    return waves if waves[0].shards else []


def _room_bytes(wave: Wave) -> int:
    return MAX_PART_BYTES - wave.part_bytes - _SECTION_OVERHEAD_BYTES


def _split(spans: Spans, count: int) -> tuple[Spans, Spans]:
    """The first `count` keys of each shard, and the rest."""
    first = {shard: (start, min(start + count, end)) for shard, (start, end) in spans.items()}
    rest = {
        shard: (start + count, end) for shard, (start, end) in spans.items() if start + count < end
    }
    return first, rest


def cut_step(
    operations: Iterable[Operation | Stack], step: int, shards: Sequence[int]
) -> list[Wave]:
    """The pieces of a sync step. Each goes to every one of `shards`, keys or none."""
    waves = cut(operations, wire.STEP, step) or [Wave(wire.STEP, step)]
    for piece, wave in enumerate(waves):
        wave.piece = piece
        wave.shards.update(shards)
    waves[-1].flags = wire.LAST_PIECE
    return waves
