"""What is run against the stub driver, each in a process of its own: `python scenarios.py NAME ORDINAL`.

The stub aborts on a race, on a disturbed capture and on any misuse of a stream, a context or memory. Its kernels
compute nothing, so a scenario asserts only what the stub cannot see.
"""

import contextlib
import ctypes
import sys
import threading
import time
import weakref
from ctypes import byref, c_int, c_size_t

import sateen as st

cuda = ctypes.CDLL("libcuda.so.1")
ORDINAL = int(sys.argv[2])
gpu = st.Device(f"cuda:{ORDINAL}")
MIB = 1 << 20
SIZES = (1000, 3 * MIB)


def call(name, *arguments):
    assert getattr(cuda, name)(*(c_size_t(each) if isinstance(each, int) else each for each in arguments)) == 0


def made(name, *arguments):
    handle = c_size_t()
    call(name, byref(handle), *arguments)
    return handle.value


@contextlib.contextmanager
def current(ordinal=ORDINAL):
    call("cuCtxPushCurrent_v2", made("cuDevicePrimaryCtxRetain", ordinal))
    yield
    call("cuCtxPopCurrent_v2")


def theirs(name, *arguments):
    """Call the driver as another library would."""
    with current():
        call(name, *arguments)


def their_stream(flags=1):
    with current():
        return made("cuStreamCreate", flags)


def use(address, stream):
    theirs("cuMemsetD8Async", address, 0, 1, stream)


@contextlib.contextmanager
def capturing(stream):
    theirs("stub_capture", stream, 1)
    yield
    theirs("stub_capture", stream, 0)


def calls(*names):
    return sum(cuda.stub_calls(name.encode()) for name in names)


def waits():
    return calls("cuStreamSynchronize", "cuCtxSynchronize")


def in_use():
    return cuda.stub_bytes_in_use(c_size_t(ORDINAL))


def ones(size, device=gpu):
    return st.ones(size, st.uint8, device=device)


def address_of(x):
    return x.__cuda_array_interface__["data"][0]


def refusal(work):
    try:
        work()
    except (ValueError, MemoryError) as error:
        return str(error)
    return "nothing was refused"


def eventually(condition):
    return any(condition() or time.sleep(0.01) for _ in range(3000))


def in_thread(work):
    results = []
    thread = threading.Thread(target=lambda: results.append(work()))
    thread.start()
    thread.join()
    return results[0]


class Theirs:
    """Another library's array. It names its stream only while its GPU is current, and frees its memory when it goes."""

    def __init__(self, size=1000, stream=1):
        with current():
            self.address = made("cuMemAlloc_v2", size)
        self.size, self.stream = size, stream
        use(self.address, stream)

    @property
    def __cuda_array_interface__(self):
        stream = self.stream if made("cuCtxGetCurrent") == made("cuDevicePrimaryCtxRetain", ORDINAL) else 1
        return dict(version=3, shape=(self.size,), typestr="|u1", data=(self.address, False), stream=stream)

    def __del__(self):
        theirs("cuMemFree_v2", self.address)


def scenario_the_threads_context_and_capture_mode_are_left_as_they_were():
    def work():
        x = ones(1000, gpu.new_stream())
        recording, _ = st.record(lambda: x + x, x.device)
        recording.replay()
        x.to_device(gpu).tolist()
        x.__dlpack__()
        gpu.release_pool()
        assert "out of memory" in refusal(lambda: [ones(600 * MIB) for _ in "ab"])
        mode = c_int(0)
        call("cuThreadExchangeStreamCaptureMode", byref(mode))
        return made("cuCtxGetCurrent"), mode.value

    assert work() == (0, 0)
    for ordinal in range(3):
        with current(ordinal):
            assert work() == (made("cuDevicePrimaryCtxRetain", ordinal), 0)
        assert made("cuCtxGetCurrent") == 0


