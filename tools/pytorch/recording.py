"""Exports a program and records what PyTorch itself computes for it."""

from __future__ import annotations

import copy
import io
import re
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree

TORCH_FOLDER = str(Path(torch.__file__).parent)


class Function(nn.Module):
    """Calls `body` with the inputs, preceded by the module itself if that holds layers or buffers."""

    def __init__(self, body: Callable[..., Any], members: dict[str, Any]) -> None:
        super().__init__()
        self.body = body
        self.takes_self = bool(members)
        for name, member in members.items():
            if isinstance(member, nn.Module | nn.Parameter):
                setattr(self, name, member)
            else:
                self.register_buffer(name, member)

    def forward(self, *args: Any) -> Any:
        return self.body(self, *args) if self.takes_self else self.body(*args)


@dataclass
class Program:
    name: str
    module: nn.Module
    inputs: tuple[Any, ...]
    keywords: dict[str, Any] = field(default_factory=dict)
    dynamic_shapes: Any = None
    run_inputs: tuple[Any, ...] | None = None  # where they differ from the traced ones

    def export(self) -> ExportedProgram:
        module, inputs, keywords = copy.deepcopy((self.module.eval(), self.inputs, self.keywords))
        return torch.export.export(module, inputs, keywords, dynamic_shapes=self.dynamic_shapes)

    def results(self, calls: int = 1) -> list[Tensor]:
        """The outputs of the last of `calls` calls."""
        module = copy.deepcopy(self.module.eval())
        with torch.no_grad():
            for _ in range(calls):
                result = module(
                    *copy.deepcopy(self.run_inputs or self.inputs),
                    **copy.deepcopy(self.keywords),
                )
        return [as_tensor(leaf) for leaf in pytree.tree_leaves(result) if leaf is not None]

    def record(self, folder: Path, exported: ExportedProgram) -> None:
        """Writes model.pt2, inputs.npz and expected.npz, and for a model with state expected_second_call.npz."""
        first, second = self.results(), self.results(calls=2)
        leaves = pytree.tree_leaves((self.run_inputs or self.inputs, self.keywords))
        names = exported.graph_signature.user_inputs
        inputs = {name: as_tensor(leaf) for name, leaf in zip(names, leaves) if isinstance(name, str) and name != leaf}
        archive = scrubbed(exported)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "model.pt2").write_bytes(archive)
        save_arrays(folder / "inputs.npz", list(inputs.values()), list(inputs))
        save_arrays(folder / "expected.npz", first)
        if not all(torch.equal(a.double().nan_to_num(), b.double().nan_to_num()) for a, b in zip(first, second)):
            save_arrays(folder / "expected_second_call.npz", second)


def program(name: str, body: Callable[..., Any], *inputs: Any, **members: Any) -> Program:
    return Program(name, as_if_trained(Function(body, members)), inputs)


def as_if_trained(module: nn.Module) -> nn.Module:
    """Moves the zeros and ones of fresh layers, behind which a dropped argument would hide."""
    with torch.no_grad():
        for name, tensor in [*module.named_parameters(), *module.named_buffers()]:
            if "." in name and tensor.is_floating_point() and tensor.min() == tensor.max():
                tensor.add_(torch.rand_like(tensor) - 0.4)
    return module


def as_tensor(leaf: Any) -> Tensor:
    return torch.tensor(leaf, dtype=torch.float64) if isinstance(leaf, float) else torch.as_tensor(leaf)


def add_member(archive: zipfile.ZipFile, name: str, content: bytes) -> None:
    """Adds it compressed and undated, so that recording again gives the same bytes."""
    archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 9)


def save_arrays(path: Path, tensors: Sequence[Tensor], names: Sequence[str] = ()) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for position, tensor in enumerate(tensors):
            content = io.BytesIO()
            plain = tensor.float() if tensor.dtype == torch.bfloat16 else tensor
            np.save(content, plain.detach().resolve_neg().numpy().copy(order="C"))
            add_member(
                archive,
                f"{names[position] if names else f'arr_{position}'}.npy",
                content.getvalue(),
            )


def scrubbed(exported: ExportedProgram) -> bytes:
    """The archive, compressed and without this machine's folders."""
    for module in exported.graph_module.modules():
        for node in module.graph.nodes:
            node.meta.pop("from_node", None)
            if trace := node.meta.get("stack_trace"):
                node.meta["stack_trace"] = re.sub(r'File "/[^"]*/', 'File "', trace.replace(TORCH_FOLDER, "torch"))
    saved, packed = io.BytesIO(), io.BytesIO()
    torch.export.save(exported, saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(packed, "w") as target:
        for name in source.namelist():
            if not name.endswith("serialization_id"):
                add_member(target, name, source.read(name))
    return packed.getvalue()
