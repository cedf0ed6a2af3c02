"""The optimizer whose step is a push."""

import weakref
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, overload

import numpy as np
import torch
from torch import Tensor, nn

from psnode._batch import Batch
from psnode._errors import Error, Invalid, NotFound, Outcome, Overflow
from psnode._group import GroupMember
from psnode._handle import Handle
from psnode._keys import Floats
from psnode.torch import _integration as integration
from psnode.torch import _marks as marks
from psnode.torch._dense import Dense
from psnode.torch._gradient import as_floats
from psnode.torch._groups import Group, GroupList, LocalState, catch_up
from psnode.torch._lookup import Lookup, tie
from psnode.torch._rows import Rows
from psnode.torch._trainer import Trainer, clock


class Optimizer(torch.optim.Optimizer):
    """Trains every table and `Dense` module of `model`. The update rules are the tables' own.

    It has one parameter group for each, with its `name` and `lr`, so schedulers work on it.

    Args:
        local: The optimizer of the layers that stay in this process. Its groups are listed after
            the tables', and `step`, `zero_grad` and `state_dict` cover it.
        member: Makes each `step` a step of this member's group.
    """

    def __init__(
        self,
        model: nn.Module,
        local: torch.optim.Optimizer | None = None,
        *,
        member: GroupMember | None = None,
    ) -> None:
        if not isinstance(model, nn.Module):
            raise Invalid("psnode.torch.Optimizer takes the model itself, not its parameters")
        self._local = local
        self._member = member
        self._lookups = [module for module in model.modules() if isinstance(module, Lookup)]
        self._dense = [one for one in model.modules() if isinstance(one, Dense) and one._tensors]
        self._buffered = [
            one for one in model.modules() if isinstance(one, Dense) and one._buffer_tensors
        ]
        handles: list[Handle] = [lookup.table for lookup in self._lookups]
        handles += [tensor for dense in self._dense for tensor in dense._tensors.values()]
        self._check(handles)
        self._cluster = handles[0]._cluster
        self._tables = tie(self._lookups)
        self._catalog_version, catalog = self._read_catalog()
        if missing := [handle.name for handle in handles if handle.name not in catalog]:
            raise NotFound(f"{missing[0]!r} has been dropped or renamed")
        self._row_groups = [
            Group(name, [one for one in handles if one.name == name], [rows.anchor], catalog)
            for rows in self._tables
            for name in [rows.table.name]
        ]
        self._dense_groups = [
            Group(dense.name, list(tensors), list(parameters), catalog)
            for dense in self._dense
            for tensors, parameters in [zip(*dense._pairs(), strict=True)]
        ]
        self._groups = self._row_groups + self._dense_groups
        integration.check_rates(local, {one.name: one.settings["lr"] for one in self._row_groups})
        self._made = 0
        super().__init__([{"params": []}], {"lr": self.param_groups[-1].get("lr")})
        self._made = next(clock)
        modules: list[nn.Module] = [*self._lookups, *self._dense]
        self._trainer = Trainer(modules, self._tables, member, self._cluster.settings.timeout / 2)
        if local is not None:
            self._trainer.local = weakref.ref(local)
        for lookup in self._lookups:
            lookup._rows.trainer = self._trainer
        integration.check_states_first(model)
        if member and self._trainer.in_sync:
            for dense in dict.fromkeys([*self._dense, *self._buffered]):
                dense._train_in(member)
        if self._dense:
            pulls = self._with_dense_pulls(Batch())
            self._take(member.pull(pulls) if member else pulls.run())

    def _check(self, handles: list[Handle]) -> None:
        if not handles:
            raise Invalid("the model has no module of psnode.torch, so there is nothing to push")
        if len({handle._cluster for handle in handles}) > 1:
            raise Invalid("the model's tables must all come from one client")
        if isinstance(self._local, torch.optim.LBFGS):
            raise Invalid(
                "LBFGS needs all parameters as one vector, which tables cannot be part of: "
                "use another local optimizer, or freeze the tables and use LBFGS alone"
            )
        local = {id(parameter) for parameter in self._local_parameters()}
        for dense in self._dense:
            if any(id(parameter) in local for _, parameter in dense._pairs()):
                raise Invalid(
                    f"the servers train {dense.name!r}: leave its parameters out of the local "
                    "optimizer"
                )

    def _local_parameters(self) -> list[Tensor]:
        groups = self._local.param_groups if self._local else []
        return [parameter for group in groups for parameter in group["params"]]

    @property
    def param_groups(self) -> list[dict[str, Any]]:
        # Listed anew each time, because loading a state gives the local optimizer new groups.
        local = self._local.param_groups if self._local else []
        return GroupList([group.settings for group in self._groups] + local)

    @param_groups.setter
    def param_groups(self, groups: list[dict[str, Any]]) -> None:
        if self._made and list(map(id, groups)) != list(map(id, self.param_groups)):
            GroupList().refuse()

    @property
    def state(self) -> Any:
        stateful = [group.name for group in self._groups if group.has_state]
        return LocalState(self._local.state if self._local else {}, stateful)

    @state.setter
    def state(self, state: Any) -> None:
        if self._made:
            kept = dict(state)
            self.state.clear()
            self.state.update(kept)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        if not self._made:
            return
        parameters = param_group["params"]
        parameters = [parameters] if isinstance(parameters, Tensor) else list(parameters)
        own = {id(rows.anchor): at for at, rows in enumerate(self._tables)}
        if any(id(one) not in own for one in integration.anchors_in(parameters)):
            raise Invalid("to train another table, make a new optimizer over the model with it")
        if self._local is None and any(id(one) not in own for one in parameters):
            raise Invalid("parameters that stay in this process need a local optimizer")
        for parameter in parameters:  # a table that has been thawed has its group already
            if id(parameter) in own:
                settings = self._row_groups[own[id(parameter)]].settings
                settings.update(param_group, params=settings["params"], name=settings["name"])
        others = [one for one in parameters if id(one) not in own]
        if self._local is not None and others:
            self._local.add_param_group({**param_group, "params": others})

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def zero_grad(self, set_to_none: bool = True) -> None:
        for rows in self._tables:
            rows.clear(set_to_none)
            rows.stepped_without.clear()
        for dense in self._dense:
            for _, parameter in dense._pairs():
                if parameter.grad is not None:
                    parameter.grad = None if set_to_none else parameter.grad.detach().zero_()
        if self._local is not None:
            self._local.zero_grad(set_to_none)

    @overload
    def step(self, closure: None = None) -> None: ...

    @overload
    def step(self, closure: Callable[[], float]) -> float: ...

    def step(self, closure: Callable[[], float] | None = None) -> float | None:
        """Pushes what `backward` has gathered, in one round trip, then steps the local layers."""
        with torch.enable_grad():
            loss = None if closure is None else closure()
        if self._local is not None and integration.has_step_hooks(self._local):
            integration.step_with_push(self._local, self._push)
            return loss
        self._push()
        if self._local is not None:
            self._local.step()
        return loss

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def _push(self) -> None:
        self._follow_catalog()
        tables = [
            (group, rows)
            for group, rows in zip(self._row_groups, self._tables, strict=True)
            if rows.gradient is not None and rows.gradient.computed
        ]
        pushed = [group for group, _ in tables]
        for group, dense in zip(self._dense_groups, self._dense, strict=True):
            dense._check_step({id(parameter) for parameter in self._local_parameters()})
            if any(parameter.grad is not None for _, parameter in dense._pairs()):
                pushed.append(group)
        self._check_step(pushed, tables)
        catch_up(pushed, self._trainer)
        batch = Batch()
        scale = self._trainer.uneven_scale()
        for group, rows in tables:
            self._push_rows(batch, group, rows, scale)
        self._push_dense(batch)
        try:
            self._take(self._send(batch))
        except Overflow:
            # The step is applied, except to the rows that the error names.
            self._count_step(pushed, tables)
            raise
        self._count_step(pushed, tables)

    def _count_step(self, pushed: list[Group], tables: list[tuple[Group, Rows]]) -> None:
        now = next(clock)
        for _, rows in tables:
            rows.stepped, rows.stepper = True, (self._made, now)
            rows.stepped_without.clear()
        for group in pushed:
            group.settings["step"] += 1
        if self._member is not None and self._member.size > 1 and self._trainer.in_sync:
            for group in set(self._groups).difference(pushed):
                group.count_is_stale = True  # another rank may have looked the table up
        self._trainer.steps += 1

    def _check_step(self, pushed: list[Group], tables: list[tuple[Group, Rows]]) -> None:
        if pushed and self._member is None and self._trainer.ddp_ranks() is not None:
            raise Invalid(
                "under DistributedDataParallel each rank would take a step of its own on the "
                "tables. For one step on the joined batch, give psnode.torch.Optimizer "
                "member=ps.join(name, mode='sync', size=world_size, rank=rank)"
            )
        if absorbed := [rows.table.name for rows in self._tables if rows.absorbed_by]:
            raise Invalid(
                f"a later psnode.torch.Optimizer has tied the modules on table {absorbed[0]!r} to "
                "one weight, which this one does not have: use one optimizer, or make this anew"
            )
        for group in self._groups:
            group.check_parameters()
        for group in pushed:
            group.check_settings()
        for group, rows in tables:
            stepper, when = rows.stepper
            if group.has_state and stepper != self._made and when > self._made:
                raise Invalid(
                    f"another psnode.torch.Optimizer has stepped table {group.name!r} since this "
                    "one was made, and a table has only one optimizer state. Use one optimizer, "
                    "and requires_grad_ to choose what a step trains"
                )
        for _, rows in tables:
            if rows.pin is not None:
                rows.take_over()

    def _push_rows(self, batch: Batch, group: Group, rows: Rows, scale: np.float32) -> None:
        assert rows.gradient is not None
        rate, step = group.rate_and_step(group.name)
        rows.trainer = self._trainer
        parts = [part for part in self._trainer.share_of(rows.gradient) if len(part[0])]
        for ids, values in parts:
            batch.push(
                rows.table, ids, values if scale == 1 else values * scale, lr=rate, step=step
            )
        if not parts and step is not None:
            batch._count_step(rows.table, rate, step)  # as SparseAdam counts an empty gradient

    def _push_dense(self, batch: Batch) -> None:
        for group, dense in zip(self._dense_groups, self._dense, strict=True):
            for tensor, parameter in dense._pairs():
                if parameter.grad is not None:
                    gradient = as_floats(parameter.grad.to_dense()).reshape(tensor.shape)
                    rate, step = group.rate_and_step(tensor.name)
                    batch.push(tensor, gradient, lr=rate, step=step)

    def _send(self, batch: Batch) -> list[Floats]:
        member, in_sync = self._member, self._trainer.in_sync
        # As under DDP, the buffers of a sync step are those of the lowest rank. They are part of
        # the step, so that a rank's replacement finds them as they were before it.
        stores, strict = True, False
        if member and in_sync:
            strict = bool(member._group.get("strict"))
            absent = () if strict else member.dropped_ranks
            stores = set(range(member.rank)) <= set(absent)
        stored = [dense._store_buffers(batch) if stores else {} for dense in self._buffered]
        # In a strict group every rank takes them too, since a replacement can start from no others.
        takers = self._buffered if strict else []
        for dense in takers:
            dense._buffer_pulls(batch)
        self._with_dense_pulls(batch)
        try:
            pulled = member.end_step(batch) if member else batch.run()
        except Error as error:
            # Only a sync step that has not ended is safe to send again.
            if error.outcome is not Outcome.NOT_APPLIED and (
                isinstance(error, Overflow) or not in_sync
            ):
                self.zero_grad()
            raise
        for dense, values in zip(self._buffered, stored, strict=True):
            dense._known.update(values)
        for dense in takers:
            dense._take_buffers(pulled[: len(dense._buffer_tensors)])
            pulled = pulled[len(dense._buffer_tensors) :]
        return pulled

    def _read_catalog(self) -> tuple[int, dict[str, Any]]:
        version = self._cluster.version
        answer = self._cluster.call("table.list", {})
        version = max(version, answer.get("version", 0))
        return version, {table["name"]: table for table in answer["tables"]}

    def _follow_catalog(self) -> None:
        """Every reply tells the cluster's version, which an `alter` or a restore raises."""
        if self._cluster.version > self._catalog_version:
            version, catalog = self._read_catalog()
            for group in self._groups:
                group.follow(catalog)
            self._catalog_version = version

    def _with_dense_pulls(self, batch: Batch) -> Batch:
        for dense in self._dense:
            dense._pulls(batch)
        return batch

    def _take(self, values: list[Floats]) -> None:
        for dense in self._dense:
            dense._take(values[: len(dense._tensors)])
            values = values[len(dense._tensors) :]

    def clip_grad_norm_(self, max_norm: float, norm_type: float = 2.0) -> Tensor:
        """`torch.nn.utils.clip_grad_norm_` over all that this optimizer trains.

        Under `torch.distributed`, every rank must call it: it takes the norm of the joined batch's
        gradient, also for `Dense` modules, so that all scale alike.
        """
        if self._tables and self._trainer.ranks() is not None:
            self._trainer.join()
        local = [one.grad for one in self._local_parameters() if one.grad is not None]
        views = [
            view.detach() for rows in self._tables if (view := rows.view_gradient()) is not None
        ]
        parts = [one.coalesce().values() if one.is_sparse else one for one in local]
        parts += [*views, *self._joined_dense_gradients()]
        norms = [torch.linalg.vector_norm(part, norm_type).cpu() for part in parts if part.numel()]
        total: Tensor = torch.linalg.vector_norm(torch.stack(norms or [torch.zeros(())]), norm_type)
        scale = float((max_norm / (total + 1e-6)).clamp(max=1.0))
        with torch.no_grad():
            for group in self.param_groups:
                for parameter in group["params"]:
                    if parameter.grad is not None:
                        parameter.grad.mul_(scale)
        return total

    def _joined_dense_gradients(self) -> Iterator[Tensor]:
        own = {
            tensor.name: as_floats(parameter.grad.to_dense())
            for dense in self._dense
            for tensor, parameter in dense._pairs()
            if parameter.grad is not None
        }
        ranks = self._trainer.gather(own) if self._dense else []
        for name in sorted({name for rank in ranks for name in rank}):
            summed = np.sum([rank[name] for rank in ranks if name in rank], axis=0)
            yield torch.as_tensor(summed) / self._trainer.divisor(len(ranks))

    def state_dict(self) -> dict[str, Any]:
        """Rates, step counts and the local optimizer's state, with marks for the servers' state."""
        for hook in self._optimizer_state_dict_pre_hooks.values():
            hook(self)
        # A program may still want its local optimizer's state once the client is closed.
        stateful = [one for group in self._groups if group.has_state for one in group.handles]
        stateful = [] if self._cluster.closed else stateful
        with marks.one_status():
            taken = {handle.name: marks.take(handle).as_tensor() for handle in stateful}
        state = {
            "version": 1,
            "param_groups": [{**group.settings, "params": []} for group in self._groups],
            "local": self._local.state_dict() if self._local else None,
            "marks": taken,
        }
        for post_hook in self._optimizer_state_dict_post_hooks.values():
            state = post_hook(self, state) or state
        return state

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Tables that the state does not name start afresh, so a model may gain a feature."""
        for hook in self._optimizer_load_state_dict_pre_hooks.values():
            state_dict = hook(self, dict(state_dict)) or state_dict
        if state_dict.get("version") != 1:
            raise Invalid("this is not the state of a psnode.torch.Optimizer of this release")
        saved = {group["name"]: group for group in state_dict["param_groups"]}
        if not set(saved) & (names := {group.name for group in self._groups}):
            raise Invalid(f"the state is of tables {sorted(saved)}, not of {sorted(names)}")
        if (state_dict["local"] is None) != (self._local is None):
            raise Invalid("only one of this optimizer and the saved one has a local optimizer")
        with marks.one_status():
            for group in self._groups:
                group.check_marks(state_dict.get("marks", {}))
        self._follow_catalog()
        if self._local is not None:
            self._local.load_state_dict(state_dict["local"])
        for group in self._groups:
            group.settings.update(saved.get(group.name, ()), params=group.settings["params"])
            group.count_is_stale = True
        for post_hook in self._optimizer_load_state_dict_post_hooks.values():
            post_hook(self)

    def __getstate__(self) -> NoReturn:
        raise Invalid(
            "a psnode.torch.Optimizer cannot be copied or pickled, since the servers hold most of "
            "its state: use psnode.torch.save, or its state_dict()"
        )
