"""Streams, recordings, threads and processes."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from checks import counting, same

import sateen as st

forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")


def run(program):
    return subprocess.run([sys.executable, "-c", program], check=True, stdout=subprocess.PIPE, text=True, timeout=120)


def test_the_package_imports_no_other():
    program = "import sys, sateen as st; print(st.fuse(st.exp)(st.zeros(1)).tolist(), 'numpy' in sys.modules)"
    assert run(program).stdout == "[1.0] False\n"


def test_a_stream_has_its_own_counters_and_follows_the_others(device):
    x, stream = st.zeros(1 << 16, device=device), st.Device(device).new_stream()
    x += 1
    y = x.to_device(stream)
    y *= 5
    assert (stream.stats().launches, stream == device) == (1, True)
    assert x.min() == 5
    st.synchronize(stream)
    stream.release_pool()


def test_allocation_is_an_error_only_within_the_scope(device):
    x = st.ones(8, device=device)
    with st.no_allocation():
        x[::2] += 1
        st.exp(x, out=x)
        with pytest.raises(MemoryError, match="none is allowed"):
            x + 1
    assert (x + 1).shape == (8,)


@pytest.mark.parametrize("wrap", [st.fuse, lambda function: function], ids=["fused", "eager"])
def test_a_replay_repeats_the_work_with_new_draws_and_no_allocation(device, wrap):
    def walk(x, rng):
        x += rng.normal(size=x.shape, device=x.device)
        return st.sum(x * x)

    x, y, (rng, twin) = st.zeros(50, device=device), st.zeros(50, device=device), map(st.random.default_rng, (2, 2))
    recording, energy = st.record(lambda: wrap(walk)(x, rng), device)
    with counting(device) as work:
        recording.replay()
        recording.replay()
    assert work.allocations == 0
    same(energy, [walk(y, twin) for _ in range(3)][-1])
    with pytest.raises(ValueError, match="cannot be recorded"):
        st.record(energy.item, device)


def test_a_large_transposed_array_reduces_as_its_copy_does_even_in_a_replay(device):
    x = st.random.default_rng(4).normal(size=(640, 301), device=device)
    recording, (total, spread) = st.record(lambda: (st.sum(x.T), st.var(x.T)), device)
    x += 1.5
    recording.replay()
    copy = st.reshape(x.T, (-1,), copy=True)
    same(total, st.sum(copy))
    same(spread, st.var(copy))


def test_threads_may_share_arrays_and_fused_functions(device):
    total, add = st.zeros(1 << 16, st.int32, device=device), st.fuse(lambda x, n: x.__iadd__(n))

    def work(n):
        for _ in range(20):
            add(total, n)
            snapshot = total.copy()
            assert snapshot.min() == snapshot.max()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert total.max() == 20 * sum(range(8))


@pytest.mark.parametrize("call", [st.exp, st.fuse(st.exp), st.sum, st.sort])
def test_a_long_call_releases_the_gil(call):
    x, ticks, stop, interval = st.ones(1 << 20), [], threading.Event(), sys.getswitchinterval()
    call(x)

    def tick():
        while not stop.wait(1e-4):
            ticks.append(None)

    # With so long an interval, the other thread runs only if this one lets go.
    sys.setswitchinterval(1000)
    thread = threading.Thread(target=tick)
    try:
        thread.start()
        ticks.clear()
        assert any(call(x) is not None and ticks for _ in range(2000))
    finally:
        stop.set()
        sys.setswitchinterval(interval)
        thread.join()


@forks
def test_a_child_of_fork_works_though_another_thread_was_making_its_first_calls():
    run("""if True:
        import collections, contextlib, os, signal, threading, warnings, numpy as np, sateen as st
        warnings.simplefilter("ignore")
        def first_calls():
            x = st.asarray(np.ones(4)) + np.float32(1) + st.asarray(collections.deque([1, 2, 3, 4]))
            st.sum(x, keepdims=np.True_), st.concat([x, np.ones(2)])
            for bad in [lambda: st.sum(x, keepdims="no"), lambda: st.concat(3), lambda: st.zeros(iter([1]))]:
                with contextlib.suppress(TypeError):
                    bad()
        thread = threading.Thread(target=first_calls)
        thread.start()
        while thread.is_alive():
            if not os.fork():
                signal.alarm(20)
                first_calls()
                os._exit(0)
        with contextlib.suppress(ChildProcessError):
            while True:
                assert os.wait()[1] == 0
    """)


@forks
@pytest.mark.parametrize("hook", ["None", "time.sleep(0.002)"])
def test_a_child_of_fork_works_on_the_cpu_while_other_threads_were_busy(hook):
    run(f"""if True:
        import os, signal, threading, time, warnings
        os.register_at_fork(before=lambda: {hook})
        import sateen as st
        warnings.simplefilter("ignore")
        x = st.ones(1 << 20)
        def spin():
            while True:
                st.maximum(x, 1, out=x)
        threading.Thread(target=spin, daemon=True).start()
        for _ in range(10):
            if not os.fork():
                signal.alarm(20)
                os._exit(st.sum(x + 1).item() != 1 << 21)
            assert os.wait()[1] == 0
    """)


@forks
def test_a_child_of_fork_is_told_that_it_cannot_use_cuda(gpu):
    result = run("""if True:
        import os, sateen as st
        x = st.ones(4, device="cuda")
        if not os.fork():
            try:
                x + 1
            except ValueError as error:
                print(error, st.ones(2).sum(), flush=True)
            os._exit(0)
        os.wait()
    """)
    assert "forked" in result.stdout and result.stdout.endswith("2.0\n")
