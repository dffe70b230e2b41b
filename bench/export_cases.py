"""Exports the kernels and the models that compare_peers.py races, with seeded weights.

    python bench/export_cases.py FOLDER [kernels] [models]

Needs torch, torchvision, transformers and onnxscript.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
import torchvision
import transformers
from torch import Tensor, nn, randint, randn

Case = tuple[str, nn.Module, tuple[Tensor, ...]]


class Function(nn.Module):
    def __init__(self, body: Callable[..., Tensor]) -> None:
        super().__init__()
        self.body = body

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.body(*inputs)


class FirstOutput(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.model(*inputs)[0]


class Stylizer(nn.Module):
    """Fast style transfer, with instance norm throughout."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.Sequential(self.block(3, 16, 9), self.block(16, 32, 3, 2), self.block(32, 64, 3, 2))
        self.body = nn.ModuleList(nn.Sequential(self.block(64, 64, 3), self.block(64, 64, 3)) for _ in range(3))
        self.up = nn.ModuleList([self.block(64, 32, 3), self.block(32, 16, 3)])
        self.out = nn.Conv2d(16, 3, 3, padding=1)

    @staticmethod
    def block(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
        convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2)
        return nn.Sequential(convolution, nn.InstanceNorm2d(outputs, affine=True), nn.GELU())

    def forward(self, x: Tensor) -> Tensor:
        x = self.down(x)
        for residual in self.body:
            x = x + residual(x)
        for block in self.up:
            x = block(F.interpolate(x, scale_factor=2.0))
        return self.out(x)


def transformer(kind: str, width: int, layers: int, heads: int, hidden: int, **options: Any) -> Any:
    model_class = getattr(transformers, kind)
    sizes = {"hidden_size": width, "num_hidden_layers": layers, "num_attention_heads": heads}
    return model_class(model_class.config_class(use_cache=False, intermediate_size=hidden, **sizes, **options))


def models() -> Iterator[Case]:
    photo = (randn(1, 3, 224, 224),)
    yield "stylizer", Stylizer(), (randn(1, 3, 128, 128),)
    for name in ("resnet18", "mobilenet_v2", "mobilenet_v3_small", "efficientnet_b0", "convnext_tiny"):
        yield name, torchvision.models.get_model(name), photo
    sentence = randint(30522, (1, 128)), (torch.arange(128) < 123).long()[None]
    yield "minilm", FirstOutput(transformer("BertModel", 384, 6, 12, 1536)), sentence
    yield "vit_tiny", FirstOutput(transformer("ViTModel", 192, 12, 3, 768)), photo
    tokens = (randint(8000, (1, 64)),)
    yield "gpt2", FirstOutput(transformer("GPT2LMHeadModel", 256, 4, 4, 1024)), tokens
    llama = transformer("LlamaForCausalLM", 512, 4, 8, 1408, num_key_value_heads=2, vocab_size=8000)
    yield "llama", FirstOutput(llama), tokens
    yield "whisper_encoder", FirstOutput(transformer("WhisperModel", 384, 4, 6, 1536).encoder), (randn(1, 80, 3000),)


def kernels() -> Iterator[Case]:
    def gather(name: str, shape: tuple[int, int], axis: int, count: int) -> Case:
        return name, Function(lambda x, i: x.index_select(axis, i)), (randn(shape), randint(shape[axis], (count,)))

    def broadcast(name: str, shape: tuple[int, ...], to: tuple[int, ...]) -> Case:
        return name, Function(lambda x: x.expand(to).contiguous()), (randn(shape),)

    yield "gelu_cached", nn.GELU(), (randn(64, 768),)
    yield "gelu_large", nn.GELU(), (randn(512, 3072),)
    yield "gelu_tanh", nn.GELU("tanh"), (randn(512, 3072),)
    yield "gelu_wide", nn.GELU(), (randn(512, 3072) * 3,)
    yield gather("gather_rows", (30522, 384), 0, 2048)
    yield gather("gather_short_rows", (50000, 8), 0, 65536)
    yield gather("gather_last_axis", (512, 1024), 1, 512)
    yield broadcast("broadcast_rows", (1, 768), (1024, 768))
    yield broadcast("broadcast_columns", (65536, 1), (65536, 8))
    yield broadcast("broadcast_heads", (1, 8, 1, 256, 64), (1, 8, 4, 256, 64))
    yield "broadcast_add", Function(torch.add), (randn(1, 12, 256, 256), randn(1, 1, 1, 256))
    yield "instance_norm_wide", nn.InstanceNorm2d(32, affine=True), (randn(1, 32, 256, 256),)
    yield "instance_norm_deep", nn.InstanceNorm2d(256, affine=True), (randn(1, 256, 32, 32),)


def settle_norms(module: nn.Module, inputs: tuple[Tensor, ...]) -> None:
    """With the statistics of a fresh batch norm the values die away, and denormal numbers are slow."""
    norms = [each for each in module.modules() if isinstance(each, nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1.0
        norm.train()
    if norms:
        module(*(torch.cat([x, torch.randn_like(x)]) for x in inputs))
    module.eval()


@torch.no_grad()
def main() -> None:
    groups = {"kernels": kernels, "models": models}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("groups", nargs="*", help="default: both")
    options = parser.parse_args()
    torch.manual_seed(0)
    for group in options.groups or groups:
        (options.folder / group).mkdir(parents=True, exist_ok=True)
        for name, module, inputs in groups[group]():
            settle_norms(module.eval(), inputs)
            program, path = torch.export.export(module, inputs), options.folder / group / f"{name}.pt2"
            torch.export.save(program, path)
            torch.onnx.export(program, inputs, path.with_suffix(".onnx"), dynamo=True, opset_version=20, verbose=False)


if __name__ == "__main__":
    main()
