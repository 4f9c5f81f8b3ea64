"""Published models agree with ONNX Runtime, with rewrites and without. `make test-real` prepares and runs this."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

import ortolan

MODELS = Path(__file__).parents[2] / "build/real"
LEVELS = ["ORT_ENABLE_ALL", "ORT_DISABLE_ALL"]


def load(engine, name, level):
    options = engine.SessionOptions()
    options.graph_optimization_level = getattr(engine.GraphOptimizationLevel, level)
    return engine.InferenceSession(MODELS / f"{name}.onnx", options, providers=["CPUExecutionProvider"])


def worst_row_error(result, truth):
    assert (result.dtype, result.shape) == (truth.dtype, truth.shape)
    distance = np.linalg.norm(np.atleast_1d(np.float64(result) - truth), axis=-1)
    return np.max(distance / np.maximum(np.linalg.norm(np.atleast_1d(np.float64(truth)), axis=-1), 1e-30), initial=0)


def overall_error(result, truth):
    assert result.shape == truth.shape
    return worst_row_error(result.ravel(), truth.ravel())


def assert_agrees(name, feeds, tolerance=1e-4, error=worst_row_error):
    """Returns what ONNX Runtime gave."""
    oracle = load(onnxruntime, name, "ORT_DISABLE_ALL")
    expected = [oracle.run(None, feed) for feed in feeds]
    for level in LEVELS:
        session = load(ortolan, name, level)
        pairs = [
            pair
            for feed, truths in zip(feeds, expected, strict=True)
            for pair in zip(session.run(None, feed), truths, strict=True)
        ]
        worst = max(error(*pair) for pair in pairs)
        print(f"{name}, {level}: worst relative error {worst:.1e}")
        assert worst <= tolerance
    return expected


def photographs():
    """Two of them, as float32[2, 3, 427, 640] from 0 to 1."""
    return np.float32(load_sample_images().images).transpose(0, 3, 1, 2) / 255


def token_feeds():
    rng = np.random.default_rng(0)
    for batch, length in [(1, 1), (1, 9), (3, 37), (8, 52), (1, 9), (2, 512), (32, 16)]:
        mask = np.arange(length) < rng.integers(1, length + 1, (batch, 1))
        ids = rng.integers(1000, 30000, (batch, length))
        yield {"input_ids": ids, "attention_mask": np.int64(mask), "token_type_ids": np.zeros_like(ids)}


def normalised_photographs():
    return (photographs() - np.float32(0.45)) / np.float32(0.225)


def decode(name, first, following, steps=6):
    """The feeds of a greedy decoding, each made by `following` from ONNX Runtime's answer to the one before."""
    oracle = load(onnxruntime, name, "ORT_DISABLE_ALL")
    feeds = [first]
    for _ in range(steps):
        logits, *cache = oracle.run(None, feeds[-1])
        past = {f"past.{k}": tensor for k, tensor in enumerate(cache)}
        feeds.append(feeds[-1] | past | {"tokens": logits[:, -1:].argmax(-1)} | following(cache[0].shape[2]))
    return feeds


@pytest.mark.parametrize("name", ["resnet18", "resnet18_dynamo"])
def test_resnet18(name):
    images = normalised_photographs()
    assert_agrees(name, [{"images": images[:1, :, 100:324, 200:424]}, {"images": images}])


@pytest.mark.parametrize("name", ["minilm", "minilm_dynamo", "minilm_q4"])
def test_minilm_at_changing_sizes(name):
    assert_agrees(name, list(token_feeds()))


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", ["minilm_quantized", "minilm_fp16"])
def test_minilm_with_coarse_activations(name, level):
    """One flipped rounding grows through the layers. So, as in the race, each engine is held to the float32 model."""
    sessions = [load(onnxruntime, "minilm", level), load(onnxruntime, name, level), load(ortolan, name, level)]
    for feed in token_feeds():
        exact, theirs, ours = (session.run(None, feed)[0] for session in sessions)
        assert overall_error(ours, exact) <= 1.5 * overall_error(theirs, exact)


def test_detr():
    images = normalised_photographs()
    assert_agrees("detr", [{"images": images[:1]}, {"images": images[1:, :, :320, 100:500]}], tolerance=1e-3)


@pytest.mark.parametrize("name", ["ssdlite", "faster_rcnn", "mask_rcnn"])
def test_detector(name):
    photograph = np.float32(Image.fromarray(load_sample_images().images[0]).resize((512, 512))).transpose(2, 0, 1) / 255
    feeds = [{"image": photograph}, {"image": np.full_like(photograph, 0.45)}]
    found, none = assert_agrees(name, feeds, tolerance=1e-3, error=overall_error)
    assert len(found[0]) > 0
    assert len(none[0]) == 0


def test_gpt2_with_its_cache():
    prompt = {"tokens": [[464, 3139, 286, 4881, 318]], "mask": np.ones((1, 5), np.int64), "positions": [np.arange(5)]}
    empty = {f"past.{k}": np.zeros((1, 12, 0, 64), np.float32) for k in range(24)}
    feeds = decode("gpt2", prompt | empty, lambda old: {"mask": np.ones((1, old + 1), np.int64), "positions": [[old]]})
    assert_agrees("gpt2", feeds)


def test_whisper():
    features = np.random.default_rng(0).uniform(-1, 1, (1, 80, 3000)).astype(np.float32)
    [[encoded]] = assert_agrees("whisper_encoder", [{"features": features}], tolerance=1e-3)
    first = {"tokens": [[50258, 50259, 50359, 50363]], "encoded": encoded, "use_cache": np.array([False])}
    empty = {f"past.{k}": np.zeros((1, 6, 0, 64), np.float32) for k in range(16)}
    assert_agrees(
        "whisper_decoder", decode("whisper_decoder", first | empty, lambda _: {"use_cache": np.array([True])})
    )


def test_piper_without_noise():
    rng = np.random.default_rng(0)
    scales = np.float32([0, 1, 0])
    feeds = [{"input": rng.integers(1, 130, (1, n)), "input_lengths": [n], "scales": scales} for n in (11, 60)]
    assert_agrees("piper", feeds, tolerance=1e-3)


def kokoro_feeds():
    rng = np.random.default_rng(0)
    style = rng.normal(0, 0.15, (1, 256)).astype(np.float32)
    return [{"input_ids": rng.integers(16, 130, (1, n)), "style": style, "speed": np.float32([1])} for n in (8, 30)]


def test_kokoro_on_both_sides_of_its_spectrum():
    """It takes the phase of bins whose imaginary part is rounding noise, so no two engines give the same waveform.

    The spectrum is of sines of phases up to 1e5, which float32 holds only to 1e-2.
    """
    feeds = kokoro_feeds()
    spectra = assert_agrees("kokoro_to_spectrum", feeds, tolerance=1e-2, error=overall_error)
    feeds = [feed | {"spectrum": spectrum} for feed, [spectrum] in zip(feeds, spectra, strict=True)]
    assert_agrees("kokoro_from_spectrum", feeds, tolerance=1e-3)


@pytest.mark.parametrize("level", LEVELS)
def test_kokoro_as_a_whole_differs_only_through_its_spectrum(level):
    whole, first_part = (load(ortolan, name, level) for name in ["kokoro", "kokoro_to_spectrum"])
    oracle = load(onnxruntime, "kokoro_from_spectrum", "ORT_DISABLE_ALL")
    for feed in kokoro_feeds():
        [expected] = oracle.run(None, feed | {"spectrum": first_part.run(None, feed)[0]})
        assert overall_error(whole.run(None, feed)[0], expected) <= 1e-3
