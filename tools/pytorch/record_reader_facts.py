"""Records what PyTorch itself says of the facts that the .pt2 reader decides for both sides of a comparison.

python tools/pytorch/record_reader_facts.py

It writes three files to tests/fixtures/reader_facts. Run it after adding a signature or recording a program.
  schemas.txt   PyTorch's schema of each operator in runtime/ir/aten_signatures.inc
  aliasing.txt  for each node of the recorded programs that does either: whose memory its result shares, what it writes
  autocast.txt  each operator that autocast runs in half precision on some such node, or has a rule for on a GPU
"""

from __future__ import annotations

import contextlib
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import aten_signatures
import tico  # noqa: F401  (registers circle_custom)
import torch
import torch.ao.quantization.fx._decomposed
import torchao.quantization.quant_primitives  # noqa: F401
import torchvision  # noqa: F401
from torch import Tensor, fx
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.utils import _pytree as pytree

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures"


def schemas() -> Iterator[str]:
    """A row's own name is kept: `complex` stands for `aten`, and some operators exist only in place."""
    table = (ROOT / "runtime/ir/aten_signatures.inc").read_text()
    for space, base, overload in re.findall(r'^"(\w+)\.(\w+)\.(\w+)\(', table, re.MULTILINE):
        library = getattr(torch.ops, "aten" if space == "complex" else space)
        in_place = not hasattr(library, base) or overload not in getattr(library, base).overloads()
        if in_place and not hasattr(library, f"{base}_"):
            print(f"{space}.{base}.{overload} is not in this PyTorch")
            continue
        arguments = aten_signatures.arguments(getattr(getattr(library, base + "_" * in_place), overload))
        yield f"{space}.{base}.{overload}{arguments.replace('(a!)', '') if in_place else arguments}"


def tensors_in(value: Any) -> list[Tensor]:
    return [leaf for leaf in pytree.tree_leaves(value) if isinstance(leaf, Tensor)]


def memory_of(tensor: Tensor) -> tuple[int, int]:
    return tensor.untyped_storage()._cdata, tensor.untyped_storage().data_ptr()


class Operand:
    """A tensor as it was before a call."""

    def __init__(self, name: str, tensor: Tensor, may_be_written: bool) -> None:
        self.name, self.tensor, self.may_be_written = name, tensor, may_be_written
        self.memory, self.version, self.content = memory_of(tensor), tensor._version, tensor.clone()
        self.layout = tensor.shape, tensor.stride()

    def is_written(self) -> bool:
        """An operator that only gives a tensor another shape writes no element."""
        if self.layout != (self.tensor.shape, self.tensor.stride()):
            return False
        has_changed = ((self.tensor != self.content) & (self.content == self.content)).any()
        return self.tensor._version != self.version if self.may_be_written else bool(has_changed)


class Observer(fx.Interpreter):
    def __init__(self, program: str, exported: ExportedProgram, aliasing: list[str], autocast: set[str]) -> None:
        super().__init__(exported.graph_module)
        self.program, self.aliasing, self.autocast = program, aliasing, autocast
        self.calls: Counter[Any] = Counter()

    def run_node(self, node: fx.Node) -> Any:
        # What only opens a tensor subclass has no memory of its own, and the reader leaves it out.
        if not isinstance(node.target, torch._ops.OpOverload) or node.target.namespace == "export":
            return super().run_node(node)
        args, kwargs = self.fetch_args_kwargs_from_env(node)
        named = {**dict(zip((argument.name for argument in node.target._schema.arguments), args)), **kwargs}
        marked = {argument.name for argument in node.target._schema.arguments if argument.is_write}
        operands = [Operand(name, each, name in marked) for name, value in named.items() for each in tensors_in(value)]
        if node.target.namespace == "aten":
            self.try_autocast(node.target, named)
        result = super().run_node(node)
        memories = {memory_of(each) for each in tensors_in(result)}
        shared = [f"shares:{operand.name}" for operand in operands if operand.memory in memories]
        # Where the schema names what is written, another operand changes only as a view of that.
        written = [
            f"writes:{each.name}" for each in operands if each.is_written() and (not marked or each.name in marked)
        ]
        self.calls[node.target] += 1
        if facts := shared[:1] + written:
            self.aliasing.append(" ".join([self.program, str(node.target), str(self.calls[node.target]), *facts]))
        return result

    def try_autocast(self, op: Any, named: dict[str, Any]) -> None:
        def result_type(enabled: bool, halved: tuple[str, ...] = ()) -> torch.dtype | None:
            own = pytree.tree_map_only(Tensor, Tensor.clone, named)
            own |= {name: pytree.tree_map_only(Tensor, Tensor.bfloat16, own[name]) for name in halved if name in own}
            with torch.autocast("cpu", torch.bfloat16, enabled=enabled), contextlib.suppress(RuntimeError, IndexError):
                return tensors_in(op(**own))[0].dtype
            return None

        if torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), "AutocastCUDA"):
            self.autocast.add(f"on_gpu {op}")
        # A recurrent layer shows it only once its data is in half precision, and its weights are not.
        data = ("input", "hx")
        on_floats = (result_type(False), result_type(True)) == (torch.float32, torch.bfloat16)
        if on_floats or "hx" in named and (result_type(False, data), result_type(True, data)) == (None, torch.bfloat16):
            self.autocast.add(f"narrows {op}")


def graph_inputs(exported: ExportedProgram) -> list[Any]:
    samples = iter(pytree.tree_leaves(exported.example_inputs))
    stored = {**exported.state_dict, **exported.constants}
    specs = exported.graph_signature.input_specs
    return [next(samples) if spec.kind == InputKind.USER_INPUT else stored[spec.target] for spec in specs]


def main() -> None:
    warnings.simplefilter("ignore")
    aliasing: list[str] = []
    autocast: set[str] = set()
    for folder in sorted((FIXTURES / "programs").iterdir()):
        try:
            exported = torch.export.load(folder / "model.pt2")
        except Exception as error:  # PyTorch cannot load all that it saves
            print(f"{folder.name} is left out: {error}")
            continue
        aliasing.append(folder.name)
        with torch.no_grad():
            Observer(folder.name, exported, aliasing, autocast).run(*graph_inputs(exported))
    (FIXTURES / "reader_facts").mkdir(exist_ok=True)
    for name, lines in (("schemas", schemas()), ("aliasing", aliasing), ("autocast", sorted(autocast))):
        (FIXTURES / "reader_facts" / f"{name}.txt").write_text("".join(f"{line}\n" for line in lines))


if __name__ == "__main__":
    main()
