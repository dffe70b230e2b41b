"""Exports two small models in every way that users do, into tests/fixtures/onnx. Needs torch, onnxscript, onnxruntime."""

import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from onnxruntime import quantization
from torch import Tensor, nn
from torch.nn import functional as F

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "tests/fixtures/onnx"
sys.path.append(str(ROOT / "tools/pytorch"))
from recording import TORCH_FOLDER, save_arrays, scrubbed  # noqa: E402


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(3, 8, 3, padding=1)
        self.up, self.down, self.norm = nn.Linear(8, 16), nn.Linear(16, 8), nn.LayerNorm(8)
        self.approximate = "none"

    def forward(self, x: Tensor) -> Tensor:
        tokens = F.max_pool2d(F.relu(self.conv(x)), 2).flatten(2).transpose(1, 2)
        hidden = F.gelu(self.up(tokens), approximate=self.approximate)
        return self.norm(tokens + self.down(hidden))


class Counter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.total = nn.Buffer(torch.zeros(4))

    def forward(self, x: Tensor) -> Tensor:
        return self.total.add_(x) * 2


class Samples(quantization.CalibrationDataReader):
    def __init__(self, batches: list[Tensor]) -> None:
        self.batches = iter(batches)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(({"x": batch.numpy()} for batch in self.batches), None)


def without_folders(text: str) -> str:
    return re.sub(r'(^|")/[^"(\n]*/', r"\1", text.replace(TORCH_FOLDER, "torch"), flags=re.MULTILINE)


def save(model: onnx.ModelProto, name: str, *, external: bool = False) -> None:
    for node in model.graph.node:
        node.doc_string = without_folders(node.doc_string)
        for entry in node.metadata_props:
            entry.value = without_folders(entry.value)
    del model.graph.metadata_props[:]
    (FOLDER / f"{name}.data").unlink(missing_ok=True)
    onnx.save(model, FOLDER / name, save_as_external_data=external, location=f"{name}.data", size_threshold=256)


def exported(module: nn.Module, x: Tensor, *, dynamo: bool = True) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as scratch:
        torch.onnx.export(module, (x,), f"{scratch}/model.onnx", dynamo=dynamo, verbose=not dynamo)
        return onnx.load(f"{scratch}/model.onnx")


def main() -> None:
    torch.manual_seed(0)
    block, x = Block().eval(), torch.randn(2, 3, 6, 6)
    (FOLDER / "block.pt2").write_bytes(scrubbed(torch.export.export(block, (x,))))
    save_arrays(FOLDER / "inputs.npz", [x])
    save_arrays(FOLDER / "expected.npz", [block(x)])
    save(exported(block, x), "block.onnx", external=True)
    save(exported(block, x, dynamo=False), "older_exporter.onnx")

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(FOLDER / "optimized.onnx")
    onnxruntime.InferenceSession(FOLDER / "older_exporter.onnx", options)
    samples = Samples([x, *torch.randn(15, *x.shape)])
    quantization.quantize_static(FOLDER / "block.onnx", FOLDER / "qdq.onnx", samples, per_channel=True)

    block.approximate = "tanh"
    save(exported(block, x), "tanh_gelu.onnx")
    (FOLDER / "counter.pt2").write_bytes(scrubbed(torch.export.export(Counter(), (torch.ones(4),))))
    save(exported(Counter().eval(), torch.ones(4)), "counter.onnx")


if __name__ == "__main__":
    main()
