//! What the functions promise, as far as it needs no reference library. `sateen-accuracy` tests their error bounds.

mod casts;
mod digests;
mod integers;
mod random;
mod single;
mod values;

use sateen_math::{Element, Op, Scalar};

/// Applies `op` through the table, which compiles no formula into this binary.
fn apply<T: Element, R: Element>(op: Op, operands: &[T]) -> R {
    let operands: Vec<Scalar> = operands.iter().map(|&x| Scalar::new(x)).collect();
    Scalar::apply(op, &operands).unwrap().to()
}
