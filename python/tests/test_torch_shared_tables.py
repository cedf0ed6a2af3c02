"""Parameters that were listed before the optimizer tied two modules on one table."""

import pytest
import torch
from torch.nn import utils

import psnode
from models import batch
from twins import Local, Remote, assert_close


def clip(t):
    return t.train(2, lambda: utils.clip_grad_norm_(t.listed_early, 0.01))


def clear(t):
    t.backward(0)
    for parameter in t.listed_early:
        parameter.grad = None
    t.backward(1)
    t.optimizer.step()


def backward_to(t):
    t.model(batch(0)).backward(inputs=t.listed_early)
    t.optimizer.step()


def freeze(t):
    for parameter in t.listed_early:
        parameter.requires_grad_(False)
    t.train()


def clear_by_an_optimizer(t):
    other = torch.optim.SGD(t.listed_early)
    t.train(1)
    other.zero_grad()
    t.backward(1)
    t.optimizer.step()


LISTS = {
    "all": lambda model: model.parameters(),
    "first": lambda model: model.single.parameters(),
    "second": lambda model: model.features["bag"].parameters(),
    "second's own": lambda model: model.features["bag"].parameters(recurse=False),
    "second's weight": lambda model: [model.features["bag"].weight],
    "second's parent": lambda model: model.features.parameters(),
}
RIGHT = [(listed, use) for listed in ("all", "first") for use in (clip, clear, backward_to)]
RIGHT += [("second", freeze), ("second", clear_by_an_optimizer)]
REFUSED = [(listed, clip) for listed in LISTS if listed.startswith("second")]
REFUSED += [("second", clear), ("second", backward_to)]


@pytest.mark.parametrize(("listed", "use"), RIGHT)
def test_an_early_list_gives_torchs_numbers(ps, name, listed, use):
    ours, torchs = Remote(ps, name, list_early=LISTS[listed]), Local(list_early=LISTS[listed])
    assert_close(use(ours), use(torchs))
    assert_close(ours.outcome(), torchs.outcome())


@pytest.mark.parametrize(("listed", "use"), REFUSED)
def test_an_early_list_without_the_first_module_is_refused(ps, name, listed, use):
    ours, torchs = Remote(ps, name, list_early=LISTS[listed]), Local(list_early=LISTS[listed])
    with pytest.raises(psnode.Invalid, match="list the parameters again"):
        use(ours)
    ours.model.zero_grad()
    ours.listed_early = list(LISTS[listed](ours.model))
    assert_close(use(ours), use(torchs))
    assert_close(ours.outcome(), torchs.outcome())
