#!/usr/bin/env python3
"""Runs ps-node, PyTorch RPC and a socket echo in turn; writes docs/reference/performance.md.

Needs the built jar, and a Python with torch and numpy. A machine's speed drifts, so the sides of
each comparison take short turns, and the figure is the median of the rounds' ratios.
"""

import argparse
import json
import os
import platform
import re
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass
from html import escape
from pathlib import Path

from turns import Figures, ProgramFailedError, run_in_turns

ROOT = Path(__file__).resolve().parent.parent
JAR = ROOT / "launcher/target/ps-node.jar"
ECHO = ROOT / "bench/src/main/java/io/psnode/bench/echo/Echo.java"
SCRIPTS = {"torch": ROOT / "bench/torch_rpc.py", "numpy": ROOT / "bench/psnode_numpy.py"}
PAGE = ROOT / "docs/reference/performance.md"
CHART = ROOT / "docs/reference/performance.svg"
BEGIN, END = "<!-- bench/compare.py writes from here -->", "<!-- to here -->"
# A virtual machine may stall while it hands the last run's memory back to its host.
SETTLE_SECONDS = 20

Round = dict[tuple[str, str], Figures]  # by group and run
UNITS = {
    "rows_per_s": (1e-6, "{:.2f} M rows/s"),
    "steps_per_s": (1, "{:.1f} steps/s"),
    "p50_us": (1, "{:.0f} µs"),
    "p99_us": (1, "{:.0f} µs"),
    "fill_slowest_call_ms": (1, "{:.1f} ms"),
    "server_garbage_bytes_per_row": (1, "{:.2f} bytes"),
}


@dataclass(frozen=True)
class Side:
    """One figure of one run: "echo", or "ps-node", "numpy" or "torch" with its arguments."""

    run: str
    figure: str = "rows_per_s"
    label: str = ""


@dataclass(frozen=True)
class Row:
    group: str
    title: str
    ours: Side
    against: Side | None = None


SPARSE = "ps-node sparse"
# In a group of its own, or what a server allocates during the turns of others would count too.
GARBAGE = Side("ps-node sparse --garbage", "server_garbage_bytes_per_row")
LARGE = "ps-node sparse --rows 40000000"
SMALL = "ps-node small"
TWO = "ps-node sparse --servers 2 --copies"
PLAIN = Side(SPARSE, label="`sparse`, dim 16")
PYTORCH = "PyTorch RPC"
ROWS = [
    Row("sparse", "`sparse`, dim 16", Side(SPARSE), Side("torch sparse", label=PYTORCH)),
    Row("numpy", "`sparse`, NumPy", Side("numpy sparse"), Side("torch sparse", label=PYTORCH)),
    Row("garbage", "server garbage per row moved", GARBAGE),
    Row(
        "dim64",
        "`sparse`, dim 64",
        Side("ps-node sparse --dim 64"),
        Side("torch sparse --dim 64", label=PYTORCH),
    ),
    Row(
        "dense",
        "`dense`",
        Side("ps-node dense", "steps_per_s"),
        Side("torch dense", "steps_per_s", PYTORCH),
    ),
    Row("small", "`small`, p50", Side(SMALL, "p50_us"), Side("echo", "p50_us", "socket echo")),
    Row("small", "`small`, p99", Side(SMALL, "p99_us"), Side(SMALL, "p50_us", "its own p50")),
    Row("large", "`sparse`, 40 million rows", Side(LARGE), PLAIN),
    Row("large", "slowest call while filling those", Side(LARGE, "fill_slowest_call_ms")),
    Row("clients", "`sparse`, four clients", Side("ps-node sparse --clients 4"), PLAIN),
    Row(
        "copies",
        "`sparse`, two servers, two copies",
        Side(f"{TWO} 2"),
        Side(f"{TWO} 1", label="one copy"),
    ),
    Row("combined", "`sparse`, push and pull combined", Side("ps-node sparse --combined"), PLAIN),
    Row("half", "`sparse`, float16", Side("ps-node sparse --wire-type float16"), PLAIN),
    Row("half", "`sparse`, bfloat16", Side("ps-node sparse --wire-type bfloat16"), PLAIN),
    Row("skewed", "`skewed`, 26 tables", Side("ps-node skewed")),
]


def command_of(run: str, seconds: float, stack: ExitStack) -> list[str]:
    program, *arguments = run.split()
    if program == "echo":
        echo = ["java", str(ECHO)]
        server = stack.enter_context(subprocess.Popen(echo, stdout=subprocess.PIPE, text=True))
        stack.callback(server.kill)
        assert server.stdout is not None
        return [*echo, server.stdout.readline().strip(), str(seconds)]
    arguments += ["--seconds", str(seconds)]
    if program in SCRIPTS:
        return [sys.executable, str(SCRIPTS[program]), *arguments]
    return ["java", "-jar", str(JAR), "bench", *arguments, "--json"]


def measure_group(rows: list[Row], seconds: float) -> Round:
    """Ours is set up first, so that its fill is timed with nothing else running."""
    runs = list(dict.fromkeys(side.run for row in rows for side in (row.ours, row.against) if side))
    if LARGE in runs:
        time.sleep(SETTLE_SECONDS)
    with ExitStack() as stack:
        results = run_in_turns([command_of(run, seconds, stack) for run in runs])
    for run, figures in zip(runs, results, strict=True):
        print(f"{run}: {json.dumps(figures)}", file=sys.stderr, flush=True)
    return {(rows[0].group, run): figures for run, figures in zip(runs, results, strict=True)}


