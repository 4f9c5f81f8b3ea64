"""Real exported models and known hard cases, from the folder that ORTOLAN_TEST_DATA names."""

import json
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from graphs import assert_close, by_onnxruntime, read_case, session
from manifest import make_feeds

DATA = Path(os.environ["ORTOLAN_TEST_DATA"]) if "ORTOLAN_TEST_DATA" in os.environ else None
MODELS = json.loads((DATA / "models/manifest.json").read_text()) if DATA else []
CASES = sorted(file.parent for file in DATA.glob("cases/*/model.onnx")) if DATA else []


def tolerance_for(path):
    """Where a model rounds its values coarsely, the last bit of a sum can move one by a whole step."""
    graph = onnx.load(path).graph
    is_quantised = any("Quantize" in node.op_type for node in graph.node)
    has_halves = any(tensor.data_type == onnx.TensorProto.FLOAT16 for tensor in graph.initializer)
    return 1e-2 if is_quantised or has_halves else 1e-4


@pytest.mark.parametrize("entry", MODELS, ids=lambda entry: entry["file"])
def test_model_agrees_with_onnxruntime(entry, rng):
    path = DATA / "models" / entry["file"]
    feeds = make_feeds(rng, entry)
    expected = by_onnxruntime(path, feeds)
    for rewrite in [True, False]:
        assert_close(session(path, rewrite).run(None, feeds), expected, tolerance_for(path))


@pytest.mark.parametrize("rewrite", [True, False])
@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_hard_case(folder, rewrite):
    feeds, expected = read_case(folder)
    for result, truth in zip(session(folder / "model.onnx", rewrite).run(None, feeds), expected, strict=True):
        assert (result.dtype, result.shape) == (truth.dtype, truth.shape)
        np.testing.assert_allclose(np.float64(result), np.float64(truth), rtol=1e-3, atol=1e-7)
