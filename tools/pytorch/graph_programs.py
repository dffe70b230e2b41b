"""Programs whose difficulty lies in the graph: writes, aliases, state, control flow, symbolic sizes and odd inputs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
import torch.nn.functional as F
from recording import Function, Program, program
from torch import Tensor, nn, randn, tensor
from torch._higher_order_ops.map import map as map_rows
from torch._higher_order_ops.scan import scan
from torch.export import Dim, ExportedProgram


def writes_through_views(x: Tensor, rows: Tensor) -> list[Tensor]:
    y = x.clone()
    y[:, 1:, ::2] *= 2
    y[0, rows] = 0.5
    y[..., -1] = x[..., 0]
    y.transpose(0, 2)[1].zero_()
    z = x + 1
    flat = z.view(-1)
    z.relu_().pow_(2).masked_fill_(x > 1, -1)
    mask = x > 0
    mask &= x < 1
    return [y, flat * 2, mask]


def aliases_that_follow_strides(x: Tensor) -> list[Tensor]:
    """An elementwise result keeps its operand's layout, which decides whether a reshape of it is a copy."""
    y = x.transpose(0, 2) + 1
    y.reshape(-1).add_(10)
    y.transpose(0, 2).reshape(-1).mul_(2)
    y.contiguous().zero_()
    z = x * 2
    z.float().add_(1)
    z.double().add_(1)
    F.dropout(z, training=False).sub_(3)
    z.contiguous().unsqueeze_(0).neg_()
    return [y, z]


def buffer_updates(module: Any, x: Tensor, position: Tensor) -> Tensor:
    module.calls.add_(1)
    module.cache.index_copy_(0, position, x * module.calls)
    module.cache[0] += x[0]
    return module.cache.sum(0)


def input_update(x: Tensor, y: Tensor) -> Tensor:
    x[1:] += y
    return x * 2


def wrappers(x: Tensor) -> list[Tensor]:
    with torch.no_grad():
        largest, place = x.max(0)
        with torch.autocast("cpu", enabled=False):
            scaled = x * largest
    return [scaled + 1, place]


def branches(module: Any, x: Tensor) -> list[Any]:
    return [
        torch.cond(test, lambda a: module.linear(a).sin(), lambda a: a * 2, (x,))
        for test in (x.sum() > 99, x.sum() < 99)
    ]


def dynamic_branches(x: Tensor) -> Any:
    """The size reaches the branches as an operand of its own."""
    rows = x.shape[0]
    return torch.cond(x.sum() > 0, lambda a: a.reshape(rows * 3) + 1, lambda a: a.flatten() * rows, (x,))


def loop(x: Tensor, step: Tensor) -> Any:
    return torch.while_loop(lambda i, _: i < 3, lambda i, a: (i + 1, (a + step).tanh()), (tensor(0), x))


