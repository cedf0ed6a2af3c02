"""Which server leads each shard, as a node last told this client."""

from dataclasses import dataclass
from typing import NamedTuple

from psnode import _wire as wire

LAYOUT_REQUEST = wire.call_body("layout", {})


class Route(NamedTuple):
    epoch: int
    address: str | None
    """None when every copy of the shard is lost."""


@dataclass(frozen=True)
class Layout:
    version: int = -1
    waiting_for: str = ""
    nodes: tuple[str, ...] = ()
    routes: tuple[Route, ...] = ()
    has_lost_shards: bool = False
    of_replica: bool = False
    """Any replica among the seeds can then serve the only shard."""

    @classmethod
    def parse(cls, answer: wire.Json) -> "Layout":
        nodes = tuple(answer.get("nodes", ()))
        routes = []
        for shard in answer.get("shards", ()):
            primary = shard.get("primary", 0)
            routes.append(Route(shard.get("epoch", 0), nodes[primary] if primary >= 0 else None))
        version, waiting_for = answer.get("version", 0), answer.get("waiting_for", "")
        lost = any(route.address is None for route in routes)
        return cls(version, waiting_for, nodes, tuple(routes), lost, bool(answer.get("replica")))
