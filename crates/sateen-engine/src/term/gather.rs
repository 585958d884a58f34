//! Reading elements at positions that other tensors hold.

use sateen_math::{DType, Op, Scalar};
use sateen_plan::function::Operation;
use sateen_plan::linalg::Check;
use sateen_plan::{Result, Shape, ensure, shape};

use super::{Over, Term};
use crate::views::Views;

/// What an index outside its axis means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum IndexMode {
    /// A negative index counts from the end, and any other outside the axis is an error, found before anything is
    /// written. That waits for the device, so it cannot be recorded.
    #[default]
    Check,
    /// The nearest position within the axis, so a negative index means 0.
    Clip,
    /// The index modulo the extent.
    Wrap,
}

/// Where the index on one axis of a source comes from.
#[derive(Clone, Debug)]
pub enum Along {
    /// It is the index on this axis of the result, which has the same extent.
    Axis(usize),
    /// It is the value of an integer term, broadcast to the result's shape.
    Positions(Term),
}

/// The elements of a source that some indices pick, to be read or written.
pub(crate) struct Selection {
    /// The shape of what is picked.
    pub shape: Shape,
    /// As in an `Operation::Gather`, with the `i64` positions, which are in range. There are none if nothing is picked.
    pub axes: Box<[Option<usize>]>,
    pub positions: Vec<Term>,
}

impl Selection {
    /// The elements at the indices that `along` gives for each axis of `source`, in `shape`. Errors name `name`.
    pub fn new(name: &str, source: &[usize], shape: &[usize], along: &[Along], mode: IndexMode) -> Result<Selection> {
        ensure!(along.len() == source.len(), Index, "{name}: {} indices do not match shape {source:?}", along.len());
        let (empty, mut positions) = (shape::check(name, shape)? == 0, Vec::new());
        for (along, &extent) in along.iter().zip(source) {
            match along {
                Along::Axis(axis) => {
                    let fits = shape.get(*axis) == Some(&extent);
                    ensure!(fits, Shape, "{name}: shapes {source:?} and {shape:?} do not match");
                }
                Along::Positions(indices) => {
                    let dtype = indices.dtype();
                    ensure!(dtype.is_integer(), Index, "{name}: indices must be integers, not {dtype}");
                    indices.stretched(name, shape)?;
                    if !empty {
                        positions.push(indices.positions(name, extent, mode)?);
                    }
                }
            }
        }
        let axes = along.iter().map(|along| if let Along::Axis(axis) = along { Some(*axis) } else { None });
        Ok(Selection { shape: shape.into(), axes: axes.collect(), positions })
    }

    /// The slices at `indices` along one axis, which the axes of `indices` replace.
    pub fn slices(name: &str, source: &[usize], indices: &Term, axis: isize, mode: IndexMode) -> Result<Selection> {
        let axis = shape::axis(name, axis, source.len())?;
        let (before, after) = (&source[..axis], &source[axis + 1..]);
        let shape = [before, indices.shape(), after].concat();
        shape::check(name, &shape)?;
        let padded = indices.reshaped(indices.shape().iter().copied().chain(after.iter().map(|_| 1)).collect());
        let later = (shape.len() - after.len()..shape.len()).map(Along::Axis);
        let along: Vec<Along> = (0..axis).map(Along::Axis).chain([Along::Positions(padded)]).chain(later).collect();
        Selection::new(name, source, &shape, &along, mode)
    }

    /// The elements at the row-major positions `indices`.
    pub fn elements(name: &str, source: &[usize], indices: &Term, mode: IndexMode) -> Result<Selection> {
        let Selection { shape, positions, .. } = Selection::slices(name, &[shape::size(source)], indices, 0, mode)?;
        let positions = positions.first().map_or(Ok(Vec::new()), |flat| flat.unravelled(source))?;
        Ok(Selection { shape, axes: vec![None; source.len()].into(), positions })
    }
}

impl Term {
    /// For these `i64` row-major positions within `shape`, the position on each of its axes.
    pub(crate) fn unravelled(&self, shape: &[usize]) -> Result<Vec<Term>> {
        let (mut rest, mut positions) = (self.clone(), Vec::new());
        for &extent in shape.iter().skip(1).rev() {
            let (whole, extent) = (rest, Term::extent(extent as isize));
            rest = whole.binary(Op::FloorDivide, &extent)?;
            positions.push(whole.binary(Op::Subtract, &rest.binary(Op::Multiply, &extent)?)?);
        }
        Ok([rest].into_iter().chain(positions.into_iter().rev()).collect())
    }

