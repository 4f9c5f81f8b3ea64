"""The test cases that come with the onnx package."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from graphs import read_case, session

DATA = Path(onnx.__file__).parent / "backend/test/data"
SETS = ["node", "pytorch-converted", "pytorch-operator", "simple"]

EXCEPTIONS = {
    r"test_(adagrad|adam|momentum|nesterov_momentum|gradient_of)": "the training domain",
    r"test_image_decoder": "ImageDecoder",
    r"test_bernoulli|test_training_dropout(?!_zero_ratio)": "the answer is one particular random stream",
}


def reason_to_leave_out(folder):
    return next((reason for pattern, reason in EXCEPTIONS.items() if re.match(pattern, folder.name)), None)


CASES = [folder for name in SETS for folder in sorted((DATA / name).iterdir()) if folder.is_dir()]


def assert_matches(result, expected):
    """With the tolerances of the onnx package's own runner."""
    if expected is None:
        assert result is None
    elif isinstance(expected, list):
        for item, truth in zip(result, expected, strict=True):
            assert_matches(item, truth)
    else:
        assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
        if "float" not in expected.dtype.name:
            np.testing.assert_array_equal(result, expected)
        else:
            rtol = 2**-6 if expected.dtype.name == "bfloat16" else 1e-3
            np.testing.assert_allclose(result.astype(np.float64), expected.astype(np.float64), rtol=rtol, atol=1e-7)


@pytest.mark.parametrize("rewrite", [True, False])
@pytest.mark.parametrize(
    "folder", [case for case in CASES if not reason_to_leave_out(case)], ids=lambda case: case.name
)
def test_case(folder, rewrite):
    feeds, expected = read_case(folder)
    assert_matches(session(folder / "model.onnx", rewrite).run(None, feeds), expected)


def test_few_node_cases_are_left_out():
    cases = [case for case in CASES if case.parent.name == "node"]
    assert (len(cases), sum(not reason_to_leave_out(case) for case in cases)) == (1765, 1739)
