//! Lazy expressions with run-time dtypes. Building one checks shapes and dtypes, and runs nothing.

mod assignment;
mod call;
mod create;
mod cumulative;
pub(crate) mod dependence;
mod einsum;
mod elementwise;
mod fourier;
mod gather;
mod looped;
mod merge;
mod named;
mod order;
mod product;
mod rearrange;
mod reduce;
mod rewrite;
pub(crate) mod scatter;
mod signal;

use sateen_math::{DType, Scalar};
use sateen_plan::function::Operation;
use sateen_plan::{Result, Shape, View, shape};

pub use assignment::{Assignment, Destination};
pub use call::Traced;
pub(crate) use call::function_of;
pub use elementwise::cast_number;
pub(crate) use elementwise::{is_comparison, plain_result, whole_number};
pub use fourier::{FourierOptions, Norm, Signal};
pub(crate) use gather::Selection;
pub use gather::{Along, IndexMode};
pub use order::Side;
pub use reduce::Over;
pub(crate) use rewrite::Rewritten;
pub(crate) use scatter::{counter, name_of};
pub use signal::{Overlap, Padding};

use crate::device::Device;
use crate::node::{Array, Draft, Lease, Node, Number, Source, Term};
use crate::views::Views;

impl Term {
    /// A 0-d value of its own dtype.
    #[inline]
    pub fn scalar(value: impl Into<Scalar>) -> Term {
        Term::number(Number { value: value.into(), weak: false, device: None })
    }

    /// A number that takes its dtype from the arrays that it meets. It is a `bool`, an `i64`, a `u64` above that, an
    /// `f64` or a complex of `f64`.
    #[inline]
    pub fn weak(value: impl Into<Scalar>) -> Term {
        Term::number(Number { value: value.into(), weak: true, device: None })
    }

    /// A 0-d value that is compiled into the kernel.
    pub(crate) fn constant(value: impl Into<Scalar>) -> Term {
        let value: Scalar = value.into();
        Term::node(Operation::Constant(value), [], value.dtype(), Shape::new())
    }

    /// A 0-d `i64` that follows from shapes.
    pub(crate) fn extent(value: isize) -> Term {
        Term::node(Operation::Size(value), [], DType::I64, Shape::new())
    }

    /// An array's old values, which are an error to evaluate once `lease` is over.
    pub fn placeholder(array: &Array, lease: &Lease) -> Term {
        Term::leaf(Source::Placeholder(array.clone(), lease.clone()), array.dtype, array.shape())
    }

    /// Another array in the place of the one that this term reads.
    fn reading(&self, array: Array) -> Term {
        match &self.0.source {
            Source::Placeholder(_, lease) => Term::placeholder(&array, lease),
            _ => array.into(),
        }
    }

    /// The device of the first array or other leaf that has one.
    pub fn device(&self) -> Option<Device> {
        let (mut stack, mut seen) = (vec![self], rustc_hash::FxHashSet::default());
        while let Some(Term(node)) = stack.pop() {
            if let Some(device) = node.device() {
                return Some(device.clone());
            }
            stack.extend(node.operands.iter().rev().filter(|operand| seen.insert(operand.0.id())));
        }
        None
    }

    /// The elements in row-major order under another shape. One extent may be −1, for whatever is left.
    pub fn reshape(&self, shape: &[isize]) -> Result<Term> {
        Ok(self.reshaped(shape::resolve(self.shape(), shape)?))
    }

    /// The elements under a checked shape of the same size.
    pub(crate) fn reshaped(&self, shape: Shape) -> Term {
        if shape == self.0.shape {
            return self.clone();
        }
        if let Some((array, layout)) = self.read().and_then(|array| Some((array, array.layout.reshape(&shape)?))) {
            return self.reading(array.with_layout(layout, 0));
        }
        let source = match &self.0.source {
            Source::Operation(Operation::Reshape, _) => &self.0.operands[0],
            _ => self,
        };
        Term::node(Operation::Reshape, [source.clone()], self.dtype(), shape)
    }

    /// The elements in row-major order along one axis.
    pub fn flatten(&self) -> Term {
        self.reshaped(Shape::from_slice(&[self.size()]))
    }

    /// A view as a node, even of an array. Several such views are then one input of their plan.
    fn view_node(&self, view: View) -> Term {
        let shape = shape::copy(view.shape());
        let (view, source) = match &self.0.source {
            Source::Operation(Operation::View(earlier), _) => (earlier.then(&view), &self.0.operands[0]),
            _ => (view, self),
        };
        Term::node(Operation::View(Box::new(view)), [source.clone()], self.dtype(), shape)
    }

    /// The term broadcast to `shape`, for `operation`.
    #[inline]
    pub(crate) fn stretched(&self, operation: &str, shape: &[usize]) -> Result<Term> {
        Ok(if self.shape() == shape {
            self.clone()
        } else {
            self.view(View::broadcast(operation, self.shape(), shape)?)
        })
    }
}

impl From<f64> for Term {
    /// A [weak](Term::weak) number.
    fn from(value: f64) -> Term {
        Term::weak(value)
    }
}

impl Views for Term {
    #[inline]
    fn shape(&self) -> &[usize] {
        &self.0.shape
    }

    fn view(&self, view: View) -> Term {
        match self.read() {
            Some(array) => self.reading(array.view(view)),
            None => self.view_node(view),
        }
    }
}

impl std::fmt::Debug for Term {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Term({} {:?})", self.dtype(), self.shape())
    }
}
