"""Converts PyTorch exports to Circle, runs both, and says whether they compute the same."""

from circlet._core import version as __version__
from circlet._errors import Error, InputError, UnsupportedError
from circlet._gate import gate
from circlet._models import Session, bench, convert, run, set_limits, verify, verify_against_torch
from circlet._reports import BenchReport, CaseResult, Divergence, GateReport, Report

__all__ = [
    "BenchReport",
    "CaseResult",
    "Divergence",
    "Error",
    "GateReport",
    "InputError",
    "Report",
    "Session",
    "UnsupportedError",
    "__version__",
    "bench",
    "convert",
    "gate",
    "run",
    "set_limits",
    "verify",
    "verify_against_torch",
]
