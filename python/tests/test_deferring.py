"""Deferring a fused function's operations changes nothing that a program can see."""

import collections
import contextlib
import dataclasses
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from checks import counting

import sateen as st

STORIES = []


def story(function):
    """A story takes a device and what wraps its functions, and yields what it sees."""
    STORIES.append(function)
    return function


def elsewhere(action):
    """Does something on another thread, and waits for its result."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(action).result()


@story
def state_that_the_body_reads_and_changes(device, wrap):
    @dataclasses.dataclass
    class Model:
        layers: collections.OrderedDict
        front: st.Array
        back: st.Array
        training: bool = True
        calls: int = 0

        @wrap
        def step(self):
            self.calls += 1
            self.back[...] = sum(self.layers.values(), self.front) * (self.calls if self.training else -1)
            self.front, self.back = self.back, self.front
            self.last = self.front + noise.normal()

    noise = np.random.default_rng(0)
    model = Model(collections.OrderedDict(), st.ones(2, device=device), st.zeros(2, device=device))
    for turn in range(4):
        model.step()
        yield model.front.tolist(), model.last.tolist()
        model.layers[turn % 2], model.training = st.full(2, turn + 0.5, device=device), turn % 2 == 0


@story
def branches_masks_and_text(device, wrap):
    @wrap
    def shrink(x):
        steps = []
        while (largest := abs(x).max()) > 1:
            x = x / 3
            steps.append(f"{x[x > 0] * 2} {largest.item()} {st.unique_values(x.astype(st.int8))!r}")
        return steps, pickle.loads(pickle.dumps(x + 1)).tolist(), float(np.median(x * 2))

    yield shrink(st.arange(-20.0, 20.0, 7, device=device))


@story
def exceptions(device, wrap):
    x, kept = st.arange(3.0, device=device), []

    @wrap
    def fail(index):
        x[...] += 1
        kept.append(x * 2)
        with contextlib.suppress(IndexError):
            x[index + 1] = -1
            kept.append(x * 3)
        x[index * 2]
        raise KeyError

    for position, error in [(0, KeyError), (2, IndexError)]:
        with pytest.raises(error):
            fail(st.asarray([position], device=device))
        yield x.tolist(), [each.tolist() for each in kept]


@story
def numpy_operands_that_change_after_their_use(device, wrap):
    @wrap
    def scale(x, factor):
        y = x * factor
        factor += 1
        return y + x * factor

    for size in (3, 100_000):
        factor = np.ones(size)
        yield scale(st.ones(size, device=device), factor).digest(), factor[0]


@story
def memory_that_is_shared_within_the_call(_, wrap):
    @wrap
    def share(x):
        y = x + 1
        theirs = np.asarray(y)
        before = y * 2
        theirs += 10
        y *= 2
        seen = theirs.tolist()
        ours = st.asarray(made := np.zeros(2))
        ours += x
        return before.tolist(), seen, made.tolist()

    yield share(st.ones(2))


@story
def memory_that_two_imports_share(_, wrap):
    x = st.arange(6.0)
    view = np.asarray(x)
    alias = st.asarray(view[1:])

    @wrap
    def mix():
        old = alias + 0
        x[...] *= 2
        new = alias + 0
        alias[...] += x[:-1]
        return [each.tolist() for each in (old, new, x + view)]

    yield mix()


@story
def other_threads(device, wrap):
    x, y, rng = st.zeros(2, device=device), st.ones(2, device=device), st.random.default_rng(0)

    @wrap
    def work():
        x[...] += 1
        seen = [elsewhere(x.tolist)]
        old = y * 2
        elsewhere(lambda: y.fill(5))
        new = y + rng.random(2, device=device)
        seen.append(elsewhere(wrap(lambda: (new + rng.random(2, device=device)).tolist())))
        x[...] += 1
        elsewhere(wrap(lambda: x.__imul__(10)))
        return seen, old.tolist(), (x + 0).tolist()

    yield work()


@story
def replays_and_recordings_within_the_call(device, wrap):
    x = st.ones(2, device=device)
    doubling, _ = st.record(lambda: x.__imul__(2), device)

    @wrap
    def work():
        before = x + 0
        x[...] += 1
        doubling.replay()
        x[...] += 1
        adding, _ = st.record(lambda: x.__iadd__(100), device)
        x[...] *= -1
        adding.replay()
        return before.tolist(), x.tolist()

    yield work()


@story
def long_loops_of_partial_writes(device, wrap):
    @wrap
    def fill(x):
        y, history = st.zeros_like(x), []
        for i in range(1, len(x)):
            y[i] = y[i - 1] + x[i]
            x[i - 1] = y[i] * 0.5
            if i % 50 == 0:
                history.append(y + 1)
        return st.stack([x, y, *history]).digest()

    yield fill(st.arange(900.0, device=device))


@story
def streams_and_devices(device, wrap):
    stream = st.Device(device).new_stream()

    @wrap
    def hop(x):
        x += 1
        there = (x * 2).to_device(stream)
        there += x
        return (there.to_device("cpu") + st.arange(3)).tolist(), x.tolist()

    yield hop(st.ones(3, device=device))


@pytest.mark.parametrize("tell", STORIES)
def test_a_story_is_the_same_fused(device, tell):
    assert list(tell(device, st.fuse)) == list(tell(device, lambda function: function))


def test_arguments_are_the_real_objects():
    arguments = (np.ones(2), 2, 0.5, [st.ones(1)], st.random.default_rng(0))
    assert all(a is b for a, b in zip(st.fuse(lambda *given: given)(*arguments), arguments, strict=True))


def test_a_checked_index_or_a_small_numpy_operand_does_not_end_the_fusion(device):
    x, rows = st.ones((1000, 8), device=device), st.arange(1000, device=device)
    with counting(device) as work:
        st.fuse(lambda: (st.exp(x)[rows] * np.arange(8.0)).sum(1))()
    assert work.allocated_bytes < x.nbytes


def test_stats_and_synchronize_run_what_is_deferred(device):
    @st.fuse
    def work(x):
        x += 1
        with counting(device) as inside:
            x += 1
            st.synchronize()
            x += 1
        return inside.launches

    assert work(st.zeros(2, device=device)) == 2


def test_no_allocation_covers_just_the_work_within_it(device):
    @st.fuse
    def work(x, kept):
        y = x + 1
        with st.no_allocation():
            y += x * 2
            kept.extend(y * 2 for _ in kept[:])
        return y * 2

    x = st.ones(2, device=device)
    assert work(x, []).tolist() == [8, 8]
    with pytest.raises(MemoryError, match="none is allowed"):
        work(x, [None])


def test_many_parameters_are_updated_with_no_allocation(device):
    @st.fuse
    def descend(weights, speeds):
        for weight, speed in zip(weights, speeds, strict=True):
            speed[...] = 0.5 * speed + weight * 0.25
            weight -= 2 * speed

    weights, speeds = ([st.ones(3, device=device) for _ in range(1500)] for _ in range(2))
    with st.no_allocation():
        descend(weights, speeds)
    assert st.stack(weights).tolist() == [[-0.5] * 3] * 1500


def test_a_result_that_cannot_be_computed_raises_wherever_it_is_used(device):
    x, kept = st.zeros(2, device=device), []

    @st.fuse
    def work():
        x[...] += 1
        kept.extend([st.ones(1 << 50, device=device), x * 3])

    with pytest.raises(MemoryError):
        work()
    assert (x.tolist(), kept[1].tolist()) == ([1, 1], [3, 3])
    for use in (lambda y: y[0].item(), lambda y: y[:2] + 1, st.fuse(lambda y: y[:2] + 1), lambda y: y.fill(0)):
        with pytest.raises(MemoryError, match="never computed"):
            use(kept[0])


LOOPS = {
    "products": "sum(st.exp(x[i : i + 50] @ x.T).sum() for i in range(0, len(x), 50))",
    "written_products": "[y[i : i + 50].__iadd__((x[i : i + 50] @ x.T).sum(1)) for i in range(0, len(x), 50)]",
    "running_sums": "st.stack([st.cumsum(x[i] * wide, 0).max() for i in range(100)])",
    "dropped_inputs": "sum(st.asarray(np.full(500_000, i), copy=True).sum() for i in range(100))",
}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems count memory in their own ways")
@pytest.mark.parametrize("loop", LOOPS)
def test_a_loop_over_chunks_needs_little_more_memory_fused(loop):
    program = f"""
import resource, numpy as np, sateen as st
x, y, wide = st.full((10_000, 4), 0.1), st.zeros(10_000), st.ones((125_000, 4))
def peak(work):
    work()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
unfused = peak(lambda: {LOOPS[loop]})
print(peak(st.fuse(lambda: {LOOPS[loop]})) - unfused)
"""
    # Each loop makes 400 MB or more in all, 4 MB at a time.
    assert int(subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout) < 64


def test_a_replay_starts_from_the_hosts_values(device):
    def work():
        total = st.asarray([1.0, 2.0], device=device)
        total += 1
        return total

    for wrapped in (work, st.fuse(work)):
        recording, total = st.record(wrapped, device)
        recording.replay()
        assert total.tolist() == [2, 3]


def test_work_that_a_replay_would_lose_is_refused(device):
    state = {"x": st.ones(2, device=device)}
    for wrap in (lambda function: function, st.fuse):
        with pytest.raises(ValueError, match=r"a = f\(a\)"):
            st.record(wrap(lambda: state.update(x=state["x"] * 2)), device)
    with pytest.raises(ValueError, match="import it before recording"):
        st.record(lambda: st.asarray(np.zeros(2)).__iadd__(1))
