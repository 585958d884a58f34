//! Makes one item of work of a loop: the launch of a kernel, or a plan for its body and the addresses to repeat it on.

use super::parts::{self, Looping, add_parameter, parameter_of};
use super::scalars::{self, Argument};
use crate::binding::{Binding, Target};
use crate::function::{Builder, Function, Loop, NodeId, Parameter};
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
        let (looping, mut work) = (&Looping::of(storage.nodes, id), Work::default());
        let homes = &mut vec![None; looping.body().results().len()][..];
        parts::results_of(storage.nodes, id).for_each(|(node, result)| homes[result] = Some(storage.home(node)));
        // Nothing is stored for a kernel until it is certain that there will be one.
        let kernel = scalars::fits(storage.nodes, looping, storage.binding).then(|| {
            let argument = |&operand: &NodeId| {
                let plain = Argument::without_memory(storage.nodes, operand, storage.binding);
                plain.unwrap_or_else(|| Argument::Memory(demand(storage, operand, &mut work.reads)))
            };
            let arguments = Vec::from_iter(looping.operands.iter().map(argument));
            scalars::launch(looping, &arguments, homes, storage.binding)
        });
        let mut step = kernel.flatten().unwrap_or_else(|| {
            work.reads.clear();
            Step::Repeat(Box::new(self.repeat(storage, id, homes, &mut work)))
        });
        let pointers = Vec::from_iter(step.slots().into_iter().map(|slot| Pointer::from(*slot)));
        let work = self.push(Work { kind: Kind::Step(step), inputs: inputs(&pointers), ..work });
        self.loops.push((id, work));
        work
    }

    /// The loop `id` as launches. What they read and wait for is added to `work`.
    fn repeat(&mut self, storage: &mut Storage<'_>, id: NodeId, homes: &[Option<Place>], work: &mut Work) -> Repeat {
        let looping = &Looping::of(storage.nodes, id);
        let (&Loop { count, carried, sliced, reverse, .. }, parameters) =
            (&*looping.repeat, looping.body().parameters());
        let mut layouts = Vec::from_iter(parameters[..carried].iter().map(|parameter| Layout::dense(&parameter.shape)));
        let (mut inputs, mut scalars) = (Vec::new(), Vec::new());
        let (mut in_memory, mut as_scalars) = (Vec::from_iter(0..carried), Vec::new());
        for (number, (&operand, Parameter { shape, .. })) in
            looping.operands.iter().zip(parameters).enumerate().skip(carried)
        {
            let has_rows = number < carried + sliced;
            match Argument::without_memory(storage.nodes, operand, storage.binding).filter(|_| shape.is_empty()) {
                Some(Argument::Number(scalar)) => scalars.push(Some(scalar)),
                Some(Argument::Iota) if has_rows => scalars.push(None),
                _ => {
                    let place = demand(storage, operand, &mut work.reads);
                    let strides = &place.layout.strides()[usize::from(has_rows)..];
                    layouts.push(Layout::new("scan", shape, strides).expect("a part of the whole"));
                    inputs.push(rows_of(&place, has_rows));
                    in_memory.push(number);
                    continue;
                }
            }
            as_scalars.push(number);
        }
        let (targets, machine) = (vec![Target::Fresh; homes.len()], storage.binding.machine);
        let binding = Binding { inputs: layouts, targets, carried, machine };
        let body = fusion::plan(reordered(looping.body(), &[in_memory, as_scalars].concat()), &binding);

        // No node has the number of this temporary.
        let (scratch, mut scratch_bytes) = (Slot::Temporary(storage.nodes.len() + id), body.arena);
        let mut spare = |result: usize| {
            let (dtype, shape) = looping.repeat.result(result);
            let (offset, dense) = (scratch_bytes.div_ceil(dtype.size()), Layout::dense(&shape));
            let (place, start) = (
                Place { offset: offset as isize, ..Place::new(scratch, dense, dtype) },
                offset.saturating_mul(dtype.size()),
            );
            scratch_bytes =
                start.saturating_add((place.layout.size() * dtype.size()).next_multiple_of(machine.alignment()));
            place
        };
        let homes = Vec::from_iter(homes.iter().zip(0..).map(|(home, n)| home.clone().unwrap_or_else(|| spare(n))));
        let turns = |(number, (&operand, last)): (usize, (&NodeId, &Place))| {
            let [first, other] = if body.in_place.contains(&number) {
                work.after.push(self.job(storage, operand, last.clone(), false));
                [last.clone(), last.clone()]
            } else {
                [demand_dense(storage, operand, &mut work.reads), spare(number)]
            };
            Turns { first: rows_of(&first, false), written: [last, &other].map(|place| rows_of(place, false)) }
        };
        let outputs = homes[carried..].iter().map(|home| rows_of(home, true)).collect();
        let carried = looping.operands.iter().zip(&homes[..carried]).enumerate().map(turns).collect();
        Repeat { count, reverse, body, carried, inputs, outputs, scalars, scratch: scratch.into(), scratch_bytes }
    }
}

/// Where a node can be read. If that is in a stored node, it is added to `reads`.
fn demand(storage: &mut Storage<'_>, id: NodeId, reads: &mut Vec<NodeId>) -> Place {
    let (place, base) = storage.demand(id);
    reads.extend(storage.is_stored(base).then_some(base));
    place
}

/// The same, where it lies dense.
fn demand_dense(storage: &mut Storage<'_>, id: NodeId, reads: &mut Vec<NodeId>) -> Place {
    if Argument::without_memory(storage.nodes, id, storage.binding).is_some() || !storage.demand(id).0.layout.is_dense()
    {
        storage.store(id);
    }
    demand(storage, id, reads)
}

/// The addresses of `place`: those along its first axis if it `has_rows`.
fn rows_of(place: &Place, has_rows: bool) -> Rows {
    let size = place.dtype.size() as isize;
    let stride = if has_rows { place.layout.strides()[0] * size } else { 0 };
    Rows { pointer: place.pointer.clone(), start: place.offset * size, stride }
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
