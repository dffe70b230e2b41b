"""Times Circlet beside PyTorch, ONNX Runtime and LiteRT, in turns, and prints a Markdown table.

    python bench/compare_peers.py MODEL.pt2... [--threads N] [--source] [--quantize int8] [--avx2]

Each export runs on its own sample inputs, and ONNX Runtime takes the .onnx file beside it if there is one.
Needs torch, onnxscript, onnxruntime, ai-edge-litert and circle-schema.
A peer that is missing or refuses a model is named on standard error, and left out of that row.
--avx2 holds Circlet and PyTorch to AVX2. ONNX Runtime and LiteRT have no such switch, and use all that they find.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

HELD_TO_AVX2 = {
    "CIRCLET_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
ROUNDS = 5
ROUND_SECONDS = 0.25
Round = Callable[[], float]  # gives the median seconds of a warm call


@dataclass
class Entry:
    path: Path
    scratch: Path
    options: argparse.Namespace

    def __post_init__(self) -> None:
        self.program = torch.export.load(self.path)
        arguments, keywords = self.program.example_inputs
        if keywords:
            raise SystemExit(f"{self.path}: sample inputs given by keyword are not supported")
        self.arguments = arguments
        names = self.program.graph_signature.user_inputs
        self.arrays = {str(name): tensor.numpy() for name, tensor in zip(names, arguments)}
        np.savez(self.scratch / "inputs.npz", **self.arrays)

    def circlet(self, *arguments: object) -> None:
        subprocess.run(
            [self.options.circlet, *map(str, arguments)],
            check=True,
            capture_output=True,
            text=True,
        )

    def converted(self, *flags: str) -> Path:
        model = self.scratch / f"model{len(flags)}.circle"
        quantize = [
            "--quantize",
            self.options.quantize,
            "--calibration",
            self.scratch / "inputs.npz",
        ]
        self.circlet(
            "convert",
            self.path,
            "-o",
            model,
            *flags,
            *(quantize if self.options.quantize else []),
        )
        return model


def rounds_of(call: Callable[[], object]) -> Round:
    def one_round() -> float:
        call()
        times: list[float] = []
        while sum(times) < ROUND_SECONDS or len(times) < 3:
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
        return statistics.median(times)

    return one_round


def on_circlet(entry: Entry) -> Round:
    model = entry.path if entry.options.source else entry.converted()
    report = entry.scratch / "bench.json"

    def bench(repeat: int) -> float:
        flags = [
            "--threads",
            entry.options.threads,
            "--repeat",
            repeat,
            "--json",
            report,
        ]
        entry.circlet("bench", model, "--inputs", entry.scratch / "inputs.npz", *flags)
        return float(json.loads(report.read_text())["median_seconds"])

    repeat = max(3, math.ceil(ROUND_SECONDS / bench(3)))
    return lambda: bench(repeat)


def on_pytorch(entry: Entry) -> Round:
    torch.set_num_threads(entry.options.threads)
    module = entry.program.module()
    return rounds_of(torch.inference_mode()(lambda: module(*entry.arguments)))


def on_onnxruntime(entry: Entry) -> Round:
    import onnxruntime

    model = entry.path.with_suffix(".onnx")
    if not model.exists():
        model = entry.scratch / "model.onnx"
        with contextlib.redirect_stdout(sys.stderr):  # the exporter talks
            torch.onnx.export(entry.program, entry.arguments, model, dynamo=True, opset_version=20, verbose=False)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = entry.options.threads
    settings.add_session_config_entry("session.force_spinning_stop", "1")  # frees the cores for the next turn
    session = onnxruntime.InferenceSession(model, settings)
    feed = {declared.name: entry.arrays[declared.name] for declared in session.get_inputs()}
    # Outputs are bound to memory of their own, so that a run allocates no more than Circlet's does.
    outputs = session.run(None, feed)
    binding = session.io_binding()
    for name, array in feed.items():
        binding.bind_cpu_input(name, array)
    for declared, array in zip(session.get_outputs(), outputs, strict=True):
        binding.bind_ortvalue_output(declared.name, onnxruntime.OrtValue.ortvalue_from_numpy(array))
    return rounds_of(lambda: (session.run_with_iobinding(binding), outputs))  # the binding only borrows them


def as_tflite(model: Path) -> bytes:
    """A Circle file for the litert target differs from a TFLite one in its identifier and its versions."""
    import flatbuffers
    from circle_schema import circle

    unpacked: Any = circle.Model.ModelT.InitFromObj(circle.Model.Model.GetRootAs(model.read_bytes(), 0))
    unpacked.version = 3
    for code in unpacked.operatorCodes or []:
        if code.builtinCode == circle.BuiltinOperator.BuiltinOperator.BROADCAST_TO:
            code.version = 2  # the lowest that LiteRT registers
    builder = flatbuffers.Builder(model.stat().st_size + 4096)
    builder.Finish(unpacked.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def on_litert(entry: Entry) -> Round:
    from ai_edge_litert.interpreter import Interpreter

    content = as_tflite(entry.converted("--target", "litert"))
    interpreter = Interpreter(model_content=content, num_threads=entry.options.threads)
    interpreter.allocate_tensors()
    for detail in interpreter.get_input_details():
        interpreter.set_tensor(detail["index"], entry.arrays[detail["name"]])
    return rounds_of(interpreter.invoke)


PEERS = {"PyTorch": on_pytorch, "ONNX Runtime": on_onnxruntime, "LiteRT": on_litert}


def race(entry: Entry, peers: list[str]) -> dict[str, float]:
    runners = {"Circlet": on_circlet(entry)}
    for name in peers:
        try:
            runners[name] = PEERS[name](entry)
        except (
            ImportError,
            RuntimeError,
            ValueError,
            subprocess.CalledProcessError,
        ) as error:
            print(f"{entry.path}: no {name}: {str(error)[:200]}", file=sys.stderr)
    rounds = [{name: one_round() for name, one_round in runners.items()} for _ in range(ROUNDS)]
    return {name: statistics.median(times[name] for times in rounds) for name in runners}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--source",
        action="store_true",
        help="time the export itself on Circlet, not its conversion",
    )
    mode.add_argument(
        "--quantize",
        choices=["int8", "uint8", "int16"],
        help="calibrates on the sample; LiteRT only",
    )
    parser.add_argument("--circlet", default="build/release/bin/circlet")
    parser.add_argument("--avx2", action="store_true")
    options = parser.parse_args()
    if options.avx2 and not HELD_TO_AVX2.items() <= os.environ.items():  # libraries read these as they load
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | HELD_TO_AVX2)
    warnings.simplefilter("ignore")
    peers = ["LiteRT"] if options.quantize else list(PEERS)
    columns = ["Circlet", *peers]
    print(f"| milliseconds | {' | '.join(columns)} | speed-up |\n| --- |{' ---: |' * (len(columns) + 1)}")
    speedups = []
    for path in options.models:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                seconds = race(Entry(path, Path(scratch), options), peers)
            except subprocess.CalledProcessError as error:
                raise SystemExit(error.stderr) from error
        if len(seconds) == 1:
            raise SystemExit(f"{path}: no peer could run it")
        speedups.append(min(seconds[name] for name in peers if name in seconds) / seconds["Circlet"])
        cells = " | ".join(f"{seconds[name] * 1e3:.3g}" if name in seconds else "" for name in columns)
        name = path.parent.name if path.stem == "model" else path.stem
        print(f"| {name} | {cells} | {speedups[-1]:.2f} |", flush=True)
    print(
        f"\nOver the fastest peer: geometric mean {statistics.geometric_mean(speedups):.2f}, least {min(speedups):.2f}."
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
