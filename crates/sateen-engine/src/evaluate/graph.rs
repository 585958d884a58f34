//! Turns terms into the graph that their key describes, for the planner.

use rustc_hash::FxHashMap;
use sateen_plan::graph::{self, Graph, Operation, Output, Target};

use super::{Destination, Flat};
use crate::Term;
use crate::term::{Node, Source};

struct Builder<'f, 't> {
    flat: &'f Flat<'t>,
    scalars: FxHashMap<*const Node, usize>,
    ids: FxHashMap<*const Node, graph::NodeId>,
    graph: Graph,
}

impl Builder<'_, '_> {
    /// Adds the nodes under `root` that are missing, each after its operands.
    fn add(&mut self, root: &Term) -> graph::NodeId {
        let mut stack = vec![root];
        while let Some(&term) = stack.last() {
            let Node { source, operands, dtype, shape, .. } = &*term.0;
            let waiting = stack.len();
            stack.extend(operands.iter().rev().filter(|operand| !self.ids.contains_key(&operand.0.id())));
            if stack.len() > waiting {
                continue;
            }
            stack.pop();
            if self.ids.contains_key(&term.0.id()) {
                continue;
            }
            let operation = match (source, term.read().and_then(|array| self.flat.input(array))) {
                (_, Some(input)) => Operation::Input(input),
                (Source::Operation(operation, _), _) => operation.clone(),
                _ => Operation::Scalar(self.scalars[&term.0.id()]),
            };
            let operands = operands.iter().map(|operand| self.ids[&operand.0.id()]).collect();
            let id = self.graph.add(graph::Node { operation, operands, dtype: *dtype, shape: shape.clone() });
            self.ids.insert(term.0.id(), id);
        }
        self.ids[&root.0.id()]
    }
}

impl Flat<'_> {
    /// The graph that the key describes.
    pub fn graph(&self) -> Graph {
        let scalars = self.numbers.iter().map(|&node| std::ptr::from_ref(node)).zip(0..).collect();
        let mut builder = Builder { flat: self, scalars, ids: FxHashMap::default(), graph: Graph::default() };
        builder.graph.inputs = self.inputs.iter().map(|array| array.layout.clone()).collect();
        for assignment in self.assignments {
            let node = builder.add(&assignment.value);
            let target = match &assignment.destination {
                Destination::Fresh => Target::Fresh,
                Destination::Existing(array) => {
                    Target::Existing { layout: array.layout.clone(), aliases: self.aliases(array) }
                }
                Destination::Scatter(array, positions) => {
                    Target::Scatter { positions: builder.add(positions), reach: array.layout.reach() }
                }
            };
            builder.graph.outputs.push(Output { node, target });
        }
        builder.graph
    }
}
