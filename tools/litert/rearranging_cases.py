"""Operators that move, index and make elements."""

from __future__ import annotations

from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as tfl
from case import ANY, Case, makes
from files import FLOAT, INT32, INT64, Graph, Kind


def start(c: Case, lowest_rank: int = 1, highest_rank: int = 5, words: str = ANY) -> tuple[Kind, list[int], int, int]:
    """A type, a shape, an operand of both, and one of its axes."""
    kind, shape = c.kind(words), c.shape(lowest_rank, highest_rank)
    return kind, shape, c.data(kind, shape), c.size(0, len(shape) - 1)


@makes("RESHAPE SQUEEZE EXPAND_DIMS TRANSPOSE TILE BROADCAST_TO REVERSE_V2 MATRIX_DIAG")
def rearranging(c: Case) -> None:
    kind, shape, x, axis = start(c)
    second = {
        "RESHAPE": [-1, *shape[axis:]],
        "EXPAND_DIMS": c.size(-len(shape) - 1, len(shape)),
        "TRANSPOSE": c.random.permutation(len(shape)),
        "TILE": [c.size(1, 2) for _ in shape],
        "BROADCAST_TO": c.shape(0, 1) + [c.size() if size == 1 else size for size in shape],
        "REVERSE_V2": [axis],
    }
    options = tfl.SqueezeOptionsT([axis] * (shape[axis] == 1)) if c.op == "SQUEEZE" else None
    c.emit([x, c.ints(second[c.op])] if c.op in second else [x], kind, options)


@makes("CONCATENATION PACK")
def joining(c: Case) -> None:
    kind, shape, x, axis = start(c, 1, 4)
    operands = [x] + [c.data(kind, shape) for _ in range(c.size(0, 2))]
    options = tfl.PackOptionsT(len(operands), axis) if c.op == "PACK" else tfl.ConcatenationOptionsT(axis)
    c.emit(operands, c.regridded(kind) if c.size(1, 4) == 1 else kind, options)


@makes("UNPACK SPLIT SPLIT_V")
def splitting(c: Case) -> None:
    kind, shape, x, axis = start(c)
    if c.op == "UNPACK":
        c.emit([x], [kind] * shape[axis], tfl.UnpackOptionsT(shape[axis], axis))
    elif c.op == "SPLIT":
        c.emit([c.ints(axis), x], [kind] * shape[axis], tfl.SplitOptionsT(shape[axis]))
    else:
        c.emit([x, c.ints([c.size(1, shape[axis]), -1]), c.ints(axis)], [kind] * 2, tfl.SplitVOptionsT(2))


@makes("SLICE STRIDED_SLICE DYNAMIC_UPDATE_SLICE")
def slicing(c: Case) -> None:
    kind, shape, x, _ = start(c)
    begins = [c.size(0, size - 1) for size in shape]
    sizes = [c.size(1, size - begin) for size, begin in zip(shape, begins, strict=True)]
    if c.op == "SLICE":
        c.emit([x, c.ints(begins), c.ints([c.pick(size, -1) for size in sizes])], kind)
    elif c.op == "STRIDED_SLICE":
        ends, strides = [c.size(-5, 5) for _ in shape], [c.pick(1, 1, 2, -1, -2) for _ in shape]
        masks = [c.size(0, 2 ** len(shape) - 1) for _ in range(2)]
        c.emit([x, c.ints(begins), c.ints(ends), c.ints(strides)], kind, tfl.StridedSliceOptionsT(*masks))
    else:
        c.emit([x, c.data(kind, sizes), c.indices([len(shape)], 5)], kind)


@makes("PAD PADV2 MIRROR_PAD STABLEHLO_PAD DILATE")
def padding(c: Case) -> None:
    kind, shape, x, _ = start(c)
    amounts = np.array([[c.size(0, size - 1), c.size(0, size - 1)] for size in shape])
    spacing = [c.size(1, 2) for _ in shape]
    if c.op == "STABLEHLO_PAD":
        options = tfl.StablehloPadOptionsT(amounts[:, 0] * c.pick(1, -1), amounts[:, 1].copy(), np.array(spacing) - 1)
        c.emit([x, c.fixed(kind, [])], kind, options)
    elif c.op == "DILATE":
        c.emit([x, c.ints(spacing), c.fixed(kind, [])], kind)
    else:
        mode = tfl.MirrorPadOptionsT(c.size(0, 1)) if c.op == "MIRROR_PAD" else None
        c.emit([x, c.ints(amounts)] + [c.fixed(kind, [])] * (c.op == "PADV2"), kind, mode)


