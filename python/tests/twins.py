"""The same model and optimizer twice: on ps-node, and on torch.nn."""

import torch
from torch import nn

import models
import psnode
import psnode.torch
from models import DIM, LR, PADDING, ROWS

RULES = {
    "sgd": (psnode.SGD, torch.optim.SGD, {}),
    "adagrad": (psnode.Adagrad, torch.optim.Adagrad, {"initial_accumulator_value": 0.1}),
}


class LocalCollection(nn.ModuleDict):
    def forward(self, features):
        return {name: self[name](ids) for name, ids in features.items()}


class Net(nn.Module):
    """`single` and `bag` share a table. `extra` has another, and is left out of some batches."""

    def __init__(self, single, features):
        super().__init__()
        self.dense = models.head()
        self.single, self.features = single, features

    def forward(self, ids, extra=True):
        given = {"bag": ids[:, 1:]} | ({"extra": ids[:, 1]} if extra else {})
        found = self.features(given)
        first = self.single(ids[:, 0]) + (found["extra"] if extra else 0)
        output = self.dense(torch.cat([first, found["bag"]], dim=1)).squeeze(1)
        return (output.float() - (ids.sum(1) % 3)).square().mean()


def nothing(model):
    return ()


class Twin:
    """A subclass sets `model`, and gives `new_optimizer` and `rows`.

    `listed_early` is what `list_early` took from the model before the optimizer was made.
    """

    def backward(self, step, factor=1.0, **keywords):
        loss = self.model(models.batch(step), **keywords) * factor
        loss.backward()
        return loss.detach()

    def train(self, steps=2, between=lambda: None, start=0):
        seen = []
        for step in range(start, start + steps):
            self.optimizer.zero_grad()
            seen += [self.backward(step), between()]
            self.optimizer.step()
        return seen

    def outcome(self):
        return self.rows(), [one.detach().float() for one in self.model.dense.parameters()]


class Local(Twin):
    def __init__(self, rule="adagrad", *, list_early=nothing):
        self._rule = RULES[rule]
        single = nn.Embedding.from_pretrained(models.initial_rows(), False, PADDING)
        bag = nn.EmbeddingBag(ROWS, DIM, padding_idx=PADDING)
        bag.weight = single.weight
        extra = nn.Embedding.from_pretrained(models.initial_rows().flip(0), False)
        self.model = Net(single, LocalCollection({"bag": bag, "extra": extra}))
        self.listed_early = list(list_early(self.model))
        self.optimizer = self.new_optimizer()

    def new_optimizer(self):
        return self._rule[1](self.model.parameters(), lr=LR, **self._rule[2])

    def rows(self):
        modules = self.model.single, self.model.features["extra"]
        return [module.weight.detach().float() for module in modules]


class Remote(Twin):
    def __init__(self, ps, name, rule="adagrad", *, fill=True, member=None, list_early=nothing):
        self._rule, self._member = RULES[rule], member
        optimizer = self._rule[0](lr=LR, **self._rule[2])
        self.tables = [ps.table(f"{name}.{at}", DIM, optimizer=optimizer) for at in range(2)]
        if fill:
            self.tables[0].assign(range(ROWS), models.initial_rows())
            self.tables[1].assign(range(ROWS), models.initial_rows().flip(0))
        features = {
            "bag": psnode.torch.EmbeddingBag(self.tables[0], padding_idx=PADDING),
            "extra": psnode.torch.Embedding(self.tables[1]),
        }
        single = psnode.torch.Embedding(self.tables[0], padding_idx=PADDING)
        self.model = Net(single, psnode.torch.EmbeddingCollection(features))
        self.listed_early = list(list_early(self.model))
        self.optimizer = self.new_optimizer()

    def new_optimizer(self):
        local = self._rule[1](self.model.parameters(), lr=LR, **self._rule[2])
        return psnode.torch.Optimizer(self.model, local, member=self._member)

    def rows(self):
        return [torch.from_numpy(table.pull(range(ROWS))) for table in self.tables]


def assert_close(actual, expected, tolerance=2e-5):
    torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance)
