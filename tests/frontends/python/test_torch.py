"""The module with PyTorch's own objects."""

from __future__ import annotations

from typing import Any

import circlet
import numpy as np
import pytest
from circlet.testing import assert_equivalent

pytest.importorskip("torch", reason="PyTorch is not installed")
import torch  # noqa: E402

pytestmark = pytest.mark.usefixtures("models")


class Block(torch.nn.Module):
    def __init__(self, form: str = "none") -> None:
        super().__init__()
        torch.manual_seed(0)
        self.linear = torch.nn.Linear(4, 3)
        self.form = form

    def forward(self, x: torch.Tensor, times: int = 1, shift: torch.Tensor | None = None) -> torch.Tensor:
        y = torch.nn.functional.gelu(self.linear(x), approximate=self.form)
        return y * times if shift is None else y * times - shift


class Counter(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("total", torch.zeros(2, 4))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.total.add_(x) * 2


@torch.library.custom_op("circlet_tests::scale", mutates_args=())
def scale(x: torch.Tensor, factor: float) -> torch.Tensor:
    return x * factor


scale.register_fake(lambda x, factor: torch.empty_like(x))

X = torch.linspace(-2, 2, 8).view(2, 4)


@pytest.mark.parametrize("inputs", [X, X.numpy(), (X.t().contiguous().t().requires_grad_(), 3), (X, 2, X[:, 1:])])
def test_run_a_module(inputs: Any) -> None:
    arguments = inputs if isinstance(inputs, tuple) else (X,)
    np.testing.assert_allclose(circlet.run(Block(), inputs)[0], Block()(*arguments).detach(), atol=1e-6)


def test_keywords_go_by_name() -> None:
    session = circlet.Session(torch.export.export(Block(), (), {"x": X, "times": 2, "shift": X[:, 1:].clone()}))
    (actual,) = session.run({"shift": X[:, :3], "times": 2, "x": X})
    np.testing.assert_allclose(actual, Block()(X, 2, X[:, :3]).detach(), atol=1e-6)
    with pytest.raises(ValueError, match="fixed 'times' at 2"):
        session.run({"shift": X[:, :3], "times": 5, "x": X})


def test_the_entries_of_a_nested_dict_go_by_key() -> None:
    class Difference(torch.nn.Module):
        def forward(self, pair: dict[str, Any]) -> torch.Tensor:
            return pair["left"] - pair["right"]

    exported, given = {"left": X + 1, "right": X + 2}, {"right": X, "left": 3 * X}
    by_position = torch.export.export(Difference(), (exported,))
    by_keyword = torch.export.export(Difference(), (), {"pair": exported})
    torch.export.save(by_position, "pair.pt2")
    for model, inputs in [(by_position, (given,)), (by_keyword, {"pair": given}), ("pair.pt2", {"pair": given})]:
        np.testing.assert_allclose(circlet.run(model, inputs)[0], 2 * X, atol=1e-6)


def test_bfloat16() -> None:
    (actual,) = circlet.run(torch.nn.ReLU(), X.bfloat16())
    np.testing.assert_array_equal(actual, X.bfloat16().relu().float())


def test_the_blamed_line_is_in_this_file() -> None:
    circlet.convert(Block("tanh"), "tanh.circle", example_inputs=X)
    assert circlet.verify(torch.export.export(Block("tanh"), (X,)), "tanh.circle")
    with pytest.raises(AssertionError, match=r"test_torch.py:\d+: y = torch.nn.functional.gelu") as caught:
        assert_equivalent(Block(), "tanh.circle", example_inputs=(X,))
    assert "against Block.pt2" in str(caught.value)


def test_against_torch() -> None:
    assert circlet.verify_against_torch(Block(), (X, 2))
    assert circlet.verify_against_torch(torch.export.export(Block(), (X,), {"shift": X[:, 1:].clone()}))
    counter = Counter()
    assert circlet.verify_against_torch(counter, X)
    assert circlet.verify_against_torch(torch.export.export(counter, (X,)))
    assert not counter.total.any()


def test_against_torch_finds_a_wrong_reference() -> None:
    class Scaled(torch.nn.Module):
        def forward(self, x: torch.Tensor) -> torch.Tensor:
            return scale(x, 1.5)

    op = torch.ops.circlet_tests.scale.default
    assert circlet.verify_against_torch(Scaled(), X, references={op: lambda x, factor: x * factor})
    assert not circlet.verify_against_torch(Scaled(), X, references={op: lambda x, factor: x * 1.501})


def test_a_module_needs_example_inputs() -> None:
    with pytest.raises(TypeError, match="example_inputs"):
        circlet.verify(Block())
