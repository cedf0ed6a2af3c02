"""Where a benchmark's server and client run: on two hosts, or on loopback.

The two hosts are network namespaces with a veth pair between them, each pinned to half of the
cores. They lie in a user namespace, so making them needs no root, changes nothing in the machine's
own network, and leaves nothing behind once their processes have ended.
"""

import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

INTERFACE = "eth0"
SERVER_ADDRESS, CLIENT_ADDRESS = "10.0.0.1", "10.0.0.2"


class NoHostsError(Exception):
    pass


@dataclass(frozen=True)
class Host:
    address: str
    interface: str
    prefix: tuple[str, ...] = ()
    """Runs the command that follows it on this host, and keeps the process id."""


@dataclass(frozen=True)
class Network:
    server: Host
    client: Host


LOOPBACK = Network(Host("127.0.0.1", "lo"), Host("127.0.0.1", "lo"))


@contextmanager
def two_hosts() -> Iterator[Network]:
    cores = sorted(os.sched_getaffinity(0))
    half = len(cores) // 2
    if half == 0:
        raise NoHostsError("two hosts need two cores, and this process may use only one")
    with ExitStack() as stack:
        first = _hold(["unshare", "--user", "--map-root-user", "--net"], stack)
        second = _hold([*_enter(first), "unshare", "--net"], stack)
        veth = f"link add {INTERFACE} type veth peer name {INTERFACE} netns {second}"
        _run_ip(first, veth)
        yield Network(
            _configure(first, SERVER_ADDRESS, cores[:half]),
            _configure(second, CLIENT_ADDRESS, cores[half : 2 * half]),
        )


def _hold(unshare: list[str], stack: ExitStack) -> int:
    """Starts a process that keeps a new namespace alive until its input closes."""
    holder = stack.enter_context(
        subprocess.Popen(
            [*unshare, "sh", "-c", "echo; exec cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
    )
    assert holder.stdout is not None
    if not holder.stdout.readline():
        raise NoHostsError("cannot make a network namespace; run as root, or allow user namespaces")
    return holder.pid


def _enter(holder: int) -> list[str]:
    return ["nsenter", f"--target={holder}", "--user", "--net", "--preserve-credentials"]


def _run_ip(holder: int, arguments: str) -> None:
    if subprocess.run([*_enter(holder), "ip", *arguments.split()], check=False).returncode:
        raise NoHostsError(f"`ip {arguments}` failed; two hosts need iproute2 and the veth module")


def _configure(holder: int, address: str, cores: list[int]) -> Host:
    _run_ip(holder, f"address add {address}/24 dev {INTERFACE}")
    _run_ip(holder, f"link set {INTERFACE} up")
    _run_ip(holder, "link set lo up")
    pin = ["taskset", "--cpu-list", ",".join(map(str, cores))]
    return Host(address, INTERFACE, (*_enter(holder), *pin))
