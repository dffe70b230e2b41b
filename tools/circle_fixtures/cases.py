"""The operators, options and shapes that are recorded. Each is tried on every type in `types`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from model import Case, Grid, Operand, grid_for, on_grid

random = np.random.default_rng(0)
REAL = "f32 q8 qu8 q16"
MOST = REAL + " f16 f64 i32 i64"
ALL = MOST + " bool i8 u8 i16"
SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6, TANH = 1, 2, 3, 4
INT32, INT64 = 2, 4


def normal(*shape: int) -> np.ndarray:
    return np.asarray(random.standard_normal(shape), np.float32)


def data(*shape: int, times: float = 1) -> Operand:
    return Operand(np.asarray(normal(*shape) * times), "data", constant=False)


def positive(*shape: int) -> Operand:
    return Operand(np.abs(normal(*shape)) + np.float32(0.3), "data", constant=False)


def listed(*values: float) -> Operand:
    return Operand(np.array(values, np.float32), "data", constant=False)


def scalar(value: float) -> Operand:
    return Operand(np.array(value, np.float32), "data")


def weights(*shape: int, axis: int | None = 0) -> Operand:
    return Operand(normal(*shape) * np.float32(0.4), "weights", axis=axis)


def bias(size: int) -> Operand:
    return Operand(normal(size), "bias")


def ints(values: Any, dtype: str = "int32") -> Operand:
    return Operand(np.array(values, dtype))


def mask(*shape: int) -> Operand:
    return Operand(normal(*shape) > 0, constant=False)


def moves(
    op: str,
    operands: list[Operand | None],
    table: str = "",
    label: str = "",
    **options: Any,
) -> Case:
    """The case without a label is tried on all types."""
    return Case(
        op, operands, table, options, label, "f32" if label else ALL, scale="same"
    )


def unary() -> Iterator[Case]:
    for op in "ABS NEG SQUARE SIGN RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 EXP SIN COS ELU HARD_SWISH ZEROS_LIKE".split():
        types = (
            "f32 f16 f64 i32 i64" if op == "NEG" else MOST
        )  # LiteRT negates stored integers, whatever their scale
        yield Case(op, [data(3, 20, times=1 if op == "EXP" else 3)], types=types)
    for op in "LOG SQRT RSQRT".split():
        yield Case(op, [positive(3, 20)], types=MOST)
    for op in "FLOOR CEIL ROUND".split():
        yield Case(
            op,
            [listed(-2.5, -1.5, -0.5, -0.2, 0.5, 1.5, 2.5, 2.7, 3)],
            types="f32 f16 f64",
        )
    yield Case("LOGISTIC", [data(3, 20, times=3)], types=MOST, scale=(0, 1))
    yield Case("TANH", [data(3, 20, times=2)], types=MOST, scale=(-1, 1))
    yield Case("GELU", [data(3, 20, times=2)], "Gelu", types=MOST)
    yield Case("GELU", [data(3, 20, times=2)], "Gelu", {"approximate": True}, "tanh")
    yield Case("LEAKY_RELU", [data(3, 20)], "LeakyRelu", {"alpha": 0.2}, types=MOST)
    yield Case("LOGICAL_NOT", [data(7)], types="bool")
    yield Case(
        "FAKE_QUANT", [data(40)], "FakeQuant", {"min": -1.1, "max": 0.7, "numBits": 5}
    )
    for to in "float32 float16 float64 bool int8 uint8 int16 int32 int64".split():
        sources = (
            "f32 f16 f64 bool i8 u8 i16 u16 i32 u32 i64"
            if to in ("float32", "int32")
            else "f32 i32"
        )
        yield Case(
            "CAST",
            [positive(9) if to == "uint8" else data(9, times=3)],
            label=to,
            types=sources,
            results=(to,),
        )
    yield Case("DEQUANTIZE", [data(30)], types="f16 q8 qu8 q16", results=("float32",))
    for to in ("q8", "qu8", "q16"):
        yield Case(
            "QUANTIZE",
            [data(200)],
            label=to,
            types=REAL,
            results=(to,),
            scale=(-1.7, 2.2),
        )


def binary() -> Iterator[Case]:
    tables = {"ADD": "Add", "SUB": "Sub", "MUL": "Mul", "DIV": "Div"}
    comparisons = "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL".split()
    logical = ["LOGICAL_AND", "LOGICAL_OR"]
    for op in [
        *tables,
        *comparisons,
        *logical,
        *"FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM SQUARED_DIFFERENCE POW".split(),
    ]:
        make = positive if op in ("POW", "DIV") else data
        plain = "bool" if op in logical else "f32"
        base = Case(
            op,
            [make(2, 1, 3, 8), make(4, 1, 8)],
            tables.get(op, ""),
            types=plain if op in logical else MOST,
        )
        if op.startswith("FLOOR"):
            base = replace(base, types="f32 f16 f64 i8 i16 i32 i64")
        if op in comparisons:
            base = replace(
                base,
                results=("bool",),
                scale="same",
                types=MOST + " bool",
                operands=[listed(-1, 0, 1, 2), scalar(1)],
            )
        if op in ("MAXIMUM", "MINIMUM"):
            base = replace(base, scale="same", types=ALL)
        yield base
        for rank in (5, 6, 7):
            pair = [
                make(*[2, 1, 2, 1, 2, 1, 2][:rank]),
                make(*[1, 2, 1, 2, 1, 2, 1][:rank]),
            ]
            yield replace(base, operands=[*pair], label=f"broadcast{rank}", types=plain)
        yield replace(
            base,
            operands=[make(1, 2, 1, 1, 2, 1, 2), make(1, 2, 1, 1, 2, 1, 2)],
            label="rank7",
            types=plain,
        )
    for (op, table), activation in zip(
        tables.items(), (RELU6, RELU, RELU_N1_TO_1, RELU6), strict=True
    ):
        operands = [data(5, 16, times=4), positive(5, 16)]
        yield Case(
            op,
            [*operands],
            table,
            {"fusedActivationFunction": activation},
            "fused",
            "f32 i32 q8",
        )
    yield Case("DIV", [data(12, times=9), data(12)], "Div", label="signs", types="i32")
    yield Case(
        "PRELU",
        [data(2, 3, 4, 5), replace(data(1, 1, 5), constant=True)],
        types="f32 q8 qu8",
    )
    yield Case("ATAN2", [data(9), data(9)], types="f32 f64")
    yield Case(
        "BITWISE_XOR",
        [data(3, 4, times=9), data(4, times=9)],
        types="i8 u8 i16 u16 i32 u32 i64",
    )
    yield Case(
        "RIGHT_SHIFT",
        [data(3, 4, times=19), positive(4)],
        types="i8 u8 i16 u16 i32 u32 i64",
    )
    yield Case("ADD_N", [data(2, 3), data(2, 3), data(2, 3)], types="f32 i32 i64")
    yield moves("SELECT", [mask(3, 4), data(3, 4), data(3, 4)])
    yield moves("SELECT", [mask(3), data(3, 4), data(3, 4)], label="rows")
    yield moves("SELECT_V2", [mask(2, 1, 4), data(3, 1), data(4)])
    for rank in (5, 6):
        yield moves(
            "SELECT_V2",
            [mask(*[2, 1, 2, 1, 2, 1][:rank]), data(2, 1, 2), data(2, 1)],
            label=f"broadcast{rank}",
        )


def reductions() -> Iterator[Case]:
    for (
        op
    ) in "SUM MEAN REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ANY REDUCE_ALL".split():
        plain = "bool" if op in ("REDUCE_ANY", "REDUCE_ALL") else "f32"
        types = {
            "REDUCE_ANY": "bool",
            "REDUCE_ALL": "bool",
            "REDUCE_PROD": "f32 i32 i64",
        }.get(op, MOST)
        base = Case(
            op,
            [data(2, 3, 2, 9), ints([1, 2])],
            "Reducer",
            {"keepDims": True},
            types=types,
        )
        yield (
            replace(base, scale="same") if op in ("REDUCE_MAX", "REDUCE_MIN") else base
        )
        yield Case(
            op,
            [data(2, 3, 4), ints([-1, 0, 0])],
            "Reducer",
            label="repeated",
            types=plain,
        )
        yield Case(
            op, [data(2, 2, 3, 2, 2), ints([2])], "Reducer", label="rank5", types=plain
        )
        yield Case(
            op,
            [data(2, 1, 2, 3, 2, 2), ints([3])],
            "Reducer",
            label="rank6",
            types=plain,
        )
    yield Case("MEAN", [data(30, 7), ints([1])], "Reducer", label="rows", types="q8")
    for op, table in (("ARG_MAX", "ArgMax"), ("ARG_MIN", "ArgMin")):
        yield Case(
            op,
            [data(2, 5, 3), ints([1])],
            table,
            {"outputType": INT32},
            types=ALL,
            results=("int32",),
        )
        yield Case(
            op,
            [listed(1, 3, 3, 1), ints(-1)],
            table,
            {"outputType": INT64},
            "ties",
            results=("int64",),
        )
    yield Case("CUMSUM", [data(2, 4, 3), ints(1)], "Cumsum", types="f32 f64 i32 i64")
    yield Case(
        "CUMSUM",
        [data(2, 4), ints(-1)],
        "Cumsum",
        {"exclusive": True, "reverse": True},
        "backwards",
    )
    yield replace(moves("TOPK_V2", [data(3, 9), ints(4)]), results=(None, "int32"))


def normalizations() -> Iterator[Case]:
    yield Case(
        "SOFTMAX", [data(2, 3, 9)], "Softmax", {"beta": 1.0}, types=MOST, scale=(0, 1)
    )
    yield Case("SOFTMAX", [data(2, 1, 2, 2, 5)], "Softmax", {"beta": 0.3}, "rank5")
    yield Case("LOG_SOFTMAX", [data(3, 9)], types="f32 q8 qu8", scale=(-16, 0))
    yield Case(
        "L2_NORMALIZATION",
        [data(1, 2, 3, 9)],
        "L2Norm",
        types="f32 q8 qu8",
        scale=(-1, 1),
    )
    options = {"radius": 2, "bias": 1.5, "alpha": 0.3, "beta": 0.75}
    # LiteRT's reference kernel leaves out the window's last channel. The one that it ships, and luci, do not.
    yield Case(
        "LOCAL_RESPONSE_NORMALIZATION",
        [data(1, 2, 2, 7)],
        "LocalResponseNormalization",
        options,
        shipped=True,
    )
    yield Case("RMS_NORM", [data(2, 3, 8), weights(8)], "RmsNorm", {"epsilon": 0.1})
    yield Case(
        "RMS_NORM", [data(2, 2, 3, 8), weights(8)], "RmsNorm", {"epsilon": 0.1}, "rank4"
    )
    yield Case("ROPE", [data(1, 2, 1, 8), data(1, 1, 1, 8), data(1, 1, 1, 8)], "RoPE")


def window(
    padding: int, height: int = 1, width: int = 1, **more: Any
) -> dict[str, Any]:
    return {"padding": padding, "strideH": height, "strideW": width, **more}


def products() -> Iterator[Case]:
    dense = Case(
        "FULLY_CONNECTED",
        [data(20, 9), weights(11, 9, axis=None), bias(11)],
        "FullyConnected",
        types=REAL,
    )
    yield dense
    yield replace(
        dense,
        operands=[data(20, 9), weights(11, 9), bias(11)],
        label="channels",
        types="q8",
    )
    yield replace(
        dense,
        operands=[data(200, 2), weights(11, 2, axis=None), bias(11)],
        label="narrow",
        types="q8 qu8",
    )
    yield replace(
        dense,
        operands=[data(2, 3, 6), weights(4, 9), None],
        label="flattened",
        types="f32",
    )
    options = {"keepNumDims": True, "fusedActivationFunction": RELU}
    yield replace(
        dense,
        operands=[data(2, 3, 9), weights(4, 9), None],
        options=options,
        label="kept",
        types="f32",
    )
    nibbles = Operand(
        random.integers(-7, 8, (6, 8), np.int8),
        grid=Grid(np.float32([0.1]), np.int64([0])),
        stored_as="int4",
    )
    yield replace(dense, operands=[data(5, 8), nibbles, None], label="int4", types="q8")
    table = weights(5, 4)
    rows = replace(ints([4, 0, 2]), constant=False)
    yield Case("EMBEDDING_LOOKUP", [rows, table])
    yield Case(
        "EMBEDDING_LOOKUP",
        [
            rows,
            replace(
                on_grid(table, grid_for(table.array, "q8", None, True), "int8"),
                role="fixed",
            ),
        ],
        label="int8",
    )
    yield Case(
        "BATCH_MATMUL",
        [data(2, 1, 6, 4), data(3, 4, 5)],
        "BatchMatMul",
        types=REAL + " i32",
    )
    yield Case(
        "BATCH_MATMUL",
        [data(2, 4, 3), data(2, 5, 4)],
        "BatchMatMul",
        {"adjointLhs": True, "adjointRhs": True},
        "adjoint",
    )
    for rank in (5, 6):
        yield Case(
            "BATCH_MATMUL",
            [data(*[2] * rank), data(2, 3)],
            "BatchMatMul",
            label=f"rank{rank}",
        )

    dilated = window(
        SAME, dilationHFactor=2, dilationWFactor=3, fusedActivationFunction=RELU6
    )
    image = data(2, 7, 6, 4, times=2)
    for label, options in (
        ("", window(SAME, 2, 2)),
        ("valid", window(VALID, 2, 1)),
        ("dilated", dilated),
    ):
        types = "f32 q8" if label else REAL
        yield Case(
            "CONV_2D",
            [image, weights(5, 3, 2, 4), bias(5)],
            "Conv2D",
            options,
            label,
            types,
        )
        for multiplier in (1, 2):
            operands = [
                image,
                weights(1, 2, 3, 4 * multiplier, axis=3),
                bias(4 * multiplier),
            ]
            more = options | {"depthMultiplier": multiplier}
            yield Case(
                "DEPTHWISE_CONV_2D",
                [*operands],
                "DepthwiseConv2D",
                more,
                f"{label}{multiplier}",
                types,
            )
    yield Case(
        "CONV_2D",
        [image, weights(6, 3, 3, 2), bias(6)],
        "Conv2D",
        window(VALID),
        "groups",
        "f32 q8",
    )
    yield Case(
        "CONV_2D",
        [image, weights(2, 1, 1, 4), None],
        "Conv2D",
        window(VALID),
        "unbiased",
    )
    for label, padding, size in (("", SAME, (7, 8)), ("valid", VALID, (10, 8))):
        operands = [ints([2, *size, 3]), weights(3, 3, 2, 5), data(2, 4, 4, 5), bias(3)]
        yield Case(
            "TRANSPOSE_CONV",
            [*operands],
            "TransposeConv",
            window(padding, 2, 2),
            label,
            "f32" if label else REAL,
        )
    deep = window(SAME, 1, 2, strideD=2, dilationHFactor=2)
    yield Case(
        "CONV_3D",
        [data(2, 4, 5, 4, 3), weights(2, 2, 3, 3, 2), bias(2)],
        "Conv3D",
        deep,
    )
    operands = [
        ints([1, 4, 3, 6, 2]),
        weights(3, 2, 3, 2, 3),
        data(1, 2, 3, 3, 3),
        bias(2),
    ]
    yield Case("CONV_3D_TRANSPOSE", [*operands], "Conv3D", deep)


def images() -> Iterator[Case]:
    for op in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"):
        size = {"filterHeight": 3, "filterWidth": 2}
        yield Case(
            op,
            [data(2, 6, 5, 3)],
            "Pool2D",
            window(SAME, 2, 2, **size),
            types=REAL,
            scale="same",
        )
        yield Case(
            op,
            [data(1, 6, 5, 3)],
            "Pool2D",
            window(VALID, 2, 1, fusedActivationFunction=RELU, **size),
            "valid",
        )
    for op, table in (
        ("RESIZE_BILINEAR", "ResizeBilinear"),
        ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor"),
    ):
        operands: list[Operand | None] = [data(2, 3, 7, 2), ints([7, 4])]
        yield Case(op, operands, table, types=REAL, scale="same")
        yield Case(op, operands, table, {"alignCorners": True}, "corners")
        yield Case(op, operands, table, {"halfPixelCenters": True}, "centres")
    yield moves("SPACE_TO_DEPTH", [data(2, 4, 6, 2)], "SpaceToDepth", blockSize=2)
    yield moves("DEPTH_TO_SPACE", [data(2, 2, 3, 8)], "DepthToSpace", blockSize=2)
    yield moves(
        "SPACE_TO_BATCH_ND", [data(2, 3, 4, 2), ints([2, 3]), ints([[1, 0], [0, 2]])]
    )
    yield moves(
        "BATCH_TO_SPACE_ND", [data(12, 2, 2, 2), ints([2, 3]), ints([[1, 0], [0, 2]])]
    )


def movement() -> Iterator[Case]:
    yield moves("RESHAPE", [data(2, 3, 4), ints([4, -1])], "Reshape", newShape=[4, -1])
    yield moves("SQUEEZE", [data(1, 3, 1, 2)], "Squeeze", squeezeDims=[2])
    yield moves("SQUEEZE", [data(1, 3, 1, 2)], "Squeeze", "all", squeezeDims=[])
    yield moves("EXPAND_DIMS", [data(3, 2), ints(-1)])
    yield replace(
        moves("SHAPE", [data(3, 2)], "Shape", outType=INT32), results=("int32",)
    )
    yield replace(moves("RANK", [data(3, 2)]), results=("int32",))
    yield moves("TRANSPOSE", [data(2, 3, 4), ints([2, 0, 1])])
    yield moves("REVERSE_V2", [data(2, 3, 4), ints([1])])
    yield moves("BROADCAST_TO", [data(3, 1), ints([2, 3, 4])])
    yield moves("TILE", [data(2, 3), ints([2, 3])])
    yield moves("PAD", [data(2, 3, 2), ints([[1, 0], [0, 2], [1, 1]])])
    yield moves("PADV2", [data(2, 3), ints([[1, 0], [1, 2]]), scalar(-1.5)])
    yield moves("MIRROR_PAD", [data(3, 4), ints([[2, 0], [1, 3]])], "MirrorPad")
    yield moves(
        "MIRROR_PAD",
        [data(3, 4), ints([[3, 1], [0, 4]])],
        "MirrorPad",
        "symmetric",
        mode=1,
    )
    yield moves("SLICE", [data(3, 4, 5), ints([1, 0, 2]), ints([2, -1, 2])])
    strided: list[Operand | None] = [
        data(4, 5, 6),
        ints([1, -1, -9]),
        ints([9, 0, 5]),
        ints([2, -2, 1]),
    ]
    yield moves("STRIDED_SLICE", strided, "StridedSlice")
    yield moves(
        "STRIDED_SLICE",
        strided,
        "StridedSlice",
        "masks",
        beginMask=4,
        endMask=2,
        shrinkAxisMask=1,
    )
    yield moves(
        "STRIDED_SLICE",
        strided,
        "StridedSlice",
        "ellipsis",
        ellipsisMask=1,
        newAxisMask=4,
    )
    yield moves("DYNAMIC_UPDATE_SLICE", [data(4, 5), data(2, 3), ints([1, 4])])
    yield moves(
        "CONCATENATION", [data(2, 1, 3), data(2, 4, 3)], "Concatenation", axis=-2
    )
    yield Case(
        "CONCATENATION",
        [data(2, 9), data(3, 9, times=3)],
        "Concatenation",
        label="scales",
        types="q8 qu8",
    )
    yield moves("PACK", [data(2, 3), data(2, 3)], "Pack", valuesCount=2, axis=1)
    yield replace(
        moves("UNPACK", [data(2, 3, 2)], "Unpack", num=3, axis=1), results=(None,) * 3
    )
    yield replace(
        moves("SPLIT", [ints(1), data(2, 6, 2)], "Split", numSplits=3),
        results=(None,) * 3,
    )
    halves = moves(
        "SPLIT_V", [data(2, 6), ints([3, 3]), ints(1)], "SplitV", "halves", numSplits=2
    )
    yield replace(halves, results=(None,) * 2)
    yield replace(
        moves("SPLIT_V", [data(2, 7), ints([1, 4, 2]), ints(1)], "SplitV", numSplits=3),
        results=(None,) * 3,
    )
    for rank in (5, 6, 7):
        x, label, ones = data(*[2] * rank), f"rank{rank}", [1] * rank
        yield moves("TRANSPOSE", [x, ints(range(rank - 1, -1, -1))], label=label)
        yield moves("RESHAPE", [x, ints([-1])], "Reshape", label, newShape=[-1])
        yield moves("PAD", [data(*ones), ints([[1, 0]] * rank)], label=label)
        yield moves(
            "PADV2", [data(*ones), ints([[1, 0]] * rank), scalar(2)], label=label
        )
        yield moves("SLICE", [x, ints(ones), ints(ones)], label=label)
        yield moves(
            "STRIDED_SLICE",
            [x, ints(ones), ints([2] * rank), ints(ones)],
            "StridedSlice",
            label,
        )
        yield moves(
            "BROADCAST_TO",
            [data(*[2, 1, 2, 1, 2, 1, 2][:rank]), ints([2] * rank)],
            label=label,
        )
        yield moves("CONCATENATION", [x, x], "Concatenation", label, axis=1)
        yield moves("GATHER", [x, ints([1])], "Gather", label, axis=1)


def indexing() -> Iterator[Case]:
    yield moves("GATHER", [data(2, 5, 3), ints([[4, 0], [1, 1]])], "Gather", axis=1)
    yield moves("GATHER", [data(5, 3), ints(2, "int64")], "Gather", "scalar")
    yield moves(
        "GATHER",
        [data(2, 2, 5), ints([[4, 0, 1], [1, 1, 3]])],
        "Gather",
        "batches",
        axis=2,
        batchDims=1,
    )
    yield moves("GATHER_ND", [data(3, 4, 2), ints([[[2, 3], [0, 1]]])])
    yield replace(
        moves("SCATTER_ND", [ints([[2], [0], [2]]), data(3, 2), ints([4, 2])]),
        types="f32 i32 i64 bool i8 u8",
    )
    yield Case("WHERE", [data(3, 4)], types="bool f32 i32 i64", results=("int64",))
    yield Case(
        "ONE_HOT",
        [ints([[0, 3], [-1, 2]]), ints(3), scalar(2), scalar(-1)],
        "OneHot",
        {"axis": 1},
        types="f32 i32 i64 bool",
    )
    yield moves("FILL", [ints([2, 3]), replace(scalar(1.5), constant=False)])
    yield Case("RANGE", [scalar(3), scalar(-2.2), scalar(-0.7)], types="f32 i32 i64")
    yield Case("BROADCAST_ARGS", [listed(1, 0.5, 2), listed(1.5, 0.5)], types="i32 i64")
    yield Case("SEGMENT_SUM", [data(4, 2), ints([0, 0, 1, 2])], types="f32 i32")
    for fold in ("SUM", "PROD", "MAX", "MIN"):
        yield Case(
            f"UNSORTED_SEGMENT_{fold}",
            [data(4, 2), ints([2, 0, -1, 2]), ints(4)],
            types="f32 i32",
        )


def recurrent() -> Iterator[Case]:
    def state(*shape: int) -> Operand:
        return Operand(np.zeros(shape, np.float32), "variable")

    for label, outputs in (("", 4), ("full", 2)):
        extra = bool(label)
        operands: list[Operand | None] = [data(2, 3, 5)]
        operands += [weights(4, 5) for _ in range(4)] + [
            weights(4, outputs) for _ in range(4)
        ]
        operands += [weights(4) if extra else None for _ in range(3)] + [
            bias(4) for _ in range(4)
        ]
        operands += [weights(2, 4), bias(2)] if extra else [None, None]
        operands += [state(3 if extra else 2, outputs), state(3 if extra else 2, 4)]
        operands += [weights(4) if extra else None for _ in range(4)]
        options = {
            "fusedActivationFunction": TANH,
            "timeMajor": extra,
            "cellClip": 0.4 * extra,
            "projClip": 0.9 * extra,
        }
        yield Case(
            "UNIDIRECTIONAL_SEQUENCE_LSTM",
            operands,
            "UnidirectionalSequenceLSTM",
            options,
            label,
        )
    options = {"rank": 2, "fusedActivationFunction": RELU}
    yield Case(
        "SVDF",
        [data(2, 3), weights(8, 3), weights(8, 5), bias(4), state(2, 40)],
        "SVDF",
        options,
    )


def all_cases() -> Iterator[Case]:
    for family in (
        unary,
        binary,
        reductions,
        normalizations,
        products,
        images,
        movement,
        indexing,
        recurrent,
    ):
        yield from family()
