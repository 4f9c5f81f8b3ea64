"""Fourier transforms, against numpy in float64."""

import numpy as np
import pytest
from graphs import Graph, check, floats, session

import ortolan

LENGTHS = [*range(1, 18), 30, 49, 64, 97, 121, 400, 1009, 1024, 2310, 2 * 1013, 65537]


def as_complex(x):
    return np.float64(x) @ [1, 1j][: x.shape[-1]]


def as_parts(z, dtype=np.float32):
    return np.stack([z.real, z.imag], -1).astype(dtype)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 3e-6), (np.float64, 1e-13)])
@pytest.mark.parametrize("length", LENGTHS)
def test_dft(rng, length, dtype, tolerance):
    g, x = Graph(), floats(rng, 1, length, 2).astype(dtype)
    both, real, z = g.free_input(x), g.free_input(x[..., :1]), as_complex(x)
    outputs = g.DFT(both), g.DFT(both, inverse=1), g.DFT(real, onesided=1)
    expected = [as_parts(each, dtype) for each in (np.fft.fft(z), np.fft.ifft(z), np.fft.rfft(z.real))]
    check(g, *outputs, oracle=expected, tolerance=tolerance)


@pytest.mark.parametrize("length", [3, 6, 11, 16])
@pytest.mark.parametrize("axis", [0, 1, 2, -2, -3])
@pytest.mark.parametrize("opset", [17, 20])
def test_dft_cut_or_padded_along_any_axis(rng, opset, axis, length):
    g, x = Graph(opset), floats(rng, 4, 6, 5, 2)
    inputs = [g.free_input(x), g.input(np.int64(length))] + [g.input(np.int64(axis))] * (opset == 20)
    attributes = {} if opset == 20 else {"axis": axis}
    outputs = g.DFT(*inputs, **attributes), g.DFT(*inputs, inverse=1, onesided=1, **attributes)
    spectrum, signal = (transform(as_complex(x), length, axis % 4) for transform in (np.fft.fft, np.fft.irfft))
    check(g, *outputs, oracle=[as_parts(spectrum), np.float32(signal[..., None])])


@pytest.mark.parametrize(("parts", "onesided"), [(1, 1), (1, 0), (2, 0)])
@pytest.mark.parametrize("given", ["window", "length", "both"])
@pytest.mark.parametrize(("length", "step"), [(400, 160), (31, 7), (16, 40), (1000, 1)])
def test_stft(rng, length, step, given, parts, onesided):
    g, x, window = Graph(), floats(rng, 2, 1000, parts), None if given == "length" else floats(rng, length)
    y = g.STFT(
        g.free_input(x), np.int64(step), window, None if given == "window" else np.int64(length), onesided=onesided
    )
    frames = np.lib.stride_tricks.sliding_window_view(as_complex(x), length, 1)[:, ::step]
    spectrum = np.fft.fft(frames if window is None else frames * window)
    check(g, y, oracle=[as_parts(spectrum[..., : length // 2 + 1] if onesided else spectrum)])


@pytest.mark.parametrize(
    ("operator", "shape", "arguments"),
    [
        ("DFT", (1, 8, 3), []),
        ("DFT", (8,), []),
        ("DFT", (1, 0, 1), []),
        ("DFT", (1, 8, 1), [0]),
        ("DFT", (1, 8, 1), [-4]),
        ("DFT", (1, 8, 1), [None, 2]),
        ("DFT", (1, 8, 1), [None, -4]),
        ("STFT", (1, 8, 1), [0, None, 4]),
        ("STFT", (1, 8, 1), [-1, None, 4]),
        ("STFT", (1, 8, 1), [2, None, 0]),
        ("STFT", (1, 8, 1), [2, np.ones(3, np.float32), 4]),
    ],
)
def test_malformed_nodes_are_named(rng, operator, shape, arguments):
    g = Graph()
    inputs = [each if each is None else g.input(each) for each in (floats(rng, *shape), *arguments)]
    y = getattr(g, operator)(*inputs, name="culprit")
    with pytest.raises(ortolan.Error, match="culprit"):
        session(g.model(y)).run(None, g.feeds)


def test_a_phase_spelled_with_atan_is_never_nan_and_is_pi_on_the_negative_axis():
    g = Graph()
    spectrum = g.DFT(g.input(np.full((1, 8, 1), -1, np.float32)), onesided=1)
    real, imaginary = (g.Gather(spectrum, np.int64(part), axis=2) for part in range(2))
    angle, pi = g.Atan(g.Div(imaginary, real)), np.float32(np.pi)
    turned = g.Where(g.Greater(imaginary, np.float32(0)), g.Add(angle, pi), g.Sub(angle, pi))
    [phase] = session(g.model(g.Where(g.Less(real, np.float32(0)), turned, angle))).run(None, g.feeds)
    assert phase[0, 0] == pi
    assert np.isfinite(phase).all()
