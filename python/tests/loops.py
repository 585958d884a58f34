"""The Python loop that `scan` stands for, and seeded random steps to compare the two on."""

import math
import random

import numpy as np

import sateen as st
from sateen._nests import leaves


def python_loop(f, carry, xs=None, length=None, reverse=False):
    count = leaves(xs)[0].shape[0] if length is None else length
    ys = [None] * count
    for row in reversed(range(count)) if reverse else range(count):
        carry, ys[row] = f(carry, st.tree_map(lambda rows, row=row: rows[row], xs))
    return carry, st.tree_map(lambda *rows: st.stack(rows), *ys)


class RandomLoop:
    """Worlds that each have a few small vectors. With `coupled`, they also read each other, or are summed."""

    def __init__(self, seed, device, coupled):
        self.seed, self.device, self.coupled = seed, device, coupled
        choice, self.data = random.Random(seed), np.random.default_rng(seed)
        self.worlds = choice.choice(
            [(), (3,), (5,), (16,), (27,), (64,), (77,), (300,), (700,), (3, 40), (1, 96)][int(coupled) :]
        )
        self.dtype = choice.choice([st.float32] * 4 + [st.float64, st.float16])
        self.count, self.reverse = choice.choice([1, 2, 3, 6, 7]), choice.random() < 0.4
        widths = [choice.randint(1, 4) for _ in range(choice.randint(1, 3))]
        self.init = {
            "vectors": [self.array(*self.worlds, width) for width in widths],
            "hits": st.zeros(self.worlds, dtype=choice.choice([st.int8, st.int32, st.uint64]), device=device),
            "alive": self.array(*self.worlds) > -0.5,
            "time": self.array(),
            "total": self.array(3, 2),
        }
        self.xs = (self.array(self.count, *self.worlds, 2), self.array(self.count))
        self.weights, self.table = self.array(12, 12), self.array(9, 2)
        self.mass = self.array(*self.worlds[choice.choice([0, -1]) :], 1)

    def array(self, *shape):
        """Noise, which may be a strided view."""
        make = lambda shape: st.asarray(self.data.uniform(-1, 1, shape), device=self.device).astype(self.dtype)  # noqa: E731
        kind = self.data.integers(4) if shape else 0
        if kind == 1:
            return st.permute_dims(make(shape[::-1]), range(len(shape))[::-1])
        return make((2 * shape[0], *shape[1:]))[::-2] if kind == 2 else make(shape)

    def run(self, scan):
        """The loop's results, and the draw after it."""
        rng = st.random.default_rng(self.seed)
        results = scan(lambda carry, x: self.step(carry, x, rng, scan), self.init, self.xs, reverse=self.reverse)
        return results, rng.random(2, device=self.device)

    def step(self, carry, x, rng, scan):
        choice = random.Random(self.seed)
        pool = [*carry["vectors"], x[0]]
        for _ in range(choice.randint(2, 8)):
            a, b = choice.choice(pool[-3:]), choice.choice(pool)
            value = choice.choice(self.operations(a, b, x[1] + carry["time"], choice, rng, scan))()
            pool.append(value[..., :6].astype(self.dtype))
        pick = lambda width: st.concat([choice.choice(pool[-4:]) for _ in range(width)], axis=-1)[..., -width:]  # noqa: E731
        total = carry["total"]
        if self.coupled and choice.random() < 0.7:
            left, right = (pick(width).reshape(-1, width) for width in (3, 2))
            total = total + choice.choice([lambda: left.T @ right, lambda: st.sum(right, axis=0) * x[1]])()
        elif choice.random() < 0.5:
            total = total.copy()
            total[1:] = total[:2] * 0.5
            total[0, choice.randrange(2)] += x[1]
        next_carry = {
            "vectors": [st.sin(pick(vector.shape[-1])) for vector in carry["vectors"]],
            "hits": carry["hits"] * 7 + (pick(1)[..., 0] > 0).astype(carry["hits"].dtype),
            "alive": carry["alive"] ^ (pick(1)[..., 0] > 0.3),
            "time": carry["time"] + 0.25,
            "total": total,
        }
        outputs = [
            pool[-1],
            carry["vectors"][0],
            next_carry["alive"],
            carry["time"],
            x[0],
            self.table[0],
            carry["total"],
        ]
        return next_carry, choice.sample(outputs + [st.mean(pool[-1])] * self.coupled, choice.randint(0, 3))

    def operations(self, a, b, time, choice, rng, scan):
        width, one = a.shape[-1], b[..., :1]

        def layer(a, weights):
            return st.matmul_exact(a, st.concat([weights, weights[:, :9]], axis=1))[..., 9:]

        def written():
            copy = a.copy()
            copy[..., choice.randrange(width) :: 2] = one
            return copy

        def substeps():
            noisy = lambda v, _: (v * 0.5 + rng.random(v.shape, device=self.device).astype(v.dtype), v[..., 0])  # noqa: E731
            last, rows = scan(noisy, a, length=3, reverse=choice.random() < 0.5)
            return last + st.moveaxis(rows, 0, -1)[..., 1:2]

        own = [
            lambda: a * one + 0.3,
            lambda: st.tanh(a - one) * time,
            lambda: st.where(a > one, a, self.mass),
            lambda: st.concat([a, b], axis=-1)[..., ::-1],
            lambda: st.stack([a[..., 0], b[..., -1], a[..., -1]], axis=-1),
            lambda: st.matmul_exact(a[..., None, :], self.weights[:width, 1 : choice.randint(2, 7)])[..., 0, :],
            lambda: st.matmul_exact(st.tanh(layer(a, self.weights[:width])), self.weights[:, 2:5]),
            lambda: st.matmul_exact(self.weights.T[:, :width], a[..., None])[..., 4::3, 0],
            lambda: st.clip(a, -abs(one), 0.5) - st.sqrt(st.square(st.minimum(a, one)) + st.maximum(one, 0.1)) / 3,
            lambda: choice.choice([st.sum, st.max, st.prod, st.var])(a, axis=-1, keepdims=True),
            lambda: st.cumulative_sum(a, axis=-1),
            lambda: (a[..., None] * b[..., None, :]).reshape(*self.worlds, -1),
            lambda: st.take_along_axis(a, st.argmax(b, axis=-1, keepdims=True), axis=-1, mode="wrap"),
            lambda: st.take(self.table, (one[..., 0] * 9).astype(st.int32), axis=0, mode="clip"),
            lambda: a + rng.normal(size=a.shape, dtype=st.float32, device=self.device),
            lambda: a * st.arange(math.prod(a.shape), device=self.device).reshape(a.shape) % 3,
            lambda: st.abs(a.astype(st.complex64) * (0.5 + 1j)),
            lambda: st.roll(a, 1, axis=-1) + st.exp(self.table[1, 0]),
            written,
            substeps,
        ]
        shared = [
            lambda: st.roll(a, 1, axis=len(self.worlds) - 1) - one,
            lambda: a - st.mean(a, axis=tuple(range(len(self.worlds)))),
            lambda: st.sort(a, axis=len(self.worlds) - 1),
            lambda: a / st.sum(st.abs(self.mass)),
            lambda: st.flip(a),
        ]
        return own + shared * self.coupled
