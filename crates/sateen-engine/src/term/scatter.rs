//! Writing, adding and taking extremes at positions that other tensors hold.

use sateen_math::{DType, Op, Scalar};
use sateen_plan::function::Operation;
use sateen_plan::order::Combine;
use sateen_plan::{Layout, Result, Shape, ensure, shape};

use super::{Array, Assignment, Destination, IndexMode, Selection, Term};
use crate::promote;
use crate::views::Views;

/// The bin that each row of a gather's result comes from, if the source has this layout.
///
/// `along` and `positions` are those of an `Operation::Gather` of shape `picked`. The result has the leading axes of
/// `picked`, and the last ones make a row: as many as lie dense and are taken whole.
pub(crate) fn bins(layout: &Layout, picked: &[usize], along: &[Option<usize>], positions: &[Term]) -> Result<Term> {
    let is_row = |axes: usize| {
        let (leading, first) = (along.len() - axes, picked.len() - axes);
        let row = &layout.shape()[leading..];
        let is_constant = |term: &Term| term.shape().iter().rev().take(axes).all(|&extent| extent == 1);
        along[leading..].iter().copied().eq((first..picked.len()).map(Some))
            && along[..leading].iter().flatten().all(|&axis| axis < first)
            && positions.iter().all(is_constant)
            && Layout::dense(row).strides() == &layout.strides()[leading..]
            && (0..leading).all(|axis| layout.strides()[axis] % shape::size(row) as isize == 0)
    };
    let axes = (1..=along.len().min(picked.len())).rev().find(|&axes| is_row(axes)).unwrap_or(0);
    let (leading, row) = picked.split_at(picked.len() - axes);
    let (mut positions, mut sum) = (positions.iter(), None::<Term>);
    for (axis, &stride) in along[..along.len() - axes].iter().zip(layout.strides()) {
        let mut term = match *axis {
            Some(axis) if leading[axis] == 1 => continue,
            Some(axis) => {
                let line = (axis..leading.len()).map(|later| if later == axis { leading[axis] } else { 1 });
                Term::iota(&line.collect::<Shape>(), None)?
            }
            None => {
                let term = positions.next().expect("one for each such axis");
                term.reshaped(term.shape()[..term.rank().saturating_sub(axes)].into())
            }
        };
        let step = stride / shape::size(row) as isize;
        if step != 1 {
            term = term.binary(Op::Multiply, &Term::extent(step))?;
        }
        sum = Some(sum.map_or(Ok(term.clone()), |sum| sum.binary(Op::Add, &term))?);
    }
    sum.unwrap_or_else(|| Term::constant(0i64)).stretched("index", leading)
}

/// The narrowest dtype, and so the quickest, in which to count to `most`.
pub(crate) fn counter(most: usize) -> DType {
    if most <= i32::MAX as usize { DType::I32 } else { DType::I64 }
}

/// What it is called to write with `combine`, where plain writing is called `plain`.
pub(crate) fn name_of(combine: Combine, plain: &str) -> &str {
    match combine {
        Combine::Add => "add_at",
        Combine::Minimum => "minimum_at",
        Combine::Maximum => "maximum_at",
        _ => plain,
    }
}

impl Array {
    /// Checks that `values` can be combined with the elements, and gives them in this dtype, and how that is done.
    /// Values that replace are cast as by `astype`, and others as by `+=`. A sum of `bool` is whether any is true.
    pub(crate) fn combinable(&self, name: &str, values: &Term, combine: Combine) -> Result<(Term, Combine)> {
        ensure!(self.writable, Value, "{name}: the destination is read-only");
        let combine = if (combine, self.dtype) == (Combine::Add, DType::Bool) { Combine::Maximum } else { combine };
        if let Some(op) = combine.op() {
            ensure!(op.takes(self.dtype), DType, "{name}: not defined for {}", self.dtype);
            promote::check_write(name, values.dtype(), values.is_weak(), self.dtype)?;
        }
        Ok((values.cast(self.dtype)?, combine))
    }
}

