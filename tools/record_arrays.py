"""Writes the NumPy and HDF5 files that tests/arrays reads, with NumPy and h5py themselves."""

from __future__ import annotations

from pathlib import Path

import h5py
import numpy as np

FOLDER = Path("tests/fixtures/arrays")
GRID = np.arange(6).reshape(2, 3)


def write_hdf5(name: str, samples: list[list[np.ndarray]], raw: bool = False) -> None:
    with h5py.File(FOLDER / name, "w") as file:
        value = file.create_group("value")
        if raw:
            value.attrs["rawData"] = "1"
        for number, inputs in enumerate(samples):
            group = value.create_group(str(number))
            for position, array in enumerate(inputs):
                group.create_dataset(str(position), data=array, track_times=False)


def write_hdf5_that_names_other_files() -> None:
    with h5py.File(FOLDER / "external.h5", "w") as file:
        file["value/0/0"] = h5py.ExternalLink("typed.h5", "/value/0/0")
        elsewhere = [(str(FOLDER / "plain.npy"), 128, 24)]
        file.create_dataset("value/1/0", (2, 3), "<f4", external=elsewhere, track_times=False)


def write_hdf5_of_unusual_storage() -> None:
    with h5py.File(FOLDER / "unusual.h5", "w") as file:
        file.create_dataset("value/0/0", data=GRID, compression="lzf", track_times=False)
        colours = h5py.enum_dtype({"RED": 0, "GREEN": 1, "BLUE": 2}, basetype="i1")
        file.create_dataset("value/1/0", data=GRID % 3, dtype=colours, track_times=False)
        file["value/2"] = h5py.ExternalLink("no such file.h5", "/value/0")
        file.create_dataset("kept", data=GRID, compression="gzip", shuffle=True, fletcher32=True, track_times=False)
        file["value/3/0"] = h5py.SoftLink("/kept")


def main() -> None:
    np.savez_compressed(
        FOLDER / "layouts.npz",
        plain=GRID.astype("<f4"),
        fortran=np.asfortranarray(GRID.astype("<i2")),
        big=GRID.astype(">f8"),
        both=np.asfortranarray(GRID.astype(">i8")),
        half=GRID.astype("<f2"),
    )
    np.save(FOLDER / "scalar.npy", np.bool_(True))
    np.save(FOLDER / "plain.npy", GRID.astype("<f4"))
    np.savez(FOLDER / "objects.npz", np.array({"x": 1}))
    write_hdf5(
        "typed.h5",
        [[GRID.astype(">f4") + number, GRID > number, GRID] for number in range(2)],
    )
    write_hdf5("raw.h5", [[np.frombuffer(GRID.astype("<f4").tobytes(), np.uint8)]], raw=True)
    write_hdf5("empty.h5", [])
    write_hdf5_that_names_other_files()
    write_hdf5_of_unusual_storage()


if __name__ == "__main__":
    main()
