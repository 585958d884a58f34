//! Makes several kernels of a loop that cannot be one.
//!
//! | In the way of one kernel | Becomes |
//! |---|---|
//! | Work that is the same in every step, such as a norm of the weights | Work before the loop |
//! | Carried values of unlike shapes that never meet | A loop for each |
//! | Sums over the lanes that the lanes do not wait for, as for the weights' gradient | A loop that stacks the terms, the sums of all the steps at once, and a loop that adds those up |
//!
//! A loop that is left to launches still does before its first step, for all of them, the costly work on its small rows.

use std::sync::Arc;

use super::batch::{self, Outside};
use super::parts::{self, Given, Looping, Role, Wanted, add_on, add_parameter, add_view, parameter_of, stacked};
use super::{Limits, is_loop, scalars};
use crate::View;
use crate::binding::{Binding, Machine};
use crate::function::{Builder, Loop, Node, NodeId, Operation, Parameter};
use crate::shape::MAX_RANK;

/// The most bytes of a node that is computed for all the steps beforehand: in one step, and in all.
const MAX_HOISTED_ROW: usize = 16 << 10;
const MAX_HOISTED: usize = 4 << 20;
/// A function of this many operations takes longer than reading its value does.
const COSTLY: u32 = 12;

/// Adds the loop in the best form that is found, and gives its results.
pub fn place(builder: &mut Builder, looping: &Looping, binding: &Binding) -> Vec<NodeId> {
    // Each part that leaves a loop keeps memory for as long as it runs.
    if binding.machine == Machine::Microcontroller || scalars::fits(builder.nodes(), looping, binding) {
        return looping.add_to(builder);
    }
    let given = hoist(builder, looping, binding);
    let rest = |builder: &mut Builder, rest: Looping| {
        let kernels = as_kernels(builder, &rest, binding).or_else(|| around_sums(builder, &rest, binding));
        kernels.or_else(|| {
            let given = hoist_rows(builder, &rest, binding);
            rest.part(builder, &rest.all(), &given, |builder, rest| Some(rest.add_to(builder)))
        })
    };
    looping.part(builder, &looping.all(), &given, rest).expect("the rest is never refused")
}

/// For each node of the body, whether it is the same in every step.
fn invariants(looping: &Looping) -> Vec<bool> {
    let mut invariant: Vec<bool> = Vec::new();
    for node in looping.body().nodes() {
        let is_whole = parameter_of(node).is_none_or(|number| looping.role(number) == Role::Whole);
        invariant.push(is_whole && node.operands.iter().all(|&operand| invariant[operand]));
    }
    invariant
}

/// Adds some nodes of the body, which are the same in every step, to the function around it.
fn add_before(builder: &mut Builder, looping: &Looping, ids: &[NodeId], binding: &Binding) -> Vec<NodeId> {
    let nodes = looping.body().nodes();
    let copies = nodes.iter().map(|node| parameter_of(node).map(|number| looping.operands[number])).collect();
    parts::copy(builder, nodes, ids, copies, &|builder, inner| place(builder, &inner, binding))
}

/// Computes before the loop what every step would compute alike from arrays, unless it is larger than those.
fn hoist(builder: &mut Builder, looping: &Looping, binding: &Binding) -> Given {
    let (nodes, invariant) = (looping.body().nodes(), invariants(looping));
    let mut largest_read: Vec<usize> = Vec::new();
    for node in nodes {
        let own = parameter_of(node).map_or(0, |_| node.size());
        largest_read.push(node.operands.iter().map(|&operand| largest_read[operand]).fold(own, usize::max));
    }
    let gains = |&id: &NodeId| match &nodes[id].operation {
        _ if !invariant[id] || largest_read[id] <= 1 => false,
        Operation::Parameter(_) | Operation::Loop(_) | Operation::Identity(_) => false,
        Operation::Apply(_) => nodes[id].size() <= largest_read[id],
        operation => !operation.is_view(),
    };
    let ids = Vec::from_iter((0..nodes.len()).filter(gains));
    let copies = add_before(builder, looping, &ids, binding);
    ids.into_iter().zip(copies).map(|(id, copy)| (id, (Role::Whole, copy))).collect()
}

/// Computes before the loop, for all the steps, what is costly and follows from their rows alone, such as a draw or an
/// input's product with weights. Only a small node gains: a large one is better used while it is in the cache.
fn hoist_rows(builder: &mut Builder, looping: &Looping, binding: &Binding) -> Given {
    let (nodes, mut given) = (looping.body().nodes(), Given::default());
    let most = MAX_HOISTED_ROW.min(MAX_HOISTED / looping.repeat.count);
    add_batches(builder, looping, &mut given, binding, most);
    let mut is_costly: Vec<bool> = Vec::new();
    for (id, node) in nodes.iter().enumerate() {
        let own = match &node.operation {
            Operation::Apply(function) => function.cost() >= COSTLY,
            operation => {
                matches!(operation, Operation::Reduce { .. } | Operation::Matmul { .. } | Operation::Cumulative(..))
            }
        };
        is_costly.push(given.contains_key(&id) && (own || node.operands.iter().any(|&operand| is_costly[operand])));
    }
    given.retain(|&id, _| is_costly[id] && !nodes[id].operation.is_view());
    given
}

