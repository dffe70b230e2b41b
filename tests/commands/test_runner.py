"""`verify --runner`, with scripts that stand in for a device."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from archives import FIXTURES

DEMO = Path("examples/demo/model.pt2").resolve()
MANUAL = Path("docs/devices.md").resolve()
RUN = 'circlet run "$1" --inputs "$2" -o "$3" --raw'
HAS_GELU = 'circlet inspect "$1" | grep -q GELU'
# A grandchild in a session of its own, a temporary file, and a wait without end.
HANG = "(setsid sleep 1000 & echo $! >> pids); mktemp; sleep 1000 & echo $! >> pids; touch started; wait"


@pytest.fixture(autouse=True)
def bench(program, tmp_path, monkeypatch):
    """A working folder, in which no test may leave a temporary file or a process."""
    for folder in ("tmp", "bin"):
        (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{program.parent}:{os.environ['PATH']}")
    yield
    assert leftovers() == []


def leftovers():
    pids = Path("pids").read_text().split() if Path("pids").exists() else []
    return [*Path("tmp").iterdir(), *(pid for pid in pids if Path("/proc", pid).exists())]


def script(body, name="runner"):
    path = Path("bin", name)
    path.write_text(body if body.startswith("#!") else f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return name


def wait_until(holds):
    while not holds():
        time.sleep(0.01)


@pytest.fixture
def verify(circlet):
    def run(body, *flags, status, source=DEMO):
        done = circlet("verify", source, "--runner", script(body), "--json", "r.json", *flags, status=status)
        return done.stderr if status == 2 else json.loads(Path("r.json").read_text())

    return run


@pytest.mark.parametrize("name", ["dynamic_sequence", "buffer_updates", "branches", "loop", "not_finite"])
def test_a_right_runtime_passes(verify, name):
    report = verify(RUN, source=FIXTURES / "programs" / name / "model.pt2", status=0)
    assert 2 <= report["device"]["starts"] <= 8
    assert [warning for warning in report["warnings"] if "runner" in warning["message"]] == []


def test_the_first_start_gets_the_candidate_itself(circlet):
    circlet("convert", DEMO, "-o", "m.circle")
    circlet("verify", DEMO, "m.circle", "--runner", script(f'[ -e first ] || cp "$1" first; {RUN}'))
    assert Path("first").read_bytes() == Path("m.circle").read_bytes()


def test_the_command_is_split_without_a_shell(circlet):
    script(f'printf "%s\\n" "$1" "$2" "$3" > words; shift 3; {RUN}', "my runner")
    circlet("verify", DEMO, "--runner", """'my runner' "a \\"b" $HOME;\\ * ''""")
    assert Path("words").read_text().splitlines() == ['a "b', "$HOME; *", ""]


@pytest.mark.parametrize(
    "fault, message",
    [
        ("echo no such kernel >&2; exit 3", 'fails with status 3, saying "no such kernel"'),
        ("kill -SEGV $$", "crashes with signal 11"),
        ("exit 0", "writes no file for output 0"),
        (f'{RUN}; truncate -s 3 "$3"0; exit', "writes 3 bytes for output 0"),
        (HANG, "does not end within 2 s"),
    ],
)
def test_trouble_with_one_operator_is_blamed_on_it(verify, fault, message):
    report = verify(f"if {HAS_GELU}; then {fault}; fi; {RUN}", "--runner-timeout", 2, status=1)
    assert [found["source_nodes"] for found in report["faults"]] == [["gelu"]]
    assert f"on GELU the runner {message}" in report["first_divergence"]["message"]


@pytest.mark.parametrize(
    "body, message",
    [
        ("exit 0", "writes no file for output 0"),
        ('echo > "$3"0', "writes 1 bytes for output 0"),
        ('mkfifo "$3"0', "writes no file for output 0"),
        ("echo no device >&2; exit 1", "no device"),
        (HANG, "does not end within 2 s"),
    ],
)
def test_a_runner_that_runs_nothing_gives_no_verdict(verify, body, message):
    said = verify(body, "--runner-timeout", 2, status=2)
    assert "runs nothing at all" in said and message in said


