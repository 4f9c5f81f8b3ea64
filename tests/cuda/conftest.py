"""These run on a GPU, or with the emulator's folder in LD_LIBRARY_PATH. Those that count calls need the latter."""

import ctypes

import pytest


@pytest.fixture
def events():
    """How often the emulator has seen something since the test began, or since this was last asked of it."""
    driver = ctypes.CDLL("libcuda.so.1")
    if not hasattr(driver, "emulator_count"):
        pytest.skip("it needs the emulator")
    driver.emulator_count.restype = ctypes.c_int64
    seen = {}

    def since_last(event):
        before, seen[event] = seen.get(event, 0), driver.emulator_count(event.encode())
        return seen[event] - before

    for event in [
        "compilations",
        "downloads",
        "uploads",
        "replays",
        "launches",
        "products",
        "uses of TF32",
        "bytes in use",
    ]:
        since_last(event)
    return since_last
