"""Signatures, state that the runtime keeps, and the files of ONE's tools. tools/litert/structures.py has the models."""

import io
import json
import zipfile

import numpy as np
import pytest
from archives import FIXTURES


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("litert")
    with zipfile.ZipFile(FIXTURES / "circle/litert.zip") as archive:
        archive.extractall(folder, [name for name in archive.namelist() if name.islower()])
    return {path.stem: path for path in folder.glob("*/*.tflite")}


def recorded(model, prefix):
    return [array for name, array in np.load(model.with_suffix(".npz")).items() if name.startswith(prefix)]


def described(circlet, model):
    circlet("inspect", model, "--json", model.with_suffix(".json"))
    return json.loads(model.with_suffix(".json").read_text())


def run(circlet, folder, model, *flags, **inputs):
    np.savez(folder / "in.npz", **inputs)
    circlet("run", model, "--inputs", folder / "in.npz", "-o", folder / "out.npz", *flags)
    return dict(np.load(io.BytesIO((folder / "out.npz").read_bytes())))


@pytest.mark.parametrize(
    "source, candidate",
    [
        *[
            (name, name)
            for name in ("accumulator", "delay", "variable_in_a_loop", "cache", "rnn", "decoder", "composite")
        ],
        ("pair", "pair_reordered"),
        ("pair", "pair_imported"),
        ("pair_imported", "pair"),
        ("decoder", "decoder_imported"),
        ("plain_weights", "shuffled_weights"),
        ("maximum_of_floats", "maximum_from_one"),
    ],
)
def test_files_that_run_alike_are_equivalent(circlet, files, source, candidate):
    circlet("verify", files[source], files[candidate])


@pytest.mark.parametrize(
    "source, candidate, words",
    [
        ("accumulator", "accumulator_of_inputs", ""),
        ("accumulator", "accumulator_from_elsewhere", "starts with other content"),
        ("accumulator", "constant_variable", "has lost that update"),
        ("delay", "delay_on_two_grids", "scale"),
        ("rnn", "rnn_transposed", ""),
        ("cache", "cache_unshared", "do not share it"),
        ("cache", "cache_misused", "in the signature 'read'"),
        ("decoder", "decoder_negated", "in the signature 'decode'"),
        ("decoder", "decoder_imported_negated", "in the signature 'decode'"),
        ("decoder_imported", "decoder_imported_negated", "in the signature '1'"),
        ("decoder", "decoder_without_decode", "lacks the signature 'decode'"),
        ("decoder_without_decode", "decoder", "has a signature 'decode'"),
        ("pair", "pair_crossed_inputs", ""),
        ("pair", "pair_crossed_outputs", ""),
        ("composite", "composite_of_tanh", ""),
        ("maximum_of_floats", "minimum_from_one", ""),
        ("maximum_of_floats", "maximum_ignoring_scales", "scale changes across MAXIMUM"),
        ("maximum_of_floats", "maximum_of_int8", "scale changes across MAXIMUM"),
    ],
)
def test_files_that_differ_are_told_apart(circlet, files, source, candidate, words):
    assert words in " ".join(circlet("verify", files[source], files[candidate], status=1).stdout.split())


@pytest.mark.parametrize(
    "candidate, target, words",
    [
        ("maximum_too_new", "litert", "version 5"),
        ("maximum_from_one", "litert", "unequal scales"),
        ("accumulator", "onert", "VAR_HANDLE"),
        ("composite", "luci", "STABLEHLO_COMPOSITE"),
    ],
)
def test_a_target_rejects_what_its_runtime_would(circlet, files, candidate, target, words):
    done = circlet("verify", files[candidate], files[candidate], "--target", target, status=1)
    assert words in " ".join(done.stdout.split())


def test_one_signature_can_be_chosen(circlet, files, tmp_path):
    circlet("verify", files["decoder"], files["decoder_negated"], "--signature", "prefill")
    circlet("verify", files["decoder"], files["decoder_negated"], "--signature", "decode", status=1)
    assert (
        "'prefill', 'decode'"
        in circlet("verify", files["decoder"], files["decoder"], "--signature", "x", status=2).stderr
    )
    row = recorded(files["decoder"], "input")[0][:1]
    results = run(circlet, tmp_path, files["decoder"], "--signature", "decode", tokens=row)
    np.testing.assert_allclose(results["logits"], recorded(files["decoder"], "call_0")[0][:1], atol=1e-5)


