"""A client's token, and the authorities that it trusts."""

import contextlib
import ipaddress
import os
import ssl
from pathlib import Path

from psnode._errors import Denied, Invalid

StrPath = str | os.PathLike[str]

_OWNER_ONLY = "this server is for the user who started it, who can read its token in "
_MAX_TOKEN_FILE_CHARS = 12 << 10


class Credentials:
    """The files are read again for each new connection, so that a client outlasts a rotation.

    While one is being replaced, or is gone, its last good content stays in use.
    """

    def __init__(self, token_file: StrPath | None, tls_ca: StrPath | None, insecure: bool) -> None:
        self.token_file = None if token_file is None else Path(token_file).expanduser().absolute()
        self.tls_ca = None if tls_ca is None else Path(tls_ca).expanduser().absolute()
        told = os.environ.get("PSNODE_INSECURE", "").strip().lower()
        self.insecure = insecure or told in ("true", "yes", "on", "1")
        self._owner_tokens: dict[str, str] = {}
        if self.token_file is None:
            self._token = next(iter(_tokens_in(os.environ.get("PSNODE_TOKEN", ""))), None)
        else:
            self._token = _read_token(self.token_file)
        self._tls_version = self.tls_ca and _version_of(self.tls_ca)
        self._tls = None if self.tls_ca is None else _trusting(self.tls_ca)

    def token_for(self, address: str) -> str | None:
        if self.token_file is not None and os.path.isfile(self.token_file):
            with contextlib.suppress(Invalid):
                self._token = _read_token(self.token_file)
        return self._owner_tokens.get(address, self._token)

    def tls(self) -> ssl.SSLContext | None:
        version = self.tls_ca and _version_of(self.tls_ca)
        if self.tls_ca is not None and version not in (None, self._tls_version):
            with contextlib.suppress(Invalid):
                self._tls, self._tls_version = _trusting(self.tls_ca), version
        return self._tls

    def require_safe(self, address: str, ip: str) -> None:
        """Refuses a connection that would show the token to a network."""
        exposed = self._token is not None and self._tls is None and not self.insecure
        if exposed and not ipaddress.ip_address(ip).is_loopback:
            raise Denied(
                f"{address} was not dialled, since the token would leave this machine in the "
                "clear. Give tls_ca, or insecure=True (or PSNODE_INSECURE=true) on a network "
                "that you trust"
            )

    def learn_owner_token(self, address: str, peer: tuple[str, int], refusal: str) -> bool:
        """Whether the refusal names the token file of an owner-only server, and that is ours.

        The token is sent back, so the file's name and second line must be those of the dialled
        port: no server can ask for another file's content.
        """
        ip, port = peer
        _, found, path = refusal.partition(_OWNER_ONLY)
        file = Path(path)
        fits = file.name.startswith(f"ps-node-{port}-") and file.name.endswith(".token")
        if not (found and ip == "127.0.0.1" and fits and os.path.isfile(file)):
            return False
        try:
            lines = _lines_of(file)
        except Invalid:
            return False
        if lines[1:] != [f"# for the ps-node server on port {port}"]:
            return False
        self._owner_tokens[address] = lines[0]
        return True


def _tokens_in(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _lines_of(file: Path) -> list[str]:
    try:
        with file.open(encoding="utf-8-sig") as text:
            return _tokens_in(text.read(_MAX_TOKEN_FILE_CHARS))
    except OSError as cause:
        raise Invalid(f"cannot read token_file {file}: {cause.strerror}") from None
    except UnicodeError:
        raise Invalid(f"token_file {file} is not UTF-8 text") from None


def _read_token(file: Path) -> str:
    tokens = _lines_of(file)
    if not 1 <= len(tokens) <= 2:
        raise Invalid(f"token_file {file} must hold one token, or two lines during a rotation")
    return tokens[0]


def _version_of(file: Path) -> bytes | None:
    """The content, unless the file is gone or is a pipe, which can be read only once."""
    try:
        return file.read_bytes() if file.is_file() else None
    except OSError:
        return None


def _trusting(authorities: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # verifies the chain and the host name
    try:
        context.load_verify_locations(authorities)
    except OSError as cause:
        raise Invalid(f"cannot read PEM certificates from tls_ca {authorities}: {cause}") from None
    return context
