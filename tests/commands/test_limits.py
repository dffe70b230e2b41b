"""Each limit refuses what passes it, and names the flag that raises it."""

import zipfile

import numpy as np
import pytest
from archives import FIXTURES, INPUTS, LOOP, MODEL, endless_loop, with_graph, written

DERIVED = FIXTURES / "programs/derived_sizes/model.pt2"


@pytest.mark.parametrize("kernels", ["fast", "reference"])
@pytest.mark.parametrize(
    ("model", "flag", "too_low", "enough"),
    [
        (MODEL, "--max-rank", 3, 8),
        (LOOP, "--max-nesting", 0, 8),
        (DERIVED, "--max-nesting", 0, 8),
        (LOOP, "--max-zip-expansion", 0, 1),
        (LOOP, "--max-loop-iterations", 2, 3),
        (MODEL, "--max-tensor-bytes", 100, 100_000),
        (MODEL, "--max-memory", 100, 1_000_000),
    ],
)
def test_a_flag_moves_its_limit(circlet, tmp_path, kernels, model, flag, too_low, enough):
    command = ["run", model, "--inputs", model.with_name("inputs.npz"), "-o", tmp_path / "o", "--kernels", kernels]
    assert flag in circlet(*command, flag, too_low, status=2).stderr
    circlet(*command, flag, enough)


def test_a_limit_is_no_verdict(circlet, tmp_path):
    circlet("convert", LOOP, "-o", tmp_path / "loop.circle")
    for models in ([LOOP], [LOOP, tmp_path / "loop.circle"]):
        assert "--max-loop-iterations" in circlet("verify", *models, "--max-loop-iterations", 2, status=2).stderr


def test_an_endless_loop_ends(circlet, tmp_path):
    circlet("convert", endless_loop(tmp_path), "-o", tmp_path / "endless.circle")
    for model in ("endless.pt2", "endless.circle"):
        done = circlet(
            "run", tmp_path / model, "--inputs", LOOP.with_name("inputs.npz"), "-o", tmp_path / "o", status=2
        )
        assert "--max-loop-iterations" in done.stderr


def test_a_zip_bomb_is_refused_and_an_array_of_zeros_is_not(circlet, tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("image.npy", bytes(1 << 20))
        archive.infolist()[0].file_size = 1 << 30
    command = ["run", MODEL, "-o", tmp_path / "out.npz", "--inputs"]
    assert "--max-zip-expansion" in circlet(*command, tmp_path / "bomb.npz", status=2).stderr
    np.savez_compressed(tmp_path / "zeros.npz", unused=np.zeros(1 << 20), **np.load(INPUTS))
    circlet(*command, tmp_path / "zeros.npz")


@pytest.mark.parametrize(
    "text",
    [
        "a." * 100_000 + "a = 1",
        "[" + "a." * 100_000 + "a]",
        "a = " + "[" * 100_000,
        "[[case]]\nwaive = {" + ("a." * 199 + "a = [\n{") * 127 + "}]" * 127 + "}",
    ],
    ids=["key", "table", "list", "mixed"],
)
def test_a_deep_suite_does_not_overflow_the_stack(circlet, tmp_path, text):
    assert "suite.toml" in circlet("gate", written(tmp_path / "suite.toml", text.encode()), status=2).stderr


@pytest.mark.parametrize(
    ("model", "old", "new", "cause"),
    [
        (MODEL, '"nodes": [', '"nodes": [' + "[" * 100_000 + "]" * 100_000 + ",", "an object belongs"),
        (DERIVED, '"expr_str": "', '"expr_str": "' + "(" * 100_000, "--max-nesting"),
        (DERIVED, '"expr_str": "', '"expr_str": "' + "1*" * 100_000, "--max-nesting"),
    ],
    ids=["json", "brackets", "products"],
)
def test_deep_nesting_does_not_overflow_the_stack(circlet, tmp_path, model, old, new, cause):
    assert cause in circlet("inspect", written(tmp_path / "deep.pt2", with_graph(model, (old, new))), status=2).stderr