def test_inputs_for_one_signature_leave_no_other_unchecked(circlet, files, tmp_path):
    np.savez(tmp_path / "prompt.npz", tokens=recorded(files["decoder"], "input")[0])
    circlet("verify", files["decoder"], files["decoder"], "--inputs", tmp_path / "prompt.npz")
    circlet("verify", files["decoder"], files["decoder_negated"], "--inputs", tmp_path / "prompt.npz", status=1)


def test_run_goes_by_the_signatures_names(circlet, files, tmp_path):
    left, right = np.float32([[1, 2, 3, 4], [8, 8, 8, 8]])
    results = run(circlet, tmp_path, files["pair_reordered"], left=left, right=right)
    np.testing.assert_array_equal([results["sum"], results["difference"]], [left + right, left - right])


@pytest.mark.parametrize("flags", [(), ("--strip",)])
def test_quantizing_keeps_every_signature(circlet, files, tmp_path, flags):
    prompt, data, output = recorded(files["decoder"], "input")[0], tmp_path / "data", tmp_path / "int8.circle"
    data.mkdir()
    np.savez(data / "prefill.npz", tokens=prompt)
    command = ("convert", files["decoder"], "-o", output, "--quantize", "int8", "--calibration", data, *flags)
    assert "does not fit the signature 'decode'" in circlet(*command, status=2).stderr
    np.savez(data / "decode.npz", tokens=prompt[:1])
    circlet(*command)
    signatures = described(circlet, output)["signatures"]
    assert [(s["name"], *s["inputs"], *s["outputs"]) for s in signatures] == [
        (key, "tokens", "logits") for key in ("prefill", "decode")
    ]
    circlet("verify", files["decoder"], output, "--inputs", data)
    circlet("verify", files["decoder_negated"], output, "--inputs", data, status=1)


def test_weights_stored_as_float16_are_quantized(circlet, files, tmp_path):
    np.savez(tmp_path / "x.npz", *recorded(files["float16_weights"], "input"))
    circlet(
        "convert",
        files["float16_weights"],
        "-o",
        tmp_path / "q.circle",
        "--quantize",
        "int8",
        "--calibration",
        tmp_path / "x.npz",
    )
    nodes = described(circlet, tmp_path / "q.circle")["graphs"][0]["nodes"]
    assert [node["inputs"][1]["dtype"] for node in nodes if node["op"] == "FULLY_CONNECTED"] == ["int8"]


@pytest.mark.parametrize(
    "name, words",
    [
        ("signature_tensor", "is no input of the subgraph"),
        ("signature_subgraph", "names subgraph 9"),
        ("signature_twice", "another has the same name"),
        ("sparse_index", "has the index 2"),
        ("variable_unset", "read before anything assigns it"),
        ("composite_recursion", "calls itself"),
    ],
)
def test_a_damaged_structure_is_named(circlet, files, name, words):
    message = circlet("inspect", files[name], status=2).stderr
    assert words in message and name in message


def test_state_is_found_again_where_a_tool_dropped_the_metadata(circlet, tmp_path):
    source, file = FIXTURES / "programs/buffer_updates/model.pt2", tmp_path / "model.circle"
    circlet("convert", source, "-o", file)
    assert file.read_bytes().count(b"\7\0\0\0circlet\0") == 1
    file.write_bytes(file.read_bytes().replace(b"\7\0\0\0circlet\0", b"\7\0\0\0another\0"))
    assert "state" not in circlet("inspect", file).stdout.replace(str(tmp_path), "").split()
    circlet("verify", source, file)


def package(folder, models, **manifest):
    (folder / "metadata").mkdir(parents=True)
    for number, model in enumerate(models):
        (folder / f"{number}.tflite").write_bytes(model.read_bytes())
    manifest = {"models": [f"{number}.tflite" for number in range(len(models))], **manifest}
    (folder / "metadata/MANIFEST").write_text(json.dumps(manifest))
    return folder


def test_a_package_of_one_model_is_that_model(circlet, files, tmp_path):
    folder = package(tmp_path / "package", [files["decoder"]])
    circlet("verify", files["decoder"], folder)
    circlet("verify", folder, files["decoder_negated"], status=1)


CHAIN = {"pkg-inputs": ["1:0:0", "1:0:1"], "pkg-outputs": ["0:0:0", "0:0:1"]}


