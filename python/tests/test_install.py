"""The package outside the checkout, and the server that it brings."""

import gc
import os
import shutil
import signal
import socket
import subprocess
import sys

import pytest

import psnode
from conftest import ROOT, counter, eventually
from psnode._local import find_jar

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-build-isolation", "--no-index", "--no-deps", "--no-cache-dir"]
NOTEBOOK = """
import sys, psnode
for run in range(2):
    ps = psnode.local()
    table = ps.table("t", dim=1 + run, init=psnode.Constant(3))
    assert table.pull([7]).tolist() == [[3] * (1 + run)]
    print(ps.seeds, flush=True)
assert "torch" not in sys.modules
print(psnode.__file__, flush=True)
sys.stdin.read()
"""


def is_served(address):
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


@pytest.fixture
def source(tmp_path):
    """A copy, so that building leaves nothing in the checkout."""
    litter = shutil.ignore_patterns(".*", "__pycache__", "build", "*.egg-info")
    return shutil.copytree(ROOT / "python", tmp_path / "clone/python", ignore=litter)


def environment(**variables):
    return {key: value for key, value in os.environ.items() if key != "PSNODE_JAR"} | variables


def run_command(site, *arguments, **variables):
    command = [site / "bin/ps-node", *arguments]
    settings = environment(PYTHONPATH=str(site), **variables)
    return subprocess.run(command, cwd=site.parent, env=settings, capture_output=True, text=True)


def test_a_wheel_brings_a_server_that_never_outlives_its_user(source, tmp_path):
    (source.parent / "launcher/target").mkdir(parents=True)
    shutil.copy(find_jar(), source.parent / "launcher/target/ps-node.jar")
    subprocess.run([*PIP, "wheel", *OFFLINE, source], cwd=tmp_path, env=environment(), check=True)
    site = tmp_path / "site"
    subprocess.run([*PIP, "install", *OFFLINE, "-t", site, *tmp_path.glob("*.whl")], check=True)
    shutil.rmtree(source.parent)
    assert (site / "psnode/py.typed").exists()
    assert "--role" in run_command(site, "--help").stdout
    no_java = run_command(site, "status", JAVA_HOME="", PATH=str(site / "bin"))
    assert no_java.returncode == 2 and no_java.stderr.startswith("ps-node: Java 17 or later")

    with subprocess.Popen(
        [sys.executable, "-c", NOTEBOOK],
        cwd=tmp_path,
        env=environment(PYTHONPATH=str(site), PSNODE_ROLE="scheduler"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as notebook:
        first, second, module = (notebook.stdout.readline().strip() for _ in range(3))
        assert module.startswith(str(site))
        assert (is_served(first), is_served(second)) == (False, True)
        notebook.send_signal(signal.SIGKILL)
    eventually(lambda: not is_served(second))


def test_the_client_alone_installs_from_a_git_url(ps, source, tmp_path):
    git = ["git", "-C", source.parent, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Copy"]):
        subprocess.run([*git, *command], check=True, capture_output=True)
    url, site = f"git+{source.parent.as_uri()}#subdirectory=python", tmp_path / "site"
    install = [*PIP, "install", *OFFLINE, "-t", site, url]
    subprocess.run(install, env=environment(PSNODE_JAR=""), check=True)
    script = f"import psnode; print(psnode.connect({ps.seeds!r}).status()['ready']); psnode.local()"
    user = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=environment(PYTHONPATH=str(site)),
        capture_output=True,
        text=True,
    )
    assert user.stdout == "True\n"
    assert "installed without the server" in user.stderr
    assert "installed without the server" in run_command(site, "--help").stderr


def test_the_readmes_example_runs_twice_in_one_interpreter():
    cell = (ROOT / "README.md").read_text().split("```python")[1].split("```")[0]
    notebook, addresses = {}, []
    for _ in range(2):
        exec(cell, notebook)
        addresses.append(notebook["ps"].seeds)
        assert sum(len(ids) for ids, _ in notebook["users"].scan()) == 3
    notebook.clear()
    gc.collect()
    assert not any(map(is_served, addresses))


def test_local_keeps_its_rows_in_a_data_dir(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with psnode.local(data_dir="my rows") as ps:
        counter(ps, "t", 1).push([7], [[2]])
        before = ps.status()["tables"]
    with psnode.local(data_dir=tmp_path / "my rows") as ps:
        assert ps.table("t").pull([7]).tolist() == [[-2]]
        assert ps.status()["tables"][0]["fingerprint"] == before[0]["fingerprint"]


def test_local_says_why_it_cannot_start(monkeypatch, tmp_path):
    with pytest.raises(psnode.Error, match="lots"):
        psnode.local(memory="lots")
    monkeypatch.setenv("PSNODE_JAR", str(tmp_path / "absent.jar"))
    with pytest.raises(psnode.NotFound, match="PSNODE_JAR"):
        psnode.local()
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(psnode.NotFound, match="Java 17"):
        psnode.local()
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/java").touch(0o755)
    (tmp_path / "release").write_text('IMPLEMENTOR="x"\nJAVA_VERSION="11.0.2"\n')
    with pytest.raises(psnode.NotFound, match="is older"):
        psnode.local()
