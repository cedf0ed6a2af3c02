"""What the client sends again, and what it says of a call that fails."""

import socket
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

import psnode
from conftest import eventually
from fake_node import FREEZE, HANG_UP, FakeNode, parts_of, statuses
from psnode import Outcome
from psnode._exchange import Seat
from psnode._failover import LayoutWatch, RetryBackoff
from psnode._wire import Code

IDS = np.arange(20)  # they reach both shards
ONES = np.ones((20, 2))


@pytest.fixture
def node():
    node = FakeNode()
    yield node
    node.close()


@pytest.fixture
def other():
    node = FakeNode()
    yield node
    node.close()


def script(node, *answers):
    """Answers frames in turn, and from the last one on alike. A dict gives each shard's code."""

    def on_rows(frame):
        answer = answers[min(len(node.frames), len(answers)) - 1]
        if isinstance(answer, dict):
            return statuses([answer.get(part.shard, 0) for part in parts_of(frame)])
        return answer

    node.on_rows = on_rows


def identity(part):
    return part.client, part.shard, part.number, part.sections


def test_a_write_whose_answer_is_lost_is_sent_again_unchanged(node):
    script(node, HANG_UP, {})
    with psnode.connect(node.address) as ps:
        ps.table("t").push(IDS, ONES)
        ps.table("t").push(IDS, ONES)
    first, again, later = map(parts_of, node.frames)
    assert sorted(map(identity, first)) == sorted(map(identity, again))
    assert (first[0].age, first[0].floor, again[0].floor) == (0, 0, 0)
    assert again[0].age >= 1
    assert (later[0].number, later[0].floor, later[0].age) == (1, 1, 0)


def test_only_the_shard_that_said_retry_is_asked_again(node):
    script(node, {1: Code.RETRY}, {})
    with psnode.connect(node.address) as ps:
        ps.table("t").push(IDS, ONES)
    assert [part.shard for part in node.parts] == [0, 1, 1]


def test_a_frozen_primary_is_left_for_its_successor(node, other):
    node.layout["nodes"].append(other.address)
    other.layout = {**other.layout, "version": 2, "shards": [{"epoch": 2, "primary": 0}] * 2}
    script(node, FREEZE)
    with psnode.connect(node.address) as ps:
        ps.table("t").push(IDS, ONES)
        assert ps.table("t").dim == 2
    assert sorted(map(identity, node.parts)) == sorted(map(identity, other.parts))
    assert {part.epoch for part in other.parts} == {2}


def test_a_dial_to_a_frozen_node_holds_up_no_other_node(node, other, monkeypatch):
    monkeypatch.setattr("psnode._exchange.patience_after", lambda failures: 600)
    other.frozen = True
    node.layout["nodes"].append(other.address)
    node.layout["shards"] = [{"epoch": 1, "primary": 1}, {"epoch": 1, "primary": 0}]

    def take_over(frame):
        shards = [{"epoch": 2, "primary": 0}, {"epoch": 1, "primary": 0}]
        node.layout = {**node.layout, "version": 2, "shards": shards}
        return statuses([0])

    node.on_rows = take_over
    with psnode.connect(node.address) as ps:
        ps.table("t").push(IDS, ONES)
    assert [(part.shard, part.epoch) for part in node.parts] == [(1, 1), (0, 2)]


def test_a_node_that_holds_no_layout_request_is_not_asked_without_a_pause(node):
    node.on_rows = lambda frame: (time.sleep(0.6), statuses([0, 0]))[1]
    with psnode.connect(node.address) as ps:
        table, began = ps.table("t"), time.monotonic()
        table.push(IDS, ONES)
        assert node.layouts_asked <= 3 + (time.monotonic() - began) / 0.2


def test_pauses_are_short_during_a_failover_and_long_during_an_outage(monkeypatch):
    now, backoff, asked_at = [100.0], RetryBackoff(), []
    monkeypatch.setattr("psnode._failover.time", SimpleNamespace(monotonic=lambda: now[0]))
    while now[0] < 160:
        asked_at.append(now[0])
        now[0] += backoff.pause_seconds()
    assert max(np.diff([at for at in asked_at if at < 103])) < 0.03
    assert len([at for at in asked_at if at > 105]) < 100


@pytest.mark.parametrize(
    ("answers", "error", "outcome"),
    [
        ([{0: Code.FULL, 1: Code.FULL}], psnode.Full, Outcome.NOT_APPLIED),
        ([{1: Code.FULL}], psnode.Full, Outcome.PARTLY_APPLIED),
        ([HANG_UP, {0: Code.FULL, 1: Code.FULL}], psnode.Full, Outcome.NOT_APPLIED),
        ([HANG_UP, {1: Code.TOO_OLD}], psnode.Error, Outcome.UNKNOWN),
        ([HANG_UP, {1: Code.SHARD_LOST}], psnode.ShardLost, Outcome.UNKNOWN),
        ([HANG_UP, {0: Code.RETRY, 1: Code.RETRY}], psnode.Timeout, Outcome.UNKNOWN),
        ([FREEZE], psnode.Timeout, Outcome.UNKNOWN),
        ([{0: 999, 1: 999}], psnode.Error, Outcome.UNKNOWN),
        ([{1: Code.FAILED}], psnode.Error, Outcome.UNKNOWN),
    ],
)
def test_a_failed_write_names_its_outcome(node, answers, error, outcome):
    script(node, *answers)
    with psnode.connect(node.address) as ps:
        table = ps.table("t")
        if error is psnode.Timeout:
            ps._cluster.settings.timeout = 1.5
        with pytest.raises(psnode.Error) as caught:
            table.push(IDS, ONES)
    assert (type(caught.value), caught.value.outcome) == (error, outcome)
    assert outcome.value in str(caught.value)
    assert error is not psnode.Timeout or node.address in str(caught.value)


