"""Habits under DDP, run by both ranks of ddp_trainer.py. Each rank checks its own numbers."""

import pytest
import torch
from torch import distributed, nn
from torch.nn import utils
from torch.nn.parallel import DistributedDataParallel

import psnode
import psnode.torch
from models import LR, batch
from twins import Local, Remote, assert_close


def backward(t, step, scale=lambda loss, rank: loss):
    """Rank 0 always leaves a feature out, and rank 1 does in every third step."""
    ranks = [0, 1] if isinstance(t, Local) else [distributed.get_rank()]
    for rank in ranks:
        loss = t.parallel(batch(step)[rank::2], extra=rank == 1 and step % 3 != 2)
        scale(loss / len(ranks), rank).backward()


def clip_by_norm_and_value(t):
    norms = []
    for step in range(4):
        t.model.zero_grad()
        backward(t, step)
        norms.append(utils.clip_grad_norm_(t.model.parameters(), 0.5))
        if step == 1:
            backward(t, 7)
        utils.clip_grad_value_(t.model.parameters(), 0.02)
        t.optimizer.step()
    return norms


def overflow_in_one_ranks_rows(t):
    scaler, scales = torch.amp.GradScaler("cpu"), []

    def spoil(module, given, output):
        output.register_hook(lambda gradient: gradient * torch.inf)

    for step in range(3):
        t.optimizer.zero_grad()
        spoils = step == 1 and (isinstance(t, Local) or distributed.get_rank() == 1)
        hook = t.model.features["extra"].register_forward_hook(spoil if spoils else lambda *_: None)
        backward(t, step, lambda loss, rank: scaler.scale(loss))
        hook.remove()
        scaler.step(t.optimizer)
        scaler.update()
        scales.append(scaler.get_scale())
    return scales


def freeze_and_resume(t):
    def train(steps):
        for step in steps:
            t.optimizer.zero_grad()
            backward(t, step)
            t.optimizer.step()

    t.model.single.requires_grad_(False)
    train([0])
    t.model.single.requires_grad_(True)
    train([1])
    if isinstance(t, Remote):
        job = t.tables[0].name
        psnode.torch.save(job, t.parallel, t.optimizer, epoch=1)
        train([5])
        assert psnode.torch.load(job, t.parallel, t.optimizer) == {"epoch": 1}
        if distributed.get_rank() == 1:
            psnode.torch.save(job, t.model, t.optimizer, epoch=2)
        train([6])
        assert psnode.torch.load(job, t.model, t.optimizer) == {"epoch": 2}
    train([3])


def uneven_inputs(t):
    """Rank 0 runs out of data first, and DDP goes on dividing by two."""
    if isinstance(t, Local):
        for step, ranks in enumerate([[0, 1], [1], [1]]):
            t.optimizer.zero_grad()
            sum(t.model(batch(step)[rank::2]) / 2 for rank in ranks).backward()
            t.optimizer.step()
        return
    with t.parallel.join():
        for step in range(1 + 2 * distributed.get_rank()):
            t.optimizer.zero_grad()
            t.parallel(batch(step)[distributed.get_rank() :: 2]).backward()
            t.optimizer.step()
        t.optimizer._member.finish()


def twins(ps, name, member):
    ours, torchs = Remote(ps, name, fill=distributed.get_rank() == 0, member=member), Local()
    ours.parallel, torchs.parallel = DistributedDataParallel(ours.model), torchs.model
    return ours, torchs


def check(seeds, name):
    rank = distributed.get_rank()
    with psnode.connect(seeds) as ps:
        for habit in (
            clip_by_norm_and_value,
            overflow_in_one_ranks_rows,
            freeze_and_resume,
            uneven_inputs,
        ):
            title = f"{name}.{habit.__name__}"
            with ps.join(title, mode="sync", size=2, rank=rank) as member:
                ours, torchs = twins(ps, title, member)
                assert_close(habit(ours), habit(torchs))
                assert_close(ours.outcome(), torchs.outcome())
        with ps.join(f"{name}.adam", mode="sync", size=2, rank=rank) as member:
            check_step_counts(ps, f"{name}.adam", member)
        with ps.join(f"{name}.dense", mode="sync", size=2, rank=rank) as member:
            check_clipping_without_ddp(ps, f"{name}.dense", member)
        check_refusals(ps, f"{name}.refused")


def check_step_counts(ps, name, member):
    """SparseAdam counts the steps in which any rank looked its table up."""
    table = ps.table(name, 1, optimizer=psnode.SparseAdam(lr=0.1), init=psnode.Zeros())
    ours = psnode.torch.Embedding(table)
    torchs = nn.Embedding.from_pretrained(torch.zeros(1, 1), freeze=False, sparse=True)
    optimizers = (
        psnode.torch.Optimizer(ours, member=member),
        torch.optim.SparseAdam([torchs.weight], 0.1),
    )
    for step, ranks in enumerate([[1], [], [0], [1], [0, 1]], 1):
        for rank in ranks:
            (torchs(torch.tensor(0)) * step / 2).backward()
            if rank == member.rank:
                (ours(torch.tensor(0)) * step).backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
    assert_close(torch.from_numpy(table.pull([0])), torchs.weight)


def check_clipping_without_ddp(ps, name, member):
    ours, torchs = Remote(ps, name, "sgd", fill=member.rank == 0), Local("sgd")
    ours.model.dense = psnode.torch.Dense(ps, name, ours.model.dense, optimizer=psnode.SGD(lr=LR))
    optimizer = psnode.torch.Optimizer(ours.model, member=member)
    member.barrier("filled")
    for t in (ours, torchs):
        t.parallel = t.model
        backward(t, 0)
    with pytest.raises(psnode.Invalid, match=r"optimizer\.clip_grad_norm_"):
        utils.clip_grad_norm_(ours.model.parameters(), 0.1)
    assert_close(
        optimizer.clip_grad_norm_(0.1), utils.clip_grad_norm_(torchs.model.parameters(), 0.1)
    )
    optimizer.step()
    torchs.optimizer.step()
    assert_close(ours.outcome(), torchs.outcome())


def check_refusals(ps, name):
    ours, _ = twins(ps, name, None)
    backward(ours, 0)
    with pytest.raises(psnode.Invalid, match=r"member=ps\.join"):
        ours.optimizer.step()
    with pytest.raises(psnode.Invalid, match="only tables"):
        DistributedDataParallel(ours.model.features)
    if distributed.get_rank() == 0:
        ours.optimizer._trainer._wait /= 300
        with pytest.raises(psnode.Timeout, match="every rank must"):
            ours.model.single.weight.grad.norm()
    distributed.barrier()
