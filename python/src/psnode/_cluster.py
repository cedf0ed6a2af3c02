"""A client's view of the cluster: its connections, the layout, and calls to any node."""

import atexit
import math
import os
import random
import threading
import time
import weakref
from collections.abc import Callable, Iterable
from concurrent import futures
from functools import partial
from typing import Any, Self

from psnode import _handshake as handshake
from psnode import _wire as wire
from psnode._background import CLOSING_SECONDS, MAX_OPEN_CALLS, Background, run_aside
from psnode._connection import Connection
from psnode._errors import Closed, Denied, Error, Outcome, Timeout
from psnode._failover import LayoutWatch, RetryBackoff
from psnode._layout import LAYOUT_REQUEST, Layout
from psnode._settings import Settings
from psnode._write_numbers import WriteNumbers

PATIENCE_SECONDS = 2.0
_MAX_PATIENCE_SECONDS = 10.0
_POLL_PATIENCE_SECONDS = 1.5
_HEARD_SECONDS = 0.5
"""A node that has answered within this time is taken to be alive."""
_PROBE_WAIT_SECONDS = 0.02
_MAX_IDLE_PER_NODE = MAX_OPEN_CALLS + 4
_PING = wire.call_body("ping", {})
# It leaves the user's seeded generator alone, and differs after a fork.
_jitter = random.SystemRandom()


