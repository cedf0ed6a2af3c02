"""The commands export and import, against the real safetensors package."""

import json
import subprocess

import numpy as np
import pytest
import safetensors.torch
import torch
from numpy.testing import assert_array_equal
from safetensors.numpy import load_file

import psnode
from conftest import counter, die_in_mid_push
from psnode._local import find_jar, find_java


@pytest.fixture(scope="module")
def ps(tmp_path_factory):
    with psnode.local(checkpoint_dir=tmp_path_factory.mktemp("saves")) as client:
        yield client


def run(ps, *arguments):
    java = [find_java(), "-XX:TieredStopAtLevel=1", "-jar", find_jar()]
    command = [*java, *arguments, "--json", "--seeds", ps.seeds]
    return json.loads(subprocess.check_output(command, timeout=120))


def read(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    assert manifest["format"] == 1
    parts = [load_file(folder / part["file"]) for part in manifest["parts"]]
    return {tensor: np.concatenate([part[tensor] for part in parts]) for tensor in parts[0]}


def test_a_table_and_its_changes_are_read_by_safetensors(ps, name, tmp_path):
    table = ps.table(name, dim=33)
    ids = np.array([-(2**63), *range(10_000), 2**63 - 1])
    table.push(ids, np.random.default_rng(0).random((len(ids), 33)))
    result = run(ps, "export", "--table", name, "--output", tmp_path / "whole", "--part-mib=1")
    whole = read(tmp_path / "whole")
    assert result["parts"] == 2
    assert (whole["keys"].dtype, whole["weights"].dtype) == (np.int64, np.float32)
    assert_array_equal(np.sort(whole["keys"]), ids)
    assert_array_equal(whole["weights"], table.pull(whole["keys"]))

    ps.checkpoints.save(name)
    table.push([5, -7], np.ones((2, 33)))
    table.delete([6, -8])
    run(ps, "export", "--table", name, "--output", tmp_path / "changes", "--since", name)
    changes = read(tmp_path / "changes")
    assert sorted(changes["keys"]) == [-7, 5] and changes["deleted_keys"].tolist() == [6]
    assert_array_equal(changes["weights"], table.pull(changes["keys"]))


def test_a_step_of_a_running_job_is_never_exported_in_part(ps, name, tmp_path, capfd):
    table, ids = counter(ps, name, 1), np.arange(300)
    member = ps.join(name, mode="sync", size=1)
    die_in_mid_push(member, [0, 1, 2])
    with pytest.raises(InterruptedError):
        member.end_step(psnode.Batch().push(table, ids, -np.ones((300, 1))))
    with pytest.raises(subprocess.CalledProcessError):
        run(ps, "export", "--table", name, "--output", tmp_path / "out")
    assert "a sync step has reached only some shards" in capfd.readouterr().err

    member.close()
    run(ps, "export", "--table", name, "--output", tmp_path / "out")
    assert "has stopped within a step" in capfd.readouterr().err
    exported = read(tmp_path / "out")
    assert 0 < len(exported["keys"]) < 300
    assert_array_equal(exported["weights"], table.pull(exported["keys"]))


def test_a_dense_tensor_keeps_its_shape_both_ways(ps, name, tmp_path):
    weights = torch.randn(5, 30, 11)
    safetensors.torch.save_file({"weights": weights}, tmp_path / "layer.safetensors")
    run(ps, "import", "--table", name, "--input", tmp_path)
    assert_array_equal(ps.tensor(name).pull(), weights.numpy())
    run(ps, "export", "--table", name, "--output", tmp_path / "out")
    assert_array_equal(read(tmp_path / "out")["weights"], weights.numpy())


def test_own_files_of_any_float_type_are_imported(ps, name, tmp_path):
    expected = []
    for part, dtype in enumerate([torch.float32, torch.float16, torch.bfloat16, torch.float64]):
        keys = torch.arange(3, dtype=torch.int32 if part else torch.int64) + 3 * part - 4
        tensors = {"keys": keys, "weights": torch.randn(3, 4, dtype=dtype), "other": torch.ones(1)}
        safetensors.torch.save_file(tensors, tmp_path / f"{part}.safetensors", {"format": "pt"})
        expected.append(tensors["weights"].float())
    assert run(ps, "import", "--table", name, "--input", tmp_path)["rows"] == 12
    assert_array_equal(ps.table(name).pull(np.arange(-4, 8)), torch.cat(expected).numpy())
