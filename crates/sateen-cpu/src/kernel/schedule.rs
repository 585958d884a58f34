//! Orders nodes into steps, and gives each value a buffer in scratch memory.
//!
//! A row of one chunk is straight-line code. A longer row takes a pass over its chunks for each round of reductions,
//! and one more for its stores; each pass computes the row's values anew.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::lower::{Id, Kind, Node, Output, lower, needed};
use super::prefetch::{self, Upcoming};
use super::step::{Memory, Reading, Slot, Step, Turn, UNIFORM};
use super::tile::{Form, Tile, Walk};
use super::tiling::Tiling;
use super::tree::{Bench, Tree};
use crate::loops::chain::Ending;
use crate::loops::copy::Mover;
use crate::loops::{BLOCK, Stream, buffer_bytes, traffic};
use crate::memory::Arena;
use crate::{Caches, Isa};

/// What it costs a loop to read a load's lanes, or to copy them.
const READING: u32 = 6;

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
    /// Runs once on each thread, after its last tile.
    pub ending: Vec<Step>,
    /// Each slot's buffer, with its address as an offset in scratch memory.
    pub homes: Vec<Stream>,
    pub trees: Vec<Tree>,
    pub arena: Arena,
    /// Whether some store may be streamed.
    pub streams: bool,
    /// Whether some loop can write straight to memory only if no store replaces a load.
    pub wants_apart: bool,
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
    /// The bytes that the whole kernel loads and stores.
    bytes: usize,
    caches: Caches,
    /// How each load is read.
    readings: Vec<Reading>,
    schedule: Schedule,
}

