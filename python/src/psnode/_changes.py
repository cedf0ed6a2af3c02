"""A table's change stream, as docs/internals/change-stream.md describes it."""

import base64
import struct
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from psnode import _wire as wire
from psnode._errors import Error, Invalid, NotFound, RolledBack
from psnode._exchange import NO_SEAT, Exchange
from psnode._handle import Handle
from psnode._keys import Floats, Ids
from psnode._operations import ChangePages
from psnode._waves import Wave

_CURSOR_VERSION = 1
_CURSOR_HEAD = struct.Struct("<BiB")  # version, table, length of the cluster's id
_POSITION_BYTES = 32
_START = bytes(_POSITION_BYTES)
_ENDED, _RESTART, _EXPIRING = 1, 2, 4

_EXPIRY_PAUSE_SECONDS = 0.02
_MAX_IDLE_ROUNDS = 1500
"""A shard whose disk has failed removes no expired rows, so the wait for that needs an end."""


@dataclass(frozen=True, slots=True, eq=False)
class Change:
    """One batch of a change stream.

    To apply it: if `reset`, forget every row; remove `deleted`; store the rows; and then keep the
    cursor. The arrays are the caller's to keep.
    """

    ids: Ids
    """Distinct, and none in `deleted`. For a dense tensor, the numbers of its blocks."""
    rows: Floats
    """The current row of each id. A dense tensor's last block is padded."""
    deleted: Ids
    """Ids that have no row now. The reader may never have seen some of them."""
    cursor: str
    """Text from which any client goes on after this change, in Python or Java."""
    reset: bool
    """Whether a snapshot starts here, which replaces all that came before."""
    caught_up: bool
    """Whether the reader now has every write that was acknowledged before it asked."""


@dataclass(slots=True)
class _Cursor:
    cluster_id: str
    table_id: int
    positions: list[bytes]

    def text(self) -> str:
        cluster = self.cluster_id.encode()
        head = _CURSOR_HEAD.pack(_CURSOR_VERSION, self.table_id, len(cluster))
        body = b"".join([head, cluster, *self.positions])
        return base64.urlsafe_b64encode(body + struct.pack("<I", zlib.crc32(body))).decode()

    @staticmethod
    def parse(text: str | bytes) -> "_Cursor":
        """Takes bytes too, since that is how many stores give text back."""
        try:
            raw = base64.urlsafe_b64decode(text)
            body = raw[:-4]
            version, table_id, length = _CURSOR_HEAD.unpack_from(body)
            if version != _CURSOR_VERSION or raw[-4:] != struct.pack("<I", zlib.crc32(body)):
                raise ValueError("wrong checksum or version")
            first = _CURSOR_HEAD.size + length
            starts = range(first, len(body) - _POSITION_BYTES + 1, _POSITION_BYTES)
            positions = [body[at : at + _POSITION_BYTES] for at in starts]
            return _Cursor(body[_CURSOR_HEAD.size : first].decode(), table_id, positions)
        except (TypeError, ValueError, struct.error):
            raise Invalid(
                "since is no cursor of a change, or is damaged; "
                "leave it out to start from a snapshot"
            ) from None


@dataclass(slots=True)
class _Progress:
    """Where the reader stands in one shard."""

    position: bytes = _START
    expected: int = 0
    """An answer has the size that was asked for, so a pass starts by asking for none."""
    pass_is_of_this_round: bool = False
    done: bool = False
    expiring: bool = False
    step: int = 0


