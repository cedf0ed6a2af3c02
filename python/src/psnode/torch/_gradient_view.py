"""What `weight.grad` returns: a tensor that computes on the rows' real gradients."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from psnode._errors import Invalid
from psnode.torch._anchor import is_metadata, operation_name
from psnode.torch._gradient import Gradient

if TYPE_CHECKING:
    from psnode.torch._rows import Rows

_ALIASES = {"data", "detach", "contiguous"}
_SCALINGS = {"mul_", "div_", "imul", "idiv", "itruediv"}
_AUGMENTED = {"iadd", "isub", "imul", "idiv", "itruediv", "ipow"}
_ELEMENTWISE = {
    *("abs", "neg", "sign", "sqrt", "square", "pow", "clone", "copy", "nan_to_num", "where"),
    *("add", "sub", "mul", "div", "true_divide", "clamp", "clamp_min", "clamp_max", "clip"),
    *_AUGMENTED,
    *("radd", "rsub", "rmul", "truediv"),
    *("isfinite", "isnan", "isinf", "eq", "ne", "lt", "le", "gt", "ge", "invert", "and", "or"),
    *("logical_not", "masked_fill", "fill", "zeros_like", "to", "cpu", "float", "double"),
}
_FLATTENINGS = {"flatten", "ravel", "view", "reshape"}
_EXTREMES = {"max", "min", "amax", "amin", "any", "all", "equal", "allclose"}
_SUMS = {"sum", "count_nonzero", "norm", "linalg_norm", "linalg_vector_norm"}


class GradientView(Tensor):
    """Stands for the gradient of a whole table, which has no row numbers and no size.

    It allows the operations whose result depends on neither, such as norms, scaling and clamping,
    and refuses all others. A flat view has been flattened, and perhaps joined to other gradients
    by `torch.cat`; it has no `rows`, and is good only for reductions.
    """

    rows: Rows | None
    gradient: Gradient
    flat: Tensor
    others: Tensor
    """In a flat view, the elements that stand for the ids without a gradient."""
    has_graph = False
    """Whether PyTorch's gradient would be differentiable, which the rows' never is."""

    @staticmethod
    def of(rows: Rows, gradient: Gradient, dtype: torch.dtype = torch.float32) -> GradientView:
        view: GradientView = Tensor._make_wrapper_subclass(
            GradientView, (1, gradient.dim), dtype=dtype, device=torch.device("cpu")
        )
        view.rows, view.gradient = rows, gradient
        return view

    @staticmethod
    def _flat(values: Tensor, others: Tensor) -> GradientView:
        view: GradientView = Tensor._make_wrapper_subclass(
            GradientView, (1,), dtype=values.dtype, device=torch.device("cpu")
        )
        view.rows, view.flat, view.others = None, values, others
        return view

    def _elements(self) -> tuple[Tensor, Tensor]:
        """All elements, and those of them that stand for the ids without a gradient."""
        if self.rows is None:
            return self.flat, self.others
        self.rows.join(self.gradient)
        values = self.gradient.merged()[1]
        return values, values[-1]

    def __repr__(self) -> str:  # type: ignore[override]
        return f"gradient of the rows of {self.rows.table.name!r}" if self.rows else "row gradients"

    def __format__(self, format_spec: str) -> str:
        return repr(self)

    def __deepcopy__(self, memo: object) -> Tensor:
        return self.clone()

    @classmethod
    def __torch_dispatch__(cls, func: Any, *_: Any, **__: Any) -> Any:  # type: ignore[override]
        _refuse(str(func))  # reached by calls from C++, such as the collectives'

    @classmethod
    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = operation_name(func), kwargs or {}
        if is_metadata(func, name) or name in ("requires_grad_", "detach_"):
            with torch._C.DisableTorchFunctionSubclass():
                return args[0] if name == "detach_" else func(*args, **kwargs)
        if name in ("data", "detach") and args[0].has_graph:
            return GradientView.of(args[0].rows, args[0].gradient)
        if torch.is_grad_enabled() and not name.endswith("_") and name not in _AUGMENTED:
            _require_no_graph(tree_leaves((args, kwargs)))
        if name == "_amp_foreach_non_finite_check_and_unscale_":
            return _unscale(func, *args)
        if name.startswith("_foreach_"):
            return _for_each(name.removeprefix("_foreach_"), args, kwargs)
        if isinstance(out := kwargs.get("out"), GradientView):
            return out.copy_(func(*args, **{**kwargs, "out": None}))
        if name in _ALIASES:
            return args[0]
        if name in ("cat", "concat") and all(one.dim() == 1 for one in args[0]):
            return _concatenate(args[0])
        if name in _FLATTENINGS and args[1:] in ((), (-1,), ((-1,),)) and not kwargs:
            values, others = args[0]._elements()
            return GradientView._flat(values.reshape(-1), others)
        if name in ("set data", "copy_") and _are_of_one_table(*args[:2]):
            return _elementwise(Tensor.copy_, "copy_", args[:2], {})
        if name == "zero_" and args[0].rows is not None:
            args[0].gradient.clear()
            return args[0]
        if name in _EXTREMES or name in _SUMS:
            return _reduce(func, name, args, kwargs)
        if name.removesuffix("_") in _ELEMENTWISE:
            return _elementwise(func, name, args, kwargs)
        _refuse(name)


def _require_no_graph(operands: list[Any]) -> None:
    if any(isinstance(one, GradientView) and one.has_graph for one in operands):
        raise Invalid(
            "a table's gradient cannot be differentiated, even with create_graph=True. Read it as "
            "weight.grad.detach(), and for a gradient penalty use "
            "torch.autograd.grad(loss, output, create_graph=True) on the module's output"
        )


def _are_of_one_table(*views: object) -> bool:
    if not all(isinstance(view, GradientView) and view.rows for view in views):
        return False
    return len({view.rows.table.name for view in views}) == 1  # type: ignore[attr-defined]


def _call(func: Callable[..., Any], name: str, args: Any, kwargs: Any, join: bool = True) -> Any:
    """Calls `func` with real tensors in place of the views, their rows aligned by id."""
    tensors = [one for one in (*args, *kwargs.values()) if isinstance(one, Tensor)]
    views = list({id(one): one for one in tensors if isinstance(one, GradientView)}.values())
    if any(one.numel() != 1 for one in tensors if not isinstance(one, GradientView)):
        _refuse(f"{name} with a tensor of several elements")
    if len(views) > 1 and not _are_of_one_table(*views):
        _refuse(f"{name} with the gradient of another table")
    for view in views if join else ():
        view._elements()
    if len(views) > 1:
        ids = functools.reduce(np.union1d, [view.gradient.merged()[0] for view in views])
        for view in views:
            view.gradient.widen(ids)

    def real(one: Any) -> Any:
        if isinstance(one, GradientView):
            return one.flat if one.rows is None else one.gradient.merged()[1]
        return one.cpu() if isinstance(one, Tensor) else one

    return func(*map(real, args), **{key: real(value) for key, value in kwargs.items()})


def _first_view(args: Any, kwargs: Any) -> GradientView:
    return next(one for one in (*args, *kwargs.values()) if isinstance(one, GradientView))


def _elementwise(func: Callable[..., Any], name: str, args: Any, kwargs: Any) -> Any:
    view = _first_view(args, kwargs)
    in_place = name.endswith("_") or name in _AUGMENTED
    if kwargs.get("out") is not None or (in_place and (view is not args[0] or view.rows is None)):
        _refuse(name)
    # Scaling a rank's share scales the joined gradient, so the ranks need not meet for it.
    scales = name in _SCALINGS and not any(isinstance(one, GradientView) for one in args[1:])
    result = _call(func, name, args, kwargs, join=not scales)
    if in_place:
        view.gradient.parts()  # refuses now what the step would
        return view
    if not isinstance(result, Tensor):
        _refuse(name)
    if view.rows is None:
        others = GradientView._flat(view.others, view.others)
        replaced = [others if one is view else one for one in args]
        return GradientView._flat(result.cpu(), _call(func, name, replaced, kwargs).cpu())
    values = view.gradient.merged()[1]
    if result is values:
        return view
    if result.shape != values.shape:
        _refuse(name)
    return GradientView.of(view.rows, view.gradient.with_values(result.cpu()), result.dtype)


def _reduce(func: Callable[..., Any], name: str, args: Any, kwargs: Any) -> Any:
    if name in _SUMS and _first_view(args, kwargs)._elements()[1].nan_to_num(0).any():
        _refuse(f"{name} over ids that have no gradient")
    result = _call(func, name, args, kwargs)
    if not isinstance(result, bool) and not (isinstance(result, Tensor) and result.dim() == 0):
        _refuse(f"{name} along one dimension")
    return result


def _concatenate(tensors: list[Tensor]) -> GradientView:
    views = [one._elements() for one in tensors if isinstance(one, GradientView)]
    plain = [one.detach().cpu() for one in tensors if not isinstance(one, GradientView)]
    values, others = zip(*views, strict=True)
    return GradientView._flat(torch.cat([*values, *plain]), torch.cat(others))


def _for_each(name: str, args: Any, kwargs: Any) -> list[Tensor]:
    method = torch.linalg.vector_norm if name == "norm" else getattr(Tensor, name)
    columns = [one if isinstance(one, list | tuple) else [one] * len(args[0]) for one in args]
    return [method(*row, **kwargs) for row in zip(*columns, strict=True)]


def _unscale(func: Any, gradients: list[Tensor], found_inf: Tensor, inverse_scale: Tensor) -> None:
    """GradScaler's. A rank that skipped a step alone would leave the others waiting for it."""
    views = [one for one in gradients if isinstance(one, GradientView)]
    plain = [one for one in gradients if not isinstance(one, GradientView)]
    func([*plain, *[view.gradient.merged()[1] for view in views]], found_inf, inverse_scale)
    trainers = {view.rows.trainer: None for view in views if view.rows and view.rows.trainer}
    for rows in [view.rows for view in views if view.rows]:
        rows.stepped_without.clear()  # an overflow may now skip the table's step, and no other
    for trainer in trainers:
        trainer.share_overflow(found_inf)


def _refuse(name: str) -> NoReturn:
    raise Invalid(
        f"`{name}` cannot be done on the gradient of a table, which has only the rows that were "
        "looked up, in no set order. Norms, scaling, clamping and checks such as isfinite work. "
        "For anything else, use the gradient of the module's output: output.register_hook(...)"
    )
