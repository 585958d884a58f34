//! A pure function of arrays, as a value: what a trace gives, what the planner reads, and what a transform rewrites.
//!
//! It holds no address, device or number of any call, so one function serves many calls, and it can be hashed. Views and
//! writes are nodes too. With `x` of shape `[4]`, the statements `y = -x; y[1:3] = x[:2]; return y` are
//!
//! ```text
//! n0 = Parameter(0)    n1 = Apply(negative) n0    n2 = View(:2) n0    n3 = Size(1)    n4 = Update n1 n2 n3
//! ```

use std::sync::Arc;

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use sateen_math::{DType, Op, Pointwise, Scalar, Yields};
use smallvec::SmallVec;

pub use crate::callee::{Callee, Derivative};
use crate::fourier::Transform;
use crate::linalg::{Check, Routine};
use crate::order::Combine;
use crate::reducer::Reducer;
use crate::shape::{self, AxisSet, Shape};
use crate::{Layout, View};

/// The position of a node in its function.
pub type NodeId = usize;

/// What a node computes from its operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// The function's parameter with this number.
    Parameter(usize),
    /// A value that is part of the formula.
    Constant(Scalar),
    /// An `i64` that follows from shapes. Unlike a constant, it is not compiled in.
    Size(isize),
    /// Each element's position in row-major order, as an `i64`.
    Iota,
    /// A function of broadcast operands, rounded to the node's dtype.
    Apply(Pointwise),
    /// A view of the operand.
    View(Box<View>),
    /// A slice of the first operand whose start may differ from call to call. The node's shape gives its length.
    ///
    /// The second operand is an `i64` parameter that is passed as a number. The slice starts at `unit` times that, and
    /// lies within the axis.
    Slice {
        /// The axis that is cut.
        axis: usize,
        /// What divides every start, so that a back end can count on an alignment.
        unit: usize,
    },
    /// The operand's elements in row-major order, under the node's shape.
    Reshape,
    /// The elements that a layout picks, from the given position on, if the operand lay dense in memory.
    Window(Box<Layout>, isize),
    /// The first operand with some parts replaced, no two of which overlap. Two more operands follow for each part: its
    /// values, and its start, which is a `Size` or a number as for a `Slice`.
    Update(Box<[Part]>),
    /// The first operand, with the third's values combined into the *bins* that the second's `i64` positions name, as
    /// [`Scatter`](crate::order::Scatter) says. Each position has as many values, which are a row. Bin `b` is row `b` of
    /// that width among the first operand's elements in row-major order, which make whole rows. Positions are in range.
    Scatter(Combine),
    /// For each bin, the `sum` of the second operand's rows that the first's positions send to it, in their order, or +0
    /// if there are none. Bins and rows are as for a `Scatter`. The dtype is a compute dtype other than `bool`.
    SumByIndex,
    /// The first elements of each row of the operand after a stable [`Sort`](crate::order::Sort) along its last axis. The
    /// node's last extent says how many.
    Sort {
        /// Whether the greatest comes first.
        descending: bool,
        /// Whether the node has their `i64` positions in the row, and not their values.
        positions: bool,
    },
    /// For each element of the second operand, the `i64` that a [`Search`](crate::order::Search) along the first's last
    /// axis gives. The first's other axes are also the leading axes of the second, which has the same dtype.
    Search {
        /// Whether the elements that equal a value lie before it.
        right: bool,
    },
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
    /// The first operand, once the second, a 0-d `i64`, is known to be 0. Otherwise the evaluation fails.
    Checked(Check),
    /// A routine's result for each matrix of operands with one batch axis, as a row. It stands only within a callee whose
    /// derivative is [`Derivative::Linalg`], so no transform meets it.
    Linalg(Routine),
    /// The operands joined along an axis.
    Concat(usize),
    /// Running sums or products along an axis.
    Cumulative(Op, usize),
    /// A Fourier transform along an axis, of numbers whose parts are `f32` or `f64`.
    Fourier(Transform),
    /// The matrix product of two operands with the same batch axes.
    Matmul {
        /// Whether the bits must be the same on every device. Only `f16` and `bf16` operands may go without.
        exact: bool,
    },
    /// A call of another function, whose arguments are the operands. A transform sees the callee whole, and may have a
    /// rule for it. The planner sees only [its nodes](Function::inlined).
    ///
    /// Only `Result` nodes read it, so its own dtype and shape mean nothing.
    Call(Callee),
    /// A loop. As with a `Call`, only `Result` nodes read it.
    Loop(Arc<Loop>),
    /// The result with this number of the operand, which has several.
    Result(usize),
    /// The operand's values, with a meaning for transforms. The planner does not see it.
    Identity(Role),
}

