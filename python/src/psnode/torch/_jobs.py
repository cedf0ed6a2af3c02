"""Saves a job as one checkpoint of the servers.

The local state goes into a table of its own for the moment of the save. So one checkpoint holds
both halves, appears whole or not at all, and can be loaded on any machine.
"""

import contextlib
import copy
import hashlib
import json
import os
import re
import secrets
import time
import weakref
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn

from psnode._client import Client
from psnode._credentials import StrPath
from psnode._errors import Conflict, Error, Invalid, NotFound
from psnode._group import GroupMember
from psnode._handle import Handle
from psnode.torch import _state_table as state_table
from psnode.torch._dense import Dense
from psnode.torch._lookup import Lookup
from psnode.torch._marks import without_marks
from psnode.torch._optimizer import Optimizer
from psnode.torch._to_local import unwrap

_FORMAT = 1
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,79}")
_saves: weakref.WeakKeyDictionary[GroupMember, Counter[tuple[str, int]]]
_saves = weakref.WeakKeyDictionary()


def save(name: StrPath, model: nn.Module, optimizer: Any = None, **others: Any) -> None:
    """Saves the model's tables and its local state as one, in place of the last save of `name`.

    Call it between two steps, on any one rank or on all. The servers need a `--checkpoint-dir`.

    Args:
        name: Up to 80 letters, digits, `.`, `_` and `-`. Or a path with a folder, where a small
            file then names the checkpoint.
        others: Objects with a `state_dict`, such as a scheduler, and values such as the epoch.
    """
    job = _Job(name, model, optimizer, others)
    state = {
        "states": {key: one.state_dict() for key, one in job.stateful.items()},
        "values": {key: one for key, one in others.items() if key not in job.stateful},
    }
    for key in {"model", "optimizer"}.intersection(state["states"]):
        state["states"][key] = without_marks(state["states"][key])
    data = state_table.encode(state)
    checkpoints, title = job.ps.checkpoints, f"{job.name}.{job.token()}"
    if title not in checkpoints.names():
        holder = f"{title}.{secrets.token_hex(4)}"
        about = {"format": _FORMAT, "table": holder, "bytes": len(data)}
        try:
            state_table.write(job.ps, holder, data)
            checkpoints.save(title, tables=[*job.tables, holder], blob=json.dumps(about).encode())
        except Conflict:  # another rank is saving the same step
            deadline = job.ps._cluster.deadline()
            while title not in checkpoints.names():
                if time.monotonic() >= deadline:
                    raise
                time.sleep(0.05)
        finally:
            with contextlib.suppress(NotFound):
                job.ps.drop(holder)
    job.publish(title)


def load(name: StrPath, model: nn.Module, optimizer: Any = None, **others: Any) -> dict[str, Any]:
    """Takes the tables, the model and the given objects back to the last `save` of `name`.

    Returns the values that were saved with them. If there is no such save, it raises `NotFound`.
    If it fails, the model, the objects and the tables all stay as they were.

    In a group of a set size, every member calls it, and the servers restore once.
    """
    job = _Job(name, model, optimizer, others)
    if extra := sorted(others.keys() - job.stateful.keys()):
        raise Invalid(f"load takes objects with a state_dict, and returns values such as {extra}")
    job.meet()
    checkpoint = job.ps.checkpoints.get(job.latest())
    about = json.loads(checkpoint.blob)
    if about["format"] != _FORMAT:
        raise Invalid(f"{checkpoint.name!r} was saved by a later release, in another format")
    tables = [table for table in checkpoint.tables if table != about["table"]]
    if strangers := sorted(set(tables) - set(job.tables)):
        raise Invalid(f"{str(name)!r} was saved with {strangers}, which this model does not use")
    state = state_table.decode(job.read(checkpoint.name, about["table"], about["bytes"]))
    before = {key: copy.deepcopy(one.state_dict()) for key, one in job.stateful.items()}
    try:
        job.set_local(state["states"])
        job.restore(checkpoint.name, tables)
    except BaseException:
        with contextlib.suppress(Error):
            job.set_local(before)
        raise
    job.set_local(state["states"])  # again, as optimizers and Dense follow the restored tables
    for module in job.model.modules():
        if isinstance(module, Lookup):
            module._rows.pin = None
    values: dict[str, Any] = state["values"]
    return values


