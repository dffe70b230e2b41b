"""Writes .pt2 files of any length or weight directly, since PyTorch takes minutes to export ten thousand nodes."""

import json
import math
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

Json = dict[str, Any]


def tensor(name: str) -> Json:
    return {"as_tensor": {"name": name}}


def described(shape: list[int]) -> Json:
    return {
        "dtype": 7,  # float32
        "sizes": [{"as_int": size} for size in shape],
        "strides": [{"as_int": math.prod(shape[axis + 1 :])} for axis in range(len(shape))],
        "storage_offset": {"as_int": 0},
        "requires_grad": False,
        "device": {"type": "cpu", "index": None},
        "layout": 7,
    }


class Program:
    """A program whose input `x` and results all have one shape. Weights go to the file as they are made."""

    def __init__(self, path: Path, shape: list[int]) -> None:
        self.archive = zipfile.ZipFile(path, "w")
        self.shape = shape
        self.values = {"x": described(shape)}
        self.weights: Json = {}
        self.nodes: list[Json] = []
        self.random = np.random.default_rng(0)

    def weight(self, shape: list[int]) -> str:
        name = f"weight_{len(self.weights)}"
        self.values[name] = described(shape)
        self.weights[name] = {"path_name": name, "use_pickle": False, "tensor_meta": self.values[name]}
        content = (self.random.random(shape, np.float32) - 0.5) * math.sqrt(12 / shape[-1])
        member = zipfile.ZipInfo(f"model/data/weights/{name}")
        # PyTorch pads each header so that the data starts on a multiple of 64. The zip64 field takes 20 bytes.
        assert self.archive.fp is not None
        padding = -(self.archive.fp.tell() + 30 + len(member.filename) + 4 + 20) % 64
        member.extra = b"FB" + padding.to_bytes(2, "little") + bytes(padding)
        with self.archive.open(member, "w", force_zip64=True) as file:
            file.write(content.data.cast("B"))
        return name

    def call(self, operator: str, /, **arguments: str | float) -> str:
        name = f"{operator.split('.')[0]}_{len(self.nodes)}"
        self.values[name] = described(self.shape)
        inputs = [
            {"name": key, "arg": tensor(value) if isinstance(value, str) else {"as_float": value}}
            for key, value in arguments.items()
        ]
        trace = {"stack_trace": f'File "model.py", line {len(self.nodes) + 1}, in forward\n    x = {name}(x)'}
        self.nodes.append(
            {"target": f"torch.ops.aten.{operator}", "inputs": inputs, "outputs": [tensor(name)], "metadata": trace}
        )
        return name

    def finish(self, *outputs: str) -> None:
        inputs = [tensor(name) for name in [*self.weights, "x"]]
        results = [tensor(name) for name in outputs]
        graph = {"inputs": inputs, "outputs": results, "nodes": self.nodes, "tensor_values": self.values}
        graph |= {"sym_int_values": {}, "sym_bool_values": {}}
        parameters = [{"parameter": {"arg": {"name": name}, "parameter_name": name}} for name in self.weights]
        signature = {
            "input_specs": [*parameters, {"user_input": {"arg": tensor("x")}}],
            "output_specs": [{"user_output": {"arg": result}} for result in results],
        }
        program = {
            "graph_module": {"graph": graph, "signature": signature},
            "schema_version": {"major": 8, "minor": 15},
        }
        self.archive.writestr("model/models/model.json", json.dumps(program))
        self.archive.writestr("model/data/weights/model_weights_config.json", json.dumps({"config": self.weights}))
        self.archive.writestr("model/archive_format", "pt2")
        self.archive.close()


def write_chain(path: Path, kind: str, nodes: int) -> None:
    program, x = Program(path, [4, 16]), "x"
    while len(program.nodes) < nodes:
        if kind == "layers":
            hidden = program.call("linear.default", input=x, weight=program.weight([16, 16]))
            x = program.call("add.Tensor", self=program.call("tanh.default", self=hidden), other=x)
            x = program.call("mul.Tensor", self=x, other=0.9)
        elif kind == "elementwise":
            x = program.call("mul.Tensor", self=program.call("add.Tensor", self=x, other=0.5), other=0.9999)
        elif kind == "equal":  # every result has the same values, which is the hardest case for matching by value
            x = program.call("relu.default", self=x)
        elif kind == "in_place":
            x = program.call("add_.Tensor", self=x if program.nodes else program.call("neg.default", self=x), other=0.5)
        else:  # "fan": every node also reads the input
            x = program.call("add.Tensor", self=program.call("tanh.default", self=x), other="x")
    program.finish(x)


CHAIN_KINDS = ["layers", "elementwise", "equal", "in_place", "fan"]


def write_gains(path: Path, count: int, early: float) -> None:
    """Blocks with a gain of 1.25, of which `early` comes before the activation, and the rest after it."""
    program, x = Program(path, [4, 16]), "x"
    for _ in range(count):
        hidden = program.call("linear.default", input=x, weight=program.weight([16, 16]))
        hidden = program.call("relu.default", self=program.call("mul.Tensor", self=hidden, other=early))
        hidden = program.call("mul.Tensor", self=hidden, other=1.25 / early)
        x = program.call("add.Tensor", self=program.call("sin.default", self=hidden), other="x")
    program.finish(x)


def write_heavy(path: Path, width: int, layers: int) -> None:
    program, x = Program(path, [1, width]), "x"
    for _ in range(layers):
        x = program.call(
            "tanh.default", self=program.call("linear.default", input=x, weight=program.weight([width, width]))
        )
    program.finish(x)
