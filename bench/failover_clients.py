"""The Python clients of bench/failover: one without a group, and two ranks of a sync group.

Usage: failover_clients.py SEEDS REST_SECONDS. For each line of input it prints the longest call of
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

Calls = tuple[Callable[[], np.ndarray], Callable[[], object]]


class Timer(threading.Thread):
    """Repeats a pull and a push, and checks that the rows count the pushes."""

    def __init__(self, calls: Calls, rest: float) -> None:
        super().__init__(daemon=True)
        self.pull, self.push = calls
        self.rest = rest
        self.longest = 0.0
        self.stepped = threading.Condition()
        self.start()

    def run(self) -> None:
        try:
            number = 0
            while True:
                start = time.monotonic()
                np.testing.assert_array_equal(self.pull(), -number * ONES)
                pulled = time.monotonic()
                self.push()
                with self.stepped:
                    self.longest = max(self.longest, pulled - start, time.monotonic() - pulled)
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


def plain_calls(seeds: str) -> Calls:
    table = counters(psnode.connect(seeds), "python-async")
    return lambda: table.pull(KEYS), lambda: table.push(KEYS, ONES)


def sync_calls(seeds: str, rank: int) -> Calls:
    ps = psnode.connect(seeds)
    table = counters(ps, "python-sync")
    me = ps.join("python", mode="sync", size=2, rank=rank)
    return (
        lambda: me.pull(psnode.Batch().pull(table, KEYS))[0],
        lambda: me.end_step(psnode.Batch().push(table, KEYS, ONES)),
    )


def main() -> None:
    seeds, rest = sys.argv[1], float(sys.argv[2])
    plain = Timer(plain_calls(seeds), rest)
    ranks = [Timer(sync_calls(seeds, rank), rest) for rank in range(2)]
    for _ in sys.stdin:
        print(plain.take_longest(), max(rank.take_longest() for rank in ranks), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
