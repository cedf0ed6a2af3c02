"""A connection to a cluster."""

import dataclasses
import secrets
import warnings
import weakref
from collections.abc import Iterable, Sequence
from typing import Any, Self, Unpack

from psnode import _checks as checks
from psnode._background import CLOSING_SECONDS
from psnode._checkpoints import Checkpoints
from psnode._cluster import Cluster
from psnode._credentials import StrPath
from psnode._elements import WireType
from psnode._errors import Conflict, Invalid
from psnode._group import GroupMember, Mode
from psnode._initializers import Initializer
from psnode._namespaces import NamespaceSize
from psnode._optimizers import Optimizer
from psnode._server_jobs import run_job
from psnode._settings import Settings
from psnode._spec import (
    Dtype,
    LifeCycle,
    TableSpec,
    default_spec,
    dense_spec,
    from_wire,
    optimizer_to_wire,
    to_wire,
)
from psnode._tables import DenseTensor, SparseTable
from psnode._wire import Json

_MAX_GROUP_SIZE = 4096


def connect(
    seeds: str | Iterable[str],
    *,
    timeout: float = 60.0,
    wire_type: WireType = "float32",
    token_file: StrPath | None = None,
    tls_ca: StrPath | None = None,
    cluster_name: str | None = None,
    namespace: str | None = None,
    insecure: bool = False,
) -> "Client":
    """Connects to any of `seeds`, written `host:port,host:port`, once the cluster is ready.

    Args:
        timeout: The deadline of each call, in seconds. The default outlasts a failover.
        wire_type: How pulled rows and pushed gradients travel. Servers compute in float32.
        token_file: Holds the token. Without one, the variable `PSNODE_TOKEN` is used.
        tls_ca: Turns TLS on, trusting the certificates in this PEM file.
        cluster_name: Refuses to use a cluster of any other name.
        insecure: Lets the token leave this machine without TLS. So does `PSNODE_INSECURE=true`.
        namespace: Whose tables, groups, queues and checkpoints the client works with. Any text of
            up to 80 bytes; "default" unless given. It needs no creating.
    """
    namespace = checks.DEFAULT_NAMESPACE if namespace is None else namespace
    cluster = Cluster(
        Settings(seeds, timeout, wire_type, token_file, tls_ca, cluster_name, namespace, insecure)
    )
    try:
        cluster.await_layout(cluster.deadline())
    except BaseException:
        cluster.close()
        raise
    return Client(cluster)


