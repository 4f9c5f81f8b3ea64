"""ONNX Runtime's own operators, in the forms that exporters and optimisers write."""

import numpy as np
import pytest
from graphs import Graph, assert_close, by_onnxruntime, check, f32, floats, ints, session
from onnx import TensorProto, helper

import ortolan

MS = {"domain": "com.microsoft"}
TOLERANCES = {np.float32: 2e-5, np.float16: 4e-3}


def i32(values):
    return np.array(values, np.int32)


def levels(rng, dtype, *shape):
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)


def weight_levels(rng, dtype, *shape):
    """Seven bits: with eight, ONNX Runtime's sums saturate on some processors."""
    return levels(rng, dtype, *shape) // dtype(2)


def scales(rng, *shape):
    return f32(rng.uniform(0.01, 0.03, shape))


def angle_tables(rng, count, dtype=np.float32):
    angles = floats(rng, 20, count)
    return np.cos(angles).astype(dtype), np.sin(angles).astype(dtype)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("zeros", [None, "packed", "real"])
@pytest.mark.parametrize(
    ("bits", "block", "depth"),
    [(4, 32, 96), (4, 16, 41), (4, 128, 64), (4, 64, 650), (8, 32, 70), (2, 16, 80), (4, 8, 20)],
)
def test_matmul_nbits(rng, bits, block, depth, zeros, dtype):
    columns, blocks = 70, -(-depth // block)
    values, points = (rng.integers(1 << bits, size=(columns, blocks, size)) for size in (block, 1))

    def packed(x):
        x = np.pad(x.reshape(columns, -1), [(0, 0), (0, -x[0].size % (8 // bits))]).reshape(columns, -1, 8 // bits)
        return np.uint8((x << np.arange(0, 8, bits)).sum(-1))

    scale, bias = scales(rng, columns, blocks).astype(dtype), floats(rng, columns).astype(dtype)
    weights = ((values - (points if zeros else 1 << bits - 1)) * np.float64(scale[..., None])).reshape(columns, -1)
    zero = {None: None, "packed": packed(points).ravel(), "real": points[..., 0].astype(dtype)}[zeros]
    g = Graph()
    x = g.free_input(np.zeros((1, 1, depth), dtype))
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    y = g.MatMulNBits(x, packed(values).reshape(columns, blocks, -1), scale, zero, None, bias, **sizes, **MS)
    feeds = [{x: floats(rng, *shape, depth).astype(dtype)} for shape in [(1, 1), (1, 3), (2, 9), (1, 0)]]

    def oracle(_, feed):
        return [(feed[x] @ weights[:, :depth].T + bias).astype(dtype)]

    check(g, y, oracle=oracle, feeds=feeds, tolerance=TOLERANCES[dtype])


@pytest.mark.parametrize("is_constant", [True, False])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_matmul_nbits_rounds_activations_at_accuracy_level_4(rng, bits, is_constant):
    g, a = Graph(), floats(rng, 9, 96)
    weights = [levels(rng, np.uint8, 21, 3, 4 * bits), scales(rng, 21, 3), levels(rng, np.uint8, 21, -(-3 * bits // 8))]
    weights = [each if is_constant else g.free_input(each) for each in weights]
    sizes = {"K": 96, "N": 21, "bits": bits, "block_size": 32, **MS}
    runs = a.reshape(9, 3, 32)
    steps = np.abs(runs).max(-1, keepdims=True) / 127
    exact = g.MatMulNBits(g.input(f32(np.rint(runs / steps) * steps).reshape(a.shape)), *weights, **sizes)
    quick = g.MatMulNBits(g.input(a), *weights, accuracy_level=4, **sizes)
    check(g, quick, oracle=session(g.model(exact)).run(None, g.feeds))


@pytest.mark.parametrize("level", [0, 4])
def test_matmul_nbits_keeps_extreme_rows_apart(rng, level):
    g, a = Graph(), np.tile(floats(rng, 64), (5, 1)) * f32([[1], [2.0**-70], [2.0**70], [0], [1]])
    a[4, 7] = np.nan
    inputs = g.input(a), levels(rng, np.uint8, 5, 2, 16), scales(rng, 10)
    y = g.MatMulNBits(*inputs, K=64, N=5, bits=4, block_size=32, accuracy_level=level, **MS)
    (rows,) = session(g.model(y)).run(None, g.feeds)
    np.testing.assert_array_equal(rows, rows[0] * f32([[1], [2.0**-70], [2.0**70], [0], [np.nan]]))


def test_matmul_nbits_with_reordered_blocks(rng):
    g = Graph()
    inputs = levels(rng, np.uint8, 9, 3, 8), scales(rng, 27), None, i32(rng.permutation(48) // 16)
    check(g, g.MatMulNBits(g.input(floats(rng, 5, 48)), *inputs, K=48, N=9, bits=4, block_size=16, **MS))


@pytest.mark.parametrize("has_other_reader", [False, True])
def test_a_cache_grows_in_the_callers_memory(rng, has_other_reader):
    g = Graph()
    now = [g.input(floats(rng, 2, 1, width)) for width in (64, 32, 32)]
    past = [g.free_input(floats(rng, 2, 2, 12, 16)) for _ in range(2)]
    lengths = g.input(i32([6, 3])), g.input(i32(7))
    y, *present = g.GroupQueryAttention(*now, *past, *lengths, num_heads=4, kv_num_heads=2, outputs=3, **MS)
    if has_other_reader:
        y = g.Add(y, g.ReduceSum(past[0], keepdims=0))
    loaded = session(g.model(y, *present))
    expected = loaded.run(None, g.feeds)
    for cache, name in zip(expected[1:], past, strict=True):
        if not (has_other_reader and name == past[0]):
            cache[:, :, 7:] = g.feeds[name][:, :, 7:]  # Only a copy clears these.

    binding = loaded.io_binding()
    for name, array in g.feeds.items():
        binding.bind_input(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
    binding.bind_output(y)
    for name, output in zip(past, present, strict=True):
        binding.bind_output(output, "cpu", 0, np.float32, g.feeds[name].shape, g.feeds[name].ctypes.data)
    loaded.run_with_iobinding(binding)
    assert_close([binding.copy_outputs_to_cpu()[0], *(g.feeds[name] for name in past)], expected, tolerance=0)


# The new length, the size of the given cache, and each sequence's total length.
CACHES = {
    "no cache": (5, None, [5, 5]),
    "empty cache": (5, 0, [5, 5]),
    "padded prompt": (5, 0, [5, 3]),
    "next token": (1, 6, [7, 7]),
    "ragged": (1, 6, [7, 4]),
    "next prompt": (3, 4, [7]),
    "roomy cache": (1, 12, [7, 5]),
}
GROUPED_FORMS = {
    "plain": {},
    "packed": {"do_rotary": 1},
    "rotary": {"do_rotary": 1, "rotary_interleaved": 1, "scale": 0.3},
    "half": {"do_rotary": 1},
    "positions": {"do_rotary": 1},
    "window": {"local_window_size": 3, "softcap": 1.5},
    "smooth": {"smooth_softmax": 1},
    "sinks": {},
    "bias": {"softcap": 2.0},
}


@pytest.mark.parametrize("form", GROUPED_FORMS)
@pytest.mark.parametrize("cache", CACHES)
def test_group_query_attention(rng, cache, form):
    length, room, totals = CACHES[cache]
    batch, dtype, g = len(totals), np.float16 if form == "half" else np.float32, Graph()

    def new(*shape):
        return g.free_input(floats(rng, *shape).astype(dtype))

    now = [new(batch, length, 256), None, None] if form == "packed" else [new(batch, length, w) for w in (128, 64, 64)]
    past = [None if room is None else new(batch, 2, room, 32) for _ in range(2)]
    lengths = g.free_input(i32(totals) - 1), g.input(i32(max(totals)))
    tables = angle_tables(rng, 8 if form == "rotary" else 16, dtype)
    extras = [
        *(tables if "do_rotary" in GROUPED_FORMS[form] else [None, None]),
        g.input(rng.integers(9, size=(batch, length))) if form == "positions" else None,
        new(batch, 1, length, max(totals)) if form == "bias" else None,
        floats(rng, 4) if form == "sinks" else None,
    ]
    attributes = {"num_heads": 4, "kv_num_heads": 2, **GROUPED_FORMS[form], **MS}
    y, *present = g.GroupQueryAttention(*now, *past, *lengths, *extras, outputs=3, **attributes)
    # What lies beyond a sequence's end is not specified.
    y = g.Mul(y, (np.arange(length) < i32(totals)[:, None]).astype(dtype)[..., None])
    is_kept = (np.arange(max(*totals, room or 0)) < i32(totals)[:, None]).astype(dtype)[:, None, :, None]
    check(g, y, *(g.Mul(each, is_kept) for each in present), tolerance=TOLERANCES[dtype])


@pytest.mark.parametrize("do_rotary", [0, 1])
@pytest.mark.parametrize("length", [1, 2, 5])
def test_group_query_attention_with_a_shared_cache(rng, length, do_rotary):
    g = Graph()
    inputs = [g.free_input(floats(rng, *shape)) for shape in [(1, length, 64), *[(1, 0, 32)] * 2, *[(1, 1, 5, 32)] * 2]]
    inputs += [g.input(i32([4])), g.input(i32(5)), *angle_tables(rng, 16) * do_rotary]
    check(g, *g.GroupQueryAttention(*inputs, num_heads=2, kv_num_heads=1, do_rotary=do_rotary, outputs=3, **MS))


@pytest.mark.parametrize("stage", [1, 2])
def test_group_query_attention_scores(rng, stage):
    g = Graph()
    inputs = [g.free_input(floats(rng, *shape)) for shape in [(1, 3, 64), *[(1, 3, 32)] * 2, *[(1, 1, 2, 32)] * 2]]
    inputs += [i32([4]), i32(5), None, None, None, floats(rng, 1, 2, 3, 5)]
    check(
        g, *g.GroupQueryAttention(*inputs, num_heads=2, kv_num_heads=1, softcap=2.0, qk_output=stage, outputs=4, **MS)
    )


def mask_of(rng, kind, queries, keys):
    ones_and_zeros = i32(rng.random((2, queries, keys)) < 0.7) | i32(np.arange(keys) == 0)
    return {
        "lengths": i32([keys, keys - 2]),
        "bounds": i32([keys, keys - 1, 0, 1]),
        "keys": ones_and_zeros[:, 0],
        "pairs": ones_and_zeros,
    }.get(kind)


@pytest.mark.parametrize("mask", [None, "lengths", "bounds", "keys", "pairs"])
@pytest.mark.parametrize("form", ["plain", "causal", "past", "empty past", "widths", "bias", "half", "quantized"])
def test_attention(rng, form, mask):
    g, dtype = Graph(), np.float16 if form == "half" else np.float32
    before = {"past": 3, "empty past": 0, "quantized": 2}.get(form)
    past = None if before is None else g.free_input(floats(rng, 2, 2, 2, before, 8))
    mask = mask and g.free_input(mask_of(rng, mask, 5, 5 + (before or 0)))
    attributes = {"num_heads": 2, "unidirectional": int(form in ("causal", "past")), "outputs": 2 if past else 1, **MS}
    if form == "widths":
        attributes |= {"qkv_hidden_sizes": [12, 12, 24], "scale": 0.2, "mask_filter_value": -3.0}
    bias = floats(rng, 48).astype(dtype)
    if form == "quantized":
        x, weights = g.free_input(levels(rng, np.uint8, 2, 5, 16)), weight_levels(rng, np.int8, 16, 48)
        zeros = np.uint8(120), np.zeros(48, np.int8)
        y = g.QAttention(x, weights, bias, f32(0.003), scales(rng, 48), mask, *zeros, past, **attributes)
    else:
        x, weights = g.free_input(floats(rng, 2, 5, 16).astype(dtype)), floats(rng, 16, 48).astype(dtype) / 4
        score_bias = g.input(floats(rng, 1, 2, 5, 5)) if form == "bias" else None
        y = g.Attention(x, weights, bias, mask, past, score_bias, **attributes)
    check(g, *(y if past else [y]), tolerance=TOLERANCES[dtype])


@pytest.mark.parametrize("mask", [None, "lengths", "keys", "pairs"])
@pytest.mark.parametrize("form", ["plain", "cross", "split", "causal", "last", "past", "empty past", "token", "bias"])
def test_multi_head_attention(rng, form, mask):
    g = Graph()
    queries, keys = {"cross": (3, 6), "split": (3, 6), "last": (1, 6), "token": (1, 1)}.get(form, (4, 4))
    before = {"past": 3, "empty past": 0, "token": 5}.get(form)
    shapes = [(2, 2, keys, 8)] * 2 if form == "split" else [(2, keys, 16), (2, keys, 10 if form == "cross" else 16)]
    inputs = [g.free_input(floats(rng, *shape)) for shape in [(2, queries, 16), *shapes]]
    inputs += [
        floats(rng, 32 + shapes[1][-1]) if form in ("cross", "past") else None,
        mask and g.free_input(mask_of(rng, mask, queries, keys + (before or 0))),
        g.free_input(floats(rng, 2, 1, 4, 4)) if form == "bias" else None,
        *(g.free_input(floats(rng, 2, 2, before, 8)) for _ in range(0 if before is None else 2)),
    ]
    outputs = g.MultiHeadAttention(
        *inputs, num_heads=2, unidirectional=int(form in ("causal", "last", "past")), outputs=3, **MS
    )
    if before is None:
        del g.nodes[-1].output[1:], outputs[1:]
    check(g, *outputs)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("positions", [ints(3), ints(4, 0, 2, 7, 7, 19).reshape(2, 3)])
@pytest.mark.parametrize(("shape", "turned"), [((2, 3, 32), 0), ((2, 4, 3, 8), 0), ((2, 3, 32), 4), ((2, 4, 3, 8), 4)])
def test_rotary_embedding(rng, shape, turned, positions, interleaved, dtype):
    g = Graph()
    inputs = g.free_input(floats(rng, *shape).astype(dtype)), g.free_input(positions)
    attributes = {"rotary_embedding_dim": turned, "num_heads": turned, "interleaved": interleaved}
    y = g.RotaryEmbedding(*inputs, *angle_tables(rng, (turned or 8) // 2, dtype), **attributes, **MS)
    check(g, y, tolerance=TOLERANCES[dtype])


def test_rotary_embedding_with_tables_for_a_whole_head(rng):
    """ONNX Runtime allows them, but reads the wrong rows."""
    x, tables = floats(rng, 2, 3, 16), angle_tables(rng, 4)
    narrow, wide = Graph(), Graph()
    attributes = {"rotary_embedding_dim": 4, "num_heads": 2, **MS}
    y = narrow.RotaryEmbedding(x, ints(2), *(table[:, :2] for table in tables), **attributes)
    check(
        wide,
        wide.RotaryEmbedding(wide.input(x), ints(2), *tables, **attributes),
        oracle=by_onnxruntime(narrow.model(y), {}),
    )


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("skip", [(2, 3, 20), (1, 3, 20), (3, 20)])
@pytest.mark.parametrize(("kind", "lists"), [("", 1), ("", 2), ("", 3), ("Simplified", 1), ("Simplified", 2)])
def test_skip_normalization(rng, kind, lists, skip, dtype):
    g = Graph()
    inputs = [g.free_input(floats(rng, *shape).astype(dtype)) for shape in [(2, 3, 20), skip]]
    inputs += list(floats(rng, lists, 20).astype(dtype))
    y, _, _, total = getattr(g, f"Skip{kind}LayerNormalization")(*inputs, epsilon=0.01, outputs=4, **MS)
    g.nodes[-1].output[1:3] = ["", ""]
    check(g, y, total, tolerance=TOLERANCES[dtype])


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("operator", ["LayerNormalization", "SimplifiedLayerNormalization"])
def test_normalization_before_its_standard(rng, operator, dtype):
    g = Graph(opset=11)
    x = g.free_input(floats(rng, 2, 3, 20).astype(dtype) * 300)
    y = getattr(g, operator)(x, floats(rng, 20).astype(dtype), axis=-1, epsilon=1e-6, stash_type=1)
    check(g, y, tolerance=TOLERANCES[dtype])


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize(
    ("operator", "biases"), [("Gelu", 0), ("BiasGelu", 1), ("FastGelu", 0), ("FastGelu", 1), ("QuickGelu", 0)]
)
def test_gelu(rng, operator, biases, dtype):
    g = Graph()
    x = g.free_input(floats(rng, 2, 3, 20).astype(dtype))
    check(g, getattr(g, operator)(x, *floats(rng, biases, 20).astype(dtype), **MS), tolerance=TOLERANCES[dtype])


@pytest.mark.parametrize("form", ["plain", "no segments", "no mask", "positions", "quantized"])
def test_embedding(rng, form):
    g = Graph()
    ids, segments = (g.free_input(i32(rng.integers(count, size=(2, 5)))) for count in (9, 2))
    mask = None if form == "no mask" else g.free_input(i32([[1, 1, 1, 1, 1], [1, 1, 0, 0, 0]]))
    shapes = [(9, 16), (7, 16), (2, 16), (16,), (16,)]
    if form == "quantized":
        tables = [levels(rng, np.uint8, *shape) for shape in shapes]
        parameters = *scales(rng, 5), *levels(rng, np.uint8, 5)
        return check(
            g, *g.QEmbedLayerNormalization(ids, segments, *tables, mask, *parameters, epsilon=0.1, outputs=2, **MS)
        )
    tables = [floats(rng, *shape) for shape in shapes]
    if form == "no segments":
        segments = tables[2] = None
    positions = i32([[2, 3, 4, 6, 0]]) if form == "positions" else None
    check(g, *g.EmbedLayerNormalization(ids, segments, *tables, mask, positions, epsilon=0.1, outputs=3, **MS))


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("form", [4, 8, "INT4", "UINT4", "INT4 along the rows"])
def test_gather_block_quantized(rng, form, dtype, has_zeros):
    axis = int(form != "INT4 along the rows")
    blocks = (20, 3) if axis else (2, 48)
    if isinstance(form, int):
        data, zeros = levels(rng, np.uint8, 20, 6 * form), levels(rng, np.uint8, 20, -(-3 * form // 8))
    else:
        nibble = helper.tensor_dtype_to_np_dtype(getattr(TensorProto, form.split()[0]))
        data, zeros = (np.int8(rng.integers(16, size=shape)).astype(nibble) for shape in [(20, 48), blocks])
    g = Graph()
    inputs = data, g.free_input(ints(0, 19, 7, -2).reshape(2, 2)), scales(rng, *blocks).astype(dtype)
    attributes = {"bits": 8 if form == 8 else 4, "block_size": 16, "quantize_axis": axis}
    y = g.GatherBlockQuantized(*inputs, zeros if has_zeros else None, **attributes, **MS)
    check(g, y, tolerance=TOLERANCES[dtype])


IMAGE = (2, 3, 6, 7)
QLINEAR = [
    ("Add", [IMAGE, (3, 1, 1)], {}),
    ("Mul", [IMAGE, (7,)], {}),
    ("Sigmoid", [IMAGE], {}),
    ("LeakyRelu", [IMAGE], {"alpha": 0.2}),
    ("Softmax", [IMAGE], {"opset": 13, "axis": 1}),
    ("Softmax", [IMAGE], {"opset": 11, "axis": 2}),
    ("Softmax", [IMAGE], {"opset": 11}),
    ("GlobalAveragePool", [IMAGE], {"channels_last": 0}),
    ("GlobalAveragePool", [IMAGE], {"channels_last": 1}),
    ("AveragePool", [IMAGE], {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1], "count_include_pad": 1}),
    ("AveragePool", [IMAGE], {"kernel_shape": [2, 3], "strides": [2, 2], "ceil_mode": 1, "channels_last": 1}),
    ("Concat", [IMAGE, (2, 1, 6, 7)], {"axis": 1}),
    ("Where", [IMAGE, IMAGE], {}),
]


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize(("operator", "shapes", "attributes"), QLINEAR)
def test_qlinear(rng, operator, shapes, attributes, dtype):
    g, middle = Graph(), dtype(np.iinfo(dtype).min + 120)
    inputs = [each for shape in shapes for each in (g.free_input(levels(rng, dtype, *shape)), scales(rng), middle)]
    result = [f32(1 / 256), dtype(np.iinfo(dtype).min)] if operator == "Softmax" else [scales(rng), middle]
    inputs = result + inputs if operator == "Concat" else inputs + result
    condition = [g.input(rng.random(IMAGE) < 0.5)] if operator == "Where" else []
    check(g, getattr(g, f"QLinear{operator}")(*condition, *inputs, **attributes, **MS))


@pytest.mark.parametrize("case", range(16))
def test_qgemm(rng, case):
    flip_a, flip_b, per_column, is_real = (case >> bit & 1 for bit in range(4))
    g, columns = Graph(), [7] * per_column
    a = g.free_input(levels(rng, np.uint8, *[5, 9][:: 1 - 2 * flip_a])), scales(rng), np.uint8(130)
    b = weight_levels(rng, np.int8, *[9, 7][:: 1 - 2 * flip_b]), scales(rng, *columns), np.zeros(columns, np.int8)
    result = [] if is_real else [f32(0.07), np.uint8(100)]
    check(g, g.QGemm(*a, *b, i32(floats(rng, 7) * 999), *result, transA=flip_a, transB=flip_b, alpha=0.5, **MS))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("columns", [(), (7,)])
def test_products_of_bytes_as_floats(rng, columns, dtype):
    g = Graph()
    b, scale, zero = weight_levels(rng, dtype, 9, 7), scales(rng, *columns), weight_levels(rng, dtype, *columns)
    a, bias = g.free_input(levels(rng, np.uint8, 2, 5, 9)), floats(rng, 7)
    static = g.MatMulIntegerToFloat(a, b, f32(0.1), scale, np.uint8(99), zero, bias, **MS)
    check(g, static, g.DynamicQuantizeMatMul(g.free_input(floats(rng, 2, 5, 9)), b, scale, zero, bias, **MS))


@pytest.mark.parametrize("columns", [(), (24,)])
@pytest.mark.parametrize(("direction", "sides"), [("forward", 1), ("bidirectional", 2)])
def test_dynamic_quantize_lstm(rng, direction, sides, columns):
    """We do not round the activations to bytes, so the tolerance is ONNX Runtime's rounding."""
    g = Graph()
    weights = [weight_levels(rng, np.int8, sides, depth, 24) for depth in (5, 6)]
    parameters = [scales(rng, sides, *columns) / 4, np.zeros((sides, *columns), np.int8)] * 2
    inputs = g.free_input(floats(rng, 4, 2, 5)), *weights, floats(rng, sides, 48), None, None, None, None, *parameters
    check(g, *g.DynamicQuantizeLSTM(*inputs, hidden_size=6, direction=direction, outputs=3, **MS), tolerance=0.02)


@pytest.mark.parametrize("case", range(16))
def test_fused_matmul(rng, case):
    g = Graph()
    flags = {name: case >> bit & 1 for bit, name in enumerate(["transA", "transB", "transBatchA", "transBatchB"])}
    check(g, g.FusedMatMul(*(g.free_input(floats(rng, 3, 3, 3, 3)) for _ in range(2)), alpha=0.5, **flags, **MS))


@pytest.mark.parametrize(("name", "values"), [("LeakyRelu", [0.2]), ("Clip", [0.0, 2.0]), ("HardSigmoid", [0.1, 0.4])])
def test_fused_conv(rng, name, values):
    g = Graph()
    inputs = g.free_input(floats(rng, *IMAGE)), floats(rng, 3, 3, 3, 3), floats(rng, 3), g.input(floats(rng, *IMAGE))
    check(g, g.FusedConv(*inputs, pads=[1] * 4, activation=name, activation_params=values, **MS))


def zeros(*shape):
    return np.zeros(shape, np.float32)


def grouped(last, total, past=4):
    inputs = [zeros(1, 1, 32), zeros(1, 1, 16), zeros(1, 1, 16), *zeros(2, 1, 1, past, 16), i32([last]), i32(total)]
    return "GroupQueryAttention", inputs, {"num_heads": 2, "kv_num_heads": 1}


NBITS = {"K": 16, "N": 2, "block_size": 16}
BYTES = np.zeros((2, 1, 8), np.uint8)
MALFORMED = [
    ("GroupQueryAttention", [*grouped(4, 5)[1][:5], None, i32(5)], grouped(4, 5)[2]),
    grouped(-2, 5),
    grouped(9, 5),
    grouped(4, 0),
    grouped(4, -1),
    grouped(8, 9),
    ("GroupQueryAttention", [zeros(1, 1, 32)], {"num_heads": 2, "kv_num_heads": 1}),
    ("GroupQueryAttention", grouped(4, 5)[1], {"num_heads": 2, "kv_num_heads": 1, "do_rotary": 1}),
    ("GroupQueryAttention", grouped(4, 5)[1], {"num_heads": 3, "kv_num_heads": 2}),
    ("MultiHeadAttention", [zeros(1, 2, 8)] * 3, {"num_heads": 3}),
    ("MultiHeadAttention", [zeros(1, 2, 8)] * 3, {"num_heads": 0}),
    ("MultiHeadAttention", [zeros(1, 2, 8)], {"num_heads": 2}),
    ("MultiHeadAttention", [None, zeros(1, 2, 8), zeros(1, 2, 8)], {"num_heads": 2}),
    ("MultiHeadAttention", [*zeros(3, 2, 2, 8), None, i32([1, 1, 1])], {"num_heads": 2}),
    ("Attention", [zeros(1, 2, 8), zeros(8, 23)], {"num_heads": 2}),
    ("Attention", [zeros(1, 2, 8), zeros(8, 24), zeros(24), i32([[1, 1, 1]])], {"num_heads": 2}),
    ("RotaryEmbedding", [zeros(1, 2, 8), ints(3), *zeros(2, 4, 4)], {}),
    ("RotaryEmbedding", [zeros(1, 2, 8), ints(-1), *zeros(2, 4, 4)], {}),
    ("RotaryEmbedding", [zeros(1, 2, 8), ints(0), *zeros(2, 4, 0)], {}),
    ("RotaryEmbedding", [zeros(1, 1, 2, 8), ints(0), *zeros(2, 4, 5)], {}),
    ("MatMulNBits", [zeros(1, 17), BYTES, zeros(2)], NBITS),
    ("MatMulNBits", [zeros(1, 16), BYTES, zeros(1)], NBITS),
    ("MatMulNBits", [zeros(1, 16), BYTES, zeros(2), None, i32([1] * 16)], NBITS),
    ("GatherBlockQuantized", [BYTES[:, 0], ints(2), zeros(2, 1)], {"block_size": 16}),
    ("GatherBlockQuantized", [np.tile(BYTES[:, 0], 2), ints(1), zeros(2, 1)], {"block_size": 16}),
    ("EmbedLayerNormalization", [i32([[3]]), None, zeros(3, 4), zeros(3, 4), None, zeros(4), zeros(4)], {}),
    ("EmbedLayerNormalization", [i32([[-1]]), None, zeros(3, 4), zeros(3, 4), None, zeros(4), zeros(4)], {}),
    ("EmbedLayerNormalization", [i32([[0]])], {}),
    ("SkipLayerNormalization", [zeros(1, 2, 4), zeros(1, 2, 4), zeros(5)], {}),
    ("QLinearAdd", [BYTES, f32(1)], {}),
    ("QGemm", [BYTES[0], f32(1), np.uint8(0), BYTES[0], f32(1), np.uint8(0)], {}),
    ("DynamicQuantizeLSTM", [zeros(1, 1, 8), BYTES, BYTES], {"hidden_size": 2}),
]


@pytest.mark.parametrize(("operator", "inputs", "attributes"), MALFORMED)
def test_malformed_nodes_are_named(operator, inputs, attributes):
    g = Graph()
    y = getattr(g, operator)(*(x if x is None else g.free_input(x) for x in inputs), name="culprit", **attributes, **MS)
    with pytest.raises(ortolan.Error, match="culprit"):
        session(g.model(y)).run(None, g.feeds)
