"""The description of a table or tensor."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal, TypedDict

from psnode import _checks as checks
from psnode._errors import Invalid
from psnode._initializers import Initializer, Normal
from psnode._keys import seed_of
from psnode._optimizers import SGD, Optimizer
from psnode._wire import Json

Dtype = Literal["float32", "bfloat16", "float16"]
WhenFull = Literal["refuse", "skip", "evict"]

_MAX_DIM = 16_384
_MAX_AXES = 16
_MAX_DENSE_FLOATS = 2_000_000_000
_BLOCK_FLOATS = 1_024


@dataclass(frozen=True)
class TableSpec:
    """A sparse table or a dense tensor, as it is stored. A 0 turns a life-cycle rule off."""

    name: str
    dim: int
    """Floats in a row; for a tensor, in one of the blocks that it is stored as."""
    shape: tuple[int, ...]
    """Empty for a sparse table."""
    optimizer: Optimizer
    init: Initializer
    seed: int
    admit_after: int = 0
    """A key gets a row at this push; earlier gradients are dropped."""
    expire_after_steps: int = 0
    """Removes rows that were not updated for this many steps."""
    expire_after: timedelta = timedelta(0)
    """Removes rows that were not updated for this long, in whole seconds."""
    max_rows: int = 0
    """Caps the table by evicting its least recently updated rows."""
    when_full: WhenFull = "refuse"
    """What a push does with new keys when a server is at its memory budget."""
    dtype: Dtype = "float32"
    """How servers store the weights. Rows are pulled and pushed as float32 all the same."""


class LifeCycle(TypedDict, total=False):
    admit_after: int
    expire_after_steps: int
    expire_after: timedelta
    max_rows: int
    when_full: WhenFull


def default_spec(name: str, dim: int, shape: tuple[int, ...]) -> TableSpec:
    checks.name("table", name)
    return TableSpec(name, dim, shape, SGD(lr=0.01), Normal(0, 0.01), seed_of(name))


def dense_spec(name: str, shape: int | Sequence[int]) -> TableSpec:
    given = tuple(shape) if isinstance(shape, Sequence) else (shape,)
    checks.whole("the number of axes", len(given), 1, _MAX_AXES)
    sizes = tuple(checks.whole("an axis", size, 1, checks.MAX_LONG) for size in given)
    if math.prod(sizes) > _MAX_DENSE_FLOATS:
        raise Invalid(
            f"a dense tensor holds at most {_MAX_DENSE_FLOATS} floats; shape {sizes} does not "
            "fit. Split it, or use a sparse table keyed by row number"
        )
    return default_spec(name, min(math.prod(sizes), _BLOCK_FLOATS), sizes)


def optimizer_to_wire(optimizer: Optimizer) -> Json:
    if not isinstance(optimizer, Optimizer):
        raise Invalid(f"optimizer is {optimizer!r}; give one such as psnode.Adagrad(lr=0.05)")
    return {"kind": optimizer.kind, "settings": optimizer.settings}


def to_wire(spec: TableSpec, table_id: int = 0) -> Json:
    if not isinstance(spec.init, Initializer):
        raise Invalid(f"init is {spec.init!r}; give one such as psnode.Zeros()")
    age = spec.expire_after
    if not isinstance(age, timedelta) or age.microseconds or age.days < 0:
        raise Invalid(f"expire_after is {age!r}; give a timedelta of whole seconds, 0 or more")
    seed = checks.whole("seed", spec.seed, -(1 << 63), (1 << 64) - 1)
    return {
        "id": table_id,
        "name": spec.name,
        "dim": checks.whole("dim", spec.dim, 1, _MAX_DIM),
        "shape": spec.shape,
        "dtype": checks.one_of("dtype", spec.dtype, ("float32", "bfloat16", "float16")),
        "seed": seed - (1 << 64) if seed > checks.MAX_LONG else seed,
        "optimizer": optimizer_to_wire(spec.optimizer),
        "init": {"kind": spec.init.kind, "settings": spec.init.settings},
        "life_cycle": {
            "admit_after": checks.whole("admit_after", spec.admit_after, 0, 255),
            "expire_after_steps": checks.whole(
                "expire_after_steps", spec.expire_after_steps, 0, checks.MAX_INT
            ),
            "expire_after_seconds": int(age.total_seconds()),
            "max_rows": checks.whole("max_rows", spec.max_rows, 0, checks.MAX_LONG),
            "when_full": checks.one_of("when_full", spec.when_full, ("refuse", "skip", "evict")),
        },
    }


def from_wire(table: Json) -> TableSpec:
    life = table["life_cycle"]
    return TableSpec(
        table["name"],
        table["dim"],
        tuple(table["shape"]),
        Optimizer(table["optimizer"]["kind"], table["optimizer"]["settings"]),
        Initializer(table["init"]["kind"], table["init"]["settings"]),
        table.get("seed", 0),
        life.get("admit_after", 0),
        life.get("expire_after_steps", 0),
        timedelta(seconds=life.get("expire_after_seconds", 0)),
        life.get("max_rows", 0),
        life["when_full"],
        table["dtype"],
    )
