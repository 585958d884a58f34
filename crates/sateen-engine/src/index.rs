//! NumPy's indexing, in which arrays of integers and masks may stand among the slices.

use sateen_math::DType;
use sateen_plan::{Index, Result, Shape, ensure, error, shape};

use crate::{Along, Array, Assignment, IndexMode, Term, Views, evaluate};

/// One entry of an index.
#[derive(Clone, Debug)]
pub enum Key {
    /// A position, a slice, a new axis or an ellipsis.
    Basic(Index),
    /// Integer positions on one axis, or a `bool` mask over as many axes as it has, which is read on the host.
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
    view: Vec<Index>,
    /// Each array, with the first axis of the view that it indexes.
    arrays: Vec<(usize, &'k Term)>,
    /// Where the axes of the broadcast arrays go in the result: in their place, or first if a slice parts them.
    position: usize,
}

impl<'k> Split<'k> {
    fn new(shape: &[usize], keys: &'k [Key]) -> Result<Split<'k>> {
        let used: usize = keys.iter().map(Key::axes).sum();
        ensure!(used <= shape.len(), Index, "index: {used} indices are too many for shape {shape:?}");
        let (mut view, mut arrays, mut source, mut axis) = (Vec::new(), Vec::new(), 0, 0);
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

    fn pick(&self, source: &Term) -> Result<Term> {
        let view = source.slice(&self.view)?;
        let (mut positions, mut mode) = (vec![None; view.rank()], IndexMode::Clip);
        for &(axis, array) in &self.arrays {
            if array.dtype() != DType::Bool {
                (positions[axis], mode) = (Some(array.clone()), IndexMode::Check);
                continue;
            }
            let mask = if array.rank() == 0 { array.flatten() } else { array.clone() };
            for (offset, found) in mask.stored()?.nonzero()?.into_iter().enumerate() {
                // A mask that is a plain `true` has no device of its own.
                let device = source.device().filter(|_| mask.device().is_none());
                positions[axis + offset] = Some(device.map_or(Ok(found.clone()), |to| found.moved_to(&to))?.into());
            }
        }
        let picked = positions.iter().flatten().try_fold(Shape::new(), |common, next| {
            let misfit =
                |_| error!(Index, "index: arrays of shapes {common:?} and {:?} do not broadcast", next.shape());
            shape::broadcast("index", &common, next.shape()).map_err(misfit)
        })?;
        let mut shape: Shape =
            (0..view.rank()).filter(|&axis| positions[axis].is_none()).map(|axis| view.shape()[axis]).collect();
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
        view.gather("index", &shape, &positions.into_iter().map(along).collect::<Vec<_>>(), mode)
    }
}

impl Term {
    /// The elements that `keys` select, as in NumPy. A position outside its axis is an error.
    pub fn index(&self, keys: &[Key]) -> Result<Term> {
        Split::new(self.shape(), keys)?.pick(self)
    }

    /// Repeats each slice along an axis by its own count. The counts are read on the host.
    pub fn repeat_each(&self, counts: &Array, axis: isize) -> Result<Term> {
        let extent = self.shape()[shape::axis("repeat", axis, self.rank())?];
        ensure!(counts.dtype().is_integer(), DType, "repeat: the counts must be integers, not {}", counts.dtype());
        let counts = counts.term().stretched("repeat", &[extent])?.stored()?.to_vec::<i64>()?;
        ensure!(counts.iter().all(|&count| count >= 0), Value, "repeat: a count is negative");
        let total = counts.iter().fold(0usize, |total, &count| total.saturating_add(count as usize));
        let positions = Array::from_fill(&[total], DType::I64, |bytes| {
            let sources =
                counts.iter().zip(0i64..).flat_map(|(&count, source)| std::iter::repeat_n(source, count as usize));
            bytes.as_chunks_mut().0.iter_mut().zip(sources).for_each(|(place, source)| *place = source.to_le_bytes());
            Ok(())
        })?;
        self.take(&positions.moved_to(&self.device().unwrap_or_default())?.term(), axis, IndexMode::Clip)
    }
}

impl Array {
    /// Writes `values` to the slices at `indices` along one axis, or with no axis to the elements at those row-major
    /// positions. Among duplicate indices the last wins.
    pub fn put(&self, indices: &Term, values: &Term, axis: Option<isize>, mode: IndexMode) -> Result<()> {
        let select = |all: &Term| match axis {
            Some(axis) => all.take(indices, axis, mode),
            None => all.flatten().take(indices, 0, mode),
        };
        evaluate(&[Assignment::scatter(self, values, select)?]).map(drop)
    }

    /// Writes `value`, broadcast and cast to fit, to the elements that `keys` select. The last of several values for
    /// one element wins. One mask with a value that is the same wherever it holds is not read on the host.
    pub fn assign_at(&self, keys: &[Key], value: &Term) -> Result<()> {
        let split = Split::new(self.shape(), keys)?;
        if let [(axis, mask)] = split.arrays[..]
            && mask.dtype() == DType::Bool
        {
            let view = self.slice(&split.view)?;
            let after = view.rank() - axis - mask.rank().max(1);
            if value.rank() <= after {
                let value = value.cast(self.dtype)?.stretched("assign", view.shape())?;
                let mask = mask.reshaped(mask.shape().iter().copied().chain(std::iter::repeat_n(1, after)).collect());
                return view.assign(&mask.select(&value, &view.term())?);
            }
        }
        evaluate(&[Assignment::scatter(self, value, |all| split.pick(all))?]).map(drop)
    }
}
