"""Opens a connection to a node, and introduces the client."""

import time

from psnode import _wire as wire
from psnode._checks import DEFAULT_NAMESPACE
from psnode._connection import Connection
from psnode._errors import Denied
from psnode._layout import LAYOUT_REQUEST, Layout
from psnode._settings import Settings


def dial(
    address: str, settings: Settings, cluster_id: str | None, patience: float, first: bool = True
) -> tuple[Connection, str]:
    """Returns the connection, and the id of the node's cluster."""
    connection = Connection.dial(address, settings, patience)
    peer = ("", 0)
    try:
        peer = connection.socket.getpeername()[:2]
        return connection, _greet(connection, settings, cluster_id, patience)
    except Denied as refusal:
        connection.close()
        if first and settings.credentials.learn_owner_token(address, peer, str(refusal)):
            return dial(address, settings, cluster_id, patience, first=False)
        raise
    except BaseException:
        connection.close()
        raise


def _greet(connection: Connection, settings: Settings, known: str | None, patience: float) -> str:
    namespace = settings.namespace
    hello = {
        "role": "client",
        "token": settings.credentials.token_for(connection.address),
        "cluster_name": settings.cluster_name,
        "cluster_id": known,
        "namespace": None if namespace == DEFAULT_NAMESPACE else namespace,
    }
    body = wire.json_body({key: value for key, value in hello.items() if value is not None})
    try:
        welcome = connection.ask(wire.HELLO, body, patience, time.monotonic() + patience)
    except ConnectionError as problem:
        hint = "" if settings.credentials.tls_ca else "; if it uses TLS, give tls_ca"
        raise ConnectionError(f"{problem}{hint}") from None
    if welcome.get("namespace", DEFAULT_NAMESPACE) != namespace:
        raise Denied(
            f"the release of {connection.address} has no namespaces; "
            f"upgrade the servers to use {namespace!r}"
        )
    theirs: str | None = welcome.get("cluster_id")
    if theirs is None:
        # Asking it why is all that it is good for: it may yet join some other cluster.
        deadline = time.monotonic() + settings.timeout
        layout = Layout.parse(connection.ask(wire.CALL, LAYOUT_REQUEST, patience, deadline))
        state = (
            "it is a replica that awaits" if layout.of_replica else "it belongs to no cluster yet:"
        )
        raise ConnectionError(f"{state} {layout.waiting_for}")
    return theirs
