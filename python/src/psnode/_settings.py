"""How a client connects."""

import re
from collections.abc import Iterable
from typing import Any

from psnode import _checks as checks
from psnode._credentials import Credentials, StrPath
from psnode._elements import element_named
from psnode._errors import Invalid

_ADDRESS = re.compile(r"(?:\[([0-9A-Fa-f:.]+)]|([A-Za-z0-9._-]+)):([0-9]{1,5})")
MAX_TIMEOUT_SECONDS = 365 * 24 * 3600


def split_address(address: str) -> tuple[str, int]:
    match = _ADDRESS.fullmatch(address)
    if match is None or not 1 <= int(match[3]) <= 65535:
        raise Invalid(f"{address!r} is not an address; write HOST:PORT with a port from 1 to 65535")
    host = match[1] or match[2]
    try:
        host.encode("idna")
    except UnicodeError:
        raise Invalid(f"{host!r} is not a host name") from None
    return host, int(match[3])


class Settings:
    def __init__(
        self,
        seeds: str | Iterable[str],
        timeout: float,
        wire_type: str,
        token_file: StrPath | None,
        tls_ca: StrPath | None,
        cluster_name: str | None,
        namespace: str = checks.DEFAULT_NAMESPACE,
        insecure: bool = False,
    ) -> None:
        listed = seeds if isinstance(seeds, str) else ",".join(map(str, seeds))
        self.seeds = tuple(seed.strip() for seed in listed.split(","))
        for seed in self.seeds:
            split_address(seed)
        self.timeout = checks.finite("timeout", timeout, 0.001, MAX_TIMEOUT_SECONDS)
        self.element = element_named(wire_type)
        self.cluster_name = cluster_name
        self.namespace = checks.namespace(namespace)
        self.credentials = Credentials(token_file, tls_ca, insecure)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds no token: the process that loads it reads its own."""
        own = self.credentials
        files = own.token_file, own.tls_ca
        rest = self.cluster_name, self.namespace, own.insecure
        return Settings, (self.seeds, self.timeout, self.element.name, *files, *rest)
