"""Writes tests/fixtures/circle/litert.zip: small files, with what LiteRT gave for three calls in a row.

pip install 'ai-edge-litert>=2.4'
python tools/litert/record_files.py
"""

from __future__ import annotations

import io
import zipfile
from collections.abc import Iterator

import compare
import numpy as np
from case import MAKERS, Case
from files import OPTIMIZED, REFERENCE, XNNPACK, Array, call_in_turn, on_litert
from structures import structures

PATH = "tests/fixtures/circle/litert.zip"
CALLS = 3
RARE_CASES = [("PRELU", 8)]  # a slope of rank 0


def has_no_older_case(op: str) -> bool:
    with zipfile.ZipFile("tests/fixtures/circle/operators.zip") as archive:
        return f"\n{op.lower()}_" not in "\n" + archive.read("index.txt").decode().lower()


def recording(content: bytes, samples: list[Array], kernels: object, steps: int, share: float) -> bytes:
    """The inputs are the same in each call."""
    arrays = {"tolerance": np.array([steps, share]), **{f"input_{i}": values for i, values in enumerate(samples)}}
    for call, outputs in enumerate(call_in_turn(content, [samples] * CALLS, kernels)):
        arrays |= {f"call_{call}_output_{i}": values for i, values in enumerate(outputs)}
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def chosen_cases() -> Iterator[tuple[str, int]]:
    yield from RARE_CASES
    for op in sorted(MAKERS):
        is_recurrent = any(word in op for word in ("LSTM", "RNN", "SVDF"))
        wanted = 8 if is_recurrent else 3 if has_no_older_case(op) else 0
        for seed in range(40):
            if wanted == 0:
                break
            case = Case(op, seed)
            if not case.is_unsound_in_litert and not isinstance(compare.expected_of(case), str):
                yield op, seed
                wanted -= 1


def members() -> Iterator[tuple[str, bytes]]:
    for op, seed in chosen_cases():
        case = Case(op, seed)
        has_reference = not isinstance(on_litert(case.content(), case.samples, REFERENCE), str)
        kernels = XNNPACK if case.needs_xnnpack else REFERENCE if has_reference else OPTIMIZED
        yield f"runs/{op}_{seed}.tflite", case.content()
        yield f"runs/{op}_{seed}.npz", recording(case.content(), case.samples, kernels, case.steps, case.share)
    for name, (content, samples) in structures():
        yield f"{name}.tflite", content
        if name.startswith("runs/"):
            yield f"{name}.npz", recording(content, samples, OPTIMIZED, 0, 0.02 if "hybrid" in name else 2e-5)


def main() -> None:
    with zipfile.ZipFile(PATH, "w") as archive:
        for name, content in members():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 9)


if __name__ == "__main__":
    main()
