"""Files as people have them work, and a file of the wrong kind is told apart by name."""

import gzip
import io
import os
import pickle
import zipfile

import numpy as np
import pytest
from archives import FIXTURES, INPUTS, MODEL, members, with_graph, written, zipped

IMAGE, IDS = np.load(INPUTS)["image"], np.load(INPUTS)["ids"]
TFLITE = FIXTURES / "circle/int8-tflite"


def assert_as_pytorch(outputs, expected=FIXTURES / "pt2_versions/expected.npz"):
    for got, wanted in zip(np.load(outputs).values(), np.load(expected).values(), strict=False):
        assert got.dtype == wanted.dtype
        np.testing.assert_allclose(got, wanted, atol=1e-5)
    assert len(np.load(outputs)) > 0


def savez_in_version(version):
    def save(path, **arrays):
        files = {f"{name}.npy": io.BytesIO() for name in arrays}
        for file, array in zip(files.values(), arrays.values(), strict=True):
            np.lib.format.write_array(file, array, version)
        path.write_bytes(zipped({name: file.getvalue() for name, file in files.items()}))

    return save


ORDINARY_ARRAYS = {
    "compressed": (lambda path: np.savez_compressed(path, image=IMAGE, ids=IDS), ""),
    "reordered": (lambda path: np.savez(path, ids=IDS, image=IMAGE), ""),
    "unnamed": (lambda path: np.savez(path, IMAGE, IDS), ""),
    "fortran": (lambda path: np.savez(path, image=np.asfortranarray(IMAGE), ids=IDS), ""),
    "big-endian": (lambda path: np.savez(path, image=np.asfortranarray(IMAGE, ">f4"), ids=IDS.astype(">i8")), ""),
    "npy 2.0": (lambda path: savez_in_version((2, 0))(path, image=IMAGE, ids=IDS), ""),
    "npy 3.0": (lambda path: savez_in_version((3, 0))(path, image=IMAGE, ids=IDS), ""),
    "uint64": (lambda path: np.savez(path, image=IMAGE, ids=IDS.astype("u8")), ""),
    "float64": (lambda path: np.savez(path, image=IMAGE.astype("f8"), ids=IDS), "from float64 to float32"),
    "int32": (lambda path: np.savez(path, image=IMAGE, ids=IDS.astype("i4")), "from int32 to int64"),
    "one too many": (lambda path: np.savez(path, image=IMAGE, ids=IDS, label=3), "'label' is not an input"),
}


@pytest.mark.parametrize("kind", ORDINARY_ARRAYS)
def test_ordinary_arrays_work(circlet, tmp_path, kind):
    save, note = ORDINARY_ARRAYS[kind]
    save(tmp_path / "in.npz")
    done = circlet("run", MODEL, "--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz")
    assert note in done.stderr if note else done.stderr == ""
    assert_as_pytorch(tmp_path / "out.npz")


def test_a_lone_npy_works(circlet, tmp_path):
    np.save(tmp_path / "in.npy", np.load(TFLITE / "inputs.npz")["image"])
    circlet("run", TFLITE / "float.tflite", "--inputs", tmp_path / "in.npy", "-o", tmp_path / "out.npz")
    assert_as_pytorch(tmp_path / "out.npz", TFLITE / "expected_float.npz")


def test_a_lone_array_needs_the_inputs_name_only_if_the_models_author_chose_it(circlet, tmp_path):
    np.savez(tmp_path / "in.npz", features=np.ones((4, 8), np.float32))
    given = ("--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz")
    circlet("run", FIXTURES / "verify/stack.pt2", *given)  # an nn.Sequential
    assert "no array for the input" in circlet("run", FIXTURES / "verify/at_least.pt2", *given, status=2).stderr


class Pipe(io.BytesIO):
    """zipfile cannot go back in this, so it puts each member's sizes after its data."""

    def seek(self, *_):
        raise OSError


