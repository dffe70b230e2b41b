"""`--weights`, and weights that come small. tools/pytorch/record_weight_fixtures.py records the expected values."""

import json

import numpy as np
import pytest
from archives import FIXTURES

FOLDER = FIXTURES / "weights"
TIED, TOKENS, RECORDED = FOLDER / "tied.pt2", FOLDER / "tokens.npz", np.load(FOLDER / "tied.npz")
CLASSIFIER = FIXTURES / "quantize/classifier.pt2"


def decibels(expected, actual):
    expected = expected.astype(float)
    return 10 * np.log10(np.sum(expected**2) / max(np.sum((expected - actual) ** 2), 1e-30))


@pytest.fixture
def convert(circlet, tmp_path):
    def converted(source, *flags):
        circlet("convert", source, "-o", tmp_path / "model.circle", *flags)
        return tmp_path / "model.circle"

    return converted


@pytest.fixture
def run(circlet, tmp_path):
    def result(model, *flags):
        circlet("run", model, "-o", tmp_path / "out.npz", *flags)
        return next(iter(np.load(tmp_path / "out.npz").values()))

    return result


def nodes_of(circlet, model):
    circlet("inspect", model, "--json", model.with_suffix(".json"))
    return json.loads(model.with_suffix(".json").read_text())["graphs"][0]["nodes"]


@pytest.mark.parametrize("form", ["q8_0", "q4_0"])
def test_ggml_blocks_are_the_bytes_that_gguf_makes_and_each_is_stored_once(convert, form):
    content = convert(TIED, "--weights", form).read_bytes()
    for layer in ("table", "up", "down"):
        assert content.count(RECORDED[f"{form}_{layer}"].tobytes()) == 1, layer


@pytest.mark.parametrize("kernels", ["reference", "fast"])
@pytest.mark.parametrize("form", ["q8_0", "q4_0"])
def test_ggml_blocks_run_as_pytorch_does_on_the_weights_that_gguf_reads(convert, run, form, kernels):
    result = run(convert(TIED, "--weights", form), "--inputs", TOKENS, "--kernels", kernels)
    assert decibels(RECORDED[form], result) > 120


def test_ggml_layers_are_what_onert_takes(circlet, convert):
    nodes = nodes_of(circlet, convert(TIED, "--weights", "q4_0", "--target", "onert"))
    layers = [node for node in nodes if node["op"] == "FULLY_CONNECTED"]
    assert [(node["inputs"][1]["stored_as"], node["inputs"][2]) for node in layers] == [("q4_0", None)] * 3
    assert all("NONE" in node["attributes"]["fused_activation_function"] for node in layers)
    table, indices = next(node for node in nodes if node["op"] == "GATHER")["inputs"]
    assert (table["stored_as"], indices["dtype"]) == ("q4_0", "int32")


@pytest.mark.parametrize(("form", "bits", "least"), [("float16", 16, 60), ("int8", 8, 35), ("q8_0", 8.5, 35),
                                                     ("int4", 4.5, 13), ("q4_0", 4.5, 13)])  # fmt: skip
def test_each_form_is_small_and_accurate_and_verifies(circlet, convert, run, form, bits, least):
    weights = 50 * 64 + 2 * 32 * 64
    rest = convert(TIED, "--strip").stat().st_size - 4 * weights
    small = convert(TIED, "--weights", form, "--strip")
    assert small.stat().st_size - rest < weights * bits / 8 + 3000
    plain, tuned = (run(small, "--inputs", TOKENS, "--kernels", kernels) for kernels in ("reference", "fast"))
    assert least < decibels(RECORDED["float"], plain) < least + 15
    assert decibels(plain, tuned) > 120
    circlet("verify", TIED, small)


def test_exchanged_nibbles_are_blamed_on_their_layer(circlet, convert, tmp_path):
    model, blocks = convert(TIED, "--weights", "q4_0"), RECORDED["q4_0_down"]
    wrong = blocks.copy()
    wrong[:, 2:] = wrong[:, 2:] << 4 | wrong[:, 2:] >> 4
    model.write_bytes(model.read_bytes().replace(blocks.tobytes(), wrong.tobytes()))
    circlet("verify", TIED, model, "--json", tmp_path / "report.json", status=1)
    assert json.loads((tmp_path / "report.json").read_text())["first_divergence"]["source_nodes"].count("linear_1")


