"""One socket to one node. The thread that holds it does its reading and writing."""

import select
import socket
import ssl
import time
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from psnode import _wire as wire
from psnode._errors import Denied
from psnode._settings import Settings, split_address

_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
_MAX_GATHERED_CHUNKS = 1024  # IOV_MAX on Linux, macOS and the BSDs
_AHEAD_BYTES = 8 << 10
"""Read past a frame's known end, so that one system call takes several short frames."""
_BATCH_BYTES = 96 << 10
"""Frames share a system call up to this size. A server that sees them together can spread them."""
_PING = wire.call_body("ping", {})


class Frame(NamedTuple):
    type: int
    id: int
    body: memoryview
    """Valid until the connection's next `receive`."""


class Connection:
    """Never blocks, except in `dial` and `ask`. A fault of the link is an `OSError`."""

    def __init__(self, address: str, link: socket.socket) -> None:
        link.setblocking(False)
        self.address = address
        self.socket = link
        self._gathers = hasattr(link, "sendmsg") and not isinstance(link, ssl.SSLSocket)
        self._last_id = 0
        self._queued: deque[tuple[list[wire.Bytes], int]] = deque()
        self._unsent = memoryview(b"")
        self._inbox = memoryview(bytearray(_AHEAD_BYTES))
        self._read_at = 0
        self._received = 0

    @classmethod
    def dial(cls, address: str, settings: Settings, seconds: float) -> "Connection":
        host, _ = split_address(address)
        link = _connect(address, settings, seconds)
        try:
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if tls := settings.credentials.tls():
                link = tls.wrap_socket(link, server_hostname=host)
        except ssl.SSLCertVerificationError as cause:
            raise Denied(
                f"the certificate of {address} is not trusted ({cause.verify_message}); "
                "check tls_ca, and that the certificate names this host"
            ) from None
        except (ssl.SSLError, ConnectionError) as cause:
            link.close()
            raise ConnectionError(
                f"the TLS handshake failed ({cause}); if it runs without TLS, leave out tls_ca"
            ) from None
        except BaseException:
            link.close()
            raise
        return cls(address, link)

    @property
    def sending(self) -> bool:
        return bool(self._unsent or self._queued)

    @property
    def has_open_batch(self) -> bool:
        """Whether the next frame would join the last, unless they are flushed apart."""
        return bool(self._queued) and self._queued[-1][1] < _BATCH_BYTES

    def queue(self, frame_type: int, chunks: list[wire.Bytes], size: int) -> int:
        """Queues a frame whose body is `chunks`, `size` bytes in all, and returns its id."""
        self._last_id += 1
        header = wire.FRAME.pack(wire.FRAME.size + size, wire.VERSION, frame_type, self._last_id)
        batch, batch_bytes = self._queued.pop() if self.has_open_batch else ([], 0)
        batch.append(header)
        batch += chunks
        self._queued.append((batch, batch_bytes + wire.FRAME.size + size))
        return self._last_id

    def flush(self) -> None:
        try:
            while self._unsent or self._queued:
                if self._unsent:
                    self._unsent = self._unsent[self.socket.send(self._unsent) :]
                else:
                    self._start_batch()
        except _WOULD_BLOCK:
            pass

    def _start_batch(self) -> None:
        """Joins the chunks only where the kernel does not take them all at once."""
        chunks, size = self._queued[0]
        gather = self._gathers and len(chunks) <= _MAX_GATHERED_CHUNKS
        sent = self.socket.sendmsg(chunks) if gather else 0
        self._queued.popleft()
        if sent < size:
            self._unsent = memoryview(b"".join(chunks))[sent:]

    def receive(self) -> Frame | None:
        """The next frame, or None once the socket has nothing more for now."""
        while True:
            at, length = self._read_at, wire.FRAME.size
            if self._received - at >= length:
                length, version, frame_type, frame_id = wire.FRAME.unpack_from(self._inbox, at)
                if version != wire.VERSION or not wire.FRAME.size <= length <= wire.MAX_REPLY_BYTES:
                    raise ConnectionError("it does not speak ps-node's protocol")
                if self._received - at >= length:
                    self._read_at = end = at + length
                    return Frame(frame_type, frame_id, self._inbox[at + wire.FRAME.size : end])
            if at or length > len(self._inbox):
                self._make_room(length)
            try:
                count = self.socket.recv_into(self._inbox[self._received : length + _AHEAD_BYTES])
            except _WOULD_BLOCK:
                return None
            if count == 0:
                raise ConnectionError("it closed the connection")
            self._received += count

    def _make_room(self, length: int) -> None:
        """Moves what has come of the next frame to the start of an inbox that can hold it all."""
        begun = self._inbox[self._read_at : self._received]
        if length > len(self._inbox):
            self._inbox = memoryview(bytearray(length + length // 4))
        self._read_at, self._received = 0, len(begun)
        self._inbox[: len(begun)] = begun

    def ask(self, frame_type: int, body: bytes, patience: float, deadline: float) -> wire.Json:
        """Sends a HELLO or CALL and waits. Pings tell a long call from a frozen node."""
        asked = self.queue(frame_type, [body], len(body))
        self.flush()
        heard = time.monotonic()
        may_ping = frame_type == wire.CALL
        while True:
            now = time.monotonic()
            if now >= min(heard + patience, deadline):
                raise TimeoutError("it did not answer")
            if may_ping and now >= heard + patience / 3:
                self.queue(wire.CALL, [_PING], len(_PING))
                may_ping = False
            wait([self], min(heard + (patience / 3 if may_ping else patience), deadline) - now)
            self.flush()
            while frame := self.receive():
                if frame.type == wire.ERROR and frame.id in (asked, 0):
                    raise wire.error_in(frame.body)
                if frame.id == asked:
                    return wire.parse_json(frame.body)
                heard, may_ping = time.monotonic(), frame_type == wire.CALL

    def close(self) -> None:
        self.socket.close()


def _connect(address: str, settings: Settings, seconds: float) -> socket.socket:
    """Tries every address of the name, since "localhost" may list ::1 before 127.0.0.1."""
    host, port = split_address(address)
    failure = OSError("the name has no address")
    for *_, (ip, *_) in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM):
        settings.credentials.require_safe(address, str(ip))
        try:
            return socket.create_connection((str(ip), port), seconds)
        except OSError as cause:
            failure = cause
    raise failure


def wait(connections: Iterable[Connection], seconds: float) -> list[Connection]:
    """Sleeps until some of the connections can go on, and returns those."""
    # This runs for every frame, and the selectors module would cost more than the wait itself.
    by_descriptor = {connection.socket.fileno(): connection for connection in connections}
    seconds = max(seconds, 0)
    if not hasattr(select, "poll"):  # Windows and eventlet, whose select takes any descriptor
        sending = [number for number, connection in by_descriptor.items() if connection.sending]
        readable, writable, _ = select.select(list(by_descriptor), sending, [], seconds)
        return [by_descriptor[number] for number in {*readable, *writable}]
    poll = select.poll()
    for number, connection in by_descriptor.items():
        poll.register(number, select.POLLIN | (select.POLLOUT if connection.sending else 0))
    return [by_descriptor[number] for number, _ in poll.poll(seconds * 1000)]
