import re
import subprocess
import sys

import numpy as np
import onnx
import pytest
from graphs import Graph, assert_close, floats, session
from PIL import Image, ImageOps


@pytest.fixture
def echo(command, tmp_path):
    """What a model that declares an input like `example` receives from a file."""

    def run(example, file, *options, shape=None):
        g = Graph()
        onnx.save(g.model(g.Identity(g.input(example, shape))), tmp_path / "echo.onnx")
        command("run", tmp_path / "echo.onnx", file, *options, "-o", tmp_path)
        return np.load(tmp_path / "v0_0.npy")

    return run


@pytest.fixture
def picture(rng):
    return Image.fromarray(rng.integers(0, 256, (4, 6, 3), np.uint8)).resize((48, 32), Image.Resampling.BICUBIC)


def test_the_demo_picture_is_a_seven(command, demo):
    report = command("run", demo / "digits.onnx", demo / "seven.png")
    assert "128x128 resized to 8x8, grey, from 0 to 1" in report
    assert re.search(r"largest values\n +7 +0\.9", report)


def test_the_demo_model_can_be_reproduced(demo, tmp_path, rng):
    subprocess.run([sys.executable, demo / "train_digits.py", tmp_path], check=True)
    feeds = {"picture": rng.random((50, 1, 8, 8), np.float32)}
    remade, bundled = (session(folder / "digits.onnx").run(None, feeds) for folder in (tmp_path, demo))
    assert_close(remade, bundled, tolerance=0.02)
    np.testing.assert_array_equal(Image.open(tmp_path / "seven.png"), Image.open(demo / "seven.png"))


def test_inspect(command, demo):
    report = command("inspect", demo / "digits.onnx")
    for line in ["picture  float32[batch, 1, 8, 8]", "digit  float32[batch, 10]", "1  MaxPool", "held_out_accuracy"]:
        assert line in report


def test_bench_gives_the_time_and_rate_of_each_step(command, demo):
    report = command("bench", demo / "digits.onnx", "--dim", "batch=5", "--seconds", 0.05, "--threads", 1)
    assert re.search(r"[\d.]+ .s +[\d.]+% +[\d.]+ +Conv\+Relu \(direct\) +float32\[5, 16, 8, 8\] +strokes", report)
    assert re.search(r"median .* on 1 thread", report)


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f2", ">i8", "u1", "?"])
@pytest.mark.parametrize("form", [np.ascontiguousarray, np.asfortranarray, lambda x: x[0, 0, 0], lambda x: x[:0]])
def test_npy_files(echo, tmp_path, rng, dtype, form):
    array = np.asarray(form(np.abs(floats(rng, 2, 3, 4) * 9).astype(dtype)), dtype)
    np.save(tmp_path / "in.npy", array)
    native = array.astype(array.dtype.newbyteorder("="))
    assert_close([echo(native, tmp_path / "in.npy")], [native], tolerance=0)


@pytest.mark.parametrize(
    ("name", "mode"), [("a.png", mode) for mode in ["RGB", "RGBA", "L", "P", "1"]] + [("a.jpg", "RGB"), ("a.jpg", "L")]
)
def test_pictures_of_any_kind(echo, tmp_path, picture, name, mode):
    picture.convert(mode).save(tmp_path / name, progressive=True)
    expected = np.asarray(Image.open(tmp_path / name).convert("RGB"))[None]
    received = echo(expected, tmp_path / name, shape=[1, "height", "width", 3])
    np.testing.assert_allclose(received, expected, atol=0 if name.endswith("png") else 2)


def test_16_bit_and_transparent_pictures(echo, tmp_path):
    example = np.zeros((1, 1, 2), np.uint8)
    Image.fromarray(np.uint16([[257 * 10, 257 * 128]])).save(tmp_path / "deep.png")
    np.testing.assert_array_equal(echo(example, tmp_path / "deep.png"), [[[10, 128]]])
    Image.fromarray(np.uint8([[[0, 0, 0, 0], [0, 0, 0, 255]]])).save(tmp_path / "clear.png")
    np.testing.assert_array_equal(echo(example, tmp_path / "clear.png"), [[[255, 0]]])


def test_half_transparent_pictures_lie_over_white(echo, tmp_path):
    Image.fromarray(np.uint8([[[0, 0, 0, 128], [100, 100, 100, 255]]])).save(tmp_path / "veiled.png")
    np.testing.assert_array_equal(echo(np.zeros((1, 1, 2), np.uint8), tmp_path / "veiled.png"), [[[127, 100]]])


def test_a_jpeg_without_its_end_marker(echo, tmp_path, picture):
    picture.save(tmp_path / "whole.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "whole.jpg").read_bytes()[:-2])
    example = np.zeros((1, 32, 48, 3), np.uint8)
    np.testing.assert_array_equal(echo(example, tmp_path / "cut.jpg"), echo(example, tmp_path / "whole.jpg"))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_photographs_are_turned_upright(echo, tmp_path, picture, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    picture.save(tmp_path / "a.jpg", exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / "a.jpg")))
    np.testing.assert_allclose(echo(expected, tmp_path / "a.jpg", shape=["height", "width", 3]), expected, atol=2)


def test_pictures_are_resized_and_normalised(echo, tmp_path, picture):
    picture.save(tmp_path / "a.png")
    pixels = np.asarray(picture.resize((20, 40), Image.Resampling.BILINEAR), np.float32) / 255
    expected = ((pixels - np.float32([0.1, 0.2, 0.3])) / 2).transpose(2, 0, 1)[None]
    received = echo(expected, tmp_path / "a.png", "--mean", "0.1,0.2,0.3", "--std", 2)
    np.testing.assert_allclose(received, expected, atol=0.003)


def test_inputs_by_name_and_outputs_with_awkward_names(command, tmp_path):
    g = Graph()
    g.Sub(g.input(np.int64(0), name="a"), g.input(np.int64(0), name="b"))
    g.nodes[0].output[0] = "../out\x1b[2J"
    onnx.save(g.model("../out\x1b[2J"), tmp_path / "m.onnx")
    np.save(tmp_path / "5.npy", 5)
    np.save(tmp_path / "2.npy", 2)
    report = command("run", tmp_path / "m.onnx", f"b={tmp_path}/5.npy", tmp_path / "2.npy", "-o", tmp_path / "results")
    assert "../out\\x1b[2J: int64[]\n  -3\n" in report
    assert [np.load(file) for file in (tmp_path / "results").iterdir()] == [-3]


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.npy"])
def test_truncated_inputs_are_refused(command, demo, tmp_path, picture, name):
    file = tmp_path / name
    np.save(file, np.zeros((1, 1, 8, 8), np.float32)) if name.endswith("npy") else picture.save(file)
    whole = file.read_bytes()
    for length in [0, 9, 60, len(whole) - 100]:
        file.write_bytes(whole[:length])
        assert f"cannot use '{file}'" in command("run", demo / "digits.onnx", file, status=1)


def test_mistakes_on_the_command_line(command, demo):
    model, seven = demo / "digits.onnx", demo / "seven.png"
    assert "input 'picture' is missing" in command("run", model, status=1)
    assert "2 files for the model's 1 input" in command("run", model, seven, seven, status=1)
    assert "no input 'image'" in command("run", model, f"image={seven}", status=1)
    assert "not a .npy, JPEG or PNG" in command("run", model, model, status=1)
    assert "no input has a free axis named 'size'" in command("bench", model, "--dim", "size=3", status=1)
    assert "must look like" in command("bench", model, "--dim", "batch", status=2)
    assert "inspect" in command(status=2)
