"""The runners that come with the package. Those on the real runtimes are skipped where these are not installed."""

from __future__ import annotations

import struct
import sys
from pathlib import Path

import circlet
import pytest
from circlet.litert_runner import as_tflite
from support import PROGRAM, PROGRAMS

pytestmark = pytest.mark.usefixtures("models")


def test_a_runner_may_be_a_list_of_words_or_a_path() -> None:
    path = Path("my runner").resolve()
    path.write_text(f'#!/bin/sh\nexec "{PROGRAM}" run "$1" --inputs "$2" -o "$3" --raw\n')
    path.chmod(0o755)
    for runner in (path, ["sh", path]):
        report = circlet.verify("model.pt2", runner=runner, precision="float16")
        assert report and report.to_dict()["device"]["starts"] >= 2
        assert report.to_dict()["accuracy"]["precision"] == "float16"


def test_a_circle_file_becomes_a_tflite_file() -> None:
    content = as_tflite(Path("model.circle").read_bytes())
    (root,) = struct.unpack_from("<I", content)
    (version_at,) = struct.unpack_from("<H", content, root - struct.unpack_from("<i", content, root)[0] + 4)
    assert content[4:8] == b"TFL3" and content[root + version_at] == 3
    Path("model.tflite").write_bytes(content)
    assert circlet.verify("model.pt2", "model.tflite")


@pytest.mark.parametrize("target, package", [("litert", "ai_edge_litert"), ("onert", "onert")])
def test_a_real_runtime_passes_a_file_that_was_made_for_it(target: str, package: str) -> None:
    pytest.importorskip(package, reason=f"{package} is not installed")
    runner = [sys.executable, "-m", f"circlet.{target}_runner"]
    report = circlet.verify(PROGRAMS / "transformer_layer/model.pt2", target=target, runner=runner)
    assert report, report
