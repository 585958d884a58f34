//! Takes loops apart and puts them together: copies what is needed of one, or writes out its steps.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use sateen_math::DType;

use crate::function::{Builder, Callee, Derivative, Function, Loop, Node, NodeId, Operation, Parameter};
use crate::fusion::emit::Numbered;
use crate::{Index, Shape, View};

/// A loop with its operands, which are nodes of the function around it.
#[derive(Clone)]
pub struct Looping {
    pub repeat: Arc<Loop>,
    pub operands: Vec<NodeId>,
}

/// How the steps read an operand. Operands come in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    Carried,
    Sliced,
    Whole,
}

/// Something that a loop can give.
#[derive(Clone, Copy)]
pub enum Wanted {
    /// The last value of the carried one with this number.
    Last(usize),
    /// The values of this node of the body in all the steps.
    Stacked(NodeId),
}

/// Nodes of a body that are computed before the loop, each with the operand that then stands for it.
pub type Given = FxHashMap<NodeId, (Role, NodeId)>;

/// Adds nodes for all the results of a loop, in some form.
pub type Placer<'a> = &'a dyn Fn(&mut Builder, Looping) -> Vec<NodeId>;

/// Which nodes `wanted` depend on, not looking under those that are `given`. In a loop's body, `next` has the next value
/// of each carried parameter, which that depends on.
pub fn needed(nodes: &[Node], next: &[NodeId], wanted: &[NodeId], given: impl Fn(NodeId) -> bool) -> Vec<bool> {
    let (mut needed, mut stack) = (vec![false; nodes.len()], wanted.to_vec());
    while let Some(id) = stack.pop() {
        if std::mem::replace(&mut needed[id], true) || given(id) {
            continue;
        }
        let Node { operation, operands, .. } = &nodes[id];
        match operation {
            Operation::Parameter(number) => stack.extend(next.get(*number)),
            &Operation::Result(result) => {
                let Node { operation: Operation::Loop(repeat), operands: all, .. } = &nodes[operands[0]] else {
                    unreachable!("calls have been inlined")
                };
                needed[operands[0]] = true;
                stack.extend(needed_operands(repeat, result).map(|number| all[number]));
            }
            _ => stack.extend(operands),
        }
    }
    needed
}

/// The numbers of the operands that one result of a loop depends on. One may come twice.
pub fn needed_operands(repeat: &Loop, result: usize) -> impl Iterator<Item = usize> {
    let (nodes, results) = (repeat.body.function().nodes(), repeat.body.function().results());
    let needed = needed(nodes, &results[..repeat.carried], &[results[result]], |_| false);
    let parameters = nodes.iter().zip(needed).filter_map(|(node, needed)| parameter_of(node).filter(|_| needed));
    parameters.chain((result < repeat.carried).then_some(result))
}

pub fn parameter_of(node: &Node) -> Option<usize> {
    if let Operation::Parameter(number) = node.operation { Some(number) } else { None }
}

/// Each node that is a result of the loop `id`, with the number of that result.
pub fn results_of(nodes: &[Node], id: NodeId) -> impl Iterator<Item = (NodeId, usize)> {
    nodes.iter().enumerate().skip(id).filter_map(move |(other, node)| match node.operation {
        Operation::Result(result) if node.operands[0] == id => Some((other, result)),
        _ => None,
    })
}

/// The same loop with another body.
pub fn with_body(repeat: &Loop, body: Function) -> Loop {
    Loop { body: Callee::new(repeat.body.name(), body, Derivative::OfNodes), ..*repeat }
}

/// Adds the `wanted` nodes and what they need, and gives their copies. Some have `copies` already. Each loop is cut
/// down to what is needed of it, and then added by `place`.
pub fn copy(
    builder: &mut Builder,
    nodes: &[Node],
    wanted: &[NodeId],
    mut copies: Vec<Option<NodeId>>,
    place: Placer<'_>,
) -> Vec<NodeId> {
    let needed = needed(nodes, &[], wanted, |id| copies[id].is_some());
    for (id, node) in nodes.iter().enumerate() {
        if !needed[id] || copies[id].is_some() {
            continue;
        }
        // Only a loop has operands that are not needed.
        let operands = node.operands.iter().map(|&operand| copies[operand].unwrap_or(NodeId::MAX));
        let Operation::Loop(repeat) = &node.operation else {
            copies[id] = Some(builder.add(Node { operands: operands.collect(), ..node.clone() }));
            continue;
        };
        let looping = Looping { repeat: repeat.clone(), operands: operands.collect() };
        let missing = results_of(nodes, id).filter(|&(other, _)| needed[other] && copies[other].is_none());
        let (ids, wanted): (Vec<_>, Vec<_>) = missing.map(|(other, result)| (other, looping.wanted(result))).unzip();
        let results = looping.part(builder, &wanted, &Given::default(), |builder, part| Some(place(builder, part)));
        ids.into_iter().zip(results.into_iter().flatten()).for_each(|(other, result)| copies[other] = Some(result));
    }
    wanted.iter().map(|&id| copies[id].expect("what is wanted is needed")).collect()
}

