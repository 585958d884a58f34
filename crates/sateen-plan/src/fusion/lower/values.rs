//! Emits the value of a node at an index, pushing views down to the loads.

use rustc_hash::FxHashMap;
use sateen_math::{DType, Op, Pointwise};
use smallvec::SmallVec;

use super::{Choices, Job, Obstacle, SMALL};
use crate::Layout;
use crate::function::{NodeId, Operation, needs_rounding};
use crate::fusion::emit::Emitter;
use crate::fusion::nest::{Affine, Map, Misfit};
use crate::fusion::region::Region;
use crate::fusion::storage::{Place, Storage};
use crate::kernel::Value;
use crate::plan::Offset;

/// The deepest chain of nodes in one kernel, which also bounds this module's recursion.
const MAX_DEPTH: usize = 96;
/// The greatest [`Emitter::weight`] of one kernel.
pub const MAX_WEIGHT: usize = 400;
/// A kernel keeps all the temporaries that it reads alive at once. After this many, each adds to its weight: one for
/// every [`BYTES_PER_WEIGHT`] bytes, up to what lets in only one more.
const FREE_TEMPORARIES: usize = 3;
const BYTES_PER_WEIGHT: usize = 16 << 10;
/// A producer that costs this much is stored rather than computed [`REPEATS`] times over.
const COSTLY: u32 = 12;
const REPEATS: usize = 8;

/// One piece of a kernel, under construction.
pub(super) struct Lowering<'a> {
    pub storage: &'a Storage<'a>,
    pub emitter: Emitter,
    pub choices: &'a Choices,
    /// The first job's index.
    pub root: &'a Map,
    known: FxHashMap<(NodeId, Map), Value>,
    /// The nodes that the kernel itself stores, each with whether it has been computed.
    defined: FxHashMap<NodeId, bool>,
    /// The nodes being lowered, outermost first, each with the kernel's weight when it was entered.
    path: Vec<(NodeId, usize)>,
    /// The depth of the recursion, which counts views too.
    depth: usize,
    /// The finished node whose weight is nearest to half the limit, with that distance.
    heaviest: Option<(usize, NodeId)>,
    /// The stored nodes that are read.
    pub reads: Vec<NodeId>,
    /// How many of those are temporaries, and what they add to the weight.
    temporaries: (usize, usize),
    /// Each reduction's instruction and node.
    pub reductions: Vec<(Value, NodeId)>,
}

