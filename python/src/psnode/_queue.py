"""A group's queue of work."""

import time
from collections.abc import Callable
from typing import NamedTuple, Self

from psnode._cluster import backoff_seconds
from psnode._errors import Timeout
from psnode._lease import Lease
from psnode._wire import Json


class Split(NamedTuple):
    """One piece of the data in one epoch. Both count from 0."""

    epoch: int
    index: int  # type: ignore[assignment]  # hides tuple.index, which a split has no use for


class DataQueue:
    """One member's end of a queue: an iterator of splits. A dropped member's goes to another.

    Asking for a split reports the previous one as done. While only other members hold splits it
    waits, since they may yet be dropped. After a timeout it may be asked again.
    """

    def __init__(self, lease: Lease, description: Json, settle: Callable[[], None]) -> None:
        self._settle = settle
        self._lease = lease
        self._description = description
        self._held = -1

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Split:
        self._settle()  # a split is done only once its pushes are applied
        deadline = self._lease.cluster.deadline()
        rounds = 0
        while True:
            self._lease.check()
            taken = self._lease.call("queue.take", {**self._description, "done": self._held})
            self._held = taken.get("ticket", 0)
            if self._held >= 0:
                return Split(*divmod(self._held, self._description["splits"]))
            if taken.get("ended"):
                raise StopIteration
            if time.monotonic() >= deadline:
                raise Timeout(
                    "timed out waiting for other members to finish their splits of queue "
                    f"{self._description['queue']!r}"
                )
            rounds += 1
            time.sleep(backoff_seconds(rounds))
