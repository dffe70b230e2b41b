"""NumPy arrays and torch tensors, to and from the compiled module.

NumPy is imported where it is used, since the `circlet` command starts through this package and does not need it.
"""

from __future__ import annotations

import inspect
import sys
import zipfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from circlet._options import is_path

if TYPE_CHECKING:
    from numpy.typing import NDArray

Packed: TypeAlias = tuple[str, str, Sequence[int], Any]  # name, dtype, shape, buffer
References: TypeAlias = Mapping[str, Callable[..., Any]]


def to_numpy(value: Any) -> NDArray[Any]:
    import numpy as np

    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        value = (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"an input must be an array of real numbers, not a {type(value).__name__} of {array.dtype}")
    return np.asarray(array, array.dtype.newbyteorder("="), order="C")


def pack(name: str, value: Any) -> Packed:
    array = to_numpy(value)
    return name, array.dtype.name, array.shape, array.reshape(-1).view("uint8")


def unpack(packed: Packed) -> NDArray[Any]:
    import numpy as np

    _, dtype, shape, buffer = packed
    return np.frombuffer(buffer, dtype).reshape(shape)


def leaves(value: Any) -> list[Any]:
    """What nested tuples and lists hold, in the order in which torch.export flattens them."""
    if isinstance(value, Mapping):
        if len(value) > 1:
            raise TypeError(f"the order of the entries {list(value)} is unknown; give all arrays in one dict, by name")
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [leaf for element in value for leaf in leaves(element)]
    return [] if value is None else [value]


def named(sample: Any) -> dict[str, Any]:
    """One call's arrays. Those given by position get the names that numpy.savez would give them."""
    if not isinstance(sample, Mapping):
        return {f"arr_{position}": leaf for position, leaf in enumerate(leaves(sample))}
    arrays: dict[str, Any] = {}
    for name, value in sample.items():
        if isinstance(value, Mapping):  # named as torch.export names them
            arrays |= named({f"{name}_{key}".lower(): inner for key, inner in value.items()})
        else:
            arrays[name] = value
    return arrays


def samples_of(inputs: Any) -> list[Any]:
    """A list of tuples, dicts or paths is several samples. Anything else is one."""
    if isinstance(inputs, list) and inputs and all(isinstance(x, tuple | Mapping) or is_path(x) for x in inputs):
        return inputs
    return [inputs]


def save(path: Path, arrays: Mapping[str, Any]) -> str:
    import numpy as np

    # Not numpy.savez, which takes no array named "file".
    with zipfile.ZipFile(path, "w") as archive:
        for name, value in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, to_numpy(value))
    return str(path)


def adapted(references: References | None) -> dict[str, Callable[[dict[str, Any], list[Any]], list[Packed]]]:
    return {str(op).removeprefix("torch.ops."): _adapt(function) for op, function in (references or {}).items()}


def _adapt(function: Callable[..., Any]) -> Callable[[dict[str, Any], list[Any]], list[Packed]]:
    def call(arguments: dict[str, Any], operands: list[Any]) -> list[Packed]:
        positional = _unpack_all(operands)
        by_name = {name: _unpack_all(value) for name, value in arguments.items()}
        try:
            inspect.signature(function).bind(*positional, **by_name)
        except (TypeError, ValueError):
            positional, by_name = [*positional, *by_name.values()], {}
        return [pack("", result) for result in leaves(function(*positional, **by_name))]

    return call


def _unpack_all(value: Any) -> Any:
    if isinstance(value, list):
        return [_unpack_all(element) for element in value]
    return unpack(value) if isinstance(value, tuple) else value
