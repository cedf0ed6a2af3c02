"""A small DeepFM on MovieLens ratings, trained by several processes against ps-node.

    torchrun --nproc-per-node 2 movielens.py train.csv test.csv --seeds HOST:PORT,...

The embeddings live on the servers, under raw ids. The dense layers stay in the trainers, under
DistributedDataParallel. With three servers, kill any one meanwhile: the result stays the same.
Without --seeds, one process trains the same model on torch.nn.Embedding, for comparison.
"""

import argparse
import csv
import json
import sys
from collections.abc import Callable

import torch
from torch import Tensor, distributed, nn

import psnode
import psnode.torch

DIM = 16
INIT_STD = 0.01
EMBEDDING_LR = 0.05
DENSE_LR = 0.001
L2 = 0.1


class DeepFM(nn.Module):
    """Column 0 of a row is its bias, and the others are its factors."""

    def __init__(self, users: nn.Module, movies: nn.Module, mean_rating: float) -> None:
        super().__init__()
        self.users, self.movies = users, movies
        self.mean_rating = mean_rating
        torch.manual_seed(0)
        self.deep = nn.Sequential(nn.Linear(2 * DIM, 32), nn.ReLU(), nn.Linear(32, 1))

    def forward(self, user_ids: Tensor, movie_ids: Tensor) -> tuple[Tensor, Tensor]:
        """The predicted ratings, and the squared size of the rows that made them."""
        user, movie = self.users(user_ids), self.movies(movie_ids)
        factors = torch.cat([user[:, 1:], movie[:, 1:]], dim=1)
        machine = user[:, 0] + movie[:, 0] + (user[:, 1:] * movie[:, 1:]).sum(1)
        ratings = self.mean_rating + machine + self.deep(factors).squeeze(1)
        return ratings, user.square().sum(1) + movie.square().sum(1)


class Ratings:
    def __init__(self, path: str) -> None:
        with open(path, newline="", encoding="utf-8-sig") as file:
            reader = csv.DictReader(file)
            if not {"userId", "movieId", "rating"} <= set(reader.fieldnames or ()):
                sys.exit(f"{path} needs the comma-separated columns userId, movieId and rating")
            rows = list(reader)
        self.users = torch.tensor([int(row["userId"]) for row in rows])
        self.movies = torch.tensor([int(row["movieId"]) for row in rows])
        self.ratings = torch.tensor([float(row["rating"]) for row in rows])


def fit(
    model: nn.Module,
    optimizers: list[torch.optim.Optimizer],
    train: Ratings,
    options: argparse.Namespace,
    share: Callable[[Tensor], Tensor],
) -> None:
    """`share` picks this trainer's part of a batch."""
    shuffler = torch.Generator().manual_seed(0)
    for epoch in range(options.epochs):
        order = torch.randperm(len(train.ratings), generator=shuffler)
        for batch in order.tensor_split(max(len(order) // options.batch, 1)):
            mine = share(batch)
            predicted, size = model(train.users[mine], train.movies[mine])
            loss = ((predicted - train.ratings[mine]).square() + L2 * size).mean()
            loss.backward()
            for optimizer in optimizers:
                optimizer.step()
                optimizer.zero_grad()
        sys.stderr.write(f"epoch {epoch + 1}: loss {loss.item():.4f}\n")


def report(model: DeepFM, test: Ratings) -> None:
    model.eval()
    with torch.no_grad():
        errors = model(test.users, test.movies)[0].clamp(0.5, 5) - test.ratings
    print(json.dumps({"rmse": errors.square().mean().sqrt().item()}), flush=True)


def train_on_servers(train: Ratings, test: Ratings, options: argparse.Namespace) -> None:
    distributed.init_process_group("gloo")
    rank, size = distributed.get_rank(), distributed.get_world_size()
    with (
        psnode.connect(options.seeds) as ps,
        ps.join(options.name, mode="sync", size=size, rank=rank) as member,
    ):

        def embedding(feature: str) -> nn.Module:
            table = ps.table(
                f"{options.name}.{feature}",
                dim=1 + DIM,
                optimizer=psnode.Adagrad(lr=EMBEDDING_LR),
                init=psnode.Normal(std=INIT_STD),
            )
            return psnode.torch.Embedding(table)

        model = DeepFM(embedding("users"), embedding("movies"), train.ratings.mean().item())
        dense = torch.optim.Adam(model.parameters(), DENSE_LR)
        optimizer = psnode.torch.Optimizer(model, dense, member=member)
        parallel = nn.parallel.DistributedDataParallel(model)
        fit(parallel, [optimizer], train, options, lambda batch: batch[rank::size])
        if rank == 0:
            report(model, test)
    distributed.destroy_process_group()


def train_locally(train: Ratings, test: Ratings, options: argparse.Namespace) -> None:
    def embedding(seen: Tensor, tested: Tensor) -> nn.Embedding:
        module = nn.Embedding(int(max(seen.max(), tested.max())) + 1, 1 + DIM, sparse=True)
        with torch.no_grad():  # ids that training never sees read as zeros, as on ps-node
            module.weight.normal_(std=INIT_STD)[tested[~torch.isin(tested, seen)]] = 0
        return module

    torch.manual_seed(0)
    users, movies = embedding(train.users, test.users), embedding(train.movies, test.movies)
    model = DeepFM(users, movies, train.ratings.mean().item())
    sparse = torch.optim.Adagrad([users.weight, movies.weight], EMBEDDING_LR)
    dense = torch.optim.Adam(model.deep.parameters(), DENSE_LR)
    fit(model, [sparse, dense], train, options, lambda batch: batch)
    report(model, test)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("train", help="a CSV file with userId, movieId and rating")
    parser.add_argument("test")
    parser.add_argument("--seeds", help="the servers; without it, train on torch.nn.Embedding")
    parser.add_argument("--name", default="movielens", help="of the group, and of its tables")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--batch", type=int, default=512, help="over all trainers")
    options = parser.parse_args()
    if options.seeds and not distributed.is_torchelastic_launched():
        parser.error("with --seeds, start it by torchrun --nproc-per-node 2")
    run = train_on_servers if options.seeds else train_locally
    run(Ratings(options.train), Ratings(options.test), options)


if __name__ == "__main__":
    main()
