"""Operators that run subgraphs."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from model import Case, Operand
from operands import listed


def control() -> Iterator[Case]:
    def step(op: str, table: str, by: float, result: str = "float32") -> tuple[Case, list[Operand]]:
        return Case(op, [listed(0), Operand(np.array([by], np.float32))], table), [Operand(np.zeros(1, result))]

    branches = (step("ADD", "Add", 1), step("MUL", "Mul", 2))
    for label, condition in (("then", True), ("else", False)):
        operands: list[Operand | None] = [Operand(np.array([condition]), constant=False), listed(5)]
        yield Case("IF", operands, "If", {"thenSubgraphIndex": 1, "elseSubgraphIndex": 2}, label, subgraphs=branches)
    doubling = (step("LESS", "", 100, "bool"), step("MUL", "Mul", 2))
    for label, start in (("repeated", 3), ("skipped", 300)):
        options = {"condSubgraphIndex": 1, "bodySubgraphIndex": 2}
        yield Case("WHILE", [listed(start)], "While", options, label, subgraphs=doubling)
