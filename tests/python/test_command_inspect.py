import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import ml_dtypes
import numpy as np
import pytest
from graphs import Graph, f32, floats, ints
from onnx import TensorProto, helper

ROOT = Path(__file__).parents[2]
AWKWARD = 'a "b" */ <c> & \x1b??/ \u00e9\n\\'


def test_the_demo_model(command, report, demo):
    printed = command("inspect", demo / "digits.onnx")
    for line in ["picture  float32[batch, 1, 8, 8]", "digit  float32[batch, 10]", "1  MaxPool", "held_out_accuracy"]:
        assert line in printed
    described = report("inspect", demo / "digits.onnx", "--plan", "--dim", "batch=2")
    assert described["inputs"][0]["shape"] == ["batch", 1, 8, 8]
    assert described["work"]["matrix_arithmetic"] == 2 * 2 * (16 * 9 * 64 + 256 * 10)
    assert [(node["operators"], node["reads"]) for node in described["plan"][:2]] == [
        ("Conv+Relu", ["picture"]),
        ("MaxPool", [0]),
    ]


def halved_and_doubled(g, x, rng):
    levels = [x]
    for _ in range(5):
        levels.append(g.Conv(levels[-1], floats(rng, 3, 3, 3, 3), strides=[2, 2], pads=[1] * 4))
    return g.Concat(levels[-2], g.Resize(levels[-1], None, f32([1, 1, 2, 2])), axis=1)


def patches(g, x, rng):
    return g.SpaceToDepth(x, blocksize=14)


def bounded_height(g, x, rng):
    return g.Concat(x, g.Slice(x, ints(0), ints(512), ints(2)), axis=1)


@pytest.mark.parametrize(("build", "multiple"), [(halved_and_doubled, 32), (patches, 14), (bounded_height, 1)])
def test_the_multiples_that_sizes_must_be(report, saved, rng, build, multiple):
    g = Graph()
    model = saved(g, build(g, g.input(floats(rng, 1, 3, 1, 1), ["batch", 3, "height", None]), rng))
    assert report("inspect", model)["inputs"][0]["multiples"] == [1, 1, multiple, multiple]


def test_a_model_that_cannot_run_is_still_described(report, saved):
    g = Graph()
    described = report("inspect", saved(g, g.Whoosh(g.Swoosh(g.input(f32([1]))))), status=1)
    assert described["inputs"][0]["tensor"] == "float32[1]"
    assert "Swoosh (1 in all" in described["unsupported"]
    assert "Whoosh (1 in all" in described["unsupported"]


def test_the_picture_of_the_plan_shows_names_as_text(command, saved, tmp_path, rng):
    g = Graph()
    x = g.input(floats(rng, 2, 2), name=AWKWARD)
    command("inspect", saved(g, g.MatMul(g.Softmax(x), x)), "--picture", tmp_path / "plan.svg")
    picture = ElementTree.parse(tmp_path / "plan.svg")
    rows = ["".join(text.itertext()) for text in picture.findall("{*}text")]
    assert [row.split()[0] for row in rows] == ["input", "Softmax", "MatMul"]
    assert '"b" */ <c> & \\x1b' in rows[0]
    assert len(picture.findall(".//{*}path")) == 3


@pytest.fixture
def of_every_kind(saved, rng):
    g = Graph()
    outputs = [halved_and_doubled(g, g.input(floats(rng, 1, 3, 1, 1), ["batch", 3, "h", "w"], AWKWARD), rng)]
    for example in [
        np.array(1),
        np.array([True]),
        np.float16([1, 2]),
        np.uint8([[1]]),
        np.array(["a"], object),
        np.ones(2, ml_dtypes.bfloat16),
    ]:
        outputs.append(g.Identity(g.input(example)))
    scores = helper.make_map_type_proto(TensorProto.STRING, helper.make_tensor_type_proto(TensorProto.FLOAT, []))
    g.inputs += [
        helper.make_tensor_sequence_value_info("list", TensorProto.FLOAT, [2]),
        helper.make_value_info("map", scores),
    ]
    return saved(
        g, *outputs, g.SequenceLength("list"), g.DictVectorizer("map", domain="ai.onnx.ml", string_vocabulary=["1"])
    )


def test_the_python_program_runs(command, of_every_kind):
    program = command("inspect", of_every_kind, "--code", "python")
    assert "with h in multiples of 32" in program
    lines = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()
    assert len(lines) == 9
    assert lines[0].endswith("(1, 6, 14, 14)")


def test_the_cpp_program_compiles_and_runs(command, of_every_kind, tmp_path):
    (tmp_path / "main.cc").write_text(command("inspect", of_every_kind, "--code", "cpp"))
    library = ROOT / "build/dev"
    flags = [
        "-std=c++20",
        "-Wall",
        "-Werror",
        f"-I{ROOT}/include",
        f"-L{library}",
        f"-Wl,-rpath,{library}",
        "-lortolan",
    ]
    subprocess.run(["c++", tmp_path / "main.cc", "-o", tmp_path / "main", *flags], check=True)
    lines = subprocess.check_output([tmp_path / "main"], text=True).splitlines()
    assert lines[0].endswith("float32[1, 6, 14, 14]")
    assert lines[9].startswith("first value: ")
