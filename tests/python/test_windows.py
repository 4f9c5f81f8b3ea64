"""Convolution, pooling and resizing, on random attributes."""

import numpy as np
import pytest
from graphs import Graph, by_reference, check, f32, floats, ints, session
from onnx import AttributeProto


def random_window(rng, dilates=True):
    rank = int(rng.choice([1, 2, 2, 2, 3]))
    kernel = rng.integers(1, 5 if rank < 3 else 3, rank)
    dilations = rng.choice([1, 1, 2], rank) if dilates else np.ones(rank, int)
    size = (kernel - 1) * dilations + rng.integers(1, 30 // rank, rank)
    attributes = {"kernel_shape": kernel, "strides": rng.choice([1, 1, 2, 3], rank), "dilations": dilations}
    attributes = {name: value.tolist() for name, value in attributes.items()}
    attributes["pads"] = rng.integers(0, np.tile(kernel, 2)).tolist()
    return size.tolist(), attributes


def maybe_auto_pad(rng, attributes):
    if rng.random() < 0.3 and set(attributes["dilations"]) == {1}:
        del attributes["pads"]
        attributes["auto_pad"] = str(rng.choice(["VALID", "SAME_UPPER", "SAME_LOWER"]))


@pytest.mark.parametrize("case", range(150))
def test_conv(rng, case):
    size, attributes = random_window(rng)
    maybe_auto_pad(rng, attributes)
    groups = int(rng.choice([1, 1, 2, 9]))
    inputs, outputs = (1, 1) if case % 5 == 0 else rng.choice([1, 3, 8, 20], 2)
    g = Graph()
    x = floats(rng, rng.integers(1, 3), groups * inputs, *size)
    x = g.free_input(x) if case % 2 else g.input(x)
    weights = floats(rng, groups * outputs, inputs, *attributes["kernel_shape"])
    bias = floats(rng, groups * outputs) if case % 3 else None
    check(g, g.Conv(x, g.input(weights) if case % 7 == 0 else weights, bias, group=groups, **attributes))


@pytest.mark.parametrize("case", range(120))
def test_conv_transpose(rng, case):
    size, attributes = random_window(rng)
    attributes["output_padding"] = rng.integers(0, attributes["strides"]).tolist()
    size = [side + 3 for side in size]
    if min(np.subtract(attributes["kernel_shape"], attributes["strides"])) >= 0:
        maybe_auto_pad(rng, attributes)
    groups = int(rng.choice([1, 1, 3]))
    inputs, outputs = rng.choice([1, 3, 18], 2)
    g = Graph()
    x = g.free_input(floats(rng, rng.integers(1, 3), groups * inputs, *size))
    weights = floats(rng, groups * inputs, outputs, *attributes["kernel_shape"])
    bias = floats(rng, groups * outputs) if case % 3 else None
    check(g, g.ConvTranspose(x, g.input(weights) if case % 4 == 0 else weights, bias, group=groups, **attributes))


@pytest.mark.parametrize("case", range(80))
def test_max_pool(rng, case):
    size, attributes = random_window(rng, dilates=case % 2)
    if case % 2:
        attributes["pads"] = [0] * len(attributes["pads"])
    dtype = [np.float32, np.float32, np.float64, np.int8][case // 2 % 4]
    g = Graph()
    x = g.free_input((floats(rng, 2, rng.choice([1, 5, 16]), *size) * 30).astype(dtype))
    options = {"ceil_mode": int(rng.integers(2)), "storage_order": int(rng.integers(2)), **attributes}
    check(g, g.MaxPool(x, **options), *g.MaxPool(x, outputs=2, **options))


@pytest.mark.parametrize("case", range(60))
def test_average_pool(rng, case):
    size, attributes = random_window(rng, dilates=False)
    g = Graph()
    x = g.free_input(floats(rng, 2, rng.choice([1, 5, 16]), *size))
    check(g, g.AveragePool(x, ceil_mode=case % 2, count_include_pad=case // 2 % 2, **attributes))


def channels_last(g, x, channels):
    """The same values, but laid out as a convolution leaves them."""
    return g.Conv(x, np.eye(channels, dtype=np.float32)[:, :, None, None])


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize(
    "mapping", ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
)
@pytest.mark.parametrize("case", range(6))
def test_resize(rng, mode, mapping, case):
    g = Graph(opset=18 if mapping == "align_corners" else 19)
    x = g.free_input(floats(rng, 2, 3, 7, 8))
    x = channels_last(g, x, 3) if case % 2 else x
    attributes = {"mode": mode, "coordinate_transformation_mode": mapping}
    if mode == "nearest":
        attributes["nearest_mode"] = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"][case % 4]
    scales, sizes = (f32([1, 1, *rng.choice([0.5, 1.25, 2, 3], 2)]), None)
    if case >= 3:
        scales, sizes = None, ints(2, 3, *rng.integers(2, 20, 2))
    check(g, g.Resize(x, None, scales, sizes, **attributes))


@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("exclude_outside", [0, 1])
def test_resize_with_antialiasing(rng, mode, exclude_outside):
    g = Graph()
    x = g.input(floats(rng, 1, 2, 13, 9))
    y = g.Resize(x, None, None, ints(4, 5), axes=[2, 3], mode=mode, antialias=1, exclude_outside=exclude_outside)
    check(g, y, oracle=by_reference)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_first_version_of_resize(rng, mode):
    g = Graph(opset=10)
    x = g.free_input(floats(rng, 1, 2, 10, 9))
    check(g, g.Resize(x, f32([1, 1, 2.5, 2]), mode=mode), g.Resize(x, f32([1, 1, 0.7, 0.5]), mode=mode))


def test_empty_lists_are_the_defaults_of_a_transposed_convolution(rng):
    x, weights = floats(rng, 1, 2, 4), floats(rng, 2, 3, 2)
    plain, g = Graph(), Graph()
    expected = session(plain.model(plain.ConvTranspose(plain.input(x), weights))).run(None, plain.feeds)
    y = g.ConvTranspose(g.input(x), weights)
    for name in ["strides", "dilations", "pads", "output_padding"]:
        g.nodes[-1].attribute.add(name=name, type=AttributeProto.INTS)
    check(g, y, oracle=expected)


def test_a_resize_keeps_an_infinity_that_it_lands_on():
    g = Graph()
    x = g.input(np.float32([1, -np.inf, 3]))
    y = g.Resize(x, None, np.float32([2]), mode="linear", coordinate_transformation_mode="asymmetric")
    check(g, y, oracle=[np.float32([1, -np.inf, -np.inf, -np.inf, 3, 3])])
