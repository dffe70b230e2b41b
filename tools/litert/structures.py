"""Small files for what lies beyond one operator: signatures, variables, composites, sparse weights, and faults in them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as tfl
from files import BOOL, FLOAT, INT32, Array, Graph, Kind, packed

RESOURCE = Kind("resource")
File = tuple[bytes, list[Array]]  # with inputs for its first subgraph


def normal(*shape: int, seed: int = 0) -> Array:
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def step(graph: Graph, op: str, *inputs: int, kind: Kind = FLOAT, shape: Any = (4,), options: Any = None) -> int:
    graph.add(op, inputs, [result := graph.tensor(kind, shape)], options)
    return result


def handle(graph: Graph, name: str = "total") -> int:
    return step(graph, "VAR_HANDLE", kind=RESOURCE, shape=[], options=tfl.VarHandleOptionsT("", name))


def initializer(*names: str, kind: Kind = FLOAT, is_computed: bool = False, seed: int = 1) -> Graph:
    graph = Graph()
    for name in names:
        start = graph.constant(normal(4, seed=seed))
        if is_computed:
            start = step(graph, "TANH" if kind == FLOAT else "QUANTIZE", start, kind=kind)
        graph.add("ASSIGN_VARIABLE", [handle(graph, name), start], [])
    return graph


def with_variable(setup: int = 1, name: str = "total") -> tuple[Graph, int, int]:
    """A graph that has called its initializer, the variable's handle, and an input."""
    graph = Graph()
    graph.add("CALL_ONCE", [], [], tfl.CallOnceOptionsT(setup))
    return graph, handle(graph, name), graph.input(normal(4), name="x")


def accumulator(stores: str = "sum", **start: Any) -> File:
    graph, total, x = with_variable()
    y = step(graph, "ADD", step(graph, "READ_VARIABLE", total), x, options=tfl.AddOptionsT())
    if stores != "nothing":
        graph.add("ASSIGN_VARIABLE", [total, y if stores == "sum" else x], [])
    graph.table.outputs.append(y)
    return packed([graph, initializer("total", **start)]), graph.samples


def quantized_delay(assigned_scale: float = 0.05) -> File:
    graph, total, x = with_variable()
    held = Kind("int8", 0.05, 7)
    graph.table.outputs.append(step(graph, "DEQUANTIZE", step(graph, "READ_VARIABLE", total, kind=held)))
    graph.add("ASSIGN_VARIABLE", [total, step(graph, "QUANTIZE", x, kind=Kind("int8", assigned_scale, 7))], [])
    return packed([graph, initializer("total", kind=held, is_computed=True)]), graph.samples


def variable_in_a_loop() -> File:
    """TensorFlow hands the handle through WHILE."""
    (graph, total, x), condition, body = with_variable(), Graph(), Graph()
    carried = [(INT32, []), (RESOURCE, []), (FLOAT, [4])]
    for inner in (condition, body):
        inner.table.inputs = [inner.tensor(kind, shape) for kind, shape in carried]
    condition.table.outputs = [
        step(condition, "LESS", 0, condition.constant(np.array(3, np.int32)), kind=BOOL, shape=[])
    ]
    body.add(
        "ASSIGN_VARIABLE", [1, step(body, "SUB", step(body, "READ_VARIABLE", 1), 2, options=tfl.SubOptionsT())], []
    )
    one = body.constant(np.array(1, np.int32))
    body.table.outputs = [step(body, "ADD", 0, one, kind=INT32, shape=[], options=tfl.AddOptionsT()), 1, 2]
    results = [graph.tensor(kind, shape) for kind, shape in carried]
    graph.add("WHILE", [graph.constant(np.array(0, np.int32)), total, x], results, tfl.WhileOptionsT(2, 3))
    graph.table.outputs.append(step(graph, "READ_VARIABLE", results[1]))
    return packed([graph, initializer("total"), condition, body]), graph.samples


def write_then_read(read_from: str = "cache", use: str = "MUL") -> File:
    """One signature fills a variable, and the other uses it. Unfilled it is 1, so that MUL and DIV agree."""
    (write, cache, x), (read, source, query), setup = with_variable(2, "cache"), with_variable(2, read_from), Graph()
    write.add("ASSIGN_VARIABLE", [cache, x], [])
    write.table.outputs.append(step(write, "NEG", x))
    options = tfl.MulOptionsT() if use == "MUL" else tfl.DivOptionsT()
    read.table.outputs.append(step(read, use, query, step(read, "READ_VARIABLE", source), options=options))
    read.add("ASSIGN_VARIABLE", [source, step(read, "READ_VARIABLE", source)], [])
    for name in sorted({"cache", read_from}):
        setup.add("ASSIGN_VARIABLE", [handle(setup, name), setup.constant(np.ones(4, np.float32))], [])
    signatures = [write.signature("write", 0, ["x"], ["y"]), read.signature("read", 1, ["x"], ["y"])]
    return packed([write, read, setup], signatures), write.samples


