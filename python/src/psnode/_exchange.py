"""Delivers parts to their shards' primaries, wherever those move, until each has a final answer."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent import futures
from functools import partial
from typing import NamedTuple

from psnode import _wire as wire
from psnode._background import run_aside
from psnode._cluster import Cluster, backoff_seconds, patience_after
from psnode._connection import Connection, Frame, wait
from psnode._errors import Denied, Error, ShardLost, Timeout
from psnode._failover import RetryBackoff
from psnode._layout import Route
from psnode._waves import Request, Wave

_FRAME_BYTES = 184 << 10
"""About this much goes in a frame, so that the server starts while the rest is sent, and the
client unpacks while the server answers the rest."""
_FRAME_WAVES = 2
"""Only one frame keeps a WRITE ahead of its READ. A sync step's pieces may take many."""
_OVERDUE_SECONDS = 0.1
"""From then on, the client listens for a new layout."""
_LOOK_SECONDS = 0.01
"""How often an overdue exchange looks at the layout."""
_DIAL_LOOK_SECONDS = 0.001
_GRACE_SECONDS = 1.0
"""Past the deadline, for the answer that names the ranks which a held part awaited."""
_REFUSED_STEP_SECONDS = 2.0
"""How long a sync step that one shard has refused goes on waiting at the others. The rank that
they await may have been refused there, and be waiting for this one at the shard that refused it."""


class Seat(NamedTuple):
    group: int
    rank: int
    member: int


NO_SEAT = Seat(0, 0, 0)


class _Flight:
    """One attempt at all the parts of some shards: one frame, or several for a single shard."""

    def __init__(self, address: str, shards: list[int], routes: Sequence[Route]) -> None:
        self.address = address
        self.shards = shards
        self.routes = routes
        self.unanswered_frames = 0


_Frames = dict[int, tuple[_Flight, Request]]
"""The unanswered frames of a link, by id."""


