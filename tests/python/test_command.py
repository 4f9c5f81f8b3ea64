import json
import os
import pty
import re
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from graphs import Graph, assert_close, floats, session
from PIL import Image


def test_the_demo_picture_is_a_seven(command, demo):
    report = command("run", demo / "digits.onnx", demo / "seven.png")
    assert "128x128 resized to 8x8, grey, from 0 to 1" in report
    assert re.search(r"score\n +7 +0\.9", report)


def test_the_demo_model_can_be_reproduced(demo, tmp_path, rng):
    subprocess.run([sys.executable, demo / "train_digits.py", tmp_path], check=True)
    feeds = {"picture": rng.random((50, 1, 8, 8), np.float32)}
    remade, bundled = (session(folder / "digits.onnx").run(None, feeds) for folder in (tmp_path, demo))
    assert_close(remade, bundled, tolerance=0.02)
    np.testing.assert_array_equal(Image.open(tmp_path / "seven.png"), Image.open(demo / "seven.png"))


def test_inputs_by_name_and_outputs_with_awkward_names(command, tmp_path):
    g = Graph()
    g.Sub(g.input(np.int64(0), name="a"), g.input(np.int64(0), name="b"))
    g.nodes[0].output[0] = "../out\x1b[2J"
    onnx.save(g.model("../out\x1b[2J"), tmp_path / "m.onnx")
    np.save(tmp_path / "5.npy", 5)
    np.save(tmp_path / "2.npy", 2)
    report = command("run", tmp_path / "m.onnx", f"b={tmp_path}/5.npy", tmp_path / "2.npy", "-o", tmp_path / "results")
    assert "../out\\x1b[2J  int64[]\n  -3\n" in report
    assert [np.load(file) for file in (tmp_path / "results").iterdir()] == [-3]


def test_mistakes_on_the_command_line(command, demo):
    model, seven = demo / "digits.onnx", demo / "seven.png"
    assert "input 'picture' is missing" in command("run", model, status=1)
    assert "one file too many" in command("run", model, seven, seven, status=1)
    assert "has no 'image'" in command("run", model, f"image={seven}", status=1)
    assert "not a .npy, .npz, JPEG or PNG" in command("run", model, model, status=1)
    assert "no input has a free axis named 'size'" in command("bench", model, "--dim", "size=3", status=1)
    assert "must look like" in command("bench", model, "--dim", "batch", status=2)
    assert "inspect" in command(status=2)


def test_labels_and_inner_values(report, demo, tmp_path):
    (tmp_path / "labels.txt").write_bytes("\ufeff".encode() + b"".join(b"digit %d\r\n" % k for k in range(10)))
    model = demo / "digits.onnx"
    logits = onnx.load(model).graph.node[-1].input[0]
    arguments = ["--labels", tmp_path / "labels.txt", "--fetch", logits]
    (output,) = report("run", model, demo / "seven.png", *arguments)["outputs"]
    assert (output["name"], output["top"][0]["label"]) == (logits, "digit 7")
    assert output["min"] < 0


def test_a_folder_is_a_batch_that_goes_on_after_a_bad_file(report, demo, tmp_path):
    folder = tmp_path / "pictures"
    folder.mkdir()
    for name in ["10.png", "2.PNG"]:
        shutil.copy(demo / "seven.png", folder / name)
    for name in ["3.png", "Thumbs.db", "._2.png"]:
        (folder / name).write_text("junk")
    done = report("run", demo / "digits.onnx", folder, "-o", tmp_path / "out", status=1)
    assert [(row["file"], row["error"] is None) for row in done["results"]] == [
        ("2.PNG", True),
        ("3.png", False),
        ("10.png", True),
    ]
    assert done["files"] == {"run": 2, "failed": 1, "other_files_and_subfolders": 1}
    assert np.load(tmp_path / "out/10.png/digit.npy").argmax() == 7


def test_a_write_that_fails_leaves_the_old_file_and_no_other(program, saved, tmp_path, rng):
    def with_little_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    g = Graph()
    model = saved(g, g.Neg(g.input(floats(rng, 9999))))
    np.save(tmp_path / "in.npy", g.feeds["x0"])
    (tmp_path / "out").mkdir()
    (tmp_path / "out/v0_0.npy").write_text("old")
    arguments = [program, "run", model, tmp_path / "in.npy", "-o", tmp_path / "out"]
    done = subprocess.run(arguments, capture_output=True, text=True, preexec_fn=with_little_disk, check=False)
    assert "cannot write" in done.stderr
    assert [file.read_text() for file in (tmp_path / "out").iterdir()] == ["old"]


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_a_terminal_gets_colour_and_progress(program, command, demo, no_colour):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": no_colour}
    subprocess.run([program, "check", demo / "digits.onnx"], stdout=theirs, stderr=theirs, env=environment, check=True)
    shown = os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert b"loading..." in shown
    assert (b"\x1b[1mInputs" in shown) == (not no_colour)
    assert "\x1b" not in command("check", demo / "digits.onnx")


def test_bench(report, demo, tmp_path):
    options = ["--dim", "batch=5", "--seconds", 0.05, "--threads", 1, "--callers", 2, "--trace", tmp_path / "t.json"]
    done = report("bench", demo / "digits.onnx", *options)
    (convolution,) = [step for step in done["steps"] if step["step"] == "Conv+Relu (direct)"]
    assert (convolution["node"], convolution["output"]) == ("strokes", "float32[5, 16, 8, 8]")
    assert convolution["gflop_s"] * 1e9 * convolution["time"] == pytest.approx(2 * 9 * 5 * 16 * 8 * 8)
    (times,) = done["times"]
    assert 0 < times["fastest"] <= times["median"] <= times["p90"] <= times["p99"] <= times["slowest"]
    assert done["resources"]["peak_memory"] > 1e6
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    assert [event["name"] for event in events] == [step["step"] for step in done["steps"]]


def test_bench_against_the_real_library(report, command, demo):
    library = Path(onnxruntime.__file__).parent
    done = report("bench", demo / "digits.onnx", "--seconds", 0, "--against", library)
    ours, theirs = done["times"]
    assert theirs["engine"] == f"ONNX Runtime {onnxruntime.__version__}"
    assert done["against_onnx_runtime"]["speed"] == pytest.approx(theirs["median"] / ours["median"])
    assert done["against_onnx_runtime"]["largest_difference"] < 1e-4
    assert "not libonnxruntime.so" in command(
        "bench", demo / "digits.onnx", "--seconds", 0, "--against", "libm.so.6", status=1
    )


def test_generated_inputs_get_a_length_that_works(report, saved, rng):
    g = Graph()
    model = saved(g, g.Conv(g.input(floats(rng, 1, 1, 400), ["batch", 1, "samples"]), floats(rng, 2, 1, 400)))
    assert report("bench", model, "--seconds", 0)["inputs"][0]["tensor"] == "float32[1, 1, 512]"


def test_a_link_is_written_through(command, demo, tmp_path):
    (tmp_path / "target.svg").write_text("old")
    (tmp_path / "link.svg").symlink_to("target.svg")
    command("inspect", demo / "digits.onnx", "--picture", tmp_path / "link.svg")
    assert (tmp_path / "link.svg").is_symlink()
    assert (tmp_path / "target.svg").read_text().startswith("<svg")