class _Job:
    def __init__(self, name: StrPath, model: nn.Module, optimizer: Any, others: Any) -> None:
        self.model = unwrap(model)
        self._dense = {
            path: one
            for path, one in self.model.named_modules(remove_duplicate=False)
            if isinstance(one, Dense)
        }
        handles: list[Handle] = [m.table for m in self.model.modules() if isinstance(m, Lookup)]
        for dense in self._dense.values():
            handles += [*dense._tensors.values(), *dense._buffer_tensors.values()]
        if len({handle._cluster for handle in handles}) != 1:
            raise Invalid("the model needs modules of psnode.torch, all from one client")
        self.ps = Client(handles[0]._cluster)
        names = {
            one["id"]: one["name"] for one in self.ps._cluster.call("table.list", {})["tables"]
        }
        for handle in handles:
            if names.get(handle._id) != handle.name:  # its old name may be another table's by now
                with contextlib.suppress(NotFound):
                    handle._reopen(self.ps._cluster.deadline())
        self.tables = sorted({handle.name for handle in handles})
        given = {"model": self.model, "optimizer": optimizer, **others}
        self.stateful = {key: one for key, one in given.items() if hasattr(one, "load_state_dict")}
        if optimizer is not None and "optimizer" not in self.stateful:
            raise Invalid("give the name, the model and one optimizer, and all else by keyword")
        ours = [one for one in self.stateful.values() if isinstance(one, Optimizer)]
        self._member = next((one._member for one in ours if one._member), None)
        if self._member is not None and self._member._left:
            self._member = None
        self._path = None if isinstance(name, str) and not os.path.dirname(name) else Path(name)
        self.name = str(name)
        if self._path is not None:
            self.name = f"file-{_digest(self._path.absolute())}"
            if self._path.is_dir() or not self._path.parent.is_dir():
                raise NotFound(f"{self._path} must name a file in a folder that exists")
        elif not _NAME.fullmatch(self.name):
            raise Invalid(f"a job's name has up to 80 letters, digits, '.', '_' and '-': {name!r}")

    def token(self) -> str:
        """Ranks that save the same step of a sync group agree on it, and make one checkpoint."""
        member = self._member
        if member is None or member.mode != "sync":
            return secrets.token_hex(8)
        saves = _saves.setdefault(member, Counter())
        saves[self.name, member.step] += 1
        cluster = self.ps._cluster.cluster_id
        return _digest(cluster, member._group["id"], member.step, saves[self.name, member.step])

    def _versions(self) -> list[str]:
        """Oldest first."""
        pattern = re.compile(re.escape(self.name) + r"\.[0-9a-f]{16}")
        return [name for name in self.ps.checkpoints.names() if pattern.fullmatch(name)]

    def publish(self, title: str) -> None:
        if self._path is not None:
            draft = self._path.with_name(f".{self._path.name}.{secrets.token_hex(4)}")
            with draft.open("w") as file:
                json.dump({"checkpoint": title}, file)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self._path)
        versions = self._versions()
        for older in versions[: versions.index(title)] if title in versions else ():
            with contextlib.suppress(Conflict):  # an incremental checkpoint builds on it
                self.ps.checkpoints.delete(older)

    def drop_leftovers(self) -> None:
        """A process that died in a save has left the table of its local state behind."""
        pattern = re.compile(re.escape(self.name) + r"\.[0-9a-f]{16}\.[0-9a-f]{8}")
        for table in self.ps.tables():
            if pattern.fullmatch(table.name):
                with contextlib.suppress(NotFound):
                    self.ps.drop(table.name)

    def latest(self) -> str:
        if self._path is None:
            if versions := self._versions():
                return versions[-1]
            raise NotFound(f"the servers have no save of {self.name!r}")
        try:
            return str(json.loads(self._path.read_bytes())["checkpoint"])
        except FileNotFoundError:
            raise NotFound(f"there is no save at {self._path}") from None
        except (ValueError, KeyError, TypeError):
            raise Invalid(f"{self._path} was not written by psnode.torch.save") from None

    def meet(self) -> None:
        if self._member is not None and self._member.size > 1:
            self._member.barrier("psnode.torch.load")

    def _once(self, action: Callable[[], object]) -> None:
        """The lowest rank acts for its group, and the others wait for that."""
        member = self._member
        try:
            if not member or member.size < 2 or set(range(member.rank)) <= {*member.dropped_ranks}:
                action()
        finally:
            self.meet()

    def read(self, checkpoint: str, holder: str, size: int) -> bytes:
        deadline = self.ps._cluster.deadline()
        while True:
            self._once(lambda: self.ps.checkpoints.restore(checkpoint, tables=[holder]))
            try:
                return state_table.read(self.ps, holder, size)
            except NotFound:
                # Outside a group, another process that loads may have dropped the table already.
                if self._member is not None or time.monotonic() >= deadline:
                    raise
            finally:
                self.meet()
                with contextlib.suppress(NotFound):
                    self.ps.drop(holder)

    def restore(self, checkpoint: str, tables: list[str]) -> None:
        self.drop_leftovers()
        before = self.ps._open(tables[0])["table"]["id"]
        self.meet()
        self._once(lambda: self.ps.checkpoints.restore(checkpoint, tables=tables))
        if self.ps._open(tables[0])["table"]["id"] == before:
            raise Error(f"the group's lowest rank could not restore {checkpoint!r}; see its error")
        self.ps._cluster.note_restore(tables)  # makes this rank's handles follow too

    def set_local(self, states: dict[str, Any]) -> None:
        if missing := sorted(self.stateful.keys() - states.keys()):
            raise Invalid(f"the job was saved without {missing}")
        model = without_marks(states["model"])
        for path, dense in self._dense.items():  # their parameters come back with the servers'
            dense.pull()
            for key in dense._tensors:
                model[f"{path}.module.{key}".lstrip(".")] = dense.module.get_parameter(key).clone()
        for key, one in self.stateful.items():
            state = model if key == "model" else states[key]
            _check_schedule(key, one, state)
            try:
                one.load_state_dict(without_marks(state) if isinstance(one, Optimizer) else state)
            except Error:
                raise
            except (RuntimeError, ValueError, KeyError) as cause:
                raise Invalid(f"the saved {key} does not fit: {cause}") from None


def _check_schedule(key: str, scheduler: Any, state: Any) -> None:
    """A scheduler knows groups by position, so with another table it would mix up their rates."""
    if isinstance(scheduler, torch.optim.lr_scheduler.LRScheduler):
        groups = len(scheduler.optimizer.param_groups)
        if len(state.get("_last_lr") or [0] * groups) != groups:
            raise Invalid(f"the saved {key} is for other parameter groups; load without it")


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr([str(part) for part in parts]).encode()).hexdigest()[:16]
