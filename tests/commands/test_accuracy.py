"""Limits on the accuracy, and models with state over several calls."""

import json
import shlex

import numpy as np
import pytest
from archives import FIXTURES

FOLDER = FIXTURES / "weights"
OUTLIER, ROWS = FOLDER / "outlier.pt2", FOLDER / "rows.npz"
INT8 = ("--quantize", "int8", "--calibration", ROWS)
SMOOTHER, STREAM, EXPECTED = FOLDER / "smoother.pt2", FOLDER / "stream", np.load(FOLDER / "stream.npz")


def decibels(expected, actual):
    return 10 * np.log10(np.sum(np.square(expected, dtype=float)) / np.sum((expected - actual) ** 2.0))


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model.circle"


@pytest.fixture
def report(circlet, tmp_path):
    def verified(*arguments, status=0):
        circlet("verify", *arguments, "--json", tmp_path / "report.json", status=status)
        return json.loads((tmp_path / "report.json").read_text())

    return verified


def run_stream(circlet, model):
    circlet("run", model, "--inputs", STREAM, "--sequence", "-o", model.with_suffix(".npz"))
    (result,) = np.load(model.with_suffix(".npz")).values()
    return result


def test_kl_and_top1_are_means_over_every_row(circlet, report, model):
    recorded = np.load(FOLDER / "tied.npz")
    p, q = (recorded[name].astype(float) for name in ("float", "q4_0"))
    log_p, log_q = (x - np.log(np.exp(x).sum(-1, keepdims=True)) for x in (p, q))
    kl = (np.exp(log_p) * (log_p - log_q)).sum(-1).mean()
    pair = (FOLDER / "tied.pt2", "--weights", "q4_0", "--inputs", FOLDER / "tokens.npz", "--limit")
    accuracy = report(*pair, f"kl={kl * 1.01}")["accuracy"]
    assert accuracy["outputs"][0]["kl"] == pytest.approx(kl, rel=1e-3)
    assert accuracy["outputs"][0]["top1"] == np.mean(p.argmax(-1) == q.argmax(-1))
    assert {layer["weights"] for layer in accuracy["layers"]} == {"q4_0"}
    assert report(*pair, f"kl={kl * 0.99}", status=1)["first_divergence"]["check"] == "accuracy"


def test_a_file_of_noise_is_different_on_given_inputs_unless_the_limit_is_lifted(circlet, report, model):
    circlet("convert", OUTLIER, "-o", model, *INT8, "--limit", "db=-inf")
    found = report(OUTLIER, model, "--inputs", ROWS, status=1)
    assert [fault["check"] for fault in found["faults"]] == ["accuracy"]
    report(OUTLIER, model, "--inputs", ROWS, "--limit", "db=-inf")


@pytest.mark.parametrize("limit", [(), ("--limit", "db=25")])
def test_convert_widens_only_what_loses_the_accuracy_and_prints_flags_that_do_the_same(circlet, report, model, limit):
    said = circlet("convert", OUTLIER, "-o", model, *INT8, *limit, "--threads", 1).stderr
    flags = shlex.split(said[said.index("--layer") :].splitlines()[0])
    assert flags == ["--layer", "linear_1=int16x8", "--layer", "linear_2=int16x8"]
    report(OUTLIER, model, "--inputs", ROWS, *limit)
    circlet("convert", OUTLIER, "-o", model.with_name("again.circle"), *INT8, *flags, "--limit", "db=-inf")
    assert model.with_name("again.circle").read_bytes() == model.read_bytes()


def test_a_table_gets_a_scale_for_each_row_before_it_gets_more_bits(circlet, model):
    flags = ("--quantize", "int8", "--calibration", FOLDER / "lopsided_table.npz", "--limit", "db=25")
    said = circlet("convert", FOLDER / "lopsided_table.pt2", "-o", model, *flags).stderr
    assert "embedding=int8-weights" in said
    assert "litert   runs it" in circlet("inspect", model).stdout


def test_convert_widens_weights_to_meet_a_limit_on_kl(circlet, report, model):
    source, tokens = FOLDER / "tied.pt2", FOLDER / "tokens.npz"
    plain = report(source, "--weights", "q4_0", "--inputs", tokens)["accuracy"]["outputs"][0]["kl"]
    limit = ("--limit", f"kl={plain / 2}")
    assert (
        "=q8_0" in circlet("convert", source, "-o", model, "--weights", "q4_0", "--calibration", tokens, *limit).stderr
    )
    layers = report(source, model, "--inputs", tokens, *limit)["accuracy"]["layers"]
    assert {layer["weights"] for layer in layers} == {"q4_0", "q8_0"}


@pytest.mark.parametrize("flags", [("--limit", "db=200"), ("--layer", "linear_1=int8")])
def test_a_limit_that_cannot_be_met_leaves_no_file(circlet, model, flags):
    assert "below the limit" in circlet("convert", OUTLIER, "-o", model, *INT8, *flags, status=2).stderr
    assert not model.exists()


