#!/usr/bin/env python3
"""Times ps-node beside its first release and PyTorch RPC, with server and client on two hosts.

Without --sides or --workloads, it makes the full run and rewrites the manual's table and chart.
A machine's speed drifts, so the sides take short turns, and a ratio is the first side's rate over
another's in the same round.
"""

import argparse
import json
import os
import platform
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import report
from hosts import LOOPBACK, NoHostsError, two_hosts
from sides import BENCH, RELEASE_JAR, SIDES, PsNode, Side, build_first_release, parse_side
from turns import Figures, ProgramFailedError, run_in_turns

PAGE = BENCH.parent / "docs/reference/performance.md"
CHART = PAGE.with_suffix(".svg")
BEGIN, END = "<!-- bench/compare.py writes from here -->", "<!-- to here -->"


@dataclass(frozen=True)
class Comparison:
    workload: str
    """The arguments of `ps-node bench`."""
    sides: list[Side]
    rounds: int = 1
    loopback: bool = False


def named(names: str) -> list[Side]:
    return [SIDES[name] for name in names.split()]


YARDSTICKS = named("current release torch")
FULL_RUN = [
    Comparison("sparse", YARDSTICKS + named("ephemeral always tls copies numpy")),
    # Together, these sides would not fit in memory.
    Comparison("sparse --dim 64", YARDSTICKS + named("ephemeral")),
    Comparison("sparse --dim 64", named("current tls copies numpy")),
    Comparison("skewed --clients 4", named("current release")),
    Comparison("fresh --rows 500000", named("current")),
    Comparison("dense", YARDSTICKS),
    Comparison("small", YARDSTICKS),
    Comparison("sparse", YARDSTICKS, loopback=True),
]


def measure(comparison: Comparison, seconds: float) -> report.Result:
    workload = [*shlex.split(comparison.workload), "--seconds", str(seconds)]
    rounds: dict[str, list[Figures]] = {side.label: [] for side in comparison.sides}
    with (
        nullcontext(LOOPBACK) if comparison.loopback else two_hosts() as network,
        tempfile.TemporaryDirectory(prefix="ps-node-bench.") as scratch,
    ):
        for number in range(comparison.rounds):
            # Whichever side starts first may get the better memory.
            sides = comparison.sides[:: -1 if number % 2 else 1]
            commands = [side.commands(network, workload, Path(scratch)) for side in sides]
            for side, figures in zip(sides, run_in_turns(commands), strict=True):
                print(f"{side.label}: {json.dumps(figures)}", file=sys.stderr, flush=True)
                rounds[side.label].append(figures)
    return report.Result(comparison.workload, comparison.loopback, rounds)


def describe_machine(seconds: float) -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    java = subprocess.check_output(["java", "--version"], text=True).split()[1]
    return (
        f"Measured by `python bench/compare.py`, with runs of {seconds:g} s,"
        f" on {len(os.sched_getaffinity(0))} cores of"
        f" {processor[1] if processor else platform.machine()}"
        f" with {memory_gib:.0f} GiB of memory,\n"
        f"Java {java} with no flags, and PyTorch {version('torch')}."
    )


def write_page(results: list[report.Result], machine: str) -> None:
    """Replaces the chart and what stands between the two marks, and keeps the rest of the page."""
    CHART.write_text(report.chart(results, SIDES["torch"].label), encoding="utf-8")
    section = f"![ps-node beside PyTorch RPC]({CHART.name})\n\n{report.table(results)}\n\n{machine}"
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(BEGIN)
    _, _, after = rest.partition(END)
    PAGE.write_text(f"{before}{BEGIN}\n{section}\n{END}{after}", encoding="utf-8")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sides",
        nargs="+",
        metavar="SIDE",
        help=f"{', '.join(SIDES)}, or 'LABEL=[JAR] [SERVER FLAGS]' (default: the first three)",
    )
    parser.add_argument(
        "--workloads",
        nargs="+",
        metavar="WORKLOAD",
        help="arguments of `ps-node bench`, such as small 'sparse --dim 64' (default: sparse)",
    )
    parser.add_argument("--loopback", action="store_true", help="use one host, and pin nothing")
    parser.add_argument("--rounds", type=int, help="how often to start anew, and measure again")
    parser.add_argument("--seconds", type=float, default=3, help="the length of one timed run")
    parser.add_argument(
        "--release-jar", type=Path, help="the first release's jar, instead of building it from git"
    )
    return parser


def is_full_run(options: argparse.Namespace) -> bool:
    return not (options.sides or options.workloads or options.loopback)


def plan(options: argparse.Namespace) -> list[Comparison]:
    if options.seconds <= 0 or (options.rounds is not None and options.rounds < 1):
        raise ValueError("--rounds and --seconds must be above 0")
    sides = [parse_side(text) for text in options.sides or []] or YARDSTICKS
    if len({side.label for side in sides}) < len(sides):
        raise ValueError("each side needs a label of its own")
    chosen = [Comparison(w, sides, 1, options.loopback) for w in options.workloads or ["sparse"]]
    return [
        replace(
            comparison,
            sides=[with_jar_at_hand(side, options.release_jar) for side in comparison.sides],
            rounds=options.rounds or comparison.rounds,
        )
        for comparison in (FULL_RUN if is_full_run(options) else chosen)
    ]


def with_jar_at_hand(side: Side, release_jar: Path | None) -> Side:
    if not isinstance(side, PsNode):
        return side
    if side.jar == RELEASE_JAR and release_jar:
        side = replace(side, jar=release_jar.resolve())
    elif side.jar == RELEASE_JAR and not RELEASE_JAR.exists():
        print(f"Building the first release into {RELEASE_JAR}", file=sys.stderr, flush=True)
        build_first_release()
    if not side.jar.is_file():
        raise ValueError(f"{side.jar} is missing; `mvn -DskipTests package` builds a jar")
    return side


def main() -> None:
    # Unwinding ends the servers and removes their folders.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    parser = make_parser()
    options = parser.parse_args()
    try:
        comparisons = plan(options)
        machine = describe_machine(options.seconds) if is_full_run(options) else None
        results = [measure(comparison, options.seconds) for comparison in comparisons]
    except ValueError as mistake:
        parser.error(str(mistake))
    except (NoHostsError, ProgramFailedError, subprocess.CalledProcessError, OSError) as failure:
        sys.exit(str(failure))
    print(report.table(results))
    if machine:
        write_page(results, machine)


if __name__ == "__main__":
    main()
