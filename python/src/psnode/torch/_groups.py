"""An optimizer's parameter groups for tables and `Dense` modules: their rates and step counts."""

from collections import UserDict
from typing import Any, NoReturn

from psnode._errors import Conflict, Invalid
from psnode._handle import Handle
from psnode._optimizers import Optimizer
from psnode._spec import from_wire
from psnode._wire import Json
from psnode.torch import _marks as marks
from psnode.torch._trainer import Trainer

_SERVERS_SETTINGS = {
    *("momentum", "weight_decay", "betas", "eps", "alpha", "rho", "nesterov", "maximize"),
    *("dampening", "lr_decay", "amsgrad", "centered"),
}


class Group:
    """`settings` is the dictionary that users and schedulers see in `param_groups`."""

    def __init__(
        self, name: str, handles: list[Handle], parameters: list[Any], catalog: Json
    ) -> None:
        self.name = name
        self.handle = handles[0]
        self.handles = list({handle.name: handle for handle in handles}.values())
        self._parameter_ids = list(map(id, parameters))
        self._names = {handle.name for handle in handles}
        self._rates_apart: set[str] = set()
        """Tensors of a `Dense` module that were altered to another rate than its first."""
        now = catalog[self.handle.name]
        self._table_id: int = now["id"]
        self._stored = from_wire(now).optimizer
        self.counts_steps = self._stored.kind == "sparse_adam"  # the others count for each row
        self.count_is_stale = True
        """Whether the servers may have counted steps that this trainer has not."""
        rate = self._stored.settings["lr"]
        for handle in handles:
            declared = handle._declared
            if declared is not None and not handle.spec.optimizer._differences(self._stored):
                _require_stored_settings(handle.name, declared, self._stored)
                rate = declared.settings["lr"]
        self.settings: dict[str, Any] = {"params": parameters, "name": name, "lr": rate, "step": 0}
        self.follow(catalog)

    @property
    def has_state(self) -> bool:
        return self._stored.kind != "sgd" or bool(self._stored.settings.get("momentum"))

    def follow(self, catalog: Json) -> None:
        """Takes in an `alter` or a restore. If a table is gone, its next push will say so."""
        if not self._names <= catalog.keys():
            return
        now = catalog[self.handle.name]
        stored = from_wire(now).optimizer
        restored = now["id"] != self._table_id
        altered = not restored and "lr" in stored._differences(self._stored)
        apart = {
            name
            for name in self._names
            if "lr" in from_wire(catalog[name]).optimizer._differences(stored)
        }
        if (altered or apart) and "initial_lr" in self.settings:
            raise Conflict(
                f"the rate of {self.name!r} was altered, but a scheduler sets this optimizer's "
                "rates. Alter it back, or make a new optimizer and scheduler"
            )
        if restored:
            self.settings["step"], self.count_is_stale = 0, True
        if altered:
            self.settings["lr"] = stored.settings["lr"]
        self._table_id, self._stored, self._rates_apart = now["id"], stored, apart

    def check_marks(self, saved: dict[str, Any]) -> None:
        for handle in self.handles:
            if handle.name in saved:
                mark = marks.parse(saved[handle.name])
                if mark is None or not mark.fits(handle):
                    raise marks.moved_on(f"the optimizer state in {handle.name!r}")

    def check_parameters(self) -> None:
        if list(map(id, self.settings["params"])) != self._parameter_ids:
            raise Invalid(
                f"the parameters of group {self.name!r} are on the servers, and cannot be changed. "
                "Freeze them with requires_grad_, and add others with add_param_group"
            )

    def check_settings(self) -> None:
        stored: dict[str, Any] = self._stored.settings
        for key in _SERVERS_SETTINGS.intersection(self.settings):
            value = self.settings[key]
            betas = stored.get("beta1"), stored.get("beta2")
            if tuple(value) != betas if key == "betas" else value != stored.get(key, 0):
                raise Invalid(
                    f"the servers keep the {key} of {self.name!r}, and a parameter group sets only "
                    f"the rate: use ps.alter({self.handle.name!r}, optimizer=...)"
                )

    def rate_and_step(self, name: str) -> tuple[Any, int | None]:
        rate = None if name in self._rates_apart else self.settings["lr"]
        return rate, self.settings["step"] + 1 if self.counts_steps else None


def _require_stored_settings(name: str, declared: Optimizer, stored: Optimizer) -> None:
    """A push carries its rate, so that alone can differ from the table's."""
    if others := [setting for setting in declared._differences(stored) if setting != "lr"]:
        raise Conflict(
            f"{name!r} was declared with another {' and '.join(others)} than its stored {stored}. "
            f"To change it, call ps.alter({name!r}, optimizer=...); to keep it, declare it so"
        )


def catch_up(groups: list[Group], trainer: Trainer) -> None:
    """SparseAdam's step count is the table's, whoever has trained it."""
    stale = [group for group in groups if group.counts_steps and group.count_is_stale]
    if not stale:
        return
    statuses = marks.statuses(stale[0].handle._cluster)
    member = trainer.member if trainer.in_sync else None
    this_step = (member._group["id"], member.step) if member else None
    for group in stale:
        for status in [statuses[one.name] for one in group.handles if one.name in statuses]:
            # A rank that died in mid-push has left some shards with the step that is now repeated.
            repeated = (status["sync_group"], status["sync_step"]) == this_step
            group.settings["step"] = max(group.settings["step"], status["step"] - repeated)
        group.count_is_stale = False


class GroupList(list[dict[str, Any]]):
    """An optimizer's `param_groups`, which is listed anew each time, so a change would be lost."""

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise Invalid(
            "param_groups cannot be changed as a list: change its groups, call add_param_group, "
            "or freeze parameters with requires_grad_"
        )

    append = extend = insert = pop = remove = clear = refuse
    __setitem__ = __delitem__ = __iadd__ = refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class LocalState(UserDict[Any, Any]):
    """An optimizer's `state`, which is its local optimizer's: the tables' is on the servers."""

    def __init__(self, local: dict[Any, Any], stateful: list[str]) -> None:
        self.data, self._stateful = local, stateful

    def __getitem__(self, parameter: Any) -> Any:
        return self.data[parameter]  # which makes an empty entry, as PyTorch's does

    def clear(self) -> None:
        if self._stateful:
            raise Invalid(
                f"the servers keep the optimizer state of {self._stateful[0]!r}. To start it "
                "afresh, scan the rows, delete them and assign them again"
            )
        self.data.clear()
