"""`Dense`: its buffers, and changes that the servers would undo."""

import copy

import pytest
import torch
from torch import nn

import psnode
from psnode.torch import Dense, Optimizer, to_local
from twins import assert_close


def layers():
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3), nn.Linear(3, 1))
    module.register_buffer("mask", torch.tensor([0, -torch.inf]))
    module.register_buffer("seeds", torch.tensor([2**40 + 1]))
    module.register_buffer("places", torch.tensor([257]))
    return module


def wrap(ps, name, module=None):
    return Dense(ps, name, module or layers(), optimizer=psnode.SGD(lr=0.1))


def train(module, optimizer, steps=3):
    for step in range(steps):
        optimizer.zero_grad()
        inputs = torch.randn(8, 2, generator=torch.Generator().manual_seed(step))
        (module(inputs + 5) - 1).square().mean().backward()
        optimizer.step()


@pytest.mark.parametrize("mode", ["async", "sync"])
def test_another_process_evaluates_with_the_trained_statistics(ps, name, mode):
    reference, trained = layers(), wrap(ps, name)
    with psnode.connect(ps.seeds) as other, ps.join(name, mode=mode, size=1) as member:
        early = wrap(other, name)
        train(trained, Optimizer(trained, member=member))
        train(reference, torch.optim.SGD(reference.parameters(), lr=0.1))
        early.pull()
        for evaluator in (early, wrap(other, name), to_local(trained)):
            assert_close(evaluator.module.state_dict(), reference.state_dict())


def test_buffers_travel_exactly_under_a_narrow_wire_type(ps, name):
    wrap(ps, name)
    with psnode.connect(ps.seeds, wire_type="bfloat16") as narrow:
        assert wrap(narrow, name).module.places == 257


def test_one_tensors_altered_rate_counts(ps, name):
    reference, dense = layers(), wrap(ps, name)
    optimizer = Optimizer(dense)
    ps.alter(f"{name}.2.bias", optimizer=psnode.SGD(lr=0.3))
    *others, bias = reference.parameters()
    train(reference, torch.optim.SGD([{"params": others}, {"params": [bias], "lr": 0.3}], lr=0.1))
    train(dense, optimizer)
    assert_close(dense.module.state_dict(), reference.state_dict())


def test_what_the_servers_would_undo_is_refused(ps, name):
    module = layers()
    module[0].requires_grad_(False)
    dense = wrap(ps, name, module)
    optimizer, best = Optimizer(dense), copy.deepcopy(dense.state_dict())
    dense.load_state_dict(best)
    train(dense.bfloat16().float(), optimizer, 1)
    with pytest.raises(psnode.Conflict, match=r"psnode\.torch\.save"):
        dense.load_state_dict(best)
    nn.init.ones_(module[2].weight)
    with pytest.raises(psnode.Invalid, match="changed in this process"):
        train(dense, optimizer)
    dense.pull()
    with pytest.raises(psnode.Invalid, match="frozen when Dense wrapped it"):
        train(dense.requires_grad_(True), optimizer)


def test_neither_an_old_copy_nor_an_old_optimizer_state_jumps_ahead(ps, name):
    dense = Dense(ps, name, layers(), optimizer=psnode.Adam())
    optimizer = Optimizer(dense)
    best, state = copy.deepcopy(dense), optimizer.state_dict()
    Optimizer(copy.deepcopy(dense)).load_state_dict(state)
    train(dense, optimizer, 1)
    with pytest.raises(psnode.Conflict, match=r"psnode\.torch\.save"):
        optimizer.load_state_dict(state)
    with pytest.raises(psnode.Conflict, match=r"pull\(\)"):
        Optimizer(best)
    best.pull()
    train(best, Optimizer(best), 1)
