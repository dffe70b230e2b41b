"""Takes SmolLM2-135M from `transformers` to a gated Circle file with 4-bit weights.

    python examples/small_language_model.py FOLDER [--weights q8_0] [--dtype bfloat16] [--text book.txt]

It exports the model, converts it, verifies it, measures it on text, generates with it, and records a baseline.
Needs torch, transformers and the `circlet` module.
"""

from __future__ import annotations

import argparse
import shlex
import subprocess
import sys
from pathlib import Path
from pydoc_data.topics import topics

import circlet
import numpy as np
import torch
from torch.export import Dim
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedModel
from transformers.integrations.executorch import TorchExportableModuleWithStaticCache

PROMPT = "The quickest way to check a converted model is"
NEW_TOKENS = 64
CACHE_LENGTH, PASSAGE_LENGTH = 512, 128


def call(tokens: list[int], position: int) -> dict[str, np.ndarray]:
    return {"input_ids": np.array([tokens]), "cache_position": np.arange(position, position + len(tokens))}


def export(model: PreTrainedModel, prompt: list[int], path: Path) -> None:
    """The number of tokens is dynamic, so one program is both prefill and decode. The cache lies in its buffers."""
    model.generation_config.use_cache = True
    model.generation_config.cache_implementation = "static"
    step = TorchExportableModuleWithStaticCache(model, batch_size=1, max_cache_len=CACHE_LENGTH).eval()
    count = Dim("tokens", min=1, max=CACHE_LENGTH - 1)
    inputs = {name: torch.from_numpy(array) for name, array in call(prompt, 0).items()}
    shapes = {"input_ids": {1: count}, "cache_position": {0: count}}
    torch.export.save(torch.export.export(step, (), inputs, dynamic_shapes=shapes), path)


def save_passages(tokens: list[int], folder: Path) -> None:
    """Consecutive calls that fill the cache."""
    folder.mkdir(exist_ok=True)
    for number, position in enumerate(range(0, min(len(tokens), CACHE_LENGTH), PASSAGE_LENGTH)):
        passage = call(tokens[position : position + PASSAGE_LENGTH], position)
        np.savez(folder / f"{number}.npz", allow_pickle=False, **passage)


def generate(path: Path, prompt: list[int]) -> list[int]:
    session = circlet.Session(path)
    tokens, position = list(prompt), 0
    while len(tokens) < len(prompt) + NEW_TOKENS:
        (logits,) = session.run(call(tokens[position:], position))
        position = len(tokens)
        tokens.append(int(logits[0, -1].argmax()))
    return tokens[len(prompt) :]


def command(folder: Path, *arguments: str) -> None:
    print("$ circlet", shlex.join(arguments), flush=True)
    subprocess.run([sys.executable, "-m", "circlet", *arguments], cwd=folder, check=True)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M", help="a Hugging Face name, or a folder")
    parser.add_argument("--dtype", default="float32", choices=["float32", "float16", "bfloat16"])
    parser.add_argument("--weights", default="q4_0", choices=["float16", "int8", "int4", "q8_0", "q4_0"])
    parser.add_argument("--text", type=Path, help="to measure on; by default, a chapter of Python's manual")
    options = parser.parse_args()
    folder: Path = options.folder
    folder.mkdir(parents=True, exist_ok=True)

    print("exporting", options.model, flush=True)
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    model = AutoModelForCausalLM.from_pretrained(options.model, dtype=getattr(torch, options.dtype)).eval()
    prompt = tokenizer(PROMPT).input_ids
    reply = model.generate(torch.tensor([prompt]), max_new_tokens=NEW_TOKENS, do_sample=False, eos_token_id=None)
    expected = reply[0, len(prompt) :].tolist()
    export(model, prompt, folder / "decoder.pt2")
    text = options.text.read_text(encoding="utf-8") if options.text else topics["objects"]
    save_passages(tokenizer(" ".join(text.split())).input_ids, folder / "text")

    command(folder, "convert", "decoder.pt2", "-o", "full.circle")
    command(folder, "convert", "decoder.pt2", "-o", "small.circle", "--weights", options.weights)
    command(folder, "verify", "decoder.pt2", "small.circle", "--inputs", "text", "--sequence", "--html", "report.html")
    for name in ("full.circle", "small.circle"):
        tokens = generate(folder / name, prompt)
        same = next((i for i, pair in enumerate(zip(tokens, expected, strict=True)) if pair[0] != pair[1]), NEW_TOKENS)
        print(f"{name}: the first {same} of {NEW_TOKENS} tokens are PyTorch's: {PROMPT + tokenizer.decode(tokens)!r}")

    case = f'source = "decoder.pt2"\nweights = "{options.weights}"\ninputs = "text"\nsequence = true\n'
    (folder / "suite.toml").write_text(f"[[case]]\n{case}")
    command(folder, "gate", "suite.toml", "--update")


if __name__ == "__main__":
    main()
