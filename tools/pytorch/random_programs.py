"""Random programs: chains of everyday operators with shared operands, layout changes and writes through views."""

from __future__ import annotations

import random
from typing import Any

import torch
import torch.nn.functional as F
from recording import Function, Program
from torch import Tensor, nn
from torch.export import Dim

# Python source, with `x` and `y` for earlier values. Each field is drawn anew: {d} and {e} are axes of x, {n} is a
# small count, {k} a small size, {p} a padding, {b} a truth value and {c} a number. w(...) is a new weight of that shape.
# fmt: off
STEPS = [
    "x + y", "x - y", "x * y", "x / (y.abs() + 1)", "x * {c}", "{c} - x", "x + w(x.shape[-1])", "x * w(x.shape[1], 1, 1)",
    "torch.add(x, y, alpha={c})", "x.maximum(y)", "torch.where(x > y, x, y * 2)", "x.masked_fill(y < 0, {c})",
    "x.relu()", "F.relu6(x * 4)", "F.gelu(x)", "F.silu(x)", "x.sigmoid()", "x.tanh()", "F.hardswish(x)", "-x", "x**2",
    "F.leaky_relu(x, {c})", "x.clamp(-1, 1)", "x.clamp(min=0)", "(x.abs() + 1).rsqrt()", "x.sin()", "F.prelu(x, w(x.shape[1]))",
    "x.softmax({d})", "x.log_softmax({d})", "x.sum({d}, keepdim={b})", "x.mean(({d}, {e}), keepdim={b})", "x.cumsum({d})",
    "x.amax({d}, keepdim={b})", "x.max({d})[0]", "x.var({d}, correction=0, keepdim={b})", "F.normalize(x + 3, dim={d})",
    "x.transpose({d}, {e})", "x.movedim({d}, {e})", "x.permute(0, 2, 3, 1)", "x.permute(0, 3, 1, 2)", "x.flatten({d})",
    "x.unsqueeze({d})", "x.reshape(x.shape[0], -1, 2)", "x.unflatten({d}, (2, -1))", "x.contiguous()", "x.clone()",
    "x.narrow({d}, 1, {n})", "x.select({d}, -1)", "x[..., ::2]", "x[:, 1:]", "x.chunk(2, {d})[1]", "x.flip({d})",
    "x.roll({n}, {d})", "torch.cat([x, y], {d})", "torch.stack([x, y], {d})", "x.repeat_interleave(2, {d})", "x.tril()",
    "x.unsqueeze(1).expand(-1, 2, *x.shape[1:])", "x.index_select({d}, torch.tensor([1, 0, 1]))", "x[..., [-1, 0]]",
    "F.pad(x, ({p}, {p}, {p}, {p}))", "F.pad(x, ({p}, {p}), value={c})", "F.pad(x, ({p}, 1, 1, {p}), 'reflect')",
    "F.linear(x, w({k} + 1, x.shape[-1]))", "F.linear(x, w(4, x.shape[-1]), w(4))", "x @ y.mT", "x.mT @ w(x.shape[-2], 3)",
    "F.conv2d(x, w(4, x.shape[1], {k}, {k}), w(4), ({n}, {n}), ({p}, {p}))", "F.conv2d(x, w(6, x.shape[1], 1, 1))",
    "F.conv2d(x, w(4, x.shape[1], {k}, {k}), None, 1, 'same', {n})", "F.conv1d(x, w(4, x.shape[1], {k}), w(4), {n}, {p})",
    "F.conv2d(x, w(x.shape[1], 1, 3, 3), None, {n}, 1, 1, x.shape[1])", "F.conv2d(x, w(4, x.shape[1] // 2, 2, 2), groups=2)",
    "F.conv_transpose2d(x, w(x.shape[1], 2, {k}, {k}), w(2), {n}, {p})", "F.max_pool2d(x, {k}, {n}, {p}, ceil_mode={b})",
    "F.avg_pool2d(x, {k}, {n}, {p}, {b}, {b})", "F.adaptive_avg_pool2d(x, ({k}, {k}))", "F.interpolate(x, scale_factor=2)",
    "F.interpolate(x, (5, 4), mode='bilinear', align_corners={b})", "F.pixel_shuffle(x, 2)",
    "F.batch_norm(x, w(x.shape[1]), w(x.shape[1]).abs() + 0.5, w(x.shape[1]), w(x.shape[1]))",
    "F.layer_norm(x, x.shape[-1:], w(x.shape[-1]), w(x.shape[-1]), 0.1)", "F.rms_norm(x, x.shape[-1:], None, 0.1)",
    "F.instance_norm(x, None, None, w(x.shape[1]), w(x.shape[1]), eps=0.1)", "F.group_norm(x, 2, eps=0.1)",
    "F.scaled_dot_product_attention(x, y, y, is_causal={b})",
    "x.relu_()", "x.add_(y * 1)", "x.mul_({c})", "x.narrow({d}, 0, 1).fill_({c})", "x[..., 1::2].copy_(y[..., :1] * 2)",
    "x.select({d}, 0).tanh_()", "x.transpose({d}, {e}).sub_(1)",
]
# fmt: on
LARGEST_VALUE = 3000  # elements


