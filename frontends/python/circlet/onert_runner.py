"""Runs a Circle file on onert, for `circlet verify --runner circlet-onert`. It needs `pip install onert`."""

import argparse
import sys
from pathlib import Path

import numpy as np


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backends", default="cpu", help="onert's, parted by semicolons")
    for name in ("model", "input_prefix", "output_prefix"):
        parser.add_argument(name)
    options = parser.parse_args()
    try:
        from onert.native import libnnfw_api_pybind as onert
    except ImportError as error:
        sys.exit(f"{error}; install it with: pip install onert")

    try:
        session = onert.infer.nnfw_session(options.model, options.backends)
        declared = [session.output_tensorinfo(position) for position in range(session.output_size())]
        session.set_prepare_config(onert.prepare_config.ENABLE_INTERNAL_OUTPUT_ALLOC)
        session.prepare()
        inputs = []  # onert borrows them
        for position in range(session.input_size()):
            info = session.input_tensorinfo(position)
            inputs.append(np.fromfile(f"{options.input_prefix}{position}", info.dtype).reshape(info.dims[: info.rank]))
            session.set_input(position, inputs[-1])
        session.run()
        outputs = [np.asarray(session.get_output(position)) for position in range(len(declared))]
    except Exception as error:
        sys.exit(str(error))
    for position, (output, info) in enumerate(zip(outputs, declared, strict=True)):
        # Bare bytes would hide a wrong shape. A file may leave it out, or leave sizes open.
        shape = info.dims[: info.rank]
        if shape and (output.ndim != info.rank or any(size not in (-1, got) for size, got in zip(shape, output.shape))):
            sys.exit(f"output {position} has the shape {list(output.shape)}, not {shape}")
        Path(f"{options.output_prefix}{position}").write_bytes(output.tobytes())


if __name__ == "__main__":
    main()
