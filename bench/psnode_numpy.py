#!/usr/bin/env python3
"""Runs a workload through the Python client, on a server of its own; prints one JSON object."""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python" / "src"))
import psnode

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


def timed(step: Callable[[int], object], seconds: float) -> list[float]:
    durations: list[float] = []
    start = last = time.perf_counter()
    while last - start < seconds:
        step(len(durations))
        now = time.perf_counter()
        durations.append(now - last)
        last = now
    return durations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=["sparse", "dense", "small"])
    parser.add_argument("--dim", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument(
        "--wire-type", choices=["float32", "float16", "bfloat16"], default="float32"
    )
    parser.add_argument(
        "--combined", action="store_true", help="push and pull the next batch in one round trip"
    )
    options = parser.parse_args()
    tolerance = 1e-6 if options.wire_type == "float32" else 3e-3
    with psnode.local() as server, psnode.connect(server.seeds, wire_type=options.wire_type) as ps:
        if options.workload == "dense":
            step = prepare_dense(ps, tolerance)
        else:
            step = prepare_sparse(ps, options, tolerance)
        timed(step, 2 * options.seconds)
        started = time.process_time()
        runs = [timed(step, options.seconds) for _ in range(3)]
        cpu_seconds = time.process_time() - started
    rate = statistics.median(len(run) / sum(run) for run in runs)
    p50, p99 = np.percentile(np.concatenate(runs), [50, 99]) * 1e6
    figures = {"steps_per_s": rate, "p50_us": p50, "p99_us": p99}
    figures["client_cpu_us_per_step"] = cpu_seconds / sum(map(len, runs)) * 1e6
    if options.workload == "sparse":
        figures["rows_per_s"] = rate * BATCH
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
