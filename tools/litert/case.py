"""One operator with seeded random shapes, types and options, and the table of the functions that make them."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from files import Array, Graph, Kind, packed

PLAIN = {
    "f32": "float32",
    "f16": "float16",
    "bool": "bool",
    "u8": "uint8",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
}
QUANTIZED = {"q8": "int8", "qu8": "uint8", "q16": "int16"}
NUMBERS = "f32 f32 f32 q8 q8 qu8 q16 q16 i32 i64"
ANY = NUMBERS + " bool u8 i8 i16"


class Case(Graph):
    def __init__(self, op: str, seed: int) -> None:
        super().__init__()
        self.op, self.random = op, np.random.default_rng([zlib.crc32(op.encode()), seed])
        self.others: list[Graph] = []
        self.steps = 0  # by how many steps a quantized result may differ
        self.share = 2e-5  # and a float one, as a share of the largest
        self.needs_xnnpack = False
        self.is_unsound_in_litert = False  # so that its results are not worth recording
        MAKERS[op](self)

    def content(self) -> bytes:
        return packed([self, *self.others])

    def pick(self, *choices: Any) -> Any:
        return choices[self.random.integers(len(choices))]

    def size(self, lowest: int = 1, highest: int = 4) -> int:
        return int(self.random.integers(lowest, highest + 1))

    def flag(self) -> bool:
        return self.size(0, 1) == 1

    def shape(self, lowest_rank: int = 1, highest_rank: int = 4) -> list[int]:
        return [self.size() for _ in range(self.size(lowest_rank, highest_rank))]

    def kind(self, words: str = NUMBERS) -> Kind:
        word = self.pick(*words.split())
        return Kind(PLAIN[word]) if word in PLAIN else self.regridded(Kind(QUANTIZED[word], 1))

    def regridded(self, kind: Kind, reach: float = 4) -> Kind:
        """The same type on another grid, which spans about so far from zero. One int16 grid in five is shifted."""
        if kind.scale is None:
            return kind
        limits = np.iinfo(kind.dtype)
        zero = self.size(-20, 20) if kind.dtype != "int16" or self.size(1, 5) == 1 else 0
        scale = 2 * reach * self.random.uniform(0.7, 1.4) / (limits.max - limits.min)
        return Kind(kind.dtype, scale, zero + (limits.max + limits.min + 1) // 2)

    def values(self, kind: Kind, shape: Sequence[int], lowest: float = -3, highest: float = 3) -> Array:
        reals = self.random.uniform(lowest, highest, shape)
        if kind.scale is not None:
            limits = np.iinfo(kind.dtype)
            reals = np.clip(np.round(reals / np.mean(kind.scale)) + kind.zero, limits.min + 1, limits.max)
        elif kind.dtype == "bool":
            reals = np.where(reals > 0, 1.0, 0.0)
        elif "int" in kind.dtype:
            reals = np.ceil(np.abs(reals) if kind.dtype.startswith("u") else reals)
        return np.asarray(reals, kind.dtype)

    def data(self, kind: Kind, shape: Sequence[int], lowest: float = -3, highest: float = 3) -> int:
        return self.input(self.values(kind, shape, lowest, highest), kind)

    def fixed(self, kind: Kind, shape: Sequence[int], reach: float = 1) -> int:
        return self.constant(self.values(kind, shape, -reach, reach), kind)

    def ints(self, values: Any, dtype: str = "int32") -> int:
        return self.constant(np.asarray(values, dtype))

    def indices(self, shape: Sequence[int], below: Any, dtype: str = "int32") -> int:
        return self.input(np.asarray(self.random.integers(0, below, shape), dtype))

    def activation(self) -> int:
        return int(self.pick(0, 0, 1, 2, 3))

    def emit(self, inputs: Sequence[int], results: Kind | Sequence[Kind], options: Any = None, **fields: Any) -> None:
        """The results have no shapes, so both sides must work them out."""
        kinds = [results] if isinstance(results, Kind) else results
        self.add(self.op, inputs, [self.output(kind) for kind in kinds], options, **fields)


Maker = Callable[[Case], None]
MAKERS: dict[str, Maker] = {}


def makes(operators: str) -> Callable[[Maker], Maker]:
    def register(maker: Maker) -> Maker:
        MAKERS.update(dict.fromkeys(operators.split(), maker))
        return maker

    return register
