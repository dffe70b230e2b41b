"""Lists the Core ATen operators that `circlet ops` does not both run and convert. Needs torch.

python tools/pytorch/list_missing_core.py [--circlet PATH]

The exit status is 1 if any is missing but the random ones, which no file can reproduce.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
from typing import Any

import torch


def core_operators() -> list[Any]:
    found = {}
    for schema in torch._C._jit_get_all_schemas():
        space, _, name = schema.name.partition("::")
        if space == "aten":
            operator = getattr(getattr(torch.ops.aten, name, None), schema.overload_name or "default", None)
            if torch.Tag.core in getattr(operator, "tags", ()):
                found[str(operator)] = operator
    return [found[name] for name in sorted(found)]


def listed_name(operator: Any) -> str:
    """In-place and `out` forms go with their functional ones."""
    space, name, overload = str(operator).split(".")
    return f"{space}.{name.removesuffix('_')}.{'default' if overload == 'out' else overload}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--circlet", default="build/release/bin/circlet")
    table = subprocess.check_output([parser.parse_args().circlet, "ops", "--dialect", "aten"], text=True)
    real = set(re.findall(r"^  (\S+) +runs, converts$", table, re.MULTILINE))
    on_complex = set(re.findall(r"^  (\S+) \(complex\) +runs, converts$", table, re.MULTILINE))
    supported = real | {name for name in on_complex if "_fft_" in name}
    core = core_operators()
    missing = [operator for operator in core if listed_name(operator) not in supported]
    random = [operator for operator in missing if torch.Tag.nondeterministic_seeded in operator.tags]
    for operator in missing:
        print(f"{operator}{' (random)' if operator in random else ''}")
    print(f"{len(core) - len(missing)} of the {len(core)} Core ATen operators of PyTorch {torch.__version__} convert")
    return int(len(missing) > len(random))


if __name__ == "__main__":
    sys.exit(main())
