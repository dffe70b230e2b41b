"""Writes seeded programs with PyTorch's results, for tools/pytorch/check_programs.py.

    python tools/pytorch/generate_programs.py FOLDER operators [--only REGEX] [--dtype int64] [--decompose]
    python tools/pytorch/generate_programs.py FOLDER random --count 200 [--dynamic]

`operators` takes its arguments from PyTorch's OpInfo samples, and needs the package expecttest.
"""

from __future__ import annotations

import argparse
import json
import logging
import random
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from random_programs import random_program
from recording import Program, program
from torch import Tensor
from torch.utils import _pytree as pytree

# Operators whose results are random or unset, or that are no part of inference on dense tensors.
LEFT_OUT = re.compile(
    r"empty|rand|normal(\.|$)|bernoulli|multinomial|uniform|cauchy|exponential|geometric|dropout|rrelu|fractional|resize"
    r"|backward|\.grad|sparse|jiterator|^_scaled_mm|^torch\.(_scaled|ops.aten._(flash|eff))|^chalf|^masked\.|^signal"
    r"|^special\..*(bessel|polynomial|airy|zeta)|hash|segment"
)
LARGEST_SAMPLE = 4000  # elements


def as_real(leaf: Any) -> Any:
    """A model's own inputs and outputs must be real."""
    return torch.view_as_real(leaf.resolve_conj()) if isinstance(leaf, Tensor) and leaf.is_complex() else leaf


def like(original: Tensor, given: Tensor) -> Tensor:
    return torch.view_as_complex(given) if original.is_complex() else given


class Sample:
    """One call of an operator, as a function of the tensors among its arguments."""

    def __init__(self, operator: Callable[..., Any], given: Any) -> None:
        self.operator = operator
        self.leaves, self.nesting = pytree.tree_flatten(((given.input, *given.args), given.kwargs))
        self.tensors = [
            as_real(leaf).detach().clone(memory_format=torch.contiguous_format)
            for leaf in self.leaves
            if isinstance(leaf, Tensor)
        ]

    def __call__(self, *tensors: Any) -> list[Any]:
        supply = iter(tensors)
        leaves = [like(leaf, next(supply)) if isinstance(leaf, Tensor) else leaf for leaf in self.leaves]
        args, keywords = pytree.tree_unflatten(leaves, self.nesting)
        return [as_real(leaf) for leaf in pytree.tree_leaves(self.operator(*args, **keywords)) if leaf is not None]

    def descriptions(self) -> list[str]:
        """The call in words, once for each of its results. Empty if it cannot be recorded."""
        try:
            results, again = (
                self(*(t.clone() for t in self.tensors)),
                self(*(t.clone() for t in self.tensors)),
            )
            torch.testing.assert_close(results, again, equal_nan=True)
        except Exception:
            return []
        tensors = [*self.tensors, *results]
        if not all(isinstance(t, Tensor) and t.numel() <= LARGEST_SAMPLE for t in tensors):
            return []
        shown = [f"{str(t.dtype)[6:]}{list(t.shape)}" if isinstance(t, Tensor) else t for t in self.leaves]
        return [str(pytree.tree_unflatten(shown, self.nesting))] * len(results)


def side_by_side(name: str, samples: list[Sample]) -> tuple[Program, list[str]]:
    def body(*tensors: Tensor) -> list[Any]:
        supply = iter(tensors)
        return [result for sample in samples for result in sample(*[next(supply) for _ in sample.tensors])]

    inputs = [tensor for sample in samples for tensor in sample.tensors]
    return program(name, body, *inputs), [text for sample in samples for text in sample.descriptions()]


def operator_programs(
    options: argparse.Namespace,
) -> Iterator[tuple[Program, list[str]]]:
    from torch.testing._internal.common_methods_invocations import op_db

    dtype = getattr(torch, options.dtype)
    for info in op_db:
        name = ".".join(filter(None, [info.name.removeprefix("nn.functional."), info.variant_test_name]))
        if LEFT_OUT.search(name) or not re.search(options.only, name) or dtype not in info.supported_dtypes("cpu"):
            continue
        samples = [Sample(info.op, given) for given in info.sample_inputs("cpu", dtype)]
        random.Random(options.seed).shuffle(samples)
        usable = [sample for sample in samples[: 3 * options.count] if sample.descriptions()][: options.count]
        # Tensors without elements go apart, so that a refusal of theirs hides nothing else.
        for suffix, wanted in (("", False), ("-empty", True)):
            chosen = [sample for sample in usable if any(t.numel() == 0 for t in sample.tensors) == wanted]
            if chosen:
                yield side_by_side(f"{name}-{options.dtype}{suffix}", chosen)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("kind", choices=["operators", "random"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--count",
        type=int,
        default=12,
        help="samples of each operator, or random programs",
    )
    parser.add_argument("--only", default="", help="a pattern for the operators' names")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--decompose", action="store_true", help="apply run_decompositions()")
    parser.add_argument("--dynamic", action="store_true", help="give random programs a symbolic size")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    seeds = range(options.seed, options.seed + options.count)
    made = (
        operator_programs(options)
        if options.kind == "operators"
        else (random_program(s, options.dynamic) for s in seeds)
    )
    for case, descriptions in made:
        folder = options.folder / (case.name + ("-core" if options.decompose else ""))
        try:
            exported = case.export()
            case.record(folder, exported.run_decompositions() if options.decompose else exported)
        except Exception as refusal:
            print(f"PyTorch cannot export {case.name}: {str(refusal)[:100]!r}", flush=True)
            continue
        (folder / "outputs.json").write_text(json.dumps(descriptions, indent=0))


if __name__ == "__main__":
    main()
