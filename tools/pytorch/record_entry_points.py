"""Writes tests/fixtures/entry_points: an export with a guard, archives of two programs, and models to quantize."""

from __future__ import annotations

import io
import zipfile
from pathlib import Path

import torch
from recording import Function, add_member, save_arrays, scrubbed
from torch import Tensor, nn
from torch.export import Dim, export

FOLDER = Path("tests/fixtures/entry_points")


class ByParity(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x * 2 if x.shape[0] % 2 == 0 else x + 1


def several(programs: dict[str, nn.Module], x: Tensor) -> bytes:
    """The layout of package_pt2, for programs without weights."""
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, module in programs.items():
            with zipfile.ZipFile(io.BytesIO(scrubbed(export(module, (x,))))) as single:
                for member in single.namelist():
                    folder, _, base = member.rpartition("/")
                    if (renamed := f"{folder}/{base.replace('model', name)}") not in archive.namelist():
                        add_member(archive, renamed, single.read(member))
    return file.getvalue()


def main() -> None:
    torch.manual_seed(0)
    FOLDER.mkdir(exist_ok=True)
    x, image = torch.randn(6, 3), torch.randn(1, 3, 6, 6)
    (FOLDER / "even_rows.pt2").write_bytes(scrubbed(export(ByParity(), (x,), dynamic_shapes=({0: Dim.AUTO},))))
    for name, last in (("two_programs", nn.Tanh()), ("two_programs_wrong", nn.Sigmoid())):
        (FOLDER / f"{name}.pt2").write_bytes(several({"encoder": nn.ReLU(), "decoder": last}, x))
    head = Function(
        lambda m, x: torch.cat([m.boxes(x).sigmoid() * 640, m.scores(x).sigmoid()], 1),
        {"boxes": nn.Conv2d(3, 4, 1), "scores": nn.Conv2d(3, 2, 1)},
    )
    stem = nn.Sequential(nn.MaxPool2d(3, 2, 1), nn.Conv2d(3, 4, 1))
    for name, module in (("detection_head", head), ("pool_first", stem)):
        (FOLDER / f"{name}.pt2").write_bytes(scrubbed(export(module, (image,))))
        save_arrays(FOLDER / f"{name}.npz", [module(image).detach()])
    save_arrays(FOLDER / "image.npz", [image])


if __name__ == "__main__":
    main()
