"""Elementwise operators, reductions, products and windows."""

from __future__ import annotations

from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as tfl
from case import ANY, NUMBERS, Case, makes
from files import BOOL, FLOAT, INT32, INT64, Kind

REALS = "f32 f32 q8 qu8 q16"
# The scale of the result at 8 bits, and its zero point counted from the type's lowest integer.
PRESCRIBED = {
    "LOGISTIC": (1 / 256, 0),
    "SOFTMAX": (1 / 256, 0),
    "TANH": (1 / 128, 128),
    "L2_NORMALIZATION": (1 / 128, 128),
    "LOG_SOFTMAX": (1 / 16, 255),
}


def result_kind(c: Case, kind: Kind) -> Kind:
    if kind.scale is None or c.op not in PRESCRIBED or c.size(1, 4) == 1:
        return c.regridded(kind)
    scale, zero = PRESCRIBED[c.op]
    return Kind("int16", 2**-15) if kind.dtype == "int16" else Kind(kind.dtype, scale, np.iinfo(kind.dtype).min + zero)


@makes("ABS NEG EXP LOG SIN COS SQUARE SQRT RSQRT FLOOR CEIL ROUND SIGN RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1 ELU")
@makes("LEAKY_RELU GELU HARD_SWISH LOGISTIC TANH SOFTMAX LOG_SOFTMAX L2_NORMALIZATION ZEROS_LIKE")
def unary(c: Case) -> None:
    kind = c.kind(REALS + " i32")
    options = {
        "LEAKY_RELU": tfl.LeakyReluOptionsT(c.random.uniform(0.01, 0.9)),
        "GELU": tfl.GeluOptionsT(c.flag()),
        "SOFTMAX": tfl.SoftmaxOptionsT(c.pick(1.0, 0.5)),
        "L2_NORMALIZATION": tfl.L2NormOptionsT(),
    }
    c.steps = 8 if c.op == "GELU" and kind.dtype == "int16" else 0  # through float, as on ONE's runtimes
    c.emit(
        [c.data(kind, c.shape(), 0.1 if c.op in ("LOG", "SQRT", "RSQRT") else -3)],
        result_kind(c, kind),
        options.get(c.op),
    )


def broadcast_pair(c: Case) -> tuple[list[int], list[int]]:
    shape = c.shape(0, 5)
    other = [c.pick(size, size, 1) for size in shape[c.size(0, len(shape)) * c.flag() :]]
    return (shape, other) if c.flag() else (other, shape)


@makes("ADD SUB MUL DIV FLOOR_DIV FLOOR_MOD POW MAXIMUM MINIMUM SQUARED_DIFFERENCE PRELU ATAN2")
def binary(c: Case) -> None:
    kind, (left, right) = c.kind(NUMBERS + " i16"), broadcast_pair(c)
    regrid = (lambda same: same) if c.op in ("MAXIMUM", "MINIMUM") else c.regridded
    table = getattr(tfl, f"{c.op.title()}OptionsT") if c.op in ("ADD", "SUB", "MUL", "DIV") else None
    is_positive = c.op in ("DIV", "FLOOR_DIV", "FLOOR_MOD", "POW")
    operands = [
        c.data(kind, left, 0.5 if c.op == "POW" else -3),
        c.data(regrid(kind), right, 0.5 if is_positive else -3),
    ]
    c.steps = int(kind.dtype == "int16" and c.op == "MUL")  # LiteRT's releases round it differently
    c.emit(operands, regrid(kind), table and table(c.activation()))


@makes("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL LOGICAL_AND LOGICAL_OR")
def comparison(c: Case) -> None:
    kind = BOOL if c.op.startswith("LOGICAL") else c.kind(ANY)
    c.emit([c.data(kind, shape) for shape in broadcast_pair(c)], BOOL)


