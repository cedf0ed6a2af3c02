"""Numbers a process's writes, so that a shard knows a repeat."""

import secrets
import threading
import time

from psnode import _wire as wire
from psnode._errors import Timeout


class WriteNumbers:
    """The identity of one process's writes, by which shards apply each exactly once."""

    def __init__(self) -> None:
        self.client_id = secrets.randbits(64) or 1
        self._lock = threading.RLock()  # a signal handler may push
        self._changed = threading.Condition(self._lock)
        self._next = 0
        self._open: set[int] = set()

    def floor(self) -> int:
        with self._lock:
            return min(self._open) if self._open else self._next

    def take(self, deadline: float) -> int:
        with self._lock:
            while self._open and self._next - min(self._open) >= wire.MAX_OPEN_WRITES:
                if not self._changed.wait(deadline - time.monotonic()):
                    raise Timeout("timed out waiting for an earlier write of this client")
            self._open.add(self._next)
            self._next += 1
            return self._next - 1

    def release(self, number: int) -> None:
        with self._lock:
            self._open.discard(number)
            self._changed.notify_all()
