"""Ctrl-C during long calls on the CPU. Each program has a process of its own, whose endless calls would take days."""

import subprocess
import sys
import textwrap

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="there a call runs to its end")

PRELUDE = """
import os, signal, threading, time
import sateen as st

def ones(*shape):
    return st.broadcast_to(st.ones(()), shape)

def press_soon():
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()

def is_stopped(call):
    press_soon()
    try:
        call()
    except KeyboardInterrupt:
        return True

def sum_for_a_second():
    size, took = 1 << 24, 0
    while took < 1:
        start = time.monotonic()
        assert st.sum(ones(size)) == size
        size, took = 2 * size, time.monotonic() - start
"""


def run(program):
    subprocess.run([sys.executable, "-c", PRELUDE + textwrap.dedent(program)], check=True, timeout=120)


@pytest.mark.parametrize(
    "call",
    [
        "st.sum(ones(1 << 50))",
        "ones(64, 1 << 42) @ ones(1 << 42, 64)",
        "st.fuse(lambda x: st.exp(x).sum())(ones(1 << 50))",
    ],
)
def test_ctrl_c_stops_an_endless_call_each_time(call):
    run(f"""
        for _ in range(2):
            assert is_stopped(lambda: {call})
            assert st.sum(ones(1 << 20)) == 1 << 20
            signal.signal(signal.SIGINT, signal.default_int_handler)
    """)


def test_a_stopped_write_leaves_the_array_as_it_was():
    run("""
        totals = st.arange(1 << 21, dtype=st.float32)
        assert is_stopped(lambda: st.sum(ones(1 << 20, 1 << 22), axis=1, out=totals[::-2], accumulate=True))
        assert st.all(totals == st.arange(1 << 21))
    """)


def test_a_handler_that_raises_nothing_runs_once_and_loses_no_result():
    run("""
        seen = []
        for handler in (lambda *_: seen.append(1), signal.SIG_IGN):
            signal.signal(signal.SIGINT, handler)
            press_soon()
            sum_for_a_second()
        assert seen == [1]
    """)


def test_ctrl_c_leaves_the_calls_of_other_threads_alone():
    run("""
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor() as pool:
            other = pool.submit(sum_for_a_second)
            assert is_stopped(lambda: st.sum(ones(1 << 50)))
            other.result()
    """)


def test_ctrl_c_stops_a_child_that_another_thread_forked():
    run("""
        from concurrent.futures import ThreadPoolExecutor
        def fork():
            st.sum(ones(1 << 20))
            if (child := os.fork()) == 0:
                signal.alarm(60)
                os._exit(0 if is_stopped(lambda: st.sum(ones(1 << 50))) else 1)
            return os.waitpid(child, 0)[1]
        with ThreadPoolExecutor() as pool:
            assert pool.submit(fork).result() == 0
    """)
