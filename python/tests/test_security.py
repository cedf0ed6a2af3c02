"""TLS and tokens, against a real server with certificates made here."""

import pickle
import shutil
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest

import psnode
from conftest import counter, eventually
from psnode import _handshake
from psnode._connection import Connection
from psnode._local import ServerProcess
from psnode._settings import Settings
from psnode._wire import HELLO

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not on PATH")


def certify(folder, name, *extra):
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    files = ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
    command = ["openssl", "req", "-x509", "-subj", f"/CN={name}", *key, *files, *extra]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secrets")
    certify(folder, "ca")
    certify(folder, "stranger")
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    certify(folder, "node", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    (folder / "write").write_text("\ufeffsecret-to-write\r\n", "utf-8")
    (folder / "read").write_text("secret-to-read")
    (folder / "wrong").write_text("secret-to-nothing")
    return folder


@pytest.fixture(scope="module")
def address(files):
    flags = {
        "tls-cert": "node.pem",
        "tls-key": "node.key",
        "tls-ca": "ca.pem",
        "token-file": "write",
        "read-token-file": "read",
    }
    server = ServerProcess([f"--{flag}={files / file}" for flag, file in flags.items()])
    try:
        yield server.await_address()
    finally:
        server.kill()


def test_rows_travel_over_tls_and_a_read_token_only_reads(address, files, monkeypatch):
    ids, ones = np.arange(100_000), np.ones((100_000, 16))
    with psnode.connect(address, tls_ca=files / "ca.pem", token_file=files / "write") as ps:
        table = counter(ps, "private", 16)
        table.push(ids, ones)
        pickled = pickle.dumps(table)
    assert b"secret-to" not in pickled
    assert pickle.loads(pickled).pull(1)[0] == -1
    monkeypatch.setenv("PSNODE_TOKEN", "secret-to-read")
    with psnode.connect(address, tls_ca=files / "ca.pem") as ps:
        with pytest.raises(psnode.Denied) as caught:
            ps.table("private").push(ids[:9], ones[:9])
        assert caught.value.outcome is psnode.Outcome.NOT_APPLIED
        with pytest.raises(psnode.Denied):
            ps.drop("private")
        assert (ps.table("private").pull(ids) == -1).all()


@pytest.mark.parametrize(
    ("host", "authority", "token", "cause"),
    [
        ("127.0.0.1", "ca.pem", "wrong", "token"),
        ("127.0.0.1", "stranger.pem", "write", "not trusted"),
        ("localhost", "ca.pem", "write", "localhost"),
    ],
)
def test_a_wrong_token_authority_or_host_is_denied(address, files, host, authority, token, cause):
    seed = address.replace("127.0.0.1", host)
    with pytest.raises(psnode.Denied, match=cause) as caught:
        psnode.connect(seed, tls_ca=files / authority, token_file=files / token)
    assert "secret-to" not in str(caught.value)


def test_no_token_is_denied(address, files, monkeypatch):
    monkeypatch.delenv("PSNODE_TOKEN", raising=False)
    with pytest.raises(psnode.Denied, match="token"):
        psnode.connect(address, tls_ca=files / "ca.pem")


def test_tls_on_one_side_only_names_the_remedy(ps, address, files):
    def problem(seed, **settings):
        with pytest.raises(psnode.Timeout) as caught:
            psnode.connect(seed, timeout=0.5, **settings)
        return str(caught.value)

    eventually(lambda: "give tls_ca" in problem(address))
    eventually(lambda: "leave out tls_ca" in problem(ps.seeds, tls_ca=files / "ca.pem"))


def test_a_wrong_cluster_name_is_denied(ps):
    with pytest.raises(psnode.Denied, match="elsewhere"):
        psnode.connect(ps.seeds, cluster_name="elsewhere")


def test_a_file_that_cannot_be_used_is_named(ps, files):
    with pytest.raises(psnode.Invalid, match="absent"):
        psnode.connect(ps.seeds, token_file=files / "absent")
    with pytest.raises(psnode.Invalid, match="one token"):
        psnode.connect(ps.seeds, token_file=files / "ca.pem")
    with pytest.raises(psnode.Invalid, match="tls_ca"):
        psnode.connect(ps.seeds, tls_ca=files / "read")


def test_a_token_is_not_sent_in_the_clear_unless_told_insecure(files, monkeypatch):
    monkeypatch.delenv("PSNODE_INSECURE", raising=False)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        # No loopback address, yet it can lead only to this listener.
        seed = f"0.0.0.0:{listener.getsockname()[1]}"
        with pytest.raises(psnode.Denied, match="in the clear"):
            psnode.connect(seed, token_file=files / "write")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()

        with pytest.raises(psnode.Timeout):
            psnode.connect(seed, token_file=files / "write", insecure=True, timeout=0.5)
        with listener.accept()[0] as link:
            assert b"secret-to-write" in link.recv(1000)


def test_a_local_server_refuses_whoever_cannot_read_its_token(ps):
    stranger = Connection.dial(ps.seeds, Settings(ps.seeds, 60, "float32", None, None, None), 60)
    with pytest.raises(psnode.Denied, match="the user who started it") as refusal:
        stranger.ask(HELLO, b'{"role": "client"}', 60, float("inf"))
    stranger.close()
    assert Path(str(refusal.value).rpartition(" in ")[2]).stat().st_mode & 0o777 == 0o600


def test_a_client_reads_its_files_again_for_each_connection(address, files, tmp_path):
    token = shutil.copy(files / "wrong", tmp_path / "token")
    authority = shutil.copy(files / "stranger.pem", tmp_path / "ca.pem")
    cluster = psnode._cluster.Cluster(Settings(address, 60, "float32", token, authority, None))
    token.write_text("secret-to-write\nsecret-to-nothing\n")
    shutil.copy(files / "ca.pem", authority)
    cluster.await_layout(cluster.deadline())
    token.unlink()
    _handshake.dial(address, cluster.settings, None, 60)[0].close()
    cluster.close()
