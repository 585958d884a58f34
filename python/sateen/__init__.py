"""Strided arrays whose expressions fuse, with the same bits on the CPU and on CUDA GPUs.

This namespace follows the Array API standard. `fuse` makes a function of arrays run as few kernels as possible.
"""

import importlib as _importlib
import typing as _typing
from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from . import _methods, _numpy, _runtime
from . import fft as fft
from . import linalg as linalg
from . import random as random
from ._derivatives import grad as grad
from ._derivatives import hessian as hessian
from ._derivatives import jacobian as jacobian
from ._derivatives import jvp as jvp
from ._derivatives import value_and_grad as value_and_grad
from ._derivatives import vjp as vjp
from ._export import export as export
from ._fuse import Fused as Fused
from ._fuse import fuse as fuse
from ._inspection import __array_namespace_info__ as __array_namespace_info__
from ._inspection import finfo as finfo
from ._inspection import iinfo as iinfo
from ._inspection import isdtype as isdtype
from ._native import *  # noqa: F403
from ._native import __version__ as __version__
from ._nests import tree_map as tree_map
from ._order import top_k as top_k
from ._runtime import no_allocation as no_allocation
from ._scan import scan as scan
from ._sets import unique_all as unique_all
from ._sets import unique_counts as unique_counts
from ._sets import unique_inverse as unique_inverse
from ._sets import unique_values as unique_values
from ._steering import checkpoint as checkpoint
from ._steering import custom_vjp as custom_vjp
from ._steering import stop_gradient as stop_gradient
from ._vmap import vmap as vmap

__array_api_version__ = "2025.12"

newaxis = None

_runtime.install()
_methods.install()
_numpy.install()

if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> _typing.Any:
        """Import `sateen.numpy` when it is first named, and send those who look here for NumPy's names there."""
        numpy = None if name.startswith("_") else _importlib.import_module("sateen.numpy")
        if name == "numpy":
            return numpy
        advice = f"; it is NumPy's name, so use sateen.numpy.{name}" if numpy and hasattr(numpy, name) else ""
        # With a name of its own, the error gets no guess from Python at a similar one.
        raise AttributeError(f"module 'sateen' has no attribute {name!r}{advice}", name="" if advice else name)