@makes("BITWISE_XOR RIGHT_SHIFT")
def bitwise(c: Case) -> None:
    kind, (left, right) = c.kind("i8 u8 i16 i32 i64"), broadcast_pair(c)
    c.emit([c.data(kind, left, -100, 100), c.data(kind, right, 0, 6)], kind)


@makes("STABLEHLO_ADD STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_MINIMUM STABLEHLO_AND STABLEHLO_SHIFT_LEFT ADD_N")
def same_shapes(c: Case) -> None:
    kind, shape = c.kind("f32 f32 i8 i16 i32 i64 u8"), c.shape()
    c.emit([c.data(kind, shape, -9, 9), c.data(kind, shape, 0, 4)], kind)


@makes("LOGICAL_NOT")
def logical_not(c: Case) -> None:
    c.emit([c.data(BOOL, c.shape(0))], BOOL)


@makes("SELECT SELECT_V2")
def select(c: Case) -> None:
    kind, (left, right) = c.kind(ANY), broadcast_pair(c)
    operands = [c.data(BOOL, left), c.data(kind, left if c.op == "SELECT" else right), c.data(kind, left)]
    c.add(c.op, operands, [c.output(kind, left if c.op == "SELECT" else np.broadcast_shapes(left, right))])


@makes("CAST")
def cast(c: Case) -> None:
    words = "f32 f16 bool u8 i8 i16 i32 i64"
    c.emit([c.data(c.kind(words), c.shape(), 0, 9)], c.kind(words))


@makes("BITCAST")
def bitcast(c: Case) -> None:
    source, target = c.kind("u8 i16 i32 i64"), c.kind("u8 i8 i16 i32 i64")
    parts = np.dtype(target.dtype).itemsize // np.dtype(source.dtype).itemsize
    c.emit([c.data(source, c.shape() + [parts] * (parts > 1), -99, 99)], target)


@makes("QUANTIZE DEQUANTIZE")
def quantize(c: Case) -> None:
    rises = c.op == "QUANTIZE"
    c.emit([c.data(c.kind(REALS if rises else "q8 qu8 q16 f16"), c.shape())], c.kind("q8 qu8 q16") if rises else FLOAT)


@makes("FAKE_QUANT")
def fake_quant(c: Case) -> None:
    options = tfl.FakeQuantOptionsT(-c.random.uniform(0, 2), c.random.uniform(1, 2), c.size(2, 8), False)
    c.emit([c.data(FLOAT, c.shape())], FLOAT, options)


@makes("BUCKETIZE")
def bucketize(c: Case) -> None:
    options = tfl.BucketizeOptionsT(np.sort(c.values(INT32, [c.size()])).astype(np.float32))
    c.emit([c.data(c.kind("f32 i32 i64"), c.shape())], INT32, options)


@makes("MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_ANY REDUCE_ALL")
def reduction(c: Case) -> None:
    kind, shape = BOOL if c.op.startswith("REDUCE_A") else c.kind(), c.shape()
    axes = c.random.choice(len(shape), c.size(1, len(shape)), replace=False) - len(shape) * c.flag()
    result = kind if c.op.startswith("REDUCE_M") else c.regridded(kind)
    c.emit([c.data(kind, shape, -1.5, 1.5), c.ints(axes)], result, tfl.ReducerOptionsT(c.flag()))


@makes("ARG_MAX ARG_MIN CUMSUM TOPK_V2")
def along_an_axis(c: Case) -> None:
    kind, shape, index = c.kind(ANY), c.shape(), c.pick(INT32, INT64)
    x, axis = c.data(kind, shape), c.size(-len(shape), len(shape) - 1)
    if c.op == "CUMSUM":
        c.emit([x, c.ints(axis)], kind, tfl.CumsumOptionsT(c.flag(), c.flag()))
    elif c.op == "TOPK_V2":
        c.emit([x, c.ints(c.size(1, shape[-1]))], [kind, INT32])
    else:
        table = tfl.ArgMaxOptionsT if c.op == "ARG_MAX" else tfl.ArgMinOptionsT
        c.emit([x, c.ints(axis)], index, table(getattr(tfl.TensorType, index.dtype.upper())))


