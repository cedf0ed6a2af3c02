import pytest
import torch

import models
import psnode
import psnode.torch
from conftest import counter


@pytest.fixture(scope="module")
def ps(tmp_path_factory):
    with psnode.local(checkpoint_dir=tmp_path_factory.mktemp("saves")) as client:
        yield client


def test_handles_follow_a_restore_and_a_strangers_write_fails_once(ps, name):
    table = counter(ps, name, 1)
    table.assign([1], [[5]])
    saved = ps.checkpoints.save(name, tables=[name], blob=b"\x00position")
    assert (saved.name, saved.tables, saved.rows) == (name, (name,), 1)
    assert name in ps.checkpoints.names() and ps.checkpoints.get(name) == saved
    with psnode.connect(ps.seeds) as other:
        reader, writer = other.table(name), other.table(name)
        writer.push([1, 2], [[1], [1]])
        assert ps.checkpoints.restore(name).blob == b"\x00position"
        table.push([1], [[1]])
        assert reader.pull([1, 2]).tolist() == [[4], [0]]
        for handle in (writer, reader):
            with pytest.raises(psnode.RolledBack):
                handle.push([1], [[1]])
            handle.push([1], [[1]])
    assert table.pull(1) == 2
    ps.checkpoints.delete(name)
    with pytest.raises(psnode.NotFound):
        ps.checkpoints.restore(name)


@pytest.mark.filterwarnings("ignore:Sparse invariant checks")
def test_a_whole_job_resumes_on_a_new_server(tmp_path):
    def run(ps, steps, state):
        table = ps.table("rows") if state else models.filled_table(ps, "rows", "sparse_adam")
        model = models.remote_model(table)
        with ps.join("job", mode="sync", size=1, first_step=steps[0]) as member:
            optimizer = psnode.torch.Optimizer(model, models.dense_optimizer(model), member=member)
            scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 7, 0.5)
            parts = {"model": model, "optimizer": optimizer, "scheduler": scheduler}
            for key, saved in state.items():
                parts[key].load_state_dict(saved)
            models.train(model, [optimizer], steps, schedulers=[scheduler])
            ps.checkpoints.save()
            torch.save({key: part.state_dict() for key, part in parts.items()}, tmp_path / "job.pt")
        return table, model

    with psnode.local(checkpoint_dir=tmp_path / "saves") as ps:
        assert ps.checkpoints.latest() is None
        run(ps, range(10), {})
    with psnode.local(checkpoint_dir=tmp_path / "saves") as ps:
        step = ps.checkpoints.restore().group_steps["job"]
        table, model = run(ps, range(step, 25), torch.load(tmp_path / "job.pt"))
        reference, optimizers = models.local_model("sparse_adam")
        schedulers = [torch.optim.lr_scheduler.StepLR(one, 7, 0.5) for one in optimizers]
        models.train(reference, optimizers, range(25), schedulers=schedulers)
        models.assert_same(table, model.dense.parameters(), reference)
