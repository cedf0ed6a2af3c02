"""Results do not depend on how a call is cut into parts and frames, or on what it reuses."""

import socket
import struct

import numpy as np
import pytest

import psnode
from conftest import counter
from fake_node import HANG_UP, FakeNode, parts_of, statuses
from psnode import _exchange, _waves, _wire
from psnode._connection import Connection
from psnode._exchange import Seat
from psnode._wire import Code

PART_BYTES = 600
IDS = 3000


@pytest.fixture
def tiny_parts(monkeypatch):
    monkeypatch.setattr(_waves, "MAX_PART_BYTES", PART_BYTES)
    monkeypatch.setattr(_exchange, "_FRAME_BYTES", 4 * PART_BYTES)


@pytest.fixture
def node():
    node = FakeNode(shards=8)
    yield node
    node.close()


@pytest.mark.parametrize("mode", ["async", "sync"])
@pytest.mark.parametrize("wire_type", ["float32", "bfloat16"])
def test_batches_of_many_waves_match_a_local_model(ps, name, tiny_parts, mode, wire_type):
    random = np.random.default_rng(1)
    with psnode.connect(ps.seeds, wire_type=wire_type) as client:
        tables = [counter(client, f"{name}-{dim}", dim) for dim in (1, 3, 8)]
        models = [(np.zeros((IDS, table.dim)), np.zeros(IDS, bool)) for table in tables]
        with client.join(name, mode=mode, size=1, rank=0) as me:
            for _ in range(12):
                batch, expected = psnode.Batch(), []
                for table, (rows, found) in zip(tables, models, strict=True):
                    pushed, pulled = (
                        random.integers(IDS, size=size)
                        for size in random.choice([0, 1, 40, 700], 2)
                    )
                    gradients = random.integers(-3, 4, (len(pushed), table.dim))
                    batch.push(table, pushed, gradients).pull(table, pulled, return_found=True)
                    np.subtract.at(rows, pushed, gradients)
                    found[pushed] = True
                    expected.append((rows[pulled], found[pulled]))
                np.testing.assert_equal(me.end_step(batch), expected)


def test_parts_are_bounded_and_a_shards_waves_have_numbers_of_their_own(node, tiny_parts):
    with psnode.connect(node.address) as ps:
        ps.table("t").push(np.arange(1000), np.ones((1000, 2)))
    assert max(24 + len(part.sections) for part in node.parts) <= PART_BYTES
    assert len({(part.shard, part.number) for part in node.parts}) == len(node.parts) > 8
    assert sum(_wire.SECTION.unpack_from(part.sections)[4] for part in node.parts) == 1000


def test_only_unanswered_frames_are_sent_again(node, tiny_parts):
    answer = node.on_rows
    node.on_rows = lambda frame: HANG_UP if len(node.frames) == 2 else answer(frame)
    with psnode.connect(node.address) as ps:
        ps.table("t").push(np.arange(200), np.ones((200, 2)))
    answered, lost, again = map(parts_of, node.frames)
    assert [part.shard for part in answered + lost] == list(range(8))
    assert [part._replace(age=0) for part in again] == lost


def test_rows_that_followed_a_refused_piece_are_not_returned(tiny_parts):
    """The step takes two frames. The first is refused, so the second's rows predate the step."""
    node = FakeNode(shards=1)

    def on_rows(frame):
        parts = parts_of(frame)
        if parts[-1].kind == _wire.READ:
            return statuses([0] * len(parts)) + struct.pack("<2f", *[len(node.frames)] * 2)
        return statuses([Code.RETRY if len(node.frames) == 1 else 0] * len(parts))

    node.on_rows = on_rows
    with psnode.connect(node.address) as ps:
        table = ps.table("t")
        batch = psnode.Batch().push(table, np.arange(80), np.ones((80, 2))).pull(table, [1])
        call = batch._prepare(ps._cluster)
        call.end_step(Seat(group=1, rank=0, member=1), 0)
    node.close()
    assert [part.kind for part in node.parts] == ([_wire.STEP] * 3 + [_wire.READ]) * 2
    assert call.results()[0].tolist() == [[4, 4]]


def test_a_restore_between_two_waves_repeats_the_whole_pull(tiny_parts):
    node = FakeNode(shards=1)

    def on_rows(frame):
        parts = parts_of(frame)
        table_id, _, _, _, count, *_ = _wire.SECTION.unpack_from(parts[-1].sections)
        rows = np.full((count, 2), table_id, np.float32).tobytes()
        if len(node.frames) != 2:
            return statuses([0] * len(parts)) + rows
        node._table["id"] = 2
        refusal = statuses([Code.ROLLED_BACK])
        return refusal[:32] + rows + refusal[32:]

    node.on_rows = on_rows
    with psnode.connect(node.address) as ps:
        table = ps.table("t")
        (rows,) = psnode.Batch().push(table, [1], [[1, 1]]).pull(table, np.arange(80)).run()
    node.close()
    assert rows.tolist() == [[2, 2]] * 80


def test_calls_work_where_there_is_no_poll(node, monkeypatch):
    monkeypatch.delattr("select.poll")
    with psnode.connect(node.address) as ps:
        ps.table("t").push([1], [[1, 1]])
    assert len(node.parts) == 1


@pytest.mark.parametrize("stride", [1, 13, 5000, 8000])
def test_frames_are_whole_however_their_bytes_arrive(stride):
    random = np.random.default_rng(stride)
    bodies = [random.bytes(size) for size in (0, 5, 8170, 3, 20_000, 0, 9000, 100)]
    stream = b"".join(
        _wire.FRAME.pack(16 + len(body), 1, _wire.RESULT, index) + body
        for index, body in enumerate(bodies)
    )
    ours, theirs = socket.socketpair()
    with ours, theirs:
        connection, received = Connection("pair", ours), []
        for at in range(0, len(stream), stride):
            theirs.sendall(stream[at : at + stride])
            while frame := connection.receive():
                received.append((frame.id, bytes(frame.body)))
    assert received == list(enumerate(bodies))


def test_a_push_of_the_ids_just_pulled_still_merges_and_checks(ps, name):
    table = ps.table(name, dim=1, optimizer=psnode.Adagrad(lr=1), init=psnode.Zeros())
    ids = np.array([9, 4, 6])
    table.push(ids, np.zeros((3, 1)))
    table.pull(ids)
    with pytest.raises(psnode.Invalid, match="NaN"):
        table.push(ids, [[1], [1], [np.nan]])
    ids[2] = 9  # known to be distinct a moment ago
    table.push(ids, [[1], [0], [2]])
    assert table.pull(ids).tolist() == [[-1], [0], [-1]]
    table.push(ids, [[2], [0], [2]])
    np.testing.assert_allclose(table.pull([9, 6]), [[-1 - 4 / 5], [0]], atol=1e-6)
