"""One client in many threads and processes."""

import gc
import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import psnode
from conftest import counter

IDS = np.arange(100)
ONES = np.ones((100, 1), np.float32)
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork.*:DeprecationWarning")


def push_often(table):
    for _ in range(20):
        table.push(IDS, ONES)
    table.push_async(IDS, ONES).result()


def test_threads_share_a_client(ps, name):
    table = counter(ps, name, 1)
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(push_often, [table] * 8))
    assert (table.pull(IDS) == -8 * 21).all()


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_each_process_writes_under_its_own_identity(ps, name, method):
    table = counter(ps, name, 1)
    push_often(table)
    context = multiprocessing.get_context(method)
    children = [context.Process(target=push_often, args=(table,)) for _ in range(2)]
    for child in children:
        child.start()
    push_often(table)
    for child in children:
        child.join(120)
    assert [child.exitcode for child in children] == [0, 0]
    assert (table.pull(IDS) == -4 * 21).all()


def test_a_forked_child_that_closes_everything_leaves_its_parent_alone(ps, name):
    def close_all():
        member.close()
        ps.close()

    with ps.join(name, mode="sync", size=1) as member:
        child = multiprocessing.get_context("fork").Process(target=close_all)
        child.start()
        child.join(120)
        assert child.exitcode == 0
        member.end_step()
        assert member.step == 1


def test_300_clients_leave_no_socket_or_thread(ps):
    gc.collect()
    before = len(os.listdir("/dev/fd")), threading.active_count()
    for index in range(300):
        client = psnode.connect(ps.seeds)
        if index % 2:
            client.close()
    del client
    assert len(os.listdir("/dev/fd")) <= before[0]
    assert threading.active_count() <= before[1]
