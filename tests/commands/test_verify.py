import json
import os
import pty
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

DEMO = Path("examples/demo")
MODEL = DEMO / "model.pt2"
VERSIONS = Path("tests/fixtures/pt2_versions")


@pytest.fixture(scope="module")
def wrong(circlet, tmp_path_factory):
    path = tmp_path_factory.mktemp("wrong") / "wrong.circle"
    circlet("convert", DEMO / "tanh_gelu.pt2", "-o", path)
    return path


def report_of(circlet, folder, *arguments, status):
    circlet("verify", *arguments, "--json", folder / "report.json", status=status)
    return json.loads((folder / "report.json").read_text())


@pytest.mark.parametrize("archive", sorted(VERSIONS.glob("*.pt2")), ids=lambda path: path.stem)
def test_every_generation_converts_runs_and_verifies(circlet, tmp_path, archive):
    circlet("convert", archive, "-o", tmp_path / "model.circle")
    for model in (archive, tmp_path / "model.circle"):
        circlet("run", model, "--inputs", VERSIONS / "inputs.npz", "-o", tmp_path / "out.npz")
        expected = np.load(VERSIONS / "expected.npz").values()
        for got, want in zip(np.load(tmp_path / "out.npz").values(), expected, strict=True):
            assert got.dtype == want.dtype
            np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5)
    assert circlet("verify", archive, tmp_path / "model.circle").stdout.startswith("equivalent")


def test_json_names_the_node_and_its_line(circlet, tmp_path, wrong):
    assert report_of(circlet, tmp_path, MODEL, status=0)["first_divergence"] is None
    report = report_of(circlet, tmp_path, MODEL, wrong, status=1)
    divergence = report["first_divergence"]
    assert (report["version"], report["verdict"], divergence["source_nodes"]) == (1, "different", ["gelu"])
    assert divergence["file"] == "record_verify_programs.py"
    assert divergence["line"] > 0 and "F.gelu" in divergence["code"]
    assert divergence["times_noise"] > 5


def test_the_docs_name_every_field_of_the_json(circlet, tmp_path, wrong):
    report = report_of(circlet, tmp_path, MODEL, wrong, status=1)
    page = Path("docs/reports.md").read_text()
    lists = [report[name][0] for name in ("checks", "faults", "probes", "tensors")]
    assert [field for part in [report, *lists] for field in part if f"`{field}`" not in page] == []


def test_a_seed_gives_the_same_report_on_any_number_of_threads(circlet, tmp_path, wrong):
    def report(seed, threads):
        return report_of(circlet, tmp_path, MODEL, wrong, "--seed", seed, "--threads", threads, status=1)

    assert report(7, 1) == report(7, 3)
    assert report(7, 1)["faults"] != report(8, 1)["faults"]


def test_junit_fails_the_conversion_alone(circlet, tmp_path, wrong):
    circlet("verify", MODEL, wrong, "--junit", tmp_path / "junit.xml", status=1)
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert [case.get("name") for case in suite.iter("testcase") if case.find("failure") is not None] == ["conversion"]
    assert (suite.get("failures"), suite.get("tests")) == ("1", str(len(suite.findall("testcase"))))


def test_colour_and_progress_appear_on_a_terminal_only(circlet, program, wrong):
    piped = circlet("verify", MODEL, wrong, status=1)
    assert piped.stdout.startswith("different") and "\x1b" not in piped.stdout and piped.stderr == ""
    ours, theirs = pty.openpty()
    subprocess.run([program, "verify", MODEL, wrong], stdout=theirs, stderr=theirs, env={"TERM": "xterm"}, timeout=60)
    os.close(theirs)
    shown = b""
    while b"different" not in shown:
        shown += os.read(ours, 1 << 16)
    os.close(ours)
    assert b"probe: normal" in shown and b"\x1b[1;31mdifferent" in shown