@pytest.mark.parametrize("version", ["2.6", "2.8", "2.10", "2.14"])
@pytest.mark.parametrize("style", ["stored", "deflate", "streamed", "zip64"])
def test_a_model_that_was_zipped_again_works(circlet, tmp_path, monkeypatch, version, style):
    named = members(MODEL.with_name(f"torch-{version}.pt2").read_bytes())
    if style == "zip64":
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 64)
    file = Pipe() if style == "streamed" else io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_STORED if style == "stored" else zipfile.ZIP_DEFLATED) as archive:
        archive.comment = b"zipped again"
        archive.writestr("a folder/", b"")
        for name in sorted(named, reverse=True):
            with archive.open(name, "w", force_zip64=style == "zip64") as member:
                member.write(named[name])
    monkeypatch.undo()
    circlet("run", written(tmp_path / "model.pt2", file.getvalue()), "--inputs", INPUTS, "-o", tmp_path / "out.npz")
    assert_as_pytorch(tmp_path / "out.npz")


def test_what_windows_and_macos_make_of_a_folder_works(circlet, tmp_path):
    backslashes = {name.replace("/", "\\"): content for name, content in members(MODEL.read_bytes()).items()}
    litter = {"__MACOSX/._image.npy": b"\0\5\x16\7", ".DS_Store": b"\0\0\0\1Bud1"}
    model = written(tmp_path / "model.pt2", zipped(backslashes))
    inputs = written(tmp_path / "in.npz", zipped(members(INPUTS.read_bytes()) | litter))
    circlet("run", model, "--inputs", inputs, "-o", tmp_path / "out.npz")
    assert_as_pytorch(tmp_path / "out.npz")


def test_a_zip64_field_may_come_before_another(circlet, tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1 << 20)
    with zipfile.ZipFile(tmp_path / "model.pt2", "w") as archive:
        for name, content in ({"filler": bytes(32 << 20)} | members(MODEL.read_bytes())).items():
            member = zipfile.ZipInfo(name)
            member.extra = b"FB\0\0"
            archive.writestr(member, content)
    circlet("run", tmp_path / "model.pt2", "--inputs", INPUTS, "-o", tmp_path / "out.npz")
    assert_as_pytorch(tmp_path / "out.npz")


def test_an_archive_of_more_members_than_plain_zip_counts_works(circlet, tmp_path):
    named = {f"torch-2.10/extra/{number}": b"" for number in range(66_000)} | members(MODEL.read_bytes())
    circlet("run", written(tmp_path / "model.pt2", zipped(named)), "--inputs", INPUTS, "-o", tmp_path / "out.npz")
    assert_as_pytorch(tmp_path / "out.npz")


@pytest.mark.parametrize(
    "name", ["no suffix", "wrong.circle", "모델 (1).PT2", "{0}%s", os.fsdecode(b"\xff\n"), "x" * 250]
)
def test_any_file_name_works(circlet, tmp_path, name):
    model, inputs = written(tmp_path / name, MODEL.read_bytes()), written(tmp_path / f"{name}.i", INPUTS.read_bytes())
    circlet("convert", model, "-o", tmp_path / f"{name}.c", errors="replace")
    circlet("run", tmp_path / f"{name}.c", "--inputs", inputs, "-o", tmp_path / f"{name}.o")
    assert_as_pytorch(tmp_path / f"{name}.o")
    reports = [part for kind in ("json", "html", "junit") for part in (f"--{kind}", tmp_path / kind)]
    circlet("verify", model, tmp_path / f"{name}.c", "--inputs", inputs, *reports)
    circlet("inspect", model, "--json", tmp_path / "json")
    circlet("bench", model, "--repeat", 1, "--json", tmp_path / "json")


LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 12345\n"
CHECKPOINT = members(MODEL.read_bytes())["torch-2.10/data/sample_inputs/model.pt"]

