import inspect
import json
import math
import pickle
import re
from datetime import timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import psnode
from conftest import ROOT, counter
from psnode import Batch


def test_a_pull_never_writes_and_a_push_starts_from_what_it_showed(ps, name):
    table = ps.table(name, dim=3, optimizer=psnode.SGD(lr=0.5))
    ids = [7, -1, 2**63 - 1, -(2**63), 0]
    initial, found = table.pull(ids, return_found=True)
    assert initial.dtype == np.float32 and initial.all() and not found.any()
    assert not table.pull(ids, missing="zeros").any()
    table.push(ids[:2], np.ones((2, 3)))
    table.push(ids[1:2], np.ones((1, 3)), lr=2)
    rows, found = table.pull(ids, return_found=True)
    assert_allclose(initial - rows, np.outer([0.5, 2.5, 0, 0, 0], np.ones(3)), atol=1e-6)
    assert found.tolist() == [True, True, False, False, False]


@pytest.mark.parametrize(
    ("dtype", "third"), [("bfloat16", 0.333984375), ("float16", 0.333251953125)]
)
def test_weights_can_be_stored_in_16_bits(ps, name, dtype, third):
    table = ps.table(name, dim=3, dtype=dtype)
    table.assign([7], np.full((1, 3), 1 / 3))
    assert table.pull([7]).tolist() == [[third] * 3]
    with pytest.warns(UserWarning, match=f"keeps its stored dtype {dtype}"):
        ps.table(name, dim=3)
    assert ps.alter(name, max_rows=10).dtype == ps.table(name).spec.dtype == dtype
    with pytest.raises(psnode.Invalid, match="bfloat16"):
        ps.table(name, dim=3, dtype="int8")


def test_duplicates_take_one_step_and_come_back_in_input_order(ps, name):
    table = ps.table(name, dim=1, optimizer=psnode.Adagrad(lr=1), init=psnode.Zeros())
    Batch().push(table, [7, 3, 7, 7], [[1], [2], [3], [-5]]).push(table, [3], [[4]]).run()
    assert table.pull([[7, 3], [9, 7]]).tolist() == [[[1], [-1]], [[0], [1]]]


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", ">i8"])
def test_ids_of_any_width_name_the_same_rows(ps, dtype):
    table = ps.table("widths", dim=2)
    assert_array_equal(table.pull(np.arange(9, dtype=dtype)[::2]), table.pull([0, 2, 4, 6, 8]))


def test_unsigned_ids_keep_their_bits(ps, name):
    table = ps.table(name, dim=2)
    expected = table.pull([-1, -(2**63), -5])
    assert_array_equal(table.pull(np.array([2**64 - 1, 2**63, 2**64 - 5], np.uint64)), expected)
    assert_array_equal(table.pull([2**64 - 1, 2**63, -5]), expected)


