"""Plants faults in the q4_0 file of SmolLM2-135M, and measures what verifying and running it cost.

    python examples/small_language_model.py FOLDER
    python tools/check_language_model.py FOLDER

Needs torch, transformers and gguf.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
from transformers import AutoModelForCausalLM, PreTrainedModel

Blocks = np.ndarray[Any, np.dtype[np.uint8]]  # rows, blocks, and 18 bytes: a float16 scale and 32 nibbles
FAULTS, MOST_PREFILLS = 20, 60


def repeat_row(blocks: Blocks) -> None:
    blocks[41] = blocks[40]


def exchange_groups(blocks: Blocks) -> None:
    blocks[7, [2, 3]] = blocks[7, [3, 2]]


def double_scale(blocks: Blocks) -> None:
    blocks[100, 5, :2].view(np.float16)[0] *= 2


def exchange_nibbles(blocks: Blocks) -> None:
    blocks[..., 2:] = blocks[..., 2:] << 4 | blocks[..., 2:] >> 4


CHANGES: list[Callable[[Blocks], None]] = [repeat_row, exchange_groups, double_scale, exchange_nibbles]


def plant(model: PreTrainedModel, right: Path, wrong: Path) -> list[str]:
    """Finds each layer in the file by the bytes that `gguf` makes of it. Returns the modules that were changed."""
    layers = [(name, module.weight) for name, module in model.named_modules() if name.endswith("_proj")]
    chosen = [layers[position] for position in np.linspace(0, len(layers) - 1, FAULTS).astype(int)]
    content = bytearray(right.read_bytes())
    for number, (_, weight) in enumerate(chosen):
        packed = gguf.quantize(weight.numpy(), gguf.GGMLQuantizationType.Q4_0).tobytes()
        blocks = np.frombuffer(content, np.uint8, len(packed), content.index(packed))
        CHANGES[number % len(CHANGES)](blocks.reshape(len(weight), -1, 18))
    wrong.write_bytes(content)
    return [name for name, _ in chosen]


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--circlet", default="build/release/bin/circlet")
    options = parser.parse_args()
    source, right, wrong, report = (
        options.folder / name for name in ("decoder.pt2", "small.circle", "wrong.circle", "faults.json")
    )
    model = AutoModelForCausalLM.from_pretrained("HuggingFaceTB/SmolLM2-135M", dtype=torch.float32)
    model.requires_grad_(False)

    tokens = torch.from_numpy(np.load(options.folder / "text/0.npz")["input_ids"])
    prefill = statistics.median(seconds(lambda: model(tokens)) for _ in range(5))
    verify = seconds(lambda: subprocess.run([options.circlet, "verify", source, right], check=True))
    print(f"verify takes {verify:.1f} s, {verify / prefill:.0f} times PyTorch's prefill of {tokens.numel()} tokens")

    planted = plant(model, right, wrong)
    subprocess.run([options.circlet, "verify", source, wrong, "--json", report], capture_output=True)
    blamed = [fault["module"] or "" for fault in json.loads(report.read_text())["faults"]]
    missed = [name for name in planted if not any(module.endswith(name) for module in blamed)]
    stray = [module for module in blamed if not module.endswith(tuple(planted))]
    print(
        f"{len(planted) - len(missed)} of {len(planted)} faults are blamed on their layer", *missed, sep="\n  missed: "
    )
    print(f"{len(stray)} findings are elsewhere", *stray, sep="\n  ")
    return int(bool(missed or stray) or verify > MOST_PREFILLS * prefill)


if __name__ == "__main__":
    sys.exit(main())
