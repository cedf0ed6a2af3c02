"""Delivers parts to their shards' primaries, wherever those move, until each has a final answer."""

import time
from collections import defaultdict
from typing import NamedTuple

from psnode import _wire as wire
from psnode._cluster import Cluster, Route, backoff_seconds, patience_after
from psnode._connection import Connection, Frame, wait
from psnode._errors import Denied, Error, ShardLost, Timeout
from psnode._parts import Part

_FRAME_BYTES = 144 << 10
"""A frame is sent once it is this full, so that the server starts while the rest is written."""
_STALL_SECONDS = 1.0
_GRACE_SECONDS = 1.0
"""Past the deadline, for the answer that names the ranks which a held part awaited."""


class Seat(NamedTuple):
    group: int
    rank: int
    member: int


NO_SEAT = Seat(0, 0, 0)


class _Delivery:
    """One shard's parts. If one is sent again all are, so a pull still follows its push."""

    attempts = 0
    unanswered = 0
    route = Route(0, None)
    problem: Exception | None = None

    def __init__(self, shard: int, parts: list[Part]) -> None:
        self.shard = shard
        self.parts = parts


_Sent = tuple[_Delivery, int, Part]
"""A part in a frame, with the attempt that it belongs to."""


class Exchange:
    """Runs on the caller's thread. A delivery is due, in flight, or settled."""

    def __init__(
        self, cluster: Cluster, parts: dict[int, list[Part]], seat: Seat, deadline: float
    ) -> None:
        self._cluster = cluster
        self._seat = seat
        self._deadline = deadline
        self._started = time.monotonic()
        self._due = [_Delivery(shard, pieces) for shard, pieces in parts.items()]
        self._in_flight: set[_Delivery] = set()
        self._links: dict[str, Connection] = {}
        self._frames: dict[str, dict[int, list[_Sent]]] = {}
        self._rounds = 0
        self._failure: Error | None = None

    def run(self) -> None:
        """Raises the first refusal, but only when the other shards have settled too."""
        self._cluster.refresh_if_stale(self._deadline)
        try:
            self._send_due()
            self._settle()
        finally:
            for address, connection in list(self._links.items()):
                if self._frames[address]:
                    self._abandon(address, None)
                else:
                    self._cluster.give_back(connection)
        if self._failure is not None:
            raise self._failure

    def _settle(self) -> None:
        look_at = self._started + _STALL_SECONDS
        resend_at = None
        while self._due or self._in_flight:
            self._cluster.check_open()
            now = time.monotonic()
            held = self._seat.group and self._in_flight
            give_up_at = self._deadline + (_GRACE_SECONDS if held else 0)
            if now >= give_up_at:
                raise self._failure or self._timeout()
            if self._due and resend_at is None:
                resend_at = now + backoff_seconds(self._rounds)
            wake_at = min(look_at, resend_at or look_at)
            self._pump(min(wake_at, give_up_at) - now)
            if (self._due or self._in_flight) and wake_at <= time.monotonic() < self._deadline:
                self._follow_layout()
                self._send_due()
                look_at, resend_at = time.monotonic() + _STALL_SECONDS, None
            elif time.monotonic() >= self._deadline:
                look_at = resend_at = give_up_at

    def _follow_layout(self) -> None:
        """A frozen server never closes its socket: only another node can say that it is out."""
        awaited = [*self._in_flight, *self._due]
        self._cluster.refresh(self._deadline, frozenset(d.route.address or "" for d in awaited))
        self._pump(0)
        routes = self._cluster.layout.routes
        moved = {d.route.address for d in self._in_flight if routes[d.shard] != d.route}
        for address in moved:
            assert address is not None
            self._abandon(address, ConnectionError("its shards moved"))

    def _send_due(self) -> None:
        if not self._due:
            return
        routes = self._cluster.layout.routes
        by_address: dict[str, list[_Delivery]] = defaultdict(list)
        for delivery in self._due:
            delivery.route = route = routes[delivery.shard]
            if route.address is not None:
                by_address[route.address].append(delivery)
            else:
                self._failure = self._failure or ShardLost(
                    f"every copy of shard {delivery.shard} is lost; restore a checkpoint"
                )
        self._due = []
        for address, deliveries in by_address.items():
            self._in_flight.update(deliveries)
            try:
                self._send(address, deliveries)
            except (OSError, Denied, Timeout) as problem:
                self._fail(address, problem)
        self._rounds += 1

    def _send(self, address: str, deliveries: list[_Delivery]) -> None:
        if address not in self._links:
            patience = min(patience_after(self._rounds), self._deadline - time.monotonic())
            self._links[address] = self._cluster.borrow(address, max(patience, 0.001))
            self._frames[address] = {}
        frame: list[_Sent] = []
        size = 0
        for delivery in deliveries:
            delivery.attempts += 1
            delivery.unanswered = len(delivery.parts)
            for part in delivery.parts:
                frame.append((delivery, delivery.attempts, part))
                size += part.size + part.reply_size
                # Only one frame keeps a WRITE ahead of the READ that follows it.
                if (size >= _FRAME_BYTES or len(frame) >= wire.MAX_PARTS - 1) and (
                    part.kind != wire.WRITE or part is delivery.parts[-1]
                ):
                    self._send_frame(address, frame)
                    frame, size = [], 0
        if frame:
            self._send_frame(address, frame)

    def _send_frame(self, address: str, frame: list[_Sent]) -> None:
        now = time.monotonic()
        numbers = self._cluster.numbers
        resent = self._rounds and any(attempt > 1 for _, attempt, _ in frame)
        header = wire.ROWS_HEADER.pack(
            self._cluster.version,
            numbers.client_id,
            numbers.floor(),
            len(frame),
            _millis(now - self._started) if resent else 0,
            *self._seat,
            _millis(self._deadline - now),
        )
        chunks: list[wire.Bytes] = [header]
        size = len(header)
        for delivery, _, part in frame:
            shard, epoch = delivery.shard, delivery.route.epoch
            chunks.append(
                wire.PART.pack(
                    part.size, shard, part.kind, part.flags, epoch, part.piece, part.number
                )
            )
            chunks += part.chunks
            size += part.size
        connection = self._links[address]
        self._frames[address][connection.queue(wire.ROWS, chunks, size)] = frame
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

    def _on_frame(self, frame: Frame, frames: dict[int, list[_Sent]]) -> None:
        if frame.type == wire.ERROR and (frame.id == 0 or frame.id in frames):
            raise wire.error_in(frame.body)
        if frame.id not in frames:
            return  # the late answer to a ping
        sent, body = frames[frame.id], frame.body
        data_at = wire.REPLY_HEADER.size + wire.STATUS.size * len(sent)
        message_at = data_at + sum([part.reply_size for _, _, part in sent])
        if frame.type != wire.ROWS_REPLY or len(body) < message_at:
            raise ConnectionError("its reply does not fit the request")
        del frames[frame.id]
        self._cluster.saw_version(wire.REPLY_HEADER.unpack_from(body)[0])
        statuses = wire.STATUS.iter_unpack(body[wire.REPLY_HEADER.size : data_at])
        for (delivery, attempt, part), (code, flags, length, value) in zip(
            sent, statuses, strict=True
        ):
            current = attempt == delivery.attempts and delivery in self._in_flight
            if code:
                message = str(body[message_at : message_at + length], "utf-8", "replace")
                self._on_refusal(delivery, part, code, message, current)
            elif current:
                if part.sinks:
                    part.fill(body, data_at)
                part.value, part.discarded = value, flags & wire.DISCARDED != 0
                part.applied, part.in_doubt = True, False
                delivery.unanswered -= 1
                if not delivery.unanswered:
                    self._in_flight.remove(delivery)
            else:
                part.applied = True
            data_at += part.reply_size
            message_at += length

    def _on_refusal(
        self, delivery: _Delivery, part: Part, code: int, message: str, current: bool
    ) -> None:
        if code in (wire.Code.WAITING, wire.Code.TOO_OLD) or code >= wire.Code.FAILED:
            part.in_doubt = True
        elif code == wire.Code.INVALID or (code == wire.Code.FULL and part.kind != wire.STEP):
            # A shard gives a repeat its first answer. A node with no room for a step asks no shard.
            part.in_doubt = False
        if not current:
            return
        self._in_flight.remove(delivery)
        error = wire.error_of(code, message)
        if isinstance(error, Timeout):
            delivery.problem = error
            self._due.append(delivery)
        else:
            self._failure = self._failure or error

    def _fail(self, address: str, problem: Exception) -> None:
        self._cluster.distrust(address)
        self._abandon(address, problem)

    def _abandon(self, address: str, problem: Exception | None) -> None:
        """Closes the link. What it left unanswered may or may not have been applied."""
        if connection := self._links.pop(address, None):
            connection.close()
        for frame in self._frames.pop(address, {}).values():
            for _, _, part in frame:
                part.in_doubt = True
        for delivery in [d for d in self._in_flight if d.route.address == address]:
            self._in_flight.remove(delivery)
            # The last dial is cut short by the deadline, and says less than earlier ones.
            if delivery.problem is None or time.monotonic() < self._deadline:
                delivery.problem = problem
            self._due.append(delivery)

    def _timeout(self) -> Error:
        shards: dict[str, list[int]] = {}
        awaited = sorted([*self._in_flight, *self._due], key=lambda delivery: delivery.shard)
        for delivery in awaited:
            if isinstance(delivery.problem, Denied):
                return delivery.problem
            reason = f"{delivery.route.address}: {delivery.problem or 'it did not answer'}"
            shards.setdefault(reason, []).append(delivery.shard)
        reasons = [f"shards {numbers} on {reason}" for reason, numbers in shards.items()]
        more = f"; and {len(reasons) - 3} more" if len(reasons) > 3 else ""
        return Timeout(f"timed out waiting for {'; '.join(reasons[:3])}{more}")


def _millis(seconds: float) -> int:
    return min(max(int(seconds * 1000) + 1, 1), 0x7FFFFFFF)
