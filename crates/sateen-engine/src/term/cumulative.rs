//! Running sums and products. Narrow floats accumulate in `f32`, and each result rounds once.

use sateen_math::{DType, Op, Scalar};
use sateen_plan::function::Operation;
use sateen_plan::{Result, Shape, ensure, shape};

use super::Term;
use crate::views::Views;

impl Term {
    fn cumulative(&self, name: &str, op: Op, axis: isize, dtype: Option<DType>, include_initial: bool) -> Result<Term> {
        let (position, dtype) = (shape::axis(name, axis, self.rank())?, dtype.unwrap_or(self.dtype().sum()));
        ensure!(dtype != DType::Bool, DType, "{name}: not defined for bool");
        let wide = self.cast(dtype)?.cast(dtype.compute())?;
        let running = Term::node(Operation::Cumulative(op, position), [wide], dtype.compute(), self.shape().into())
            .cast(dtype)?;
        if !include_initial {
            return Ok(running);
        }
        let mut shape = Shape::from_slice(self.shape());
        shape[position] = 1;
        Term::concat(&[&self.filled(&shape, Scalar::new(op == Op::Multiply).cast(dtype))?, &running], axis)
    }

    /// Running sums: element `i` has the bits of the sum of elements `0..=i`. With `include_initial`, a 0 comes first.
    pub fn cumulative_sum(&self, axis: isize, dtype: Option<DType>, include_initial: bool) -> Result<Term> {
        self.cumulative("cumulative_sum", Op::Add, axis, dtype, include_initial)
    }

    /// Running products, as for the sums.
    pub fn cumulative_prod(&self, axis: isize, dtype: Option<DType>, include_initial: bool) -> Result<Term> {
        self.cumulative("cumulative_prod", Op::Multiply, axis, dtype, include_initial)
    }
}
