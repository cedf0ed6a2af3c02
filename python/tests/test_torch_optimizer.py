"""What outlives one optimizer: the tables' rates and step counts, and saved states."""

import zlib

import pytest
import torch
from torch import nn, tensor

import models
import psnode
from conftest import counter
from models import assert_same, dense_optimizer, filled_table, local_model, remote_model, train
from psnode.torch import Embedding, EmbeddingCollection, Optimizer, without_marks
from twins import Local, Remote, assert_close

pytestmark = pytest.mark.filterwarnings("ignore:Sparse invariant checks")


def step(embedding, optimizer, one=1):
    optimizer.zero_grad()
    embedding(tensor([one])).sum().backward()
    optimizer.step()
    return embedding.table.pull(one).item()


def test_sparse_adam_counts_on_in_a_new_process(ps, name):
    table, head = filled_table(ps, name, "sparse_adam"), models.head()
    local = torch.optim.SGD(head.parameters(), lr=0.05, momentum=0.5)
    for steps in (range(7), range(7, 10)):
        with psnode.connect(ps.seeds) as client:
            model = remote_model(client.table(name), head)
            train(model, [Optimizer(model, local)], steps)
    reference, optimizers = local_model("sparse_adam")
    train(reference, optimizers, range(10))
    assert_same(table, head.parameters(), reference)


def test_expiry_goes_on_under_a_new_optimizer(ps, name):
    table = ps.table(name, 1, optimizer=psnode.SparseAdam(), expire_after_steps=3)
    for ids, steps in [(torch.arange(600), 10), (torch.arange(1, 600), 4)]:
        optimizer = Optimizer(embedding := Embedding(table))
        for _ in range(steps):
            optimizer.zero_grad()
            embedding(ids).sum().backward()
            optimizer.step()
    assert table.pull([0, 1], return_found=True)[1].tolist() == [False, True]


def test_an_altered_rate_reaches_an_open_optimizer(ps, name):
    embedding = Embedding(counter(ps, name, 1))
    optimizer = Optimizer(embedding)
    assert step(embedding, optimizer) == -1
    with psnode.connect(ps.seeds) as other:
        other.alter(name, optimizer=psnode.SGD(lr=0.5))
    assert step(embedding, optimizer) == -1.5
    assert step(embedding, Optimizer(embedding)) == -2
    torch.optim.lr_scheduler.StepLR(optimizer, 1)
    ps.alter(name, optimizer=psnode.SGD(lr=4))
    with pytest.raises(psnode.Conflict, match="scheduler"):
        step(embedding, optimizer)


@pytest.mark.filterwarnings("ignore:.*keeps its stored")
def test_a_table_declared_again_trains_as_declared_or_not_at_all(ps, name):
    counter(ps, name, 1)
    embedding = Embedding(ps.table(name, 1, optimizer=psnode.SGD(lr=3), init=psnode.Zeros()))
    assert step(embedding, Optimizer(embedding)) == -3
    decayed = ps.table(name, 1, optimizer=psnode.SGD(lr=1, weight_decay=0.1), init=psnode.Zeros())
    with pytest.raises(psnode.Conflict, match=r"weight_decay.*ps\.alter"):
        Optimizer(Embedding(decayed))


def test_yesterdays_states_load_into_a_model_with_a_new_feature(ps, name):
    def build(*features):
        tables = {one: ps.table(name + one, 1, optimizer=psnode.SparseAdam()) for one in features}
        collection = EmbeddingCollection({one: Embedding(tables[one]) for one in features})
        model = nn.ModuleList([collection, nn.Linear(1, 1)])
        return model, Optimizer(model, torch.optim.Adam(model.parameters()))

    model, optimizer = build("old")
    optimizer.param_groups[0]["lr"] = 0.5
    step(model[0]["old"], optimizer)
    wider, other = build("new", "old")
    wider.load_state_dict(model.state_dict())
    other.load_state_dict(optimizer.state_dict())
    for feature in ("new", "old"):
        step(wider[0][feature], other)
    assert [(one["lr"], one["step"]) for one in other.param_groups[:2]] == [(1e-3, 1), (0.5, 2)]


