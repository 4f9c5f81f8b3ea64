import numpy as np
import onnx
import pytest
from graphs import Graph, f32, floats
from test_standard import CASES, DATA, reason_to_leave_out


@pytest.fixture
def chain(saved, tmp_path):
    """The file of log(x - 1) * 2 + x, and a way to save inputs for it."""
    g = Graph()
    x = g.input(f32([0, 0]), name="x")
    model = saved(g, g.Add(g.Mul(g.Log(g.Sub(x, f32(1)), name="logarithm"), f32(2), name="twice"), x, name="sum"))

    def inputs(*values):
        np.save(tmp_path / "x.npy", f32(values))
        return model, tmp_path / "x.npy"

    return inputs


def causes_in(report):
    return [(cause["node"], cause["value"]) for cause in report["causes"]]


def test_a_sound_model_passes_on_generated_inputs(report, demo):
    assert report("check", demo / "digits.onnx")["verdict"] == {
        "against": "the plain graph",
        "tolerance": 0.005,
        "passes": True,
    }


def test_nan_is_traced_to_the_node_or_the_input_that_began_it(report, chain):
    assert causes_in(report("check", *chain(2, 0), status=3)) == [("logarithm", "v1_0")]
    assert causes_in(report("check", *chain(2, np.nan), status=3)) == [("", "x")]


def test_nan_is_traced_to_a_weight(report, saved):
    g = Graph()
    model = saved(g, g.Neg(g.Add(g.input(f32([0, 0])), f32([1, np.nan]))))
    assert causes_in(report("check", model, status=3)) == [("", "c0")]


def test_nan_that_the_model_discards_is_no_fault(report, saved):
    g = Graph()
    root = g.Sqrt(g.Neg(g.input(f32([0, 0]))))
    assert report("check", saved(g, g.Where(g.IsNaN(root), f32(0), root)))["verdict"]["passes"]


def test_the_first_node_that_rounds_differently_is_named(report, saved, rng):
    g = Graph()
    x = g.Transpose(g.input(floats(rng, 1, 32, 32, 32)), perm=[0, 1, 3, 2], name="exact")
    scaled = g.Mul(g.Conv(x, floats(rng, 32, 32, 1, 1)), floats(rng, 32, 1, 1), name="folded")
    model = saved(g, g.Softmax(scaled, name="later"))
    assert [value for _, value in causes_in(report("check", model, "--tolerance", 0, status=3))] == [scaled]


def test_both_graphs_draw_the_same_random_numbers(report, saved):
    g = Graph()
    assert report("check", saved(g, g.Exp(g.RandomNormalLike(g.input(f32([0, 0]))))))["verdict"]["passes"]


def test_saved_outputs_and_inner_values(command, report, chain, tmp_path):
    command("run", *chain(2, 3), "-o", tmp_path / "out")
    assert report("check", *chain(2, 3), "--expect", tmp_path / "out")["verdict"]["against"] == "saved outputs"
    (value,) = report("check", *chain(2, 4), "--expect", tmp_path / "out", status=3)["values"]
    assert value["worst"].endswith("at [1]")

    logs = np.log(f32([1, 2]))
    np.savez(tmp_path / "theirs.npz", v3_0=3 * logs + f32([2, 3]), v2_0=3 * logs, v1_0=logs)
    assert causes_in(report("check", *chain(2, 3), "--expect", tmp_path / "theirs.npz", status=3)) == [
        ("twice", "v2_0")
    ]


def test_every_folder_of_the_standard_passes(command):
    for folder in CASES:
        if not reason_to_leave_out(folder):
            command("check", folder)


def test_a_test_folder_with_a_wrong_answer(report, tmp_path):
    source = DATA / "node/test_neg_example"
    (tmp_path / "model.onnx").write_bytes((source / "model.onnx").read_bytes())
    for case, answer in enumerate([-1, 1]):
        folder = tmp_path / f"test_data_set_{case}"
        folder.mkdir()
        onnx.save_tensor(onnx.numpy_helper.from_array(f32([1, 1])), folder / "input_0.pb")
        onnx.save_tensor(onnx.numpy_helper.from_array(f32([-1, answer])), folder / "output_0.pb")
    assert [value["result"] for value in report("check", tmp_path, status=3)["values"]] == ["agrees", "differs"]
