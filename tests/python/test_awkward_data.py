"""Each float32 fast path on data that shortcuts get wrong, against the same layer in float64."""

import numpy as np
import pytest
from graphs import Graph, floats, session

# The operator, the shapes of its input and weights, and its attributes. Channels are the input's second axis.
LAYERS = {
    "one row": ("MatMul", (1, 200), (200, 130), {}),
    "many rows": ("MatMul", (70, 200), (200, 130), {}),
    "first layer": ("Conv", (1, 3, 45, 51), (32, 3, 3, 3), {"strides": [2, 2], "pads": [1] * 4}),
    "one channel": ("Conv", (1, 1, 45, 51), (32, 1, 3, 3), {"pads": [1] * 4}),
    "pointwise": ("Conv", (1, 128, 19, 21), (96, 128, 1, 1), {}),
    "small square": ("Conv", (1, 128, 7, 7), (128, 128, 3, 3), {"pads": [1] * 4}),
    "large square": ("Conv", (1, 64, 61, 59), (64, 64, 3, 3), {"pads": [1] * 4}),
    "strided": ("Conv", (1, 64, 61, 59), (128, 64, 3, 3), {"strides": [2, 2], "pads": [1] * 4}),
    "one axis": ("Conv", (1, 96, 401), (96, 96, 3), {"pads": [1] * 2}),
    "depthwise": ("Conv", (1, 40, 23, 25), (40, 1, 5, 5), {"group": 40, "pads": [2] * 4}),
    "small groups": ("Conv", (1, 64, 23, 25), (64, 4, 3, 3), {"group": 16, "pads": [1] * 4}),
    "transposed": ("ConvTranspose", (1, 48, 13, 15), (48, 32, 4, 4), {"strides": [2, 2]}),
}


def in_both_precisions(layer, x, weights):
    operator, _, _, attributes = LAYERS[layer]
    for dtype in (np.float32, np.float64):
        g = Graph()
        y = getattr(g, operator)(g.input(x.astype(dtype)), weights.astype(dtype), **attributes)
        yield session(g.model(y)).run(None, g.feeds)[0]


def operands(rng, layer):
    return (floats(rng, *shape) for shape in LAYERS[layer][1:3])


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("layer", LAYERS)
def test_what_is_not_finite_reaches_only_the_sums_that_it_is_in(rng, layer, value):
    x, weights = operands(rng, layer)
    x.flat[[0, rng.integers(x.size), -1]] = value
    fast, exact = in_both_precisions(layer, x, weights)
    np.testing.assert_allclose(fast, exact, rtol=0, atol=1e-4 * np.sqrt(weights.size))


@pytest.mark.parametrize("layer", LAYERS)
def test_whole_numbers_stay_exact(rng, layer):
    fast, exact = in_both_precisions(layer, *(np.round(4 * each) for each in operands(rng, layer)))
    np.testing.assert_array_equal(fast, exact)


@pytest.mark.parametrize("scaled", ["input", "weights"])
@pytest.mark.parametrize("layer", LAYERS)
def test_channels_of_very_different_sizes_keep_their_precision(rng, layer, scaled):
    x, weights = operands(rng, layer)
    operand, axis = (x, 1) if scaled == "input" else (weights, 0 if LAYERS[layer][0] == "Conv" else 1)
    np.moveaxis(operand, axis, -1)[...] *= 10 ** rng.uniform(-4, 4, operand.shape[axis])
    fast, exact = in_both_precisions(layer, x, weights)
    within_a_channel = (0, *range(2, fast.ndim))
    error, size = (np.sqrt(np.square(each).sum(within_a_channel)) for each in (fast - exact, exact))
    assert (error <= 1e-4 * size).all()
