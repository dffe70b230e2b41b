"""The results of verify, bench and gate. Each prints as the command does, and shows as a page in a notebook."""

from __future__ import annotations

import copy
import html
import json
from dataclasses import dataclass
from typing import Any


class _Shown:
    def __init__(self, data: str, text: str, page: str = "") -> None:
        self._data: dict[str, Any] = json.loads(data)
        self._text = text.rstrip("\n")
        self._page = page

    def to_dict(self) -> dict[str, Any]:
        """What the command's --json writes."""
        return copy.deepcopy(self._data)

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        if not self._page:
            return f"<pre>{html.escape(self._text)}</pre>"
        # In a frame, the page's style and script leave the notebook alone.
        style = "width: 100%; height: 560px; border: 0; resize: vertical"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self._page)}"></iframe>'


@dataclass(frozen=True)
class Divergence:
    """Where the candidate first goes wrong."""

    source_nodes: list[str]
    file: str | None
    line: int | None
    code: str | None
    check: str
    message: str


class Report(_Shown):
    """Whether a candidate computes what its source computes. True only if it does."""

    @property
    def equivalent(self) -> bool:
        return bool(self._data["verdict"] == "equivalent")

    @property
    def first_divergence(self) -> Divergence | None:
        found = self._data["first_divergence"]
        return None if found is None else Divergence(*(found[name] for name in Divergence.__dataclass_fields__))

    @property
    def warnings(self) -> list[str]:
        return [warning["message"] for warning in self._data["warnings"]]

    def __bool__(self) -> bool:
        return self.equivalent


class BenchReport(_Shown):
    """How long a model takes, as a whole and step by step."""

    @property
    def median_seconds(self) -> float:
        return float(self._data["median_seconds"])


@dataclass(frozen=True)
class CaseResult:
    """One case of a suite."""

    name: str
    status: str  # passed, fixed, dropped, known_failure, different, regressed, missing or error
    message: str
    metrics: dict[str, Any]


class GateReport(_Shown):
    """How a suite fared. True only if it passed."""

    @property
    def passed(self) -> bool:
        return bool(self._data["verdict"] == "passed")

    @property
    def cases(self) -> list[CaseResult]:
        return [CaseResult(*(case[name] for name in CaseResult.__dataclass_fields__)) for case in self._data["cases"]]

    def __bool__(self) -> bool:
        return self.passed
