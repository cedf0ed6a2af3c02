"""A scripted node on loopback, for faults that a real server cannot be made to show on cue."""

import contextlib
import json
import socket
import struct
import threading
from typing import NamedTuple

from psnode import _spec

HANG_UP = object()
FREEZE = object()


class SeenPart(NamedTuple):
    client: int
    floor: int
    age: int
    shard: int
    kind: int
    epoch: int
    number: int
    sections: bytes


def parts_of(frame):
    client, floor, count, age = struct.unpack_from("<QQII", frame, 24)
    at, parts = 72, []
    for _ in range(count):
        length, shard, kind, _, epoch, _, number = struct.unpack_from("<IHBBIIQ", frame, at)
        sections = frame[at + 24 : at + length]
        parts.append(SeenPart(client, floor, age, shard, kind, epoch, number, sections))
        at += length
    return parts


def statuses(codes):
    """The body of a reply to writes."""
    messages = [f"code {code}".encode() if code else b"" for code in codes]
    each = [struct.pack("<HHIQ", c, 0, len(m), 0) for c, m in zip(codes, messages, strict=True)]
    return struct.pack("<QI4x", 1, len(codes)) + b"".join(each + messages)


class FakeNode:
    """`on_rows` maps a frame to the body of its reply, to HANG_UP, or to FREEZE."""

    def __init__(self, shards=2, dim=2):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.cluster_id = "one"
        self.layout = {
            "version": 1,
            "nodes": [self.address],
            "shards": [{"epoch": 1, "primary": 0}] * shards,
        }
        self.on_rows = lambda frame: statuses([0] * len(parts_of(frame)))
        self.frames = []
        self.layouts_asked = 0
        self.frozen = False
        self._table = _spec.to_wire(_spec.default_spec("t", dim, ()), 1)
        self._links = []
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def parts(self):
        return [part for frame in self.frames for part in parts_of(frame)]

    def hang_up(self):
        for link in self._links:
            with contextlib.suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)

    def close(self):
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.hang_up()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                link, _ = self._listener.accept()
                self._links.append(link)
                threading.Thread(target=self._serve, args=(link,), daemon=True).start()

    def _serve(self, link):
        with contextlib.suppress(OSError), link, link.makefile("rb") as stream:
            while len(header := stream.read(16)) == 16:
                length, _, kind, frame_id = struct.unpack("<IBB2xQ", header)
                frame = header + stream.read(length - 16)
                body = FREEZE if self.frozen else self._answer(kind, frame)
                if body is HANG_UP:
                    return
                if body is FREEZE:
                    self.frozen = True
                else:
                    reply_kind = 6 if kind == 5 else 3
                    link.sendall(
                        struct.pack("<IBB2xQ", 16 + len(body), 1, reply_kind, frame_id) + body
                    )

    def _answer(self, kind, frame):
        if kind == 5:
            self.frames.append(frame)
            return self.on_rows(frame)
        if kind == 1:
            return json.dumps({"cluster_id": self.cluster_id}).encode()
        self.layouts_asked += frame[17:].startswith(b"layout")
        answers = {b"ping": {}, b"layout": self.layout, b"table.open": {"table": self._table}}
        return json.dumps(answers[frame[17 : 17 + frame[16]]]).encode()
