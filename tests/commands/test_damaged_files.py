"""Damaged files end in a status and a message, under 4 GB of address space and within 10 seconds each."""

import random
import re
import resource
import struct
import subprocess

import pytest
from archives import FIXTURES, MODEL, members, written, zipped
from synthetic import Program

AWKWARD = [0, 1, 2, -1, -2, 33, 1000, 2**16, 2**31 - 1, -(2**31), 2**32 - 1, 2**40, 2**62, 2**63 - 1, -(2**63)]
PROGRAMS = ["convolutions", "gathers", "loop", "dynamic_sequence", "buffer_updates", "padding"]


def truncated(content, chance):
    return content[: chance.randrange(len(content))]


def with_bytes_changed(content, chance):
    changed = bytearray(content)
    for _ in range(chance.choice([1, 1, 3, 20])):
        changed[chance.randrange(len(changed))] = chance.randrange(256)
    return bytes(changed)


def with_a_word_changed(content, chance):
    start = chance.randrange(len(content) // 4) * 4
    return content[:start] + struct.pack("<I", chance.choice(AWKWARD) % 2**32) + content[start + 4 :]


def with_a_number_changed(content, chance):
    numbers = list(re.finditer(rb"(?<=[\[( ])\d+(?=[,\])}])", content))
    if not numbers:
        return with_bytes_changed(content, chance)
    number = chance.choice(numbers)
    return content[: number.start()] + str(chance.choice(AWKWARD)).encode() + content[number.end() :]


def with_a_member_damaged(content, chance):
    """Zips the damage again, so that no checksum gives it away."""
    named = members(content)
    candidates = [name for name in named if len(named[name]) > 8]
    [name] = chance.choices(candidates, [len(named[name]) for name in candidates])
    named[name] = chance.choice([truncated, with_bytes_changed, *[with_a_number_changed] * 4])(named[name], chance)
    return zipped(named)


def damaged(content, chance):
    inner = with_a_member_damaged if content.startswith(b"PK") else with_a_word_changed
    return chance.choice([truncated, with_bytes_changed, with_a_word_changed, inner, inner, inner])(content, chance)


def confined(program, *arguments):
    def confine():
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))  # processor time, so that a busy machine fails no test

    done = subprocess.run([program, *map(str, arguments)], capture_output=True, timeout=120, preexec_fn=confine)
    shown = f"{arguments}: status {done.returncode}: {done.stderr!r}"
    assert done.returncode in ((0, 1, 2) if arguments[0] == "verify" else (0, 2)), shown
    assert done.returncode != 2 or re.search(rb"^error: .{10}", done.stderr, re.MULTILINE), shown
    assert not re.search(rb"std::|basic_string|vector::|map::at", done.stderr), shown
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", (done.stdout + done.stderr).decode()), shown
    return done


@pytest.mark.parametrize("seed", range(len(PROGRAMS)))
@pytest.mark.parametrize("kind", ["pt2", "circle", "npz"])
def test_damaged_files_end_in_a_status_and_a_message(circlet, program, tmp_path, kind, seed):
    folder, out, bad = FIXTURES / "programs" / PROGRAMS[seed], tmp_path / "out", tmp_path / f"bad.{kind}"
    source, inputs, candidate = folder / "model.pt2", folder / "inputs.npz", tmp_path / "model.circle"
    circlet("convert", source, "-o", candidate, *["--strip"] * (seed % 2))
    runs = [["run", bad, "--inputs", inputs, "-o", out, "--kernels", kernels] for kernels in ("fast", "reference")]
    original, commands = {
        "pt2": (source, [*runs, ["convert", bad, "-o", out], ["verify", bad, "--inputs", inputs], ["inspect", bad]]),
        "circle": (candidate, [*runs, ["verify", source, bad, "--inputs", inputs], ["inspect", bad]]),
        "npz": (inputs, [["run", candidate, "--inputs", bad, "-o", out], ["verify", source, "--inputs", bad]]),
    }[kind]
    chance, refused = random.Random(seed), 0
    for number in range(30):
        bad.write_bytes(damaged(original.read_bytes(), chance))
        refused += confined(program, *commands[number % len(commands)]).returncode == 2
    assert refused >= 5


def test_damaged_hdf5_files_end_in_a_message_though_the_library_may_crash(program, tmp_path):
    original = (FIXTURES / "arrays/typed.h5").read_bytes()
    filled = [position for position, byte in enumerate(original[:-2]) if byte]
    for seed in range(64):
        chance, changed = random.Random(seed), bytearray(original)
        for _ in range(4):
            changed[chance.choice(filled) + chance.randrange(3)] = chance.choice([0, 255, chance.randrange(256)])
        inputs = written(tmp_path / f"{seed}.h5", changed)
        assert inputs.name.encode() in confined(program, "run", MODEL, "--inputs", inputs, "-o", tmp_path / "o").stderr


def test_a_changed_weight_gives_no_result(circlet, tmp_path):
    weight = members(MODEL.read_bytes())["torch-2.10/data/weights/weight_0"]
    model = written(tmp_path / "model.pt2", MODEL.read_bytes().replace(weight, b"\1" + weight[1:]))
    for command in (["convert", "-o", tmp_path / "out.circle"], ["verify"], ["run", "-o", tmp_path / "out"], ["bench"]):
        assert "weight_0' is damaged" in circlet(*command, model, status=2).stderr


def test_running_out_of_memory_is_no_verdict(program, tmp_path):
    model = Program(tmp_path / "m.pt2", [2**31])  # 8 GB of made-up inputs
    model.finish(model.call("neg.default", self="x"))
    done = confined(program, "bench", tmp_path / "m.pt2")
    assert done.returncode == 2 and b"memory" in done.stderr
