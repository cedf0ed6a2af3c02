"""Random sequences of everyday calls give torch.nn's numbers, or a refusal that changes nothing."""

import copy
import random

import pytest
import torch
from torch.nn import utils

import psnode
from models import batch
from twins import Local, Remote, assert_close

CALLS_IN_A_SEQUENCE = 60


def part(t, n):
    features = t.model.features
    return [t.model, t.model.single, features, features["bag"], features["extra"]][n % 5]


def backward(t, n):
    loss = t.model(batch(n), extra=n % 3 > 0)
    if loss.requires_grad:
        loss.backward(retain_graph=True)
        if n % 7 == 0:
            loss.backward()
    return loss.detach()


def scale(t, n):
    for parameter in part(t, n).parameters():
        if parameter.grad is not None:
            parameter.grad *= n % 3 / 2


def clip_by_value(t, n):
    if any(parameter.grad is not None for parameter in part(t, n).parameters()):
        utils.clip_grad_value_(part(t, n).parameters(), 0.02)


def set_rates(t, n):
    for group in t.optimizer.param_groups:
        group["lr"] = n % 4 / 20


def evaluate(t, n):
    with torch.no_grad():
        return t.model(batch(n))


def quietly(call):
    return lambda t, n: (call(t, n), None)[1]


CALLS = [
    *[backward] * 5,
    *[lambda t, n: t.optimizer.step()] * 4,
    lambda t, n: t.optimizer.zero_grad(n % 2 == 0),
    lambda t, n: part(t, n).zero_grad(n % 2 == 0),
    quietly(lambda t, n: part(t, n).requires_grad_(n % 3 > 0)),
    quietly(lambda t, n: part(t, n).train(n % 2 == 0)),
    quietly(lambda t, n: t.model.double().float()),
    lambda t, n: utils.clip_grad_norm_(part(t, n).parameters(), 0.1, [1, 2, "inf"][n % 3]),
    lambda t, n: [parameter.grad is None for parameter in t.model.parameters()],
    *(scale, clip_by_value, set_rates, evaluate),
    lambda t, n: setattr(t, "state", copy.deepcopy(t.model.state_dict())),
    lambda t, n: setattr(t, "copy", copy.deepcopy(t.model)),
]
MAY_BE_REFUSED = [
    lambda t, n: list(t.model.load_state_dict(t.state)),
    lambda t, n: list(t.copy.load_state_dict(t.model.state_dict())),
    lambda t, n: t.copy(batch(n)).detach(),
]


@pytest.mark.parametrize("seed", range(20))
def test_a_random_sequence(ps, name, seed):
    draw, rule = random.Random(seed), ["sgd", "adagrad"][seed % 2]
    ours, torchs = Remote(ps, name, rule), Local(rule)
    for t in (ours, torchs):
        t.state, t.copy = copy.deepcopy(t.model.state_dict()), copy.deepcopy(t.model)
    for _ in range(CALLS_IN_A_SEQUENCE):
        call, n = draw.choice(CALLS + MAY_BE_REFUSED), draw.randrange(1000)
        try:
            seen = call(ours, n)
        except psnode.Conflict:
            assert call in MAY_BE_REFUSED
        else:
            assert_close(seen, call(torchs, n), 1e-4)
        assert_close(ours.outcome(), torchs.outcome(), 1e-4)
