"""Fourier transforms and their windows. A complex number is a pair on the last axis."""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import helper

from ..common import Array, require
from ..onnx_operators import operator, operators


def as_complex(x: Array) -> Any:
    return x[..., 0] + 1j * x[..., 1] if x.shape[-1] == 2 else x[..., 0]


def as_pairs(x: Array) -> Array:
    return np.stack([x.real, x.imag], -1)


@operator("DFT")
def dft(x: Array, length: Any = None, axis: Any = -2, *, inverse: int, onesided: int) -> Array:
    at, count = int(axis) % x.ndim, None if length is None else int(length.item())
    if inverse and onesided:
        require(x.shape[-1] == 2, "the half of a complex spectrum")
        return np.fft.irfft(as_complex(x), count, at)[..., None]
    transform = np.fft.ifft if inverse else np.fft.rfft if onesided else np.fft.fft
    require(not onesided or x.shape[-1] == 1, "one side of a real signal's spectrum")
    return as_pairs(transform(as_complex(x), count, at))


@operator("STFT")
def stft(signal: Array, step: Array, window: Any = None, length: Any = None, *, onesided: int) -> Array:
    samples = as_complex(signal) if signal.ndim == 3 else signal
    size = len(window) if length is None else length.item()
    frames = np.lib.stride_tricks.sliding_window_view(samples, size, 1)[:, :: step.item()]
    require(not onesided or np.isrealobj(frames), "one side of a real signal's spectrum")
    return as_pairs((np.fft.rfft if onesided else np.fft.fft)(frames * (1 if window is None else window)))


def cosine_window(*coefficients: float) -> Callable[..., Array]:
    def window(size: Array, *, output_datatype: int, periodic: int) -> Array:
        dtype = helper.tensor_dtype_to_np_dtype(output_datatype)
        require(dtype.kind == "f" and size.item() > 1, "floats, and more than one")
        angles = 2 * np.pi * np.arange(size.item()) / (size.item() - (not periodic))
        return np.asarray(sum(a * np.cos(i * angles) for i, a in enumerate(coefficients))).astype(dtype)

    return window


operators(
    {
        "BlackmanWindow": cosine_window(0.42, -0.5, 0.08),
        "HammingWindow": cosine_window(25 / 46, -21 / 46),
        "HannWindow": cosine_window(0.5, -0.5),
    },
    exact=True,
)


@operator("MelWeightMatrix", exact=True)
def mel_weight_matrix(
    bands: Array, length: Array, rate: Array, low: Array, high: Array, *, output_datatype: int
) -> Array:
    """Triangles between whole bins, with the spacing of the standard's example."""
    mels = 2595 * np.log10(1 + np.array([low.item(), high.item()]) / 700)
    hertz = 700 * (10 ** (np.linspace(mels[0], mels[1], bands.item() + 2, endpoint=False) / 2595) - 1)
    edges = (length.item() + 1) * hertz / rate.item()
    require(not np.any((edges > 0) & (np.abs(edges - np.rint(edges)) < 1e-4)), "edges that rounding leaves alone")
    start, peak, end = np.floor(edges[:-2]), np.floor(edges[1:-1]), np.floor(edges[2:])
    bins = np.arange(length.item() // 2 + 1)[:, None]
    slopes = np.where(bins < peak, (bins - start) / (peak - start), (end - bins) / (end - peak))
    return np.where(bins == peak, 1, np.maximum(slopes, 0)).astype(helper.tensor_dtype_to_np_dtype(output_datatype))
