"""Runs each Circle operator on LiteRT and on Circlet, with seeded random shapes, types and options.

    pip install 'ai-edge-litert>=2.4'
    python tools/litert/compare.py [--cases N] [OPERATOR ...]

It counts where the values agree, and where `--target litert` says what LiteRT does. Each disagreement is listed.
"""

from __future__ import annotations

import argparse
import collections
import importlib
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from case import MAKERS, Case
from files import OPTIMIZED, REFERENCE, TYPE_NAMES, XNNPACK, Array, on_litert

for module in ("arithmetic_cases", "model_cases", "rearranging_cases"):
    importlib.import_module(module)

AGREEMENTS = ("the same values", "both refuse")


def expected_of(case: Case) -> list[list[Array]] | str:
    """The values of LiteRT's reference kernels and of its usual ones, which decide whether it runs the file.

    Either counts: the usual ones round less exactly, and the reference's SUM and LOCAL_RESPONSE_NORMALIZATION are wrong.
    """
    content = case.content()
    usual = on_litert(content, case.samples, XNNPACK if case.needs_xnnpack else OPTIMIZED)
    exact = usual if isinstance(usual, str) else on_litert(content, case.samples, REFERENCE)
    return usual if isinstance(usual, str) else [usual] if isinstance(exact, str) else [exact, usual]


def difference(case: Case, actual: list[Array], expected: list[Array]) -> str:
    for got, wanted in zip(actual, expected, strict=True):
        if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
            return f"{got.dtype}{got.shape} instead of {wanted.dtype}{wanted.shape}"
        largest = float(np.abs(wanted[np.isfinite(wanted)].astype(float)).max(initial=0.5))
        slack = case.share * largest if wanted.dtype.kind == "f" else case.steps
        agrees = np.isclose(got.astype(float), wanted.astype(float), rtol=0, atol=slack, equal_nan=True)
        if not agrees.all():
            first = int(np.argmin(agrees))
            return f"element {first} is {got.flat[first]} instead of {wanted.flat[first]}"
    return ""


def outcome_of(case: Case, circlet: str, folder: Path) -> tuple[str, str]:
    model, inputs, outputs = folder / "case.tflite", folder / "inputs.npz", folder / "outputs.npz"
    model.write_bytes(case.content())
    np.savez(inputs, *case.samples)

    def call(*arguments: object) -> subprocess.CompletedProcess[str]:
        return subprocess.run([circlet, *map(str, arguments)], capture_output=True, text=True, check=False)

    expected = expected_of(case)
    ran = call("run", model, "--inputs", inputs, "-o", outputs, "--kernels", "reference", "--threads", 1)
    if ran.returncode not in (0, 2):
        return "Circlet crashes", ran.stderr
    verdict = "".join(line for line in call("inspect", model).stdout.splitlines() if line.startswith("litert "))
    is_accepted = verdict.endswith(" runs it")
    if isinstance(expected, str):
        return (
            ("the target accepts what LiteRT refuses", expected)
            if ran.returncode == 0 and is_accepted
            else ("both refuse", "")
        )
    if ran.returncode != 0:
        return "only LiteRT runs it", ran.stderr.replace(str(model), "")
    actual = list(np.load(outputs).values())
    if (text := difference(case, actual, expected[0])) and difference(case, actual, expected[-1]):
        return ("other values" if is_accepted else "other values, and the target refuses it"), text
    return ("the same values", "") if is_accepted else ("the same values, but the target refuses it", verdict)


def describe(case: Case) -> str:
    words = []
    for number in [*case.table.operators[-1].inputs, *case.table.outputs][:6]:
        tensor = case.table.tensors[number]
        grid = f"q{tensor.quantization.zeroPoint[0]}" if tensor.quantization else ""
        words.append(f"{TYPE_NAMES[tensor.type]}{grid}{list(tensor.shape or [])}".replace(" ", ""))
    return " ".join(words)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("operators", nargs="*", default=sorted(MAKERS))
    parser.add_argument("--cases", type=int, default=20, help="for each operator")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--circlet", default="build/release/bin/circlet")
    options = parser.parse_args()
    counts: collections.Counter[str] = collections.Counter()
    with tempfile.TemporaryDirectory() as folder:
        for op in options.operators:
            before = counts[AGREEMENTS[0]]
            for seed in range(options.first_seed, options.first_seed + options.cases):
                case = Case(op, seed)
                outcome, text = outcome_of(case, options.circlet, Path(folder))
                counts[outcome] += 1
                if outcome not in AGREEMENTS:
                    print(f"{op} {seed} ({describe(case)}): {outcome}: {' '.join(text.split())[:160]}", flush=True)
            if counts[AGREEMENTS[0]] == before:
                print(f"{op}: no case ran alike on both")
    print(f"{counts.total()} cases of {len(options.operators)} operators: {dict(counts.most_common())}")
    return int(any(outcome in counts for outcome in ("Circlet crashes", "other values")))


if __name__ == "__main__":
    sys.exit(main())
