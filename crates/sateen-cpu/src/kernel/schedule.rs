//! Orders nodes into steps, and gives each value a buffer in scratch memory.
//!
//! A row of one chunk is straight-line code. A longer row takes a pass over its chunks for each round of reductions,
//! and one more for its stores; each pass computes the row's values anew.

use rustc_hash::FxHashMap;
use sateen_math::Scalar;
use smallvec::SmallVec;

use super::lower::{Id, Kind, Node, Output, lower};
use super::tile::{Form, Walk};
use super::tiling::Tiling;
use super::tree::{Bench, Tree};
use crate::Isa;
use crate::loops::copy::Mover;
use crate::loops::map::Map;
use crate::loops::{BLOCK, Stream, buffer_bytes};
use crate::memory::Arena;

/// The number of a value's entry in a thread's table of streams.
pub type Slot = usize;

/// The place in `Tile::lanes` that a uniform value uses.
pub const UNIFORM: usize = 3;

/// A walk through the memory at one of the launch's pointers.
pub struct Memory {
    pub pointer: usize,
    pub walk: Walk,
    pub mover: Mover,
}

/// One loop over a tile. `span` is a place in `Tile::lanes`. With `keep`, the slot has a buffer to itself, and the step
/// is skipped while that still holds the right lanes.
pub enum Step {
    Scalar {
        slot: Slot,
        number: usize,
        mover: Mover,
    },
    Constant {
        slot: Slot,
        value: Scalar,
        mover: Mover,
    },
    Index {
        slot: Slot,
        walk: Walk,
        mover: Mover,
    },
    Load {
        slot: Slot,
        memory: Memory,
        keep: bool,
    },
    Gather {
        slot: Slot,
        pointer: usize,
        positions: Slot,
        span: usize,
        mover: Mover,
    },
    Map {
        slot: Slot,
        map: Map,
        operands: [Slot; 3],
        span: usize,
    },
    Expand {
        slot: Slot,
        source: Slot,
        levels: [usize; 2],
        mover: Mover,
        keep: bool,
    },
    Reduce {
        tree: usize,
        operands: SmallVec<[Slot; 3]>,
    },
    /// Points a slot at the memory that it will be stored to, where that can be written in place.
    Aim {
        slot: Slot,
        memory: Memory,
    },
    Store {
        slot: Slot,
        memory: Memory,
    },
}

pub struct Pass {
    /// Runs once for each tile.
    pub before: Vec<Step>,
    /// Runs for each chunk.
    pub each: Vec<Step>,
}

#[derive(Default)]
pub struct Schedule {
    /// Runs once on each thread.
    pub setup: Vec<Step>,
    pub passes: Vec<Pass>,
    /// Runs once for each tile, after the passes.
    pub last: Vec<Step>,
    /// Each slot's buffer, with its address as an offset in scratch memory.
    pub homes: Vec<Stream>,
    pub trees: Vec<Tree>,
    pub arena: Arena,
}

struct Scheduler<'a> {
    tiling: &'a Tiling,
    isa: Isa,
    nodes: &'a [Node],
    /// The slot of each node that is available at this point.
    slots: Vec<Option<Slot>>,
    /// The tree of each reduction.
    trees: FxHashMap<Id, usize>,
    /// Buffers that hold no live value, by their lanes and element size.
    free: FxHashMap<(usize, usize), Vec<usize>>,
    bench: Bench,
    schedule: Schedule,
}

impl Schedule {
    pub fn new(tiling: &Tiling, isa: Isa) -> Schedule {
        let (nodes, outputs) = lower(tiling, isa);
        let (trees, free, mut schedule) = <(_, _, Schedule)>::default();
        let reductions = nodes.iter().filter_map(|node| match &node.kind {
            Kind::Reduce(reducer, dtype) => Some((reducer, *dtype, node.level)),
            _ => None,
        });
        let bench = Bench::new(reductions, tiling, isa, &mut schedule.arena);
        let slots = vec![None; nodes.len()];
        let mut scheduler = Scheduler { tiling, isa, nodes: &nodes, slots, trees, free, bench, schedule };
        scheduler.plan(&outputs);
        scheduler.schedule
    }
}

