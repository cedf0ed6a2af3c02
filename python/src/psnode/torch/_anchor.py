"""The parameter that stands for a table."""

from __future__ import annotations

import copy
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves
from torch.utils.hooks import RemovableHandle

from psnode._errors import Invalid

if TYPE_CHECKING:
    from psnode.torch._rows import Rows

_METADATA_METHODS = {
    *("size", "dim", "ndimension", "numel", "nelement", "element_size", "get_device", "stride"),
    *("storage_offset", "hash", "dir", "retain_grad", "has_names", "data_ptr", "untyped_storage"),
    *("is_floating_point", "is_complex", "is_contiguous", "is_shared", "is_inference", "is_conj"),
    *("is_neg", "_is_view", "_is_zerotensor"),
}
_VALUE_PROPERTIES = {"data", "T", "mT", "H", "mH", "real", "imag"}
_FACTORIES = {"new_zeros", "new_ones", "new_empty", "new_full", "new_tensor", "new"}


def operation_name(func: Any) -> str:
    """`add_`, `iadd` for `+=`, `shape` for reading a property, and `set data` for writing one."""
    name: str = getattr(func, "__name__", str(func))
    if name in ("__get__", "__set__"):
        owner = getattr(func.__self__, "fget", func.__self__)
        return f"{'set ' if name == '__set__' else ''}{owner.__name__}"
    return name[2:-2] if name.startswith("__") else name


def is_metadata(func: Any, name: str) -> bool:
    """Whether the operation neither reads nor writes a tensor's elements."""
    if getattr(func, "__name__", "") == "__get__":
        return name not in _VALUE_PROPERTIES
    return name in _METADATA_METHODS


class Anchor(nn.Parameter):
    """A module's `weight`, through which PyTorch's tools find its table.

    Its `requires_grad`, `dtype`, `grad` and hooks are the table's. It has no values, so whatever
    would read or write them is refused. Its one row is NaN, so that C++ code, which cannot be
    refused, gets no plausible number from it.
    """

    table_name: str
    _rows: Callable[[], Rows | None]

    @staticmethod
    def of(rows: Rows, requires_grad: bool) -> Anchor:
        values = torch.full((1, rows.dim), torch.nan, dtype=rows.dtype, device=rows.device)
        anchor = Tensor._make_subclass(Anchor, values, requires_grad)
        anchor.table_name = rows.table.name
        anchor.refer_to(rows, weakly=False)
        return anchor

    def refer_to(self, rows: Rows, *, weakly: bool) -> None:
        self._rows = weakref.ref(rows) if weakly else lambda: rows

    @property
    def orphaned(self) -> bool:
        return self._rows() is None

    @property
    def rows(self) -> Rows:
        if (rows := self._rows()) is None:
            raise Invalid(
                f"this weight of table {self.table_name!r} has outlived its module: keep the "
                "module for as long as you use its weight"
            )
        return rows

    @property
    def grad(self) -> Tensor | None:
        view: Tensor | None = self.rows.view_gradient()
        return view

    @grad.setter
    def grad(self, value: Tensor | None) -> None:
        self.rows.replace_gradient(value)

    @grad.deleter
    def grad(self) -> None:
        self.rows.replace_gradient(None)

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
        return self._register(self.rows.hooks, hook)

    def register_post_accumulate_grad_hook(self, hook: Callable[[Tensor], None]) -> RemovableHandle:
        return self._register(self.rows.post_hooks, hook)

    def _register(self, hooks: dict[int, Any], hook: object) -> RemovableHandle:
        self.rows.refuse_if_absorbed()
        handle = RemovableHandle(hooks)
        hooks[handle.id] = hook
        return handle

    def __repr__(self) -> str:  # type: ignore[override]
        return f"Parameter standing for the rows of {self.table_name!r}"

    def __format__(self, format_spec: str) -> str:
        return repr(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Anchor:
        return copy.deepcopy(self.rows, memo).anchor

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return getattr, (self.rows, "anchor")

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = operation_name(func), kwargs or {}
        if name in ("data", "detach"):
            return Anchor.of(args[0].rows, False)
        if name == "backward":
            for one in tree_leaves((args, kwargs)):
                if isinstance(one, Anchor):
                    one.rows.check_gradient_use()
        switches = name in ("requires_grad_", "set requires_grad")
        borrows_type = name in ("to", "type_as") and not isinstance(args[0], Anchor)
        harmless = is_metadata(func, name) or name in _FACTORIES or name == "backward"
        if switches or borrows_type or harmless:
            with torch._C.DisableTorchFunctionSubclass():
                result = func(*args, **kwargs)
            if switches:
                args[0].rows.follow_anchor()
            return result
        anchor = next(one for one in tree_leaves((args, kwargs)) if isinstance(one, Anchor))
        refuse_values(anchor.table_name, f"`{name}`")


def refuse_values(table: str, what: str) -> NoReturn:
    raise Invalid(
        f"{what} needs the whole weight of table {table!r}, whose rows are on the servers. Read "
        "rows by calling the module, and set them with table.assign(ids, values) or the table's "
        "init=. For a penalty, use the module's output or the weight_decay of the table's "
        "optimizer. psnode.torch.to_local(model) copies all rows here, and "
        "psnode.torch.local_parameters(model) lists the other parameters"
    )