@makes("LOCAL_RESPONSE_NORMALIZATION")
def response_norm(c: Case) -> None:
    options = tfl.LocalResponseNormalizationOptionsT(c.size(0, 3), *c.random.uniform(0.3, 1.5, 3))
    c.emit([c.data(FLOAT, c.shape(4, 4))], FLOAT, options)


def weights_and_bias(c: Case, kind: Kind, shape: list[int], axis: int) -> list[int]:
    """Float data gets int8 weights at times. LiteRT then rounds the data too, and Circlet does not."""
    if kind.scale is None and c.size(1, 3) > 1:
        return [c.fixed(FLOAT, shape), c.fixed(FLOAT, [shape[axis]])]
    scales = c.random.uniform(0.006, 0.01, shape[axis] if c.flag() or c.op == "DEPTHWISE_CONV_2D" else 1)
    weights = Kind("uint8", scales[0], 120) if kind.dtype == "uint8" else Kind("int8", scales, 0, axis)
    if kind.scale is None:
        c.share = 0.05
        return [c.fixed(weights, shape), c.fixed(FLOAT, [shape[axis]])]
    bias = Kind("int64" if kind.dtype == "int16" else "int32", np.float32(kind.scale) * np.float32(weights.scale))
    return [c.fixed(weights, shape), c.fixed(bias, [shape[axis]])]


@makes("FULLY_CONNECTED")
def fully_connected(c: Case) -> None:
    kind, shape = c.kind(REALS), [*c.shape(1, 3), c.size(1, 20)]
    weights, bias = weights_and_bias(c, kind, [c.size(1, 9), shape[-1]], 0)
    options = tfl.FullyConnectedOptionsT(c.activation(), 0, c.flag(), c.flag())
    c.emit([c.data(kind, shape), weights, c.pick(bias, bias, -1)], c.regridded(kind, 12), options)


@makes("BATCH_MATMUL")
def batch_matmul(c: Case) -> None:
    kind, batch, (rows, depth, columns) = c.kind("f32 q8 q16"), c.shape(0, 3), c.shape(3, 3)
    options = tfl.BatchMatMulOptionsT(c.flag(), c.flag())
    left = batch + ([depth, rows] if options.adjX else [rows, depth])
    right = [c.pick(size, 1) for size in batch] + ([columns, depth] if options.adjY else [depth, columns])
    c.emit([c.data(kind, left), c.data(c.regridded(kind), right)], c.regridded(kind, 16), options)


def image(c: Case, kind: Kind, channels: int, axes: int = 2) -> int:
    return c.data(kind, [c.size(1, 2), *(c.size(5, 8) for _ in range(axes)), channels])


def window(c: Case) -> list[int]:
    """Padding, and the two strides."""
    return [c.size(0, 1), c.size(1, 3), c.size(1, 3)]


@makes("CONV_2D DEPTHWISE_CONV_2D")
def convolution(c: Case) -> None:
    kind, channels, times, taps = c.kind(REALS), c.size(), c.size(1, 2), [c.size(1, 3), c.size(1, 3)]
    rest = [c.activation(), c.size(1, 2), c.size(1, 2)]
    options: Any = tfl.Conv2DOptionsT(*window(c), *rest)
    if c.op == "CONV_2D":
        operands = [
            image(c, kind, channels * times),
            *weights_and_bias(c, kind, [times * c.size(), *taps, channels], 0),
        ]
    else:
        operands = [image(c, kind, channels), *weights_and_bias(c, kind, [1, *taps, channels * times], 3)]
        options = tfl.DepthwiseConv2DOptionsT(*window(c), times, *rest)
    c.emit(operands, c.regridded(kind, 12), options)


