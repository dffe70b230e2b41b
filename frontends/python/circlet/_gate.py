"""The regression gate, in local processes or on an executor."""

from __future__ import annotations

import os
import sys
import uuid
from collections.abc import Callable
from concurrent.futures import Executor, Future, as_completed
from typing import Any

from circlet import _core
from circlet._options import FilePath, existing, plain_options
from circlet._reports import GateReport

PROGRAM = os.path.join(os.path.dirname(_core.__file__), "bin", "circlet")


def print_progress(line: str) -> None:
    print(line, file=sys.stderr)


def gate(
    suite: FilePath,
    *,
    executor: Executor | None = None,
    progress: Callable[[str], object] | None = print_progress,
    **options: Any,
) -> GateReport:
    """Runs a TOML suite. Further keywords are the flags of `circlet gate`.

    The workers of an `executor` need this version of Circlet, and the suite's files under the same paths.
    """
    run = _core.Gate(existing(suite), PROGRAM, progress or (lambda line: None), plain_options(options))
    if executor is None:
        run.run_here()
    else:
        jobs = list(enumerate(run.jobs()))
        _run_together(run, executor, jobs[: run.untimed_jobs()])
        for timed in jobs[run.untimed_jobs() :]:
            _run_together(run, executor, [timed])
    return GateReport(*run.finish())


def run_job(job: bytes, ticket: str) -> str:
    """What a worker does. The case still gets a process of its own, and its time limit.

    Dask answers a call that it has seen before from memory, though the files may have changed; `ticket` is always new.
    """
    return _core.run_job(PROGRAM, job)


def _run_together(run: _core.Gate, executor: Executor, jobs: list[tuple[int, bytes]]) -> None:
    def lose(number: int, cause: object) -> None:
        run.fail(number, f"the executor lost it: {cause!r}")

    numbers: dict[Future[str], int] = {}
    try:
        for number, job in jobs:
            try:
                numbers[executor.submit(run_job, job, uuid.uuid4().hex)] = number
            except RuntimeError as error:  # it is broken or shut down
                lose(number, error)
        for future in as_completed(numbers):
            if future.cancelled():
                lose(numbers[future], "cancelled")
            elif future.exception() is not None:
                lose(numbers[future], future.exception())
            else:
                run.complete(numbers[future], future.result())
    finally:
        for future in numbers:
            future.cancel()
