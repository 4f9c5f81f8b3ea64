import numpy as np
import onnxruntime
import pytest
from PIL import Image
from scipy.special import softmax
from small_models import model_from

MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def scores_by_onnxruntime(model, picture, dtype=np.float32):
    """With torchvision's recipe: the shorter side to 256, then the middle 224."""
    scale = 256 / min(picture.size)
    picture = picture.resize([round(side * scale) for side in picture.size], Image.Resampling.BILINEAR)
    left, top = (picture.width - 224) // 2, (picture.height - 224) // 2
    pixels = (np.asarray(picture)[top : top + 224, left : left + 224] / 255 - MEAN) / DEVIATION
    session = onnxruntime.InferenceSession(model)
    feed = {session.get_inputs()[0].name: pixels.transpose(2, 0, 1)[None].astype(dtype)}
    return session.run(None, feed)[0].ravel()


def ranking_in(printed):
    probabilities, labels = zip(*(line.split(" ", 1) for line in printed.splitlines()), strict=True)
    return list(labels), np.array(probabilities, float)


@pytest.fixture
def classifier(saved):
    """Gives logits from the mean colours of 4 by 4 areas, so it notices a wrong crop, order or scale."""
    graph = """classifier (float[batch, 3, height, width] images) => (float[batch, 10] logits) {
        areas = AveragePool<kernel_shape = [56, 56], strides = [56, 56]>(images)
        flat = Flatten(areas)
        logits = MatMul(flat, weights)
    }"""
    return saved(model_from(graph, weights=np.random.default_rng(0).normal(0, 0.1, (48, 10))))


@pytest.mark.parametrize("size", [(640, 427), (300, 900), (150, 100)])
def test_names_the_five_likeliest_classes(program, classifier, photograph, saved, tmp_path, size):
    picture = photograph.resize(size)
    (tmp_path / "labels.txt").write_text("".join(f"class {index}\n" for index in range(10)))
    labels, probabilities = ranking_in(program("classify", classifier, saved(picture), tmp_path / "labels.txt"))

    expected = softmax(scores_by_onnxruntime(classifier, picture))
    best = np.argsort(-expected)[:5]
    assert labels == [f"class {index}" for index in best]
    np.testing.assert_allclose(probabilities, expected[best], rtol=0.05)


def test_a_half_precision_model_that_has_its_own_softmax(program, test_data, photograph, saved):
    model = test_data / "models/squeezenet_fp16.onnx"
    picture = photograph.crop((200, 100, 456, 356))  # At this size neither side resamples.
    labels, probabilities = ranking_in(program("classify", model, saved(picture)))

    expected = scores_by_onnxruntime(model, picture, np.float16)
    np.testing.assert_allclose(probabilities, expected[list(map(int, labels))], atol=0.005)
    np.testing.assert_allclose(probabilities, np.sort(expected)[::-1][:5], atol=0.005)


def test_refuses_labels_of_another_model(program, classifier, demo, tmp_path):
    (tmp_path / "labels.txt").write_text("cat\ndog\n")
    error = program("classify", classifier, demo / "seven.png", tmp_path / "labels.txt", status=1)
    assert "a line for each of 10 classes" in error
