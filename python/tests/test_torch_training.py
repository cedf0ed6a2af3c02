"""Training on ps-node gives the numbers of training on torch.nn."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import ddp_trainer
import models
import psnode
import psnode.torch
from conftest import torchrun
from models import assert_same, dense_optimizer, filled_table, local_model, remote_model, train

pytestmark = pytest.mark.filterwarnings("ignore:Sparse invariant checks")


def set_up(ps, name, rule):
    table = filled_table(ps, name, rule)
    model = remote_model(table)
    return table, model, psnode.torch.Optimizer(model, dense_optimizer(model))


def cosine(optimizer):
    return torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 120)


@pytest.mark.parametrize("rule", models.RULES)
def test_100_scheduled_steps_agree(ps, name, rule):
    table, model, optimizer = set_up(ps, name, rule)
    reference, optimizers = local_model(rule)
    train(model, [optimizer], range(100), schedulers=[cosine(optimizer)])
    train(reference, optimizers, range(100), schedulers=list(map(cosine, optimizers)))
    assert_same(table, model.dense.parameters(), reference)


def test_accumulated_gradients_make_one_step_and_discarded_ones_none(ps, name):
    table, model, optimizer = set_up(ps, name, "adagrad")
    reference, optimizers = local_model("adagrad")
    for step in range(10):
        model(models.batch(99)).backward()
        optimizer.zero_grad()
        model(models.batch(98))
        for half in models.batch(step).chunk(2):
            loss = model(half) / 4
            loss.backward(retain_graph=True)
            loss.backward()
        optimizer.step()
    train(reference, optimizers, range(10))
    assert_same(table, model.dense.parameters(), reference)


@pytest.mark.parametrize("norm_type", [2.0, float("inf")])
def test_clipping_covers_tables_and_local_layers(ps, name, norm_type):
    table, model, optimizer = set_up(ps, name, "sgd")
    reference, optimizers = local_model("sgd", sparse=False)
    train(model, [optimizer], range(30), lambda: optimizer.clip_grad_norm_(0.3, norm_type))
    clip = torch.nn.utils.clip_grad_norm_
    train(reference, optimizers, range(30), lambda: clip(reference.parameters(), 0.3, norm_type))
    assert_same(table, model.dense.parameters(), reference)


def test_a_grad_scaler_unscales_rows_and_skips_an_overflow(ps, name):
    table, model, optimizer = set_up(ps, name, "sgd")
    scaler = torch.amp.GradScaler("cpu")
    for step, factor in [(0, 1), (7, float("inf")), (1, 1)]:
        optimizer.zero_grad()
        scaler.scale(model(models.batch(step)) * factor).backward()
        scaler.step(optimizer)
        scaler.update()
    reference, optimizers = local_model("sgd")
    train(reference, optimizers, range(2))
    assert_same(table, model.dense.parameters(), reference)


def test_dense_layers_on_the_servers_under_two_sync_members(ps, name):
    table = filled_table(ps, name, "adagrad")
    heads = [models.head(), models.head()]
    rule = psnode.SGD(lr=0.05, momentum=0.5)

    def work(rank):
        with ps.join(name, mode="sync", size=2, rank=rank) as member:
            model = remote_model(table, psnode.torch.Dense(ps, name, heads[rank], optimizer=rule))
            optimizer = psnode.torch.Optimizer(model, member=member)
            for step in range(20):
                optimizer.zero_grad()
                model(models.batch(step)[rank::2]).backward()
                optimizer.step()

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(work, range(2)))
    reference, optimizers = local_model("adagrad")
    train(reference, optimizers, range(20))
    latecomer = psnode.torch.Dense(ps, name, models.head(), optimizer=rule)
    with pytest.warns(UserWarning, match="keeps the servers' values"):
        latecomer.load_state_dict(models.head().state_dict(prefix="module."))
    for dense in (*heads, latecomer):
        assert_same(table, dense.parameters(), reference)
    with pytest.raises(psnode.Invalid, match="leave its parameters out"):
        psnode.torch.Optimizer(latecomer, torch.optim.SGD(latecomer.parameters()))


def test_two_ddp_ranks_match_one_process_on_the_joined_batch(ps, name, tmp_path):
    table = filled_table(ps, name, "adagrad")
    with torchrun(Path(ddp_trainer.__file__), ps.seeds, name, tmp_path) as job:
        assert job.wait(300) == 0
    reference, optimizers = local_model("adagrad", sparse=False)
    expected = []

    def clip():
        expected.append(
            torch.nn.utils.clip_grad_norm_(reference.parameters(), ddp_trainer.MAX_NORM)
        )

    train(reference, optimizers, range(ddp_trainer.STEPS), clip)
    assert min(expected) < ddp_trainer.MAX_NORM < max(expected)
    for rank in range(2):
        dense, norms = torch.load(tmp_path / f"{rank}.pt")
        assert_same(table, dense, reference)
        torch.testing.assert_close(norms, expected)