impl Schedule {
    pub fn new(tiling: &Tiling, isa: Isa, caches: Caches) -> Schedule {
        let (nodes, outputs) = lower(tiling, isa);
        let (trees, free, mut schedule) = <(_, _, Schedule)>::default();
        let reductions = nodes.iter().filter_map(|node| match &node.kind {
            Kind::Reduce(reducer, dtype, _) => Some((reducer, *dtype, node.level)),
            _ => None,
        });
        let bench = Bench::new(reductions, tiling, isa, &mut schedule.arena);
        let slots = vec![None; nodes.len()];
        let loads = nodes
            .iter()
            .filter_map(|node| if let Kind::Load(_, walk) = &node.kind { Some((walk, node.size)) } else { None });
        let walks = loads.chain(outputs.iter().map(|output| (&output.walk, nodes[output.node].size)));
        let bytes = walks.map(|(walk, size)| walk.elements.saturating_mul(size)).fold(0, usize::saturating_add);
        let mut scheduler = Scheduler {
            tiling,
            isa,
            nodes: &nodes,
            slots,
            trees,
            free,
            bench,
            bytes,
            caches,
            readings: Vec::new(),
            schedule,
        };
        scheduler.schedule.streams = outputs.iter().any(|output| scheduler.streams(output));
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
        self.readings = nodes.iter().map(|node| self.best_reading(node)).collect();
        let others = needed.iter().map(|&id| &nodes[id]).filter(|node| !matches!(node.kind, Kind::Map(_)));
        others
            .flat_map(|node| &node.operands)
            .chain(&roots(&outputs))
            .for_each(|&id| self.readings[id] = Reading::Whole);
        if self.tiling.staggered {
            self.read_reduced_rows_in_place(&needed);
        }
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

    /// How to read a node if only elementwise loops use it.
    fn best_reading(&self, node: &Node) -> Reading {
        let Kind::Load(_, walk) = &node.kind else { return Reading::Whole };
        match walk.form {
            _ if walk.next == Some(0) || self.tiling.lanes(node.level) < 8 * BLOCK => Reading::Whole,
            Form::Dense => Reading::Split,
            _ => walk.long_rows(self.tiling).map_or(Reading::Whole, Reading::Rows),
        }
    }

    /// A staggered reduction takes rows at any distance, so a load that nothing else uses is not copied for it.
    fn read_reduced_rows_in_place(&mut self, needed: &[Id]) {
        let nodes = self.nodes;
        let only_reduced = |id: Id| {
            let mut users = needed.iter().map(|&user| &nodes[user]).filter(|user| user.operands.contains(&id));
            users.all(|user| matches!(user.kind, Kind::Reduce(..)))
        };
        for &id in needed {
            if let Kind::Load(_, Walk { rows: Some((width, _)), .. }) = nodes[id].kind
                && only_reduced(id)
            {
                self.readings[id] = Reading::Rows(width);
            }
        }
    }

    /// How a loop reads its operands.
    fn reading(&self, node: &Node) -> Reading {
        node.operands.iter().map(|&id| self.readings[id]).max().unwrap_or(Reading::Whole)
    }

    /// The nodes that `roots` need and that are not available, in order.
    fn missing(&self, roots: &[Id]) -> Vec<Id> {
        needed(self.nodes, roots.iter().copied(), |id| self.slots[id].is_some())
    }

    fn slot(&self, id: Id) -> Slot {
        self.slots[id].expect("operands are scheduled first")
    }

    fn class(&self, id: Id) -> (usize, usize) {
        let node = &self.nodes[id];
        (if node.uniform { 1 } else { self.tiling.lanes(node.level) }, node.size)
    }

    /// The pointer and the walk of a loop's only operand, if that is a load of the same lanes in tile after tile.
    fn kept_source(&self, node: &Node) -> Option<(usize, &Walk)> {
        let &[source] = &node.operands[..] else { return None };
        let Node { kind: Kind::Load(pointer, walk), uniform: false, .. } = &self.nodes[source] else { return None };
        (walk.next == Some(0) && node.size > self.nodes[source].size && walk.level == node.level)
            .then_some((*pointer, walk))
    }

    /// Whether a node's buffer must outlast the steps that use it.
    fn is_kept(&self, id: Id) -> bool {
        let node = &self.nodes[id];
        match &node.kind {
            Kind::Load(_, walk) => walk.next == Some(0),
            Kind::Expand => self.nodes[node.operands[0]].level == 0 && self.tiling.chunks() > 1,
            Kind::Map(_) => self.kept_source(node).is_some(),
            Kind::Reduce(..) | Kind::Part(_) | Kind::Room | Kind::Filled => true,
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
        let rates = if local { self.prefetch(ids, outputs, &mut steps) } else { FxHashMap::default() };
        let carriers = self.carriers(ids, outputs);
        for &(id, _) in carriers.iter().filter(|(id, carrier)| id != carrier) {
            let slot = self.place(id, false);
            self.schedule.ending.push(self.settle(id, slot));
        }
        for &id in ids {
            let node = &nodes[id];
            let dying: SmallVec<[Id; 3]> = (node.operands.iter().copied())
                .filter(|operand| last_use.get(operand) == Some(&id) && last_use.remove(operand).is_some())
                .collect();
            let in_place = self.is_blockwise(id);
            dying.iter().filter(|_| in_place).for_each(|&operand| self.release(operand));
            let slot = self.slots[id].unwrap_or_else(|| self.place(id, local && !self.is_kept(id)));
            dying.iter().filter(|_| !in_place).for_each(|&operand| self.release(operand));

            steps.extend(self.aim(id, slot, outputs, ids.last() == Some(&id)));
            let owed = self.dense_output(id, outputs).filter(|output| self.streams(output));
            steps.extend(owed.map(|output| Step::Owe { slot, memory: self.memory(output.pointer, &output.walk, id) }));
            let carried =
                carriers.iter().find(|&&(_, carrier)| carrier == id).map(|&(owing, _)| (owing, self.slot(owing)));
            steps.extend(carried.map(|(_, slot)| Step::Carry { slot, span: node.level }));
            steps.extend(self.step(id, slot, rates.get(&id).copied().unwrap_or(0)));
            steps.extend(carried.map(|(owing, slot)| self.settle(owing, slot)));
        }
        for &output in outputs {
            let route = Tile::first(self.tiling).route(&output.walk, false);
            let memory = Memory { route, ..self.memory(output.pointer, &output.walk, output.node) };
            let streamed = self.streams(output).then(|| Mover::streamed(memory.mover.size, self.isa));
            let owed = carriers
                .iter()
                .any(|&(id, _)| self.dense_output(id, outputs).is_some_and(|owed| std::ptr::eq(owed, output)));
            steps.push(Step::Store { slot: self.slot(output.node), memory, owed, streamed });
        }
        steps
    }

    /// Whether a node's loop goes through its lanes once and in order, so that it can write over an operand.
    fn is_blockwise(&self, id: Id) -> bool {
        match &self.nodes[id].kind {
            Kind::Map(_) => !self.is_kept(id) && self.reading(&self.nodes[id]) <= Reading::Split,
            Kind::Runs { chain, .. } => !self.tiling.is_across() && chain.ending != Ending::Neighbours,
            _ => false,
        }
    }

    /// The step that has a node's own loop write a dense output where it lies. That loop may be the `last`.
    fn aim(&mut self, id: Id, slot: Slot, outputs: &[&Output], last: bool) -> Option<Step> {
        let (node, dense) = (&self.nodes[id], |output: &&&Output| output.node == id && output.walk.form == Form::Dense);
        let (output, reading) = (outputs.iter().find(dense)?, self.reading(node));
        if !self.is_blockwise(id) && reading <= Reading::Split {
            return None;
        }
        let turn = if last { Turn::Last(reading) } else { Turn::Early };
        self.schedule.wants_apart |= !last || reading > Reading::Split;
        let memory = self.memory(output.pointer, &output.walk, id);
        Some(Step::Aim { slot, memory, may_stream: self.streams(output), turn })
    }

    /// The output that a node's own loop can stream.
    fn dense_output<'o>(&self, id: Id, outputs: &[&'o Output]) -> Option<&'o Output> {
        outputs
            .iter()
            .copied()
            .find(|output| output.node == id && output.walk.form == Form::Dense && self.is_blockwise(id))
    }

    /// Each node that may be streamed, and the loop that does it on the side: its own, or else one that has more
    /// arithmetic to overlap the stores with. One that comes earlier streams the lanes of the tile before.
    fn carriers(&self, ids: &[Id], outputs: &[&Output]) -> Vec<(Id, Id)> {
        let streamed = |id: &Id| self.dense_output(*id, outputs).is_some_and(|output| self.streams(output));
        let (owing, mut free): (Vec<Id>, Vec<Id>) =
            ids.iter().filter(|&&id| self.is_blockwise(id)).partition(|id| streamed(id));
        free.sort_by_key(|&id| Reverse(self.nodes[id].cost));
        let carrier = |id: Id| {
            let alike =
                |other: Id| self.nodes[other].level == self.nodes[id].level && self.class(other) == self.class(id);
            let better =
                free.iter().position(|&other| alike(other) && self.nodes[other].cost >= self.nodes[id].cost + 4);
            (id, better.map_or(id, |place| free.remove(place)))
        };
        owing.into_iter().map(carrier).collect()
    }

    fn settle(&self, id: Id, slot: Slot) -> Step {
        Step::Settle { slot, streamed: Mover::streamed(self.nodes[id].size, self.isa) }
    }

    fn memory(&self, pointer: usize, walk: &Walk, id: Id) -> Memory {
        Memory { pointer, walk: walk.clone(), mover: Mover::new(self.nodes[id].size, self.isa), route: None }
    }

    /// Whether a store is best done past the cache.
    fn streams(&self, output: &Output) -> bool {
        let size = self.nodes[output.node].size;
        let large = self.bytes >= self.caches.last && output.walk.elements * size >= self.caches.last / 8;
        let run = || match Tile::first(self.tiling).route(&output.walk, false) {
            Some(route) => route.run(),
            None => self.tiling.lanes(output.walk.level),
        };
        traffic::can_stream(self.isa) && self.caches.streams && large && run() * size >= 256
    }

    /// Adds the step that lists what to prefetch while `ids` are computed, and gives the rate of each.
    fn prefetch(&mut self, ids: &[Id], outputs: &[&Output], steps: &mut Vec<Step>) -> FxHashMap<Id, usize> {
        let (nodes, tiling, again) = (self.nodes, self.tiling, !self.schedule.passes.is_empty());
        let loads = ids.iter().filter_map(|&id| match &nodes[id].kind {
            Kind::Load(pointer, walk) => Some((*pointer, walk, id)),
            _ => None,
        });
        let (stores, caches) = (outputs.iter().filter(|output| !self.streams(output)), self.caches);
        let walks = loads.chain(stores.map(|output| (output.pointer, &output.walk, output.node)));
        let mut accesses: Vec<Upcoming> = walks
            .filter(|(_, walk, id)| {
                self.bytes >= caches.last / 4 && walk.elements * nodes[*id].size >= caches.last / 32
            })
            .filter_map(|(pointer, walk, id)| Upcoming::new(tiling, self.memory(pointer, walk, id), again, caches))
            .take(prefetch::MAX_ACCESSES)
            .collect();
        let (ids, loops): (Vec<Id>, Vec<_>) = (ids.iter().map(|&id| (id, &nodes[id])))
            .filter_map(|(id, node)| match node.kind {
                Kind::Map(_) | Kind::Runs { .. } if !node.uniform && !self.is_kept(id) => {
                    let fresh =
                        |&&operand: &&Id| matches!(nodes[operand].kind, Kind::Load(..)) && !self.is_kept(operand);
                    let cost = node.cost + READING * node.operands.iter().filter(fresh).count() as u32;
                    Some((id, (cost, tiling.lanes(node.level).div_ceil(BLOCK))))
                }
                Kind::Load(..) if self.readings[id] != Reading::Whole => None,
                Kind::Load(_, ref walk) if walk.form == Form::Strided && !self.is_kept(id) => {
                    Some((id, (node.cost + READING, tiling.lanes(node.level).div_ceil(BLOCK))))
                }
                Kind::Reduce(..) if nodes[node.operands[0]].ending() != Ending::Written => None,
                Kind::Reduce(..) => Some((id, (node.cost, tiling.lanes(node.level + 1).div_ceil(BLOCK)))),
                _ => None,
            })
            .unzip();
        if let ([access], [_], false) = (&mut accesses[..], &loops[..], tiling.is_across()) {
            access.keep_near();
        }
        let pieces = accesses.iter().map(Upcoming::pieces).sum();
        let (rates, length) = prefetch::rates(pieces, &loops);
        // Portable loops do not prefetch.
        if length > 0 && self.isa != Isa::Scalar {
            let queue = self.schedule.arena.reserve(length * size_of::<usize>());
            steps.push(Step::Prefetch { accesses, queue, length });
        }
        ids.into_iter().zip(rates).collect()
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
            Kind::Reduce(reducer, dtype, whole) => {
                let mut tree = Tree::new(reducer, *dtype, node.level, self.tiling, self.bench, self.isa, arena);
                tree.whole = *whole;
                self.trees.insert(id, trees.len());
                trees.push(tree);
                trees[trees.len() - 1].result(0)
            }
            Kind::Part(part) => trees[self.trees[&node.operands[0]]].result(*part),
            Kind::Filled => homes[self.slots[node.operands[0]].expect("a room is placed first")].address,
            _ => (self.free.get_mut(&class).filter(|_| shared).and_then(Vec::pop))
                .unwrap_or_else(|| arena.reserve(buffer_bytes(class.0, class.1))),
        };
        homes.push(Stream { address, step: if node.uniform { 0 } else { BLOCK * node.size } });
        *self.slots[id].insert(homes.len() - 1)
    }

    fn step(&self, id: Id, slot: Slot, rate: usize) -> Option<Step> {
        let node = &self.nodes[id];
        let (mover, keep) = (Mover::new(node.size, self.isa), self.is_kept(id));
        let span = if node.uniform { UNIFORM } else { node.level };
        let operand = |number: usize| self.slot(node.operands[number.min(node.operands.len() - 1)]);
        Some(match &node.kind {
            Kind::Scalar(number) => Step::Scalar { slot, number: *number, mover },
            Kind::Constant(value) => Step::Constant { slot, value: *value, mover },
            Kind::Index(walk) => Step::Index { slot, walk: walk.clone(), mover },
            Kind::Load(pointer, walk) => {
                let memory =
                    Memory { route: Tile::first(self.tiling).route(walk, true), ..self.memory(*pointer, walk, id) };
                Step::Load {
                    slot,
                    memory,
                    shift: node.operands.first().map(|&shift| self.slot(shift)),
                    keep,
                    reading: self.readings[id],
                    rate,
                }
            }
            Kind::Gather(pointer) => Step::Gather { slot, pointer: *pointer, positions: operand(0), span, mover },
            Kind::Map(work) if keep => {
                let (pointer, walk) = self.kept_source(node)?;
                Step::Widen {
                    slot,
                    work: work.clone(),
                    source: operand(0),
                    memory: self.memory(pointer, walk, node.operands[0]),
                }
            }
            Kind::Map(work) => {
                let operands = (0..node.operands.len()).map(operand).collect();
                Step::Map { slot, work: work.clone(), operands, span, rate, reading: self.reading(node), mover }
            }
            Kind::Origin(pointer, walk) => Step::Origin { slot, memory: self.memory(*pointer, walk, id) },
            &Kind::Runs { ref chain, flat } => {
                let operands = (0..node.operands.len()).map(operand).collect();
                Step::Runs { slot, chain: chain.clone(), operands, level: node.level, flat, rate }
            }
            Kind::Expand => {
                let levels = [self.nodes[node.operands[0]].level, node.level];
                let route = Tile::first(self.tiling).expansion(levels[0], levels[1]);
                Step::Expand { slot, source: operand(0), levels, mover, route, keep }
            }
            Kind::Reduce(..) => {
                let operands = (0..node.operands.len()).map(operand).collect();
                Step::Reduce { tree: self.trees[&id], operands, ending: self.nodes[node.operands[0]].ending(), rate }
            }
            Kind::Part(_) | Kind::Room | Kind::Filled => return None,
        })
    }
}
