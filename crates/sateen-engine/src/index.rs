//! NumPy's indexing, in which arrays of integers and masks may stand among the slices.

#[allow(unsafe_code)]
mod listed;

use sateen_math::{DType, Op};
use sateen_plan::{Index, Result, Shape, ensure, error, shape};
use smallvec::SmallVec;

use crate::term::{Selection, name_of};
use crate::{Along, Array, Assignment, Combine, IndexMode, Term, Views, evaluate};

/// One entry of an index.
#[derive(Clone, Debug)]
pub enum Key {
    /// A position, a slice, a new axis or an ellipsis.
    Basic(Index),
    /// Integer positions on one axis, or a `bool` mask over as many axes as it has.
    Array(Term),
}

impl Key {
    /// The number of the source's axes that it indexes, an ellipsis aside.
    fn axes(&self) -> usize {
        match self {
            Key::Basic(Index::NewAxis | Index::Ellipsis) => 0,
            Key::Array(mask) if mask.dtype() == DType::Bool => mask.rank(),
            _ => 1,
        }
    }
}

/// An index as a view, in which the arrays then pick.
struct Split<'k> {
    view: SmallVec<[Index; 4]>,
    /// Each array, with the first axis of the view that it indexes.
    arrays: SmallVec<[(usize, &'k Term); 2]>,
    /// Where the axes of the broadcast arrays go in the result: in their place, or first if a slice parts them.
    position: usize,
}

impl<'k> Split<'k> {
    fn new(shape: &[usize], keys: &'k [Key]) -> Result<Split<'k>> {
        let used: usize = keys.iter().map(Key::axes).sum();
        ensure!(used <= shape.len(), Index, "index: {used} indices are too many for shape {shape:?}");
        let (mut view, mut arrays, mut source, mut axis) = (SmallVec::new(), SmallVec::<[_; 2]>::new(), 0, 0);
        for key in keys {
            let (taken, made) = match key {
                Key::Basic(Index::Ellipsis) => (shape.len() - used, shape.len() - used),
                Key::Basic(Index::At(_)) => (1, 0),
                _ => (key.axes(), key.axes().max(1)),
            };
            match key {
                Key::Basic(index) => view.push(*index),
                Key::Array(array) => {
                    let covered = shape.get(source..source + taken).unwrap_or_default();
                    let (fits, mask) = (array.dtype() != DType::Bool || array.shape() == covered, array.shape());
                    ensure!(
                        fits,
                        Index,
                        "index: a mask of shape {mask:?} does not match the axes {covered:?} of {shape:?}"
                    );
                    view.extend(std::iter::repeat_n(if taken == 0 { Index::NewAxis } else { Index::ALL }, made));
                    arrays.push((axis, array));
                }
            }
            (source, axis) = (source + taken, axis + made);
        }
        let picks = |key: &Key| matches!(key, Key::Array(_) | Key::Basic(Index::At(_)));
        let together = keys.chunk_by(|a, b| picks(a) == picks(b)).filter(|run| picks(&run[0])).count() == 1;
        let position = arrays.first().filter(|_| together).map_or(0, |&(axis, _)| axis);
        Ok(Split { view, arrays, position })
    }

    /// What the arrays pick from the view, which has this shape and lies where `source` does.
    fn pick(&self, source: &Term, view: &[usize], mode: IndexMode) -> Result<Selection> {
        let mut positions = vec![None; view.len()];
        for &(axis, array) in &self.arrays {
            if array.dtype() != DType::Bool {
                positions[axis] = Some(array.clone());
                continue;
            }
            let mut mask = if array.rank() == 0 { array.flatten() } else { array.clone() };
            // A mask that is a plain `true` has no device of its own.
            if let (None, Some(device)) = (mask.device(), source.device()) {
                mask = mask.binary(Op::BitwiseAnd, &Term::full(&[], true.into(), &device)?)?;
            }
            let found = mask.flat_nonzero("index")?.unravelled(mask.shape())?;
            positions[axis..].iter_mut().zip(found).for_each(|(place, found)| *place = Some(found));
        }
        let is_masked = self.arrays.iter().all(|(_, array)| array.dtype() == DType::Bool);
        let picked = positions.iter().flatten().try_fold(Shape::new(), |common, next| {
            let misfit =
                |_| error!(Index, "index: arrays of shapes {common:?} and {:?} do not broadcast", next.shape());
            shape::broadcast("index", &common, next.shape()).map_err(misfit)
        })?;
        let mut shape: Shape =
            (0..view.len()).filter(|&axis| positions[axis].is_none()).map(|axis| view[axis]).collect();
        let after = shape.len() - self.position;
        shape.insert_from_slice(self.position, &picked);
        shape::check("index", &shape)?;
        let mut kept = (0..self.position).chain(self.position + picked.len()..);
        let along = |positions: Option<Term>| match positions {
            Some(term) => Along::Positions(
                term.reshaped(term.shape().iter().copied().chain(std::iter::repeat_n(1, after)).collect()),
            ),
            None => Along::Axis(kept.next().expect("the range has no end")),
        };
        let along: Vec<Along> = positions.into_iter().map(along).collect();
        Selection::new("index", view, &shape, &along, if is_masked { IndexMode::Clip } else { mode })
    }
}

impl Term {
    /// The elements that `keys` select, as in NumPy. A position outside its axis is an error.
    pub fn index(&self, keys: &[Key]) -> Result<Term> {
        let split = Split::new(self.shape(), keys)?;
        let view = self.slice(&split.view)?;
        view.selected(split.pick(self, view.shape(), IndexMode::Check)?)
    }
}

impl Array {
    /// Writes `values` to the slices at `indices` along one axis, or with no axis to the elements at those row-major
    /// positions. Among duplicate indices the last wins.
    pub fn put(&self, indices: &Term, values: &Term, axis: Option<isize>, mode: IndexMode) -> Result<()> {
        evaluate(&[Assignment::put(self, indices, values, axis, mode, Combine::Replace)?]).map(drop)
    }

    /// Writes `value`, broadcast and cast to fit, to the elements that `keys` select. The last of several values for
    /// one element wins.
    pub fn assign_at(&self, keys: &[Key], value: &Term) -> Result<()> {
        self.combine_at(keys, value, Combine::Replace, IndexMode::Check)
    }

    /// Combines `value`, broadcast to fit, with the elements that `keys` select. `mode` is for their arrays of integers.
    /// One mask, with a value that is the same wherever it holds, does not wait for the device.
    pub fn combine_at(&self, keys: &[Key], value: &Term, combine: Combine, mode: IndexMode) -> Result<()> {
        let (name, split) = (name_of(combine, "assign"), Split::new(self.shape(), keys)?);
        let view = self.slice(&split.view)?;
        let combined = || {
            let (value, combine) = self.combinable(name, value, combine)?;
            let value = value.without_leading_units(view.rank()).stretched(name, view.shape())?;
            combine.op().map_or(Ok(value.clone()), |op| view.term().binary(op, &value))
        };
        match split.arrays[..] {
            [] => return view.assign(&combined()?),
            [(axis, mask)] if mask.dtype() == DType::Bool => {
                let after = view.rank() - axis - mask.rank().max(1);
                if value.rank() <= after {
                    let shape = mask.shape().iter().copied().chain(std::iter::repeat_n(1, after));
                    return view.assign(&mask.reshaped(shape.collect()).select(&combined()?, &view.term())?);
                }
            }
            _ => {}
        }
        let selection = split.pick(&view.term(), view.shape(), mode)?;
        evaluate(&[Assignment::scatter(name, &view, selection, value, combine)?]).map(drop)
    }
}
