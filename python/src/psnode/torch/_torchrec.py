"""A stand-in for TorchRec's EmbeddingBagCollection. TorchRec's objects are taken by duck typing."""

import functools
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, Unpack

import numpy as np
import torch
from torch import nn

from psnode._client import Client
from psnode._errors import Conflict, Invalid, NotFound
from psnode._initializers import Constant, Initializer, Normal, Uniform, Zeros
from psnode._optimizers import Optimizer
from psnode._spec import Dtype, LifeCycle
from psnode._tables import SparseTable
from psnode.torch._embeddings import Collection, EmbeddingBag, is_standard
from psnode.torch._fetcher import Fetcher
from psnode.torch._lookup import Feature, check_eager, flat_ids, run
from psnode.torch._plain import keyed_output, module_name, split_jagged, strides_of
from psnode.torch._pooling import Bags, Plan, look_up

_DTYPES: dict[str, Dtype] = {"FP16": "float16", "BF16": "bfloat16"}


class EmbeddingBagCollection(Collection):
    """Takes a KeyedJaggedTensor and returns a KeyedTensor, as TorchRec's class of this name does.

    >>> bags = EmbeddingBagCollection(ps, tables=configs, optimizer=psnode.Adagrad(lr=0.05))

    Args:
        tables: TorchRec's `EmbeddingBagConfig`s. Each declares a table of its name. Its
            `num_embeddings` only sets the range of the initial values, since any id has a row.
        device: Is accepted and has no effect: outputs are on the input's device.
        optimizer: The tables' update rule. Without it and `init`, tables that exist are opened
            as they are.
        init: Replaces the configs' initial values.
        prefix: Goes before each table's name on the servers.
    """

    def __init__(
        self,
        ps: Client,
        tables: Sequence[Any],
        is_weighted: bool = False,
        device: torch.device | str | None = None,
        *,
        optimizer: Optimizer | None = None,
        init: Initializer | None = None,
        prefix: str = "",
        **life_cycle: Unpack[LifeCycle],
    ) -> None:
        super().__init__()
        if not isinstance(ps, Client):
            raise Invalid("EmbeddingBagCollection takes the client first, and then the tables")
        self._configs = list(tables)
        self._weighted = bool(is_weighted)
        self._fetcher = Fetcher()
        repeated = [name for name, n in Counter(one.name for one in tables).items() if n > 1]
        if repeated or not tables:
            raise Invalid(f"tables needs configs of distinct names, not {repeated}")
        modes = [_mode_of(config, self._weighted) for config in tables]
        self.embedding_bags = nn.ModuleDict()
        self._pairs: list[tuple[str, str]] = []
        for config, mode in zip(tables, modes, strict=True):
            table = _table(ps, prefix + config.name, config, optimizer, init, life_cycle)
            child = module_name(self.embedding_bags, config.name)
            self.embedding_bags[child] = EmbeddingBag(table, mode=mode, include_last_offset=True)
            if not config.feature_names:
                config.feature_names = [config.name]  # models read it from the config
            self._pairs += [(child, feature) for feature in config.feature_names]
        self._keys = [key for _, key in self._pairs]
        self._names = [
            f"{key}@{config.name}" if self._keys.count(key) > 1 else key
            for config in tables
            for key in config.feature_names
        ]
        self._widths = [one.embedding_dim for one in tables for _ in one.feature_names]

    def embedding_bag_configs(self) -> list[Any]:
        return self._configs

    def is_weighted(self) -> bool:
        return self._weighted

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def forward(self, features: Any) -> Any:
        modules = self._modules_for(features)
        standard = all([is_standard(module) for module in modules])
        learnt_weights = self._weighted and features.weights().requires_grad
        if standard and not learnt_weights and not torch.compiler.is_compiling():
            check_eager()
            pooled = look_up(self._fetcher, self._bags(modules, features))
        else:
            split = split_jagged(features, self._weighted)
            listed = [
                Feature(one, *split[key]) for one, key in zip(modules, self._keys, strict=True)
            ]
            if standard:
                pooled = run(self._fetcher, listed)
            else:
                pooled = [module(*arguments) for module, *arguments in listed]
        return keyed_output(features, pooled, self._keys, self._names, self._widths)

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def prefetch(self, features: Any) -> None:
        """Starts the pull for a later `forward` on these features, which is then one step stale."""
        self._fetcher.prefetch(Plan(self._bags(self._modules_for(features), features)).selections)

    def _modules_for(self, features: Any) -> list[Any]:
        if not hasattr(features, "lengths"):
            raise Invalid(f"the input must be a KeyedJaggedTensor, not {type(features).__name__}")
        given = set(features.keys())
        if missing := [key for key in self._keys if key not in given]:
            raise Invalid(f"the input lacks the features {missing}")
        if self._weighted and getattr(features, "weights_or_none", features.weights)() is None:
            raise Invalid("the collection is_weighted, and the input has no weights")
        return [self.embedding_bags[child] for child, _ in self._pairs]

    def _bags(self, modules: list[EmbeddingBag], features: Any) -> list[Bags]:
        """Cuts the input up in NumPy, where a slice costs a tenth of a tensor's."""
        keys, values = list(features.keys()), features.values()
        modules[0]._check(Feature(modules[0], values, features.lengths()))
        ids, lengths = flat_ids(values), features.lengths().cpu().numpy()
        offsets = np.concatenate([[0], lengths.cumsum()])
        firsts = list(accumulate(strides_of(features, len(keys), len(lengths)), initial=0))
        if firsts[-1] != len(lengths) or offsets[-1] != len(ids):
            raise Invalid("the input's lengths do not fit its keys and values")
        ends, places = offsets[firsts].tolist(), {key: at for at, key in enumerate(keys)}
        weights, device, all_bags = (
            features.weights() if self._weighted else None,
            values.device,
            [],
        )
        for module, key in zip(modules, self._keys, strict=True):
            at = places[key]
            bags = module._each_id(ids[ends[at] : ends[at + 1]], device)
            bags.starts = offsets[firsts[at] : firsts[at + 1]] - ends[at]
            bags.mean = module.mode == "mean"
            bags.weights = None if weights is None else weights[ends[at] : ends[at + 1]]
            all_bags.append(bags)
        return all_bags


