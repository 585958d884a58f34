//! The counted nodes that arrays and expressions are made of.
//!
//! An [`Array`] is a leaf of expressions, and so the same kind of node as a [`Term`]. This module only lays them out:
//! `array` and `term` give them their operations.

#[allow(unsafe_code)]
mod handle;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use sateen_math::{DType, Pointwise, Scalar};
use sateen_plan::function::Operation;
use sateen_plan::{Layout, Shape, shape};
use smallvec::SmallVec;

pub(crate) use handle::{Draft, Handle};

use crate::buffer::Buffer;
use crate::device::Device;

/// Elements of one dtype in one device's memory. It is a leaf of expressions, so using it in one builds nothing.
#[derive(Clone)]
#[repr(transparent)]
pub struct Array(pub(crate) Term);

/// What an [`Array`] is.
#[derive(Clone)]
pub struct Elements {
    pub(crate) buffer: Arc<Buffer>,
    /// The bytes from the start of the buffer to the first element. With `layout`, it names only positions within it.
    pub(crate) offset: usize,
    pub(crate) dtype: DType,
    pub(crate) layout: Layout,
    /// If set, no two elements share a position.
    pub(crate) writable: bool,
    pub(crate) device: Device,
}

impl std::ops::Deref for Array {
    type Target = Elements;

    #[inline]
    fn deref(&self) -> &Elements {
        let Source::Array(elements) = &self.0.0.source else { unreachable!("an array is made from its elements") };
        elements
    }
}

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

/// A tag of its own is quicker to test than one that is packed into the fields. It fills a word, since copying
/// the bytes after a shorter one makes each load wait for two stores.
#[repr(usize)]
pub(crate) enum Source {
    /// Computed from the operands. Some leaves name a device, for expressions that read no array.
    Operation(Operation, Option<Device>),
    Array(Elements),
    /// An array's values, for as long as a lease lasts.
    Placeholder(Array, Lease),
    Number(Number),
}

const BLANK: Source = Source::Operation(Operation::Apply(Pointwise::Select), None);

/// A value that is an argument of the kernel, so that changing it compiles nothing.
#[derive(Clone)]
pub(crate) struct Number {
    pub value: Scalar,
    /// Whether it takes its dtype from the arrays that it meets, as a Python number does.
    pub weak: bool,
    pub device: Option<Device>,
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
    pub(crate) fn leaf(source: Source, dtype: DType, shape: &[usize]) -> Term {
        Term::with_source(source, [], dtype, shape)
    }

    #[inline(always)]
    pub(crate) fn node(
        operation: Operation,
        operands: impl IntoIterator<Item = Term>,
        dtype: DType,
        shape: Shape,
    ) -> Term {
        Term::with_source(Source::Operation(operation, None), operands, dtype, &shape)
    }

    #[inline(always)]
    pub(crate) fn with_source(
        source: Source,
        operands: impl IntoIterator<Item = Term>,
        dtype: DType,
        shape: &[usize],
    ) -> Term {
        let mut draft = Draft::of(source, dtype, shape);
        operands.into_iter().for_each(|operand| draft.node().operands.push(operand));
        Term(draft.into())
    }

    #[inline(always)]
    pub(crate) fn number(number: Number) -> Term {
        let dtype = number.value.dtype();
        Term::leaf(Source::Number(number), dtype, &[])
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
}

impl Draft {
    /// A node that has all but its operands.
    #[inline(always)]
    pub fn of(source: Source, dtype: DType, shape: &[usize]) -> Draft {
        let mut draft = Draft::new();
        draft.node().set_type(dtype, shape);
        draft.node().set_source(source);
        draft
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
    pub fn function(&mut self) -> Option<&mut Pointwise> {
        if let Source::Operation(Operation::Apply(function), None) = &mut self.source { Some(function) } else { None }
    }

    /// For a blank node, which owns nothing to drop.
    #[inline(always)]
    pub fn set_source(&mut self, source: Source) {
        std::mem::forget(std::mem::replace(&mut self.source, source));
    }

    /// For a blank node, likewise.
    #[inline(always)]
    pub fn set_type(&mut self, dtype: DType, shape: &[usize]) {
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
