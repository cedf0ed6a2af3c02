"""Requests that the servers may take long over, such as a save or a clone."""

import secrets
import time

from psnode._cluster import Cluster
from psnode._errors import Outcome, Timeout
from psnode._wire import Json


def run_job(cluster: Cluster, method: str, request: Json) -> Json:
    """Repeats the request until it is done, or has made no progress for the client's timeout."""
    request = request | {"request_id": secrets.randbits(63) | 1}
    done, deadline = 0, cluster.deadline()
    while True:  # the server holds each request for up to a second, so this does not spin
        progress = cluster.call(method, request, writes=True)
        if progress.get("done") or progress.get("checkpoint"):
            return progress
        if progress.get("bytes", 0) != done:
            done, deadline = progress.get("bytes", 0), cluster.deadline()
        elif time.monotonic() >= deadline:
            raise Timeout(
                f"{method} made no progress for {cluster.settings.timeout:g} s, "
                f"waiting for {progress.get('awaited')}; it may still finish",
                Outcome.UNKNOWN,
            )
