"""Times three servers that start together, and then measures what each costs while idle.

Usage, after `mvn package`: python bench/startup.py [--rounds 5] [--settle 20] [--idle 20]
Each round has empty data folders. The last one's servers are the ones that idle. Linux only.
"""

import argparse
import contextlib
import os
import re
import socket
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

JAR = Path(__file__).resolve().parents[1] / "launcher" / "target" / "ps-node.jar"
SERVERS = 3
PATIENCE_SECONDS = 120
JIT_THREAD = re.compile(r"C[12] Compiler|Sweeper thread")


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


@contextlib.contextmanager
def cluster(jar: Path) -> Iterator[dict[int, subprocess.Popen[bytes]]]:
    """Starts the servers, and gives them by their HTTP ports."""
    ports = free_ports(3 * SERVERS)
    seeds = ",".join(f"127.0.0.1:{port}" for port in ports[::3])
    servers = {}
    with tempfile.TemporaryDirectory() as folder:
        try:
            for row, membership, http in zip(ports[::3], ports[1::3], ports[2::3], strict=True):
                flags = [f"--port={row}", f"--cluster-port={membership}", f"--http-port={http}"]
                flags += [f"--seeds={seeds}", f"--min-servers={SERVERS}", "--log-level=warn"]
                command = ["java", "-jar", str(jar), "--exit-with-parent", *flags]
                servers[http] = subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE)
            yield servers
        finally:
            for server in servers.values():
                server.kill()
                server.wait()


def await_ready(http_port: int) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            direct.open(f"http://127.0.0.1:{http_port}/health/ready", timeout=10).close()
            return
        except OSError:
            time.sleep(0.05)
    raise TimeoutError(f"a server was not ready within {PATIENCE_SECONDS} s")


def processor_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def thread_millis(pid: int) -> Counter[str]:
    """The processor time of a process's threads, by the start of their names."""
    millis: Counter[str] = Counter()
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(OSError):  # The thread has just ended.
            name = re.sub(r"[-#\d]*$", "", (thread / "comm").read_text().strip())
            millis[name] += int((thread / "schedstat").read_text().split()[0]) // 1_000_000
    return millis


def report_idle(pids: list[int], seconds: float) -> None:
    before = [(processor_seconds(pid), thread_millis(pid)) for pid in pids]
    time.sleep(seconds)
    for pid, (used, threads) in zip(pids, before, strict=True):
        share = (processor_seconds(pid) - used) / seconds
        spent = thread_millis(pid) - threads
        # Summed, and not subtracted from the share: the JVM ends compiler threads that fall idle.
        steady = (
            sum(ms for name, ms in spent.items() if not JIT_THREAD.match(name)) / 1000 / seconds
        )
        busiest = ", ".join(f"{name} {ms} ms" for name, ms in spent.most_common(8))
        print(f"idle: {share:.1%} of a core, {steady:.1%} without the JIT compiler; {busiest}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jar", type=Path, default=JAR)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--settle", type=float, default=20, help="seconds before the idle ones")
    parser.add_argument("--idle", type=float, default=20, help="seconds to measure; 0 for none")
    args = parser.parse_args()
    times = []
    for done in range(1, args.rounds + 1):
        start = time.monotonic()
        with cluster(args.jar.resolve()) as servers:
            for http_port in servers:
                await_ready(http_port)
            times.append(time.monotonic() - start)
            pids = [server.pid for server in servers.values()]
            used = ", ".join(f"{processor_seconds(pid):.1f}" for pid in pids)
            print(f"ready in {times[-1]:.1f} s, for {used} s of processor time", flush=True)
            if done == args.rounds and args.idle > 0:
                time.sleep(args.settle)
                report_idle(pids, args.idle)
    print(f"median {statistics.median(times):.1f} s, worst {max(times):.1f} s")


if __name__ == "__main__":
    main()
