"""Each rewrite fires where it should, and gives the graph's answer where it might be misled."""

import numpy as np
import pytest
from graphs import Graph, by_reference, check, f32, floats, ints, session


def conv(g, rng, x, inputs, outputs, size=3, **attributes):
    weights = floats(rng, outputs, inputs, size, size) / np.float32(size * inputs**0.5)
    return g.Conv(x, weights, floats(rng, outputs), pads=[size // 2] * 4, **attributes)


def test_bias_activation_and_residual_join_the_convolution(rng, steps_of):
    g = Graph()
    x = conv(g, rng, g.free_input(floats(rng, 2, 16, 21, 18)), 16, 32, size=1)
    y = conv(g, rng, x, 32, 32)
    y = g.Relu(g.Add(g.Mul(y, g.Sigmoid(y)), x))
    y = g.GlobalAveragePool(y)
    check(g, y)
    assert steps_of(g, y) == ["Conv (copy)", "Conv (direct)", "Conv+Silu+Add+Relu (winograd)", "GlobalAveragePool"]


@pytest.mark.parametrize("other", [(), (8, 1, 1), (2, 8, 1, 1), (1, 1, 5, 5), (5,), (2, 8, 5, 5), (3, 2, 8, 5, 5)])
@pytest.mark.parametrize("batch", [1, 2])
def test_an_epilogue_takes_any_broadcast(rng, other, batch):
    g = Graph()
    y = conv(g, rng, g.free_input(floats(rng, batch, 4, 5, 5)), 4, 8)
    check(g, g.Tanh(g.Sub(g.free_input(floats(rng, *other)), g.Add(y, g.free_input(floats(rng, *other))))))


def test_a_value_that_is_used_elsewhere_is_not_fused_away(rng):
    g = Graph()
    product = g.MatMul(g.input(floats(rng, 3, 4)), floats(rng, 4, 5))
    gate = g.Sigmoid(product)
    check(g, g.Mul(product, gate), gate, g.Add(g.Relu(product), product))


def test_split_and_concat_copy_nothing(rng, steps_of):
    g = Graph()
    x = conv(g, rng, g.input(floats(rng, 1, 3, 6, 6)), 3, 16)
    left, right = g.Split(x, axis=1, num_outputs=2, outputs=2)
    pooled = g.MaxPool(right, kernel_shape=[3, 3], pads=[1] * 4)
    y = g.Concat(g.Concat(left, right, pooled, axis=1), g.Add(left, pooled), axis=1)
    y = g.GlobalAveragePool(conv(g, rng, y, 32, 4, size=1))
    check(g, y)
    assert not [step for step in steps_of(g, y) if "copy" in step]


@pytest.mark.parametrize("axis", range(4))
def test_a_value_in_several_concats_and_also_an_output(rng, axis):
    g = Graph()
    x = g.free_input(floats(rng, 2, 4, 3, 5))
    y, z = conv(g, rng, x, 4, 4), g.Relu(x)
    first = g.Concat(y, x, y, z, axis=axis)
    check(g, g.Tanh(first), g.Concat(z, first, y, axis=axis), y, z)


def gelu_spellings(g, x):
    def phi(scaled):
        return g.Add(g.Erf(scaled), f32(1))

    return [
        g.Mul(g.Mul(x, phi(g.Div(x, f32(2**0.5)))), f32(0.5)),
        g.Mul(g.Mul(f32(0.5), x), phi(g.Mul(x, f32(0.5**0.5)))),
        g.Mul(x, g.Div(phi(g.Div(x, f32(2**0.5))), f32(2))),
    ]


def test_gelu_in_any_spelling(rng, steps_of):
    g = Graph()
    results = gelu_spellings(g, g.input(floats(rng, 5, 9) * 3))
    check(g, *results)
    assert steps_of(g, *results) == ["Gelu"] * 3


@pytest.mark.parametrize(("root", "half"), [(f32(1.5), f32(0.5)), (f32(2**0.5), f32([[[0.5]]]))])
def test_what_only_resembles_gelu(rng, root, half):
    g = Graph()
    x = g.input(floats(rng, 5, 9) * 3)
    check(g, g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, root)), f32(1))), half))


