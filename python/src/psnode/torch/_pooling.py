"""Looks many features up as one node of the autograd graph.

Each feature is a list of bags of ids; a plain embedding has bags of one. The features of one width
are pooled by a single `embedding_bag` over the distinct rows. Its backward pass is the same call
the other way round: each distinct row is a bag of the output gradients that it took part in.
"""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from psnode._errors import Invalid
from psnode._keys import Floats, Ids
from psnode.torch._fetcher import Fetcher, Request, Selection
from psnode.torch._gradient import as_floats
from psnode.torch._rows import Rows


@dataclass(slots=True)
class Bags:
    """One feature's input."""

    rows: Rows
    ids: Ids
    training: bool
    device: torch.device
    starts: NDArray[Any] | None = None
    """Where each bag begins among the ids. None makes each id a bag."""
    mean: bool = False
    weights: Tensor | None = None
    """One for each id. They get no gradient."""

    def drop_padding(self, padding_id: int | None) -> None:
        if padding_id is None or (kept := self.ids != padding_id).all():
            return
        before = np.concatenate([[0], kept.cumsum()])
        if self.starts is not None:
            _lengths(self.starts, len(self.ids))
        self.starts = before[:-1] if self.starts is None else before[self.starts]
        self.ids = self.ids[kept]
        if self.weights is not None:
            self.weights = self.weights[torch.from_numpy(kept).to(self.weights.device)]


def _lengths(starts: NDArray[Any], total: int) -> NDArray[Any]:
    lengths: NDArray[Any] = np.concatenate((starts[1:], (total,))) - starts
    if len(starts) and (starts[0] != 0 or lengths.min() < 0):
        raise Invalid("offsets must start at 0, never fall, and stay within the number of ids")
    return lengths


class Bundle:
    """Features whose outputs have one width, type and device."""

    def __init__(self, features: list[Bags]) -> None:
        self.features = features
        self.selection = Selection([Request(one.rows, one.ids, one.training) for one in features])
        self._device = features[0].device
        self._on_cpu = self._device.type == "cpu"
        self._sizes = [len(one.ids if one.starts is None else one.starts) for one in features]
        self._starts: NDArray[Any] | None = None
        self._divisors: Tensor | None = None
        self._weights: Tensor | None = None
        if any(one.starts is not None for one in features):
            self._lay_out_bags()

    def _lay_out_bags(self) -> None:
        features, counts = self.features, self.selection.counts
        starts = [np.arange(len(one.ids)) if one.starts is None else one.starts for one in features]
        *firsts, total = accumulate(counts, initial=0)
        self._starts = np.concatenate(starts, dtype=np.int64)
        if len(features) > 1:
            self._starts += np.array(firsts).repeat(self._sizes)
        self._lengths = _lengths(self._starts, total)
        if any(one.mean for one in features):
            means = np.repeat([one.mean for one in features], self._sizes)
            divisors = np.where(means, np.maximum(self._lengths, 1), 1).astype(np.float32)
            self._divisors = self._tensor(divisors[:, None])
        if any(one.weights is not None for one in features):
            self._weights = torch.cat(
                [
                    torch.ones(count, device=self._device) if one.weights is None else one.weights
                    for one, count in zip(features, counts, strict=True)
                ]
            ).float()

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        tensor = torch.from_numpy(array)
        return tensor if self._on_cpu else tensor.to(self._device)

    def forward(self, pulled: Floats) -> list[Tensor]:
        dtype = self.features[0].rows.dtype
        rows, places = self._tensor(pulled).to(dtype), self._tensor(self.selection.places)
        if self._starts is None:
            output = rows.index_select(0, places)
        else:
            rows = rows.to(torch.promote_types(dtype, torch.float32))  # as PyTorch sums them
            weights = None if self._weights is None else self._weights.to(rows.dtype)
            output = _sum_bags(places, rows, self._tensor(self._starts), weights)
            if self._divisors is not None:
                output /= self._divisors
        # Ordinary views of one tensor could not be changed in place once they have left the node.
        return list(output.to(dtype).unsafe_split_with_sizes(self._sizes))

    def backward(self, gradients: list[Tensor | None]) -> None:
        """A feature whose output was not used has None, and its rows get no gradient at all."""
        selection, used = self.selection, [one is not None for one in gradients]
        if not any(used):
            return
        width = self.features[0].rows.dim
        filled = [
            torch.zeros(size, width, device=self._device) if one is None else one
            for one, size in zip(gradients, self._sizes, strict=True)
        ]
        joined = (filled[0] if len(filled) == 1 else torch.cat(filled)).detach().float()
        if self._divisors is not None:
            joined = joined / self._divisors
        # Sorting place and position as one number keeps the input's order within a row's sum.
        places, bits = selection.places, len(selection.places).bit_length()
        order = np.sort((places << bits) | np.arange(len(places))) & ((1 << bits) - 1)
        if not all(used):
            order = order[np.repeat(used, selection.counts)[order]]
        counts = np.bincount(places.take(order), minlength=len(selection.ids))
        bags = order
        if self._starts is not None:
            bags = np.arange(len(self._starts)).repeat(self._lengths).take(order)
        weights = None if self._weights is None else self._weights[self._tensor(order)]
        starts = self._tensor(counts.cumsum() - counts)
        sums = as_floats(_sum_bags(self._tensor(bags), joined.contiguous(), starts, weights))
        for slot in {slot for slot, one in zip(selection.slot_of, used, strict=True) if one}:
            span = slice(selection.bounds[slot], selection.bounds[slot + 1])
            ids, values = selection.ids[span], sums[span]
            if not all(used):
                ids, values = ids[counts[span] > 0], values[counts[span] > 0]
            selection.slots[slot][0].record(ids, values)


