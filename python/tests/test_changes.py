"""The change stream."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import psnode
from psnode._changes import _Cursor


@pytest.fixture(scope="module")
def ps(tmp_path_factory):
    with psnode.local(checkpoint_dir=tmp_path_factory.mktemp("saves")) as client:
        yield client


class Copy:
    def __init__(self, table):
        self.table, self.rows, self.cursor = table, {}, None

    def apply(self, change):
        if change.reset:
            self.rows.clear()
        for key in change.deleted.tolist():
            self.rows.pop(key, None)
        self.rows.update(zip(change.ids.tolist(), map(bytes, change.rows), strict=True))
        self.cursor = change.cursor

    def follow(self):
        """Returns how many snapshots began, and how many ids came."""
        changes = list(self.table.changes(since=self.cursor))
        for change in changes:
            self.apply(change)
        assert [change.caught_up for change in changes] == [False] * (len(changes) - 1) + [True]
        stored = {}
        for ids, rows in self.table.scan():
            stored.update(zip(ids.tolist(), map(bytes, rows), strict=True))
        assert (self.rows == stored) is True
        return sum(c.reset for c in changes), sum(len(c.ids) + len(c.deleted) for c in changes)


def push(table, ids, **options):
    table.push(ids, np.ones((len(ids), table.dim)), **options)


def test_a_reader_ends_equal_and_starts_again_after_a_restore(ps, name):
    table = ps.table(name, dim=1025)
    push(table, range(4000))
    ps.checkpoints.save(name, tables=[name])
    with psnode.connect(ps.seeds) as other:
        copy = Copy(other.table(name))
        first = next(copy.table.changes())
        assert first.reset and not first.caught_up
        copy.apply(first)
        table.delete(first.ids[:5])
        push(table, first.ids[5:10])
        assert copy.follow()[0] == 0, "it goes on in the middle of a snapshot"
        assert copy.follow() == (0, 0)

        for _ in range(20):
            push(table, [-(2**63), 2**63 - 1, 5000])
        table.delete([5000, 5001])
        copy.cursor = copy.cursor.encode()
        assert copy.follow() == (0, 3)

        ps.checkpoints.restore(name)
        assert copy.follow() == (1, 4000)
        ps.drop(name)
        with pytest.raises(psnode.NotFound):
            copy.follow()


def test_rows_that_expire_or_are_evicted_are_deleted_at_once(ps, name):
    table = ps.table(name, dim=2, expire_after_steps=3, max_rows=500)
    copy = Copy(table)
    for step in range(1, 8):
        push(table, range(400 * step, 400 * step + 400), step=step)
        copy.follow()
    push(table, range(400), step=100)
    assert copy.follow()[0] == 0
    assert max(copy.rows) < 400


def test_a_dense_tensor_comes_as_blocks(ps, name):
    tensor = ps.tensor(name, shape=(50, 99))
    blocks = np.full((5, 1024), np.nan, np.float32)
    cursor = None
    for _ in range(2):
        for change in tensor.changes(since=cursor):
            blocks[change.ids], cursor = change.rows, change.cursor
        assert_array_equal(blocks.ravel()[: 50 * 99].reshape(50, 99), tensor.pull())
        tensor.push(np.ones((50, 99)))


def test_a_cursor_is_a_stored_format_and_a_damaged_one_is_refused(ps, name):
    # ChangeStreamTest pins the same text in Java.
    text = "AQcAAAABYwUAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAaf7Png=="
    assert _Cursor("c", 7, [(5).to_bytes(32, "little")]).text() == text
    table = ps.table(name, dim=2)
    assert [change.reset for change in table.changes(since=text)] == [True]
    for damaged in ["", "monday", text[:-8], text.replace("A", "B", 1), "é", 7]:
        with pytest.raises(psnode.Invalid, match="no cursor"):
            table.changes(since=damaged)
