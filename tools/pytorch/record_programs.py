"""Records tests/fixtures/programs from real PyTorch. Needs torch, torchvision, torchao and tico.

python tools/pytorch/record_programs.py [NAME...]
"""

from __future__ import annotations

import argparse
import warnings
from pathlib import Path

import complex_programs
import edge_programs
import elementwise_programs
import graph_programs
import layer_programs
import numerical_programs
import quantized_programs
import tensor_programs
import torch

FIXTURES = Path(__file__).parents[2] / "tests" / "fixtures" / "programs"

# These are recorded after run_decompositions() as well, as NAME_core.
DECOMPOSED = {
    *(
        "activations",
        "attention",
        "buffer_updates",
        "convolutions",
        "dynamic_sequence",
        "factories",
        "fourier_transforms",
        "linear_algebra",
        "norms",
    ),
    *(
        "padding",
        "pools",
        "products",
        "rearrangements",
        "reductions",
        "resampling",
        "scatters",
        "writes_through_views",
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="default: all")
    names = parser.parse_args().names
    warnings.simplefilter("ignore")
    for family in (
        elementwise_programs,
        tensor_programs,
        layer_programs,
        graph_programs,
        complex_programs,
        numerical_programs,
        edge_programs,
        quantized_programs,
    ):
        torch.manual_seed(0)
        for program in family.programs():
            if names and program.name not in names:
                continue
            print(program.name, flush=True)
            program.record(FIXTURES / program.name, program.export())
            if program.name in DECOMPOSED:
                program.record(
                    FIXTURES / f"{program.name}_core",
                    program.export().run_decompositions(),
                )
    # These stand apart, since the types that PyTorch records for them are wrong and reading alone does not mend them.
    for make in (layer_programs.lstm_state, numerical_programs.weighted_counts):
        torch.manual_seed(0)
        program = make()
        if not names or program.name in names:
            program.record(FIXTURES.parent / program.name, program.export())


if __name__ == "__main__":
    main()
