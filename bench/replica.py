"""What a replica costs and how fresh it is, and its search beside FAISS's flat index.

Following is measured on two hosts: the server and the trainer on one, the replica and its reader
on the other. Searches are measured on loopback, where ps-node and FAISS each get all cores.
"""

import argparse
import importlib
import itertools
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from hosts import LOOPBACK, Host, two_hosts
from numpy.typing import NDArray
from sides import CURRENT_JAR

import psnode

DIM, PUSH_KEYS, SMALL_KEYS, SEARCH_DIM = 16, 8192, 64, 64
# Each push also writes its number to these rows, which are enough to reach every shard.
CLOCK_KEYS = np.arange(-256, 0)
# With a heap that is resident from the start, all growth of the process is due to rows.
FIXED_HEAP = ("-Xms256m", "-Xmx256m", "-XX:+AlwaysPreTouch")
Figures = dict[str, float]


def keys_of(numbers: NDArray[np.int64]) -> NDArray[np.int64]:
    return (numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)).view(np.int64)


class Worker:
    """A client in a process of its own, whose methods are called by lines of JSON."""

    def __init__(self, seeds: str, options: argparse.Namespace) -> None:
        self.ps, self.options = psnode.connect(seeds), options
        self.random = np.random.default_rng(0)
        self.pushes = 0

    def batches(self, count: int, size: int) -> list[NDArray[np.int64]]:
        rows = int(self.options.rows)
        return [keys_of(self.random.choice(rows, size, replace=False)) for _ in range(count)]

    def fill(self, name: str) -> None:
        table = self.ps.table(name, DIM, optimizer=psnode.Adagrad(0.01))
        for first in range(0, self.options.rows, 1 << 16):
            numbers = np.arange(first, min(first + (1 << 16), self.options.rows))
            table.push(keys_of(numbers), np.ones((len(numbers), DIM), np.float32))
        self.push_batches = itertools.cycle(self.batches(512, PUSH_KEYS))

    def train(self, name: str, seconds: float) -> list[tuple[int, float]]:
        """Pulls and pushes at a steady rate. Gives each push's number and when it was answered."""
        table, gradients = self.ps.table(name), np.ones((PUSH_KEYS, DIM), np.float32)
        start, answers = time.monotonic(), []
        for step in range(round(seconds * self.options.rate / PUSH_KEYS)):
            time.sleep(max(0, start + step * PUSH_KEYS / self.options.rate - time.monotonic()))
            self.pushes += 1
            keys, clock = next(self.push_batches), np.full((len(CLOCK_KEYS), DIM), self.pushes)
            table.pull(keys)
            psnode.Batch().push(table, keys, gradients).assign(table, CLOCK_KEYS, clock).run()
            answers.append((self.pushes, time.monotonic()))
        return answers

    def watch(self, seconds: float) -> list[tuple[int, float]]:
        """Gives the last push that all shards show, every few milliseconds."""
        table, seen, end = self.ps.table("followed"), [], time.monotonic() + seconds
        while time.monotonic() < end:
            seen.append((int(table.pull(CLOCK_KEYS, missing="zeros").min()), time.monotonic()))
            time.sleep(0.005)
        return seen

    def small(self, seconds: float) -> list[float]:
        table, batches = self.ps.table("followed"), itertools.cycle(self.batches(1024, SMALL_KEYS))
        return durations_of(lambda: table.pull(next(batches)), seconds)


def durations_of(call: Callable[[], object], seconds: float) -> list[float]:
    durations, last = [], time.perf_counter()
    end = last + seconds
    while last < end:
        call()
        now = time.perf_counter()
        durations.append(now - last)
        last = now
    return durations