class _Reader:
    """Follows one table id.

    A round is over once every shard has ended a pass that began within the round.
    """

    def __init__(self, table: Handle, since: _Cursor | None) -> None:
        self._cluster = cluster = table._cluster
        count = len(cluster.await_layout(cluster.deadline()).routes)
        self.table_id = table._current_id()
        self._dim = table.spec.dim
        self._cluster_id = cluster.cluster_id or ""
        self._shards = [_Progress() for _ in range(count)]
        self._reset = True
        self._steps_of_last_round: int | None = None
        self._idle_rounds = 0
        own = self._cluster_id, self.table_id, count
        if since is not None and (since.cluster_id, since.table_id, len(since.positions)) == own:
            self._shards = [_Progress(position) for position in since.positions]
            self._reset = False

    def cursor(self) -> _Cursor:
        return _Cursor(self._cluster_id, self.table_id, [one.position for one in self._shards])

    def step(self) -> Change | None:
        """Fetches a page from each shard that is behind."""
        pages = self._fetch()
        if any(page.flags & _RESTART for page in pages.values()):
            self._shards, self._reset = [_Progress() for _ in self._shards], True
            return None
        for number, page in pages.items():
            shard = self._shards[number]
            # The second word of a position is 0 between passes.
            shard.pass_is_of_this_round |= not any(shard.position[8:16])
            shard.done = shard.pass_is_of_this_round and bool(page.flags & _ENDED)
            shard.position, shard.expected, shard.step = page.position, page.expected, page.step
            shard.expiring = bool(page.flags & _EXPIRING)
        ids = np.concatenate([page.ids for page in pages.values()])
        deleted = np.concatenate([page.deleted for page in pages.values()])
        empty = not (len(ids) or len(deleted))
        self._idle_rounds = self._idle_rounds if empty else 0
        caught_up = all(shard.done for shard in self._shards) and self._end_round()
        if empty and not caught_up:
            return None
        rows = np.concatenate([page.rows for page in pages.values()])
        reset, self._reset = self._reset, False
        return Change(ids, rows, deleted, self.cursor().text(), reset, caught_up)

    def _fetch(self) -> dict[int, ChangePages.Page]:
        row_bytes = 8 + 4 * self._dim
        most = max(1, min(256 << 10, (8 << 20) // len(self._shards)) // row_bytes)
        asked = {
            number: (shard.position, min(shard.expected, most))
            for number, shard in enumerate(self._shards)
            if not shard.done
        }
        pages, wave = ChangePages(self.table_id, self._dim, asked), Wave(wire.READ)
        largest = wire.PAGE_HEADER.size + row_bytes * max(room for _, room in asked.values())
        wave.add(pages, {number: (number, number) for number in asked}, largest)
        Exchange(self._cluster, [wave], NO_SEAT, self._cluster.deadline()).run()
        try:
            return {number: pages.page(number) for number in asked}
        except ValueError:
            raise Error("a server answered with more changes than were asked for") from None

    def _end_round(self) -> bool:
        """Whether the reader has caught up.

        A row that is too many steps old reads as absent at once, but is listed as deleted only
        when its shard removes it. So on a table at rest, the reader waits for that.
        """
        steps = sum(shard.step for shard in self._shards)
        at_rest = self._steps_of_last_round in (None, steps)
        self._steps_of_last_round = steps
        for shard in self._shards:
            shard.done = shard.pass_is_of_this_round = False
        expiring = any(shard.expiring for shard in self._shards)
        if not (expiring and at_rest and self._idle_rounds < _MAX_IDLE_ROUNDS):
            return True
        self._idle_rounds += 1
        time.sleep(_EXPIRY_PAUSE_SECONDS)
        return False


def changes_of(table: Handle, since: str | bytes | None) -> Iterator[Change]:
    """A damaged cursor is refused at once, and not at the first iteration."""
    return _until_caught_up(table, None if since is None else _Cursor.parse(since))


def _until_caught_up(table: Handle, cursor: _Cursor | None) -> Iterator[Change]:
    reader = _Reader(table, cursor)
    while True:
        try:
            change = reader.step()
        except (RolledBack, NotFound):
            table._reopen(table._cluster.deadline())
            if table._id == reader.table_id:
                raise
            reader = _Reader(table, cursor)
            continue
        if change is not None:
            cursor = reader.cursor()
            yield change
            if change.caught_up:
                return
