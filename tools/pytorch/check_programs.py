"""Holds the `circlet` command to PyTorch's recorded results, for each program in some folders. Needs only NumPy.

python tools/pytorch/check_programs.py FOLDER... [--stages reference fast convert verify]
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

STAGES = ["reference", "fast", "convert", "verify"]
TOLERANCE = {
    "float16": 1e-2,
    "float32": 1e-4,
    "float64": 1e-9,
}  # of an output's largest magnitude


class Failure(Exception):
    """Its text says what went wrong."""


def difference(actual: Any, expected: Any) -> str:
    """Empty if the two arrays agree."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{actual.dtype}{list(actual.shape)} instead of {expected.dtype}{list(expected.shape)}"
    if expected.dtype.kind == "f":
        largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0.1))
        allowed = TOLERANCE[str(expected.dtype)] * largest
        agrees = np.isclose(
            actual.astype(float),
            expected.astype(float),
            rtol=0,
            atol=allowed,
            equal_nan=True,
        )
    else:
        agrees = actual == expected
    if np.all(agrees):
        return ""
    first = int(np.argmin(agrees))
    return f"element {first} is {actual.flat[first]} instead of {expected.flat[first]}"


class Checker:
    def __init__(self, circlet: str, scratch: Path, convert_flags: list[str]) -> None:
        self.circlet, self.scratch, self.convert_flags = circlet, scratch, convert_flags

    def call(self, *arguments: str | Path) -> None:
        try:
            done = subprocess.run(
                [self.circlet, *arguments],
                capture_output=True,
                text=True,
                errors="replace",
                timeout=60,
            )
        except subprocess.TimeoutExpired as expired:
            raise Failure("HANGS") from expired
        if done.returncode != 0:
            kind = {1: "DIFFERENT", 2: "refused"}.get(done.returncode, f"CRASHES with {done.returncode}")
            raise Failure(f"{kind}: {' '.join((done.stderr if done.returncode == 2 else done.stdout).split())}")

    def run(self, model: Path, folder: Path, kernels: str) -> None:
        self.call(
            "run",
            model,
            "--inputs",
            folder / "inputs.npz",
            "-o",
            self.scratch / "out.npz",
            "--kernels",
            kernels,
        )
        with (
            np.load(self.scratch / "out.npz") as actual,
            np.load(folder / "expected.npz") as expected,
        ):
            if len(actual) != len(expected):
                raise Failure(f"WRONG: {len(actual)} outputs instead of {len(expected)}")
            for position, pair in enumerate(zip(actual.values(), expected.values())):
                if text := difference(*pair):
                    described = folder / "outputs.json"
                    call = json.loads(described.read_text())[position] if described.exists() else ""
                    raise Failure(f"WRONG on {kernels} kernels: output {position}: {text}: {call}")

    def check(self, folder: Path, stage: str) -> None:
        source, converted = folder / "model.pt2", self.scratch / "model.circle"
        if stage == "convert":
            self.call("convert", source, "-o", converted, *self.convert_flags)
            self.run(converted, folder, "reference")
            self.run(converted, folder, "fast")
        elif stage == "verify":
            self.call("verify", source)
        else:
            self.run(source, folder, stage)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES)
    parser.add_argument("--circlet", default="build/release/bin/circlet")
    parser.add_argument("--target", help="passed on to convert")
    options = parser.parse_args()
    programs = sorted(path.parent for folder in options.folders for path in folder.rglob("expected.npz"))
    passed = dict.fromkeys(options.stages, 0)
    with tempfile.TemporaryDirectory() as scratch:
        checker = Checker(
            options.circlet,
            Path(scratch),
            ["--target", options.target] if options.target else [],
        )
        for folder in programs:
            for stage in options.stages:
                try:
                    checker.check(folder, stage)
                except Failure as failure:
                    print(
                        f"{stage} {folder.name}: {str(failure).replace(f'{folder}/', '')[:900]}",
                        flush=True,
                    )
                    break  # a later stage would only repeat it
                passed[stage] += 1
    print(f"of {len(programs)} programs, passed: {passed}")
    return int(passed[options.stages[-1]] < len(programs))


if __name__ == "__main__":
    sys.exit(main())
