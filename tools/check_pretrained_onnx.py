"""Checks the verdict on trained weights in ONNX files: no false alarm, and each planted change found at its node.

    python examples/export_pretrained.py FOLDER
    python tools/check_pretrained_onnx.py FOLDER

Each .pt2 is written by both of PyTorch's exporters, and then optimized by ONNX Runtime. A change makes one slice of one
node's weights 2% larger. Needs torch, onnxscript and onnxruntime, and what the example needs.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

WEIGHTED = ("Conv", "Gemm", "MatMul", "LayerNormalization")


def export(folder: Path, name: str, exporter: str) -> Path:
    """Gives the optimized file. The exporter's own lies beside it."""
    plain, optimized = folder / f"{name}_{exporter}.onnx", folder / f"{name}_{exporter}_optimized.onnx"
    if optimized.exists():
        return optimized
    import torch

    sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
    from export_pretrained import RESNET, SentenceEmbedder, timm

    model = SentenceEmbedder() if name == "minilm" else timm.create_model(RESNET, pretrained=True)
    inputs = tuple(map(torch.from_numpy, np.load(folder / f"{name}_inputs.npz").values()))
    # The optimizer of onnxscript 0.5.6 gives two of ResNet-18's convolutions one bias, and `verify` says so.
    torch.onnx.export(model.eval(), inputs, plain, dynamo=exporter == "dynamo", optimize=False, verbose=False)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(optimized)
    onnxruntime.InferenceSession(onnx.load(plain).SerializeToString(), options)
    return optimized


def planted(path: Path, count: int) -> Iterator[tuple[str, onnx.ModelProto]]:
    model = onnx.load(path)
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    sites = [
        (node.name, weights[name])
        for node in model.graph.node
        for name in node.input[1:3]
        if node.op_type.endswith(WEIGHTED) and name in weights
    ]
    for position in np.linspace(0, len(sites) - 1, count).astype(int):
        node, tensor = sites[position]
        whole = numpy_helper.to_array(tensor)
        changed = whole.copy()
        changed[np.unravel_index(np.abs(whole).argmax(), whole.shape)[0]] *= 1.02
        tensor.CopyFrom(numpy_helper.from_array(changed, tensor.name))
        yield node, model
        tensor.CopyFrom(numpy_helper.from_array(whole, tensor.name))


def verifier(circlet: str, source: Path) -> Callable[[Path], tuple[int, list[str]]]:
    def verify(candidate: Path) -> tuple[int, list[str]]:
        """The exit status, and the candidate's nodes that are blamed first."""
        report = source.with_suffix(".json")
        done = subprocess.run([circlet, "verify", source, candidate, "--json", report], capture_output=True)
        divergence = json.loads(report.read_text()).get("first_divergence") or {}
        return done.returncode, [operator["name"] for operator in divergence.get("circle_operators", [])]

    return verify


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--circlet", default="build/release/bin/circlet")
    parser.add_argument("--changes", type=int, default=10, help="for each file")
    options = parser.parse_args()
    failures = 0
    for name in ("minilm", "resnet18"):
        verify = verifier(options.circlet, options.folder / f"{name}.pt2")
        for exporter in ("dynamo", "torchscript"):
            file = export(options.folder, name, exporter)
            status, _ = verify(file)
            failures += status != 0
            print(f"{file.name}: {'equivalent' if status == 0 else f'FAILED with status {status}'}", flush=True)
            for node, model in planted(file, options.changes):
                onnx.save(model, options.folder / "changed.onnx")
                status, blamed = verify(options.folder / "changed.onnx")
                is_found = status == 1 and node in blamed
                failures += not is_found
                print(f"  {node}: {'found' if is_found else f'FAILED with status {status}, {blamed}'}", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
