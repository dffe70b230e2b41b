"""Quantized operators on enough elements, and on such scales, that a wrong rounding shows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from model import Case, Grid, Operand
from operands import data, ints, random

EIGHT_BITS = "q8 qu8"
EVERY_WIDTH = "q8 qu8 q16"


def grid(scale: float, zero_point: int = 0) -> Grid:
    return Grid(np.array([scale], np.float32), np.array([zero_point], np.int64))


def ramp(low: float, high: float, count: int) -> Operand:
    """From 256 elements on, it takes every 8-bit value. Its ends are a little off, so that no scale is round."""
    ends = np.array([low, high]) * random.uniform(0.8, 1.2, 2)
    return Operand(np.linspace(ends[0], ends[1], count, dtype=np.float32), "data", constant=False)


def away_from_zero(count: int) -> Operand:
    values = random.uniform(0.7, 4, count) * random.choice([-1, 1], count)
    return Operand(values.astype(np.float32), "data", constant=False)


def functions(count: int) -> Iterator[Case]:
    for label, reach in (("narrow", 1.5), ("wide", 14)):
        for op, ends in (("LOGISTIC", (0, 1)), ("TANH", (-1, 1))):
            yield Case(op, [ramp(-reach, reach, count)], label=label, types=EVERY_WIDTH, scale=ends)
        yield Case("HARD_SWISH", [ramp(-reach, reach, count)], label=label, types=EIGHT_BITS)
        yield Case("RSQRT", [ramp(reach / 50, reach, count)], label=label, types="q8 q16")
    for op, ends in (("LOGISTIC", (0, 1)), ("TANH", (-1, 1))):
        steps = replace(ramp(-8, 8, count), grid=grid(1.0005 / 4096))
        yield Case(op, [steps], label="power_of_two", types="q16", scale=ends)
    yield Case("HARD_SWISH", [ramp(-0.4, 0.7, count)], label="fine", types=EIGHT_BITS)
    yield Case("EXP", [ramp(-6, 2, count)], label="ramp", types="q8 q16")
    yield Case("ELU", [ramp(-4, 2, count)], label="ramp", types="q8")
    yield Case("RELU_0_TO_1", [ramp(-1, 2, count)], label="ramp", types=EIGHT_BITS)
    for op in ("LOG", "SQRT"):
        yield Case(op, [ramp(0.05, 9, count)], label="ramp", types="q8 q16")
    for label in ("erf", "tanh"):
        yield Case("GELU", [ramp(-4, 3, count)], "Gelu", {"approximate": label == "tanh"}, label, EIGHT_BITS)


def rows(count: int) -> Iterator[Case]:
    for label, spread, length in (("short", 1, 3), ("sharp", 9, 8), ("long", 2, 150)):
        operands: list[Operand | None] = [data(count // length, length, times=spread)]
        softmax = Case("SOFTMAX", operands, "Softmax", {"beta": 0.8}, label, EVERY_WIDTH, scale=(0, 1))
        yield softmax
        yield Case("LOG_SOFTMAX", operands, label=label, types=EIGHT_BITS, scale=(-16, 0))
        yield Case("L2_NORMALIZATION", operands, "L2Norm", label=label, types=EIGHT_BITS, scale=(-1, 1))
        # ONE's scales. Only the kernel that LiteRT ships, which is also luci's and onert's, honours the first.
        yield replace(softmax, label=f"{label}_one", types="qu8", scale=grid(1 / 255), shipped=True)
        yield replace(softmax, label=f"{label}_one", types="q16", scale=grid(1 / 32767))
    yield replace(softmax, label="wider", types=EIGHT_BITS, results=("q16",), scale=grid(2**-16, -32768))


def pairs(count: int) -> Iterator[Case]:
    # For a dividend near zero LiteRT shifts by more than 31 bits, and its result is undefined.
    yield Case("DIV", [away_from_zero(count), away_from_zero(count)], "Div", label="many", types=EVERY_WIDTH)
    for op in "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL".split():
        near: list[Operand | None] = [ramp(-0.02, 0.03, count // 6), ramp(-0.02, 0.03, count // 6)]
        types = EVERY_WIDTH if op in ("EQUAL", "NOT_EQUAL") else EIGHT_BITS  # it orders int16 whatever the scales
        yield Case(op, near, label="near", types=types, results=("bool",), onert_agrees=False)
    for op in ("ADD", "SUB"):
        halves: list[Operand | None] = [replace(data(count), grid=grid(scale)) for scale in (2**-10, 2**-11)]
        shifts = Case(op, halves, op.title(), label="power_of_two", types="q16", scale=grid(2**-10))
        yield shifts
        yield replace(shifts, options={"potScaleInt16": False}, label="power_of_two_ignored")
    spread = replace(data(count // 10, 1), grid=grid(2**-10)), replace(data(5), grid=grid(2**-12))
    yield replace(shifts, operands=[*spread], label="power_of_two_spread")
    yield Case("CONCATENATION", [data(count), data(count, times=3)], "Concatenation", label="many", types="qu8")


def others(count: int) -> Iterator[Case]:
    yield Case("REDUCE_PROD", [data(count // 6, 3), ints([1])], "Reducer", label="triples", types="q8 q16")
    image: list[Operand | None] = [data(1, 3, 7, count // 150), ints([7, 11])]
    for label, options in (("plain", {}), ("corners", {"alignCorners": True}), ("centres", {"halfPixelCenters": True})):
        yield Case("RESIZE_BILINEAR", image, "ResizeBilinear", options, label, EVERY_WIDTH, scale="same")


def ties(count: int) -> Iterator[Case]:
    """The ratio of the scales is 3/4 in float32 and a little less in float64, so every fourth result tells which."""
    trials = np.linspace(0.04, 0.05, 100, dtype=np.float32)
    out = next(s for s in trials if s * 0.75 / s == 0.75 and float(s * 0.75) / float(s) < 0.75 - 2e-8)
    x, above = (replace(ramp(low, 3, count // 5), grid=grid(out * 0.75)) for low in (-3, 1))
    ones = Operand(np.ones(count // 5, np.float32), "data", grid=grid(1))
    for op in ("ABS", "RELU", "RELU6", "QUANTIZE"):
        yield Case(op, [x], label="ties", types="q8 q16", scale=grid(out))
    yield Case("LEAKY_RELU", [x], "LeakyRelu", {"alpha": -1.0}, "ties", "q8 q16", scale=grid(out))
    yield Case("MUL", [x, ones], "Mul", label="ties", types="q8 q16", scale=grid(out))
    yield Case("DIV", [above, ones], "Div", label="ties", types="q8 q16", scale=grid(out))
    yield Case("PRELU", [x, replace(ones, array=-ones.array)], label="ties", types="q8", scale=grid(out))
    # Here it is the product of two scales that float32 rounds.
    for kind, zero in (("q8", 0), ("qu8", 128)):
        image = replace(x, array=x.array.reshape(1, 1, -1, 1), grid=grid(out, zero))
        weight = Operand(np.full((1, 1, 1, 1), 0.75, np.float32), "data", grid=grid(0.75, zero))
        bias, moves = Operand(np.zeros(1, np.float32), "bias"), {"strideH": 1, "strideW": 1}
        base = Case("CONV_2D", [image, weight, bias], "Conv2D", moves, "ties", kind, scale=grid(out, zero))
        yield base
        yield replace(base, op="DEPTHWISE_CONV_2D", table="DepthwiseConv2D", options=moves | {"depthMultiplier": 1})
        sizes = ints(image.array.shape)
        yield replace(base, op="TRANSPOSE_CONV", table="TransposeConv", operands=[sizes, weight, image, bias])
        yield replace(base, op="BATCH_MATMUL", table="BatchMatMul", operands=[image, weight], options={})


def other_grids(count: int) -> Iterator[Case]:
    """Results on the grid of their own range, which most kernels of these operators refuse."""
    operands: list[Operand | None] = [data(count // 30, 6)]
    for op in ("LOGISTIC", "TANH", "LOG_SOFTMAX"):
        yield Case(op, operands, label="other_grid", types=EVERY_WIDTH)
    yield Case("SOFTMAX", operands, "Softmax", {"beta": 1.0}, "other_grid", EVERY_WIDTH, shipped=True)
    yield Case("L2_NORMALIZATION", operands, "L2Norm", label="other_grid", types="q8")


def integer_arithmetic(count: int = 300) -> Iterator[Case]:
    for family in (functions, rows, pairs, others, other_grids, ties):
        yield from family(count)
