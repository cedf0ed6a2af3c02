from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import psnode
from conftest import counter, eventually
from psnode import Batch

IDS = np.arange(40)
ONES = np.ones((40, 1), np.float32)


def in_threads(work, count):
    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(work, range(count)))


def shorten_deadlines(client):
    """Only once the client is set up, which takes its time on a busy machine."""
    client._cluster.settings.timeout = 1.5


@pytest.mark.parametrize(("summed", "each_step"), [(False, 2), (True, 6)])
def test_a_sync_step_is_merged_and_seen_by_the_next_pull(ps, name, summed, each_step):
    table = counter(ps, name, 1)

    def train(rank):
        with ps.join(name, mode="sync", size=3, rank=rank, sum=summed) as me:
            batch = Batch().push(table, IDS, ONES * (rank + 1)).pull(table, IDS)
            seen = me.pull(Batch().pull(table, IDS)) + me.end_step(batch)
            seen += me.end_step_async(batch).result()
            return [np.unique(rows).tolist() for rows in seen], me.step

    assert in_threads(train, 3) == [([[0], [-each_step], [-2 * each_step]], 2)] * 3


def test_one_thread_can_end_the_sync_steps_of_12_members(ps, name):
    batch = Batch().push(table := counter(ps, name, 1), IDS, ONES)
    members = [ps.join(name, mode="sync", size=12, rank=rank, sum=True) for rank in range(12)]
    for ending in [member.end_step_async(batch) for member in members]:
        ending.result()
    for member in members:
        member.finish()
    assert (table.pull(IDS) == -12).all()


def test_members_with_10_7_and_0_batches_all_finish(ps, name):
    table = counter(ps, name, 1)

    def train(rank):
        with ps.join(name, mode="sync", size=3, rank=rank, sum=True) as me:
            for _ in range((10, 7, 0)[rank]):
                me.end_step(Batch().push(table, IDS, ONES))

    in_threads(train, 3)
    assert (table.pull(IDS) == -17).all()


def test_a_step_of_many_frames_does_not_deadlock(ps, name):
    tensor = ps.tensor(name, 10_000_000, optimizer=psnode.SGD(lr=1), init=psnode.Zeros())
    gradient = np.ones(tensor.shape, np.float32)

    def train(rank):
        with ps.join(name, mode="sync", size=2, rank=rank, sum=True) as me:
            return (me.end_step(Batch().push(tensor, gradient).pull(tensor))[0] == -2).all()

    assert in_threads(train, 2) == [True, True]
    ps.drop(name)


def test_a_wait_names_the_missing_rank_and_can_be_repeated(ps, name):
    with psnode.connect(ps.seeds) as impatient:
        batch = Batch().push(counter(impatient, name, 1), IDS, ONES)
        me = impatient.join(name, mode="sync", size=2, rank=0, sum=True)
        other = ps.join(name, mode="sync", size=2, rank=1, sum=True)
        shorten_deadlines(impatient)

        def names_the_rank(wait):
            with pytest.raises(psnode.Timeout) as caught:
                wait()
            return "[1]" in str(caught.value)

        eventually(lambda: names_the_rank(lambda: me.end_step(batch)))
        eventually(lambda: names_the_rank(lambda: me.barrier("b")))
        assert me.step == 0
        impatient._cluster.settings.timeout = 60
        in_threads(lambda rank: other.end_step() if rank else me.end_step(batch), 2)
        in_threads(lambda rank: [(me, other)[rank].barrier("b") for _ in range(3)], 2)
        other.finish()
    assert (ps.table(name).pull(IDS) == -1).all()


def test_a_silent_member_is_dropped_and_may_rejoin(ps, name):
    table = counter(ps, name, 1)
    settings = {"mode": "sync", "size": 2, "lease": 4}
    with ps.join(name, rank=0, **settings) as me:
        silent = ps.join(name, rank=1, **settings)
        silent._lease.stop()
        me.end_step(Batch().push(table, IDS, ONES))
        eventually(lambda: me.dropped_ranks == [1])
        silent._lease.ended = None  # as if it had only been frozen
        with pytest.raises(psnode.Dropped):
            silent.end_step(Batch().push(table, IDS, ONES))
        with ps.join(name, rank=1, **settings) as again:
            assert again.step == me.step == 1
    assert (table.pull(IDS) == -1).all()


def test_an_ssp_member_leads_by_its_staleness_and_no_more(ps, name):
    table = counter(ps, name, 1)
    settings = {"mode": "ssp", "size": 2, "staleness": 1}
    with ps.join(name, rank=0, **settings) as fast, ps.join(name, rank=1, **settings) as slow:
        fast.end_step()
        third = fast.end_step_async(Batch().pull(table, IDS))
        with pytest.raises(TimeoutError):
            third.result(0.5)
        slow.end_step(Batch().push(table, IDS, ONES))
        assert (third.result(60)[0] == -1).all()


def test_a_stale_async_push_is_discarded_and_counted(ps, name):
    table = counter(ps, name, 1)
    push, pull = Batch().push(table, IDS, ONES), Batch().pull(table, IDS)
    with ps.join(name, max_lag=1) as late, ps.join(name, max_lag=1) as busy:
        late.pull(pull)
        for _ in range(3):
            busy.pull(pull)
            busy.end_step(push)
        late.end_step(push)
        assert (late.discarded, busy.discarded) == (1, 0)
    assert (table.pull(IDS) == -3).all()


def test_the_queue_gives_a_lost_members_split_to_another(ps, name):
    with ps.join(name) as me:
        with pytest.raises(ZeroDivisionError), ps.join(name) as failing:
            next(failing.queue("files", "day 1", splits=3, epochs=2))
            raise ZeroDivisionError
        with pytest.raises(psnode.Conflict):
            next(me.queue("files", "day 2", splits=3, epochs=2))
        taken = list(me.queue("files", "day 1", splits=3, epochs=2))
    assert sorted(taken) == [(epoch, index) for epoch in range(2) for index in range(3)]


def test_joining_as_the_same_rank_again_replaces_the_first_member(ps, name):
    first = ps.join(name, mode="sync", size=1, rank=0)
    with ps.join(name, mode="sync", size=1, rank=0) as second:
        second.end_step()
    with pytest.raises(psnode.Closed):
        first.end_step()


@pytest.mark.parametrize(
    "settings",
    [{"mode": "bsp"}, {"mode": "ssp"}, {"staleness": 1}, {"sum": True}, {"size": 2, "rank": 2}],
)
def test_settings_that_do_not_fit_the_mode_are_refused(ps, name, settings):
    with pytest.raises(psnode.Invalid):
        ps.join(name, **settings)
