"""Turns the shards' lists of rows that a write would have overflowed into one error."""

import json

from psnode._errors import Outcome, Overflow

_KEYS_IN_MESSAGE = 10


def overflow_of(reports: set[str], table_names: dict[int, str]) -> Overflow:
    """`reports` is a set, since every piece of a sync step gets the same one."""
    rows = 0
    keys: dict[str, list[int]] = {}
    for report in map(json.loads, reports):
        rows += report["rows"]
        for table_id, left in report["keys"].items():
            # In a sync step, another rank may have pushed to a table that this one did not.
            name = table_names.get(int(table_id), f"#{table_id}")
            keys[name] = sorted({*keys.get(name, []), *left})
    named = "".join(
        f"; table {name!r}, keys {left[:_KEYS_IN_MESSAGE]}"
        + (" and more" if left[_KEYS_IN_MESSAGE:] else "")
        for name, left in sorted(keys.items())
    )
    error = Overflow(
        f"the write is applied, except to {rows} of its rows, which it would have made infinite"
        f"{named}. Clip the gradients or lower the rate, and do not send this write again",
        Outcome.PARTLY_APPLIED,
    )
    error.keys = keys
    return error
