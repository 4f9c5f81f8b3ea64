import pytest
from small_models import model_from

pytestmark = pytest.mark.parametrize("name", ["classify", "superpoint", "yolo"])


@pytest.fixture
def identity(name, saved):
    """Takes what the example gives, but answers with something else."""
    shape = f"[1, {1 if name == 'superpoint' else 3}, height, width]"
    return saved(model_from(f"identity (float{shape} x) => (float{shape} y) {{ y = Identity(x) }}"))


def test_no_arguments(program, name):
    assert program(name, status=2).startswith(f"usage: {name} MODEL PICTURE")


def test_a_missing_model(program, name, demo):
    assert "absent.onnx" in program(name, "absent.onnx", demo / "seven.png", status=1)


def test_a_missing_picture(program, name, identity):
    assert program(name, identity, "absent.png", status=1) == f"{name}: there is no picture 'absent.png'\n"


def test_a_file_that_is_no_picture(program, name, identity):
    assert "is not a picture" in program(name, identity, identity, status=1)


def test_a_model_with_other_inputs(program, name, demo, saved):
    model = saved(model_from("text (int64[1, length] tokens) => (int64[1, length] y) { y = Identity(tokens) }"))
    error = program(name, model, demo / "seven.png", status=1)
    assert "must take one picture" in error
    assert "input 'tokens': int64[1, length]" in error


def test_a_model_with_other_outputs(program, name, identity, demo):
    error = program(name, identity, demo / "seven.png", status=1)
    assert "must give" in error
    assert "output 'y'" in error
