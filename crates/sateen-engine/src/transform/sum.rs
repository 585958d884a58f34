//! Adds up the contributions to one value's cotangent.
//!
//! Those to all its elements are added in the order in which they come, and those to a few elements are then added in
//! place. So a thousand reads of one element each cost a thousand additions, and not a thousand of the whole array.

use sateen_math::{DType, Op, Scalar};
use sateen_plan::function::{Node, Operation};
use sateen_plan::order::Combine;
use sateen_plan::shape::AxisSet;
use sateen_plan::{Layout, Result, Shape, View, error, shape};

use super::rules::{projected, sum_over};
use crate::defer::window::{self, Starts};
use crate::node::Term;
use crate::overlap::Footprint;
use crate::term::scatter::bins;
use crate::term::{Along, IndexMode, Over};
use crate::views::Views;

/// A box of at least one in this many elements is padded with zeros, which fuses, rather than added in place.
const MAX_PADDING: usize = 8;

pub(super) struct Sum {
    dtype: DType,
    shape: Shape,
    /// The value's shape, but 1 on each axis along which it only repeats another. Nothing needs more than their sum there.
    pub summed: Shape,
    whole: Option<Term>,
    parts: Vec<Part>,
}

enum Part {
    /// To the elements that a layout picks from this position on.
    Window(Layout, isize, Term),
    /// The cotangent of a gather, with the gather's axes and positions.
    Gathered(Box<[Option<usize>]>, Vec<Term>, Term),
}

impl Sum {
    /// For a node that has one value.
    pub fn of(node: &Node) -> Sum {
        let mut summed = node.shape.clone();
        if let Operation::View(view) = &node.operation {
            (0..summed.len()).filter(|&axis| !is_followed(view, axis)).for_each(|axis| summed[axis] = 1);
        }
        Sum { summed, ..Sum::new(node.dtype, &node.shape) }
    }

