"""Prints Circlet's operator count beside TICO's, for each folder that holds a model.pt2 and TICO's peer.circle.

    python tools/count_operators.py CORPUS...

Exits with 1 if Circlet's count is higher for any of them.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from circle_schema import circle


def operator_count(path: Path) -> int:
    model = circle.Model.Model.GetRootAs(path.read_bytes(), 0)
    return sum(model.Subgraphs(index).OperatorsLength() for index in range(model.SubgraphsLength()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--circlet", default="build/release/bin/circlet")
    options = parser.parse_args()
    counts = []
    print("| program | Circlet | TICO |\n| --- | ---: | ---: |")
    with tempfile.TemporaryDirectory() as scratch:
        converted = Path(scratch) / "model.circle"
        for peer in sorted(path for folder in options.folders for path in folder.rglob("peer.circle")):
            command = [
                options.circlet,
                "convert",
                peer.with_name("model.pt2"),
                "-o",
                converted,
            ]
            subprocess.run(command, check=True, capture_output=True)
            counts.append((operator_count(converted), operator_count(peer)))
            print(
                f"| {peer.parent.name} | {counts[-1][0]} | {counts[-1][1]} |",
                flush=True,
            )
    print(f"| all | {sum(ours for ours, _ in counts)} | {sum(theirs for _, theirs in counts)} |")
    return int(any(ours > theirs for ours, theirs in counts))


if __name__ == "__main__":
    sys.exit(main())
