import numpy as np
import pytest

import psnode

KEYS = np.array([-7, 2, 3, 2**63 - 1])
GRADIENTS = np.array([[1e30], [1], [1], [-1e30]], np.float32)


@pytest.mark.parametrize("mode", [None, "sync", "async"])
def test_a_push_names_the_rows_that_it_left_and_updates_the_others(ps, name, mode):
    table = ps.table(name, dim=1, optimizer=psnode.Adagrad(lr=1), init=psnode.Zeros())
    member = ps.join(name, mode=mode, size=1, rank=0) if mode else None
    run = member.end_step if member else psnode.Batch.run

    with pytest.raises(psnode.Overflow, match="2 of its rows") as raised:
        run(psnode.Batch().push(table, KEYS, GRADIENTS))

    assert raised.value.keys == {name: [-7, 2**63 - 1]}
    assert raised.value.outcome is psnode.Outcome.PARTLY_APPLIED
    assert table.pull(KEYS).ravel().tolist() == [0, -1, -1, 0]
    run(psnode.Batch().push(table, KEYS[:1], GRADIENTS[1:2]))
    assert table.pull(KEYS[:1]).item() == -1
