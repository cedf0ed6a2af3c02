"""One small model, on ps-node and on torch.nn, and its data."""

import torch
from torch import nn

import psnode
import psnode.torch

ROWS, DIM, PADDING = 30, 4, 0
RULES = {
    "sgd": (psnode.SGD, torch.optim.SGD),
    "adagrad": (psnode.Adagrad, torch.optim.Adagrad),
    "sparse_adam": (psnode.SparseAdam, torch.optim.SparseAdam),
}
LR = 0.1


def initial_rows():
    rows = torch.randn(ROWS, DIM, generator=torch.Generator().manual_seed(1))
    rows[PADDING] = 0
    return rows


def head():
    torch.manual_seed(2)
    return nn.Sequential(nn.Linear(2 * DIM, 8), nn.Tanh(), nn.Linear(8, 1))


class Model(nn.Module):
    """Two features on one table."""

    def __init__(self, single, bag, dense):
        super().__init__()
        self.single, self.bag, self.dense = single, bag, dense

    def forward(self, ids):
        """The loss."""
        features = torch.cat([self.single(ids[:, 0]), self.bag(ids[:, 1:])], dim=1)
        return (self.dense(features).squeeze(1) - (ids.sum(1) % 3)).square().mean()


def batch(step, size=16):
    return torch.randint(ROWS, (size, 4), generator=torch.Generator().manual_seed(step))


def filled_table(ps, name, rule):
    table = ps.table(name, dim=DIM, optimizer=RULES[rule][0](lr=LR))
    table.assign(range(ROWS), initial_rows())
    return table


def remote_model(table, dense=None):
    single = psnode.torch.Embedding(table, padding_idx=PADDING)
    return Model(single, psnode.torch.EmbeddingBag(table, padding_idx=PADDING), dense or head())


def local_model(rule, sparse=True):
    """With its two optimizers."""
    single = nn.Embedding.from_pretrained(initial_rows(), False, PADDING, sparse=sparse)
    bag = nn.EmbeddingBag(ROWS, DIM, padding_idx=PADDING, sparse=sparse)
    bag.weight = single.weight
    model = Model(single, bag, head())
    return model, [RULES[rule][1]([single.weight], lr=LR), dense_optimizer(model)]


def dense_optimizer(model):
    return torch.optim.SGD(model.dense.parameters(), lr=0.05, momentum=0.5)


def train(model, optimizers, steps, before_step=lambda: None, schedulers=()):
    for step in steps:
        for optimizer in optimizers:
            optimizer.zero_grad()
        model(batch(step)).backward()
        before_step()
        for stepper in (*optimizers, *schedulers):
            stepper.step()


def assert_same(table, dense, reference):
    rows = torch.from_numpy(table.pull(range(ROWS)))
    assert (rows - initial_rows()).abs().max() > 1e-3, "nothing was learnt"
    torch.testing.assert_close(rows, reference.single.weight, rtol=0, atol=1e-5)
    torch.testing.assert_close(list(dense), list(reference.dense.parameters()), rtol=0, atol=1e-5)
