"""The Python client of ps-node, a parameter server. `psnode.torch` has the PyTorch modules.

>>> with psnode.connect("127.0.0.1:7355") as ps:
...     users = ps.table("users", dim=16, optimizer=psnode.Adagrad(lr=0.05))
...     rows = users.pull(ids)
...     users.push(ids, gradients)
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from psnode._batch import Batch
from psnode._changes import Change
from psnode._checkpoints import Checkpoint, Checkpoints
from psnode._client import Client, connect
from psnode._errors import (
    Closed,
    Conflict,
    Denied,
    Dropped,
    Error,
    Full,
    Invalid,
    NotFound,
    Outcome,
    Overflow,
    RolledBack,
    ShardLost,
    Timeout,
)
from psnode._group import GroupMember
from psnode._initializers import (
    Constant,
    HeNormal,
    HeUniform,
    Initializer,
    Normal,
    TruncatedNormal,
    Uniform,
    XavierNormal,
    XavierUniform,
    Zeros,
)
from psnode._local import local
from psnode._namespaces import NamespaceSize
from psnode._optimizers import (
    FTRL,
    SGD,
    Adadelta,
    Adagrad,
    Adam,
    Adamax,
    AdamW,
    Optimizer,
    RMSprop,
    RowwiseAdagrad,
    SparseAdam,
)
from psnode._queue import DataQueue, Split
from psnode._schedule import Schedule
from psnode._spec import TableSpec
from psnode._tables import DenseTensor, SparseTable
from psnode._text_ids import hash_ids

__all__ = [
    "FTRL",
    "SGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Batch",
    "Change",
    "Checkpoint",
    "Checkpoints",
    "Client",
    "Closed",
    "Conflict",
    "Constant",
    "DataQueue",
    "Denied",
    "DenseTensor",
    "Dropped",
    "Error",
    "Full",
    "GroupMember",
    "HeNormal",
    "HeUniform",
    "Initializer",
    "Invalid",
    "NamespaceSize",
    "Normal",
    "NotFound",
    "Optimizer",
    "Outcome",
    "Overflow",
    "RMSprop",
    "RolledBack",
    "RowwiseAdagrad",
    "Schedule",
    "ShardLost",
    "SparseAdam",
    "SparseTable",
    "Split",
    "TableSpec",
    "Timeout",
    "TruncatedNormal",
    "Uniform",
    "XavierNormal",
    "XavierUniform",
    "Zeros",
    "connect",
    "hash_ids",
    "local",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> ModuleType:
        """Makes `psnode.torch` work after `import psnode`, which alone never loads PyTorch."""
        if name == "torch":
            return importlib.import_module("psnode.torch")
        raise AttributeError(f"module 'psnode' has no attribute {name!r}")
