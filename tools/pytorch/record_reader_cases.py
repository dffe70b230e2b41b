"""Records tests/fixtures/reader: archives that say something in a way that is easy to misread.

python tools/pytorch/record_reader_cases.py
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from recording import Function, scrubbed
from torch import Tensor, nn
from torch.utils import _pytree as pytree

FOLDER = Path(__file__).parents[2] / "tests" / "fixtures" / "reader"
ONES = torch.ones(3)


class Span:
    """Flattened as (start, stop), and pickled the other way round."""

    def __init__(self, start: Tensor, stop: Tensor) -> None:
        self.stop = stop
        self.start = start


class Unnamed(Span):
    """The same, with numbers for keys."""


def register(kind: type[Span], keys: list[Any]) -> None:
    pytree.register_pytree_node(
        kind,
        lambda span: ([span.start, span.stop], None),
        lambda leaves, _: kind(*leaves),
        serialized_type_name=kind.__name__,
        flatten_with_keys_fn=lambda span: (list(zip(keys, [span.start, span.stop])), None),
    )


class Capitals(nn.Module):
    def forward(self, Gain: Tensor, gain: Tensor, input: Tensor) -> Tensor:
        return Gain * input - gain


def update_under_a_column(m: nn.Module, x: Tensor) -> Tensor:
    m.get_buffer("whole").add_(x)
    return m.get_buffer("column") + 1


def write_under_einsum(x: Tensor) -> Tensor:
    y = x + 1
    turned = torch.einsum("ij->ji", y)
    y.mul_(2)
    return turned + 1


def main() -> None:
    register(Span, [pytree.GetAttrKey("start"), pytree.GetAttrKey("stop")])
    register(Unnamed, [pytree.SequenceKey(0), pytree.SequenceKey(1)])
    whole, length = torch.zeros(3, 3), Function(lambda span: span.stop - span.start, {})
    cases: dict[str, tuple[nn.Module, tuple[Any, ...]]] = {
        "named_attributes": (length, (Span(ONES, 5 * ONES),)),
        "unnamed_attributes": (length, (Unnamed(ONES, 5 * ONES),)),
        "negated_sample": (Function(torch.exp, {}), (torch.complex(ONES, ONES).conj().imag,)),
        "capitals": (Capitals(), (ONES, 2 * ONES, 3 * ONES)),
        "huge_scalar": (Function(lambda x: x / 2**63, {}), (ONES,)),
        "column_of_state": (Function(update_under_a_column, {"whole": whole, "column": whole[:, 1]}), (ONES,)),
        "offset_in_a_sample": (Function(lambda x: x.as_strided([2], [1], 3) + 1, {}), (torch.arange(9.0)[2:],)),
        "write_under_einsum": (Function(write_under_einsum, {}), (torch.ones(2, 3),)),
    }
    FOLDER.mkdir(exist_ok=True)
    for name, (module, inputs) in cases.items():
        (FOLDER / f"{name}.pt2").write_bytes(scrubbed(torch.export.export(module, inputs)))


if __name__ == "__main__":
    main()
