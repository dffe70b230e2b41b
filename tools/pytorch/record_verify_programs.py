"""Records the demo's model, and the right and wrong programs in tests/fixtures/verify. Needs torch.

python tools/pytorch/record_verify_programs.py
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from pathlib import Path

import hidden_fault_programs
import torch
import torch.nn.functional as F
from recording import Program, as_if_trained, program, scrubbed
from torch import Tensor, nn

ROOT = Path(__file__).parents[2]


class Tagger(nn.Module):
    def __init__(self, gelu_form: str = "none") -> None:
        super().__init__()
        self.gelu_form = gelu_form
        self.styles = nn.Embedding(10, 8)
        self.stem = nn.Conv2d(3, 8, 3, padding=1)
        self.norm = nn.InstanceNorm2d(8, affine=True)
        self.body = nn.Conv2d(8, 8, 3, padding=1)
        self.body_norm = nn.BatchNorm2d(8)
        self.head = nn.Linear(8, 5)

    def forward(self, image: Tensor, style: Tensor) -> Tensor:
        x = self.norm(self.stem(image))
        x = F.gelu(x, approximate=self.gelu_form)
        x = x + self.styles(style)[:, :, None, None].expand_as(x)
        x = x + F.relu6(self.body_norm(self.body(x)))
        return self.head(x.mean((2, 3)))


def tagger(gelu_form: str) -> Program:
    torch.manual_seed(0)
    inputs = (torch.randn(2, 3, 12, 12), torch.tensor([7, 2]))
    return Program("tagger", as_if_trained(Tagger(gelu_form)), inputs)


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(16)
        self.mix = nn.Linear(16, 48)
        self.out = nn.Linear(16, 16)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.mix(self.norm(x)).view(2, 6, 3, 2, 8).permute(2, 0, 3, 1, 4)
        heads = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        return x + F.silu(self.out(heads.transpose(1, 2).reshape(2, 6, 16)))


class Total(nn.Module):
    total: Tensor

    def __init__(self, update: str) -> None:
        super().__init__()
        self.update = update
        self.register_buffer("total", torch.zeros(4))

    def forward(self, x: Tensor) -> Tensor:
        result = self.total + x
        if self.update == "add":
            self.total.add_(x)
        elif self.update == "copy":
            self.total.copy_(x)
        return result


def masked(x: Tensor, fill: float) -> Tensor:
    scores = x.masked_fill(torch.ones(6, 6).triu(1).bool(), fill)
    return scores.softmax(-1) * 3


def two_norms(x: Tensor, power: int) -> Tensor:
    """The insides of the first norm look much like the nodes of the second."""
    x = x * 4
    x = x + 0.1 * F.layer_norm(x, [16]).tanh()
    return (x * torch.rsqrt(x.pow(power).mean(-1, keepdim=True) + 1e-5)).tanh()


def rare_branches(x: Tensor, outer: float, inner: float) -> Tensor:
    """No probe comes near either threshold."""

    def rare(a: Tensor) -> Tensor:
        return torch.cond(a.amin() < -1e9, lambda b: b.cos() * inner, lambda b: b * outer, (a,))

    return torch.cond(x.amax() > 1e9, rare, lambda a: a.sin(), (x,)) + 1


def programs() -> Iterator[Program]:
    """Variants of one program stand together. The conversion of one is a wrong conversion of the others."""
    torch.manual_seed(0)
    x, image, square = torch.randn(4, 8), torch.randn(1, 3, 4, 5), torch.randn(6, 6)
    yield Program("encoder", as_if_trained(Encoder()), (torch.randn(2, 6, 16),))
    yield program("at_least", lambda x: torch.where(x >= 0.3, x, -x).exp(), x)
    yield program("more_than", lambda x: torch.where(x > 0.3, x, -x).exp(), x)
    yield program("masked", lambda x: masked(x, float("-inf")), square)
    yield program("masked_120", lambda x: masked(x, -120.0), square)
    yield program("masked_120_and_scaled", lambda x: masked(x, -120.0) * 1.001, square)
    yield program("sentinels", lambda x: (x * 2).masked_fill(square > 0, -1e30), square)
    yield program("sentinels_scaled", lambda x: (x * 2.001).masked_fill(square > 0, -1e30), square)
    yield program("folded_floor", lambda x: x + torch.floor(torch.arange(40) * 0.7), torch.randn(40))
    yield program("three_outputs", lambda x: (x + 1, x * 2, x.sin()), image)
    yield program("last_and_first", lambda x: (x.sin(), x + 1), image)
    yield program("swapped_outputs", lambda x: (x * 2, x + 1, x.sin()), image)
    yield program("channels_last", lambda x: (x + 1, x * 2, x.sin()), image.permute(0, 2, 3, 1).contiguous())
    yield program("best_class", lambda m, x: m.head(x).argmax(1), x, head=nn.Linear(8, 4))
    yield program("rows", lambda x, i: x[i] * 2, x, torch.tensor([0, 3, 1]))
    yield program("rows_unwrapped", lambda x, i: x.index_select(0, i) * 2, x, torch.tensor([0, 3, 1]))
    yield program("cancelling", lambda x: (x + 1e5) - 1e5, x)
    yield program("always_zero", lambda x: (x > 1e9).float(), x)
    yield program("logarithm", lambda x: (x - 30).log() * 2, x.abs() + 31)
    yield program("gain_early", lambda x: (x * 1.25).relu().tanh(), x)
    yield program("gain_split", lambda x: ((x * 1.0625).relu() * (1.25 / 1.0625)).tanh(), x)
    yield program("fixed_batch", lambda x: x.softmax(0), x)
    yield Program("any_batch", program("", lambda x: x.softmax(0)).module, (x,), {}, (({0: torch.export.Dim("n")},),))
    for update in ("add", "copy", "lost"):
        yield Program(f"total_{update}", Total(update), (torch.randn(4),))
    yield program("rare_branches", lambda x: rare_branches(x, 2, 3), x)
    yield program("rare_branches_outer", lambda x: rare_branches(x, 2.001, 3), x)
    yield program("rare_branches_inner", lambda x: rare_branches(x, 2, 3.001), x)
    yield program("rare_branches_dropped", lambda x: x.sin() + 1, x)
    yield program("two_norms", lambda x: two_norms(x, 2), torch.randn(16, 16))
    yield program("two_norms_wrong_power", lambda x: two_norms(x, 4), torch.randn(16, 16))


def main() -> None:
    warnings.simplefilter("ignore")
    demo, fixtures = ROOT / "examples" / "demo", ROOT / "tests" / "fixtures" / "verify"
    fixtures.mkdir(exist_ok=True)
    right = tagger("none")
    right.record(demo, right.export())
    (demo / "tanh_gelu.pt2").write_bytes(scrubbed(tagger("tanh").export()))
    for each in [*programs(), *hidden_fault_programs.programs()]:
        (fixtures / f"{each.name}.pt2").write_bytes(scrubbed(each.export()))


if __name__ == "__main__":
    main()
