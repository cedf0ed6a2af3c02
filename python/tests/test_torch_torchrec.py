"""`EmbeddingBagCollection`, on objects with the methods of TorchRec's."""

import enum
import functools
import sys
from dataclasses import dataclass, field
from types import SimpleNamespace

import pytest
import torch
from torch import nn, tensor

import psnode
from psnode.torch import EmbeddingBagCollection, Optimizer, to_local
from twins import assert_close

Pooling = enum.Enum("Pooling", {"SUM": "SUM", "MEAN": "MEAN"})
BAGS = {"unused": [[9], [], []], "b": [[3], [4], [5, 5, 7]], "a": [[0, 1], [], [5]]}
BAGS["items"] = [[], [2, 2], [1]]
PARTS = [("t1", "a"), ("t1", "b"), ("t2", "b"), ("items", "items")]


@dataclass
class Config:
    name: str
    embedding_dim: int
    feature_names: list = field(default_factory=list)
    pooling: Pooling = Pooling.SUM
    num_embeddings: int = 100
    init_fn: object = None
    data_type: object = None


class Jagged:
    def __init__(self, bags, inverse=None):
        self._keys, self._inverse = list(bags), inverse
        self._strides = [len(own) for own in bags.values()]
        self._values = tensor([one for own in bags.values() for bag in own for one in bag])
        self._lengths = tensor([len(bag) for own in bags.values() for bag in own]).int()
        self._weights = self._values / 4 - 1

    def keys(self):
        return self._keys

    def values(self):
        return self._values

    def lengths(self):
        return self._lengths

    def weights(self):
        return self._weights

    def variable_stride_per_key(self):
        return self._inverse is not None

    def stride_per_key(self):
        return self._strides

    def inverse_indices_or_none(self):
        return self._inverse


def collection(ps, name, weighted=False):
    second = Pooling.SUM if weighted else Pooling.MEAN
    configs = [Config("t1", 3, ["a", "b"]), Config("t2", 4, ["b"], second), Config("items", 3)]
    rule = psnode.SGD(lr=1)
    return EmbeddingBagCollection(ps, configs, weighted, optimizer=rule, prefix=name)


def pool_by_hand(rows, weighted):
    def pool(table, bag):
        summed = sum(
            (rows[table][one] * (one / 4 - 1 if weighted else 1) for one in bag), rows[table][0] * 0
        )
        return summed / max(len(bag), 1) if table == "t2" and not weighted else summed

    return torch.cat([torch.stack([pool(t, bag) for bag in BAGS[key]]) for t, key in PARTS], 1)


@pytest.mark.parametrize(
    ("weighted", "way"),
    [
        (False, "plain"),
        (True, "plain"),
        (True, "learnt weights"),
        (False, "hook"),
        (True, "compiled"),
    ],
)
def test_pooling_order_and_names(ps, name, weighted, way):
    bags, features = collection(ps, name, weighted), Jagged(BAGS)
    optimizer, tables = Optimizer(bags), {one: ps.table(name + one) for one, _ in PARTS}
    rows = {one: tensor(table.pull(range(10)), requires_grad=True) for one, table in tables.items()}
    features.weights().requires_grad_(way == "learnt weights")
    if way == "hook":
        bags.embedding_bags["t2"].register_forward_hook(lambda *_: None)
    if way == "compiled":
        bags.compile(fullgraph=True, backend="aot_eager")
    output, expected = bags(features), pool_by_hand(rows, weighted)
    assert output.keys() == ["a", "b@t1", "b@t2", "items"]
    assert output.offset_per_key() == [0, 3, 6, 10, 13]
    assert_close([output.values(), output["b@t2"]], [expected, expected[:, 6:10]])
    for each in (output.values(), expected):
        each.exp().sum().backward()
    optimizer.step()
    for one, table in tables.items():
        assert_close(tensor(table.pull(range(10))), rows[one] - rows[one].grad)
    assert (features.weights().grad is not None) == (way == "learnt weights")
    assert_close(to_local(bags)(features).values(), bags(features).values())


def test_a_batch_without_its_repeated_bags(ps, name):
    bags, short = collection(ps, name), BAGS | {"a": [[0, 1]], "b": [[3], [4]]}
    inverse = list(short), tensor([[0, 1, 2], [1, 0, 1], [0, 0, 0], [0, 1, 2]])
    whole = BAGS | {"a": [[0, 1]] * 3, "b": [[4], [3], [4]]}
    assert_close(bags(Jagged(short, inverse)).values(), bags(Jagged(whole)).values())


def test_torchrecs_own_class_is_returned_where_it_is_imported(ps, name, monkeypatch):
    monkeypatch.setitem(
        sys.modules, "torchrec.sparse.jagged_tensor", SimpleNamespace(KeyedTensor=dict)
    )
    assert collection(ps, name)(Jagged(BAGS))["length_per_key"] == [3, 3, 4, 3]


def test_initial_values_follow_the_config(ps, name):
    normal = functools.partial(nn.init.normal_, std=2.0)
    EmbeddingBagCollection(ps, [Config("a", 1), Config("b", 1, init_fn=normal)], prefix=name)
    inits = [ps.table(name + one).spec.init for one in "ab"]
    assert inits == [psnode.Uniform(-0.1, 0.1), psnode.Normal(0, 2)]
    with pytest.raises(psnode.Invalid, match="init_fn"):
        EmbeddingBagCollection(ps, [Config("c", 1, init_fn=print)], prefix=name)


def test_mistakes_are_named(ps, name):
    with pytest.raises(psnode.Invalid, match=r"lacks the features \['a'\]"):
        collection(ps, name)(Jagged({key: BAGS[key] for key in ("b", "items")}))
    with pytest.raises(psnode.Invalid, match="distinct names"):
        EmbeddingBagCollection(ps, [Config("a", 1), Config("a", 1)])
    with pytest.raises(psnode.Invalid, match="is_weighted"):
        EmbeddingBagCollection(ps, [Config("a", 1, pooling=Pooling.MEAN)], True)


def test_data_type_chooses_how_weights_are_stored(ps, name):
    kinds = enum.Enum("DataType", {"FP32": "FP32", "FP16": "FP16", "BF16": "BF16"})
    EmbeddingBagCollection(ps, [Config(one.name, 2, data_type=one) for one in kinds], prefix=name)
    stored = [ps.table(name + one.name).spec.dtype for one in kinds]
    assert stored == ["float32", "float16", "bfloat16"]
    other = [Config("FP32", 2, data_type=kinds.FP16)]
    EmbeddingBagCollection(ps, other, optimizer=psnode.SGD(lr=0.01), prefix=name)
    assert ps.table(name + "FP32").spec.dtype == "float32"
