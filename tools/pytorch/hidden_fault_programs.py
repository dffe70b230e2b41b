"""Pairs of programs that agree on ordinary inputs, for record_verify_programs.py."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import torch
import torch.nn.functional as F
from recording import Program, program
from torch import Tensor, nn

Unary = Callable[[Tensor], Tensor]


class Ring(nn.Module):
    """The sum of the last eight inputs."""

    rows: Tensor
    place: Tensor

    def __init__(self, advance: Unary) -> None:
        super().__init__()
        self.advance = advance
        self.register_buffer("rows", torch.zeros(8, 4))
        self.register_buffer("place", torch.zeros(1, dtype=torch.int64))

    def forward(self, x: Tensor) -> Tensor:
        self.rows.index_copy_(0, self.place, x)
        self.place.copy_(self.advance(self.place))
        return self.rows.sum(0)


def behind_norm(name: str, activation: Unary, width: int) -> Program:
    torch.manual_seed(width)
    head, x = nn.Linear(width, 4), torch.randn(2, width)
    return program(f"{name}_{width}", lambda m, x: m.head(activation(F.layer_norm(x, [width]))), x, head=head)


def attention(name: str, window: int | None) -> Program:
    def attend(x: Tensor) -> Tensor:
        at = torch.arange(x.shape[0])
        seen = at[:, None] >= at
        if window:
            seen = seen & (at[:, None] - at < window)
        return (x @ x.T / 8).masked_fill(~seen, -1e30).softmax(-1) @ x

    sizes = (({0: torch.export.Dim("tokens", max=96)},),)
    return Program(name, program("", attend).module, (torch.randn(8, 4),), {}, sizes)


def one_pass_norm(x: Tensor) -> Tensor:
    mean = x.mean(-1, keepdim=True)
    return (x - mean) * (((x * x).mean(-1, keepdim=True) - mean * mean).clamp_min(0) + 1e-5).rsqrt()


def residual_blocks() -> Program:
    """One channel rules the stream, so each block's mean square is close to the next one's."""
    layers = nn.ModuleList(nn.Linear(32, 32, bias=False) for _ in range(5))
    for position, weight in enumerate(layers.parameters()):
        weight.data *= 10
        weight.data[3] *= 100 if position == 1 else 1

    def blocks(m: nn.Module, x: Tensor) -> Tensor:
        for layer in m.get_submodule("layers").children():
            x = x + layer(x * (x.pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt())
        return x

    return program("alike_norms", blocks, torch.randn(1, 8, 32) * 10, layers=layers)


def half_decoder() -> Program:
    def block(m: nn.Module, x: Tensor, seen: Tensor) -> Tensor:
        for layer in m.get_submodule("layers").children():
            wide = x.float()
            h = layer((wide * (wide.pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt()).to(x.dtype))
            x = x + F.scaled_dot_product_attention(h, h, F.silu(h), seen)
        return x

    layers = nn.ModuleList(nn.Linear(32, 32, bias=False) for _ in range(3)).bfloat16()
    inputs = torch.randn(1, 1, 8, 32).bfloat16(), torch.ones(8, 8, dtype=torch.bool).tril()
    return program("half_decoder", block, *inputs, layers=layers)


def on_grids(name: str, result_scale: float, moved_scale: float | None) -> Program:
    """Every tensor is rounded, and the layer's result again once it has been moved."""
    torch.manual_seed(1)

    def rounded(x: Tensor, scale: float) -> Tensor:
        return torch.fake_quantize_per_tensor_affine(x, scale, 0, -128, 127)

    def layer(m: nn.Module, x: Tensor) -> Tensor:
        x = rounded(F.linear(rounded(x, 0.03), rounded(m.get_buffer("weight"), 0.004)), result_scale).T
        return x if moved_scale is None else rounded(x, moved_scale)

    return program(name, layer, torch.randn(6, 16), weight=torch.rand(8, 16) - 0.5)


def fading(name: str, gain: float) -> Program:
    """Each layer shrinks a difference, and the mean at the end evens out what is left."""
    torch.manual_seed(0)

    def layers(m: nn.Module, x: Tensor) -> Tensor:
        x = x * gain
        for _ in range(6):
            x = F.relu(m.layer(x))
        return x.mean()

    layer = nn.Linear(32, 32)
    return program(name, layers, torch.randn(256, 32), layer=layer)


def shifted_layer(name: str, folds: bool, gain: float = 1) -> Program:
    """A converter may take the shift through the weights, and add that up in float32."""
    torch.manual_seed(0)
    weight, shift, x = torch.rand(8, 1024) / 32, torch.rand(1024), torch.randn(2, 1024)
    if not folds:
        return program(name, lambda m, x: F.linear(x + m.shift, m.weight), x, weight=weight, shift=shift)
    bias = torch.from_numpy((weight * shift).numpy().cumsum(1)[:, -1].copy()) * gain
    return program(name, lambda m, x: F.linear(x, m.weight, m.bias), x, weight=weight, bias=bias)


def programs() -> Iterator[Program]:
    for width in (16, 128):
        yield behind_norm("norm_relu6", F.relu6, width)
        yield behind_norm("norm_relu", F.relu, width)
    yield attention("window", 40)
    yield attention("window_lost", None)
    yield Program("ring", Ring(lambda at: (at + 1) % 8), (torch.randn(1, 4),))
    yield Program("ring_stuck", Ring(lambda at: (at + 1).clamp_max(7)), (torch.randn(1, 4),))
    yield program("input_written", lambda cache, x: cache.add_(x) * 2, torch.randn(4), torch.randn(4))
    yield program("input_kept", lambda cache, x: (cache + x) * 2, torch.randn(4), torch.randn(4))
    yield program("hash", lambda ids: ids * 1000003 % 1009, torch.arange(8))
    yield program("hash_int32", lambda ids: (ids.int() * 1000003 % 1009).long(), torch.arange(8))
    far_from_zero = torch.randn(4, 64) + 3000
    yield program("offset_norm", lambda x: F.layer_norm(x, [64]), far_from_zero)
    yield program("offset_norm_one_pass", one_pass_norm, far_from_zero)
    stack = nn.Sequential(*(part for _ in range(4) for part in (nn.Linear(8, 8), nn.Tanh())))
    yield Program("stack", stack, (torch.randn(4, 8),))
    yield residual_blocks()
    yield on_grids("grids", 0.03, 0.031)
    yield on_grids("grids_fewer", 0.03, None)
    yield on_grids("grids_replaced", 0.02, None)
    yield half_decoder()
    yield shifted_layer("shift", False)
    yield shifted_layer("shift_folded", True)
    yield shifted_layer("shift_folded_wrongly", True, 1.00005)
    yield fading("fading", 1.5)
    yield fading("fading_gain", 1.500006)
