//! Replaces calls by the nodes of their callees.

use rustc_hash::FxHashMap;

use crate::Function;
use crate::function::{Builder, Derivative, Node, NodeId, Operation, Role};
use crate::linalg::Check;

impl Function {
    /// The function as the planner needs it: with no `Call`, no `Identity`, and no node that its results do not need.
    pub fn inlined(self) -> Function {
        if !self.nodes.iter().any(|node| matches!(node.operation, Operation::Call(_) | Operation::Identity(_))) {
            return self;
        }
        self.without_calls().pruned(|operation| matches!(operation, Operation::Identity(_)))
    }

    /// The function with no `Call`, and no `Identity` but `Recomputed`. That goes last, when equal nodes are no longer
    /// merged.
    pub(crate) fn without_calls(&self) -> Function {
        self.without(&|operation| *operation != Operation::Identity(Role::Recomputed))
    }

    /// The function with no checks of matrices among its own nodes, for where nothing can be raised.
    pub(crate) fn without_matrix_checks(self) -> Function {
        let is_check = |operation: &Operation| matches!(operation, Operation::Checked(Check::Matrix(_)));
        if self.nodes.iter().any(|node| is_check(&node.operation)) {
            self.pruned(is_check).pruned(|_| false)
        } else {
            self
        }
    }

    /// The function as a transform needs it: a `Call` stays only if its callee has a derivative of its own.
    pub fn expanded(&self) -> Function {
        let goes = |operation: &Operation| match operation {
            Operation::Call(callee) => *callee.derivative() == Derivative::OfNodes,
            _ => *operation == Operation::Identity(Role::Alias),
        };
        self.without(&goes).pruned(|_| false)
    }

    /// The same function without each `Call` and `Identity` that `goes`.
    fn without(&self, goes: &dyn Fn(&Operation) -> bool) -> Function {
        let mut builder = Builder::default();
        let results = self.copy_into(&mut builder, None, goes);
        builder.finish(self.parameters.clone(), results)
    }

    /// Adds its nodes to `builder`, and gives its results there. With `arguments`, those stand for its parameters.
    fn copy_into(
        &self,
        builder: &mut Builder,
        arguments: Option<&[NodeId]>,
        goes: &dyn Fn(&Operation) -> bool,
    ) -> Vec<NodeId> {
        let (mut copies, mut calls) = (Vec::<NodeId>::new(), FxHashMap::<NodeId, Vec<NodeId>>::default());
        for (id, node) in self.nodes.iter().enumerate() {
            let mut node = node.clone();
            let call = node.operands.first().and_then(|first| calls.get(first));
            node.operands.iter_mut().for_each(|operand| *operand = copies[*operand]);
            copies.push(match (&node.operation, arguments, call) {
                (Operation::Parameter(number), Some(arguments), _) => arguments[*number],
                (Operation::Result(number), _, Some(results)) => results[*number],
                (Operation::Identity(_), ..) if goes(&node.operation) => node.operands[0],
                (Operation::Call(callee), ..) if goes(&node.operation) => {
                    calls.insert(id, callee.function().copy_into(builder, Some(&node.operands), goes));
                    NodeId::MAX
                }
                _ => builder.add(node),
            });
        }
        self.results.iter().map(|&result| copies[result]).collect()
    }

    /// Drops the nodes that no result needs, and replaces by its operand each one that `is_skipped`.
    pub(crate) fn pruned(self, is_skipped: fn(&Operation) -> bool) -> Function {
        let mut needed = vec![false; self.nodes.len()];
        self.results.iter().for_each(|&id| needed[id] = true);
        for (id, node) in self.nodes.iter().enumerate().rev() {
            if needed[id] {
                node.operands.iter().for_each(|&operand| needed[operand] = true);
            }
        }
        let (mut nodes, mut copies) = (Vec::<Node>::new(), vec![NodeId::MAX; needed.len()]);
        for (id, mut node) in self.nodes.into_iter().enumerate().filter(|&(id, _)| needed[id]) {
            node.operands.iter_mut().for_each(|operand| *operand = copies[*operand]);
            copies[id] = if is_skipped(&node.operation) { node.operands[0] } else { nodes.len() };
            nodes.extend((copies[id] == nodes.len()).then_some(node));
        }
        Function { parameters: self.parameters, nodes, results: self.results.iter().map(|&id| copies[id]).collect() }
    }
}