impl Scheduler<'_> {
    fn plan(&mut self, outputs: &[Output]) {
        let nodes = self.nodes;
        let outputs: Vec<&Output> = outputs.iter().collect();
        let roots = |outputs: &[&Output]| outputs.iter().map(|output| output.node).collect::<Vec<Id>>();
        let needed = self.missing(&roots(&outputs));
        let ends_pass = |id: Id| matches!(nodes[id].kind, Kind::Reduce(..)) && nodes[id].level == 0;
        let (mut invariant, mut round) = (vec![false; nodes.len()], vec![0; nodes.len()]);
        for &id in &needed {
            let Node { kind, operands, uniform, .. } = &nodes[id];
            let pure = matches!(kind, Kind::Scalar(_) | Kind::Constant(_) | Kind::Map(_));
            invariant[id] = pure && *uniform && operands.iter().all(|&operand| invariant[operand]);
            round[id] = operands.iter().map(|&operand| round[operand]).max().unwrap_or(0) + usize::from(ends_pass(id));
        }
        let setup: Vec<Id> = needed.iter().copied().filter(|&id| invariant[id]).collect();
        self.schedule.setup = self.steps(&setup, &[], false);

        let chunked = self.tiling.chunks() > 1;
        let (inner, outer): (Vec<&Output>, Vec<&Output>) =
            outputs.iter().partition(|output| chunked && output.walk.level > 0);
        let rounds = round.iter().copied().max().filter(|_| chunked).unwrap_or(0);
        for number in 1..=rounds + usize::from(!inner.is_empty()) {
            let stores = if number > rounds { &inner[..] } else { &[] };
            let mut wanted = roots(stores);
            wanted.extend(needed.iter().filter(|&&id| ends_pass(id) && round[id] == number));
            let (each, before): (Vec<Id>, Vec<Id>) =
                self.missing(&wanted).into_iter().partition(|&id| nodes[id].level > 0 || ends_pass(id));
            let pass = Pass { before: self.steps(&before, &[], false), each: self.steps(&each, stores, true) };
            self.schedule.passes.push(pass);
            each.iter().filter(|&&id| !ends_pass(id)).for_each(|&id| self.slots[id] = None);
        }
        self.schedule.last = self.steps(&self.missing(&roots(&outer)), &outer, true);
    }

    /// The nodes that `roots` need and that are not available, in order.
    fn missing(&self, roots: &[Id]) -> Vec<Id> {
        let mut wanted = vec![false; self.nodes.len()];
        roots.iter().for_each(|&id| wanted[id] = true);
        let mut missing = Vec::new();
        for id in (0..self.nodes.len()).rev().filter(|&id| self.slots[id].is_none()) {
            if wanted[id] {
                self.nodes[id].operands.iter().for_each(|&operand| wanted[operand] = true);
                missing.push(id);
            }
        }
        missing.reverse();
        missing
    }

    fn slot(&self, id: Id) -> Slot {
        self.slots[id].expect("operands are scheduled first")
    }

    fn class(&self, id: Id) -> (usize, usize) {
        let node = &self.nodes[id];
        (if node.uniform { 1 } else { self.tiling.lanes(node.level) }, node.size)
    }

    /// Whether a node's buffer must outlast the steps that use it.
    fn is_kept(&self, id: Id) -> bool {
        let node = &self.nodes[id];
        match &node.kind {
            Kind::Load(_, walk) => walk.repeats,
            Kind::Expand => self.nodes[node.operands[0]].level == 0 && self.tiling.chunks() > 1,
            Kind::Reduce(..) | Kind::Part(_) => true,
            _ => false,
        }
    }

    /// The steps that compute `ids` and then store `outputs`. If the values are `local`, nothing later reads them.
    fn steps(&mut self, ids: &[Id], outputs: &[&Output], local: bool) -> Vec<Step> {
        let nodes = self.nodes;
        let mut last_use: FxHashMap<Id, Id> = FxHashMap::default();
        for &id in ids.iter().filter(|_| local) {
            last_use.extend((!self.is_kept(id)).then_some((id, Id::MAX)));
            for operand in &nodes[id].operands {
                last_use.entry(*operand).and_modify(|user| *user = id);
            }
        }
        outputs.iter().for_each(|output| _ = last_use.remove(&output.node));

        let mut steps = Vec::new();
        for &id in ids {
            let node = &nodes[id];
            let dying: SmallVec<[Id; 3]> = (node.operands.iter().copied())
                .filter(|operand| last_use.get(operand) == Some(&id) && last_use.remove(operand).is_some())
                .collect();
            // An elementwise loop can write over an operand.
            let in_place = matches!(node.kind, Kind::Map(_));
            dying.iter().filter(|_| in_place).for_each(|&operand| self.release(operand));
            let slot = self.place(id, local && !self.is_kept(id));
            dying.iter().filter(|_| !in_place).for_each(|&operand| self.release(operand));

            // Only the last loop may write to memory, since any other could change what a later one loads.
            let direct = |output: &&&Output| output.node == id && output.walk.form == Form::Dense;
            if let Some(output) = outputs.iter().find(direct).filter(|_| in_place && ids.last() == Some(&id)) {
                steps.push(Step::Aim { slot, memory: self.memory(output) });
            }
            steps.extend(self.step(id, slot));
        }
        steps.extend(
            outputs.iter().map(|output| Step::Store { slot: self.slot(output.node), memory: self.memory(output) }),
        );
        steps
    }

    fn memory(&self, output: &Output) -> Memory {
        let mover = Mover::new(self.nodes[output.node].size, self.isa);
        Memory { pointer: output.pointer, walk: output.walk.clone(), mover }
    }

    fn release(&mut self, id: Id) {
        let buffer = self.schedule.homes[self.slot(id)].address;
        self.free.entry(self.class(id)).or_default().push(buffer);
    }

    /// Gives a node a slot and a buffer, which may be `shared` with other values.
    fn place(&mut self, id: Id, shared: bool) -> Slot {
        let (node, class) = (&self.nodes[id], self.class(id));
        let Schedule { homes, trees, arena, .. } = &mut self.schedule;
        let address = match &node.kind {
            Kind::Reduce(reducer, dtype) => {
                self.trees.insert(id, trees.len());
                trees.push(Tree::new(reducer, *dtype, node.level, self.tiling, self.bench, self.isa, arena));
                trees[trees.len() - 1].result(0)
            }
            Kind::Part(part) => trees[self.trees[&node.operands[0]]].result(*part),
            _ => (self.free.get_mut(&class).filter(|_| shared).and_then(Vec::pop))
                .unwrap_or_else(|| arena.reserve(buffer_bytes(class.0, class.1))),
        };
        homes.push(Stream { address, step: if node.uniform { 0 } else { BLOCK * node.size } });
        *self.slots[id].insert(homes.len() - 1)
    }

    fn step(&self, id: Id, slot: Slot) -> Option<Step> {
        let node = &self.nodes[id];
        let (mover, keep) = (Mover::new(node.size, self.isa), self.is_kept(id));
        let span = if node.uniform { UNIFORM } else { node.level };
        let operand = |number: usize| self.slot(node.operands[number.min(node.operands.len() - 1)]);
        Some(match &node.kind {
            Kind::Scalar(number) => Step::Scalar { slot, number: *number, mover },
            Kind::Constant(value) => Step::Constant { slot, value: *value, mover },
            Kind::Index(walk) => Step::Index { slot, walk: walk.clone(), mover },
            Kind::Load(pointer, walk) => {
                Step::Load { slot, memory: Memory { pointer: *pointer, walk: walk.clone(), mover }, keep }
            }
            Kind::Gather(pointer) => Step::Gather { slot, pointer: *pointer, positions: operand(0), span, mover },
            Kind::Map(map) => Step::Map { slot, map: *map, operands: [0, 1, 2].map(operand), span },
            Kind::Expand => {
                let levels = [self.nodes[node.operands[0]].level, node.level];
                Step::Expand { slot, source: operand(0), levels, mover, keep }
            }
            Kind::Reduce(..) => {
                Step::Reduce { tree: self.trees[&id], operands: (0..node.operands.len()).map(operand).collect() }
            }
            Kind::Part(_) => return None,
        })
    }
}
