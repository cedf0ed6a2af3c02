"""Stand-ins for torch.nn's embeddings."""

import functools
import warnings
from collections.abc import Mapping
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from psnode import _checks as checks
from psnode._errors import Invalid
from psnode._keys import Floats, as_ids
from psnode._tables import SparseTable
from psnode.torch._fetcher import Fetcher, Request
from psnode.torch._gradients import RowGradients

Feature = Tensor | tuple[Tensor | None, ...]


class Lookup(nn.Module):
    """Pulls a batch's distinct rows into a small local table, on which PyTorch does the rest."""

    def __init__(self, table: SparseTable, padding_idx: int | None, freeze: bool) -> None:
        super().__init__()
        if not isinstance(table, SparseTable):
            raise Invalid(
                f"{type(self).__name__} takes a table and no vocabulary size: "
                'give it ps.table("name", dim=...)'
            )
        self.table = table
        self.embedding_dim = table.dim
        self.padding_idx = None if padding_idx is None else int(as_ids(padding_idx))
        self.freeze = freeze
        self._gradients: RowGradients | None = None
        self._fetcher = Fetcher()

    def prefetch(self, input: Tensor) -> None:
        """Starts the pull for a later `forward` on these ids, which is then one step stale."""
        self._fetcher.prefetch([self._request(input)])

    def extra_repr(self) -> str:
        return f"{self.table.name!r}, {self.embedding_dim}, padding_idx={self.padding_idx}"

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_gradients": None}  # a copy is not trained by this optimizer

    def _request(self, input: object) -> Request:
        if not isinstance(input, Tensor):
            raise Invalid(
                f"ids for {self.table.name!r} must be a tensor, not {type(input).__name__}"
            )
        if input.is_floating_point():
            raise Invalid(f"ids for {self.table.name!r} must be integers, not {input.dtype}")
        return Request(self.table, input, self.training, self._gradients)

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def _look_up(self, input: Tensor, *arguments: Tensor | None) -> Tensor:
        request = self._request(input)
        return self._finish(request, self._fetcher.fetch([request])[0], *arguments)

    def _finish(self, request: Request, rows: Floats, *arguments: Tensor | None) -> Tensor:
        ids, places = request.distinct
        padding_row = None
        if self.padding_idx is not None:
            at = int(ids.searchsorted(self.padding_idx))
            if at < len(ids) and ids[at] == self.padding_idx:
                padding_row = at
                rows[at] = 0
        weight = torch.from_numpy(rows).to(request.device)
        if self.training and not self.freeze and torch.is_grad_enabled():
            weight.requires_grad_()
            # Only a backward pass hands the rows over, so a forward pass alone leaves nothing.
            weight.register_post_accumulate_grad_hook(  # type: ignore[no-untyped-call]
                functools.partial(self._on_gradient, ids=ids, padding_row=padding_row)
            )
        indices = torch.from_numpy(places).to(request.device)
        return self._combine(indices, weight, padding_row, *arguments)

    def _on_gradient(self, leaf: Tensor, ids: Any, padding_row: int | None) -> None:
        if self._gradients is not None:
            self._gradients.record(leaf, ids, padding_row)
        else:
            warnings.warn(
                f"table {self.table.name!r} is not being trained: make a "
                "psnode.torch.Optimizer(model), or give its module freeze=True",
                stacklevel=1,
            )

    def _combine(
        self, indices: Tensor, weight: Tensor, padding_row: int | None, *arguments: Tensor | None
    ) -> Tensor:
        raise NotImplementedError


class Embedding(Lookup):
    """`torch.nn.Embedding` on a table, for raw 64-bit ids.

    `padding_idx` is an id, not a position: it reads as zeros and is never written. Under `eval()`
    nothing is written, and ids without a row read as zeros. The output is on the ids' device.
    """

    def __init__(
        self, table: SparseTable, *, padding_idx: int | None = None, freeze: bool = False
    ) -> None:
        super().__init__(table, padding_idx, freeze)

    def forward(self, input: Tensor) -> Tensor:
        output: Tensor = self._look_up(input)
        return output

    def _combine(
        self, indices: Tensor, weight: Tensor, padding_row: int | None, *arguments: Tensor | None
    ) -> Tensor:
        if arguments:
            raise Invalid(f"the Embedding on {self.table.name!r} takes ids alone, without offsets")
        return functional.embedding(indices, weight, padding_row)


class EmbeddingBag(Lookup):
    """`torch.nn.EmbeddingBag` on a table. `Embedding` states the rules for ids."""

    def __init__(
        self,
        table: SparseTable,
        *,
        mode: Literal["sum", "mean", "max"] = "mean",
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        freeze: bool = False,
    ) -> None:
        super().__init__(table, padding_idx, freeze)
        self.mode = checks.one_of("mode", mode, ("sum", "mean", "max"))
        self.include_last_offset = include_last_offset

    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        output: Tensor = self._look_up(input, offsets, per_sample_weights)
        return output

    def _combine(
        self, indices: Tensor, weight: Tensor, padding_row: int | None, *arguments: Tensor | None
    ) -> Tensor:
        offsets, per_sample_weights = (*arguments, None, None)[:2]
        if indices.dim() == 2 and indices.shape[1] == 0:  # PyTorch cannot make these offsets
            return weight.sum(0).expand(len(indices), -1).clone()
        return functional.embedding_bag(
            indices,
            weight,
            offsets,
            mode=self.mode,
            per_sample_weights=per_sample_weights,
            include_last_offset=self.include_last_offset,
            padding_idx=padding_row,
        )


class EmbeddingCollection(nn.Module):
    """Many features, fetched in one round trip to each server. Features may share a table.

    >>> features = EmbeddingCollection({"user": Embedding(users), "tags": EmbeddingBag(tags)})
    >>> features({"user": user_ids, "tags": (tag_ids, offsets)})["tags"]

    A feature's input is its ids, or a tuple of its module's arguments. Features may be left out.
    """

    def __init__(self, features: Mapping[str, Embedding | EmbeddingBag]) -> None:
        super().__init__()
        for name, module in features.items():
            if not isinstance(module, Lookup):
                raise Invalid(
                    f"feature {name!r} needs an Embedding or EmbeddingBag of psnode.torch"
                )
        # A ModuleDict would refuse such likely names as "items" and "type".
        self._features = dict(features)
        self._lookups = nn.ModuleList(features.values())
        self._fetcher = Fetcher()

    def __getitem__(self, name: str) -> Embedding | EmbeddingBag:
        if name not in self._features:
            raise Invalid(f"there is no feature {name!r}, only {list(self._features)}")
        return self._features[name]

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def forward(self, features: Mapping[str, Feature]) -> dict[str, Tensor]:
        requests = self._requests(features)
        fetched = self._fetcher.fetch(requests)
        return {
            name: self[name]._finish(request, rows, *_arguments(features[name])[1:])
            for name, request, rows in zip(features, requests, fetched, strict=True)
        }

    def prefetch(self, features: Mapping[str, Feature]) -> None:
        """Starts the pull for a later `forward` on these features, which is then one step stale."""
        self._fetcher.prefetch(self._requests(features))

    def _requests(self, features: Mapping[str, Feature]) -> list[Request]:
        return [self[name]._request(_arguments(given)[0]) for name, given in features.items()]


def _arguments(feature: Feature) -> tuple[Tensor | None, ...]:
    # A DataLoader turns tuples into lists.
    return tuple(feature) if isinstance(feature, tuple | list) else (feature,)
