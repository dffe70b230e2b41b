"""Files that an earlier Circlet wrote still mean the same. Add a folder for a new version; never rewrite one."""

import json

import pytest
from archives import FIXTURES, written


@pytest.fixture(params=sorted((FIXTURES / "stored").iterdir()), ids=lambda folder: folder.name)
def stored(request):
    return request.param


def fields(value, path=""):
    """The path and type of each field in a JSON document that is not null."""
    if isinstance(value, dict):
        return set().union(*(fields(inner, f"{path}.{key}") for key, inner in value.items()))
    if isinstance(value, list):
        return set().union(*(fields(inner, f"{path}[]") for inner in value))
    return set() if value is None else {(path, "number" if type(value) in (int, float) else type(value).__name__)}


def test_a_circle_file_keeps_its_results_and_its_metadata(circlet, stored):
    circlet("verify", stored / "model.pt2", stored / "model.circle")
    shown = circlet("inspect", stored / "model.circle").stdout
    assert "from instance_norm record_verify_programs.py:32" in shown and "made by lower at norms.cpp:132" in shown


def test_a_file_for_onert_keeps_its_outputs_dynamic(circlet):
    source = FIXTURES / "programs/dynamic_sequence/model.pt2"
    circlet("verify", source, FIXTURES / "stored/version_1/dynamic_sequence_for_onert.circle")
    circlet("verify", source, "--target", "onert", "--strip")


def test_a_verify_report_keeps_its_fields(circlet, tmp_path, stored):
    files = [stored / "model.pt2", stored / "faulty.circle", "--inputs", stored / "inputs.npz"]
    circlet("verify", *files, "--json", tmp_path / "verify.json", status=1)
    old, new = (json.loads((folder / "verify.json").read_text()) for folder in (stored, tmp_path))
    assert fields(old) <= fields(new)
    for key in ("source_nodes", "file", "line", "check"):
        assert old["first_divergence"][key] == new["first_divergence"][key]


def test_a_bench_report_keeps_its_fields_and_serves_as_a_baseline(circlet, tmp_path, stored):
    command = ["bench", stored / "model.circle", "--inputs", stored / "inputs.npz", "--repeat", 3, "--threads", 1]
    alone = circlet(*command, "--json", tmp_path / "bench.json").stdout
    old, new = (json.loads((folder / "bench.json").read_text()) for folder in (stored, tmp_path))
    assert fields(old) <= fields(new)
    assert circlet(*command, "--baseline", stored / "bench.json").stdout.count("CONV_2D") > alone.count("CONV_2D")


def test_a_suite_is_held_to_its_baseline(circlet, tmp_path, stored):
    done = circlet("gate", stored / "suite.toml", "--baseline", stored / "baseline.json")
    assert "1 passed, 1 known failure" in done.stdout
    stricter = (stored / "baseline.json").read_bytes().replace(b'"operators": 11', b'"operators": 10')
    circlet("gate", stored / "suite.toml", "--baseline", written(tmp_path / "baseline.json", stricter), status=1)


def test_a_reproducer_still_fails_at_its_node(circlet, stored):
    folder = stored / "reproducer"
    files = [folder / "source.pt2", folder / "candidate.circle", "--inputs", folder / "inputs.npz"]
    assert "'gelu' differs" in circlet("verify", *files, status=1).stdout
