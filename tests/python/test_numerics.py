"""Every element type, special values, and inputs on which a careless formula loses its digits."""

import ml_dtypes
import numpy as np
import pytest
from graphs import Graph, by_reference, check, f32, floats, ints, session
from onnx import TensorProto

FLOATS = {np.float32: 2e-5, np.float64: 1e-12, np.float16: 1e-3, ml_dtypes.bfloat16: 8e-3}
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
SPECIAL = [0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 1e-20, -1e-6, 30, -30, 100, -100, 1e30, np.inf, -np.inf, np.nan]

NAMED_ALIKE = ["Abs", "Ceil", "Exp", "Floor", "Log", "Reciprocal", "Round", "Sign", "Sqrt"]
INVERTIBLE = ["Cos", "Cosh", "Sin", "Sinh", "Tan", "Tanh"]
FUNCTIONS = {
    **{name: getattr(np, name.lower()) for name in NAMED_ALIKE + INVERTIBLE},
    **{f"A{name.lower()}": getattr(np, f"arc{name.lower()}") for name in INVERTIBLE},
    "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "LeakyRelu": lambda x: np.where(x < 0, x * np.float32(0.01), x),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Softsign": lambda x: x / (1 + np.abs(x)),
    "Mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_element_by_element(rng, name, dtype):
    g = Graph(22)
    with np.errstate(all="ignore"):
        x = np.concatenate([SPECIAL, rng.standard_normal(99) * 3]).astype(dtype)
        expected = np.float64(FUNCTIONS[name](np.float64(x)).astype(dtype))
    [result] = session(g.model(getattr(g, name)(g.input(x)))).run(None, g.feeds)
    assert result.dtype == dtype
    np.testing.assert_allclose(np.float64(result), expected, rtol=FLOATS[dtype], atol=1e-30)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_over_their_whole_range(rng, dtype):
    g = Graph()
    limits = np.iinfo(dtype)
    a, b = (rng.integers(limits.min, limits.max, (5, 7), dtype, endpoint=True) | 1 for _ in range(2))
    x, y = g.input(a), g.input(b)
    pairs = [
        (g.Mod(x, y), np.mod(a, b)),
        (g.Mod(x, y, fmod=1), np.fmod(a, b)),
        (g.Mul(x, y), a * b),
        (g.Max(x, y), np.maximum(a, b)),
        (g.Clip(x, b.min() // 2, b.max() // 2), np.clip(a, b.min() // 2, b.max() // 2)),
        (g.Less(x, y), a < b),
        (g.Abs(x), np.abs(a)),
        (g.Sign(x), np.sign(a)),
        (g.BitwiseXor(x, g.BitwiseNot(y)), a ^ ~b),
        (g.ArgMax(x, axis=1, keepdims=0), a.argmax(1)),
        (g.ReduceMin(x, ints(0), keepdims=0), a.min(0)),
        (g.TopK(x, ints(7), largest=0, outputs=2)[0], np.sort(a)),
    ]
    if limits.bits >= 32:
        pairs += [(g.MatMul(x, g.Transpose(y)), a @ b.T), (g.CumSum(x, np.int64(1)), a.cumsum(1, dtype))]
    check(g, *(name for name, _ in pairs), oracle=[truth for _, truth in pairs])


def test_integer_powers_are_exact():
    g = Graph()
    check(
        g,
        g.Pow(g.input(ints(3, -3, 2, -1, 7)), g.input(ints(39, 39, -1, -3, 0))),
        oracle=[ints(3**39, -(3**39), 0, -1, 1)],
    )


def test_arithmetic_on_sizes_wraps_as_the_type_does(rng):
    g = Graph()
    size = g.Shape(g.free_input(floats(rng, 3)))
    narrow = g.Mul(g.Cast(size, to=TensorProto.INT32), np.int32(1103515245))
    check(g, g.Div(narrow, np.int32(7)), g.Mul(size, ints(6364136223846793005)))


def test_a_range_with_a_huge_step():
    g = Graph()
    check(g, g.Range(g.input(np.int64(0)), np.int64(10), np.int64(2**63 - 1)), oracle=[ints(0)])


@pytest.mark.parametrize("dtype", FLOATS)
def test_layers_in_every_float_type(rng, dtype):
    def build(g, as_type):
        made = np.random.default_rng(0)

        def constant(*shape):
            return made.standard_normal(shape).astype(dtype).astype(as_type)

        x = g.input(constant(2, 4, 6, 5))
        return [
            g.Conv(x, constant(6, 2, 3, 2), constant(6), group=2, pads=[1, 0, 1, 1], strides=[2, 1]),
            g.ConvTranspose(x, constant(4, 3, 2, 3), constant(3), strides=[2, 2]),
            g.MatMul(x, constant(5, 3)),
            g.Gemm(g.Flatten(x), constant(3, 120), constant(3), transB=1, alpha=0.5),
            g.MaxPool(x, kernel_shape=[2, 2]),
            g.AveragePool(x, kernel_shape=[3, 3], pads=[1] * 4),
            g.LpPool(x, kernel_shape=[2, 2]),
            g.GlobalAveragePool(x),
            g.Softmax(x, axis=1),
            g.LogSoftmax(x),
            g.LayerNormalization(x, constant(5), constant(5)),
            g.InstanceNormalization(x, constant(4), constant(4)),
            g.GroupNormalization(x, constant(4), constant(4), num_groups=2),
            g.BatchNormalization(x, constant(4), constant(4), constant(4), np.abs(constant(4))),
            g.LRN(x, size=3),
            g.LpNormalization(x, axis=1),
            g.Resize(x, None, f32([1, 1, 2, 1.5]), mode="linear"),
            g.ReduceLogSumExp(x, ints(1, 3)),
            g.Gelu(x),
            g.PRelu(x, constant(4, 1, 1)),
        ]

    plain, typed = Graph(22), Graph(22)
    outputs = build(plain, np.float32)
    check(plain, *outputs)
    expected = [result.astype(dtype) for result in session(plain.model(*outputs)).run(None, plain.feeds)]
    check(typed, *build(typed, dtype), oracle=expected, tolerance=max(FLOATS[dtype], 2e-5))


def test_normalisations_of_values_far_from_zero(rng):
    g = Graph()
    a = floats(rng, 2, 4, 300) + np.float32(3000)
    x, one, zero = g.input(a), np.ones(4, np.float32), np.zeros(4, np.float32)

    def standardised(array, axes):
        array = np.float64(array)
        return f32((array - array.mean(axes, keepdims=True)) / array.std(axes, keepdims=True)).reshape(a.shape)

    pairs = [
        (g.InstanceNormalization(x, one, zero), standardised(a, 2)),
        (g.GroupNormalization(x, one, zero, num_groups=2), standardised(a.reshape(2, 2, -1), 2)),
        (g.MeanVarianceNormalization(x, axes=[0, 2]), standardised(a, (0, 2))),
        (g.ReduceLogSumExp(x, ints(2), keepdims=0), f32(np.logaddexp.reduce(np.float64(a), 2))),
    ]
    check(g, *(name for name, _ in pairs), oracle=[truth for _, truth in pairs], tolerance=3e-4)


@pytest.mark.parametrize("place", [0, 1, 8, 36])
def test_nan_wins_wherever_it_stands(rng, place):
    g = Graph()
    a = floats(rng, 1, 2, 37)
    a[0, 0, place] = np.nan
    x = g.input(a)
    outputs = [g.ReduceMax(x, ints(2)), g.ReduceMin(x, ints(1)), g.Max(f32(0), x), g.Min(x, f32(0)), g.GlobalMaxPool(x)]
    highest = a.max(2, keepdims=True)
    check(g, *outputs, oracle=[highest, a.min(1, keepdims=True), np.maximum(a, 0), np.minimum(a, 0), highest])


@pytest.mark.parametrize("name", ["Sum", "Prod", "Max", "Min", "L1", "L2", "LogSum", "LogSumExp", "SumSquare"])
def test_reducing_nothing(rng, name):
    g = Graph()
    check(g, getattr(g, f"Reduce{name}")(g.free_input(floats(rng, 2, 0, 3)), ints(1)), oracle=by_reference)


def test_a_local_mean_of_squares_is_never_negative(rng):
    g = Graph()
    a = floats(rng, 1, 32, 32, 32)
    a[..., 14:] = 0
    x = g.input(a)
    check(g, g.Sqrt(g.Conv(g.Mul(x, x), np.full((32, 32, 3, 3), 1 / 288, np.float32), pads=[1] * 4)))


def test_a_window_far_larger_than_the_input(rng):
    g = Graph()
    a = floats(rng, 1, 1, 4, 4)
    check(g, g.MaxPool(g.input(a), kernel_shape=[20001] * 2, pads=[10000] * 4), oracle=[np.full_like(a, a.max())])


def test_random_operators_follow_their_distributions():
    g = Graph()
    like = g.input(np.full(100_000, 0.3, np.float32))
    dropped, kept = g.Dropout(like, f32(0.25), np.array(True), outputs=2)
    draws = [
        g.RandomNormalLike(like, mean=2.0, scale=3.0),
        g.RandomUniform(shape=[100_000], low=-1.0, high=5.0),
        g.Bernoulli(like),
        g.Multinomial(np.log(f32([[0.1, 0.9]])), sample_size=100_000),
    ]
    noisy = session(g.model(*draws, dropped, kept))
    results = noisy.run(None, g.feeds)
    moments = [(2, 3), (2, 3**0.5), (0.3, 0.21**0.5), (0.9, 0.3), (0.3, 0.03**0.5), (0.75, 0.1875**0.5)]
    np.testing.assert_allclose([(result.mean(), result.std()) for result in results], moments, rtol=0.05)
    for first, second in zip(results, noisy.run(None, g.feeds), strict=True):
        assert not np.array_equal(first, second)
