"""Gradients on their way from `backward` to a push."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from psnode._group import GroupMember
from psnode._keys import Floats, Ids
from psnode._tables import SparseTable


def as_floats(tensor: Tensor) -> Floats:
    return tensor.detach().to("cpu", torch.float32).numpy()


class RowGradients:
    """What one table has gathered since the last step, from all modules that look it up."""

    def __init__(self, table: SparseTable, member: GroupMember | None) -> None:
        self.table = table
        self.member = member
        self.steps = 0
        """Of the optimizer, whether or not this table took part."""
        self.leaves: list[Tensor] = []
        """The rows of each lookup. An optimizer lists them as its parameters."""
        self._ids: dict[int, tuple[Ids, int | None]] = {}

    def record(self, leaf: Tensor, ids: Ids, padding_row: int | None) -> None:
        if id(leaf) not in self._ids:
            self._ids[id(leaf)] = ids, padding_row
            self.leaves.append(leaf)

    def __iter__(self) -> Iterator[tuple[Ids, Floats]]:
        for leaf in self.leaves:
            if leaf.grad is not None:
                ids, padding_row = self._ids[id(leaf)]
                gradients = as_floats(leaf.grad)
                if padding_row is None:
                    yield ids, gradients
                else:
                    yield np.delete(ids, padding_row), np.delete(gradients, padding_row, axis=0)

    def clear(self) -> None:
        for leaf in self.leaves:
            leaf.grad = None  # a retained graph may run backward again
        self.leaves.clear()
        self._ids.clear()
