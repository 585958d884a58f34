"""Ctrl-C during long calls on the CPU. Each program has a process of its own, whose endless calls would take days."""

import subprocess
import sys
import textwrap

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="there a call runs to its end")

PRELUDE = """
import os, signal, threading, time
import sateen as st

# A shell's background jobs start with Ctrl-C ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)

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
        "st.scan(lambda x, _: (st.cos(x), None), st.ones(2), length=1 << 50)",
        "st.scan(lambda x, _: (st.roll(x, 1), None), st.ones(500), length=1 << 50)",
        "st.fuse(lambda x: st.scan(lambda x, _: (st.cos(x), None), x, length=1 << 50))(st.ones(2))",
        "st.fuse(lambda x: st.exp(x).sum())(ones(1 << 50))",
        "st.fuse(lambda x: [x.sum().item()])(ones(1 << 50))",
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


def test_a_stopped_loop_leaves_the_arrays_of_its_fused_call_as_they_were():
    run("""
        state, calls = st.ones(2), st.zeros(1)

        @st.fuse
        def advance():
            calls[:] = 1
            state[:] = st.scan(lambda x, _: (st.cos(x), None), state, length=1 << 50)[0]

        assert is_stopped(advance)
        assert state.tolist() == [1, 1] and calls.tolist() == [0]
    """)


def test_the_arrays_that_a_stopped_fused_call_kept_are_computed_when_they_are_used():
    run("""
        kept, steps = {"weights": st.arange(4.0)}, st.zeros(1)

        @st.fuse
        def step():
            kept["weights"] = kept["weights"] * 2
            kept["loss"] = st.sum(ones(1 << 50))
            steps[...] += kept["loss"]

        assert is_stopped(step)
        del kept["loss"]
        assert kept["weights"].tolist() == [0, 2, 4, 6] and steps.tolist() == [0]
    """)


def test_one_ctrl_c_in_a_fused_function_s_own_code_stops_what_it_had_deferred():
    run("""
        @st.fuse
        def step():
            total = st.sum(ones(1 << 50))
            time.sleep(60)
            return total

        assert is_stopped(step)
        assert st.sum(ones(4)) == 4
    """)


def test_a_second_ctrl_c_gives_up_an_array_that_a_stopped_fused_call_kept():
    run("""
        kept = []
        assert is_stopped(st.fuse(lambda: kept.append(st.sum(ones(1 << 50)))))
        assert is_stopped(lambda: float(kept[0]))
        try:
            float(kept[0])
        except Exception as error:
            assert "interrupt" in str(error).lower(), error
        else:
            raise AssertionError("it has no value to give")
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