    pub fn new(dtype: DType, shape: &[usize]) -> Sum {
        Sum { dtype, shape: shape.into(), summed: shape.into(), whole: None, parts: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.whole.is_none() && self.parts.is_empty()
    }

    /// Adds the cotangent of the value as it was cast and broadcast. This is the one place that undoes those.
    pub fn add(&mut self, term: &Term) -> Result<()> {
        let added = term.rank() - self.summed.len();
        let is_summed = |&axis: &usize| term.shape()[axis] > 1 && (axis < added || self.summed[axis - added] == 1);
        let term = sum_over(term, (0..term.rank()).filter(is_summed).collect())?;
        let term = projected(&term.reshaped(self.summed.clone()), self.dtype)?;
        self.whole = Some(self.whole.take().map_or(Ok(term.clone()), |whole| whole.binary(Op::Add, &term))?);
        Ok(())
    }

    /// Adds the cotangent of a view of the value, which has been summed along the axes that repeat.
    pub fn add_view(&mut self, view: &View, term: &Term) -> Result<()> {
        let moving = |source: &sateen_plan::view::Source| source.axis.filter(|&axis| view.shape()[axis] > 1);
        let axes: Vec<usize> = view.sources().iter().filter_map(moving).collect();
        let is_box = view.sources().iter().all(|source| moving(source).is_none() || source.step.abs() == 1)
            && axes.len() == term.shape().iter().filter(|&&extent| extent > 1).count();
        if !is_box || term.size() * MAX_PADDING < shape::size(&self.shape) {
            let (layout, offset) = Layout::dense(&self.shape).view(view);
            return self.add_window(&layout, offset, term);
        }
        let units: AxisSet = (0..term.rank()).filter(|&axis| term.shape()[axis] == 1).collect();
        let order: Vec<isize> =
            axes.iter().map(|axis| axes.iter().filter(|&other| other < axis).count() as isize).collect();
        let (sources, rank) = (view.sources(), self.shape.len());
        let term = term.view(View::first_of(term.shape(), units)).permute_dims(&order)?;
        let term =
            term.view(View::expand(term.shape(), (0..rank).filter(|&n| moving(&sources[n]).is_none()).collect(), rank));
        let mut term = term.view(View::flip(term.shape(), (0..rank).filter(|&axis| sources[axis].step < 0).collect()));
        for axis in 0..rank {
            let (range, mut shape) = (view.range(axis), shape::copy(term.shape()));
            let [before, after] = [range.start, self.shape[axis] - range.end].map(|extent| {
                shape[axis] = extent;
                zeros(self.dtype, &shape)
            });
            term = Term::concat(&[&before, &term, &after], axis as isize)?;
        }
        self.add(&term)
    }

    /// Adds the cotangent of the elements that a layout picks from `offset` on.
    pub fn add_window(&mut self, layout: &Layout, offset: isize, term: &Term) -> Result<()> {
        let repeats: AxisSet = (0..term.rank()).filter(|&axis| layout.strides()[axis] == 0).collect();
        let layout = layout.view(&View::first_of(layout.shape(), repeats)).0;
        let term = sum_over(term, repeats)?;
        match layout.strides() {
            _ if layout.is_injective() => self.parts.push(Part::Window(layout, offset, term)),
            // Windows that slide, as in a convolution, pick the same element all along a diagonal.
            [strides @ .., last] if strides.last() == Some(last) => {
                let term = diagonal_sums(&term)?;
                self.add_window(&Layout::new("grad", term.shape(), strides)?, offset, &term)?
            }
            strides => return Err(error!(Value, "grad: a view with strides {strides:?} overlaps itself")),
        }
        Ok(())
    }

    /// Adds the cotangent of an `Operation::Gather` from the value.
    pub fn add_gathered(&mut self, along: &[Option<usize>], positions: &[Term], term: &Term) {
        self.parts.push(Part::Gathered(along.into(), positions.to_vec(), term.clone()));
    }

    /// The sum, or `None` if nothing was added.
    pub fn total(&mut self) -> Result<Option<Term>> {
        let mut total = self.whole.take_if(|_| self.summed == self.shape);
        for part in std::mem::take(&mut self.parts) {
            total = Some(match (part, total) {
                (Part::Gathered(along, positions, term), None) => term.sum_by_index(&self.shape, &along, &positions)?,
                (Part::Gathered(along, positions, term), Some(total)) => {
                    let bins = bins(&Layout::dense(&self.shape), term.shape(), &along, &positions)?;
                    total.scattered(Combine::Add, &bins, &term)?
                }
                (Part::Window(layout, offset, term), total) => {
                    let view =
                        Footprint { address: offset as usize * self.dtype.size(), dtype: self.dtype, layout: &layout };
                    let add = |total: &Term| total.window(&layout, offset as usize).binary(Op::Add, &term);
                    let part = total.as_ref().map_or(Ok(term.clone()), add)?;
                    let total = total.unwrap_or_else(|| zeros(self.dtype, &self.shape));
                    window::update(&total, [(view, part)].into_iter(), Starts::Fixed)
                }
            });
        }
        total.map_or(Ok(()), |total| self.add(&total))?;
        Ok(self.whole.take())
    }
}

/// For each `p`, the sum of the elements `[…, p - j, j]`.
fn diagonal_sums(term: &Term) -> Result<Term> {
    let (axis, mut shape) = (term.rank() - 2, shape::copy(term.shape()));
    let (rows, columns) = (shape[axis], shape[axis + 1]);
    shape[axis] += columns - 1;
    let row = Term::iota(&[shape[axis], 1], None)?.binary(Op::Subtract, &Term::iota(&[columns], None)?)?;
    let is_inside = row.cast(DType::U64)?.binary(Op::Less, &Term::extent(rows as isize).cast(DType::U64)?)?;
    let along: Vec<_> = (0..axis).map(Along::Axis).chain([Along::Positions(row), Along::Axis(axis + 1)]).collect();
    let elements = term.gather("grad", &shape, &along, IndexMode::Clip)?;
    is_inside.select(&elements, &elements.zeros())?.sum(Over::axes(&[-1]), None)
}

/// Whether moving along an axis of the view moves through its source.
fn is_followed(view: &View, axis: usize) -> bool {
    view.sources().iter().any(|source| source.axis == Some(axis) && source.step != 0)
}

pub(super) fn zeros(dtype: DType, shape: &[usize]) -> Term {
    Term::constant(Scalar::new(false).cast(dtype)).stretched("grad", shape).expect("it is a value's shape")
}

impl Term {
    /// Zeros like this term, which do not read it.
    pub(super) fn zeros(&self) -> Term {
        zeros(self.dtype(), self.shape())
    }

    /// The rows that a scatter with these bins would write values of `shape` to.
    pub(super) fn rows_at(&self, bins: &Term, shape: &[usize]) -> Result<Term> {
        let width = shape::size(shape) / bins.size();
        let (rows, bins) =
            (self.reshaped([self.size() / width, width][..].into()), bins.reshaped([bins.size(), 1][..].into()));
        let picked = [bins.size(), width][..].into();
        Ok(Term::node(Operation::Gather([None, Some(1)].into()), [rows, bins], self.dtype(), picked)
            .reshaped(shape.into()))
    }
}
