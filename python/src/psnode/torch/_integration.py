"""Keeps PyTorch's own optimizers and DDP off the parameters that stand for tables.

`torch.optim.Adam(model.parameters())` and `DistributedDataParallel(model)` take every parameter
they find. Neither has any work to do on a table. DDP would also demand a gradient for a feature
that a batch leaves out, and an optimizer's saved state would depend on the number of tables.
"""

import functools
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import torch
from torch import nn
from torch.distributed.algorithms.join import Join
from torch.nn.parallel import DistributedDataParallel

from psnode._errors import Invalid
from psnode.torch import _marks as marks
from psnode.torch._anchor import Anchor
from psnode.torch._dense import Dense
from psnode.torch._lookup import Lookup
from psnode.torch._rows import Rows
from psnode.torch._trainer import active_ranks, under_ddp

_taken_out: weakref.WeakKeyDictionary[Any, list[tuple[dict[str, Any], list[Anchor]]]]
_taken_out = weakref.WeakKeyDictionary()
"""For each of PyTorch's optimizers, the groups that it was given tables in."""
_pushing: weakref.WeakSet[Any] = weakref.WeakSet()
"""Those whose present step will push the tables' gradients."""


def local_parameters(model: nn.Module) -> Iterator[nn.Parameter]:
    """`model.parameters()` without those that stand for tables, for code that needs values."""
    return (parameter for parameter in model.parameters() if not isinstance(parameter, Anchor))


def anchors_in(parameters: Iterable[Any]) -> list[Anchor]:
    return [parameter for parameter in parameters if isinstance(parameter, Anchor)]


def install() -> None:
    add_param_group = torch.optim.Optimizer.add_param_group

    # PyTorch has no hook for the making of an optimizer. Those without a table are untouched.
    @functools.wraps(add_param_group)
    def add_group_without_tables(optimizer: Any, param_group: dict[str, Any]) -> None:
        add_param_group(optimizer, param_group)
        if anchors := anchors_in(param_group["params"]):
            _take_out(optimizer, param_group, anchors)

    torch.optim.Optimizer.add_param_group = add_group_without_tables  # type: ignore[method-assign,assignment]
    nn.modules.module.register_module_module_registration_hook(_hide_from_ddp)
    notify_join_context = Join.notify_join_context

    # With uneven inputs, only the result of this call tells how many ranks still have data.
    @functools.wraps(notify_join_context)
    def notify_and_keep_count(joinable: Any) -> Any:
        work = notify_join_context(joinable)
        if work is not None:
            active_ranks[joinable] = work
        elif active_ranks:
            active_ranks.pop(joinable, None)
        return work

    Join.notify_join_context = staticmethod(notify_and_keep_count)  # type: ignore[method-assign]


def _take_out(optimizer: Any, group: dict[str, Any], anchors: list[Anchor]) -> None:
    kept = [at for at, one in enumerate(group["params"]) if not isinstance(one, Anchor)]
    for key in {"params", "param_names"}.intersection(group):
        group[key] = [group[key][at] for at in kept]
    if optimizer not in _taken_out:
        optimizer.register_step_pre_hook(_require_trainer)
        optimizer.zero_grad = functools.partial(_zero_grad, weakref.ref(optimizer))
    _taken_out.setdefault(optimizer, []).append((group, anchors))


def _tables_of(optimizer: Any) -> list[Rows]:
    anchors = [anchor for _, some in _taken_out.get(optimizer, ()) for anchor in some]
    return list(dict.fromkeys(one.rows.survivor() for one in anchors if not one.orphaned))


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _require_trainer(optimizer: Any, *_: object) -> None:
    for rows in _tables_of(optimizer):
        pending = rows.gradient is not None and rows.gradient.computed and not rows.stepped
        if not pending or optimizer in _pushing:
            continue
        # The table's own optimizer may be stepped after this one, so one step proves nothing.
        forgotten = optimizer in rows.stepped_without
        if rows.trainer is None or rows.trainer.local() is optimizer or forgotten:
            raise Invalid(
                f"{type(optimizer).__name__} cannot train table {rows.table.name!r}: wrap it as "
                "psnode.torch.Optimizer(model, optimizer) and step that. To train the other layers "
                "alone, freeze the table, or give it psnode.torch.local_parameters(model)"
            )
        rows.stepped_without.add(optimizer)