def scenario_arrays_come_from_a_gpu_that_is_not_current():
    class Particular:
        """Exports only while its GPU is current, as PyTorch's tensors do."""

        def __dlpack_device__(self):
            return 2, ORDINAL

        def __dlpack__(self, **options):
            if made("cuCtxGetCurrent") != made("cuDevicePrimaryCtxRetain", ORDINAL):
                raise BufferError("another GPU is current")
            return st.asarray([1, 2], device=gpu).__dlpack__(**options)

    other = (ORDINAL + 1) % 3
    with current(other):
        x = st.from_dlpack(Particular())
        moved = x.to_device(f"cuda:{other}")
        assert (x.device, moved.device, moved.tolist()) == (gpu, f"cuda:{other}", [1, 2])
        assert (st.asarray(Theirs(stream=their_stream())) + 1).device == gpu
    st.synchronize()


def scenario_memory_is_reused_without_waiting_and_given_back_when_it_runs_out():
    x, before = ones(3 * MIB), waits()
    for _ in range(100):
        x = x + 1
    assert waits() == before and in_use() <= 12 * MIB and calls("cuMemAlloc_v2") <= 3
    stream = gpu.new_stream()
    for size in range(100, 700, 50):
        ones(size * MIB).to_device(stream).fill(2)
    del x
    gpu.release_pool()
    assert in_use() == 0


