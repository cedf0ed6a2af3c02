"""Times one epoch of logistic regression on generated clicks: ps-node, then Vowpal Wabbit.

Run it with a Python that has conda-forge's vowpalwabbit, after building the jar:

    python bench/clicks/versus_vw.py [--rows 1000000 10000000]

Both read text, with no cache. It needs 0.6 GB of temporary disk for each million rows.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
JAR = HERE.parent.parent / "launcher" / "target" / "ps-node.jar"

# The native module runs the same parser and learner threads as the vw program, which the package
# does not include.
RUN_VW = """
import sys, pylibvw
learner = pylibvw.vw(sys.argv[1:])
learner.run_parser()
learner.finish()
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    resident_mib: float
    output: str


def timed(command: list[str]) -> Run:
    # A variable such as PSNODE_SEEDS would send the run to a real cluster.
    variables = {name: text for name, text in os.environ.items() if not name.startswith("PSNODE_")}
    start = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=variables) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(command)}")
    return Run(time.monotonic() - start, usage.ru_maxrss / 1024, output)


def compare(rows: int, folder: Path) -> str:
    stem = folder / "clicks"
    timed(["java", "-cp", str(JAR), str(HERE / "WriteClicks.java"), str(stem), str(rows)])
    os.sync()
    gc_log = folder / "gc.log"
    train = ["train", "--json", "--train", f"{stem}.tsv", "--format", "criteo", "--epochs", "1"]
    train.append("--no-save")
    ours = timed(["java", "-Xmx512m", f"-Xlog:gc:file={gc_log}", "-jar", str(JAR), *train])
    flags = ["-d", f"{stem}.vw", "-b", "24", "--loss_function", "logistic", "--quiet"]
    peer = timed([sys.executable, "-c", RUN_VW, *flags])
    heap_mib = max(int(after) for after in re.findall(r"->(\d+)M", gc_log.read_text()))
    cells = [
        f"{rows:,}",
        f"{ours.seconds:.1f}",
        f"{rows / ours.seconds:,.0f}",
        f"{json.loads(ours.output)['examples_per_s']:,.0f}",
        f"{rows / peer.seconds:,.0f}",
        f"{peer.seconds / ours.seconds:.2f}",
        f"{heap_mib}",
        f"{ours.resident_mib:,.0f}",
    ]
    return "| " + " | ".join(cells) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    sizes = parser.parse_args().rows
    print(
        "| rows | seconds | examples/s, whole process | examples/s, once training"
        " | Vowpal Wabbit, whole process | ratio, whole process | most heap after a collection, MiB"
        " | resident with the server's rows, MiB |"
    )
    print("|---" * 8 + "|", flush=True)
    for rows in sizes:
        with tempfile.TemporaryDirectory(prefix="ps-node-clicks-") as folder:
            print(compare(rows, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
