import os
import re
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
pytest.register_assert_rewrite("graphs")

ROOT = Path(__file__).parents[2]


@pytest.fixture
def rng(request):
    """Seeded by the test's name, so that each parameter gets other data and a failure can be repeated."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture
def demo():
    return ROOT / "demo"


@pytest.fixture
def test_data():
    if "ORTOLAN_TEST_DATA" not in os.environ:
        pytest.skip("ORTOLAN_TEST_DATA is not set")
    return Path(os.environ["ORTOLAN_TEST_DATA"])


@pytest.fixture
def command():
    """Runs the ortolan command, checks its exit status, and returns what it printed."""
    program = os.environ.get("ORTOLAN_COMMAND", ROOT / "build/dev/ortolan")

    def run(*arguments, status=0):
        result = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, check=False)
        assert result.returncode == status, result.stderr
        return result.stderr if status else result.stdout

    return run


@pytest.fixture
def steps_of(command, tmp_path):
    """The steps that a graph runs as on its feeds, such as "Conv+Relu (winograd)"."""

    def steps(graph, *outputs):
        (tmp_path / "model.onnx").write_bytes(graph.model(*outputs).SerializeToString())
        for name, array in graph.feeds.items():
            np.save(tmp_path / name, array)
        files = [tmp_path / f"{name}.npy" for name in graph.feeds]
        report = command("bench", tmp_path / "model.onnx", *files, "--seconds", 0)
        return re.findall(r"% +(?:[\d.]+ +)?(\S+(?: \(\w+\))?) +\w+\[", report)

    return steps
