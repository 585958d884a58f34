"""Whole models' gradients against PyTorch's, where that is installed."""

import numpy as np
import pytest

import sateen as st

torch = pytest.importorskip("torch")


def log_softmax(xp, x):
    shifted = x - (x.amax(-1, keepdim=True) if xp is torch else x.max(-1, keepdims=True))
    return shifted - xp.log(xp.exp(shifted).sum(-1)[..., None])


def normalised(xp, x):
    centred = x - x.mean(-1)[..., None]
    return centred / xp.sqrt((centred**2).mean(-1)[..., None] + 1e-5)


def language_model(xp, table, mix, up, down):
    """One block of causal attention, with tied embeddings."""
    words = xp.asarray(np.random.default_rng(0).integers(0, 11, (3, 8)), device=table.device)
    x = table[words[:, :-1]]
    q, k, v = (part.reshape(3, 7, 2, 10).swapaxes(1, 2) for part in (normalised(xp, x) @ w for w in mix))
    visible = xp.tril(xp.ones((7, 7), device=table.device)) > 0
    attention = xp.exp(log_softmax(xp, xp.where(visible, q @ k.mT / 3, -np.inf)))
    x = x + (attention @ v).swapaxes(1, 2).reshape(3, 7, 20)
    h = normalised(xp, x) @ up
    scores = log_softmax(xp, (x + (h * (1 + xp.erf(h / 2**0.5)) / 2) @ down) @ table.T).reshape(21, 11)
    return -scores[xp.arange(21, device=table.device), words[:, 1:].reshape(21)].mean()


def convolution(xp, images, kernel, dense):
    """A convolution by shifted slices, a ramp, and pooling."""
    maps = sum(images[:, i : i + 6, j : j + 6] @ kernel[i, j] for i in range(3) for j in range(3))
    blocks = xp.maximum(maps, xp.zeros_like(maps)).reshape(2, 3, 2, 3, 2, 4)
    pooled = blocks.amax((2, 4)) if xp is torch else blocks.max((2, 4))
    return log_softmax(xp, pooled.reshape(2, 36) @ dense)[:, 1].sum()


def gated_recurrence(xp, xs, w, u):
    def step(h, x):
        gates = x @ w + h @ u
        keep = xp.sigmoid(gates[:, :5])
        h = keep * h + (1 - keep) * xp.tanh(gates[:, 5:])
        return h, (h**2).sum()

    h = xp.zeros_like(xs[0] @ w[:, :5])
    if xp is st:
        return st.scan(step, h, xs)[1].sum()
    total = 0
    for x in xs:
        h, y = step(h, x)
        total = total + y
    return total


def circuit(xp, state, gate, angles):
    """A complex state under a matrix and phases."""
    for angle in angles.real:
        state = xp.exp(1j * angle) * (gate @ state)
        state = state / xp.sqrt((xp.abs(state) ** 2).sum())
    return (xp.conj(state[0]) * state[1]).imag + xp.abs(xp.log(state[2]))


@pytest.mark.parametrize(
    ("model", "shapes"),
    [
        (language_model, [(11, 20), (3, 20, 20), (20, 40), (40, 20)]),
        (convolution, [(2, 8, 8, 3), (3, 3, 3, 4), (36, 5)]),
        (gated_recurrence, [(9, 4, 3), (3, 10), (5, 10)]),
        (circuit, [(6,), (6, 6), (3, 6)]),
    ],
)
def test_a_model_has_pytorchs_gradients(model, shapes, device):
    rng = np.random.default_rng(1)
    values = [rng.normal(size=shape) / 3 + (1j * rng.normal(size=shape) if model is circuit else 0) for shape in shapes]
    theirs = [torch.tensor(value, requires_grad=True) for value in values]
    expected = torch.autograd.grad(model(torch, *theirs), theirs)
    got = st.grad(lambda ours: model(st, *ours))([st.asarray(value, device=device) for value in values])
    for ours, slope in zip(got, expected, strict=True):
        np.testing.assert_allclose(ours.to_device("cpu"), slope.resolve_conj(), rtol=1e-9, atol=1e-12)
