"""16-bit floats on the wire, and a push that shares its round trip with the next pull."""

import numpy as np
import pytest

import psnode
from conftest import counter, data_file
from fake_node import FakeNode, parts_of, statuses
from psnode import Batch, _elements, _wire


@pytest.mark.parametrize(
    ("wire_type", "third"), [("float16", 1365 / 4096), ("bfloat16", 171 / 512)]
)
def test_16_bit_floats_travel_while_sums_stay_float32(ps, name, wire_type, third):
    exact = counter(ps, name, 3)
    with psnode.connect(ps.seeds, wire_type=wire_type) as narrow:
        table = narrow.table(name)
        table.assign([1, 2], [[1 / 3] * 3, [4096] * 3])
        table.push([2], [[-1 / 3] * 3])
        assert exact.pull([1, 2])[:, 0].tolist() == [np.float32(1 / 3), np.float32(4096 + third)]
        assert table.pull([1, 2], return_found=True)[0].tolist() == [[third] * 3, [4096] * 3]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("wire_type", ["float16", "bfloat16"])
def test_exactly_the_gradients_that_would_round_to_infinity_are_refused(ps, name, wire_type, sign):
    element = _elements.element_named(wire_type)
    too_large = np.float32([[sign * element.overflows_at]])
    assert np.isinf(element.widen(element.narrow(too_large)))
    with psnode.connect(ps.seeds, wire_type=wire_type) as narrow:
        table = counter(narrow, name, 1)
        with pytest.raises(psnode.Invalid, match=wire_type):
            table.push([1], too_large)
        table.push([1], np.nextafter(too_large, np.float32(0)))
        assert -table.pull(1) == pytest.approx(too_large[0], rel=0.01)


def test_a_push_and_the_next_pull_share_one_frame():
    node = FakeNode(shards=1)
    node.on_rows = lambda _: statuses([0, 0]) + np.float32([5, 6]).tobytes()
    with psnode.connect(node.address) as ps:
        table = ps.table("t")
        (rows,) = Batch().push(table, [1], [[1, 1]]).pull(table, [2]).run()
    node.close()
    assert rows.tolist() == [[5, 6]]
    kinds = [[part.kind for part in parts_of(frame)] for frame in node.frames]
    assert kinds == [[_wire.WRITE, _wire.READ]]


def read_a9a(file):
    """Its features are all 1. Id 0, which none has, pads the rows and so learns the bias."""
    lines = [line.split() for line in data_file(f"a9a/{file}").read_text().splitlines()]
    ids = np.zeros((len(lines), max(map(len, lines))), np.int64)
    for row, line in zip(ids, lines, strict=True):
        row[: len(line) - 1] = [int(feature.split(":")[0]) for feature in line[1:]]
    return ids, np.array([float(line[0]) > 0 for line in lines])


def train_logistic_regression(table, ids, labels):
    random = np.random.default_rng(0)
    epochs = [random.permutation(len(ids)) for _ in range(3)]
    batches = [batch for epoch in epochs for batch in np.array_split(epoch, len(ids) // 256)]
    weights = table.pull(ids[batches[0]])
    for batch, following in zip(batches, batches[1:] + batches[:1], strict=True):
        errors = 1 / (1 + np.exp(-weights.sum((1, 2)))) - labels[batch]
        gradients = np.broadcast_to(errors[:, None, None] / len(batch), weights.shape)
        (weights,) = Batch().push(table, ids[batch], gradients).pull(table, ids[following]).run()


def auc(scores, labels):
    negative = np.sort(scores[~labels])
    below = sum(negative.searchsorted(scores[labels], side) for side in ("left", "right")) / 2
    return below.mean() / len(negative)


def test_16_bit_floats_keep_the_auc_on_a9a(ps, name):
    train, (test_ids, test_labels) = read_a9a("a9a"), read_a9a("a9a.t")
    figures = {}
    for wire_type in ("float32", "float16", "bfloat16"):
        with psnode.connect(ps.seeds, wire_type=wire_type) as client:
            rule = psnode.Adagrad(lr=0.1)
            table = client.table(name + wire_type, dim=1, optimizer=rule, init=psnode.Zeros())
            train_logistic_regression(table, *train)
            figures[wire_type] = auc(table.pull(test_ids).sum((1, 2)), test_labels)
        print(f"AUC {figures[wire_type]:.5f} with {wire_type}")
    assert min(figures.values()) >= 0.900
    assert max(figures.values()) - min(figures.values()) < 0.0005
