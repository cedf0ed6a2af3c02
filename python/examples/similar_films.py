"""Learns a vector for each film from who rated it. docs/tasks/serving.md then serves them."""

import argparse

import numpy as np

import psnode

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("ratings", help="MovieLens's ratings.csv")
parser.add_argument("--seeds", default="127.0.0.1:7355")
parser.add_argument("--steps", type=int, default=1500)
options = parser.parse_args()
pairs = np.loadtxt(options.ratings, np.int64, delimiter=",", skiprows=1, usecols=(0, 1))
all_films, random = np.unique(pairs[:, 1]), np.random.default_rng(0)

with psnode.connect(options.seeds) as ps:
    users = ps.table("users", dim=32, optimizer=psnode.Adagrad(0.1))
    films = ps.table("films", dim=32, optimizer=psnode.Adagrad(0.1))
    for _ in range(options.steps):
        # A film that a user has rated should score above a random one.
        who, rated = random.choice(pairs, 1024).T
        other = random.choice(all_films, len(who))
        user, liked, unseen = users.pull(who), films.pull(rated), films.pull(other)
        slope = -1 / (1 + np.exp((user * (liked - unseen)).sum(axis=1, keepdims=True)))
        users.push(who, slope * (liked - unseen) + 0.01 * user)
        films.push(rated, slope * user + 0.01 * liked)
        films.push(other, -slope * user + 0.01 * unseen)