class Chain(Function):
    """Evaluates its lines in turn. Each adds one value, and the chosen values are its results."""

    def __init__(self) -> None:
        super().__init__(self.evaluate, {})
        self.weights = nn.ParameterDict()
        self.lines: list[tuple[str, int, int]] = []
        self.chosen: list[int] = []

    def evaluate(self, *inputs: Tensor) -> list[Tensor]:
        values = [given * 1 for given in inputs]
        for number, (source, x, y) in enumerate(self.lines):
            values.append(self.apply_line(number, source, values[x], values[y]))
        return [values[position] for position in self.chosen] if self.chosen else values

    def apply_line(self, number: int, source: str, x: Tensor, y: Tensor) -> Any:
        made = iter(range(100))

        def weight(*shape: int) -> Any:
            key = f"w{number}_{next(made)}"
            if key not in self.weights:
                self.weights[key] = nn.Parameter(torch.randn(shape) * 0.5, requires_grad=False)
            return self.weights[key]

        return eval(source, {"torch": torch, "F": F, "x": x, "y": y, "w": weight})


def drawn(template: str, rank: int, rng: random.Random) -> str:
    choices: dict[str, Any] = {
        "d": range(-1, rank),
        "e": range(rank),
        "n": (1, 2),
        "k": (1, 2, 3),
        "p": (0, 1),
    }
    choices |= {"b": (False, True), "c": (0.5, -1.5, 2, 0.1)}
    for field, options in choices.items():
        while f"{{{field}}}" in template:
            template = template.replace(f"{{{field}}}", str(rng.choice(options)), 1)
    return template


def random_program(seed: int, dynamic: bool) -> tuple[Program, list[str]]:
    """The program, and its source once for each of its results."""
    rng = random.Random(seed)
    torch.manual_seed(seed)
    shape = [
        rng.choice((1, 2)),
        rng.choice((2, 4)),
        rng.randint(4, 7),
        rng.randint(4, 7),
    ][rng.choice((0, 0, 0, 1)) :]
    axis = rng.choice((0, len(shape) - 2))
    shape[axis] += 3 * dynamic
    other_shape = [size + 3 * (dynamic and position == axis) for position, size in enumerate(shape)]
    inputs, other_inputs = [(torch.randn(sizes), torch.randn(sizes)) for sizes in (shape, other_shape)]
    chain, length = Chain(), rng.randint(3, 10)
    while len(chain.lines) < length:
        values = chain(*inputs)
        x = len(values) - 1 if rng.random() < 0.7 else rng.randrange(len(values))
        chain.lines.append(
            (
                drawn(rng.choice(STEPS), values[x].dim(), rng),
                x,
                rng.randrange(len(values)),
            )
        )
        try:
            results = [chain(*given)[-1] for given in (inputs, other_inputs)]
            usable = all(r.dim() > 0 and 1 < r.numel() <= LARGEST_VALUE and r.abs().max() < 1e3 for r in results)
        except (RuntimeError, IndexError, ValueError, NotImplementedError):
            usable = False
        if not usable:
            chain.lines.pop()
            for key in [key for key in chain.weights if key.startswith(f"w{len(chain.lines)}_")]:
                del chain.weights[key]
    chain.chosen = sorted({length + 1, *rng.sample(range(2, length + 2), 2)})
    source = "; ".join(f"v{n + 2} = {line} [x=v{x}, y=v{y}]" for n, (line, x, y) in enumerate(chain.lines))
    sizes = (({axis: Dim.AUTO}, {axis: Dim.AUTO}),) if dynamic else None
    case = Program(
        f"random{'-dynamic' * dynamic}-{seed}",
        chain,
        inputs,
        dynamic_shapes=sizes,
        run_inputs=other_inputs,
    )
    return case, [f"v{position} of {shape}: {source}" for position in chain.chosen]
