"""Prints rows for runtime/ir/aten_signatures.inc from PyTorch's own schemas.

python tools/pytorch/aten_signatures.py softplus quantized_decomposed.quantize_per_tensor
"""

from __future__ import annotations

import argparse
import importlib
import re
from collections.abc import Iterator

import torch

UNUSED_IN_EXPORTS = re.compile(
    r"\b(Dimname|Generator(?!\?)|Storage|Stream|complex)\b|\bstr(\[\d*\]\??)? (dim|names|out_dim)"
)
NAMED_DEFAULTS = {
    "dtype=4": "dtype=int64",
    "output_dtype=6": "output_dtype=float32",
    "memory_format=0": "memory_format=contiguous_format",
}


def arguments(operator: torch._ops.OpOverload) -> str:
    """The schema's arguments, in the table's spelling."""
    text = str(operator._schema)
    text = text[text.index("(") : text.rindex(" -> ")]
    for number, word in NAMED_DEFAULTS.items():
        text = text.replace(number, word)
    text = re.sub(r"(?<==)\d\.\d{12,}(e-\d+)?", lambda number: repr(float(number[0])), text)
    return re.sub(r"\(a -> \*\)", "(a)", text).replace("SymInt", "int").replace('"', "'")


def rows(name: str) -> Iterator[str]:
    """One row for each overload that an export can hold."""
    space, _, base = name.rpartition(".")
    space = space or "aten"
    packet = getattr(getattr(torch.ops, space), base)
    for overload in packet.overloads():
        schema = getattr(packet, overload)._schema
        dispatched = torch._C._dispatch_has_kernel(f"{schema.name}.{schema.overload_name}".rstrip("."))
        text = arguments(getattr(packet, overload))
        if dispatched and not any(a.is_out for a in schema.arguments) and not UNUSED_IN_EXPORTS.search(text):
            yield f'"{space}.{base}.{overload}{text}",'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names",
        nargs="+",
        help="operators, without overload; the namespace defaults to aten",
    )
    parser.add_argument("--load", action="append", default=[], help="a module that registers operators")
    options = parser.parse_args()
    for module in ["torch.ao.quantization.fx._decomposed", *options.load]:
        importlib.import_module(module)
    for name in options.names:
        for row in rows(name):
            print(row)


if __name__ == "__main__":
    main()
