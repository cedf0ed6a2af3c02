"""The bytes that WireVectorsTest holds the Java client to."""

import json
import socket
import struct

import numpy as np
import pytest

import psnode
from conftest import ROOT, counter
from fake_node import FakeNode
from psnode import _elements, _keys
from psnode._local import ServerProcess

VECTORS = json.loads((ROOT / "client/src/test/resources/wire-vectors.json").read_text())


def column(rows, field):
    return [row[field] for row in VECTORS[rows]]


def blanked(frame, *spans):
    frame = bytearray(frame)
    for start, end in spans:
        frame[start:end] = bytes(end - start)
    return frame.hex()


def test_key_hash_and_shards():
    keys = np.array(column("keys", "key"))
    assert _keys.hash_of(keys).view(np.int64).tolist() == column("keys", "hash")
    for shards in (7, 32, 1024):
        expected = [each[str(shards)] for each in column("keys", "shard_by_count")]
        assert _keys.shard_of(_keys.hash_of(keys), shards).tolist() == expected


def test_default_seeds():
    assert list(map(_keys.seed_of, column("seeds", "name"))) == column("seeds", "seed")


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_16_bit_floats(name):
    def bits(field):
        return [int(text, 16) for text in column("floats", field)]

    element = _elements.element_named(name)
    narrowed = element.narrow(np.array(bits("float32"), np.uint32).view(np.float32))
    assert narrowed.view(np.uint16).tolist() == bits(name)
    assert element.widen(narrowed).view(np.uint32).tolist() == bits(f"{name}_widened")


@pytest.mark.parametrize("case", VECTORS["frames"], ids=column("frames", "name"))
def test_the_clients_frames(case):
    node = FakeNode(shards=2, dim=3)
    node.on_rows = lambda _: bytes.fromhex(case["reply"])[16:]
    with psnode.connect(node.address, wire_type=case["wire_type"]) as ps:
        table = ps.table("t")
        if case["op"] == "pull":
            rows, found = table.pull(case["keys"], missing="zeros", return_found=True)
            assert (rows.tolist(), found.tolist()) == (case["rows"], case["found"])
        else:
            arrays = [case[field] for field in ("keys", "values") if field in case]
            settings = {field: case[field] for field in ("lr", "step") if field in case}
            getattr(table, case["op"])(*arrays, **settings)
    node.close()
    assert [blanked(frame, (8, 32), (64, 68)) for frame in node.frames] == [case["request"]]


def test_the_servers_frames():
    server = ServerProcess(["--shards=2"])
    try:
        with psnode.connect(server.await_address()) as ps:
            table = counter(ps, "t", 3)
            table.pull(range(9))  # waits until both shards know the table
            with socket.create_connection(ps.seeds.split(":"), 120) as link:
                replay(link, link.makefile("rb"), table._id, ps._cluster.layout.routes)
    finally:
        server.kill()


def replay(link, stream, table_id, routes):
    def ask(frame):
        link.sendall(frame)
        length = stream.read(4)
        return length + stream.read(int.from_bytes(length, "little") - 4)

    hello = b'{"role": "client"}'
    ask(struct.pack("<IBB2xQ", 16 + len(hello), 1, 1, 1) + hello)
    for client, case in enumerate(VECTORS["frames"], 1):
        request = bytearray.fromhex(case["request"])
        request[8] = request[24] = client
        at = 72
        while at < len(request):  # each part has one section
            struct.pack_into("<I", request, at + 8, routes[request[at + 4]].epoch)
            struct.pack_into("<I", request, at + 24, table_id)
            at += struct.unpack_from("<I", request, at)[0]
        reply = ask(request)
        values = [(40 + 16 * part, 48 + 16 * part) for part in range(request[40])]
        assert blanked(reply, (8, 24), *values) == case["reply"], case["name"]
