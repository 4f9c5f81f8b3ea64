"""The GPU's fast paths against the plain graph on the CPU, on seeded random shapes."""

import ml_dtypes
import numpy as np
import pytest
from graphs import Graph, assert_close, floats, ints

import ortolan as ort

TOLERANCES = {np.float32: 2e-5, np.float16: 3e-3, ml_dtypes.bfloat16: 3e-2}
each_type = pytest.mark.parametrize("dtype", TOLERANCES, ids=lambda dtype: dtype.__name__)


class Case(Graph):
    """A graph in one type of reals."""

    def __init__(self, seed, dtype):
        super().__init__(opset=23)
        self.rng, self.dtype = np.random.default_rng(seed), dtype

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def size(self, most):
        return int(self.rng.integers(1, most + 1))

    def reals(self, *shape, scale=1):
        return (floats(self.rng, *shape) * scale).astype(self.dtype)

    def data(self, *shape):
        return self.free_input(self.reals(*shape))

    def image(self, batch, channels, *sizes):
        """Planar, channels-last, or a part of the channels of a wider one."""
        if self.pick(True, False, False):
            return self.data(batch, channels, *sizes)
        margin = self.pick(0, 0, 8, 3)
        pixels = self.Slice(self.data(batch, *sizes, channels + margin), ints(margin), ints(1 << 20), ints(-1))
        return self.Transpose(pixels, perm=[0, len(sizes) + 1, *range(1, len(sizes) + 1)])

    def ending(self, y, residual):
        place = self.pick("none", "first", "last")
        y = self.Add(y, residual()) if place == "first" else y
        y = getattr(self, self.pick("Identity", "Relu", "HardSwish", "Sigmoid", "Gelu", "LeakyRelu", "Softsign"))(y)
        return self.Add(y, residual()) if place == "last" else y

    def run(self, *outputs, device="cuda"):
        options = ort.SessionOptions()
        options.add_session_config_entry("ortolan.device", device)
        if device == "cpu":
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = ort.InferenceSession(self.model(*outputs).SerializeToString(), options)
        results = session.run(None, self.feeds)
        for _ in range(3 if device == "cuda" else 0):  # The last two are replays.
            assert_close(session.run(None, self.feeds), results, tolerance=0)
        return results

    def check(self, *outputs):
        assert_close(self.run(*outputs), self.run(*outputs, device="cpu"), TOLERANCES[self.dtype])


