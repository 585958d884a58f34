"""`numpy.random` on Sateen's generator. The distributions are NumPy's, and the values for a seed are not."""

from __future__ import annotations

import types
from typing import TYPE_CHECKING, Any

from .. import _native as st
from .. import random as _core
from .._native import float64, int64
from ._arguments import ArrayLike, DTypeLike
from ._generator import Generator
from ._missing import missing

__all__ = [
    "Generator", "RandomState", "beta", "binomial", "bytes", "chisquare", "choice", "default_rng", "dirichlet",
    "exponential", "f", "gamma", "geometric", "get_state", "gumbel", "hypergeometric", "laplace", "logistic",
    "lognormal", "multinomial", "multivariate_normal", "negative_binomial", "noncentral_chisquare", "normal", "pareto",
    "permutation", "poisson", "power", "rand", "randint", "randn", "random", "random_sample", "ranf", "rayleigh",
    "sample", "seed", "set_state", "shuffle", "standard_cauchy", "standard_exponential", "standard_gamma",
    "standard_normal", "standard_t", "triangular", "uniform", "vonmises", "wald", "weibull", "zipf",
]  # fmt: skip
__dir__ = __all__.copy

_Size = Any


def default_rng(seed: Any = None) -> Generator:
    if isinstance(seed, Generator):
        return seed
    rng = Generator(0 if isinstance(seed, _core.Generator) else seed)
    if isinstance(seed, _core.Generator):
        rng._rng = seed._rng
    return rng


class RandomState(Generator):
    """A generator with NumPy's older names too."""

    __slots__ = ()

    def seed(self, seed: Any = None) -> None:
        self._rng = Generator(seed)._rng

    def get_state(self) -> Any:
        return self.__getstate__()

    def set_state(self, state: Any) -> None:
        self.__setstate__(state)

    def rand(self, *shape: int) -> Any:
        if not shape and (number := self._rng.standard(False)) is not None:
            return number
        drawn = self._rng.draw("uniform", (0.0, 1.0), shape or None, float64, None)
        return drawn if shape else float(drawn)

    def randn(self, *shape: int) -> Any:
        if not shape and (number := self._rng.standard(True)) is not None:
            return number
        drawn = self._rng.draw("normal", (0.0, 1.0), shape or None, float64, None)
        return drawn if shape else float(drawn)

    def random_sample(self, size: _Size = None) -> Any:
        return self.random(size)

    def randint(self, low: ArrayLike, high: ArrayLike = None, size: _Size = None, dtype: DTypeLike = int) -> Any:
        if high is None:
            low, high = 0, low
        if size is None and dtype is int and type(low) is type(high) is int:
            return int(self._rng.draw("integers", (low, high - 1), None, int64, None))
        drawn = self.integers(low, high, size, dtype)
        return int(drawn) if size is None and dtype is int and st._is_number(drawn) else drawn


#: The generator of the functions below.
_shared = RandomState()

beta = _shared.beta
binomial = _shared.binomial
bytes = _shared.bytes
chisquare = _shared.chisquare
choice = _shared.choice
dirichlet = _shared.dirichlet
exponential = _shared.exponential
f = _shared.f
gamma = _shared.gamma
geometric = _shared.geometric
get_state = _shared.get_state
gumbel = _shared.gumbel
hypergeometric = _shared.hypergeometric
laplace = _shared.laplace
logistic = _shared.logistic
lognormal = _shared.lognormal
multinomial = _shared.multinomial
multivariate_normal = _shared.multivariate_normal
negative_binomial = _shared.negative_binomial
noncentral_chisquare = _shared.noncentral_chisquare
normal = _shared.normal
pareto = _shared.pareto
permutation = _shared.permutation
poisson = _shared.poisson
power = _shared.power
rand = _shared.rand
randint = _shared.randint
randn = _shared.randn
random = _shared.random
random_sample = _shared.random_sample
rayleigh = _shared.rayleigh
seed = _shared.seed
set_state = _shared.set_state
shuffle = _shared.shuffle
standard_cauchy = _shared.standard_cauchy
standard_exponential = _shared.standard_exponential
standard_gamma = _shared.standard_gamma
standard_normal = _shared.standard_normal
standard_t = _shared.standard_t
triangular = _shared.triangular
uniform = _shared.uniform
vonmises = _shared.vonmises
wald = _shared.wald
weibull = _shared.weibull
zipf = _shared.zipf
sample = ranf = random_sample

#: NumPy's older home of `RandomState` and of the shared generator, where programs still look for them.
mtrand = types.SimpleNamespace(RandomState=RandomState, _rand=_shared)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        raise missing(__name__, name)
