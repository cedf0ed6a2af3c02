"""Dense layers that live on the servers."""

import multiprocessing.context
import time
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from psnode._batch import Batch
from psnode._client import Client
from psnode._errors import Conflict, Invalid
from psnode._group import GroupMember
from psnode._initializers import Zeros
from psnode._keys import Floats
from psnode._optimizers import Optimizer
from psnode._tables import DenseTensor
from psnode.torch import _marks as marks
from psnode.torch._anchor import Anchor
from psnode.torch._gradient import as_floats

_CREATOR_SECONDS = 10
"""After this long, the trainer that created a tensor and never filled it is taken for dead."""


class Dense(nn.Module):
    """Keeps `module`'s trainable parameters and its buffers on the servers, as `name.weight`, ...

    The trainer that creates a tensor gives it the present value. All others take the servers'. Each
    `Optimizer.step` pushes the gradients and pulls the new values. It also stores the buffers that
    have changed, such as batch norm's statistics, for processes that evaluate or join.
    """

    _first_step: tuple[weakref.ref[GroupMember], int] | None = None
    """The sync member that trains this module, and its step when the optimizer was made."""

    def __init__(self, ps: Client, name: str, module: nn.Module, *, optimizer: Optimizer) -> None:
        super().__init__()
        self.module = module
        self.name = name

        def declare(path: str, value: Tensor, rule: Optimizer | None) -> DenseTensor:
            shape = tuple(value.shape) or 1
            return ps.tensor(f"{name}.{path}", shape, optimizer=rule, init=Zeros())

        self._tensors = {
            path: declare(path, value, optimizer)
            for path, value in module.named_parameters()
            if not isinstance(value, Anchor) and value.requires_grad
        }
        self._buffer_tensors = {
            path: declare(path, value, None)
            for path, value in module.named_buffers()
            if _is_persistent(module, path) and _fits_float32(value)
        }
        self._is_copy = False
        self._known: dict[str, Tensor] = {}
        """Each parameter and buffer, as it was last taken from the servers or given to them."""
        self._first_buffers = {
            path: module.get_buffer(path).detach().clone() for path in self._buffer_tensors
        }
        """What each buffer is until the servers have a value for it."""
        created = [tensor._created for tensor in self._tensors.values()]
        if all(created) and all(tensor._created for tensor in self._buffer_tensors.values()):
            self._store_buffers(batch := Batch())
            batch.run()
        self._fill(created)
        give_up_at = time.monotonic() + _CREATOR_SECONDS
        while any(empty := self._empty()):
            if time.monotonic() >= give_up_at:
                self._fill(empty)
            time.sleep(0.05)
        self.pull()
        self.register_load_state_dict_post_hook(_keep_servers_values)  # type: ignore[no-untyped-call]

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        return self.module(*arguments, **keywords)

    def pull(self) -> None:
        """Takes the servers' values. A process that only evaluates calls this to catch up."""
        pulled, self._is_copy = self._read(self._buffer_pulls(self._pulls(Batch()))), False
        self._take(pulled[: len(self._tensors)])
        self._take_buffers(pulled[len(self._tensors) :])

    def _buffer_pulls(self, batch: Batch) -> Batch:
        for tensor in self._buffer_tensors.values():
            batch._pull_exactly(tensor)
        return batch

    def _take_buffers(self, pulled: Sequence[Any]) -> None:
        for path, (values, found) in zip(self._buffer_tensors, pulled, strict=True):
            if found.all():
                self._set(path, self.module.get_buffer(path), values)

    def _read(self, batch: Batch) -> list[Any]:
        """A rank's replacement may repeat a step that some shards have already.

        Only a member's pull then gets the values from before that step.
        """
        if self._first_step is not None:
            member, step = self._first_step[0](), self._first_step[1]
            if member is not None and member.step == step and not member._left:
                return member.pull(batch)
        return batch.run()

    def _train_in(self, member: GroupMember) -> None:
        """Takes the buffers of the member's step, except those that this process has changed."""
        self._first_step = weakref.ref(member), member.step
        if not self._buffer_tensors:
            return
        pulled = self._read(self._buffer_pulls(Batch()))
        for path, (values, found) in zip(self._buffer_tensors, pulled, strict=True):
            buffer = self.module.get_buffer(path)
            if self._has_changed(path, buffer):
                continue
            if found.all():
                self._set(path, buffer, values)
            else:
                with torch.no_grad():
                    buffer.copy_(self._first_buffers[path])
                del self._known[path]

    def extra_repr(self) -> str:
        return repr(self.name)

    def _pairs(self) -> list[tuple[DenseTensor, nn.Parameter]]:
        return [(tensor, self.module.get_parameter(path)) for path, tensor in self._tensors.items()]

    def _pulls(self, batch: Batch, return_found: bool = False) -> Batch:
        for tensor in self._tensors.values():
            batch.pull(tensor, return_found=return_found)
        return batch

    def _empty(self) -> list[bool]:
        return [not found.all() for _, found in self._pulls(Batch(), return_found=True).run()]

    def _fill(self, which: Sequence[bool]) -> None:
        batch = Batch()
        for (tensor, parameter), chosen in zip(self._pairs(), which, strict=True):
            if chosen:
                batch.assign(tensor, as_floats(parameter).reshape(tensor.shape))
        batch.run()

    def _take(self, values: Sequence[Floats]) -> None:
        if self._is_copy:
            self._require_unchanged(values)
        for path, value in zip(self._tensors, values, strict=True):
            self._set(path, self.module.get_parameter(path), value)

    def _require_unchanged(self, values: Sequence[Floats]) -> None:
        """A copy that is about to be trained must not jump to where its original has got to."""
        for path, value in zip(self._tensors, values, strict=True):
            known = self._known.get(path)
            if known is not None and not torch.equal(
                torch.from_numpy(value).reshape(known.shape).to(known), known
            ):
                raise Conflict(
                    f"{self.name}.{path} has changed on the servers since this model was copied or "
                    "pickled. To go back, use psnode.torch.save and psnode.torch.load. To go on "
                    "from the servers' values, call the Dense module's pull() first"
                )
        self._is_copy = False

    def _set(self, path: str, local: Tensor, values: Floats) -> None:
        with torch.no_grad():
            self._known[path] = torch.from_numpy(values).reshape(local.shape).to(local)
            local.copy_(self._known[path])

    def _has_changed(self, path: str, local: Tensor) -> bool:
        return path not in self._known or not torch.equal(self._known[path].to(local), local)

    def _store_buffers(self, batch: Batch) -> dict[str, Tensor]:
        """Adds the changed buffers to the batch, and returns them for `_known`."""
        stored = {}
        for path, tensor in self._buffer_tensors.items():
            buffer = self.module.get_buffer(path)
            # An overflow that GradScaler skips must not stop training, nor reach evaluators.
            if self._has_changed(path, buffer) and buffer.isfinite().all():
                stored[path] = buffer.detach().clone()
                batch._assign_in_step(tensor, as_floats(stored[path]).reshape(tensor.shape))
        return stored

    def _check_step(self, trained_locally: set[int]) -> None:
        for path, parameter in self.module.named_parameters():
            if path in self._tensors:
                if path in self._known and self._has_changed(path, parameter):
                    raise Invalid(
                        f"{self.name}.{path} was changed in this process, and the step would put "
                        "the servers' value back. Set values before wrapping the module in Dense, "
                        f"or with ps.tensor('{self.name}.{path}').assign(...) and then pull()"
                    )
            elif not isinstance(parameter, Anchor) and id(parameter) not in trained_locally:  # noqa: SIM102
                if parameter.grad is not None:
                    raise Invalid(
                        f"{self.name}.{path} was frozen when Dense wrapped it, so the servers lack "
                        "it. Freeze it after wrapping, or give it to the local optimizer"
                    )

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        self._known = {path: fn(value) for path, value in self._known.items()}
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        return self

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        destination[f"{prefix}mark"] = marks.blank()

    def _check_state(self, state: Mapping[str, Any], prefix: str) -> None:
        if f"{prefix}mark" not in state:
            return
        for path, values in zip(self._tensors, self._read(self._pulls(Batch())), strict=True):
            loaded = state.get(f"{prefix}module.{path}")
            if isinstance(loaded, Tensor) and not torch.equal(
                torch.from_numpy(values).to(loaded).flatten(), loaded.flatten()
            ):
                raise marks.moved_on(f"tensor '{self.name}.{path}'")

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *arguments: Any) -> None:
        self._check_state(state_dict, prefix)
        state_dict.pop(f"{prefix}mark", None)
        super()._load_from_state_dict(state_dict, prefix, *arguments)

    def __getstate__(self) -> dict[str, Any]:
        # A process that is being spawned shares its parent's parameters, as it does in PyTorch.
        shared = multiprocessing.context.get_spawning_popen() is not None
        own = {"_is_copy": self._is_copy or not shared, "_first_step": None}
        return {**super().__getstate__(), **own}  # type: ignore[no-untyped-call]

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A whole model that release 0.1.0 saved lacks these.
        defaults = {"_buffer_tensors": {}, "_first_buffers": {}, "_known": {}, "_is_copy": False}
        super().__setstate__(defaults | state)  # type: ignore[no-untyped-call]


def _is_persistent(module: nn.Module, path: str) -> bool:
    owner, _, name = path.rpartition(".")
    return name not in module.get_submodule(owner)._non_persistent_buffers_set


def _fits_float32(buffer: Tensor) -> bool:
    """Others, such as a mask of infinities or large integers, stay in each process."""
    if buffer.is_complex() or buffer.layout != torch.strided or not buffer.numel():
        return False
    if buffer.is_floating_point():
        return bool(buffer.float().isfinite().all())
    return torch.equal(buffer.float().to(buffer.dtype), buffer)


def _keep_servers_values(dense: Dense, _: object) -> None:
    """One trainer's old file must not roll back a model that others are training."""
    loaded = [parameter.detach().clone() for _, parameter in dense._pairs()]
    dense._is_copy, was_copy = False, dense._is_copy
    dense._take(dense._read(dense._pulls(Batch())))
    dense._is_copy = was_copy
    if not all(map(torch.equal, loaded, [parameter for _, parameter in dense._pairs()])):
        warnings.warn(
            f"{dense.name!r} keeps the servers' values, which differ from the loaded ones: "
            "restore the servers' checkpoint first, or load the module before wrapping it",
            stacklevel=1,
        )
