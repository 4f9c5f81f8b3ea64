import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import onnx
import pytest
from graphs import Graph, assert_close, check, f32, floats, ints, session
from onnx import TensorProto, helper

import ortolan


@pytest.fixture
def linear(rng):
    g = Graph()
    weights = floats(rng, 64, 64)
    x = floats(rng, 2, 64)
    return g.model(g.Add(g.MatMul(g.input(x), weights), weights[:1].repeat(2, 0))), g.feeds, [x @ weights + weights[0]]


def save_external(model, path, location="weights.bin"):
    onnx.save(model, path, save_as_external_data=True, location=location, size_threshold=0)


def set_external(model, key, value):
    next(entry for entry in model.graph.initializer[0].external_data if entry.key == key).value = value


@pytest.mark.parametrize(
    "dtype", ["float32", "float64", "float16", "int64", "int32", "int16", "int8", "uint64", "uint32", "uint8", "bool"]
)
def test_typed_tensor_data(dtype):
    values = np.array([[-3, 0], [1, 100]]).astype(dtype)
    g = Graph()
    g.constants.append(helper.make_tensor("w", helper.np_dtype_to_tensor_dtype(values.dtype), values.shape, values))
    check(g, g.Transpose("w"), oracle=[values.T])


def test_every_form_of_constant():
    g = Graph()
    forms = {"value_int": 3, "value_ints": [1, 2], "value_float": 0.5, "value_floats": [1.5]}
    results = [g.Constant(**{name: value}) for name, value in forms.items()]
    check(g, *results, oracle=[np.int64(3), ints(1, 2), f32(0.5), f32([1.5])])


def test_external_data(linear, tmp_path):
    model, feeds, expected = linear
    save_external(model, tmp_path / "model.onnx")
    assert_close(session(tmp_path / "model.onnx").run(None, feeds), expected)


def test_external_data_behind_the_links_of_a_model_cache(linear, tmp_path):
    model, feeds, expected = linear
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/main"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    save_external(model, blobs / "model.onnx")
    for name, digest in [("model.onnx", "a1"), ("weights.bin", "b2")]:
        (snapshot / name).symlink_to((blobs / name).rename(blobs / digest))
    assert_close(session(snapshot / "model.onnx").run(None, feeds), expected)


