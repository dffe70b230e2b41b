"""Lists the operators that have no tuned kernel and take 2% or more of a model's time. The status is 1 if there are any.

python bench/find_cliffs.py MODEL...

Dynamic sizes are 1. A model that does not run counts as having a cliff.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

MOST_SHARE = 0.02


def reference_shares(circlet: str, model: Path, scratch: Path) -> dict[str, float]:
    report, inputs = scratch / "report.json", scratch / "inputs.npz"

    def call(command: str, *flags: str | Path) -> Any:
        subprocess.run([circlet, command, model, "--json", report, *flags], check=True, capture_output=True, text=True)
        return json.loads(report.read_text())

    declared = call("inspect")["inputs"]
    flags: list[str | Path] = ["--threads", "1", "--repeat", "5"]
    if any(-1 in each["shape"] for each in declared):
        np.savez(inputs, *[np.ones(np.abs(each["shape"]).astype(int), each["dtype"]) for each in declared])
        flags += ["--inputs", inputs]
    steps = call("bench", *flags)["steps"]
    shares: dict[str, float] = defaultdict(float)
    for step in steps:
        if step["kernel"] == "reference":
            shares[step["name"]] += step["share"]
    return shares


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--circlet", default="build/release/bin/circlet")
    options = parser.parse_args()
    found = 0
    with tempfile.TemporaryDirectory() as scratch:
        for model in options.models:
            try:
                shares = reference_shares(options.circlet, model, Path(scratch))
            except subprocess.CalledProcessError as error:
                print(error.stderr.strip(), file=sys.stderr)
                found += 1
                continue
            cliffs = [f"{name} {share:.0%}" for name, share in shares.items() if share >= MOST_SHARE]
            if cliffs:
                found += 1
                print(f"{model}: {', '.join(cliffs)}", flush=True)
    print(f"{found} of {len(options.models)} models have a cliff")
    return int(found > 0)


if __name__ == "__main__":
    sys.exit(main())
