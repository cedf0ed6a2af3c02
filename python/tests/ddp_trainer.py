"""Run by torchrun: each rank takes half of every batch, in two backward passes."""

import sys

import torch
from torch import distributed

import ddp_habits
import models
import psnode
import psnode.torch

STEPS, MAX_NORM = 30, 1.0


def main(seeds, name, output):
    distributed.init_process_group("gloo")
    rank = distributed.get_rank()
    with psnode.connect(seeds) as ps, ps.join(name, mode="sync", size=2, rank=rank) as member:
        model = models.remote_model(ps.table(name))
        parallel = torch.nn.parallel.DistributedDataParallel(model)
        optimizer = psnode.torch.Optimizer(model, models.dense_optimizer(model), member=member)
        norms = []
        for step in range(STEPS):
            first, second = models.batch(step)[rank::2].chunk(2)
            optimizer.zero_grad()
            with parallel.no_sync():
                (parallel(first) / 2).backward()
            (parallel(second) / 2).backward()
            norms.append(optimizer.clip_grad_norm_(MAX_NORM))
            optimizer.step()
        torch.save((list(model.dense.parameters()), norms), f"{output}/{rank}.pt")
    ddp_habits.check(seeds, name)
    distributed.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
