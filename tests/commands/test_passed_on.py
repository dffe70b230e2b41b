"""Reports, reproducers and Circle files hold neither their author's folders nor samples that no finding needs."""

import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from archives import members, with_graph, written

DEMO = Path("examples/demo").resolve()


def unpacked(content):
    return b"".join(map(unpacked, members(content).values())) if zipfile.is_zipfile(io.BytesIO(content)) else content


@pytest.mark.parametrize("folder", ["/home/alice/secret/", "C:\\\\Users\\\\alice\\\\"])
@pytest.mark.parametrize("flags", [[], ["--nhwc-inputs"]], ids=["cut down", "whole"])
def test_nothing_private_is_passed_on(circlet, tmp_path, folder, flags):
    private, out = tmp_path / "alice", tmp_path / "out"
    private.mkdir()
    out.mkdir()
    for name in ("model.pt2", "tanh_gelu.pt2"):
        written(private / name, with_graph(DEMO / name, ('File \\"', f'File \\"{folder}')))
    image = np.load(DEMO / "inputs.npz")["image"]
    assert image.tobytes() in unpacked((private / "model.pt2").read_bytes())
    np.savez(private / "public.npz", **dict(np.load(DEMO / "inputs.npz")) | {"image": -image})
    circlet("convert", private / "tanh_gelu.pt2", "-o", out / "wrong.circle")
    reports = ["--json", "json", "--html", "html", "--junit", "junit", "--reproducer", "bug"]
    given = [private / "model.pt2", out / "wrong.circle", "--inputs", private / "public.npz", *flags]
    circlet("verify", *given, *reports, status=1, cwd=out)
    circlet("bench", private / "model.pt2", "--repeat", 1, "--json", "bench", "--trace", "trace", cwd=out)
    circlet("inspect", private / "model.pt2", "--json", "nodes", cwd=out)
    for file in filter(Path.is_file, out.rglob("*")):
        content = unpacked(file.read_bytes())
        assert b"alice" not in content, file
        assert image.tobytes() not in content or file.name == "inputs.npz", file
    circlet("verify", "source.pt2", "candidate.circle", "--inputs", "inputs.npz", *flags, status=1, cwd=out / "bug")
