"""Runs the examples in the manual's pages on the gate, Python and C++."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import circlet
import pytest
from support import PROGRAM, PROGRAMS, ROOT, SAMPLE, arrays, examples, read_json, with_renamed_operator, write_suite

pytestmark = pytest.mark.usefixtures("models")

BUILD = Path(PROGRAM).resolve().parents[1]


def shell(script: str, **variables: str) -> str:
    environment = os.environ | {"PATH": f"{Path(PROGRAM).parent}:{os.environ['PATH']}"} | variables
    ended = subprocess.run(["sh", "-ec", script], env=environment, capture_output=True, text=True, check=False)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


@pytest.fixture
def project(models: Path) -> None:
    """The files that the gate's page names."""
    for folder in ("models", "data"):
        Path(folder).mkdir()
    for name in ("encoder", "decoder", "draft"):
        shutil.copy("model.pt2", f"models/{name}.pt2")
        shutil.copy("model.circle", f"models/{name}.circle")
        shutil.copy("inputs.npz", f"data/{name}.npz")
    shutil.copy("wrong.circle", "models/draft.circle")
    Path("suite.toml").write_text(examples("gate.md", "toml")[0])


def test_the_gates_commands_and_suites(project: None) -> None:
    Path("models/draft.pt2").rename("draft.pt2")
    for script in examples("gate.md", "sh"):
        shell(script)
    Path("draft.pt2").rename("models/draft.pt2")
    for suite in examples("gate.md", "toml")[1:]:
        Path("other.toml").write_text(suite)
        shell("circlet gate other.toml")


def test_the_workflow(project: None) -> None:
    Path("models/draft.pt2").unlink()
    (workflow,) = examples("gate.md", "yaml")
    steps = [" ".join(step.split()) for step in re.findall(r"run: >-\n((?: {10}.*\n)+)", workflow)]
    gate, merge = steps
    for shard in ("1", "2"):
        shell(gate.replace("${{ matrix.shard }}", shard))
    shell(merge, GITHUB_STEP_SUMMARY="summary.md")
    assert "passed: 2 passed" in Path("summary.md").read_text()
    assert len(read_json("reports/shard-1.json")["cases"]) == 1


@pytest.mark.parametrize("example", examples("python.md", "python"), ids=lambda text: text.splitlines()[0][:40])
def test_python(example: str) -> None:
    for module in re.findall(r"^(?:import|from) (torch|distributed)", example, re.MULTILINE):
        pytest.importorskip(module, reason=f"{module} is not installed")
    write_suite("")
    with_renamed_operator("model.pt2", "custom.pt2", "aten.gelu.default", "mylib.gelu.default")
    Path("test_example.py").write_text(example)
    shell(shlex.join([sys.executable, *(["-m", "pytest"] if "def test_" in example else []), "test_example.py"]))


@pytest.fixture(scope="module")
def prefix(tmp_path_factory: pytest.TempPathFactory) -> str:
    if not (BUILD / "CMakeCache.txt").exists():
        pytest.skip("the module is an installed one, without a build folder")
    folder = tmp_path_factory.mktemp("installed")
    shell(shlex.join(["cmake", "--install", str(BUILD), "--prefix", str(folder / "first")]))
    return str((folder / "first").rename(folder / "moved"))


def test_a_cpp_project_outside_the_tree(prefix: str) -> None:
    Path("CMakeLists.txt").write_text(examples("cpp.md", "cmake")[0])
    Path("main.cpp").write_text(examples("cpp.md", "cpp")[0])
    printed = shell("cmake -G Ninja -B build >&2; cmake --build build >&2; build/check", CMAKE_PREFIX_PATH=prefix)
    assert float(printed.split()[2]) == pytest.approx(arrays(SAMPLE / "expected.npz")[0].flat[0], rel=1e-4)
    assert "equivalent" in printed
    assert "equivalent" in shell(f"{prefix}/bin/circlet verify model.pt2")


def test_the_custom_kernel_example(prefix: str) -> None:
    shutil.copytree(ROOT / "examples/custom_kernel", "examples/custom_kernel")
    circlet.convert(PROGRAMS / "attention/model.pt2", "model.circle")
    printed = shell(examples("cpp.md", "sh")[-1], CMAKE_PREFIX_PATH=prefix)
    assert re.search(
        r"^equivalent.*\d nodes take.*^different.*the fast kernel 'user'", printed, re.DOTALL | re.MULTILINE
    )
