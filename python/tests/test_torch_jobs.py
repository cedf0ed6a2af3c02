"""`save` and `load`: a job resumes whole, or not at all."""

import argparse
import io
import json

import numpy as np
import pytest
import torch
from torch import nn

import psnode
from models import DIM
from psnode.torch import Dense, Embedding, Optimizer, load, save
from twins import Local, Remote, assert_close


def schedule(t):
    return torch.optim.lr_scheduler.LambdaLR(t.optimizer, lambda step: np.cos(step / 9))


def train(t, scheduler, steps):
    for step in steps:
        t.train(1, start=step)
        scheduler.step()


def test_a_job_resumes_in_another_client_as_if_unbroken(ps, name):
    first, torchs = Remote(ps, name), Local()
    scheduler, large = schedule(first), torch.randn(1_700_000)
    for epoch in range(2):
        train(first, scheduler, [epoch])
        save(name, first.model, first.optimizer, scheduler=scheduler, epoch=epoch, large=large)
    train(first, scheduler, [8, 9])
    ps.table(f"{name}.{'0' * 16}.{'0' * 8}", 1)  # as a death in the middle of a save leaves it
    with psnode.connect(ps.seeds) as other:
        second = Remote(other, name, fill=False)
        scheduler = schedule(second)
        state = load(name, second.model, second.optimizer, scheduler=scheduler)
        assert state["epoch"] == 1 and torch.equal(state["large"], large)
        train(second, scheduler, [2, 3])
        train(torchs, schedule(torchs), range(4))
        assert_close(second.outcome(), torchs.outcome())
    assert len([one for one in ps.checkpoints.names() if one.startswith(f"{name}.")]) == 1
    assert len([one for one in ps.tables() if one.name.startswith(f"{name}.")]) == 2


@pytest.mark.filterwarnings("error")
def test_dense_modules_resume_and_a_path_gets_a_file(ps, name, tmp_path):
    layers = nn.Sequential(nn.BatchNorm1d(DIM), nn.Linear(DIM, 1))
    dense = Dense(ps, f"{name}.mlp", layers, optimizer=psnode.SparseAdam(lr=0.1))
    model = nn.Sequential(Embedding(ps.table(name, DIM)), dense)
    optimizer = Optimizer(model)

    def step():
        optimizer.zero_grad()
        model(torch.arange(5)).square().sum().backward()
        optimizer.step()
        return model.eval()(torch.arange(5)).detach(), model.train()

    with pytest.raises(psnode.NotFound):
        load(tmp_path / "job", model, optimizer)
    step()
    save(tmp_path / "job", model, optimizer)
    expected, _ = step()
    step()
    assert load((tmp_path / "job").rename(tmp_path / "best"), model, optimizer) == {}
    assert torch.equal(step()[0], expected)


def test_a_failed_save_or_load_changes_nothing(ps, name, monkeypatch):
    ours = Remote(ps, name)
    with pytest.raises(psnode.NotFound):
        load(name, ours.model)
    save(name, ours.model, ours.optimizer, epoch=1)
    ours.train()
    with pytest.raises(psnode.Invalid, match="add_safe_globals"):
        save(name, ours.model, ours.optimizer, epoch=2, options=argparse.Namespace())
    before, restore = (
        [[one.clone() for one in part] for part in ours.outcome()],
        psnode.Checkpoints.restore,
    )

    def fail_on_tables(checkpoints, title, tables):
        if len(tables) > 1:
            raise psnode.Full("no room")
        restore(checkpoints, title, tables=tables)

    with pytest.raises(psnode.Invalid, match="saved without"):
        load(name, ours.model, ours.optimizer, scheduler=schedule(ours))
    with pytest.raises(psnode.Invalid, match="does not use"):
        load(name, ours.model.single)
    with pytest.raises(psnode.Invalid, match="does not fit"):
        load(name, ours.model.features)
    with monkeypatch.context() as patch, pytest.raises(psnode.Full):
        patch.setattr(psnode.Checkpoints, "restore", fail_on_tables)
        load(name, ours.model, ours.optimizer)
    assert_close(ours.outcome(), before, 0)
    assert load(name, ours.model) == {"epoch": 1}
    assert_close(ours.outcome(), Local().outcome(), 0)


def test_a_job_in_the_stored_format_loads(ps, name):
    torch.save({"states": {"model": {}}, "values": {"epoch": 3}}, file := io.BytesIO())
    data, embedding = file.getvalue(), Embedding(ps.table(name, 1))
    floats = [int.from_bytes(data[at : at + 3], "little") for at in range(0, 3 * 1024, 3)]
    ps.table(f"{name}.state", 1024).assign([0], [floats])
    blob = json.dumps({"format": 1, "table": f"{name}.state", "bytes": len(data)}).encode()
    ps.checkpoints.save(f"{name}.{'0' * 16}", tables=[name, f"{name}.state"], blob=blob)
    assert load(name, embedding) == {"epoch": 3}
