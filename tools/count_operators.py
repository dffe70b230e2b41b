"""Prints Circlet's operator count beside TICO's, for each folder that holds a model.pt2 and TICO's peer.circle.

    python tools/count_operators.py CORPUS...

Where Circlet's count is higher, says what `circlet verify` finds wrong with TICO's file or which runtimes cannot run it.
Exits with 1 if it is higher than that of a file with nothing wrong.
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


def defect_of(circlet: str, source: Path, peer: Path) -> str:
    def passes(*flags: str) -> bool:
        return (
            subprocess.run([circlet, "verify", source, peer, *flags], capture_output=True, check=False).returncode == 0
        )

    if not passes():
        return "is wrong"
    lacking = [target for target in ("luci", "onert") if not passes("--target", target)]
    return f"does not run on {' or '.join(lacking)}" if lacking else ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--circlet", default="build/release/bin/circlet")
    options = parser.parse_args()
    counts, unexcused = [], 0
    print("| program | Circlet | TICO | TICO's file |\n| --- | ---: | ---: | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        converted = Path(scratch) / "model.circle"
        for peer in sorted(path for folder in options.folders for path in folder.rglob("peer.circle")):
            source = peer.with_name("model.pt2")
            subprocess.run([options.circlet, "convert", source, "-o", converted], check=True, capture_output=True)
            ours, theirs = operator_count(converted), operator_count(peer)
            counts.append((ours, theirs))
            defect = defect_of(options.circlet, source, peer) if ours > theirs else ""
            unexcused += ours > theirs and not defect
            print(f"| {peer.parent.name} | {ours} | {theirs} | {defect} |", flush=True)
    print(f"| all | {sum(ours for ours, _ in counts)} | {sum(theirs for _, theirs in counts)} | |")
    return int(unexcused > 0)


if __name__ == "__main__":
    sys.exit(main())
