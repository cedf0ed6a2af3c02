"""What all embedding modules share: the table as a parameter, and the way to its rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, NoReturn, Self

import torch
from torch import Tensor, nn

from psnode._errors import Invalid
from psnode._keys import Ids, as_ids
from psnode._tables import SparseTable
from psnode.torch import _marks as marks
from psnode.torch import _operators as operators
from psnode.torch._anchor import Anchor, refuse_values
from psnode.torch._fetcher import Fetcher
from psnode.torch._pooling import Bags, Plan, look_up
from psnode.torch._rows import Rows


class Feature(NamedTuple):
    """A module with its arguments."""

    module: Lookup
    ids: Tensor
    offsets: Tensor | None = None
    weights: Tensor | None = None


class Lookup(nn.Module):
    """A module on a table. Its parameter `weight` stands for the rows, and its state is a mark.

    Subclasses also inherit from their twin in torch.nn, for code that picks modules by `isinstance`
    and would otherwise pass over them in silence. They use none of the twin's code.
    """

    max_norm: Any = None
    norm_type = 2.0
    scale_grad_by_freq = False
    sparse = False

    def __init__(self, table: SparseTable, padding_idx: int | None, freeze: bool) -> None:
        nn.Module.__init__(self)
        if not isinstance(table, SparseTable):
            raise Invalid(
                f"{type(self).__name__} takes a table and no vocabulary size: "
                'give it ps.table("name", dim=...)'
            )
        self.table = table
        self.embedding_dim = table.dim
        self.padding_idx = None if padding_idx is None else int(as_ids(padding_idx))
        self._fetcher = Fetcher()
        self._frozen_alone = bool(freeze)
        self._use(Rows(table, not freeze))

    def _use(self, rows: Rows) -> None:
        self._hold(rows)
        self._parameters["weight"] = rows.anchor

    def _hold(self, rows: Rows) -> None:
        if (earlier := vars(self).get("_rows", rows)) is not rows:
            earlier.remove_module(self)
        self._rows = rows
        rows.add_module(self)

    @property
    def freeze(self) -> bool:
        """Unlike `requires_grad_`, setting it leaves other modules on the same table training."""
        return not self._rows.trainable

    @freeze.setter
    def freeze(self, freeze: bool) -> None:
        if freeze and (shared := self._rows).shared:
            self._use(Rows(self.table, False, shared.dtype, shared.device, shared.pin))
            self._tie_once_thawed(shared)
        self._frozen_alone = bool(freeze)
        self._rows.anchor.requires_grad_(not freeze)

    def _tie(self, rows: Rows) -> None:
        """Gives it the parameter of another module on its table, as `a.weight = b.weight` would."""
        if rows is not self._rows:
            rows.absorb(self._rows)
            self._use(rows)

    def _tie_once_thawed(self, rows: Rows) -> None:
        def thaw() -> None:
            rows.anchor.requires_grad_(True)
            self._tie(rows)

        self._rows.trainer, self._rows.on_thaw = rows.trainer, thaw

    # These three are the ways to `weight`. Each notes whether the program gets it apart from the
    # table's other modules, which matters if the optimizer ties it away: see `check_gradient_use`.

    def named_modules(
        self, memo: set[nn.Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, nn.Module]]:
        self._note_listing(memo or ())
        return super().named_modules(memo, prefix, remove_duplicate)  # type: ignore[no-any-return]

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, nn.Parameter]]:
        self._note_listing(())
        return super().named_parameters(prefix, recurse, remove_duplicate)

    def __getattr__(self, name: str) -> Any:
        if name == "weight":
            self._note_listing(())
        return super().__getattr__(name)

    def _note_listing(self, earlier: Iterable[nn.Module]) -> None:
        if not torch.compiler.is_compiling() and not self._rows.listed_alone:
            tables = (one.table.name for one in earlier if isinstance(one, Lookup))
            self._rows.listed_alone = self.table.name not in tables

    def prefetch(self, input: Tensor) -> None:
        """Starts the pull for a later `forward` on these ids, which is then one step stale."""
        prefetch(self._fetcher, [Feature(self, input)])

    def extra_repr(self) -> str:
        return f"{self.table.name!r}, {self.embedding_dim}, padding_idx={self.padding_idx}"

    def _is_training(self) -> bool:
        """Under `eval()` too, a pass whose gradients an optimizer may apply is a training pass."""
        return self.training or (torch.is_grad_enabled() and self._rows.trainer is not None)

    def _check(self, feature: Feature) -> None:
        ids = feature.ids
        if not isinstance(ids, Tensor):
            if isinstance(ids, torch.fx.Proxy):
                refuse_tracing("torch.fx")
            raise Invalid(f"ids for {self.table.name!r} must be a tensor, not {type(ids).__name__}")
        if ids.is_floating_point():
            raise Invalid(f"ids for {self.table.name!r} must be integers, not {ids.dtype}")

    def _bags(self, feature: Feature) -> tuple[Bags, bool]:
        """The feature for `look_up`, and whether that pools it. If not, it gives a row an id."""
        raise NotImplementedError

    def _finish(self, feature: Feature, rows: Tensor) -> Tensor:
        """The module's output, from a row for each id."""
        raise NotImplementedError

    def _each_id(self, ids: Ids, device: torch.device) -> Bags:
        if self._parameters.get("weight") is not self._rows.anchor:
            self._follow_weight()
        return Bags(self._rows, ids, self._is_training(), device)

    def _follow_weight(self) -> None:
        weight = self._parameters.get("weight")
        if not isinstance(weight, Anchor) or weight.rows.table.name != self.table.name:
            refuse_values(self.table.name, "a replaced or parametrized weight")
        if weight.rows is self._rows and weight.requires_grad != self._rows.trainable:
            refuse_values(self.table.name, "a functional call with detached parameters")
        self._hold(weight.rows)

    def register_parameter(self, name: str, param: nn.Parameter | None) -> None:
        if name != "weight":
            super().register_parameter(name, param)
        elif isinstance(param, Anchor) and param.rows.table.name == self.table.name:
            param.rows.shared |= param.rows is not self._rows
            self._use(param.rows)
        else:
            refuse_values(self.table.name, "replacing `weight`")

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("max_norm", "scale_grad_by_freq") and value:
            raise Invalid(f"tables have no {name}: scale the module's output, or its gradient")
        super().__setattr__(name, value)

    @classmethod
    def from_pretrained(cls, *arguments: Any, **keywords: Any) -> NoReturn:
        raise Invalid(
            f"to start from trained weights, call table.assign(ids, weight) and then make a "
            f"{cls.__name__}(table), with freeze=True if it must stay as it is"
        )

    def __delattr__(self, name: str) -> None:
        if name == "weight":
            refuse_values(self.table.name, "replacing `weight`")
        super().__delattr__(name)

    def reset_parameters(self) -> NoReturn:
        raise Invalid(
            f"table {self.table.name!r} outlives its modules, and other trainers may use it. To "
            "start afresh, ps.drop it and declare it again"
        )

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        rows = self._rows
        rows.convert(fn(torch.empty(1, 1, dtype=rows.dtype, device=rows.device)))
        self._parameters["weight"] = None  # keeps its place, and is passed over
        try:
            super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        finally:
            self._use(rows)
        return self

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if mark := self._rows.pin or self._rows.mark():
            destination[f"{prefix}weight"] = mark.as_tensor()
        else:
            del destination[f"{prefix}weight"]

    def _check_state(self, state: Mapping[str, Any], prefix: str) -> None:
        if (value := state.get(f"{prefix}weight")) is None:
            return
        mark = marks.parse(value)
        if mark is None:
            raise Invalid(
                f"the state's {prefix}weight is no mark of table {self.table.name!r}. To start "
                "from trained weights, call table.assign(ids, weight) and take the entry out of "
                "the state. States cannot be cast or averaged with their marks in them: see "
                "psnode.torch.without_marks"
            )
        if not mark.fits(self.table):
            raise marks.moved_on(f"table {self.table.name!r}")

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *arguments: Any) -> None:
        self._check_state(state_dict, prefix)
        mark = marks.parse(state_dict.pop(f"{prefix}weight", None))
        if mark is not None and self._rows.pin is not None:
            self._rows.pin = mark
        self._parameters["weight"] = None
        try:
            super()._load_from_state_dict(state_dict, prefix, *arguments)
        finally:
            self._use(self._rows)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        if "_rows" not in state:  # a whole model that release 0.1.0 saved
            self._frozen_alone = vars(self).pop("freeze")
            self._use(Rows(self.table, not self._frozen_alone))
        self._hold(self._rows)

    def __prepare_scriptable__(self) -> NoReturn:
        refuse_tracing("torch.jit.script")

    def _replicate_for_data_parallel(self) -> NoReturn:
        raise Invalid("DataParallel cannot copy a table; use DistributedDataParallel")


