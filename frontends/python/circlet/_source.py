"""A model as the caller holds it, turned into a file. PyTorch is used only if the caller has imported it."""

from __future__ import annotations

import copy
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from circlet import _arrays
from circlet._errors import Error
from circlet._options import FilePath, existing, is_path

if TYPE_CHECKING:
    from torch.export import ExportedProgram
    from torch.nn import Module

ModelLike: TypeAlias = "FilePath | ExportedProgram | Module"


def call_arguments(sample: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A copy of one sample, as PyTorch takes it."""
    import numpy as np
    import torch
    from torch.utils._pytree import tree_map

    def copied(leaf: Any) -> Any:
        if isinstance(leaf, np.ndarray):
            return torch.from_numpy(_arrays.to_numpy(leaf).copy())
        return leaf.detach().clone() if isinstance(leaf, torch.Tensor) else leaf

    if isinstance(sample, Mapping):
        return (), tree_map(copied, dict(sample))
    return tree_map(copied, tuple(sample) if isinstance(sample, list | tuple) else (sample,)), {}


class Source:
    """The model's file, and a folder for whatever else has to be on disk during one call."""

    def __init__(self, model: ModelLike, example_inputs: Any, folder: Path) -> None:
        self._folder = folder
        self.program: ExportedProgram | None = None
        if is_path(model):
            self.path = existing(model)
            return
        torch = sys.modules.get("torch")
        if torch is None or not isinstance(model, torch.nn.Module | torch.export.ExportedProgram):
            raise TypeError(f"a model is a path, an ExportedProgram or a torch.nn.Module, not a {type(model).__name__}")
        self.program = model
        if isinstance(model, torch.nn.Module):
            if example_inputs is None or is_path(example_inputs):
                raise TypeError("a torch.nn.Module needs example_inputs to be exported with, such as (x,)")
            self.program = torch.export.export(model, *call_arguments(example_inputs))
        self.path = str(folder / f"{type(model).__name__}.pt2")
        torch.export.save(self.program, self.path)

    def packed(self, sample: Any) -> list[_arrays.Packed]:
        return [_arrays.pack(name, value) for name, value in model_inputs(self.program, sample).items()]

    def saved(self, name: str, inputs: Any) -> str:
        """The path of a data set that holds these samples."""
        if is_path(inputs):
            return str(inputs)
        folder = self._folder / name
        folder.mkdir()
        for number, sample in enumerate(_arrays.samples_of(inputs)):
            if is_path(sample):
                (folder / f"{number}{Path(sample).suffix}").symlink_to(Path(existing(sample)).absolute())
            else:
                _arrays.save(folder / f"{number}.npz", model_inputs(self.program, sample))
        return str(folder)

    def with_files(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """The options, with files in place of arrays."""
        options = dict(options)
        if options.get("calibration") is not None:
            options["calibration"] = self.saved("calibration", options["calibration"])
        if options.get("outputs") is not None and not is_path(options["outputs"]):
            options["outputs"] = _arrays.save(self._folder / "outputs.npz", _arrays.named(options["outputs"]))
        return options

    def without_folder(self, text: str) -> str:
        return text.replace(f"{self._folder}/", "")


def _children(tree: Any) -> list[Any]:
    return [tree.child(i) for i in range(tree.num_children)]


def _in_order(trees: list[Any], values: Sequence[Any]) -> list[Any]:
    """The values, with each dict among them as a list in the order that its entries had in the export."""
    ordered = list(values)
    for position, (tree, value) in enumerate(zip(trees, values)):
        if isinstance(value, Mapping) and isinstance(tree.context, list):
            if set(value) != set(tree.context):
                raise ValueError(f"the export takes a dict of {tree.context}, not of {list(value)}")
            value = [value[key] for key in tree.context]
        if isinstance(value, list | tuple):
            ordered[position] = _in_order(_children(tree), value)
    return ordered


def model_inputs(program: ExportedProgram | None, sample: Any) -> dict[str, Any]:
    """One call's arrays by name, without the arguments that the export baked in, which must be as they were."""
    if program is None:
        return _arrays.named(sample)
    specs = [spec.arg for spec in program.graph_signature.input_specs if spec.kind.name == "USER_INPUT"]
    specs = [spec for spec in specs if getattr(spec, "value", True) is not None]
    positional, keywords = (program.call_spec.in_spec.child(i) for i in range(2))
    if not isinstance(sample, Mapping):
        arguments = sample if isinstance(sample, list | tuple) else (sample,)
        values = _arrays.leaves(_in_order(_children(positional) + _children(keywords), arguments))
    elif set(keywords.context) == set(sample):
        values = _arrays.leaves(_in_order(_children(keywords), [sample[name] for name in keywords.context]))
    else:
        return _arrays.named(sample)
    if len(values) != len(specs):
        return _arrays.named(sample if isinstance(sample, Mapping) else values)
    for spec, value in zip(specs, values):
        if hasattr(spec, "value") and spec.value != value:
            raise ValueError(f"the export fixed '{spec.name}' at {spec.value!r}, so it cannot be {value!r}")
    return {spec.name: value for spec, value in zip(specs, values) if not hasattr(spec, "value")}


def torch_outputs(model: Module | ExportedProgram, arguments: Any, keywords: Any) -> list[Any]:
    """What PyTorch itself computes. The model's buffers and the arguments stay as they are."""
    import torch
    from torch.utils._pytree import tree_leaves

    module = copy.deepcopy(model if isinstance(model, torch.nn.Module) else model.module())
    (arguments, keywords), _ = call_arguments((arguments, keywords))
    with torch.no_grad():
        return [leaf for leaf in tree_leaves(module(*arguments, **keywords)) if leaf is not None]


@contextmanager
def opened(model: ModelLike, example_inputs: Any = None, inputs: Any = None) -> Iterator[Source]:
    """A module without example inputs is exported with the first sample of `inputs`."""
    if example_inputs is None and inputs is not None:
        example_inputs = _arrays.samples_of(inputs)[0]
    with tempfile.TemporaryDirectory(prefix="circlet-") as folder:
        source = Source(model, example_inputs, Path(folder))
        try:
            yield source
        except Error as error:
            error.args = (source.without_folder(str(error)),)
            raise
