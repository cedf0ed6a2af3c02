"""The comparison's sides must work one at a time and on their own hosts, or its ratios mislead."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

BENCH = Path(__file__).resolve().parents[2] / "bench"
sys.path.insert(0, str(BENCH))
import report  # noqa: E402
from hosts import NoHostsError, two_hosts  # noqa: E402
from sides import CURRENT_JAR, SIDES, PsNode, parse_side  # noqa: E402
from turns import Commands, ProgramFailedError, run_in_turns  # noqa: E402

# Its address is its process id, which tells a client where to watch it.
SERVER = """
import json, os, sys
open("stored", "w").close()
print(json.dumps({"address": str(os.getpid())}), flush=True)
sys.stdin.read()
"""

LOGGING_CLIENT = """
import argparse, json, os, sys
bench, log, name = sys.argv[1:4]
sys.path.insert(0, bench)
import timing

def note(text):
    with open(log, "a") as file:
        print(text, file=file)

parser = argparse.ArgumentParser()
timing.add_options(parser)
options = parser.parse_args(["small", "--seconds", "1e-7", *sys.argv[4:]])
note("set up " + name)
figures = timing.measure(lambda _: note(name), options)
note("clean up " + name)
print(json.dumps(figures | {"name": name, "folder": os.readlink(f"/proc/{options.seeds}/cwd")}))
"""


def side(client, *arguments):
    python = [sys.executable, "-c"]
    return Commands([*python, SERVER], [*python, client, *map(str, arguments)])


def test_sides_alternate_and_clean_up_only_after_the_last_turn(tmp_path):
    log = tmp_path / "log"
    results = run_in_turns([side(LOGGING_CLIENT, BENCH, log, name) for name in "ab"])
    assert [figures["name"] for figures in results] == ["a", "b"]
    assert log.read_text().splitlines() == [
        "set up a",
        "set up b",
        *["a", "b"] * 60,
        "clean up a",
        "clean up b",
    ]
    assert not any(Path(figures["folder"]).exists() for figures in results)


WATCHING_CLIENT = """
import json, sys, time
own, other, _, server = sys.argv[1:5]
with open(own, "w") as file:
    file.write(f"/proc/{server}/status")
input("ready\\n")
status, deadline = open(other).read(), time.monotonic() + 60
while not (frozen := "T (stopped)" in open(status).read()) and time.monotonic() < deadline:
    time.sleep(0.01)
input("ready\\n")
print(json.dumps({"other_was_frozen": frozen}))
"""


def test_the_server_of_a_waiting_side_is_frozen(tmp_path):
    a, b = tmp_path / "a", tmp_path / "b"
    results = run_in_turns([side(WATCHING_CLIENT, a, b), side(WATCHING_CLIENT, b, a)])
    assert [figures["other_was_frozen"] for figures in results] == [True, True]


COMPUTING_CLIENT = """
import sys, time
for turn in range(61):
    input("ready\\n")
    end = time.process_time() + (0.01 if str(turn // 30) == sys.argv[1] else 0)
    while time.process_time() < end:
        pass
    time.sleep(0.01)
print('{"rows_per_s": 1}')
"""


def test_processor_time_counts_for_its_own_end_and_only_in_timed_turns():
    in_warm_up, when_timed = run_in_turns([side(COMPUTING_CLIENT, half) for half in (0, 1)])
    assert when_timed["client_cores"] > 3 * in_warm_up["client_cores"]
    assert when_timed["server_cores"] < when_timed["client_cores"] < 1


def test_a_failed_side_ends_the_others_before_they_run(tmp_path):
    log = tmp_path / "log"
    with pytest.raises(ProgramFailedError, match="exit code 3"):
        run_in_turns([side(LOGGING_CLIENT, BENCH, log, "a"), side("raise SystemExit(3)")])
    assert log.read_text().splitlines() == ["set up a"]


def test_the_java_client_takes_as_many_turns_as_the_python_ones(tmp_path):
    briefly = ["--seconds", "0.01", "--rows", "8192", "--timeout", "3m", "--turns"]
    command = ["java", "-jar", CURRENT_JAR, "bench", "small", *briefly]
    output = subprocess.check_output(command, cwd=tmp_path, stdin=subprocess.DEVNULL, text=True)
    assert output.splitlines().count("ready") == 61


@pytest.fixture
def network():
    try:
        with two_hosts() as made:
            yield made
    except (NoHostsError, FileNotFoundError) as reason:
        pytest.skip(str(reason))


def test_two_hosts_share_no_network_and_no_core(network):
    where = (
        "import json, os;"
        " print(json.dumps([os.readlink('/proc/self/ns/net'), list(os.sched_getaffinity(0))]))"
    )
    (server_net, server_cores), (client_net, client_cores) = (
        json.loads(subprocess.check_output([*host.prefix, sys.executable, "-c", where]))
        for host in (network.server, network.client)
    )
    assert len({server_net, client_net, os.readlink("/proc/self/ns/net")}) == 3
    assert set(server_cores).isdisjoint(client_cores)


def test_a_client_reaches_its_server_on_the_other_host(network, tmp_path):
    workload = ["sparse", "--rows", "8192", "--seconds", "0.01"]
    [figures] = run_in_turns([SIDES["numpy"].commands(network, workload, tmp_path)])
    assert figures["rows_per_s"] == 8192 * figures["steps_per_s"] > 0


def test_a_side_is_a_jar_and_flags():
    log = SIDES["current"].server_flags
    assert parse_side("few=--shards 4") == PsNode("few", CURRENT_JAR, (*log, "--shards", "4"))
    assert parse_side("old='/a b.jar' --ephemeral") == PsNode(
        "old", Path("/a b.jar"), ("--ephemeral",)
    )
    assert parse_side("disk=--data-dir=/mnt/x").server_flags == ("--data-dir=/mnt/x",)
    with pytest.raises(ValueError, match="'relase' is not LABEL="):
        parse_side("relase")


def test_a_ratio_is_the_median_of_the_rounds_own_ratios():
    def rounds(*rates):
        cores = {"server_cores": 1, "client_cores": 0.5}
        return [{"steps_per_s": rate, "rows_per_s": rate * 1e6} | cores for rate in rates]

    result = report.Result("sparse", False, {"a": rounds(2, 4, 9), "b": rounds(1, 4, 3)})
    assert report.table([result]).splitlines()[2:] == [
        "| `sparse` | a | 4.00 M rows/s |  | 250 | 125 |",
        "|  | b | 3.00 M rows/s | **2.00** (1.00 to 3.00) | 333 | 167 |",
    ]
