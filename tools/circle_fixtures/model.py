"""Describes a model of one operator, gives it a type of data, and serialises it with ONE's own Python bindings."""

from __future__ import annotations

import importlib
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import flatbuffers
import numpy as np
from circle_schema import circle

PLAIN = {
    "f32": "float32", "f16": "float16", "f64": "float64", "bool": "bool", "i8": "int8", "u8": "uint8",
    "i16": "int16", "u16": "uint16", "i32": "int32", "u32": "uint32", "i64": "int64",
}  # fmt: skip
QUANTIZED = {"q8": "int8", "qu8": "uint8", "q16": "int16"}


@dataclass(frozen=True)
class Grid:
    scales: np.ndarray
    zero_points: np.ndarray
    axis: int = 0


@dataclass(frozen=True)
class Operand:
    """Data, weights and biases take the case's type. A fixed operand keeps its own."""

    array: np.ndarray
    role: Literal["data", "weights", "bias", "fixed", "variable"] = "fixed"
    constant: bool = True
    axis: int | None = None  # of the weights' channels, if each has a scale
    grid: Grid | None = None
    stored_as: str | None = None  # a type that NumPy lacks


@dataclass(frozen=True)
class Case:
    op: str
    operands: list[Operand | None]
    table: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    label: str = ""
    types: str = "f32"
    results: tuple[str | None, ...] = (None,)  # each one's type; None for that of the data
    # How a quantized result gets its scale: as the data's, from its range, from these fixed ends, or as given.
    scale: Literal["same", "range"] | tuple[float, float] | Grid = "range"
    shipped: bool = False  # record LiteRT's default kernel, not its reference
    onert_agrees: bool = True  # False where it is known to round otherwise, so that running is enough
    # Subgraphs 1, 2 and so on: an operator on plain operands, and a tensor like each of its results.
    subgraphs: tuple[tuple[Case, list[Operand]], ...] = ()


def grid_for(values: np.ndarray, kind: str, axis: int | None = None, symmetric: bool = False) -> Grid:
    others = tuple(i for i in range(values.ndim) if i != axis)
    low = np.minimum(values.min(others), 0).reshape(-1)
    high = np.maximum(values.max(others), 1e-3).reshape(-1)
    limits = np.iinfo(QUANTIZED[kind])
    if symmetric or kind == "q16":
        return Grid(
            (np.maximum(-low, high) / limits.max).astype(np.float32),
            np.zeros(low.size, np.int64),
            axis or 0,
        )
    scales = ((high - low) / 255).astype(np.float32)
    return Grid(scales, np.round(limits.min - low / scales).astype(np.int64), axis or 0)


def fixed_grid(low: float, high: float, kind: str) -> Grid:
    if kind == "q16":
        return Grid(np.array([max(-low, high) / 32768], np.float32), np.zeros(1, np.int64))
    scale = (high - low) / 256
    zero_point = min(round(-low / scale), 255) + np.iinfo(QUANTIZED[kind]).min
    return Grid(np.array([scale], np.float32), np.array([zero_point], np.int64))


def on_grid(operand: Operand, grid: Grid, dtype: str) -> Operand:
    shape = [-1 if i == grid.axis else 1 for i in range(operand.array.ndim)]
    steps = np.round(operand.array / grid.scales.reshape(shape)) + grid.zero_points.reshape(shape)
    return replace(
        operand,
        array=np.asarray(np.clip(steps, np.iinfo(dtype).min, np.iinfo(dtype).max), dtype),
        grid=grid,
    )


def as_plain(values: np.ndarray, dtype: str) -> np.ndarray:
    if dtype == "bool":
        return np.asarray(values > 0)
    if np.dtype(dtype).kind == "f":
        return values.astype(dtype)
    whole = np.sign(values) * np.ceil(np.abs(values) * 2)  # never 0, so that it can divide
    return np.asarray(np.abs(whole) if np.dtype(dtype).kind == "u" else whole, dtype)


