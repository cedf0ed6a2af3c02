"""The resident bytes of a row of dim 64 under row-wise Adagrad, in each dtype."""

import argparse
from contextlib import ExitStack
from typing import Literal

import numpy as np
from hosts import LOOPBACK
from replica import FIXED_HEAP, keys_of, start_node

import psnode

DIM, BATCH_KEYS = 64, 8192


def bytes_a_row(dtype: Literal["float32", "bfloat16", "float16"], rows: int) -> float:
    with ExitStack() as stack:
        server, seeds = start_node(stack, LOOPBACK.server, "--ephemeral", jvm=FIXED_HEAP)
        ps = stack.enter_context(psnode.connect(seeds))
        gradients = np.ones((BATCH_KEYS, DIM), np.float32)

        def fill(name: str, count: int, passes: int) -> None:
            table = ps.table(name, DIM, optimizer=psnode.RowwiseAdagrad(0.01), dtype=dtype)
            for first in list(range(0, count, BATCH_KEYS)) * passes:
                table.push(keys_of(np.arange(first, first + BATCH_KEYS)), gradients)

        # What the JIT compiler and the sockets take is no cost of a row.
        fill("warm-up", BATCH_KEYS, 500)
        before = server.resident_bytes()
        fill("measured", rows, 1)
        return (server.resident_bytes() - before) / rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=4_000_000)
    rows = parser.parse_args().rows
    for dtype in ("float32", "bfloat16", "float16"):
        print(f"{dtype:10}{bytes_a_row(dtype, rows):8.1f}", flush=True)


if __name__ == "__main__":
    main()
