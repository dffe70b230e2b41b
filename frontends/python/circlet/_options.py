"""Turns keyword arguments into what the command line would give."""

from __future__ import annotations

import numbers
import os
import shlex
from collections.abc import Mapping
from typing import Any, TypeAlias, TypeGuard

FilePath: TypeAlias = "str | os.PathLike[str]"


def is_path(value: object) -> TypeGuard[FilePath]:
    return isinstance(value, str | os.PathLike)


def existing(path: FilePath) -> str:
    """Raises FileNotFoundError, as any Python function would."""
    os.stat(path)
    return os.fspath(path)


def plain_options(options: Mapping[str, Any]) -> dict[str, bool | int | float | str | list[str]]:
    return {name: _plain(name, value) for name, value in options.items() if value is not None}


def _plain(name: str, value: Any) -> bool | int | float | str | list[str]:
    if name == "runner" and isinstance(value, os.PathLike | list | tuple):
        return shlex.join(map(_text, [value] if isinstance(value, os.PathLike) else value))
    if isinstance(value, bool):
        return value
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if is_path(value):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return [f"{key}={_text(element)}" for key, element in value.items()]
    if isinstance(value, list | tuple):
        return [_text(element) for element in value]
    raise TypeError(f"'{name}' cannot be a {type(value).__name__}")


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ":".join(map(str, value))
    return os.fspath(value) if is_path(value) else str(value)
