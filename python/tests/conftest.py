import contextlib
import itertools
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

import psnode
from psnode._exchange import Exchange
from psnode._waves import cut_step

ROOT = Path(__file__).resolve().parents[2]
os.environ["OMP_NUM_THREADS"] = "1"  # the models are tiny, and servers need the other cores
# Servers live for seconds here, too short for the optimizing compiler to earn its time.
os.environ["JDK_JAVA_OPTIONS"] = os.environ.get("JDK_JAVA_OPTIONS", "") + " -XX:TieredStopAtLevel=1"
_numbers = itertools.count()


@pytest.fixture(scope="session")
def ps(tmp_path_factory):
    """One real server for all tests that do not harm it."""
    with psnode.local(memory="1g", checkpoint_dir=tmp_path_factory.mktemp("saves")) as client:
        yield client


@pytest.fixture
def name():
    """A name for tables and groups that no other test uses."""
    return f"test{next(_numbers)}"


def counter(ps, name, dim):
    """A table in which each value is minus the sum of its gradients."""
    return ps.table(name, dim=dim, optimizer=psnode.SGD(lr=1), init=psnode.Zeros())


def die_in_mid_push(member, shards):
    """The member's next step reaches only these shards."""

    def end_step(batch):
        cluster = member._cluster
        waves = cut_step(batch._prepare(cluster)._writes, member.step, shards)
        waves[0].shards = set(shards)
        Exchange(cluster, waves, member._seat, cluster.deadline()).run()
        raise InterruptedError

    member.end_step = end_step


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.05)


def data_file(path):
    if not os.environ.get("PSNODE_DATA"):
        pytest.skip("PSNODE_DATA does not name the folder of data sets")
    return Path(os.environ["PSNODE_DATA"]) / path


@contextlib.contextmanager
def torchrun(script, *arguments, **streams):
    """Two ranks on loopback."""
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [*launcher, *meeting, script, *map(str, arguments)]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": loopback}
    with subprocess.Popen(command, env=environment, text=True, **streams) as job:
        try:
            yield job
        finally:
            job.terminate()
