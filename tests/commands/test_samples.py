"""Every sample that is given is used, or the data set is refused; and arrays go by their names."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from archives import FIXTURES, MODEL, members, with_graph, written, zipped
from synthetic import Program

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(autouse=True)
def doubling(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program = Program(Path("model.pt2"), [2, 3])
    program.finish(program.call("mul.Tensor", self="x", other=2.0))
    Path("data").mkdir()
    np.savez("data/0.npz", x=X)


def test_every_sample_of_a_folder_is_used(circlet):
    for folder in ("data/deep", "elsewhere", "data/.hidden"):
        Path(folder).mkdir()
        np.save(f"{folder}/1.npy", X)
    Path("data/linked").symlink_to("../elsewhere")
    Path("data/deep/circle").symlink_to("..")
    shutil.copy("data/0.npz", "data/LOUD.NPZ")
    shutil.copy(FIXTURES / "arrays/raw.h5", "data/recorded")
    X.tofile("data/bare.bin")
    Path("data/README.md").write_text("Where these are from")
    circlet("verify", "model.pt2", "--inputs", "data", "--json", "report.json")
    used = {probe["name"] for probe in json.loads(Path("report.json").read_text())["probes"]}
    names = ["0.npz", "LOUD.NPZ", "bare.bin", "deep/1.npy", "linked/1.npy", "recorded, sample 0"]
    assert used == {f"data/{name}" for name in names}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("1.pt", members(MODEL.read_bytes())["torch-2.10/data/sample_inputs/model.pt"], "checkpoint"),
        ("1.jpg", b"\xff\xd8\xff\xe0", "Keep other data out"),
        ("1.bin", b"version https://git-lfs.", "git lfs pull"),  # as long as a raw sample
        ("1.npy", (FIXTURES / "arrays/plain.npy").read_bytes() * 2, "several arrays"),
    ],
    ids=["checkpoint", "image", "pointer", "two arrays"],
)
def test_a_sample_that_cannot_be_read_is_refused(circlet, name, content, cause):
    written(Path("data", name), content)
    message = circlet("verify", "model.pt2", "--inputs", "data", status=2).stderr
    assert name in message and cause in message


@pytest.mark.parametrize("label", ["cat.jpg", None, 1j])
def test_an_array_that_is_no_input_may_have_any_type(circlet, label):
    np.savez("labelled.npz", x=X, label=label)
    circlet("run", "model.pt2", "--inputs", "labelled.npz", "-o", "out.npz")
    np.testing.assert_array_equal(*np.load("out.npz").values(), X * 2)


def test_calibrating_on_zeros_is_refused(circlet):
    np.save("zeros.npy", X * 0)
    command = ["convert", "model.pt2", "-o", "out.circle", "--quantize", "int8", "--calibration"]
    assert "nothing but zeros" in circlet(*command, "zeros.npy", status=2).stderr
    circlet(*command, "data")


def test_an_export_without_weights_gives_no_result(circlet):
    hollow = zipped(members(MODEL.read_bytes()) | {"torch-2.10/data/weights/weight_0": b""})
    assert "meta device" in circlet("run", written(Path("hollow.pt2"), hollow), "-o", "out.npz", status=2).stderr


def with_outputs_named(first, second):
    """A model that gives X + 1 and X * 2."""
    program = Program(Path("plain.pt2"), [2, 3])
    program.finish(program.call("add.Tensor", self="x", other=1.0), program.call("mul.Tensor", self="x", other=2.0))
    names = [('"add_0"', json.dumps(first)), ('"mul_1"', json.dumps(second))]
    return written(Path("named.pt2"), with_graph(Path("plain.pt2"), *names))


@pytest.mark.parametrize(
    "names", [("Call:1", "Call:0"), ("Identity:1", "Identity_1"), ("점수", "상자"), ("/a/b", "a b")]
)
def test_outputs_keep_their_names_and_are_matched_by_them(circlet, names):
    model, (first, second) = with_outputs_named(*names), names
    circlet("run", model, "--inputs", "data", "-o", "out.npz")
    assert list(np.load("out.npz")) == [first, second]
    for arrays, status in [
        ({second: X * 2, first: X + 1}, 0),
        ({second: X + 1, first: X * 2}, 1),
        ({second: X * 2, "unknown": X + 1}, 0),
    ]:
        np.savez("device.npz", **arrays)
        circlet("verify", model, "--inputs", "data", "--outputs", "device.npz", status=status)


def test_a_name_that_must_change_is_not_changed_into_anothers(circlet):
    circlet("run", with_outputs_named("../a", "__/a"), "--inputs", "data", "-o", "out.npz")
    np.testing.assert_array_equal(np.load("out.npz")["__/a"], X * 2)


def test_a_line_break_in_a_name_starts_no_line_of_an_error(circlet):
    model = written(Path("named.pt2"), with_graph(Path("model.pt2"), ('"x"', '"y\\nequivalent"')))
    assert "\nequivalent" not in circlet("run", model, "--inputs", "data", "-o", "out.npz", status=2).stderr


@pytest.mark.parametrize("key", ["L__self__a;b.conv(3, 3)", "L__self__a;b.conv(3, 3)@1", "140573199287264"])
def test_a_module_keeps_the_marks_in_its_name(circlet, key):
    entry = ("L__self__norm,norm,", f"{key},a;b.conv(3, 3),")
    circlet("inspect", written(Path("named.pt2"), with_graph(MODEL, entry)), "--json", "nodes.json")
    assert '"module": "a;b.conv(3, 3)"' in Path("nodes.json").read_text()
