"""Writes TFLite files operator by operator, and runs them on LiteRT."""

from __future__ import annotations

import os
import pickle
import signal
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as tfl
from ai_edge_litert.interpreter import Interpreter, OpResolverType

Array = Any
TYPE_NAMES = {code: name.lower() for name, code in vars(tfl.TensorType).items() if name.isupper()}
REFERENCE, OPTIMIZED, XNNPACK = (
    OpResolverType.BUILTIN_REF,
    OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    OpResolverType.AUTO,
)


@dataclass(frozen=True)
class Kind:
    """A tensor's type, with its scales and zero point if it is quantized."""

    dtype: str
    scale: Any = None
    zero: int = 0
    axis: int = 0


FLOAT, INT32, INT64, BOOL = Kind("float32"), Kind("int32"), Kind("int64"), Kind("bool")


@dataclass
class Graph:
    """One subgraph, whose tensors are known by their numbers, with a value for each input."""

    table: Any = field(default_factory=lambda: tfl.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[]))
    contents: dict[int, bytes] = field(default_factory=dict)
    codes: list[Any] = field(default_factory=list)
    samples: list[Array] = field(default_factory=list)

    def tensor(self, kind: Kind = FLOAT, shape: Sequence[int] | None = None, name: str = "", **fields: Any) -> int:
        made = tfl.TensorT(name=name or f"t{len(self.table.tensors)}", shape=shape, **fields)
        made.type = getattr(tfl.TensorType, kind.dtype.upper())
        if kind.scale is not None:
            scales = np.atleast_1d(np.float32(kind.scale))
            zeros = np.full(scales.shape, kind.zero, np.int64)
            made.quantization = tfl.QuantizationParametersT(scale=scales, zeroPoint=zeros, quantizedDimension=kind.axis)
        self.table.tensors.append(made)
        return len(self.table.tensors) - 1

    def input(self, values: Array, kind: Kind | None = None, name: str = "", **fields: Any) -> int:
        number = self.tensor(kind or Kind(values.dtype.name), values.shape, name, **fields)
        self.table.inputs.append(number)
        self.samples.append(values)
        return number

    def constant(self, values: Array, kind: Kind | None = None, **fields: Any) -> int:
        number = self.tensor(kind or Kind(values.dtype.name), fields.pop("shape", values.shape), **fields)
        self.contents[number] = values.tobytes()
        return number

    def output(self, kind: Kind = FLOAT, shape: Sequence[int] | None = None, name: str = "") -> int:
        self.table.outputs.append(number := self.tensor(kind, shape, name))
        return number

    def add(self, op: str, inputs: Sequence[int], outputs: Sequence[int], options: Any = None, **fields: Any) -> None:
        """An operator that the schema lacks is a custom one, and its options are bytes."""
        code = getattr(tfl.BuiltinOperator, op, tfl.BuiltinOperator.CUSTOM)
        version = fields.pop("version", 2 if op == "BROADCAST_TO" else 1)
        self.codes.append(
            tfl.OperatorCodeT(min(code, 127), op if code == tfl.BuiltinOperator.CUSTOM else None, version, code)
        )
        made = tfl.OperatorT(inputs=list(inputs), outputs=list(outputs), **fields)
        table = type(options).__name__.removesuffix("T")
        if isinstance(options, (bytes, bytearray)):
            made.customOptions = np.frombuffer(options, np.uint8)
        elif hasattr(tfl.BuiltinOptions, table):
            made.builtinOptionsType, made.builtinOptions = getattr(tfl.BuiltinOptions, table), options
        elif options is not None:
            made.builtinOptions2Type, made.builtinOptions2 = getattr(tfl.BuiltinOptions2, table), options
        self.table.operators.append(made)

    def signature(self, key: str, subgraph: int, inputs: Sequence[str], outputs: Sequence[str]) -> Any:
        """TensorFlow lists the names in alphabetical order."""
        maps = [
            [tfl.TensorMapT(name, number) for name, number in sorted(zip(names, numbers, strict=True))]
            for names, numbers in ((inputs, self.table.inputs), (outputs, self.table.outputs))
        ]
        return tfl.SignatureDefT(*maps, key, subgraph)


def packed(graphs: Sequence[Graph], signatures: Sequence[Any] = (), identifier: bytes = b"TFL3") -> bytes:
    model = tfl.ModelT(version=3, operatorCodes=[], buffers=[tfl.BufferT()], signatureDefs=list(signatures))
    model.subgraphs = [graph.table for graph in graphs]
    for graph in graphs:
        for number, content in graph.contents.items():
            graph.table.tensors[number].buffer = len(model.buffers)
            model.buffers.append(tfl.BufferT(data=np.frombuffer(content, np.uint8)))
        for operator, code in zip(graph.table.operators, graph.codes, strict=True):
            operator.opcodeIndex = len(model.operatorCodes)
            model.operatorCodes.append(code)
    builder = flatbuffers.Builder(1024)
    builder.Finish(model.Pack(builder), identifier)
    return bytes(builder.Output())


def call_in_turn(content: bytes, calls: Sequence[Sequence[Array]], kernels: Any) -> list[list[Array]]:
    interpreter = Interpreter(model_content=content, num_threads=1, experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    results = []
    for inputs in calls:
        for detail, values in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(detail["index"], values)
        interpreter.invoke()
        results.append([interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()])
    return results


def on_litert(content: bytes, inputs: Sequence[Array], kernels: Any) -> list[Array] | str:
    """The outputs, or why there are none. LiteRT may abort on a file, so each run gets a process."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        signal.alarm(20)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        answer: list[Array] | str
        try:
            answer = call_in_turn(content, [inputs], kernels)[0]
        except Exception as error:
            answer = " ".join(str(error).split())
        with os.fdopen(writer, "wb") as pipe:
            pickle.dump(answer, pipe)
        os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as source:
        data = source.read()
    os.waitpid(child, 0)
    return pickle.loads(data) if data else "it aborts"
