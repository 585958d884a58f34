"""A real GPU's streams, shared among threads and with PyTorch and CuPy."""

import os
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from checks import same

import sateen as st


def test_threads_share_the_per_thread_stream(gpu):
    stream = gpu.adopt_stream(2)
    total = st.zeros(1 << 24, st.int32, device=stream)

    def work(value):
        own = st.full(1 << 24, value, st.int32, device=stream)
        sums = [own.sum() for _ in range(100)]
        total[...] += own
        return {each.item() for each in sums}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [{value << 24} for value in range(4)]
    assert total.min() == total.max() == 6


def test_a_stream_may_be_named_by_its_handle(gpu):
    stream = gpu.new_stream()
    x = st.ones(4).to_device(gpu, stream=stream.cuda_stream)
    assert (x.device.cuda_stream, x.tolist()) == (stream.cuda_stream, [1] * 4)
    with pytest.raises(ValueError, match="not a stream's handle"):
        x.to_device(gpu, stream=-1)
    del x


def test_the_cpu_has_no_stream_to_name():
    with pytest.raises(ValueError, match="no streams"):
        st.ones(4).to_device("cpu", stream=1)


def test_recording_and_waiting_for_the_whole_device_do_not_disturb_each_other(gpu):
    cupy = pytest.importorskip("cupy")
    x, stop = st.ones((128, 128), st.float16, device=gpu), threading.Event()

    def disturb():
        while not stop.is_set():
            gpu.release_pool()
            cupy.cuda.runtime.deviceSynchronize()

    def work():
        return st.cumsum((x @ (x / 128)).astype(st.int32) + 1) * 2

    with ThreadPoolExecutor(1) as pool:
        disturbance = pool.submit(disturb)
        try:
            recordings = [st.record(work, gpu) for _ in range(100)]
        finally:
            stop.set()
        disturbance.result()
    x *= 2
    for recording, result in recordings:
        recording.replay()
        same(result, np.arange(1, 128 * 128 + 1) * 10)


@pytest.mark.parametrize("size", [1 << 12, 1 << 22, 1 << 27])
@pytest.mark.parametrize("outward", ["from_dlpack", "as_tensor"])
def test_exported_memory_is_not_reused_under_a_consumer(gpu, outward, size):
    torch = pytest.importorskip("torch")
    torch.ones(size, dtype=torch.int32, device="cuda").sum()
    x = st.ones(size, st.int32, device=gpu)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor = getattr(torch, outward)(x)
        torch.cuda._sleep(200_000_000)
        total = tensor.sum()
    del x, tensor
    st.zeros(size, st.int32, device=gpu)
    torch.cuda.synchronize()
    assert total.item() == size


def test_foreign_memory_is_kept_for_the_work_on_it_and_no_longer(gpu):
    torch = pytest.importorskip("torch")
    x, stream = st.zeros(1 << 16, st.float32, device=gpu), gpu.new_stream()
    before = torch.cuda.memory_allocated()
    x = x.to_device(stream)
    x += torch.ones(1 << 16, device="cuda")
    with torch.cuda.stream(torch.cuda.ExternalStream(stream.cuda_stream)):
        torch.cuda._sleep(500_000_000)
    x += torch.ones(1 << 16, device="cuda")
    torch.zeros(1 << 16, device="cuda")
    assert not torch.cuda.ExternalStream(stream.cuda_stream).query()
    stream.synchronize()
    assert torch.cuda.memory_allocated() == before and x.min() == 2


def test_a_round_trip_keeps_no_owner(gpu):
    cupy = pytest.importorskip("cupy")
    x = st.zeros(4, device=gpu)
    between = cupy.asarray(x)
    alive, back = weakref.ref(between), st.asarray(between)
    del between
    back += 1
    assert alive() is None and x.tolist() == [1] * 4


def test_pytorch_captures_a_graph_beside_our_work_and_not_of_it(gpu):
    torch = pytest.importorskip("torch")
    graph, side, tensor = torch.cuda.CUDAGraph(), torch.cuda.Stream(), torch.zeros(4, device="cuda")
    stream = gpu.adopt_stream(side.cuda_stream)
    x, dropped = st.ones(4, device=stream), [st.ones(1 << 22, device=stream), st.asarray(tensor, device=stream)]
    tensor += 1
    with torch.cuda.graph(graph, stream=side):
        tensor += 1
        dropped.clear()
        with pytest.raises(ValueError, match="capturing"):
            x += 1
        assert st.cbrt(st.full(1 << 22, 8.0, device=gpu.new_stream())).max() == 2
    graph.replay()
    assert (tensor.tolist(), (x + 1).tolist()) == ([2] * 4, [2] * 4)


def test_cupys_bfloat16_managed_memory_and_negative_strides_come_in(gpu):
    cupy, ml_dtypes = pytest.importorskip("cupy"), pytest.importorskip("ml_dtypes")
    managed = cupy.ndarray((4,), "f4", cupy.cuda.malloc_managed(16))
    managed[...] = 1
    for values in (managed, cupy.ones(4, ml_dtypes.bfloat16), cupy.ones(4)[::-1]):
        assert st.asarray(values).tolist() == st.from_dlpack(values).tolist() == [1] * 4


def test_the_environment_cannot_make_products_round_to_tf32(gpu):
    program = """if True:
        import sateen as st
        x = st.full((512, 512), 1 + 2**-20, st.float32, device="cuda")
        assert ((x @ st.eye(512, dtype=st.float32, device="cuda")) == x).all()
    """
    subprocess.run([sys.executable, "-c", program], env=os.environ | {"NVIDIA_TF32_OVERRIDE": "1"}, check=True)
