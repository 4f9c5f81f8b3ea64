import os
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image
from sklearn.datasets import load_sample_image

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

ROOT = Path(__file__).parents[2]


def printed_by(command, status):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status else done.stdout


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    """Runs an example in C++, checks its exit status, and returns what it printed."""
    if "ORTOLAN_PREFIX" not in os.environ:
        pytest.skip("ORTOLAN_PREFIX is not set")
    build, prefix = tmp_path_factory.mktemp("build"), Path(os.environ["ORTOLAN_PREFIX"]).resolve()
    printed_by(["cmake", "-S", ROOT / "examples", "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}"], 0)
    printed_by(["cmake", "--build", build, "--parallel", os.cpu_count()], 0)
    return lambda name, *arguments, status=0: printed_by([build / name, *arguments], status)


@pytest.fixture(scope="session")
def script():
    """The same for an example in Python."""
    return lambda name, *arguments, status=0: printed_by([sys.executable, ROOT / "examples" / name, *arguments], status)


@pytest.fixture
def photograph():
    return Image.fromarray(load_sample_image("china.jpg"))


@pytest.fixture
def saved(tmp_path):
    """Writes a picture, losslessly, or a model to a new file."""

    def save(thing):
        stem = tmp_path / str(len(list(tmp_path.iterdir())))
        if isinstance(thing, Image.Image):
            thing.save(stem.with_suffix(".png"))
            return stem.with_suffix(".png")
        stem.with_suffix(".onnx").write_bytes(thing.SerializeToString())
        return stem.with_suffix(".onnx")

    return save
