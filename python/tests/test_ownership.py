"""When shared memory goes back to its owner, and on which threads that may be asked for."""

import ctypes
import mmap
import os
import subprocess
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from checks import tensor_in

import sateen as st

posix = pytest.mark.skipif(os.name != "posix", reason="it calls the C library")


class Consumer:
    """Takes a DLPack capsule as a C library would. `deleter` is the address of a function to call on `tensor`."""

    def __init__(self, x):
        capsule = x.__dlpack__(max_version=(1, 0))
        self.tensor = ctypes.c_void_p(tensor_in(capsule))
        self.deleter = ctypes.c_void_p.from_address(self.tensor.value + 16)
        ctypes.pythonapi.PyCapsule_SetName(ctypes.py_object(capsule), b"used_dltensor_versioned")

    def delete_without_the_gil(self):
        ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self.deleter.value)(self.tensor)


class Wrapper:
    """Another library's array, which has only DLPack, and whose deleter gives up the GIL as PyTorch's does."""

    def __init__(self, x):
        class Memory(np.ndarray):
            def __del__(memory):
                consumer.delete_without_the_gil()

        consumer, address = Consumer(x), np.asarray(x).ctypes.data
        self.array = Memory(x.shape, x.dtype, (ctypes.c_char * x.nbytes).from_address(address))
        self.__dlpack__, self.__dlpack_device__ = self.array.__dlpack__, self.array.__dlpack_device__


def run(program):
    prelude = "import threading\nfrom test_ownership import *\nif True:"
    command = [sys.executable, "-c", prelude + program]
    result = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def eventually(condition):
    return any(condition() or time.sleep(0.01) for _ in range(3000))


def watched(values):
    return values, weakref.ref(values)


HOLDERS = {
    "array": lambda x: x,
    "buffer": np.asarray,
    "dlpack": np.from_dlpack,
    "capsule": lambda x: x.__dlpack__(),
    "without the GIL": Wrapper,
    "there and back": lambda x: st.from_dlpack(Wrapper(x)),
}


@pytest.mark.parametrize("on_main_thread", [True, False])
@pytest.mark.parametrize("inward", [st.asarray, lambda memory: st.from_dlpack(np.asarray(memory))])
@pytest.mark.parametrize("holder", HOLDERS)
def test_memory_is_back_by_the_statement_after_its_last_view_goes(holder, inward, on_main_thread):
    def work():
        memory = mmap.mmap(-1, 64)
        view = HOLDERS[holder](inward(memory)[8:])
        with pytest.raises(BufferError):
            memory.close()
        del view
        memory.close()

    with ThreadPoolExecutor(1) as pool:
        work() if on_main_thread else pool.submit(work).result()


def test_an_operand_is_given_back_when_the_call_returns():
    x, memory = st.ones(4), bytearray(4)
    values, alive = watched(np.ones(4))
    x + values
    del values
    assert alive() is None
    st.add(x, memory)
    memory.append(0)


@pytest.mark.parametrize("on_main_thread", [True, False])
def test_an_owner_that_the_engine_drops_is_released_outside_it(on_main_thread):
    class Values(np.ndarray):
        def __del__(self):
            seen.append(st.sum(total).item())

    def work():
        recording, _ = st.record(lambda: st.add(total, np.ones(4).view(Values), out=total))
        assert not seen
        del recording
        assert eventually(lambda: seen)

    total, seen = st.zeros(4), []
    with ThreadPoolExecutor(1) as pool:
        work() if on_main_thread else pool.submit(work).result()
    assert seen == [4]


