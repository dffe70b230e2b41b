"""`circlet gate` as a CI job calls it."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pytest
from support import (
    PROGRAM,
    PROGRAMS,
    command,
    read_json,
    slow_suite_case,
    with_renamed_operator,
    without_durations,
    write_suite,
)

pytestmark = pytest.mark.usefixtures("models")

BASELINE = Path("suite.baseline.json")
RIGHT = 'candidate = "model.circle"'
WRONG = 'candidate = "wrong.circle"'


def gate(*arguments: object, status: int = 0) -> dict[str, Any]:
    """The cases of the JSON report, by name."""
    ended = command("gate", "suite.toml", "--json", "report.json", *arguments)
    assert ended.returncode == status, ended.stdout + ended.stderr
    return {case["name"]: case for case in read_json("report.json")["cases"]}


def statuses(cases: dict[str, Any]) -> list[str]:
    return [case["status"] for case in cases.values()]


def edit_baseline(name: str, **changes: Any) -> None:
    baseline = read_json(BASELINE)
    baseline["cases"][name] |= changes
    BASELINE.write_text(json.dumps(baseline))


def workers_of(gate_process: subprocess.Popen[bytes]) -> list[int]:
    for _ in range(3000):
        children = Path(f"/proc/{gate_process.pid}/task/{gate_process.pid}/children").read_text().split()
        with contextlib.suppress(OSError):  # the one that tried the suite has just ended
            if children and "--gate-worker" in Path(f"/proc/{children[0]}/cmdline").read_text():
                return list(map(int, children))
        time.sleep(0.01)
    raise AssertionError("the gate started no worker")


def test_two_wrong_candidates_are_exactly_two_junit_failures() -> None:
    write_suite("", RIGHT, 'candidate = "stripped.circle"; inputs = "inputs.npz"')
    gate("--baseline", "base.json", "--update")
    assert statuses(gate("--baseline", "base.json")) == ["passed"] * 3
    write_suite("", WRONG, 'candidate = "worse.circle"; inputs = "inputs.npz"')
    gate("--baseline", "base.json", "--junit", "out/junit.xml", status=1)
    junit = ElementTree.parse("out/junit.xml").getroot()
    assert (len(junit.findall(".//testcase")), junit.get("failures"), junit.get("errors")) == (3, "2", "0")
    assert ["torch.tensor([1.0" in failure.attrib["message"] for failure in junit.iter("failure")] == [True, True]


def test_metrics_are_those_of_the_file() -> None:
    write_suite(RIGHT + '; name = "a"')
    metrics = gate()["a"]["metrics"]
    assert metrics["file_bytes"] == Path("model.circle").stat().st_size
    assert 0 <= metrics["error"] < 1e-6


@pytest.mark.parametrize("metric", ["file_bytes", "operators", "memory_bytes"])
def test_growth_fails_until_it_is_allowed_or_accepted(metric: str) -> None:
    write_suite(RIGHT + '; name = "a"')
    now = gate("--update")["a"]["metrics"][metric]
    edit_baseline("a", **{metric: now - 1})
    assert gate(status=1)["a"]["message"] == f"{metric} rose from {now - 1} to {now}"
    write_suite(RIGHT + f'; name = "a"; slack.{metric} = 0.2')
    gate()
    write_suite(RIGHT + '; name = "a"')
    gate("--update")
    assert read_json(BASELINE)["cases"]["a"][metric] == now


def test_coarser_quantization_is_worse_accuracy() -> None:
    case = 'name = "a"; calibration = "inputs.npz"; inputs = "inputs.npz"; quantize = '
    write_suite(case + '"int16"')
    gate("--update")
    write_suite(case + '"int8"')
    assert "error rose" in gate(status=1)["a"]["message"]


def test_time_is_opt_in_and_compared_on_one_machine_only() -> None:
    write_suite(RIGHT + '; name = "a"')
    timing = gate("--update", "--timing")["a"]["metrics"]["timing"]
    edit_baseline("a", timing=timing | {"seconds": 1e-12, "noise": 0})
    assert "timing" not in gate()["a"]["metrics"]
    assert "another machine" in gate("--timing", "--machine", "other")["a"]["notes"][0]
    edit_baseline("a", timing=timing | {"seconds": 1000, "noise": 0})
    assert "seconds fell" in gate("--timing")["a"]["notes"][0]


def test_accuracy_is_measured_on_every_sample() -> None:
    Path("data").mkdir()
    sample = dict(np.load("inputs.npz"))
    for number in range(20):
        np.savez(f"data/{number}.npz", **sample)
    write_suite('name = "a"; quantize = "int8"; calibration = "inputs.npz"; inputs = "data"; limit.db = "-inf"')
    gate("--update")
    np.savez("data/19.npz", **sample | {"image": sample["image"] * 100})
    assert "error rose" in gate(status=1)["a"]["message"]


def test_an_update_without_timing_keeps_the_recorded_time() -> None:
    write_suite('name = "a"')
    gate("--update")
    edit_baseline("a", timing={"machine": "m", "seconds": 2, "noise": 0})
    write_suite('name = "renamed"')
    gate("--update")
    assert read_json(BASELINE)["cases"]["renamed"]["timing"]["seconds"] == 2


def test_an_update_whose_report_fails_accepts_nothing() -> None:
    write_suite('name = "a"')
    gate("--update")
    edit_baseline("a", operators=1)
    assert command("gate", "suite.toml", "--update", "--junit", "/dev/full").returncode == 2
    gate(status=1)


def test_the_gate_says_what_it_could_not_check() -> None:
    write_suite("")
    assert "no case has a baseline" in command("gate", "suite.toml").stdout
    gate("--update")
    assert "baseline" not in command("gate", "suite.toml").stdout
    write_suite(f"name = 'a'; source = '{PROGRAMS}/branches/model.pt2'; inputs = '{PROGRAMS}/branches/inputs.npz'")
    BASELINE.unlink()
    assert gate()["a"]["notes"][0].startswith("unchecked")


def test_no_case_writes_over_the_files_of_another() -> None:
    write_suite('name = "a"; html = "model.circle"', 'name = "b"; ' + RIGHT)
    assert "model.circle: is an input" in command("gate", "suite.toml", "--shard", "1/2").stderr


def test_shards_with_other_settings_are_not_merged() -> None:
    for index in (1, 2):
        write_suite('name = "a"', 'name = "b"', head=f"[defaults]; seed = {index}")
        command("gate", "suite.toml", "--shard", f"{index}/2", "--json", f"{index}.json")
    assert "another suite" in command("merge", "1.json", "2.json").stderr


def test_update_never_records_a_failure() -> None:
    write_suite(RIGHT + '; name = "a"')
    gate("--update")
    before = BASELINE.read_text()
    assert before == json.dumps(json.loads(before), indent=2, sort_keys=True) + "\n"
    write_suite(WRONG + '; name = "a"', WRONG + '; name = "b"', WRONG + '; name = "c"; known_failure = "why"')
    gate("--update", status=1)
    assert BASELINE.read_text() == before


def test_a_case_that_left_the_suite_fails_until_the_update() -> None:
    write_suite('name = "a"', 'name = "b"')
    gate("--update")
    write_suite('name = "a"')
    assert statuses(gate(status=1)) == ["passed", "missing"]
    assert statuses(gate("--update")) == ["passed", "dropped"]
    assert list(read_json(BASELINE)["cases"]) == ["a"]


def test_a_renamed_candidate_keeps_its_history() -> None:
    write_suite('candidate = "stripped.circle"')
    gate("--update")
    write_suite(RIGHT)
    assert statuses(gate(status=1)) == ["regressed"]
    gate("--update")
    assert list(read_json(BASELINE)["cases"]) == ["model.pt2 vs model.circle"]


def test_known_failures() -> None:
    with_renamed_operator("model.pt2", "odd.pt2", "aten.gelu.default", "mylib.gelu.default")
    write_suite(WRONG, 'source = "odd.pt2"', RIGHT, head='[defaults]; known_failure = "the reason"')
    assert statuses(gate()) == ["fixed", "known_failure", "known_failure"]
    assert "passes now" in command("gate", "suite.toml").stdout
    write_suite('candidate = "absent.circle"; known_failure = "the reason"')
    gate(status=2)


def test_shards_add_up_to_the_whole() -> None:
    write_suite(*(f'name = "{name}"' for name in "abcdez"))
    gate("--update")
    write_suite('name = "a"', 'name = "b"; ' + WRONG, 'name = "c"', 'name = "d"', 'name = "e"')
    gate(status=1)
    whole = read_json("report.json")
    for index in (1, 2):
        command("gate", "suite.toml", "--shard", f"{index}/2", "--json", f"{index}.json", "--html", "site/index.html")
    assert [len(read_json(f"{index}.json")["cases"]) for index in (1, 2)] == [3 + 1, 2]  # the first has the missing one
    assert command("merge", "2.json", "1.json", "--json", "all.json", "--html", "site/index.html").returncode == 1
    assert without_durations(read_json("all.json")) == without_durations(whole)
    links = re.findall(r'href="([^"]+)"', Path("site/index.html").read_text())
    assert [Path("site", link).is_file() for link in links] == [True] * 5
    for reports, cause in [
        (["1.json"], "2/2 is missing"),
        (["1.json"] * 2, "already"),
        (["1.json", "all.json"], "another"),
    ]:
        ended = command("merge", *reports)
        assert (ended.returncode, cause in ended.stderr) == (2, True)


def test_shards_keep_each_others_entries() -> None:
    write_suite(*(f'name = "{name}"' for name in "abcd"))
    gate("--update")
    whole = BASELINE.read_text()
    BASELINE.unlink()
    arguments = [PROGRAM, "gate", "suite.toml", "--update", "--shard"]
    shards = [subprocess.Popen([*arguments, f"{index}/5", "--json", f"{index}.json"]) for index in range(1, 6)]
    assert [shard.wait() for shard in shards] == [0] * 5
    assert BASELINE.read_text() == whole
    command("merge", *Path().glob("?.json"), "--baseline", "merged.json", "--update")
    assert Path("merged.json").read_text() == whole


def test_the_cache_goes_by_content_and_settings() -> None:
    Path("data").mkdir()
    shutil.copy("inputs.npz", "data/0.npz")
    case = RIGHT + '; name = "a"; inputs = "data"'
    write_suite(case)

    def is_cached(status: int = 0) -> bool:
        return bool(gate("--cache", "cache", status=status)["a"]["cached"])

    assert [is_cached(), is_cached()] == [False, True]
    os.utime("model.pt2", (0, 0))
    assert is_cached()
    shutil.copy("inputs.npz", "data/1.npz")
    assert not is_cached()
    write_suite(case + "; single_call = true")
    assert not is_cached()
    for entry in Path("cache").iterdir():
        entry.write_text("{")
    assert [is_cached(), is_cached()] == [False, True]
    times = Path("model.circle").stat()
    shutil.copy("wrong.circle", "model.circle")
    os.utime("model.circle", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert not is_cached(status=1)


def test_broken_cases_lose_no_other_result() -> None:
    Path("cut.circle").write_bytes(Path("model.circle").read_bytes()[:100])
    write_suite(
        'name = "absent"; candidate = "absent.circle"',
        'name = "cut"; candidate = "cut.circle"',
        'name = "limit"; max_rank = 2',
        'name = "right"',
        slow_suite_case() + "; timeout = 0.1",
    )
    cases = gate("--junit", "junit.xml", status=2)
    assert statuses(cases) == ["error", "error", "error", "passed", "error"]
    assert "absent.circle" in cases["absent"]["message"] and "time limit" in cases["slow"]["message"]
    assert len(ElementTree.parse("junit.xml").findall(".//error")) == 4


def test_a_killed_case_is_an_error_of_its_own() -> None:
    write_suite(slow_suite_case(), 'name = "then"')
    running = subprocess.Popen([PROGRAM, "gate", "suite.toml", "--jobs", "1", "--json", "report.json"])
    os.kill(workers_of(running)[0], signal.SIGKILL)
    assert running.wait() == 2
    killed, other = read_json("report.json")["cases"]
    assert "signal 9" in killed["message"] and other["status"] == "passed"


def test_an_interrupted_gate_leaves_no_worker_and_no_baseline() -> None:
    write_suite(slow_suite_case())
    running = subprocess.Popen([PROGRAM, "gate", "suite.toml", "--update"])
    (worker,) = workers_of(running)
    running.terminate()
    assert running.wait() == 2
    assert not Path(f"/proc/{worker}").exists() and not BASELINE.exists()


def test_names_stay_text_in_every_report() -> None:
    name = '<b>&"a|b`@someone'
    write_suite(f"name = '{name}'; " + WRONG)
    gate("--junit", "junit.xml", "--html", "index.html", "--markdown", "summary.md", status=1)
    assert [case.get("name") for case in ElementTree.parse("junit.xml").iter("testcase")] == [name]
    assert "<b>" not in Path("index.html").read_text()
    assert "| different | `<b>&\"a\\|b'@someone` |" in Path("summary.md").read_text()


def test_files_as_windows_saves_them() -> None:
    Path("모델 [1]").mkdir()
    shutil.copy("model.pt2", "모델 [1]/größe.pt2")
    shutil.copy("model.circle", "모델 [1]/größe.circle")
    write_suite(r"source = '.\모델*\*.pt2'; candidate = '{dir}\{stem}.circ*'")
    gate("--update")
    for path in (Path("suite.toml"), BASELINE):
        path.write_text(path.read_text(encoding="utf-8"), encoding="utf-8-sig", newline="\r\n")
    (case,) = gate().values()
    assert (case["candidate"], case["baseline"]) == ("모델 [1]/größe.circle", case["metrics"])


@pytest.mark.parametrize("name", ["suite.toml", "suite.baseline.json"])
def test_a_file_in_utf_16_is_refused_by_name(name: str) -> None:
    write_suite("")
    gate("--update")
    Path(name).write_text(Path(name).read_text(), encoding="utf-16")
    ended = command("gate", "suite.toml")
    assert ended.returncode == 2 and name in ended.stderr and "UTF-16" in ended.stderr


def test_paths_are_relative_to_the_suite() -> None:
    Path("ci").mkdir()
    write_suite('source = "../model.pt2"; json = "out/{stem}.json"', path="ci/suite.toml")
    assert command("gate", "ci/suite.toml", "--update").returncode == 0
    assert Path("ci/suite.baseline.json").exists() and read_json("ci/out/model.json")["verdict"] == "equivalent"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.toml"], "absent.toml"),
        (["suite.toml", "--baseline", "absent.json"], "--update"),
        (["suite.toml", "--baseline", "model.circle", "--update"], "not a baseline"),
        (["suite.toml", "--junit", "model.pt2"], "overwritten"),
        (["suite.toml", "--shard", "0/2"], "--shard"),
        (["suite.toml", "--shard", "3/2"], "--shard"),
        (["suite.toml", "--shard", "1"], "--shard"),
    ],
)
def test_no_verdict(arguments: list[str], cause: str) -> None:
    write_suite("")
    ended = command("gate", *arguments)
    assert (ended.returncode, cause in ended.stderr) == (2, True), ended.stderr
