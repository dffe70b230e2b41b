"""Exports two pretrained models from Hugging Face, each with real inputs and PyTorch's own results.

    python examples/export_pretrained.py FOLDER
    circlet convert FOLDER/minilm.pt2 -o minilm.circle
    circlet verify FOLDER/minilm.pt2 minilm.circle

Needs torch, transformers and timm.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import timm
import torch
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
RESNET = "resnet18.a1_in1k"
SENTENCES = [
    "The converter wrote a file that computes something else.",
    "A wrong conversion shipped without a warning.",
    "Rain is expected over the hills tomorrow afternoon, clearing by the evening.",
]


class SentenceEmbedder(nn.Module):
    """MiniLM with the mean pooling and normalisation that make its sentence embeddings."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = AutoModel.from_pretrained(MINILM)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        tokens = self.encoder(input_ids=input_ids, attention_mask=attention_mask)[0]
        weights = attention_mask.unsqueeze(-1).to(tokens.dtype)
        return nn.functional.normalize((tokens * weights).sum(1) / weights.sum(1).clamp(min=1e-9), dim=1)


def export(folder: Path, name: str, model: nn.Module, inputs: dict[str, Tensor]) -> None:
    arguments = tuple(inputs.values())
    with torch.no_grad():
        torch.export.save(torch.export.export(model.eval(), arguments), folder / f"{name}.pt2")
        np.savez(folder / f"{name}_expected.npz", model(*arguments).numpy())
    np.savez(folder / f"{name}_inputs.npz", **{key: tensor.numpy() for key, tensor in inputs.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    text = AutoTokenizer.from_pretrained(MINILM)(SENTENCES, padding="max_length", max_length=32, return_tensors="pt")
    export(folder, "minilm", SentenceEmbedder(), {name: text[name] for name in ("input_ids", "attention_mask")})
    torch.manual_seed(0)
    export(folder, "resnet18", timm.create_model(RESNET, pretrained=True), {"x": torch.randn(1, 3, 224, 224)})


if __name__ == "__main__":
    main()