def _mode_of(config: Any, weighted: bool) -> Any:
    pooling = getattr(config, "pooling", "sum")
    mode = str(getattr(pooling, "value", pooling)).lower()
    if mode not in ("sum", "mean") or (weighted and mode != "sum"):
        raise Invalid(
            f"table {config.name!r} pools by {mode}; it must be sum, or mean without is_weighted"
        )
    return mode


def _table(
    ps: Client,
    name: str,
    config: Any,
    optimizer: Optimizer | None,
    init: Initializer | None,
    life_cycle: LifeCycle,
) -> SparseTable:
    dim = config.embedding_dim
    try:
        table = ps.table(name)
    except NotFound:
        data_type = getattr(config, "data_type", None)
        dtype = _DTYPES.get(str(getattr(data_type, "value", data_type)))
    else:
        if table.dim != dim:
            raise Conflict(f"table {name!r} exists with dim {table.dim}, not {dim}")
        if optimizer is None and init is None and not life_cycle:
            return table
        dtype = table.spec.dtype
    init = init or _init_of(config)
    return ps.table(name, dim, optimizer=optimizer, init=init, dtype=dtype, **life_cycle)


def _init_of(config: Any) -> Initializer:
    """TorchRec's default is uniform within ±sqrt(1 / num_embeddings), as a partial function."""
    function = getattr(config, "init_fn", None)
    if function is None:
        bound = config.num_embeddings**-0.5
        low, high = (getattr(config, f"weight_init_{end}", None) for end in ("min", "max"))
        return Uniform(-bound if low is None else low, bound if high is None else high)
    given = {}
    if isinstance(function, functools.partial) and not function.args:
        given, function = function.keywords, function.func
    if function is nn.init.uniform_:
        return Uniform(given.get("a", 0), given.get("b", 1))
    if function is nn.init.normal_:
        return Normal(given.get("mean", 0), given.get("std", 1))
    if function is nn.init.constant_:
        return Constant(given["val"])
    if function is nn.init.zeros_:
        return Zeros()
    raise Invalid(
        f"the servers cannot run the init_fn of table {config.name!r}; give an initializer such "
        "as init=psnode.Normal(std=0.01)"
    )
