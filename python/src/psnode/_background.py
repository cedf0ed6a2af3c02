"""The threads behind asynchronous calls."""

import functools
import logging
import multiprocessing.util
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from psnode._errors import Closed, Timeout

_T = TypeVar("_T")
MAX_OPEN_CALLS = 16
CLOSING_SECONDS = 5
_log = logging.getLogger("psnode")


def run_aside(work: Callable[[], _T]) -> Future[_T]:
    """Runs something that a frozen node could hold up, such as a dial, in a daemon thread."""
    future: Future[_T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    try:
        threading.Thread(target=run, name="psnode-io", daemon=True).start()
    except RuntimeError:  # Python 3.12 starts no thread for an atexit handler
        run()
    return future


@functools.cache
def _run_when_child_ends(_pid: int, action: Callable[[], None]) -> None:
    """A forked child of `multiprocessing` skips `atexit`, and inherits none of these finalizers."""
    if multiprocessing.parent_process() is not None:
        multiprocessing.util.Finalize(None, action, exitpriority=0)


class Background:
    """A daemon thread for each open call.

    A pool would not do: Python joins its threads at exit however long they wait for a server, and
    a sync step that is queued behind other ranks' steps never starts.
    """

    def __init__(self, await_open_calls: Callable[[], None]) -> None:
        self._await_open_calls = await_open_calls
        self._changed = threading.Condition()
        self._open = 0
        self._open_writes = 0
        self._closed = False

    def start(self, call: Callable[[], _T], deadline: float, *, writes: bool = False) -> Future[_T]:
        """`close` waits for a call that `writes` until it ends, so it must time out by itself."""
        future: Future[_T] = Future()
        future.set_running_or_notify_cancel()
        _run_when_child_ends(os.getpid(), self._await_open_calls)
        with self._changed:
            if not self._changed.wait_for(
                lambda: self._open < MAX_OPEN_CALLS, deadline - time.monotonic()
            ):
                raise Timeout("timed out waiting for earlier asynchronous calls to end")
            if self._closed:
                raise Closed("the client is closed")
            arguments = call, future, writes
            threading.Thread(None, self._run, "psnode-call", arguments, daemon=True).start()
            self._open += 1
            self._open_writes += writes
        return future

    def _run(self, call: Callable[[], _T], future: Future[_T], writes: bool) -> None:
        try:
            try:
                result = call()
            except Exception as error:
                if writes and self._closed:  # a program that is ending may never read the future
                    _log.warning("psnode: a write failed while its client was closing: %s", error)
                raise
            finally:  # first, so that a callback may start the next call
                with self._changed:
                    self._open -= 1
                    self._open_writes -= writes
                    self._changed.notify_all()
        except BaseException as error:
            future.set_exception(error)
        else:
            future.set_result(result)

    def close(self, deadline: float) -> None:
        """Refuses new calls. Waits for open writes to end, and for others until the deadline."""
        with self._changed:
            self._closed = True
            self._changed.wait_for(lambda: not self._open, deadline - time.monotonic())
            if self._open_writes:
                _log.warning("psnode: closing waits for open writes (%d)", self._open_writes)
                self._changed.wait_for(lambda: not self._open_writes)
            if self._open:
                _log.warning("psnode: closing gives up open pulls or sync steps (%d)", self._open)
