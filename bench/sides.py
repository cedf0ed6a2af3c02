"""The sides of a comparison: a ps-node jar with its servers' flags, or PyTorch RPC."""

import secrets
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from hosts import Host, Network
from turns import Commands

BENCH = Path(__file__).resolve().parent
JAR_IN_CHECKOUT = "launcher/target/ps-node.jar"
CURRENT_JAR = BENCH.parent / JAR_IN_CHECKOUT
FIRST_RELEASE = "f2f7386"
RELEASE_JAR = BENCH / f"target/ps-node-{FIRST_RELEASE}.jar"
# A server on a free port keeps a log only if it is given a folder.
WITH_LOG = ("--data-dir=data",)

# Huge pages, and no trip to the kernel for each large tensor.
TORCH_MALLOC = (
    "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.mmap_threshold=33554432"
    ":glibc.malloc.trim_threshold=1073741824:glibc.malloc.top_pad=67108864"
)


@dataclass(frozen=True)
class PsNode:
    label: str
    jar: Path = CURRENT_JAR
    server_flags: tuple[str, ...] = ()
    server_count: int = 1
    tls: bool = False
    python_client: bool = False

    def commands(self, network: Network, workload: list[str], scratch: Path) -> Commands:
        java = ["java", "-jar", str(self.jar)]
        server = [*java, "--json", "--exit-with-parent", "--log-level=error", "--port=0"]
        server += [f"--host={network.server.address}", *self.server_flags]
        if self.server_count > 1:
            server.append(f"--min-servers={self.server_count}")
        if self.python_client:
            client = [sys.executable, str(BENCH / "psnode_numpy.py"), *workload]
        else:
            client = [*java, "bench", *workload, "--json"]
        if self.tls:
            keys = make_credentials(network.server, scratch)
            trust = [f"--tls-ca={keys}/ca.pem", f"--token-file={keys}/token"]
            server += [*trust, f"--tls-cert={keys}/node.pem", f"--tls-key={keys}/node.key"]
            client += trust
        else:
            server.append("--insecure")
        return Commands(
            [*network.server.prefix, *server], [*network.client.prefix, *client], self.server_count
        )


@dataclass(frozen=True)
class TorchRpc:
    label: str

    def commands(self, network: Network, workload: list[str], scratch: Path) -> Commands:
        def script_on(host: Host) -> list[str]:
            interfaces = [f"{name}_SOCKET_IFNAME={host.interface}" for name in ("GLOO", "TP")]
            script = [sys.executable, str(BENCH / "torch_rpc.py")]
            return [*host.prefix, "env", TORCH_MALLOC, *interfaces, *script]

        return Commands(
            [*script_on(network.server), "server", network.server.address],
            [*script_on(network.client), "client", *workload],
        )


Side = PsNode | TorchRpc

SIDES: dict[str, Side] = {
    "current": PsNode("ps-node", server_flags=WITH_LOG),
    "ephemeral": PsNode("`--ephemeral`", server_flags=("--ephemeral",)),
    "always": PsNode("`--fsync always`", server_flags=(*WITH_LOG, "--fsync=always")),
    "release": PsNode("first release", RELEASE_JAR),
    "torch": TorchRpc("PyTorch RPC"),
    "tls": PsNode("with TLS", server_flags=WITH_LOG, tls=True),
    "copies": PsNode("two copies", server_flags=WITH_LOG, server_count=2),
    "numpy": PsNode("Python client", server_flags=WITH_LOG, python_client=True),
}


def parse_side(text: str) -> Side:
    """A name in SIDES, or LABEL=[JAR] [SERVER FLAGS]."""
    if text in SIDES:
        return SIDES[text]
    label, equals, rest = text.partition("=")
    if not equals:
        raise ValueError(f"the side {text!r} is not LABEL=[JAR] [FLAGS], nor in {', '.join(SIDES)}")
    words = shlex.split(rest)
    names_jar = words and not words[0].startswith("-")
    jar = Path(words.pop(0)).expanduser().resolve() if names_jar else CURRENT_JAR
    # Without the log that `current` keeps, any side would seem much faster than that.
    names_storage = any(word.partition("=")[0] in ("--data-dir", "--ephemeral") for word in words)
    return PsNode(label, jar, tuple(words) if names_storage else (*WITH_LOG, *words))


def build_first_release() -> None:
    with tempfile.TemporaryDirectory() as checkout:
        archive = subprocess.check_output(["git", "archive", FIRST_RELEASE], cwd=BENCH.parent)
        subprocess.run(["tar", "--extract"], input=archive, cwd=checkout, check=True)
        build = "mvn --batch-mode --quiet --projects launcher --also-make -DskipTests package"
        subprocess.run(build.split(), cwd=checkout, stdout=sys.stderr, check=True)
        RELEASE_JAR.parent.mkdir(exist_ok=True)
        shutil.move(Path(checkout, JAR_IN_CHECKOUT), RELEASE_JAR)


def make_credentials(server: Host, scratch: Path) -> Path:
    """Returns a new folder with an authority, the server's certificate and a token."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 1"
    for arguments in (
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        "-subj /CN=server -keyout node.key -out node.pem -CA ca.pem -CAkey ca.key"
        f" -addext subjectAltName=IP:{server.address} -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(f"{request} {arguments}".split(), cwd=folder, check=True)
    (folder / "token").write_text(secrets.token_hex(32))
    return folder