@makes("SPACE_TO_DEPTH DEPTH_TO_SPACE SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND")
def blocks(c: Case) -> None:
    kind, block, (batch, height, width, channels) = c.kind(ANY), c.size(1, 3), c.shape(4, 4)
    if c.op == "SPACE_TO_DEPTH":
        c.emit([c.data(kind, [batch, height * block, width * block, channels])], kind, tfl.SpaceToDepthOptionsT(block))
    elif c.op == "DEPTH_TO_SPACE":
        c.emit([c.data(kind, [batch, height, width, channels * block**2])], kind, tfl.DepthToSpaceOptionsT(block))
    elif c.op == "SPACE_TO_BATCH_ND":
        edges = [[1, -(height + 1) % block], [0, -width % 2]]
        c.emit([c.data(kind, [batch, height, width, channels]), c.ints([block, 2]), c.ints(edges)], kind)
    else:
        edges = [[c.size(0, block - 1), 0], [0, c.size(0, 1)]]
        c.emit([c.data(kind, [batch * block * 2, height, width, channels]), c.ints([block, 2]), c.ints(edges)], kind)


@makes("GATHER GATHER_ND EMBEDDING_LOOKUP REVERSE_SEQUENCE MATRIX_SET_DIAG HASHTABLE_LOOKUP")
def gathering(c: Case) -> None:
    kind, shape, x, axis = start(c, 2, 4)
    index = c.pick("int32", "int64")
    if c.op == "GATHER":
        batch = c.size(0, axis)
        c.emit([x, c.indices(shape[:batch] + c.shape(0, 2), shape[axis], index)], kind, tfl.GatherOptionsT(axis, batch))
    elif c.op == "GATHER_ND":
        c.emit([x, c.indices([*c.shape(0, 2), axis + 1], shape[: axis + 1], index)], kind)
    elif c.op == "EMBEDDING_LOOKUP":
        c.emit([c.indices([c.size()], shape[0]), x], kind)
    elif c.op == "REVERSE_SEQUENCE":
        batch = (axis + 1) % len(shape)
        c.emit([x, c.indices([shape[batch]], shape[axis] + 1, index)], kind, tfl.ReverseSequenceOptionsT(axis, batch))
    elif c.op == "MATRIX_SET_DIAG":
        c.emit([x, c.data(kind, [*shape[:-2], min(shape[-2:])])], kind)
    else:
        c.emit([c.indices([c.size()], 8), c.ints(2 * np.arange(shape[0])), x], [kind, Kind("uint8")])


@makes("SCATTER_ND SPARSE_TO_DENSE ONE_HOT")
def scattering(c: Case) -> None:
    kind, shape, count = c.kind(ANY), c.shape(1, 3), c.size()
    depth = c.size(1, len(shape))
    if c.op == "SCATTER_ND":
        c.emit([c.indices([count, depth], shape[:depth]), c.data(kind, [count, *shape[depth:]]), c.ints(shape)], kind)
    elif c.op == "SPARSE_TO_DENSE":
        operands = [
            c.indices([count, len(shape)], shape),
            c.ints(shape),
            c.data(kind, c.pick([], [count])),
            c.fixed(kind, []),
        ]
        c.emit(operands, kind, tfl.SparseToDenseOptionsT())
    else:
        operands = [c.indices(shape, 5), c.ints(count), c.fixed(kind, [], 3), c.fixed(kind, [], 3)]
        c.emit(operands, kind, tfl.OneHotOptionsT(c.size(-1, len(shape))))


@makes("SEGMENT_SUM UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN")
def segments(c: Case) -> None:
    kind, shape, x, _ = start(c, 1, 3, "f32 f32 i32 i64")
    if c.op == "SEGMENT_SUM":
        c.emit([x, c.input(np.cumsum([0] + [c.size(0, 1) for _ in range(shape[0] - 1)], dtype=np.int32))], kind)
    else:
        c.emit([x, c.indices(shape[:1], 3), c.ints(4)], kind)


