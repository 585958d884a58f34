//! A pure function of arrays, as a value: what a trace gives, what the planner reads, and what a transform rewrites.
//!
//! It holds no address, device or number of any call, so one function serves many calls, and it can be hashed. Views and
//! writes are nodes too. With `x` of shape `[4]`, the statements `y = -x; y[1:3] = x[:2]; return y` are
//!
//! ```text
//! n0 = Parameter(0)    n1 = Apply(negative) n0    n2 = View(:2) n0    n3 = Size(1)    n4 = Update n1 n2 n3
//! ```

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashMap;
use sateen_math::{DType, Op, Pointwise, Scalar, Yields};
use smallvec::SmallVec;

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
    /// The first operand, once the second, a 0-d `i64`, is known to be 0. Otherwise that is an index out of range.
    Checked {
        /// The extent of the indexed axis, for the message.
        extent: usize,
    },
    /// The operands joined along an axis.
    Concat(usize),
    /// Running sums or products along an axis.
    Cumulative(Op, usize),
    /// The matrix product of two operands with the same batch axes.
    Matmul {
        /// Whether the bits must be the same on every device.
        exact: bool,
    },
    /// One result of another function, whose arguments are the operands. A transform sees the callee whole, and may have
    /// a rule for it. The planner sees only [its nodes](Function::inlined).
    Call {
        /// The function that is called.
        callee: Callee,
        /// The number of the result.
        result: usize,
    },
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
            Pointwise::FmaOdd => true,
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
    parameters: Vec<Parameter>,
    nodes: Vec<Node>,
    results: Vec<NodeId>,
}

impl Function {
    /// What it takes.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// Its nodes, in an order in which they can be computed, with no two equal.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// What it gives.
    pub fn results(&self) -> &[NodeId] {
        &self.results
    }

    /// The same function with each `Call` replaced by the nodes of its callee that the result needs.
    pub fn inlined(self) -> Function {
        if !self.nodes.iter().any(|node| matches!(node.operation, Operation::Call { .. })) {
            return self;
        }
        let mut builder = Builder::default();
        let results = builder.copy(&self, None, &self.results);
        builder.finish(self.parameters, results)
    }
}

/// Collects the nodes of a function, sharing equal ones.
#[derive(Default)]
pub struct Builder {
    nodes: Vec<Node>,
    known: FxHashMap<Node, NodeId>,
}

impl Builder {
    /// Adds a node, or finds an equal one.
    pub fn add(&mut self, node: Node) -> NodeId {
        *self.known.entry(node).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            self.nodes.len() - 1
        })
    }

    /// The function with these parameters, which the nodes name by position, and these results.
    pub fn finish(self, parameters: Vec<Parameter>, results: Vec<NodeId>) -> Function {
        Function { parameters, nodes: self.nodes, results }
    }

    /// Adds the `wanted` nodes of `function` and what they need, with its calls inlined, and gives their new positions.
    /// With `arguments`, those stand for its parameters.
    fn copy(&mut self, function: &Function, arguments: Option<&[NodeId]>, wanted: &[NodeId]) -> Vec<NodeId> {
        let mut needed = vec![false; function.nodes.len()];
        wanted.iter().for_each(|&id| needed[id] = true);
        for (id, node) in function.nodes.iter().enumerate().rev() {
            if needed[id] {
                node.operands.iter().for_each(|&operand| needed[operand] = true);
            }
        }
        let mut copies = vec![NodeId::MAX; needed.len()];
        for (id, node) in function.nodes.iter().enumerate().filter(|&(id, _)| needed[id]) {
            let operands: SmallVec<[NodeId; 3]> = node.operands.iter().map(|&operand| copies[operand]).collect();
            copies[id] = match (&node.operation, arguments) {
                (Operation::Parameter(number), Some(arguments)) => arguments[*number],
                (Operation::Call { callee, result }, _) => {
                    self.copy(callee.function(), Some(&operands), &[callee.function().results[*result]])[0]
                }
                _ => self.add(Node { operands, ..node.clone() }),
            };
        }
        wanted.iter().map(|&id| copies[id]).collect()
    }
}

/// A function that others call, such as `norm`. Only clones are equal, so comparing or hashing a call takes one word.
#[derive(Clone, Debug)]
pub struct Callee(Arc<Named>);

#[derive(Debug)]
struct Named {
    identity: u64,
    name: &'static str,
    function: Function,
}

impl Callee {
    /// Makes `function` callable.
    pub fn new(name: &'static str, function: Function) -> Callee {
        static CALLEES: AtomicU64 = AtomicU64::new(0);
        Callee(Arc::new(Named { identity: CALLEES.fetch_add(1, Ordering::Relaxed), name, function }))
    }

    /// What it is known as.
    pub fn name(&self) -> &'static str {
        self.0.name
    }

    /// What it computes.
    pub fn function(&self) -> &Function {
        &self.0.function
    }
}

impl PartialEq for Callee {
    fn eq(&self, other: &Callee) -> bool {
        self.0.identity == other.0.identity
    }
}

impl Eq for Callee {}

impl Hash for Callee {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.identity.hash(state);
    }
}
