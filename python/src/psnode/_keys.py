"""Ids: what counts as one, which shard holds it, and how duplicates merge."""

from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from psnode._errors import Invalid

Ids = NDArray[np.int64]
Floats = NDArray[np.float32]
Spans = dict[int, tuple[int, int]]
"""For each shard that has keys, where they start and end among the sorted keys."""

FNV_BASIS, FNV_PRIME = 0xCBF29CE484222325, 0x100000001B3
_MASK = (1 << 64) - 1
_MAX_REMEMBERED_KEYS = 1 << 17
_MAX_FINGERPRINTED_KEYS = 1 << 15
"""Of this many distinct keys, two share 32 bits of their hash in one call out of eight."""
# Arrays of no dimension, since NumPy converts a scalar anew in every operation.
_GAMMA = np.array(0x9E3779B97F4A7C15, np.uint64)
_MIX_1 = np.array(0xBF58476D1CE4E5B9, np.uint64)
_MIX_2 = np.array(0x94D049BB133111EB, np.uint64)
_27, _30, _31, _32 = (np.array(bits, np.uint64) for bits in (27, 30, 31, 32))


def as_ids(ids: ArrayLike) -> Ids:
    """Integers of any width as int64. An unsigned id above 2**63 keeps its bits."""
    try:
        array = np.asarray(ids)
    except (TypeError, ValueError) as cause:
        raise Invalid(f"ids must form an array of integers: {cause}") from None
    if array.dtype.kind in "iu" or array.size == 0:
        return array.astype(np.int64, copy=False)
    if array.dtype.kind == "O" or (array.dtype.kind == "f" and isinstance(ids, list | tuple)):
        # NumPy makes floats of a list that mixes negative integers with ones above 2**63.
        boxed = np.array(ids, dtype=object)
        if all(isinstance(one, int | np.integer) for one in boxed.flat):
            return _from_python_integers([int(one) for one in boxed.flat]).reshape(boxed.shape)
    raise Invalid(
        f"ids must be integers, not {array.dtype}: floats lose the low bits of large ids, "
        "and text goes through psnode.hash_ids first"
    )


def _from_python_integers(ids: list[int]) -> Ids:
    if min(ids) < -(1 << 63) or max(ids) > _MASK:
        raise Invalid("ids must fit in 64 bits")
    return np.array([one & _MASK for one in ids], np.uint64).view(np.int64)


def hash_of(keys: Ids) -> NDArray[np.uint64]:
    z: NDArray[np.uint64] = keys.view(np.uint64) + _GAMMA
    z ^= z >> _30
    z *= _MIX_1
    z ^= z >> _27
    z *= _MIX_2
    z ^= z >> _31
    return z


def shard_of(hashes: NDArray[np.uint64], shards: int) -> NDArray[np.int64]:
    z = hashes >> _32
    z *= np.array(shards, np.uint64)
    z >>= _32
    return z.view(np.int64)


class Routing:
    """Keys sorted by shard. It keeps copies, and what it says never changes."""

    # Not cached_property: in Python 3.11 that takes a lock, which a fork may find held.
    _places: NDArray[np.intp] | None = None
    _distinct: bool | None = None

    def __init__(self, keys: Ids, shards: int) -> None:
        hashes = hash_of(keys)
        shard = shard_of(hashes, shards)
        self.order = shard.astype(np.uint16).argsort(kind="stable")  # 16 bits get a radix sort
        counts: list[int] = np.bincount(shard).tolist()
        self.spans: Spans = {
            index: (end - counts[index], end)
            for index, end in enumerate(accumulate(counts))
            if counts[index]
        }
        self.longest_span = max(counts, default=0)
        self.sorted_keys = keys.take(self.order).astype("<i8", copy=False).view(np.uint8).data
        self._hashes = hashes if len(keys) <= _MAX_FINGERPRINTED_KEYS else None
        self._input_bytes = keys.tobytes() if len(keys) <= _MAX_REMEMBERED_KEYS else None

    @property
    def reusable(self) -> bool:
        return self._input_bytes is not None

    def fits(self, keys: Ids) -> bool:
        return len(keys) == len(self.order) and keys.tobytes() == self._input_bytes

    def surely_distinct(self) -> bool:
        """False if a key repeats, and now and then if none does."""
        if self._distinct is None and self._input_bytes is not None:
            keys = np.frombuffer(self._input_bytes, np.int64)
            # Half of each hash sorts twice as fast as the keys.
            self._distinct = _ascend(keys) or not _has_ties(
                keys.copy() if self._hashes is None else self._hashes.astype(np.uint32)
            )
        return bool(self._distinct)

    def places(self) -> NDArray[np.intp]:
        """Where each key went. Gathering rows by this is twice as fast as scattering by `order`."""
        if self._places is None:
            places = np.empty_like(self.order)
            places[self.order] = np.arange(len(places))
            self._places = places
        return self._places


def seed_of(name: str) -> int:
    """A table's default seed: 64-bit FNV-1a of its name, signed."""
    value = fnv1a(name.encode())
    return value - (1 << 64) if value >> 63 else value


def fnv1a(data: bytes, value: int = FNV_BASIS) -> int:
    """Unsigned. `value` is the hash of the bytes that came before."""
    for byte in data:
        value = ((value ^ byte) * FNV_PRIME) & _MASK
    return value


def has_duplicates(keys: Ids) -> bool:
    return not _ascend(keys) and _has_ties(keys.copy())


def _ascend(keys: Ids) -> bool:
    """As np.unique leaves them."""
    return not np.count_nonzero(keys[1:] <= keys[:-1])


def _has_ties(scratch: NDArray[np.integer[Any]]) -> bool:
    scratch.sort()
    return bool(np.count_nonzero(scratch[1:] == scratch[:-1]))


def sum_duplicates(keys: Ids, values: Floats) -> tuple[Ids, Floats]:
    """Adds in input order, as the Java client does, so that both send the same bits."""
    if not has_duplicates(keys):
        return keys, values
    # return_index would make np.unique sort stably, at twice the cost.
    distinct, slot = np.unique(keys, return_inverse=True)
    first = np.full(len(distinct), len(keys))
    np.minimum.at(first, slot, np.arange(len(keys)))
    sums = values.take(first, axis=0)
    repeated = np.ones(len(keys), bool)
    repeated[first] = False
    # add.at keeps the order, which reduceat does not, and is fast only in one dimension.
    width = values.shape[1]
    cells = slot[repeated, None] * width + np.arange(width)
    with np.errstate(over="ignore", invalid="ignore"):
        np.add.at(sums.reshape(-1), cells.reshape(-1), values[repeated].reshape(-1))
    return distinct, sums


def keep_last(keys: Ids, values: Floats) -> tuple[Ids, Floats]:
    if not has_duplicates(keys):
        return keys, values
    distinct, from_end = np.unique(keys[::-1], return_index=True)
    return distinct, values.take(len(keys) - 1 - from_end, axis=0)