@each_type
@pytest.mark.parametrize("seed", range(40))
def test_convolutions(seed, dtype):
    g = Case(seed, dtype)
    rank, batch = g.pick(1, 2, 2, 2), g.size(2)
    inputs, outputs = g.pick(1, 3, 8, 20, 24, 72), g.pick(5, 16, 40, 72, 136)
    groups, outputs = g.pick(*[(1, outputs)] * 3, (inputs, inputs))
    kernel = [g.pick(1, 3, 3, 2) for _ in range(rank)]
    strides, dilations = [g.size(2) for _ in kernel], [g.size(2) for _ in kernel]
    pads = [g.size(3) - 1 for _ in 2 * kernel]
    sizes = [4 + g.size(12) for _ in kernel]
    spans = np.add(sizes, pads[:rank]) + pads[rank:] - np.subtract(kernel, 1) * dilations
    shape = [batch, outputs, *((spans - 1) // strides + 1)]
    weights = g.reals(outputs, inputs // groups, *kernel, scale=(inputs // groups * np.prod(kernel)) ** -0.5)
    bias = g.pick(None, g.reals(outputs), g.reals(outputs))
    y = g.Conv(
        g.image(batch, inputs, *sizes), weights, bias, strides=strides, dilations=dilations, pads=pads, group=groups
    )
    y = g.ending(y, lambda: g.image(*shape))
    g.check(g.Neg(g.Concat(y, g.image(batch, g.pick(8, 3), *shape[2:]), axis=1)) if g.pick(True, False) else y)


@each_type
@pytest.mark.parametrize("seed", range(20))
def test_products(seed, dtype):
    g = Case(seed, dtype)
    rows, depth, columns = [g.size(3), g.pick(1, g.size(150))], g.pick(7, 40, 264, 1000), g.pick(3, 32, 72, 200)
    weights = g.reals(depth, columns, scale=depth**-0.5)
    y = g.Add(g.MatMul(g.data(*rows, depth), g.pick(weights, weights, g.input(weights))), g.reals(columns))
    g.check(g.ending(y, lambda: g.data(*rows[g.pick(0, 0, 1) :], columns)))


@each_type
@pytest.mark.parametrize("seed", range(20))
def test_attention(seed, dtype):
    g = Case(seed, dtype)
    batch, heads, depth = g.size(2), g.size(3), g.pick(24, 64, 64, 10)
    rows, length = g.pick(1, g.size(40), g.size(200)), g.pick(g.size(40), g.size(300))
    queries = g.Transpose(g.data(batch, rows, heads, depth), perm=[0, 2, 1, 3])
    keys = g.Transpose(g.data(batch, length, heads, depth), perm=[0, 2, 3, 1])
    scores = g.Mul(g.MatMul(queries, keys), np.array(0.25, dtype))
    if g.pick(True, False):
        mask = g.reals(batch, 1, g.pick(1, rows), length)
        mask[g.rng.random(mask.shape) < 0.3] = -np.inf
        mask[0, 0, 0, : g.pick(length, length // 2)] = -np.inf
        scores = g.Add(scores, g.free_input(mask))
    weights = g.Softmax(scores)
    if g.pick(True, False):
        weights = g.Where(g.IsNaN(weights), np.array(0, dtype), weights)
    g.check(g.MatMul(weights, g.data(batch, g.pick(1, heads), length, depth)))


@each_type
@pytest.mark.parametrize("seed", range(12))
def test_rows_and_pools(seed, dtype):
    g = Case(seed, dtype)
    shape = [g.size(3), g.pick(1, 16, 65), 2 + g.size(9), g.pick(3, 48, 2100 if seed < 4 else 5)]
    x = g.image(*shape)
    window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [g.size(2), 2]}
    g.check(
        g.Softmax(x, axis=g.pick(1, 3)),
        g.LayerNormalization(x, g.reals(shape[3]), g.reals(shape[3])),
        g.ReduceMean(x, g.pick(ints(2, 3), ints(0, 2), ints(1))),
        g.ReduceMax(x, ints(0, 1, 2, 3)),
        g.MaxPool(x, **window),
        g.AveragePool(x, **window),
        g.ConvTranspose(x, g.reals(shape[1], 4, 2, 2), g.reals(4), strides=[2, g.size(2)]),
    )


@each_type
@pytest.mark.parametrize(("rows", "columns"), [(3000, 24), (700, 64), (1100, 200)])
def test_many_rows(rows, columns, dtype):
    g = Case(0, dtype)
    y = g.MatMul(g.data(rows, 72), g.reals(72, columns, scale=0.1))
    g.check(g.Relu(g.Add(y, g.data(rows, columns))))


@each_type
def test_attention_of_many_queries(dtype):
    g = Case(0, dtype)
    keys = g.Transpose(g.data(4, 70, 16), perm=[0, 2, 1])
    g.check(g.MatMul(g.Softmax(g.MatMul(g.data(4, 530, 16), keys)), g.data(4, 70, 32)))


def test_sums_of_narrow_floats_do_not_overflow():
    g = Case(0, np.float16)
    x = g.input(np.full((1, 8, 4, 4), 60000, np.float16))
    means = g.run(g.AveragePool(x, kernel_shape=[2, 2]), g.GlobalAveragePool(x))
    assert [np.unique(mean).tolist() for mean in means] == [[60000], [60000]]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("activation", ["Identity", "Relu", "Softsign"])
def test_a_product_is_scaled_before_it_is_rounded(activation, sign):
    g = Case(0, np.float16)
    weights = np.abs(g.reals(1024, 16)) + np.float16(16)
    weights[0, 0] *= sign
    weights[0, 1] = 0.001
    y = g.Gemm(g.input(np.full((8, 1024), 16, np.float16)), weights, g.reals(16), alpha=2**-10, beta=0.5)
    g.check(getattr(g, activation)(y))


@pytest.mark.parametrize(("weight", "x"), [(300, 1e-3), (1e-4, 1e4)])
def test_a_factor_after_a_convolution_does_not_take_its_weights_out_of_range(weight, x):
    g = Case(0, np.float16)
    y = g.Conv(g.input(np.full((1, 8, 4, 4), x, np.float16)), np.full((8, 8, 1, 1), weight, np.float16))
    g.check(g.Mul(y, np.array(weight, np.float16)))


@pytest.mark.parametrize("special", [np.inf, -np.inf, np.nan, np.finfo(np.float32).max])
def test_split_products_keep_special_values_to_their_own_rows(special):
    g = Case(0, np.float32)
    x = g.reals(40, 64)
    x[3, 5] = special
    weights = g.reals(64, 32, scale=0.1)
    weights[5, :3] = 0, 0.5, -0.5
    y = g.Relu(g.MatMul(g.input(x), weights))
    np.testing.assert_allclose(g.run(y), g.run(y, device="cpu"), rtol=1e-5, atol=1e-5)


def test_split_products_are_as_close_as_float32_on_long_ill_scaled_sums():
    g = Case(0, np.float32)
    scales = 10 ** g.rng.uniform(-12, 12, 4096).astype(np.float32)
    x, weights = np.abs(g.reals(32, 4096)) * scales, np.abs(g.reals(4096, 32)) / scales[:, None]
    weights[:, 0] *= -1
    np.testing.assert_allclose(g.run(g.MatMul(g.input(x), weights))[0], np.float64(x) @ weights, rtol=1e-6)


def test_weights_that_pick_elements_keep_every_bit():
    g = Case(0, np.float32)
    x = g.reals(50, 64)
    np.testing.assert_array_equal(g.run(g.MatMul(g.input(x), np.eye(64, dtype=np.float32)))[0], x)
