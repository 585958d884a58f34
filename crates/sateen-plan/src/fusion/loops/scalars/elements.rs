//! Emits single elements of a step's nodes, for one lane.
//!
//! An index is an [`Affine`] function of the lanes' axes and then of the step. Along any other axis it is a constant,
//! unless a gather has made it a value.

use rustc_hash::FxHashMap;
use sateen_math::{DType, Op, Pointwise, Scalar, reduce};
use smallvec::{SmallVec, smallvec};

use super::Argument;
use crate::function::{Function, Loop, Node, NodeId, Operation, Part, needs_rounding};
use crate::fusion::emit::{Emitter, Numbered, State};
use crate::fusion::loops::Limits;
use crate::fusion::lower::weave;
use crate::fusion::nest::{Affine, Map, Nest};
use crate::fusion::region::{self, Located};
use crate::fusion::storage::Place;
use crate::kernel::{Action, Axis, Value};
use crate::loops::Carried;
use crate::plan::Offset;
use crate::reducer::Reducer;
use crate::shape::{self, AxisSet, Shape};
use crate::{Layout, View};

/// The deepest recursion. An element that lies deeper is emitted first, on its own.
const MAX_DEPTH: usize = 64;
/// The most elements of nodes that are looked at for each instruction that is allowed.
const VISITS: usize = 8;
/// The longest axis along which a gather from values in registers becomes a row of selections.
const MAX_SELECTED: usize = 32;

/// Why an element was not emitted.
pub enum Obstacle {
    /// It depends on another lane, or its operation has no form in scalars.
    Unfit,
    TooLarge,
    /// This element must be emitted first.
    Deep(NodeId, Map),
}

pub type Emitted = Result<Value, Obstacle>;

pub struct Writer<'a> {
    /// Its two loops are all the lanes together, and the steps.
    pub emitter: Emitter,
    /// A loop for each axis of the lanes, and then the steps.
    nest: Nest,
    lanes: &'a [usize],
    pub repeat: &'a Loop,
    pub body: &'a Function,
    pub arguments: &'a [Argument],
    pub(in crate::fusion::loops) limits: &'a Limits,
    /// How many more elements the matrices of `Product` instructions may have.
    pub spare_weights: usize,
    known: FxHashMap<(NodeId, Map), Value>,
    /// The parameter and the index of each carried scalar.
    carried: Numbered<(usize, Map)>,
    depth: usize,
}

pub fn constant_of(index: &Affine) -> Option<isize> {
    (index.is_known() && index.coefficients.is_empty()).then_some(index.offset)
}

/// Every index within `extents`, in row-major order.
fn indices(extents: &[usize]) -> impl Iterator<Item = Map> + use<> {
    let dense = Layout::dense(extents);
    (0..dense.size() as isize).map(move |position| {
        let digit = |(&extent, stride): (&usize, &isize)| Affine::constant(position / stride % extent as isize);
        dense.shape().iter().zip(dense.strides()).map(digit).collect()
    })
}

