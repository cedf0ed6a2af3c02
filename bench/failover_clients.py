"""The Python clients of bench/failover: one without a group, and two ranks of a sync group.

Usage: failover_clients.py SEEDS REST_SECONDS. For each line of input it prints the longest step of
each kind since the last. It ends with its input, or when a call fails or a row is wrong.
"""

import os
import sys
import threading
import time
import traceback
from collections.abc import Callable

import numpy as np

import psnode

KEYS = np.arange(256)
ONES = np.ones((len(KEYS), 1), np.float32)


class Timer(threading.Thread):
    """Repeats a step, which returns the rows that it began from."""

    def __init__(self, step: Callable[[], np.ndarray], rest: float) -> None:
        super().__init__(daemon=True)
        self.step = step
        self.rest = rest
        self.longest = 0.0
        self.stepped = threading.Condition()
        self.start()

    def run(self) -> None:
        try:
            number = 0
            while True:
                start = time.monotonic()
                np.testing.assert_array_equal(self.step(), -number * ONES)
                with self.stepped:
                    self.longest = max(self.longest, time.monotonic() - start)
                    self.stepped.notify()
                number += 1
                time.sleep(self.rest)
        except BaseException:
            traceback.print_exc()
            os._exit(1)

    def take_longest(self) -> float:
        with self.stepped:
            self.stepped.wait()
            longest, self.longest = self.longest, 0.0
        return longest


def counters(ps: psnode.Client, name: str) -> psnode.SparseTable:
    return ps.table(name, dim=1, optimizer=psnode.SGD(1.0), init=psnode.Zeros())


def plain_step(seeds: str) -> Callable[[], np.ndarray]:
    table = counters(psnode.connect(seeds), "python-async")

    def step() -> np.ndarray:
        rows = table.pull(KEYS)
        table.push(KEYS, ONES)
        return rows

    return step


def sync_step(seeds: str, rank: int) -> Callable[[], np.ndarray]:
    ps = psnode.connect(seeds)
    table = counters(ps, "python-sync")
    me = ps.join("python", mode="sync", size=2, rank=rank)

    def step() -> np.ndarray:
        rows: np.ndarray = me.pull(psnode.Batch().pull(table, KEYS))[0]
        me.end_step(psnode.Batch().push(table, KEYS, ONES))
        return rows

    return step


def main() -> None:
    seeds, rest = sys.argv[1], float(sys.argv[2])
    plain = Timer(plain_step(seeds), rest)
    ranks = [Timer(sync_step(seeds, rank), rest) for rank in range(2)]
    for _ in sys.stdin:
        print(plain.take_longest(), max(rank.take_longest() for rank in ranks), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
