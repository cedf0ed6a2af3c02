"""Lets benchmark programs share a machine by taking short turns, so that they meet the same noise.

A server prints its address as a line of JSON, and serves until its input closes. A client is given
--seeds and --turns. It prints a line READY and reads a line before each turn, and once more before
it cleans up. Its last line of output is its figures, as JSON. While one side works, the processes
of the others are frozen, or their compilers and timers would run at its cost.
"""

import json
import os
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

READY = "ready"
# As in `ps-node bench`.
WARM_UP_RUNS, RUNS, TURNS_A_RUN = 3, 3, 10
IDLE_CHECK_SECONDS, LONGEST_IDLE_WAIT_SECONDS = 0.04, 3

Figures = dict[str, float]


class ProgramFailedError(Exception):
    pass


@dataclass(frozen=True)
class Commands:
    """What one side runs. Each server after the first is also given the first as --seeds."""

    server: list[str]
    client: list[str]
    server_count: int = 1


@dataclass(frozen=True)
class _Usage:
    """Totals at the end of a turn."""

    seconds_in_turns: float
    server_cpu_seconds: float
    client_cpu_seconds: float


class _RunningSide:
    def __init__(self, commands: Commands, stack: ExitStack) -> None:
        self._servers: list[subprocess.Popen[str]] = []
        seeds: list[str] = []
        for _ in range(commands.server_count):
            self._servers.append(_start([*commands.server, *seeds], stack))
            address = json.loads(_next_line(self._servers[-1], "{"))["address"]
            seeds = seeds or ["--seeds", address]
        self._client = _start([*commands.client, *seeds, "--turns"], stack)
        self._seconds_in_turns = 0.0
        self._usages: list[_Usage] = []
        self._result: Figures = {}
        self._await_client(time.monotonic())

    @property
    def waits(self) -> bool:
        return not self._result

    def take_turn(self) -> None:
        assert self._client.stdin is not None
        self._signal_all(signal.SIGCONT)
        start = time.monotonic()
        with suppress(BrokenPipeError):  # The client's exit code tells more.
            os.write(self._client.stdin.fileno(), b"\n")
        self._await_client(start)

    def freeze(self) -> None:
        self._signal_all(signal.SIGSTOP)

    def figures(self) -> Figures:
        """The client's own, and how many cores each end kept busy during the timed turns."""
        timed = self._usages[-1 - RUNS * TURNS_A_RUN :]
        first, last = timed[0], timed[-1]
        seconds = last.seconds_in_turns - first.seconds_in_turns
        return self._result | {
            "server_cores": (last.server_cpu_seconds - first.server_cpu_seconds) / seconds,
            "client_cores": (last.client_cpu_seconds - first.client_cpu_seconds) / seconds,
        }

    def _await_client(self, start: float) -> None:
        line = _next_line(self._client, READY, "{")
        if line.startswith("{"):
            self._result = json.loads(line)
            if self._client.wait():
                raise _failure_of(self._client)
            return
        self._seconds_in_turns += time.monotonic() - start
        if len(self._usages) <= WARM_UP_RUNS * TURNS_A_RUN:
            self._await_idle()
        servers = sum(_cpu_seconds(server.pid) for server in self._servers)
        self._usages.append(_Usage(self._seconds_in_turns, servers, _cpu_seconds(self._client.pid)))

    def _await_idle(self) -> None:
        """Lets the JIT compilers finish. Sharing one core with the load, they take 20 s or more."""
        deadline = time.monotonic() + LONGEST_IDLE_WAIT_SECONDS
        pids = [process.pid for process in (*self._servers, self._client)]
        while time.monotonic() < deadline:
            before = sum(map(_cpu_seconds, pids))
            time.sleep(IDLE_CHECK_SECONDS)
            if sum(map(_cpu_seconds, pids)) - before < IDLE_CHECK_SECONDS / 3:
                return

    def _signal_all(self, number: int) -> None:
        for process in (*self._servers, self._client):
            if process.poll() is None:
                os.killpg(process.pid, number)
            elif process is not self._client:
                raise _failure_of(process)


def _start(command: list[str], stack: ExitStack) -> subprocess.Popen[str]:
    """In an empty working folder, so that whatever a server stores there goes with it."""
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="ps-node-bench."))
    # The user's variables describe the user's cluster, which must get none of this load.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PSNODE_")}
    process = stack.enter_context(
        subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            # If this script is killed, the system wakes and ends the frozen groups that it leaves.
            process_group=0,
        )
    )
    stack.callback(process.kill)
    return process


def _next_line(process: subprocess.Popen[str], *beginnings: str) -> str:
    """Skips other lines, such as a JVM's diagnostics."""
    assert process.stdout is not None
    for line in process.stdout:
        if line.startswith(beginnings):
            return str(line)
    raise _failure_of(process)


def _failure_of(process: subprocess.Popen[str]) -> ProgramFailedError:
    assert isinstance(process.args, list)
    return ProgramFailedError(f"{' '.join(process.args)} ended with exit code {process.wait()}")


def _cpu_seconds(pid: int) -> float:
    """User and system time of all threads: fields 14 and 15 of proc_pid_stat(5)."""
    from_third_field = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(from_third_field[11]) + int(from_third_field[12])) / os.sysconf("SC_CLK_TCK")


def run_in_turns(all_commands: list[Commands]) -> list[Figures]:
    """Each side sets itself up before the next starts, and only one of them works at a time."""
    with ExitStack() as stack:
        sides = [_RunningSide(commands, stack) for commands in all_commands]
        while waiting := [side for side in sides if side.waits]:
            for side in waiting:
                for other in waiting:
                    if other is not side:
                        other.freeze()
                side.take_turn()
        return [side.figures() for side in sides]
