//! Casts of single numbers on the host.
//!
//! Another library may have set this thread to flush subnormals to zero, or to round another way. Host code that
//! computes with floats holds a [`DefaultMode`] meanwhile, as kernels do.

use std::hint::black_box;

pub use sateen_cpu::DefaultMode;
use sateen_math::{DType, Scalar};

/// `value` cast to `dtype` with the bits that a kernel would give, whatever the thread's floating-point mode.
#[inline]
pub fn cast_scalar(value: Scalar, dtype: DType) -> Scalar {
    if value.dtype() == dtype || !(value.dtype().is_float() || dtype.is_float()) {
        return value.cast(dtype);
    }
    let _mode = DefaultMode::enter();
    // The compiler knows of no mode, and would be free to move the cast out of the guard's scope.
    black_box(black_box(value).cast(dtype))
}
