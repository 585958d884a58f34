"""NumPy's names, arguments and conventions on Sateen's arrays: `import sateen.numpy as np` runs a NumPy script.

Each function does what NumPy's of that name does, and is a thin layer on the core, whose arrays it takes and gives. The
same functions serve NumPy's own dispatch. `docs/from-numpy.md` lists the differences.
"""

import sys as _sys
import typing as _typing
from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from .. import _native
from .._inspection import finfo as finfo
from .._inspection import iinfo as iinfo
from .._inspection import isdtype as isdtype
from .._native import astype as astype
from .._native import bincount as bincount
from .._native import broadcast_arrays as broadcast_arrays
from .._native import broadcast_shapes as broadcast_shapes
from .._native import cumulative_prod as cumulative_prod
from .._native import cumulative_sum as cumulative_sum
from .._native import from_dlpack as from_dlpack
from .._native import matrix_transpose as matrix_transpose
from .._native import result_type as result_type
from .._native import unstack as unstack
from .._native import vecdot as vecdot
from .._sets import unique_all as unique_all
from .._sets import unique_counts as unique_counts
from .._sets import unique_inverse as unique_inverse
from .._sets import unique_values as unique_values
from . import _dtypes, _missing
from . import fft as fft
from . import lib as lib
from . import linalg as linalg
from . import polynomial as polynomial
from . import random as random
from . import testing as testing
from . import typing as typing
from ._dtypes import *
from ._elementwise import *
from ._files import *
from ._indexing import *
from ._iterators import *
from ._making import *
from ._polynomials import *
from ._products import *
from ._reductions import *
from ._searching import *
from ._settings import *
from ._shaping import *
from ._signals import *
from ._statistics import *
from ._tables import *
from ._ufunc import ufunc as ufunc

#: The release of NumPy whose conventions these are.
__version__ = "2.4.0"

emath = lib.scimath
euler_gamma = 0.5772156649015329
newaxis = None

_native._know_numpy_scripts_by(_sys.modules[__name__], _dtypes.ndarray)

if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> _typing.NoReturn:
        raise _missing.missing(__name__, name)
