"""Stand-ins for torch.nn's embeddings."""

from collections.abc import Mapping
from typing import Any, Literal, NoReturn

import numpy as np
import torch
from torch import Tensor, nn

from psnode import _checks as checks
from psnode._errors import Invalid
from psnode._tables import SparseTable
from psnode.torch import _marks as marks
from psnode.torch._fetcher import Fetcher
from psnode.torch._lookup import Feature, Lookup, flat_ids, has_hooks, prefetch, refuse_tracing, run
from psnode.torch._plain import arguments_of, module_name, pool
from psnode.torch._pooling import Bags

Input = Tensor | tuple[Tensor | None, ...]


class Embedding(Lookup, nn.Embedding):
    """`torch.nn.Embedding` on a table, for raw 64-bit ids.

    `padding_idx` is an id, not a position: it reads as zeros and is never written. In evaluation,
    ids without a row read as zeros. The output is on the ids' device.
    """

    def __init__(
        self, table: SparseTable, *, padding_idx: int | None = None, freeze: bool = False
    ) -> None:
        super().__init__(table, padding_idx, freeze)

    def forward(self, input: Tensor) -> Tensor:
        return run(self._fetcher, [Feature(self, input)])[0]

    def _check(self, feature: Feature) -> None:
        super()._check(feature)
        if feature.offsets is not None or feature.weights is not None:
            raise Invalid(f"the Embedding on {self.table.name!r} takes ids alone, without offsets")

    def _bags(self, feature: Feature) -> tuple[Bags, bool]:
        bags = self._each_id(flat_ids(feature.ids), feature.ids.device)
        bags.drop_padding(self.padding_idx)
        return bags, feature.ids.dim() == 1

    def _finish(self, feature: Feature, rows: Tensor) -> Tensor:
        return rows.view(*feature.ids.shape, self.embedding_dim)


class EmbeddingBag(Lookup, nn.EmbeddingBag):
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
        return run(self._fetcher, [Feature(self, input, offsets, per_sample_weights)])[0]

    def _check(self, feature: Feature) -> None:
        super()._check(feature)
        _, ids, offsets, weights = feature
        if ids.dim() != (2 if offsets is None else 1) or (
            offsets is not None and (offsets.dim() != 1 or offsets.is_floating_point())
        ):
            raise Invalid(
                f"the EmbeddingBag on {self.table.name!r} takes ids in two dimensions, or ids and "
                "integer offsets in one"
            )
        if weights is not None and (self.mode != "sum" or weights.shape != ids.shape):
            raise Invalid("per_sample_weights need mode='sum', and the shape of the ids")

    def _bags(self, feature: Feature) -> tuple[Bags, bool]:
        _, ids, offsets, weights = feature
        bags = self._each_id(flat_ids(ids), ids.device)
        pooled = self.mode != "max" and (weights is None or not weights.requires_grad)
        if pooled:
            bags.mean = self.mode == "mean"
            bags.weights = None if weights is None else weights.reshape(-1)
            if offsets is None:
                bags.starts = np.arange(ids.shape[0]) * ids.shape[1]
            else:
                self._cut(bags, offsets.cpu().numpy())
        bags.drop_padding(self.padding_idx)
        return bags, pooled

    def _cut(self, bags: Bags, offsets: np.ndarray) -> None:
        end = len(bags.ids) if len(offsets) else 0
        if len(offsets) and (offsets[0] != 0 or offsets[-1] > end):
            raise Invalid("offsets must start at 0, and stay within the number of ids")
        if self.include_last_offset and len(offsets):
            offsets, end = offsets[:-1], int(offsets[-1])
        bags.starts = offsets
        if end < len(bags.ids):
            bags.ids = bags.ids[:end]
            bags.weights = None if bags.weights is None else bags.weights[:end]

    def _finish(self, feature: Feature, rows: Tensor) -> Tensor:
        _, ids, offsets, weights = feature
        places = torch.arange(ids.numel(), device=ids.device).view(ids.shape)
        if self.padding_idx is not None:
            places = torch.where(ids.long() == self.padding_idx, ids.numel(), places)
        rows = torch.cat([rows, rows.new_zeros(1, self.embedding_dim)])
        padding_row = None if self.padding_idx is None else -1
        return pool(
            places, rows, offsets, weights, self.mode, self.include_last_offset, padding_row
        )


class Collection(nn.Module):
    """A module of many tables."""

    def state_dict(self, *arguments: Any, **keywords: Any) -> Any:
        with marks.one_status():
            return super().state_dict(*arguments, **keywords)

    def __prepare_scriptable__(self) -> NoReturn:
        refuse_tracing("torch.jit.script")


class EmbeddingCollection(Collection):
    """Many features, fetched in one round trip to each server. Features may share a table.

    >>> features = EmbeddingCollection({"user": Embedding(users), "tags": EmbeddingBag(tags)})
    >>> features({"user": user_ids, "tags": (tag_ids, offsets)})["tags"]

    A feature's input is its ids, or a tuple of its module's arguments. Features may be left out.
    """

    def __init__(self, features: Mapping[str, Embedding | EmbeddingBag]) -> None:
        super().__init__()
        self._fetcher = Fetcher()
        self._add(features)

    def _add(self, features: Mapping[str, Embedding | EmbeddingBag]) -> None:
        self._attributes: dict[str, str] = {}
        """The name of each feature's submodule, which a program may replace."""
        for name, module in features.items():
            if not isinstance(module, Lookup):
                raise Invalid(
                    f"feature {name!r} needs an Embedding or EmbeddingBag of psnode.torch"
                )
            self._attributes[name] = module_name(self, name)
            self.add_module(self._attributes[name], module)

    def __getitem__(self, name: str) -> Embedding | EmbeddingBag:
        if name not in self._attributes:
            raise Invalid(f"there is no feature {name!r}, only {list(self._attributes)}")
        module: Embedding | EmbeddingBag = getattr(self, self._attributes[name])
        return module

    def forward(self, features: Mapping[str, Input]) -> dict[str, Tensor]:
        together = {
            name: Feature(self[name], *arguments_of(given))
            for name, given in features.items()
            if is_standard(self[name])
        }
        outputs = run(self._fetcher, list(together.values())) if together else []
        found = dict(zip(together, outputs, strict=True))
        return {
            name: found[name] if name in found else self[name](*arguments_of(given))
            for name, given in features.items()
        }

    def prefetch(self, features: Mapping[str, Input]) -> None:
        """Starts the pull for a later `forward` on these features, which is then one step stale."""
        listed = [Feature(self[name], *arguments_of(given)) for name, given in features.items()]
        prefetch(self._fetcher, [one for one in listed if is_standard(one.module)])

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        if "_attributes" not in state:  # a whole model that release 0.1.0 saved
            self._modules.pop("_lookups", None)
            self._add(vars(self).pop("_features"))


def is_standard(module: nn.Module) -> bool:
    """Whether a collection may skip the module's `forward`, and fetch its rows with the others'."""
    return type(module).forward in (Embedding.forward, EmbeddingBag.forward) and not has_hooks(
        module
    )