@pytest.mark.parametrize(
    ("ids", "gradients", "cause"),
    [
        (np.array([1.0]), [[1, 1]], "integers"),
        ([1.0], [[1, 1]], "integers"),
        (["1"], [[1, 1]], "integers"),
        ([True], [[1, 1]], "integers"),
        ([2**64], [[1, 1]], "64 bits"),
        ([[1], [2, 3]], [[1, 1]], "array"),
        ([1, 2, 3], np.ones((2, 3)), r"\(3, 2\)"),
        ([1], [[1j, 1]], "real"),
        ([1, 2], [[1, 1], [np.nan, 1]], "NaN"),
        ([1, 2], [[1, 1], [-np.inf, 1]], "infinity"),
        ([1, 2], [[1, 1], [1e300, 1]], "infinity"),
        ([1, 1], [[3e38, 1], [3e38, 1]], "infinity"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(ps, ids, gradients, cause):
    table = counter(ps, "refusals", 2)
    with pytest.raises(psnode.Invalid, match=cause) as caught:
        table.push(ids, gradients)
    assert caught.value.outcome is psnode.Outcome.NOT_APPLIED
    assert list(table.scan()) == []


def test_ids_that_change_in_place_between_calls_name_their_new_rows(ps, name):
    table, ids = counter(ps, name, 1), np.arange(100)
    table.pull(ids)
    ids += 1000
    table.push(ids, ids[:, None])
    assert_array_equal(table.pull(ids[::-1])[:, 0], -ids[::-1])
    assert not table.pull(range(100)).any()


def test_duplicates_are_summed_in_input_order_to_the_bit(ps, name):
    table, random = counter(ps, name, 3), np.random.default_rng(1)
    ids = random.zipf(1.3, 2000) % 50
    values = (random.normal(size=(2000, 3)) * 10 ** random.uniform(-4, 4, (2000, 1))).astype("f4")
    expected = np.zeros((50, 3), np.float32)
    for one, row in zip(ids, values, strict=True):
        expected[one] += row
    table.add(ids, values)
    assert_array_equal(table.pull(range(50)), expected)


def test_no_ids_are_no_error(ps, name):
    table = counter(ps, name, 4)
    table.push([], [])
    table.delete([])
    assert table.pull([]).shape == (0, 4)
    assert table.pull(5).shape == (4,)
    assert Batch().run() == []


def test_a_batch_writes_in_order_and_then_pulls(ps, name):
    table = counter(ps, name, 1)
    tensor = ps.tensor(name + ".dense", (3, 700), optimizer=psnode.SGD(lr=1), init=psnode.Zeros())
    values = np.arange(2100, dtype=np.float32).reshape(3, 700)
    (rows, found), whole = (
        Batch()
        .pull(table, [1, 2, 3], return_found=True)
        .push(table, [1, 3], [[9], [9]])
        .assign(table, [1, 2, 1], [[5], [6], [7]])
        .push(table, [1], [[1]])
        .add(table, [2, 2], [[1], [2]])
        .delete(table, [3, 3])
        .assign(tensor, values)
        .push(tensor, np.ones((3, 700)))
        .pull(tensor)
        .run()
    )
    assert (rows.ravel().tolist(), found.tolist()) == ([6, 9, 0], [True, True, False])
    assert_array_equal(whole, values - 1)


def test_two_million_keys_in_one_call_are_split_and_scanned(ps, name):
    table = counter(ps, name, 3)
    ids = np.arange(2_000_000)
    values = np.repeat(ids, 3).reshape(-1, 3).astype(np.float32)
    (rows,) = Batch().push(table, ids, -values).pull(table, ids[::-1]).run()
    assert_array_equal(rows[::-1], values)
    scanned, rows = map(np.concatenate, zip(*table.scan(), strict=True))
    assert_array_equal(np.sort(scanned), ids)
    assert_array_equal(rows[:, 2], scanned)
    ps.drop(name)


def test_a_flood_of_asynchronous_pushes_counts_once_each(ps, name):
    table = counter(ps, name, 2)
    ids, gradients = np.arange(50), np.empty((50, 2), np.float32)
    futures = []
    for index in range(300):
        gradients[:] = index  # the call has copied what it needs
        futures.append(table.push_async(ids, gradients))
    assert [future.result() for future in futures] == [None] * 300
    assert (table.pull_async(ids).result() == -sum(range(300))).all()


def test_declaring_altering_and_dropping(ps, name):
    life = {"max_rows": 1000, "expire_after": timedelta(days=1)}
    table = ps.table(name, dim=2, optimizer=psnode.Adagrad(lr=0.1), **life)
    assert ps.table(name).spec == table.spec and table.spec in ps.tables()
    with pytest.warns(UserWarning, match="lr"):
        again = ps.table(name, dim=2, optimizer=psnode.Adagrad(lr=0.2), **life)
    assert again.spec.optimizer == psnode.Adagrad(lr=0.1)
    with pytest.raises(psnode.Conflict, match="dim"):
        ps.table(name, dim=3, optimizer=psnode.Adagrad(lr=0.1))
    with pytest.raises(psnode.Conflict, match="sparse table"):
        ps.tensor(name)
    altered = ps.alter(name, optimizer=psnode.Adagrad(lr=0.3), expire_after=timedelta(days=2))
    assert (altered.optimizer.settings["lr"], altered.max_rows) == (0.3, 1000)
    assert altered.expire_after == timedelta(days=2)
    table.push([1], [[1, 1]])
    assert {"name": name, "rows": 1}.items() <= status_of(ps, name).items()
    ps.drop(name)
    with pytest.raises(psnode.NotFound):
        table.pull([1])
    with pytest.raises(psnode.NotFound, match=name):
        ps.table(name)


def status_of(ps, name):
    return next(table for table in ps.status()["tables"] if table["name"] == name)


@pytest.mark.parametrize(
    ("declare", "cause"),
    [
        (lambda ps: ps.tensor("huge", (65_536, 65_537)), "2000000000"),
        (lambda ps: ps.table("wide", dim=16_385), "16384"),
        (lambda ps: ps.table("a\nb", dim=1), "control"),
        (lambda ps: ps.table("x" * 256, dim=1), "255"),
        (lambda ps: ps.table("vague", optimizer=psnode.SGD()), "dim"),
        (lambda ps: ps.table("named", dim=1, optimizer="adam"), "psnode.Adagrad"),
        (lambda ps: ps.table("negative", dim=1, optimizer=psnode.SGD(lr=-1)), "lr"),
    ],
)
def test_a_bad_declaration_names_its_cause(ps, declare, cause):
    with pytest.raises(psnode.Invalid, match=cause):
        declare(ps)


def test_every_rule_has_the_servers_names_and_defaults(ps, name):
    for rule in psnode.Optimizer.__subclasses__():
        bare = psnode.Optimizer(rule().kind, {"lr": rule().settings["lr"]})
        assert ps.table(name + rule.__name__, dim=1, optimizer=bare).spec.optimizer == rule()
    arguments = {psnode.Constant: (2,), psnode.Uniform: (-1, 1)}
    for rule in psnode.Initializer.__subclasses__():
        init = rule(*arguments.get(rule, ()))
        assert ps.table(name + rule.__name__, dim=1, init=init).spec.init == init


def test_optimizers_take_pytorchs_arguments(ps, name):
    cases = json.loads((ROOT / "shards/src/test/resources/optimizers.json").read_text())["cases"]
    cases = [case for case in cases if case["library"] == "pytorch" and not case["sparse"]]
    assert len(cases) >= 15
    for case in cases:
        rule = getattr(psnode, case["optimizer"].removeprefix("torch.optim."))(**case["hyper"])
        tensor = ps.tensor(name + case["name"], 5, optimizer=rule)
        tensor.assign(case["initial"])
        for step in case["steps"]:
            tensor.push(step["gradient"])
        assert_allclose(tensor.pull(), step["weights"], atol=1e-6, err_msg=case["name"])


def test_public_methods_name_only_exported_classes():
    classes = [one for one in map(vars(psnode).get, psnode.__all__) if inspect.isclass(one)]
    names = {name: getattr(psnode, name) for name in psnode.__all__}
    for owner in classes:
        for name, method in inspect.getmembers(owner, inspect.isfunction):
            if not name.startswith("_"):
                signature = inspect.signature(method, locals=names, eval_str=True)
                used = set(re.findall(r"psnode\._\w+\.(\w+)", str(signature)))
                # LifeCycle only spells out keyword arguments.
                assert used <= {*names, "LifeCycle"}, f"{owner.__name__}.{name}"


def test_a_closed_client_says_so(ps, name):
    with psnode.connect(ps.seeds) as other:
        table = counter(other, name, 1)
    other.close()
    for call in (lambda: table.pull([1]), lambda: table.pull_async([1]), other.tables):
        with pytest.raises(psnode.Closed):
            call()


def test_an_error_keeps_its_outcome_in_another_process():
    error = pickle.loads(pickle.dumps(psnode.Full("full", psnode.Outcome.PARTLY_APPLIED)))
    assert (str(error), error.outcome) == ("full", psnode.Outcome.PARTLY_APPLIED)


def test_schedules():
    def rates(schedule):
        return pytest.approx([schedule.at(step) for step in range(5)])

    assert rates(psnode.Schedule.constant(2).warm_up(2)) == [1, 2, 2, 2, 2]
    assert rates(psnode.Schedule.step(8, 2, 0.5)) == [8, 8, 4, 4, 2]
    assert rates(psnode.Schedule.exponential(16, 0.5)) == [16, 8, 4, 2, 1]
    assert rates(psnode.Schedule.linear(3, 1, 2)) == [3, 2, 1, 1, 1]
    assert rates(psnode.Schedule.polynomial(4, 0, 2, 2)) == [4, 1, 0, 0, 0]
    assert rates(psnode.Schedule.cosine(4, 0, 3)) == [4, 3, 1, 0, 0]
    with pytest.raises(psnode.Invalid, match="lr"):
        psnode.Schedule.constant(math.nan)
