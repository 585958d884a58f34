//! What computes the results.

use sateen_math::{Element, Op, Scalar};

/// Why a function could not be run.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// A way to run the functions.
pub enum Runner {
    /// One element at a time, as a microcontroller does.
    Elements,
}

impl Runner {
    /// Applies `op` to operands of one length.
    pub fn apply<T: Element, R: Element>(&self, op: Op, operands: &[&[T]]) -> Result<Vec<R>, Failure> {
        let one = |i: usize| {
            let values = [0, 1, 2].map(|k| Scalar::new(operands[k % operands.len()][i]));
            Ok(Scalar::apply(op, &values[..operands.len()]).ok_or("the function does not take this dtype")?.to())
        };
        (0..operands[0].len()).map(one).collect()
    }
}
