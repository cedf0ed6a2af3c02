"""A batch on many tables gives what a call for each table gives."""

import numpy as np
import pytest

import psnode
from psnode._stacks import Stack


@pytest.fixture
def stacks(monkeypatch):
    packed, pack = [], Stack.pack
    monkeypatch.setattr(Stack, "pack", lambda *arguments: packed.append(pack(*arguments)))
    return packed


@pytest.mark.parametrize("wire_type", ["float32", "bfloat16"])
@pytest.mark.parametrize("dim", [1, 3, 16])
def test_stacked_tables_get_the_same_bits(ps, name, stacks, dim, wire_type):
    draw = np.random.default_rng(dim)
    with psnode.connect(ps.seeds, wire_type=wire_type) as client:
        stacked, alone = (
            [
                client.table(f"{name}{side}{at}", dim, optimizer=psnode.SparseAdam(), seed=at)
                for at in range(5)
            ]
            for side in "ab"
        )
        for arrange in (np.unique, np.asarray):
            batch, expected = psnode.Batch(), []
            for at, size in enumerate([200, 0, 1, 64, 30]):
                ids = arrange(draw.integers(-50, 50, size))
                gradients = draw.normal(size=(len(ids), dim))
                settings = {"lr": at / 10, "step": at + 1} if at % 2 else {}
                missing, wanted = ["initial", "zeros"][at % 2], draw.integers(-60, 60, (at, 9))
                batch.push(stacked[at], ids, gradients, **settings)
                batch.pull(stacked[at], wanted, missing=missing)
                alone[at].push(ids, gradients, **settings)
                expected.append(alone[at].pull(wanted, missing=missing))
            for rows, own in zip(batch.run(), expected, strict=True):
                np.testing.assert_array_equal(rows, own, strict=True)
    assert len(stacks) == 4


def test_a_stack_names_the_table_with_bad_values_and_sends_nothing(ps, name):
    tables, batch = [ps.table(f"{name}.{at}", 1) for at in range(3)], psnode.Batch()
    for table, value in zip(tables, [1, np.nan, 1], strict=True):
        batch.push(table, np.arange(50), np.full((50, 1), value))
    with pytest.raises(psnode.Invalid, match=tables[1].name):
        batch.run()
    assert not list(tables[0].scan())


def test_stacks_that_fill_a_part_go_in_several(ps, name, stacks, monkeypatch):
    monkeypatch.setattr("psnode._waves.MAX_PART_BYTES", 2500)
    batch, ids = psnode.Batch(), np.arange(200)
    for at, dim in enumerate([4, 5, 6] * 3):
        table = ps.table(f"{name}.{at}", dim, optimizer=psnode.SGD(lr=1), init=psnode.Zeros())
        batch.push(table, ids, np.repeat(-ids[:, None] - at, dim, 1)).pull(table, ids)
    assert [rows[:, -1].tolist() for rows in batch.run()] == [list(ids + at) for at in range(9)]
    assert len(stacks) == 6