def scenario_threads_share_the_per_thread_stream_in_order():
    stream = gpu.adopt_stream(2)
    shared = ones(4 * MIB, stream)

    def work():
        own = ones(4 * MIB, stream)
        for _ in range(20):
            shared[...] += 1
            (own + 1).sum()
        return address_of(shared)

    threads = [threading.Thread(target=work) for _ in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    # What a thread queues on its own stream follows Sateen's work, and precedes it.
    in_thread(lambda: use(address_of(shared), stream.cuda_stream) or shared.sum())
    assert in_thread(lambda: (shared.to_device(gpu.new_stream()) + 1).size) == 4 * MIB
    in_thread(lambda: st.asarray(Theirs(stream=2)).to_device(gpu.new_stream()) + 1)
    st.synchronize()
    gpu.release_pool()


def scenario_exported_memory_outlasts_the_consumers_work_and_its_stream():
    for size in SIZES:
        for export in (lambda x, stream: x.__dlpack__(stream=stream), lambda x, stream: gpu.synchronize()):
            for _ in range(120):
                stream, x = their_stream(), ones(size)
                address = address_of(x)
                export(x, stream)
                use(address, stream)
                theirs("cuStreamDestroy_v2", stream)
                del x
                ones(size)
                assert in_use() < 300 * MIB
    assert calls("cuCtxSynchronize", "cuCtxRecordEvent") < 8
    gpu.release_pool()
    assert in_use() == 0


def scenario_foreign_memory_goes_back_when_the_work_is_done_and_nothing_waits_for_that():
    for finish in (gpu.synchronize, lambda: theirs("cuCtxSynchronize")):
        foreign, before = Theirs(), waits()
        alive = weakref.ref(foreign)
        ones(1000) + foreign
        del foreign
        assert waits() == before and alive() is not None
        finish()
        assert alive() is None or (finish != gpu.synchronize and eventually(lambda alive=alive: alive() is None))


def scenario_foreign_memory_outlasts_a_consumer_on_another_stream():
    foreign, stream = Theirs(), their_stream()
    alive, capsule = weakref.ref(foreign), st.asarray(foreign).__dlpack__(stream=stream)
    use(foreign.address, stream)
    del foreign, capsule
    gpu.synchronize()
    assert alive() is None


def scenario_the_host_does_not_run_far_ahead_on_foreign_memory():
    total, stop = ones(40 * MIB), threading.Event()

    def slow_gpu():
        while not stop.wait(0.05):
            theirs("cuCtxSynchronize")

    thread = threading.Thread(target=slow_gpu, daemon=True)
    thread.start()
    for _ in range(30):
        total += Theirs(40 * MIB)
        assert in_use() <= 200 * MIB
    stop.set()
    thread.join()
    gpu.synchronize()


def scenario_a_round_trip_follows_the_other_librarys_work():
    class View:
        def __init__(self, x, stream):
            self.x, self.__cuda_array_interface__ = x, x.__cuda_array_interface__ | {"stream": stream}

    x = ones(1000, gpu.new_stream())
    for _ in range(100):
        view = View(x, their_stream())
        alive = weakref.ref(view)
        x.device.synchronize()
        use(address_of(x), view.__cuda_array_interface__["stream"])
        x = st.asarray(view).to_device(x.device)
        x += 1
        del view
        assert alive() is None


def scenario_work_on_a_captured_stream_is_refused_and_the_capture_goes_on():
    def attempts(x, recording):
        yield from (lambda: x + 1, lambda: st.sqrt(x), lambda: x.fill(0), x.tolist, recording.replay)
        yield from (x.device.synchronize, x.device.release_pool, lambda: st.asarray([1], device=x.device))
        yield lambda: x.to_device(gpu.new_stream())
        yield lambda: ones(1, gpu.new_stream()).__dlpack__(stream=x.device.cuda_stream)

    own, adopted = gpu.new_stream(), their_stream()
    for device, captured in [(gpu.adopt_stream(adopted), adopted), (own, own.cuda_stream), (gpu, their_stream(0))]:
        x = ones(1000, device)
        recording, _ = st.record(lambda x=x: x + 1, device)
        dropped = [ones(size, device) for size in SIZES] + [st.asarray(Theirs(), device=device) + 1]
        dropped += [st.asarray(Theirs(), device=device), ones(3 * MIB, device).__dlpack__()]
        device.synchronize()
        with capturing(captured):
            dropped.clear()
            for attempt in attempts(x, recording):
                assert "capturing" in refusal(attempt)
        recording.replay()
        gpu.release_pool()


def scenario_work_beside_a_capture_leaves_it_alone():
    matrix = st.ones((64, 64), st.float16, device=gpu)
    with capturing(their_stream()):
        recording, _ = st.record(lambda: st.cumsum(matrix @ (matrix + 1)) * 2, gpu)
        recording.replay()
        ones(3 * MIB).__dlpack__()
        assert (ones(3 * MIB) + 1).sum().item() == 0
    gpu.release_pool()


def scenario_a_recording_is_graphs_between_calls_of_cublas():
    matrix, stream = st.ones((64, 64), st.float16, device=gpu), gpu.new_stream()
    recording, result = st.record(lambda: st.cumsum((matrix + 1) * 2 @ matrix) * 2, gpu)
    before = calls("cuLaunchKernelEx")
    for _ in range(3):
        recording.replay()
        result.to_device(stream) + 1
    assert (calls("cuGraphLaunch"), calls("cublasGemmEx"), calls("cuLaunchKernelEx") - before) == (6, 4, 3)


def scenario_a_plan_that_keeps_running_is_one_graph_on_one_stream():
    def run(device, times):
        before = [calls(name) for name in ("cuGraphLaunch", "cuLaunchKernelEx")]
        for _ in range(times):
            twice(ones(3 * MIB, device))
            device.release_pool()
        return calls("cuGraphLaunch") - before[0], calls("cuLaunchKernelEx") - before[1]

    twice = st.fuse(lambda x: st.cumsum(st.cumsum(x)))
    graphs, kernels = run(gpu, 1)
    assert graphs == 0
    run(gpu, 10)
    assert run(gpu, 3) == (3, 3)
    assert calls("cuGraphInstantiateWithFlags") == 1
    assert run(gpu.new_stream(), 3) == (0, 3 * kernels)


def scenario_an_adopted_stream_is_not_touched_after_its_last_work():
    handle = their_stream()
    stream = gpu.adopt_stream(handle)
    arrays = [ones(size, stream) for size in SIZES] + [ones(4 * MIB, stream).sum()]
    theirs("cuStreamDestroy_v2", handle)
    arrays.clear()
    gpu.release_pool()
    del stream
    gpu.release_pool()
    assert in_use() == 0


def scenario_evicted_code_is_unloaded_after_it_has_run():
    stream = gpu.new_stream()
    x, functions = st.ones(4, device=stream), (st.negative, st.abs, st.square, st.floor)

    def chain(x, number):
        for digit in range(6):
            x = functions[int(number) >> 2 * digit & 3](x + 1)
        return x

    fused = st.fuse(chain)
    for number in range(2100):
        fused(x, str(number))
    assert calls("cuModuleUnload") >= 512 and calls("cuCtxSynchronize") < 5


def scenario_a_number_in_a_carry_joins_the_rows_on_their_device():
    total, _ = st.scan(lambda total, row: (total + row, None), 0.0, st.ones(3, device=gpu))
    assert total.device == gpu


if __name__ == "__main__":
    globals()[f"scenario_{sys.argv[1]}"]()
