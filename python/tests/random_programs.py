"""Seeded random functions of arrays, with arguments for them, for the tests of exported code."""

import random
import re
from pathlib import Path

import numpy as np

import sateen as st

DTYPES = [
    getattr(st, name) for name in ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
]
DTYPES += [st.bfloat16, st.float16, st.complex32, st.complex64, st.complex128] + [st.float32, st.float64] * 5
TABLE = (Path(__file__).parents[2] / "docs/operations.md").read_text("utf-8")
#: Each elementwise function, with its number of operands.
ELEMENTWISE = {name: operands.count(",") + 1 for name, operands in re.findall(r"^\| `(\w+)\((.*?)\)`", TABLE, re.M)}
REDUCTIONS = [
    "sum",
    "prod",
    "mean",
    "var",
    "std",
    "norm",
    "min",
    "max",
    "argmin",
    "argmax",
    "any",
    "all",
    "count_nonzero",
]
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, np.inf, -np.inf, np.nan, 1e-42, 1e-310, 3e38, 1e308, 1e9, -7e22]


def values(rng, shape, dtype):
    """Mostly ordinary numbers, some of any size, and a few special ones."""
    if not st.isdtype(dtype, ("real floating", "complex floating")):
        drawn = rng.integers(-(2**63), 2**63, shape) >> rng.choice([0, 32, 56, 61], shape)
        return st.asarray(drawn & 1 if dtype == st.bool else drawn).astype(dtype)
    parts = rng.normal(size=(*shape, 2)) * np.where(
        rng.random((*shape, 2)) < 0.9, 2, 10 ** rng.normal(0, 9, (*shape, 2))
    )
    parts = np.where(rng.random(parts.shape) < 0.04, rng.choice(SPECIAL, parts.shape), parts)
    is_complex = st.isdtype(dtype, "complex floating")
    return st.asarray(parts.view(np.complex128)[..., 0] if is_complex else parts[..., 0]).astype(dtype)