def streaming_rnn(is_transposed: bool = False) -> File:
    """The state starts at zero, so the first call does not show its weights."""
    graph, weights = Graph(), normal(3, 3, seed=2)
    operands = [graph.input(normal(1, 4), name="x"), graph.constant(normal(3, 4, seed=1) / 2)]
    operands += [graph.constant(weights.T if is_transposed else weights), graph.constant(normal(3))]
    operands += [graph.tensor(FLOAT, [1, 3], "hidden", isVariable=True)]
    graph.add("RNN", operands, [graph.output(FLOAT, [1, 3])], tfl.RNNOptionsT(tfl.ActivationFunctionType.TANH))
    return packed([graph]), graph.samples


def dense(rows: int, weights: int | None = None, graph: Graph | None = None, sign: int = 1, layout: int = 0) -> Graph:
    graph = graph or Graph()
    weights = graph.constant(sign * normal(16, 4, seed=1)) if weights is None else weights
    operands = [graph.input(normal(rows, 4), name=f"x_{rows}"), weights, -1]
    graph.add("FULLY_CONNECTED", operands, [graph.output(FLOAT, [rows, 16])], tfl.FullyConnectedOptionsT(0, layout))
    return graph


def prefill_and_decode(sign: int = 1, keys: str = "prefill decode", identifier: bytes = b"TFL3") -> File:
    graphs = [dense(5), dense(1, sign=sign)]
    signatures = [graphs[i].signature(key, i, ["tokens"], ["logits"]) for i, key in enumerate(keys.split())]
    return packed(graphs, signatures, identifier), graphs[0].samples


def sum_and_difference(inputs: str = "left right", outputs: str = "sum difference", is_reversed: bool = False) -> File:
    """Without names it is what tflite2circle makes of the file: the tensors in the signature's order."""
    graph = Graph()
    pair = [graph.input(normal(4, seed=seed), name=f"input:{seed}") for seed in (0, 1)]
    graph.add("ADD", pair, [graph.output(FLOAT, [4], "call:0")], tfl.AddOptionsT())
    graph.add("SUB", pair, [graph.output(FLOAT, [4], "call:1")], tfl.SubOptionsT())
    if not inputs:
        graph.table.outputs.reverse()
        return packed([graph], identifier=b"CIR0"), graph.samples
    signature = graph.signature("serving_default", 0, inputs.split(), outputs.split())
    if is_reversed:
        for entries in (graph.table.inputs, graph.table.outputs, graph.samples):
            entries.reverse()
    return packed([graph], [signature]), graph.samples


def composite(gate: str = "LOGISTIC") -> File:
    """One composite within another, and called twice."""
    main, outer, inner = Graph(), Graph(), Graph()

    def call(graph: Graph, x: int, body: int) -> int:
        options = tfl.StableHLOCompositeOptionsT(f"example.{body}", body, np.zeros(3, np.uint8))
        return step(graph, "STABLEHLO_COMPOSITE", x, options=options)

    inner.table.outputs.append(step(inner, gate, inner.input(normal(4))))
    x = outer.input(normal(4))
    outer.table.outputs.append(step(outer, "MUL", x, call(outer, x, 2), options=tfl.MulOptionsT()))
    main.table.outputs.append(call(main, call(main, main.input(normal(4)), 1), 1))
    return packed([main, outer, inner]), main.samples


def sparse_weights(last_index: int = 1) -> File:
    """Blocks of 1 by 2, of which each row keeps one."""
    graph, kinds = Graph(), (tfl.SparseIndexVector.Uint16Vector, tfl.SparseIndexVector.Uint8Vector)
    starts, indices = (
        tfl.Uint16VectorT(np.arange(17, dtype=np.uint16)),
        tfl.Uint8VectorT(np.array([0, 1, 1] * 5 + [last_index], np.uint8)),
    )
    levels = [
        tfl.DimensionMetadataT(0, 16),
        tfl.DimensionMetadataT(1, 0, kinds[0], starts, kinds[1], indices),
        tfl.DimensionMetadataT(0, 2),
    ]
    stored = graph.constant(normal(32), shape=[16, 4], sparsity=tfl.SparsityParametersT([0, 1, 2], [1], levels))
    return packed([dense(2, step(graph, "DENSIFY", stored, shape=[16, 4]), graph)]), graph.samples


