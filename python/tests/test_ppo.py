"""The PPO example learns, and has one digest however it is run."""

import os
import subprocess
import sys

import ppo


def report(*options, threads="2"):
    """The last lines that the example prints, by their first words."""
    command, settings = [sys.executable, ppo.__file__, *map(str, options)], os.environ | {"SATEEN_THREADS": threads}
    lines = subprocess.run(command, env=settings, capture_output=True, text=True, check=True).stdout.splitlines()
    return dict(line.split() for line in lines[-3:])


def test_it_learns_to_swing_up_and_draws_its_curve(tmp_path):
    assert float(report("--plot", tmp_path / "curve.svg")["return"]) > -200
    assert "<svg" in (tmp_path / "curve.svg").read_text("utf-8")


def test_the_digest_is_the_same_on_each_device_at_any_thread_count_and_after_resuming(device, tmp_path):
    expected = report("--rounds", 4, threads="1")["digest"]
    assert report("--rounds", 2, "--save", tmp_path / "run", threads="3")["digest"] != expected
    assert report("--rounds", 4, "--resume", tmp_path / "run", "--device", device)["digest"] == expected
