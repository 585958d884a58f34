//! Repeats, rolls, triangles, grids and differences, each made of views, joins and elementwise work.

use sateen_math::{DType, Op, Scalar};
use sateen_plan::{Result, Shape, View, error, shape};

use super::Term;
use crate::views::Views;

impl Term {
    /// Repeats each slice along an axis `count` times.
    pub fn repeat(&self, count: usize, axis: isize) -> Result<Term> {
        let axis = shape::axis("repeat", axis, self.rank())?;
        self.repeated("repeat", (0..self.rank()).map(|each| [1, if each == axis { count } else { 1 }]))
    }

    /// Repeats the whole term along each axis. The shorter of its shape and `counts` is padded with leading ones.
    pub fn tile(&self, counts: &[usize]) -> Result<Term> {
        let rank = self.rank().max(counts.len());
        let padded =
            |list: &[usize]| std::iter::repeat_n(1, rank - list.len()).chain(list.iter().copied()).collect::<Shape>();
        shape::check("tile", &padded(self.shape()))?;
        self.reshaped(padded(self.shape())).repeated("tile", padded(counts).into_iter().map(|count| [count, 1]))
    }

    /// Repeats each axis as a whole, and each position on it, by a pair of counts.
    fn repeated(&self, name: &str, counts: impl Iterator<Item = [usize; 2]>) -> Result<Term> {
        let (mut spaced, mut filled, mut shape) = (Shape::new(), Shape::new(), Shape::new());
        for (&extent, [whole, each]) in self.shape().iter().zip(counts) {
            shape.push(extent.saturating_mul(whole).saturating_mul(each));
            for (from, to) in [(1, whole), (extent, extent), (1, each)].into_iter().filter(|&(_, to)| to != 1) {
                spaced.push(from);
                filled.push(to);
            }
        }
        if shape::check(name, &shape)? == 0 {
            return self.filled(&shape, Scalar::new(false).cast(self.dtype()));
        }
        shape::check(name, &filled)?;
        Ok(self.reshaped(spaced).stretched(name, &filled)?.reshaped(shape))
    }

    /// Shifts the elements along some axes, or in row-major order. Those that leave one end enter at the other.
    pub fn roll(&self, shifts: &[isize], axes: Option<&[isize]>) -> Result<Term> {
        let Some(axes) = axes else {
            return Ok(self.flatten().roll(shifts, Some(&[0]))?.reshaped(self.shape().into()));
        };
        let unpaired = |_| error!(Value, "roll: shifts {shifts:?} do not pair with axes {axes:?}");
        let pairs = shape::broadcast("roll", &[shifts.len()], &[axes.len()]).map_err(unpaired)?[0];
        shifts.iter().cycle().zip(axes.iter().cycle()).take(pairs).try_fold(self.clone(), |term, (shift, &axis)| {
            let position = shape::axis("roll", axis, term.rank())?;
            let extent = term.shape()[position];
            let cut = extent - shift.checked_rem_euclid(extent as isize).unwrap_or(0) as usize;
            let part = |range| term.view_node(View::narrow(term.shape(), position, range));
            Term::concat(&[&part(cut..extent), &part(0..cut)], axis)
        })
    }

    fn triangle(&self, name: &str, keep: Op, offset: isize) -> Result<Term> {
        let &[.., rows, columns] = self.shape() else {
            return Err(error!(Shape, "{name}: shape {:?} has fewer than two axes", self.shape()));
        };
        let kept = Term::diagonal_offsets(rows, columns, None)?.binary(keep, &Term::scalar(offset as i64))?;
        kept.select(self, &Term::constant(false))
    }

    /// Each matrix with zeros above the diagonal that lies `offset` places above the main one.
    pub fn tril(&self, offset: isize) -> Result<Term> {
        self.triangle("tril", Op::LessEqual, offset)
    }

    /// Each matrix with zeros below that diagonal.
    pub fn triu(&self, offset: isize) -> Result<Term> {
        self.triangle("triu", Op::GreaterEqual, offset)
    }

    /// For each vector, its value at every point of the grid that they span. `cartesian` exchanges the first two axes.
    pub fn meshgrid(vectors: &[Term], cartesian: bool) -> Result<Vec<Term>> {
        let axis_of = |vector: usize| if cartesian && vectors.len() > 1 && vector < 2 { 1 - vector } else { vector };
        let shape: Shape = (0..vectors.len()).map(|axis| vectors[axis_of(axis)].size()).collect();
        shape::check("meshgrid", &shape)?;
        let grid = |(number, vector): (usize, &Term)| {
            let line = (0..shape.len()).map(|axis| if axis == axis_of(number) { shape[axis] } else { 1 });
            vector.reshaped(line.collect()).stretched("meshgrid", &shape)
        };
        vectors.iter().enumerate().map(grid).collect()
    }

    /// The differences of neighbours along an axis, taken `order` times, after joining `before` and `after`, where a
    /// 0-d term stands for one slice. For `bool`, a difference is whether the two differ.
    pub fn diff(&self, axis: isize, order: usize, before: Option<&Term>, after: Option<&Term>) -> Result<Term> {
        let position = shape::axis("diff", axis, self.rank())?;
        let pieces: Vec<&Term> = [before, Some(self), after].into_iter().flatten().collect();
        let (dtype, mut slice) = (Term::result_type(&pieces).unwrap_or(self.dtype()), Shape::from_slice(self.shape()));
        slice[position] = 1;
        let whole = |piece: &&Term| {
            if piece.rank() == 0 { piece.cast(dtype)?.stretched("diff", &slice) } else { piece.cast(dtype) }
        };
        let pieces = pieces.iter().map(whole).collect::<Result<Vec<_>>>()?;
        let mut term = Term::concat(&pieces.iter().collect::<Vec<_>>(), axis)?;
        let (extent, op) = (term.shape()[position], if dtype == DType::Bool { Op::NotEqual } else { Op::Subtract });
        if order >= extent {
            return term.narrow(axis, 0, 0);
        }
        for length in (extent - order..extent).rev() {
            term = term.narrow(axis, 1, length)?.binary(op, &term.narrow(axis, 0, length)?)?;
        }
        Ok(term)
    }
}