def test_a_layers_own_error_counts_its_inner_tensors(circlet, report, model):
    source, rows = FIXTURES / "weights/norm.pt2", FOLDER / "norm.npz"
    circlet("convert", source, "-o", model, "--quantize", "int8", "--calibration", rows, "--limit", "db=-inf")
    accuracy = report(source, model)["accuracy"]
    assert min(float(layer["own_db"]) for layer in accuracy["layers"]) < accuracy["outputs"][0]["db"] + 1 < 30


def test_a_quantize_that_clips_has_a_row(circlet, report, model, tmp_path):
    circlet("convert", OUTLIER, "-o", model, "--quantize", "int16", "--calibration", ROWS)
    np.savez(tmp_path / "large.npz", input=np.load(ROWS)["input"] * 3)
    layers = report(OUTLIER, model, "--inputs", tmp_path / "large.npz", "--limit", "db=-inf")["accuracy"]["layers"]
    rows = np.abs(np.load(ROWS)["input"])
    assert layers[0]["candidate_op"] == "QUANTIZE"
    assert layers[0]["clipped"] == pytest.approx(np.mean(3 * rows > rows.max()), abs=0.005)


def test_run_carries_the_state_through_a_sequence(circlet, model):
    circlet("convert", SMOOTHER, "-o", model)
    np.testing.assert_allclose(run_stream(circlet, model), EXPECTED["smoother"], atol=1e-5)


def test_calibration_sees_the_states_that_a_stream_reaches(circlet, report, model):
    circlet("convert", SMOOTHER, "-o", model, "--quantize", "int8", "--calibration", STREAM, "--limit", "db=-inf")
    result = run_stream(circlet, model)
    assert decibels(EXPECTED["smoother"], result) > 30
    (output,) = report(SMOOTHER, model, "--inputs", STREAM, "--sequence")["accuracy"]["outputs"]
    by_call = [decibels(wanted, got) for wanted, got in zip(EXPECTED["smoother"], result, strict=True)]
    assert [call["db"] for call in output["calls"]] == pytest.approx(by_call, abs=0.01)


def test_a_limit_holds_over_the_calls_and_names_the_first_that_misses_it(circlet, report, model):
    first_only = ("--quantize", "int8", "--calibration", STREAM / "0.npz")
    circlet("convert", SMOOTHER, "-o", model, *first_only)
    by_call = [
        decibels(wanted, got) for wanted, got in zip(EXPECTED["smoother"], run_stream(circlet, model), strict=True)
    ]
    found = report(SMOOTHER, model, "--inputs", STREAM, status=1)["first_divergence"]
    assert (found["check"], found["call"]) == ("accuracy", np.argmax(np.less(by_call, 10)))
    assert found["call"] > 0


def test_the_first_call_that_diverges_is_reported(circlet, report, model):
    circlet("convert", FOLDER / "low_smoother.pt2", "-o", model)
    first = np.argmax((EXPECTED["smoother"] != EXPECTED["low_smoother"]).any((1, 2)))
    assert first > 1
    assert report(SMOOTHER, model, "--inputs", STREAM, "--sequence", status=1)["first_divergence"]["call"] == first


def test_the_gate_sees_accuracy_that_is_lost_over_the_calls(circlet, model, tmp_path):
    suite = tmp_path / "suite.toml"
    suite.write_text(
        f'[[case]]\nsource = "{SMOOTHER.resolve()}"\ncandidate = "model.circle"\ninputs = "{STREAM.resolve()}"\n'
        'limit = ["db=-inf"]\n'
    )
    circlet("convert", SMOOTHER, "-o", model, "--quantize", "int8", "--calibration", STREAM)
    circlet("gate", suite, "--update")
    circlet("gate", suite)
    circlet("convert", SMOOTHER, "-o", model, "--quantize", "int8", "--calibration", STREAM / "0.npz")
    said = circlet("gate", suite, status=1).stdout
    assert "error_over_calls rose" in said and "kl rose" in said


def test_clipping_at_a_quantized_input_counts(circlet, report, model, tmp_path):
    """The activation makes all that is clipped zero, so only the input shows it."""
    source, x = FIXTURES / "verify/gain_early.pt2", np.linspace(-1, 1, 32, dtype=np.float32).reshape(4, 8)
    np.savez(tmp_path / "usual.npz", x)
    np.savez(tmp_path / "low.npz", np.where(x < 0, -9, x))
    circlet(
        "convert", source, "-o", model, "--quantize", "int8", "--quantized-io", "--calibration", tmp_path / "usual.npz"
    )
    layers = report(source, model, "--inputs", tmp_path / "low.npz")["accuracy"]["layers"]
    assert max(layer["clipped"] for layer in layers) == 0.5
