"""Programs with complex tensors inside them, and Fourier transforms."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from recording import Function, Program, program
from torch import Tensor, fft, nn, randn, view_as_complex, view_as_real
from torch.export import Dim


def as_pairs(*tensors: Tensor) -> list[Tensor]:
    return [view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor for tensor in tensors]


def rotary_embedding(module: Any, queries: Tensor) -> Tensor:
    pairs = view_as_complex(queries.reshape(*queries.shape[:-1], -1, 2))
    return view_as_real(pairs * module.turns[: queries.shape[0]].unsqueeze(1)).flatten(2)


def fourier_layer(module: Any, x: Tensor) -> Tensor:
    spectrum = torch.zeros(3, 4, 3, dtype=torch.cfloat)
    spectrum[:, :2, :2] = torch.einsum("ixy,ioxy->oxy", fft.rfft2(x)[:, :2, :2], module.weights)
    spectrum.mT[0] *= 2j
    spectrum.real.add_(1)
    return fft.irfft2(spectrum, s=(4, 5))


def functions(x: Tensor, y: Tensor) -> list[Tensor]:
    z = torch.complex(x, y)
    return as_pairs(
        *(z.abs(), z.angle(), z.imag, z.conj() * z.exp(), z / (x + 2j), z.sqrt(), z.log(), z**1.5, z.sgn(), z.sin()),
        *(torch.polar(x, y) - x, 1j - z, z @ z.T, z.sum(-1), torch.cat([z, x], -1), z.masked_fill(x > 0, 2), z == x),
    )


def transforms(x: Tensor, long: Tensor) -> list[Tensor]:
    z = fft.fft(x, 7, norm="ortho")
    return as_pairs(
        *(z, fft.ifft2(z), fft.rfftn(x, (3, 4)), fft.irfft(z, 9, norm="forward"), fft.hfft(z, dim=0), fft.ihfft(x)),
        *(fft.fftshift(z), fft.ifftshift(x, 1), fft.fftfreq(5, 0.5) * x, fft.irfft(fft.rfft(long, 600))[:20]),
    )


def spectrogram(module: Any, signal: Tensor) -> list[Tensor]:
    spectra = torch.stft(signal, 8, 2, 6, module.window, return_complex=True)
    return [spectra.abs(), torch.istft(spectra * spectra.real.sigmoid(), 8, 2, 6, module.window)]


def programs() -> Iterator[Program]:
    turns = torch.polar(torch.ones(8, 2), randn(8, 2))
    yield Program(
        "rotary_embedding",
        Function(rotary_embedding, {"turns": turns}),
        (randn(3, 2, 4),),
        dynamic_shapes=(({0: Dim.DYNAMIC},),),
        run_inputs=(randn(5, 2, 4),),
    )
    weights = nn.Parameter(randn(2, 3, 2, 2, dtype=torch.cfloat))
    yield program("fourier_layer", fourier_layer, randn(2, 4, 5), weights=weights)
    yield program("complex_functions", functions, randn(2, 3), randn(2, 3))
    yield program("fourier_transforms", transforms, randn(4, 5), randn(20))
    yield program("spectrogram", spectrogram, randn(2, 12), window=torch.hamming_window(6))