class Exchange:
    """Runs on the caller's thread. A shard is due, in flight, or settled.

    If one of a shard's parts is sent again all are, so a pull still follows its push.
    """

    def __init__(self, cluster: Cluster, waves: list[Wave], seat: Seat, deadline: float) -> None:
        self._cluster = cluster
        self._waves = waves
        self._seat = seat
        self._deadline = deadline
        self._started = time.monotonic()
        self._due: dict[int, str] = {}
        """Shards to be asked again, each with the address that was asked last."""
        self._resend_at: dict[str, float] = {}
        """By address: when its due shards are sent again, unless they move or await a dial."""
        self._dials: dict[str, futures.Future[Connection]] = {}
        self._link_failures: dict[str, int] = {}
        self._backoff: RetryBackoff | None = None
        self._routes = cluster.layout.routes
        self._in_flight: set[_Flight] = set()
        self._attempted: set[int] = set()
        self._problems: dict[int, Exception | None] = {}
        self._links: dict[str, Connection] = {}
        self._frames: dict[str, _Frames] = {}
        self._failure: Error | None = None

    def run(self, meanwhile: Callable[[], None] = lambda: None) -> None:
        """Raises the first refusal, but only when the other shards have settled too.

        It calls `meanwhile` once, when the servers have their first work.
        """
        self._cluster.refresh_if_stale(self._deadline)
        self._routes = self._cluster.layout.routes
        try:
            self._send(set[int]().union(*[wave.shards for wave in self._waves]))
            meanwhile()
            self._settle()
        finally:
            for dial in self._dials.values():
                dial.add_done_callback(self._keep_dialled)
            for address, connection in list(self._links.items()):
                if self._frames[address]:
                    self._abandon(address, None)
                else:
                    self._cluster.give_back(connection)
        if self._failure is not None:
            raise self._failure

    def _settle(self) -> None:
        overdue_at = self._started + _OVERDUE_SECONDS
        while self._due or self._in_flight:
            self._cluster.check_open()
            now = time.monotonic()
            held = self._seat.group and self._in_flight
            give_up_at = self._deadline + (_GRACE_SECONDS if held else 0)
            if now >= give_up_at:
                raise self._failure or self._timeout()
            troubled = now >= overdue_at or self._problems
            if troubled:
                self._cluster.watch_layout()
            pause = _LOOK_SECONDS if troubled else overdue_at - now
            if self._dials and now < overdue_at:
                pause = _DIAL_LOOK_SECONDS
            self._pump(min(pause, give_up_at - now))
            if (self._due or self._in_flight) and time.monotonic() < self._deadline:
                self._follow_layout()
                if self._due:
                    self._send_due()

    def _follow_layout(self) -> None:
        """A frozen server never closes its socket: only another node can say that it is out."""
        before, routes = self._routes, self._cluster.layout.routes
        if routes is before or self._cluster.shows_outdated_loss():
            return
        self._routes = routes
        moved = {
            flight.address
            for flight in self._in_flight
            if any(routes[shard] != flight.routes[shard] for shard in flight.shards)
        }
        for address in moved:
            self._abandon(address, ConnectionError("its shards moved"))
        self._resend(
            {
                shard
                for shard, address in self._due.items()
                if address in moved or routes[shard] != before[shard]
            }
        )

    def _send_due(self) -> None:
        for address in [address for address, dial in self._dials.items() if dial.done()]:
            try:
                self._links[address] = self._dials.pop(address).result()
                self._frames[address] = {}
                self._resend_at.pop(address, None)
            except (OSError, Denied, Timeout) as problem:
                self._fail(address, problem)
                if isinstance(problem, Denied):
                    self._cluster.refresh(self._deadline)
        now = time.monotonic()
        self._resend(
            {
                shard
                for shard, address in self._due.items()
                if address not in self._dials and self._resend_at.get(address, now) <= now
            }
        )

    def _resend(self, shards: set[int]) -> None:
        for shard in shards:
            del self._due[shard]
        self._send(shards)

    def _awaited(self) -> dict[int, str]:
        flying = {shard: flight.address for flight in self._in_flight for shard in flight.shards}
        return flying | self._due

    def _send(self, shards: set[int]) -> None:
        routes = self._routes
        by_address: dict[str | None, list[int]] = defaultdict(list)
        for shard in sorted(shards):
            by_address[routes[shard].address].append(shard)
        for address, its_shards in by_address.items():
            if address is None:
                self._failure = self._failure or ShardLost(
                    f"every copy of shard {its_shards[0]} is lost; restore a checkpoint"
                )
                continue
            if not self._link(address):
                self._due.update(dict.fromkeys(its_shards, address))
                continue
            flights = [_Flight(address, some, routes) for some in self._grouped(its_shards)]
            self._in_flight.update(flights)
            try:
                self._launch(address, flights)
            except OSError as problem:
                self._fail(address, problem)

    def _grouped(self, shards: list[int]) -> list[list[int]]:
        """Shards that share a frame. One whose parts need several frames is alone in them."""
        if len(self._waves) > _FRAME_WAVES:
            return [[shard] for shard in shards]
        total_bytes = len(shards) * sum([wave.part_bytes for wave in self._waves])
        frames = math.ceil(total_bytes / _FRAME_BYTES)
        count = min(math.ceil(len(shards) / frames), wire.MAX_PARTS // _FRAME_WAVES)
        return [shards[at : at + count] for at in range(0, len(shards), count)]

    def _link(self, address: str) -> bool:
        """Whether there is a link now. If not, a dial is under way, which holds up nothing else."""
        if address not in self._links and address not in self._dials:
            if connection := self._cluster.borrow_idle(address):
                self._links[address], self._frames[address] = connection, {}
            else:
                patience = patience_after(self._link_failures.get(address, 0))
                self._dials[address] = run_aside(partial(self._cluster.borrow, address, patience))
        return address in self._links

    def _keep_dialled(self, dial: futures.Future[Connection]) -> None:
        if dial.exception() is None:
            self._cluster.give_back(dial.result())

    def _launch(self, address: str, flights: list[_Flight]) -> None:
        connection, frames, cluster = self._links[address], self._frames[address], self._cluster
        now, floor = time.monotonic(), cluster.numbers.floor()
        wait_millis = _millis(self._deadline - now)
        for flight in flights:
            resent = not self._attempted.isdisjoint(flight.shards)
            self._attempted.update(flight.shards)
            for at in range(0, len(self._waves), _FRAME_WAVES):
                request = Request(self._waves[at : at + _FRAME_WAVES], flight.shards, flight.routes)
                if not request.parts:
                    continue
                header = wire.ROWS_HEADER.pack(
                    cluster.version,
                    cluster.numbers.client_id,
                    floor,
                    len(request.parts),
                    _millis(now - self._started) if resent else 0,
                    *self._seat,
                    wait_millis,
                )
                chunks, size = [header, *request.chunks], len(header) + request.size
                frames[connection.queue(wire.ROWS, chunks, size)] = flight, request
                flight.unanswered_frames += 1
                if not connection.has_open_batch:
                    connection.flush()
        connection.flush()

    def _pump(self, seconds: float) -> None:
        if not self._links:
            time.sleep(max(seconds, 0))
            return
        for connection in wait(self._links.values(), seconds):
            frames = self._frames[connection.address]
            try:
                connection.flush()
                while frame := connection.receive():
                    self._on_frame(frame, frames)
                    if not frames:
                        break
            except OSError as problem:
                self._fail(connection.address, problem)

    def _on_frame(self, frame: Frame, frames: _Frames) -> None:
        if frame.type == wire.ERROR and (frame.id == 0 or frame.id in frames):
            raise wire.error_in(frame.body)
        if frame.id not in frames:
            return  # the late answer to a ping
        (flight, request), body = frames[frame.id], frame.body
        data_at = wire.REPLY_HEADER.size + wire.STATUS.size * len(request.parts)
        message_at = data_at + request.reply_bytes()
        if frame.type != wire.ROWS_REPLY or len(body) < message_at:
            raise ConnectionError("its reply does not fit the request")
        del frames[frame.id]
        self._cluster.saw_version(wire.REPLY_HEADER.unpack_from(body)[0])
        refusals: dict[int, Error] = {}
        statuses = wire.STATUS.iter_unpack(body[wire.REPLY_HEADER.size : data_at])
        for (wave, shard), (code, flags, length, value) in zip(
            request.parts, statuses, strict=True
        ):
            if code:
                message = str(body[message_at : message_at + length], "utf-8", "replace")
                refusals.setdefault(shard, wire.error_of(code, message))
                _weigh_doubt(wave, shard, code)
            else:
                wave.applied[shard] = value
                if flags & wire.DISCARDED:
                    wave.discarded = True
                if flags & wire.OVERFLOWED:
                    wave.overflows[shard] = str(body[message_at : message_at + length], "utf-8")
            message_at += length
        if flight not in self._in_flight:
            return  # another of its frames was refused, so these rows may be out of date
        request.fill(body, data_at)
        flight.unanswered_frames -= 1
        if refusals or not flight.unanswered_frames:
            self._in_flight.remove(flight)
        for shard, error in refusals.items():
            if isinstance(error, Timeout):
                self._due[shard], self._problems[shard] = flight.address, error
                self._backoff = self._backoff or RetryBackoff()
                self._resend_at[flight.address] = time.monotonic() + self._backoff.pause_seconds()
            else:
                self._failure = self._failure or error
                if any(wave.kind == wire.STEP for wave in self._waves):
                    self._deadline = min(self._deadline, time.monotonic() + _REFUSED_STEP_SECONDS)

    def _fail(self, address: str, problem: Exception) -> None:
        self._cluster.distrust(address)
        self._abandon(address, problem)
        failures = self._link_failures[address] = self._link_failures.get(address, 0) + 1
        self._resend_at[address] = time.monotonic() + backoff_seconds(failures)

    def _abandon(self, address: str, problem: Exception | None) -> None:
        """Closes the link. What it left unanswered may or may not have been applied."""
        if connection := self._links.pop(address, None):
            connection.close()
        for _, request in self._frames.pop(address, {}).values():
            for wave, shard in request.parts:
                wave.in_doubt.add(shard)
        for flight in [flight for flight in self._in_flight if flight.address == address]:
            self._in_flight.remove(flight)
            self._due.update(dict.fromkeys(flight.shards, address))
        for shard, asked in self._due.items():
            if asked == address:
                self._problems[shard] = problem

    def _timeout(self) -> Error:
        shards: dict[str, list[int]] = {}
        for shard, address in sorted(self._awaited().items()):
            problem = self._problems.get(shard)
            if isinstance(problem, Denied):
                return problem
            shards.setdefault(f"{address}: {problem or 'it did not answer'}", []).append(shard)
        reasons = [f"shards {numbers} on {reason}" for reason, numbers in shards.items()]
        more = f"; and {len(reasons) - 3} more" if len(reasons) > 3 else ""
        return Timeout(f"timed out waiting for {'; '.join(reasons[:3])}{more}")


def _weigh_doubt(wave: Wave, shard: int, code: int) -> None:
    if code in (wire.Code.WAITING, wire.Code.TOO_OLD) or code >= wire.Code.FAILED:
        wave.in_doubt.add(shard)
    elif code == wire.Code.INVALID or (code == wire.Code.FULL and wave.kind != wire.STEP):
        # A shard gives a repeat its first answer. A node with no room for a step asks no shard.
        wave.in_doubt.discard(shard)


def _millis(seconds: float) -> int:
    return min(max(int(seconds * 1000) + 1, 1), 0x7FFFFFFF)
