"""The types that values have on the wire."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from psnode._errors import Invalid
from psnode._keys import Floats

WireType = Literal["float32", "float16", "bfloat16"]


@dataclass(frozen=True)
class Element:
    name: str
    code: int
    dtype: np.dtype[Any]
    overflows_at: float
    """The least magnitude that rounds to infinity."""

    def narrow(self, values: Floats) -> NDArray[Any]:
        """Rounds to the nearest, ties to even."""
        if self.name == "bfloat16":
            bits = values.view(np.uint32)
            rounded = bits >> 16
            rounded &= 1
            rounded += 0x7FFF
            rounded += bits
            rounded >>= 16
            return rounded.astype(self.dtype)
        if self.name == "float32":
            return values.astype(self.dtype, copy=False)
        with np.errstate(over="ignore"):
            return values.astype(self.dtype)

    def widen(self, values: NDArray[Any]) -> Floats:
        if self.name == "bfloat16":
            bits = values.astype(np.uint32)
            bits <<= 16
            return bits.view(np.float32)
        return values.astype(np.float32, copy=False)


FLOAT32 = Element("float32", 0, np.dtype("<f4"), math.inf)
_ALL = (
    FLOAT32,
    Element("float16", 1, np.dtype("<f2"), 2.0**16 - 2.0**4),
    Element("bfloat16", 2, np.dtype("<u2"), 2.0**128 - 2.0**119),
)


def element_named(name: str) -> Element:
    for element in _ALL:
        if element.name == name:
            return element
    raise Invalid(f"wire_type is {name!r}; it must be 'float32', 'float16' or 'bfloat16'")
