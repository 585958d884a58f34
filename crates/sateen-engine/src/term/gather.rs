//! Reading and writing elements at positions that other tensors hold.

use sateen_math::{DType, Op, Scalar};
use sateen_plan::function::Operation;
use sateen_plan::order::Combine;
use sateen_plan::{Result, Shape, ensure, shape};

use super::{Array, Assignment, Destination, Over, Term};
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

impl Term {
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
                let offenders = clipped.binary(Op::Equal, &forward)?.select(&zero, &signed)?;
                let witness = offenders.cast(DType::U64)?.max(Over::ALL)?.cast(DType::I64)?;
                Ok(Term::node(Operation::Checked { extent }, [clipped, witness], DType::I64, self.shape().into()))
            }
        }
    }

    /// The elements at the indices that `along` gives for each axis, as a result of `shape`. Errors name `name`.
    pub fn gather(&self, name: &str, shape: &[usize], along: &[Along], mode: IndexMode) -> Result<Term> {
        ensure!(
            along.len() == self.rank(),
            Index,
            "{name}: {} indices do not match shape {:?}",
            along.len(),
            self.shape()
        );
        let empty = shape::check(name, shape)? == 0;
        let mut operands = vec![self.clone()];
        for (along, &extent) in along.iter().zip(self.shape()) {
            match along {
                Along::Axis(axis) => {
                    ensure!(
                        shape.get(*axis) == Some(&extent),
                        Shape,
                        "{name}: shapes {:?} and {shape:?} do not match",
                        self.shape()
                    );
                }
                Along::Positions(indices) => {
                    ensure!(
                        indices.dtype().is_integer(),
                        Index,
                        "{name}: indices must be integers, not {}",
                        indices.dtype()
                    );
                    indices.stretched(name, shape)?;
                    if !empty {
                        operands.push(indices.positions(name, extent, mode)?);
                    }
                }
            }
        }
        if empty {
            return self.filled(shape, Scalar::new(false).cast(self.dtype()));
        }
        let axes = along.iter().map(|along| if let Along::Axis(axis) = along { Some(*axis) } else { None });
        Ok(Term::node(Operation::Gather(axes.collect()), operands, self.dtype(), shape.into()))
    }

    /// The slices at `indices` along one axis, which the axes of `indices` replace.
    pub fn take(&self, indices: &Term, axis: isize, mode: IndexMode) -> Result<Term> {
        let axis = shape::axis("take", axis, self.rank())?;
        let (before, after) = (&self.shape()[..axis], &self.shape()[axis + 1..]);
        let shape = [before, indices.shape(), after].concat();
        shape::check("take", &shape)?;
        let padded = indices.reshaped(indices.shape().iter().copied().chain(after.iter().map(|_| 1)).collect());
        let later = (shape.len() - after.len()..shape.len()).map(Along::Axis);
        let along: Vec<Along> = (0..axis).map(Along::Axis).chain([Along::Positions(padded)]).chain(later).collect();
        self.gather("take", &shape, &along, mode)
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

impl Assignment {
    /// Writes `values` to the elements of `array` that `select` picks. `select` is given a term of the array's shape,
    /// and may view, reshape and gather it. Among values for one element, the last wins.
    pub fn scatter(array: &Array, values: &Term, select: impl FnOnce(&Term) -> Result<Term>) -> Result<Assignment> {
        ensure!(array.writable, Value, "put: the destination is read-only");
        let mut everywhere = Term::full(array.shape(), Scalar::new(0i64), &array.device)?;
        for (axis, (&extent, &stride)) in array.shape().iter().zip(array.layout.strides()).enumerate() {
            let shape: Shape = (axis..array.rank()).map(|later| if later == axis { extent } else { 1 }).collect();
            everywhere =
                everywhere.binary(Op::Add, &Term::iota(&shape, None)?.binary(Op::Multiply, &Term::extent(stride))?)?;
        }
        // Whatever `select` does, no position leaves the array's span.
        let reach = array.layout.reach();
        let picked = select(&everywhere)?;
        ensure!(picked.size() == 0 || !reach.is_empty(), Index, "put: the destination has no elements");
        let positions =
            Term::apply_in(Op::Clip, &[&picked, &Term::extent(reach.start), &Term::extent(reach.end - 1)], DType::I64)?;
        let value =
            values.cast(array.dtype)?.without_leading_units(positions.rank()).stretched("put", positions.shape())?;
        Ok(Assignment { value, destination: Destination::Scatter(array.clone(), positions, Combine::Replace) })
    }
}
