"""The threads behind asynchronous calls. None exists until the first such call."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from psnode._errors import Closed, Timeout

_T = TypeVar("_T")
_THREADS = 8
_MAX_OPEN_CALLS = 64
_CLOSING_SECONDS = 5


class Background:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_THREADS, "psnode-call")
        self._changed = threading.Condition()
        self._open: set[Future[Any]] = set()

    def start(self, call: Callable[[], _T], deadline: float) -> Future[_T]:
        with self._changed:
            while len(self._open) >= _MAX_OPEN_CALLS:
                if not self._changed.wait(deadline - time.monotonic()):
                    raise Timeout("timed out waiting for earlier asynchronous calls to end")
            try:
                future = self._threads.submit(call)
            except RuntimeError:
                raise Closed("the client is closed") from None
            self._open.add(future)
        future.add_done_callback(self._ended)
        return future

    def _ended(self, future: Future[Any]) -> None:
        with self._changed:
            self._open.discard(future)
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._threads.shutdown(wait=False)
            still_open = list(self._open)
        wait(still_open, _CLOSING_SECONDS)
