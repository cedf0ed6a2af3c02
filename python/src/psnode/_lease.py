"""Keeps a member's seat, from a thread of its own, however long the trainer computes."""

import contextlib
import os
import threading
import time
from collections.abc import Callable

from psnode._cluster import PATIENCE_SECONDS, Cluster
from psnode._errors import Closed, Dropped, Error, NotFound, Timeout
from psnode._exchange import Seat
from psnode._wire import Json

_BEATS_PER_LEASE = 5
_LEAVING_SECONDS = 2.0


class Lease:
    """What the coordinator knows of one member, and what it last said of the others."""

    def __init__(self, cluster: Cluster, group: Json, seat: Seat, step: int) -> None:
        self.cluster = cluster
        self.seat = seat
        self.step = step
        self.discarded = 0
        self.slowest_step = -1
        self.dropped_ranks: list[int] = []
        self.ended: Error | None = None
        self._group: str = group["name"]
        self._beat_seconds = group["lease_millis"] / 1000 / _BEATS_PER_LEASE
        self._reported_tables: set[int] = set()
        self._process = os.getpid()
        self._wake = threading.Event()
        threading.Thread(target=self._keep, name="psnode-lease", daemon=True).start()

    def check(self) -> None:
        if os.getpid() != self._process:
            raise Closed(f"the seat in group {self._group!r} belongs to the process that joined")
        if self.ended is not None:
            raise type(self.ended)(str(self.ended))

    def call(self, method: str, request: Json, deadline: float | None = None) -> Json:
        # A frozen node must be passed over well within the lease.
        patience = min(PATIENCE_SECONDS, self._beat_seconds) if method == "group.beat" else None
        try:
            return self.cluster.call(
                method,
                {"seat": self.seat._asdict(), **request},
                deadline,
                patience=patience or PATIENCE_SECONDS,
            )
        except Dropped as error:
            self.ended = self.ended or Dropped(str(error))
            raise

    def report_tables(self, ids: set[int]) -> None:
        """A strict group that loses all its members resumes for as long as its tables are there."""
        if not ids <= self._reported_tables:
            progress = {"step": self.step, "discarded": self.discarded, "tables": sorted(ids)}
            self._heard(self.call("group.beat", progress))
            self._reported_tables |= ids

    def report_soon(self) -> None:
        self._wake.set()

    def await_slowest(self, step: int) -> None:
        if self.slowest_step < step:
            self.await_others(f"to reach step {step}", lambda until: self._beat(step, until))

    def await_others(self, what: str, ask: Callable[[float], Json]) -> None:
        """The coordinator holds each question for up to a second."""
        deadline = self.cluster.deadline()
        while awaited := self._heard(ask(deadline + PATIENCE_SECONDS)):
            self.check()
            if time.monotonic() >= deadline:
                raise Timeout(
                    f"timed out waiting for ranks {awaited} of group {self._group!r} {what}"
                )

    def _beat(self, await_step: int, deadline: float) -> Json:
        progress = {"step": self.step, "discarded": self.discarded, "await_step": await_step}
        return self.call("group.beat", progress, deadline)

    def _heard(self, progress: Json) -> list[int]:
        self.slowest_step = max(self.slowest_step, progress.get("slowest_step", 0))
        self.dropped_ranks = progress.get("dropped", [])
        awaited: list[int] = progress.get("awaited", [])
        return awaited

    def _keep(self) -> None:
        while True:
            self._wake.wait(self._beat_seconds)
            self._wake.clear()
            if self.ended is not None:
                return
            try:
                self._heard(self._beat(0, self.cluster.deadline(self._beat_seconds * 5)))
            except (Dropped, Closed, NotFound) as error:
                self.ended = self.ended or type(error)(str(error))
                return
            except Error:
                pass  # The coordinator is moving. It alone judges whether the lease ran out.

    def stop(self) -> None:
        """Sends nothing, so it is safe in a finalizer. The lease then runs out."""
        if os.getpid() == self._process:
            self.ended = self.ended or Closed(f"this member has left group {self._group!r}")
            self._wake.set()

    def finish(self) -> None:
        self.check()
        self.call("group.leave", {"step": self.step, "finished": True})
        self.ended = None  # a beat that crossed the leave may have been told that it is dropped
        self.stop()

    def abandon(self) -> None:
        if self.ended is None and os.getpid() == self._process:
            self.stop()
            with contextlib.suppress(Error):  # the lease runs out by itself
                request = {"step": self.step, "finished": False}
                self.call("group.leave", request, self.cluster.deadline(_LEAVING_SECONDS))
