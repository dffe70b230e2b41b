"""Programs on values that ordinary inputs never have: huge integers, NaN, poles, and shared storage."""

from __future__ import annotations

from collections.abc import Iterator
from math import inf, nan

import torch
import torch.nn.functional as F
from recording import Program, program
from torch import Tensor, nn, randn, tensor

aten = torch.ops.aten


def integer_work(x: Tensor, y: Tensor, rows: Tensor) -> list[Tensor]:
    moved = [x.flip(1), x.t(), x[rows], F.pad(x, (1, 0), value=-7), x.repeat(1, 2), torch.stack([x, y]), *x.split(2, 1)]
    divided = [x // 1000, x // y, x % y, torch.div(x, y, rounding_mode="trunc")]
    reduced = [x.sum(1, dtype=x.dtype), x.cumsum(1, dtype=x.dtype), x.prod(0, dtype=x.dtype), x.amax(1), x.amin(0)]
    return [*moved, *divided, *reduced, x.argmax(1), x.argmin(1), *x.sort(stable=True), x @ y.t()]


def large_integers(name: str, dtype: torch.dtype) -> Program:
    """Neighbours that float32 cannot tell apart, the type's two ends, and divisors of each sign and size."""
    low, high = torch.iinfo(dtype).min, torch.iinfo(dtype).max
    x = [[high - 1, high, low + 1, low, 0], [high // 3, high // 3 + 1, -(2**24) - 1, 20_000_001, -7]]
    x += [[high // 5000 * 1000, high // 5000 * 1000 - 1, -(high // 7), high, low]]
    y = [[1, -1, 3, low, 5], [-3, high // 3, 2**24, -20_000_001, 7], [1000, -1000, high, high - 1, high]]
    return program(name, integer_work, tensor(x, dtype=dtype), tensor(y, dtype=dtype), tensor([2, 0]))


class Windows(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Buffer(torch.arange(20.0)[4:16])

    def forward(self, x: Tensor) -> list[Tensor]:
        part = (x * 2)[3:]
        windows = [self.table.as_strided((3,), (2,), 6), part.as_strided((3,), (1,), 4), part.as_strided((3,), (2,))]
        return [x[:3] + window for window in windows]


def unlisted_views(x: Tensor) -> list[Tensor]:
    """Each of these returns its operand's memory although its schema does not say so, as the write shows."""
    y = x + 1
    views = [torch.atleast_1d(y), torch.atleast_2d(y), torch.atleast_3d(y), y.type_as(x), aten._unsafe_view(y, [-1])]
    views += [y.unsafe_chunk(2)[0], y.unsafe_split(1)[1], y.unsafe_split_with_sizes([1, 1])[0]]
    views += [drop(y, 0.5, False) for drop in (aten.alpha_dropout, aten.feature_alpha_dropout, aten.feature_dropout)]
    y.mul_(2)
    return [view + 0.5 for view in views]


def running_statistics(m: nn.Module, x: Tensor) -> list[Tensor]:
    """These write their statistics although their schemas do not say so."""
    first = aten.batch_norm(x, None, None, m.mean, m.variance, True, 0.1, 1e-5, False)
    second = aten.native_batch_norm(x * 2, None, None, m.mean, m.variance, True, 0.1, 1e-5)[0]
    return [first, second, m.mean + m.variance]


# fmt: off
def programs() -> Iterator[Program]:
    yield large_integers("large_int64", torch.int64)
    yield large_integers("large_int32", torch.int32)
    odd = tensor([[1, nan, 3, nan], [inf, 2, nan, -inf], [inf, inf, inf, inf], [-inf, 2, inf, -inf]])
    yield program("positions_of_nan", lambda x: (
        x.argmax(1), x.argmin(1), x.argmin(), x.max(0)[1], x.min(1, True)[1], x.cummax(1)[1], x.cummin(0)[1],
        F.max_pool1d(x, 4, return_indices=True)[1],
    ), odd)
    yield program("near_poles", lambda x: [each.polygamma(n) for each in x.unbind() for n in (2, 3)],
                  tensor([-1e-6, -1e-3, 1e-6, -2.001, -1.999]))
    yield Program("storage_offsets", Windows(), (randn(10),))
    yield program("unlisted_views", unlisted_views, randn(2, 3))
    yield program("running_statistics", running_statistics, randn(4, 3), mean=randn(3), variance=torch.rand(3))
    yield program("passed_through", lambda x, v: (
        torch.atleast_1d(x, v), torch.atleast_2d(x, v), aten.meshgrid([v]), torch.cartesian_prod(v),
        x.sum_to_size(2, 3),
    ), randn(2, 3), randn(3))
    yield program("rare_narrowing", lambda x, w, m: (
        aten._convolution(x, w, None, [1], [0], [1], False, [0], 1, False, False, False, False),
        aten.convolution(x, w, None, [1], [0], [1], False, [0], 1), F.conv1d(x, w, padding="same"),
        F.conv3d(x[..., None, None], w[..., None, None], padding="same"), torch.linalg.matmul(m, m),
        torch.rnn_relu_cell(m, m + 1, m, m.t()),
    ), randn(1, 2, 5), randn(3, 2, 3), randn(3, 3))