def test_one_block_with_a_wrong_scale_is_blamed_on_its_layer(circlet, convert, tmp_path):
    model, blocks = convert(TIED, "--weights", "q4_0"), RECORDED["q4_0_down"]
    wrong = blocks.copy()
    wrong[5, :2].view(np.float16)[0] *= 1.5
    model.write_bytes(model.read_bytes().replace(blocks.tobytes(), wrong.tobytes()))
    circlet("verify", TIED, model, "--json", tmp_path / "report.json", status=1)
    assert json.loads((tmp_path / "report.json").read_text())["first_divergence"]["source_nodes"].count("linear_1")


def test_a_layer_overrides_the_form_and_a_group_sets_the_scales(circlet, convert):
    model = convert(TIED, "--weights", "int4", "--group", 64, "--layer", "table=q8_0", "--layer", "linear_2=float")
    nodes = nodes_of(circlet, model)
    forms = [node["inputs"][node["op"] != "GATHER"].get("stored_as") for node in nodes
             if node["op"] in ("GATHER", "FULLY_CONNECTED")]  # fmt: skip
    assert forms == ["q8_0", None, "int4", None, None]  # the angles stay, and `down` has rows of only 32


@pytest.mark.parametrize(("form", "least"), [("float16", 60), ("int8", 38)])
def test_convolutions_take_the_forms_that_are_not_in_blocks(circlet, convert, run, form, least):
    model, image = convert(CLASSIFIER, "--weights", form), ("--inputs", FIXTURES / "quantize/images/0.npz")
    assert sum(node["op"] == "DEQUANTIZE" for node in nodes_of(circlet, model)) == 4
    assert decibels(run(CLASSIFIER, *image), run(model, *image)) > least


@pytest.mark.parametrize(
    ("name", "share", "least"), [("float16", 0.6, 55), ("bfloat16", 0.6, 38), ("spelled_out", 0.6, 120)]
)
def test_weights_that_come_small_stay_small(circlet, convert, run, tmp_path, name, share, least):
    source = FOLDER / f"{name}.pt2"
    model = convert(source, "--strip")
    assert model.stat().st_size < share * 64 * 64 * 4
    circlet("verify", source, model)
    if name == "bfloat16":  # NumPy has no such type, and `verify` has compared the values
        return
    x = np.load(FOLDER / "own.npz")["x"]
    np.savez(tmp_path / "x.npz", x.astype(np.float16) if name == "float16" else x)
    assert decibels(np.load(FOLDER / "own.npz")[name], run(model, "--inputs", tmp_path / "x.npz")) > least


def test_a_tied_table_is_stored_once_in_an_int8_file(convert, run):
    model = convert(TIED, "--quantize", "int8", "--calibration", TOKENS, "--strip")
    content = model.read_bytes()
    pieces = [content[at : at + 64] for at in range(0, len(content), 16)]
    dense = [piece for piece in pieces if len(set(piece)) > 45]
    assert len(dense) > 200 and len(set(dense)) == len(dense)
    assert decibels(RECORDED["float"], run(model, "--inputs", TOKENS)) > 25


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--weights", "q5_1"], "q5_1"),
        (["--weights", "q4_0", "--group", "64"], "--group"),
        (["--weights", "int4", "--group", "48"], "whole groups of 48"),
        (["--weights", "int4", "--layer", "up=int16"], "up=int16"),
        (["--weights", "int4", "--layer", "absent=float"], "absent"),
        (["--weights", "q4_0", "--target", "litert"], "litert cannot run"),
        (["--weights", "q4_0", "--limit", "db=20"], "--calibration"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(circlet, tmp_path, flags, cause):
    assert cause in circlet("convert", TIED, "-o", tmp_path / "model.circle", *flags, status=2).stderr
    assert not (tmp_path / "model.circle").exists()


def test_bench_counts_small_weights_at_their_size_in_the_file(circlet, convert, tmp_path):
    def bytes_moved(*flags):
        circlet("bench", convert(TIED, *flags), "--inputs", TOKENS, "--repeat", "1", "--json", tmp_path / "bench.json")
        steps = json.loads((tmp_path / "bench.json").read_text())["steps"]
        return sum(step["bytes"] for step in steps if "FULLY_CONNECTED" in step["name"])

    blocks = sum(RECORDED[f"q4_0_{layer}"].size for layer in ("table", "up", "down")) // 18
    assert bytes_moved() - bytes_moved("--weights", "q4_0") == blocks * (32 * 4 - 18)


@pytest.mark.parametrize("form", ["q4_0", "q8_0", "int8"])
def test_a_rounded_table_in_half_precision_raises_no_alarm_where_its_rows_are_widened(circlet, convert, form):
    circlet("verify", FOLDER / "wide_norm.pt2", convert(FOLDER / "wide_norm.pt2", "--weights", form))
