//! Every elementwise function on single elements, with the bits that tensors get.

use crate::hardware::{Portable, Unit};
use crate::pointwise::EvaluateOn;
#[allow(unused_imports)] // Which classes are named depends on the table.
use crate::{Bits, Element, Float, Integer, Numeric, Ordered, Real};
use crate::{Op, Pointwise, Scalar, table};

macro_rules! functions {
    ($($(#[$doc:meta])* $op:ident $name:ident($($operand:ident),+): $class:ident -> $yields:ident, $details:tt;)*) => {
        $(
            $(#[$doc])*
            #[inline]
            pub fn $name<T: $class>($($operand: T),+) -> $crate::yields!($yields, T) {
                on::$name(Portable, $($operand),+)
            }
        )*

        /// The same functions, always inlined, for the loops of a [`Job`](crate::hardware::Job).
        #[doc(hidden)]
        pub mod on {
            use super::*;
            $(
                #[inline(always)]
                pub fn $name<U: Unit, T: $class>(unit: U, $($operand: T),+) -> $crate::yields!($yields, T) {
                    let operands = [$(Scalar::new($operand).widen()),+];
                    let result = match Pointwise::of(Op::$op, T::DTYPE) {
                        Pointwise::Op(_) => table::rows::$op::dispatch(T::DTYPE.compute(), EvaluateOn(&operands, unit)),
                        narrow => narrow.evaluate(&operands),
                    };
                    result.expect("a row has a formula for every dtype of its class").to()
                }
            )*
        }
    };
}

crate::operations!(functions);

/// `x` cast to `U` with one rounding. A float becomes an integer by truncating and saturating, with 0 for NaN.
#[inline]
pub fn cast<T: Element, U: Element>(x: T) -> U {
    Scalar::new(x).to()
}
