"""Runs the models of cases.txt on ONNX Runtime, and writes them with its results to tests/fixtures/onnx/cases.zip.

Needs the packages onnx and onnxruntime. The archive has a folder for each case, with `model.onnx`, and either `refusal`
or `inputs_N.npz` and `expected_N.npz`. A file `unconverted` marks a model that runs but does not convert.
"""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnx.reference
import onnxruntime

HERE = Path(__file__).resolve().parent
SIZES = ({"n": 2, "m": 3}, {"n": 5, "m": 1})


def random_array(value: onnx.ValueInfoProto, sizes: dict[str, int], random: np.random.Generator) -> np.ndarray:
    tensor = value.type.tensor_type
    shape = [sizes[size.dim_param] if size.dim_param else size.dim_value for size in tensor.shape.dim]
    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    if dtype.kind == "f":
        return random.standard_normal(shape).astype(dtype)
    low, high = {"b": (0, 2), "u": (0, 256), "i": (-2, 3)}[dtype.kind]
    return random.integers(low, high, shape).astype(dtype)


def model_of(text: str, opset: str, random: np.random.Generator) -> onnx.ModelProto:
    imports = f'"" : {opset}, "com.microsoft" : 1, "own" : 1'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> main {text}")
    for value in [value for value in model.graph.input if value.name.startswith("w")]:
        model.graph.initializer.append(onnx.numpy_helper.from_array(random_array(value, {}, random), value.name))
        model.graph.input.remove(value)
    return model


def npz(arrays: list[np.ndarray]) -> bytes:
    file = io.BytesIO()
    np.savez(file, *arrays)
    return file.getvalue()


def files_of(heading: str, text: str) -> Iterator[tuple[str, bytes]]:
    name, opset, *_ = heading.split()
    random = np.random.default_rng(zlib.crc32(name.encode()))
    model = model_of(text, opset, random)
    yield f"{name}/model.onnx", model.SerializeToString()
    if refusal := heading.partition("refused: ")[2]:
        yield f"{name}/refusal", refusal.encode()
        return
    if heading.endswith("unconverted"):
        yield f"{name}/unconverted", b""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if "by_onnx" in heading:
        run = onnx.reference.ReferenceEvaluator(model).run
    else:
        run = onnxruntime.InferenceSession(model.SerializeToString(), options).run
    is_open = any(size.dim_param for value in model.graph.input for size in value.type.tensor_type.shape.dim)
    for number, sizes in enumerate(SIZES if is_open else SIZES[:1]):
        inputs = {value.name: random_array(value, sizes, random) for value in model.graph.input}
        yield f"{name}/inputs_{number}.npz", npz(list(inputs.values()))
        yield f"{name}/expected_{number}.npz", npz(run(None, inputs))


def main() -> None:
    onnxruntime.set_default_logger_severity(3)
    parts = re.split(r"^== (.*)\n", (HERE / "cases.txt").read_text(), flags=re.MULTILINE)
    with zipfile.ZipFile(HERE.parents[1] / "tests/fixtures/onnx/cases.zip", "w") as archive:
        for heading, text in zip(parts[1::2], parts[2::2], strict=True):
            for name, content in files_of(heading, text):
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    main()
