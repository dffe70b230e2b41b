"""Long graphs neither overflow the stack nor hide a fault. tools/scale/measure.py times them."""

import resource

import pytest
from synthetic import CHAIN_KINDS, Program, write_chain


@pytest.mark.parametrize("kind", CHAIN_KINDS)
def test_a_long_chain_needs_no_deep_stack(circlet, tmp_path, kind):
    write_chain(tmp_path / "chain.pt2", kind, 3000)
    small = (192 << 10, 192 << 10)
    circlet("verify", tmp_path / "chain.pt2", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_STACK, small))


def test_a_fault_in_a_chaotic_chain_is_not_harmless(circlet, tmp_path):
    for name, first_factor in (("right", 3.9), ("wrong", 3.91)):
        program, x = Program(tmp_path / f"{name}.pt2", [4, 16]), "x"
        for factor in [first_factor] + [3.9] * 100:
            x = program.call("sin.default", self=program.call("mul.Tensor", self=x, other=factor))
        program.finish(x)
        circlet("convert", tmp_path / f"{name}.pt2", "-o", tmp_path / f"{name}.circle")
    circlet("verify", tmp_path / "right.pt2", tmp_path / "right.circle")
    assert "mul_0" in circlet("verify", tmp_path / "right.pt2", tmp_path / "wrong.circle", status=1).stdout


def test_a_node_that_stands_for_many_does_not_hand_them_all_on(circlet, tmp_path):
    def file_size(outputs):
        program = Program(tmp_path / "equal.pt2", [8])
        program.finish(*(program.call("tanh.default", self="x") for _ in range(outputs)))
        circlet("convert", tmp_path / "equal.pt2", "-o", tmp_path / "equal.circle")
        return (tmp_path / "equal.circle").stat().st_size

    assert file_size(1000) < 12 * file_size(100)
