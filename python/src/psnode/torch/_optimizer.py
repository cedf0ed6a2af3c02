"""The optimizer whose step is a push."""

from collections.abc import Callable
from typing import Any, overload

import numpy as np
import torch
from torch import Tensor, distributed, nn

from psnode._batch import Batch
from psnode._errors import Error, Invalid, Outcome
from psnode._group import GroupMember
from psnode._handle import Handle
from psnode._keys import Floats, Ids, sum_duplicates
from psnode.torch._dense import Dense
from psnode.torch._embeddings import Lookup
from psnode.torch._gradients import RowGradients, as_floats

_Group = dict[str, Any]
_Rows = dict[str, list[tuple[Ids, Floats]]]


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
        lookups = [module for module in model.modules() if isinstance(module, Lookup)]
        self._local = local
        self._member = member
        self._rows = {one.table.name: RowGradients(one.table, member) for one in lookups}
        self._dense = [one for one in model.modules() if isinstance(one, Dense) and one._tensors]
        self._row_groups = [_group(name, rows.table) for name, rows in self._rows.items()]
        self._dense_groups = [_group(one.name, one._pairs()[0][0]) for one in self._dense]
        self._check(lookups)
        self._made = False
        super().__init__(self._row_groups + self._dense_groups, {})
        self._made = True
        for group, rows in zip(self._row_groups, self._rows.values(), strict=True):
            group["params"] = rows.leaves
        for group, dense in zip(self._dense_groups, self._dense, strict=True):
            group["params"] = [parameter for _, parameter in dense._pairs()]
        for lookup in lookups:
            lookup._gradients = self._rows[lookup.table.name]
        self._list_groups()
        if self._dense:
            pulls = self._with_dense_pulls(Batch())
            self._take(member.pull(pulls) if member else pulls.run())

    def _check(self, lookups: list[Lookup]) -> None:
        if not lookups and not self._dense:
            raise Invalid("the model has no module of psnode.torch, so there is nothing to push")
        handles: list[Handle] = [lookup.table for lookup in lookups]
        handles += [tensor for dense in self._dense for tensor in dense._tensors.values()]
        if len({handle._cluster for handle in handles}) > 1:
            raise Invalid("the model's tables must all come from one client")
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

    def _list_groups(self) -> None:
        local = self._local.param_groups if self._local else []
        self.param_groups = self._row_groups + self._dense_groups + local

    def add_param_group(self, param_group: _Group) -> None:
        if not self._made:
            super().add_param_group(param_group)
        elif self._local is None:
            raise Invalid("parameters that stay in this process need a local optimizer")
        else:
            self._local.add_param_group(param_group)
            self._list_groups()

    def zero_grad(self, set_to_none: bool = True) -> None:
        for rows in self._rows.values():
            rows.clear()
        super().zero_grad(set_to_none)

    @overload
    def step(self, closure: None = None) -> None: ...

    @overload
    def step(self, closure: Callable[[], float]) -> float: ...

    def step(self, closure: Callable[[], float] | None = None) -> float | None:
        """Pushes what `backward` has gathered, in one round trip, then steps the local layers."""
        with torch.enable_grad():
            loss = None if closure is None else closure()
        batch, pushed = self._pushes()
        self._with_dense_pulls(batch)
        try:
            pulled = self._member.end_step(batch) if self._member else batch.run()
        except Error as error:
            # Only a sync step is safe to send again.
            if error.outcome is not Outcome.NOT_APPLIED and not self._in_sync():
                self.zero_grad()
            raise
        for group in pushed:
            group["step"] += 1
        for rows in self._rows.values():
            rows.clear()
            rows.steps += 1
        self._take(pulled)
        if self._local is not None:
            self._local.step()
        return loss

    def _in_sync(self) -> bool:
        return self._member is not None and self._member.mode == "sync"

    def _pushes(self) -> tuple[Batch, list[_Group]]:
        batch, pushed = Batch(), []
        for group, rows in zip(self._row_groups, self._rows.values(), strict=True):
            for ids, gradients in rows:
                batch.push(rows.table, ids, gradients, **self._rate_and_step(group, rows.table))
            if rows.leaves:
                pushed.append(group)
        for group, dense in zip(self._dense_groups, self._dense, strict=True):
            for tensor, parameter in dense._pairs():
                if parameter.grad is not None:
                    gradient = as_floats(parameter.grad.to_dense()).reshape(tensor.shape)
                    batch.push(tensor, gradient, **self._rate_and_step(group, tensor))
            pushed.append(group)
        return batch, pushed

    def _rate_and_step(self, group: _Group, table: Handle) -> dict[str, Any]:
        if table.spec.optimizer.kind != "sparse_adam":  # the others count steps for each row
            return {"lr": group["lr"]}
        if self._member is not None and self._in_sync():  # so that a replacement agrees
            group["step"] = max(group["step"], self._member.step)
        return {"lr": group["lr"], "step": group["step"] + 1}

    def _with_dense_pulls(self, batch: Batch) -> Batch:
        for dense in self._dense:
            dense._pulls(batch)
        return batch

    def _take(self, values: list[Floats]) -> None:
        for dense in self._dense:
            dense._take(values[: len(dense._tensors)])
            values = values[len(dense._tensors) :]

    def clip_grad_norm_(self, max_norm: float, norm_type: float = 2.0) -> Tensor:
        """`torch.nn.utils.clip_grad_norm_` over the tables' gradients and the local optimizer's.

        In a sync group under `torch.distributed`, every rank must call it: it takes the norm of
        the merged gradient, so that all scale alike. Elsewhere it takes this trainer's own.
        """
        local = [one.grad for one in self._local_parameters() if one.grad is not None]
        parts = [one.coalesce().values() if one.is_sparse else one for one in local]
        parts += [torch.from_numpy(merged) for merged in self._merged_gradients()]
        norms = [torch.linalg.vector_norm(part, norm_type).cpu() for part in parts if part.numel()]
        total: Tensor = torch.linalg.vector_norm(torch.stack(norms or [torch.zeros(())]), norm_type)
        scale = float((max_norm / (total + 1e-6)).clamp(max=1.0))
        with torch.no_grad():
            for group in self.param_groups:
                for parameter in group["params"]:
                    if parameter.grad is not None:
                        parameter.grad.mul_(scale)
        return total

    def _merged_gradients(self) -> list[Floats]:
        own: _Rows = {name: list(rows) for name, rows in self._rows.items()}
        for dense in self._dense:
            for tensor, parameter in dense._pairs():
                if parameter.grad is not None:
                    whole = as_floats(parameter.grad.to_dense()).reshape(1, -1)
                    own[tensor.name] = [(np.zeros(1, np.int64), whole)]
        ranks, divisor = [own], 1
        if self._member and self._in_sync() and distributed.is_initialized():
            ranks *= distributed.get_world_size()
            distributed.all_gather_object(ranks, own)
            divisor = 1 if self._member._group.get("sum") else len(ranks)
        merged = []
        for name in sorted({name for rank in ranks for name in rank if rank[name]}):
            ids, gradients = zip(
                *[one for rank in ranks for one in rank.get(name, ())], strict=True
            )
            summed = sum_duplicates(np.concatenate(ids), np.concatenate(gradients))[1]
            merged.append(summed / np.float32(divisor))
        return merged

    def state_dict(self) -> dict[str, Any]:
        """Rates, step counts and the local optimizer's state. Rows are in `Client.checkpoints`."""
        groups = self._row_groups + self._dense_groups
        return {
            "version": 1,
            "param_groups": [{**group, "params": []} for group in groups],
            "local": self._local.state_dict() if self._local else None,
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if state_dict.get("version") != 1:
            raise Invalid("this is not the state of a psnode.torch.Optimizer of this release")
        groups = self._row_groups + self._dense_groups
        saved = {group["name"]: group for group in state_dict["param_groups"]}
        if set(saved) != (names := {group["name"] for group in groups}):
            raise Invalid(f"the state is of tables {sorted(saved)}, not of {sorted(names)}")
        if (state_dict["local"] is None) != (self._local is None):
            raise Invalid("only one of this optimizer and the saved one has a local optimizer")
        if self._local is not None:
            self._local.load_state_dict(state_dict["local"])
        for group in groups:
            group.update(saved[group["name"]], params=group["params"])
        self._list_groups()  # loading gave the local optimizer new groups


def _group(name: str, table: Handle) -> _Group:
    return {"params": [], "name": name, "lr": table.spec.optimizer.settings["lr"], "step": 0}
