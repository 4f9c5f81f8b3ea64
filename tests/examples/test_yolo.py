"""The model here has YOLOv8's interface and finds shapes of pure colours, so the right answers are what was drawn."""

import re

import numpy as np
import pytest
from PIL import Image, ImageDraw
from small_models import model_from

NAMES = ["red", "green", "robin's egg blue"]
COLOURS = [(255, 0, 0), (0, 255, 0), (0, 0, 255)]

# Three classes in each half of the input give six boxes. Each comes as 16 anchors, which are a little smaller and less
# sure than the one before. A prototype is positive wherever its colour is.
BODY = """
    lit = Greater(images, threshold)
    colours = Cast<to = 1>(lit)
    twice = Concat<axis = 1>(colours, colours)
    shapes = Mul(twice, halves)
    found = ReduceMax<axes = [2, 3], keepdims = 0>(shapes)

    columns = ReduceMax<axes = [2], keepdims = 0>(shapes)
    rows = ReduceMax<axes = [3], keepdims = 0>(shapes)
    column_places = Mul(columns, xs)
    row_places = Mul(rows, ys)
    width = ReduceSum<keepdims = 0>(columns, last)
    height = ReduceSum<keepdims = 0>(rows, last)
    x_sum = ReduceSum<keepdims = 0>(column_places, last)
    y_sum = ReduceSum<keepdims = 0>(row_places, last)
    x_count = Max(width, one)
    y_count = Max(height, one)
    x = Div(x_sum, x_count)
    y = Div(y_sum, y_count)

    scores = Mul(found, class_of_box)
    table = Concat<axis = 0>(x, y, width, height, scores{mask_weights})
    anchors = Tile(table, repeats)
    output0 = Mul(anchors, factors)
    coarse = AveragePool<kernel_shape = [4, 4], strides = [4, 4]>(colours)
    output1 = Sub(coarse, threshold)
"""


def colour_finder(*, masks, size=(640, 640), dynamic=False, names=NAMES):
    width, height = size
    in_first_half = np.arange(width) < width / 2
    class_of_box = np.tile(np.eye(3), 2)
    shrinking, doubt = 1 - 0.005 * np.arange(16), 0.9 - 0.05 * np.arange(16)
    factors = np.ones((10 if masks else 7, 16))
    factors[2:4], factors[4:7] = shrinking, doubt

    shape = "[batch, 3, height_in, width_in]" if dynamic else f"[1, 3, {height}, {width}]"
    outputs = "float[1, 10, 96] output0, float[1, 3, ?, ?] output1" if masks else "float[1, 7, 96] output0"
    body = BODY.format(mask_weights=", class_of_box" if masks else "")
    return model_from(
        f"finder (float{shape} images) => ({outputs}) {{ {body} }}",
        {"names": str(dict(enumerate(names)))} if names else {},
        threshold=0.5,
        one=1.0,
        last=[2],
        repeats=[1, 16],
        xs=np.arange(width) + 0.5,
        ys=np.arange(height) + 0.5,
        halves=np.repeat([in_first_half, ~in_first_half], 3, axis=0)[:, None],
        class_of_box=class_of_box,
        # The best anchor comes last, so that the example has to sort.
        factors=np.repeat(factors[:, ::-1], 6, axis=1)[None],
    )


def scene(size):
    """A picture, and the class and the mask of each thing in it."""
    things = [
        (0, (0.05, 0.10, 0.45, 0.60)),
        (2, (0.07, 0.13, 0.43, 0.57)),  # Leaves a red ring: boxes of two classes that overlap by 80%.
        (0, (0.60, 0.05, 0.80, 0.35)),  # A second of one class, which shares the prototype of the first.
        (1, (0.55, 0.55, 1.00, 1.00)),
    ]
    picture, owners = Image.new("RGB", size), Image.new("L", size)
    for number, (kind, corners) in enumerate(things, 1):
        box = np.multiply(corners, size * 2).tolist()
        ImageDraw.Draw(picture).ellipse(box, COLOURS[kind])
        ImageDraw.Draw(owners).ellipse(box, number)
    return picture, [(kind, np.asarray(owners) == number) for number, (kind, _) in enumerate(things, 1)]