@pytest.mark.parametrize("source_is_circle", [False, True])
def test_the_reproducer_is_smaller_and_fails_at_the_same_node(circlet, tmp_path, wrong, source_is_circle):
    source = MODEL
    if source_is_circle:
        source = tmp_path / "right.circle"
        circlet("convert", MODEL, "-o", source)
    folder = tmp_path / "new" / "reproducer"
    whole = report_of(circlet, tmp_path, source, wrong, "--reproducer", folder, status=1)
    names = [f"source{source.suffix}", "candidate.circle", "inputs.npz"]
    assert sorted(path.name for path in folder.iterdir()) == sorted(names)
    cut = report_of(circlet, tmp_path, folder / names[0], folder / names[1], "--inputs", folder / names[2], status=1)
    for field in ("source_nodes", "file", "line"):
        assert cut["first_divergence"][field] == whole["first_divergence"][field]
    assert (folder / names[1]).stat().st_size < wrong.stat().st_size / 3


def test_recorded_outputs_are_judged_by_the_noise(circlet, tmp_path):
    given = (MODEL, "--inputs", DEMO / "inputs.npz", "--outputs")
    circlet("verify", *given, DEMO / "expected.npz")
    np.savez(tmp_path / "off.npz", np.load(DEMO / "expected.npz")["arr_0"] * np.float32(1.001))
    assert report_of(circlet, tmp_path, *given, tmp_path / "off.npz", status=1)["faults"][0]["check"] == "device"


def test_an_index_out_of_range_gives_no_verdict(circlet, tmp_path):
    np.savez(tmp_path / "in.npz", image=np.load(DEMO / "inputs.npz")["image"], style=np.array([3, 12]))
    for command in (("verify", MODEL), ("run", MODEL, "-o", tmp_path / "out.npz")):
        message = circlet(*command, "--inputs", tmp_path / "in.npz", status=2).stderr
        for part in ("model.pt2", "node 'embedding'", "record_verify_programs.py:", "12"):
            assert part in message


@pytest.mark.parametrize(
    "flag", [("--range", "image"), ("--range", "image=2:1"), ("--waive", "gelu"), ("--atol", "-1"), ("--target", "npu")]
)
def test_a_malformed_flag_gives_no_verdict(circlet, flag):
    assert circlet("verify", MODEL, *flag, status=2).stderr.startswith("error:")


# Both sides come through one reader, so only PyTorch's own results can show a mistake of its.
@pytest.mark.parametrize("folder", sorted(Path("tests/fixtures/programs").iterdir()), ids=lambda path: path.name)
def test_what_pytorch_computed_passes_as_a_device(circlet, folder):
    recorded = ("--inputs", folder / "inputs.npz", "--outputs", folder / "expected.npz")
    assert "device ok" in circlet("verify", folder / "model.pt2", *recorded).stdout


@pytest.mark.parametrize(
    "name, factor, offset",
    [
        ("promotion", 1e-10, 0),
        ("special_functions", 1e-10, 0),
        ("special_functions", 1e-6, 0),
        ("complex_functions", 1, 1000),
        ("complex_functions", 0.01, 100),
        ("activations_core", 1e-6, 0),
        ("activations_core", 0.01, 100),
    ],
)
def test_inputs_on_which_unrelated_tensors_are_all_but_equal_raise_no_alarm(circlet, tmp_path, name, factor, offset):
    folder = Path("tests/fixtures/programs") / name
    given = np.load(folder / "inputs.npz").items()
    np.savez(tmp_path / "in.npz", **{key: x * factor + offset if x.dtype.kind == "f" else x for key, x in given})
    assert circlet("verify", folder / "model.pt2", "--inputs", tmp_path / "in.npz").stdout.startswith("equivalent")


def test_the_tuned_resize_spreads_an_infinity_as_its_reference_does(circlet, tmp_path):
    folder = Path("tests/fixtures/programs/resampling")
    given = dict(np.load(folder / "inputs.npz"))
    for array in given.values():
        array.reshape(-1)[::3] = np.inf
    np.savez(tmp_path / "in.npz", **given)
    circlet("convert", folder / "model.pt2", "-o", tmp_path / "model.circle")
    assert "kernels ok" in circlet("verify", *[tmp_path / "model.circle"] * 2, "--inputs", tmp_path / "in.npz").stdout
