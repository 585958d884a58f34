//! Writes a loop's step out as scalars, for a [`LoopKernel`].
//!
//! Some axes of the results are taken as the *lanes*: for 1,000 pendulums with a state of shape `[1000, 2]`, the first.
//! Each lane computes all the elements along the other axes, one instruction for each, with products as chains of `fma`
//! and sums as the tree. That fails if a lane would read another lane's carried values, and then other axes are tried.

mod elements;
mod products;

use std::cmp::Reverse;
use std::sync::Arc;

use sateen_math::Scalar;

use super::parts::{self, Looping};
use super::{Limits, is_loop};
use crate::binding::{Binding, Machine};
use crate::function::{Function, Node, NodeId, Operation};
use crate::fusion::storage::Place;
use crate::kernel::{Access, Action, Body, Kernel};
use crate::loops::{Carried, LoopKernel};
use crate::plan::{Slot, Step};
use crate::{Layout, Shape, Task, shape};
use elements::Writer;

/// The most choices of lanes that are tried.
const MAX_TRIES: usize = 8;
/// The most words of a launch's arguments, where a scalar may take two. CUDA passes 512, and sizes need some.
const MAX_ARGUMENT_WORDS: usize = 320;

/// Where an operand's elements come from.
#[derive(Clone)]
pub enum Argument {
    Memory(Place),
    /// All are the call's scalar with this number.
    Number(usize),
    Constant(Scalar),
    /// Each is its position in row-major order.
    Iota,
}

impl Argument {
    /// What the node `id` is, if it needs no memory.
    pub fn without_memory(nodes: &[Node], mut id: NodeId, binding: &Binding) -> Option<Argument> {
        if nodes[id].operation == Operation::Iota {
            return Some(Argument::Iota);
        }
        while nodes[id].operation.is_view() {
            id = nodes[id].operands[0];
        }
        match nodes[id].operation {
            Operation::Parameter(number) => number.checked_sub(binding.inputs.len()).map(Argument::Number),
            Operation::Constant(value) => Some(Argument::Constant(value)),
            _ => None,
        }
    }
}

/// Whether the loop, whose operands are among `nodes`, is to be one kernel.
pub fn fits(nodes: &[Node], looping: &Looping, binding: &Binding) -> bool {
    let dense = |id, (dtype, shape): (_, Shape)| Place::new(Slot::Temporary(id), Layout::dense(&shape), dtype);
    let argument = |&id: &NodeId| {
        let in_memory = || Argument::Memory(dense(id, (nodes[id].dtype, nodes[id].shape.clone())));
        Argument::without_memory(nodes, id, binding).unwrap_or_else(in_memory)
    };
    let arguments = Vec::from_iter(looping.operands.iter().map(argument));
    let homes = (0..looping.body().results().len()).map(|n| Some(dense(nodes.len() + n, looping.repeat.result(n))));
    launch(looping, &arguments, &Vec::from_iter(homes), binding).is_some()
}

/// The launch of the loop as one kernel, if it is to be one. Each result that is wanted has a dense home.
pub fn launch(looping: &Looping, arguments: &[Argument], homes: &[Option<Place>], binding: &Binding) -> Option<Step> {
    let limits = Limits::of(binding);
    let repeats = looping.repeat.count > 1 || looping.repeat.carried > 0;
    if (repeats && binding.machine == Machine::Microcontroller)
        || written_out_size(looping.body()) > limits.instructions
    {
        return None;
    }
    let body = match looping.body().nodes().iter().any(is_loop) {
        true => &parts::rebuilt(looping.body(), &|builder, inner| inner.write_out(builder)),
        false => looping.body(),
    };
    choices_of_lanes(body).into_iter().find_map(|lanes| {
        let mut writer = Writer::new(&looping.repeat, body, arguments, &lanes, limits);
        let carried = writer.write(homes)?;
        if writer.emitter.pointers.items.len() + 2 * writer.emitter.scalars.items.len() > MAX_ARGUMENT_WORDS {
            return None;
        }
        let (kernel, step) = finish(writer, carried);
        is_quicker(&kernel, looping.body(), limits).then(|| step(Task::Loop(kernel)))
    })
}

/// The number of nodes that the function has once its loops are written out.
fn written_out_size(function: &Function) -> usize {
    let size = |node: &Node| match &node.operation {
        Operation::Loop(repeat) => repeat.count.saturating_mul(written_out_size(repeat.body.function())),
        _ => 1,
    };
    function.nodes().iter().map(size).fold(0, usize::saturating_add)
}

/// The extents that the lanes might have, the most lanes first: the leading or the trailing ones of some result, or none.
fn choices_of_lanes(body: &Function) -> Vec<Shape> {
    let mut choices = Vec::new();
    for &result in body.results() {
        let extents: Shape = body.nodes()[result].shape.iter().copied().filter(|&extent| extent > 1).collect();
        choices.extend((0..extents.len()).flat_map(|at| [extents[..=at].into(), Shape::from(&extents[at..])]));
    }
    choices.sort_by_cached_key(|extents| (Reverse(shape::size(extents)), extents.clone()));
    choices.dedup();
    choices.into_iter().take(MAX_TRIES).chain([Shape::new()]).collect()
}

/// The kernel, and what makes a launch of its task.
fn finish(writer: Writer<'_>, carried: Vec<Carried>) -> (LoopKernel, impl FnOnce(Task) -> Step + use<>) {
    let emitter = writer.emitter;
    let accesses = emitter.accesses.items.into_iter().map(|mut position| {
        position.coefficients.resize(2, 0);
        Access { offset: position.offset, strides: position.coefficients }
    });
    let body = Arc::new(Body { instructions: emitter.instructions.items, stores: emitter.stores });
    let kernel = LoopKernel {
        kernel: Kernel { body, axes: emitter.nest.axes, accesses: accesses.collect(), gathers: emitter.gathers.items },
        carried,
    };
    (kernel, |task| Step::Launch { task, pointers: emitter.pointers.items, scalars: emitter.scalars.items })
}

/// Whether a step of the kernel should take less time than launches of `body` do. Few lanes leave most of a device idle,
/// and launches would share out the work within each lane.
fn is_quicker(kernel: &LoopKernel, body: &Function, limits: &Limits) -> bool {
    let cycles = |function: &sateen_math::Pointwise| limits.instruction_cycles + 2 * function.cost() as usize;
    let instructions = kernel.kernel.body.instructions.iter().filter(|instruction| instruction.level == 1);
    let written_out = instructions.map(|instruction| match &instruction.action {
        Action::Apply(function, _) => cycles(function),
        Action::Product(weights, terms) => terms.len() * weights.columns / 2,
        _ => limits.instruction_cycles,
    });
    let launched = body.nodes().iter().map(|node| match &node.operation {
        Operation::Apply(function) => cycles(function),
        Operation::Loop(repeat) => repeat.count.saturating_mul(limits.launch_cycles),
        Operation::Identity(_) | Operation::Result(_) => 0,
        operation if operation.is_view() || node.operands.is_empty() => 0,
        _ => limits.launch_cycles,
    });
    kernel.lanes() >= limits.busy_lanes
        || written_out.sum::<usize>() <= launched.fold(limits.launch_cycles, usize::saturating_add)
}
