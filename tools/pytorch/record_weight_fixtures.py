"""Writes the programs and results for the tests of small weights, sequences and accuracy limits.

Needs torch and gguf.
"""

from __future__ import annotations

import copy
from pathlib import Path

import gguf
import numpy as np
import torch
from recording import save_arrays, scrubbed
from torch import Tensor, nn

FOLDER = Path("tests/fixtures/weights")


class TiedHead(nn.Module):
    """An embedding that is the last layer's weights too, and a table of angles that is no weight."""

    angles: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Embedding(50, 64)
        self.up, self.down = nn.Linear(64, 32), nn.Linear(32, 64, bias=False)
        self.register_buffer("angles", torch.randn(8, 64).cos())
        with torch.no_grad():  # blocks of zeros, with equal ends, and with halves to round
            self.up.weight[0, :32] = 0
            self.up.weight[1, :2] = torch.tensor([0.25, -0.25])
            self.up.weight[2, :32] = torch.cat([torch.tensor([127.0]), torch.arange(31) - 15.5]) / 1024

    def forward(self, tokens: Tensor, positions: Tensor) -> Tensor:
        x = self.table(tokens) * self.angles[positions]
        return nn.functional.linear(self.down(self.up(x).relu()), self.table.weight)


class SpelledOut(nn.Module):
    """Weights as PyTorch's tools leave them: int8 that is cast, and int4 in groups with zero points."""

    rows: Tensor
    row_scales: Tensor
    groups: Tensor
    zero_points: Tensor
    group_scales: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("rows", torch.randint(-127, 128, (64, 64), dtype=torch.int8))
        self.register_buffer("row_scales", torch.rand(64) / 500)
        self.register_buffer("groups", torch.randint(-8, 8, (64, 2, 32), dtype=torch.int8))
        self.register_buffer("zero_points", torch.randint(-2, 3, (64, 2, 1), dtype=torch.int8))
        self.register_buffer("group_scales", torch.rand(64, 2, 1) / 20 + 0.01)

    def forward(self, x: Tensor) -> Tensor:
        x = nn.functional.linear(x, self.rows.float()) * self.row_scales
        weights = (self.groups.float() - self.zero_points.float()) * self.group_scales
        return nn.functional.linear(x.tanh(), weights.reshape(64, 64))


class WideNorm(nn.Module):
    """Takes its norm in float32, as decoders in half precision do."""

    def __init__(self) -> None:
        super().__init__()
        self.table, self.layer = nn.Embedding(40, 64), nn.Linear(64, 64, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.table(tokens)
        wide = x.float()
        return x + self.layer((wide * (wide.pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt()).to(x.dtype))


class Smoother(nn.Module):
    """A layer reads the leaky sum of another's results, up to a ceiling."""

    total: Tensor

    def __init__(self, ceiling: float) -> None:
        super().__init__()
        torch.manual_seed(1)
        self.ceiling, self.first, self.last = ceiling, nn.Linear(8, 8), nn.Linear(8, 8)
        self.register_buffer("total", torch.zeros(1, 8))

    def forward(self, x: Tensor) -> Tensor:
        self.total.copy_(self.total * 0.9 + self.first(x))
        return self.last(self.total.clamp(max=self.ceiling))


def with_outlier() -> nn.Module:
    """One channel takes up the whole of an 8-bit range between layers 1 and 2, and nothing reads it."""
    layers = [nn.Linear(16, 16) for _ in range(5)]
    for layer in layers:
        nn.init.orthogonal_(layer.weight)
    layers[1].bias.data[0] = 2000
    layers[2].weight.data[:, 0] = 0
    return nn.Sequential(*layers)


def save(name: str, model: nn.Module, *inputs: Tensor) -> None:
    (FOLDER / f"{name}.pt2").write_bytes(scrubbed(torch.export.export(copy.deepcopy(model).eval(), inputs)))


def record_tied_head() -> None:
    model, inputs = TiedHead(), (torch.randint(50, (1, 8)), torch.arange(8))
    save("tied", model, *inputs)
    save_arrays(FOLDER / "tokens.npz", list(inputs), ["tokens", "positions"])
    recorded = {"float": model(*inputs)}
    for name in ("q8_0", "q4_0"):
        kind, rounded = gguf.GGMLQuantizationType[name.upper()], copy.deepcopy(model)
        for layer in ("table", "up", "down"):
            weight = getattr(rounded, layer).weight
            blocks = gguf.quantize(weight.detach().numpy(), kind)
            weight.copy_(torch.from_numpy(gguf.dequantize(blocks, kind)))
            recorded[f"{name}_{layer}"] = torch.from_numpy(np.ascontiguousarray(blocks))
        recorded[name] = rounded(*inputs)
    save_arrays(FOLDER / "tied.npz", list(recorded.values()), list(recorded))


def record_stream() -> None:
    calls = torch.randn(12, 1, 8) * 0.3 + 1
    (FOLDER / "stream").mkdir(exist_ok=True)
    for number, x in enumerate(calls):
        save_arrays(FOLDER / "stream" / f"{number}.npz", [x], ["x"])
    recorded = {}
    for name, ceiling in (("smoother", 100.0), ("low_smoother", 3.0)):
        model = Smoother(ceiling)
        save(name, model, calls[0].clone())
        recorded[name] = torch.stack([model(x).clone() for x in calls])
    save_arrays(FOLDER / "stream.npz", list(recorded.values()), list(recorded))


def record_lopsided_table() -> None:
    """One row is so large that a single scale leaves nothing of the others."""
    torch.manual_seed(0)
    table, tokens = nn.Embedding(40, 32), torch.arange(1, 17)
    table.weight[0] *= 300
    save("lopsided_table", nn.Sequential(table, nn.Linear(32, 8)), tokens)
    save_arrays(FOLDER / "lopsided_table.npz", [tokens], ["input"])


@torch.no_grad()
def main() -> None:
    torch.manual_seed(0)
    FOLDER.mkdir(parents=True, exist_ok=True)
    record_tied_head()

    x = torch.randn(2, 64)
    models = {"spelled_out": (SpelledOut(), x)}
    for dtype in (torch.float16, torch.bfloat16):
        models[str(dtype).removeprefix("torch.")] = (nn.Linear(64, 64, bias=False).to(dtype), x.to(dtype))
    for name, (model, given) in models.items():
        save(name, model, given)
    save_arrays(FOLDER / "own.npz", [x, *(model(given).float() for model, given in models.values())], ["x", *models])

    x = torch.randn(32, 16)
    save("outlier", with_outlier(), x)
    save_arrays(FOLDER / "rows.npz", [x], ["input"])

    x = (torch.randn(16, 64) * 6).round()  # on its int8 grid, with one row so large that the others' squares vanish
    x[0, :2] = torch.tensor([127.0, -128.0])
    save("norm", nn.LayerNorm(64), x)
    save_arrays(FOLDER / "norm.npz", [x], ["input"])
    record_stream()
    record_lopsided_table()
    torch.manual_seed(0)
    save("wide_norm", WideNorm().bfloat16(), torch.arange(8))


if __name__ == "__main__":
    main()
