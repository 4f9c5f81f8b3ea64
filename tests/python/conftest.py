import json
import os
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest

pytest.register_assert_rewrite("graphs")

from graphs import Graph  # noqa: E402

ROOT = Path(__file__).parents[2]


@pytest.fixture
def rng(request):
    """Seeded by the test's name, so that each parameter gets other data and a failure can be repeated."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture
def program():
    return os.environ.get("ORTOLAN_COMMAND", ROOT / "build/dev/ortolan")


@pytest.fixture
def command(program):
    """Runs the ortolan command, checks its exit status, and returns what it printed."""

    def run(*arguments, status=0):
        result = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, check=False)
        assert result.returncode == status, result.stderr
        return result.stderr if status and "--json" not in arguments else result.stdout

    return run


@pytest.fixture
def report(command):
    """The same with --json, parsed."""
    return lambda *arguments, status=0: json.loads(command(*arguments, "--json", status=status))


@pytest.fixture
def steps_of(report, saved, tmp_path):
    """The steps that a graph runs as on its feeds, such as "Conv+Relu (winograd)"."""

    def steps(graph, *outputs):
        for name, array in graph.feeds.items():
            np.save(tmp_path / name, array)
        files = [tmp_path / f"{name}.npy" for name in graph.feeds]
        return [step["step"] for step in report("bench", saved(graph, *outputs), *files, "--seconds", 0)["steps"]]

    return steps


@pytest.fixture
def saved(tmp_path):
    """The file of a graph with these outputs."""

    def save(graph, *outputs):
        (tmp_path / "model.onnx").write_bytes(graph.model(*outputs).SerializeToString())
        return tmp_path / "model.onnx"

    return save


@pytest.fixture
def echo(command, saved, tmp_path):
    """What a model that declares an input like `example` receives from a file; or with `status`, the complaint."""

    def run(example, file, *options, shape=None, status=0):
        g = Graph()
        printed = command(
            "run", saved(g, g.Identity(g.input(example, shape))), file, *options, "-o", tmp_path, status=status
        )
        return printed if status else np.load(tmp_path / "v0_0.npy")

    return run