@pytest.mark.parametrize(("axis", "fuses"), [(-1, True), (2, True), (1, False)])
def test_layer_normalization_spelled_out(rng, steps_of, axis, fuses):
    g = Graph(opset=11)
    x = g.input(floats(rng, 2, 6, 6) + 5, ["batch", "length", 6])
    centred = g.Sub(x, g.ReduceMean(x, axes=[axis]))
    deviation = g.Sqrt(g.Add(g.ReduceMean(g.Pow(centred, f32(2)), axes=[axis]), f32(1e-3)))
    y = g.Add(g.Mul(g.Div(centred, deviation), floats(rng, 6)), floats(rng, 6))
    check(g, y)
    assert (steps_of(g, y) == ["LayerNormalization"]) == fuses


def attention(g, q, k, v, mask, guards_nan=False):
    scores = g.MatMul(g.Mul(q, f32(0.5)), k)
    weights = g.Softmax(g.Add(mask, g.Div(scores, f32(3))), axis=-1)
    return g.MatMul(g.Where(g.IsNaN(weights), f32(0), weights) if guards_nan else weights, v)


def test_a_raw_encoder_layer_folds_its_shape_arithmetic(rng, steps_of):
    g = Graph()
    x = g.input(floats(rng, 2, 7, 16), ["batch", "length", 16])
    mask = g.input(floats(rng, 2, 1, 1, 7), ["batch", 1, 1, "length"])

    def reshaped(value, *last):
        sizes = [g.Unsqueeze(g.Gather(g.Shape(value), np.int64(axis)), ints(0)) for axis in (0, 1)]
        return g.Reshape(value, g.Concat(*sizes, ints(*last), axis=0))

    q, k, v = (reshaped(g.MatMul(x, floats(rng, 16, 16)), -1, 4) for _ in range(3))
    q, k, v = g.Transpose(q, perm=[0, 2, 1, 3]), g.Transpose(k, perm=[0, 2, 3, 1]), g.Transpose(v, perm=[0, 2, 1, 3])
    y = g.MatMul(reshaped(g.Transpose(attention(g, q, k, v, mask), perm=[0, 2, 1, 3]), -1), floats(rng, 16, 16))

    # Axes of one name need not be equal.
    sizes = [(2, 7, 2, 7), (1, 30, 1, 1), (1, 5, 3, 5), (3, 1, 1, 1)]
    check(g, y, feeds=[{x: floats(rng, b, n, 16), mask: floats(rng, c, 1, 1, m)} for b, n, c, m in sizes])
    assert steps_of(g, y) == ["MatMul"] * 3 + ["Attention", "MatMul"]


@pytest.mark.parametrize(
    "shapes",
    [
        [(5, 4), (4, 6), (6, 3), ()],
        [(2, 1, 5, 4), (3, 4, 6), (1, 6, 3), (5, 1)],
        [(1, 4), (4, 1), (2, 6, 3), (3, 1, 5, 6)],
        [(5, 0), (0, 6), (6, 3), (6,)],
    ],
)
def test_attention_takes_any_broadcast(rng, shapes):
    g = Graph()
    check(g, attention(g, *(g.free_input(floats(rng, *shape)) for shape in shapes)), oracle=by_reference)


@pytest.mark.parametrize("fill", [-np.inf, np.finfo(np.float32).min])
@pytest.mark.parametrize("guards_nan", [False, True])
def test_a_fully_masked_row_gives_what_the_graph_gives(rng, steps_of, fill, guards_nan):
    mask = np.zeros((5, 9), np.float32)
    mask[1], mask[3, 2:] = fill, fill
    g = Graph()
    q, k, v = (g.input(floats(rng, *shape)) for shape in [(5, 4), (4, 9), (9, 3)])
    y = attention(g, q, k, v, g.input(mask), guards_nan)
    check(g, y, oracle=by_reference)
    assert steps_of(g, y) == ["Attention"]


