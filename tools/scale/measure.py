"""Measures how the time and memory of the `circlet` command grow. The status is 1 if a bound is passed.

measure.py chains                convert and verify on 1,000 and 10,000 nodes: verify at most 15 times as long
measure.py harmless              verify with 30 and 300 differences that later nodes make up for: likewise
measure.py memory MODEL...       the peak of verify: at most 3 times the file
measure.py against OLD MODEL...  the time of verify beside that of the program OLD, in turns: at most half
measure.py large                 convert, run and verify a generated model of over 2 GB; needs 8 GB in $TMPDIR
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from synthetic import CHAIN_KINDS, write_chain, write_gains, write_heavy

PROGRAM = os.environ.get("CIRCLET", "build/release/bin/circlet")


@dataclass
class Cost:
    seconds: float
    processor_seconds: float
    peak_bytes: int  # resident, so the pages of mapped files count

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.processor_seconds:.1f} s of processor time, {self.peak_bytes / 1e6:.0f} MB"


def circlet(*arguments: str | Path, program: str = PROGRAM) -> Cost:
    start = time.monotonic()
    process = subprocess.Popen([program, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{process.args!r} ended with {os.waitstatus_to_exitcode(status)}")
    return Cost(time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def chains(folder: Path) -> bool:
    """Compares processor time on one thread, which other work on the machine disturbs least."""
    worst = 0.0
    for kind in CHAIN_KINDS:
        models = [folder / "short.pt2", folder / "long.pt2"]
        write_chain(models[0], kind, 1000)
        write_chain(models[1], kind, 10_000)
        for command in (["convert", "-o", str(folder / "out.circle")], ["verify", "--threads", "1"]):
            short, long = (circlet(*command, model).processor_seconds for model in models)
            print(f"{kind:12} {command[0]:8} {short:6.2f} s {long:6.2f} s {long / short:5.1f} times", flush=True)
            worst = max(worst, long / short if command[0] == "verify" else 0)
    return worst <= 15


def harmless(folder: Path) -> bool:
    source, moved, candidate = folder / "source.pt2", folder / "moved.pt2", folder / "moved.circle"
    seconds = []
    for count in (30, 300):
        write_gains(source, count, early=1.25)
        write_gains(moved, count, early=1.0625)
        circlet("convert", moved, "-o", candidate)
        seconds.append(circlet("verify", source, candidate, "--threads", "1").processor_seconds)
    print(f"{seconds[0]:.2f} s, {seconds[1]:.2f} s: {seconds[1] / seconds[0]:.1f} times")
    return seconds[1] <= 15 * seconds[0]


def memory(models: list[Path]) -> bool:
    ratios = []
    for model in models:
        cost = circlet("verify", model)
        ratios.append(cost.peak_bytes / model.stat().st_size)
        print(f"{model}: {cost}, {ratios[-1]:.2f} times the file", flush=True)
    return max(ratios) <= 3


def against(old: str, models: list[Path]) -> bool:
    ratios = []
    for model in models:
        before, now = circlet("verify", model, program=old), circlet("verify", model)
        ratios.append(now.seconds / before.seconds)
        print(f"{model}: {before}; now {now}; {ratios[-1]:.2f} of the time", flush=True)
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}")
    return statistics.geometric_mean(ratios) <= 0.5


def large(folder: Path) -> bool:
    source, candidate, inputs = folder / "large.pt2", folder / "large.circle", folder / "inputs.npz"
    write_heavy(source, width=4096, layers=34)
    np.savez(inputs, x=np.random.default_rng(1).standard_normal((1, 4096), np.float32))
    print(f"source: {source.stat().st_size / 1e6:.0f} MB")
    print("convert:", circlet("convert", source, "-o", candidate), flush=True)
    print("run:", circlet("run", candidate, "--inputs", inputs, "-o", folder / "outputs.npz"), flush=True)
    print("verify:", circlet("verify", source, candidate, "--inputs", inputs, "--outputs", folder / "outputs.npz"))
    return candidate.stat().st_size > 2**31


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="what", required=True)
    generated = {"chains": chains, "harmless": harmless, "large": large}
    for name in generated:
        commands.add_parser(name)
    commands.add_parser("memory").add_argument("models", type=Path, nargs="+")
    race = commands.add_parser("against")
    race.add_argument("old")
    race.add_argument("models", type=Path, nargs="+")
    arguments = parser.parse_args()
    if arguments.what == "memory":
        return int(not memory(arguments.models))
    if arguments.what == "against":
        return int(not against(arguments.old, arguments.models))
    with tempfile.TemporaryDirectory() as folder:
        return int(not generated[arguments.what](Path(folder)))


if __name__ == "__main__":
    sys.exit(main())
