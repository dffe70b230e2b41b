"""Whatever goes wrong, older outputs and the inputs stay whole, and a model's names are only ever text."""

import json
import re
import resource
import signal
import subprocess
import time
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from archives import INPUTS, LOOP, MODEL, endless_loop, with_graph, written

OLD = b"the older output"

# Each ends with the flag of an output.
WRITERS = [
    ["convert", "-o"],
    ["run", "-o"],
    ["inspect", "--json"],
    ["verify", "--json"],
    ["verify", "--html"],
    ["verify", "--junit"],
    ["bench", "--repeat", "1", "--json"],
    ["bench", "--repeat", "1", "-o"],
]


@pytest.fixture
def output(tmp_path):
    """An older output, alone in its folder. After the test it must be as it was, and still alone."""
    (tmp_path / "outputs").mkdir()
    path = written(tmp_path / "outputs" / "old", OLD)
    yield path
    assert path.read_bytes() == OLD
    assert list(path.parent.iterdir()) == [path]


def test_a_failed_conversion_keeps_the_older_output(circlet, tmp_path, output):
    unsupported = written(tmp_path / "a.pt2", with_graph(MODEL, ("aten.linear.default", "aten.no_such.default")))
    assert "aten.no_such.default" in circlet("convert", unsupported, "-o", output, status=2).stderr
    circlet("convert", written(tmp_path / "b.pt2", MODEL.read_bytes()[:-40]), "-o", output, status=2)
    circlet("convert", MODEL, "-o", output, "--quantize", "int8", "--calibration", tmp_path / "missing", status=2)


@pytest.mark.parametrize("command", WRITERS, ids=" ".join)
def test_a_disk_that_fills_up_keeps_the_older_output(circlet, tmp_path, output, command):
    circlet("convert", MODEL, "-o", tmp_path / "m.circle")
    models = [MODEL, tmp_path / "m.circle"] if command[0] == "verify" else [MODEL]
    done = circlet(
        *command, output, *models, status=2, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))
    )
    assert f"{output}: cannot be written" in done.stderr


def wait_until_reading(process, file):
    while process.poll() is None and str(file) not in Path(f"/proc/{process.pid}/maps").read_text():
        time.sleep(0.005)


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 2), (signal.SIGTERM, 2), (signal.SIGKILL, -9)])
def test_a_stopped_conversion_keeps_the_older_output(program, tmp_path, output, sent, status):
    # Calibration holds the conversion up.
    (tmp_path / "samples").mkdir()
    for number in range(5000):
        (tmp_path / "samples" / f"{number}.npz").symlink_to(INPUTS)
    command = [program, "convert", MODEL, "-o", output, "--quantize", "int8", "--calibration", tmp_path / "samples"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        wait_until_reading(process, MODEL)
        process.send_signal(sent)
        assert process.wait(60) == status
        assert status < 0 or b"interrupted" in process.stderr.read()


@pytest.mark.parametrize("command", [["run", "-o"], ["verify", "--json"]], ids=" ".join)
def test_ctrl_c_stops_a_long_loop(program, tmp_path, output, command):
    model = endless_loop(tmp_path)
    arguments = [*command, output, model, "--inputs", LOOP.with_name("inputs.npz"), "--max-loop-iterations", str(2**60)]
    with subprocess.Popen([program, *arguments], stderr=subprocess.PIPE) as process:
        wait_until_reading(process, model)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 2
        assert b"interrupted" in process.stderr.read()


@pytest.mark.parametrize("command", WRITERS, ids=" ".join)
def test_an_output_never_overwrites_an_input(circlet, tmp_path, command):
    (tmp_path / "samples").mkdir()
    model = written(tmp_path / "model.pt2", MODEL.read_bytes())
    inputs = written(tmp_path / "samples/inputs.npz", INPUTS.read_bytes())
    (tmp_path / "soft").symlink_to(model)
    (tmp_path / "hard").hardlink_to(model)
    cases = [[name, model] for name in (model, tmp_path / "samples/../model.pt2", tmp_path / "soft", tmp_path / "hard")]
    if command[0] in ("run", "verify", "bench"):
        cases += [[inputs, model, "--inputs", inputs], [inputs, model, "--inputs", inputs.parent]]
    for case in cases:
        assert "is an input" in circlet(*command, *case, status=2).stderr
    assert model.read_bytes() == MODEL.read_bytes() and inputs.read_bytes() == INPUTS.read_bytes()


def test_a_reproducer_never_overwrites_an_input(circlet, tmp_path):
    source = written(tmp_path / "source.pt2", LOOP.read_bytes())
    assert "is an input" in circlet("verify", source, "--reproducer", tmp_path, status=2).stderr


def test_names_from_a_model_are_only_text(circlet, tmp_path):
    hostile = json.dumps("../../\x1b[2J\x9b\x07\r\u202e]]></script><b>&\"'{}")[1:-1]
    names = [(f'"{name}"', f'"{hostile}{name}"') for name in ("linear", "image")]
    names += [('File \\"', f'File \\"{hostile}'), ("L__self__", hostile), ('"2.10.0"', f'"{hostile}"')]
    source = written(tmp_path / "source.pt2", with_graph(MODEL, *names))
    faulty = written(tmp_path / "faulty.pt2", with_graph(MODEL, *names, ("aten.add.Tensor", "aten.sub.Tensor")))
    out = tmp_path / "deep/down"
    out.mkdir(parents=True)
    reports = ["--json", "json", "--junit", "junit", "--html", "html", "--reproducer", "reproducer"]
    runs = [
        circlet("convert", faulty, "-o", "circle", cwd=out),
        circlet("inspect", source),
        circlet("inspect", "circle", cwd=out),
        circlet("run", source, "-o", "npz", cwd=out),
        circlet("run", source, "-o", "npz", "--inputs", INPUTS, status=2, cwd=out),
        circlet("bench", source, "--repeat", 1),
        circlet("verify", source, "circle", *reports, status=1, cwd=out),
    ]
    assert "\\x1b[2J" in runs[1].stdout and "\\x1b[2J" in runs[4].stderr
    for done in runs:
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", done.stdout + done.stderr), done.args
    assert sorted(path.name for path in tmp_path.iterdir()) == ["deep", "faulty.pt2", "source.pt2"]
    assert list(out.parent.iterdir()) == [out]
    assert not any("../" in name for name in zipfile.ZipFile(out / "npz").namelist())
    assert json.loads((out / "json").read_text())["verdict"] == "different"
    assert ElementTree.parse(out / "junit").find(".//failure") is not None
    assert "</script><b>" not in (out / "html").read_text()
