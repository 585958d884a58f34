"""What to use in the place of the names of NumPy that Sateen lacks."""

from __future__ import annotations

_ADVICE = {
    "matrix asmatrix bmat mat": "use arrays with two axes, and @",
    "ma": "use NaN with the nan* functions, or a bool array with where=",
    "str_ bytes_ char strings object_ void rec recarray record": "arrays hold only numbers; use lists or dicts",
    "datetime64 timedelta64 busday_count is_busday": "arrays hold only numbers; count days or seconds in int64",
    "longdouble float128 clongdouble complex256 float_": "use float64 or complex128",
    "flatiter nested_iters": "use nditer, ndindex or x.flat",
    "True_ False_": "use True or False",
    "frompyfunc": "use vectorize, or sateen.vmap",
    "memmap": "use load or fromfile",
    "NaN NAN": "use nan",
    "Inf Infinity infty PINF NINF": "use inf",
    "int float complex object str math": "use Python's own",
    "trapz": "use trapezoid",
    "in1d": "use isin",
    "row_stack": "use vstack",
    "product cumproduct": "use prod and cumprod",
    "alltrue sometrue": "use all and any",
    "asfarray": "use asarray(x, float)",
    "BitGenerator MT19937 PCG64 PCG64DXSM Philox SFC64 SeedSequence": "use default_rng(seed), and its spawn",
}


def missing(module: str, name: str) -> AttributeError:
    """The error for a name that a module of this package lacks."""
    general = f"if NumPy has it, call {module.removeprefix('sateen.')}.{name}, which takes Sateen's arrays"
    advice = next((advice for names, advice in _ADVICE.items() if name in names.split()), general)
    return AttributeError(f"{module} has no {name!r}: {advice}")
