"""Programs of gradients, linear algebra, special functions, statistics and object detection."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import tico  # noqa: F401  (registers torch.ops.circle_custom)
import torch
import torch.nn.functional as F
import torchvision.ops as vision
from recording import Program, program
from torch import Tensor, linalg, nn, rand, randn, special, tensor

aten, quantized = torch.ops.aten, torch.ops.quantized_decomposed
ALL = [True] * 3


def half_block(module: Any, x: Tensor) -> Tensor:
    """Language models go back and forth between half and single precision like this."""
    for layer in module.layers:
        wide = layer(F.gelu(layer(x)) * x).view(2, 3, 2, 4).float()
        x = x + (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).half().flatten(2)
    return x


def follow_counts(i: torch.Tensor, w: torch.Tensor) -> list[torch.Tensor]:
    weighted, (_, places, counts) = i.bincount(w), torch.unique(w.round(), return_inverse=True, return_counts=True)
    return [weighted * 3, weighted.sum(), weighted.argmax(), counts + 1, counts / counts.sum(), places.flip(0)]


def weighted_counts() -> Program:
    return program("weighted_counts", follow_counts, tensor([0, 2, 2]), tensor([0.5, 0.25, 1.5]))


# fmt: off
def programs() -> Iterator[Program]:
    x, image, small = randn(3, 4), randn(1, 4, 6, 5), randn(1, 4, 3, 3)
    yield program("convolution_gradients", lambda x, g, w: (
        aten.convolution_backward(g, x, w, [4], [2, 2], [1, 1], [1, 1], False, [0, 0], 2, ALL),
        aten.convolution_backward(x, g, w, None, [2, 2], [1, 1], [1, 1], True, [1, 0], 2, [True, True, False])[:2],
        aten.avg_pool2d_backward(g, x, [3], [2], [1], False, False, None), aten._adaptive_avg_pool2d_backward(g, x),
        aten.avg_pool2d_backward(g, x, [2], [], [0], True, True, 3),
        aten.max_pool2d_with_indices_backward(g, x, [3], [2], [1], [1], False, F.max_pool2d(x, 3, 2, 1, return_indices=True)[1]),
    ), image, small, randn(4, 2, 3, 3))
    yield program("norm_gradients", lambda x, g, w, i: (
        aten.native_layer_norm_backward(g, x, [4], *aten.native_layer_norm(x, [4], w, w, 1e-5)[1:], w, w, ALL),
        aten.native_group_norm_backward(g, x, *aten.native_group_norm(x, w, w, 2, 4, 4, 2, 1e-5)[1:], w, 2, 4, 4, 2, ALL),
        aten.embedding_dense_backward(g[0], i, 5, 2, True),
    ), randn(2, 4, 4), randn(2, 4, 4), randn(4), tensor([1, 2, 1, 4]))
    yield program("linear_algebra", lambda a, b: (
        linalg.inv(a), linalg.solve(a, b), linalg.solve(a, b[:, 0]), linalg.det(a), *linalg.slogdet(a), a.matrix_power(-2),
        linalg.cholesky(a @ a.mT + torch.eye(3), upper=True), linalg.solve_triangular(a, b.T, upper=False, left=False),
    ), randn(2, 3, 3) + 3 * torch.eye(3).flip(0) + torch.eye(3), x)
    yield program("special_functions", lambda x: (
        special.i0(x), special.i1e(x * 20), special.erfcx(x), special.log_ndtr(x * 3), special.ndtri(x.sigmoid()),
        special.entr(x.abs()), special.xlog1py(x, x.abs()), x.polygamma(2), (x.abs() + 2).mvlgamma(3),
        torch.kaiser_window(4) * x, torch.blackman_window(4) * x, torch.bartlett_window(4, False) * x,
    ), x)
    yield program("calculus", lambda y, t: (
        torch.trapezoid(y, t), torch.cumulative_trapezoid(y, dx=0.3, dim=0), torch.gradient(y),
        torch.gradient(y, spacing=[t], dim=1, edge_order=2), torch.vander(t), torch.logspace(t[0], t[1], 3, 1.1),
    ), x, tensor([0.5, 1, 2.5, 3]))
    yield program("statistics", lambda x, i: (
        x.sqrt().nanmedian(1)[0], *i.mode(),
        torch.searchsorted(x[0], x), torch.searchsorted(x, x + 0.1, sorter=x.argsort()), torch.gcd(i, i.flip(0) * 3),
        quantized.choose_qparams.tensor(x, -128, 127, 1e-5, torch.int8)[1],
    ), x, tensor([6, 4, 9, 4, 6]))
    yield program("unique_values", lambda i: (torch.unique(i, True, True, True), i.unique_consecutive(return_inverse=True), i.long().bincount(i / 4)),
        tensor([3.0, 1, 1, 3, 2]))
    yield program("margin_losses", lambda a, b, s, c: (
        F.cosine_embedding_loss(a, b, s, 0.1), F.hinge_embedding_loss(a[:, 0], s), F.soft_margin_loss(a, b.sign()),
        F.margin_ranking_loss(a[:, 0], b[:, 0], s, 0.5), F.multi_margin_loss(a, c, 2, weight=b[0]),
        F.poisson_nll_loss(a, b.abs() * 2, full=True), F.triplet_margin_loss(a, b, a * b, swap=True),
    ), x, randn(3, 4), tensor([1.0, -1, -1]), tensor([2, 0, 3]))
    yield program("rare_indexing", lambda m, x, i: (
        m.table(i), x.put(i, x[0], True), x.clone().fill_diagonal_(5), x.clone().resize_(2, 2), x.new_empty(0).resize_(2).fill_(3), torch.atleast_3d(x, i),
        nn.utils.rnn.pad_sequence([x, x[1:]], padding_value=2), aten._embedding_bag(x, i, tensor([0, 3]), False, 2),
    ), x, tensor([1, 2, 1, 0]), table=nn.Embedding(4, 3, max_norm=1.0))
    corners = rand(6, 2) * 3
    boxes = torch.cat([corners, corners + rand(6, 2) * 2 + 2], 1)
    yield program("suppression", lambda b, s: (vision.nms(b, s, 0.3), vision.generalized_box_iou(b, b)), boxes, rand(6))
    yield program("regions", lambda x, b, w, o, m: (
        vision.roi_align(x, [b], 2, 0.8, 2, True), vision.roi_align(x, [b], (1, 2)),
        vision.deform_conv2d(x, o, w, stride=2, padding=(0, 1), mask=m),
    ), image, boxes, randn(2, 2, 2, 2), randn(1, 16, 3, 3), rand(1, 8, 3, 3))
    yield program("learned_grid", lambda m, x: F.grid_sample(x, m.offsets(m.queries) * 0.1, align_corners=False),
        randn(1, 2, 12, 12), offsets=nn.Linear(8, 2), queries=randn(1, 3, 3, 8) * 9)
    yield program("byte_resampling", lambda x: [
        F.interpolate(x, size, mode=mode, antialias=smooth)
        for size, mode, smooth in (((5, 11), "bilinear", False), ((3, 4), "bicubic", True), ((9, 5), "bicubic", False))
    ], torch.randint(0, 256, (1, 1, 7, 8), dtype=torch.uint8))
    yield program("microscaling", lambda x: [
        *(torch.ops.circle_custom.mx_fake_quantize(x.clone(), name, 1) for name in ("int8", "fp4", "fp6_e2m3", "fp8_e4m3", "fp8_e5m2")),
        torch.ops.circle_custom.mx_fake_quantize(x.clone(), "fp6_e3m2", 0, "none", "even"),
    ], randn(2, 35) ** 3)
    yield program("half_block", half_block, randn(2, 3, 8).half(), layers=nn.ModuleList(nn.Linear(8, 8) for _ in range(2)).half())
    # The scores lie near 200, where half precision would leave them few digits.
    yield program("half_attention", lambda q, v, seen: F.scaled_dot_product_attention(q, q.flip(2), v, seen, scale=0.5),
                  (randn(1, 1, 6, 4) / 8 + 10).half(), randn(1, 1, 6, 4).half(), torch.ones(6, 6).tril().bool())
# fmt: on