@pytest.mark.parametrize(("weight", "compares"), [(1, False), (0.5, True)])
def test_counting_with_a_convolution_stays_exact(rng, steps_of, weight, compares):
    mask = (rng.random((1, 32, 24, 24)) < 0.999).astype(np.float32)
    g = Graph()
    y = g.Conv(g.input(mask), np.full((32, 32, 3, 3), weight, np.float32))
    y = g.Equal(g.Relu(y), f32(288 * weight)) if compares else y
    check(g, y, tolerance=0)
    assert not [step for step in steps_of(g, y) if "winograd" in step]


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int32", "int64", "float16", "float64", "bool"])
def test_casts_join_the_chain_between_them(rng, steps_of, dtype):
    g = Graph()
    x = g.Transpose(g.input(rng.integers(0, 30, (3, 70, 50)).astype(dtype)), perm=[0, 2, 1])
    column = g.input(rng.integers(0, 4, (50, 1)).astype(dtype))
    y = g.Cast(g.Add(g.Mul(g.Cast(x, to=1), f32(2.5)), g.Cast(column, to=1)), to=g.inputs[0].type.tensor_type.elem_type)
    check(g, y)
    assert "Cast+Mul+Add+Cast" in steps_of(g, y)


def test_constants_fold(rng, steps_of):
    g = Graph()
    weights = g.Transpose(g.Mul(floats(rng, 50, 40), g.Sqrt(f32(2))))
    y = g.MatMul(g.input(floats(rng, 3, 40)), g.Identity(weights))
    check(g, y)
    assert steps_of(g, y) == ["MatMul"]


@pytest.mark.parametrize("folds", [False, True])
def test_float16_nodes_outlive_the_removal_of_the_one_before(folds):
    g, steps = Graph(), np.arange(200, dtype=np.float16)
    x = g.input(steps)
    removed = g.Neg(steps) if folds else g.Mul(g.Neg(x), np.float16(1))
    check(g, g.Sub(x, removed), oracle=[2 * steps], tolerance=0)


def test_a_huge_constant_is_not_made_at_load():
    g = Graph()
    y = g.Gather(g.Slice(g.ConstantOfShape(ints(10**6, 10**6)), ints(0, 0), ints(2, 2)), g.input(ints(1)))
    np.testing.assert_array_equal(session(g.model(y)).run(None, g.feeds)[0], [[0, 0]])


def test_a_zero_in_a_computed_shape_still_copies_the_axis(rng):
    g = Graph()
    x, other = g.free_input(floats(rng, 3, 4)), g.free_input(floats(rng, 0))
    y = g.Reshape(x, g.Concat(g.Shape(other), ints(-1), axis=0))
    check(g, g.Shape(y), feeds=[g.feeds, {**g.feeds, other: floats(rng, 6)}])


@pytest.mark.parametrize("length", [1, 3, 20])
@pytest.mark.parametrize("mask_heads", [1, 6])
@pytest.mark.parametrize("axis", [2, 1])  # With 1, the heads are tiled and not repeated.
def test_attention_shares_repeated_heads(rng, steps_of, axis, mask_heads, length):
    g = Graph()

    def repeated():
        heads = g.input(floats(rng, 2, 2, 37, 72), [2, 2, f"length{len(g.inputs)}", 72])
        copies = g.Expand(g.Unsqueeze(heads, ints(axis)), ints(*(3 if each == axis else 1 for each in range(5))))
        return g.Reshape(copies, ints(2, 6, -1, 72))

    scores = g.MatMul(g.input(floats(rng, 2, 6, length, 72) / 8), g.Transpose(repeated(), perm=[0, 1, 3, 2]))
    y = g.MatMul(g.Softmax(g.Add(scores, g.input(floats(rng, mask_heads, length, 37)))), repeated())
    check(g, y)
    assert steps_of(g, y) == ["Reshape (copy)"] * (0 if axis == 2 else 2) + ["Attention"]


