//! Lowers nodes to one kernel, pushing views down to the loads, or says which node must be stored first.

use rustc_hash::FxHashMap;
use sateen_math::{DType, Function, Op, Scalar};
use smallvec::SmallVec;

use super::emit::Emitter;
use super::nest::{Affine, Map, Misfit, Nest};
use super::region::{self, Located, Region};
use super::simplify::{self, Bound};
use super::storage::{Place, Storage};
use crate::Layout;
use crate::function::{NodeId, Operation, needs_rounding};
use crate::kernel::{Action, Kernel, MAX_LEVELS, MAX_NESTED, MAX_ROW, Value};
use crate::plan::Offset;
use crate::reducer::Reducer;
use crate::shape::{self, AxisSet, Shape};

/// The deepest chain of nodes in one kernel, which also bounds this module's recursion.
const MAX_DEPTH: usize = 96;
/// The greatest [`Emitter::weight`] of one kernel.
const MAX_WEIGHT: usize = 400;
/// The most pieces of one kernel: five ranges along each of three axes.
pub const MAX_PIECES: usize = 125;
/// A kernel keeps all the temporaries that it reads alive at once. After this many, each adds to its weight: one for
/// every [`BYTES_PER_WEIGHT`] bytes, up to what lets in only one more.
const FREE_TEMPORARIES: usize = 3;
const BYTES_PER_WEIGHT: usize = 16 << 10;
/// Work of up to this many iterations gains more from one launch than from parallelism.
const SMALL: usize = 1 << 18;
/// This many outer iterations keep a device busy if each reads a run of memory.
const MANY_ROWS: usize = 64;
/// This many keep it busy if each reads a long column.
const MANY_COLUMNS: usize = 1 << 15;
/// A column longer than this does not stay in cache from one pass to the next.
const LONG_COLUMN: usize = 256;
/// A producer that costs this much is stored rather than computed [`REPEATS`] times over.
const COSTLY: u32 = 12;
const REPEATS: usize = 8;

/// A node to write to a place.
#[derive(Clone, Debug)]
pub struct Job {
    pub node: NodeId,
    pub place: Place,
    /// Whether this job is what stores the node. Any other reads it, if it is stored.
    pub defines: bool,
}

/// A kernel for some jobs.
#[derive(Default)]
pub struct Lowered {
    /// One, unless its loops are cut.
    pub pieces: Vec<Bound>,
    /// The stored nodes that it reads.
    pub reads: Vec<NodeId>,
    /// The reductions that it computes.
    pub reductions: Vec<NodeId>,
    /// Whether it is so large that few jobs could join it.
    pub is_heavy: bool,
}

/// Why lowering stopped.
enum Obstacle {
    /// This node must be stored.
    Store(NodeId),
    /// The loop `axis` must be two loops.
    Split { axis: usize, inner: usize },
    /// The loop `axis` must be cut in two before iteration `at`, or else the `concat` be stored.
    Cut { axis: usize, at: usize, concat: NodeId },
    /// Other loops wait for this reduction, which would leave a device idle.
    Idle(Option<NodeId>),
    /// These axes of the first job must be level 1, because the reduction is broadcast along them.
    Rows { inner: AxisSet, reduction: NodeId },
    /// Reductions nest too deeply. The outermost nested one is the smallest to store.
    TooDeep,
    /// The jobs cannot share loops.
    Apart,
}

/// Lowers the jobs, the largest first, to one kernel. An error has the node to store, if storing one would help.
pub fn lower(storage: &Storage<'_>, jobs: &[&Job]) -> Result<Lowered, Option<NodeId>> {
    let limit = jobs.iter().map(|job| job.node).min().unwrap_or(0);
    let mut inner = AxisSet::default();
    // The reduction that the loops were made into rows for. That puts the jobs' own reductions a level deeper.
    let mut rows_for = None;
    loop {
        match lower_pieces(storage, jobs, inner) {
            Ok(lowered) => return Ok(lowered),
            Err(Obstacle::Rows { inner: axes, reduction }) if !inner.is_empty() || axes.is_empty() => {
                return Err(Some(storage.finished(reduction, limit)));
            }
            Err(Obstacle::Rows { inner: axes, reduction }) => {
                (inner, rows_for) = (axes, Some(storage.finished(reduction, limit)));
            }
            Err(Obstacle::Idle(reduction)) => return Err(reduction.map(|node| storage.finished(node, limit))),
            Err(Obstacle::Store(node)) if node == jobs[0].node && rows_for.is_some() => return Err(rows_for),
            Err(Obstacle::Store(node)) if matches!(storage.nodes[node].operation, Operation::Reduce { .. }) => {
                return Err(Some(storage.finished(node, limit)));
            }
            Err(Obstacle::Store(node) | Obstacle::Cut { concat: node, .. }) => return Err(Some(node)),
            Err(Obstacle::Split { .. } | Obstacle::TooDeep | Obstacle::Apart) => return Err(rows_for),
        }
    }
}

