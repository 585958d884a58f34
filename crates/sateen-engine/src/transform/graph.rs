//! A function made ready to differentiate: which nodes have derivatives, and which are computed again.

use sateen_plan::function::{Builder, Callee, Derivative, Loop, Node, NodeId, Operation, Role};
use sateen_plan::{Function, Result};
use smallvec::{SmallVec, smallvec};

use crate::node::Term;
use crate::term::dependence::passes_derivative;

/// Something for each value of a node. Only a call or a loop has more than one.
pub(super) type Each<T> = SmallVec<[T; 1]>;

pub(super) struct Graph {
    /// With no call that has no rule of its own, and no marks of checkpoints. So its nodes, and with them the order in
    /// which cotangents are added, are the same with checkpoints as without.
    pub function: Function,
    /// How many checkpoints each node lies within.
    pub depths: Vec<usize>,
    /// Whether each value has a derivative by the parameters that are differentiated.
    pub active: Vec<Each<bool>>,
}

impl Graph {
    /// `parameters` tells which are differentiated.
    pub fn new(function: &Function, parameters: &[bool]) -> Graph {
        let (function, depths) = without_checkpoints(&function.expanded());
        let mut graph = Graph { function, depths, active: Vec::new() };
        for node in graph.function.nodes() {
            let operands = graph.active_operands(node);
            let (nodes, is_reached) = (graph.function.nodes(), operands.contains(&true));
            graph.active.push(match &node.operation {
                &Operation::Parameter(number) => smallvec![parameters.get(number) == Some(&true)],
                &Operation::Result(number) => smallvec![graph.active[node.operands[0]][number]],
                Operation::Loop(repeat) => active_in_loop(repeat, &operands).1.into(),
                Operation::Call(callee) => {
                    let (nodes, results) = (callee.function().nodes(), callee.function().results());
                    results.iter().map(|&result| is_reached && nodes[result].dtype.is_float()).collect()
                }
                operation => {
                    smallvec![is_reached && passes_derivative(operation, node.dtype, nodes[node.operands[0]].dtype)]
                }
            });
        }
        graph
    }

    pub fn active_operands(&self, node: &Node) -> Vec<bool> {
        node.operands.iter().map(|&operand| self.active[operand].contains(&true)).collect()
    }

    /// Whether each node has a derivative that reaches a result. One that only `stop_gradient` or a comparison reads has not.
    pub fn useful(&self) -> Vec<bool> {
        let mut useful = vec![false; self.active.len()];
        self.function.results().iter().for_each(|&result| useful[result] = true);
        for (id, node) in self.function.nodes().iter().enumerate().rev() {
            useful[id] &= self.active[id].contains(&true);
            if useful[id] {
                node.operands.iter().for_each(|&operand| useful[operand] = true);
            }
        }
        useful
    }

    /// The values of a node, from those of the earlier ones. A `custom_vjp` that is being differentiated becomes its
    /// forward function, which is what a further derivative must see.
    pub fn compute(&self, id: NodeId, values: &[Each<Term>], arguments: &[Term]) -> Result<Each<Term>> {
        let node = &self.function.nodes()[id];
        let is_custom = |callee: &Callee| match callee.derivative() {
            Derivative::Pullback { .. } => self.active[id].contains(&true),
            derivative => matches!(derivative, Derivative::OnHost(_)),
        };
        match &node.operation {
            &Operation::Parameter(number) => Ok(smallvec![arguments[number].clone()]),
            &Operation::Result(number) => Ok(smallvec![values[node.operands[0]][number].clone()]),
            Operation::Call(callee) if is_custom(callee) => {
                let plain = Callee::new(callee.name(), callee.function().clone(), Derivative::OfNodes);
                Ok(Term::call(&plain, operands(node, values), None).collect())
            }
            _ => rebuilt(node, &operands(node, values)),
        }
    }
}

/// The operands of a node, among the values of all nodes.
pub(super) fn operands<T: Clone>(node: &Node, values: &[Each<T>]) -> Vec<T> {
    node.operands.iter().map(|&operand| values[operand][0].clone()).collect()
}

/// The node's operation on other operands of the same dtypes and shapes. It is no `Parameter` or `Result`.
pub(super) fn rebuilt(node: &Node, operands: &[Term]) -> Result<Each<Term>> {
    Ok(match &node.operation {
        Operation::Call(callee) => Term::call(callee, operands.iter().cloned(), None).collect(),
        Operation::Loop(repeat) => Term::looped(Loop::clone(repeat), operands, None)?.into(),
        operation => smallvec![Term::node(operation.clone(), operands.iter().cloned(), node.dtype, node.shape.clone())],
    })
}

/// Which of the body's parameters have a derivative at some step, and which of the loop's results have one.
pub(super) fn active_in_loop(repeat: &Loop, operands: &[bool]) -> (Vec<bool>, Vec<bool>) {
    spread_through_steps(repeat, operands, |parameters| {
        let Graph { function, active, .. } = Graph::new(repeat.body.function(), parameters);
        function.results().iter().map(|&result| active[result][0]).collect()
    })
}

/// Which parameters and results of a loop's body come to have a property that some `operands` have, where `step` tells
/// which results have it from which parameters do.
pub(super) fn spread_through_steps(
    repeat: &Loop,
    operands: &[bool],
    step: impl Fn(&[bool]) -> Vec<bool>,
) -> (Vec<bool>, Vec<bool>) {
    let mut parameters = operands.to_vec();
    loop {
        let (mut results, before) = (step(&parameters), parameters.clone());
        for (parameter, result) in parameters.iter_mut().zip(&mut results).take(repeat.carried) {
            *parameter |= *result;
            *result = *parameter;
        }
        if parameters == before {
            return (parameters, results);
        }
    }
}

/// The function without the starts and ends of checkpoints, and how many of them each node lay within.
fn without_checkpoints(function: &Function) -> (Function, Vec<usize>) {
    let (mut builder, mut depths) = (Builder::default(), Vec::new());
    // For each old node, the new one and the depth of what follows from it.
    let mut copies = Vec::<(NodeId, usize)>::new();
    for node in function.nodes() {
        let depth = node.operands.iter().map(|&operand| copies[operand].1).max().unwrap_or(0);
        let operands: SmallVec<_> = node.operands.iter().map(|&operand| copies[operand].0).collect();
        copies.push(match node.operation {
            Operation::Identity(Role::CheckpointStart) => (operands[0], depth + 1),
            Operation::Identity(Role::CheckpointEnd) => {
                let outside = depth.saturating_sub(1);
                depths[operands[0]] = outside.min(depths[operands[0]]);
                (operands[0], outside)
            }
            _ => {
                let id = builder.add(Node { operands, ..node.clone() });
                depths.extend((id == depths.len()).then_some(depth));
                (id, depth)
            }
        });
    }
    let results = function.results().iter().map(|&result| copies[result].0).collect();
    (builder.finish(function.parameters().to_vec(), results), depths)
}