class Cluster:
    """Thread-safe. A call borrows connections for itself, so no thread hands work to another."""

    def __init__(self, settings: Settings, cluster_id: str | None = None) -> None:
        self.settings = settings
        self.cluster_id = cluster_id
        self.layout = Layout()
        self.version = 0
        """The highest version seen in any answer."""
        self.restores = 0
        """Counts this client's restores and renames. A handle that is behind reopens its table."""
        self.restored_at: dict[str, int] = {}
        """For each table that this client has restored, the count of `restores` that it made."""
        self.closed = False
        self.on_close: Callable[[], object] = lambda: None
        self.background = Background(_await_open_calls)
        self._watch = LayoutWatch()
        self._watching = threading.Lock()
        self._heard_at: dict[str, float] = {}
        self._idle: dict[str, list[Connection]] = {}
        self._failed_at: dict[str, float] = {}
        self._every: weakref.WeakSet[Connection] = weakref.WeakSet()
        self._lock = threading.Lock()
        self.numbers = WriteNumbers()
        weakref.finalize(self, _close_idle, self._idle)
        _clusters.add(self)
        # Registered last, it runs before the finalizers, which stop a local server.
        atexit.unregister(_await_open_calls)
        atexit.register(_await_open_calls)

    def __reduce__(self) -> tuple[Any, ...]:
        known = {"layout": self.layout, "version": self.version, "restores": self.restores}
        return Cluster, (self.settings, self.cluster_id), known | {"restored_at": self.restored_at}

    def __deepcopy__(self, memo: object) -> Self:
        return self  # copies of a model share its connection

    def after_fork(self) -> None:
        """The parent goes on using the sockets and the id, and may have held the locks."""
        for connection in list(self._every):
            connection.close()
        self._idle.clear()
        self._lock = threading.Lock()
        self.numbers = WriteNumbers()
        self.background = Background(_await_open_calls)
        self._watch = LayoutWatch()
        self._watching = threading.Lock()

    def close(self) -> None:
        with self._lock:
            self.closed = True
            _close_idle(self._idle)
        self.on_close()

    def check_open(self) -> None:
        if self.closed:
            raise Closed("the client is closed")

    def deadline(self, seconds: float | None = None) -> float:
        return time.monotonic() + (self.settings.timeout if seconds is None else seconds)

    def note_restore(self, tables: Iterable[str]) -> None:
        """This client's handles of these tables follow the restore with no error."""
        with self._lock:
            self.restored_at |= dict.fromkeys(tables, self.restores + 1)
            self.restores += 1

    def saw_version(self, version: int) -> None:
        if version > self.version:
            with self._lock:
                self.version = max(self.version, version)

    def borrow_idle(self, address: str) -> Connection | None:
        with self._lock:
            self.check_open()
            idle = self._idle.get(address)
            return idle.pop() if idle else None

    def borrow(self, address: str, patience: float) -> Connection:
        if idle := self.borrow_idle(address):
            return idle
        connection, theirs = handshake.dial(address, self.settings, self.cluster_id, patience)
        with self._lock:
            self._every.add(connection)
            self.cluster_id = self.cluster_id or theirs
        if theirs != self.cluster_id:
            connection.close()
            raise Denied(
                f"{address} now belongs to another cluster, "
                "which has none of this client's tables; connect again"
            )
        return connection

    def give_back(self, connection: Connection) -> None:
        with self._lock:
            idle = self._idle.setdefault(connection.address, [])
            if self.closed or connection.sending or len(idle) >= _MAX_IDLE_PER_NODE:
                connection.close()
            else:
                idle.append(connection)

    def distrust(self, address: str) -> None:
        """Asks this node last from now on. Its other connections are likely dead too."""
        with self._lock:
            self._failed_at[address] = time.monotonic()
            self._heard_at.pop(address, None)
            for connection in self._idle.pop(address, ()):
                connection.close()

    def _candidates(self) -> list[str]:
        addresses = dict.fromkeys(self.settings.seeds + self.layout.nodes)
        replica = self._working_replica()
        return sorted(addresses, key=lambda one: (one != replica, self._failed_at.get(one, 0.0)))

    def _working_replica(self) -> str | None:
        """Calls go where rows go: another replica may not have a table that this one has opened."""
        layout = self.layout
        address = layout.routes[0].address if layout.of_replica and layout.routes else None
        return address if address in self._heard_at else None

    def _ask(self, address: str, body: bytes, patience: float, deadline: float) -> wire.Json:
        patience = max(min(patience, deadline - time.monotonic()), 0.001)
        try:
            connection = self.borrow(address, patience)
            try:
                answer = connection.ask(wire.CALL, body, patience, deadline)
            except Error:
                self.give_back(connection)
                raise
            except BaseException:
                connection.close()
                raise
        except Timeout:  # it said to retry, so it is alive, but another node may do better
            self._heard_at[address] = self._failed_at[address] = time.monotonic()
            raise
        except (OSError, Denied):
            self.distrust(address)
            raise
        self.give_back(connection)
        self._heard_at[address] = time.monotonic()
        self.saw_version(answer.get("version", 0))
        if answer.get("replica"):
            answer["nodes"] = [address]  # as it was dialled, which may be through a load balancer
        return answer

    def call(
        self,
        method: str,
        request: wire.Json,
        deadline: float | None = None,
        *,
        writes: bool = False,
        patience: float = PATIENCE_SECONDS,
    ) -> wire.Json:
        """Asks one node after another until one gives a final answer."""
        body = wire.call_body(method, request)
        deadline = self.deadline() if deadline is None else deadline
        problems: dict[str, Exception] = {}
        probes: dict[str, futures.Future[wire.Json]] = {}
        backoff, rounds = RetryBackoff(), 0
        while True:
            for address in self._candidates():
                if problems and time.monotonic() >= deadline:
                    break
                try:
                    if not problems or self._is_alive(address, probes, patience, deadline):
                        return self._ask(address, body, patience, deadline)
                except (OSError, Denied, Timeout) as problem:
                    # An attempt that the deadline cuts short says less than earlier ones.
                    if time.monotonic() < deadline or address not in problems:
                        problems[address] = problem
                        if isinstance(problem, TimeoutError):
                            patience = patience_after(1, patience)
                        elif isinstance(problem, Timeout):
                            break  # the next node would most likely say the same
            if time.monotonic() >= deadline:
                raise _timeout(method, problems, writes)
            if problems.keys() >= set(self._candidates()):
                _raise_if_denied(problems)
            rounds += 1
            hopeful = probes or any(isinstance(one, Timeout) for one in problems.values())
            pause = backoff.pause_seconds() if hopeful else backoff_seconds(rounds)
            time.sleep(max(min(pause, deadline - time.monotonic()), 0))

    def _is_alive(
        self,
        address: str,
        probes: dict[str, futures.Future[wire.Json]],
        patience: float,
        deadline: float,
    ) -> bool:
        """A call that has failed once moves only to a node that answers, never to a frozen one.

        Raises what a finished ping raised. One that is still open stays in `probes`.
        """
        if address not in probes:
            if time.monotonic() - self._heard_at.get(address, -math.inf) < _HEARD_SECONDS:
                return True
            probes[address] = run_aside(partial(self._ask, address, _PING, patience, deadline))
            futures.wait([probes[address]], _PROBE_WAIT_SECONDS)
        if not probes[address].done():
            return False
        probes.pop(address).result()
        return True

    def _adopt(self, answer: wire.Json) -> None:
        layout = Layout.parse(answer)
        with self._lock:
            if self._working_replica() is not None:
                return
            if not self.layout.routes or (layout.routes and layout.version >= self.layout.version):
                self.layout = layout

    def await_layout(self, deadline: float) -> Layout:
        """The layout, once shards are placed."""
        rounds = 0
        while not self.layout.routes:
            if rounds:
                time.sleep(backoff_seconds(rounds))
                if time.monotonic() + 0.05 >= deadline:
                    raise Timeout(f"timed out waiting for the cluster: {self.layout.waiting_for}")
            self._adopt(self.call("layout", {}, deadline))
            rounds += 1
        return self.layout

    def shows_outdated_loss(self) -> bool:
        """The node that gave the layout may not have heard of this client's own restore yet."""
        layout = self.layout
        return layout.has_lost_shards and layout.version < self.version

    def refresh_if_stale(self, deadline: float) -> None:
        """A lost shard may have been restored since, and no answer would ever say so."""
        if self.layout.has_lost_shards:
            self.refresh(deadline)
            backoff = RetryBackoff()
            while self.shows_outdated_loss():
                if time.monotonic() >= deadline:
                    raise Timeout("timed out waiting for a current layout", Outcome.NOT_APPLIED)
                time.sleep(backoff.pause_seconds())
                self.refresh(deadline)
        elif self.version > self.layout.version:
            self.watch_layout()

    def watch_layout(self) -> None:
        """Makes sure that a newer layout is awaited in the background. Call it again and again."""
        if self._watching.acquire(blocking=False):
            try:
                # A node that said `retry` a moment ago is asked last for calls, but it is alive.
                addresses = sorted(self._candidates(), key=lambda one: one not in self._heard_at)
                self._watch.keep_open(addresses, self.layout.version, self._poll_layout)
            finally:
                self._watching.release()

    def _poll_layout(self, address: str) -> None:
        body = wire.call_body("layout", {"await_version": self.layout.version + 1})
        deadline = self.deadline(_MAX_PATIENCE_SECONDS)
        self._adopt(self._ask(address, body, _POLL_PATIENCE_SECONDS, deadline))

    def refresh(self, deadline: float) -> None:
        """Fetches the layout from one node. Raises `Denied` if none lets this client in."""
        addresses = self._candidates()
        healthy = sum(self._failed_at.get(one, 0.0) < time.monotonic() - 10 for one in addresses)
        addresses[:healthy] = _jitter.sample(addresses[:healthy], healthy)
        problems: dict[str, Exception] = {}
        for address in addresses:
            if time.monotonic() >= deadline:
                return
            try:
                self._adopt(self._ask(address, LAYOUT_REQUEST, PATIENCE_SECONDS, deadline))
                return
            except (OSError, Denied, Timeout) as problem:
                problems[address] = problem
        _raise_if_denied(problems)


