"""Real replicas of the shared server."""

import signal

import numpy as np
import pytest

import psnode
from conftest import eventually
from psnode._local import ServerProcess

NAMESPACE = "replicas"


@pytest.fixture(scope="module")
def trainer(ps):
    with psnode.connect(ps.seeds, namespace=NAMESPACE) as client:
        yield client


@pytest.fixture(scope="module")
def replicas(trainer):
    flags = ["--role=replica", f"--seeds={trainer.seeds}", f"--namespace={NAMESPACE}"]
    started = [ServerProcess(flags) for _ in range(2)]
    try:
        yield {replica.await_address(): replica for replica in started}
    finally:
        for replica in started:
            replica.kill()


def await_row(address, name, key, row):
    with psnode.connect(address, namespace=NAMESPACE) as reader:
        eventually(lambda: name in [table.name for table in reader.tables()])
        eventually(lambda: np.array_equal(reader.table(name).pull(key), row))


def test_a_replica_reads_and_searches_through_a_restore(trainer, replicas, name):
    address = next(iter(replicas))
    rows = np.random.default_rng(0).standard_normal((5000, 24), np.float32)
    ids = np.arange(5000) * 2**50 - 7
    table = trainer.table(name, dim=24)
    table.assign(ids, rows)
    trainer.checkpoints.save(name)
    table.assign(ids, -rows)
    with psnode.connect(address, namespace=NAMESPACE, wire_type="float16") as halves:
        await_row(address, name, ids, -rows)
        assert np.array_equal(halves.table(name).pull(ids), -rows.astype(np.float16))

    with psnode.connect(address, namespace=NAMESPACE) as reader:
        pulled, searched = reader.table(name), reader.table(name)
        trainer.checkpoints.restore(name)
        eventually(lambda: np.array_equal(pulled.pull(ids), rows))

        scores = rows.astype(np.float64) @ rows[3]
        found, found_scores = searched.nearest(rows[3], k=7)
        assert found.tolist() == ids[np.argsort(-scores)[:7]].tolist()
        assert found_scores == pytest.approx(np.sort(scores)[::-1][:7], rel=1e-6)
        assert searched.nearest(rows[3] / 9, 1, "cosine")[0].tolist() == [ids[3]]
        assert np.array_equal(pulled.pull([1, 2]), table.pull([1, 2]))
        assert sorted(np.concatenate([page for page, _ in pulled.scan()])) == ids.tolist()
        with pytest.raises(psnode.Invalid, match="finite"):
            searched.nearest(np.full(24, np.nan))
        with pytest.raises(psnode.Invalid, match="shape"):
            searched.nearest([1, 2])
        with pytest.raises(psnode.Denied, match="read-only"):
            reader.table(name).push(ids[:1], rows[:1])


def test_a_client_moves_on_from_a_frozen_replica_and_from_a_dead_one(trainer, replicas, name):
    trainer.table(name, dim=1).assign([1], [[7]])
    for address in replicas:
        await_row(address, name, [1], [[7]])
    first, second = replicas.values()

    with psnode.connect(list(replicas), namespace=NAMESPACE) as reader:
        table = reader.table(name)
        first.process.send_signal(signal.SIGSTOP)
        assert table.pull([1]).tolist() == [[7]]

        first.process.send_signal(signal.SIGCONT)
        second.kill()
        assert table.pull([1]).tolist() == [[7]]
        assert table.nearest([2], 1)[1].tolist() == [14]