/// Adds the loop as one kernel, or as one for each group of results that shares no carried value with another.
fn as_kernels(builder: &mut Builder, looping: &Looping, binding: &Binding) -> Option<Vec<NodeId>> {
    let as_kernel = |builder: &mut Builder, part: Looping| {
        scalars::fits(builder.nodes(), &part, binding).then(|| part.add_to(builder))
    };
    if let Some(results) = as_kernel(builder, looping.clone()) {
        return Some(results);
    }
    // Each result is labelled with the first result of its group.
    let mut labels = Vec::from_iter(0..looping.body().results().len());
    for result in 0..labels.len() {
        for carried in parts::needed_operands(&looping.repeat, result).filter(|&n| n < looping.repeat.carried) {
            let (low, high) = (labels[result].min(labels[carried]), labels[result].max(labels[carried]));
            labels.iter_mut().filter(|label| **label == high).for_each(|label| *label = low);
        }
    }
    let firsts = Vec::from_iter((0..labels.len()).filter(|&result| labels[result] == result));
    if !(2..=looping.repeat.count).contains(&firsts.len()) {
        return None;
    }
    let mut results = vec![0; labels.len()];
    for first in firsts {
        let group = Vec::from_iter((0..labels.len()).filter(|&result| labels[result] == first));
        let wanted = Vec::from_iter(group.iter().map(|&result| looping.wanted(result)));
        let ids = looping.part(builder, &wanted, &Given::default(), as_kernel)?;
        group.into_iter().zip(ids).for_each(|(result, id)| results[result] = id);
    }
    Some(results)
}

/// Adds the loop as kernels before and after its sums over the lanes. Any carried value's leading axis may be those.
fn around_sums(builder: &mut Builder, looping: &Looping, binding: &Binding) -> Option<Vec<NodeId>> {
    // Stacking adds an axis, and so does taking the steps some at a time.
    if looping.body().nodes().iter().any(|node| node.shape.len() + 2 > MAX_RANK) {
        return None;
    }
    let carried = &looping.body().parameters()[..looping.repeat.carried];
    let mut extents = Vec::from_iter(carried.iter().filter_map(|carried| carried.shape.first().copied()));
    extents.sort_unstable();
    extents.dedup();
    extents.into_iter().rev().filter(|&lanes| lanes > 1).find_map(|lanes| {
        let cut = Cut::new(looping, lanes)?;
        let row_bytes: usize = cut.terms.iter().map(|&id| looping.body().nodes()[id].bytes()).sum();
        let (count, most) = (looping.repeat.count, Limits::of(binding).stacked_bytes / row_bytes);
        let steps = (2..=most.min(count)).rev().find(|&steps| count.is_multiple_of(steps))?;
        let results = cut.add(builder, looping, binding)?;
        Some(if steps == count { results } else { add_in_stretches(builder, looping, steps) })
    })
}

/// A body, divided into what the lanes compute for themselves and what depends on a sum over them.
struct Cut {
    lanes: usize,
    /// For each node, whether it depends on such a sum.
    is_late: Vec<bool>,
    /// The other nodes that the late ones read, and that only the loop can give.
    terms: Vec<NodeId>,
}

impl Cut {
    fn new(looping: &Looping, lanes: usize) -> Option<Cut> {
        let (nodes, next) = (looping.body().nodes(), &looping.body().results()[..looping.repeat.carried]);
        let is_sum = |node: &Node| match &node.operation {
            Operation::Reduce { axes, .. } => axes.select(&nodes[node.operands[0]].shape).contains(&lanes),
            Operation::Matmul { .. } => nodes[node.operands[0]].shape.last() == Some(&lanes),
            _ => false,
        };
        let (mut is_late, mut has_grown) = (Vec::from_iter(nodes.iter().map(is_sum)), true);
        while std::mem::take(&mut has_grown) {
            for (id, node) in nodes.iter().enumerate() {
                let mut sources = node.operands.iter().chain(parameter_of(node).and_then(|number| next.get(number)));
                if !is_late[id] && sources.any(|&source| is_late[source]) {
                    (is_late[id], has_grown) = (true, true);
                }
            }
        }
        let under_views = |mut id: NodeId| {
            while matches!(nodes[id].operation, Operation::View(_) | Operation::Reshape) {
                id = nodes[id].operands[0];
            }
            id
        };
        let invariant = invariants(looping);
        let is_row = |id: NodeId| parameter_of(&nodes[id]).is_some_and(|number| looping.role(number) == Role::Sliced);
        let read = (0..nodes.len()).filter(|&id| is_late[id]).flat_map(|id| &nodes[id].operands);
        let mut terms = Vec::from_iter(read.map(|&id| under_views(id)));
        terms.retain(|&id| !is_late[id] && !invariant[id] && !is_row(id));
        terms.sort_unstable();
        terms.dedup();
        (!terms.is_empty()).then_some(Cut { lanes, is_late, terms })
    }