impl<'a> Lowering<'a> {
    pub fn new(storage: &'a Storage<'a>, jobs: &[&Job], region: &'a Region, choices: &'a Choices) -> Lowering<'a> {
        Lowering {
            storage,
            emitter: Emitter { nest: region.nest.clone(), ..Emitter::default() },
            choices,
            root: &region.maps[0],
            known: FxHashMap::default(),
            defined: jobs.iter().filter(|job| job.defines).map(|job| (job.node, false)).collect(),
            path: Vec::new(),
            depth: 0,
            heaviest: None,
            reads: Vec::new(),
            temporaries: (0, 0),
            reductions: Vec::new(),
        }
    }

    pub fn weight(&self) -> usize {
        self.emitter.weight() + self.temporaries.1
    }

    pub fn job(&mut self, job: &Job, map: &Map) -> Result<(), Obstacle> {
        self.path.push((job.node, self.weight()));
        let value = if job.defines { self.define(job.node, map) } else { self.value(job.node, map) }?;
        self.path.pop();
        self.emitter.store(&job.place, map, value);
        let oversized = self.emitter.stores.len() > 1 && self.weight() > MAX_WEIGHT;
        if oversized { Err(Obstacle::Apart) } else { Ok(()) }
    }

    /// The value of a node that the kernel stores. Another of its jobs cannot load that yet, so it shares this value.
    fn define(&mut self, id: NodeId, map: &Map) -> Result<Value, Obstacle> {
        let key = (id, map.clone());
        if let Some(&value) = self.known.get(&key) {
            return Ok(value);
        }
        // Only an axis that is written out is a reason to compute it at a second index.
        if self.defined.insert(id, true) == Some(true) && self.choices.components.is_none() {
            return Err(Obstacle::Apart);
        }
        let value = self.compute(id, map)?;
        self.known.insert(key, value);
        Ok(value)
    }

    /// The index in `shape` of the present iteration of a level. If there is none, `culprit` must be stored.
    pub fn spread(&self, level: usize, shape: &[usize], culprit: NodeId) -> Result<Map, Obstacle> {
        self.unflatten(&self.emitter.nest.counter(level), shape, culprit)
    }

    fn unflatten(&self, flat: &Affine, shape: &[usize], culprit: NodeId) -> Result<Map, Obstacle> {
        self.emitter.nest.unflatten(flat, shape).map_err(|misfit| match misfit {
            Misfit::Split { axis, inner } => Obstacle::Split { axis, inner },
            Misfit::Irregular => Obstacle::Store(culprit),
        })
    }

    /// The node's value at `map`, read from memory or computed.
    pub fn value(&mut self, id: NodeId, map: &Map) -> Result<Value, Obstacle> {
        if let Some(place) = self.memory(id) {
            return Ok(self.emitter.load(&place, map));
        }
        if self.defined.contains_key(&id) {
            return self.define(id, map);
        }
        let key = (id, map.clone());
        if let Some(&value) = self.known.get(&key) {
            return Ok(value);
        }
        let before = self.weight();
        // A view may be far larger than its source, so it is stored only to end a long chain of views.
        let node = &self.storage.nodes[id];
        let is_view = node.operation.is_view() && node.operation != Operation::Reshape;
        let storable = !node.operands.is_empty() && (!is_view || self.depth > 2 * MAX_DEPTH);
        if storable {
            if self.depth > MAX_DEPTH {
                return Err(Obstacle::Store(id));
            }
            if self.is_wasteful(id, map) {
                return Err(self.avoid_waste(id, map));
            }
            self.check_weight()?;
            self.path.push((id, before));
        }
        self.depth += 1;
        let value = self.compute(id, map)?;
        self.depth -= 1;
        if storable {
            self.path.pop();
            let candidate = ((self.weight() - before).abs_diff(MAX_WEIGHT / 2), id);
            if id != self.path[0].0 && self.heaviest.is_none_or(|best| candidate < best) {
                self.heaviest = Some(candidate);
            }
            self.check_weight()?;
        }
        self.known.insert(key, value);
        Ok(value)
    }

    fn memory(&mut self, id: NodeId) -> Option<Place> {
        if self.defined.contains_key(&id) {
            return None;
        }
        if self.storage.is_stored(id) && !self.reads.contains(&id) {
            self.reads.push(id);
            let ((count, weight), added) = (&mut self.temporaries, self.storage.temporary_bytes(id) / BYTES_PER_WEIGHT);
            *count += usize::from(added > 0);
            if *count > FREE_TEMPORARIES {
                *weight += added.min(MAX_WEIGHT * 5 / 8);
            }
        }
        self.storage.memory(id)
    }

    /// Once the kernel is too large, names the node that is nearest to half of it.
    fn check_weight(&self) -> Result<(), Obstacle> {
        let weight = self.weight();
        if weight <= MAX_WEIGHT {
            return Ok(());
        }
        let open = self.path.iter().filter(|&&(id, _)| id != self.path[0].0);
        let open = open.map(|&(id, before)| ((weight - before).abs_diff(MAX_WEIGHT / 2), id));
        open.chain(self.heaviest).min().map_or(Ok(()), |(_, id)| Err(Obstacle::Store(id)))
    }

    /// The deepest level that `map` depends on.
    pub fn level_of(&self, map: &Map) -> usize {
        let gathered = map.iter().filter_map(|index| index.gathered).map(|(value, ..)| self.emitter.get(value).level);
        map.iter().map(|index| self.emitter.nest.level_of(index)).chain(gathered).max().unwrap_or(0)
    }

    /// Whether the node is a costly producer whose elements would each be computed many times.
    fn is_wasteful(&self, id: NodeId, map: &Map) -> bool {
        matches!(self.storage.nodes[id].operation, Operation::Apply(_) | Operation::Matmul { .. })
            && self.is_repeated(id, map, 1)
    }

    /// Whether the node is too costly to compute `count` elements of in each iteration of the loops that `map` uses.
    pub fn is_repeated(&self, id: NodeId, map: &Map, count: usize) -> bool {
        let (size, iterations) = (self.storage.nodes[id].size(), self.emitter.nest.iterations(0..=self.level_of(map)));
        !self.storage.is_stored(id)
            && self.storage.costs[id] >= COSTLY
            && size > 1
            && iterations > SMALL
            && iterations.saturating_mul(count) / size >= REPEATS
    }

    /// A wasteful node is stored, unless it comes of a row's reduction: loops over rows compute it once for each.
    fn avoid_waste(&mut self, id: NodeId, map: &Map) -> Obstacle {
        self.depth += 1;
        match self.compute(id, map) {
            Err(rows @ Obstacle::Rows { inner, .. }) if self.choices.inner.is_empty() && !inner.is_empty() => rows,
            _ => Obstacle::Store(id),
        }
    }

    /// The value of an operand that broadcasts to the shape that `map` indexes.
    fn broadcast(&mut self, id: NodeId, map: &Map) -> Result<Value, Obstacle> {
        self.value(id, &Affine::broadcast(map, &self.storage.nodes[id].shape))
    }

    fn compute(&mut self, id: NodeId, map: &Map) -> Result<Value, Obstacle> {
        let node = &self.storage.nodes[id];
        Ok(match &node.operation {
            Operation::Parameter(_) => match self.storage.input(id) {
                Some(place) => self.emitter.load(&place, map),
                None => self.emitter.scalar(self.storage.scalar(id), node.dtype),
            },
            Operation::Constant(value) => self.emitter.constant(*value),
            Operation::Size(size) => self.emitter.index(Affine::constant(*size)),
            Operation::Iota => {
                let dense = Layout::dense(&node.shape);
                let position = self.emitter.index(Affine::flatten(map, dense.strides()));
                let shift = self.emitter.shift(map, dense.strides());
                shift.map_or(position, |shift| {
                    self.emitter.apply(Pointwise::Op(Op::Add), &[position, shift], DType::I64)
                })
            }
            Operation::Apply(function) => {
                let operands = node.operands.iter().map(|&operand| self.broadcast(operand, map));
                let operands = operands.collect::<Result<SmallVec<[Value; 3]>, _>>()?;
                let value = self.emitter.apply(*function, &operands, node.dtype);
                match needs_rounding(*function, node.dtype) {
                    true => self.emitter.apply(Pointwise::Cast(node.dtype), &[value], node.dtype),
                    false => value,
                }
            }
            Operation::View(view) => self.value(node.operands[0], &Affine::through(view, map))?,
            &Operation::Slice { axis, unit } => {
                let mut map = map.clone();
                map[axis].offsets.push(Offset { scalar: self.storage.scalar(node.operands[1]), factor: unit as isize });
                self.value(node.operands[0], &map)?
            }
            Operation::Reshape => self.window(node.operands[0], &Layout::dense(&node.shape), 0, map)?,
            Operation::Window(layout, offset) => self.window(node.operands[0], layout, *offset, map)?,
            Operation::Reduce { reducer, axes, part } => self.reduce(id, map, reducer, *axes, *part)?,
            Operation::Gather(along) => {
                let mut positions = node.operands[1..].iter();
                let mut indices = Map::new();
                for (axis, &extent) in along.iter().zip(self.storage.nodes[node.operands[0]].shape.iter()) {
                    indices.push(match axis {
                        Some(axis) => map[*axis].clone(),
                        None => {
                            let position = self.broadcast(*positions.next().expect("one for each such axis"), map)?;
                            Affine::gather(position, extent)
                        }
                    });
                }
                self.value(node.operands[0], &indices)?
            }
            Operation::Checked { .. } => self.value(node.operands[0], map)?,
            Operation::Concat(axis) => self.concat(id, *axis, map)?,
            Operation::Matmul { .. } => self.product(id, map)?,
            Operation::Update(_) | Operation::Cumulative(..) | Operation::Fourier(_) | Operation::Linalg(_) => {
                unreachable!("always stored")
            }
            Operation::Scatter(_) | Operation::SumByIndex | Operation::Sort { .. } | Operation::Search { .. } => {
                unreachable!("always stored")
            }
            Operation::Loop(_) | Operation::Result(_) => unreachable!("a loop's results are always stored"),
            Operation::Call(_) | Operation::Identity(_) => unreachable!("always inlined"),
        })
    }

    /// The value at `map` of what `layout` picks from `offset` on, among the elements of `source` in row-major order.
    fn window(&mut self, source: NodeId, layout: &Layout, offset: isize, map: &Map) -> Result<Value, Obstacle> {
        if let Some(place) = self.memory(source) {
            let whole = layout.is_dense() && layout.size() == place.layout.size();
            let seen = match place.layout.is_dense() {
                true => Some(layout.clone()),
                false => whole.then(|| place.layout.reshape(layout.shape())).flatten(),
            };
            if let Some(layout) = seen {
                return Ok(self.emitter.load(&Place { layout, offset: place.offset + offset, ..place }, map));
            }
        }
        // Storing the source makes it dense, even if it is an input.
        if !map.iter().all(Affine::is_known) {
            return Err(Obstacle::Store(source));
        }
        let mut flat = Affine::flatten(map, layout.strides());
        flat.offset += offset;
        let map = self.unflatten(&flat, &self.storage.nodes[source].shape, source)?;
        self.value(source, &map)
    }
}
