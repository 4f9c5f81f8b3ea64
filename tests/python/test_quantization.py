"""The standard's quantised operators. Integer results must be exact."""

import numpy as np
import pytest
from graphs import Graph, by_reference, check, f32, floats, session

import ortolan

SIGNS = [(np.uint8, np.uint8), (np.uint8, np.int8), (np.int8, np.int8), (np.int8, np.uint8)]


def levels(rng, dtype, *shape):
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)


def scales(rng, *shape):
    return f32(rng.uniform(0.01, 0.03, shape))


def requantized(steps, zero):
    return np.clip(np.rint(steps) + zero, np.iinfo(zero.dtype).min, np.iinfo(zero.dtype).max).astype(zero.dtype)


@pytest.mark.parametrize("is_constant", [True, False])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16])
@pytest.mark.parametrize(
    ("shape", "axis", "block"),
    [((), 1, 0), ((1,), 1, 0), ((3,), 0, 0), ((8,), 1, 0), ((5,), -1, 0), ((3, 2, 5), 1, 4), ((3, 8, 3), -1, 2)],
)
def test_quantize_and_dequantize(rng, shape, axis, block, dtype, is_constant):
    g = Graph()
    x = (g.input if is_constant else g.free_input)(floats(rng, 3, 8, 5) * 3)
    parameters = [
        each if is_constant else g.free_input(each) for each in (scales(rng, *shape), levels(rng, dtype, *shape))
    ]
    q = g.QuantizeLinear(x, *parameters, axis=axis, block_size=block)
    check(g, q, g.DequantizeLinear(q, *parameters, axis=axis, block_size=block), tolerance=0)


def test_quantize_rounds_to_even_and_saturates():
    g = Graph()
    x = g.input(f32([0.5, 1.5, 2.5, -0.5, -1.5, 1e30, -1e30, np.inf, -np.inf]))
    expected = [np.int8([1, 3, 3, 1, -1, 127, -128, 127, -128]), np.uint8([0, 2, 2, 0, 0, 255, 0, 255, 0])]
    check(g, g.QuantizeLinear(x, f32(1), np.int8(1)), g.QuantizeLinear(x, f32(1)), oracle=expected)


def test_dequantize_a_bias(rng):
    g = Graph(opset=13)
    check(g, g.DequantizeLinear(g.input(levels(rng, np.int32, 6)), scales(rng, 6), np.zeros(6, np.int32), axis=0))


def test_dynamic_quantize(rng):
    g, values = Graph(), floats(rng, 7, 33)
    x = g.free_input(values)
    feeds = [{x: each} for each in (values, abs(values), -abs(values), values * 0, values[:1, :1], values[:0])]
    check(g, *g.DynamicQuantizeLinear(x, outputs=3), feeds=feeds, tolerance=0)


@pytest.mark.parametrize(("left", "right"), SIGNS)
@pytest.mark.parametrize(
    "shapes",  # A, B, and their zero points
    [
        [(5, 9), (9, 7), (), ()],
        [(2, 5, 1001), (1001, 33), (1,), (33,)],
        [(5, 8), (8, 5), (5,), (5,)],
        [(2, 5, 3), (2, 3, 4), (2, 5, 1), (2, 1, 4)],
        [(9,), (2, 9, 7), (), ()],
        [(4, 9), (9,), (), ()],
        [(0, 3), (3, 2), (), ()],
        [(2, 0), (0, 2), (), ()],
    ],
)
def test_integer_matmul(rng, shapes, left, right):
    a, b, a_zero, b_zero = (levels(rng, t, *shape) for t, shape in zip([left, right] * 2, shapes, strict=True))
    sums = (np.int32(a) - (a_zero[:, None] if a_zero.ndim == 1 else a_zero)) @ (np.int32(b) - b_zero)
    a_scale, b_scale, y_zero = np.full(a_zero.shape, f32(0.25)), scales(rng, *b_zero.shape), left(5)
    g = Graph()
    x = g.free_input(a)
    outputs = [g.MatMulInteger(x, each, a_zero, b_zero) for each in (b, g.free_input(b))]
    outputs += [g.MatMulInteger(x, b), g.QLinearMatMul(x, a_scale, a_zero, b, b_scale, b_zero, f32(2), y_zero)]
    check(g, *outputs, oracle=[sums, sums, np.int32(a) @ b, requantized(f32(sums) * (b_scale / 8), y_zero)])


