"""Checks of arguments, made before anything is sent."""

import math
import numbers
import operator
import unicodedata
from collections.abc import Sequence
from typing import Any

from psnode._errors import Invalid

MAX_INT = (1 << 31) - 1
MAX_LONG = (1 << 63) - 1
_MAX_NAME_BYTES = 255
_MAX_NAMESPACE_BYTES = 80
DEFAULT_NAMESPACE = "default"


def whole(what: str, value: Any, low: int, high: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise Invalid(f"{what} is {value!r}; it must be an integer") from None
    if not low <= number <= high:
        raise Invalid(f"{what} is {number}; it must be from {low} to {high}")
    return number


def finite(what: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    # Schedulers may keep a rate in a tensor, which is no Real but converts like one.
    if not (isinstance(value, numbers.Real) or getattr(value, "ndim", None) == 0):
        raise Invalid(f"{what} is {value!r}; it must be a number")
    number = float(value)
    if not math.isfinite(number):
        raise Invalid(f"{what} is {number}; it must be finite")
    if not low <= number <= high:
        bounds = f"{low:g} or more" if high == math.inf else f"from {low:g} to {high:g}"
        raise Invalid(f"{what} is {number:g}; it must be {bounds}")
    return number


def one_of(what: str, value: str, choices: Sequence[str]) -> str:
    if value not in choices:
        raise Invalid(f"{what} is {value!r}; it must be one of {', '.join(map(repr, choices))}")
    return value


def namespace(value: object) -> str:
    return name("namespace", value, _MAX_NAMESPACE_BYTES)


def name(what: str, value: object, max_bytes: int = _MAX_NAME_BYTES) -> str:
    if not isinstance(value, str):
        raise Invalid(f"a {what} name is text, not {type(value).__name__}")
    if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in value):
        raise Invalid(f"a {what} name may not hold control characters or lone surrogates")
    size = len(value.encode())
    if not 1 <= size <= max_bytes:
        raise Invalid(f"a {what} name has 1 to {max_bytes} bytes; this one has {size}")
    return value