def typed_operands(case: Case, kind: str) -> list[Operand | None]:
    data = [o.array.ravel() for o in case.operands if o and o.role == "data"]
    typed: list[Operand | None] = []
    for operand in case.operands:
        if operand is None or operand.role in ("fixed", "variable"):
            typed.append(operand)
        elif kind in PLAIN:
            typed.append(replace(operand, array=as_plain(operand.array, PLAIN[kind])))
        elif operand.role == "data":
            covered = np.concatenate(data) if case.scale == "same" else operand.array
            typed.append(on_grid(operand, operand.grid or grid_for(covered, kind), QUANTIZED[kind]))
        elif operand.role == "weights":  # TFLite's schemes: uint8 with one scale, and otherwise symmetric int8
            grid = grid_for(operand.array, kind) if kind == "qu8" else grid_for(operand.array, "q8", operand.axis, True)
            typed.append(on_grid(operand, grid, "uint8" if kind == "qu8" else "int8"))
        else:
            first, second = (o.grid.scales for o in typed if o and o.grid)
            grid = Grid(first * second, np.zeros((first * second).size, np.int64))
            typed.append(on_grid(operand, grid, "int64" if kind == "q16" else "int32"))
    return typed


def stored_bytes(operand: Operand) -> np.ndarray:
    raw = np.frombuffer(operand.array.tobytes(), np.uint8)
    if operand.stored_as != "int4":
        return raw
    nibbles = np.append(raw & 15, np.zeros(raw.size % 2, np.uint8))
    return nibbles[0::2] | nibbles[1::2] << 4


def append_graph(model: Any, case: Case, operands: list[Operand | None], results: list[Operand]) -> None:
    graph, operator = circle.SubGraph.SubGraphT(), circle.Operator.OperatorT()
    graph.tensors, graph.inputs = [], []

    def add(operand: Operand, is_result: bool = False) -> int:
        tensor = circle.Tensor.TensorT()
        tensor.name, tensor.shape = f"t{len(graph.tensors)}", list(operand.array.shape)
        tensor.type = getattr(
            circle.TensorType.TensorType,
            (operand.stored_as or operand.array.dtype.name).upper(),
        )
        tensor.isVariable = operand.role == "variable"
        if operand.grid:
            tensor.quantization = circle.QuantizationParameters.QuantizationParametersT()
            tensor.quantization.scale = operand.grid.scales.tolist()
            tensor.quantization.zeroPoint = operand.grid.zero_points.tolist()
            tensor.quantization.quantizedDimension = operand.grid.axis
        if not operand.constant:
            graph.inputs.append(len(graph.tensors))
        elif not is_result and not tensor.isVariable:
            tensor.buffer = len(model.buffers)
            model.buffers.append(circle.Buffer.BufferT())
            model.buffers[-1].data = stored_bytes(operand)
        graph.tensors.append(tensor)
        return len(graph.tensors) - 1

    operator.inputs = [add(operand) if operand else -1 for operand in operands]
    operator.outputs = graph.outputs = [add(result, is_result=True) for result in results]
    if case.table:
        name = case.table + "Options"
        operator.builtinOptionsType = getattr(circle.BuiltinOptions.BuiltinOptions, name)
        operator.builtinOptions = getattr(importlib.import_module(f"circle_schema.v0_10.circle.{name}"), name + "T")()
        for option, value in case.options.items():
            getattr(operator.builtinOptions, option)  # a misspelt option must not pass
            setattr(operator.builtinOptions, option, value)
    code = circle.OperatorCode.OperatorCodeT()
    code.builtinCode = getattr(circle.BuiltinOperator.BuiltinOperator, case.op)
    code.deprecatedBuiltinCode = min(code.builtinCode, 127)
    code.version = 2 if case.op == "BROADCAST_TO" else 1
    graph.operators, operator.opcodeIndex = [operator], len(model.operatorCodes)
    model.operatorCodes.append(code)
    model.subgraphs.append(graph)


def serialise(case: Case, operands: list[Operand | None], results: list[Operand], for_litert: bool) -> bytes:
    model = circle.Model.ModelT()
    model.buffers, model.subgraphs, model.operatorCodes = [circle.Buffer.BufferT()], [], []
    append_graph(model, case, operands, results)
    for inner, inner_results in case.subgraphs:
        append_graph(model, inner, inner.operands, inner_results)
    model.version = 3 if for_litert else 0
    builder = flatbuffers.Builder(1024)
    builder.Finish(model.Pack(builder), b"TFL3" if for_litert else b"CIR0")
    return bytes(builder.Output())
