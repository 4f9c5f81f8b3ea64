"""An everyday mistake gets the same advice from Python, from ONNX Runtime's C API, and from the command, which stands
for the C++ API that it is written in."""

import ctypes
import re
import subprocess
import warnings

import numpy as np
import onnx
import pytest
from c_api import CApi, Refusal
from graphs import Graph, f32, ints, session
from onnx import helper

import ortolan


def through_the_c_api(path, feeds, output="y"):
    with CApi() as api:
        warnings_and_errors = 2
        environment = api.make("Env", "CreateEnv", warnings_and_errors, b"test")
        loaded = api.make("Session", "CreateSession", environment, bytes(path), None)
        cpu = api.make("MemoryInfo", "CreateCpuMemoryInfo", 0, 0)
        values = (ctypes.c_void_p * len(feeds))()
        for index, array in enumerate(feeds.values()):
            shape, element_type = ints(*array.shape), helper.np_dtype_to_tensor_dtype(array.dtype)
            layout = array.ctypes.data, array.nbytes, shape.ctypes.data, array.ndim, element_type
            values[index] = api.make("Value", "CreateTensorWithDataAsOrtValue", cpu, *layout)
        names = (ctypes.c_char_p * len(feeds))(*map(str.encode, feeds))
        wanted = ctypes.byref(ctypes.c_char_p(output.encode()))
        result = api.make("Value", "Run", loaded, None, names, values, len(feeds), wanted, 1)
        data = ctypes.c_void_p()
        api.slot("GetTensorMutableData", result, ctypes.byref(data))
        return data.value and ctypes.string_at(data, 4)


def model_file(build, example, shape=None):
    g = Graph()
    g.nodes.append(helper.make_node("Identity", [build(g, g.input(example, shape, name="x"))], ["y"]))
    return g.model("y").SerializeToString()


def skip_connection(g, x):
    small = g.MaxPool(x, kernel_shape=[4, 4], strides=[4, 4])
    return g.Concat(g.Resize(small, None, f32([1, 1, 4, 4])), x, axis=1)


def changed(contents, change):
    model = onnx.load_from_string(contents)
    change(model)
    return model.SerializeToString()


def without_its_data_file():
    def move_out(model):
        onnx.external_data_helper.set_external_data(model.graph.initializer[0], "gone.data")
        model.graph.initializer[0].ClearField("raw_data")

    return changed(model_file(lambda g, x: g.Add(x, IMAGE), IMAGE), move_out)


def of_two_batches():
    g = Graph()
    g.nodes.append(helper.make_node("Mul", [g.input(ROW, ["batch", 1], name) for name in "xz"], ["y"]))
    return g.model("y").SerializeToString()


def pixels(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def on_any_image(build):
    return model_file(build, IMAGE, ["batch", "channels", "height", "width"])


IMAGE = pixels(1, 3, 4, 5)
ROW = pixels(1, 1)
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
    (without_its_data_file(), "x", IMAGE, "holds weights and belongs beside the model"),
]


@pytest.mark.parametrize(("contents", "name", "array", "advice"), MISTAKES, ids=[row[-1] for row in MISTAKES])
def test_each_door_gives_the_advice(command, tmp_path, contents, name, array, advice):
    path = tmp_path / "model.onnx"
    path.write_bytes(contents)
    with pytest.raises(ortolan.Error, match=re.escape(advice)):
        session(path).run(None, {name: array})
    with pytest.raises(Refusal, match=re.escape(advice)):
        through_the_c_api(path, {name: array})
    np.save(tmp_path / "input.npy", array)
    assert advice in command("run", path, f"{name}={tmp_path / 'input.npy'}", status=1)


def test_each_door_lists_the_outputs_for_a_wrong_name(command, tmp_path):
    path, advice = tmp_path / "model.onnx", "the model's outputs are 'y'"
    path.write_bytes(FIXED)
    with pytest.raises(ortolan.Error, match=advice):
        session(path).run(["output"], {"x": IMAGE})
    with pytest.raises(Refusal, match=advice):
        through_the_c_api(path, {"x": IMAGE}, "output")
    np.save(tmp_path / "x.npy", IMAGE)
    assert advice in command("run", path, tmp_path / "x.npy", "--fetch", "output", status=1)


def test_minus_one_is_no_size_in_the_c_api():
    with CApi() as api, pytest.raises(Refusal, match=r"\[1, -1\] needs the real size"):
        cpu, shape = api.make("MemoryInfo", "CreateCpuMemoryInfo", 0, 0), ints(1, -1)
        api.make("Value", "CreateTensorWithDataAsOrtValue", cpu, ROW.ctypes.data, 4, shape.ctypes.data, 2, 1)


DOUBLES = pixels(1, 1, 1, 1, dtype=np.float64)

# The file, its inputs, the value to fetch, whose first element is 1, and the warning.
NO_MISTAKES = {
    "an inner value": (FIXED, {"x": IMAGE}, "v0_0", ""),
    "a new opset": (changed(FIXED, lambda m: setattr(m.opset_import[0], "version", 99)), {"x": IMAGE}, "y", "opset 99"),
    "a new IR": (changed(FIXED, lambda m: setattr(m, "ir_version", 99)), {"x": IMAGE}, "y", "IR version 99"),
    "float64": (model_file(lambda g, x: g.Cast(g.Conv(x, DOUBLES), to=1), DOUBLES), {"x": DOUBLES}, "y", ""),
    "two batches": (of_two_batches(), {"x": pixels(3, 1), "z": ROW}, "y", "their sizes are 3 and 1"),
}


@pytest.mark.parametrize("case", NO_MISTAKES)
def test_each_door_runs_what_can_be_run(program, tmp_path, capfd, case):
    contents, feeds, output, warning = NO_MISTAKES[case]
    path = tmp_path / "model.onnx"
    path.write_bytes(contents)
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert session(path).run([output], feeds)[0].flat[0] == 1
    assert through_the_c_api(path, feeds, output) == ROW.tobytes()
    logged = capfd.readouterr().err
    np.savez(tmp_path / "inputs.npz", **feeds)
    subprocess.run([program, "run", path, tmp_path / "inputs.npz", "--fetch", output, "-o", tmp_path], check=True)
    assert np.load(tmp_path / f"{output}.npy").flat[0] == 1
    for said in ["".join(str(each.message) for each in caught), logged, capfd.readouterr().err]:
        assert warning in said if warning else said == ""