def test_states_in_the_first_releases_format_load(ps, name):
    ours = Remote(ps, name)
    ours.train()
    head = models.head()
    local = torch.optim.Adagrad(head.parameters(), lr=0.25).state_dict()
    groups = [{"params": [], "name": one.name, "lr": 0.5, "step": 7} for one in ours.tables]
    ours.model.load_state_dict(head.state_dict(prefix="dense."))
    ours.optimizer.load_state_dict({"version": 1, "param_groups": groups, "local": local})
    torch.optim.Adagrad(ours.model.parameters()).load_state_dict(local)
    assert [group["lr"] for group in ours.optimizer.param_groups] == [0.5, 0.5, 0.25]
    assert_close(ours.model.dense.state_dict(), head.state_dict())


@pytest.mark.parametrize("only_its_zero_grad", [False, True])
def test_the_local_optimizer_may_be_stepped_apart(ps, name, only_its_zero_grad):
    ours, torchs = Remote(ps, name, "sgd"), Local("sgd")
    local = torch.optim.SGD(ours.model.parameters(), lr=models.LR)
    tables = Optimizer(ours.model)
    for number in range(3):
        ours.backward(number)
        local.step()
        local.zero_grad()
        tables.step()
        (local if only_its_zero_grad else tables).zero_grad()
    torchs.train(3)
    assert_close(ours.outcome(), torchs.outcome())


def test_a_tables_rate_in_the_local_optimizer_is_refused(ps, name):
    model = remote_model(filled_table(ps, name, "sgd"))
    groups = [{"params": model.single.parameters(), "lr": 5}, {"params": model.dense.parameters()}]
    with pytest.raises(psnode.Invalid, match="rate for table"):
        Optimizer(model, torch.optim.SGD(groups))
    optimizer = Optimizer(model, dense_optimizer(model))
    optimizer.add_param_group({"params": model.single.parameters(), "lr": 5})
    assert [group["lr"] for group in optimizer.param_groups] == [5, 0.05]


@pytest.mark.parametrize("write", ["push", "assign", "delete"])
def test_a_mark_notices_any_write_and_matches_its_restored_checkpoint(ps, name, write):
    ours = Remote(ps, name)
    ours.train()
    ps.checkpoints.save(name, tables=[table.name for table in ours.tables])
    state = {key: value.clone() for key, value in ours.model.state_dict().items()}
    with psnode.connect(ps.seeds) as other:
        rows = [] if write == "delete" else [torch.ones(1, models.DIM)]
        getattr(other.table(ours.tables[1].name), write)([0], *rows)
    nn.init.zeros_(bias := ours.model.dense[0].bias)
    with pytest.raises(psnode.Conflict, match="without_marks"):
        ours.model.load_state_dict(state)
    assert not bias.any()
    ours.model.load_state_dict(without_marks(state))
    assert bias.all()
    ps.checkpoints.restore(name)
    ours.model.load_state_dict(state)


def test_a_mark_tells_a_restored_checkpoint_from_its_neighbours(ps, name):
    embedding = Embedding(counter(ps, name, 1))
    embedding.table.push(range(999), torch.ones(999, 1))
    optimizer, states = Optimizer(embedding), []
    for number in range(3):
        step(embedding, optimizer, number)
        ps.checkpoints.save(f"{name}.{number}", tables=[name])
        states.append(embedding.state_dict())
    ps.checkpoints.restore(f"{name}.1")
    embedding.load_state_dict(states.pop(1))
    for state in states:
        with pytest.raises(psnode.Conflict):
            embedding.load_state_dict(state)


def test_a_mark_keeps_its_stored_format(ps, name):
    embedding = Embedding(counter(ps, name, 1))
    assert step(embedding, Optimizer(embedding), 7) == -1
    words = embedding.state_dict()["weight"].tolist()
    shards = len(ps.status()["shards"])
    assert words[0].to_bytes(8, "little") == b"PSNMARK1" and words[2] > 0
    assert words[3:] == [shards, 1, 1, 1, 1, 7, zlib.crc32(b"\0\0\x80\xbf")] + [0] * 62
