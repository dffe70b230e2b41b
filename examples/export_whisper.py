"""Exports the encoder of whisper-tiny, with the features of a rising tone as its sample input.

    python examples/export_whisper.py whisper_encoder.pt2
    circlet verify whisper_encoder.pt2

Needs torch and transformers.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import torch
from transformers import WhisperFeatureExtractor, WhisperModel

MODEL = "openai/whisper-tiny"
RATE = 16000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("output", type=Path)
    output = parser.parse_args().output
    seconds = np.arange(5 * RATE) / RATE
    tone = np.sin(2 * np.pi * (200 + 300 * seconds) * seconds)
    features = WhisperFeatureExtractor.from_pretrained(MODEL)(tone, sampling_rate=RATE, return_tensors="pt")
    encoder = WhisperModel.from_pretrained(MODEL).encoder.eval()
    with torch.no_grad():
        torch.export.save(torch.export.export(encoder, (features.input_features,)), output)


if __name__ == "__main__":
    main()
