//! Puts a step's nodes into lists of calls, and gives each value a buffer.

use sateen_plan::loops::LoopKernel;

use super::call::{Call, Work};
use super::step::{Step, positions};
use crate::isa::Isa;
use crate::loops::copy::Copier;
use crate::prepare::kernel::node::{self, Id};

/// What a buffer holds.
#[derive(Clone, Copy, PartialEq)]
pub struct Buffer {
    /// The bytes of an element.
    pub size: usize,
    /// Whether all its lanes are equal, so that one block will do.
    pub is_uniform: bool,
    /// Whether only the interpreter and products touch it, so that one vector will do.
    pub is_register: bool,
    /// Whether the steps use it.
    pub is_busy: bool,
}

pub struct Lists {
    /// The calls before the steps, in each of them, and after them.
    pub calls: [Vec<Call>; 3],
    pub buffers: Vec<Buffer>,
    /// The buffer of each slot. The first slots are the nodes'.
    pub slots: Vec<Option<usize>>,
    /// The slots of each carried value and of its next one, which exchange their buffers after each step.
    pub carried: Vec<[Id; 2]>,
}

struct Builder<'a> {
    step: &'a Step,
    isa: Isa,
    /// Whether there is an interpreter, and whether each node can do with one of its registers.
    has_registers: bool,
    is_register: Vec<bool>,
    buffers: Vec<Buffer>,
    slots: Vec<Option<usize>>,
}

impl Builder<'_> {
    fn buffer_for(&self, id: Id) -> Buffer {
        let node = &self.step.nodes[id];
        Buffer { size: node.size, is_uniform: node.uniform, is_register: self.is_register[id], is_busy: false }
    }

    fn add(&mut self, buffer: Buffer) -> Option<usize> {
        self.buffers.push(buffer);
        Some(self.buffers.len() - 1)
    }

    /// Gives a node a buffer to itself, unless it has one.
    fn keep(&mut self, id: Id) {
        self.slots[id] = self.slots[id].or_else(|| self.add(self.buffer_for(id)));
    }

    /// A call with the elements of the node `like`.
    fn call(&self, work: Work, slot: Id, like: Id) -> Call {
        let is_interpreted = self.step.fits_register[like] && work.is_interpretable();
        Call { work, slot, copier: Copier::new(self.step.nodes[like].size, self.isa), is_interpreted }
    }

    /// The calls for the nodes `ids`, in order, with each of `stores` straight after its node. A node with no buffer yet
    /// gets one that later nodes of this list may take over.
    fn list(&mut self, ids: &[Id], mut stores: Vec<(Id, Call)>) -> Vec<Call> {
        let Step { nodes, works, .. } = self.step;
        let (mut last_use, mut free, mut calls) = (vec![None; nodes.len()], Vec::<usize>::new(), Vec::new());
        for &id in ids {
            // Beside an interpreter, a block's later lanes stay as they are. Another value's there could be slow inputs.
            let is_shared = self.slots[id].is_none() && (self.is_register[id] || !self.has_registers);
            last_use[id] = is_shared.then_some(id);
            nodes[id].operands.iter().for_each(|&operand| last_use[operand] = last_use[operand].and(Some(id)));
        }
        for &id in ids {
            let mut release = |slots: &[Option<usize>], free: &mut Vec<usize>, nodes: &[Id]| {
                free.extend(
                    nodes.iter().filter_map(|&node| last_use[node].take_if(|user| *user == id).and(slots[node])),
                );
            };
            // Only a product reads its operands again after it has written something.
            let results = match &works[id] {
                Some(Work::Layer { columns, .. }) => columns.iter().flatten().copied().collect(),
                _ => {
                    release(&self.slots, &mut free, &nodes[id].operands);
                    vec![id]
                }
            };
            for result in results {
                let spare = free.iter().rposition(|&buffer| self.buffers[buffer] == self.buffer_for(result));
                self.slots[result] = self.slots[result].or_else(|| spare.map(|spare| free.remove(spare)));
                self.keep(result);
            }
            calls.extend(works[id].clone().map(|work| self.call(work, id, id)));
            calls.extend(stores.extract_if(.., |(node, _)| *node == id).map(|(_, store)| store));
            release(&self.slots, &mut free, &nodes[id].operands);
            release(&self.slots, &mut free, &[id]);
        }
        calls.extend(stores.into_iter().map(|(_, store)| store));
        calls
    }
}

/// For each node, whether the interpreter or a product computes it, and only they read it.
fn registers_of(Step { nodes, works, fits_register, .. }: &Step) -> Vec<bool> {
    let mut is_register = fits_register.clone();
    for (id, work) in works.iter().enumerate().filter_map(|(id, work)| Some((id, work.as_ref()?))) {
        if !(fits_register[id] && work.is_interpretable() || matches!(work, Work::Layer { .. })) {
            nodes[id].operands.iter().chain([&id]).for_each(|&touched| is_register[touched] = false);
        }
    }
    is_register
}

impl Lists {
    pub fn new(looped: &LoopKernel, step: &Step, isa: Isa, has_registers: bool) -> Lists {
        let (Step { nodes, changes, .. }, is_register) = (step, registers_of(step));
        let mut builder =
            Builder { step, isa, has_registers, is_register, buffers: Vec::new(), slots: vec![None; nodes.len()] };
        let whole = |id: Id| Buffer { size: nodes[id].size, is_uniform: false, is_register: false, is_busy: true };
        step.carried.iter().for_each(|&[present, ..]| builder.slots[present] = builder.add(whole(present)));

        let (mut at_start, mut each_step, mut at_end, mut carried) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for &[present, first, next] in &step.carried {
            // A next value is computed in its own buffer, unless it may lie elsewhere, or something else has to lie there.
            let is_computed = matches!(step.works[next], Some(Work::Map(..) | Work::Arithmetic(..)));
            let slot =
                if is_computed && changes[next] && builder.slots[next].is_none() { next } else { builder.slots.len() };
            if slot != next {
                builder.slots.push(None);
                each_step.push((next, builder.call(Work::Copy(next), slot, next)));
            }
            builder.slots[slot] = builder.add(whole(next));
            at_start.push((first, builder.call(Work::Copy(first), present, first)));
            carried.push([present, slot]);
        }
        for (store, &id) in looped.kernel.body.stores.iter().zip(&step.stored) {
            let work =
                Work::Store { pointer: store.pointer, positions: positions(&looped.kernel.accesses[store.access]) };
            if store.level == 0 { &mut at_end } else { &mut each_step }.push((id, builder.call(work, id, id)));
        }

        let ends = step.carried.iter().flat_map(|&[_, first, next]| [first, next]);
        let mut fixed = node::needed(nodes, ends.chain(step.stored.iter().copied()), |_| false);
        fixed.retain(|&id| !changes[id]);
        let roots = step.carried.iter().map(|&[.., next]| next).chain(each_step.iter().map(|&(id, _)| id));
        let in_step = node::needed(nodes, roots, |id| !changes[id]);
        let after = node::needed(nodes, at_end.iter().map(|&(id, _)| id), |id| !changes[id]);
        fixed.iter().chain(&after).for_each(|&id| builder.keep(id));
        let calls = [builder.list(&fixed, at_start), builder.list(&in_step, each_step), builder.list(&after, at_end)];
        let Builder { mut buffers, slots, .. } = builder;
        let busy = in_step.iter().flat_map(|id| nodes[*id].operands.iter().chain([id]));
        busy.filter_map(|&id| slots[id]).for_each(|buffer| buffers[buffer].is_busy = true);
        Lists { calls, buffers, slots, carried }
    }
}
