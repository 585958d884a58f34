//! Prepares a [`LoopKernel`]. A thread takes a tile of lanes through all the steps, so the carried values never leave its
//! first-level cache, and no thread waits for another.
//!
//! The step is lowered as an ordinary kernel, which loads the carried values and stores the next ones. Its nodes then
//! become three lists of calls: what is the same in every step, one step, and the stores of the last values.

use std::sync::Arc;

use sateen_math::{DType, Op, Pointwise, Scalar};
use sateen_plan::Kernel;
use sateen_plan::kernel::{Access, Action, Axis, Body, Instruction, Store};
use sateen_plan::loops::LoopKernel;

use super::lower::lower;
use super::node::{self, Id, Kind, Node};
use super::tiling::Tiling;
use crate::isa::Isa;
use crate::loops::chain::Elementwise;
use crate::loops::copy::Copier;
use crate::loops::{BLOCK, MIN_ROW, buffer_bytes};
use crate::prepare::arena::Arena;
use crate::prepare::config::Config;
use crate::prepare::cycles;

/// The bytes that a step's values should take, to stay in the first-level cache.
const TILE_BYTES: usize = 24 << 10;
/// The fewest lanes of a tile that is cut for that reason. Shorter loops spend much of their time on starting.
const MIN_LANES: usize = 2 * MIN_ROW;

/// Positions in elements: `offset + lane × lane_stride + step × step_stride`.
#[derive(Clone, Copy)]
pub struct Positions {
    pub offset: isize,
    pub lane_stride: isize,
    pub step_stride: isize,
}

impl Positions {
    fn of(access: &Access) -> Positions {
        let [lane_stride, step_stride] = [LoopKernel::LANES, LoopKernel::STEPS].map(|axis| access.strides[axis]);
        Positions { offset: access.offset, lane_stride, step_stride }
    }

    #[inline(always)]
    pub fn at(self, lane: usize, step: usize) -> isize {
        self.offset + lane as isize * self.lane_stride + step as isize * self.step_stride
    }
}

/// What a call does with its slot, which is an entry in a thread's table of where each value lies.
#[rustfmt::skip]
pub enum Work {
    Scalar(usize),
    Constant(Scalar),
    /// The positions themselves, as `i64`.
    Index(Positions),
    /// Points the slot at the elements, or copies them to its buffer. The slot `shift` has one position to add to all.
    Load { pointer: usize, positions: Positions, shift: Option<Id> },
    /// The slot `shifts` has a position to add for each lane.
    Gather { pointer: usize, positions: Positions, shifts: Id },
    Map(Elementwise, Box<[Id]>),
    /// Copies the lanes of another slot.
    Copy(Id),
    /// Writes the slot's lanes to memory.
    Store { pointer: usize, positions: Positions },
}

pub struct Call {
    pub work: Work,
    pub slot: Id,
    pub copier: Copier,
}

pub struct LoopProgram {
    /// Runs once for each tile, before the steps.
    pub before: Vec<Call>,
    pub step: Vec<Call>,
    /// Runs once for each tile, after the steps.
    pub after: Vec<Call>,
    /// The slots of each carried value and of its next one, which exchange their buffers after each step.
    pub carried: Vec<[Id; 2]>,
    /// As in `Schedule::buffers`.
    pub buffers: Vec<(usize, usize)>,
    pub scratch: usize,
    pub steps: usize,
    /// The lanes in all, and in a whole tile.
    pub lanes: usize,
    pub tile: usize,
    pub threads: usize,
    pub isa: Isa,
}

/// What a pointer of the ordinary kernel stands for.
#[derive(Clone, Copy)]
enum Source {
    Memory(usize, Positions),
    Carried(usize),
    /// These positions, which are the same in every lane.
    Index(Positions),
}

/// The step as an ordinary kernel of one level. Its stores are the first values, the next values, and the loop's own.
fn as_kernel(looped: &LoopKernel) -> (Kernel, Vec<Source>) {
    let (mut instructions, mut sources, mut values) = (Vec::new(), Vec::new(), Vec::new());
    let mut accesses = vec![Access { offset: 0, strides: [1][..].into() }];
    let mut along = |stride: isize| {
        accesses.push(Access { offset: 0, strides: [stride][..].into() });
        accesses.len() - 1
    };
    for (value, &Instruction { ref action, dtype, .. }) in looped.kernel.body.instructions.iter().enumerate() {
        let mut push = |action| {
            instructions.push(Instruction { action, dtype, level: 0 });
            instructions.len() - 1
        };
        let mut load = |source, dtype, access, shift| {
            sources.push(source);
            Action::Load { pointer: sources.len() - 1, dtype, access, shift }
        };
        let mut action = action.clone();
        action.operands_mut().iter_mut().for_each(|operand| *operand = values[*operand]);
        let action = match action {
            Action::Scalar(number) if looped.carried_number(value).is_some() => {
                load(Source::Carried(number), dtype, 0, None)
            }
            Action::Load { pointer, dtype, access, shift } => {
                let positions = Positions::of(&looped.kernel.accesses[access]);
                load(Source::Memory(pointer, positions), dtype, along(positions.lane_stride), shift)
            }
            Action::Index(access) => {
                let positions = Positions::of(&looped.kernel.accesses[access]);
                let first = load(Source::Index(Positions { lane_stride: 0, ..positions }), DType::I64, along(0), None);
                match positions.lane_stride {
                    0 => first,
                    stride => {
                        let terms = [push(first), push(Action::Index(along(stride)))];
                        Action::Apply(Pointwise::Op(Op::Add), terms[..].into())
                    }
                }
            }
            other => other,
        };
        values.push(push(action));
    }
    let carried = looped.carried.iter().map(|carried| carried.first).chain(looped.carried.iter().map(|it| it.next));
    let carried = carried.map(|value| (value, instructions[values[value]].dtype));
    let stored = carried.chain(looped.kernel.body.stores.iter().map(|store| (store.value, store.dtype)));
    let store = |(value, dtype): (usize, _)| Store { value: values[value], pointer: 0, dtype, access: 0, level: 0 };
    let body = Arc::new(Body { stores: stored.map(store).collect(), instructions });
    (Kernel::new(body, vec![Axis { extent: MIN_ROW, level: 0 }], accesses), sources)
}

