"""Convert, run, verify and bench. Further keywords are the command's flags, with underscores for hyphens."""

from __future__ import annotations

import logging
import os
import threading
from typing import TYPE_CHECKING, Any

from circlet import _arrays, _core
from circlet._arrays import References
from circlet._options import FilePath, existing, is_path, plain_options
from circlet._reports import BenchReport, Report
from circlet._source import ModelLike, call_arguments, model_inputs, opened, torch_outputs

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from torch.export import ExportedProgram
    from torch.nn import Module


def _tell(notes: list[str]) -> None:
    for note in notes:
        logging.getLogger("circlet").warning("%s", note)


def convert(source: ModelLike, output: FilePath, *, example_inputs: Any = None, **options: Any) -> None:
    """Writes the Circle file for `source`. `calibration` may be a path or samples."""
    with opened(source, example_inputs) as model:
        _tell(_core.convert(model.path, os.fspath(output), plain_options(model.with_files(options))))


class Session:
    """A loaded model, to be called again and again. Buffers that a call updates carry over to the next."""

    def __init__(
        self, model: ModelLike, *, example_inputs: Any = None, references: References | None = None, **options: Any
    ) -> None:
        with opened(model, example_inputs) as source:
            self._program = source.program
            self._runner = _core.Runner(source.path, _arrays.adapted(references), plain_options(options))
        self._lock = threading.Lock()

    def run(self, inputs: Any = None) -> list[NDArray[Any]]:
        """The outputs, in the model's order. Without inputs, those of a .pt2 file's samples."""
        if inputs is not None and not is_path(inputs):
            inputs = [_arrays.pack(name, value) for name, value in model_inputs(self._program, inputs).items()]
        with self._lock:
            outputs, notes = self._runner.call(os.fspath(inputs) if is_path(inputs) else inputs)
        _tell(notes)
        return [_arrays.unpack(output) for output in outputs]


def run(
    model: ModelLike, inputs: Any = None, *, references: References | None = None, **options: Any
) -> list[NDArray[Any]]:
    """Runs a model once. `inputs` is an array, a tuple of them, a dict by name, or a path."""
    return Session(model, example_inputs=inputs, references=references, **options).run(inputs)


def verify(
    source: ModelLike,
    candidate: FilePath | None = None,
    inputs: Any = None,
    *,
    example_inputs: Any = None,
    references: References | None = None,
    **options: Any,
) -> Report:
    """Says whether `candidate` computes what `source` computes, and if not, which line is to blame.

    Without a candidate, checks Circlet's own conversion. With `inputs`, one sample or a list of them, uses those and
    no others. A torch.nn.Module is exported with `example_inputs`. `references` maps the names of operators that
    Circlet does not know to functions that compute them.
    """
    if candidate is not None and not is_path(candidate):
        raise TypeError("the candidate is the path of a Circle file; arrays go in example_inputs= or inputs=")
    with opened(source, example_inputs, inputs) as model:
        samples = [] if inputs is None else _arrays.samples_of(inputs)
        texts = _core.verify(
            model.path,
            "" if candidate is None else existing(candidate),
            [model.packed(sample) for sample in samples if not is_path(sample)],
            _arrays.adapted(references),
            plain_options(model.with_files(options) | {"inputs": [sample for sample in samples if is_path(sample)]}),
        )
        return Report(*map(model.without_folder, texts))


def verify_against_torch(
    model: Module | ExportedProgram, inputs: Any = None, *, references: References | None = None, **options: Any
) -> Report:
    """Checks Circlet's reading of a model against PyTorch itself, on one sample or the export's example inputs."""
    with opened(model, inputs) as source:
        if source.program is None:
            raise TypeError("PyTorch needs the model itself, not a path: pass torch.export.load(path)")
        call = source.program.example_inputs if inputs is None else call_arguments(inputs)
        sample = call if inputs is None else inputs
        expected = torch_outputs(model, *call)
        options = plain_options(source.with_files(options | {"outputs": tuple(expected)}))
        texts = _core.verify(source.path, source.path, [source.packed(sample)], _arrays.adapted(references), options)
        return Report(*map(source.without_folder, texts))


def bench(model: ModelLike, inputs: Any = None, *, references: References | None = None, **options: Any) -> BenchReport:
    """Times a model, by operator and by source line."""
    with opened(model, inputs) as source:
        if inputs is not None:
            options["inputs"] = source.saved("inputs", inputs)
        texts = _core.bench(source.path, _arrays.adapted(references), plain_options(options))
        return BenchReport(*map(source.without_folder, texts))


def set_limits(**limits: int) -> None:
    """Sets what the command's --max-* flags set, for this process: `set_limits(max_loop_iterations=10**6)`."""
    _core.set_limits(plain_options(limits))
