//! Fourier transforms: one graph of butterflies and factors for each length and precision, so every device gives the
//! same bits.
//!
//! | Module | Job |
//! |---|---|
//! | `lengths` | Chooses the graph: a length's radices and sections, and which lengths have a task at all |
//! | `butterfly` | The transform of one radix, written once for every back end |
//! | `steps` | What happens to one row in fast memory, with its tables |
//! | `passes` | A task as passes over memory, which is all that a back end sees |
//!
//! A product of a value `x` and a factor `w` is always `fma(x.re, w.re, -(x.im * w.im))` and
//! `fma(x.im, w.re, x.re * w.im)`. Factors and scales are computed in `f64`, and rounded to the task's precision.

mod butterfly;
mod lengths;
mod passes;
mod steps;

use sateen_math::{DType, Scalar};

use crate::Layout;
pub use butterfly::{Point, butterfly};
pub use lengths::{MAX_RADIX, padded_length, radices, sections};
pub use passes::{Array, Axis, Pass, Side};
pub use steps::{Factors, MIN_FINE_ROWS, Stage, Step, root};

/// A transform along one axis: `y[k] = scale × Σ x[j] exp(∓2πi jk / length)`, where the inverse has the `+`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Transform {
    /// The axis.
    pub axis: usize,
    /// The terms of each sum, 2 or more. It [has a task](Transform::has_task).
    pub length: usize,
    /// Whether it goes from the spectrum to the signal.
    pub inverse: bool,
    /// How its elements are stored.
    pub form: Form,
    /// An `f64`.
    pub scale: Scalar,
}

/// How a transform's signal and spectrum are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// Both are complex.
    Complex,
    /// The signal is real, so only the first `length / 2 + 1` elements of the spectrum are given. The inverse ignores the
    /// imaginary parts of those that must be real: the first, and the last of an even length.
    Real,
    /// Each complex element of the signal is two neighbouring reals.
    Pairs,
}

impl Transform {
    /// The extents of the axis in the operand and in the result.
    pub fn extents(&self) -> [usize; 2] {
        let [signal, spectrum] = match self.form {
            Form::Complex => [self.length; 2],
            Form::Real => [self.length, self.length / 2 + 1],
            Form::Pairs => [2 * self.length, self.length],
        };
        if self.inverse { [spectrum, signal] } else { [signal, spectrum] }
    }

    /// The result's dtype, for numbers whose parts are `f32` or `f64`.
    pub fn result(&self, part: DType) -> DType {
        match part {
            _ if self.form != Form::Complex && self.inverse => part,
            DType::F32 => DType::Complex64,
            _ => DType::Complex128,
        }
    }
}

/// Transforms a strided source into a dense destination.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fourier {
    /// What it computes.
    pub transform: Transform,
    /// The source's dtype. Real elements may stand for a complex signal or spectrum, whose imaginary parts are +0.
    pub dtype: DType,
    /// The position of the source's first element.
    pub offset: isize,
    /// Where its elements lie from there.
    pub layout: Layout,
}

impl Fourier {
    /// The destination's dtype.
    pub fn result(&self) -> DType {
        self.transform.result(self.dtype.real())
    }

    /// The destination's elements.
    pub fn results(&self) -> usize {
        let [operand, result] = self.transform.extents();
        crate::shape::size(self.layout.shape()) / operand * result
    }
}
