"""Seeded operands and the lists of types that the cases are made from."""

from __future__ import annotations

from typing import Any

import numpy as np
from model import Case, Operand

random = np.random.default_rng(0)
REAL = "f32 q8 qu8 q16"
MOST = REAL + " f16 f64 i32 i64"
ALL = MOST + " bool i8 u8 i16"
SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6, TANH = 1, 2, 3, 4
INT32, INT64 = 2, 4


def normal(*shape: int) -> np.ndarray:
    return np.asarray(random.standard_normal(shape), np.float32)


def data(*shape: int, times: float = 1) -> Operand:
    return Operand(np.asarray(normal(*shape) * times), "data", constant=False)


def positive(*shape: int) -> Operand:
    return Operand(np.abs(normal(*shape)) + np.float32(0.3), "data", constant=False)


def listed(*values: float) -> Operand:
    return Operand(np.array(values, np.float32), "data", constant=False)


def scalar(value: float) -> Operand:
    return Operand(np.array(value, np.float32), "data")


def weights(*shape: int, axis: int | None = 0) -> Operand:
    return Operand(normal(*shape) * np.float32(0.4), "weights", axis=axis)


def bias(size: int) -> Operand:
    return Operand(normal(size), "bias")


def ints(values: Any, dtype: str = "int32") -> Operand:
    return Operand(np.array(values, dtype))


def mask(*shape: int) -> Operand:
    return Operand(normal(*shape) > 0, constant=False)


def moves(
    op: str,
    operands: list[Operand | None],
    table: str = "",
    label: str = "",
    **options: Any,
) -> Case:
    """The case without a label is tried on all types."""
    return Case(op, operands, table, options, label, "f32" if label else ALL, scale="same")
