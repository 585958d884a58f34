"""The names of `numpy.typing`, for annotations."""

from .._native import Array
from ._arguments import ArrayLike, DTypeLike

__all__ = ["ArrayLike", "DTypeLike", "NDArray"]
__dir__ = __all__.copy


class _AnyElements:
    def __getitem__(self, element: object) -> type[Array]:
        return Array


#: `NDArray[float64]` is the array class, which does not have the dtype in its type.
NDArray = _AnyElements()
