"""Runs each test that takes `device` on every device present. With SATEEN_REQUIRE_CUDA=1, a GPU must be among them."""

import os

import pytest
from hypothesis import HealthCheck, settings

import sateen as st

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("SATEEN_EXAMPLES", "100")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# SciPy reads this when it is imported.
os.environ["SCIPY_ARRAY_API"] = "1"

if os.environ.get("SATEEN_REQUIRE_CUDA") == "1":
    st.Device("cuda")

DEVICES = [str(device) for device in st.Device.all()]


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        metafunc.parametrize("device", DEVICES)


def pytest_report_header():
    return f"sateen devices: {', '.join(DEVICES)}" + (" (the CUDA tests are skipped)" if len(DEVICES) == 1 else "")


@pytest.fixture
def gpu():
    if len(DEVICES) == 1:
        pytest.skip("there is no GPU")
    return st.Device("cuda")
