"""Sateen's arrays as Dask's chunks, in one process and on a cluster of worker processes."""

import re
import subprocess
import sys

import numpy as np
import pytest

import sateen as st

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")
example = pytest.importorskip("cluster")

da.register_chunk_type(st.Array)

A = np.random.default_rng(0).normal(size=(10, 6)).astype(np.float32)

EXPRESSIONS = """
    x + 1; A * x; whole - x; x / da.ones((10, 6), chunks=4); da.exp(x) ** 2; da.where(x > 0, x, 0); x.clip(0, 1)
    x.astype("f8"); x.sum(); x.sum(0); (x > 0).sum(1); x.prod(0); x.mean(); x.mean(1); x.std(0); x.var(ddof=1); x.min(0)
    x.max(); x.argmax(0); x.argmin(); (x > 0).any(0); da.nanmean(da.where(x > 1, np.nan, x), 0); x.cumsum(0); x.T
    x.T @ x; x @ x[0]; x.dot(x.T); da.tensordot(x, x, (0, 0)); x.reshape(60); x.rechunk((3, 2)); x[1:7:2, ::-1]
    x[[1, 5, 2]]; x[x > 0]; da.concatenate([x, x]); da.stack([x, x]); x.map_overlap(lambda b: b * 2, 1, "reflect")
"""
EXPRESSIONS = [each.strip() for line in EXPRESSIONS.strip().splitlines() for each in line.split(";")]


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


def check(expression, device, scheduler):
    def compute(whole, scheduler):
        lazy = eval(expression, globals(), {"whole": whole, "x": da.from_array(whole, chunks=4)})
        return lazy.compute(scheduler=scheduler)

    got = compute(st.asarray(A, device=device), scheduler)
    assert isinstance(got, st.Array) and got.device == st.Device(device)
    np.testing.assert_allclose(np.asarray(got), compute(A, "sync"), rtol=1e-5, atol=1e-5, strict=True)


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_chunks_stay_ours_on_threads(device, expression):
    check(expression, device, "threads")


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_chunks_stay_ours_on_a_cluster(client, expression):
    check(expression, "cpu", client)


def test_workers_run_a_fused_function_with_its_captured_array(client):
    x, offset = st.asarray(A), st.arange(6, dtype=st.float32)
    gate = st.fuse(lambda block, gain: st.tanh(block * gain + offset))
    got = da.from_array(x, chunks=(4, -1)).map_blocks(gate, 0.3).compute(scheduler=client)
    assert got.digest() == gate(x, 0.3).digest()


def noise(rows, dtype):
    return st.random.default_rng(rows).normal(3, size=(rows, 40), dtype=dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("rows", "chunk", "split_every"), [(1024, 64, 4), (1000, 32, 2), (833, 64, 8), (2305, 128, 16)]
)
def test_power_of_two_chunks_give_one_machines_sum_and_mean(client, dtype, rows, chunk, split_every):
    x = noise(rows, dtype)
    chunked = da.from_array(x, chunks=(chunk, 25))
    lazy = [chunked.sum(0, split_every=split_every), chunked.mean(0, split_every=split_every)]
    assert [each.digest() for each in da.compute(*lazy, scheduler=client)] == [x.sum(0).digest(), x.mean(0).digest()]


@pytest.mark.parametrize(("chunk", "split_every"), [(100, 4), (64, 3)])
def test_other_chunks_sum_in_another_order(chunk, split_every):
    x = noise(1000, "float32")
    got = da.from_array(x, chunks=(chunk, -1)).sum(0, split_every=split_every).compute(scheduler="sync")
    assert got.digest() != x.sum(0).digest()


def test_the_example_outgrows_memory_loses_a_worker_and_keeps_one_machines_bits():
    rows = 2_700_000
    command = [sys.executable, example.__file__, "--rows", str(rows), "--lose-worker"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    size, limit, lost = map(int, re.search(r"table (\d+) MiB, memory (\d+) MiB\n.* held (\d+)", done.stdout).groups())
    assert size > limit and lost > 0

    x = st.empty((rows, example.COLUMNS), st.float32)
    for number, chunk in enumerate(st.split(x, list(range(example.CHUNK_ROWS, rows, example.CHUNK_ROWS)))):
        chunk[...] = example.read_chunk(number, len(chunk))

    @st.fuse
    def moments(x):
        mean = x.mean(0)
        variance = st.mean_squares(x - mean, 0)
        z = (x - mean) / st.sqrt(variance)
        return st.stack([mean, variance, z.mean(0), st.mean_squares(z, 0)])

    expected = moments(x)
    assert st.max_abs(expected[2]) < 1e-4 and st.max_abs(expected[3] - 1) < 1e-5
    assert f"digest {expected.digest():016x}" in done.stdout
