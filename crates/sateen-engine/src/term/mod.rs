//! Lazy expressions with run-time dtypes. Building one checks shapes and dtypes, and runs nothing.

mod create;
mod elementwise;
mod gather;
#[allow(unsafe_code)]
mod handle;
mod index;
mod merge;
mod named;
mod product;
mod rearrange;
mod reduce;
mod scan;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use sateen_math::{DType, Function, Scalar};
use sateen_plan::graph::Operation;
use sateen_plan::{Result, Shape, View, shape};
use smallvec::SmallVec;

pub use elementwise::cast_number;
pub(crate) use elementwise::{plain_result, whole_number};
pub use gather::{Along, IndexMode};
use handle::{Draft, Handle};
pub use index::Key;
pub use reduce::Over;

use crate::array::Elements;
use crate::trace::Traced;
use crate::{Array, Device, Views, evaluate};

/// An expression. Clones share it.
#[derive(Clone)]
#[repr(transparent)]
pub struct Term(pub(crate) Handle);

/// The most operands that lie within a node.
const OPERANDS: usize = 3;

pub(crate) struct Node {
    pub source: Source,
    pub operands: SmallVec<[Term; OPERANDS]>,
    pub dtype: DType,
    pub shape: Shape,
    /// For an array, its part of a key in one word, or 0 until that is known.
    pub brief: AtomicU64,
}

/// A tag of its own is quicker to test than one that is packed into the fields.
#[repr(u8)]
pub(crate) enum Source {
    /// Computed from the operands. Some leaves name a device, for expressions that read no array.
    Operation(Operation, Option<Device>),
    Array(Elements),
    /// An array's values, for as long as a lease lasts.
    Placeholder(Array, Lease),
    Number(Number),
}

const BLANK: Source = Source::Operation(Operation::Apply(Function::Select), None);

/// A value that is an argument of the kernel, so that changing it compiles nothing.
#[derive(Clone)]
pub(crate) struct Number {
    pub value: Scalar,
    /// Whether it takes its dtype from the arrays that it meets, as a Python number does.
    pub weak: bool,
    pub device: Option<Device>,
    /// Set if a fused function computes it anew at each call; `value` is then only that of the traced call.
    pub traced: Option<Traced>,
}

/// The time during which a placeholder may be evaluated.
#[derive(Clone, Default)]
pub struct Lease {
    over: Arc<AtomicBool>,
}

impl Lease {
    /// Ends the lease.
    pub fn end(&self) {
        self.over.store(true, Ordering::Release);
    }

    pub(crate) fn is_over(&self) -> bool {
        self.over.load(Ordering::Acquire)
    }
}

impl From<Array> for Term {
    #[inline]
    fn from(array: Array) -> Term {
        array.0
    }
}

impl From<Elements> for Array {
    #[inline(always)]
    fn from(elements: Elements) -> Array {
        let mut draft = Draft::new();
        draft.node().set_type(elements.dtype, elements.layout.shape());
        draft.node().set_source(Source::Array(elements));
        *draft.node().brief.get_mut() = 0;
        Array(Term(draft.into()))
    }
}

impl Term {
    #[inline(always)]
    fn leaf(source: Source, dtype: DType, shape: &[usize]) -> Term {
        let mut draft = Draft::new();
        draft.node().set_type(dtype, shape);
        draft.node().set_source(source);
        Term(draft.into())
    }

    #[inline(always)]
    pub(crate) fn node(
        operation: Operation,
        operands: impl IntoIterator<Item = Term>,
        dtype: DType,
        shape: Shape,
    ) -> Term {
        let mut draft = Draft::new();
        draft.node().set_type(dtype, &shape);
        draft.node().set_source(Source::Operation(operation, None));
        operands.into_iter().for_each(|operand| draft.node().operands.push(operand));
        Term(draft.into())
    }

    #[inline(always)]
    pub(crate) fn number(number: Number) -> Term {
        let dtype = number.value.dtype();
        Term::leaf(Source::Number(number), dtype, &[])
    }

    /// A 0-d value of its own dtype.
    #[inline]
    pub fn scalar(value: impl Into<Scalar>) -> Term {
        Term::number(Number { value: value.into(), weak: false, device: None, traced: None })
    }

    /// A number that takes its dtype from the arrays that it meets. It is a `bool`, an `i64`, a `u64` above that, an
    /// `f64` or a complex of `f64`.
    #[inline]
    pub fn weak(value: impl Into<Scalar>) -> Term {
        Term::number(Number { value: value.into(), weak: true, device: None, traced: None })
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

    /// The dtype.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.0.dtype
    }

    /// Whether this is a number with no dtype of its own.
    #[inline]
    pub fn is_weak(&self) -> bool {
        matches!(self.0.source, Source::Number(Number { weak: true, .. }))
    }

    /// The array whose values the term is, even if only as a placeholder.
    #[inline]
    pub(crate) fn read(&self) -> Option<&Array> {
        if let Source::Placeholder(array, _) = &self.0.source { Some(array) } else { self.as_array() }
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

    /// Computes the term into a new dense array.
    #[inline]
    pub fn eval(&self) -> Result<Array> {
        Ok(self.as_fresh(evaluate)?.pop().expect("one new array for each fresh assignment"))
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

impl Node {
    /// A function with no operands, which is most of what the commonest node is. Its dtype and shape mean nothing.
    fn blank() -> Node {
        Node { source: BLANK, operands: SmallVec::new(), dtype: DType::Bool, shape: Shape::new(), brief: 0.into() }
    }

    /// Makes a node with no operands blank.
    #[inline(always)]
    fn clear(&mut self) {
        if self.function().is_none() {
            self.source = BLANK;
        }
        if self.operands.spilled() || self.shape.spilled() {
            *self = Node::blank();
        }
    }

    #[inline(always)]
    fn function(&mut self) -> Option<&mut Function> {
        if let Source::Operation(Operation::Apply(function), None) = &mut self.source { Some(function) } else { None }
    }

    /// For a blank node, which owns nothing to drop.
    #[inline(always)]
    fn set_source(&mut self, source: Source) {
        std::mem::forget(std::mem::replace(&mut self.source, source));
    }

    /// For a blank node, likewise.
    #[inline(always)]
    fn set_type(&mut self, dtype: DType, shape: &[usize]) {
        self.dtype = dtype;
        std::mem::forget(std::mem::replace(&mut self.shape, shape::copy(shape)));
    }

    #[inline]
    pub fn device(&self) -> Option<&Device> {
        match &self.source {
            Source::Array(elements) => Some(&elements.device),
            Source::Placeholder(array, _) => Some(&array.device),
            Source::Operation(_, device) | Source::Number(Number { device, .. }) => device.as_ref(),
        }
    }
}

impl Views for Term {
    #[inline]
    fn shape(&self) -> &[usize] {
        &self.0.shape
    }

    fn view(&self, view: View) -> Term {
        if let Some(array) = self.read() {
            return self.reading(array.view(view));
        }
        let shape = Shape::from_slice(view.shape());
        let (view, source) = match &self.0.source {
            Source::Operation(Operation::View(earlier), _) => (earlier.then(&view), &self.0.operands[0]),
            _ => (view, self),
        };
        Term::node(Operation::View(Box::new(view)), [source.clone()], self.dtype(), shape)
    }
}

impl std::fmt::Debug for Term {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Term({} {:?})", self.dtype(), self.shape())
    }
}
