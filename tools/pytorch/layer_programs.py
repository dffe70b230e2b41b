"""Programs of neural network layers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import tico  # noqa: F401  (registers torch.ops.circle_custom)
import torch
import torch.nn.functional as F
from recording import Program, program
from torch import Tensor, nn, randn


def layers(name: str, *pairs: tuple[nn.Module, Tensor]) -> Program:
    """Each layer on its own operand. Layers that share an operand share an input."""
    inputs = list({id(operand): operand for _, operand in pairs}.values())
    slots = [[id(given) for given in inputs].index(id(operand)) for _, operand in pairs]

    def body(module: Any, *args: Tensor) -> list[Any]:
        return [layer(args[slot]) for layer, slot in zip(module.layers, slots)]

    return program(name, body, *inputs, layers=nn.ModuleList(layer for layer, _ in pairs))


def follow_state(head: nn.Module, hidden: torch.Tensor, cell: torch.Tensor) -> list[torch.Tensor]:
    return [head(hidden[-1]), torch.cat([hidden[0], cell[0]], -1), torch.stack([hidden, cell], -1), cell.view(-1, 3)]


def lstm_state() -> Program:
    members = {"lstm": nn.LSTM(4, 3, batch_first=True), "head": nn.Linear(3, 2)}
    return program(
        "lstm_state",
        lambda m, x: follow_state(m.head, *m.lstm(x)[1]),
        randn(2, 5, 4),
        **members,
    )


# fmt: off
def programs() -> Iterator[Program]:
    line, image, volume = randn(2, 4, 7), randn(1, 4, 7, 6), randn(1, 2, 4, 5, 4)
    attend, custom = F.scaled_dot_product_attention, torch.ops.circle_custom

    yield layers("convolutions",
        (nn.Conv2d(4, 2, 3, 2, 1), image), (nn.Conv2d(4, 2, 1, bias=False), image),
        (nn.Conv2d(4, 2, (2, 4), padding="same"), image), (nn.Conv2d(4, 2, 3, (2, 1), (0, 2), (1, 2)), image),
        (nn.Conv2d(4, 6, 3, groups=2), image), (nn.Conv2d(4, 8, 3, (1, 2), 1, groups=4), image),
        (nn.Conv2d(4, 2, 3), image[0]), (nn.Conv1d(4, 3, 3, 2, 2, 2), line), (nn.Conv3d(2, 3, 2, (2, 1, 2), 1), volume))
    yield layers("transposed_convolutions",
        (nn.ConvTranspose2d(4, 2, 3, 2, 1, 1), image), (nn.ConvTranspose2d(4, 2, 2, (1, 3), groups=2, dilation=2), image),
        (nn.ConvTranspose1d(4, 2, 4, 2, 1), line), (nn.ConvTranspose3d(2, 1, 2, 2), volume))
    yield program("patches", lambda x: (
        F.unfold(x, (2, 3), padding=1, stride=2), F.fold(F.unfold(x, 3, 2, 1), (7, 6), 3, 2, 1),
    ), image)
    yield program("pools", lambda s, x, v: (
        F.max_pool2d(x - 5, 3, 2, 1), F.max_pool2d(x, 2, ceil_mode=True), F.max_pool2d(x, 2, 3, 0, 2),
        F.max_pool1d(s, 3, 2), F.max_pool3d(v, 2), F.avg_pool2d(x, 3, 1, 1), F.avg_pool2d(x, 3, 2, 1, True, False),
        F.avg_pool2d(x, 3, 2, 1, ceil_mode=True), F.avg_pool2d(x, 2, divisor_override=3), F.avg_pool1d(s, 2),
        F.avg_pool3d(v, 2, 1), F.adaptive_avg_pool2d(x, (4, 3)), F.adaptive_avg_pool2d(x, 1), F.adaptive_avg_pool1d(s, 3),
    ), line, image, volume)
    yield program("pool_indices", lambda x, v: (
        *F.max_pool2d(x, 3, 2, 1, return_indices=True), *F.adaptive_max_pool2d(x, (3, 4), return_indices=True),
        *F.max_pool3d(v, 2, return_indices=True), F.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), 2),
    ), image, volume)
    yield program("resampling", lambda s, x, v: (
        F.interpolate(x, (9, 4)), F.interpolate(x, scale_factor=1.7), F.interpolate(x, (9, 4), mode="nearest-exact"),
        F.interpolate(x, scale_factor=2, mode="bilinear"), F.interpolate(x, (5, 8), mode="bilinear", align_corners=True),
        F.interpolate(x, scale_factor=0.7, mode="bilinear"), F.interpolate(x, (8, 5), mode="bicubic"),
        F.interpolate(s, 10, mode="linear"), F.interpolate(v, (3, 6, 4), mode="trilinear"),
    ), line, image[:, :2].clone(), volume)
    yield program("rare_resampling", lambda x, g, t: (
        F.interpolate(x, (3, 4), mode="bilinear", antialias=True), F.interpolate(x, (3, 8), mode="bicubic", antialias=True),
        F.grid_sample(x, g, align_corners=False), F.grid_sample(x, g, "nearest", "border", True),
        F.grid_sample(x, g, "bicubic", "reflection", False), F.affine_grid(t, [1, 1, 3, 4], False),
    ), image, randn(1, 3, 3, 2), randn(1, 2, 3))
    yield layers("norms",
        (nn.LayerNorm([4, 7], eps=1e-3), line), (nn.LayerNorm(7, elementwise_affine=False), line),
        (nn.RMSNorm(7), line * 1e-3), (nn.GroupNorm(2, 4), image), (nn.BatchNorm2d(4), image), (nn.BatchNorm1d(4), line),
        (nn.BatchNorm2d(4, track_running_stats=False), image), (nn.InstanceNorm2d(4, affine=True), image),
        (nn.InstanceNorm1d(4), line), (nn.InstanceNorm2d(4, track_running_stats=True), image),
        (nn.LocalResponseNorm(3), image), (nn.utils.parametrizations.weight_norm(nn.Linear(7, 2)), line))
    yield program("attention", lambda q, k, v, bias: (
        attend(q, k, v, enable_gqa=True), attend(q, q, q, is_causal=True, scale=0.7), attend(k, k, v, attn_mask=bias),
        attend(k, k, v, attn_mask=torch.ones(5, 5).tril(-1).bool()),
    ), randn(1, 4, 3, 4), randn(1, 2, 5, 4), randn(1, 2, 5, 4), randn(5, 5))
    sequence = randn(2, 3, 4)
    yield layers("transformer_layer", (nn.TransformerEncoderLayer(4, 2, 8, activation="gelu", batch_first=True), sequence))
    yield layers("recurrent",
        (nn.LSTM(4, 3, 2, batch_first=True, bidirectional=True), sequence), (nn.LSTM(4, 3, proj_size=2), sequence),
        (nn.GRU(4, 3, bidirectional=True), sequence), (nn.RNN(4, 3, bias=False), sequence),
        (nn.RNN(4, 3, nonlinearity="relu"), sequence))
    yield program("recurrent_cells", lambda m, x, h: (m.lstm(x, (h, h * 2)), m.gru(x, h), m.rnn(x, h)),
        randn(2, 4), randn(2, 3), lstm=nn.LSTMCell(4, 3), gru=nn.GRUCell(4, 3), rnn=nn.RNNCell(4, 3))
    yield program("circle_custom", lambda m, x: (
        custom.rms_norm(x, m.vector, 1e-3), custom.conv2d(x, m.filters, None, [2, 1], [1, 1]),
        custom.depthwise_conv2d(x, m.filters[:1], m.vector, groups=4), custom.transpose_conv(x, m.filters, None, [2, 2]),
        custom.maxpool2d(x, [2, 2]), custom.avgpool2d(x, [3, 3], [2, 2], [1, 1]), custom.prelu(x, m.vector),
        custom.instance_norm(x, m.vector, m.vector), custom.resize_bilinear(x, [5, 7], False, True),
    ), randn(1, 4, 5, 4), vector=randn(4), filters=randn(2, 3, 3, 4))
# fmt: on