NOT_MODELS = {
    "empty": (b"", "is empty"),
    "lfs": (LFS_POINTER, "git lfs pull"),
    "checkpoint": (CHECKPOINT, "torch.save checkpoint"),
    "old checkpoint": (pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2), "torch.save checkpoint"),
    "torchscript": (zipped({"m/data.pkl": b".", "m/code/__torch__.py": b"", "m/constants.pkl": b"."}), "TorchScript"),
    "onnx without a graph": (b"\x08\x09\x12\x07pytorch\x1a\x052.6.0", "ONNX"),
    "safetensors": (b'\x08\0\0\0\0\0\0\0{"a":{}}', "safetensors"),
    "gzip": (gzip.compress(MODEL.read_bytes()), "Unpack"),
    "zip of a model": (zipped({"model.pt2": MODEL.read_bytes()}), "Unpack"),
    "arrays": (INPUTS.read_bytes(), "--inputs"),
    "newer export": (with_graph(MODEL, ('"major": 8', '"major": 9')), "newer Circlet"),
    "newer circle": ((TFLITE / "float.tflite").read_bytes().replace(b"TFL3", b"CIR1"), "newer Circlet"),
    "bzip2": (zipped(members(MODEL.read_bytes()), zipfile.ZIP_BZIP2), "compression method 12"),
}


@pytest.mark.parametrize("kind", NOT_MODELS)
def test_a_near_miss_for_a_model_is_named(circlet, tmp_path, kind):
    content, advice = NOT_MODELS[kind]
    model, out = written(tmp_path / "model.pt2", content), tmp_path / "out"
    for command in (["inspect"], ["verify"], ["verify", MODEL], ["convert", "-o", out], ["run", "-o", out]):
        message = circlet(*command, model, status=2).stderr
        assert str(model) in message and advice in message


NOT_INPUTS = {
    "lfs": (lambda path: path.write_bytes(LFS_POINTER), "git lfs pull"),
    "checkpoint": (lambda path: path.write_bytes(CHECKPOINT), "checkpoint"),
    "model": (lambda path: path.write_bytes((TFLITE / "float.tflite").read_bytes()), "swapped"),
    "dictionary": (lambda path: np.savez(path, {"image": IMAGE}), "pickled Python objects"),
    "nhwc": (lambda path: np.savez(path, image=IMAGE.transpose(0, 2, 3, 1), ids=IDS), "transpose(0, 3, 1, 2)"),
    "no batch": (lambda path: np.savez(path, image=IMAGE[0], ids=IDS), "array[None]"),
    "misnamed": (lambda path: np.savez(path, picture=IMAGE, ids=IDS), "The model takes: image float32[1, 2, 3, 4]"),
    "beyond float32": (lambda path: np.savez(path, image=np.full(IMAGE.shape, 1e39), ids=IDS), "cannot hold"),
    "beyond int64": (lambda path: np.savez(path, image=IMAGE, ids=np.full(3, 2**63, "u8")), "cannot hold"),
    "floats for integers": (lambda path: np.savez(path, image=IMAGE, ids=IDS + 0.5), "must be int64"),
    "text": (lambda path: np.savez(path, image=IMAGE, ids=["a", "b", "c"]), "'U1' is not supported"),
    "bfloat16": (lambda path: np.savez(path, image=np.zeros(IMAGE.shape, "V2"), ids=IDS), "Save it as float32"),
    "named pipe": (os.mkfifo, "not a regular file"),
    "missing": (lambda path: None, "No such file"),
}


@pytest.mark.parametrize("kind", NOT_INPUTS)
def test_a_near_miss_for_inputs_is_named(circlet, tmp_path, kind):
    make, advice = NOT_INPUTS[kind]
    make(tmp_path / "in.npz")
    for command in (["verify"], ["run", "-o", tmp_path / "out.npz"]):
        message = circlet(*command, MODEL, "--inputs", tmp_path / "in.npz", status=2).stderr
        assert "in.npz" in message and advice in message


def test_an_export_can_be_the_candidate(circlet, tmp_path):
    circlet("convert", MODEL, "-o", tmp_path / "model.circle")
    circlet("verify", tmp_path / "model.circle", MODEL)