/// Lowers the jobs with the first one's axes `inner` as level 1, splitting and cutting the loops as need be.
fn lower_pieces(storage: &Storage<'_>, jobs: &[&Job], inner: AxisSet) -> Result<Lowered, Obstacle> {
    let Some(whole) = whole_region(storage, jobs, inner) else {
        // A smaller job may yet fit, if the first one turns out to need loops over rows.
        let first = inner.is_empty().then(|| lower_pieces(storage, &jobs[..1], inner).err()).flatten();
        return Err(first.filter(|obstacle| matches!(obstacle, Obstacle::Rows { .. })).unwrap_or(Obstacle::Apart));
    };
    let (mut waiting, mut lowered) = (vec![whole], Lowered::default());
    while let Some(mut region) = waiting.pop() {
        let mut lowering = Lowering::new(storage, &region, inner);
        let outcome = jobs.iter().zip(&region.maps).try_for_each(|(job, map)| lowering.job(job, map));
        match outcome {
            Ok(()) => lowering.finish(&mut lowered)?,
            Err(Obstacle::Split { axis, inner }) => {
                region.nest = lowering.emitter.nest;
                region.split(axis, inner);
                waiting.push(region);
            }
            Err(Obstacle::Cut { axis, at, .. }) if lowered.pieces.len() + waiting.len() + 2 <= MAX_PIECES => {
                waiting.extend([at..region.nest.axes[axis].extent, 0..at].map(|part| region.part(axis, part)));
            }
            Err(obstacle) => return Err(obstacle),
        }
    }
    Ok(lowered)
}

/// Loops over the first job's shape. Any other job has that shape too, or as many elements as level 0 has iterations.
fn whole_region(storage: &Storage<'_>, jobs: &[&Job], inner: AxisSet) -> Option<Region> {
    let (first, mut nest) = (&storage.nodes[jobs[0].node].shape, Nest::default());
    let levels = [inner.complement(first.len()).select(first), inner.select(first)];
    levels.iter().enumerate().for_each(|(level, extents)| nest.push_level(level, extents));
    loop {
        let spread = |level, shape: &[usize]| nest.unflatten(&nest.counter(level), shape);
        let map = |job: &&Job| match &storage.nodes[job.node].shape {
            shape if shape == first => Ok(weave(inner, first.len(), spread(0, &levels[0])?, spread(1, &levels[1])?)),
            shape if shape::size(shape) == nest.iterations(0..=0) => spread(0, shape),
            _ => Err(Misfit::Irregular),
        };
        match jobs.iter().map(map).collect() {
            Ok(maps) => return Some(Region { nest, maps }),
            Err(Misfit::Split { axis, inner }) => nest.split(axis, inner),
            Err(Misfit::Irregular) => return None,
        }
    }
}

struct Lowering<'a> {
    storage: &'a Storage<'a>,
    emitter: Emitter,
    /// The axes of the first job that are level 1.
    inner: AxisSet,
    /// The first job's index.
    root: &'a Map,
    known: FxHashMap<(NodeId, Map), Value>,
    /// The nodes being lowered, outermost first, each with the kernel's weight when it was entered.
    path: Vec<(NodeId, usize)>,
    /// The depth of the recursion, which counts views too.
    depth: usize,
    /// The finished node whose weight is nearest to half the limit, with that distance.
    heaviest: Option<(usize, NodeId)>,
    /// The stored nodes that are read.
    reads: Vec<NodeId>,
    /// How many of those are temporaries, and what they add to the weight.
    temporaries: (usize, usize),
    /// Each reduction's instruction and node.
    reductions: Vec<(Value, NodeId)>,
}