@pytest.mark.parametrize("route", ["parent", "absolute", "link"])
def test_external_data_cannot_come_from_outside_the_folder(linear, tmp_path, route):
    model = linear[0]
    save_external(model, tmp_path / "model.onnx")
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/link").symlink_to(tmp_path / "weights.bin")
    set_external(
        model, "location", {"parent": "../weights.bin", "absolute": f"{tmp_path}/weights.bin"}.get(route, route)
    )
    (tmp_path / "inner/model.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(ortolan.InvalidModel, match="outside the model's folder"):
        session(tmp_path / "inner/model.onnx")


def test_external_data_that_is_missing_short_or_out_of_reach(linear, tmp_path):
    model = linear[0]
    save_external(model, tmp_path / "model.onnx")
    with pytest.raises(ortolan.InvalidArgument, match="load the model by its path"):
        session(model)
    os.truncate(tmp_path / "weights.bin", 100)
    with pytest.raises(ortolan.FileError, match=r"tensor 'c0'.*16384 bytes.*only 100 bytes"):
        session(tmp_path / "model.onnx")
    (tmp_path / "weights.bin").unlink()
    with pytest.raises(ortolan.FileError, match=r"weights\.bin.*belongs beside the model"):
        session(tmp_path / "model.onnx")


def test_weights_beyond_2_gb(tmp_path):
    rows, width, offset = 2**21 + 1, 256, 2**32
    with (tmp_path / "weights.bin").open("wb") as sparse_file:
        sparse_file.seek(offset + (rows - 1) * width * 4)
        sparse_file.write(np.arange(width, dtype=np.float32).tobytes())
    table = TensorProto(name="table", data_type=TensorProto.FLOAT, dims=[rows, width], data_location="EXTERNAL")
    table.external_data.add(key="location", value="weights.bin")
    table.external_data.add(key="offset", value=str(offset))
    g = Graph()
    g.constants.append(table)
    model = g.model(g.Gather("table", g.input(ints(rows - 1, 0))))
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    assert_close(session(tmp_path / "model.onnx").run(None, g.feeds), [f32([np.arange(width), np.zeros(width)])])


def test_overwriting_the_file_changes_nothing(linear, tmp_path):
    model, feeds, expected = linear
    onnx.save(model, tmp_path / "model.onnx")
    loaded = session(tmp_path / "model.onnx")
    (tmp_path / "model.onnx").write_bytes(b"")
    assert_close(loaded.run(None, feeds), expected)


def test_files_as_exporters_and_editors_leave_them(linear):
    model, feeds, expected = linear
    model.graph.node.reverse()
    model.opset_import[0].domain = model.graph.node[0].domain = "ai.onnx"
    model.opset_import.add(domain="never.used", version=1)
    model.graph.input.append(helper.make_tensor_value_info("c0", TensorProto.FLOAT, [64, 64]))
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = -1
    model.graph.value_info.append(helper.make_tensor_value_info("v0_0", TensorProto.FLOAT, [1, 1]))
    loaded = session(model)
    assert [(arg.name, arg.shape) for arg in loaded.get_inputs()] == [("x0", [None, 64])]
    assert_close(loaded.run(None, feeds), expected)


def test_an_input_of_unknown_rank(rng):
    g = Graph()
    model = g.model(g.Softmax(g.Add(g.MatMul(g.input(f32(0)), np.zeros((3, 2), np.float32)), f32(1))))
    model.graph.input[0].type.tensor_type.ClearField("shape")
    loaded = session(model)
    for shape in [(), (4,), (2, 5)]:
        assert_close(loaded.run(None, {"x0": floats(rng, *shape, 3)}), [np.full((*shape, 2), 0.5, np.float32)])


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "0 bytes"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", "git lfs pull` to fetch its 5 bytes"),
        (b"\n<!DOCTYPE html><html>", "web page"),
        (b"PK\x03\x04archive/data.pkl", "PyTorch checkpoint"),
        (b"\x1f\x8b\x08\x00", "gzip"),
        (b"\x08\x08", "no graph"),
        (b"just some text", "not ONNX|cut short"),
    ],
)
def test_files_that_are_not_models(tmp_path, contents, cause):
    (tmp_path / "model.onnx").write_bytes(contents)
    with pytest.raises(ortolan.InvalidModel, match=rf"model\.onnx': .*({cause})"):
        session(tmp_path / "model.onnx")


def test_paths_that_are_not_files(tmp_path):
    with pytest.raises(ortolan.FileError, match=r"absent\.onnx': No such file"):
        session(tmp_path / "absent.onnx")
    with pytest.raises(ortolan.FileError, match="a folder"):
        session(tmp_path)


def test_a_truncated_file_never_loads(demo):
    model = onnx.load(demo / "digits.onnx")
    model.ClearField("metadata_props")
    whole = model.SerializeToString()
    for length in [*range(1, 600), *range(len(whole) - 300, len(whole))]:
        with pytest.raises(ortolan.Error):
            session(whole[:length])


def test_a_damaged_file_gives_an_error_or_a_result(demo, rng):
    whole = np.fromfile(demo / "digits.onnx", np.uint8)
    structure = np.r_[0:600, len(whole) - 250 : len(whole)]
    errors = []
    for _ in range(3000):
        damaged = whole.copy()
        damaged[rng.choice(structure)] = rng.choice([0, 1, 2, 3, 8, 127, 255])
        try:
            session(damaged.tobytes()).run(None, {"picture": floats(rng, 1, 1, 8, 8)})
        except ortolan.Error as error:
            errors.append(str(error))
    assert len(errors) > 1000
    assert min(map(len, errors)) > 20


def test_large_tensors_are_read_from_the_file_wherever_they_are(rng, tmp_path):
    def constant(g):
        return g.Constant(value=onnx.numpy_helper.from_array(floats(rng, 5000)))

    branch = Graph()
    body = branch.model(branch.Add(constant(branch), floats(rng, 5000))).graph
    g = Graph()
    g.constants.append(helper.make_tensor("typed", TensorProto.FLOAT, [5000], floats(rng, 5000)))
    g.Identity(g.input(np.array(True)))
    g.Identity("x0")
    model = g.model(g.Sum(g.If("x0", then_branch=body, else_branch=body), constant(g), "typed", floats(rng, 5000)))
    onnx.save(model, tmp_path / "model.onnx")
    assert_close(session(tmp_path / "model.onnx").run(None, g.feeds), session(model).run(None, g.feeds), tolerance=0)


def test_a_file_that_is_overwritten_during_a_load_gives_an_error_or_the_right_result(rng, tmp_path):
    g = Graph()
    x = y = g.input(floats(rng, 1, 128))
    for _ in range(40):
        y = g.Add(g.MatMul(x, floats(rng, 128, 128)), y)
    contents, path = g.model(y).SerializeToString(), tmp_path / "model.onnx"
    expected = session(contents).run(None, g.feeds)
    path.write_bytes(contents)
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(lambda: [path.write_bytes(contents) for _ in range(200)])
        while not writing.done():
            with suppress(ortolan.FileError, ortolan.InvalidModel):
                assert_close(session(path).run(None, g.feeds), expected, tolerance=0)
    assert_close(session(path).run(None, g.feeds), expected, tolerance=0)


def test_a_small_file_cannot_stand_for_huge_weights(tmp_path):
    one, index = (
        helper.make_tensor("s", TensorProto.FLOAT, [1], [1]),
        helper.make_tensor("i", TensorProto.INT64, [1], [0]),
    )
    g = Graph()
    sparse = g.model(g.Constant(sparse_value=helper.make_sparse_tensor(one, index, [1 << 30])))
    with pytest.raises(ortolan.InvalidModel, match="come to 4294967296 bytes"):
        session(sparse)

    g = Graph()
    save_external(repeated := g.model(g.Neg(np.zeros(1 << 18, np.float32))), tmp_path / "model.onnx")
    for copy in range(1000):
        repeated.graph.initializer.append(repeated.graph.initializer[0])
        repeated.graph.initializer[-1].name = f"copy {copy}"
    (tmp_path / "model.onnx").write_bytes(repeated.SerializeToString())
    with pytest.raises(ortolan.InvalidModel, match="the limit is 64 times that"):
        session(tmp_path / "model.onnx")
