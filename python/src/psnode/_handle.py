"""What sparse tables and dense tensors have in common."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from psnode._cluster import Cluster
from psnode._errors import Conflict, Invalid
from psnode._keys import Floats, Ids, Routing
from psnode._optimizers import Optimizer
from psnode._spec import TableSpec, from_wire
from psnode._wire import Json


class Handle:
    _was_written = False
    _rolled_back = False
    """Whether the table has gone back by another's doing, and no write has failed for that yet."""
    _declared: Optimizer | None = None
    """The optimizer that the declaration asked for, where it differs from the stored one."""

    def __init__(self, cluster: Cluster, answer: Json, declared: Optimizer | None = None) -> None:
        table = answer["table"]
        self._created = bool(answer.get("created"))
        self._cluster = cluster
        self._restores = cluster.restores
        self._id: int = table["id"]
        self._spec = from_wire(table)
        if declared is not None and declared._differences(self._spec.optimizer):
            self._declared = declared
        self._routing: Routing | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_routing": None}

    @property
    def spec(self) -> TableSpec:
        """As it was stored when this handle was opened."""
        return self._spec

    @property
    def name(self) -> str:
        return self._spec.name

    def __repr__(self) -> str:
        size = f"shape={self._spec.shape}" if self._spec.shape else f"dim={self._spec.dim}"
        return f"{type(self).__name__}({self.name!r}, {size}, {self._spec.optimizer!r})"

    def _current_id(self) -> int:
        """A restore gives a table a new id. This client's own restores need not fail a write."""
        if self._restores != self._cluster.restores:
            self._reopen(self._cluster.deadline())
        return self._id

    def _reopen(self, deadline: float) -> None:
        restores = self._cluster.restores
        table = self._cluster.call("table.open", {"name": self.name, "id": self._id}, deadline)[
            "table"
        ]
        spec = from_wire(table)
        if (spec.dim, spec.shape) != (self._spec.dim, self._spec.shape):
            raise Conflict(f"{self.name!r} was restored with another size; open it again")
        own = self._cluster.restored_at.get(spec.name, 0) > self._restores
        self._rolled_back = not own and (self._rolled_back or table["id"] != self._id)
        self._id, self._spec, self._restores = table["id"], spec, restores

    def _last_routing(self, keys: Ids) -> Routing | None:
        """A push mostly names the ids of the pull before it, so the last routing is kept."""
        routing = self._routing
        return routing if routing is not None and routing.fits(keys) else None

    def _route(self, keys: Ids, shards: int) -> Routing:
        routing = self._last_routing(keys)
        if routing is None:
            routing = Routing(keys, shards)
            self._routing = routing if routing.reusable else None
        return routing

    def _floats(self, values: ArrayLike, shape: tuple[int, ...]) -> Floats:
        """Values of exactly this shape. A near miss, such as a transpose, is never reshaped."""
        try:
            array = np.asarray(values)
        except (TypeError, ValueError) as cause:
            raise Invalid(f"values for {self.name!r} must form an array: {cause}") from None
        if array.dtype.kind not in "fiub":
            raise Invalid(f"values for {self.name!r} must be real numbers, not {array.dtype}")
        if array.shape != shape:
            if array.size or 0 not in shape:
                raise Invalid(f"values for {self.name!r} have shape {array.shape}, not {shape}")
            array = array.reshape(shape)
        if array.dtype == np.float32:
            return array
        with np.errstate(over="ignore"):  # what overflows is refused later, as infinite
            return array.astype(np.float32)