impl<'a> Lowering<'a> {
    fn new(storage: &'a Storage<'a>, region: &'a Region, inner: AxisSet) -> Lowering<'a> {
        Lowering {
            storage,
            emitter: Emitter { nest: region.nest.clone(), ..Emitter::default() },
            inner,
            root: &region.maps[0],
            known: FxHashMap::default(),
            path: Vec::new(),
            depth: 0,
            heaviest: None,
            reads: Vec::new(),
            temporaries: (0, 0),
            reductions: Vec::new(),
        }
    }

    fn weight(&self) -> usize {
        self.emitter.weight() + self.temporaries.1
    }

    fn job(&mut self, job: &Job, map: &Map) -> Result<(), Obstacle> {
        self.path.push((job.node, self.weight()));
        let value = if job.defines { self.compute(job.node, map) } else { self.value(job.node, map) }?;
        self.path.pop();
        self.emitter.store(&job.place, map, value);
        let oversized = self.emitter.stores.len() > 1 && self.weight() > MAX_WEIGHT;
        if oversized { Err(Obstacle::Apart) } else { Ok(()) }
    }

    /// The index in `shape` of the present iteration of a level. If there is none, `culprit` must be stored.
    fn spread(&self, level: usize, shape: &[usize], culprit: NodeId) -> Result<Map, Obstacle> {
        self.unflatten(&self.emitter.nest.counter(level), shape, culprit)
    }

    fn unflatten(&self, flat: &Affine, shape: &[usize], culprit: NodeId) -> Result<Map, Obstacle> {
        self.emitter.nest.unflatten(flat, shape).map_err(|misfit| match misfit {
            Misfit::Split { axis, inner } => Obstacle::Split { axis, inner },
            Misfit::Irregular => Obstacle::Store(culprit),
        })
    }

    /// The node's value at `map`, read from memory or computed.
    fn value(&mut self, id: NodeId, map: &Map) -> Result<Value, Obstacle> {
        if let Some(place) = self.memory(id) {
            return Ok(self.emitter.load(&place, map));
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
    fn level_of(&self, map: &Map) -> usize {
        let gathered = map.iter().filter_map(|index| index.gathered).map(|(value, _)| self.emitter.get(value).level);
        map.iter().map(|index| self.emitter.nest.level_of(index)).chain(gathered).max().unwrap_or(0)
    }

    /// Whether the node is a costly producer whose elements would each be computed many times.
    fn is_wasteful(&self, id: NodeId, map: &Map) -> bool {
        let node = &self.storage.nodes[id];
        let iterations = self.emitter.nest.iterations(0..=self.level_of(map));
        matches!(node.operation, Operation::Apply(_))
            && self.storage.costs[id] >= COSTLY
            && node.size() > 1
            && iterations > SMALL
            && iterations / node.size() >= REPEATS
    }

    /// A wasteful node is stored, unless it comes of a row's reduction: loops over rows compute it once for each.
    fn avoid_waste(&mut self, id: NodeId, map: &Map) -> Obstacle {
        self.depth += 1;
        match self.compute(id, map) {
            Err(rows @ Obstacle::Rows { inner, .. }) if self.inner.is_empty() && !inner.is_empty() => rows,
            _ => Obstacle::Store(id),
        }
    }

    /// The value of an operand that broadcasts to the shape that `map` indexes.
    fn broadcast(&mut self, id: NodeId, map: &Map) -> Result<Value, Obstacle> {
        let shape = &self.storage.nodes[id].shape;
        let indices = map[map.len() - shape.len()..].iter().zip(shape);
        self.value(
            id,
            &indices.map(|(index, &extent)| if extent == 1 { Affine::default() } else { index.clone() }).collect(),
        )
    }

    fn compute(&mut self, id: NodeId, map: &Map) -> Result<Value, Obstacle> {
        let node = &self.storage.nodes[id];
        Ok(match &node.operation {
            Operation::Parameter(_) => match self.storage.input(id) {
                Some(place) => self.emitter.load(&place, map),
                None => self.emitter.scalar(self.storage.scalar(id), node.dtype),
            },
            Operation::Constant(value) => self.emitter.constant(*value),
            Operation::Size(size) => self.emitter.index(Affine { offset: *size, ..Affine::default() }),
            Operation::Iota => {
                let dense = Layout::dense(&node.shape);
                let position = self.emitter.index(Affine::flatten(map, dense.strides()));
                let shift = self.emitter.shift(map, dense.strides());
                shift
                    .map_or(position, |shift| self.emitter.apply(Function::Op(Op::Add), &[position, shift], DType::I64))
            }
            Operation::Apply(function) => {
                let operands = node.operands.iter().map(|&operand| self.broadcast(operand, map));
                let operands = operands.collect::<Result<SmallVec<[Value; 3]>, _>>()?;
                let value = self.emitter.apply(*function, &operands, node.dtype);
                match needs_rounding(*function, node.dtype) {
                    true => self.emitter.apply(Function::Cast(node.dtype), &[value], node.dtype),
                    false => value,
                }
            }
            Operation::View(view) => {
                let indices = view.sources().iter().map(|source| {
                    let mut index = Affine { offset: source.start as isize, ..Affine::default() };
                    if let Some(axis) = source.axis {
                        index.add(&map[axis], source.step);
                        index.gathered = map[axis].gathered.map(|(value, step)| (value, step * source.step));
                    }
                    index
                });
                self.value(node.operands[0], &indices.collect())?
            }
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
                for axis in along {
                    indices.push(match axis {
                        Some(axis) => map[*axis].clone(),
                        None => {
                            let position = self.broadcast(*positions.next().expect("one for each such axis"), map)?;
                            Affine { gathered: Some((position, 1)), ..Affine::default() }
                        }
                    });
                }
                self.value(node.operands[0], &indices)?
            }
            Operation::Checked { .. } => self.value(node.operands[0], map)?,
            Operation::Concat(axis) => self.concat(id, *axis, map)?,
            Operation::Update(_) | Operation::Scatter | Operation::Scan(..) | Operation::Matmul { .. } => {
                unreachable!("always stored")
            }
            Operation::Call { .. } => unreachable!("always inlined"),
        })
    }

    /// The value of the one operand that the loops reach. Only outer loops can be cut, as reduced ones keep their order.
    fn concat(&mut self, id: NodeId, axis: usize, map: &Map) -> Result<Value, Obstacle> {
        if !map[axis].is_known() {
            return Err(Obstacle::Store(id));
        }
        let (nodes, nest) = (self.storage.nodes, &self.emitter.nest);
        let extents: Shape = nodes[id].operands.iter().map(|&operand| nodes[operand].shape[axis]).collect();
        match region::locate(nest, &map[axis], &extents) {
            Located::Within { operand, start } => {
                let mut map = map.clone();
                map[axis].offset -= start;
                self.value(nodes[id].operands[operand], &map)
            }
            Located::Across { axis, at } if nest.axes[axis].level == 0 => Err(Obstacle::Cut { axis, at, concat: id }),
            Located::Across { .. } => Err(Obstacle::Store(id)),
        }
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

    fn reduce(
        &mut self,
        id: NodeId,
        map: &Map,
        reducer: &Reducer,
        axes: AxisSet,
        part: usize,
    ) -> Result<Value, Obstacle> {
        let node = &self.storage.nodes[id];
        let source = &self.storage.nodes[node.operands[0]];
        let extents = axes.select(&source.shape);
        let level = if shape::size(&extents) > 1 { Some(self.admit(id, map, &extents)?) } else { None };
        let (inner, position) = match level {
            Some(level) => (self.spread(level + 1, &extents, id)?, self.emitter.nest.counter(level + 1)),
            None => (vec![Affine::default(); extents.len()], Affine::default()),
        };
        let map = weave(axes, source.shape.len(), map.clone(), inner);
        let mut state = SmallVec::<[Value; 3]>::new();
        for &operand in &node.operands {
            state.push(self.value(operand, &map).map_err(|obstacle| match obstacle {
                Obstacle::TooDeep if level == Some(1) => Obstacle::Store(id),
                // One temporary then serves for all the rolls of a stencil.
                Obstacle::Store(culprit) if self.is_concat_like(culprit, operand) => Obstacle::Store(operand),
                other => other,
            })?);
        }
        match reducer {
            Reducer::ArgMin | Reducer::ArgMax => state.push(self.emitter.index(position)),
            Reducer::Moments => {
                state.extend(
                    [Scalar::new(0).cast(source.dtype), Scalar::new(1i64)].map(|start| self.emitter.constant(start)),
                );
            }
            Reducer::Fold(_) | Reducer::Custom(_) => {}
        }
        let Some(level) = level else { return Ok(state[part]) };
        let reduction = self.emitter.push(Action::Reduce(reducer.clone(), state), source.dtype, level);
        self.reductions.push((reduction, id));
        Ok(if part == 0 { reduction } else { self.emitter.push(Action::Part(reduction, part), node.dtype, level) })
    }

    /// Whether `culprit` is a `Concat`, and `formula` an elementwise node of the same shape that may be stored instead.
    fn is_concat_like(&self, culprit: NodeId, formula: NodeId) -> bool {
        let [culprit, formula] = [culprit, formula].map(|id| &self.storage.nodes[id]);
        matches!((&culprit.operation, &formula.operation), (Operation::Concat(_), Operation::Apply(_)))
            && culprit.shape == formula.shape
    }

    /// The level at which a reduction over `extents` can run, once for each of its results, making the next level's
    /// loops if they do not exist. That needs the loops outside it to be just those that `map` uses.
    fn admit(&mut self, id: NodeId, map: &Map, extents: &Shape) -> Result<usize, Obstacle> {
        if map.iter().any(|index| index.gathered.is_some()) {
            return Err(Obstacle::Store(id));
        }
        let (level, count) = (self.level_of(map), shape::size(extents));
        let nest = &mut self.emitter.nest;
        let used = |axis: usize| map.iter().any(|index| index.uses(axis));
        let unused: Vec<usize> =
            (0..nest.axes.len()).filter(|&axis| nest.axes[axis].level <= level && !used(axis)).collect();
        if !unused.is_empty() {
            let along = |index: &Affine| unused.iter().any(|&axis| index.uses(axis));
            let inner: AxisSet = (0..self.root.len()).filter(|&axis| along(&self.root[axis])).collect();
            let repeats: usize = unused.iter().map(|&axis| nest.axes[axis].extent).product();
            let rows = level == 0 && repeats == count && count <= MAX_ROW;
            return Err(if rows { Obstacle::Rows { inner, reduction: id } } else { Obstacle::Store(id) });
        }
        if level + 1 == MAX_LEVELS {
            return Err(Obstacle::TooDeep);
        }
        if !nest.has_level(level + 1) {
            nest.push_level(level + 1, extents);
        }
        let busy = nest.iterations(0..=0) >= MANY_ROWS || nest.iterations(0..=2) <= SMALL;
        let nestable = busy && count <= MAX_NESTED && nest.iterations(1..=1) <= MAX_ROW;
        let fits = nest.iterations(level + 1..=level + 1) == count && (level == 0 || nestable);
        if fits { Ok(level) } else { Err(Obstacle::Store(id)) }
    }

    /// Simplifies the kernel, and adds it to `lowered` as a piece.
    fn finish(self, lowered: &mut Lowered) -> Result<(), Obstacle> {
        let instructions = &self.emitter.instructions.items;
        let mut awaited = vec![false; instructions.len()];
        self.emitter.stores.iter().for_each(|store| awaited[store.value] |= store.level > 0);
        for (value, instruction) in instructions.iter().enumerate().rev() {
            let inside = awaited[value] || instruction.level > 0 || matches!(instruction.action, Action::Reduce(..));
            instruction.action.operands().iter().for_each(|&operand| awaited[operand] |= inside);
        }
        let culprit = self.reductions.iter().find(|&&(value, _)| awaited[value]).or(self.reductions.first());
        let culprit = culprit.map(|&(_, node)| node);
        lowered.is_heavy |= self.weight() > MAX_WEIGHT * 3 / 4;
        let piece = simplify::finish(self.emitter);
        if !runs_well(&piece.kernel) {
            return Err(Obstacle::Idle(culprit));
        }
        lowered.pieces.push(piece);
        lowered.reads.extend(self.reads);
        lowered.reductions.extend(self.reductions.into_iter().map(|(_, node)| node));
        Ok(())
    }
}

fn runs_well(kernel: &Kernel) -> bool {
    let (rows, length) = (kernel.iterations(0), kernel.iterations(1));
    if kernel.body.is_splittable() || kernel.levels() == MAX_LEVELS {
        return true;
    }
    let strides = &kernel.accesses[simplify::widest_access(kernel)].strides;
    let fastest = (0..strides.len()).filter(|&axis| strides[axis] != 0).min_by_key(|&axis| strides[axis].abs());
    let long_columns = length > LONG_COLUMN && fastest.is_some_and(|axis| kernel.axes[axis].level == 0);
    length <= MAX_ROW && (rows * length <= SMALL || rows >= if long_columns { MANY_COLUMNS } else { MANY_ROWS })
}

/// The index whose axes in `set` come from `inside`, and the others from `outside`.
fn weave(set: AxisSet, rank: usize, outside: Map, inside: Map) -> Map {
    let (mut outside, mut inside) = (outside.into_iter(), inside.into_iter());
    (0..rank).filter_map(|axis| if set.contains(axis) { inside.next() } else { outside.next() }).collect()
}
