"""A state loads onto its tables as they were, wherever they are restored, and onto no others."""

import contextlib
import copy
import struct
import zlib
from datetime import timedelta

import pytest
import torch
from torch import nn

import psnode
from conftest import counter
from models import DIM
from psnode._keys import fnv1a
from psnode._local import ServerProcess
from psnode.torch import Embedding, without_marks
from twins import Remote

WRITES = {
    "push": lambda table, one: table.push([one], torch.ones(1, table.dim)),
    "assign": lambda table, one: table.assign([one], torch.ones(1, table.dim)),
    "add": lambda table, one: table.add([one], torch.ones(1, table.dim)),
    "delete": lambda table, one: table.delete([one]),
}


def filled(ps, name):
    table = counter(ps, name, 1)
    table.push(range(999), torch.ones(999, 1))
    return table


def loads(module, state):
    try:
        module.load_state_dict(state)
    except psnode.Conflict:
        return False
    return True


@pytest.mark.parametrize("write", WRITES)
def test_any_write_is_noticed_before_and_after_a_restore(ps, name, write):
    ours = Remote(ps, name)
    ours.train()
    ours.tables[1].assign([999], torch.zeros(1, DIM))
    ps.checkpoints.save(name, tables=[table.name for table in ours.tables])
    state = {key: value.clone() for key, value in ours.model.state_dict().items()}
    optimizer = ours.optimizer.state_dict()
    for _ in range(2):
        with psnode.connect(ps.seeds) as other:
            WRITES[write](other.table(ours.tables[1].name), 999)
        nn.init.zeros_(bias := ours.model.dense[0].bias)
        with pytest.raises(psnode.Conflict, match="without_marks"):
            ours.model.load_state_dict(state)
        assert not bias.any() and not loads(ours.optimizer, optimizer)
        ours.model.load_state_dict(without_marks(state))
        assert bias.all()
        ps.checkpoints.restore(name)
        assert loads(ours.model, state) and loads(ours.optimizer, optimizer)


@pytest.mark.parametrize(
    ("limit", "unit"),
    [("max_rows", 1), ("expire_after_steps", 1), ("expire_after", timedelta(hours=1))],
)
def test_a_tighter_life_cycle_counts_as_a_write(ps, name, limit, unit):
    embedding = Embedding(table := ps.table(name, 1, **{limit: 9999 * unit}))
    for step in (1, 5):
        table.push(range(100 * step, 100 * step + 400), torch.ones(400, 1), step=step)
    ps.checkpoints.save(name, tables=[name])
    state, twin = embedding.state_dict(), copy.deepcopy(embedding)
    for value in (unit, 9999 * unit):
        ps.alter(name, **{limit: value})
        assert not loads(embedding, state)
    with pytest.raises(psnode.Conflict, match="to_local"):
        twin(torch.tensor([100]))
    ps.alter(name, **{limit: unit})
    ps.checkpoints.restore(name)
    assert loads(embedding, state)
    ps.alter(name, max_rows=99999, optimizer=psnode.SGD(lr=0.5))
    assert loads(embedding, state) == (limit == "max_rows"), "a first row limit is a tighter one"


def test_branches_of_one_checkpoint_differ(ps, name):
    embedding, states = Embedding(filled(ps, name)), []
    ps.checkpoints.save(name, tables=[name])
    for number in range(3):
        ps.checkpoints.restore(name)
        embedding.table.assign([5], [[number]])
        ps.checkpoints.save(f"{name}.{number}", tables=[name])
        states.append(embedding.state_dict())
    ps.checkpoints.restore(f"{name}.1")
    assert [loads(embedding, state) for state in states] == [False, True, False]


def test_unwritten_tables_match_only_if_they_start_alike(ps, name):
    state = Embedding(ps.table(name, 1, seed=1)).state_dict()
    assert loads(Embedding(ps.table(f"{name}.same", 1, seed=1)), state)
    assert not loads(Embedding(ps.table(f"{name}.seed", 1, seed=2)), state)
    assert not loads(Embedding(ps.table(f"{name}.init", 1, seed=1, init=psnode.Zeros())), state)


def test_a_state_matches_in_new_clusters_with_other_shard_counts(tmp_path):
    @contextlib.contextmanager
    def cluster(shards):
        server = ServerProcess([f"--shards={shards}", f"--checkpoint-dir={tmp_path}"])
        try:
            with psnode.connect(server.await_address()) as ps:
                yield ps
        finally:
            server.kill()

    with cluster(7) as ps:
        embedding = Embedding(filled(ps, "t"))
        ps.checkpoints.save("base")
        embedding.table.delete([3])
        ps.checkpoints.save("first", incremental=True)
        state = embedding.state_dict()
    with cluster(3) as ps:
        assert loads(Embedding(ps.table("t")), state)
        ps.checkpoints.save("second")
        ps.checkpoints.restore("second")
        embedding = Embedding(ps.table("t"))
        assert loads(embedding, state)
        embedding.table.assign([500], [[7]])
        assert not loads(embedding, state)


def test_a_mark_keeps_its_stored_format(ps, name):
    table = ps.table(name, 3, seed=-2, init=psnode.Uniform(-1, 2))
    WRITES["assign"](table, 7)
    (status,) = [one for one in ps.status()["tables"] if one["name"] == name]
    start = fnv1a(b"uniform" + struct.pack("<qqdd", 3, -2, 2, -1))
    expected = b"PSNMARK2" + struct.pack("<QQQ", start, int(status["fingerprint"], 16), 0)
    mark = Embedding(table).state_dict()["weight"]
    assert (mark.dtype, mark.tolist()) == (torch.float32, list(struct.unpack("<16H", expected)))


def test_a_mark_of_version_1_loads(ps, name):
    embedding = Embedding(counter(ps, name, 1))
    WRITES["push"](embedding.table, 7)
    words = [int.from_bytes(b"PSNMARK1", "little"), 5, 1, 32, 1, 1, 1, 1]
    state = {"weight": torch.tensor([*words, 7, zlib.crc32(b"\0\0\x80\xbf")] + [0] * 62)}
    assert loads(embedding, state) and not without_marks(state)
    WRITES["assign"](embedding.table, 7)
    assert not loads(embedding, state)
