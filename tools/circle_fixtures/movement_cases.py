"""Operators that move, index or create elements."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from model import Case, Operand
from operands import (
    INT32,
    data,
    ints,
    listed,
    moves,
    scalar,
)


def movement() -> Iterator[Case]:
    yield moves("RESHAPE", [data(2, 3, 4), ints([4, -1])], "Reshape", newShape=[4, -1])
    yield moves("SQUEEZE", [data(1, 3, 1, 2)], "Squeeze", squeezeDims=[2])
    yield moves("SQUEEZE", [data(1, 3, 1, 2)], "Squeeze", "all", squeezeDims=[])
    yield moves("EXPAND_DIMS", [data(3, 2), ints(-1)])
    yield replace(moves("SHAPE", [data(3, 2)], "Shape", outType=INT32), results=("int32",))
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
    yield moves("CONCATENATION", [data(2, 1, 3), data(2, 4, 3)], "Concatenation", axis=-2)
    yield Case(
        "CONCATENATION",
        [data(2, 9), data(3, 9, times=3)],
        "Concatenation",
        label="scales",
        types="q8 qu8",
    )
    yield moves("PACK", [data(2, 3), data(2, 3)], "Pack", valuesCount=2, axis=1)
    yield replace(moves("UNPACK", [data(2, 3, 2)], "Unpack", num=3, axis=1), results=(None,) * 3)
    yield replace(
        moves("SPLIT", [ints(1), data(2, 6, 2)], "Split", numSplits=3),
        results=(None,) * 3,
    )
    halves = moves("SPLIT_V", [data(2, 6), ints([3, 3]), ints(1)], "SplitV", "halves", numSplits=2)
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
        yield moves("PADV2", [data(*ones), ints([[1, 0]] * rank), scalar(2)], label=label)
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
