"""In a strict sync group, a trainer that dies in mid-push and starts again changes no bit."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import psnode
from psnode import Batch, _call

IDS = np.arange(200)
STEPS, FATAL_STEP = 6, 3


class Killed(Exception):
    pass


@pytest.fixture
def doomed(monkeypatch):
    """The step of a thread that sets `doomed.now` misses every fourth shard."""
    doomed, whole = threading.local(), _call.Call._exchange

    def exchange(call, writes, reads, *arguments):
        if not getattr(doomed, "now", False):
            return whole(call, writes, reads, *arguments)
        doomed.now = False
        for wave in writes:
            wave.shards = {shard for shard in wave.shards if shard % 4 != 1}
        whole(call, writes, [], *arguments)
        raise Killed

    monkeypatch.setattr(_call.Call, "_exchange", exchange)
    return doomed


def run(ps, name, prepare, doomed, dying, fatal_step=FATAL_STEP):
    """`prepare` starts a trainer for a member, and returns what makes one step."""
    all_dead = threading.Barrier(max(len(dying), 1), timeout=120)

    def life(rank, fatal_step):
        with ps.join(name, mode="sync", size=2, rank=rank, strict=True) as me:
            step = prepare(name, me)
            while me.step < STEPS:
                doomed.now = me.step == fatal_step
                step()

    def trainer(rank):
        if rank in dying:
            with pytest.raises(Killed):
                life(rank, fatal_step)
            all_dead.wait()
        life(rank, None)

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(trainer, range(2)))
    own = [spec for spec in ps.tables() if spec.name.startswith(f"{name}.")]
    assert own
    return {
        spec.name.removeprefix(name): (
            ps.tensor(spec.name).pull() if spec.shape else ps.table(spec.name).pull(IDS)
        ).tobytes()
        for spec in own
    }


@pytest.mark.parametrize("dying", [{1}, {0, 1}])
def test_gradients_that_depend_on_all_rows(ps, name, doomed, dying):
    def prepare(job, me):
        rule = psnode.Adagrad(lr=0.5)
        table = ps.table(f"{job}.rows", dim=2, optimizer=rule, seed=1, expire_after_steps=2)

        def step():
            (rows,) = me.pull(Batch().pull(table, IDS))
            ids = np.random.default_rng([me.rank, me.step]).choice(IDS, 50, replace=False)
            me.end_step(Batch().push(table, ids, rows[ids] + rows.sum()))

        return step

    assert run(ps, name, prepare, doomed, dying) == run(ps, f"{name}-calm", prepare, doomed, {})


@pytest.mark.parametrize("dying", [{0}, {0, 1}])
def test_pytorch_with_its_dense_layers_and_their_buffers_on_the_servers(ps, name, doomed, dying):
    torch = pytest.importorskip("torch")
    from psnode.torch import Dense, Embedding, Optimizer, without_marks

    nn, seeding = torch.nn, threading.Lock()

    def prepare(job, me):
        with seeding:
            torch.manual_seed(0)
            layers = nn.Sequential(nn.Linear(4, 600), nn.BatchNorm1d(600), nn.Linear(600, 1))
            rule = psnode.Adam(lr=0.01)
            table = ps.table(f"{job}.rows", dim=4, optimizer=rule, seed=1)
            model = nn.Sequential(
                Embedding(table), Dense(ps, f"{job}.head", layers, optimizer=rule)
            )
        optimizer = Optimizer(model, member=me)
        if len(dying) == 2:  # two habits of a process that joins, which read the tensors again
            model[1].pull()
            model.load_state_dict(without_marks(model.state_dict()))

        def step():
            ids = torch.from_numpy(np.random.default_rng([me.rank, me.step]).choice(IDS, 64))
            optimizer.zero_grad()
            (model(ids).squeeze(1) - ids % 3).square().mean().backward()
            optimizer.step()

        return step

    assert run(ps, name, prepare, doomed, dying) == run(ps, f"{name}-calm", prepare, doomed, {})


@pytest.mark.parametrize(("dying", "fatal_step"), [({1}, FATAL_STEP), ({0}, 0)])
def test_pytorch_with_buffers_that_the_gradients_depend_on(ps, name, doomed, dying, fatal_step):
    torch = pytest.importorskip("torch")
    from psnode.torch import Dense, Optimizer

    class Centred(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(4))
            # Several, so that the torn step reaches the shard of at least one.
            for column in range(4):
                self.register_buffer(f"mean{column}", torch.zeros(1))

        def forward(self, inputs):
            for mean, column in zip(self.buffers(), inputs.T, strict=True):
                mean.lerp_(column.mean(), 0.5)
            return (inputs - torch.cat(list(self.buffers()))) @ self.weight

    def prepare(job, me):
        # Ranks that start together may each create some tensors, and then none stores the buffers.
        ps.tensor(f"{job}.head.mean0", 1, init=psnode.Zeros())
        model = Dense(ps, f"{job}.head", Centred(), optimizer=psnode.Adam(lr=0.01))
        optimizer = Optimizer(model, member=me)

        def step():
            inputs = np.random.default_rng([me.rank, me.step]).random((8, 4), np.float32)
            optimizer.zero_grad()
            model(torch.from_numpy(inputs)).square().mean().backward()
            optimizer.step()

        return step

    disturbed = run(ps, name, prepare, doomed, dying, fatal_step)
    assert disturbed == run(ps, f"{name}-calm", prepare, doomed, {})
