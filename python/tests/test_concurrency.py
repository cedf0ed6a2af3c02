"""One client in many threads and processes."""

import gc
import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import psnode
from conftest import counter
from fake_node import FREEZE, FakeNode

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


def test_threads_that_pull_other_ids_from_one_table_get_their_own_rows(ps, name):
    table = counter(ps, name, 64)
    table.assign(range(3000), np.repeat(np.arange(3000), 64).reshape(-1, 64))

    def pull_often(seed):
        ids = np.random.default_rng(seed).permutation(3000)[: 1000 + 500 * (seed % 2)]
        pulled = [table.pull(ids) for _ in range(10)]
        return all((rows == ids[:, None]).all() for rows in pulled)

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(pull_often, range(4)))


UNTIDY_SCRIPT = """
import sys, psnode
table = psnode.connect(sys.argv[1], timeout=float(sys.argv[3])).table(sys.argv[2])
for _ in range(10):
    table.push_async([1], [[1, 1]])
"""


def test_a_script_that_skips_close_waits_for_its_last_pushes(ps, name):
    table = counter(ps, name, 2)
    hasty = "import psnode._cluster; psnode._cluster.CLOSING_SECONDS = 0" + UNTIDY_SCRIPT
    subprocess.run([sys.executable, "-c", hasty, ps.seeds, name, "120"], check=True, timeout=180)
    assert table.pull(1).tolist() == [-10, -10]


def test_a_script_whose_server_never_answers_ends_and_reports_each_push():
    node = FakeNode()
    node.on_rows = lambda _: FREEZE
    try:
        command = [sys.executable, "-c", UNTIDY_SCRIPT, node.address, "t", "4"]
        ended = subprocess.run(command, timeout=120, check=True, capture_output=True, text=True)
        assert ended.stderr.count("a write failed while its client was closing: timed out") == 10
    finally:
        node.close()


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


def test_a_forked_child_that_ends_keeps_its_open_pushes(ps, name):
    table = counter(ps, name, 1)

    def push_and_end():
        for _ in range(8):
            table.push_async(IDS, ONES)

    child = multiprocessing.get_context("fork").Process(target=push_and_end)
    child.start()
    child.join(120)
    assert (table.pull(IDS) == -8).all()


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
