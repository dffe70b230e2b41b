"""ONNX files as PyTorch and ONNX Runtime write them; tools/onnx_fixtures/record_exports.py made these."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

FILES = Path("tests/fixtures/onnx")
SOURCE, EXPORT, WRONG = FILES / "block.pt2", FILES / "block.onnx", FILES / "tanh_gelu.onnx"
RIGHT = [EXPORT, FILES / "older_exporter.onnx", FILES / "optimized.onnx"]
DATA = "block.onnx.data"


def report_of(circlet, folder, *arguments, status):
    circlet("verify", *arguments, "--json", folder / "report.json", status=status)
    return json.loads((folder / "report.json").read_text())


def copy_of_export(folder, data_name=DATA):
    """The export, with another name of the same length for its external data."""
    assert len(data_name) == len(DATA)
    folder.mkdir(exist_ok=True)
    (folder / "model.onnx").write_bytes(EXPORT.read_bytes().replace(DATA.encode(), data_name.encode()))
    shutil.copy(FILES / DATA, folder)
    return folder / "model.onnx"


@pytest.mark.parametrize("model", RIGHT, ids=lambda path: path.stem)
def test_an_export_runs_converts_and_verifies_in_every_pairing(circlet, tmp_path, model):
    converted = tmp_path / "model.circle"
    circlet("convert", model, "-o", converted)
    for file in (model, converted):
        circlet("run", file, "--inputs", FILES / "inputs.npz", "-o", tmp_path / "out.npz")
        (got,), (wanted,) = np.load(tmp_path / "out.npz").values(), np.load(FILES / "expected.npz").values()
        np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-5)
    for pair in [(SOURCE, model), (model, SOURCE), (model, converted), (converted, model), (EXPORT, model), (model,)]:
        assert circlet("verify", *pair).stdout.startswith("equivalent")


@pytest.mark.parametrize("source", [SOURCE, *RIGHT[:2]], ids=lambda path: path.name)
def test_a_wrong_export_is_blamed_on_its_python_line(circlet, tmp_path, source):
    divergence = report_of(circlet, tmp_path, source, WRONG, status=1)["first_divergence"]
    lines = Path("tools/onnx_fixtures/record_exports.py").read_text().splitlines()
    assert divergence["file"] == "record_exports.py"
    assert "F.gelu" in lines[divergence["line"] - 1]


def test_an_export_that_has_lost_its_buffer_update_is_different(circlet):
    assert "total" in circlet("verify", FILES / "counter.pt2", FILES / "counter.onnx", status=1).stdout
    circlet("verify", FILES / "counter.pt2", FILES / "counter.onnx", "--single-call")


def test_a_reproducer_stands_alone(circlet, tmp_path):
    circlet("verify", EXPORT, WRONG, "--reproducer", tmp_path, status=1)
    assert (tmp_path / "candidate.onnx").stat().st_size < WRONG.stat().st_size / 2
    circlet(
        "verify", tmp_path / "source.onnx", tmp_path / "candidate.onnx", "--inputs", tmp_path / "inputs.npz", status=1
    )


def test_inspect_ops_and_bench_know_the_dialect(circlet):
    assert "ONNX graph" in circlet("inspect", EXPORT).stdout
    assert "com.microsoft::FusedConv" in circlet("ops", "--dialect", "onnx").stdout
    circlet("bench", EXPORT, "--repeat", "1")


@pytest.mark.parametrize("name", ["../out/data.bin", "/etc/os-release", "link-to-the-out"])
def test_external_data_outside_the_folder_is_refused(circlet, tmp_path, name):
    (tmp_path / "out").mkdir()
    outside = shutil.copy(FILES / DATA, tmp_path / "out/data.bin")
    model = copy_of_export(tmp_path / "model", name)
    (model.parent / "link-to-the-out").symlink_to(outside)
    assert "outside the model's folder" in circlet("inspect", model, status=2).stderr


def test_external_data_that_is_missing_or_short_is_named(circlet, tmp_path):
    model = copy_of_export(tmp_path)
    (tmp_path / DATA).write_bytes((FILES / DATA).read_bytes()[:-4])
    assert f"'{DATA}' ends before" in circlet("inspect", model, status=2).stderr
    (tmp_path / DATA).unlink()
    assert f"'{DATA}', which is missing" in circlet("inspect", model, status=2).stderr


def test_external_data_is_never_overwritten(circlet, tmp_path):
    model, data = copy_of_export(tmp_path), tmp_path / DATA
    circlet("convert", model, "-o", data, status=2)
    circlet("run", model, "--inputs", FILES / "inputs.npz", "-o", data, status=2)
    circlet("verify", model, "--json", data, status=2)
    circlet("inspect", model, "--json", data, status=2)
    assert data.read_bytes() == (FILES / DATA).read_bytes()


def test_the_gate_sees_a_change_in_external_data(circlet, tmp_path):
    copy_of_export(tmp_path)
    shutil.copy(SOURCE, tmp_path)
    (tmp_path / "suite.toml").write_text('[[case]]\nsource = "block.pt2"\ncandidate = "model.onnx"\n')
    circlet("gate", tmp_path / "suite.toml", "--cache", tmp_path / "cache")
    (np.fromfile(tmp_path / DATA, np.float32) * 2).tofile(tmp_path / DATA)
    circlet("gate", tmp_path / "suite.toml", "--cache", tmp_path / "cache", status=1)


def test_a_file_that_is_cut_short_anywhere_is_refused(circlet, tmp_path):
    whole = WRONG.read_bytes()
    for length in [*range(3, len(whole), len(whole) // 20), len(whole) - 1]:
        (tmp_path / "cut.onnx").write_bytes(whole[:length])
        assert "cut short" in circlet("inspect", tmp_path / "cut.onnx", status=2).stderr
