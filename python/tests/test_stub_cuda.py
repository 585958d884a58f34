"""Streams, contexts and memory on a stub of NVIDIA's driver: several GPUs, one with no pools, and every race caught."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

STUB = Path(__file__).parent / "stub_cuda"
SCENARIOS = re.findall(r"^def scenario_(\w+)", (STUB / "scenarios.py").read_text(), re.MULTILINE)
#: The driver's version, and the GPU that the scenario uses.
MACHINES = {"second GPU": ("cuda_13_0", 1), "no pools": ("cuda_13_0", 2), "old driver": ("cuda_12_0", 0)}
#: Filling the caches takes seconds, and is the same on every machine.
RUNS = [(name, machine) for name in SCENARIOS for machine in MACHINES if "evicted" not in name or machine == "no pools"]

pytestmark = pytest.mark.skipif(sys.platform != "linux" or not shutil.which("rustc"), reason="it needs Linux and rustc")


@pytest.fixture(scope="module")
def stubs(tmp_path_factory):
    """A folder of libraries for each version of the driver."""
    folders = {version: tmp_path_factory.mktemp(version) for version, _ in MACHINES.values()}
    for version, folder in folders.items():
        options = ["--edition=2024", "--crate-type=cdylib", "-Cpanic=abort", "-Dwarnings", f"--cfg={version}"]
        subprocess.run(["rustc", *options, "-o", folder / "libcuda.so.1", STUB / "driver.rs"], check=True)
        for name in ("libnvrtc", "libcublas"):
            (folder / f"{name}.so.{version.split('_')[1]}").symlink_to("libcuda.so.1")
    return folders


@pytest.mark.parametrize(("scenario", "machine"), RUNS)
def test_on_the_stub(stubs, scenario, machine):
    version, ordinal = MACHINES[machine]
    folder = str(stubs[version])
    search = os.pathsep.join(filter(None, [folder, os.environ.get("LD_LIBRARY_PATH")]))
    settings = {"LD_LIBRARY_PATH": search, "SATEEN_CUDA_LIBRARIES": folder, "SATEEN_CACHE_DIR": ""}
    command = [sys.executable, "-X", "faulthandler", STUB / "scenarios.py", scenario, str(ordinal)]
    result = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