def dynamic_sequence(x: Tensor) -> list[Tensor]:
    length = x.shape[1]
    y = x + torch.arange(length)[:, None] / length
    heads = y.reshape(2, length, 2, 2).transpose(1, 2)
    attended = F.scaled_dot_product_attention(heads, heads, heads, is_causal=True)
    return [
        attended.flatten(1),
        y[:, : length // 2],
        torch.cat([y, y[:, 1:]], 1),
        x.new_ones(length + 1),
        y[:, -1],
    ]


def autocast(module: Any, x: Tensor) -> list[Tensor]:
    with torch.autocast("cpu", dtype=torch.float16):
        y = module.linear(x)
        with torch.autocast("cpu", enabled=False):
            exact = x @ x.mT
        return [module.norm(y) @ x.mT, exact, F.mse_loss(y, x).half(), y.prod(-1).half()]


def out_arguments(x: Tensor) -> list[Tensor]:
    rows, largest, places = torch.zeros(4, 3, 4), torch.empty(2, 3), torch.empty(2, 3, dtype=torch.long)
    torch.atan2(x, x + 1, out=rows[1:3])
    torch.mul(rows, 2, out=rows)
    torch.max(x, -1, out=(largest, places))
    return [rows, largest, places, torch.sum(x, 1, out=torch.empty(0))]


def maps_and_scans(x: Tensor, start: Tensor) -> list[Any]:
    return [map_rows(lambda row, y: row.sin() + y, x, start), scan(lambda c, row: (c.tanh() + row, c * row), start, x)]


def strides(x: Tensor) -> Tensor:
    return x * torch.ops.aten.sym_stride(x.mT, 0) + torch.ops.aten.sym_storage_offset(x[1:])


class OfAnyLength(Program):
    """PyTorch 2.10 finds a recurrent layer's shapes by unrolling it, which fixes its length. This tells them."""

    def export(self) -> ExportedProgram:
        def lstm(x: Tensor, state: list[Tensor], *options: Any) -> tuple[Tensor, ...]:
            return gru(x, state[0], *options)[0], state[0].clone(), state[1].clone()

        def gru(x: Tensor, state: Tensor, *options: Any) -> tuple[Tensor, ...]:
            return x.new_empty(*x.shape[:2], state.shape[-1] * (2 if options[-2] else 1)), state.clone()

        key, aten = torch._C.DispatchKey.CompositeImplicitAutograd, torch.ops.aten
        with (
            mock.patch.dict(aten.lstm.input.py_kernels, {key: lstm}),
            mock.patch.dict(aten.gru.input.py_kernels, {key: gru}),
            mock.patch.dict(aten.lstm.input._dispatch_cache, clear=True),
            mock.patch.dict(aten.gru.input._dispatch_cache, clear=True),
        ):
            return super().export()


class NestedArguments(nn.Module):
    def forward(self, pair: list[Tensor], factor: int, absent: None, *, named: dict[str, Tensor]) -> dict[str, Any]:
        return {
            "z": pair[0] * factor - pair[1],
            "none": absent,
            "a": [named["b"] - named["a"], pair[0], 3],
        }


def programs() -> Iterator[Program]:
    x, base = randn(2, 3, 4), torch.arange(24.0).view(4, 6)
    yield program("writes_through_views", writes_through_views, x, tensor([2, 0]))
    yield program("aliases_that_follow_strides", aliases_that_follow_strides, x)
    yield program(
        "buffer_updates",
        buffer_updates,
        randn(1, 4),
        tensor([2]),
        calls=tensor(1.0),
        cache=randn(3, 4),
    )
    yield program("input_update", input_update, x, randn(4))
    yield program(
        "shared_storage",
        lambda m, x: x * m.p + m.q,
        randn(2, 3),
        p=base[1:3, 1:4],
        q=base[2:, ::2],
    )
    yield program("wrappers", wrappers, x)
    yield program("branches", branches, x, linear=nn.Linear(4, 4))
    yield program("loop", loop, x, randn(4))
    named = {"named": {"b": randn(2), "a": randn(2)}}
    yield Program("nested_arguments", NestedArguments(), ([randn(2), randn(2)], 3, None), named)
    yield Program(
        "dynamic_sequence",
        Function(dynamic_sequence, {}),
        (randn(2, 7, 4),),
        dynamic_shapes=(({1: Dim.DYNAMIC},),),
        run_inputs=(randn(2, 5, 4),),
    )
    yield program("unused_randomness", lambda x: [torch.rand([]) < 0.1, x * 2][1], x)
    half = Dim("half", min=3, max=10)
    yield Program(
        "derived_sizes",
        Function(lambda even, odd: even.view(-1, 2).sum(1) + odd[1:], {}),
        (randn(8), randn(5)),
        dynamic_shapes=(({0: 2 * half}, {0: half + 1}),),
        run_inputs=(randn(12), randn(7)),
    )
    yield Program(
        "dynamic_branches",
        Function(dynamic_branches, {}),
        (randn(4, 3),),
        dynamic_shapes=(({0: Dim.DYNAMIC},),),
        run_inputs=(randn(5, 3),),
    )
    yield program("autocast", autocast, x, linear=nn.Linear(4, 4), norm=nn.LayerNorm(4))
    yield program("out_arguments", out_arguments, x)
    yield program("maps_and_scans", maps_and_scans, x, randn(3, 4))
    any_length: dict[str, Any] = {"dynamic_shapes": (({1: Dim.DYNAMIC},),), "run_inputs": (randn(2, 5, 4),)}
    yield Program("strides", Function(strides, {}), (x,), **any_length)
    stretch = Function(lambda x: F.interpolate(x.mT, scale_factor=1.7, mode="linear"), {})
    yield Program("dynamic_resampling", stretch, (randn(2, 30, 4),), **any_length)
    layers = {"lstm": nn.LSTM(4, 3, 2, batch_first=True, bidirectional=True, proj_size=2), "gru": nn.GRU(4, 2)}
    recurrent = Function(lambda m, x: (m.lstm(x), m.gru(x.transpose(0, 1))), layers)
    yield OfAnyLength("dynamic_recurrent", recurrent, (x,), **any_length)
