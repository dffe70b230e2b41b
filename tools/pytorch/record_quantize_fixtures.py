"""Writes the float models and the samples that tests/converter/quantize quantizes."""

from __future__ import annotations

from pathlib import Path

import torch
from recording import save_arrays, scrubbed
from torch import Tensor, nn

FOLDER = Path("tests/fixtures/quantize")


class Classifier(nn.Module):
    """As many filters as channels in `second`, so that scales also fit the wrong axis."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv2d(3, 8, 3, padding=1)
        self.pool = nn.MaxPool2d(3, 2, 1)
        self.second = nn.Conv2d(8, 8, 3, padding=1)
        self.depthwise = nn.Conv2d(8, 8, 3, padding=1, groups=8)
        self.head = nn.Linear(16 * 6 * 6, 10)

    def forward(self, image: Tensor) -> Tensor:
        x = self.pool(self.first(image))
        x = torch.relu(self.second(x) + x)
        x = torch.cat([x, torch.sigmoid(self.depthwise(x))], 1)
        return self.head(x.flatten(1))


class MaskedAttention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(8, 8)

    def forward(self, x: Tensor, keep: Tensor) -> Tensor:
        scores = self.project(x) @ x.transpose(1, 2) + (1 - keep) * torch.finfo(torch.float32).min
        return nn.functional.gelu(scores.softmax(-1) @ x)


class Norms(nn.Module):
    """In int16, rounded weights move each variance by about as much as its epsilon."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(4, 4) for _ in range(12))

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            x = layer(x)
            x = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 4e-6)
        return x


def main() -> None:
    torch.manual_seed(0)
    (FOLDER / "images").mkdir(parents=True, exist_ok=True)
    images = torch.randn(4, 1, 3, 12, 12)
    exported = torch.export.export(Classifier().eval(), (images[0].clone(),))
    (FOLDER / "classifier.pt2").write_bytes(scrubbed(exported))
    for number, image in enumerate(images):
        save_arrays(FOLDER / "images" / f"{number}.npz", [image], ["image"])

    x, keep = torch.randn(2, 6, 8), torch.ones(2, 1, 6)
    (FOLDER / "attention.pt2").write_bytes(scrubbed(torch.export.export(MaskedAttention().eval(), (x, keep))))
    save_arrays(FOLDER / "unmasked.npz", [x, keep], ["x", "keep"])
    save_arrays(FOLDER / "masked.npz", [x, keep * (torch.arange(6) < 4)], ["x", "keep"])

    x = torch.randn(16, 4)
    (FOLDER / "norms.pt2").write_bytes(scrubbed(torch.export.export(Norms().eval(), (x,))))
    save_arrays(FOLDER / "rows.npz", [x], ["x"])


if __name__ == "__main__":
    main()
