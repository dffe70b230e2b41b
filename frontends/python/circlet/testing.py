"""For pytest and unittest."""

from __future__ import annotations

from typing import Any

from circlet._models import verify
from circlet._options import FilePath
from circlet._reports import Report
from circlet._source import ModelLike

__all__ = ["assert_equivalent"]


def assert_equivalent(
    source: ModelLike, candidate: FilePath | None = None, inputs: Any = None, **options: Any
) -> Report:
    """Takes what `circlet.verify` takes, and raises AssertionError with the blamed line if the two differ."""
    __tracebackhide__ = True
    report = verify(source, candidate, inputs, **options)
    found = report.first_divergence
    if found is None:
        return report
    place = f"{found.file}:{found.line}" if found.file else ", ".join(found.source_nodes) or found.check
    raise AssertionError(f"{place}: {found.code or found.message}\n{report}")