@makes("EMBEDDING_LOOKUP_SPARSE")
def bags(c: Case) -> None:
    count, shape, table = c.size(1, 6), c.shape(2, 3), c.shape(2, 3)
    places = np.array(np.unravel_index(np.sort(c.random.integers(0, np.prod(shape), count)), shape)).T
    operands = [
        c.indices([count], table[0]),
        c.ints(places),
        c.ints(shape),
        c.data(FLOAT, [count], 0.5),
        c.fixed(FLOAT, table),
    ]
    c.emit(operands, FLOAT, tfl.EmbeddingLookupSparseOptionsT(c.size(0, 2)))


@makes("SHAPE RANK WHERE UNIQUE")
def describing(c: Case) -> None:
    kind, _, x, _ = start(c, 1, 1 if c.op == "UNIQUE" else 4)
    index = c.pick(INT32, INT64)
    code = getattr(tfl.TensorType, index.dtype.upper())
    results: dict[str, Any] = {"SHAPE": index, "RANK": INT32, "WHERE": INT64, "UNIQUE": [kind, index]}
    c.emit([x], results[c.op], {"SHAPE": tfl.ShapeOptionsT(code), "UNIQUE": tfl.UniqueOptionsT(code)}.get(c.op))


@makes("FILL RANGE BROADCAST_ARGS")
def making(c: Case) -> None:
    kind, shape = c.kind(ANY if c.op == "FILL" else "f32 i32 i64" if c.op == "RANGE" else "i32 i64"), c.shape()
    if c.op == "FILL":
        c.emit([c.ints(shape), c.data(kind, [])], kind)
    elif c.op == "RANGE":
        c.emit([c.data(kind, [], -3, 0), c.data(kind, [], 1, 9), c.data(kind, [], 0.3, 2)], kind)
    else:
        c.emit([c.ints(shape, kind.dtype), c.ints([c.pick(size, 1) for size in [3, *shape]], kind.dtype)], kind)


def combiner(c: Case, kind: Kind, *ops: str) -> int:
    """A subgraph on two elements."""
    body = Graph()
    pair = [body.input(c.values(kind, []), kind) for _ in range(2)]
    body.add(c.pick(*ops), pair, [body.output(kind, [])])
    c.others.append(body)
    return len(c.others)


@makes("REDUCE_WINDOW STABLEHLO_REDUCE_WINDOW")
def reduce_window(c: Case) -> None:
    kind, rank = c.kind("f32 f32 i32 i64"), c.size(1, 3)
    operands = [c.data(kind, [c.size(5, 6) for _ in range(rank)], -1.5, 1.5), c.fixed(kind, [])]
    sizes, strides, spacing, dilations = ([c.size(1, 2) for _ in range(rank)] for _ in range(4))
    if c.op == "REDUCE_WINDOW":
        c.emit(
            operands + [c.ints(values, "int64") for values in (sizes, strides, dilations)],
            kind,
            tfl.ReduceWindowOptionsT(c.size()),
        )
        return
    edges = [c.size(-1, 2) for _ in range(2 * rank)]
    body = combiner(c, kind, "STABLEHLO_ADD", "STABLEHLO_MAXIMUM", "STABLEHLO_MULTIPLY")
    c.emit(operands, kind, tfl.StablehloReduceWindowOptionsT(sizes, strides, spacing, dilations, edges, body))


@makes("STABLEHLO_GATHER STABLEHLO_SCATTER")
def slices(c: Case) -> None:
    kind, shape, x, axis = start(c, 2, 3, "f32 f32 i32 i64 i8")
    count, started = c.size(), list(range(axis + 1))
    sizes = [1] + [c.size(1, size) for size in shape[1:]]
    within = list(range(1, len(shape)))
    starts = c.indices(
        [count, len(started)], [size - part + 1 for size, part in zip(shape, sizes, strict=True)][: axis + 1]
    )
    if c.op == "STABLEHLO_GATHER":
        options = tfl.StablehloGatherOptionsT(within, [0], started, 1, sizes)
        c.add(c.op, [x, starts], [c.output(kind, [count, *sizes[1:]])], options)
    else:
        body = combiner(c, kind, "STABLEHLO_ADD", "STABLEHLO_MAXIMUM")
        options = tfl.StablehloScatterOptionsT(False, within, [0], started, 1, False, body)
        c.emit([x, starts, c.data(kind, [count, *sizes[1:]])], kind, options)
