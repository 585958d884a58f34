"""`sateen.numpy.random` has NumPy's shapes, dtypes and distributions, though not its values."""

import pickle

import numpy
import pytest
from checks import split
from scipy import stats

import sateen as st
import sateen.numpy


def assert_follows(got, law):
    """For 20,000 draws, in which chance makes a gap of 0.016 less than once in 10,000 times."""
    levels = numpy.quantile(got, numpy.linspace(0, 1, 41), method="nearest")
    assert abs((got[:, None] <= levels).mean(0) - law.cdf(levels)).max() < 0.016


def test_a_covariance_that_is_not_positive_is_checked_as_asked():
    draw = sateen.numpy.random.multivariate_normal
    with pytest.warns(RuntimeWarning, match="semidefinite"):
        assert draw([0, 0], [[1, 2], [2, 1]], 3).shape == (3, 2)
    with pytest.raises(ValueError, match="semidefinite"):
        draw([0, 0], [[1, 2], [2, 1]], check_valid="raise")
    assert sateen.numpy.random.default_rng().multinomial([2, 5], [0.5, 0.5]).sum(1).tolist() == [2, 5]


@pytest.mark.parametrize(
    "call",
    split("""
        beta(0.5, 2); binomial(20, 0.3); binomial([3, 5000], 0.3); binomial(10**8, 0.5); chisquare(3)
        dirichlet([1, 2, 0.1]); exponential(2.0); f(5, 30); gamma(2, 3); geometric(0.2); gumbel(1, 2); laplace(1, 2)
        logistic(1, 2); lognormal(0, 0.5); multinomial(9, [0.2, 0.5, 0.3])
        multivariate_normal([1, 2], [[2, 1], [1, 3]]); negative_binomial(3, 0.4); pareto(9); poisson(3.5)
        poisson([0, 2, 70]); power(3); rayleigh(2); standard_t(9); triangular(0, 1, 4); weibull(2); randint(2, 9)
        choice([1, 5, 6]); uniform(1, 3); normal([0, 9], 2); wald([1, 3], 2); vonmises(3, [0, 2]); zipf(1.5)
        zipf([2, 900]); hypergeometric(30, 70, [1, 25, 100]); hypergeometric(4, 0, 3)
        noncentral_chisquare(2, 3); multinomial(9.5, [0.2, 0.8])
    """),
)
def test_draws_have_numpys_shapes_dtypes_and_distributions(call):
    ours, theirs, count = sateen.numpy.random.RandomState(0), numpy.random.RandomState(0), 4000
    one, expected = (eval(f"rng.{call}", {"rng": rng}) for rng in (ours, theirs))
    assert numpy.shape(one) == numpy.shape(expected) and numpy.asarray(one).dtype == numpy.asarray(expected).dtype
    size = count if call.startswith(("dirichlet", "multi")) else (count, *numpy.shape(expected))
    got, expected = (numpy.asarray(eval(f"rng.{call[:-1]}, size={size})", {"rng": rng})) for rng in (ours, theirs))
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    # Two samples of 4,000 from one distribution differ by 0.05 in a share less than once in 10,000 times.
    for level in numpy.quantile(expected, [0.05, 0.25, 0.5, 0.75, 0.95], axis=0):
        assert numpy.all(abs((got <= level).mean(0) - (expected <= level).mean(0)) < 0.05)


@pytest.mark.parametrize("is_one_by_one", [False, True])
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        *(("poisson", (mean,)) for mean in (0.3, 9.9, 10, 47.5, 1e5, 8e9)),
        *(("binomial", pair) for pair in [(1, 0.3), (19, 0.5), (20, 0.5), (300, 0.9), (10**9, 2e-8), (10**9, 0.4)]),
        *(("gamma", (shape,)) for shape in (0.2, 1, 2.5, 400)),
        ("beta", (0.5, 3.5)),
    ],
)
def test_draws_by_rejection_follow_their_distribution(name, parameters, is_one_by_one):
    draw, count = getattr(sateen.numpy.random.default_rng(0), name), 20_000
    if is_one_by_one:
        got = numpy.array([draw(*parameters) for _ in range(count)])
    else:
        got = numpy.asarray(draw(*(st.full(count, each) for each in parameters)))
    law = getattr(stats, name.replace("binomial", "binom"))(*parameters)
    assert_follows(got, law)


def test_certain_and_huge_counts():
    rng = sateen.numpy.random.default_rng(0)
    assert rng.binomial([0, 5, 5, 50], [0.5, 0, 1, 1]).tolist() == [0, 0, 5, 50] and rng.binomial(7, 1.0) == 7
    assert abs(rng.poisson([1e16] * 2000).std() / 1e8 - 1) < 0.1 and abs(rng.binomial(10**16, 0.5) - 5e15) < 1e9
    counts = st.stack([rng.multinomial(4, [0.25, 0, 0.75, 0]) for _ in range(2000)])
    assert (counts.sum(1) == 4).all() and counts.mean(0).round().tolist() == [1, 0, 3, 0] and not counts[:, 1::2].any()


def test_a_seed_repeats_and_python_lists_can_be_drawn_from():
    random, words = sateen.numpy.random, ["a", "b", "c", "d"]
    runs = []
    for _ in range(2):
        random.seed(3)
        deck = list(words)
        random.shuffle(deck)
        runs.append(
            (random.rand(), random.randn(2).tolist(), deck, random.choice(words), random.choice(words, 4, False))
        )
    assert runs[0] == runs[1] and sorted(runs[0][2]) == sorted(runs[0][4]) == words and type(runs[0][0]) is float
    rng = random.default_rng(1)
    assert pickle.loads(pickle.dumps(rng)).beta(1, 2) == rng.beta(1, 2)


@pytest.mark.parametrize(
    ("call", "law"),
    [
        *((f"vonmises(0, {kappa})", stats.vonmises(kappa)) for kappa in (1e-9, 0.7, 40, 1e14)),
        *((f"wald({mean}, {scale})", stats.invgauss(mean / scale, 0, scale)) for mean, scale in [(1, 2), (1e9, 1e-3)]),
        *((f"zipf({a})", stats.zipf(a)) for a in (2.2, 6)),
        ("hypergeometric(7, 5, 6)", stats.hypergeom(12, 7, 6)),
        ("hypergeometric(10**5, 10**4, 3000)", stats.hypergeom(110_000, 10**5, 3000)),
        ("noncentral_chisquare(0.5, 7)", stats.ncx2(0.5, 7)),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_rarer_draws_follow_their_distribution(call, law):
    got = numpy.asarray(eval(f"rng.{call[:-1]}, 20_000)", {"rng": sateen.numpy.random.default_rng(0)}))
    assert_follows(got, law)


@pytest.mark.parametrize(
    "call",
    split("gumbel(0, -1); rayleigh([1, -1]); vonmises(0, -1); wald(0, 1); zipf(1); hypergeometric(2, 2, 5); zipf(nan)"),
)
def test_a_parameter_out_of_range_is_refused(call):
    with pytest.raises(ValueError, match=call.partition("(")[0]):
        eval(f"rng.{call}", {"rng": sateen.numpy.random, "nan": numpy.nan})
