"""The test cases that come with the onnx package."""

from pathlib import Path

import numpy as np
import pytest
from graphs import session

import onnx
import ortolan
from onnx import numpy_helper

CASES = sorted((Path(onnx.__file__).parent / "backend/test/data").glob("node/*"))


def read_values(folder, kind):
    return [numpy_helper.to_array(onnx.load_tensor(file)) for file in sorted(folder.glob(f"{kind}_*.pb"))]


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_case(folder):
    for rewrite in (True, False):
        try:
            loaded = session(folder / "model.onnx", rewrite)
            data = folder / "test_data_set_0"
            feeds = dict(zip([arg.name for arg in loaded.get_inputs()], read_values(data, "input"), strict=True))
            results = loaded.run(None, feeds)
        except ortolan.Unsupported:
            pytest.skip("uses an operator or a type that is not supported")
        for result, expected in zip(results, read_values(data, "output"), strict=True):
            assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
            np.testing.assert_allclose(result.astype(np.float64), expected.astype(np.float64), rtol=1e-3, atol=1e-7)
