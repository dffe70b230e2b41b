from __future__ import annotations

import shutil
import struct
from pathlib import Path

import circlet
import pytest
from support import SAMPLE


@pytest.fixture(scope="session")
def originals(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("originals")
    shutil.copy(SAMPLE / "torch-2.10.pt2", folder / "model.pt2")
    shutil.copy(SAMPLE / "inputs.npz", folder)
    circlet.convert(folder / "model.pt2", folder / "model.circle")
    circlet.convert(folder / "model.pt2", folder / "stripped.circle", strip=True)
    # The model multiplies by torch.tensor([1.0, 2.0, 3.0, 4.0]).
    right = (folder / "model.circle").read_bytes()
    for name, last in [("wrong", 5), ("worse", 6)]:
        changed = right.replace(struct.pack("<4f", 1, 2, 3, 4), struct.pack("<4f", 1, 2, 3, last))
        assert changed != right
        (folder / f"{name}.circle").write_bytes(changed)
    return folder


@pytest.fixture
def models(originals: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """The working folder, with model.pt2, inputs.npz and {model,stripped,wrong,worse}.circle."""
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path
