"""The constants and byte layouts of docs/internals/protocol.md."""

import enum
import json
import struct
from typing import Any

from psnode import _errors as errors

Json = dict[str, Any]
Bytes = bytes | memoryview

VERSION = 1
HELLO, CALL, RESULT, ERROR, ROWS, ROWS_REPLY = range(1, 7)
READ, WRITE, STEP = range(1, 4)
PULL, SCAN, PUSH, ASSIGN, ADD, DELETE, CHANGES = range(1, 8)
MISSING_AS_ZEROS, WANT_FOUND, HAS_RATE = 1, 2, 4
LAST_PIECE = 1
DISCARDED = 1
OVERFLOWED = 2

MAX_CALL_BYTES = 256 << 10
MAX_REPLY_BYTES = 32 << 20
MAX_PARTS = 4096
MAX_OPEN_WRITES = 4096

# length, version, type, id
FRAME = struct.Struct("<IBB2xQ")
# layout version, client, floor, parts, age, group, rank, member, wait
ROWS_HEADER = struct.Struct("<QQQIIIIQI4x")
# length, shard, kind, flags, epoch, piece, number
PART = struct.Struct("<IHBBIIQ")
# table, operation, element type, flags, count, width, rate, step or cursor
SECTION = struct.Struct("<IBBHIIdQ")
# layout version, parts
REPLY_HEADER = struct.Struct("<QI4x")
# code, flags, message bytes, value
STATUS = struct.Struct("<HHIQ")
# next cursor, rows, ended
SCAN_HEADER = struct.Struct("<QII")
# position, rows, deleted keys, flags, room expected, step
PAGE_HEADER = struct.Struct("<32sIIIIq")


class Code(enum.IntEnum):
    RETRY = 1
    INVALID = 2
    NOT_FOUND = 3
    CONFLICT = 4
    FULL = 5
    SHARD_LOST = 6
    ROLLED_BACK = 7
    DROPPED = 8
    DENIED = 9
    TOO_OLD = 10
    WAITING = 11
    FAILED = 12


_ERRORS: dict[int, type[errors.Error]] = {
    Code.RETRY: errors.Timeout,
    Code.INVALID: errors.Invalid,
    Code.NOT_FOUND: errors.NotFound,
    Code.CONFLICT: errors.Conflict,
    Code.FULL: errors.Full,
    Code.SHARD_LOST: errors.ShardLost,
    Code.ROLLED_BACK: errors.RolledBack,
    Code.DROPPED: errors.Dropped,
    Code.DENIED: errors.Denied,
    Code.WAITING: errors.Timeout,
}


def error_of(code: int, message: str) -> errors.Error:
    """A refusal as an exception. It is a `Timeout` exactly when asking again may help."""
    return _ERRORS.get(code, errors.Error)(message)


def error_in(body: Bytes) -> errors.Error:
    """The refusal in the body of an ERROR frame."""
    failure = parse_json(body)
    code = Code.__members__.get(str(failure.get("code")).upper(), Code.FAILED)
    return error_of(code, str(failure.get("message")))


def parse_json(body: Bytes) -> Json:
    try:
        value = json.loads(bytes(body))
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise ConnectionError("its answer is not a JSON object")
    return value


def json_body(value: Json) -> bytes:
    try:
        return json.dumps(value, allow_nan=False, separators=(",", ":")).encode()
    except (TypeError, ValueError) as cause:
        raise errors.Invalid(f"an argument cannot be sent: {cause}") from None


def call_body(method: str, request: Json) -> bytes:
    body = bytes([len(method)]) + method.encode("ascii") + json_body(request)
    if FRAME.size + len(body) > MAX_CALL_BYTES:
        raise errors.Invalid(f"{method} takes {len(body)} bytes; the limit is {MAX_CALL_BYTES}")
    return body
