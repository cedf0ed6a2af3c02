"""Real servers that freeze and die."""

import json
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import psnode
from conftest import ROOT, counter, data_file, eventually, torchrun
from psnode._local import ServerProcess


class Cluster:
    def __init__(self):
        self.servers = {}
        self._started = []

    def add(self, count):
        flags = ["--min-servers=3", "--memory=256m", "--shards=12"]
        if self.servers:
            flags.append(f"--seeds={self.seeds}")
        fresh = [ServerProcess(flags) for _ in range(count)]
        self._started += fresh
        self.servers |= {server.await_address(): server for server in fresh}

    @property
    def seeds(self):
        return ",".join(self.servers)

    def settled(self):
        """Brings the cluster back to three servers, and returns a client."""
        self.add(3 - len(self.servers))
        ps = psnode.connect(self.seeds, timeout=180)

        def is_settled():
            status = ps.status()
            alive = {server["address"] for server in status["servers"] if server["primaries"]}
            busy = status["under_replicated"] or status["moving"]
            return alive == set(self.servers) and status["tolerates_failures"] and not busy

        eventually(is_settled, 180)
        return ps

    def take_victim(self, ps):
        """Not the coordinator, whose loss takes longer and is the same to a client."""
        coordinator = ps.status()["coordinator"]
        return self.servers.pop(next(one for one in self.servers if one != coordinator))

    def close(self):
        for server in self._started:
            server.kill()
            print(*server.log, sep="")


@pytest.fixture(scope="module")
def cluster():
    cluster = Cluster()
    try:
        cluster.add(1)
        yield cluster
    finally:
        cluster.close()


def test_pushes_count_once_while_a_server_freezes(cluster):
    ids, ones = np.arange(500), np.ones((500, 2))
    counts, stop = [0, 0, 0], threading.Event()

    def push(index):
        while not stop.wait(0.001):
            table.push(ids, ones)
            counts[index] += 1

    def await_progress():
        target = max(counts) + 20
        eventually(lambda: min(counts) >= target or any(one.done() for one in pushers), 180)

    with cluster.settled() as ps, ThreadPoolExecutor(3) as threads:
        table, victim = counter(ps, "counts", 2), cluster.take_victim(ps)
        pushers = [threads.submit(push, index) for index in range(3)]
        try:
            await_progress()
            victim.process.send_signal(signal.SIGSTOP)  # its sockets stay open
            await_progress()
        finally:
            stop.set()
            victim.kill()
        for pusher in pushers:
            pusher.result()
        assert np.unique(table.pull(ids)).tolist() == [-sum(counts)]


def test_the_example_survives_a_killed_server_and_matches_local_embeddings(cluster):
    example = ROOT / "python/examples/movielens.py"
    files = [data_file("movielens/train.csv"), data_file("movielens/test.csv")]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with cluster.settled() as ps, torchrun(example, *files, "--seeds", ps.seeds, **pipes) as job:
        victim = cluster.take_victim(ps)
        for line in job.stderr:
            print(line, end="")
            if "epoch 1" in line:
                victim.kill()
        assert (job.wait(), victim.process.poll()) == (0, -signal.SIGKILL)
        on_servers = json.load(job.stdout)["rmse"]
    on_torch = json.loads(subprocess.check_output([sys.executable, example, *files]))["rmse"]
    print(f"RMSE {on_servers:.4f} on ps-node, {on_torch:.4f} on torch.nn.Embedding")
    assert on_servers < 0.857
    assert on_servers == pytest.approx(on_torch, abs=0.005)
