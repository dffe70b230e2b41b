"""The gate on executors gives the report that it gives by itself."""

from __future__ import annotations

import multiprocessing
import os
import shutil
import signal
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any

import circlet
import pytest
from support import command, read_json, without_durations, write_suite

pytestmark = pytest.mark.usefixtures("models")

LOCAL = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}


@pytest.fixture
def expected(models: object) -> dict[str, Any]:
    write_suite('candidate = "wrong.circle"', 'candidate = "absent.circle"', *(f"seed = {seed}" for seed in range(14)))
    command("gate", "suite.toml", "--json", "local.json")
    report = without_durations(read_json("local.json"))
    assert {case["status"] for case in report["cases"]} == {"passed", "different", "error"}
    return report


def test_without_an_executor(expected: dict[str, Any]) -> None:
    lines: list[str] = []
    report = circlet.gate("suite.toml", progress=lines.append)
    assert without_durations(report.to_dict()) == expected
    assert not report and lines[-1].startswith("[16/16]")


def test_threads(expected: dict[str, Any]) -> None:
    with ThreadPoolExecutor(2) as executor:
        assert without_durations(circlet.gate("suite.toml", executor=executor).to_dict()) == expected


def test_processes(expected: dict[str, Any]) -> None:
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
        assert without_durations(circlet.gate("suite.toml", executor=executor).to_dict()) == expected


def test_dask_with_a_worker_killed_midway(expected: dict[str, Any]) -> None:
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **LOCAL) as cluster,
        distributed.Client(cluster) as client,
    ):
        workers = client.run(os.getpid)
        assert len(set(workers.values())) == 2
        killed: list[str] = []

        def kill_a_busy_worker(line: str) -> None:
            busy = [] if killed else [address for address, tasks in client.processing().items() if tasks]
            if busy:
                killed.append(busy[0])
                os.kill(workers[busy[0]], signal.SIGKILL)

        report = circlet.gate("suite.toml", executor=client.get_executor(), progress=kill_a_busy_worker)
        assert killed and killed[0] not in client.nthreads()
    assert without_durations(report.to_dict()) == expected


def test_dask_does_not_answer_for_a_changed_file_from_memory() -> None:
    distributed = pytest.importorskip("distributed")
    write_suite('candidate = "model.circle"')
    with distributed.LocalCluster(n_workers=1, **LOCAL) as cluster, distributed.Client(cluster) as client:
        held = []  # as long as anyone holds a future, Dask keeps its result
        submit = client.submit
        client.submit = lambda *arguments, **keywords: held.append(submit(*arguments, **keywords)) or held[-1]
        assert circlet.gate("suite.toml", executor=client.get_executor(), cache="cache")
        shutil.copy("wrong.circle", "model.circle")
        assert not circlet.gate("suite.toml", executor=client.get_executor(), cache="cache")


def test_what_an_executor_loses_is_an_error() -> None:
    class Failing(Executor):
        calls = 0

        def submit(self, function: Any, /, *arguments: Any, **keywords: Any) -> Future[Any]:
            self.calls += 1
            if self.calls == 3:
                raise RuntimeError("shut down")
            future: Future[Any] = Future()
            if self.calls == 1:
                future.set_result(function(*arguments, **keywords))
            else:
                future.set_exception(OSError("no route"))
            return future

    write_suite("seed = 1", "seed = 2", "seed = 3")
    report = circlet.gate("suite.toml", executor=Failing())
    assert [case.status for case in report.cases] == ["passed", "error", "error"]
    assert "no route" in report.cases[1].message and "shut down" in report.cases[2].message
