"""Generates text with distilgpt2 from its Circle file, with a KV cache, and checks the tokens against PyTorch's.

    python examples/generate_text.py FOLDER

One file serves the prompt and every later step: the number of new tokens and the cache's length are both dynamic.
Needs torch, transformers and the `circlet` command.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.export import Dim
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

MODEL = "distilbert/distilgpt2"
PROMPT = "The quickest way to check a converted model is"
NEW_TOKENS = 20


class Step(nn.Module):
    """From new tokens and the cache, as [layer, batch, head, position, depth], to the next logits and cache."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        cache = DynamicCache()
        for layer in range(len(keys)):
            cache.update(keys[layer], values[layer], layer)
        logits = self.model(input_ids=tokens, past_key_values=cache, use_cache=True, logits_to_keep=1).logits
        new_keys = torch.stack([layer.keys for layer in cache.layers])
        return logits[0, -1], new_keys, torch.stack([layer.values for layer in cache.layers])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--circlet", default="circlet")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    source, converted = options.folder / "distilgpt2.pt2", options.folder / "distilgpt2.circle"
    inputs, outputs = options.folder / "step_inputs.npz", options.folder / "step_outputs.npz"

    tokenizer, model = AutoTokenizer.from_pretrained(MODEL), AutoModelForCausalLM.from_pretrained(MODEL).eval()
    prompt = tokenizer(PROMPT, return_tensors="pt").input_ids
    config = model.config
    cache = torch.zeros(config.n_layer, 1, config.n_head, 3, config.n_embd // config.n_head)
    shapes = ({1: Dim.DYNAMIC}, {3: Dim.DYNAMIC}, {3: Dim.DYNAMIC})
    with torch.no_grad():
        program = torch.export.export(Step(model), (prompt, cache, cache.clone()), dynamic_shapes=shapes)
        expected = model.generate(prompt, max_new_tokens=NEW_TOKENS, do_sample=False)[0, prompt.shape[1] :].tolist()
    torch.export.save(program, source)
    subprocess.run([options.circlet, "convert", source, "-o", converted], check=True)

    generated: list[int] = []
    tokens = prompt.numpy()
    keys = values = cache[:, :, :, :0].numpy()
    for _ in range(NEW_TOKENS):
        np.savez(inputs, tokens=tokens, keys=keys, values=values)
        subprocess.run([options.circlet, "run", converted, "--inputs", inputs, "-o", outputs], check=True)
        logits, keys, values = np.load(outputs).values()
        generated.append(int(logits.argmax()))
        tokens = np.array([generated[-1:]])
    print(repr(PROMPT + tokenizer.decode(generated)))
    print(f"{sum(a == b for a, b in zip(generated, expected, strict=True))} of {NEW_TOKENS} tokens are PyTorch's")
    return int(generated != expected)


if __name__ == "__main__":
    sys.exit(main())