def objects_in(printed):
    pattern = r"(\S+) (.+) from \[(.+), (.+)\] to \[(.+), (.+)\](?:, with a mask of (\d+) pixels)?"
    matches = [re.fullmatch(pattern, line).groups() for line in printed.splitlines()]
    objects = [(name, list(map(float, box)), float(score), area) for score, name, *box, area in matches]
    return sorted(objects, key=lambda found: found[1][0])


@pytest.mark.parametrize("size", [(1280, 720), (487, 811), (400, 400)])
@pytest.mark.parametrize(
    "form",
    [{"masks": False}, {"masks": True}, {"masks": True, "size": (640, 480)}, {"masks": True, "dynamic": True}],
    ids=["detect", "segment", "oblong", "dynamic"],
)
def test_finds_each_thing_once_where_it_was_drawn(program, saved, size, form):
    picture, things = scene(size)
    objects = objects_in(program("yolo", saved(colour_finder(**form)), saved(picture)))

    input_pixel = np.divide(size, form.get("size", 640)).max()
    things.sort(key=lambda thing: thing[1].any(axis=0).argmax())
    for (name, box, score, area), (kind, mask) in zip(objects, things, strict=True):
        assert (name, score) == (NAMES[kind], 0.9)
        np.testing.assert_allclose(box, Image.fromarray(mask).getbbox(), atol=1.5 * input_pixel)
        assert int(area) == pytest.approx(mask.sum(), rel=0.05) if form["masks"] else area is None


@pytest.mark.parametrize("size", [(1280, 720), (487, 811)])
def test_a_mask_lies_on_its_thing(program, saved, tmp_path, size):
    picture = Image.new("RGB", size)
    ImageDraw.Draw(picture).polygon([(20, 300), (200, 60), (230, 500)], COLOURS[1])
    program("yolo", saved(colour_finder(masks=True)), saved(picture), tmp_path / "drawing.png")

    drawn = np.asarray(picture).any(axis=2)
    tinted = (np.asarray(Image.open(tmp_path / "drawing.png")) != picture).any(axis=2)
    left, top, right, bottom = picture.getbbox()
    within_outline = np.s_[top + 8 : bottom - 8, left + 8 : right - 8]
    drawn, tinted = drawn[within_outline], tinted[within_outline]
    assert (drawn & tinted).sum() / (drawn | tinted).sum() > 0.98
    np.testing.assert_allclose(np.argwhere(tinted).mean(axis=0), np.argwhere(drawn).mean(axis=0), atol=0.5)


@pytest.mark.parametrize("size", [(300, 200), (1, 1), (3000, 1)])
def test_an_empty_picture_has_no_objects(program, saved, size):
    assert program("yolo", saved(colour_finder(masks=True)), saved(Image.new("RGB", size))) == ""


def test_classes_without_names_are_numbered(program, saved):
    printed = program("yolo", saved(colour_finder(masks=False, names=None)), saved(scene((640, 480))[0]))
    assert [name for name, *_ in objects_in(printed)] == ["0", "2", "1", "0"]


@pytest.mark.parametrize(
    ("shape", "classes"),
    [([1, 25200, 85], 80), ([1, 25200, 85], 0), ([1, 300, 6], 80), ([1, 56, 8400], 1)],
    ids=["YOLOv5", "YOLOv5 without names", "with NMS", "pose"],
)
def test_refuses_other_kinds_of_yolo(program, saved, demo, shape, classes):
    graph = f"other (float[1, 3, 640, 640] images) => (float{shape} output0) {{ output0 = ConstantOfShape(shape) }}"
    model = model_from(graph, {"names": str(dict.fromkeys(range(classes), "thing"))}, shape=shape)
    assert "must give [1, 4 + classes, boxes]" in program("yolo", saved(model), demo / "seven.png", status=1)


@pytest.mark.parametrize("drawing", ["absent/drawing.png", "drawing.txt"])
def test_says_when_it_cannot_write_the_drawing(program, saved, demo, tmp_path, drawing):
    error = program("yolo", saved(colour_finder(masks=False)), demo / "seven.png", tmp_path / drawing, status=1)
    assert "cannot write a picture" in error
