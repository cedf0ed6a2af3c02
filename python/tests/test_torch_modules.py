import copy
import gc
import io
import weakref

import numpy as np
import pytest
import torch
from torch import nn, tensor
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader

import psnode
from conftest import counter
from models import PADDING, filled_table, initial_rows
from psnode._exchange import Exchange
from psnode.torch import Embedding, EmbeddingBag, EmbeddingCollection, Optimizer

NO_IDS = torch.empty(0, dtype=torch.int64)


def stored_ids(table):
    return sorted(one for ids, _ in table.scan() for one in ids.tolist())


def test_features_on_one_table_share_a_round_trip_and_a_step(ps, name, monkeypatch):
    table = filled_table(ps, name, "adagrad")
    features = EmbeddingCollection({"items": Embedding(table), "type": Embedding(table)})
    optimizer = Optimizer(features)
    local = nn.Embedding.from_pretrained(initial_rows(), freeze=False)
    ids = {"items": tensor([7, 3, 7, 7]), "type": tensor([3, 9], dtype=torch.int32)}
    trips, run = [], Exchange.run
    monkeypatch.setattr(Exchange, "run", lambda *arguments: trips.append(run(*arguments)))

    output, expected = features(ids), {key: local(value) for key, value in ids.items()}
    assert_close(output, expected)
    for each in (output, expected):
        (each["items"].sum() - each["type"].square().sum()).backward()
    optimizer.step()
    torch.optim.Adagrad(local.parameters(), lr=optimizer.param_groups[0]["lr"]).step()
    assert len(trips) == 2
    assert_close(torch.from_numpy(table.pull(range(30))), local.weight)


@pytest.mark.parametrize(
    ("settings", "arguments"),
    [
        ({"mode": "sum"}, (tensor([1, 2, 2, 5]), tensor([0, 1]), tensor([0.5, 2, -1, 3]))),
        ({"mode": "mean"}, (tensor([1]), tensor([0, 0, 1]))),
        ({"mode": "mean"}, (NO_IDS, tensor([0, 0]))),
        ({"mode": "mean", "padding_idx": PADDING}, (tensor([[0, 4, 5], [0, 0, 0]]),)),
        ({"mode": "sum", "padding_idx": PADDING}, (tensor([[0, 0]]),)),
        ({"mode": "max"}, (tensor([[1, 4, 5], [2, 2, 1]]),)),
        ({"mode": "max", "padding_idx": PADDING}, (tensor([0, 4, 0, 2]), tensor([0, 1, 3]))),
        ({"mode": "sum", "padding_idx": 0}, (tensor([[0, 1], [1, 1]]), None, torch.eye(2) + 1)),
        ({"mode": "mean"}, (tensor([3, 2], dtype=torch.int32), tensor([0, 2], dtype=torch.int32))),
        ({"include_last_offset": True}, (tensor([1, 2, 3]), tensor([0, 2, 3]))),
    ],
)
def test_bags_match_torch(ps, name, settings, arguments):
    table = filled_table(ps, name, "sgd")
    features = EmbeddingCollection({"bag": EmbeddingBag(table, **settings)})
    optimizer = Optimizer(features)
    local = nn.EmbeddingBag.from_pretrained(initial_rows(), freeze=False, **settings)
    assert_close(features["bag"](*arguments), local(*arguments))
    features({"bag": arguments})["bag"].square().sum().backward()
    local(*arguments).square().sum().backward()
    optimizer.step()
    torch.optim.SGD(local.parameters(), lr=optimizer.param_groups[0]["lr"]).step()
    assert_close(torch.from_numpy(table.pull(range(30))), local.weight)


def test_learnt_sample_weights_get_their_gradient(ps, name):
    bag = EmbeddingBag(filled_table(ps, name, "sgd"), mode="sum", padding_idx=PADDING)
    local = nn.EmbeddingBag.from_pretrained(initial_rows(), False, mode="sum", padding_idx=PADDING)
    seen = []
    for module in (bag, local):
        weights = torch.ones(2, 2, requires_grad=True)
        module(tensor([[0, 4], [4, 7]]), per_sample_weights=weights).square().sum().backward()
        seen.append((weights.grad, module.weight.grad.norm()))
    assert_close(*seen)


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_recomputation_has_the_rows_of_its_forward_pass(ps, name, reentrant):
    table = counter(ps, name, 1)
    embedding, factor = Embedding(table), torch.ones((), requires_grad=True)
    optimizer, losses = Optimizer(embedding), []
    for value, weight in [(2, 1), (3, 10)]:
        table.assign([1], [[value]])
        output = checkpoint(
            lambda x: embedding(tensor(1)) ** 2 * x, factor, use_reentrant=reentrant
        )
        losses.append(weight * output)
    table.assign([1], [[100]])
    sum(losses).backward()
    optimizer.step()
    assert (factor.grad, table.pull(1)) == (4 + 90, 100 - (4 + 60))


def test_empty_and_all_padding_batches_advance_a_sync_step(ps, name):
    table = ps.table(name, dim=3)
    model = nn.ModuleList([Embedding(table, padding_idx=-1), EmbeddingBag(table, padding_idx=-1)])
    with ps.join(name, mode="sync", size=1) as member:
        optimizer = Optimizer(model, member=member)
        for module, ids, shape in [
            (model[0], NO_IDS, (0, 3)),
            (model[0], tensor([[-1, -1]]), (1, 2, 3)),
            (model[1], tensor([[-1, -1]]), (1, 3)),
            (model[1], NO_IDS.reshape(2, 0), (2, 3)),
        ]:
            output = module(ids)
            assert_close(output, torch.zeros(shape))
            output.sum().backward()
            optimizer.step()
        assert member.step == 4
        with pytest.raises(psnode.Invalid, match="sync"):
            model[0].prefetch(tensor([1]))
    assert stored_ids(table) == []