impl<'a> Writer<'a> {
    pub(in crate::fusion::loops) fn new(
        repeat: &'a Loop,
        body: &'a Function,
        arguments: &'a [Argument],
        lanes: &'a [usize],
        limits: &'a Limits,
    ) -> Writer<'a> {
        let (mut nest, steps) = (Nest::default(), Axis { extent: repeat.count, level: 1 });
        nest.push_level(0, lanes);
        nest.axes.push(steps);
        let flat = Nest { axes: vec![Axis { extent: shape::size(lanes), level: 0 }, steps] };
        let (emitter, (known, carried)) = (Emitter { nest: flat, ..Emitter::default() }, Default::default());
        Writer {
            emitter,
            nest,
            lanes,
            repeat,
            body,
            arguments,
            limits,
            spare_weights: limits.weights,
            known,
            carried,
            depth: 0,
        }
    }

    /// Emits the stores to the results' homes, and all that they need. Gives the carried scalars, unless that fails.
    pub fn write(&mut self, homes: &[Option<Place>]) -> Option<Vec<Carried>> {
        let (nodes, results) = (self.body.nodes(), self.body.results());
        let share = |&id: &NodeId| {
            let shape = &nodes[id].shape;
            shape::size(&self.lane_axes(shape).complement(shape.len()).select(shape))
        };
        let elements = |ids: &[NodeId]| ids.iter().map(share).fold(0, usize::saturating_add);
        if elements(&results[..self.repeat.carried]) > self.limits.carried
            || elements(results) > self.limits.instructions
        {
            return None;
        }
        for (result, home) in homes.iter().enumerate().filter_map(|(result, home)| Some((result, home.as_ref()?))) {
            let shape = &nodes[results[result]].shape;
            let (lanes, rank) = (self.lane_axes(shape), shape.len());
            let others = lanes.complement(rank).select(shape);
            for map in indices(&others) {
                let mut map = weave(lanes, rank, map, self.lane_indices());
                let value = match result < self.repeat.carried {
                    true => self.carried_scalar(result, &map).ok()?,
                    false => self.root(results[result], &map).inspect(|_| map.insert(0, self.row()))?,
                };
                let (place, position) = self.locate(home, &map);
                self.emitter.store(&place, &[position], value);
            }
        }
        let mut carried = Vec::new();
        while let Some((number, map)) = self.carried.items.get(carried.len()).cloned() {
            carried.push(Carried { first: self.argument(number, &map), next: self.root(results[number], &map)? });
        }
        Some(carried)
    }

    /// The axes of `shape` that are the lanes: its leading ones, or else its trailing ones, or else none.
    fn lane_axes(&self, shape: &[usize]) -> AxisSet {
        let axes: Shape = (0..shape.len()).filter(|&axis| shape[axis] > 1).collect();
        let Some(spare) = axes.len().checked_sub(self.lanes.len()) else { return AxisSet::default() };
        let are_lanes = |axes: &&[usize]| axes.iter().map(|&axis| &shape[axis]).eq(self.lanes);
        [&axes[..self.lanes.len()], &axes[spare..]].into_iter().find(are_lanes).into_iter().flatten().copied().collect()
    }

    fn lane_indices(&self) -> Map {
        (0..self.lanes.len()).map(|axis| Affine::term(axis, 1)).collect()
    }

    /// The number of the step's row.
    fn row(&self) -> Affine {
        match self.repeat.reverse {
            true => Affine { offset: self.repeat.count as isize - 1, ..Affine::term(self.lanes.len(), -1) },
            false => Affine::term(self.lanes.len(), 1),
        }
    }

    fn integers(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.emitter.apply(Pointwise::Op(op), &[a, b], DType::I64)
    }

    /// `Σ strides[axis] × map[axis]` in the emitter's loops. Where the lanes' axes do not merge, each lane computes its
    /// share as a value.
    fn position(&mut self, map: &[Affine], strides: &[isize]) -> Affine {
        let (mut position, mut shift) = (Affine::flatten(map, strides), self.emitter.shift(map, strides));
        let (lanes, rank, mut steps) = (self.lanes, self.lanes.len(), std::mem::take(&mut position.coefficients));
        steps.resize(rank + 1, 0);
        let mut ends = Affine::gathered_ends(map, strides);
        let merges = (1..rank).all(|axis| steps[axis - 1] == steps[axis] * lanes[axis] as isize);
        for axis in (0..rank).filter(|&axis| !merges && steps[axis] != 0) {
            let mut term = self.emitter.index(Affine::term(0, 1));
            let inner = shape::size(&lanes[axis + 1..]) as isize;
            for (op, by) in
                [(Op::FloorDivide, inner), (Op::Remainder, lanes[axis] as isize), (Op::Multiply, steps[axis])]
            {
                let by = self.emitter.index(Affine::constant(by));
                term = self.integers(op, term, by);
            }
            shift = Some(shift.map_or(term, |sum| self.integers(Op::Add, sum, term)));
            ends[usize::from(steps[axis] > 0)] += steps[axis] * (lanes[axis] as isize - 1);
        }
        position.coefficients = smallvec![if merges && rank > 0 { steps[rank - 1] } else { 0 }, steps[rank]];
        position.gathered = shift.map(|shift| (shift, 1, ends));
        position.trim();
        position
    }

    /// That position as an `i64` value.
    fn position_value(&mut self, map: &[Affine], strides: &[isize]) -> Value {
        let mut position = self.position(map, strides);
        let shift = position.gathered.take();
        let known = self.emitter.index(position);
        shift.map_or(known, |(shift, ..)| self.integers(Op::Add, known, shift))
    }

    /// The memory of `place` as one axis with a stride of 1, and the index on that axis of the element at `map`.
    fn locate(&mut self, place: &Place, map: &[Affine]) -> (Place, Affine) {
        (Place { layout: Layout::dense(&[2]), ..place.clone() }, self.position(map, place.layout.strides()))
    }

    /// An element of the operand with this number.
    fn argument(&mut self, number: usize, map: &[Affine]) -> Value {
        let (parameter, Loop { carried, sliced, count, .. }) = (&self.body.parameters()[number], self.repeat);
        let is_sliced = (*carried..carried + sliced).contains(&number);
        let map = Vec::from_iter(is_sliced.then(|| self.row()).into_iter().chain(map.iter().cloned()));
        match &self.arguments[number] {
            Argument::Memory(place) => {
                let (place, position) = self.locate(place, &map);
                self.emitter.load(&place, &[position])
            }
            Argument::Number(slot) => self.emitter.scalar(*slot, parameter.dtype),
            Argument::Constant(value) => self.emitter.constant(*value),
            Argument::Iota => {
                let shape = Shape::from_iter(is_sliced.then_some(count).into_iter().chain(&parameter.shape).copied());
                self.position_value(&map, Layout::dense(&shape).strides())
            }
        }
    }

    /// The present value of an element of a carried parameter, which must be this lane's own, or else no lane's.
    fn carried_scalar(&mut self, number: usize, map: &Map) -> Emitted {
        let parameter = &self.body.parameters()[number];
        let (lanes, mut own) = (self.lane_axes(&parameter.shape), self.lane_indices().into_iter());
        let fits = |(axis, index): (usize, &Affine)| match lanes.contains(axis) {
            true => own.next().as_ref() == Some(index),
            false => constant_of(index).is_some(),
        };
        if !map.iter().enumerate().all(fits) {
            return Err(Obstacle::Unfit);
        }
        let scalar = self.carried.number((number, map.clone()));
        Ok(self.emitter.push(Action::Scalar(scalar), parameter.dtype, 1))
    }

    /// As [`Writer::value`], however deep the node is.
    fn root(&mut self, id: NodeId, map: &Map) -> Option<Value> {
        let mut waiting = vec![(id, map.clone())];
        loop {
            let (id, map) = waiting.last()?.clone();
            match self.value(id, &map) {
                Ok(value) if waiting.len() == 1 => return Some(value),
                Ok(_) => drop(waiting.pop()),
                Err(Obstacle::Deep(id, map)) => waiting.push((id, map)),
                Err(Obstacle::Unfit | Obstacle::TooLarge) => return None,
            }
        }
    }

    pub fn value(&mut self, id: NodeId, map: &Map) -> Emitted {
        let key = (id, map.clone());
        if let Some(&value) = self.known.get(&key) {
            return Ok(value);
        }
        let most = self.limits.instructions;
        if self.emitter.instructions.items.len() > most || self.known.len() > VISITS * most {
            return Err(Obstacle::TooLarge);
        }
        if self.depth == MAX_DEPTH {
            return Err(Obstacle::Deep(id, key.1));
        }
        self.depth += 1;
        let value = match self.compute(id, map) {
            Err(Obstacle::Unfit) => self.select(id, map),
            other => other,
        };
        self.depth -= 1;
        value.inspect(|&value| _ = self.known.insert(key, value))
    }

    /// The element at an index that is a value, chosen among all those along its axis.
    fn select(&mut self, id: NodeId, map: &Map) -> Emitted {
        let Node { shape, dtype, .. } = &self.body.nodes()[id];
        let is_short = |&axis: &usize| map[axis].gathered.is_some() && shape[axis] <= MAX_SELECTED;
        let axis = (0..map.len()).find(is_short).ok_or(Obstacle::Unfit)?;
        let (index, mut map, mut chosen) = (self.position_value(&map[axis..=axis], &[1]), map.clone(), None);
        for position in 0..shape[axis] as isize {
            map[axis] = Affine::constant(position);
            let (value, position) = (self.value(id, &map)?, self.emitter.constant(Scalar::new(position as i64)));
            chosen = Some(chosen.map_or(value, |earlier| {
                let is_here = self.emitter.apply(Pointwise::Op(Op::Equal), &[index, position], DType::Bool);
                self.emitter.apply(Pointwise::Select, &[is_here, value, earlier], *dtype)
            }));
        }
        chosen.ok_or(Obstacle::Unfit)
    }

    /// The element of an operand that broadcasts to the shape that `map` indexes.
    fn operand(&mut self, id: NodeId, map: &Map) -> Emitted {
        self.value(id, &Affine::broadcast(map, &self.body.nodes()[id].shape))
    }

    fn compute(&mut self, id: NodeId, map: &Map) -> Emitted {
        let (nodes, node) = (self.body.nodes(), &self.body.nodes()[id]);
        let source = node.operands.first().copied().unwrap_or(id);
        match &node.operation {
            &Operation::Parameter(number) if number < self.repeat.carried => self.carried_scalar(number, map),
            &Operation::Parameter(number) => Ok(self.argument(number, map)),
            Operation::Constant(value) => Ok(self.emitter.constant(*value)),
            Operation::Size(size) => Ok(self.emitter.index(Affine::constant(*size))),
            Operation::Iota => Ok(self.position_value(map, Layout::dense(&node.shape).strides())),
            &Operation::Apply(function) => {
                let operands = node.operands.iter().map(|&operand| self.operand(operand, map));
                let operands = operands.collect::<Result<SmallVec<[Value; 3]>, _>>()?;
                let value = self.emitter.apply(function, &operands, node.dtype);
                Ok(if needs_rounding(function, node.dtype) { self.rounded(value, node.dtype) } else { value })
            }
            Operation::Identity(_) => self.value(source, map),
            Operation::View(view) => self.value(source, &Affine::through(view, map)),
            &Operation::Slice { axis, unit } => {
                let Operation::Parameter(start) = nodes[node.operands[1]].operation else {
                    return Err(Obstacle::Unfit);
                };
                let Argument::Number(scalar) = self.arguments[start] else { return Err(Obstacle::Unfit) };
                let mut map = map.clone();
                map[axis].offsets.push(Offset { scalar, factor: unit as isize });
                self.value(source, &map)
            }
            Operation::Reshape => self.window(source, &Layout::dense(&node.shape), 0, map),
            Operation::Window(layout, offset) => self.window(source, layout, *offset, map),
            Operation::Gather(along) => {
                let mut positions = node.operands[1..].iter();
                let index = |(axis, &extent): (&Option<usize>, _)| match *axis {
                    Some(axis) => Ok(map[axis].clone()),
                    None => {
                        let position = self.operand(*positions.next().expect("one for each such axis"), map)?;
                        Ok(Affine::gather(position, extent))
                    }
                };
                let map = along.iter().zip(&nodes[source].shape).map(index).collect::<Result<_, _>>()?;
                self.value(source, &map)
            }
            &Operation::Concat(axis) if map[axis].is_known() => {
                let extents: Shape = node.operands.iter().map(|&operand| nodes[operand].shape[axis]).collect();
                let Located::Within { operand, start } = region::locate(&self.nest, &map[axis], &extents) else {
                    return Err(Obstacle::Unfit);
                };
                let mut map = map.clone();
                map[axis].offset -= start;
                self.value(node.operands[operand], &map)
            }
            Operation::Update(parts) => self.updated(node, parts, map),
            Operation::Reduce { reducer, axes, part } => {
                let (shape, at) =
                    (&nodes[source].shape, |inner| weave(*axes, nodes[source].shape.len(), map.clone(), inner));
                Ok(self.reduce(reducer, &node.operands, &axes.select(shape), at)?[*part])
            }
            &Operation::Cumulative(op, axis) => {
                let length = constant_of(&map[axis]).ok_or(Obstacle::Unfit)? as usize + 1;
                let at = |inner: Map| [&map[..axis], &inner, &map[axis + 1..]].concat();
                Ok(self.reduce(&Reducer::Fold(op), &[source], &[length], at)?[0])
            }
            Operation::Matmul { .. } => self.product(id, map),
            _ => Err(Obstacle::Unfit),
        }
    }

    pub fn rounded(&mut self, value: Value, dtype: DType) -> Value {
        self.emitter.apply(Pointwise::Cast(dtype), &[value], dtype)
    }

    /// The element at `map` of what `layout` picks from `offset` on, among the elements of `source` in row-major order.
    fn window(&mut self, source: NodeId, layout: &Layout, offset: isize, map: &Map) -> Emitted {
        if !map.iter().all(Affine::is_known) {
            return Err(Obstacle::Unfit);
        }
        let mut flat = Affine::flatten(map, layout.strides());
        flat.offset += offset;
        let map = self.nest.unflatten(&flat, &self.body.nodes()[source].shape).map_err(|_| Obstacle::Unfit)?;
        self.value(source, &map)
    }

    /// The element of the part that holds `map`, or else the old one. Each part must take in all the lanes or none.
    fn updated(&mut self, node: &Node, parts: &[Part], map: &Map) -> Emitted {
        'parts: for (Part { layout, unit }, operands) in parts.iter().zip(node.operands[1..].chunks(2)) {
            let Operation::Size(start) = self.body.nodes()[operands[1]].operation else { return Err(Obstacle::Unfit) };
            let view = View::picking(&node.shape, layout, start as usize * unit).ok_or(Obstacle::Unfit)?;
            let mut within = vec![Affine::default(); layout.shape().len()];
            for ((source, index), &extent) in view.sources().iter().zip(map).zip(&node.shape) {
                let (step, count) = source.axis.map_or((1, 1), |axis| (source.step, layout.shape()[axis]));
                let inner = match constant_of(index).map(|index| index - source.start as isize) {
                    Some(gap) if gap % step == 0 && (0..count as isize).contains(&(gap / step)) => {
                        Affine::constant(gap / step)
                    }
                    Some(_) => continue 'parts,
                    None if step == 1 && count == extent => index.clone(),
                    None => return Err(Obstacle::Unfit),
                };
                source.axis.into_iter().for_each(|axis| within[axis] = inner.clone());
            }
            return self.value(operands[0], &within);
        }
        self.value(node.operands[0], map)
    }

    /// Merges by the tree the states of `operands` at the index that `at` gives for each one within `extents`.
    fn reduce(
        &mut self,
        reducer: &Reducer,
        operands: &[NodeId],
        extents: &[usize],
        at: impl Fn(Map) -> Map,
    ) -> Result<State, Obstacle> {
        if shape::size(extents) > self.limits.instructions {
            return Err(Obstacle::TooLarge);
        }
        let (dtype, mut states) = (self.body.nodes()[operands[0]].dtype, Vec::new());
        for (map, position) in indices(extents).map(at).zip(0..) {
            let values = operands.iter().map(|&operand| self.value(operand, &map)).collect::<Result<_, _>>()?;
            states.push(self.emitter.state(reducer, values, Affine::constant(position)));
        }
        let program = reducer.program(dtype.compute());
        reduce::tree(states.len(), |n| states[n].clone(), |a, b| self.emitter.merge(&program, a, b))
            .ok_or(Obstacle::Unfit)
    }
}
