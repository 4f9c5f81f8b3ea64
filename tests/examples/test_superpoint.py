import re

import numpy as np
import onnxruntime
import pytest
from scipy import ndimage
from scipy.special import softmax
from small_models import model_from


def superpoint(*, with_softmax=False, size="height, width"):
    """A narrow SuperPoint with random weights, which still describes equal places equally."""
    graph = f"""superpoint (float[1, 1, {size}] image) => (float[1, 65, ?, ?] semi, float[1, 256, ?, ?] desc) {{
        centred = Sub(image, grey)
        first = Conv<pads = [1, 1, 1, 1]>(centred, first_weights)
        active = Relu(first)
        half = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(active)
        second = Conv<pads = [1, 1, 1, 1]>(half, second_weights)
        cells = MaxPool<kernel_shape = [4, 4], strides = [4, 4]>(second)
        logits = Conv(cells, point_weights)
        semi = {"Softmax<axis = 1>" if with_softmax else "Identity"}(logits)
        desc = Conv<pads = [1, 1, 1, 1]>(cells, descriptor_weights)
    }}"""
    random = np.random.default_rng(0)
    return model_from(
        graph,
        grey=0.5,
        first_weights=random.normal(0, 1, (8, 1, 3, 3)),
        second_weights=random.normal(0, 0.2, (16, 8, 3, 3)),
        point_weights=random.normal(0, 0.3, (65, 16, 1, 1)),
        descriptor_weights=random.normal(0, 1, (256, 16, 3, 3)),
    )


def features_by_onnxruntime(picture):
    """The score and the descriptor of each point, by (x, y)."""
    pixels = np.asarray(picture, np.float32) / 255
    height, width = pixels.shape
    pixels = np.pad(pixels, [(0, -height % 8), (0, -width % 8)], "edge")
    session = onnxruntime.InferenceSession(superpoint().SerializeToString())
    (logits,), (descriptors,) = session.run(None, {"image": pixels[None, None]})

    cells = softmax(logits, axis=0)[:64].reshape(8, 8, *logits.shape[1:])
    scores = cells.transpose(2, 0, 3, 1).reshape(pixels.shape)[:height, :width]
    peaks = np.argwhere((scores == ndimage.maximum_filter(scores, 9)) & (scores > 0.015))
    peaks = peaks[((peaks >= 4) & (peaks < [height - 4, width - 4])).all(axis=1)]
    peaks = peaks[np.argsort(-scores[tuple(peaks.T)])[:1000]]

    places = (peaks.T + 0.5) / 8 - 0.5
    vectors = np.stack([ndimage.map_coordinates(plane, places, order=1, mode="nearest") for plane in descriptors], 1)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return {(x, y): (scores[y, x], vector) for (y, x), vector in zip(peaks.tolist(), vectors, strict=True)}


def numbers_in(printed):
    return [[float(number) for number in re.findall(r"[\d.]+", line)] for line in printed.splitlines()]


@pytest.mark.parametrize("with_softmax", [False, True])
@pytest.mark.parametrize("size", [(640, 424), (333, 211), (57, 190), (21, 19)])
def test_finds_the_same_points_as_numpy(program, saved, photograph, size, with_softmax):
    picture = photograph.convert("L").resize(size)
    printed = program("superpoint", saved(superpoint(with_softmax=with_softmax)), saved(picture))
    found = {(x, y): score for score, x, y in numbers_in(printed)}

    expected = {point: score for point, (score, _) in features_by_onnxruntime(picture).items()}
    # Rounding may settle a near tie the other way.
    assert len(found.keys() ^ expected.keys()) < 0.01 * len(expected)
    for point in found.keys() & expected.keys():
        assert found[point] == pytest.approx(expected[point], abs=1e-4)
    assert list(found.values()) == sorted(found.values(), reverse=True)


def test_matches_a_part_of_a_picture_to_the_whole(program, saved, photograph):
    whole = photograph.convert("L").crop((50, 150, 383, 400))
    part = whole.crop((40, 24, 301, 219))
    matches = numbers_in(program("superpoint", saved(superpoint()), saved(part), saved(whole)))

    in_part, in_whole = features_by_onnxruntime(part), features_by_onnxruntime(whole)
    right = {(x, y) for _, x, y, to_x, to_y in matches if (to_x - x, to_y - y) == (40, 24)}
    assert len(right) > 0.95 * len(matches)
    # Nearer to the cut, the network sees other surroundings.
    inner = {(x, y) for x, y in in_part if 24 < x < part.width - 24 and 24 < y < part.height - 24}
    in_both = {(x, y) for x, y in inner if (x + 40, y + 24) in in_whole}
    assert len(in_both & right) > 0.99 * len(in_both) > 200
    for similarity, x, y, to_x, to_y in matches:
        assert similarity == pytest.approx(in_part[x, y][1] @ in_whole[to_x, to_y][1], abs=1e-4)


def test_a_picture_smaller_than_a_cell_has_no_points(program, saved, photograph):
    model, speck = saved(superpoint()), saved(photograph.resize((3, 5)))
    assert program("superpoint", model, speck) == ""
    assert program("superpoint", model, saved(photograph), speck) == ""


def test_says_how_to_export_for_any_size(program, saved, photograph):
    error = program("superpoint", saved(superpoint(size="240, 320")), saved(photograph), status=1)
    assert "dynamic height and width" in error
