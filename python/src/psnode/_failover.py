"""How a client learns of a failover at once, without storming a cluster that is down."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from psnode._background import run_aside

_SHORT_PAUSE_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 0.64
_FAILOVER_SECONDS = 3.0
_QUIET_SECONDS = 2.0
"""A refusal that comes this long after the last pause has a new cause."""
_POLL_PAUSE_SECONDS = 0.2
"""After a poll that brought no news. Servers of the first release answer at once."""


class RetryBackoff:
    """The pauses after `retry`: short for as long as a failover takes, and then growing."""

    def __init__(self) -> None:
        self._since = self._until = -math.inf

    def pause_seconds(self) -> float:
        now = time.monotonic()
        if now - self._until > _QUIET_SECONDS:
            self._since = now
        growing = (now - self._since - _FAILOVER_SECONDS) / 2
        pause = max(_SHORT_PAUSE_SECONDS, min(growing, _LONGEST_PAUSE_SECONDS))
        self._until = now + pause
        return pause


class _Poll(NamedTuple):
    version: int
    started: float
    ended: Future[None]


class LayoutWatch:
    """Long polls for the next layout, kept open while a call is overdue or was told to retry.

    There are two, because one node may be frozen or cut off. The first is at the node that takes
    this client's control calls, so that these avoid it if it is the cause. The second goes round
    the others. Both may wait for one machine that is cut off, such as at an address that it once
    had, so the node that answered last is asked again besides. Not thread-safe.
    """

    def __init__(self) -> None:
        self._polls: dict[str, _Poll] = {}
        """The last poll of each node, the oldest first."""
        self._open: list[str] = []
        self._answering: str | None = None

    def keep_open(self, addresses: list[str], version: int, ask: Callable[[str], None]) -> None:
        """`addresses` come in the order of trust, and `version` is that of the client's layout."""
        now = time.monotonic()
        for one in self._open:
            if self._polls[one].ended.done() and not self._has_failed(one):
                self._answering = one
        self._open = [one for one in self._open if not self._is_over(one, version, now)]
        self._polls = {
            one: poll for one, poll in self._polls.items() if one in addresses or one in self._open
        }
        never_asked = [one for one in addresses if one not in self._polls]
        for address in [addresses[0], *never_asked, *self._polls]:
            others = sum(one != self._answering for one in self._open)
            has_place = others < 2 or address == self._answering
            if has_place and self._may_ask(address, version, now):
                self._polls.pop(address, None)
                self._polls[address] = _Poll(version, now, run_aside(partial(ask, address)))
                self._open.append(address)

    def _is_over(self, address: str, version: int, now: float) -> bool:
        """A poll that failed frees its place at once, so that a dead node costs nothing."""
        return self._has_failed(address) or self._may_ask(address, version, now)

    def _has_failed(self, address: str) -> bool:
        ended = self._polls[address].ended
        return ended.done() and ended.exception() is not None

    def _may_ask(self, address: str, version: int, now: float) -> bool:
        last = self._polls.get(address)
        if last is None:
            return True
        if not last.ended.done():
            return False
        if last.ended.exception() is not None:
            return now - last.started >= _LONGEST_PAUSE_SECONDS
        return version > last.version or now - last.started >= _POLL_PAUSE_SECONDS
