"""Fixtures by name, and ways to make other files out of them."""

import io
import zipfile
from pathlib import Path

FIXTURES = Path("tests/fixtures").resolve()
MODEL = FIXTURES / "pt2_versions/torch-2.10.pt2"  # takes image float32[1, 2, 3, 4] and ids int64[3]
INPUTS = FIXTURES / "pt2_versions/inputs.npz"
LOOP = FIXTURES / "programs/loop/model.pt2"  # a while_loop of three rounds


def members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(named, compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, content in named.items():
            archive.writestr(name, content)
    return file.getvalue()


def with_graph(model, *replacements):
    """The bytes of a .pt2 file after each pair of old and new text is replaced in its graph."""
    named = members(model.read_bytes())
    graph = next(name for name in named if name.endswith("models/model.json"))
    for old, new in replacements:
        assert old.encode() in named[graph]
        named[graph] = named[graph].replace(old.encode(), new.encode())
    return zipped(named)


def written(path, content):
    path.write_bytes(content)
    return path


def endless_loop(folder):
    return written(folder / "endless.pt2", with_graph(LOOP, ('"arg": {"as_int": 3}', f'"arg": {{"as_int": {2**60}}}')))
