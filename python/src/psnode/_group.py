"""One trainer's place in a group."""

import weakref
from concurrent.futures import Future
from types import TracebackType
from typing import Any, Literal, NoReturn, Self

from psnode import _checks as checks
from psnode import _wire as wire
from psnode._batch import Batch
from psnode._call import Call
from psnode._cluster import Cluster
from psnode._errors import Invalid
from psnode._exchange import Exchange, Seat
from psnode._lease import Lease
from psnode._queue import DataQueue
from psnode._waves import Wave, cut_step

Mode = Literal["async", "ssp", "sync"]


class GroupMember:
    """Made by `Client.join`, for use by one thread at a time in the process that joined.

    >>> with ps.join("job", mode="sync", size=4, rank=rank) as me:
    ...     while me.step < steps:
    ...         (rows,) = me.pull(psnode.Batch().pull(table, ids))
    ...         me.end_step(psnode.Batch().push(table, ids, gradients_of(rows)))

    The `with` block finishes the member when it ends normally, and closes it on an exception. The
    lease is renewed in the background. If it does run out, calls raise `Dropped`, and the trainer
    may join again.
    """

    def __init__(self, cluster: Cluster, joined: wire.Json, member: int) -> None:
        self._cluster = cluster
        self._group: wire.Json = joined["group"]
        self._rounds: dict[str, int] = joined.get("barriers", {})
        self._seat = Seat(self._group["id"], joined.get("rank", 0), member)
        self._lease = Lease(cluster, self._group, self._seat, joined.get("step", 0))
        self._ending: Future[list[Any]] | None = None
        self._left = False
        weakref.finalize(self, self._lease.stop)
        if self.mode == "sync":
            try:
                self._lease.step = self._catch_up()
            except BaseException:
                self.close()
                raise
        self._step = self._lease.step

    @property
    def name(self) -> str:
        return str(self._group["name"])

    @property
    def mode(self) -> Mode:
        mode: Mode = self._group["mode"]
        return mode

    @property
    def rank(self) -> int:
        return self._seat.rank

    @property
    def size(self) -> int:
        """The group's number of ranks, or 0 if it takes whoever comes."""
        return int(self._group.get("size", 0))

    @property
    def step(self) -> int:
        """The number of the current step. A member that joins late starts where the group is."""
        return self._step

    @property
    def discarded(self) -> int:
        """How many of this member's pushes were discarded, wholly or in part, as too stale."""
        return self._lease.discarded

    @property
    def dropped_ranks(self) -> list[int]:
        """The ranks that had been dropped, and not replaced, when this member last heard."""
        return list(self._lease.dropped_ranks)

    def _catch_up(self) -> int:
        """Shards differ by a step when a trainer died in mid-push."""
        deadline = self._cluster.deadline()
        shards = range(len(self._cluster.await_layout(deadline).routes))
        reads = Wave(wire.READ, 0, shards)
        Exchange(self._cluster, [reads], self._seat, deadline).run()
        collecting = [reads.applied[shard] for shard in shards]
        if self._group.get("strict"):
            return min(collecting)
        for step in range(min(collecting), max(collecting)):
            behind = [shard for shard in shards if collecting[shard] <= step]
            Exchange(self._cluster, cut_step([], step, behind), self._seat, deadline).run()
        return max(collecting)

    def pull(self, batch: Batch) -> list[Any]:
        """Runs a batch of pulls for the current step, as soon as the group's mode lets it start."""
        if batch._writings:
            raise Invalid("a member's writes go to end_step, not to pull")
        call = batch._prepare(self._cluster)
        if self.mode != "async":
            self._settle()
        return self._pull(call, self._step)

    def _pull(self, call: Call, step: int) -> list[Any]:
        self._await_turn(step)
        call.read(self._seat, step if self.mode == "sync" else 0)
        return call.results()

    def _pull_async(self, batch: Batch) -> Future[list[Any]]:
        call, step = batch._prepare(self._cluster), self._step
        return self._cluster.background.start(
            lambda: self._pull(call, step), self._cluster.deadline()
        )

    def end_step(self, batch: Batch | None = None) -> list[Any]:
        """Sends this step's pushes, if any, and moves on. The batch's pulls are for the next step.

        In a sync group this returns once every rank's pushes are applied, and after a timeout it
        may be called again with the same batch.
        """
        call = self._prepare_step(batch)
        self._settle()
        try:
            return self._end(call)
        finally:
            self._step = self._lease.step

    def end_step_async(self, batch: Batch | None = None) -> Future[list[Any]]:
        """Starts `end_step` and moves to the next step at once.

        The member's next call first waits for this one, and raises its error. Only a pull in an
        async group does not.
        """
        call = self._prepare_step(batch)
        self._settle()
        # Closing must not wait for a sync step: the other ranks may be waiting for this one to go.
        writes = self.mode != "sync" and batch is not None and bool(batch._writings)
        self._ending = self._cluster.background.start(
            lambda: self._end(call), self._cluster.deadline(), writes=writes
        )
        self._step += 1
        return self._ending

    def _prepare_step(self, batch: Batch | None) -> Call:
        batch = batch or Batch()
        if self.mode == "sync":
            if any(not writing.fits_step for writing in batch._writings):
                raise Invalid("a sync step takes pushes only; run other writes outside the group")
            if len({writing.table.name for writing in batch._writings}) < len(batch._writings):
                raise Invalid("a sync step takes one rate and step number for each table")
        return batch._prepare(self._cluster)

    def _end(self, call: Call) -> list[Any]:
        lease = self._lease
        self._await_turn(lease.step)
        may_pull = lease.slowest_step >= self._slowest_needed(lease.step + 1)
        if self.mode == "sync":
            if self._group.get("strict"):
                lease.report_tables(call.written_ids())
            call.end_step(self._seat, lease.step)
        else:
            call.write(self._seat, with_pulls=may_pull)
        lease.step += 1
        lease.discarded += call.discarded
        if self.mode == "ssp":
            lease.report_soon()
        return call.results() if may_pull or not call.has_pulls else self._pull(call, lease.step)

    def _slowest_needed(self, step: int) -> int:
        return step - int(self._group.get("staleness", 0)) if self.mode == "ssp" else -1

    def _await_turn(self, step: int) -> None:
        self._lease.check()
        self._lease.await_slowest(self._slowest_needed(step))

    def _settle(self) -> None:
        self._lease.check()
        if self._ending is not None:
            error = self._ending.exception()
            self._ending, self._step = None, self._lease.step
            if error is not None:
                raise error

    def barrier(self, name: str) -> None:
        """Waits until every rank that has not finished has called this with the same name."""
        request = {"name": checks.name("barrier", name), "round": self._rounds.get(name, 0)}
        self._settle()
        self._lease.await_others(
            f"at barrier {name!r}", lambda until: self._lease.call("group.barrier", request, until)
        )
        self._rounds[name] = self._rounds.get(name, 0) + 1

    def queue(self, name: str, source: str, splits: int, epochs: int = 1) -> DataQueue:
        """Opens the group's queue that hands out splits 0 to `splits - 1` in each epoch.

        `source` describes the data, so that members who disagree about it are refused.
        """
        description = {
            "queue": checks.name("queue", name),
            "source": str(source),
            "splits": checks.whole("splits", splits, 1, checks.MAX_INT),
            "epochs": checks.whole("epochs", epochs, 1, checks.MAX_INT),
        }
        return DataQueue(self._lease, description, self._settle)

    def finish(self) -> None:
        """Leaves the group with all work done. The others no longer wait for this rank."""
        if not self._left:
            self._settle()
            self._lease.finish()
            self._left = True

    def close(self) -> None:
        """Leaves as if dropped: its split goes to another; a strict group awaits a successor."""
        self._left = True
        self._lease.abandon()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            if kind is None:
                self.finish()
        finally:
            self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a group member stays in its process; join from the other process instead")
