"""Runs clang-tidy on the C++ sources that have changed since they last passed on this machine.

python tools/tidy.py BUILD_FOLDER [SOURCE...]
"""

from __future__ import annotations

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "circlet" / "tidy"


def stamp_of(source: Path) -> Path:
    """A header is checked with the source of its name, so a change to either counts."""
    digest = hashlib.sha256(str(source).encode())
    for part in (Path(".clang-tidy"), source, source.with_suffix(".h")):
        digest.update((ROOT / part).read_bytes() if (ROOT / part).exists() else b"")
    return PASSED / digest.hexdigest()


def write_database(build: Path, folder: Path) -> None:
    """Keeps one command for each source: the kernels are compiled once for every instruction set."""
    commands = {entry["file"]: entry for entry in json.loads((build / "compile_commands.json").read_text())}
    (folder / "compile_commands.json").write_text(json.dumps(list(commands.values())))


def passes(source: Path, database: Path) -> bool:
    stamp = stamp_of(source)
    if stamp.exists():
        return True
    # For the sources that this build leaves out: the examples, and the fuzzers' entry point.
    extras = [f"--extra-arg={flag}" for flag in (f"-I{ROOT}", f"-I{ROOT / 'include'}", "-DCIRCLET_FUZZ_TARGET=npy")]
    command = ["clang-tidy", "--quiet", "-p", str(database), *extras, str(source)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if done.returncode != 0:
        print(done.stdout + done.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    listed = sys.argv[2:] or subprocess.check_output(["git", "ls-files", "*.cpp"], cwd=ROOT, text=True).splitlines()
    PASSED.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        write_database(Path(sys.argv[1]), Path(folder))
        results = list(pool.map(lambda name: passes(Path(name), Path(folder)), listed))
    print(f"clang-tidy: {sum(results)} of {len(results)} sources are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