def test_only_evaluation_reads_unseen_ids_as_zeros(ps, name):
    table = ps.table(name, dim=2, optimizer=psnode.SGD(lr=1), init=psnode.Constant(3))
    embedding, unseen = Embedding(table).eval(), tensor([2**62 + 1])
    assert not embedding(unseen).any()
    optimizer = Optimizer(embedding)
    with torch.no_grad():
        assert not embedding(unseen).any()
    embedding(unseen).square().sum().backward()
    optimizer.step()
    assert table.pull(unseen).tolist() == [[-3, -3]]


def test_freeze_stops_one_module_and_leaves_its_table_training(ps, name):
    table = counter(ps, name, 1)
    model = nn.ModuleList([Embedding(table, freeze=True), Embedding(table), Embedding(table)])
    optimizer = Optimizer(model)

    def step():
        model.zero_grad()
        sum(module(tensor(at)) for at, module in enumerate(model)).backward()
        optimizer.step()
        return table.pull(range(3)).ravel().tolist()

    assert step() == [0, -1, -1]
    model[0].requires_grad_(True)
    model[1].freeze = True
    assert step() == [-1, -1, -2]
    model.requires_grad_(True)
    assert step() == [-2, -2, -3] and len(list(model.parameters())) == 1


@pytest.mark.parametrize("in_group", [False, True])
def test_a_prefetch_is_one_step_stale_and_no_more(ps, name, in_group):
    embedding = Embedding(counter(ps, name, 1))
    with ps.join(name) as member:
        optimizer = Optimizer(embedding, member=member if in_group else None)

        def step_past_a_prefetch(steps):
            embedding.prefetch(tensor([1, 2]))
            embedding._fetcher._ahead[-1].rows()
            for _ in range(steps):
                optimizer.zero_grad()
                embedding(tensor([1])).sum().backward()
                optimizer.step()
            return embedding(tensor([1, 2]))[0].item()

        assert step_past_a_prefetch(1) == 0
        assert embedding(tensor([1, 2]))[0].item() == -1
        assert step_past_a_prefetch(2) == -3


def test_unsigned_ids_keep_their_bits(ps, name):
    embedding = Embedding(ps.table(name, dim=2), padding_idx=2**64 - 2)
    unsigned = torch.from_numpy(np.array([2**64 - 1, 2**64 - 2], np.uint64))
    assert_close(embedding(unsigned), embedding(tensor([-1, -2])))
    assert embedding(unsigned).bool().tolist() == [[True, True], [False, False]]


@pytest.mark.parametrize("module", [Embedding, EmbeddingBag])
def test_outputs_follow_the_ids_device(ps, name, module):
    ids = tensor([[4, 9]])
    elsewhere = ids.to("meta")  # the one other device that every machine has; it holds no values
    elsewhere.cpu = lambda: ids
    assert module(ps.table(name, dim=2))(elsewhere).device == elsewhere.device


def test_mistakes_are_named(ps, name):
    embedding = Embedding(counter(ps, name, 1))
    with pytest.raises(psnode.Invalid, match="integers"):
        embedding(tensor([1.0]))
    with pytest.raises(psnode.Invalid, match=r"ps\.table"):
        Embedding(1000)
    with pytest.raises(psnode.Invalid, match="not its parameters"):
        Optimizer(embedding.parameters())
    embedding(tensor([1])).sum().backward()
    with pytest.raises(psnode.Invalid, match=r"wrap it as psnode\.torch\.Optimizer"):
        torch.optim.Adagrad(embedding.parameters()).step()
    for offsets in ([1, 1], [0, 3], [0, 2, 1]):
        with pytest.raises(psnode.Invalid, match="offsets"):
            EmbeddingBag(embedding.table)(tensor([1, 2]), tensor(offsets))


def test_a_model_can_be_copied_and_saved_whole(ps, name):
    model = nn.Sequential(Embedding(ps.table(name, dim=2)), nn.Linear(2, 1))
    Optimizer(model)
    model[0].prefetch(tensor([4]))
    assert list(model.state_dict()) == ["0.weight", "1.weight", "1.bias"]
    file = io.BytesIO()
    torch.save(model, file)
    file.seek(0)
    for twin in (copy.deepcopy(model), torch.load(file, weights_only=False)):
        assert_close(twin(tensor([5])), model(tensor([5])))


class Visits(torch.utils.data.Dataset):
    def __init__(self, table):
        self.table = table

    def __len__(self):
        return 12

    def __getitem__(self, index):
        self.table.add([index, 100], [[index], [1]])
        return self.table.pull(index)


@pytest.mark.filterwarnings("ignore:.*use of fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_data_loader_workers_use_the_parents_table(ps, name, method):
    table = counter(ps, name, 1)
    loader = DataLoader(Visits(table), 3, num_workers=2, multiprocessing_context=method)
    assert np.concatenate(list(loader)).ravel().tolist() == list(range(12))
    assert table.pull(100) == 12


def test_a_trained_model_is_freed_and_its_weight_says_so(ps, name):
    model = nn.Sequential(Embedding(filled_table(ps, name, "adagrad")))
    optimizer = Optimizer(model)
    model(tensor([1])).sum().backward()
    optimizer.step()
    weight, table = model[0].weight, weakref.ref(model[0].table)
    del model, optimizer
    gc.collect()
    assert table() is None
    with pytest.raises(psnode.Invalid, match="outlived its module"):
        weight.grad = None
