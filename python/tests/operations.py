"""The table of differentiable operations. A new row is tested in every way that test_derivatives.py knows."""

import dataclasses
from collections.abc import Callable

import numpy as np

import sateen as st


@dataclasses.dataclass(frozen=True)
class Row:
    """A function, the shapes of its arguments, and the range that their elements are drawn from."""

    function: Callable
    shapes: tuple = ((3, 4),)
    low: float = -2.0
    high: float = 2.0
    takes_complex: bool = True

    def arguments(self, seed, dtype="float64", device="cpu", batch=()):
        rng = np.random.default_rng(seed)
        values = [rng.uniform(self.low, self.high, batch + shape) for shape in self.shapes]
        if dtype.startswith("complex"):
            values = [real + 1j * rng.uniform(0.2, 0.9, np.shape(real)) for real in values]
        return [st.asarray(np.asarray(value, dtype), device=device) for value in values]


def real(function, *shapes, **options):
    return Row(function, shapes or ((3, 4),), takes_complex=False, **options)


def both(function, *shapes, **options):
    return Row(function, shapes or ((3, 4),), **options)


def at(x, positions):
    return st.asarray(positions, device=x.device)


def written(write):
    """The function that gives a copy of its first argument, after `write` has changed that."""

    def function(x, *others):
        y = x * x
        write(y, *others)
        return y

    return function


def assigning(key):
    return written(lambda y, value: y.__setitem__(key(y) if callable(key) else key, value))


def shift(y):
    y[1:] += 2 * y[:-1]
    y[::2, 1] *= y[1, ::3]


def filled_in(x):
    y = st.zeros((4, 3), x.dtype, device=x.device)
    for row in range(3):
        y[row + 1] = st.sin(y[row]) + x[row, 1:] * x[2 - row, 0]
    return y


def from_parts(x):
    z = st.ones(x.shape, st.complex128, device=x.device)
    z.real[1:] = x[:2]
    z.imag = x * x
    return z * z


def damped(state, x):
    position, speed, steps = state
    return (position + 0.3 * speed, 0.9 * speed - st.sin(position) * x, steps + 1), position * speed


def recurrent(h, xs, w, reverse=False):
    return st.scan(lambda h, x: (st.tanh(h @ w + x), h.sum()), h, xs, reverse=reverse)


def nested_loops(x, w):
    inner = lambda c, _: (st.sin(c) * w, None)  # noqa: E731
    return st.scan(lambda c, row: (st.scan(inner, c + row, length=3)[0], c), x[0], x)


def looked_up(table, x):
    step = lambda c, i: (st.sin(c) * st.take(table, i, axis=0, mode="clip"), None)  # noqa: E731
    return st.scan(step, x, at(x, [2, 0, 2, 1]))[0]


@st.custom_vjp
def ruled(x, y):
    return st.sin(x) * y


ruled.defvjp(lambda x, y: (ruled(x, y), (st.cos(x), st.sin(x), y)), lambda r, g: (r[0] * r[2] * g, r[1] * g))

PAIR, INDEX = ((3, 4), (4,)), [2, 0, 2, 2, 1]


def named(kind, names, *shapes, **options):
    return {name: kind(getattr(st, name), *shapes, **options) for name in names.split()}


ELEMENTWISE = {
    **named(both, "positive negative abs sign square one_minus conj real imag round"),
    **named(both, "exp exp2 expm1 sin cos atan sinh cosh tanh asinh"),
    **named(both, "reciprocal sqrt log log2 log10 log1p", low=0.3),
    **named(both, "tan asin acos atanh", low=-0.8, high=0.8),
    **named(both, "acosh", low=1.2, high=3),
    **named(real, "cbrt erf erfc sigmoid logb ceil floor trunc round_away"),
    **named(real, "fast_tanh fast_sigmoid", low=-7, high=7),
    **named(real, "lgamma tgamma", low=-3, high=5),
    **named(both, "add subtract multiply", *PAIR),
    **named(both, "divide pow", *PAIR, low=0.3),
    **named(real, "minimum maximum hypot logaddexp atan2 copysign floor_divide remainder nextafter", *PAIR),
    **named(both, "fma", (3, 1), (4,), ()),
    **named(real, "clip", (6, 4), (4,), (6, 1)),
}

