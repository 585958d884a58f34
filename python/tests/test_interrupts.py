"""A `KeyboardInterrupt` that arises in Python code which Sateen calls always reaches the caller."""

import contextlib
import sys

import numpy as np
import pytest

import sateen as st


class Count:
    def __index__(self):
        return 1


class Pair:
    def __len__(self):
        return 2

    def __iter__(self):
        return iter([2, 2])


class Row(list):
    def __len__(self):
        return super().__len__()


class Proxy:
    """Runs Python code for each attribute that it is asked for."""

    def __init__(self, target):
        self.target = target

    def __getattr__(self, name):
        return getattr(self.target, name)

    def __repr__(self):
        return "proxy"


class Listed:
    def __array__(self, dtype=None, copy=None):
        return np.ones(2)


CALLS = """
    x * Proxy(np.float32(2)); x * Proxy(np.ones(2)); x @ Proxy(np.ones(2)); x < Listed(); x == Proxy(None)
    x[Count()]; x[Listed()]; x.sum(Count()); x.reshape(Pair()); st.repeat(x, Count()); st.split(x, Count())
    st.split(x, Pair()); st.tensordot(x, x, Count()); st.concat(Row([x])); st.asarray(Row([Row([1])]))
    x.astype(np.dtype("f4")); x.astype(Proxy(None)); x.dtype == np.dtype("f4"); st.result_type(np.dtype("f4"))
    np.add(x, Listed()); np.where(x > 0, Listed(), "a"); x + np.ma.ones(2); x * np.timedelta64(1, "s")
"""


@pytest.mark.parametrize("call", [call.strip() for line in CALLS.strip().splitlines() for call in line.split(";")])
def test_an_interrupt_in_any_python_function_that_a_call_enters_is_raised(call):
    code, names = compile(call, "<call>", "eval"), globals() | {"x": st.ones((2, 2))}

    def run(interrupted):
        """Make the call, interrupt one of the functions that it enters, and count them."""
        entered = 0

        def trace(frame, event, argument):
            nonlocal entered
            # Python itself drops an error that arises while it closes a generator.
            if frame.f_code.co_name not in ("<genexpr>", "_leaves"):
                entered += 1
                if entered == interrupted:
                    raise KeyboardInterrupt

        with contextlib.suppress(Exception):
            earlier = sys.gettrace()
            sys.settrace(trace)
            try:
                eval(code, names)
            finally:
                sys.settrace(earlier)
        return entered

    run(None)
    count = run(None)
    assert count > 1
    for number in range(1, count + 1):
        with pytest.raises(KeyboardInterrupt):
            run(number)
