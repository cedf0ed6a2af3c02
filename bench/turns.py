"""Lets benchmark programs share a machine by taking short turns, so that they meet the same noise.

A program that is given --turns prints a line READY and reads a line before each turn, and once
more before it cleans up. Its last line of output is its figures, as JSON. While another program
works it is frozen with its servers, or its compiler and timers would run at the other's cost.
"""

import json
import os
import signal
import subprocess
from contextlib import ExitStack, suppress

READY = "ready"
TIMEOUT_SECONDS = 1_800

Figures = dict[str, float]


class ProgramFailedError(Exception):
    pass


class Program:
    def __init__(self, command: list[str], stack: ExitStack) -> None:
        # PSNODE_SEEDS would send the load to a cluster of the user's.
        environment = {k: v for k, v in os.environ.items() if not k.startswith("PSNODE_")}
        self.command = command
        self.process = stack.enter_context(
            subprocess.Popen(
                ["timeout", str(TIMEOUT_SECONDS), *command, "--turns"],
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                process_group=0,
            )
        )
        stack.callback(self._end)
        self.last_line = ""
        self.waits = self._runs_until_ready()

    def take_turn(self) -> None:
        assert self.process.stdin is not None
        self._signal_all(signal.SIGCONT)
        with suppress(BrokenPipeError):  # Its exit code tells more.
            os.write(self.process.stdin.fileno(), b"\n")
        self.waits = self._runs_until_ready()

    def freeze(self) -> None:
        self._signal_all(signal.SIGSTOP)

    def _end(self) -> None:
        self._signal_all(signal.SIGTERM)
        self._signal_all(signal.SIGCONT)
        self.process.wait()

    def _signal_all(self, number: int) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, number)

    def _runs_until_ready(self) -> bool:
        assert self.process.stdout is not None
        for line in self.process.stdout:
            if line.strip() == READY:
                return True
            self.last_line = line
        if code := self.process.wait():
            raise ProgramFailedError(f"{' '.join(self.command)} failed with exit code {code}")
        return False


def run_in_turns(commands: list[list[str]]) -> list[Figures]:
    """Each program sets itself up before the next starts, and only one of them works at a time."""
    with ExitStack() as stack:
        programs = [Program(command, stack) for command in commands]
        while waiting := [program for program in programs if program.waits]:
            for program in waiting:
                for other in waiting:
                    if other is not program:
                        other.freeze()
                program.take_turn()
        return [json.loads(program.last_line) for program in programs]
