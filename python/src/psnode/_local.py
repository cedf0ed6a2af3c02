"""A throwaway server for notebooks and tests."""

import gc
import json
import os
import re
import shutil
import subprocess
import threading
import weakref
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from psnode._client import Client, connect
from psnode._credentials import StrPath
from psnode._errors import Error, NotFound, Timeout

_START_SECONDS = 120
_LOG_LINES = 50


def local(
    *,
    memory: str | None = None,
    checkpoint_dir: StrPath | None = None,
    data_dir: StrPath | None = None,
    namespace: str | None = None,
) -> Client:
    """Starts a server on a free loopback port, and connects to it. Needs Java 17 or later.

    The server stops when the client is closed, when nothing refers to the client or its tables any
    more, or when this process ends in any way. Other processes of this user, and of no other, reach
    it at the client's `seeds`.

    Args:
        memory: The budget for rows, such as "2g".
        checkpoint_dir: A folder, or an `s3://` or `hdfs://` address, for checkpoints.
            They outlive the server.
        data_dir: Where the rows are kept, for the next server on this folder. Without it the server
            starts empty, and keeps nothing on disk.
        namespace: As for `connect`.
    """
    gc.collect()  # stops the servers of a cell's earlier runs, which models may hold in cycles
    flags = ["--owner-only"]
    if memory is not None:
        flags.append(f"--memory={memory}")
    if checkpoint_dir is not None:
        # Path would turn "s3://bucket" into the local folder "s3:".
        remote = ":/" in str(checkpoint_dir)
        where = checkpoint_dir if remote else Path(checkpoint_dir).expanduser().absolute()
        flags.append(f"--checkpoint-dir={where}")
    if data_dir is not None:
        flags.append(f"--data-dir={Path(data_dir).expanduser().absolute()}")
    server = ServerProcess(flags)
    try:
        client = connect(server.await_address(), namespace=namespace)
    except BaseException:
        server.kill()
        raise
    client._cluster.on_close = weakref.finalize(client._cluster, server.kill)
    return client


class ServerProcess:
    """A node in a child JVM. It exits when its standard input closes, so it cannot be orphaned."""

    def __init__(self, flags: Sequence[str]) -> None:
        # The user's variables describe the user's cluster, which this node must not join.
        environment = {k: v for k, v in os.environ.items() if not k.startswith("PSNODE_")}
        self.process = subprocess.Popen(
            [find_java(), "-jar", str(find_jar()), "--json", "--exit-with-parent", *flags],
            env=environment | {"PSNODE_PORT": "0", "PSNODE_EPHEMERAL": "true"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,  # a buffer has a lock, which a forked child could inherit while it is held
            start_new_session=True,  # interrupting a cell must not stop the server
        )
        self.log: deque[str] = deque(maxlen=_LOG_LINES)
        self._owner = os.getpid()
        self._address: str | None = None
        self._token_file: str | None = None
        self._listening_or_ended = threading.Event()
        threading.Thread(target=self._read, name="psnode-local", daemon=True).start()
        _servers.add(self)

    def _read(self) -> None:
        assert self.process.stdout is not None
        with self.process.stdout as output:
            for line in output:
                if self._address is None and line.startswith(b"{"):
                    listening = json.loads(line)
                    self._token_file = listening.get("token_file")
                    self._address = listening["address"]
                    self._listening_or_ended.set()
                else:
                    self.log.append(line.decode(errors="replace"))
        self._listening_or_ended.set()

    def await_address(self) -> str:
        if not self._listening_or_ended.wait(_START_SECONDS):
            raise Timeout(f"timed out waiting for the local server to listen:\n{''.join(self.log)}")
        if self._address is None:
            raise Error(f"the local server did not start:\n{''.join(self.log)}")
        return self._address

    def let_go(self) -> None:
        assert self.process.stdin is not None
        self.process.stdin.close()

    def kill(self) -> None:
        self.let_go()
        if os.getpid() == self._owner:
            self.process.kill()
            self.process.wait(_START_SECONDS)
            if self._token_file is not None:
                Path(self._token_file).unlink(missing_ok=True)


def find_java() -> str:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=os.path.join(home, "bin") if home else None)
    if java is None:
        where = f"JAVA_HOME ({home})" if home else "PATH"
        raise NotFound(
            f"Java 17 or later is needed, and there is no java in {where}. "
            "Install it, or set JAVA_HOME"
        )
    # An older Java would only complain of a class file version. Its "release" file gives the
    # version without the delay of starting a second JVM.
    release = Path(java).resolve().parent.parent / "release"
    found = release.is_file() and re.search(rb'^JAVA_VERSION="(\d+)', release.read_bytes(), re.M)
    if found and int(found[1]) < 17:
        raise NotFound(
            f"Java 17 or later is needed, and {java} is older. Set JAVA_HOME to a newer one"
        )
    return java


def find_jar() -> Path:
    if named := os.environ.get("PSNODE_JAR"):
        if not os.path.isfile(named):
            raise NotFound(f"PSNODE_JAR names {named}, which is not a file")
        return Path(named)
    package = Path(__file__).resolve().parent
    for jar in (package / "ps-node.jar", package / "../../../launcher/target/ps-node.jar"):
        if jar.is_file():
            return jar.resolve()
    raise NotFound(
        "this psnode was installed without the server: build it with `mvn package`, and set "
        "PSNODE_JAR to launcher/target/ps-node.jar"
    )


def _after_fork() -> None:
    """A child that held the pipe would keep the server alive after its parent."""
    for server in list(_servers):
        server.let_go()


_servers: weakref.WeakSet[ServerProcess] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
