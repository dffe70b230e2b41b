"""Records tests/fixtures/circle/pytorch: Circle's own operators, which no released runtime runs, against the PyTorch
modules that they stand for. Needs torch, transformers and tico.

    python tools/pytorch/record_circle_operators.py
"""

from __future__ import annotations

import importlib
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tico
import torch
from recording import Program, as_if_trained, save_arrays, scrubbed
from tico.serialize.operators.adapters.onert.llama_attention import llama_attention_forward_adapter
from torch import Tensor, nn
from transformers import LlamaConfig
from transformers.models.gptj import modeling_gptj
from transformers.models.llama import modeling_llama

FIXTURES = Path(__file__).parents[2] / "tests" / "fixtures" / "circle" / "pytorch"
sys.path.append(str(Path(__file__).parents[1] / "circle_fixtures"))
single = importlib.import_module("model")


def save(name: str, circle: bytes, inputs: Sequence[Tensor], expected: Tensor) -> Path:
    folder = FIXTURES / name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.circle").write_bytes(circle)
    save_arrays(folder / "inputs.npz", inputs)
    save_arrays(folder / "expected.npz", [expected])
    return folder


def save_operator(name: str, op: str, inputs: Sequence[Tensor], expected: Tensor, table: str, **options: Any) -> None:
    """For the forms that TICO does not write."""
    operands = [single.Operand(tensor.detach().numpy(), constant=False) for tensor in inputs]
    case = single.Case(op, operands, table, options)
    results = [single.Operand(expected.detach().numpy())]
    save(name, single.serialise(case, operands, results, for_litert=False), inputs, expected)


class Cache:
    """One layer's keys and values. With `places` it is a static cache, and otherwise it grows."""

    def __init__(self, keys: Tensor, values: Tensor, places: Tensor | None) -> None:
        self.key_cache, self.value_cache, self.places = [keys], [values], places

    def update(self, keys: Tensor, values: Tensor, *_: Any) -> list[Tensor]:
        pairs = ((self.key_cache[0], keys), (self.value_cache[0], values))
        if self.places is None:
            return [torch.cat(pair, 2) for pair in pairs]
        return [past.index_copy(2, self.places, new) for past, new in pairs]


class CachedAttention(nn.Module):
    """LlamaAttention on a cache that is given as tensors. `fused` puts TICO's adapter in its place."""

    def __init__(self, static: bool) -> None:
        super().__init__()
        config = LlamaConfig(hidden_size=12, num_attention_heads=4, num_key_value_heads=2, head_dim=6)
        config._attn_implementation = "eager"
        self.attention = modeling_llama.LlamaAttention(config, 0)
        self.static, self.fused = static, False

    def forward(
        self, x: Tensor, cos: Tensor, sin: Tensor, mask: Tensor, keys: Tensor, values: Tensor, places: Tensor
    ) -> Tensor:
        cache = Cache(keys, values, places if self.static else None)
        forward = llama_attention_forward_adapter if self.fused else modeling_llama.LlamaAttention.forward
        extra = (places,) if self.fused else ()
        return forward(self.attention, x, (cos, sin), mask, cache, *extra)[0]


def attention(name: str, length: int, places: Tensor) -> None:
    """plain.pt2 is the module itself, and fused.pt2 what TICO converts."""
    module = CachedAttention(static=bool(places.max() < length)).eval()
    visible = length if module.static else length + len(places)
    x = torch.randn(2, len(places), 12) * 3
    cos, sin = modeling_llama.LlamaRotaryEmbedding(module.attention.config)(x, places[None])
    mask = torch.where(torch.arange(visible) <= places[:, None], 0, torch.finfo().min).repeat(2, 1, 1, 1)
    mask[1, :, :, 0] = torch.finfo().min  # a padded token
    keys, values = torch.randn(2, 2, 2, length, 6).unbind()
    inputs = (x, cos, sin, mask, keys.clone(), values.clone(), places)
    expected, plain = module(*inputs), scrubbed(Program(name, module, inputs).export())
    module.fused = True
    fused = scrubbed(Program(name, module, inputs).export())
    folder = save(name, tico.convert(module, inputs).circle_binary, inputs, expected)
    (folder / "plain.pt2").write_bytes(plain)
    (folder / "fused.pt2").write_bytes(fused)
    if module.static:
        weights = [getattr(module.attention, f"{letter}_proj").weight for letter in "qkvo"]
        turned = [x, *weights, cos, sin, mask, keys.transpose(1, 2), values.transpose(1, 2), places]
        save_operator("attention_in_ones_layout", "ATTENTION", turned, expected, "Attention")


def rotations() -> None:
    x, angles = torch.randn(2, 5, 3, 8), torch.randn(1, 5, 4)
    tables = [table.repeat_interleave(2, -1)[:, :, None] for table in (angles.sin(), angles.cos())]
    expected = modeling_gptj.apply_rotary_pos_emb(x, angles.sin(), angles.cos())
    save_operator("rope_gpt_j", "ROPE", [x, *tables], expected, "RoPE", mode=1)
    x, angles = x.transpose(1, 2), angles.repeat(1, 1, 2)
    expected = modeling_llama.apply_rotary_pos_emb(x, x, angles.cos(), angles.sin())[0]
    save_operator("rope_gpt_neox", "ROPE", [x, angles.sin()[None], angles.cos()[None]], expected, "RoPE")


def instance_norm() -> None:
    module = as_if_trained(nn.Sequential(nn.InstanceNorm2d(3, eps=0.1, affine=True))).eval()
    x = torch.randn(2, 3, 4, 5) + 2
    save("instance_norm", tico.convert(module, (x,)).circle_binary, [x], module(x))


def gru() -> None:
    """Circle has Keras's order of gates: the update gate comes before the reset gate."""
    module, x, state = nn.GRU(3, 4), torch.randn(5, 1, 3), torch.randn(1, 4)
    names = ("weight_ih_l0", "bias_ih_l0", "weight_hh_l0", "bias_hh_l0")
    weights = [getattr(module, name).unflatten(0, (3, 4))[[1, 0, 2]].flatten(0, 1) for name in names]
    save_operator("gru", "GRU", [x, *weights, state], module(x, state[None])[1], "GRU")


def main() -> None:
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    attention("attention_growing_cache", 4, torch.arange(4, 7))
    attention("attention_static_cache", 7, torch.arange(3, 5))
    rotations()
    instance_norm()
    gru()


if __name__ == "__main__":
    main()