def backoff_seconds(failures: int) -> float:
    return min(0.005 * 2.0 ** min(failures, 10), 0.5) * _jitter.uniform(0.5, 1)


def patience_after(failures: int, first: float = PATIENCE_SECONDS) -> float:
    """Grows, so that a node that is slow but alive is reached in the end."""
    return min(first + 0.5 * failures, _MAX_PATIENCE_SECONDS)


def _raise_if_denied(problems: dict[str, Exception]) -> None:
    """One node's refusal is final only when no other node lets this client in."""
    if not any(isinstance(problem, Timeout) for problem in problems.values()):
        for problem in problems.values():
            if isinstance(problem, Denied):
                raise problem


def _timeout(method: str, problems: dict[str, Exception], writes: bool) -> Error:
    reasons = "; ".join(f"{address}: {problem}" for address, problem in problems.items())
    awaited = "a ps-node server" if method == "layout" else method
    outcome = Outcome.UNKNOWN if writes else Outcome.NOT_APPLIED
    return Timeout(f"timed out waiting for {awaited} ({reasons})", outcome)


def _close_idle(idle: dict[str, list[Connection]]) -> None:
    for connections in idle.values():
        for connection in connections:
            connection.close()
    idle.clear()


def _after_fork() -> None:
    for cluster in list(_clusters):
        cluster.after_fork()


def _await_open_calls() -> None:
    """A script that skips `close` keeps its last pushes."""
    deadline = time.monotonic() + CLOSING_SECONDS
    for cluster in list(_clusters):
        if not cluster.closed:
            cluster.background.close(deadline)


_clusters: weakref.WeakSet[Cluster] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