def test_garbage_is_one_fault(verify):
    spoil = 'for file in "$3"*; do head -c $(wc -c < "$file") /dev/zero | tr "\\0" Z > junk; mv junk "$file"; done'
    (fault,) = verify(f"{RUN}; {spoil}", status=1)["faults"]
    assert "wrong values for every operator" in fault["message"]


@pytest.mark.parametrize("runner", ["./absent", "absent", "./bin", "'open", " "])
def test_a_runner_that_cannot_be_started_is_named(circlet, runner):
    assert (runner.strip() or "--runner") in circlet("verify", DEMO, "--runner", runner, status=2).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_a_stopped_run(program, number):
    with subprocess.Popen([program, "verify", DEMO, "--runner", script(HANG)]) as process:
        wait_until(Path("started").exists)
        assert len(leftovers()) == 3
        process.send_signal(number)
    for _ in range(3000):
        time.sleep(0.01 if leftovers() else 0)


def test_the_reproducer_is_one_operator_with_bare_tensors(circlet, verify):
    body = f'{RUN}; if {HAS_GELU} && [ ! -e "$3"1 ]; then cp "$2"0 "$3"0; fi'
    verify(f"if {HAS_GELU}; then exit 1; fi; {RUN}", "--reproducer", "bug", status=1)
    circlet("run", "bug/candidate.circle", "--inputs", "bug/candidate.input", "-o", "got", "--raw")
    x, expected, got = (
        np.fromfile(f"{name}0", "f") for name in ("bug/candidate.input", "bug/candidate.expected", "got")
    )
    assert got == pytest.approx(expected, abs=1e-6) and np.all(np.abs(expected) <= np.abs(x))

    again = ("verify", "bug/source.circle", "bug/candidate.circle", "--inputs", "bug/inputs.npz", "--runner")
    circlet(*again, script(RUN))
    circlet(*again, script(body), "--reproducer", "again", status=1)
    assert Path("again/candidate.actual0").read_bytes() == x.tobytes()


@pytest.mark.parametrize("tool", ["adb", "ssh"])
def test_the_manuals_wrappers(circlet, tool):
    """The device is a folder here, and the tools are scripts that reach nothing else."""
    blocks = re.findall(r"^```sh\n(#!.*?)^```", MANUAL.read_text(), re.DOTALL | re.MULTILINE)
    (wrapper,) = [block for block in blocks if f"\n{tool} " in block or f"| {tool} " in block]
    device = Path("device").resolve()
    device.mkdir()
    (device / "circle-interpreter").symlink_to(Path("bin", script(RUN, "circle-interpreter")).resolve())
    script('case $1 in shell) shift; sh -c "$*";; *) shift; cp -r "$@";; esac', "adb")
    script('shift; sh -c "$*"', "ssh")
    circlet("verify", DEMO, "--runner", script(wrapper.replace("/data/local/tmp", str(device))))
    assert [path.name for path in device.iterdir()] == ["circle-interpreter"]


def test_suites_hold_a_runtime_and_float16_to_a_baseline(circlet):
    Path("suite.toml").write_text(f'[[case]]\nsource = "{DEMO}"\nrunner = "{script(RUN)}"\nprecision = "float16"\n')
    circlet("gate", "suite.toml", "--update", "--cache", "cache")
    (entry,) = json.loads(Path("suite.baseline.json").read_text())["cases"].values()
    assert entry["device_error"] < 1e-5 < entry["float16_error"] < 1e-2

    # Setting the lowest bits of each result is within a runtime's rights, but costs accuracy.
    script(f"""{RUN}; for file in "$3"*; do perl -0777 -pi -e 's/.(...)/\\x3f$1/gs' "$file"; done""")
    assert "device_error rose" in circlet("gate", "suite.toml", "--cache", "cache", status=1).stdout