def has_step_hooks(optimizer: Any) -> bool:
    hooks = getattr(optimizer, "_optimizer_step_pre_hooks", {})
    return any(hook is not _require_trainer for hook in hooks.values())


@torch.compiler.disable  # type: ignore[untyped-decorator]
def step_with_push(optimizer: torch.optim.Optimizer, push: Callable[[], None]) -> None:
    """Pushes between the optimizer's pre-hooks and its step, since a hook may clip the rows too."""
    once = functools.cache(push)  # hooks run again where a subclass calls its parent's step
    _pushing.add(optimizer)
    try:
        with optimizer.register_step_pre_hook(lambda *_: once()):
            optimizer.step()
    finally:
        _pushing.discard(optimizer)
    once()


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _zero_grad(reference: weakref.ref[Any], set_to_none: bool = True) -> None:
    """A gradient that awaits its push stays, unless the same `step` makes that push.

    A loop may step and clear this optimizer first, and only then step the tables' one.
    """
    optimizer: Any = reference()
    type(optimizer).zero_grad(optimizer, set_to_none)
    for rows in _tables_of(optimizer):
        if rows.stepped or rows.trainer is None or rows.trainer.local() is optimizer:
            rows.clear(set_to_none)


def check_rates(local: torch.optim.Optimizer | None, rates: Mapping[str, float]) -> None:
    """A group of tables alone was made to give them their own rate, which must not go unheeded."""
    if local is None or len(local.param_groups) < 2:
        return
    for group, anchors in _taken_out.get(local, ()):
        for name in [anchor.table_name for anchor in anchors if not group["params"]]:
            if group.get("lr") not in (rates.get(name), local.defaults.get("lr")):
                raise Invalid(
                    f"the local optimizer has a rate for table {name!r}, which the servers train: "
                    f"set it with ps.table({name!r}, ..., optimizer=psnode.Adagrad(lr=...))"
                )


def _hide_from_ddp(parent: nn.Module, name: str, model: nn.Module | None) -> None:
    """Runs when DDP stores the model, which is before it sorts parameters into buckets."""
    if not isinstance(parent, DistributedDataParallel) or name != "module" or model is None:
        return
    wrapped = False
    for path, module in model.named_modules(remove_duplicate=False):
        if isinstance(module, Lookup | Dense):
            under_ddp[module], wrapped = weakref.ref(parent), True
        for key, parameter in module._parameters.items():
            if isinstance(parameter, Anchor):
                parent.parameters_to_ignore |= {f"{path}.{key}", f"{path}.{key}".lstrip(".")}
    if wrapped and not any(one.requires_grad for one in local_parameters(model)):
        raise Invalid(
            "the model has only tables, so DistributedDataParallel has nothing to average: leave "
            "it out, and give psnode.torch.Optimizer member=ps.join(name, mode='sync', ...)"
        )


def check_states_first(model: nn.Module) -> None:
    """Makes `load_state_dict` compare all marks first, so that a refusal loads no layer."""
    hooks = model._load_state_dict_pre_hooks.values()
    if not isinstance(model, Lookup) and not any(is_state_check(hook) for hook in hooks):
        model.register_load_state_dict_pre_hook(_check_states)  # type: ignore[no-untyped-call]


def is_state_check(hook: Any) -> bool:
    return getattr(hook, "hook", None) is _check_states


def _check_states(model: nn.Module, state: Mapping[str, Any], prefix: str, *_: object) -> None:
    with marks.one_status():
        for path, module in model.named_modules():
            if isinstance(module, Lookup | Dense):
                module._check_state(state, f"{prefix}{path}." if path else prefix)
