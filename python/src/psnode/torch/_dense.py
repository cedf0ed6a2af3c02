"""Dense layers that live on the servers."""

import time
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from psnode._batch import Batch
from psnode._client import Client
from psnode._initializers import Zeros
from psnode._keys import Floats
from psnode._optimizers import Optimizer
from psnode._tables import DenseTensor
from psnode.torch._gradients import as_floats

_CREATOR_SECONDS = 10
"""After this long, the trainer that created a tensor and never filled it is taken for dead."""


class Dense(nn.Module):
    """Keeps the trainable parameters of `module` on the servers, as the tensors `name.weight`, ...

    The trainer that creates a tensor gives it the parameter's present value. All others take the
    servers'. Each `Optimizer.step` pushes the gradients and pulls the new values. Buffers, such as
    batch norm's statistics, stay local.
    """

    def __init__(self, ps: Client, name: str, module: nn.Module, *, optimizer: Optimizer) -> None:
        super().__init__()
        self.module = module
        self.name = name
        self._tensors = {
            path: ps.tensor(
                f"{name}.{path}", tuple(value.shape) or 1, optimizer=optimizer, init=Zeros()
            )
            for path, value in module.named_parameters()
            if value.requires_grad
        }
        self._fill([tensor._created for tensor in self._tensors.values()])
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
        self._take(self._pulls(Batch()).run())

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
        with torch.no_grad():
            for (_, parameter), value in zip(self._pairs(), values, strict=True):
                parameter.copy_(torch.from_numpy(value).reshape(parameter.shape))


def _keep_servers_values(dense: Dense, _: object) -> None:
    """One trainer's old file must not roll back a model that others are training."""
    loaded = [parameter.detach().clone() for _, parameter in dense._pairs()]
    dense.pull()
    if not all(map(torch.equal, loaded, [parameter for _, parameter in dense._pairs()])):
        warnings.warn(
            f"{dense.name!r} keeps the servers' values, which differ from the loaded ones: "
            "restore the servers' checkpoint first, or load the module before wrapping it",
            stacklevel=1,
        )
