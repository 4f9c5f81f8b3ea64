"""What `make test-install` has put in dist/, installed far from the checkout."""

import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    (wheel,) = ROOT.glob("dist/*.whl")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/python", "-I", "-m", "pip", "install", "--quiet", wheel], check=True)
    return folder


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    (tarball,) = ROOT.glob("dist/*.tar.gz")
    with tarfile.open(tarball) as archive:
        archive.extractall(folder, filter="data")
    return next(folder.iterdir())


@pytest.fixture
def shell(tmp_path, environment, prefix):
    """Runs a script in a folder that has only demo/, in the wheel's environment, and returns what it printed."""
    (tmp_path / "demo").symlink_to(ROOT / "demo")
    variables = {"PATH": f"{environment}/bin:{ROOT}/.venv/bin:/usr/local/bin:/usr/bin:/bin", "prefix": str(prefix)}

    def run(script):
        done = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", script],
            cwd=tmp_path,
            env=variables,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
