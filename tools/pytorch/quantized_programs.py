"""Programs that others have quantized: with torchao, by token or group, and by eager quantization-aware training."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
import torch.ao.quantization.fx._decomposed  # registers torch.ops.quantized_decomposed
import torchao.quantization
from recording import Program, program
from torch import Tensor, nn, randn
from torch.ao import quantization as eager

ao, decomposed = torch.ops.torchao, torch.ops.quantized_decomposed


def by_blocks(x: Tensor) -> list[Tensor]:
    results = []
    for mapping, block, ends, keeps in (
        ("ASYMMETRIC", [1, 4], (-8, 7), False),
        ("SYMMETRIC", [1, 8], (-127, 127), True),
        ("SYMMETRIC_NO_CLIPPING_ERR", [2, 8], (None, None), False),
    ):
        grid = ao.choose_qparams_affine(x, mapping, block, torch.int8, *ends, None, None, torch.int8, keeps)
        levels = ao.quantize_affine(x, block, *grid, torch.int8, *ends)
        results += [grid[0], ao.dequantize_affine(levels, block, *grid, torch.int8, *ends)]
    return results


def by_tokens_and_groups(module: Any, x: Tensor) -> list[Tensor]:
    ends = (-128, 127, torch.int8)
    results = []
    for choose in (decomposed.choose_qparams_per_token_asymmetric, decomposed.choose_qparams_per_token):
        grid = choose(x, torch.int8)
        results.append(
            decomposed.dequantize_per_token(decomposed.quantize_per_token(x, *grid, *ends), *grid, *ends, torch.float32)
        )
    grid = (module.scales, module.zeros, *ends, 4)
    return [
        *results,
        decomposed.dequantize_per_channel_group(decomposed.quantize_per_channel_group(x, *grid), *grid, torch.float32),
    ]


def frozen_observers() -> Program:
    """This backend's weights have a scale for each channel, and its data one."""
    module, x = nn.Sequential(eager.QuantStub(), nn.Linear(8, 3)).train(), randn(2, 8)
    module.qconfig = eager.get_default_qat_qconfig("fbgemm")
    eager.prepare_qat(module, inplace=True)(x)
    return Program("frozen_observers", module.apply(eager.disable_observer), (x,))


def wrapped_weights() -> Program:
    """The weight is of a tensor subclass, which the archive holds as a pickle."""
    module = nn.Sequential(nn.Linear(16, 3))
    torchao.quantization.quantize_(
        module, torchao.quantization.IntxWeightOnlyConfig(torch.int4, torchao.quantization.PerGroup(8))
    )
    return Program("wrapped_weights", module, (randn(2, 16),))


def programs() -> Iterator[Program]:
    yield program("quantize_by_blocks", by_blocks, randn(4, 8))
    grid = {"scales": torch.rand(3, 2) / 50 + 0.01, "zeros": torch.randint(-9, 9, (3, 2))}
    yield program("quantize_by_tokens", by_tokens_and_groups, randn(3, 8), **grid)
    yield frozen_observers()
    yield wrapped_weights()
