"""Threads that cannot start, or that find no free core, cost nothing but their help."""

import resource

import numpy as np
from synthetic import write_heavy


def test_threads_that_the_system_denies_leave_the_work_to_the_others(circlet, tmp_path):
    def deny_threads():  # each thread would get a stack of this size
        resource.setrlimit(resource.RLIMIT_STACK, (4 << 30, 4 << 30))
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))

    write_heavy(tmp_path / "model.pt2", 1024, 2)
    np.save(tmp_path / "x.npy", np.ones((1, 1024), np.float32))
    command = ["run", tmp_path / "model.pt2", "--inputs", tmp_path / "x.npy", "--threads", 2, "-o"]
    circlet(*command, tmp_path / "helped.npz")
    circlet(*command, tmp_path / "alone.npz", preexec_fn=deny_threads)
    np.testing.assert_array_equal(*np.load(tmp_path / "alone.npz").values(), *np.load(tmp_path / "helped.npz").values())