@pytest.mark.parametrize(("left", "right"), SIGNS)
@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(
    ("image", "kernel", "attributes"),
    [
        ((2, 3, 7, 6), (4, 3, 3, 3), {"pads": [1, 2, 0, 1], "strides": [2, 1]}),
        ((1, 32, 8, 8), (32, 32, 3, 3), {"pads": [1, 1, 1, 1]}),
        ((1, 16, 12, 12), (16, 16, 3, 3), {"pads": [1, 1, 1, 1]}),
        ((1, 64, 5, 5), (6, 32, 3, 3), {"group": 2, "dilations": [2, 1], "pads": [2, 0, 2, 0]}),
        ((1, 33, 5, 5), (3, 33, 3, 3), {"auto_pad": "SAME_UPPER"}),
        ((2, 5, 6, 6), (5, 1, 3, 3), {"group": 5, "pads": [1, 1, 1, 1]}),
        ((2, 300, 9), (5, 300, 1), {}),
        ((1, 4, 140), (2, 2, 131), {"group": 2}),
        ((1, 12, 3, 4, 4), (2, 12, 3, 3, 3), {"pads": [1] * 6}),
    ],
)
def test_integer_conv(rng, image, kernel, attributes, per_channel, left, right):
    channels = kernel[:1] if per_channel else ()
    x, x_zero, y_zero = levels(rng, left, *image), levels(rng, left), left(5)
    w, w_zero, w_scale = levels(rng, right, *kernel), levels(rng, right, *channels), scales(rng, *channels)
    bias, trailing = np.int32(floats(rng, kernel[0]) * 999), [1] * (len(kernel) - 2)
    exact = Graph()
    y = exact.Conv(np.float64(x) - x_zero, np.float64(w) - w_zero.reshape(-1, 1, *trailing), **attributes)
    sums = np.int32(by_reference(exact.model(y), {})[0])
    steps = f32(sums + bias.reshape(-1, *trailing)) * (w_scale.reshape(-1, *trailing) / 32)
    g = Graph()
    x = g.free_input(x)
    outputs = [g.ConvInteger(x, each, x_zero, w_zero, **attributes) for each in (w, g.free_input(w))]
    outputs.append(g.QLinearConv(x, f32(0.25), x_zero, w, w_scale, w_zero, f32(8), y_zero, bias, **attributes))
    check(g, *outputs, oracle=[sums, sums, requantized(steps, y_zero)])


def ones(*shape):
    return np.ones(shape, np.uint8)


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes"),
    [
        ("DequantizeLinear", [ones(2, 3), f32([1, 2])], {}),
        ("DequantizeLinear", [ones(2, 3), f32([1, 2])], {"axis": 2}),
        ("DequantizeLinear", [ones(2, 8), f32(ones(2, 3))], {"block_size": 2}),
        ("QuantizeLinear", [f32(ones(2, 3)), f32([1, 2, 3]), ones(2)], {}),
        ("MatMulInteger", [ones(2, 3), ones(4, 2)], {}),
        ("MatMulInteger", [ones(2, 4), ones(3, 2)], {}),
        ("MatMulInteger", [ones(), ones()], {}),
        ("MatMulInteger", [ones(2, 3), ones(3, 2), ones(), ones(3)], {}),
        ("ConvInteger", [ones(1, 3, 4, 4), ones(2, 4, 1, 1)], {}),
        ("ConvInteger", [ones(1, 31, 4, 4), ones(2, 32, 3, 3)], {}),
    ],
)
@pytest.mark.parametrize("declare", [Graph.input, Graph.free_input])
def test_malformed_nodes_are_named(operator, inputs, attributes, declare):
    g = Graph()
    y = getattr(g, operator)(declare(g, inputs[0]), *inputs[1:], name="culprit", **attributes)
    with pytest.raises(ortolan.Error, match="culprit"):
        session(g.model(y)).run(None, g.feeds)
