"""Runs the fuzzers of the sanitize preset one after another, from seeds that it takes out of the tests' fixtures.

    cmake --preset sanitize && cmake --build --preset sanitize
    python3 tests/fuzz/run.py [--seconds 600] [TARGET ...]

Each target keeps its corpus, log and findings in build/fuzz/TARGET. The status is 1 if there is a finding.
"""

import argparse
import io
import os
import re
import resource
import subprocess
import sys
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests" / "fixtures"


def members(archive: Path | bytes, ending: str) -> Iterator[bytes]:
    with zipfile.ZipFile(io.BytesIO(archive) if isinstance(archive, bytes) else archive) as opened:
        yield from (opened.read(name) for name in opened.namelist() if name.endswith(ending))


def programs() -> list[Path]:
    return sorted(path for path in FIXTURES.rglob("*.pt2") if "findings" not in path.parts)


def npy_seeds() -> Iterator[bytes]:
    for dtype in ("?", "u1", ">i2", "<i8", "<f2", ">f4", "<f8"):
        array = np.asfortranarray(np.arange(6).reshape(2, 3).astype(dtype))
        files = [io.BytesIO() for _ in range(3)]
        np.save(files[0], array)
        np.savez(files[1], x=array, y=array[0, 0])
        np.savez_compressed(files[2], array)
        yield from (file.getvalue() for file in files)


def pickle_seeds() -> Iterator[bytes]:
    for program in programs():
        for saved in filter(None, members(program, ".pt")):
            yield from members(saved, "data.pkl")


def size_expression_seeds() -> Iterator[bytes]:
    yield from (
        b"2*s0 + 1",
        b"(s0 - 1)//2 % 3",
        b"-s1**2/4.5",
        b"Max(1, floor(Float('0.5', precision=53)*s0))",
    )
    for program in programs():
        for text in members(program, ".json"):
            yield from re.findall(rb'"expr_str": ?"([^"]*)"', text)


def circle_seeds() -> Iterator[bytes]:
    yield from (path.read_bytes() for path in FIXTURES.rglob("*") if path.suffix in (".circle", ".tflite"))
    with zipfile.ZipFile(FIXTURES / "circle" / "litert.zip") as archive:
        yield from (archive.read(name) for name in archive.namelist() if name.endswith(".tflite"))
    with zipfile.ZipFile(FIXTURES / "circle" / "operators.zip") as archive:
        cases = io.BytesIO(archive.read("cases.bin"))
        for line in archive.read("index.txt").splitlines():
            model_size, arrays_size = map(int, line.split()[-2:])
            yield cases.read(model_size + arrays_size)[:model_size]


def onnx_seeds() -> Iterator[bytes]:
    yield from members(FIXTURES / "onnx" / "cases.zip", ".onnx")
    yield from (path.read_bytes() for path in (FIXTURES / "onnx").glob("*.onnx"))


def pt2_seeds() -> Iterator[bytes]:
    return (program.read_bytes() for program in programs())


def suite_seeds() -> Iterator[bytes]:
    yield b'[[case]]\nsource = "a.pt2"\ncandidate = "a.circle"\ninputs = "a.npz"\n'
    yield from (path.read_bytes() for path in FIXTURES.rglob("*.toml"))


# The seeds of each target, and the longest input that it is given.
TARGETS: dict[str, tuple[Callable[[], Iterator[bytes]], int]] = {
    "npy": (npy_seeds, 2048),
    "pickle": (pickle_seeds, 2048),
    "size_expression": (size_expression_seeds, 1024),
    "suite": (suite_seeds, 2048),
    "circle": (circle_seeds, 16384),
    "onnx": (onnx_seeds, 16384),
    "pt2": (pt2_seeds, 65536),
}


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def fuzz(target: str, seconds: int) -> int:
    """Fuzzes one target, going on past each finding, and returns their number."""
    seeds, longest = TARGETS[target]
    folder = ROOT / "build" / "fuzz" / target
    for part in ("corpus", "findings"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (folder / "corpus" / f"seed-{number}").write_bytes(seed)

    flags = f"-fork=1 -ignore_crashes=1 -timeout=30 -malloc_limit_mb=512 -max_len={longest} -artifact_prefix=findings/"
    flags += " -entropic=0"  # with this many edges, its bookkeeping takes half the time
    program = ROOT / "build" / "sanitize" / "bin" / f"fuzz_{target}"
    environment = os.environ | {"ASAN_OPTIONS": "symbolize=0:malloc_context_size=0:quarantine_size_mb=16"}
    log = folder / "log"
    start, executions, edges = processor_seconds(), 0, 0
    # libFuzzer goes by the clock, so on a busy machine it takes several rounds to use the processor time.
    while (left := seconds - (processor_seconds() - start)) > 0:
        command = [str(program), *flags.split(), f"-max_total_time={max(30, round(left))}", "corpus"]
        with log.open("w") as stream:
            subprocess.run(command, cwd=folder, env=environment, stderr=stream, check=False)
        progress = re.findall(r"^#(\d+): cov: (\d+)", log.read_text(errors="replace"), re.MULTILINE)
        if not progress:
            sys.exit(f"fuzz_{target} did not run; see {log}")
        executions, edges = executions + int(progress[-1][0]), int(progress[-1][1])
    findings = len(list((folder / "findings").iterdir()))
    used = processor_seconds() - start
    print(f"{target}: {used:.0f} s, {executions} executions, {edges} edges, {findings} findings", flush=True)
    return findings


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=int, default=600, help="of processor time, for each target")
    arguments = parser.parse_args()
    return int(sum(fuzz(target, arguments.seconds) for target in arguments.targets or TARGETS) > 0)


if __name__ == "__main__":
    sys.exit(main())