def flat_ids(ids: Tensor) -> Ids:
    return as_ids(ids.cpu().numpy()).reshape(-1)


def refuse_tracing(tool: str) -> NoReturn:
    raise Invalid(
        f"{tool} cannot take in rows that are on the servers: give it psnode.torch.to_local(model)"
    )


def run(fetcher: Fetcher, features: list[Feature]) -> list[Tensor]:
    """Each feature's output, in one round trip."""
    if torch.compiler.is_exporting():
        refuse_tracing("torch.export")
    if torch.compiler.is_compiling():
        return _run_operators(fetcher, features)
    check_eager()
    for feature in features:
        feature.module._check(feature)
    planned = [feature.module._bags(feature) for feature in features]
    outputs = look_up(fetcher, [bags for bags, _ in planned])
    return [
        output if done else feature.module._finish(feature, output)
        for feature, (_, done), output in zip(features, planned, outputs, strict=True)
    ]


def check_eager() -> None:
    if torch._C._get_tracing_state():
        refuse_tracing("torch.jit.trace")
    if torch._C._are_functorch_transforms_active():
        refuse_tracing("a transform of torch.func")


def _run_operators(fetcher: Fetcher, features: list[Feature]) -> list[Tensor]:
    for feature in features:
        feature.module._check(feature)
    modules = [feature.module for feature in features]
    pulled = operators.pull(
        fetcher.name,
        [module._rows.name for module in modules],
        [module._rows.link.detach() for module in modules],
        [feature.ids for feature in features],
        [module._is_training() for module in modules],
        [module.padding_idx is not None for module in modules],
        [module.padding_idx or 0 for module in modules],
    )
    outputs = []
    for feature, rows in zip(features, pulled, strict=True):
        module, table = feature.module, feature.module._rows
        if table.trainable and torch.is_grad_enabled():
            rows = operators.attach(rows, table.link, table.name, feature.ids, module.padding_idx)
        outputs.append(module._finish(feature, rows))
    return outputs