class Process:
    """It ends when its input closes, however this program ends."""

    def __init__(self, stack: ExitStack, host: Host, command: list[str]) -> None:
        self.process = stack.enter_context(
            subprocess.Popen(
                [*host.prefix, *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
        )
        stack.callback(self.process.kill)

    def send(self, *request: object) -> None:
        print(json.dumps(request), file=self.process.stdin, flush=True)

    def receive(self) -> Any:
        assert self.process.stdout is not None
        return json.loads(self.process.stdout.readline())

    def ask(self, *request: object) -> Any:
        self.send(*request)
        return self.receive()

    def processor_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def resident_bytes(self) -> int:
        pages = Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE")


def start_node(
    stack: ExitStack, host: Host, *flags: str, jvm: tuple[str, ...] = ()
) -> tuple[Process, str]:
    common = ["--json", "--exit-with-parent", "--log-level=error", "--insecure", "--port=0"]
    command = ["java", *jvm, "-jar", str(CURRENT_JAR), *common, f"--host={host.address}", *flags]
    node = Process(stack, host, command)
    return node, node.receive()["address"]


def following(options: argparse.Namespace) -> Figures:
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        network = LOOPBACK if options.loopback else stack.enter_context(two_hosts())
        worker = [sys.executable, __file__, *sys.argv[1:], "--worker"]
        server, seeds = start_node(stack, network.server, f"--data-dir={folder}")
        trainer = Process(stack, network.server, [*worker, seeds])
        for name in ("followed", "alone"):
            trainer.ask("fill", name)
        replica, address = start_node(
            stack, network.client, "--role=replica", f"--seeds={seeds}", "--tables=followed"
        )
        reader = Process(stack, network.client, [*worker, address])
        seconds = options.seconds
        trainer.send("train", "followed", 6 * seconds)
        reader.ask("small", 5 * seconds)
        trainer.receive()

        def cost(name: str) -> float:
            before = server.processor_seconds()
            pushes = len(trainer.ask("train", name, seconds))
            time.sleep(0.3)  # the replica fetches the last changes
            return (server.processor_seconds() - before) / (pushes * PUSH_KEYS) * 1e9

        costs, idle, busy = [], [], []
        for _ in range(options.turns):
            # Nobody follows the other table, and a frozen replica does not even ask for changes.
            replica.process.send_signal(signal.SIGSTOP)
            alone = cost("alone")
            replica.process.send_signal(signal.SIGCONT)
            costs.append((alone, cost("followed")))
            idle += reader.ask("small", seconds / 2)
            trainer.send("train", "followed", seconds / 2 + 0.2)
            busy += reader.ask("small", seconds / 2)
            trainer.receive()

        trainer.send("train", "followed", 5 * seconds)
        seen = np.array(reader.ask("watch", 5 * seconds + 3))
        answered = np.array(trainer.receive())
        assert seen[-1, 0] == answered[-1, 0], "the replica has not caught up within 3 s"
        delays = seen[np.searchsorted(seen[:, 0], answered[:, 0]), 1] - answered[:, 1]
    return {
        "rows_per_s": (len(answered) - 1) * PUSH_KEYS / (answered[-1, 1] - answered[0, 1]),
        "push_to_served_p50_ms": float(np.percentile(delays, 50)) * 1e3,
        "push_to_served_p99_ms": float(np.percentile(delays, 99)) * 1e3,
        "server_ns_per_row_alone": statistics.median(alone for alone, _ in costs),
        "server_ns_per_row_followed": statistics.median(followed for _, followed in costs),
        "server_time_ratio": statistics.median(followed / alone for alone, followed in costs),
        "small_idle_p99_us": float(np.percentile(idle, 99)) * 1e6,
        "small_updating_p99_us": float(np.percentile(busy, 99)) * 1e6,
        "small_p99_ratio": float(np.percentile(busy, 99) / np.percentile(idle, 99)),
    }


def searching(options: argparse.Namespace) -> Figures:
    count, random = options.search_rows, np.random.default_rng(0)
    rows = random.standard_normal((count, SEARCH_DIM), np.float32)
    queries = random.standard_normal((64, SEARCH_DIM), np.float32)
    flat = importlib.import_module("faiss").IndexFlatIP(SEARCH_DIM)
    flat.add(rows)
    figures = {}
    with ExitStack() as stack:
        _, seeds = start_node(stack, LOOPBACK.server)
        table = stack.enter_context(psnode.connect(seeds)).table("vectors", SEARCH_DIM)
        table.assign(np.arange(count), rows)
        nodes, readers = {}, {}
        for dtype in ("float32", "int8"):
            flags = ["--role=replica", f"--seeds={seeds}", f"--dtype={dtype}"]
            nodes[dtype], address = start_node(stack, LOOPBACK.client, *flags, jvm=FIXED_HEAP)
            readers[dtype] = stack.enter_context(psnode.connect(address))
        searches: dict[str, Callable[[Any], Any]] = {
            dtype: reader.table("vectors").nearest for dtype, reader in readers.items()
        }
        searches["faiss"] = lambda query: flat.search(query[None], 10)[::-1]
        found = [np.ravel(searches[side](queries[0])[0]) for side in ("float32", "faiss")]
        assert np.array_equal(found[0], found[1]), "ps-node and FAISS find other rows"
        turns = [median_millis(searches, queries, options.seconds / 3) for _ in range(10)][3:]
        for side in searches:
            figures[f"nearest_ms_{side}"] = statistics.median(turn[side] for turn in turns)
        figures["nearest_ratio"] = statistics.median(t["float32"] / t["faiss"] for t in turns)

        before = {dtype: node.resident_bytes() for dtype, node in nodes.items()}
        for more in (1, 2, 3):
            table.assign(np.arange(count) + more * count, rows)
        for dtype, reader in readers.items():
            while (status := reader.status()["replicas"][0])["rows"] < 4 * count:
                assert not status["problem"], status["problem"]
                time.sleep(0.1)
            grown = nodes[dtype].resident_bytes() - before[dtype]
            figures[f"bytes_per_row_{dtype}"] = status["memory_used"] / status["rows"]
            figures[f"resident_bytes_per_added_row_{dtype}"] = grown / (3 * count)
    return figures


def median_millis(
    searches: dict[str, Callable[[Any], Any]], queries: NDArray[np.float32], seconds: float
) -> Figures:
    def turn(search: Callable[[Any], Any]) -> float:
        cycle = itertools.cycle(queries)
        return statistics.median(durations_of(lambda: search(next(cycle)), seconds)) * 1e3

    return {side: turn(search) for side, search in searches.items()}


def main() -> None:
    parts = {"following": following, "searching": searching}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--rows", type=int, default=4_000_000, help="rows that are trained")
    parser.add_argument("--rate", type=float, default=500_000, help="rows pushed in a second")
    parser.add_argument("--search-rows", type=int, default=1_000_000)
    parser.add_argument("--seconds", type=float, default=2, help="the length of a turn")
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--loopback", action="store_true", help="use one host, and pin nothing")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        worker = Worker(options.worker, options)
        for line in sys.stdin:
            method, *arguments = json.loads(line)
            print(json.dumps(getattr(worker, method)(*arguments)), flush=True)
        return
    for part in [options.only] if options.only else parts:
        for name, figure in parts[part](options).items():
            print(f"{name:38}{figure:12,.2f}", flush=True)


if __name__ == "__main__":
    main()