@pytest.mark.parametrize("size", [0, 6])
@pytest.mark.parametrize("start", [st.zeros, lambda size: st.asarray(np.zeros(size))])
@pytest.mark.parametrize("outward", [np.asarray, np.from_dlpack, Wrapper])
@pytest.mark.parametrize("inward", [st.asarray, st.from_dlpack])
def test_a_round_trip_keeps_no_owner_and_shares_the_memory(inward, outward, start, size):
    x = start(size)
    between, alive = watched(outward(x[size // 2 :]))
    back = inward(between)
    del between
    assert alive() is None
    back += 1
    assert x.tolist() == [0] * (size // 2) + [1] * (size // 2)


def test_a_view_that_comes_back_has_its_own_dtype_layout_and_rights():
    x = st.arange(4, dtype=st.int16)
    values = np.asarray(x).view("u1")[::-2]
    values.flags.writeable = False
    back = st.asarray(values[::-1]), st.asarray(np.asarray(x).view("u1")[::2])
    del x, values
    assert [(each.tolist(), each.writable) for each in back] == [([0] * 4, False), ([0, 1, 2, 3], True)]


def test_round_trips_in_a_loop_keep_only_the_first_owner():
    run("""
        values, alive = watched(np.zeros(8, "u1"))
        x = st.asarray(values)
        del values
        for turn in range(30_000):
            x = st.from_dlpack(np.asarray(x).view(["u1", "i4"][turn % 2]))
        assert alive() is not None
        del x
        assert alive() is None
    """)


def test_a_view_that_comes_back_in_a_fused_call_is_read_at_its_use():
    def function(x):
        x += 1
        y = x * values
        values[0] = 5
        return y + x * values

    x = st.ones(2)
    values = np.asarray(x)
    assert st.fuse(function)(x).tolist()[1] == 8 and x.tolist()[1] == 2
    values = np.asarray(st.ones(2))
    assert st.fuse(function)(st.zeros(2)).tolist() == [6, 2]


def test_a_long_chain_of_owners_is_released_without_recursion():
    run("""
        class Link(bytearray):
            pass
        first = x = st.asarray(Link(1))
        for _ in range(30_000):
            link = Link(1)
            link.earlier, x = x, st.asarray(link)
        alive = weakref.ref(first)
        del first, link, x
        assert alive() is None
    """)


@posix
def test_a_deleter_on_a_foreign_thread_does_not_wait_for_the_gil():
    run("""
        values, alive = watched(np.ones(4))
        consumer, thread, with_gil = Consumer(st.asarray(values)), ctypes.c_void_p(), ctypes.PyDLL(None)
        del values
        sys.setswitchinterval(1000)
        assert with_gil.pthread_create(ctypes.byref(thread), None, consumer.deleter, consumer.tensor) == 0
        assert with_gil.pthread_join(thread, None) == 0
        assert eventually(lambda: alive() is None)
    """)


@pytest.mark.skipif(sys.platform != "linux", reason="it calls the GNU C library")
def test_views_may_outlive_the_interpreter():
    assert "released" in run("""
        import functools
        class Noisy(np.ndarray):
            __del__ = staticmethod(functools.partial(os.write, 1, b"released"))
        kept = np.from_dlpack(st.asarray(np.ones(4).view(Noisy)))
        consumer = Consumer(st.from_dlpack(np.ones(4)))
        ctypes.CDLL(None)["__cxa_atexit"](consumer.deleter, consumer.tensor, None)
    """)


def test_the_interpreter_exits_while_a_daemon_thread_calls_deleters():
    run("""
        def churn():
            while True:
                Consumer(st.asarray(np.ones(4))).delete_without_the_gil()
        threading.Thread(target=churn, daemon=True).start()
        time.sleep(0.05)
    """)


@posix
def test_a_child_of_fork_releases_memory_though_the_parent_was_doing_so():
    run("""
        import warnings
        warnings.simplefilter("ignore")
        stop = threading.Event()
        Consumer(st.asarray(np.ones(4))).delete_without_the_gil()
        def churn():
            while not stop.is_set():
                Consumer(st.asarray(np.ones(4))).delete_without_the_gil()
        thread = threading.Thread(target=churn)
        thread.start()
        for _ in range(30):
            if not os.fork():
                values, alive = watched(np.ones(4))
                consumer = Consumer(st.asarray(values))
                del values
                consumer.delete_without_the_gil()
                os._exit(alive() is not None)
            assert os.wait()[1] == 0
        stop.set()
        thread.join()
    """)


def test_pytorch_may_free_a_view_of_foreign_memory():
    torch = pytest.importorskip("torch")
    memory = mmap.mmap(-1, 64)
    tensor = torch.from_dlpack(st.asarray(memory))
    x = st.asarray(torch.from_dlpack(st.asarray(tensor)).add_(2))
    del tensor
    assert x.sum() == 128
    tensor = torch.from_dlpack(x)
    del x, tensor
    memory.close()