@pytest.mark.parametrize(
    ("table", "halves", "fires"),
    [
        ((2, 1, 5, 12), [(6, 99), (0, 6)], True),
        ((3, 1, 1, 1, 12), [(6, 12), (0, -6)], True),
        ((5, 1), [(6, 12), (0, 6)], False),
        ((5, 12), [(0, 6), (6, 12)], False),
        ((5, 12), [(5, 11), (0, 6)], False),
        ((5, 12), [(4, 12), (0, 4)], False),
    ],
)
def test_rotation(rng, steps_of, table, halves, fires):
    g = Graph()
    x = g.Transpose(g.input(floats(rng, 2, 5, 3, 12), ["batch", "length", 3, 12]), perm=[0, 2, 1, 3])
    negated, kept = (g.Slice(x, ints(start), ints(end), ints(-1)) for start, end in halves)
    cosines, sines = (g.input(floats(rng, *table)) for _ in range(2))
    y = g.Add(g.Mul(x, cosines), g.Mul(g.Concat(g.Neg(negated), kept, axis=3), sines))
    check(g, y, tolerance=0)
    assert (steps_of(g, y) == ["Rotation"]) == fires


def test_concats_that_grow_share_one_buffer(rng, steps_of):
    g = Graph()
    features = [conv(g, rng, g.input(floats(rng, 2, 4, 6, 6)), 4, 8)]
    for count in range(1, 6):
        scale, shift = floats(rng, 8 * count, 1, 1), floats(rng, 8 * count, 1, 1)
        joined = g.Relu(g.Add(g.Mul(g.Concat(*features, axis=1), scale), shift))
        features.append(conv(g, rng, joined, 8 * count, 8))
    y = g.GlobalAveragePool(g.Concat(*features, axis=1))
    check(g, y)
    assert steps_of(g, y).count("Concat (copy)") <= 1


@pytest.mark.parametrize("joined", [False, True])
def test_a_convolution_is_enlarged_into_any_layout(rng, joined):
    g = Graph()
    y = conv(g, rng, g.input(floats(rng, 2, 4, 5, 7)), 4, 6)
    y = g.Resize(y, None, None, ints(2, 6, 17, 20), mode="linear")
    check(g, g.Relu(g.Concat(y, g.input(floats(rng, 2, 3, 17, 20)), axis=1)) if joined else y)


def test_a_cache_grows_between_layers_that_keep_their_shapes(rng):
    g = Graph()
    x, caches = g.input(floats(rng, 1, 8)), []
    for _ in range(2):
        for _ in range(5):
            x = g.Softmax(g.MatMul(x, floats(rng, 8, 8)))
        caches.append(g.Concat(g.input(floats(rng, 0, 8), ["past", 8]), x, axis=0))
        x = g.Add(x, g.ReduceMax(caches[-1], ints(0)))
    feeds = [g.feeds | {"x1": floats(rng, past, 8), "x2": floats(rng, past, 8)} for past in [*range(20), 3]]
    check(g, x, *caches, feeds=feeds)


def test_the_weights_of_a_large_recurrence_are_prepared_at_load(rng, steps_of):
    g = Graph()
    y = g.LSTM(g.input(floats(rng, 4, 1, 256)), floats(rng, 1, 1024, 256), floats(rng, 1, 1024, 256), hidden_size=256)
    assert steps_of(g, y) == ["MatMul", "LSTM"]


@pytest.mark.parametrize("rounds_scores", [True, False])
def test_attention_in_float32_keeps_the_roundings_that_it_asks_for(rng, rounds_scores):
    g = Graph()

    def rounded(x, is_rounded):
        return g.Cast(g.Cast(x, to=16), to=1) if is_rounded else x

    q, k, v = (g.input(np.round(4 * floats(rng, 2, 16, 16)) / 4) for _ in range(3))
    weights = g.Softmax(rounded(g.MatMul(g.Mul(q, f32(0.375)), k), rounds_scores))
    model = g.model(g.MatMul(rounded(weights, not rounds_scores), v))
    np.testing.assert_allclose(*(session(model, rewrite).run(None, g.feeds) for rewrite in [True, False]), atol=1e-5)


def test_a_gelu_in_float16_is_recognised_by_its_rounded_constant(rng, steps_of):
    g = Graph()
    x = g.Neg(g.input(np.float16(floats(rng, 100))))
    twice_phi = g.Add(g.Erf(g.Div(x, np.array(2**0.5, np.float16))), np.array(1, np.float16))
    y = g.Mul(g.Mul(x, twice_phi), np.array(0.5, np.float16))
    assert steps_of(g, y) == ["Cast+Neg+Gelu+Cast"]
    check(g, y, oracle=by_reference, tolerance=2e-3)
