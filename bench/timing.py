"""Times a Python program's steps as `ps-node bench` times its own."""

import argparse
import itertools
import statistics
import sys
import time
from collections.abc import Callable

import numpy as np
from turns import READY, Figures

WARM_UP_RUNS, RUNS, TURNS_A_RUN = 3, 3, 10


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seconds", type=float, default=5, help="the length of one timed run")
    parser.add_argument("--turns", action="store_true", help=argparse.SUPPRESS)


def measure(step: Callable[[int], object], options: argparse.Namespace) -> Figures:
    """Warms up, and reports the median of three runs."""
    numbers = itertools.count()

    def await_turn() -> None:
        if options.turns:
            print(READY, flush=True)
            sys.stdin.readline()

    def run() -> list[float]:
        durations = []
        for _ in range(TURNS_A_RUN):
            await_turn()
            start = last = time.perf_counter()
            while last - start < options.seconds / TURNS_A_RUN:
                step(next(numbers))
                now = time.perf_counter()
                durations.append(now - last)
                last = now
        return durations

    for _ in range(WARM_UP_RUNS):
        run()
    started = time.process_time()
    runs = [run() for _ in range(RUNS)]
    cpu_seconds = time.process_time() - started
    await_turn()
    p50, p99 = np.percentile(np.concatenate(runs), [50, 99]) * 1e6
    return {
        "steps_per_s": statistics.median(len(run) / sum(run) for run in runs),
        "p50_us": p50,
        "p99_us": p99,
        "client_cpu_us_per_step": cpu_seconds / sum(map(len, runs)) * 1e6,
    }
