//! The expression graph that the planner reads. It names its operands by slot, so one plan serves many calls.

use std::ops::Range;

use rustc_hash::FxHashMap;
use sateen_math::{DType, Function, Op, Scalar, Yields};
use smallvec::SmallVec;

use crate::reducer::Reducer;
use crate::shape::{self, AxisSet, Shape};
use crate::{Layout, View};

/// The position of a node in its graph.
pub type NodeId = usize;

/// What a node computes from its operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// The call's array with this number.
    Input(usize),
    /// The call's scalar with this number.
    Scalar(usize),
    /// A value that is part of the formula.
    Constant(Scalar),
    /// An `i64` that follows from shapes. Unlike a constant, it is not compiled in.
    Size(isize),
    /// Each element's position in row-major order, as an `i64`.
    Iota,
    /// A function of broadcast operands, rounded to the node's dtype.
    Apply(Function),
    /// A view of the operand.
    View(Box<View>),
    /// The operand's elements in row-major order, under the node's shape.
    Reshape,
    /// The elements that a layout picks, from the given position on, if the operand lay dense in memory.
    Window(Box<Layout>, isize),
    /// One part of the state that reducing the operands gives. They have one shape, and the reduced axes are dropped.
    /// Only a `Custom` reducer has more than one operand: the planner adds positions and counts.
    Reduce {
        /// How states merge.
        reducer: Reducer,
        /// The reduced axes.
        axes: AxisSet,
        /// The part of the state.
        part: usize,
    },
    /// Elements of the first operand. Each of its axes follows the given axis of the node, or if `None` the next
    /// operand: an `i64` position, in range, that broadcasts to the node's shape.
    Gather(Box<[Option<usize>]>),
    /// The first operand, once the second, a 0-d `i64`, is known to be 0. Otherwise that is an index out of range.
    Checked {
        /// The extent of the indexed axis, for the message.
        extent: usize,
    },
    /// The operands joined along an axis.
    Concat(usize),
    /// Running sums or products along an axis.
    Scan(Op, usize),
    /// The matrix product of two operands with the same batch axes.
    Matmul {
        /// Whether the bits must be the same on every device.
        exact: bool,
    },
}

/// Whether a result of `function` needs a cast to be a value of `dtype`.
pub fn needs_rounding(function: Function, dtype: DType) -> bool {
    dtype != dtype.compute()
        && match function {
            Function::Op(op) => op.yields() != Yields::Exact || dtype.is_integer(),
            Function::FmaOdd => true,
            _ => false,
        }
}

/// One operation with its operands, which come earlier in the graph.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    /// What it computes.
    pub operation: Operation,
    /// What it computes from.
    pub operands: SmallVec<[NodeId; 3]>,
    /// The dtype of the result.
    pub dtype: DType,
    /// The shape of the result. A node that an output with elements depends on has elements too.
    pub shape: Shape,
}

impl Node {
    /// The number of elements.
    pub fn size(&self) -> usize {
        shape::size(&self.shape)
    }
}

/// How a destination lies over an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Alias {
    /// The input's number.
    pub input: usize,
    /// Whether both have the same first element, with the same size.
    pub same_start: bool,
}

/// Where a result goes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// A new dense array.
    Fresh,
    /// An existing array of the node's shape and dtype.
    Existing {
        /// Its layout.
        layout: Layout,
        /// The inputs that it may overlap.
        aliases: SmallVec<[Alias; 2]>,
    },
    /// Some elements of an existing array of the node's dtype.
    Scatter {
        /// A node of the same shape that gives the position of each value in the array.
        positions: NodeId,
        /// The positions that the array spans.
        reach: Range<isize>,
    },
}

/// A node that is wanted, and where.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Output {
    /// The values.
    pub node: NodeId,
    /// Where they go. No two outputs overlap.
    pub target: Target,
}

/// Nodes in an order in which they can be computed, with no two equal.
#[derive(Debug, Default)]
pub struct Graph {
    nodes: Vec<Node>,
    known: FxHashMap<Node, NodeId>,
    /// The layout of each input.
    pub inputs: Vec<Layout>,
    /// The results. Every one reads the inputs as they were before any was written.
    pub outputs: Vec<Output>,
}

impl Graph {
    /// Adds a node, or finds an equal one.
    pub fn add(&mut self, node: Node) -> NodeId {
        *self.known.entry(node).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            self.nodes.len() - 1
        })
    }

    /// The nodes.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }
}