    /// These indices as `i64` positions within `0..extent`.
    pub(super) fn positions(&self, name: &str, extent: usize, mode: IndexMode) -> Result<Term> {
        let (extent_term, zero) = (Term::extent(extent as isize), Term::constant(0i64));
        let last = Term::extent(extent as isize - 1);
        ensure!(extent > 0, Index, "{name}: cannot index an axis with no elements");
        let signed = match (self.dtype(), mode) {
            (DType::U64, IndexMode::Wrap) => {
                return self.binary(Op::Remainder, &extent_term.cast(DType::U64)?)?.cast(DType::I64);
            }
            (DType::U64, _) => self.binary(Op::Minimum, &Term::constant(i64::MAX as u64))?.cast(DType::I64)?,
            _ => self.cast(DType::I64)?,
        };
        match mode {
            IndexMode::Wrap => signed.binary(Op::Remainder, &extent_term),
            IndexMode::Clip => Term::apply(Op::Clip, &[&signed, &zero, &last]),
            IndexMode::Check => {
                let forward =
                    signed.binary(Op::Less, &zero)?.select(&signed.binary(Op::Add, &extent_term)?, &signed)?;
                // Kernels that run before the check must stay in bounds too.
                let clipped = Term::apply(Op::Clip, &[&forward, &zero, &last])?;
                // Adding the extent takes just the indices in range to `0..2 × extent`, so one maximum checks them all.
                let unsigned = extent_term.cast(DType::U64)?;
                let worst = signed.binary(Op::Add, &extent_term)?.cast(DType::U64)?.max(Over::ALL)?;
                let offender = worst.cast(DType::I64)?.binary(Op::Subtract, &extent_term)?;
                let witness =
                    worst.binary(Op::Less, &unsigned.binary(Op::Add, &unsigned)?)?.select(&zero, &offender)?;
                Ok(Term::node(
                    Operation::Checked(Check::Index(extent)),
                    [clipped, witness],
                    DType::I64,
                    self.shape().into(),
                ))
            }
        }
    }

    /// The elements at the indices that `along` gives for each axis, as a result of `shape`. Errors name `name`.
    pub fn gather(&self, name: &str, shape: &[usize], along: &[Along], mode: IndexMode) -> Result<Term> {
        self.selected(Selection::new(name, self.shape(), shape, along, mode)?)
    }

    /// The elements that a selection from this term's shape picks.
    pub(crate) fn selected(&self, Selection { shape, axes, positions }: Selection) -> Result<Term> {
        if shape.contains(&0) {
            return self.filled(&shape, Scalar::new(false).cast(self.dtype()));
        }
        Ok(Term::node(Operation::Gather(axes), [self.clone()].into_iter().chain(positions), self.dtype(), shape))
    }

    /// The slices at `indices` along one axis, which the axes of `indices` replace.
    pub fn take(&self, indices: &Term, axis: isize, mode: IndexMode) -> Result<Term> {
        self.selected(Selection::slices("take", self.shape(), indices, axis, mode)?)
    }

    /// For each element of `indices`, which has this term's rank, the element at that position along one axis.
    pub fn take_along_axis(&self, indices: &Term, axis: isize, mode: IndexMode) -> Result<Term> {
        const NAME: &str = "take_along_axis";
        let axis = shape::axis(NAME, axis, self.rank())?;
        ensure!(
            indices.rank() == self.rank(),
            Shape,
            "{NAME}: shapes {:?} and {:?} differ in rank",
            self.shape(),
            indices.shape()
        );
        let mut source = Shape::from_slice(self.shape());
        source[axis] = 1;
        let shape = shape::broadcast(NAME, &source, indices.shape())?;
        source.copy_from_slice(&shape);
        source[axis] = self.shape()[axis];
        let along = |other| if other == axis { Along::Positions(indices.clone()) } else { Along::Axis(other) };
        self.stretched(NAME, &source)?.gather(NAME, &shape, &(0..shape.len()).map(along).collect::<Vec<_>>(), mode)
    }
}
