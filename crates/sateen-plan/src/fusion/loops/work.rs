//! Makes one item of work of a loop: the launch of a kernel, or a plan for its body and the addresses to repeat it on.

use super::parts::{self, Looping, add_parameter, parameter_of};
use super::scalars::{self, Argument};
use crate::backend::ALIGNMENT;
use crate::binding::{Binding, Target};
use crate::function::{Builder, Function, Loop, NodeId};
use crate::fusion::storage::{Place, Storage};
use crate::fusion::work::{Kind, List, Work, WorkId, inputs};
use crate::loops::{Repeat, Rows, Turns};
use crate::plan::{Pointer, Slot, Step};
use crate::{Layout, fusion};

impl List {
    /// Gives a new item that ends the loop `id`, for one of its results. The first call for a loop adds its work.
    pub fn run_loop(&mut self, storage: &mut Storage<'_>, id: NodeId) -> WorkId {
        let known = self.loops.iter().find(|&&(other, _)| other == id).map(|&(_, work)| work);
        let work = known.unwrap_or_else(|| self.add_loop(storage, id));
        self.push(Work { after: vec![work], ..Work::default() })
    }

    fn add_loop(&mut self, storage: &mut Storage<'_>, id: NodeId) -> WorkId {
        let (looping, mut reads) = (&Looping::of(storage.nodes, id), Vec::new());
        let homes = &mut vec![None; looping.body().results().len()][..];
        parts::results_of(storage.nodes, id).for_each(|(node, result)| homes[result] = Some(storage.home(node)));
        let argument = |&operand: &NodeId| {
            let plain = Argument::without_memory(storage.nodes, operand, storage.binding);
            plain.unwrap_or_else(|| Argument::Memory(demand(storage, operand, &mut reads)))
        };
        let arguments = Vec::from_iter(looping.operands.iter().map(argument));
        let mut step = scalars::launch(looping, &arguments, homes, storage.binding).unwrap_or_else(|| {
            reads.clear();
            // No node has the number of this temporary.
            let scratch = Slot::Temporary(storage.nodes.len() + id).into();
            Step::Repeat(Box::new(repeat(storage, looping, &arguments, homes, scratch, &mut reads)))
        });
        let pointers = Vec::from_iter(step.slots().into_iter().map(|slot| Pointer::from(*slot)));
        let work = self.push(Work { kind: Kind::Step(step), reads, inputs: inputs(&pointers), ..Work::default() });
        self.loops.push((id, work));
        work
    }
}

/// Where a node can be read. If that is in a stored node, it is added to `reads`.
fn demand(storage: &mut Storage<'_>, id: NodeId, reads: &mut Vec<NodeId>) -> Place {
    let (place, base) = storage.demand(id);
    reads.extend(storage.is_stored(base).then_some(base));
    place
}

/// The addresses of `place`: those along its first axis if it `has_rows`.
fn rows_of(place: &Place, has_rows: bool) -> Rows {
    let size = place.dtype.size() as isize;
    let stride = if has_rows { place.layout.strides()[0] * size } else { 0 };
    Rows { pointer: place.pointer.clone(), start: place.offset * size, stride }
}

fn repeat(
    storage: &mut Storage<'_>,
    looping: &Looping,
    arguments: &[Argument],
    homes: &[Option<Place>],
    scratch: Pointer,
    reads: &mut Vec<NodeId>,
) -> Repeat {
    let &Loop { count, carried, sliced, reverse, .. } = &*looping.repeat;
    let (mut inputs, mut layouts, mut scalars) = (Vec::new(), Vec::new(), Vec::new());
    let (mut in_memory, mut as_scalars) = (Vec::new(), Vec::new());
    for (number, (&operand, parameter)) in looping.operands.iter().zip(looping.body().parameters()).enumerate() {
        let has_rows = (carried..carried + sliced).contains(&number);
        let scalar = match arguments[number] {
            _ if number < carried || !parameter.shape.is_empty() => None,
            Argument::Number(scalar) => Some(Some(scalar)),
            Argument::Iota if has_rows => Some(None),
            _ => None,
        };
        if let Some(scalar) = scalar {
            as_scalars.push(number);
            scalars.push(scalar);
            continue;
        }
        let mut place = demand(storage, operand, reads);
        if number < carried && !place.layout.is_dense() {
            storage.store(operand);
            place = demand(storage, operand, reads);
        }
        let strides = &place.layout.strides()[usize::from(has_rows)..];
        layouts.push(Layout::new("scan", &parameter.shape, strides).expect("a part of the whole"));
        inputs.push(rows_of(&place, has_rows));
        in_memory.push(number);
    }
    let binding = Binding { inputs: layouts, targets: vec![Target::Fresh; homes.len()], ..storage.binding.clone() };
    let body = fusion::plan(reordered(looping.body(), &[in_memory, as_scalars].concat()), &binding);

    let mut scratch_bytes = body.arena;
    let mut home_of = |result: usize, home: Option<&Place>| {
        home.map(|home| rows_of(home, result >= carried)).unwrap_or_else(|| {
            let (start, node) = (scratch_bytes, &looping.body().nodes()[looping.body().results()[result]]);
            scratch_bytes = start.saturating_add(node.bytes().next_multiple_of(ALIGNMENT));
            Rows { pointer: scratch.clone(), start: start as isize, stride: 0 }
        })
    };
    let outputs = (carried..homes.len()).map(|result| home_of(result, homes[result].as_ref())).collect();
    let turns = |(number, first): (usize, Rows)| Turns {
        first,
        written: [home_of(number, homes[number].as_ref()), home_of(number, None)],
    };
    let carried = inputs.drain(..carried).enumerate().map(turns).collect();
    Repeat { count, reverse, body, carried, inputs, outputs, scalars, scratch, scratch_bytes }
}

/// The function with its parameters in this order.
fn reordered(function: &Function, order: &[usize]) -> Function {
    let (mut builder, mut ids) = (Builder::default(), vec![0; order.len()]);
    let parameters = Vec::from_iter(order.iter().map(|&old| function.parameters()[old].clone()));
    order.iter().enumerate().for_each(|(new, &old)| ids[old] = add_parameter(&mut builder, new, &parameters[new]));
    let copies = function.nodes().iter().map(|node| parameter_of(node).map(|old| ids[old])).collect();
    let place = &|builder: &mut Builder, inner: Looping| inner.add_to(builder);
    let results = parts::copy(&mut builder, function.nodes(), function.results(), copies, place);
    builder.finish(parameters, results)
}