/// A function that is applied again and again, each time to what it gave before.
///
/// | Operands, and the body's parameters | Results, and the body's |
/// |---|---|
/// | The first `carried`: the first values, and each step's present ones | The last values, and each step's next ones |
/// | The next `sliced`: arrays of `count` rows, and one row of each | The others: arrays of `count` rows, and one row of each |
/// | The others, which every step reads whole | |
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Loop {
    /// One step. It checks no index.
    pub body: Callee,
    /// The number of steps: in a node, 1 or more.
    pub count: usize,
    /// How many values pass from each step to the next.
    pub carried: usize,
    /// How many operands are read a row at a time. An `Iota` among them takes no memory, and so numbers the rows.
    pub sliced: usize,
    /// Whether the steps go from the last row to the first. Each step writes the same row that it reads.
    pub reverse: bool,
}

impl Loop {
    /// The dtype and the shape of one of its results.
    pub fn result(&self, result: usize) -> (DType, Shape) {
        let body = self.body.function();
        let Node { dtype, shape, .. } = &body.nodes[body.results[result]];
        (*dtype, (result >= self.carried).then_some(self.count).into_iter().chain(shape.iter().copied()).collect())
    }
}

/// What an [`Operation::Identity`] means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// No derivative passes through it.
    StopGradient,
    /// None. It only tells a closure's argument from other uses of that value, or names a device.
    Alias,
    /// What follows from it, up to a `CheckpointEnd`, is computed again for a gradient rather than kept.
    CheckpointStart,
    /// It leaves that stretch.
    CheckpointEnd,
    /// What follows from it is that second computation, which must not be shared with the first.
    Recomputed,
}

impl Operation {
    /// Whether it only picks elements of its first operand by fixed strides.
    pub fn is_view(&self) -> bool {
        matches!(self, Operation::View(_) | Operation::Slice { .. } | Operation::Reshape | Operation::Window(..))
    }
}

/// The elements that an [`Operation::Update`] replaces, if the whole lay dense in memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    /// Where they lie from the first one. No two share a position.
    pub layout: Layout,
    /// The first one lies at this many times the part's start.
    pub unit: usize,
}

/// Whether a result of `function` needs a cast to be a value of `dtype`.
pub fn needs_rounding(function: Pointwise, dtype: DType) -> bool {
    dtype != dtype.compute()
        && match function {
            Pointwise::Op(op) => op.yields() != Yields::Exact || dtype.is_integer(),
            Pointwise::FmaOdd | Pointwise::StrongProduct => true,
            _ => false,
        }
}

/// One operation with its operands, which come earlier in the function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    /// What it computes.
    pub operation: Operation,
    /// What it computes from.
    pub operands: SmallVec<[NodeId; 3]>,
    /// The dtype of the result.
    pub dtype: DType,
    /// The shape of the result. A node that a result with elements depends on has elements too.
    pub shape: Shape,
}

impl Node {
    /// The number of elements.
    pub fn size(&self) -> usize {
        shape::size(&self.shape)
    }

    /// The bytes that its elements take in memory.
    pub fn bytes(&self) -> usize {
        self.size() * self.dtype.size()
    }
}

/// What a function takes in one position.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Parameter {
    /// The argument's dtype.
    pub dtype: DType,
    /// The argument's shape.
    pub shape: Shape,
}

/// Results that depend on the parameters alone. A [`Builder`] makes one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) results: Vec<NodeId>,
}

impl Function {
    /// What it takes.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// Its nodes, in an order in which they can be computed.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// What it gives.
    pub fn results(&self) -> &[NodeId] {
        &self.results
    }

    /// Whether it has a loop, or calls a function that does.
    pub fn has_loop(&self) -> bool {
        self.nodes.iter().any(|node| match &node.operation {
            Operation::Call(callee) => callee.has_loop(),
            operation => matches!(operation, Operation::Loop(_)),
        })
    }
}

/// Collects the nodes of a function, sharing equal ones.
#[derive(Default)]
pub struct Builder {
    nodes: Vec<Node>,
    /// Each node under its hash, or if another has that place under the next number that is free.
    known: FxHashMap<u64, NodeId>,
}

impl Builder {
    /// A builder with room for so many nodes.
    pub fn with_capacity(nodes: usize) -> Builder {
        Builder { nodes: Vec::with_capacity(nodes), known: FxHashMap::with_capacity_and_hasher(nodes, FxBuildHasher) }
    }

    /// Adds a node, or finds an equal one.
    pub fn add(&mut self, node: Node) -> NodeId {
        let mut place = FxBuildHasher.hash_one(&node);
        loop {
            let id = *self.known.entry(place).or_insert(self.nodes.len());
            match self.nodes.get(id) {
                Some(other) if *other != node => place = place.wrapping_add(1),
                Some(_) => return id,
                None => {
                    self.nodes.push(node);
                    return id;
                }
            }
        }
    }

    /// The nodes so far.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The function with these parameters, which the nodes name by position, and these results.
    pub fn finish(self, parameters: Vec<Parameter>, results: Vec<NodeId>) -> Function {
        Function { parameters, nodes: self.nodes, results }
    }
}