/// What is needed of a function, with its loops added by `place`.
pub fn rebuilt(function: &Function, place: Placer<'_>) -> Function {
    let (mut builder, nodes) = (Builder::default(), function.nodes());
    let results = copy(&mut builder, nodes, function.results(), vec![None; nodes.len()], place);
    builder.finish(function.parameters().into(), results)
}

pub fn add_parameter(builder: &mut Builder, number: usize, Parameter { dtype, shape }: &Parameter) -> NodeId {
    let (operation, operands) = (Operation::Parameter(number), Default::default());
    builder.add(Node { operation, operands, dtype: *dtype, shape: shape.clone() })
}

/// Adds a node with one operand, whose dtype it has.
pub fn add_on(builder: &mut Builder, operand: NodeId, operation: Operation, shape: Shape) -> NodeId {
    builder.add(Node { operation, operands: [operand][..].into(), dtype: builder.nodes()[operand].dtype, shape })
}

/// Adds the view that `make` gives for a node's shape.
pub fn add_view(builder: &mut Builder, id: NodeId, make: impl FnOnce(&[usize]) -> crate::Result<View>) -> NodeId {
    let view = make(&builder.nodes()[id].shape).expect("the view fits the node");
    let shape = view.shape().into();
    add_on(builder, id, Operation::View(Box::new(view)), shape)
}

/// The shape of `count` rows of `shape`.
pub fn stacked(count: usize, shape: &[usize]) -> Shape {
    std::iter::once(count).chain(shape.iter().copied()).collect()
}

impl Looping {
    /// The loop that is the node `id`.
    pub fn of(nodes: &[Node], id: NodeId) -> Looping {
        let Operation::Loop(repeat) = &nodes[id].operation else { unreachable!("the node is a loop") };
        Looping { repeat: repeat.clone(), operands: nodes[id].operands.to_vec() }
    }

    pub fn body(&self) -> &Function {
        self.repeat.body.function()
    }

    /// The role of the operand with this number. A carried value that no step changes counts as whole.
    pub fn role(&self, number: usize) -> Role {
        let (Loop { carried, sliced, .. }, body) = (&*self.repeat, self.body());
        match number < *carried {
            true if parameter_of(&body.nodes()[body.results()[number]]) != Some(number) => Role::Carried,
            false if number < carried + sliced => Role::Sliced,
            _ => Role::Whole,
        }
    }

    /// The result with this number.
    pub fn wanted(&self, result: usize) -> Wanted {
        if result < self.repeat.carried { Wanted::Last(result) } else { Wanted::Stacked(self.body().results()[result]) }
    }

    /// All its results.
    pub fn all(&self) -> Vec<Wanted> {
        (0..self.body().results().len()).map(|result| self.wanted(result)).collect()
    }

    /// Adds the loop as it is, and gives its results.
    pub fn add_to(&self, builder: &mut Builder) -> Vec<NodeId> {
        let (operation, operands) = (Operation::Loop(self.repeat.clone()), self.operands[..].into());
        let all = builder.add(Node { operation, operands, dtype: DType::Bool, shape: Shape::new() });
        let add = |result: usize| {
            let (dtype, shape) = self.repeat.result(result);
            builder.add(Node { operation: Operation::Result(result), operands: [all][..].into(), dtype, shape })
        };
        (0..self.body().results().len()).map(add).collect()
    }

