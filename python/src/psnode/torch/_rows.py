"""What this process knows of one table in one model."""

from __future__ import annotations

import copy
import multiprocessing.context
import secrets
import weakref
from collections import OrderedDict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from psnode._errors import Conflict, Invalid
from psnode._keys import Floats, Ids
from psnode._tables import SparseTable
from psnode.torch import _marks as marks
from psnode.torch._anchor import Anchor
from psnode.torch._gradient import Gradient
from psnode.torch._gradient_view import GradientView

if TYPE_CHECKING:
    from psnode.torch._trainer import Trainer

_named: weakref.WeakValueDictionary[int, Named] = weakref.WeakValueDictionary()


class Named:
    """An object that an operator can find, since operators take only tensors and numbers.

    The name is a tensor, because a number would be compiled in, and every new model compiled anew.
    """

    def __init__(self) -> None:
        self.number = secrets.randbits(63)
        with torch.inference_mode(False):
            self.name = torch.tensor(self.number, device="cpu")
        _named[self.number] = self

    @staticmethod
    def find(name: Tensor) -> Any:
        return _named[int(name)]


class Rows(Named):
    """A table's parameter and gradient, shared by the modules of a model that look the table up.

    A copy, by `deepcopy` or `pickle`, has no rows of its own. So it is pinned to the state that the
    table had, and refuses lookups once the table has moved on. If the copy is the one that gets
    trained, the pin goes over to its original.
    """

    def __init__(
        self,
        table: SparseTable,
        trainable: bool,
        dtype: torch.dtype | None = None,
        device: torch.device | None = None,
        pin: marks.AnyMark | None = None,
        original: int = 0,
    ) -> None:
        super().__init__()
        self.table = table
        self.dim = table.dim
        self.dtype = dtype or torch.get_default_dtype()
        default_device = torch.get_default_device()
        self.device = device or (
            torch.device("cpu") if default_device.type == "meta" else default_device
        )
        self.pin = pin
        self._original = original
        self.gradient: Gradient | None = None
        self.stepped = False
        """Whether a step has applied `gradient`, and no backward pass has added to it since."""
        self.trainer: Trainer | None = None
        """That of the optimizer that was made or stepped last."""
        self.stepper = 0, 0
        """When the optimizer that last pushed was made, and when it pushed, by `clock`."""
        self.stepped_without: weakref.WeakSet[Any] = weakref.WeakSet()
        """PyTorch's optimizers that hold the anchor, and have stepped since ours last acted."""
        self.has_graph = False
        """Whether `gradient` came from `backward(create_graph=True)`."""
        self.hooks: OrderedDict[int, Callable[[Tensor], Tensor | None]] = OrderedDict()
        self.post_hooks: OrderedDict[int, Callable[[Tensor], None]] = OrderedDict()
        self.shared = False
        self.absorbed_by: Rows | None = None
        self.listed_alone = False
        """Whether a program may have got the anchor without those of the table's other modules."""
        self.on_thaw: Callable[[], None] | None = None
        self._arriving: tuple[int, Gradient] | None = None
        self._modules: weakref.WeakSet[torch.nn.Module] = weakref.WeakSet()
        with torch.inference_mode(False):
            self.anchor = Anchor.of(self, trainable)
        self.follow_anchor()

    def __reduce__(self) -> tuple[Any, ...]:
        # A process that is being spawned shares its parent's parameters, as it does in PyTorch.
        shared = multiprocessing.context.get_spawning_popen() is not None
        pin = self.pin or (None if shared else self.mark())
        return Rows, (self.table, self.trainable, self.dtype, self.device, pin, self.number)

    def __deepcopy__(self, memo: dict[int, Any]) -> Rows:
        _, (_, *others) = self.__reduce__()
        return Rows(copy.deepcopy(self.table, memo), *others)

    def follow_anchor(self) -> None:
        """Plain attributes are quicker to read than the anchor's, and torch.compile traces them."""
        with torch._C.DisableTorchFunctionSubclass(), torch.inference_mode(False):
            self.trainable: bool = self.anchor.requires_grad
        self._relink()
        # A program may still hold a weight that it listed before the optimizer tied the modules.
        if self.absorbed_by is not None and self.absorbed_by.trainable != self.trainable:
            self.absorbed_by.anchor.requires_grad_(self.trainable)
        if self.trainable and self.on_thaw is not None:
            on_thaw, self.on_thaw = self.on_thaw, None
            on_thaw()

    def add_module(self, module: torch.nn.Module) -> None:
        if module not in self._modules:
            self._modules.add(module)
            self._relink()

    def remove_module(self, module: torch.nn.Module) -> None:
        self._modules.discard(module)
        self._relink()

    def _relink(self) -> None:
        """Only rows that a module holds are linked to their anchor's gradient.

        The link holds the anchor from C++, where Python's collector cannot see it. If the anchor
        then held these rows, no model, client or local server would ever be freed.
        """
        in_use = bool(self._modules)
        self.anchor.refer_to(self, weakly=in_use)
        with (
            torch._C.DisableTorchFunctionSubclass(),
            torch.inference_mode(False),
            torch.set_grad_enabled(in_use),
        ):
            self.link = self.anchor.clone()
            """Takes the anchor's place in a compiled graph."""

    def absorb(self, other: Rows) -> None:
        """Takes over from the parameter of another module on the same table."""
        self.shared = True
        for own, others in ((self.hooks, other.hooks), (self.post_hooks, other.post_hooks)):
            if others and list(own.values()) != list(others.values()):
                raise Invalid(
                    f"modules on table {self.table.name!r} get one weight when the optimizer is "
                    "made; register that weight's hooks afterwards"
                )
        for ids, values in other.gradient.parts() if other.gradient else ():
            self._accumulate(ids, values)
        other.gradient, other.absorbed_by = None, self
        if other.trainable != self.trainable:
            self.anchor.requires_grad_(False)

    def survivor(self) -> Rows:
        """The rows whose anchor this one's modules have now."""
        return self if self.absorbed_by is None else self.absorbed_by.survivor()

    def refuse_if_absorbed(self) -> None:
        if self.absorbed_by is not None:
            raise Invalid(
                f"modules on table {self.table.name!r} got one weight when the optimizer was made, "
                "and this is not it: list the parameters again after making the optimizer"
            )

    def check_gradient_use(self) -> None:
        """An absorbed anchor has no gradient, or clipping all parameters would count it twice.

        That is right only in a list that also has the anchor that absorbed it.
        """
        if self.listed_alone:
            self.refuse_if_absorbed()

    def convert(self, like: Tensor) -> None:
        """Follows `Module.to`. The rows stay float32 on the servers; lookups get this type."""
        if (like.dtype, like.device) == (self.dtype, self.device):
            return
        self.dtype, self.device = like.dtype, like.device
        converted = Anchor.of(self, self.trainable)
        with torch._C.DisableTorchFunctionSubclass():
            if torch._has_compatible_shallow_copy_type(self.anchor, converted):
                self.anchor.data = converted.data
                Tensor.grad.__set__(self.anchor, None)  # type: ignore[union-attr]
            else:
                self.anchor = converted
        self.follow_anchor()

    def mark(self) -> marks.Mark | None:
        """None once the client is closed, when a program may still want its local layers' state."""
        return None if self.table._cluster.closed else marks.take(self.table)

    def check_pin(self) -> None:
        if self.pin is not None and not self.pin.fits(self.table):
            raise Conflict(
                f"table {self.table.name!r} has changed since this model was copied or pickled, "
                "and a model shares its rows with its copies. For a copy that stays as it is, use "
                "psnode.torch.to_local(model). To follow the table, build the model anew"
            )

    def take_over(self) -> None:
        """Called before the first push of a copy."""
        self.check_pin()
        original = _named.get(self._original)
        if isinstance(original, Rows) and original.pin is None:
            original.pin, original._original = self.pin, self.number
        self.pin = None

    def record(self, ids: Ids, values: Floats) -> None:
        """Takes the gradient of one lookup, during a backward pass."""
        if not self.trainable:
            return
        self.has_graph |= torch.is_grad_enabled()
        if not self.hooks and not self.post_hooks:
            self._accumulate(ids, values)
            return
        # A parameter's hooks see the sum of a backward pass, once.
        task = torch._C._current_graph_task_id()
        if self._arriving is None or self._arriving[0] != task:
            self._arriving = task, Gradient(self.dim)
            arriving = self._arriving[1]
            engine: Any = torch.autograd.Variable._execution_engine
            engine.queue_callback(lambda: self._run_hooks(arriving))
        self._arriving[1].add(ids, values)

    def _run_hooks(self, arrived: Gradient) -> None:
        self._arriving = None
        arrived.joined = True  # under DDP too, a hook sees this rank's gradient alone
        for hook in list(self.hooks.values()):
            replacement = hook(GradientView.of(self, arrived))
            arrived = arrived if replacement is None else self._gradient_in(replacement)
        self._accumulate(*arrived.summed())
        for post_hook in list(self.post_hooks.values()):
            post_hook(self.anchor)

    def _accumulate(self, ids: Ids, values: Floats) -> None:
        if self.trainer is not None:
            self.trainer.part()
        if self.gradient is None:
            self.gradient = Gradient(self.dim)
        self.gradient.add(ids, values)
        self.stepped = False

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def view_gradient(self) -> Tensor | None:
        self.check_gradient_use()
        if self.absorbed_by is not None:
            return None
        if self.gradient is None and self.trainable and self.trainer and self.trainer.ranks():
            # Another rank may have looked the table up, and then all must take part in the join.
            self.trainer.part()
            self.gradient = Gradient(self.dim, computed=False)
        if self.gradient is None:
            return None
        view = GradientView.of(self, self.gradient)
        view.has_graph = self.has_graph
        return view

    def clear(self, set_to_none: bool) -> None:
        self.has_graph = False
        if set_to_none:
            self.gradient = None
        elif self.gradient is not None:
            self.gradient.clear()

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def replace_gradient(self, value: Tensor | None) -> None:
        self.check_gradient_use()
        self.gradient = None if value is None else self._gradient_in(value)
        self.has_graph = isinstance(value, GradientView) and value.has_graph
        if self.gradient is not None and self.trainer is not None:
            self.trainer.has_joined |= self.gradient.joined

    def _gradient_in(self, value: Tensor) -> Gradient:
        if isinstance(value, GradientView):
            if value.rows is not None and value.rows.table.name == self.table.name:
                return value.gradient
        elif not value.any():
            return Gradient(self.dim)
        raise Invalid(
            f"the gradient of table {self.table.name!r} can only be set to None, or to something "
            "computed from itself, such as weight.grad / 2. To give rows a gradient of your own, "
            "use table.push(ids, gradients)"
        )

    def join(self, gradient: Gradient) -> None:
        """Under DDP, makes it the gradient of all ranks' batches, as a local parameter's is."""
        if gradient.joined or self.trainer is None or self.trainer.ranks() is None:
            return
        if gradient is not self.gradient:
            raise Invalid(
                f"this gradient of table {self.table.name!r} was cleared before the ranks joined "
                "it; keep weight.grad.clone() instead"
            )
        self.trainer.join_for_view()