def _sum_bags(places: Tensor, rows: Tensor, starts: Tensor, weights: Tensor | None) -> Tensor:
    if not len(places):
        return rows.new_zeros(len(starts), rows.shape[1])
    return torch.embedding_bag(rows, places, starts, per_sample_weights=weights)[0]


class Plan:
    """Features in bundles, and the way back to their order."""

    def __init__(self, features: list[Bags]) -> None:
        self.features = features
        members: dict[object, list[int]] = {}
        for index, one in enumerate(features):
            members.setdefault((one.rows.dim, one.rows.dtype, one.device), []).append(index)
        self._members = list(members.values())
        self._bundles = [Bundle([features[index] for index in some]) for some in self._members]
        self.selections = [bundle.selection for bundle in self._bundles]

    def forward(self, pulled: list[Floats]) -> list[Tensor]:
        outputs: dict[int, Tensor] = {}
        for some, bundle, rows in zip(self._members, self._bundles, pulled, strict=True):
            outputs.update(zip(some, bundle.forward(rows), strict=True))
        return [outputs[index] for index in range(len(outputs))]

    def backward(self, gradients: list[Tensor | None]) -> None:
        for some, bundle in zip(self._members, self._bundles, strict=True):
            bundle.backward([gradients[index] for index in some])


class _Lookup(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, plan: Plan, pulled: list[Floats], *anchors: Tensor) -> Any:
        outputs = plan.forward(pulled)
        context.plan, context.inputs = plan, 2 + len(anchors)
        context.learns = [one.rows.trainable for one in plan.features]
        context.set_materialize_grads(False)
        context.mark_non_differentiable(
            *[output for output, learns in zip(outputs, context.learns, strict=True) if not learns]
        )
        return tuple(outputs)

    @staticmethod
    def backward(context: Any, *gradients: Tensor | None) -> Any:
        # With backward(inputs=...), a table that is not among the inputs must get nothing.
        wanted = {
            rows
            for rows, (node, _) in zip(_learning(context), context.next_functions, strict=True)
            if torch._C._will_engine_execute_node(node)
        }
        pairs = zip(gradients, context.plan.features, strict=True)
        context.plan.backward([one if bags.rows in wanted else None for one, bags in pairs])
        return (None,) * context.inputs


def _learning(context: Any) -> list[Rows]:
    pairs = zip(context.plan.features, context.learns, strict=True)
    return list({bags.rows: None for bags, learns in pairs if learns})


def look_up(fetcher: Fetcher, features: list[Bags]) -> list[Tensor]:
    """For each feature, a row for each of its bags."""
    if not features:
        return []
    plan = Plan(features)
    pulled = fetcher.fetch(plan.selections)
    learning = {one.rows: None for one in features if one.rows.trainable}
    if not learning or not torch.is_grad_enabled():
        return plan.forward(pulled)
    anchors = [rows.anchor for rows in learning]
    return list(_Lookup.apply(plan, pulled, *anchors))  # type: ignore[no-untyped-call]
