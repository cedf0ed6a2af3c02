"""Compiling, narrow types, and the plain copy of a model."""

import subprocess
import sys

import pytest
import torch
from torch import nn, tensor

import psnode
from models import batch
from psnode.torch import Dense, Embedding, EmbeddingBag, EmbeddingCollection, to_local
from twins import Local, Remote, assert_close

WITHOUT_PSNODE = """
import sys, torch
sys.modules["psnode"] = None
model, inputs, expected = torch.load(sys.argv[1], weights_only=False)
torch.testing.assert_close(model(inputs), expected)
"""


def test_a_compiled_model_is_one_graph_and_trains_alike(ps, name):
    torch.compiler.reset()
    torchs, graphs = Local(), []

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    def between(t):
        torch.autograd.grad(t.model(batch(9)), t.model.dense[0].weight)
        nn.utils.clip_grad_norm_(t.model.parameters(), 0.5)

    def train(t):
        t.train(3, lambda: between(t))
        t.model.single.requires_grad_(False)
        return t.train()

    expected = train(torchs)
    for number in range(2):
        ours = Remote(ps, f"{name}.{number}")
        ours.model.compile(fullgraph=True, backend=backend)
        assert_close(train(ours), expected)
        assert_close(ours.outcome(), torchs.outcome())
    assert len(graphs) == 2  # one more for the freeze, and none for the second model


def test_a_model_in_bfloat16_trains_float32_rows(ps, name):
    ours, torchs = Remote(ps, name, "sgd"), Local("sgd")
    for t in (ours, torchs):
        t.model.to(torch.bfloat16)
    assert_close(ours.model.single(batch(0)), torchs.model.single(batch(0)), 0)
    assert_close(ours.train(3), torchs.train(3), 0.03)
    assert_close(ours.outcome(), torchs.outcome(), 0.03)
    assert not torch.equal(ours.rows()[1], Local().rows()[1])


def test_the_local_copy_stays_as_it_was_and_exports(ps, name):
    with psnode.connect(ps.seeds) as client:
        ours = Remote(client, name)
        ours.train()
        plain, ids = to_local(ours.model), batch(0) * 2 - 9
        with torch.no_grad():
            assert ours.model.training
            expected = ours.model.eval()(ids)
        ours.train()
    assert_close(plain(ids), expected)
    assert plain.single.weight is plain.features["bag"].weight
    sizes = ({0: torch.export.Dim("batch", min=2)},)
    assert_close(
        torch.export.export(plain, (batch(1, 5),), dynamic_shapes=sizes).module()(ids), expected
    )


def test_no_local_copy_mixes_rows_of_different_steps(ps, name, monkeypatch):
    tables = [ps.table(name, 1), ps.table(name * 2, 1)]
    scan, scanned = psnode.SparseTable.scan, []

    def scan_while_training(table):
        for earlier in scanned:
            earlier.push([1], [[1]])
        scanned.append(table)
        return scan(table)

    monkeypatch.setattr(psnode.SparseTable, "scan", scan_while_training)
    with pytest.raises(psnode.Conflict, match="Pause training"):
        to_local(nn.ModuleList(map(Embedding, tables)))


def test_a_pickled_local_copy_needs_no_psnode(ps, name, tmp_path):
    table, ids = ps.table(name, 2), [-(2**63), 2**63 - 1, 7]
    table.assign(ids, torch.randn(3, 2))
    dense = Dense(
        ps, f"{name}.mlp", nn.Sequential(Embedding(table), nn.Linear(2, 2)), optimizer=psnode.SGD()
    )
    features = {"type": EmbeddingBag(table, padding_idx=7), "new": Embedding(ps.table(name * 2, 2))}
    model = nn.ModuleDict({"features": EmbeddingCollection(features), "dense": dense}).eval()
    plain = to_local(model)
    assert_close(plain.dense(tensor(ids)), model.dense(tensor(ids)))
    inputs = {"type": (tensor([*ids, 8]), tensor([0, 1])), "new": tensor([0, 1])}
    torch.save((plain.features, inputs, model.features(inputs)), tmp_path / "model.pt")
    subprocess.run([sys.executable, "-c", WITHOUT_PSNODE, tmp_path / "model.pt"], check=True)