    /// The nodes of what is `wanted`, from the least loop that gives it. `place` adds that loop, or refuses it.
    pub fn part(
        &self,
        builder: &mut Builder,
        wanted: &[Wanted],
        given: &Given,
        place: impl FnOnce(&mut Builder, Looping) -> Option<Vec<NodeId>>,
    ) -> Option<Vec<NodeId>> {
        let (nodes, results) = (self.body().nodes(), self.body().results());
        let operand_of = |id: NodeId| {
            let own = parameter_of(&nodes[id]).map(|number| (self.role(number), self.operands[number]));
            given.get(&id).copied().or(own)
        };
        // Some of what is wanted is an operand, and needs no loop.
        let ready = |wanted: Wanted| match wanted {
            Wanted::Last(number) => (self.role(number) == Role::Whole).then(|| self.operands[number]),
            Wanted::Stacked(id) => operand_of(id).and_then(|(role, operand)| (role == Role::Sliced).then_some(operand)),
        };
        let (mut carried, mut rows) = (Numbered::default(), Numbered::default());
        for &wanted in wanted.iter().filter(|&&wanted| ready(wanted).is_none()) {
            match wanted {
                Wanted::Last(number) => carried.number(number),
                Wanted::Stacked(id) => rows.number(id),
            };
        }
        let roots = |carried: &[usize]| Vec::from_iter(carried.iter().map(|&n| results[n]).chain(rows.items.clone()));
        if roots(&carried.items).is_empty() {
            return wanted.iter().map(|&wanted| ready(wanted)).collect();
        }
        let needed =
            needed(nodes, &results[..self.repeat.carried], &roots(&carried.items), |id| given.contains_key(&id));
        let mut read =
            Vec::from_iter((0..nodes.len()).filter_map(|id| Some((operand_of(id).filter(|_| needed[id])?, id))));
        read.sort_unstable();

        let (mut body, mut copies, mut others) = (Builder::default(), vec![None; nodes.len()], Numbered::default());
        for ((role, operand), id) in read {
            let outer = &builder.nodes()[operand];
            if role == Role::Whole && matches!(outer.operation, Operation::Constant(_) | Operation::Size(_)) {
                copies[id] = Some(body.add(outer.clone()));
                continue;
            }
            let Node { dtype, ref shape, .. } = nodes[id];
            let parameter = Parameter { dtype, shape: shape.clone() };
            let number = match parameter_of(&nodes[id]) {
                Some(number) if role == Role::Carried => carried.number(number),
                _ => carried.items.len() + others.number((role, operand, parameter.clone())),
            };
            copies[id] = Some(add_parameter(&mut body, number, &parameter));
        }
        let results = copy(&mut body, nodes, &roots(&carried.items), copies, &|body, inner| inner.add_to(body));
        let first = carried.items.iter().map(|&n| (self.operands[n], self.body().parameters()[n].clone()));
        let (operands, parameters) = first.chain(others.items.iter().map(|(_, id, kind)| (*id, kind.clone()))).unzip();
        let repeat = Loop {
            carried: carried.items.len(),
            sliced: others.items.iter().filter(|(role, ..)| *role == Role::Sliced).count(),
            ..with_body(&self.repeat, body.finish(parameters, results))
        };
        let results = place(builder, Looping { repeat: Arc::new(repeat), operands })?;
        let find = |&wanted: &Wanted| {
            ready(wanted).unwrap_or_else(|| match wanted {
                Wanted::Last(number) => results[carried.number(number)],
                Wanted::Stacked(id) => results[carried.items.len() + rows.number(id)],
            })
        };
        Some(wanted.iter().map(find).collect())
    }

    /// Adds the nodes of every step, and of any loop within, and gives the results.
    pub fn write_out(&self, builder: &mut Builder) -> Vec<NodeId> {
        let (&Loop { count, carried, reverse, .. }, body) = (&*self.repeat, self.body());
        let (mut values, mut rows) = (self.operands.clone(), vec![vec![0; count]; body.results().len() - carried]);
        for row in (0..count).map(|step| if reverse { count - 1 - step } else { step }) {
            let mut argument = |number: usize| match self.role(number) {
                Role::Sliced => {
                    add_view(builder, values[number], |shape| View::slice(shape, &[Index::At(row as isize)]))
                }
                _ => values[number],
            };
            let copies = body.nodes().iter().map(|node| parameter_of(node).map(&mut argument)).collect();
            let results =
                copy(builder, body.nodes(), body.results(), copies, &|builder, inner| inner.write_out(builder));
            values[..carried].copy_from_slice(&results[..carried]);
            for (rows, &result) in rows.iter_mut().zip(&results[carried..]) {
                rows[row] = add_view(builder, result, |shape| View::slice(shape, &[Index::NewAxis]));
            }
        }
        values.truncate(carried);
        for rows in rows {
            let (dtype, shape) = self.repeat.result(values.len());
            values.push(builder.add(Node { operation: Operation::Concat(0), operands: rows.into(), dtype, shape }));
        }
        values
    }
}
