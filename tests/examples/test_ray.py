"""Ray may probe a cloud's metadata addresses, so it runs only where there is no network but loopback."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

# With process ids of its own too, everything in the namespace ends when its first process does.
UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
SEALED = [*UNSHARE, "sh", "-c", 'PATH="$PATH:/usr/sbin" ip link set lo up && "$@"', "sh"]


def test_the_examples_on_a_sealed_cluster_of_two_nodes():
    if not importlib.util.find_spec("ray"):
        pytest.skip("Ray is not installed")
    try:
        subprocess.run([*SEALED, "true"], capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        pytest.skip(f"cannot make a network namespace: {getattr(error, 'stderr', error)}")

    # Workers start in another folder.
    paths = [str(Path(path).resolve()) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    command = [*SEALED, sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("sealed_ray.py")]
    assert subprocess.run(command, env=environment, timeout=600, check=False).returncode == 0