def stored_weights(form: str) -> File:
    graph, weights = Graph(), normal(16, 4, seed=1)
    if form == "shuffled":
        return packed(
            [dense(2, graph.constant(weights.T.reshape(16, 4)), graph, layout=127)], identifier=b"CIR0"
        ), graph.samples
    if form == "float16":
        stored = step(graph, "DEQUANTIZE", graph.constant(weights.astype(np.float16)), shape=[16, 4])
    elif form == "old_hybrid":
        stored = graph.constant(np.round(weights * 40).astype(np.int8).view(np.uint8), Kind("uint8", 1 / 40))
    else:
        stored = graph.constant(weights)
    return packed([dense(2, stored, graph)]), graph.samples


def maximum(op: str = "MAXIMUM", dtype: str = "uint8", identifier: bytes = b"CIR0", version: int = 1) -> File:
    """Each tensor has a scale of its own, as one-quantize gives them."""
    graph, zero = Graph(), 128 * (dtype == "uint8")
    kinds = [FLOAT if dtype == "float32" else Kind(dtype, scale, zero) for scale in (0.05, 0.08, 0.06)]
    pair = [graph.input((normal(16, seed=i) * 20 + zero).astype(dtype), kinds[i], f"x{i}") for i in (0, 1)]
    graph.add(op, pair, [graph.output(kinds[2], [16])], version=version)
    return packed([graph], identifier=identifier), graph.samples


def damaged() -> Iterator[tuple[str, File]]:
    graph = dense(1)
    for name, change in {
        "tensor": lambda s: setattr(s.inputs[0], "tensorIndex", 0),
        "subgraph": lambda s: setattr(s, "subgraphIndex", 9),
    }.items():
        change(signature := graph.signature("main", 0, ["x"], ["y"]))
        yield f"signature_{name}", (packed([graph], [signature]), [])
    yield "signature_twice", prefill_and_decode(keys="main main")
    yield "sparse_index", sparse_weights(last_index=2)
    main, _, x = with_variable()
    main.table.outputs.append(step(main, "READ_VARIABLE", handle(main, "unset")))
    yield "variable_unset", (packed([main, initializer("total")]), [])
    main = Graph()
    main.table.outputs.append(
        step(main, "STABLEHLO_COMPOSITE", main.input(normal(4)), options=tfl.StableHLOCompositeOptionsT("self", 0))
    )
    yield "composite_recursion", (packed([main]), [])


def structures() -> Iterator[tuple[str, File]]:
    """Those under runs/ are recorded on LiteRT."""
    runs = {
        "accumulator": accumulator(),
        "accumulator_of_inputs": accumulator("input"),
        "accumulator_from_elsewhere": accumulator(seed=2),
        "computed_start": accumulator(is_computed=True),
        "constant_variable": accumulator("nothing"),
        "delay": quantized_delay(),
        "delay_on_two_grids": quantized_delay(0.1),
        "variable_in_a_loop": variable_in_a_loop(),
        "cache": write_then_read(),
        "cache_unshared": write_then_read(read_from="other"),
        "cache_misused": write_then_read(use="DIV"),
        "rnn": streaming_rnn(),
        "rnn_transposed": streaming_rnn(is_transposed=True),
        "decoder": prefill_and_decode(),
        "decoder_negated": prefill_and_decode(sign=-1),
        "decoder_without_decode": prefill_and_decode(keys="prefill"),
        "pair": sum_and_difference(),
        "pair_reordered": sum_and_difference(is_reversed=True),
        "pair_crossed_inputs": sum_and_difference(inputs="right left"),
        "pair_crossed_outputs": sum_and_difference(outputs="difference sum"),
        "composite": composite(),
        "composite_of_tanh": composite("TANH"),
        "sparse": sparse_weights(),
        "maximum_ignoring_scales": maximum(identifier=b"TFL3"),
        "maximum_of_floats": maximum(dtype="float32", identifier=b"TFL3"),
        **{f"{form}_weights": stored_weights(form) for form in ("plain", "float16", "old_hybrid")},
    }
    others = {
        "decoder_imported": prefill_and_decode(keys="", identifier=b"CIR0"),
        "decoder_imported_negated": prefill_and_decode(sign=-1, keys="", identifier=b"CIR0"),
        "pair_imported": sum_and_difference(inputs=""),
        "shuffled_weights": stored_weights("shuffled"),
        "maximum_from_one": maximum(),
        "minimum_from_one": maximum("MINIMUM"),
        "maximum_of_int8": maximum(dtype="int8"),
        "maximum_too_new": maximum(dtype="float32", identifier=b"TFL3", version=5),
    }
    for folder, files in {"runs": runs.items(), "others": others.items(), "damaged": damaged()}.items():
        yield from ((f"{folder}/{name}", file) for name, file in files)
