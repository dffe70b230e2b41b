"""Products, convolutions, operators on images, and recurrent cells."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from model import Case, Grid, Operand, grid_for, on_grid
from operands import (
    REAL,
    RELU,
    RELU6,
    SAME,
    TANH,
    VALID,
    bias,
    data,
    ints,
    moves,
    random,
    weights,
)


def window(padding: int, height: int = 1, width: int = 1, **more: Any) -> dict[str, Any]:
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
        grid=Grid(np.array([0.1], np.float32), np.array([0], np.int64)),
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

    dilated = window(SAME, dilationHFactor=2, dilationWFactor=3, fusedActivationFunction=RELU6)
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
    yield moves("SPACE_TO_BATCH_ND", [data(2, 3, 4, 2), ints([2, 3]), ints([[1, 0], [0, 2]])])
    yield moves("BATCH_TO_SPACE_ND", [data(12, 2, 2, 2), ints([2, 3]), ints([[1, 0], [0, 2]])])


def recurrent() -> Iterator[Case]:
    def state(*shape: int) -> Operand:
        return Operand(np.zeros(shape, np.float32), "variable")

    for label, outputs in (("", 4), ("full", 2)):
        extra = bool(label)
        operands: list[Operand | None] = [data(2, 3, 5)]
        operands += [weights(4, 5) for _ in range(4)] + [weights(4, outputs) for _ in range(4)]
        operands += [weights(4) if extra else None for _ in range(3)] + [bias(4) for _ in range(4)]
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
