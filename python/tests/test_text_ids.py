"""`hash_ids`, against the vectors that IdsTest holds Java to."""

import random

import numpy as np
import pytest

import psnode
from conftest import ROOT
from psnode._keys import seed_of

LINES = (ROOT / "api/src/test/resources/text-ids.tsv").read_text().splitlines()
VECTORS = {
    bytes.fromhex(line[17:]).decode(): int(line[:16], 16) for line in LINES if line[0] != "#"
}


@pytest.mark.parametrize("repeats", [1, 600])
def test_ids_are_the_stored_ones(repeats):
    ids = psnode.hash_ids(list(VECTORS) * repeats)
    assert ids.dtype == np.int64
    assert ids.view(np.uint64).tolist() == list(VECTORS.values()) * repeats


@pytest.mark.parametrize("count", [0, 1, 32, 33, 34, 9000])
def test_an_id_does_not_depend_on_the_other_strings(count):
    draw = random.Random(count)
    lengths = [int(draw.expovariate(0.1)) for _ in range(count)]
    strings = ["".join(draw.choices("ab é東😀", k=length)) for length in lengths]
    assert psnode.hash_ids(strings).tolist() == list(map(seed_of, strings))


def test_ids_have_the_inputs_shape():
    a, b = psnode.hash_ids(one for one in ("alice", "bob")).tolist()
    assert psnode.hash_ids("alice").tolist() == a
    for grid in ([["alice", "bob"], ["bob", "bob"]], np.array([["alice", "bob"], ["bob", "bob"]])):
        assert psnode.hash_ids(grid).tolist() == [[a, b], [b, b]]


@pytest.mark.parametrize(
    "given", [["a", None], ["a", float("nan")], [7], 7, b"a", [["a"], ["b", "c"]], ["\ud800"]]
)
def test_what_is_no_text_is_refused(given):
    with pytest.raises(psnode.Invalid):
        psnode.hash_ids(given)
