"""Quantised graphs run on their levels. Scales are powers of two, so float32 is exact and results must be equal."""

import numpy as np
import pytest
from graphs import Graph, check, f32, floats, ints, session

MS = {"domain": "com.microsoft"}
TYPES = [np.uint8, np.int8]


def middle(dtype):
    return 128 if dtype == np.uint8 else 0


class Quantized(Graph):
    """`g.rounded(x)` is what a quantiser puts after each node."""

    def __init__(self, rng, dtype=np.uint8):
        super().__init__()
        self.rng, self.dtype = rng, dtype

    def rounded(self, x, scale=1 / 32, offset=-3):
        parameters = f32(scale), self.dtype(middle(self.dtype) + offset)
        return self.DequantizeLinear(self.QuantizeLinear(x, *parameters), *parameters)

    def image(self, *shape):
        return self.rounded(self.free_input(floats(self.rng, *shape)))

    def weights(self, *shape, axis=None, dtype=np.int8):
        count = () if axis is None else (shape[axis],)
        levels = dtype(self.rng.integers(-128, 128, shape) + middle(dtype))
        zero = (self.rng.integers(-9, 9, count) + middle(dtype)).astype(dtype)
        return self.DequantizeLinear(levels, f32(2.0 ** -self.rng.integers(9, 11, count)), zero, axis=axis or 0)

    def bias(self, count):
        return self.DequantizeLinear(np.int32(self.rng.integers(-999, 999, count)), f32(1 / 1024))

    def conv(self, x, inputs, outputs, size=1, **attributes):
        weights = self.weights(outputs, inputs, size, size, axis=0)
        return self.Conv(x, weights, self.bias(outputs), pads=[size // 2] * 4, **attributes)


def check_equal(graph, *outputs):
    check(graph, *outputs, tolerance=0)


def inner(steps):
    """Without those that quantise the input, lay it out, and dequantise the result."""
    return [step for step in steps if "Cast+" not in step[:5] and "+Cast" not in step[-5:] and "(copy)" not in step]


@pytest.mark.parametrize("dtype", TYPES)
def test_a_network_stays_in_levels(rng, steps_of, dtype):
    g = Quantized(rng, dtype)
    x = g.rounded(g.Relu(g.conv(g.image(2, 3, 18, 17), 3, 16, size=3)))
    x = g.rounded(g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4))
    y = g.rounded(g.Clip(g.conv(x, 1, 16, size=3, group=16), f32(0), f32(1.3)))
    y = g.rounded(g.conv(y, 16, 16, size=3), scale=1 / 16, offset=8)
    y = g.rounded(g.Relu(g.Add(x, y)), offset=-100)
    z = g.rounded(g.Mul(y, g.rounded(g.Sigmoid(y), scale=1 / 256, offset=-128)))
    z = g.rounded(g.Flatten(g.rounded(g.Concat(z, x, axis=1))))
    z = g.rounded(g.Gemm(z, g.weights(10, 32 * 81, axis=0), g.bias(10), transB=1), scale=1 / 2)
    check(g, z, oracle=lambda model, feed: session(model, rewrite=False).run(None, feed), tolerance=0)
    check_equal(g, y)
    assert inner(steps_of(g, z)) == [
        "Conv+Quantize (int8)",
        "MaxPool",
        "Conv+Quantize (depthwise)",
        "Conv+Quantize+Add (int8)",
        "Table (table)",
        "Gemm+Quantize (int8)",
    ]


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("weight_type", TYPES)
@pytest.mark.parametrize(("axis", "is_integer"), [(None, True), (1, True), (0, False)])
@pytest.mark.parametrize("shape", [(40,), (7, 40), (2, 3, 40)])
def test_matmul_with_floats_after_it(rng, steps_of, shape, axis, is_integer, weight_type, dtype):
    g = Quantized(rng, dtype)
    y = g.Relu(g.Add(g.MatMul(g.image(*shape), g.weights(40, 21, axis=axis, dtype=weight_type)), g.bias(21)))
    check_equal(g, y)
    assert steps_of(g, y)[-1] == ("MatMul+Cast+Mul+Add+Relu (int8)" if is_integer else "MatMul+Add+Relu")


@pytest.mark.parametrize("attributes", [{}, {"alpha": 0.5}, {"beta": 2.0}, {"transA": 1}, {"transB": 1}])
@pytest.mark.parametrize("bias", [(), (12,), (12, 1), (12, 12)])
def test_gemm_of_any_form(rng, bias, attributes):
    g = Quantized(rng)
    c = f32(rng.integers(-9, 9, bias) / 8)
    check_equal(g, g.rounded(g.Gemm(g.image(12, 12), g.weights(12, 12, axis=1), c, **attributes)))


@pytest.mark.parametrize("shape", [(), (9, 1, 1), (1, 9, 1, 1), (9,), (9, 1), (1, 1, 1, 1, 1)])
def test_only_constants_along_the_channels_join_the_requantisation(rng, shape):
    g = Quantized(rng)
    y = g.conv(g.image(1, 8, 9, 9), 8, 9)
    check_equal(g, g.rounded(g.Add(g.Mul(y, f32(2.0 ** rng.integers(-1, 2, shape))), f32(rng.integers(4, size=shape)))))


@pytest.mark.parametrize("other", [(2, 9, 4, 5), (1, 9, 1, 1), (5,), (3, 2, 9, 4, 5)])
@pytest.mark.parametrize("dtype", TYPES)
def test_a_residual_of_any_shape_and_type(rng, other, dtype):
    g = Quantized(rng)
    y = g.rounded(g.conv(g.rounded(g.input(floats(rng, 2, 8, 4, 5))), 8, 9))
    g.dtype = dtype
    check_equal(g, g.rounded(g.Add(y, g.rounded(g.input(floats(rng, *other)), scale=1 / 16))))


def test_values_that_are_used_elsewhere_stay(rng):
    g = Quantized(rng)
    x = g.rounded(g.input(floats(rng, 1, 16, 4, 4)))
    weights = g.weights(16, 16, 1, 1, axis=0)
    product = g.Conv(x, weights)
    second = g.rounded(g.Conv(g.rounded(product), weights))
    check_equal(g, product, weights, second, g.rounded(g.Add(second, x)), g.rounded(g.Add(second, second)))


def test_levels_that_are_read_with_other_parameters(rng):
    g = Quantized(rng)
    x = g.rounded(g.input(floats(rng, 1, 16, 4, 4)))
    levels = g.QuantizeLinear(g.conv(x, 16, 16), f32(1 / 32), np.uint8(100))
    check_equal(g, g.rounded(g.Add(g.DequantizeLinear(levels, f32(1 / 8), np.uint8(90)), x)))


@pytest.mark.parametrize("scale", [1, 1 / 16, -1 / 16])
@pytest.mark.parametrize("dtype", TYPES)
def test_moving_levels_between_other_parameters(rng, dtype, scale):
    g = Quantized(rng, dtype)
    x = g.DequantizeLinear(g.free_input(np.int8(rng.integers(-128, 128, (2, 5, 6, 7)))), f32(scale), np.int8(5))
    moved = [
        g.MaxPool(x, kernel_shape=[2, 3], pads=[1, 0, 0, 1]),
        g.Transpose(x, perm=[3, 1, 0, 2]),
        g.Slice(x, ints(1), ints(4), ints(2)),
        g.Concat(x, g.Neg(x), g.image(2, 1, 6, 7), axis=1),
        g.Concat(x, g.free_input(floats(rng, 2, 1, 6, 7)), axis=1),
    ]
    check_equal(g, *(g.rounded(each, scale=1 / 4) for each in moved), g.rounded(x, scale=-1 / 4))


def test_operator_form_fuses_alike(rng, steps_of):
    g = Graph()
    x = g.input(np.uint8(rng.integers(256, size=(1, 16, 6, 6))))
    given, product, total = ((f32(scale), np.uint8(zero)) for scale, zero in [(1 / 8, 7), (1 / 2, 130), (1, 60)])
    weights = np.int8(rng.integers(-64, 64, (16, 16, 3, 3))), f32(1 / 256), np.int8(0)
    bias = np.int32(rng.integers(-999, 999, 16))
    y = g.QLinearConv(x, *given, *weights, *product, bias, pads=[1] * 4)
    y = g.QLinearAdd(y, *product, x, *given, *total, **MS)
    check_equal(g, y)
    assert inner(steps_of(g, y)) == ["QLinearConv+Quantize+Add (int8)"]


def test_dynamic_quantisation_is_two_steps_and_a_scale(rng, steps_of):
    g = Graph()
    levels, scale, zero = g.DynamicQuantizeLinear(g.free_input(floats(rng, 2, 70, 96)), outputs=3)
    sums = g.MatMulInteger(levels, np.int8(rng.integers(-64, 64, (96, 33))), zero)
    y = g.Add(g.Mul(g.Cast(sums, to=1), g.Mul(scale, f32(0.01))), floats(rng, 33))
    check(g, y)
    assert steps_of(g, y) == ["DynamicQuantizeLinear", "Mul", "MatMulInteger+Cast+Mul+Add (int8)"]


def test_a_sum_too_long_for_32_bits_stays_in_floats():
    g, length = Graph(), 1 << 17
    x = g.DequantizeLinear(g.input(np.full((1, length), 128, np.uint8)), f32(1))
    y = g.MatMul(x, g.DequantizeLinear(np.full((length, 1), 128, np.uint8), f32(1)))
    check(g, y, oracle=[f32([[2**31]])])
