"""A job's local state as rows of a table. This is a stored format.

The state is a file of `torch.save`. Each float holds three of its bytes as a whole number, lowest
byte first, since rows must be finite. Row 0 has the first 1,024 of those floats, and so on.
"""

import io
import pickle
from typing import Any

import numpy as np
import torch

from psnode._batch import Batch
from psnode._client import Client
from psnode._errors import Invalid, NotFound

_DIM = 1024
_ROW_BYTES = 3 * _DIM
_PAGE_ROWS = 2048
_NUMPY = [
    np.dtype,
    np.ndarray,
    np.float64(0).__reduce__()[0],
    np.zeros(0).__reduce__()[0],
    *{type(np.dtype(code)) for code in "?bBhHiIlLqQefd"},
]


def encode(state: Any) -> bytes:
    file = io.BytesIO()
    try:
        torch.save(state, file)
    except (pickle.PicklingError, AttributeError, TypeError) as cause:
        raise Invalid(f"the state cannot be saved: {cause}") from None
    decode(file.getvalue())  # what could not be loaded is refused now, and not after a crash
    return file.getvalue()


def decode(data: bytes) -> Any:
    """Others may write to a cluster's checkpoints, so loading one must not run their code."""
    fresh = [one for one in _NUMPY if one not in torch.serialization.get_safe_globals()]
    try:
        torch.serialization.add_safe_globals(fresh)  # type: ignore[arg-type]
        return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as cause:
        raise Invalid(
            "a job's state may hold tensors, arrays, numbers, strings, lists and dictionaries. "
            "Allow another class with torch.serialization.add_safe_globals"
        ) from cause


def write(ps: Client, name: str, data: bytes) -> None:
    table = ps.table(name, _DIM)
    for at in range(0, len(data), _PAGE_ROWS * _ROW_BYTES):
        page = data[at : at + _PAGE_ROWS * _ROW_BYTES]
        octets = np.frombuffer(page + bytes(-len(page) % _ROW_BYTES), np.uint8).reshape(-1, 3)
        words = np.pad(octets, ((0, 0), (0, 1))).view("<u4").reshape(-1, _DIM)
        table.assign(at // _ROW_BYTES + np.arange(len(words)), words)


def read(ps: Client, name: str, size: int) -> bytes:
    table, count, pages = ps.table(name), -(-size // _ROW_BYTES), []
    for first in range(0, count, _PAGE_ROWS):
        ids = np.arange(first, min(first + _PAGE_ROWS, count), dtype=np.int64)
        ((words, found),) = Batch()._pull_exactly(table, ids).run()
        if not found.all():
            raise NotFound(f"table {name!r} lacks a part of the job's local state")
        pages.append(words.astype("<u4").view(np.uint8).reshape(-1, 4)[:, :3].tobytes())
    return b"".join(pages)[:size]
