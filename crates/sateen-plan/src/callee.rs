//! A function that other functions call.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use crate::Function;
use crate::function::Operation;
use crate::linalg::{Check, Routine};
use crate::shape::AxisSet;

/// The most nodes of the callees that are remembered, about 40 MB. One that is forgotten and made again needs new plans.
const MAX_REMEMBERED: usize = 1 << 18;

/// A function that others call, such as `norm` or a gradient. Equal functions give one callee, so that comparing or
/// hashing a call takes one word, and a function that is traced again finds its plans.
#[derive(Clone, Debug)]
pub struct Callee {
    identity: u64,
    checks_indices: bool,
    checks_matrices: bool,
    /// A decomposition that a loop may not have, with the extents of its matrix.
    unrepeatable: Option<(Routine, [usize; 2])>,
    has_loop: bool,
    definition: Arc<Definition>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Definition {
    name: &'static str,
    function: Function,
    derivative: Derivative,
}

/// How a callee is differentiated.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Derivative {
    /// Node by node.
    OfNodes,
    /// As the Euclidean norm of its first parameter over these axes.
    Norm(AxisSet),
    /// By the user's `pullback`, which takes a cotangent for each of the first `outputs` results, and then the other
    /// results. It gives a cotangent for each of the first parameters.
    Pullback {
        /// The user's rule.
        pullback: Callee,
        /// How many results the user's function has.
        outputs: usize,
    },
    /// By the pullback with this number among those that the transform was given, which run on the host.
    OnHost(usize),
    /// As the function of matrices that has this number in the engine.
    Linalg(usize),
}

#[derive(Default)]
struct Remembered {
    callees: FxHashMap<Arc<Definition>, Callee>,
    nodes: usize,
    made: u64,
}

impl Callee {
    /// Makes `function` callable.
    pub fn new(name: &'static str, function: Function, derivative: Derivative) -> Callee {
        static REMEMBERED: LazyLock<Mutex<Remembered>> = LazyLock::new(Mutex::default);
        let definition = Definition { name, function, derivative };
        let mut remembered = REMEMBERED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = remembered.callees.get(&definition) {
            return known.clone();
        }
        let nodes = definition.function.nodes();
        let checks_indices = nodes.iter().any(|node| match &node.operation {
            Operation::Call(callee) => callee.checks_indices,
            operation => matches!(operation, Operation::Checked(Check::Index(_))),
        });
        let checks_matrices = nodes.iter().any(|node| match &node.operation {
            Operation::Call(callee) => callee.checks_matrices,
            operation => matches!(operation, Operation::Checked(Check::Matrix(_))),
        });
        let unrepeatable = nodes.iter().find_map(|node| match &node.operation {
            Operation::Call(callee) => callee.unrepeatable,
            &Operation::Linalg(routine) => {
                let extents = [1, 2].map(|axis| nodes[node.operands[0]].shape[axis]);
                routine.check_repeatable("", extents).is_err().then_some((routine, extents))
            }
            _ => None,
        });
        let has_loop = definition.function.has_loop();
        if remembered.nodes > MAX_REMEMBERED {
            (remembered.callees, remembered.nodes) = Default::default();
        }
        (remembered.nodes, remembered.made) = (remembered.nodes + nodes.len() + 1, remembered.made + 1);
        let (identity, definition) = (remembered.made, Arc::new(definition));
        let callee = Callee { identity, checks_indices, checks_matrices, unrepeatable, has_loop, definition };
        remembered.callees.insert(callee.definition.clone(), callee.clone());
        callee
    }

    /// What it is known as.
    pub fn name(&self) -> &'static str {
        self.definition.name
    }

    /// What it computes.
    pub fn function(&self) -> &Function {
        &self.definition.function
    }

    /// How it is differentiated.
    pub fn derivative(&self) -> &Derivative {
        &self.definition.derivative
    }

    /// Whether it has a loop, which may take long however small its arrays are.
    pub fn has_loop(&self) -> bool {
        self.has_loop
    }

    /// Whether a call can fail for an index that is out of range.
    pub fn checks_indices(&self) -> bool {
        self.checks_indices
    }

    /// Whether a call can fail for the values of its arguments: an index, or a matrix that has no result.
    pub fn checks_values(&self) -> bool {
        self.checks_indices || self.checks_matrices
    }

    /// Refuses a large decomposition on the host within the loop `name`.
    pub fn check_repeatable(&self, name: &str) -> crate::Result<()> {
        self.unrepeatable.map_or(Ok(()), |(routine, extents)| routine.check_repeatable(name, extents))
    }
}

impl PartialEq for Callee {
    fn eq(&self, other: &Callee) -> bool {
        self.identity == other.identity
    }
}

impl Eq for Callee {}

impl Hash for Callee {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity.hash(state);
    }
}
