//! Gives each reduction its loops, and judges whether the finished kernel keeps a device busy.

use sateen_math::reduce;

use super::values::{Lowering, MAX_WEIGHT};
use super::{FEW, Lowered, Obstacle, SMALL, weave};
use crate::Layout;
use crate::function::{NodeId, Operation};
use crate::fusion::emit::State;
use crate::fusion::nest::{Affine, Map};
use crate::fusion::simplify;
use crate::fusion::storage::MAX_JOINED;
use crate::kernel::{Action, Kernel, MAX_LEVELS, MAX_NESTED, MAX_ROW, Value};
use crate::reducer::Reducer;
use crate::shape::{self, AxisSet, Shape};

/// This many outer iterations keep a device busy if each reads a run of memory.
const MANY_ROWS: usize = 64;
/// This many keep it busy if each reads a long column.
const MANY_COLUMNS: usize = 1 << 15;
/// A column longer than this does not stay in cache from one pass to the next.
const LONG_COLUMN: usize = 256;

impl Lowering<'_> {
    /// One part of a reduction's result at `map`.
    pub(super) fn reduce(
        &mut self,
        id: NodeId,
        map: &Map,
        reducer: &Reducer,
        axes: AxisSet,
        part: usize,
    ) -> Result<Value, Obstacle> {
        let (nodes, node) = (self.storage.nodes, &self.storage.nodes[id]);
        let source = &nodes[node.operands[0]];
        let (extents, rank) = (axes.select(&source.shape), source.shape.len());
        let count = shape::size(&extents);
        if count == 1 || self.choices.unrolled.contains(&id) {
            let dense = Layout::dense(&extents);
            let mut states = Vec::new();
            for offset in 0..count as isize {
                let digit = |(&extent, stride): (&usize, &isize)| Affine::constant(offset / stride % extent as isize);
                let inner = extents.iter().zip(dense.strides()).map(digit).collect();
                states.push(self.state(
                    id,
                    reducer,
                    &weave(axes, rank, map.clone(), inner),
                    Affine::constant(offset),
                )?);
            }
            let program = reducer.program(source.dtype.compute());
            let merged =
                reduce::tree(count, |number| states[number].clone(), |a, b| self.emitter.merge(&program, a, b));
            return Ok(merged.expect("a reduction has elements")[part]);
        }
        let level = self.admit(id, map, &extents)?;
        let (inner, position) = (self.spread(level + 1, &extents, id)?, self.emitter.nest.counter(level + 1));
        let state = self.state(id, reducer, &weave(axes, rank, map.clone(), inner), position);
        let state = state.map_err(|obstacle| match obstacle {
            Obstacle::TooDeep if level == 1 => Obstacle::Store(id),
            Obstacle::Reduced(_) if count <= MAX_JOINED => Obstacle::Unroll(id),
            // One temporary then serves for all the rolls of a stencil.
            Obstacle::Reduced(concat) => {
                let is_formula = node.operands.len() == 1 && matches!(source.operation, Operation::Apply(_));
                Obstacle::Store(if is_formula && nodes[concat].shape == source.shape {
                    node.operands[0]
                } else {
                    concat
                })
            }
            other => other,
        })?;
        let reduction = self.emitter.push(Action::Reduce(reducer.clone(), state), source.dtype, level);
        self.reductions.push((reduction, id));
        Ok(if part == 0 { reduction } else { self.emitter.push(Action::Part(reduction, part), node.dtype, level) })
    }

    /// The state of the one element at `map`, whose number among those that are reduced with it is `position`.
    fn state(&mut self, id: NodeId, reducer: &Reducer, map: &Map, position: Affine) -> Result<State, Obstacle> {
        let operands = &self.storage.nodes[id].operands;
        let values = operands.iter().map(|&operand| self.value(operand, map)).collect::<Result<_, _>>()?;
        Ok(self.emitter.state(reducer, values, position))
    }

    /// The level at which a reduction over `extents` can run, once for each of its results, making the next level's
    /// loops if they do not exist. That needs the loops outside it to be just those that `map` uses.
    fn admit(&mut self, id: NodeId, map: &Map, extents: &Shape) -> Result<usize, Obstacle> {
        if map.iter().any(|index| index.gathered.is_some()) {
            return Err(Obstacle::Store(id));
        }
        let (level, count) = (self.level_of(map), shape::size(extents));
        let writes_out = level == 1 && count <= FEW && self.storage.nodes[id].size() > SMALL;
        let nest = &mut self.emitter.nest;
        let used = |axis: usize| map.iter().any(|index| index.uses(axis));
        let unused: Vec<usize> =
            (0..nest.axes.len()).filter(|&axis| nest.axes[axis].level <= level && !used(axis)).collect();
        if !unused.is_empty() {
            let along = |index: &Affine| unused.iter().any(|&axis| index.uses(axis));
            let inner: AxisSet = (0..self.root.len()).filter(|&axis| along(&self.root[axis])).collect();
            let repeats: usize = unused.iter().map(|&axis| nest.axes[axis].extent).product();
            let rows = level == 0 && repeats == count && count <= MAX_ROW;
            let is_only = |index: &Affine| (0..nest.axes.len()).all(|axis| index.uses(axis) == unused.contains(&axis));
            return Err(match self.root.iter().position(is_only) {
                _ if rows => Obstacle::Rows { inner, reduction: id },
                Some(axis) if writes_out && repeats <= FEW => Obstacle::Components { axis, reduction: id },
                _ => Obstacle::Store(id),
            });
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
        match fits {
            true => Ok(level),
            false if writes_out => Err(Obstacle::Unroll(id)),
            false => Err(Obstacle::Store(id)),
        }
    }

    /// Simplifies the kernel, and adds it to `lowered` as a piece.
    pub(super) fn finish(self, lowered: &mut Lowered) -> Result<(), Obstacle> {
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