def measure_round(rows: list[Row], seconds: float) -> Round:
    measured: Round = {}
    for group in dict.fromkeys(row.group for row in rows):
        measured |= measure_group([row for row in rows if row.group == group], seconds)
    return measured


def values(row: Row, side: Side, rounds: list[Round]) -> list[float]:
    return [runs[row.group, side.run][side.figure] for runs in rounds]


def ratios(row: Row, against: Side, rounds: list[Round]) -> list[float]:
    pairs = zip(values(row, row.ours, rounds), values(row, against, rounds), strict=True)
    return [ours / theirs for ours, theirs in pairs]


def cell(row: Row, side: Side, rounds: list[Round]) -> str:
    scale, template = UNITS[side.figure]
    return template.format(scale * statistics.median(values(row, side, rounds)))


def table(rows: list[Row], rounds: list[Round]) -> str:
    lines = [
        "| workload | ps-node | against | its figure | ratio | lowest to highest |",
        "|---|---|---|---|---|---|",
    ]
    for row in rows:
        comparison = ["", "", "", ""]
        if row.against:
            found = ratios(row, row.against, rounds)
            median, spread = (
                f"**{statistics.median(found):.2f}**",
                f"{min(found):.2f} to {max(found):.2f}",
            )
            comparison = [row.against.label, cell(row, row.against, rounds), median, spread]
        cells = [row.title, cell(row, row.ours, rounds), *comparison]
        lines.append("| " + " | ".join(cells) + " |")
    return "\n".join(lines)


def chart(rows: list[Row], rounds: list[Round]) -> str:
    """One pair of bars for each comparison with PyTorch, whose bars all have one length."""
    pairs = [(row, row.against) for row in rows if row.against and row.against.label == PYTORCH]
    medians = [statistics.median(ratios(row, against, rounds)) for row, against in pairs]
    unit = 360 / max(1, *medians)
    shapes = [
        '<text x="16" y="28" font-weight="bold">Throughput on one machine (longer is faster)</text>'
    ]
    for i, ((row, against), ratio) in enumerate(zip(pairs, medians, strict=True)):
        top = 48 + 64 * i
        shapes.append(f'<text x="16" y="{top + 28}">{escape(row.title.replace("`", ""))}</text>')
        for y, length, colour, caption in (
            (
                top,
                ratio * unit,
                "#1f6feb",
                f"ps-node, {cell(row, row.ours, rounds)} ({ratio:.1f} times)",
            ),
            (top + 24, unit, "#afb8c1", f"{PYTORCH}, {cell(row, against, rounds)}"),
        ):
            shapes.append(
                f'<rect x="136" y="{y}" width="{length:.0f}" height="21" fill="{colour}"/>'
            )
            shapes.append(f'<text x="{144 + length:.0f}" y="{y + 16}">{escape(caption)}</text>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg"'
        f' viewBox="0 0 760 {48 + 64 * len(pairs)}" width="760"'
        ' font-family="sans-serif" font-size="14" fill="#1f2328">\n'
        '<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(shapes) + "\n</svg>\n"
    )


def method(round_count: int, seconds: float) -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    java = subprocess.check_output(["java", "--version"], text=True).split()[1]
    ask_torch = [sys.executable, "-c", "import torch; print(torch.__version__)"]
    torch = subprocess.check_output(ask_torch, text=True).strip()
    return (
        f"Measured by `python bench/compare.py` on {len(os.sched_getaffinity(0))} cores of"
        f" {processor[1] if processor else platform.machine()}"
        f" with {memory_gib:.0f} GiB of memory,\n"
        f"Java {java} with no flags, and PyTorch {torch}. Client and server are"
        " separate processes on loopback TCP.\n"
        f"A rate is the median of three {seconds:g} s runs after {3 * seconds:g} s of warm-up."
        " The sides of a comparison take turns, ten to a run.\n"
        f"Each of {round_count} rounds starts new processes. Each column is its own median over"
        " them, so a ratio may differ from the quotient of the two figures.\n"
        "For latencies, a lower ratio is better."
    )


def write_page(section: str) -> None:
    """Replaces what stands between the two marks, and keeps the rest of the page."""
    page = PAGE.read_text(encoding="utf-8") if PAGE.exists() else "# Performance\n"
    before, _, rest = page.partition(BEGIN)
    _, _, after = rest.partition(END)
    PAGE.write_text(
        f"{before.rstrip()}\n\n{BEGIN}\n{section}\n{END}{after.rstrip()}\n", encoding="utf-8"
    )


def main() -> None:
    groups = list(dict.fromkeys(row.group for row in ROWS))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=groups, help="print these comparisons, and write nothing"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=5, help="the length of one timed run")
    options = parser.parse_args()
    if options.rounds < 1 or options.seconds <= 0:
        parser.error("--rounds and --seconds must be above 0")
    if not JAR.exists():
        parser.error(f"{JAR} is missing; build it with: mvn -DskipTests package")
    rows = [row for row in ROWS if row.group in (options.only or groups)]
    conditions = "" if options.only else method(options.rounds, options.seconds)
    try:
        rounds = [measure_round(rows, options.seconds) for _ in range(options.rounds)]
    except ProgramFailedError as failure:
        sys.exit(str(failure))
    print(table(rows, rounds))
    if not options.only:
        CHART.write_text(chart(rows, rounds), encoding="utf-8")
        write_page(
            f"![Throughput of ps-node and PyTorch RPC]({CHART.name})\n\n"
            f"{table(rows, rounds)}\n\n{conditions}"
        )


if __name__ == "__main__":
    main()
