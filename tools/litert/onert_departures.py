"""Writes a small model around each way in which onert departs from Circle, and sees whether `verify` finds it.

pip install ai-edge-litert onert
python tools/litert/onert_departures.py build/release/bin/circlet
"""

from __future__ import annotations

import json
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as tfl
from files import BOOL, FLOAT, INT32, Graph, Kind, packed

RUNNER = Path(__file__).parents[2] / "frontends/python/circlet/onert_runner.py"


class Sketch(Graph):
    """Most models have a TANH before the operators in question, and a SIN after them."""

    def __init__(self) -> None:
        super().__init__()
        self.others: list[Sketch] = []

    def step(self, op: str, inputs: Sequence[int], shape: list[int], options: Any = None, kind: Kind = FLOAT) -> int:
        self.add(op, inputs, [result := self.sized(kind, shape)], options)
        return result

    def sized(self, kind: Kind, shape: list[int]) -> int:
        return self.tensor(kind, [abs(size) for size in shape], shapeSignature=shape if -1 in shape else None)

    def start(self, shape: list[int]) -> int:
        self.table.inputs.append(x := self.sized(FLOAT, shape))
        return self.step("TANH", [x], shape)

    def end(self, x: int, shape: list[int]) -> None:
        self.table.outputs.append(self.step("SIN", [x], shape))

    def ints(self, *values: int) -> int:
        return self.constant(np.array(values, np.int32))

    def weights(self, *shape: int) -> int:
        return self.constant(np.random.default_rng(0).normal(size=shape).astype(np.float32))


def keep_num_dims(g: Sketch) -> str:
    options = tfl.FullyConnectedOptionsT(keepNumDims=True)
    g.end(g.step("FULLY_CONNECTED", [g.start([2, 3, 4]), g.weights(5, 4), g.weights(5)], [2, 3, 5], options), [2, 3, 5])
    return "FULLY_CONNECTED"


def reshape_to_rank_0(g: Sketch) -> str:
    largest = g.step("REDUCE_MAX", [g.start([-1, 4]), g.ints(0, 1)], [1, 1], tfl.ReducerOptionsT(keepDims=True))
    g.end(g.step("RESHAPE", [largest, g.ints()], [], tfl.ReshapeOptionsT(newShape=[])), [])
    return "RESHAPE"


def output_that_is_read_later(g: Sketch) -> str:
    g.table.outputs.append(x := g.step("EXP", [g.start([8])], [8]))
    for op in ("NEG", "COS", "ABS"):
        x = g.step(op, [x], [8])
    g.end(x, [8])
    return "EXP COS NEG"


def output_with_a_size_from_shape(g: Sketch) -> str:
    x = g.start([-1, 4])
    sizes = g.step("SHAPE", [x], [2], tfl.ShapeOptionsT(tfl.TensorType.INT32), INT32)
    doubled = g.step("MUL", [sizes, g.ints(2, 1)], [2], tfl.MulOptionsT(), INT32)
    g.table.outputs.append(g.step("FILL", [doubled, g.constant(np.array(2, np.float32))], [-1, 4]))
    return "FILL"


def constant_left_operand(g: Sketch) -> str:
    g.end(
        g.step("BATCH_MATMUL", [g.weights(2, 3, 4), g.start([2, 4, 5])], [2, 3, 5], tfl.BatchMatMulOptionsT()),
        [2, 3, 5],
    )
    return "BATCH_MATMUL"


def reduction_of_other_axes(g: Sketch) -> str:
    g.end(g.step("SUM", [g.start([2, 3, 4, 5]), g.ints(1)], [2, 4, 5], tfl.ReducerOptionsT()), [2, 4, 5])
    return "SUM"


