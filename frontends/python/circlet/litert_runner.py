"""Runs a Circle file on LiteRT, for `circlet verify --runner circlet-litert`. It needs `pip install ai-edge-litert`."""

import argparse
import struct
import sys
from pathlib import Path

import numpy as np

KERNELS = {"xnnpack": "AUTO", "builtin": "BUILTIN_WITHOUT_DEFAULT_DELEGATES", "reference": "BUILTIN_REF"}


def as_tflite(file: bytes) -> bytes:
    """A Circle file is a TFLite file but for its identifier and its version, for which it has no room.

    So a new root table goes before it, with the version and with offsets to the old table's fields.
    """
    if file[4:8] == b"TFL3":
        return file
    fields, vtable, table, head = 8, 8, 28, 64
    (root,) = struct.unpack_from("<I", file)
    old_vtable = root - struct.unpack_from("<i", file, root)[0]
    count = struct.unpack_from("<H", file, old_vtable)[0] // 2 - 2
    start = bytearray(head)
    struct.pack_into("<I4sHHH", start, 0, table, b"TFL3", table - vtable, head - table, 4)
    struct.pack_into("<iI", start, table, table - vtable, 3)
    for field in range(1, min(fields, count)):
        if offset := struct.unpack_from("<H", file, old_vtable + 4 + 2 * field)[0]:
            target = head + root + offset + struct.unpack_from("<I", file, root + offset)[0]
            place = 4 + 4 * field
            struct.pack_into("<H", start, vtable + 4 + 2 * field, place)
            struct.pack_into("<I", start, table + place, target - table - place)
    return bytes(start) + file


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", choices=KERNELS, default="xnnpack")
    for name in ("model", "input_prefix", "output_prefix"):
        parser.add_argument(name)
    options = parser.parse_args()
    try:
        from ai_edge_litert.interpreter import Interpreter, OpResolverType
    except ImportError as error:
        sys.exit(f"{error}; install it with: pip install ai-edge-litert")

    try:
        interpreter = Interpreter(
            model_content=as_tflite(Path(options.model).read_bytes()),
            experimental_op_resolver_type=OpResolverType[KERNELS[options.kernels]],
        )
        interpreter.allocate_tensors()
        for position, port in enumerate(interpreter.get_input_details()):
            array = np.fromfile(f"{options.input_prefix}{position}", port["dtype"])
            interpreter.set_tensor(port["index"], array.reshape(port["shape"]))
        interpreter.invoke()
        outputs = [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]
    except (RuntimeError, ValueError) as error:
        sys.exit(str(error))
    for position, output in enumerate(outputs):
        Path(f"{options.output_prefix}{position}").write_bytes(output.tobytes())


if __name__ == "__main__":
    main()