@pytest.mark.parametrize(
    ("earlier", "outcome"), [([], Outcome.NOT_APPLIED), ([HANG_UP], Outcome.UNKNOWN)]
)
def test_no_room_for_a_step_says_nothing_of_an_earlier_attempt(node, earlier, outcome):
    script(node, *earlier, {0: Code.FULL, 1: Code.FULL})
    with psnode.connect(node.address) as ps:
        call = psnode.Batch().push(ps.table("t"), IDS, ONES)._prepare(ps._cluster)
        with pytest.raises(psnode.Full) as caught:
            call.end_step(Seat(group=1, rank=0, member=1), 0)
    assert caught.value.outcome is outcome


def test_a_step_that_one_shard_refused_does_not_go_on_waiting_at_the_others(node, monkeypatch):
    monkeypatch.setattr("psnode._exchange._REFUSED_STEP_SECONDS", 0.3)
    script(node, {0: Code.FULL, 1: Code.WAITING})
    with psnode.connect(node.address, timeout=30) as ps:
        call = psnode.Batch().push(ps.table("t"), IDS, ONES)._prepare(ps._cluster)
        with pytest.raises(psnode.Full) as caught:
            call.end_step(Seat(group=1, rank=0, member=1), 0)
    assert caught.value.outcome is Outcome.UNKNOWN
    holds_millis = [int.from_bytes(frame[64:68], "little") for frame in node.frames]
    assert holds_millis[0] > 1_000 > max(holds_millis[1:], default=0)


def test_a_lost_shard_is_named_and_works_again_after_a_restore(node):
    node.layout["shards"] = [{"epoch": 1, "primary": 0}, {"epoch": 2, "primary": -1}]
    with psnode.connect(node.address) as ps:
        table = ps.table("t")
        with pytest.raises(psnode.ShardLost, match="shard 1") as caught:
            table.push(IDS, ONES)
        assert caught.value.outcome is Outcome.PARTLY_APPLIED
        node.layout = {**node.layout, "version": 3, "shards": [{"epoch": 3, "primary": 0}] * 2}
        table.push(IDS, ONES)


def test_a_loss_is_not_believed_from_a_node_that_lags(node):
    node.layout["shards"] = [{"epoch": 1, "primary": 0}, {"epoch": 2, "primary": -1}]
    with psnode.connect(node.address) as ps:
        table = ps.table("t")
        ps._cluster.saw_version(3)
        asked = node.layouts_asked
        pushed = table.push_async(IDS, ONES)
        eventually(lambda: node.layouts_asked > asked + 1 or pushed.done())
        node.layout = {**node.layout, "version": 3, "shards": [{"epoch": 3, "primary": 0}] * 2}
        pushed.result()


def test_a_node_that_said_retry_is_watched_before_those_that_are_silent(node):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        silent = [f"127.0.0.1:{one.getsockname()[1]}" for one in (a, b)]
        node.layout["nodes"] += silent
        with psnode.connect(node.address) as ps:
            cluster, polled = ps._cluster, []
            for address in silent:
                cluster.distrust(address)
            cluster._failed_at[node.address] = time.monotonic()
            cluster._poll_layout = polled.append
            cluster.watch_layout()
            eventually(lambda: len(polled) == 2)
            assert node.address in polled


def test_a_node_that_answers_is_watched_however_many_addresses_are_silent():
    watch, asked, over = LayoutWatch(), [], threading.Event()

    def ask(address):
        asked.append(address)
        if address != "alive":
            over.wait()

    def asked_thrice():
        watch.keep_open(["cut-1", "alive", "cut-2", "cut-3"], 0, ask)
        return asked.count("alive") >= 3

    try:
        eventually(asked_thrice, 20)
    finally:
        over.set()
    assert "cut-3" not in asked


def test_a_new_cluster_on_the_old_address_is_refused(node):
    with psnode.connect(node.address) as ps:
        table = ps.table("t")
        node.cluster_id = "two"
        node.hang_up()
        with pytest.raises(psnode.Denied, match="another cluster"):
            table.push(IDS, ONES)
    assert node.frames == []


def test_a_silent_seed_is_passed_over(node):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        seeds = [f"127.0.0.1:{silent.getsockname()[1]}", node.address]
        with psnode.connect(seeds) as ps:
            assert ps.table("t").dim == 2


def test_connect_names_the_address_that_it_waited_for():
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unserved.getsockname()[1]}"
        with pytest.raises(psnode.Timeout, match=address):
            psnode.connect(address, timeout=0.2)


@pytest.mark.parametrize("seeds", ["", "host", "host:0", "a:1,", "http://a:1", "a..b:1", "::1:7"])
def test_a_bad_address_is_refused(seeds):
    with pytest.raises(psnode.Invalid):
        psnode.connect(seeds)
