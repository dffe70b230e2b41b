"""Programs of elementwise operators, type promotion and quantization."""

from __future__ import annotations

from collections.abc import Iterator

import torch
import torch.ao.quantization.fx._decomposed  # registers torch.ops.quantized_decomposed
import torch.nn.functional as F
from recording import Program, program
from torch import Tensor, randint, randn, tensor

INF, NAN = float("inf"), float("nan")


def quantize_pairs(x: Tensor, scales: Tensor, zeros: Tensor) -> list[Tensor]:
    ops = torch.ops.quantized_decomposed
    whole, by_row = (
        (0.03, -5, -128, 127, torch.int8),
        (scales, zeros, 0, 0, 255, torch.uint8),
    )
    levels = ops.quantize_per_tensor(x, *whole)
    rows = ops.dequantize_per_channel(ops.quantize_per_channel(x, *by_row), *by_row)
    return [levels, ops.dequantize_per_tensor(levels, *whole), rows]


# fmt: off
def programs() -> Iterator[Program]:
    x, y, positive, unit = randn(3, 4) * 3, randn(4), torch.rand(3, 4) * 4 + 0.25, torch.rand(3, 4) * 1.8 - 0.9
    i, j = randint(-9, 9, (3, 4)), tensor([-4, 3, 1, -2])
    a, b = torch.rand(3, 4) > 0.5, tensor([True, False, True, False])
    ties = tensor([-2.5, -1.5, -0.5, -0.0, 0.0, 0.1, 0.5, 1.5, 2.5, 3.3])
    special = tensor([NAN, INF, -INF, 0.0, -1.5, 2.0])

    yield program("exponentials", lambda x, p, i: (
        x.exp(), x.expm1(), x.exp2(), p.log(), p.log1p(), p.log2(), p.log10(), p.sqrt(), p.rsqrt(), p.reciprocal(),
        x.sigmoid(), x.tanh(), x.erf(), x.square(), i.exp(), x.abs(), -x, i.abs(), -i,
    ), x, positive, i)
    yield program("trigonometry", lambda x, u, p: (
        x.sin(), x.cos(), u.tan(), u.asin(), u.acos(), x.atan(), x.sinh(), x.cosh(), x.asinh(), (p + 1).acosh(),
        u.atanh(), x.atan2(u), x.deg2rad(), x.rad2deg(),
    ), x, unit, positive)
    yield program("rare_functions", lambda x, u, p: (
        x.erfc(), u.erfinv(), p.lgamma(), x.digamma(), x.sinc(), u.logit(0.2), torch.special.ndtr(x), x.hypot(p),
        x.copysign(u), x.logaddexp(p), x.logaddexp2(p), x.xlogy(p), x.ldexp(u), p.float_power(2), x.signbit(),
        x.round(decimals=1), x.heaviside(p), torch.isclose(x, x + u, atol=0.5),
    ), x, unit, positive)
    yield program("steps", lambda t, i: (
        t.floor(), t.ceil(), t.round(), t.trunc(), t.sign(), t.frac(), i.sign(), i.floor(),
        t.int(), t.bool(), i.float(), (i * 40).to(torch.int8), (i * 40).to(torch.uint8),
    ), ties, i)
    yield program("not_finite", lambda s: (
        s.isnan(), s.isinf(), s.isfinite(), s.isposinf(), s.isneginf(), s.nan_to_num(), s.nan_to_num(1.0, 2.0, -3.0),
    ), special)
    yield program("rare_nan_ordering", lambda s: (
        s.relu(), s.clamp(-1, 1), s.maximum(s.flip(0)), s.fmax(s.flip(0)), s.fmin(s.flip(0)), s.max(), s.argmin(),
        s.sort()[1], s.median(), s[3:].nansum(), torch.cat([s[:1], s[3:]]).nanmean(),
    ), special)
    yield program("activations", lambda x, w: (
        x.relu(), F.relu6(x * 2), F.gelu(x), F.gelu(x, approximate="tanh"), F.silu(x), F.mish(x), F.elu(x, 0.3),
        F.celu(x, 0.7), F.selu(x), F.leaky_relu(x, 0.2), F.hardtanh(x, -0.5, 2), F.hardswish(x), F.hardsigmoid(x),
        F.softplus(x, 2, 5), F.logsigmoid(x), F.hardshrink(x, 1), F.softshrink(x, 1), F.threshold(x, 0.5, -7),
        F.glu(x), F.prelu(x, w), F.rrelu(x), F.softsign(x),
    ), x, y)
    yield program("arithmetic", lambda x, y, p: (
        x + y, x - y, x * y, x / p, 1 - x, 2 / p, torch.add(x, y, alpha=0.5), torch.sub(x, 2, alpha=3),
        torch.rsub(x, y, alpha=2), x**2, x**3, p**-0.5, p**1.7, 2**x, p**y, torch.addcmul(x, y, p, value=0.3),
        torch.addcdiv(x, y, p, value=-2), x.lerp(p, 0.3), x.lerp(p, y), x.maximum(y), x.minimum(y),
        x.clamp(min=0), x.clamp(1, -1), x.clamp(y, p), x.clamp_max(0.5),
    ), x, y, positive)
    yield program("division", lambda x, p, i, j: (
        i / j, i // j, i % j, i.fmod(j), i.div(j, rounding_mode="trunc"), i // -3, x // p, x % -p, x.fmod(p),
        x.div(p, rounding_mode="trunc"), x.div(0.7, rounding_mode="floor"), i**2,
    ), x, positive, i, j)
    yield program("promotion", lambda x, i, k, a, big: (
        i * 0.5, i + x, k + i, k + 1, k * i.sum(), x * i.sum(), k + x.sum(), a + a, a * 2, a * x, i.clamp(-0.5, 2.5),
        torch.where(a, i, 0.5), torch.where(a, 1, 2), torch.cat([i, x]), big + 1, k.to(torch.uint8) + k.to(torch.int8),
    ), x, i, i.int(), a, tensor([2**53, -(2**31) - 1]))
    yield program("comparisons", lambda t, i, j: (
        t == 0.1, t != 0, t < 0.5, t <= 0.5, t > 0.5, t >= 0.5, i > -0.5, i >= j, i == j, t[:4] < j,
        torch.where(t > 0, t, -2.0), t.masked_fill(t < 0, -INF),
    ), ties, i, j)
    yield program("logic", lambda a, b, i: (
        a & b, a | b, a ^ b, ~a, a.logical_and(i), a.logical_or(b), a.logical_xor(b), i.logical_not(),
    ), a, b, i)
    yield program("bits", lambda i, j: (i & j, i | 5, i ^ j, ~i, i << 2, i >> 1), i, j)
    yield program("half_precision", lambda h, x: (
        h * 0.1, (h + h).float(), h.softmax(-1), h @ h.t(), h + x, h.sum(1), x.half().float() - x,
        x.bfloat16().float() - x,
    ), x.half(), x * 30)
    yield program("double_precision", lambda d, x: (
        d * 0.1, d.exp(), d + x, d @ d.t(), d.mean(1), F.layer_norm(d, (4,)), x + d.sum(), d.float(),
    ), x.double() / 3, x)
    scales, zeros = tensor([0.05, 0.02, 0.1]), tensor([100, 128, 3])
    yield program("fake_quantize", lambda m, x: (
        torch.fake_quantize_per_tensor_affine(x, 0.03, 100, 0, 255),
        torch.fake_quantize_per_channel_affine(x, m.scales, m.zeros, 0, 0, 255),
    ), x, scales=scales, zeros=zeros.int())
    yield program("quantize_pairs", lambda m, x: quantize_pairs(x, m.scales, m.zeros), x, scales=scales, zeros=zeros)
# fmt: on
