"""Converts recorded programs for LiteRT or onert, runs the files there, and compares with PyTorch's results.

    pip install ai-edge-litert circle-schema onert
    python tools/check_runtime.py onert tests/fixtures/programs

A program is a folder with model.pt2, inputs.npz and expected.npz.
"""

from __future__ import annotations

import argparse
import collections
import importlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from circle_schema import circle

Arrays = list[Any]
MODULES = {
    "litert": "ai_edge_litert.interpreter",
    "onert": "onert.native.libnnfw_api_pybind",
}


def on_litert(litert: Any, path: Path, inputs: Arrays) -> Arrays:
    """A Circle file without Circle's own operators is a TFLite file but for its version and identifier."""
    model = circle.Model.ModelT.InitFromObj(circle.Model.Model.GetRootAs(path.read_bytes(), 0))
    model.version = 3
    builder = flatbuffers.Builder(path.stat().st_size + 4096)
    builder.Finish(model.Pack(builder), b"TFL3")
    interpreter = litert.Interpreter(
        model_content=bytes(builder.Output()),
        experimental_op_resolver_type=litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )
    slots = [detail["index"] for detail in interpreter.get_input_details()]
    for slot, array in zip(slots, inputs, strict=False):
        interpreter.resize_tensor_input(slot, array.shape)
    interpreter.allocate_tensors()
    for slot, array in zip(slots, inputs, strict=True):
        interpreter.set_tensor(slot, array)
    interpreter.invoke()
    return [np.asarray(interpreter.get_tensor(detail["index"])) for detail in interpreter.get_output_details()]


def on_onert(onert: Any, path: Path, inputs: Arrays) -> Arrays:
    session = onert.infer.nnfw_session(str(path), "cpu")
    for position, array in enumerate(inputs):
        info = session.input_tensorinfo(position)
        if list(info.dims)[: info.rank] != list(array.shape):
            info.dims = list(array.shape)
            session.set_input_tensorinfo(position, info)
    session.set_prepare_config(onert.prepare_config.ENABLE_INTERNAL_OUTPUT_ALLOC)
    session.prepare()
    for position, array in enumerate(inputs):
        session.set_input(position, array)
    session.run()
    return [np.array(session.get_output(position)) for position in range(session.output_size())]


def run_apart(target: str, path: Path, inputs: Arrays) -> Arrays | str:
    """The outputs, or what went wrong. A runtime may abort on a file, so each run gets a process."""
    runtime = importlib.import_module(MODULES[target])
    log, answer = path.with_suffix(".log"), path.with_suffix(".pickle")
    answer.unlink(missing_ok=True)
    if (child := os.fork()) == 0:
        try:
            signal.alarm(300)
            descriptor = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
            for stream in (1, 2):
                os.dup2(descriptor, stream)
            answer.write_bytes(pickle.dumps((on_litert if target == "litert" else on_onert)(runtime, path, inputs)))
        except Exception as error:
            print(error, flush=True)
        finally:
            os._exit(0)
    status = os.waitpid(child, 0)[1]
    return pickle.loads(answer.read_bytes()) if answer.exists() else f"status {status}: {log.read_text()}"


def difference(actual: Arrays, expected: Arrays) -> str:
    """Empty if they agree. Outputs beyond PyTorch's are the model's state."""
    if len(actual) < len(expected):
        return f"{len(actual)} outputs instead of {len(expected)}"
    for position, (got, wanted) in enumerate(zip(actual, expected, strict=False)):
        if got.dtype != wanted.dtype or (got.shape or (1,)) != (wanted.shape or (1,)):
            return f"output {position} is {got.dtype}{got.shape} instead of {wanted.dtype}{wanted.shape}"
        agrees = got == wanted
        if wanted.dtype.kind == "f":
            slack = 1e-2 if wanted.dtype == np.float16 else 1e-4
            largest = min(float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0.1)), 100)
            agrees = np.isclose(got, wanted, rtol=slack, atol=slack * largest, equal_nan=True)
        if not np.all(agrees):
            first = int(np.argmin(agrees))
            return f"output {position}, element {first} is {got.flat[first]} instead of {wanted.flat[first]}"
    return ""


def check(circlet: str, target: str, folder: Path, converted: Path) -> tuple[str, str]:
    command = [
        circlet,
        "convert",
        str(folder / "model.pt2"),
        "-o",
        str(converted),
        "--target",
        target,
    ]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode != 0:
        return "refused", done.stderr.replace(f"{folder}/", "")
    state = converted.with_suffix(".npz")
    subprocess.run([circlet, "inspect", converted, "--state", state], capture_output=True, check=True)
    inputs = [*np.load(folder / "inputs.npz").values(), *np.load(state).values()]
    outputs = run_apart(target, converted, inputs)
    if isinstance(outputs, str):
        return "does not run", outputs
    text = difference(outputs, list(np.load(folder / "expected.npz").values()))
    return ("differs", text) if text else ("matches", "")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("target", choices=MODULES)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--circlet", default="build/release/bin/circlet")
    options = parser.parse_args()
    outcomes: collections.Counter[str] = collections.Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for folder in sorted(path.parent for top in options.folders for path in top.rglob("expected.npz")):
            outcome, text = check(options.circlet, options.target, folder, Path(scratch) / "model.circle")
            outcomes[outcome] += 1
            if outcome != "matches":
                print(
                    f"{folder.name}: {outcome}: {' '.join(text.split())[:300]}",
                    flush=True,
                )
    print(f"{options.target}, of {outcomes.total()} programs: {dict(outcomes)}")
    return int(outcomes["does not run"] + outcomes["differs"] > 0)


if __name__ == "__main__":
    sys.exit(main())
