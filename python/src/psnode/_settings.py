"""How a client connects."""

import os
import re
import ssl
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from psnode import _checks as checks
from psnode._elements import element_named
from psnode._errors import Invalid

StrPath = str | os.PathLike[str]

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
    ) -> None:
        listed = seeds if isinstance(seeds, str) else ",".join(map(str, seeds))
        self.seeds = tuple(seed.strip() for seed in listed.split(","))
        for seed in self.seeds:
            split_address(seed)
        self.timeout = checks.finite("timeout", timeout, 0.001, MAX_TIMEOUT_SECONDS)
        self.element = element_named(wire_type)
        self.cluster_name = cluster_name
        self.namespace = checks.namespace(namespace)
        self._token_file = None if token_file is None else Path(token_file).expanduser().absolute()
        self._tls_ca = None if tls_ca is None else Path(tls_ca).expanduser().absolute()
        self.token = _read_token(self._token_file)
        self.tls = None if self._tls_ca is None else _trusting(self._tls_ca)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds no token: the process that loads it reads its own."""
        files = self._token_file, self._tls_ca
        return Settings, (
            self.seeds,
            self.timeout,
            self.element.name,
            *files,
            self.cluster_name,
            self.namespace,
        )


def _read_token(file: Path | None) -> str | None:
    if file is None:
        return os.environ.get("PSNODE_TOKEN", "").strip() or None
    try:
        token = file.read_text("utf-8-sig").strip()
    except OSError as cause:
        raise Invalid(f"cannot read token_file {file}: {cause.strerror}") from None
    except UnicodeError:
        raise Invalid(f"token_file {file} is not UTF-8 text") from None
    if not token or "\n" in token:
        raise Invalid(f"token_file {file} must hold one token, on one line")
    return token


def _trusting(authorities: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # verifies the chain and the host name
    try:
        context.load_verify_locations(authorities)
    except OSError as cause:
        raise Invalid(f"cannot read PEM certificates from tls_ca {authorities}: {cause}") from None
    return context
