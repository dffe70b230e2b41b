"""Checks the verdict on trained weights: no false alarm, and each small planted change found at its node.

    python examples/export_pretrained.py FOLDER
    python tools/check_pretrained.py FOLDER

Each change is made in a copy of the .pt2, whose conversion is then a wrong one for the original. Needs only NumPy.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Json = dict[str, Any]
Weights = np.ndarray[Any, np.dtype[np.float32]]
NORMS = ("layer_norm", "batch_norm")


class Archive:
    def __init__(self, path: Path) -> None:
        with zipfile.ZipFile(path) as archive:
            self.members = {name: archive.read(name) for name in archive.namelist()}
        self.program: Json = json.loads(self.members[self.find("models/model.json")])

    def find(self, ending: str) -> str:
        return next(name for name in self.members if name.endswith(ending))

    def nodes(self, operators: tuple[str, ...]) -> list[Json]:
        return [
            node for node in self.program["graph_module"]["graph"]["nodes"] if node["target"].split(".")[3] in operators
        ]

    def change_weight(self, node: Json, argument: str, change: Callable[[Weights], None]) -> None:
        value = next(given["arg"]["as_tensor"]["name"] for given in node["inputs"] if given["name"] == argument)
        specs = [spec.get("parameter") for spec in self.program["graph_module"]["signature"]["input_specs"]]
        parameter = next(spec["parameter_name"] for spec in specs if spec and spec["arg"]["name"] == value)
        config = json.loads(self.members[self.find("model_weights_config.json")])["config"][parameter]
        member = self.find("/" + config["path_name"])
        shape = [size["as_int"] for size in config["tensor_meta"]["sizes"]]
        weights = np.frombuffer(self.members[member], np.float32).reshape(shape).copy()
        change(weights)
        self.members[member] = weights.tobytes()

    def save(self, path: Path) -> None:
        self.members[self.find("models/model.json")] = json.dumps(self.program).encode()
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in self.members.items():
                archive.writestr(name, content)


def set_argument(node: Json, name: str, value: Json) -> None:
    node["inputs"] = [
        *(given for given in node["inputs"] if given["name"] != name),
        {"name": name, "arg": value, "kind": 2},
    ]


def other_epsilon(_: Archive, node: Json) -> None:
    """To the default of another framework: Keras's for batch norm, and PyTorch's for BERT's layer norm."""
    set_argument(node, "eps", {"as_float": 1e-3 if "batch_norm" in node["target"] else 1e-5})


def other_gelu(_: Archive, node: Json) -> None:
    set_argument(node, "approximate", {"as_string": "tanh"})


def drop_middling_element(weights: Weights) -> None:
    weights.flat[np.argsort(np.abs(weights), axis=None)[weights.size // 2]] = 0


def one_bias_dropped(archive: Archive, node: Json) -> None:
    archive.change_weight(node, "bias", drop_middling_element)


def one_weight_dropped(archive: Archive, node: Json) -> None:
    archive.change_weight(node, "weight", drop_middling_element)


def one_row_repeated(archive: Archive, node: Json) -> None:
    archive.change_weight(node, "weight", lambda rows: np.copyto(rows[len(rows) // 2], rows[len(rows) // 2 - 1]))


# Each change, the operators that it applies to, and how deep among those it is made.
THROUGHOUT = (0.1, 0.5, 0.9)
CHANGES: list[tuple[Callable[[Archive, Json], None], tuple[str, ...], tuple[float, ...]]] = [
    (other_epsilon, NORMS, THROUGHOUT),
    (other_gelu, ("gelu",), THROUGHOUT),
    (one_bias_dropped, NORMS, THROUGHOUT),
    (one_row_repeated, ("embedding",), (0,)),
    (one_weight_dropped, ("linear",), (0.95,)),  # the very last of MiniLM is a pooler that nothing reads
]


def check(circlet: str, model: Path, scratch: Path) -> bool:
    def run(*arguments: object) -> int:
        return subprocess.run([circlet, *map(str, arguments)], capture_output=True).returncode

    candidate, result, report = scratch / "model.circle", scratch / "result.npz", scratch / "report.json"
    run("convert", model, "-o", candidate)
    run("run", candidate, "--inputs", model.with_name(f"{model.stem}_inputs.npz"), "-o", result)
    (got,), (want,) = np.load(result).values(), np.load(model.with_name(f"{model.stem}_expected.npz")).values()
    passed = run("verify", model, candidate) == 0 and np.allclose(got, want, rtol=1e-4, atol=1e-4 * np.abs(want).max())
    print(f"{model.stem}: {'right' if passed else 'WRONG'}, at most {np.abs(got - want).max():.2g} from PyTorch")
    for change, operators, depths in CHANGES:
        for depth in depths:
            archive = Archive(model)
            if not (nodes := archive.nodes(operators)):
                break
            node = nodes[int(depth * len(nodes))]
            name = node["outputs"][0]["as_tensor"]["name"]
            change(archive, node)
            archive.save(scratch / "changed.pt2")
            run("convert", scratch / "changed.pt2", "-o", candidate)
            fails = run("verify", model, candidate, "--json", report) == 1
            fault = json.loads(report.read_text())["first_divergence"] if fails else {"source_nodes": []}
            found = name in fault["source_nodes"]
            passed = passed and found
            outcome = (
                f"{float(fault['times_noise']):.3g} times the noise" if found else f"MISSED {fault['source_nodes']}"
            )
            print(f"  {change.__name__} at {name}: {outcome}", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--circlet", default="build/release/bin/circlet")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        results = [check(options.circlet, model, Path(scratch)) for model in sorted(options.folder.glob("*.pt2"))]
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
