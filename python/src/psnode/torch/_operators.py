"""The lookup as custom operators, which `torch.compile` can put in a graph.

`pull` fetches the rows of all features in one round trip. `attach` then joins each feature's rows
to autograd by itself, so that the compiler drops it, and its push, where an output is not used.
"""

from typing import Any

import torch
from torch import Tensor

from psnode._keys import as_ids
from psnode.torch._fetcher import Fetcher
from psnode.torch._pooling import Bags, Plan
from psnode.torch._rows import Named


def _bags(table: Tensor, ids: Tensor, training: bool, padding: int | None) -> Bags:
    bags = Bags(Named.find(table), as_ids(ids.cpu().numpy()).reshape(-1), training, ids.device)
    bags.drop_padding(padding)
    return bags


@torch.library.custom_op("psnode::pull", mutates_args=())
def pull(
    fetcher: Tensor,
    tables: list[Tensor],
    links: list[Tensor],
    ids: list[Tensor],
    training: list[bool],
    padded: list[bool],
    padding: list[int],
) -> list[Tensor]:
    """A row for each id. The links, which are detached, give the rows' width and type."""
    features = zip(tables, ids, training, padded, padding, strict=True)
    plan = Plan(
        [_bags(table, one, mode, pad if has else None) for table, one, mode, has, pad in features]
    )
    found: Fetcher = Named.find(fetcher)
    return [output.clone() for output in plan.forward(found.fetch(plan.selections))]


@pull.register_fake
def _(fetcher: Tensor, tables: Any, links: list[Tensor], ids: list[Tensor], *_: Any) -> Any:
    return [
        one.new_empty(one.numel(), link.shape[1], dtype=link.dtype)
        for one, link in zip(ids, links, strict=True)
    ]


@torch.library.custom_op("psnode::attach", mutates_args=())
def attach(rows: Tensor, link: Tensor, table: Tensor, ids: Tensor, padding: int | None) -> Tensor:
    return rows.clone()


@attach.register_fake
def _(rows: Tensor, *_: Any) -> Tensor:
    return torch.empty_like(rows)


@torch.library.custom_op("psnode::record", mutates_args=())
def record(
    gradient: Tensor, link: Tensor, table: Tensor, ids: Tensor, padding: int | None
) -> Tensor:
    """Returns zeros as the link's gradient, since a compiler drops what nothing depends on."""
    bags = _bags(table, ids, True, padding)
    # A compiled backward pass runs whole, also when `autograd.grad` asks only for other gradients.
    node: Any = bags.rows.link.grad_fn
    if node and torch._C._will_engine_execute_node(node.next_functions[0][0]):
        Plan([bags]).backward([gradient])
    return torch.zeros_like(link)


@record.register_fake
def _(gradient: Tensor, link: Tensor, *_: Any) -> Tensor:
    return torch.empty_like(link)


def _keep_inputs(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[1:4])
    ctx.padding = inputs[4]


def _record_gradient(ctx: Any, gradient: Tensor) -> Any:
    return None, record(gradient, *ctx.saved_tensors, ctx.padding), None, None, None


attach.register_autograd(_record_gradient, setup_context=_keep_inputs)
