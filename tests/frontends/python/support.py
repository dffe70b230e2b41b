"""What several test files share."""

from __future__ import annotations

import json
import re
import subprocess
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from circlet._gate import PROGRAM

ROOT = Path(__file__).parents[3]
SAMPLE = ROOT / "tests/fixtures/pt2_versions"
PROGRAMS = ROOT / "tests/fixtures/programs"


def command(*arguments: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True, text=True, check=False)


def write_suite(*cases: str, head: str = "", path: str = "suite.toml") -> str:
    """Each case is its lines, which may be parted by semicolons. The source is model.pt2 unless one names another."""
    tables = [f"[[case]]\n{case}\n" + ("" if "source" in case else 'source = "model.pt2"\n') for case in cases]
    Path(path).write_text("\n".join([head, *tables]).replace("; ", "\n").lstrip(), encoding="utf-8")
    return path


def read_json(path: str | Path) -> Any:
    return json.loads(Path(path).read_text(encoding="utf-8"))


def without_durations(report: dict[str, Any]) -> dict[str, Any]:
    return report | {"cases": [case | {"seconds": 0} for case in report["cases"]]}


def arrays(path: Path | str) -> list[Any]:
    with np.load(path) as archive:
        return list(archive.values())


def with_renamed_operator(source: Path | str, target: str, old: str, new: str) -> str:
    with zipfile.ZipFile(source) as original, zipfile.ZipFile(target, "w") as copy:
        for name in original.namelist():
            copy.writestr(name, original.read(name).replace(old.encode(), new.encode()))
    return target


def slow_suite_case() -> str:
    """A case that takes minutes: the same sample again and again."""
    return f"inputs = {json.dumps(['inputs.npz'] * 200_000)}; name = 'slow'"


def examples(page: str, language: str) -> list[str]:
    """The fenced blocks of a page of the manual."""
    blocks = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.DOTALL | re.MULTILINE)
    assert blocks
    return blocks
