"""A training step on many small tables, beside the same step on `torch.nn.EmbeddingBag`.

All sides train the same model on the same batches, in one process and in short turns, so that they
meet the same noise. The server is a process of its own, on loopback.
"""

import argparse
import itertools
import json
import statistics
import time
import warnings
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn

import psnode
import psnode.torch

LR, BATCHES, TURN_SECONDS = 0.05, 64, 0.25
RULES: dict[str, Any] = {
    "adagrad": (psnode.Adagrad, torch.optim.Adagrad),
    "sgd": (psnode.SGD, torch.optim.SGD),
}
Step = Callable[[], float]


class Features:
    """One batch, as a dictionary and with the methods of TorchRec's KeyedJaggedTensor."""

    def __init__(self, names: list[str], options: argparse.Namespace) -> None:
        ids = torch.randint(options.rows, (len(names), options.batch * options.ids))
        offsets = torch.arange(options.batch) * options.ids
        self.by_name = {name: (own, offsets) for name, own in zip(names, ids, strict=True)}
        self.labels = torch.rand(options.batch, 1).round()
        self._values = ids.reshape(-1)
        self._lengths = torch.full((len(names) * options.batch,), options.ids)

    def keys(self) -> list[str]:
        return list(self.by_name)

    def values(self) -> Tensor:
        return self._values

    def lengths(self) -> Tensor:
        return self._lengths


def embeddings(side: str, ps: psnode.Client, names: list[str], options: argparse.Namespace) -> Any:
    """The side's module, and a function from a batch to its pooled rows."""
    torch.manual_seed(1)
    weights = {name: torch.randn(options.rows, options.dim) / 100 for name in names}
    bags: dict[str, Any] = {}
    for name, weight in weights.items():
        if side == "local":
            bags[name] = nn.EmbeddingBag.from_pretrained(weight, False, mode="sum", sparse=True)
        else:
            rule = RULES[options.optimizer][0](lr=LR)
            table = ps.table(f"{side}.{name}", options.dim, optimizer=rule)
            table.assign(torch.arange(options.rows), weight)
            bags[name] = psnode.torch.EmbeddingBag(table, mode="sum")
    if side == "EmbeddingCollection":
        features = psnode.torch.EmbeddingCollection(bags)
        return features, lambda batch: torch.cat(list(features(batch.by_name).values()), 1)
    if side == "EmbeddingBagCollection":
        configs = [
            SimpleNamespace(name=name, embedding_dim=options.dim, feature_names=[name])
            for name in names
        ]
        jagged = psnode.torch.EmbeddingBagCollection(ps, configs, prefix=f"{side}.")
        return jagged, lambda batch: jagged(batch).values()
    return nn.ModuleDict(bags), lambda batch: torch.cat(
        [bag(*batch.by_name[name]) for name, bag in bags.items()], 1
    )


def trainer(
    side: str, ps: psnode.Client, batches: list[Features], options: argparse.Namespace
) -> Step:
    module, pool = embeddings(side, ps, batches[0].keys(), options)
    width = options.tables * options.dim
    head = nn.Sequential(nn.Linear(width, options.hidden), nn.ReLU(), nn.Linear(options.hidden, 1))
    optimizers: list[torch.optim.Optimizer] = [
        RULES[options.optimizer][1](module.parameters(), lr=LR)
        if side == "local"
        else psnode.torch.Optimizer(module),
        torch.optim.Adam(head.parameters()),
    ]
    stream = itertools.cycle(batches)

    def step() -> float:
        batch = next(stream)
        loss = nn.functional.binary_cross_entropy_with_logits(head(pool(batch)), batch.labels)
        torch.autograd.backward(loss)
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
        return loss.item()

    return step


def turn(step: Step) -> float:
    """The mean seconds of a step."""
    started = time.perf_counter()
    for count in itertools.count(1):
        step()
        if (elapsed := time.perf_counter() - started) >= TURN_SECONDS:
            return elapsed / count
    raise AssertionError


def measure(steps: dict[str, Step], options: argparse.Namespace) -> dict[str, Any]:
    losses = {side: [step() for _ in range(5)] for side, step in steps.items()}
    for own in losses.values():
        torch.testing.assert_close(own, losses["local"], rtol=1e-3, atol=0)
    rounds = max(round(options.seconds / TURN_SECONDS / len(steps)), 2)
    timed = [{side: turn(step) for side, step in steps.items()} for _ in range(2 * rounds)][rounds:]
    figures = {}
    for side in steps:
        low, ratio, high = statistics.quantiles([one[side] / one["local"] for one in timed])
        milliseconds = statistics.median(one[side] for one in timed) * 1e3
        figures[side] = {
            "ms": round(milliseconds, 2),
            "ratio": round(ratio, 2),
            "quartiles": [round(low, 2), round(high, 2)],
        }
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=27)
    parser.add_argument("--rows", type=int, default=20_000, help="in each table")
    parser.add_argument("--dim", type=int, default=16)
    parser.add_argument("--batch", type=int, default=256)
    parser.add_argument("--ids", type=int, default=1, help="in each bag")
    parser.add_argument("--hidden", type=int, default=64, help="the width of the dense layer")
    parser.add_argument("--optimizer", choices=RULES, default="adagrad")
    parser.add_argument("--threads", type=int, default=1, help="PyTorch's")
    parser.add_argument("--seconds", type=float, default=15, help="timed, after as long a warm-up")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "Sparse invariant checks")
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)
    names = [f"f{index}" for index in range(options.tables)]
    batches = [Features(names, options) for _ in range(BATCHES)]
    sides = ["local", "EmbeddingCollection", "EmbeddingBagCollection", "separate"]
    with psnode.local(memory="2g") as ps:
        steps = {side: trainer(side, ps, batches, options) for side in sides}
        print(json.dumps(measure(steps, options)))


if __name__ == "__main__":
    main()