def fitted(x, shape):
    """Elements of `x` in another shape."""
    size = int(np.prod(shape))
    return x if x.shape == shape else st.tile(x.reshape(-1), -(-size // x.size))[:size].reshape(shape)


def elementwise(pick, x, y, rng):
    name = pick.choice(list(ELEMENTWISE))
    return getattr(st, name)(x, *[pick.choice([fitted(y, x.shape), x, 3]) for _ in range(ELEMENTWISE[name] - 1)])


def contractible(pick, x, y, rng):
    return x * fitted(y, x.shape) + x


def cast(pick, x, y, rng):
    return x.astype(pick.choice(DTYPES))


def view(pick, x, y, rng):
    views = [x.T, x[::-1], x[..., ::2], x.reshape(-1), st.roll(x, 2, axis=-1), st.concat([x, x[:1]]), st.pad(x, 1)]
    return pick.choice(views)


def reduction(pick, x, y, rng):
    total = getattr(st, pick.choice(REDUCTIONS))(x, axis=pick.choice([None, 0, -1]), keepdims=True)
    return pick.choice([total, st.where(x == total, total, x)])


def running(pick, x, y, rng):
    return pick.choice([st.cumulative_sum, st.cumulative_prod])(x, axis=pick.choice([0, -1]))


def product(pick, x, y, rng):
    terms = pick.choice([x.shape[-1]] * 5 + [1030])
    weights = values(
        np.random.default_rng(pick.randrange(99)), (terms, 2 if terms > 99 else pick.choice([3, 35])), x.dtype
    )
    left, right = fitted(x, (min(x.shape[0], 3), terms)), pick.choice([weights, fitted(y, weights.shape[::-1]).T])
    return st.matmul_exact(left, right) * 2 + right[0]


def ordered(pick, x, y, rng):
    descending, which = pick.random() < 0.5, pick.randrange(4)
    if which < 2:
        return (st.sort, st.argsort)[which](x, axis=pick.choice([0, -1]), descending=descending)
    return st.top_k(x, 1)[1] if which == 2 else st.searchsorted(st.sort(y.reshape(-1).astype(x.dtype)), x)


def indexed(pick, x, y, rng):
    positions, mode, which = fitted(y, x.shape[:1]).astype(st.int64), pick.choice(["clip", "wrap"]), pick.randrange(4)
    if which == 0:
        return st.take(x, positions, axis=0, mode=mode)
    if which == 1:
        return st.segment_sum(x, positions, 3, mode=mode)
    written = x.copy()
    pick.choice([st.add_at, st.maximum_at] if which == 2 else [st.put])(
        written, positions, x if which == 2 else 1, mode=mode
    )
    return written


def write(pick, x, y, rng):
    written = x.copy()
    written[1:] += x[:-1]
    return written


def draw(pick, x, y, rng):
    source, dtype = pick.choice([lambda: rng, rng.split])(), pick.choice([st.float32, st.float64])
    draws = [lambda: source.normal(size=x.shape, dtype=dtype), lambda: source.uniform(-1, 2, x.shape, dtype=dtype)]
    return x + pick.choice([*draws, lambda: source.integers(0, 9, x.shape), lambda: source.permutation(x.shape[-1])])()


def loop(pick, x, y, rng):
    x, seed, noisy = x.astype(pick.choice([st.float32, st.float64])), pick.random(), pick.random() < 0.5

    def step(carry, row):
        inner = random.Random(seed).choice([contractible, running, write, loop_of_sums])(
            random.Random(seed), carry, row, rng
        )
        return (st.tanh(inner) + row + (rng.normal(size=row.shape, dtype=row.dtype) if noisy else 1)), carry.sum()

    last, sums = st.scan(step, x[0, None], x[:, None], reverse=pick.random() < 0.5)
    return last + sums.mean()


def loop_of_sums(pick, x, y, rng):
    return st.scan(lambda carry, _: (0.5 * carry + y, None), x, length=3)[0]


def gradient(pick, x, y, rng):
    inner, seed = pick.choice([contractible, view, running, product, write, loop_of_sums]), pick.random()
    x = x.astype(st.float32)
    return st.grad(lambda x: st.sin(inner(random.Random(seed), x, x * x, rng)).sum())(x)


STEPS = [elementwise] * 10 + [contractible, cast, cast, view, reduction, reduction, running, product, ordered, indexed]
STEPS += [write, draw, loop, gradient]


class Program:
    """A function of three arrays and a generator. It writes to the first array, and gives what nothing else reads."""

    def __init__(self, seed, length=16):
        pick = random.Random(seed)
        shapes = [(pick.randint(2, 6), pick.randint(2, 9)), (pick.randint(2, 40),), (2, pick.randint(1, 4), 3)]
        self.kinds, self.steps = [(shape, pick.choice(DTYPES)) for shape in shapes], []
        *known, rng = self.arguments(0)
        while len(self.steps) < length:
            step = (pick.choice(STEPS), pick.random(), *(pick.randrange(len(known)) for _ in "xy"))
            try:
                result = self.apply(step, known, rng)
            except TypeError:  # The operation does not take that dtype.
                continue
            if result.size < 400:
                known.append(result)
                self.steps.append(step)

    @staticmethod
    def apply(step, known, rng):
        function, seed, x, y = step
        return function(random.Random(seed), known[x], known[y], rng)

    def arguments(self, seed):
        rng = np.random.default_rng(seed)
        return [*(values(rng, shape, dtype) for shape, dtype in self.kinds), st.random.default_rng(seed + 5)]

    def __call__(self, *arguments):
        *known, rng = arguments
        for step in self.steps:
            known.append(self.apply(step, known, rng))
        read = {step[2] for step in self.steps}
        results = [value.copy() for number, value in enumerate(known) if number > 2 and number not in read]
        known[0][::-1] = known[0].copy()
        return results