    fn add(&self, builder: &mut Builder, looping: &Looping, binding: &Binding) -> Option<Vec<NodeId>> {
        let (body, kernels) = (looping.body(), |builder: &mut Builder, part| as_kernels(builder, &part, binding));
        let (late, early): (Vec<usize>, Vec<usize>) =
            (0..body.results().len()).partition(|&result| self.is_late[body.results()[result]]);
        let wanted = |results: &[usize]| Vec::from_iter(results.iter().map(|&result| looping.wanted(result)));

        // A term is stacked with its lanes innermost, so that neighbouring lanes write neighbouring elements.
        let is_turned = |id: NodeId| body.nodes()[id].shape.len() > 1 && body.nodes()[id].shape[0] == self.lanes;
        let mut extended = Builder::default();
        body.nodes().iter().for_each(|node| _ = extended.add(node.clone()));
        let mut first = wanted(&early);
        for &id in &self.terms {
            first.push(Wanted::Stacked(if is_turned(id) { add_reversed(&mut extended, id, 0) } else { id }));
        }
        let extended =
            parts::with_body(&looping.repeat, extended.finish(body.parameters().into(), body.results().into()));
        let extended = Looping { repeat: extended.into(), ..looping.clone() };
        let mut ids = extended.part(builder, &first, &Given::default(), kernels)?;
        let mut given = Given::default();
        for (&id, rows) in self.terms.iter().zip(ids.split_off(early.len())) {
            given.insert(id, (Role::Sliced, if is_turned(id) { add_reversed(builder, rows, 1) } else { rows }));
        }

        add_batches(builder, looping, &mut given, binding, usize::MAX);
        ids.extend(looping.part(builder, &wanted(&late), &given, kernels)?);
        let mut results = vec![0; ids.len()];
        early.into_iter().chain(late).zip(ids).for_each(|(result, id)| results[result] = id);
        Some(results)
    }
}

/// Adds a view with the axes from `first` on in the opposite order.
fn add_reversed(builder: &mut Builder, id: NodeId, first: isize) -> NodeId {
    let order = |rank: usize| Vec::from_iter((0..first).chain((first..rank as isize).rev()));
    add_view(builder, id, |shape| View::permute(shape, &order(shape.len())))
}

/// Computes for all the steps at once whatever follows from the `given` rows and from operands that are not carried, by
/// nodes of at `most` so many bytes.
fn add_batches(builder: &mut Builder, looping: &Looping, given: &mut Given, binding: &Binding, most: usize) {
    let (nodes, invariant) = (looping.body().nodes(), invariants(looping));
    // Stacking adds an axis.
    if nodes.iter().any(|node| node.shape.len() >= MAX_RANK) {
        return;
    }
    let whole = Vec::from_iter((0..nodes.len()).filter(|&id| invariant[id] && !is_loop(&nodes[id])));
    let mut outside = vec![None; nodes.len()];
    for (&id, copy) in whole.iter().zip(add_before(builder, looping, &whole, binding)) {
        outside[id] = Some(Outside::Whole(copy));
    }
    for (id, node) in nodes.iter().enumerate().filter(|&(id, _)| !invariant[id]) {
        let rows = given.get(&id).map(|&(_, rows)| rows).or_else(|| match parameter_of(node) {
            Some(number) => (looping.role(number) == Role::Sliced).then(|| looping.operands[number]),
            None if node.bytes() > most && !node.operation.is_view() => None,
            None => {
                let operands = node.operands.iter().map(|&operand| outside[operand]).collect::<Option<Vec<_>>>()?;
                batch::add_rows(builder, node, &operands, looping.repeat.count)
            }
        });
        outside[id] = rows.map(Outside::Rows);
        given.extend(rows.map(|rows| (id, (Role::Sliced, rows))));
    }
}

/// Adds the loop as a loop of loops of `steps` steps. The inner one is split in its turn, and stacks only that many rows.
fn add_in_stretches(builder: &mut Builder, looping: &Looping, steps: usize) -> Vec<NodeId> {
    let (&Loop { count, carried, .. }, mut body) = (&*looping.repeat, Builder::default());
    let (mut parameters, mut operands) = (looping.body().parameters().to_vec(), looping.operands.clone());
    for (number, Parameter { shape, .. }) in parameters.iter_mut().enumerate() {
        if looping.role(number) == Role::Sliced {
            *shape = stacked(steps, shape);
            operands[number] = add_on(builder, operands[number], Operation::Reshape, stacked(count / steps, shape));
        }
    }
    let arguments =
        parameters.iter().enumerate().map(|(number, kind)| add_parameter(&mut body, number, kind)).collect();
    let inner = Looping { repeat: Arc::new(Loop { count: steps, ..(*looping.repeat).clone() }), operands: arguments };
    let results = inner.add_to(&mut body);
    let outer = Loop { count: count / steps, ..parts::with_body(&looping.repeat, body.finish(parameters, results)) };
    let mut results = Looping { repeat: outer.into(), operands }.add_to(builder);
    for (result, id) in results.iter_mut().enumerate().skip(carried) {
        *id = add_on(builder, *id, Operation::Reshape, looping.repeat.result(result).1);
    }
    results
}
