import numpy as np
import pytest
from graphs import Graph, f32
from PIL import Image, ImageOps


@pytest.fixture
def picture(rng):
    return Image.fromarray(rng.integers(0, 256, (4, 6, 3), np.uint8)).resize((48, 32), Image.Resampling.BICUBIC)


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
@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_photographs_are_turned_upright(echo, tmp_path, picture, orientation, name):
    exif = Image.Exif()
    exif[0x112] = orientation
    picture.save(tmp_path / name, exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / name)))
    np.testing.assert_allclose(echo(expected, tmp_path / name, shape=["height", "width", 3]), expected, atol=2)


def test_pictures_are_resized_and_normalised(echo, tmp_path, picture):
    picture.save(tmp_path / "a.png")
    pixels = np.asarray(picture.resize((20, 40), Image.Resampling.BILINEAR), np.float32) / 255
    expected = ((pixels - np.float32([0.1, 0.2, 0.3])) / 2).transpose(2, 0, 1)[None]
    received = echo(expected, tmp_path / "a.png", "--mean", "0.1,0.2,0.3", "--std", 2)
    np.testing.assert_allclose(received, expected, atol=0.003)


def test_all_16_bits_reach_an_input_that_can_hold_them(echo, tmp_path):
    levels = np.uint16([[[1, 300, 4095, 65535]]])
    Image.fromarray(levels[0]).save(tmp_path / "scan.png")
    np.testing.assert_array_equal(echo(levels[None], tmp_path / "scan.png"), levels[None])
    np.testing.assert_allclose(echo(f32(levels[None]), tmp_path / "scan.png"), levels[None] / 65535, rtol=1e-6)


def test_a_palette_with_a_transparent_entry(echo, tmp_path):
    picture = Image.fromarray(np.uint8([[0, 1]]), "P")
    picture.putpalette([9, 9, 9, 10, 20, 30])
    picture.save(tmp_path / "a.png", transparency=0)
    expected = np.uint8([[[[255, 255, 255], [10, 20, 30]]]])
    np.testing.assert_array_equal(echo(expected, tmp_path / "a.png", shape=[1, "h", "w", 3]), expected)


def test_letterbox_channel_order_and_scale(echo, tmp_path, picture):
    picture.save(tmp_path / "a.png")
    expected = np.full((1, 24, 24, 3), 114, np.float32)
    expected[0, 4:20] = np.asarray(picture.resize((24, 16), Image.Resampling.BILINEAR))[..., ::-1]
    received = echo(expected, tmp_path / "a.png", "--fit", "letterbox", "--bgr", "--scale", 255)
    np.testing.assert_allclose(received, expected, atol=1.01)


def test_a_crop_keeps_the_middle(echo, tmp_path, picture):
    picture.save(tmp_path / "a.png")
    expected = np.asarray(picture)[None, :, 8:40]
    np.testing.assert_array_equal(echo(expected, tmp_path / "a.png", "--fit", "crop"), expected)


def test_a_crop_may_keep_a_share_of_the_shorter_side(echo, tmp_path, picture):
    picture.save(tmp_path / "a.png")
    expected = np.asarray(picture)[None, 2:30, 10:38]
    np.testing.assert_array_equal(echo(expected, tmp_path / "a.png", "--fit", "crop", "--crop-share", 0.875), expected)


def test_signed_bytes_need_a_mean(echo, tmp_path, picture):
    picture.save(tmp_path / "a.png")
    expected = np.int8(np.int32(picture) - 128)[None]
    assert "--mean 128" in echo(expected, tmp_path / "a.png", status=1)
    np.testing.assert_array_equal(echo(expected, tmp_path / "a.png", "--mean", 128), expected)


@pytest.mark.parametrize(
    ("options", "how"),
    [
        ([], "50x39 resized to 48x32"),
        (["--fit", "letterbox"], "50x39, padded to 64x48 at 7,4"),
        (["--fit", "crop"], "50x39, cropped to 48x32 at 1,3"),
        (["--dim", "h=16", "--dim", "x0:3=80"], "50x39 resized to 80x16"),
    ],
)
def test_free_axes_get_a_size_that_the_model_takes(report, saved, tmp_path, picture, options, how):
    g = Graph()
    x = g.input(np.zeros((1, 3, 16, 16), np.float32), [1, 3, "h", None])
    small = g.MaxPool(x, kernel_shape=[16, 16], strides=[16, 16])
    picture.resize((50, 39)).save(tmp_path / "a.png")
    model = saved(g, g.Concat(x, g.Resize(small, None, f32([1, 1, 16, 16])), axis=1))
    assert report("run", model, tmp_path / "a.png", *options)["inputs"][0]["how"].startswith(how + ", RGB, from 0 to 1")


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.npy", "a.npz"])
def test_truncated_inputs_are_refused(command, demo, tmp_path, picture, name):
    file = tmp_path / name
    save = {".npy": np.save, ".npz": np.savez}.get(file.suffix, lambda file, _: picture.save(file))
    save(file, np.zeros((1, 1, 8, 8), np.float32))
    whole = file.read_bytes()
    for length in [0, 9, 60, len(whole) - 100]:
        file.write_bytes(whole[:length])
        assert f"cannot use '{file}'" in command("run", demo / "digits.onnx", file, status=1)


@pytest.mark.parametrize("option", [["--bgr"], ["--mean", "0.5"], ["--scale", "255"]])
def test_picture_options_are_not_passed_over_for_an_array(command, demo, tmp_path, option):
    np.save(tmp_path / "a.npy", np.zeros((1, 1, 8, 8), np.float32))
    assert "apply to JPEG and PNG files" in command("run", demo / "digits.onnx", tmp_path / "a.npy", *option, status=1)
