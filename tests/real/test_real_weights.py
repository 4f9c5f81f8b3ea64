"""Published models agree with ONNX Runtime, with rewrites and without. `make test-real` prepares and runs this."""

from pathlib import Path

import numpy as np
import onnxruntime
from sklearn.datasets import load_sample_images

import ortolan

MODELS = Path(__file__).parents[2] / "build/real"


def load(engine, name, level):
    options = engine.SessionOptions()
    options.graph_optimization_level = getattr(engine.GraphOptimizationLevel, level)
    return engine.InferenceSession(MODELS / f"{name}.onnx", options, providers=["CPUExecutionProvider"])


def worst_row_error(result, truth):
    assert (result.dtype, result.shape) == (truth.dtype, truth.shape)
    distance = np.linalg.norm(np.atleast_1d(np.float64(result) - truth), axis=-1)
    return np.max(distance / np.maximum(np.linalg.norm(np.atleast_1d(np.float64(truth)), axis=-1), 1e-30), initial=0)


def assert_agrees(name, feeds, tolerance=1e-4):
    oracle = load(onnxruntime, name, "ORT_DISABLE_ALL")
    expected = [oracle.run(None, feed) for feed in feeds]
    for level in ["ORT_ENABLE_ALL", "ORT_DISABLE_ALL"]:
        session = load(ortolan, name, level)
        pairs = [
            pair
            for feed, truths in zip(feeds, expected, strict=True)
            for pair in zip(session.run(None, feed), truths, strict=True)
        ]
        worst = max(worst_row_error(*pair) for pair in pairs)
        print(f"{name}, {level}: worst relative error {worst:.1e}")
        assert worst <= tolerance


def photographs():
    """Two of them, as float32[2, 3, 427, 640] from 0 to 1."""
    return np.float32(load_sample_images().images).transpose(0, 3, 1, 2) / 255


def token_feeds():
    rng = np.random.default_rng(0)
    for batch, length in [(1, 1), (1, 9), (3, 37), (8, 52), (1, 9), (2, 512), (32, 16)]:
        mask = np.arange(length) < rng.integers(1, length + 1, (batch, 1))
        ids = rng.integers(1000, 30000, (batch, length))
        yield {"input_ids": ids, "attention_mask": np.int64(mask), "token_type_ids": np.zeros_like(ids)}


def test_resnet18():
    images = (photographs() - np.float32(0.45)) / np.float32(0.225)
    assert_agrees("resnet18", [{"images": images[:1, :, 100:324, 200:424]}, {"images": images}])


def test_minilm_at_changing_sizes():
    assert_agrees("minilm", list(token_feeds()))