def cast_of_uint8(g: Sketch) -> str:
    scaled = g.step(
        "MUL", [g.step("ABS", [g.start([8])], [8]), g.constant(np.array([200], np.float32))], [8], tfl.MulOptionsT()
    )
    types = tfl.TensorType
    small = g.step("CAST", [scaled], [8], tfl.CastOptionsT(types.FLOAT32, types.UINT8), Kind("uint8"))
    ones = g.constant(np.ones(2, np.uint8))
    g.table.outputs.append(g.step("CONCATENATION", [small, ones], [10], tfl.ConcatenationOptionsT(), Kind("uint8")))
    return "CONCATENATION CAST"


def computed_bounds(g: Sketch) -> str:
    x = g.start([6])
    sizes = g.step("SHAPE", [x], [1], tfl.ShapeOptionsT(tfl.TensorType.INT32), INT32)
    last = g.step("SUB", [sizes, g.ints(2)], [1], tfl.SubOptionsT(), INT32)
    g.end(g.step("STRIDED_SLICE", [x, g.ints(0), last, g.ints(1)], [4], tfl.StridedSliceOptionsT()), [4])
    return "STRIDED_SLICE"


def reshape_of_nothing(g: Sketch) -> str:
    g.table.outputs.append(
        g.step("RESHAPE", [g.sized(FLOAT, [3, 0]), g.ints(3, 0)], [3, 0], tfl.ReshapeOptionsT([3, 0]))
    )
    g.end(g.start([8]), [8])
    return "RESHAPE"


def loop_over_dynamic_shapes(g: Sketch) -> str:
    condition, body = g.others = [Sketch(), Sketch()]
    for inner in (condition, body):
        inner.table.inputs = [inner.sized(INT32, [1]), inner.sized(FLOAT, [-1, 4])]
    condition.table.outputs = [condition.step("LESS", [0, condition.ints(3)], [1], kind=BOOL)]
    body.table.outputs = [
        body.step("ADD", [0, body.ints(1)], [1], tfl.AddOptionsT(), INT32),
        body.step("CONCATENATION", [1, 1], [-1, 4], tfl.ConcatenationOptionsT(0)),
    ]
    results = [g.sized(INT32, [1]), g.sized(FLOAT, [-1, 4])]
    g.add("WHILE", [g.ints(0), g.start([-1, 4])], results, tfl.WhileOptionsT(1, 2))
    g.end(results[1], [-1, 4])
    return "SIN WHILE"


def gelu_and_broadcast_to(g: Sketch) -> str:
    """onert has both, so this one must pass."""
    x = g.step("GELU", [g.start([1, 4])], [1, 4], tfl.GeluOptionsT())
    g.end(g.step("BROADCAST_TO", [x, g.ints(3, 4)], [3, 4]), [3, 4])
    return ""


def is_found(program: str, build: Callable[[Sketch], str], folder: Path) -> bool:
    culprit = build(graph := Sketch())
    model, report = folder / f"{build.__name__}.circle", folder / "report.json"
    model.write_bytes(packed([graph, *graph.others], identifier=b"CIR0"))
    runner = shlex.join([sys.executable, str(RUNNER)])
    command = [program, "verify", str(model), str(model), "--runner", runner, "--json", str(report)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    fault = json.loads(report.read_text()).get("first_divergence")
    blamed = " ".join(operator["op"] for operator in fault["circle_operators"]) if fault else ""
    is_right = done.returncode == (1 if culprit else 0) and blamed == culprit
    print(f"{build.__name__}: {'ok' if is_right else 'MISSED'}: {blamed} {fault['message'] if fault else done.stderr}")
    return is_right


def main() -> int:
    cases = [keep_num_dims, reshape_to_rank_0, output_that_is_read_later, output_with_a_size_from_shape,
             constant_left_operand, reduction_of_other_axes, cast_of_uint8, computed_bounds, reshape_of_nothing,
             loop_over_dynamic_shapes, gelu_and_broadcast_to]  # fmt: skip
    with tempfile.TemporaryDirectory() as folder:
        return int(not all([is_found(sys.argv[1], case, Path(folder)) for case in cases]))


if __name__ == "__main__":
    sys.exit(main())