REDUCTIONS = {
    f"{name} {axis}": kind(lambda x, name=name, axis=axis: getattr(st, name)(x, axis=axis), (3, 2, 5))
    for kind, names in ((both, "sum prod mean var std norm sum_squares sum_abs max_abs"), (real, "min max"))
    for name in names.split()
    for axis in (None, 1, (0, 2))
}

OTHERS = {
    "cube": both(lambda x: x**3),
    "where": both(lambda x, y: st.where(x.real > 0, x * y, y), *PAIR),
    "complex of real": real(lambda x: st.astype(x, st.complex128) * (1 + 2j) + st.exp(1j * x)),
    "softmax": real(lambda x: (e := st.exp(x - x.max(axis=-1, keepdims=True))) / e.sum(axis=-1, keepdims=True)),
    "standardize": real(lambda x: st.standardize(x, axis=1)),
    "own reduction": real(
        lambda a, b: st.reduce(lambda p, q: (p[0] * q[0], p[1] * q[0] + q[1]), (a, b), (1, 0), axis=0), (7, 2), (7, 2)
    ),
    "cumulative_sum": both(lambda x: st.cumulative_sum(x * x, axis=0, include_initial=True)),
    "cumulative_prod": both(lambda x: st.cumulative_prod(x, axis=0), (7, 2)),
    "transpose": both(lambda x: x.T * x.reshape(4, 3)),
    "permute and flip": both(lambda x: st.flip(st.permute_dims(x * x, (2, 0, 1)), axis=(0, 2)), (2, 3, 4)),
    "slices": both(lambda x: x[1:, :-1] * x[:-1, :0:-1] + x[0, 1] * x[::2, 1:]),
    "elements": both(lambda x: sum(x[i] * x[(3 * i) % 20] for i in range(20)), (20,)),
    "diagonal": both(lambda x: st.diagonal(x, offset=1) * st.diagonal(x)),
    "reshaped slice": both(lambda x: x.reshape(2, 6)[:, 1:5] * x.reshape(-1)[2:10].reshape(2, 4)),
    "broadcast": both(lambda x: st.broadcast_to(x[:, None, 1:], (2, 3, 5, 3)) ** 2),
    "joins": both(lambda x, y: st.concat([x * x, st.stack([y, x[0] * y])]), *PAIR),
    "roll": both(lambda x: st.roll(x, (1, -1), axis=(0, 1)) * x),
    "repeat and tile": both(lambda x: st.repeat(x, 2, axis=0) * st.tile(x, (2, 1))),
    "triangles": both(lambda x: st.tril(x) * x + st.diff(st.triu(x, k=1), axis=0, prepend=x[:1])),
    "slice written": both(assigning((slice(1, None), slice(None, None, -1))), *PAIR),
    "overlapping writes": both(written(shift)),
    "zeros filled in": both(filled_in),
    "parts written": real(from_parts),
    "rows put": both(written(lambda y, v: st.put(y, at(y, INDEX), v, axis=0, mode="clip")), (3, 4), (5, 4)),
    "elements put": both(assigning(lambda y: (at(y, INDEX), at(y, [0, 1, 0, 3, 1]))), (3, 4), (5,)),
    "masked write": real(assigning(lambda y: y > 1), (3, 4), ()),
    "take": both(lambda x: st.take(x, at(x, INDEX), axis=0) * st.take(x, at(x, INDEX[::-1]), axis=0)),
    "index": both(lambda x: x[:, at(x, INDEX)] ** 2 + x[at(x, INDEX), at(x, INDEX)]),
    "take_along_axis": real(lambda x: st.take_along_axis(x * x, st.argsort(x, axis=0)[:2], axis=0)),
    "take from a broadcast": both(lambda x: st.take_along_axis(x[:1] ** 2, at(x, [[0, 3], [3, 3]]), axis=1)),
    "sort": both(lambda x: st.sort(x, axis=0, descending=True) * x),
    "matmul": both(st.matmul, (3, 4), (4, 2)),
    "long matmul": both(st.matmul, (3, 70), (70, 5)),
    "batched matmul": both(st.matmul, (2, 1, 3, 20), (3, 20, 5)),
    "shared weights": both(st.matmul, (2, 9, 20), (20, 5)),
    "vector products": both(lambda a, v: (a @ v) @ a + v @ v + st.vecdot(a, v)[0], *PAIR),
    "einsum": both(lambda a, b: st.einsum("ijj,ki->kj", a, b), (2, 3, 3), (4, 2)),
    "scan": both(lambda x, xs: st.scan(damped, (x, st.zeros_like(x), at(x, 0)), xs)[1], (4,), (5, 4), high=0),
    "recurrent": real(recurrent, (2, 3), (4, 2, 3), (3, 3)),
    "recurrent, reversed": real(lambda h, xs, w: recurrent(h, xs, w, True), (2, 3), (4, 2, 3), (3, 3)),
    "nested scans": real(nested_loops, *PAIR),
    "scan over a table": real(looked_up, *PAIR),
    "checkpoint in scan": real(
        lambda x, w: st.scan(st.checkpoint(lambda c, row: (st.sin(c * w) * row, c)), w, x), *PAIR
    ),
    "NumPy operand": both(lambda x: st.sin(x * np.arange(4, dtype="float32"))),
    "top_k": real(lambda x: st.top_k(x * x, 2)[0]),
    "segment_sum": both(lambda x: st.segment_sum(x * x, at(x, INDEX), 4), (5, 2)),
    "add_at": both(written(lambda y, v: st.add_at(y, at(y, INDEX), v * v)), (3, 4), (5, 4)),
    "minimum_at": real(written(lambda y, v: st.minimum_at(y, at(y, INDEX), v + 2)), (3, 4), (5, 4)),
    "maximum_at": real(written(lambda y, v: st.maximum_at(y[:, 1], at(y, INDEX), v + 1)), (3, 4), (5,)),
    "quantiles": real(lambda x: st.median(x, axis=1) * st.quantile(x, 0.3)),
    "pad": both(lambda x: sum(st.pad(x * x, 2, mode=mode) for mode in ("constant", "edge", "reflect", "wrap"))),
    "interp": real(lambda x, xp, fp: st.interp(x, st.sort(xp), fp), (9,), (5,), (5,)),
    "convolve": both(st.convolve, (7,), (3,)),
    "fft": both(lambda x: st.fft.fftshift(st.fft.fftn(x * x, (2, 5), norm="ortho")) + st.fft.ifft(x[:2], 5)),
    "rfft": real(lambda x: st.fft.rfft(x * x, 6) + st.fft.ihfft(x, 7)),
    "irfft": both(lambda x: st.fft.irfftn(x * x) + st.fft.hfft(x, 7)[:, 1:]),
    "vmap": both(lambda x, y: st.vmap(lambda row: st.norm(row * y) * row[1:], 0, 1)(x), *PAIR),
    "checkpoint": both(lambda x, y: st.checkpoint(lambda x: st.sin(x) * st.checkpoint(st.cos)(x * y))(x) * x, *PAIR),
    "custom_vjp": real(ruled, (4,), (4,)),
    "custom_vjp in vmap": real(st.vmap(ruled, (0, None)), *PAIR),
    "custom_vjp in scan": real(lambda xs, y: st.scan(lambda c, x: (ruled(c, x), None), y, xs)[0], *PAIR),
    "gradient": real(st.grad(lambda x: st.sum(st.tanh(x @ x.T)))),
}

TABLE = ELEMENTWISE | REDUCTIONS | OTHERS
