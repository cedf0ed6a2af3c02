"""A model that holds its own rows."""

import copy
import functools
import hashlib
import inspect
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from psnode._errors import Conflict, Invalid
from psnode._tables import SparseTable
from psnode.torch import _marks as marks
from psnode.torch import _plain
from psnode.torch._dense import Dense
from psnode.torch._embeddings import Embedding, EmbeddingBag, EmbeddingCollection
from psnode.torch._integration import is_state_check
from psnode.torch._lookup import Lookup
from psnode.torch._torchrec import EmbeddingBagCollection

_KINDS = (Embedding, EmbeddingBag, EmbeddingCollection, EmbeddingBagCollection, Dense)
_FORWARD_HOOKS = (
    *("_forward_hooks", "_forward_hooks_with_kwargs", "_forward_hooks_always_called"),
    *("_forward_pre_hooks", "_forward_pre_hooks_with_kwargs"),
)


def to_local(model: nn.Module) -> nn.Module:
    """A copy of `model` for inference, in `eval()` mode, with all rows in this process's memory.

    It takes the same ids and gives the same numbers. It needs no server, `torch.export` takes it,
    and a pickle of it loads without psnode. It raises `Conflict` if a table is written
    meanwhile, since the copy would mix rows of different steps.
    """
    model = unwrap(model)
    copier = _Copier()
    for module in reversed(list(model.modules())):
        copier.replace(module)
    copier.require_unchanged()
    plain: nn.Module = copy.deepcopy(model, copier.memo)
    for module in plain.modules():
        hooks = module._load_state_dict_pre_hooks
        for key in [key for key, hook in hooks.items() if is_state_check(hook)]:
            del hooks[key]
    return plain.eval()


def unwrap(model: nn.Module) -> nn.Module:
    """The model inside DDP and `torch.compile`."""
    if not isinstance(model, nn.Module):
        raise Invalid(f"the model must be a torch.nn.Module, not {type(model).__name__}")
    inner = model.module if isinstance(model, DistributedDataParallel) else None
    inner = model._modules.get("_orig_mod", inner)
    return model if inner is None else unwrap(inner)


@functools.cache
def _portable() -> Any:
    """`_plain` as a module outside psnode, named by its text so that releases do not mix."""
    source = inspect.getsource(_plain)
    title = f"local_embeddings_{hashlib.sha256(source.encode()).hexdigest()[:8]}"
    names = {"title": title, "source": source, "path": f"<{title}>"}
    exec(_plain.BOOTSTRAP, names)
    return names["module"]


class _Copier:
    """Fills the memo of `deepcopy`, which then puts the plain modules wherever ours were."""

    def __init__(self) -> None:
        self.memo: dict[int, Any] = {}
        self._tables: dict[object, tuple[Tensor, nn.Parameter]] = {}
        self._marks: list[tuple[SparseTable, marks.Mark]] = []

    def require_unchanged(self) -> None:
        """If no table has changed since before its scan, all the rows are those of this moment."""
        with marks.one_status():
            for table, mark in self._marks:
                if not mark.fits(table):
                    raise Conflict(
                        f"table {table.name!r} was written while to_local read the model, so the "
                        "copy would mix rows of different steps. Pause training, and call it again"
                    )

    def replace(self, module: nn.Module) -> Any:
        if id(module) in self.memo or not isinstance(module, _KINDS):
            return self.memo.get(id(module))
        if "forward" in vars(module) or type(module).forward not in [one.forward for one in _KINDS]:
            raise Invalid(
                f"to_local cannot copy the forward of {type(module).__name__}: let it hold a "
                "module of psnode.torch, and not inherit from one"
            )
        plain = self._plain_of(module)
        for hooks in _FORWARD_HOOKS:
            getattr(plain, hooks).update(getattr(module, hooks))
        self.memo[id(module)] = plain
        return plain

    def _plain_of(self, module: Any) -> Any:
        kinds = _portable()
        if isinstance(module, Embedding):
            return kinds.Embedding(*self._rows_of(module), module.padding_idx)
        if isinstance(module, EmbeddingBag):
            settings = module.padding_idx, module.mode, module.include_last_offset
            return kinds.EmbeddingBag(*self._rows_of(module), *settings)
        if isinstance(module, EmbeddingCollection):
            features = {name: self._copy(module[name]) for name in module._attributes}
            return kinds.EmbeddingCollection(features)
        if isinstance(module, EmbeddingBagCollection):
            bags = {name: self.replace(one) for name, one in module.embedding_bags.items()}
            return kinds.EmbeddingBagCollection(
                bags, module._pairs, module._names, module._weighted
            )
        return kinds.Dense(self._copy(module.module))

    def _copy(self, module: nn.Module) -> nn.Module:
        for inner in module.modules():
            self.replace(inner)
        return copy.deepcopy(module, self.memo)

    def _rows_of(self, module: Lookup) -> tuple[Tensor, nn.Parameter]:
        rows = module._rows
        rows.check_pin()
        key = rows.table.name, rows.dtype, rows.device
        if key not in self._tables:
            cluster = rows.table._cluster
            if not cluster.await_layout(cluster.deadline()).of_replica:  # it has no fingerprints
                self._marks.append((rows.table, marks.take(rows.table)))
            ids, values = _scan(rows.table)
            weight = nn.Parameter(values.to(rows.device, rows.dtype), requires_grad=False)
            self._tables[key] = ids.to(rows.device), weight
        return self._tables[key]


def _scan(table: SparseTable) -> tuple[Tensor, Tensor]:
    """The ids in ascending order, and their rows followed by two of zeros."""
    # A search needs an id to land on, so an empty table gets one, with the row that it reads as.
    pages = list(table.scan()) or [(np.zeros(1, np.int64), np.zeros((1, table.dim), np.float32))]
    ids, places = np.unique(np.concatenate([ids for ids, _ in pages]), return_inverse=True)
    rows = np.zeros((len(ids) + 2, table.dim), np.float32)
    while pages:
        page = pages.pop()[1]
        places, own = np.split(places, [len(places) - len(page)])
        rows[own] = page
    return torch.from_numpy(ids), torch.from_numpy(rows)
