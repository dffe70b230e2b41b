"""The module without PyTorch. Expected values are those that PyTorch recorded in the fixtures."""

from __future__ import annotations

import html
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import circlet
import numpy as np
import pytest
from circlet.testing import assert_equivalent
from support import PROGRAMS, SAMPLE, arrays, command, read_json, with_renamed_operator

pytestmark = pytest.mark.usefixtures("models")

IMAGE, IDS = arrays(SAMPLE / "inputs.npz")


def assert_as_recorded(outputs: list[Any], path: Path = SAMPLE / "expected.npz") -> None:
    for actual, expected in zip(outputs, arrays(path), strict=True):
        assert actual.dtype == expected.dtype and actual.shape == expected.shape
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


def gelu(self: Any, approximate: str) -> Any:
    assert (self.dtype, approximate) == (np.float64, "tanh")
    return self / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (self + 0.044715 * self**3)))


@pytest.fixture
def custom() -> str:
    return with_renamed_operator("model.pt2", "custom.pt2", "aten.gelu.default", "mylib.gelu.default")


@pytest.mark.parametrize("model", ["model.pt2", "model.circle"])
@pytest.mark.parametrize(
    "inputs",
    [
        (IMAGE, IDS),
        [IMAGE, IDS],
        {"ids": IDS, "image": IMAGE},
        Path("inputs.npz"),
        (np.asfortranarray(IMAGE).astype(">f8"), IDS[::-1].astype(np.int32)[::-1]),
    ],
)
def test_run(model: str, inputs: Any) -> None:
    assert_as_recorded(circlet.run(model, inputs))


def test_run_on_the_samples_gives_arrays_to_keep() -> None:
    outputs = circlet.run("model.pt2", kernels="reference")
    assert_as_recorded(outputs)
    assert outputs[0].flags.writeable


def test_a_session_carries_state() -> None:
    folder = PROGRAMS / "buffer_updates"
    session = circlet.Session(folder / "model.pt2")
    assert_as_recorded(session.run(folder / "inputs.npz"), folder / "expected.npz")
    assert_as_recorded(session.run(folder / "inputs.npz"), folder / "expected_second_call.npz")


def test_threads_share_a_session() -> None:
    session = circlet.Session("model.circle")
    with ThreadPoolExecutor(4) as threads:
        for outputs in threads.map(session.run, [(IMAGE, IDS)] * 200):
            assert_as_recorded(outputs)


def test_verify_reports_as_the_command_does() -> None:
    assert circlet.verify("model.pt2").equivalent
    report = circlet.verify("model.pt2", "wrong.circle", seed=3)
    printed = command("verify", "model.pt2", "wrong.circle", "--seed", 3, "--json", "report.json").stdout
    assert not report and not report.equivalent
    assert (f"{report}\n", report.to_dict()) == (printed, read_json("report.json"))
    assert report.first_divergence and "torch.tensor([1.0" in str(report.first_divergence.code)
    assert "<title>Different" in html.unescape(report._repr_html_())


def test_verify_takes_several_samples_and_tables() -> None:
    report = circlet.verify("model.pt2", "model.circle", [(IMAGE, IDS), {"image": -IMAGE, "ids": IDS}, "inputs.npz"])
    assert report and len(report.to_dict()["probes"]) == 3
    found = circlet.verify("model.pt2", "wrong.circle").first_divergence
    assert found
    assert circlet.verify("model.pt2", "wrong.circle", waive={found.source_nodes[0]: "meant"}, range={"image": (0, 1)})


def test_outputs_and_calibration_may_be_arrays() -> None:
    values, mask = arrays(SAMPLE / "expected.npz")
    assert circlet.verify("model.pt2", inputs=(IMAGE, IDS), outputs=(values, mask))
    assert not circlet.verify("model.pt2", inputs=(IMAGE, IDS), outputs=(values * 1.01, mask))
    circlet.convert("model.pt2", "memory.circle", quantize="int8", calibration=[(IMAGE, IDS)])
    command("convert", "model.pt2", "-o", "file.circle", "--quantize", "int8", "--calibration", "inputs.npz")
    assert Path("memory.circle").read_bytes() == Path("file.circle").read_bytes()


def test_assert_equivalent_names_the_line() -> None:
    assert assert_equivalent("model.pt2", "model.circle").equivalent
    with pytest.raises(AssertionError, match=r"^\S+\.py:\d+: x = x \+ self.table"):
        assert_equivalent("model.pt2", "wrong.circle")


def test_bench() -> None:
    report = circlet.bench("model.circle", (IMAGE, IDS), repeat=3, threads=1)
    assert report.median_seconds > 0 and report.to_dict()["repeat"] == 3


def test_a_python_reference(custom: str) -> None:
    with pytest.raises(circlet.UnsupportedError, match="mylib.gelu.default"):
        circlet.verify(custom, "model.circle")
    assert_as_recorded(circlet.run(custom, references={"mylib.gelu.default": gelu}))
    assert circlet.verify(custom, "model.circle", references={"mylib.gelu.default": lambda x, form: gelu(x, form)})
    report = circlet.verify(custom, "model.circle", references={"mylib.gelu.default": lambda x, _: np.maximum(x, 0)})
    assert report.first_divergence and report.first_divergence.source_nodes == ["gelu"]


def test_a_faulty_python_reference_gives_no_verdict(custom: str) -> None:
    with pytest.raises(ZeroDivisionError):
        circlet.verify(custom, "model.circle", references={"mylib.gelu.default": lambda *_: 1 / 0})
    with pytest.raises(circlet.Error, match=r"gives float64\[24\]"):
        circlet.verify(custom, "model.circle", references={"mylib.gelu.default": lambda x, _: x.ravel()})
    with pytest.raises(ValueError, match="has a reference already"):
        circlet.run("model.pt2", references={"aten.gelu.default": gelu})


def test_ordinary_exceptions() -> None:
    with pytest.raises(FileNotFoundError):
        circlet.verify("absent.pt2")
    with pytest.raises(ValueError, match="not a model"):
        circlet.verify("inputs.npz")
    with pytest.raises(ValueError, match="embedding"):
        circlet.run("model.pt2", (IMAGE, IDS + 100))
    with pytest.raises(TypeError, match="did you mean 'nhwc_inputs'"):
        circlet.verify("model.pt2", nhwc_input=True)
    with pytest.raises(TypeError, match="'seed' takes an integer"):
        circlet.verify("model.pt2", seed="3")
    with pytest.raises(TypeError, match="real numbers"):
        circlet.run("model.pt2", (IMAGE.astype(complex), IDS))


def test_limits() -> None:
    circlet.set_limits(max_rank=2)
    try:
        with pytest.raises(circlet.Error, match="max-rank"):
            circlet.run("model.pt2")
    finally:
        circlet.set_limits(max_rank=32)


def test_another_thread_can_run_and_send_ctrl_c() -> None:
    # Ten million runs take minutes. The timer fires only if the GIL is free, and the work must stop for it.
    timer = threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            timer.start()
            circlet.bench("model.pt2", repeat=10**7, kernels="reference")
    finally:
        signal.signal(signal.SIGINT, previous)
    assert "bench" in [entry.name for entry in caught.traceback]
    assert circlet.verify("model.pt2")


def test_the_command_and_the_import_need_neither_numpy_nor_torch() -> None:
    script = "import circlet, sys; assert circlet.verify('model.pt2'); assert not {'numpy', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
    ended = subprocess.run([sys.executable, "-m", "circlet", "verify", "model.pt2", "wrong.circle"], check=False)
    assert ended.returncode == 1
