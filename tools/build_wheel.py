"""Builds a wheel that runs on a Linux without Circlet's Debian packages, into dist/. `./dev wheel` runs this.

auditwheel puts the shared libraries into the wheel. Their licences ask that their notices travel with them, as do those
of the libraries that are compiled in.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import files
from pathlib import Path

COMPILED_IN = ["libcli11-dev", "libeigen3-dev", "libflatbuffers-dev", "libutfcpp-dev", "libxtensor-dev", "xtl-dev"]
COMPILED_IN += ["nlohmann-json3-dev"]


def output_of(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout


def module(*arguments: object) -> None:
    print(output_of(sys.executable, "-m", *arguments), end="")


def debian_package(library: Path) -> str:
    """auditwheel has renamed libzip.so.4.0 to libzip-0123abcd.so.4.0."""
    name = re.sub(r"-[0-9a-f]{8}(?=\.)", "", library.name)
    return output_of("dpkg-query", "--search", f"*/{name}").split(":")[0]


def add_notices(unpacked: Path) -> None:
    (information,) = unpacked.glob("*.dist-info")
    notices = information / "licenses"
    shutil.copytree("/usr/share/common-licenses", notices / "common-licenses")  # Debian's notices refer to these
    for package in {*COMPILED_IN, *map(debian_package, (unpacked / "circlet.libs").iterdir())}:
        shutil.copy(f"/usr/share/doc/{package}/copyright", notices / package)
    nanobind = [file.read_text() for file in files("nanobind") or [] if file.name.startswith("LICENSE")]
    (notices / "nanobind").write_text("\n".join(nanobind))


def try_installed(wheel: Path, folder: Path) -> None:
    module("venv", folder)
    output_of(folder / "bin/pip", "install", "--quiet", "--disable-pip-version-check", wheel)
    print(output_of(folder / "bin/circlet", "verify", "examples/demo/model.pt2"), end="")
    reads_hdf5 = """
import circlet
try:
    circlet.run("examples/demo/model.pt2", "tests/fixtures/arrays/typed.h5")
except circlet.InputError as error:
    assert "has the shape [2, 3]" in str(error), error
assert all("circlet" in line for line in open("/proc/self/maps") if "hdf5" in line or "libzip" in line)
"""
    output_of(folder / "bin/python", "-c", reads_hdf5)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        module("pip", "wheel", ".", "--quiet", "--no-deps", "--wheel-dir", work / "built")
        module("auditwheel", "repair", "--wheel-dir", work / "repaired", *work.glob("built/*.whl"))
        (repaired,) = work.glob("repaired/*.whl")
        module("wheel", "unpack", "--dest", work / "unpacked", repaired)
        (unpacked,) = work.glob("unpacked/*")
        add_notices(unpacked)
        Path("dist").mkdir(exist_ok=True)
        module("wheel", "pack", "--dest-dir", "dist", unpacked)
        module("auditwheel", "show", Path("dist", repaired.name))
        try_installed(Path("dist", repaired.name), work / "environment")


if __name__ == "__main__":
    main()