/// The lists of calls under construction.
struct Lists<'a> {
    nodes: &'a [Node],
    sources: &'a [Source],
    isa: Isa,
    /// The size of each buffer's elements, and whether it holds just one block of equal lanes.
    buffers: Vec<(usize, bool)>,
    /// The buffer of each slot. The first slots are the nodes'.
    slots: Vec<Option<usize>>,
}

impl Lists<'_> {
    fn new_buffer(&mut self, size: usize, is_uniform: bool) -> usize {
        self.buffers.push((size, is_uniform));
        self.buffers.len() - 1
    }

    /// A call that copies the lanes of a node to another slot.
    fn copy(&self, from: Id, slot: Id) -> Call {
        Call { work: Work::Copy(from), slot, copier: Copier::new(self.nodes[from].size, self.isa) }
    }

    /// The call that computes a node, unless that is a carried value.
    fn call(&self, id: Id) -> Option<Call> {
        let Node { kind, operands, size, .. } = &self.nodes[id];
        let work = match kind {
            Kind::Scalar(number) => Work::Scalar(*number),
            Kind::Constant(value) => Work::Constant(*value),
            Kind::Index(pattern) => {
                Work::Index(Positions { offset: 0, lane_stride: pattern.strides[0], step_stride: 0 })
            }
            Kind::Map(work) => Work::Map(work.clone(), operands[..].into()),
            Kind::Load(source, _) | Kind::Gather(source) => match self.sources[*source] {
                Source::Carried(_) => return None,
                Source::Index(positions) => Work::Index(positions),
                Source::Memory(pointer, positions) if matches!(kind, Kind::Gather(_)) => {
                    Work::Gather { pointer, positions: Positions { lane_stride: 0, ..positions }, shifts: operands[0] }
                }
                Source::Memory(pointer, positions) => {
                    Work::Load { pointer, positions, shift: operands.first().copied() }
                }
            },
            _ => unreachable!("a kernel of one level has no such node"),
        };
        Some(Call { work, slot: id, copier: Copier::new(*size, self.isa) })
    }

    /// The calls for the nodes `ids`, in order, with each of `stores` straight after its node. A node with no buffer yet
    /// gets one that later nodes of this list may take over.
    fn list(&mut self, ids: &[Id], mut stores: Vec<(Id, Call)>) -> Vec<Call> {
        let (mut last_use, mut free, mut calls) = (vec![None; self.nodes.len()], Vec::<usize>::new(), Vec::new());
        for &id in ids {
            last_use[id] = self.slots[id].is_none().then_some(id);
            self.nodes[id].operands.iter().for_each(|&operand| last_use[operand] = last_use[operand].and(Some(id)));
        }
        for &id in ids {
            let Node { ref operands, size, uniform, .. } = self.nodes[id];
            let mut release = |slots: &[Option<usize>], free: &mut Vec<usize>, node: Id| {
                free.extend(last_use[node].take_if(|user| *user == id).and(slots[node]));
            };
            operands.iter().for_each(|&operand| release(&self.slots, &mut free, operand));
            if self.slots[id].is_none() {
                let spare = free.iter().rposition(|&buffer| self.buffers[buffer] == (size, uniform));
                self.slots[id] = Some(spare.map_or_else(|| self.new_buffer(size, uniform), |spare| free.remove(spare)));
            }
            calls.extend(self.call(id));
            calls.extend(stores.extract_if(.., |(node, _)| *node == id).map(|(_, store)| store));
            release(&self.slots, &mut free, id);
        }
        calls.extend(stores.into_iter().map(|(_, store)| store));
        calls
    }
}

