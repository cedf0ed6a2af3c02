#!/usr/bin/env python3
"""Runs a workload through the Python client, and prints its figures as one JSON object."""

import argparse
import json
import sys
import uuid
from collections.abc import Callable
from pathlib import Path

import numpy as np
import timing
from timing import DENSE_FLOATS, LEARNING_RATE

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python" / "src"))
import psnode

TABLE = f"bench-{uuid.uuid4().hex[:8]}"
random = np.random.default_rng(1)


def prepare_dense(ps: psnode.Client, tolerance: float) -> Callable[[int], object]:
    tensor = ps.tensor(
        TABLE, DENSE_FLOATS, optimizer=psnode.SGD(LEARNING_RATE), init=psnode.Constant(0.5)
    )
    gradient = random.random(DENSE_FLOATS, np.float32) - 0.5
    tensor.push(gradient)
    np.testing.assert_allclose(tensor.pull(), 0.5 - LEARNING_RATE * gradient, atol=tolerance)

    def step(_: int) -> None:
        tensor.push(gradient)
        tensor.pull()

    return step


def prepare_sparse(
    ps: psnode.Client, options: argparse.Namespace, tolerance: float
) -> Callable[[int], object]:
    small, dim = options.workload == "small", options.dim
    rule = psnode.Adagrad(LEARNING_RATE, initial_accumulator_value=0.1)
    table = ps.table(TABLE, dim, optimizer=rule, init=psnode.Constant(0.5))
    keys = random.integers(-(2**63), 2**63 - 1, options.rows)
    for chunk in np.array_split(keys, 64):
        table.push(chunk, np.zeros((len(chunk), dim), np.float32))
    size, count = timing.ROWS_A_STEP[options.workload], timing.BATCH_COUNT[options.workload]
    batches = [keys[random.choice(options.rows, size, replace=False)] for _ in range(count)]
    gradients = random.random((size, dim), np.float32) - 0.5
    table.push(batches[0], gradients)
    expected = 0.5 - LEARNING_RATE * gradients / np.sqrt(0.1 + gradients**2)
    np.testing.assert_allclose(table.pull(batches[0]), expected, atol=tolerance)
    if small:
        return lambda i: table.pull(batches[i % count])
    if options.combined:
        return lambda i: (
            psnode.Batch()
            .push(table, batches[i % count], gradients)
            .pull(table, batches[(i + 1) % count])
            .run()
        )

    def step(i: int) -> None:
        table.pull(batches[i % count])
        table.push(batches[i % count], gradients)

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    timing.add_options(parser)
    parser.add_argument(
        "--wire-type", choices=["float32", "float16", "bfloat16"], default="float32"
    )
    parser.add_argument(
        "--combined", action="store_true", help="push and pull the next batch in one round trip"
    )
    options = parser.parse_args()
    tolerance = 1e-6 if options.wire_type == "float32" else 3e-3
    with psnode.connect(options.seeds, wire_type=options.wire_type) as ps:
        if options.workload == "dense":
            step = prepare_dense(ps, tolerance)
        else:
            step = prepare_sparse(ps, options, tolerance)
        figures = timing.measure(step, options)
        ps.drop(TABLE)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
