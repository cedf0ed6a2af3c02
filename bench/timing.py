"""Times a Python client's steps as `ps-node bench` times its own."""

import argparse
import itertools
import statistics
import sys
import time
from collections.abc import Callable

import numpy as np
from turns import READY, RUNS, TURNS_A_RUN, WARM_UP_RUNS, Figures

DENSE_FLOATS, LEARNING_RATE = 4_194_304, 0.01
# ps-node keeps a dense tensor in rows of 1,024 floats.
ROWS_A_STEP = {"sparse": 8192, "small": 64, "dense": DENSE_FLOATS // 1024}
BATCH_COUNT = {"sparse": 512, "small": 16384}
# Python has no JIT compiler to wait for, so its turns of warm-up are shorter than Java's.
WARM_UP_SHARE = 0.2


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workload", choices=ROWS_A_STEP)
    parser.add_argument("--seeds", required=True, help="the server's HOST:PORT")
    parser.add_argument("--dim", type=int, default=16, help="floats in a row")
    parser.add_argument("--rows", type=int, default=4_000_000, help="rows to fill the table with")
    parser.add_argument("--seconds", type=float, default=5, help="the length of one timed run")
    parser.add_argument("--turns", action="store_true", help=argparse.SUPPRESS)


def measure(step: Callable[[int], object], options: argparse.Namespace) -> Figures:
    """Warms up, and reports the median of three runs."""
    numbers = itertools.count()

    def await_turn() -> None:
        if options.turns:
            print(READY, flush=True)
            sys.stdin.readline()

    def run(seconds: float) -> list[float]:
        durations = []
        for _ in range(TURNS_A_RUN):
            await_turn()
            start = last = time.perf_counter()
            while last - start < seconds / TURNS_A_RUN:
                step(next(numbers))
                now = time.perf_counter()
                durations.append(now - last)
                last = now
        return durations

    for _ in range(WARM_UP_RUNS):
        run(WARM_UP_SHARE * options.seconds)
    runs = [run(options.seconds) for _ in range(RUNS)]
    await_turn()
    steps_per_s = statistics.median(len(run) / sum(run) for run in runs)
    p50, p99 = np.percentile(np.concatenate(runs), [50, 99]) * 1e6
    return {
        "rows_per_s": steps_per_s * ROWS_A_STEP[options.workload],
        "steps_per_s": steps_per_s,
        "p50_us": p50,
        "p99_us": p99,
    }
