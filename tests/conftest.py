import os
from pathlib import Path

import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture
def demo():
    return Path(__file__).parents[1] / "demo"


@pytest.fixture
def test_data():
    if "ORTOLAN_TEST_DATA" not in os.environ:
        pytest.skip("ORTOLAN_TEST_DATA is not set")
    return Path(os.environ["ORTOLAN_TEST_DATA"])