impl Assignment {
    /// Combines `values`, broadcast to fit, with the selected elements of `array`.
    pub(crate) fn scatter(
        name: &str,
        array: &Array,
        at: Selection,
        values: &Term,
        combine: Combine,
    ) -> Result<Assignment> {
        let (values, combine) = array.combinable(name, values, combine)?;
        let values = values.cast(combine.values(array.dtype))?.without_leading_units(at.shape.len());
        let value = values.stretched(name, &at.shape)?;
        let bins = match value.size() {
            0 => value.filled(&at.shape, Scalar::new(0i64))?,
            _ => bins(&array.layout, &at.shape, &at.axes, &at.positions)?,
        };
        Ok(Assignment { value, destination: Destination::Scatter(array.clone(), bins, combine) })
    }

    /// Combines `values` with the slices at `indices` along one axis, or with no axis with the elements at those
    /// row-major positions.
    pub fn put(
        array: &Array,
        indices: &Term,
        values: &Term,
        axis: Option<isize>,
        mode: IndexMode,
        combine: Combine,
    ) -> Result<Assignment> {
        let name = name_of(combine, "put");
        let flat = if axis.is_none() { array.reshape_view(&[-1])? } else { None };
        let array = flat.as_ref().unwrap_or(array);
        let at = match axis.or(flat.is_some().then_some(0)) {
            Some(axis) => Selection::slices(name, array.shape(), indices, axis, mode)?,
            None => Selection::elements(name, array.shape(), indices, mode)?,
        };
        Assignment::scatter(name, array, at, values, combine)
    }
}

impl Term {
    /// For each of `count` segments, the `i64` number of these integers that name it.
    pub(crate) fn tally(&self, count: usize) -> Result<Term> {
        let ones = self.filled(self.shape(), Scalar::new(1).cast(counter(self.size())))?;
        ones.sum_by_index(&[count], &[None], &[self.positions("bincount", count.max(1), IndexMode::Clip)?])?
            .cast(DType::I64)
    }

    /// An `Operation::Scatter` of `values`, which have this term's dtype. Both have elements.
    pub(crate) fn scattered(&self, combine: Combine, bins: &Term, values: &Term) -> Result<Term> {
        let operands = [self.clone(), bins.clone(), values.cast(combine.values(self.dtype()))?];
        Ok(Term::node(Operation::Scatter(combine), operands, self.dtype(), self.shape().into()))
    }

    /// The transpose of a gather from a source of `shape`: each element is the sum of those of this term that the gather
    /// would take from it. `along` and the `i64` `positions`, which are in range, are those of the `Operation::Gather`.
    pub fn sum_by_index(&self, shape: &[usize], along: &[Option<usize>], positions: &[Term]) -> Result<Term> {
        if shape::check("segment_sum", shape)? == 0 || self.size() == 0 {
            return self.filled(shape, Scalar::new(false).cast(self.dtype()));
        }
        let bins = bins(&Layout::dense(shape), self.shape(), along, positions)?;
        let wide = self.cast(self.dtype().compute())?;
        Term::node(Operation::SumByIndex, [bins, wide.clone()], wide.dtype(), shape.into()).cast(self.dtype())
    }

    /// For each of `count` segments, the sum of the slices that `segments` puts in it, with the bits and the dtype of
    /// `sum` over those slices in their order. `segments` has this term's leading axes, which one of `count` replaces.
    pub fn segment_sum(&self, segments: &Term, count: usize, mode: IndexMode) -> Result<Term> {
        const NAME: &str = "segment_sum";
        let (own, leading) = (self.shape(), segments.shape());
        ensure!(segments.dtype().is_integer(), Index, "{NAME}: segments must be integers, not {}", segments.dtype());
        ensure!(
            own.starts_with(leading),
            Shape,
            "{NAME}: values of shape {own:?} do not match segments of {leading:?}"
        );
        let (values, row) = (self.cast(self.dtype().sum())?, leading.len()..own.len());
        let shape = [&[count], &own[row.clone()]].concat();
        if self.size() == 0 {
            return values.sum_by_index(&shape, &[], &[]);
        }
        let padded = leading.iter().copied().chain(row.clone().map(|_| 1)).collect();
        let along: Vec<_> = [None].into_iter().chain(row.map(Some)).collect();
        values.sum_by_index(&shape, &along, &[segments.positions(NAME, count, mode)?.reshaped(padded)])
    }
}
