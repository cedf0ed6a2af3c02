#!/usr/bin/env python3
"""Runs a workload through the Python client, on a server of its own; prints one JSON object."""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import timing

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python" / "src"))
import psnode

JAR = Path(__file__).resolve().parents[1] / "launcher/target/ps-node.jar"
ROWS, DENSE_FLOATS, RATE, BATCH = 4_000_000, 4_194_304, 0.01, 8192
random = np.random.default_rng(1)


def prepare_dense(ps: psnode.Client, tolerance: float) -> Callable[[int], object]:
    tensor = ps.tensor("dense", DENSE_FLOATS, optimizer=psnode.SGD(RATE), init=psnode.Constant(0.5))
    gradient = random.random(DENSE_FLOATS, np.float32) - 0.5
    tensor.push(gradient)
    np.testing.assert_allclose(tensor.pull(), 0.5 - RATE * gradient, atol=tolerance)
    return lambda _: (tensor.push(gradient), tensor.pull())


def prepare_sparse(
    ps: psnode.Client, options: argparse.Namespace, tolerance: float
) -> Callable[[int], object]:
    small, dim = options.workload == "small", options.dim
    rule = psnode.Adagrad(RATE, initial_accumulator_value=0.1)
    table = ps.table("sparse", dim, optimizer=rule, init=psnode.Constant(0.5))
    keys = random.integers(-(2**63), 2**63 - 1, ROWS)
    for chunk in np.array_split(keys, 64):
        table.push(chunk, np.zeros((len(chunk), dim), np.float32))
    size, count = (64, 16384) if small else (BATCH, 512)
    batches = [keys[random.choice(ROWS, size, replace=False)] for _ in range(count)]
    gradients = random.random((size, dim), np.float32) - 0.5
    table.push(batches[0], gradients)
    expected = 0.5 - RATE * gradients / np.sqrt(0.1 + gradients**2)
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
    return lambda i: (table.pull(batches[i % count]), table.push(batches[i % count], gradients))


@contextmanager
def own_server() -> Iterator[str]:
    """Yields its address. That of psnode.local() would escape the freezing in turns.py."""
    command = ["java", "-jar", str(JAR), "--role=server", "--json", "--exit-with-parent"]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PSNODE_")}
    with subprocess.Popen(
        command,
        env=environment | {"PSNODE_PORT": "0"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as server:
        assert server.stdout is not None
        yield json.loads(server.stdout.readline())["address"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=["sparse", "dense", "small"])
    parser.add_argument("--dim", type=int, default=16)
    timing.add_options(parser)
    parser.add_argument(
        "--wire-type", choices=["float32", "float16", "bfloat16"], default="float32"
    )
    parser.add_argument(
        "--combined", action="store_true", help="push and pull the next batch in one round trip"
    )
    options = parser.parse_args()
    tolerance = 1e-6 if options.wire_type == "float32" else 3e-3
    with own_server() as seeds, psnode.connect(seeds, wire_type=options.wire_type) as ps:
        if options.workload == "dense":
            step = prepare_dense(ps, tolerance)
        else:
            step = prepare_sparse(ps, options, tolerance)
        figures = timing.measure(step, options)
    if options.workload == "sparse":
        figures["rows_per_s"] = figures["steps_per_s"] * BATCH
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
