"""Memory levels off however long a program runs, and running out of it raises an error."""

import ast
import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it measures and caps memory as Linux does")

MEASURE = """
import resource, sateen as st
def in_use(field):
    return int(open("/proc/self/statm").read().split()[field]) * resource.getpagesize()
"""

# `x` fits once, and no copy of it does. `wide` takes no memory itself.
CAPPED = """
import itertools, pickle, sys
x, small = st.arange(1 << 24), st.arange(1 << 22) + 1000
wide = st.broadcast_to(st.ones(1), (1 << 40,))
st.save("x.npy", x)
st.Device("cpu").release_pool()
resource.setrlimit(resource.RLIMIT_AS, (in_use(0) + (96 << 20),) * 2)
raised = {}
for call in sys.argv[1:]:
    try:
        eval(call)
    except Exception as error:
        raised[call] = type(error).__name__
assert (small + 1).sum() == small.sum() + small.size and x[-1] == x.size - 1
print(raised)
"""

REFUSED = {
    "MemoryError": (
        *("st.zeros(1 << 50)", "x + 1", "st.fuse(st.exp)(x)", "x[:, None] @ x[None]", "st.concat([x, x])"),
        *("x.tobytes()", "x.tolist()", "small.tolist()", "wide.tolist()", "st.zeros((1 << 40, 0)).tolist()"),
        *("pickle.dumps(x, 4)", "pickle.dumps(x[::-1], 5)", "x[::-1].digest()", "st.save('y.npy', wide)"),
        *("st.load('x.npy')", "st.asarray(range(1 << 40))", "st.asarray([[0] * 9999] * 9999)"),
        *("st.sort(x)", "st.sort(small[:, None] * 0.5 + [0, 1], None)", "st.unique_all(small)", "st.isin(0, x)"),
        *("st.nonzero(x)", "x[x > 0]", "st.cumsum(x)", "st.repeat([1], [1 << 40])", "st.tile(x, 1 << 20)"),
        *("st.split(x, range(1 << 40))", "st.split(x, itertools.count())", "st.concat(itertools.repeat(x[:1]))"),
        *("st.concat([x[:1]] * 10**6)", "st.stack(x)", "st.stack(range(1 << 70))", "st.asarray([[x[:1]] * 999] * 999)"),
        *(
            "st.broadcast_arrays(*[x] * 10**6)",
            "st.unstack(x)",
            "st.split(wide, 1 << 40)",
            "list(wide)",
            "st.random.default_rng(0).permutation(1 << 24)",
        ),
    ),
    "ValueError": (
        *("st.zeros((1,) * 33)", "st.zeros(range(1 << 40))", "x[(None,) * 32]", "st.meshgrid(*[[1]] * 33)"),
        *("st.zeros(1 << 64)", "st.zeros((0, 1 << 40, 1 << 40))", "wide[:, None] + wide", "st.tile(wide, 1 << 40)"),
        *("st.arange(1e300)", "st.eye(1 << 40)", "st.tensordot(wide, wide, 0)"),
    ),
}

TRAINING = """
import sys
rng = st.random.default_rng(0)
data, weights, velocity = rng.normal(size=(64, 8)), st.zeros((8, 1)), st.zeros((8, 1))

@st.fuse
def descend(weights, velocity, gradient, rate):
    velocity[...] = 0.5 * velocity + gradient
    weights -= rate * velocity

def train(steps):
    for step in steps:
        batch = data[rng.integers(64, size=8 + step % 4)]
        error = batch @ weights - batch.sum(1, keepdims=True)
        descend(weights, velocity, batch.T @ error, 0.002 + 0.01 / (step + 1))
        loss = st.mean(error * error).item()
    return loss, in_use(1)

print(train(range(500))[1], *train(range(500, int(sys.argv[1]))))
"""


def run(program, *arguments, **options):
    command = [sys.executable, "-c", MEASURE + program, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def test_what_does_not_fit_under_a_cap_raises_and_leaves_the_process_working(tmp_path):
    expected = {call: name for name, calls in REFUSED.items() for call in calls}
    # A thread's own arena would take 64 MiB of the room under the cap.
    environment = os.environ | {"MALLOC_ARENA_MAX": "1"}
    assert ast.literal_eval(run(CAPPED, *expected, cwd=tmp_path, env=environment, timeout=300)) == expected


def test_memory_levels_off_in_a_training_loop():
    """SATEEN_STEPS lengthens the loop."""
    early, loss, late = map(float, run(TRAINING, os.environ.get("SATEEN_STEPS", "5000")).split())
    print(f"{early:.0f} bytes after 500 steps, and {late:.0f} at the end")
    assert late <= early + (256 << 10) and loss < 1e-6
