"""The methods that large float32 networks get: layers run in bands, paired products, and bfloat16."""

from pathlib import Path

import numpy as np
import pytest
from graphs import Graph, assert_close, by_onnxruntime, f32, floats, session
from onnx import helper

import ortolan

HAS_BFLOAT16 = "avx512_bf16" in Path("/proc/cpuinfo").read_text()


def random_layer(g, rng, x, channels):
    """Returns the layer and its channels."""
    kind = rng.choice(["pointwise", "square", "strided", "depthwise", "pool", "dilated"])
    if kind == "pool":
        size = int(rng.integers(2, 4))
        return g.MaxPool(x, kernel_shape=[size, size], strides=[2, 2], ceil_mode=int(rng.integers(2))), channels
    outputs = channels if kind == "depthwise" else int(rng.choice([16, 24, 64]))
    groups = channels if kind == "depthwise" else 1
    size = 1 if kind == "pointwise" else 3
    weights = floats(rng, outputs, channels // groups, size, size) / f32(size * np.sqrt(channels // groups))
    attributes = {"strided": {"strides": [2, 1]}, "dilated": {"dilations": [2, 1]}}.get(kind, {})
    pads = [int(pad) for pad in rng.integers(0, size // 2 + 1, 4)]
    return g.Relu(g.Conv(x, weights, floats(rng, outputs), group=groups, pads=pads, **attributes)), outputs


@pytest.mark.parametrize("seed", range(24))
def test_layers_give_the_same_bits_in_bands_as_whole(seed):
    rng = np.random.default_rng(seed)
    g = Graph()
    y, channels = g.input(floats(rng, 1 + seed % 2, 3, rng.integers(200, 260), rng.integers(90, 130))), 3
    for _ in range(rng.integers(2, 5)):
        y, channels = random_layer(g, rng, y, channels)
    model = g.model(y)
    (whole,) = session(model, threads=200).run(None, g.feeds)  # So many threads have too few rows each for bands.
    assert_close([whole], by_onnxruntime(model, g.feeds))
    for threads in (1, 2, 3):
        np.testing.assert_array_equal(session(model, threads=threads).run(None, g.feeds)[0], whole)


def test_bands_keep_their_input_and_residual_alive(rng, steps_of):
    g = Graph()
    x = g.Relu(g.Conv(g.input(floats(rng, 1, 16, 200, 100)), floats(rng, 16, 16, 1, 1)))
    y = g.Relu(g.Conv(x, floats(rng, 96, 16, 1, 1)))
    y = g.Relu(g.Conv(y, floats(rng, 96, 1, 3, 3), group=96, pads=[1] * 4))
    y = g.Add(g.Conv(y, floats(rng, 16, 96, 1, 1)), x)
    assert_close(session(g.model(y)).run(None, g.feeds), by_onnxruntime(g.model(y), g.feeds))
    assert [step for step in steps_of(g, y) if "banded" in step]


def in_a_branch(g, build):
    """What `build(graph)` gives, as both branches of an If."""
    inner = Graph()
    inner.nodes, inner.constants = [None] * 100, [None] * 100  # Keeps its names apart from those outside.
    output = helper.make_empty_tensor_value_info(build(inner))
    branch = helper.make_graph(inner.nodes[100:], "branch", [], [output], inner.constants[100:])
    return g.If(g.input(np.array(True)), then_branch=branch, else_branch=branch)


@pytest.mark.parametrize("use", ["floor", "root", "floor inside", "product inside", "simple weights"])
def test_a_product_stays_exact_where_that_can_matter(rng, use):
    g = Graph()
    x = rng.integers(1, 4, (40, 128)).astype(np.float32)
    weights = rng.integers(1, 9, (128, 96)) * rng.choice([-1, 1], (128, 96))
    weights = np.float32(weights / (4 if use == "simple weights" else 1024))
    given = g.input(x)
    y = in_a_branch(g, lambda g: g.MatMul(given, weights)) if use == "product inside" else g.MatMul(given, weights)
    scaled = g.Mul(y, f32(1024))
    uses = {
        "root": lambda: g.Pow(scaled, f32(0.5)),
        "floor inside": lambda: in_a_branch(g, lambda g: g.Floor(scaled)),
        "simple weights": lambda: scaled,
    }
    model = g.model(y, uses.get(use, lambda: g.Floor(scaled))())
    np.testing.assert_array_equal(session(model).run(None, g.feeds)[0], x @ weights)


def error_at(precision, rng):
    g = Graph()
    x, weights = floats(rng, 30, 200), floats(rng, 200, 70)
    options = ortolan.SessionOptions()
    if precision:
        options.add_session_config_entry("ortolan.precision", precision)
    model = g.model(g.MatMul(g.input(x), weights)).SerializeToString()
    (result,) = ortolan.InferenceSession(model, options).run(None, g.feeds)
    truth = np.float64(x) @ weights
    return np.linalg.norm(result - truth) / np.linalg.norm(truth)


@pytest.mark.skipif(not HAS_BFLOAT16, reason="the processor has no bfloat16")
def test_bfloat16_is_an_option_or_an_environment_variable(rng, monkeypatch):
    monkeypatch.delenv("ORTOLAN_PRECISION", raising=False)
    assert error_at(None, rng) < 1e-6
    assert 1e-3 < error_at("bfloat16", rng) < 4e-3
    monkeypatch.setenv("ORTOLAN_PRECISION", "bfloat16")
    assert 1e-3 < error_at(None, rng) < 4e-3
    assert error_at("float32", rng) < 1e-6


def test_an_unknown_precision_is_refused(rng, monkeypatch):
    with pytest.raises(ortolan.Error, match="'half', but must be float32 or bfloat16"):
        error_at("half", rng)
    monkeypatch.setenv("ORTOLAN_PRECISION", "bf16")
    with pytest.raises(ortolan.Error, match=r"ORTOLAN_PRECISION.*'bf16'"):
        error_at(None, rng)