@torch.compiler.disable  # type: ignore[untyped-decorator]
def prefetch(fetcher: Fetcher, features: list[Feature]) -> None:
    all_bags = []
    for module, ids, *_ in features:
        Lookup._check(module, Feature(module, ids))
        all_bags.append(module._each_id(flat_ids(ids), ids.device))
        all_bags[-1].drop_padding(module.padding_idx)
    if all_bags:
        fetcher.prefetch(Plan(all_bags).selections)


def has_hooks(module: nn.Module) -> bool:
    """If so, a collection must call the module, and not just fetch its rows with the others'."""
    return bool(
        module._forward_hooks
        or "forward" in module.__dict__
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or nn.modules.module._global_forward_hooks
        or nn.modules.module._global_forward_pre_hooks
        or nn.modules.module._global_backward_hooks
        or nn.modules.module._global_backward_pre_hooks
    )


def tie(lookups: list[Lookup]) -> list[Rows]:
    """Gives the modules on each table one parameter, so that its gradient is one, and has one norm.

    A module that was given `freeze=True` keeps a parameter of its own until that is thawed.
    """
    alone = {lookup: lookup._frozen_alone and lookup.freeze for lookup in lookups}
    tables: dict[str, Rows] = {}
    for lookup in sorted(lookups, key=alone.__getitem__):
        rows = tables.setdefault(lookup.table.name, lookup._rows)
        if alone[lookup] and rows is not lookup._rows:
            lookup._tie_once_thawed(rows)
        else:
            lookup._tie(rows)
    return [tables[name] for name in dict.fromkeys(lookup.table.name for lookup in lookups)]
