"""`einsum` has NumPy's meaning, and multiplies in a good order."""

import math
import re
import string

import numpy as np
import pytest
from checks import same
from hypothesis import given
from hypothesis import strategies as draws

import sateen as st

NAMES = draws.lists(draws.sampled_from("abcdE"), max_size=4).map("".join)


@draws.composite
def problems(draw):
    """Subscripts, and operands of small integers, whose sums are exact in any order."""
    extents = {letter: draw(draws.sampled_from([2, 3, 1, 4, 2, 3, 0])) for letter in "abcdE"}
    dtype, rng = (
        draw(draws.sampled_from(["?", "i1", "i8", "f8", "c16"])),
        np.random.default_rng(draw(draws.integers(0, 9))),
    )
    names, operands, batch = draw(draws.lists(NAMES, min_size=1, max_size=10)), [], draw(draws.booleans())
    for name in names:
        unit = draw(draws.sampled_from("abcdE....."))
        shape = [1 if letter == unit else extents[letter] for letter in name]
        leading = draw(draws.sampled_from([[], [1], [2], [3, 1]])) if batch else []
        operands.append(rng.integers(-2, 3, leading + shape).astype(dtype))
    dots, used = "..." * batch, sorted(set("".join(names)))
    result = "".join(draw(draws.permutations(used))[: draw(draws.integers(0, 5))])
    return ",".join(dots + name for name in names) + draw(draws.sampled_from(["", f"->{result}{dots}"])), operands


@given(problem=problems())
def test_any_subscripts_give_numpys_result(device, problem):
    subscripts, operands = problem
    got = st.einsum(subscripts, *(st.asarray(operand, device=device) for operand in operands))
    np.testing.assert_array_equal(np.asarray(got), np.einsum(subscripts, *operands), strict=True)


def test_a_pair_has_the_bits_of_the_exact_product(device):
    a, b = (st.random.default_rng(seed).normal(size=(3, 40, 1500), dtype=st.float32, device=device) for seed in (0, 1))
    same(st.einsum("bik, bjk -> bij", a, b), st.matmul_exact(a, b.mT))
    same(st.einsum("...k,...k", a, b), st.vecdot(a, b))
    out = st.empty((40, 40), device=device)
    assert st.einsum("ik,jk", a[0], b[0], dtype=st.float64, out=out, optimize=True) is out
    same(out, st.matmul_exact(a[0].astype(st.float64), b[0].T))


def multiplications(subscripts, *shapes):
    text = st.fuse(st.einsum).explain(subscripts, *map(st.ones, shapes))
    return sum(math.prod(map(int, found)) for found in re.findall(r"\[(\d+), (\d+)\] by \[\d+, (\d+)\]", text))


def test_the_order_has_the_fewest_multiplications():
    # The least for this chain of six matrices, by the usual dynamic programme.
    extents = [60, 70, 30, 10, 20, 40, 50]
    assert multiplications("ab,bc,cd,de,ef,fg", *zip(extents, extents[1:], strict=False)) == 121_000


def test_a_long_chain_that_ends_in_a_vector_multiplies_no_two_matrices():
    names = [string.ascii_lowercase[k : k + 2] for k in range(12)] + ["m"]
    assert multiplications(",".join(names), *[(20, 20)] * 12, (20,)) == 12 * 20 * 20


@pytest.mark.parametrize(
    ("subscripts", "message"),
    [
        ("ij", "name 1 operands, but 2"),
        ("ij,j", "does not name the 2 axes of operand 1"),
        ("ij,jk", "is both 3 and 2 long"),
        ("ii,jk", "is both 2 and 3 long"),
        ("ij,kj->l", "in no operand"),
        ("ij,kj->ii", "twice"),
        ("i1,kj", "neither a letter"),
        ("......,kj", "neither a letter"),
        ("...j,kj->k", "lacks the operands'"),
    ],
)
def test_wrong_subscripts_are_named(subscripts, message):
    with pytest.raises(ValueError, match=message):
        st.einsum(subscripts, st.ones((2, 3)), st.ones((2, 3)))
