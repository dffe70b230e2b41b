"""Every path is checked before the work starts, and an output goes wherever its name leads."""

import json
import os
import resource
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from archives import FIXTURES, INPUTS, MODEL, endless_loop, written

DEMO = Path("examples/demo").resolve()


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "command",
    [["verify", MODEL, ""], ["convert", MODEL, "-o", ""], ["run", MODEL, "-o", "out", "--inputs", ""]]
    + [["verify", MODEL, flag, ""] for flag in ("--outputs", "--inputs", "--target", "--junit", "--atol")],
    ids=lambda command: str(command[-2])[-12:],
)
def test_an_unset_variable_is_no_verdict(circlet, command):
    assert "is empty" in circlet(*command, status=2).stderr
    assert os.listdir() == []


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--json", "a", "--html", "./a"], "two outputs"),
        (["--json", "a", "--html", "link_to_a"], "two outputs"),
        (["--json", "data/inputs.npz", "--reproducer", "data"], "two outputs"),
        (["--html", "absent/a"], "folder does not exist"),
        (["--html", "data"], "is a folder"),
        (["--json", "-"], "/dev/stdout"),
        (["--inputs", "data", "--json", "data/deep/new"], "is an input"),
        (["--inputs", "data", "--json", "sample.npz"], "is an input"),
        (["--inputs", "raw", "--json", "raw0"], "is an input"),
    ],
)
def test_a_bad_output_is_refused_before_the_work(circlet, tmp_path, flags, cause):
    Path("data/deep").mkdir(parents=True)
    Path("data/deep/0.npz").symlink_to(written(tmp_path / "sample.npz", b"a sample"))
    Path("link_to_a").symlink_to("a")
    Path("raw0").touch()
    never_ends = [endless_loop(tmp_path), "--max-loop-iterations", 2**60]
    assert cause in circlet("verify", *never_ends, *flags, status=2).stderr


def test_an_output_is_written_through_a_link_and_a_pipe(circlet):
    Path("link").symlink_to("not_yet_made")
    circlet("run", MODEL, "-o", "link")
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        circlet("run", MODEL, "-o", "pipe")
        assert reader.read() == Path("not_yet_made").read_bytes()
    assert Path("link").is_symlink() and Path("pipe").is_fifo()


@pytest.mark.parametrize("mode", ["a", "w"])
def test_a_report_on_standard_output_joins_the_log(program, mode):
    with open("log", mode, buffering=1) as log:
        print("before", file=log)
        subprocess.run([program, "verify", MODEL, "--json", "/dev/stdout"], stdout=log, check=True)
        print("after", file=log)
    text = Path("log").read_text()
    assert text.startswith("before\n{") and "}\nequivalent" in text and text.endswith("\nafter\n")


def test_a_file_that_is_mounted_alone_is_written(program):
    private = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*private, "true"]).returncode != 0:
        pytest.skip("there are no mount namespaces")
    script = 'touch outside inside && mount --bind outside inside && "$@" --json inside'
    subprocess.run([*private, "sh", "-c", script, "sh", program, "verify", MODEL], check=True)
    assert json.loads(Path("outside").read_text())["verdict"] == "equivalent"
    assert sorted(os.listdir()) == ["inside", "outside"]


def test_an_output_keeps_its_owner_and_its_mode(circlet):
    output = written(Path("out"), b"")
    owner = 1234 if os.geteuid() == 0 else os.geteuid()
    os.chown(output, owner, -1)
    output.chmod(0o640)
    circlet("run", MODEL, "-o", output)
    assert (output.stat().st_uid, output.stat().st_mode & 0o777) == (owner, 0o640)


def test_a_set_of_raw_outputs_is_replaced_whole(circlet):
    for number in range(5):
        written(Path(f"out{number}"), b"older")
    few_files = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (4, 4))}
    circlet("run", MODEL, "--inputs", INPUTS, "-o", "out", "--raw", "--threads", 1, **few_files)
    assert sorted(os.listdir()) == ["out0", "out1"]
    expected = np.load(FIXTURES / "pt2_versions/expected.npz")["arr_0"]
    np.testing.assert_allclose(np.fromfile("out0", np.float32), expected.ravel(), atol=1e-5)


def test_a_reproducer_is_replaced_whole(circlet):
    circlet("convert", DEMO / "model.pt2", "-o", "right.circle")
    circlet("convert", DEMO / "tanh_gelu.pt2", "-o", "wrong.circle")
    for source in (DEMO / "model.pt2", "right.circle"):
        circlet("verify", source, "wrong.circle", "--reproducer", "bug", status=1)
    assert sorted(os.listdir("bug")) == ["candidate.circle", "inputs.npz", "source.circle"]


@pytest.mark.parametrize("command", ["verify", "gate"])
@pytest.mark.parametrize("mistake", [["absent"], [""], ["right", "--no-such-flag"], ["right", "--max-rank", "x"]])
def test_no_earlier_pass_outlives_a_run_without_a_verdict(circlet, command, mistake):
    suite = f"[[case]]\nsource = '{MODEL}'".encode()
    written(Path("right"), suite if command == "gate" else MODEL.read_bytes())
    reports = ["--json", "json", "--junit", "junit", "--html", "html"]
    circlet(command, "right", *reports)
    circlet(command, *mistake, *reports, status=2)
    assert json.loads(Path("json").read_text())["verdict"] == "none"
    assert ElementTree.parse("junit").getroot().get("errors") == "1"
    assert "<title>No verdict" in Path("html").read_text()