class Client:
    """Made by `connect` or `local`. Safe across threads, `fork`, and pickling for `spawn`.

    Calls wait out a cluster that is failing over, up to the timeout. Every failure is an `Error`.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._members: weakref.WeakSet[GroupMember] = weakref.WeakSet()

    @property
    def seeds(self) -> str:
        """What another process gives to `connect`, or a command to `--seeds`."""
        return ",".join(self._cluster.settings.seeds)

    @property
    def namespace(self) -> str:
        return self._cluster.settings.namespace

    @property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self._cluster)

    def table(
        self,
        name: str,
        dim: int | None = None,
        *,
        optimizer: Optimizer | None = None,
        init: Initializer | None = None,
        seed: int | None = None,
        dtype: Dtype | None = None,
        **life_cycle: Unpack[LifeCycle],
    ) -> SparseTable:
        """Opens a sparse table by its name alone, or with `dim` declares one.

        Declaring one that exists opens it, if dim, optimizer kind, initializer and seed agree. Its
        other settings stay as stored, with a warning where they differ. The defaults are SGD at
        0.01, N(0, 0.01²), and a seed from the name. `TableSpec` explains the other settings.
        """
        spec = None if dim is None else default_spec(name, dim, ())
        settings = {
            "optimizer": optimizer,
            "init": init,
            "seed": seed,
            "dtype": dtype,
            **life_cycle,
        }
        answer = self._open_or_declare(name, spec, settings, "dim")
        if answer["table"]["shape"]:
            raise Conflict(f"{name!r} is a dense tensor; open it with tensor()")
        return SparseTable(self._cluster, answer, optimizer)

    def tensor(
        self,
        name: str,
        shape: int | Sequence[int] | None = None,
        *,
        optimizer: Optimizer | None = None,
        init: Initializer | None = None,
        seed: int | None = None,
        dtype: Dtype | None = None,
    ) -> DenseTensor:
        """Opens or declares a dense tensor, as `table` does a table."""
        spec = None if shape is None else dense_spec(name, shape)
        settings = {"optimizer": optimizer, "init": init, "seed": seed, "dtype": dtype}
        answer = self._open_or_declare(name, spec, settings, "shape")
        if not answer["table"]["shape"]:
            raise Conflict(f"{name!r} is a sparse table; open it with table()")
        return DenseTensor(self._cluster, answer, optimizer)

    def _open_or_declare(
        self, name: str, spec: TableSpec | None, settings: Json, size: str
    ) -> Json:
        given = {key: value for key, value in settings.items() if value is not None}
        if spec is None:
            if given:
                raise Invalid(
                    f"declaring {name!r} needs its {size}; to open it, give only the name"
                )
            return self._open(name)
        request = to_wire(dataclasses.replace(spec, **given))
        answer = self._cluster.call("table.declare", request, writes=True)
        for warning in answer.get("warnings", ()):
            warnings.warn(warning, stacklevel=3)
        return answer

    def _open(self, name: str) -> Json:
        return self._cluster.call("table.open", {"name": checks.name("table", name)})

    def alter(
        self, name: str, *, optimizer: Optimizer | None = None, **life_cycle: Unpack[LifeCycle]
    ) -> TableSpec:
        """Changes the optimizer's settings or the life cycle. What is not given stays."""
        stored = self._open(name)["table"]
        spec = from_wire(stored)
        spec = dataclasses.replace(spec, optimizer=optimizer or spec.optimizer, **life_cycle)
        request = to_wire(spec, stored["id"])
        return from_wire(self._cluster.call("table.alter", request, writes=True)["table"])

    def tables(self) -> list[TableSpec]:
        """Every sparse table and dense tensor."""
        return [from_wire(table) for table in self._cluster.call("table.list", {})["tables"]]

    def drop(self, name: str) -> None:
        """Removes a table or tensor with all its rows."""
        self._cluster.call("table.drop", {"id": self._open(name)["table"]["id"]}, writes=True)

    def rename(self, name: str, new_name: str) -> None:
        """Gives a table or tensor a name that is free.

        Its open handles go on working, in every client, and its absent rows read as before.
        """
        request = {"name": name, "new_name": checks.name("table", new_name)}
        self._cluster.call(
            "table.rename", request | {"id": self._open(name)["table"]["id"]}, writes=True
        )
        self._cluster.note_restore(())

    def clone(
        self,
        name: str,
        new_name: str,
        *,
        to_namespace: str | None = None,
        optimizer: Optimizer | None = None,
    ) -> None:
        """Copies a table or tensor on the servers, as of one instant, while training goes on.

        The clone appears whole or not at all, under a name that must be free. This may take longer
        than the timeout; it fails only when it has made no progress for that long.

        Args:
            to_namespace: This client's, unless given.
            optimizer: The clone gets the weights, and this optimizer with fresh state. Without it,
                the clone has the table's optimizer and state.
        """
        request: Json = {
            "name": checks.name("table", name),
            "new_name": checks.name("table", new_name),
        }
        if to_namespace is not None:
            request["to_namespace"] = checks.namespace(to_namespace)
        if optimizer is not None:
            request["optimizer"] = optimizer_to_wire(optimizer)
        run_job(self._cluster, "table.clone", request)

    def namespaces(self) -> list[NamespaceSize]:
        """Every namespace of the cluster that holds anything, in the order of their names."""
        figures = [field.name for field in dataclasses.fields(NamespaceSize)]
        return [
            NamespaceSize(*[one.get(figure, 0) for figure in figures])
            for one in self._cluster.call("namespace.list", {})["namespaces"]
        ]

    def drop_namespace(self, name: str) -> None:
        """Removes all the tables, groups, queues and checkpoints of a namespace, if it has any."""
        run_job(self._cluster, "namespace.drop", {"namespace": checks.namespace(name)})

    def status(self, *, digest: bool = False) -> dict[str, Any]:
        """What `ps-node status --json` prints."""
        return self._cluster.call("status", {"digest": bool(digest)})

    def join(
        self,
        name: str,
        *,
        mode: Mode = "async",
        size: int | None = None,
        rank: int | None = None,
        staleness: int | None = None,
        sum: bool = False,
        strict: bool = False,
        max_lag: int | None = None,
        lease: float = 10.0,
        first_step: int = 0,
    ) -> GroupMember:
        """Joins a group, which the first member creates. All give the same settings but `rank`.

        Args:
            size: The ranks to wait for. Without it, a sync group has the cluster's default size,
                and any other takes whoever comes.
            rank: The lowest free one unless given. While another member holds it, this waits.
            staleness: How many steps a member of an ssp group may lead the slowest by.
            sum: Makes a sync step add its members' gradients instead of averaging them.
            strict: Makes the others wait for a dropped rank's replacement.
            max_lag: Discards an async push when others pushed more often since this one's pull.
            lease: How many seconds a member may be silent before it is dropped.
            first_step: The number of a new group's first step, for a job that resumes.
        """
        _check_mode(mode, staleness, sum, max_lag)
        group = {
            "name": checks.name("group", name),
            "mode": mode,
            "size": 0 if size is None else checks.whole("size", size, 1, _MAX_GROUP_SIZE),
            "sum": bool(sum),
            "strict": bool(strict),
            "staleness": checks.whole("staleness", staleness or 0, 0, checks.MAX_INT),
            "max_lag": -1
            if max_lag is None
            else checks.whole("max_lag", max_lag, 0, checks.MAX_INT),
            "lease_millis": round(1000 * checks.finite("lease", lease, 0.5, 3600)),
            "first_step": checks.whole("first_step", first_step, 0, checks.MAX_LONG // 2),
        }
        wanted = (
            -1 if rank is None else checks.whole("rank", rank, 0, (size or _MAX_GROUP_SIZE) - 1)
        )
        for earlier in list(self._members):
            # A notebook cell that runs again would otherwise wait for its own first run.
            if (earlier.name, earlier.rank) == (name, wanted):
                earlier.close()
        member_id = secrets.randbits(63) or 1
        request = {"group": group, "rank": wanted, "member": member_id}
        member = GroupMember(self._cluster, self._cluster.call("group.join", request), member_id)
        self._members.add(member)
        return member

    def close(self) -> None:
        """Closes members and frees the sockets, once open asynchronous writes have ended.

        Open pulls and sync steps get five seconds.
        """
        self._cluster.background.close(self._cluster.deadline(CLOSING_SECONDS))
        for member in list(self._members):
            member.close()
        self._cluster.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Client, (self._cluster,)

    def __repr__(self) -> str:
        own = (
            "" if self.namespace == checks.DEFAULT_NAMESPACE else f", namespace={self.namespace!r}"
        )
        return f"psnode.Client({self.seeds!r}{own})"


def _check_mode(mode: str, staleness: int | None, summed: bool, max_lag: int | None) -> None:
    checks.one_of("mode", mode, ("async", "ssp", "sync"))
    if (mode == "ssp") != (staleness is not None):
        raise Invalid("staleness is for mode='ssp', which needs it")
    if summed and mode != "sync":
        raise Invalid("sum is for mode='sync'")
    if max_lag is not None and mode != "async":
        raise Invalid("max_lag is for mode='async'")
