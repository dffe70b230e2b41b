"""Times a decoder of SmolLM2-135M's shape beside llama.cpp, in turns, and prints a Markdown table.

    python bench/compare_decoder.py FOLDER LLAMA_PROGRAMS [--threads N]

The weights are seeded, and the cache of 256 positions is full. Needs torch, gguf, llama-bench and llama-quantize.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import timeit
from pathlib import Path

import gguf
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

LAYERS, WIDTH, HIDDEN, HEADS, KV_HEADS, HEAD, VOCABULARY, CONTEXT = 30, 576, 1536, 9, 3, 64, 49152, 256
STAGES = {"decode": 1, "prefill": 128}  # tokens in one call
GGUF_TYPES = {"float": "F32", "q8_0": "Q8_0", "q4_0": "Q4_0"}
ROUNDS = 3


class Block(nn.Module):
    keys: Tensor
    values: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.attn_norm, self.ffn_norm = nn.RMSNorm(WIDTH, 1e-5), nn.RMSNorm(WIDTH, 1e-5)
        self.attn_q, self.attn_output = (nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(2))
        self.attn_k, self.attn_v = (nn.Linear(WIDTH, KV_HEADS * HEAD, bias=False) for _ in range(2))
        self.ffn_gate, self.ffn_up = (nn.Linear(WIDTH, HIDDEN, bias=False) for _ in range(2))
        self.ffn_down = nn.Linear(HIDDEN, WIDTH, bias=False)
        self.register_buffer("keys", torch.zeros(1, KV_HEADS, CONTEXT, HEAD))
        self.register_buffer("values", torch.zeros(1, KV_HEADS, CONTEXT, HEAD))

    def forward(self, x: Tensor, positions: Tensor, cos: Tensor, sin: Tensor, mask: Tensor) -> Tensor:
        def heads(t: Tensor) -> Tensor:
            return t.unflatten(-1, (-1, HEAD)).transpose(1, 2)

        def rotated(t: Tensor) -> Tensor:
            low, high = t.chunk(2, -1)
            return t * cos + torch.cat([-high, low], -1) * sin

        h = self.attn_norm(x)
        self.keys.index_copy_(2, positions, rotated(heads(self.attn_k(h))))
        self.values.index_copy_(2, positions, heads(self.attn_v(h)))
        seen = F.scaled_dot_product_attention(
            rotated(heads(self.attn_q(h))), self.keys, self.values, mask, enable_gqa=True
        )
        x = x + self.attn_output(seen.transpose(1, 2).flatten(2))
        h = self.ffn_norm(x)
        return x + self.ffn_down(F.silu(self.ffn_gate(h)) * self.ffn_up(h))


class Decoder(nn.Module):
    """Takes tokens and their positions, updates its cache, and gives the logits after the last token."""

    cos: Tensor
    sin: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.token_embd = nn.Embedding(VOCABULARY, WIDTH)
        nn.init.normal_(self.token_embd.weight, std=0.05)
        self.blk = nn.ModuleList(Block() for _ in range(LAYERS))
        self.output_norm = nn.RMSNorm(WIDTH, 1e-5)
        angles = torch.outer(torch.arange(CONTEXT), 1e5 ** -(torch.arange(0, HEAD, 2) / HEAD)).repeat(1, 2)
        self.register_buffer("cos", angles.cos())
        self.register_buffer("sin", angles.sin())

    def forward(self, tokens: Tensor, positions: Tensor) -> Tensor:
        x, cos, sin = self.token_embd(tokens), self.cos[positions], self.sin[positions]
        mask = torch.arange(CONTEXT) <= positions[:, None]
        for block in self.blk:
            x = block(x, positions, cos, sin, mask)
        return F.linear(self.output_norm(x[:, -1]), self.token_embd.weight)


def write_gguf(model: Decoder, path: Path) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(LAYERS)
    writer.add_context_length(CONTEXT)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KV_HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(VOCABULARY)
    writer.add_tokenizer_model("no_vocab")
    for name, weight in model.named_parameters():
        writer.add_tensor(name, weight.detach().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def build(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    model = Decoder().eval()
    for stage, length in STAGES.items():
        tokens, positions = torch.randint(VOCABULARY, (1, length)), torch.arange(CONTEXT - length, CONTEXT)
        with torch.no_grad():
            torch.export.save(torch.export.export(model, (tokens, positions)), folder / f"{stage}.pt2")
        np.savez(folder / f"{stage}.npz", tokens=tokens.numpy(), positions=positions.numpy())
    write_gguf(model, folder / "F32.gguf")


def output_of(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout


def read_bandwidth(threads: int) -> float:
    """Bytes a second, from a block that no cache holds."""
    torch.set_num_threads(threads)
    block = torch.ones(1 << 27)
    return block.nbytes / min(timeit.repeat(block.sum, number=1, repeat=5))


def race(options: argparse.Namespace, stage: str, weights: str) -> tuple[float, float, float]:
    """Tokens a second in Circlet and in llama.cpp, and the share of the measured bandwidth at which Circlet reads."""
    folder, programs, threads = options.folder, options.programs, options.threads
    ours, theirs, report = folder / "model.circle", folder / f"{GGUF_TYPES[weights]}.gguf", folder / "bench.json"
    form = [] if weights == "float" else ["--weights", weights]
    output_of(options.circlet, "convert", folder / f"{stage}.pt2", "-o", ours, *form)
    if not theirs.exists():
        output_of(programs / "llama-quantize", "--pure", folder / "F32.gguf", theirs, GGUF_TYPES[weights])
    prompt, generated = (0, 32) if stage == "decode" else (STAGES[stage], 0)

    def on_circlet() -> float:
        flags = ("--inputs", folder / f"{stage}.npz", "--threads", threads, "--repeat", 8, "--json", report)
        output_of(options.circlet, "bench", ours, *flags)
        return float(json.loads(report.read_text())["median_seconds"])

    def on_llama_cpp() -> float:
        work = ("-p", prompt, "-n", generated, "-d", CONTEXT - prompt - generated)
        said = output_of(programs / "llama-bench", "-m", theirs, "-t", threads, "-r", 2, "-o", "json", *work)
        return float(json.loads(said)[0]["avg_ts"])

    times, rates = zip(*[(on_circlet(), on_llama_cpp()) for _ in range(ROUNDS)], strict=True)
    seconds = statistics.median(times)
    return STAGES[stage] / seconds, statistics.median(rates), ours.stat().st_size / seconds / read_bandwidth(threads)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="where the models are kept, 2.5 GB")
    parser.add_argument("programs", type=Path, help="the folder that holds llama-bench and llama-quantize")
    parser.add_argument("--weights", nargs="+", choices=GGUF_TYPES, default=list(GGUF_TYPES))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--circlet", default="build/release/bin/circlet")
    options = parser.parse_args()
    if not (options.folder / "F32.gguf").exists():
        build(options.folder)
    print("| tokens a second | Circlet | llama.cpp | speed-up | of the bandwidth |\n| --- |" + " ---: |" * 4)
    speedups = []
    for weights in options.weights:
        for stage in STAGES:
            ours, theirs, share = race(options, stage, weights)
            speedups.append(ours / theirs)
            bound = f"{share:.0%}" if stage == "decode" else ""
            print(f"| {stage}, {weights} | {ours:.0f} | {theirs:.0f} | {speedups[-1]:.2f} | {bound} |", flush=True)
    print(f"\nGeometric mean {statistics.geometric_mean(speedups):.2f}, least {min(speedups):.2f}.")


if __name__ == "__main__":
    main()