def test_the_models_of_a_package_are_connected(circlet, files, tmp_path):
    links = [{"from": f"1:0:{i}", "to": [f"0:0:{i}"]} for i in (0, 1)]
    folder = package(tmp_path / "package", [files["pair"]] * 2, **CHAIN, **{"model-connect": links})
    left, right = np.float32([[1, 2, 3, 4], [8, 8, 8, 8]])
    results = run(circlet, tmp_path, folder, arr_0=left, arr_1=right)
    np.testing.assert_array_equal(list(results.values()), [2 * left, 2 * right])


@pytest.mark.parametrize(
    "manifest, words",
    [
        ({"model-connect": [{"from": "0:0:0", "to": ["0:0:0", "0:0:1"]}], **CHAIN}, "in a circle"),
        ({"model-connect": [{"from": "2:0:0", "to": ["0:0:0"]}], **CHAIN}, "does not exist"),
        (CHAIN, "nothing feeds"),
        ({"model-types": ["tvn"]}, "tvn"),
        ({"model-connect": 3}, "MANIFEST is damaged"),
    ],
)
def test_a_damaged_package_is_named(circlet, files, tmp_path, manifest, words):
    assert words in circlet("inspect", package(tmp_path / "package", [files["pair"]] * 2, **manifest), status=2).stderr


EXPORTS = FIXTURES / "entry_points"  # tools/pytorch/record_entry_points.py writes these


def test_each_program_of_an_archive_is_a_signature(circlet, tmp_path):
    circlet("convert", EXPORTS / "two_programs.pt2", "-o", tmp_path / "both.circle")
    assert [entry["name"] for entry in described(circlet, tmp_path / "both.circle")["signatures"]] == [
        "encoder",
        "decoder",
    ]
    circlet("verify", EXPORTS / "two_programs.pt2", tmp_path / "both.circle")
    circlet("verify", tmp_path / "both.circle", EXPORTS / "two_programs.pt2")
    for pair in (
        (EXPORTS / "two_programs_wrong.pt2", tmp_path / "both.circle"),
        (tmp_path / "both.circle", EXPORTS / "two_programs_wrong.pt2"),
    ):
        assert "'decoder'" in circlet("verify", *pair, status=1).stdout


def test_sizes_must_keep_to_an_exports_guards(circlet, tmp_path):
    (doubled,) = run(circlet, tmp_path, EXPORTS / "even_rows.pt2", x=np.ones((4, 3), np.float32)).values()
    assert (doubled == 2).all()
    np.savez(tmp_path / "odd.npz", x=np.ones((5, 3), np.float32))
    done = circlet(
        "run", EXPORTS / "even_rows.pt2", "--inputs", tmp_path / "odd.npz", "-o", tmp_path / "y.npz", status=2
    )
    assert "guard" in done.stderr


def test_luci_takes_no_dynamic_input(circlet, tmp_path):
    done = circlet("convert", EXPORTS / "even_rows.pt2", "-o", tmp_path / "m.circle", "--target", "luci", status=2)
    assert "dynamic size" in done.stderr


def quantized_results(circlet, folder, name, *flags):
    output = folder / "int8.circle"
    circlet(
        "convert",
        EXPORTS / f"{name}.pt2",
        "-o",
        output,
        "--quantize",
        "int8",
        "--calibration",
        EXPORTS / "image.npz",
        *flags,
    )
    (actual,) = run(circlet, folder, output, **np.load(EXPORTS / "image.npz")).values()
    return actual, np.load(EXPORTS / f"{name}.npz")["arr_0"], described(circlet, output)["graphs"][0]["nodes"]


def test_scores_beside_boxes_keep_their_own_scale(circlet, tmp_path):
    actual, expected, _ = quantized_results(circlet, tmp_path, "detection_head")
    np.testing.assert_allclose(actual[:, 4:], expected[:, 4:], atol=0.02)


def test_a_model_that_starts_with_a_padded_max_pool_is_quantized(circlet, tmp_path):
    actual, expected, nodes = quantized_results(circlet, tmp_path, "pool_first")
    np.testing.assert_allclose(actual, expected, atol=0.05)
    assert [node["inputs"][0]["dtype"] for node in nodes if node["op"] in ("MAX_POOL_2D", "CONV_2D")] == ["int8"] * 2


def test_one_scale_for_luci_is_written_for_each_channel(circlet, tmp_path):
    nodes = quantized_results(circlet, tmp_path, "pool_first", "--per-tensor", "--target", "luci")[2]
    (scales,) = [node["inputs"][1]["quantization"]["scales"] for node in nodes if node["op"] == "CONV_2D"]
    assert scales == scales[:1] * 4