def positions(size: int, taps: int, stride: int, padding: int) -> int:
    return (size - (taps if padding == tfl.Padding.VALID else 1)) // stride + 1


@makes("TRANSPOSE_CONV Convolution2DTransposeBias")
def transposed_convolution(c: Case) -> None:
    is_builtin, (padding, across, down) = c.op == "TRANSPOSE_CONV", window(c)
    kind, taps, channels = c.kind(REALS) if is_builtin else FLOAT, [c.size(3, 4), c.size(3, 4)], c.size()
    shape = [1, c.size(5, 9), c.size(5, 9), c.size()]
    x = c.data(
        kind, [1, positions(shape[1], taps[0], down, padding), positions(shape[2], taps[1], across, padding), channels]
    )
    if is_builtin:
        weights, bias = weights_and_bias(c, kind, [shape[3], *taps, channels], 0)
        options = tfl.TransposeConvOptionsT(padding, across, down, c.activation())
        c.emit([c.ints(shape), weights, x, bias][: c.size(3, 4)], c.regridded(kind, 12), options)
    else:
        c.needs_xnnpack = True
        operands = [x, c.fixed(FLOAT, [shape[3], *taps, channels]), c.fixed(FLOAT, shape[3:])]
        c.add(c.op, operands, [c.output(FLOAT, shape)], np.array([padding + 1, across, down], np.int32).tobytes())


@makes("CONV_3D CONV_3D_TRANSPOSE")
def convolution_3d(c: Case) -> None:
    padding, stride, taps, channels, outputs = (
        c.size(0, 1),
        c.size(1, 2),
        [c.size(2, 3) for _ in range(3)],
        c.size(),
        c.size(),
    )
    options = tfl.Conv3DOptionsT(padding, stride, stride, stride, c.activation())
    if c.op == "CONV_3D":
        c.emit(
            [image(c, FLOAT, channels, 3), c.fixed(FLOAT, [*taps, channels, outputs]), c.fixed(FLOAT, [outputs])],
            FLOAT,
            options,
        )
        return
    sizes = [c.size(3, 5) for _ in taps]
    x = c.data(
        FLOAT, [1, *(positions(size, tap, stride, padding) for size, tap in zip(sizes, taps, strict=True)), channels]
    )
    c.emit([c.ints([1, *sizes, outputs]), c.fixed(FLOAT, [*taps, outputs, channels]), x], FLOAT, options)


@makes("AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D")
def pool(c: Case) -> None:
    kind = c.kind(REALS)
    c.emit([image(c, kind, c.size())], kind, tfl.Pool2DOptionsT(*window(c), c.size(), c.size(), c.activation()))


@makes("MaxPoolingWithArgmax2D MaxUnpooling2D")
def pool_and_unpool(c: Case) -> None:
    """Runtimes number the taps as they like, so the indices stay inside."""
    across, down, small = c.size(2, 3), c.size(2, 3), [1, c.size(), c.size(), c.size()]
    large = [1, small[1] * down, small[2] * across, small[3]]
    options = np.array([2, across, down, across, down, 0, 0, 0, 0, 0], np.int32).tobytes()
    pooled = [c.tensor(FLOAT, small), c.tensor(FLOAT, small)]
    c.add("MaxPoolingWithArgmax2D", [c.data(FLOAT, large)], pooled, options)
    c.add("MaxUnpooling2D", pooled, [c.output(FLOAT, large)], options)
    c.needs_xnnpack = True


@makes("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR")
def resize(c: Case) -> None:
    kind, (corners, centres) = c.kind(REALS), c.pick((False, False), (True, False), (False, True))
    table = tfl.ResizeBilinearOptionsT if c.op == "RESIZE_BILINEAR" else tfl.ResizeNearestNeighborOptionsT
    c.emit([image(c, kind, c.size()), c.ints([c.size(1, 12), c.size(1, 12)])], kind, table(corners, centres))
