"""One optimizer's place among the trainers of a job, and what its ranks must agree on."""

import itertools
import weakref
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import numpy as np
from torch import Tensor, distributed, nn

from psnode._errors import Invalid, Timeout
from psnode._group import GroupMember
from psnode.torch._dense import Dense
from psnode.torch._gradient import Gradient
from psnode.torch._rows import Rows

under_ddp: weakref.WeakKeyDictionary[nn.Module, weakref.ref[Any]] = weakref.WeakKeyDictionary()
"""For each module of psnode.torch that DistributedDataParallel wraps, the wrapper."""

active_ranks: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
"""For each wrapper under `join()`, the all-reduce that counted the ranks of its last pass."""

clock = itertools.count(1)
"""Orders the making and the steps of optimizers."""

_meetings: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()


class Trainer:
    """The servers average the ranks' row gradients, so a rank usually holds just its own share.

    Only when a program looks at a gradient, as clipping does, are the shares gathered and joined.
    Before the push each rank then keeps a slice of the joined rows, scaled so that the servers'
    average is the joined gradient.
    """

    def __init__(
        self, modules: list[nn.Module], tables: list[Rows], member: GroupMember | None, wait: float
    ) -> None:
        self.member = member
        self.local: Callable[[], object] = lambda: None
        """The optimizer of the local layers, if the same `step` covers it."""
        self.tables = tables
        self.steps = 0
        self.has_dense = any(isinstance(module, Dense) for module in modules)
        self._modules = [weakref.ref(module) for module in modules]
        self._wait = timedelta(seconds=wait)
        self.has_joined = False
        """Whether any table's gradient may be a joined one."""

    @property
    def in_sync(self) -> bool:
        return self.member is not None and self.member.mode == "sync"

    def ranks(self) -> Any:
        """The process group whose ranks train on one joined batch, or None for a lone trainer."""
        if not (distributed.is_available() and distributed.is_initialized()):
            return None
        if self.member is not None and self.member._left:
            return None
        group = self.ddp_ranks()
        world = distributed.group.WORLD
        if group is None and self.in_sync and world and self.member:
            group = world if self.member.size == world.size() > 1 else None
        return group

    def ddp_ranks(self) -> Any:
        wrapper = self._ddp()
        return None if wrapper is None else wrapper.process_group

    def _ddp(self) -> Any:
        for reference in self._modules if under_ddp else ():
            module = reference()
            wrapper = under_ddp[module]() if module is not None and module in under_ddp else None
            if wrapper is not None and wrapper.process_group.size() > 1:
                return wrapper
        return None

    def uneven_scale(self) -> np.float32:
        """Under `join()`, DDP divides by all ranks, and the servers by those that still push."""
        wrapper = self._ddp() if active_ranks and self.in_sync else None
        if wrapper is None or wrapper not in active_ranks:
            return np.float32(1)
        if not getattr(wrapper, "_divide_by_initial_world_size", True):
            return np.float32(1)
        (work := active_ranks[wrapper]).wait()
        active, ranks = int(work.result()[0]), wrapper.process_group.size()
        return np.float32(self.divisor(active) / self.divisor(ranks))

    def gather(self, own: Any) -> list[Any]:
        group = self.ranks()
        if group is None:
            return [own]
        self._meet(group)
        gathered = [None] * group.size()
        distributed.all_gather_object(gathered, own, group)
        return gathered

    def divisor(self, ranks: int) -> int:
        return 1 if self.member is not None and self.member._group.get("sum") else ranks

    def join_for_view(self) -> None:
        """PyTorch's clipping would mix the joined rows with this rank's own `Dense` gradients."""
        if self.has_dense and self.ddp_ranks() is None:
            raise Invalid(
                "without DDP, each rank has its own gradients for Dense modules, and only "
                "optimizer.clip_grad_norm_(max_norm) takes the norm of the joined batch's"
            )
        self.join()

    def join(self) -> None:
        """Every rank must call this. It joins all tables at once, since a rank may lack some."""
        self.part()
        own = {
            rows.table.name: rows.gradient.summed()
            for rows in self.tables
            if rows.gradient is not None and rows.gradient.computed
        }
        shares = self.gather(own)
        divisor = np.float32(self.divisor(len(shares)))
        for rows in self.tables:
            parts = [share[rows.table.name] for share in shares if rows.table.name in share]
            if rows.gradient is None:
                if not parts and not rows.trainable:
                    continue
                rows.gradient = Gradient(rows.dim, computed=False)
            rows.gradient.clear()
            for ids, values in parts:
                rows.gradient.add(ids, values / divisor)
            rows.gradient.joined = True
        self.has_joined = True

    def part(self) -> None:
        """Turns joined gradients back into shares, before a backward pass adds to them."""
        if self.has_joined:
            for rows in self.tables:
                if (gradient := rows.gradient) is not None and gradient.joined:
                    share = self.share_of(gradient)
                    gradient.clear()
                    for ids, values in share if gradient.computed else ():
                        gradient.add(ids, values)
            self.has_joined = False

    def share_of(self, gradient: Gradient) -> list[Any]:
        """What this rank pushes."""
        group = self.ranks() if gradient.joined else None
        if group is None:
            return gradient.parts()
        ids, values = gradient.summed()
        mine = slice(group.rank(), None, group.size())
        return [(ids[mine].copy(), values[mine] * np.float32(self.divisor(group.size())))]

    def share_overflow(self, found_inf: Tensor) -> None:
        found_inf.fill_(max(self.gather(float(found_inf))))

    def _meet(self, group: Any) -> None:
        """A collective that one rank entered alone would hang, or pair up with an unrelated one."""
        store = distributed.distributed_c10d._get_process_group_store(group)
        number = _meetings.get(group, 0)
        arrived, complete = f"psnode/{number}/arrived", f"psnode/{number}/complete"
        if store.add(arrived, 1) >= group.size():
            store.set(complete, "")
            store.delete_key(f"psnode/{number - 1}/arrived")
            store.delete_key(f"psnode/{number - 1}/complete")
        try:
            store.wait([complete], self._wait)
        except RuntimeError:
            store.add(arrived, -1)
            raise Timeout(
                "timed out waiting for the other ranks to join their tables' gradients. Clipping, "
                "a norm or GradScaler needs all ranks' rows, so every rank must do it: compute "
                "the norm on all ranks, and log it on one"
            ) from None
        _meetings[group] = number + 1
