"""The gradient of one table, on its way from `backward` to a push."""

import numpy as np
import torch
from torch import Tensor

from psnode._errors import Invalid
from psnode._keys import Floats, Ids, sum_duplicates

_MERGE_AFTER_PARTS = 64


def as_floats(tensor: Tensor) -> Floats:
    return tensor.float().numpy(force=True)


class Gradient:
    """Rows of gradient by id. It is a list of parts to be summed, until somebody looks at it.

    Then it becomes one tensor, with a last row that stands for all ids that have no gradient. That
    row lets an operation such as `max` or `isfinite` give what it would on the whole table, and
    shows when an operation such as `add_(1)` has given those ids a gradient.
    """

    def __init__(self, dim: int, *, computed: bool = True) -> None:
        self.dim = dim
        self.computed = computed
        """False while it only holds a place for the gradient that another rank may have."""
        self.joined = False
        """Whether it is the gradient of all ranks' batches, and no longer this rank's share."""
        self._parts: list[tuple[Ids, Floats]] = []
        self._merged: tuple[Ids, Tensor] | None = None

    def with_values(self, values: Tensor) -> "Gradient":
        """Another gradient of the same ids. `values` has the last row for all others."""
        gradient = Gradient(self.dim, computed=self.computed)
        gradient._merged, gradient.joined = (self.merged()[0], values), self.joined
        return gradient

    def add(self, ids: Ids, values: Floats) -> None:
        """`ids` must ascend."""
        self._parts, self._merged = [*self.parts(), (ids, values)], None
        self.computed = True
        if len(self._parts) > _MERGE_AFTER_PARTS:  # a table that nobody steps must not grow forever
            self._parts = [self.summed()]

    def clear(self) -> None:
        self._parts, self._merged, self.joined = [], None, False

    def parts(self) -> list[tuple[Ids, Floats]]:
        if self._merged is None:
            return self._parts
        ids, values = self._merged
        # NaN is what scaling by a norm of NaN leaves there, and the push names that fault better.
        if values[-1].nan_to_num(0).any():
            raise Invalid(
                "this gradient was changed for every id, also for those that the batch did not "
                "look up, and only looked-up rows can be pushed: change the gradient of the "
                "module's output instead, with output.register_hook(...)"
            )
        return [(ids, as_floats(values[:-1]))]

    def summed(self) -> tuple[Ids, Floats]:
        """Distinct ids in ascending order, and their gradients."""
        parts = self.parts()
        if not parts:
            return np.zeros(0, np.int64), np.zeros((0, self.dim), np.float32)
        if len(parts) == 1:
            return parts[0]
        all_ids, all_values = zip(*parts, strict=True)
        ids, values = sum_duplicates(np.concatenate(all_ids), np.concatenate(all_values))
        order = ids.argsort()
        return ids[order], values[order]

    def merged(self) -> tuple[Ids, Tensor]:
        """The ids, and the tensor with the extra row, which may be changed in place."""
        if self._merged is None:
            ids, values = self.summed()
            others = np.zeros((1, self.dim), np.float32)
            self._parts, self._merged = [], (ids, _tensor(np.concatenate([values, others])))
        return self._merged

    def widen(self, ids: Ids) -> None:
        """Gives it a row of its own for each of `ids`, which ascend and include those it has."""
        own, values = self.merged()
        if len(own) < len(ids):
            places = np.full(len(ids) + 1, len(own))
            places[ids.searchsorted(own)] = np.arange(len(own))
            self._merged = ids, _tensor(values.numpy()[places])


def _tensor(values: Floats) -> Tensor:
    with torch.inference_mode(False):  # or it could not be clipped outside that mode
        return torch.from_numpy(values)
