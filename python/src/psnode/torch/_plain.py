"""Embedding modules that hold their own rows. `to_local` puts them in a model.

This file imports nothing of psnode, because a pickle of one of its modules carries the file's
text. That is how a saved model loads where psnode is not installed.
"""

import sys
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils import _pytree as pytree

BOOTSTRAP = """
import linecache, sys, types
if title not in sys.modules:
    linecache.cache[path] = len(source), None, source.splitlines(True), path
    module = sys.modules[title] = types.ModuleType(title)
    module.SOURCE = source
    exec(compile(source, path, "exec"), vars(module))
module = sys.modules[title]
"""
"""Makes a module called `title` of the text `source`, once in each process."""

SOURCE: str = globals().get("SOURCE", "")
"""This file's text, which `BOOTSTRAP` sets before it runs the file."""


class Portable(nn.Module):
    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        path = Portable.__reduce_ex__.__code__.co_filename
        names = {"title": __name__, "source": SOURCE, "path": path, "bootstrap": BOOTSTRAP}
        make = f"exec(bootstrap, globals()) or object.__new__(module.{type(self).__name__})"
        return eval, (make, names), self.__getstate__()  # type: ignore[no-untyped-call]


class Embedding(Portable):
    """`ids` ascend. `weight` has their rows, and two of zeros: for other ids, and for padding."""

    ids: Tensor

    def __init__(self, ids: Tensor, weight: nn.Parameter, padding_idx: int | None) -> None:
        super().__init__()
        self.register_buffer("ids", ids)
        self.weight = weight
        self.embedding_dim = weight.shape[1]
        self.padding_idx = padding_idx

    def places(self, input: Tensor) -> Tensor:
        """Padding has a row of its own, because a mean counts unknown ids, but not padding."""
        input, count = input.long().contiguous(), self.ids.shape[0]
        places = torch.searchsorted(self.ids, input).clamp(max=count - 1)
        places = torch.where(self.ids[places] == input, places, count)
        if self.padding_idx is not None:
            places = torch.where(input == self.padding_idx, count + 1, places)
        return places

    def forward(self, input: Tensor) -> Tensor:
        return functional.embedding(self.places(input), self.weight)


class EmbeddingBag(Embedding):
    def __init__(
        self,
        ids: Tensor,
        weight: nn.Parameter,
        padding_idx: int | None,
        mode: str,
        include_last_offset: bool,
    ) -> None:
        super().__init__(ids, weight, padding_idx)
        self.mode = mode
        self.include_last_offset = include_last_offset

    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        return pool(
            self.places(input),
            self.weight,
            offsets,
            per_sample_weights,
            self.mode,
            self.include_last_offset,
            None if self.padding_idx is None else -1,
        )


def pool(
    places: Tensor,
    rows: Tensor,
    offsets: Tensor | None,
    weights: Tensor | None,
    mode: str,
    include_last_offset: bool,
    padding_row: int | None,
) -> Tensor:
    if places.dim() == 2 and places.shape[1] == 0:  # PyTorch cannot make these offsets
        return rows[:0].sum(0).expand(places.shape[0], -1).clone()
    return functional.embedding_bag(
        places,
        rows,
        None if offsets is None else offsets.long(),
        mode=mode,
        per_sample_weights=None if weights is None else weights.to(rows.dtype),
        include_last_offset=include_last_offset,
        padding_idx=padding_row,
    )


class EmbeddingCollection(Portable):
    def __init__(self, features: Mapping[str, nn.Module]) -> None:
        super().__init__()
        self._names: dict[str, str] = {}
        for name, module in features.items():
            self._names[name] = module_name(self, name)
            self.add_module(self._names[name], module)

    def __getitem__(self, name: str) -> Any:
        return getattr(self, self._names[name])

    def forward(self, features: Mapping[str, Any]) -> dict[str, Tensor]:
        return {name: self[name](*arguments_of(given)) for name, given in features.items()}


def arguments_of(given: Any) -> tuple[Any, ...]:
    # A DataLoader turns tuples into lists.
    return tuple(given) if isinstance(given, tuple | list) else (given,)


def module_name(parent: nn.Module, feature: str) -> str:
    """A child's name has no dots, and is none of a module's attributes, such as "type"."""
    name = str(feature).replace(".", "_")
    while not name or hasattr(parent, name):
        name += "_"
    return name


