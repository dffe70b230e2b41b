"""Records what LiteRT's reference kernels and onert make of single Circle operators.

    pip install ai-edge-litert circle-schema onert
    python tools/circle_fixtures/record.py tests/fixtures/circle/operators.zip

A line of index.txt gives a case's name, whether LiteRT ran it, whether onert ran it and agreed, and the sizes of its
.circle and .npz files. These follow one another in cases.bin, where they compress well together.
"""

from __future__ import annotations

import io
import os
import pickle
import signal
import sys
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from control_cases import control
from elementwise_cases import binary, normalizations, reductions, unary
from integer_cases import integer_arithmetic
from layer_cases import images, products, recurrent
from model import (
    PLAIN,
    QUANTIZED,
    Case,
    Grid,
    Operand,
    fixed_grid,
    grid_for,
    serialise,
    typed_operands,
)
from movement_cases import indexing, movement
from onert.native.libnnfw_api_pybind import infer, prepare_config

Arrays = list[np.ndarray]


def isolated(run: Callable[[], Arrays]) -> Arrays | None:
    """A runtime may abort on a model that it cannot run, so each gets a process."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            signal.alarm(10)
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            with os.fdopen(writer, "wb") as pipe:
                pipe.write(pickle.dumps(run()))
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as answer:
        content = answer.read()
    os.waitpid(child, 0)
    return pickle.loads(content) if content else None


def on_litert(model: bytes, inputs: Arrays, resolver: OpResolverType) -> Arrays:
    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    for detail, array in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(detail["index"], array)
    interpreter.invoke()
    return [np.asarray(interpreter.get_tensor(detail["index"])) for detail in interpreter.get_output_details()]


def on_onert(model: bytes, inputs: Arrays) -> Arrays:
    with tempfile.NamedTemporaryFile(suffix=".circle") as file:
        file.write(model)
        file.flush()
        session = infer.nnfw_session(file.name, "cpu")
        session.set_prepare_config(prepare_config.ENABLE_INTERNAL_OUTPUT_ALLOC)
        session.prepare()
        for position, array in enumerate(inputs):
            session.set_input(position, array)
        session.run()
        return [np.array(session.get_output(position)) for position in range(session.output_size())]


def litert_results(case: Case, operands: list[Operand | None], results: list[Operand]) -> Arrays | None:
    """The reference kernels' results, if the kernels that LiteRT ships by default run the model too."""
    model = serialise(case, operands, results, for_litert=True)
    inputs = [operand.array for operand in operands if operand and not operand.constant]
    shipped = isolated(lambda: on_litert(model, inputs, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES))
    if shipped is None or case.shipped:
        return shipped
    return isolated(lambda: on_litert(model, inputs, OpResolverType.BUILTIN_REF)) or shipped


def declared_results(case: Case, kind: str, operands: list[Operand | None], guide: Arrays) -> list[Operand]:
    """`guide` gives each result's shape and range."""
    results = []
    for wanted, values in zip(case.results, guide, strict=True):
        own = wanted or kind
        result = Operand(np.zeros(values.shape, (PLAIN | QUANTIZED).get(own, own)))
        if own in QUANTIZED and case.scale == "same":
            result = replace(result, grid=next(o.grid for o in operands if o and o.grid))
        elif own in QUANTIZED and isinstance(case.scale, Grid):
            result = replace(result, grid=case.scale)
        elif own in QUANTIZED and isinstance(case.scale, tuple):
            result = replace(result, grid=fixed_grid(*case.scale, own))
        elif own in QUANTIZED:
            result = replace(result, grid=grid_for(values * 0.9, own))  # so that some values saturate
        results.append(result)
    return results


def guide_for(case: Case) -> Arrays:
    if case.subgraphs:
        return [result.array for result in case.subgraphs[-1][1]]
    kind = case.types.split()[0]
    kind = kind if kind in PLAIN else "f32"
    operands = typed_operands(case, kind)
    unshaped = declared_results(case, kind, operands, [np.zeros(())] * len(case.results))
    found = litert_results(case, operands, unshaped)
    return found or [np.zeros(evident_shape(case, [operand.array for operand in operands if operand]))]


def evident_shape(case: Case, arrays: Arrays) -> tuple[int, ...]:
    """The result's shape in the cases that LiteRT cannot run."""
    if case.op == "BATCH_MATMUL":
        return (*arrays[0].shape[:-1], arrays[1].shape[-1])
    if "broadcast" in case.label:
        return np.broadcast_shapes(*(array.shape for array in arrays))
    return {"PAD": (2,), "PADV2": (2,), "SLICE": (1,), "STRIDED_SLICE": (1,)}.get(case.op, ()) * arrays[
        0
    ].ndim or arrays[0].shape


def agree(first: Arrays, second: Arrays) -> bool:
    slack = 1e-4 if first[0].dtype.kind == "f" else 0 if first[0].dtype.kind == "b" else 1
    return all(
        a.size == b.size
        and np.allclose(
            a.ravel().astype(float),
            b.ravel().astype(float),
            1e-4,
            slack,
            equal_nan=True,
        )
        for a, b in zip(first, second, strict=True)
    )


def record(case: Case, kind: str, guide: Arrays) -> tuple[str, bytes]:
    name = "_".join(part for part in (case.op, case.label, kind) if part)
    operands = typed_operands(case, kind)
    results = declared_results(case, kind, operands, guide)
    inputs = [operand.array for operand in operands if operand and not operand.constant]
    litert = litert_results(case, operands, results)
    if litert:
        results = [replace(r, array=np.zeros(a.shape, r.array.dtype)) for r, a in zip(results, litert, strict=True)]
    model = serialise(case, operands, results, for_litert=False)
    onert = isolated(lambda: on_onert(model, inputs))
    if onert and litert and case.onert_agrees and not agree(litert, onert):
        print(f"{name}: onert runs it, but disagrees with LiteRT")
        onert = None
    outputs = [a.reshape(r.array.shape) for a, r in zip(litert or onert or [], results, strict=False)]
    arrays = io.BytesIO()
    with zipfile.ZipFile(arrays, "w") as inner:
        for prefix, group in (("input", inputs), ("output", outputs)):
            for position, array in enumerate(group):
                with inner.open(zipfile.ZipInfo(f"{prefix}{position}.npy"), "w") as member:
                    np.save(member, array)
    line = f"{name} {int(bool(litert))} {int(bool(onert))} {len(model)} {len(arrays.getvalue())}\n"
    return line, model + arrays.getvalue()


def main() -> None:
    families = (
        unary,
        binary,
        reductions,
        normalizations,
        products,
        images,
        movement,
        indexing,
        recurrent,
        integer_arithmetic,
        control,
    )
    guided = [(case, guide_for(case)) for family in families for case in family()]
    lines, files = zip(
        *(record(case, kind, guide) for case, guide in guided for kind in case.types.split()),
        strict=True,
    )
    with zipfile.ZipFile(sys.argv[1], "w") as archive:
        archive.writestr(zipfile.ZipInfo("index.txt"), "".join(lines), zipfile.ZIP_DEFLATED)
        archive.writestr(zipfile.ZipInfo("cases.bin"), b"".join(files), zipfile.ZIP_DEFLATED, 9)


if __name__ == "__main__":
    main()
