"""A session outlives what happens around it."""

from __future__ import annotations

import multiprocessing
from pathlib import Path

import circlet
import numpy as np
import pytest
from synthetic import write_heavy

pytestmark = pytest.mark.usefixtures("models")


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_session_works_in_a_forked_child() -> None:
    write_heavy(Path("heavy.pt2"), 1024, 2)
    x = np.ones((1, 1024), np.float32)
    sessions = [circlet.Session("heavy.pt2", threads=2)]
    expected = sessions[0].run(x)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(sessions.pop().run(x), expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_a_session_keeps_its_weights_when_their_file_is_saved_again() -> None:
    session = circlet.Session("model.circle", kernels="reference")
    expected = session.run("inputs.npz")[0]
    Path("model.circle").write_bytes(Path("wrong.circle").read_bytes())
    np.testing.assert_array_equal(session.run("inputs.npz")[0], expected)
    assert not np.array_equal(circlet.run("model.circle", "inputs.npz")[0], expected)


def test_a_nested_dict_goes_by_name_or_is_refused() -> None:
    sample = dict(np.load("inputs.npz"))
    with pytest.raises(TypeError, match="by name"):
        circlet.run("model.pt2", (sample,))


def test_an_empty_path_is_refused() -> None:
    with pytest.raises(circlet.InputError, match="empty"):
        circlet.run("model.pt2", "")
    with pytest.raises(TypeError, match="'outputs' is empty"):
        circlet.verify("model.pt2", outputs="")