class Dense(Portable):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        return self.module(*arguments, **keywords)


class KeyedTensor:
    """The pooled features side by side, with the methods of TorchRec's class of this name."""

    def __init__(self, keys: list[str], length_per_key: list[int], values: Tensor) -> None:
        self._keys, self._length_per_key, self._values = keys, length_per_key, values

    def keys(self) -> list[str]:
        return self._keys

    def values(self) -> Tensor:
        return self._values

    def key_dim(self) -> int:
        return 1

    def device(self) -> torch.device:
        return self._values.device

    def length_per_key(self) -> list[int]:
        return self._length_per_key

    def offset_per_key(self) -> list[int]:
        return [0, *accumulate(self._length_per_key)]

    def __getitem__(self, key: str) -> Tensor:
        return self.to_dict()[key]

    def to_dict(self) -> dict[str, Tensor]:
        parts = self._values.split_with_sizes(self._length_per_key, 1)
        return dict(zip(self._keys, parts, strict=True))

    def to(self, device: torch.device, non_blocking: bool = False) -> "KeyedTensor":
        values = self._values.to(device, non_blocking=non_blocking)
        return KeyedTensor(self._keys, self._length_per_key, values)


pytree.register_pytree_node(
    KeyedTensor,
    lambda keyed: ([keyed.values()], [keyed.keys(), keyed.length_per_key()]),
    lambda values, context: KeyedTensor(context[0], context[1], *values),
    serialized_type_name=f"{__name__}.KeyedTensor",
)


def split_jagged(features: Any, weighted: bool) -> dict[str, tuple[Tensor, Tensor, Tensor | None]]:
    """For each key of a KeyedJaggedTensor: its ids, its offsets with the last, and its weights."""
    keys, lengths = list(features.keys()), features.lengths()
    lengths = lengths.split_with_sizes(strides_of(features, len(keys), lengths.shape[0]))
    offsets = [functional.pad(one.cumsum(0), (1, 0)) for one in lengths]
    counts = torch.stack([one[-1] for one in offsets]).tolist()
    ids = features.values().split_with_sizes(counts)
    weights = features.weights().split_with_sizes(counts) if weighted else [None] * len(keys)
    return dict(zip(keys, zip(ids, offsets, weights, strict=True), strict=True))


def strides_of(features: Any, keys: int, bags: int) -> list[int]:
    """How many bags each key has."""
    if hasattr(features, "variable_stride_per_key") and features.variable_stride_per_key():
        return list(features.stride_per_key())
    return [bags // max(keys, 1)] * keys


def keyed_output(
    features: Any, pooled: list[Tensor], keys: Sequence[str], names: list[str], widths: list[int]
) -> Any:
    """`keys` are the features that were pooled, and `names` what the output calls them."""
    has_inverse = hasattr(features, "inverse_indices_or_none")
    if has_inverse and (inverse := features.inverse_indices_or_none()) is not None:
        # The batch came with each feature's repeated bags taken out, and these put them back.
        rows = [inverse[1][inverse[0].index(key.split("@")[0])] for key in keys]
        pooled = [one.index_select(0, row) for one, row in zip(pooled, rows, strict=True)]
    torchrec = sys.modules.get("torchrec.sparse.jagged_tensor")
    keyed = KeyedTensor if torchrec is None else torchrec.KeyedTensor
    return keyed(keys=names, length_per_key=widths, values=torch.cat(pooled, 1).float())


class EmbeddingBagCollection(Portable):
    """`pairs` has a table and a feature for each part of the output."""

    def __init__(
        self,
        bags: Mapping[str, nn.Module],
        pairs: list[tuple[str, str]],
        names: list[str],
        weighted: bool,
    ) -> None:
        super().__init__()
        self.embedding_bags = nn.ModuleDict(bags)
        self._pairs, self._names, self._weighted = pairs, names, weighted

    def is_weighted(self) -> bool:
        return self._weighted

    def forward(self, features: Any) -> Any:
        split = split_jagged(features, self._weighted)
        pooled = [self.embedding_bags[table](*split[key]) for table, key in self._pairs]
        keys = [key for _, key in self._pairs]
        return keyed_output(features, pooled, keys, self._names, [one.shape[1] for one in pooled])
