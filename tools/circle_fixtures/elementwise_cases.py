"""Elementwise operators, reductions and norms. Each case is tried on every type in its `types`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from model import Case
from operands import (
    ALL,
    INT32,
    INT64,
    MOST,
    REAL,
    RELU,
    RELU6,
    RELU_N1_TO_1,
    data,
    ints,
    listed,
    mask,
    moves,
    positive,
    scalar,
    weights,
)


def unary() -> Iterator[Case]:
    for op in "ABS NEG SQUARE SIGN RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 EXP SIN COS ELU HARD_SWISH ZEROS_LIKE".split():
        types = "f32 f16 f64 i32 i64" if op == "NEG" else MOST  # LiteRT negates stored integers, whatever their scale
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
    yield Case("FAKE_QUANT", [data(40)], "FakeQuant", {"min": -1.1, "max": 0.7, "numBits": 5})
    for to in "float32 float16 float64 bool int8 uint8 int16 int32 int64".split():
        sources = "f32 f16 f64 bool i8 u8 i16 u16 i32 u32 i64" if to in ("float32", "int32") else "f32 i32"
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
    for (op, table), activation in zip(tables.items(), (RELU6, RELU, RELU_N1_TO_1, RELU6), strict=True):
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
    for op in "SUM MEAN REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ANY REDUCE_ALL".split():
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
        yield (replace(base, scale="same") if op in ("REDUCE_MAX", "REDUCE_MIN") else base)
        yield Case(
            op,
            [data(2, 3, 4), ints([-1, 0, 0])],
            "Reducer",
            label="repeated",
            types=plain,
        )
        yield Case(op, [data(2, 2, 3, 2, 2), ints([2])], "Reducer", label="rank5", types=plain)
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
    yield Case("SOFTMAX", [data(2, 3, 9)], "Softmax", {"beta": 1.0}, types=MOST, scale=(0, 1))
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
    yield Case("RMS_NORM", [data(2, 2, 3, 8), weights(8)], "RmsNorm", {"epsilon": 0.1}, "rank4")
    yield Case("ROPE", [data(1, 2, 1, 8), data(1, 1, 1, 8), data(1, 1, 1, 8)], "RoPE")
