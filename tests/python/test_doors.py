"""An everyday mistake gets the same advice from Python, from ONNX Runtime's C API, and from the command, which stands
for the C++ API that it is written in."""

import ctypes
import re
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from graphs import Graph, f32, ints, session
from onnx import helper

import ortolan

ROOT = Path(__file__).parents[2]
SLOTS = re.findall(r'"(\w+)"', (ROOT / "src/ort/slot_names.h").read_text())


class Refusal(Exception):
    pass


class CApi(ExitStack):
    """Calls slots by name. Every argument fills one register, so no declarations are needed."""

    def __init__(self):
        super().__init__()
        library = ctypes.CDLL(ROOT / "build/dev/drop-in/libonnxruntime.so")
        table = ctypes.POINTER(ctypes.c_void_p)
        library.OrtGetApiBase.restype = table
        self.table = ctypes.CFUNCTYPE(table, ctypes.c_uint32)(library.OrtGetApiBase()[0])(24)

    def slot(self, name, *arguments):
        signature = ctypes.CFUNCTYPE(ctypes.c_void_p, *[ctypes.c_void_p] * len(arguments))
        return signature(self.table[SLOTS.index(name)])(*arguments)

    def make(self, kind, name, *arguments):
        made = ctypes.c_void_p()
        if status := self.slot(name, *arguments, ctypes.byref(made)):
            self.callback(self.slot, "ReleaseStatus", status)
            raise Refusal(ctypes.string_at(self.slot("GetErrorMessage", status)).decode())
        self.callback(self.slot, f"Release{kind}", made)
        return made


def through_the_c_api(path, name, array):
    with CApi() as api:
        environment = api.make("Env", "CreateEnv", 3, b"test")
        loaded = api.make("Session", "CreateSession", environment, bytes(path), None)
        cpu = api.make("MemoryInfo", "CreateCpuMemoryInfo", 0, 0)
        shape, element_type = ints(*array.shape), helper.np_dtype_to_tensor_dtype(array.dtype)
        layout = array.ctypes.data, array.nbytes, shape.ctypes.data, array.ndim, element_type
        value = api.make("Value", "CreateTensorWithDataAsOrtValue", cpu, *layout)
        names = [ctypes.byref(ctypes.c_char_p(each)) for each in (name.encode(), b"y")]
        api.make("Value", "Run", loaded, None, names[0], ctypes.byref(value), 1, names[1], 1)


def model_file(build, example, shape=None):
    g = Graph()
    g.nodes.append(helper.make_node("Identity", [build(g, g.input(example, shape, name="x"))], ["y"]))
    return g.model("y").SerializeToString()


def skip_connection(g, x):
    small = g.MaxPool(x, kernel_shape=[4, 4], strides=[4, 4])
    return g.Concat(g.Resize(small, None, f32([1, 1, 4, 4])), x, axis=1)


def pixels(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def on_any_image(build):
    return model_file(build, IMAGE, ["batch", "channels", "height", "width"])


IMAGE = pixels(1, 3, 4, 5)
FIXED = model_file(lambda g, x: g.Relu(x), IMAGE)

# The file, the input's name and value, and the advice.
MISTAKES = [
    (FIXED, "input", IMAGE, "'x' float32[1, 3, 4, 5]"),
    (FIXED, "x", pixels(1, 3, 4, 5, dtype=np.float64), "convert it to float32"),
    (FIXED, "x", pixels(1, 3, 4, 5, dtype=np.uint8), "scale them"),
    (FIXED, "x", pixels(3, 4, 5), "add a batch axis"),
    (FIXED, "x", pixels(1, 4, 5, 3), "transpose it by (0, 3, 1, 2)"),
    (on_any_image(lambda g, x: g.Conv(x, pixels(8, 3, 1, 1))), "x", pixels(1, 4, 5, 3), "4 channels (axis 1)"),
    (on_any_image(skip_connection), "x", pixels(1, 3, 9, 8), "axis 2 of the input 'x' is 9"),
    (on_any_image(lambda g, x: g.Reshape(x, ints(-1, 7))), "x", IMAGE, "the target shape is a constant"),
    (model_file(lambda g, x: g.Div(ints(1), x), ints(1)), "x", ints(0), "by zero"),
    (model_file(lambda g, x: g.Gather(pixels(9), x), ints(1)), "x", ints(20), "index 20, at position 0"),
    (model_file(lambda g, x: g.ConstantOfShape(x), ints(1)), "x", ints(10**14), "float32[100000000000000]"),
    (model_file(lambda g, x: g.Whoosh(g.Swoosh(x)), IMAGE), "x", IMAGE, "Whoosh node"),
    (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", "x", IMAGE, "git lfs pull"),
    (b"<!DOCTYPE html><html>", "x", IMAGE, "web page"),
    (b"PK\x03\x04archive/data.pkl", "x", IMAGE, "PyTorch checkpoint"),
    (FIXED[:-20], "x", IMAGE, "cut short"),
    (b"", "x", IMAGE, "0 bytes"),
]


@pytest.mark.parametrize(("contents", "name", "array", "advice"), MISTAKES, ids=[row[-1] for row in MISTAKES])
def test_each_door_gives_the_advice(command, tmp_path, contents, name, array, advice):
    path = tmp_path / "model.onnx"
    path.write_bytes(contents)
    with pytest.raises(ortolan.Error, match=re.escape(advice)):
        session(path).run(None, {name: array})
    with pytest.raises(Refusal, match=re.escape(advice)):
        through_the_c_api(path, name, array)
    np.save(tmp_path / "input.npy", array)
    assert advice in command("run", path, f"{name}={tmp_path / 'input.npy'}", status=1)
