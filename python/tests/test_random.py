"""The generator takes NumPy's arguments, and its values depend only on the seed and the order of draws."""

import copy
import pickle

import numpy as np
import pytest
from checks import same
from scipy import stats

import sateen as st


def sample(rng, device="cpu"):
    draws = [
        rng.uniform(-1, 2, (2, 3), dtype=st.float16, device=device),
        rng.normal([0, 10], 2.0, device=device),
        rng.integers(-5, 5, 4, st.int8, device=device),
        rng.permutation(7, device=device),
    ]
    assert all(draw.device == device for draw in draws)
    return [draw.digest() for draw in draws]


def test_a_seed_gives_the_same_values_on_every_device(device):
    assert sample(st.random.default_rng(3), device) == sample(st.random.default_rng(3))
    assert sample(st.random.default_rng(3)) != sample(st.random.default_rng(4)) != sample(st.random.default_rng())


def test_a_seed_may_be_huge_or_a_sequence():
    seeds = [1, 2**64 + 1, [1, 2], (2, 1)]
    first, second = ([tuple(sample(st.random.default_rng(seed))) for seed in seeds] for _ in range(2))
    assert first == second and len(set(first)) == 4


def test_draws_follow_their_parameters(device):
    rng = st.random.default_rng(0)
    uniform, normal = rng.uniform(2, 6, 40_000, device=device), rng.normal(-3, 2, 40_000, device=device)
    assert 2 <= uniform.min() < 2.01 and 5.99 < uniform.max() < 6
    assert abs(normal.mean() + 3) < 0.05 and abs(normal.std() - 2) < 0.05
    assert st.unique_values(rng.integers(3, size=200, device=device)).tolist() == [0, 1, 2]
    assert st.unique_values(rng.integers(254, 256, 200, st.uint8, device=device)).tolist() == [254, 255]
    assert rng.integers([1, 7], [1, 7], endpoint=True, device=device).tolist() == [1, 7]
    assert rng.integers(2**64, size=50, dtype=st.uint64, device=device).max() > 2**63
    assert rng.random().shape == ()


def test_a_permutation_moves_whole_slices(device):
    x = st.arange(40, device=device).reshape(2, 20)
    y = st.random.default_rng(0).permutation(x, axis=1)
    assert y.tolist() != x.tolist()
    same(st.sort(y), x)
    same(y[1] - y[0], np.full(20, 20))


def test_a_generator_is_saved_restored_and_split():
    rng = st.random.default_rng(1)
    sample(rng)
    restored, copied = pickle.loads(pickle.dumps(rng)), copy.copy(rng)
    assert sample(rng) == sample(restored) == sample(copied)
    assert len({tuple(sample(each)) for each in [*rng.spawn(2), rng]}) == 3


@pytest.mark.parametrize(
    "mistake",
    [
        lambda rng: rng.integers(5, 5),
        lambda rng: rng.integers(300, dtype=st.uint8),
        lambda rng: rng.integers(np.uint8(0), dtype=st.uint8),
        lambda rng: rng.integers(np.int64(-1), 5, dtype=st.uint8),
        lambda rng: rng.integers(2**63 + 1, 2**63, dtype=st.uint64, endpoint=True),
        lambda rng: rng.normal(0, -1),
        lambda rng: rng.normal(0, np.float32(-1)),
        lambda rng: rng.uniform(0, float("inf")),
        lambda rng: rng.uniform([0, 1], 2, size=3),
        lambda rng: rng.permutation(-1),
        lambda rng: st.random.default_rng(-1),
    ],
)
def test_a_mistake_raises_and_draws_nothing(mistake):
    rng = st.random.default_rng(0)
    with pytest.raises(ValueError):
        mistake(rng)
    assert sample(rng) == sample(st.random.default_rng(0))


def test_an_empty_range_among_arrays_gives_its_low_end(device):
    assert st.random.default_rng(0).integers([5, 1], [3, 2], device=device).tolist() == [5, 1]


def test_arrays_serve_as_seeds_and_counts_and_a_list_is_not_shuffled():
    a, b = st.random.default_rng(np.array([1, 2])), st.random.default_rng([1, 2])
    assert a.permutation(st.asarray(9)).tolist() == b.permutation(9).tolist()
    with pytest.raises(TypeError, match="not a list"):
        a.shuffle([1, 2])


@pytest.mark.parametrize("dtype", [st.float32, st.float64])
@pytest.mark.parametrize("k", [0.2, 1, 3.5, 1e6])
def test_gamma_values_follow_their_distribution(device, dtype, k):
    drawn = st.random.default_rng(1).gamma(k, 2, 20_000, dtype=dtype, device=device)
    assert drawn.dtype == dtype and stats.kstest(np.asarray(drawn), stats.gamma(k, scale=2).cdf).pvalue > 1e-3


def test_exponential_and_gamma_values_take_arrays_of_parameters(device):
    rng, scales = st.random.default_rng(2), st.asarray([[0.5], [4]], device=device)
    units = np.asarray(rng.exponential(scales, (2, 10_000)) / scales)
    assert stats.kstest(units.ravel(), "expon").pvalue > 1e-3
    assert rng.gamma([1, 2, 3], scales).shape == (2, 3)
    np.testing.assert_array_equal(rng.gamma(st.asarray([0, -1], device=device)), [0, np.nan])
    for bad in (lambda: rng.exponential(-1), lambda: rng.gamma(-1), lambda: rng.gamma(1, -1)):
        pytest.raises(ValueError, bad)


def test_choices_follow_their_probabilities(device):
    rng, p = st.random.default_rng(3), [0, 0.5, 0, 0.2, 0.3, 0]
    counts = np.bincount(rng.choice(6, 20_000, p=p, device=device).tolist(), minlength=6)
    assert not counts[[0, 2, 5]].any() and stats.chisquare(counts[[1, 3, 4]], [10_000, 4000, 6000]).pvalue > 1e-3
    firsts, seconds = np.array([rng.choice(6, 2, False, p).tolist() for _ in range(1000)]).T
    assert (firsts != seconds).all() and abs((firsts == 1).mean() - 0.5) < 0.06
    assert abs((seconds[firsts == 1] == 4).mean() - 0.6) < 0.08


@pytest.mark.parametrize(("count", "size"), [(50, 50), (1000, 400), (20_000, 1200), (1 << 50, 1000)])
def test_choices_without_replacement_differ_and_are_even(device, count, size):
    chosen = np.asarray(st.random.default_rng(4).choice(count, size, replace=False, device=device))
    assert len(set(chosen)) == size and 0 <= chosen.min() <= chosen.max() < count
    assert stats.kstest(chosen[: size // 2] / count, "uniform").pvalue > 1e-3


def test_choice_takes_slices_and_refuses_what_cannot_be_chosen(device):
    rng, x = st.random.default_rng(5), st.reshape(st.arange(6, device=device), (2, 3))
    assert rng.choice(x, (4, 5), axis=1).shape == (2, 4, 5) and rng.choice(x).shape == (3,)
    assert rng.choice(0, 0).shape == (0,) and rng.choice(7).shape == ()
    for arguments in [(0,), (3, 4, False), (2, 1, True, [1]), (2, 1, True, [0.5, 0.6]), (2, 1, True, [-1, 2])]:
        pytest.raises(ValueError, rng.choice, *arguments)
    pytest.raises(ValueError, rng.choice, 2, 2, False, [1, 0])
