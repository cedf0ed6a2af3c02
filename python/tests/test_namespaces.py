import pickle

import pytest

import psnode
from conftest import counter


def test_a_namespace_is_apart_sized_and_dropped_whole(ps, name):
    with (
        psnode.connect(ps.seeds, namespace=name) as own,
        psnode.connect(ps.seeds, namespace=name + "-other") as other,
    ):
        table, bystander = counter(own, "t", 1), counter(other, "t", 1)
        table.push([1, 2], [[1], [1]])
        saved = own.checkpoints.save("monday")
        bystander.push([1], [[5]])
        own.checkpoints.restore()

        bystander.push([1], [[1]])
        assert bystander.pull(1) == -6
        assert pickle.loads(pickle.dumps(table)).pull(1) == -1
        assert other.checkpoints.names() == []
        (size,) = [size for size in ps.namespaces() if size.name == name]
        assert (size.tables, size.rows, size.checkpoints) == (1, 2, 1)
        assert size.checkpoint_bytes == saved.bytes

        ps.drop_namespace(name)
        with pytest.raises(psnode.NotFound):
            table.pull(1)
        assert own.checkpoints.names() == []
        assert bystander.pull(1) == -6
        ps.drop_namespace(other.namespace)
        assert not {name, other.namespace} & {size.name for size in ps.namespaces()}


def test_a_table_is_cloned_renamed_and_restored_beside_itself(ps, name):
    with psnode.connect(ps.seeds, namespace=name) as own:
        users = own.table("users", dim=1, optimizer=psnode.Adagrad(lr=1), init=psnode.Zeros())
        users.push([7], [[3]])
        own.checkpoints.save("monday")
        own.clone("users", "copy")
        own.clone("users", name, to_namespace="default", optimizer=psnode.SGD(lr=0.5))
        copy, fork = own.table("copy"), ps.table(name)
        own.rename("copy", "v2")

        for table in (users, copy, fork):
            table.push([7], [[4]])
        own.checkpoints.restore("monday", rename={"users": "old"})

        assert own.table("v2").pull(7) == users.pull(7) == pytest.approx(-1 - 4 / 5)
        assert fork.pull(7) == -3
        assert own.table("old").pull(7) == -1
        with pytest.raises(psnode.Conflict):
            own.clone("users", "v2")
        with pytest.raises(psnode.Invalid):
            own.clone("users", "x", optimizer="adam")
        ps.drop_namespace(name)
