import numpy as np
from archives import FIXTURES, members


def test_inspect_writes_the_buffers_as_pytorch_saved_them(circlet, tmp_path):
    source = FIXTURES / "programs/buffer_updates/model.pt2"  # two inputs, then the buffers calls and cache
    circlet("convert", source, "-o", tmp_path / "model.circle", "--strip")
    circlet("inspect", tmp_path / "model.circle", "--state", tmp_path / "state.npz")
    state = np.load(tmp_path / "state.npz")
    assert list(state) == ["arr_2", "arr_3"] and state["arr_2"] == 1 and state["arr_3"].shape == (3, 4)
    assert state["arr_3"].tobytes() in members(source.read_bytes()).values()