impl LoopProgram {
    pub fn new(looped: &LoopKernel, config: Config) -> LoopProgram {
        let ((kernel, sources), isa) = (as_kernel(looped), config.isa);
        let (nodes, stored) = lower(&Tiling::new(&kernel, 1), isa);
        let stored = Vec::from_iter(stored.iter().map(|stored| stored.node));
        let (firsts, rest) = stored.split_at(looped.carried.len());
        let (nexts, stored) = rest.split_at(firsts.len());
        let mut lists =
            Lists { nodes: &nodes, sources: &sources, isa, buffers: Vec::new(), slots: vec![None; nodes.len()] };

        let (mut changes, mut carried) = (Vec::<bool>::new(), vec![[0; 2]; nexts.len()]);
        for (id, node) in nodes.iter().enumerate() {
            let source = if let Kind::Load(source, _) | Kind::Gather(source) = node.kind { Some(source) } else { None };
            let moves = source.is_some_and(|source| match sources[source] {
                Source::Memory(_, positions) | Source::Index(positions) => positions.step_stride != 0,
                Source::Carried(number) => {
                    (carried[number][0], lists.slots[id]) = (id, Some(lists.new_buffer(node.size, false)));
                    true
                }
            });
            changes.push(moves || node.operands.iter().any(|&operand| changes[operand]));
        }

        // A next value is computed in its own buffer, unless something else has to lie there.
        let (mut each_step, mut at_end) = (Vec::new(), Vec::new());
        for (slots, &next) in carried.iter_mut().zip(nexts) {
            let is_own = changes[next] && lists.slots[next].is_none() && matches!(nodes[next].kind, Kind::Map(_));
            slots[1] = if is_own { next } else { lists.slots.len() };
            if !is_own {
                lists.slots.push(None);
                each_step.push((next, lists.copy(next, slots[1])));
            }
            lists.slots[slots[1]] = Some(lists.new_buffer(nodes[next].size, false));
        }
        let carried_buffers = lists.buffers.len();
        for (store, &slot) in looped.kernel.body.stores.iter().zip(stored) {
            let work =
                Work::Store { pointer: store.pointer, positions: Positions::of(&looped.kernel.accesses[store.access]) };
            let call = Call { work, slot, copier: Copier::new(store.dtype.size(), isa) };
            if store.level == 0 { &mut at_end } else { &mut each_step }.push((slot, call));
        }

        let mut fixed = node::needed(&nodes, firsts.iter().chain(nexts).chain(stored).copied(), |_| false);
        fixed.retain(|&id| !changes[id]);
        fixed.iter().for_each(|&id| lists.slots[id] = Some(lists.new_buffer(nodes[id].size, nodes[id].uniform)));
        let starts = firsts.iter().zip(&carried).map(|(&first, slots)| (first, lists.copy(first, slots[0]))).collect();
        let (before, fixed_buffers) = (lists.list(&fixed, starts), lists.buffers.len());
        let roots = nexts.iter().copied().chain(each_step.iter().map(|&(node, _)| node));
        let in_step = node::needed(&nodes, roots, |id| !changes[id]);
        let after = node::needed(&nodes, at_end.iter().map(|&(node, _)| node), |id| !changes[id]);
        // A node that is in both lists keeps its buffer, so it cannot share one.
        for &id in after.iter().filter(|id| in_step.binary_search(id).is_ok()) {
            lists.slots[id] = lists.slots[id].or_else(|| Some(lists.new_buffer(nodes[id].size, nodes[id].uniform)));
        }
        let step = lists.list(&in_step, each_step);

        let is_read = |&&id: &&Id| in_step.iter().any(|&user| nodes[user].operands.contains(&id));
        let read = fixed.iter().filter(|&&id| !nodes[id].uniform).filter(is_read).map(|&id| nodes[id].size);
        let used = lists.buffers[..carried_buffers].iter().chain(&lists.buffers[fixed_buffers..]);
        let lane_bytes: usize = used.filter(|(_, is_uniform)| !is_uniform).map(|&(size, _)| size).chain(read).sum();
        let after = lists.list(&after, at_end);

        let (lanes, threads) = (looped.lanes(), config.threads_for(cycles::of_loop(looped)));
        let tiles = lanes.div_ceil((TILE_BYTES / lane_bytes.max(1)).max(MIN_LANES)).next_multiple_of(threads);
        let tile = lanes.div_ceil(tiles);
        let (tile, mut arena) = (tile.next_multiple_of(if tile > MIN_ROW { MIN_ROW } else { BLOCK }), Arena::default());
        let place = |&(size, is_uniform): &(usize, bool)| match is_uniform {
            true => (arena.reserve(BLOCK * size), 0),
            false => (arena.reserve(buffer_bytes(tile, size)), size),
        };
        let places = Vec::from_iter(lists.buffers.iter().map(place));
        let buffers =
            lists.slots.iter().map(|buffer| buffer.map(|buffer| places[buffer]).unwrap_or_default()).collect();
        let (scratch, steps, threads) = (arena.bytes, looped.steps(), threads.min(lanes.div_ceil(tile)));
        LoopProgram { before, step, after, carried, buffers, scratch, steps, lanes, tile, threads, isa }
    }

    pub fn strategy(&self) -> String {
        let LoopProgram { tile, threads, step, .. } = self;
        format!("tiles of {tile} lanes go through all the steps, of {} loops each, threads: {threads}", step.len())
    }
}
