"""Ids for strings. The hash is a stored format: trained rows are found by it."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from psnode._errors import Invalid
from psnode._keys import FNV_BASIS, FNV_PRIME, Ids, fnv1a

_CHUNK_STRINGS = 1 << 13
"""The bytes of this many strings stay in the processor's cache while they are gone through."""
_FEW_STRINGS = 32
"""For fewer, a Python loop is quicker than NumPy's calls for each byte position."""


def hash_ids(strings: str | Iterable[Any]) -> Ids:
    """The id of each string, as int64 in the input's shape: 64-bit FNV-1a of its UTF-8 bytes.

    Java's `Ids.hashIds` gives the same ids, and they never change between releases. Strings are
    taken as they are, so "Alice" and "alice " are two ids.
    """
    if isinstance(strings, Iterable) and not isinstance(strings, str | bytes | np.ndarray):
        strings = list(strings)
    array = np.asarray(strings, dtype=object)
    flat = array.reshape(-1).tolist()
    ids = np.empty(len(flat), np.int64)
    for at in range(0, len(flat), _CHUNK_STRINGS):
        ids[at : at + _CHUNK_STRINGS] = _hash_chunk(flat[at : at + _CHUNK_STRINGS])
    return ids.reshape(array.shape)


def _hash_chunk(strings: list[str]) -> Ids:
    data, starts, lengths = _encode(strings)
    # With the longest first, the strings that have a byte at some position are a prefix.
    order = np.argsort(-lengths)
    cursors, lengths = starts[order], lengths[order]
    octets = np.frombuffer(data, np.uint8)
    hashes = np.full(len(strings), FNV_BASIS, np.uint64)
    prime = np.array(FNV_PRIME, np.uint64)
    shared = int(lengths[_FEW_STRINGS]) if len(strings) > _FEW_STRINGS else 0
    for position, count in enumerate(np.searchsorted(-lengths, -np.arange(shared)).tolist()):
        active = hashes[:count]
        active ^= octets[position:].take(cursors[:count])
        active *= prime
    for index in np.flatnonzero(lengths > shared).tolist():
        start = int(cursors[index])
        rest = data[start + shared : start + int(lengths[index])]
        hashes[index] = fnv1a(rest, int(hashes[index]))
    ids = np.empty(len(strings), np.int64)
    ids[order] = hashes.view(np.int64)
    return ids


def _encode(strings: list[str]) -> tuple[bytes, Ids, Ids]:
    """All strings in UTF-8, each followed by a zero byte, with their starts and lengths."""
    try:
        data = "\0".join(strings).encode() + b"\0"
    except TypeError:
        other = next(one for one in strings if not isinstance(one, str))
        raise Invalid(
            f"hash_ids takes strings, in lists of one length, not {type(other).__name__}: give "
            "missing values a text of their own, decode bytes, and use integers as they are"
        ) from None
    except UnicodeEncodeError:
        raise Invalid("a string holds a lone surrogate, which has no UTF-8 bytes") from None
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == 0)
    if len(ends) != len(strings):  # some hold a zero of their own
        ends = np.cumsum([len(one.encode()) + 1 for one in strings]) - 1
    starts = np.concatenate([[0], ends[:-1] + 1])
    return data, starts, ends - starts
