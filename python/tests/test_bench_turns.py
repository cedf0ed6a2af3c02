"""The comparison's programs must work one at a time, or each would slow the other."""

import subprocess
import sys
from pathlib import Path

import pytest

BENCH = Path(__file__).resolve().parents[2] / "bench"
sys.path.insert(0, str(BENCH))
from turns import ProgramFailedError, run_in_turns  # noqa: E402

LOGGING_PROGRAM = """
import argparse, json, sys
bench, log, name = sys.argv[1:4]
sys.path.insert(0, bench)
import timing

def note(text):
    with open(log, "a") as file:
        print(text, file=file)

parser = argparse.ArgumentParser()
timing.add_options(parser)
note("set up " + name)
figures = timing.measure(lambda _: note(name), parser.parse_args(sys.argv[4:]))
note("clean up " + name)
print(json.dumps(figures | {"name": name}))
"""


def logging_program(log, name):
    return [sys.executable, "-c", LOGGING_PROGRAM, str(BENCH), str(log), name, "--seconds", "1e-7"]


def test_programs_alternate_and_clean_up_only_after_the_last_turn(tmp_path):
    log = tmp_path / "log"
    results = run_in_turns([logging_program(log, "a"), logging_program(log, "b")])
    assert [figures["name"] for figures in results] == ["a", "b"]
    assert log.read_text().splitlines() == [
        "set up a",
        "set up b",
        *["a", "b"] * 60,
        "clean up a",
        "clean up b",
    ]


WATCHING_PROGRAM = """
import json, subprocess, sys, time
own, other = sys.argv[1:3]
server = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
with open(own, "w") as file:
    file.write(f"/proc/{server.pid}/status")
input("ready\\n")
status, deadline = open(other).read(), time.monotonic() + 60
while not (frozen := "T (stopped)" in open(status).read()) and time.monotonic() < deadline:
    time.sleep(0.01)
input("ready\\n")
server.communicate()
print(json.dumps({"other_was_frozen": frozen}))
"""


def test_the_server_of_a_waiting_program_is_frozen(tmp_path):
    names = [str(tmp_path / "a"), str(tmp_path / "b")]
    commands = [[sys.executable, "-c", WATCHING_PROGRAM, *pair] for pair in (names, names[::-1])]
    assert run_in_turns(commands) == [{"other_was_frozen": True}] * 2


def test_a_failed_program_ends_the_others_before_they_run(tmp_path):
    log = tmp_path / "log"
    with pytest.raises(ProgramFailedError, match="exit code 3"):
        run_in_turns([logging_program(log, "a"), [sys.executable, "-c", "raise SystemExit(3)"]])
    assert log.read_text().splitlines() == ["set up a"]


def turns_asked_by(*command):
    output = subprocess.check_output([*command, "--turns"], stdin=subprocess.DEVNULL, text=True)
    return output.splitlines().count("ready")


def test_the_java_programs_take_as_many_turns_as_the_python_ones(tmp_path):
    expected = turns_asked_by(*logging_program(tmp_path / "log", "a"))
    jar = BENCH.parent / "launcher/target/ps-node.jar"
    briefly = ["--seconds", "0.01", "--rows", "8192", "--timeout", "3m"]
    assert turns_asked_by("java", "-jar", jar, "bench", "small", *briefly) == expected
    echo = ["java", BENCH / "src/main/java/io/psnode/bench/echo/Echo.java"]
    with subprocess.Popen(echo, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert turns_asked_by(*echo, server.stdout.readline().strip(), "0.01") == expected
        finally:
            server.kill()
