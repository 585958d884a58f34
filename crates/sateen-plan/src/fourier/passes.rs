//! A task as passes over memory. Each reads rows, takes every one through the same steps in fast memory, and writes it.
//!
//! A long transform has a pass for each section, with the shapes of a [`Stage`](super::Stage) whose radix is that
//! section's length. Positions and strides here count real parts.

use super::{Form, Fourier, Step, Transform, padded_length, sections};
use crate::{Layout, Shape};

/// One pass. A row touches no element that another writes, and is read whole before it is written.
#[derive(Clone, Debug)]
pub struct Pass {
    /// What is read, and what is written.
    pub sides: [Side; 2],
    /// The axes along which the rows lie, outermost first. There is at least one.
    pub axes: Vec<Axis>,
    /// What is done to each row. It includes a stage.
    pub steps: Vec<Step>,
    /// What each part is multiplied by as it is written.
    pub scale: f64,
}

/// The memory of a [`Side`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Array {
    /// The task's first pointer.
    Source,
    /// Its second.
    Destination,
    /// As many bytes of its workspace as the destination has.
    Workspace,
}

/// The complex elements of the first row in memory.
#[derive(Clone, Copy, Debug)]
pub struct Side {
    /// What holds them.
    pub array: Array,
    /// Where the first one's real part lies.
    pub offset: isize,
    /// How many there are. A pass may write fewer than its last step gives.
    pub count: usize,
    /// The distance between them.
    pub stride: isize,
    /// The distance from a real part to its imaginary part. With `None`, that reads as +0 and is not written.
    pub imaginary: Option<isize>,
    /// Whether the two parts change places on their way. Doing so at both ends makes a forward transform the inverse.
    pub swapped: bool,
}

/// An axis of a pass's rows.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    /// The number of rows along it.
    pub extent: usize,
    /// The distance between them on each side.
    pub strides: [isize; 2],
    /// Whether a row's position on it picks its [`Factors`](super::Factors). At most one axis does.
    pub picks_factors: bool,
}

impl Pass {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.axes.iter().map(|axis| axis.extent).product()
    }

    /// The most elements that a row has on its way.
    pub fn longest(&self) -> usize {
        let first = self.sides[0].count;
        self.steps.iter().map(|step| step.length(first)).fold(first, usize::max)
    }
}

/// An array of a task, with the stride of each of its axes.
struct Strided {
    side: Side,
    strides: Vec<isize>,
}

impl Strided {
    fn new(array: Array, is_complex: bool, offset: isize, layout: &Layout, axis: usize) -> Strided {
        let parts = if is_complex { 2 } else { 1 };
        let strides = Vec::from_iter(layout.strides().iter().map(|stride| stride.wrapping_mul(parts)));
        let (offset, count, stride) = (offset * parts, layout.shape()[axis], strides[axis]);
        Strided {
            side: Side { array, offset, count, stride, imaginary: is_complex.then_some(1), swapped: false },
            strides,
        }
    }
}

impl Fourier {
    /// The bytes of scratch memory that its passes need.
    pub fn workspace(&self) -> usize {
        let sections = sections(self.transform.complex_length(), self.dtype.real()).map_or(1, |all| all.len());
        if sections > 2 { self.results().saturating_mul(self.result().size()) } else { 0 }
    }

    /// The most elements that a row of any pass has on its way.
    pub fn longest_row(&self) -> usize {
        let (Transform { length, form, .. }, complex) = (self.transform, self.transform.complex_length());
        let longest = sections(complex, self.dtype.real()).and_then(|sections| sections.into_iter().max());
        longest.unwrap_or_else(|| padded_length(complex)).max(if form == Form::Real { length / 2 + 1 } else { 0 })
    }

    /// The passes, in order.
    pub fn passes(&self) -> Vec<Pass> {
        let (transform, mut shape) = (&self.transform, Shape::from_slice(self.layout.shape()));
        let (axis, length, scale) = (transform.axis, transform.complex_length(), transform.scale.to::<f64>());
        shape[axis] = transform.extents()[1];
        let in_pairs = |array: Strided, is_signal: bool| match array.side {
            Side { count, stride, .. } if is_signal && count == 2 * length => Strided {
                side: Side { count: length, stride: 2 * stride, imaginary: Some(stride), ..array.side },
                ..array
            },
            _ => array,
        };
        let dense = |array| {
            in_pairs(
                Strided::new(array, self.result().is_complex(), 0, &Layout::dense(&shape), axis),
                transform.inverse,
            )
        };
        let source = Strided::new(Array::Source, self.dtype.is_complex(), self.offset, &self.layout, axis);
        let mut from = in_pairs(source, !transform.inverse);
        let axes = |from: &Strided, to: &Strided, within: &[Axis]| {
            let batch = |at: usize| Axis {
                extent: shape[at],
                strides: [from.strides[at], to.strides[at]],
                picks_factors: false,
            };
            merged((0..axis).map(batch).chain(within.iter().copied()).chain((axis + 1..shape.len()).map(batch)))
        };

        if transform.form == Form::Real {
            let (to, is_paired) = (dense(Array::Destination), length < transform.length);
            let sides = [from.side, to.side];
            let scale = if is_paired && !transform.inverse { scale / 2.0 } else { scale };
            return vec![Pass { sides, axes: axes(&from, &to, &[]), steps: Step::of_real(transform), scale }];
        }

        let (sections, mut done) = (sections(length, self.dtype.real()).unwrap_or(vec![length]), 1);
        let pass = |(&count, later): (&usize, usize)| {
            // The last section keeps each element's place, so it can work in the destination.
            let to = dense(if later > 0 && later.is_multiple_of(2) { Array::Workspace } else { Array::Destination });
            let (rest, [read, written]) = (length / done / count, [from.side.stride, to.side.stride]);
            let (span, radix) = (done as isize, count as isize);
            let within = [
                Axis { extent: rest, strides: [span * read, span * radix * written], picks_factors: true },
                Axis { extent: done, strides: [read, written], picks_factors: false },
            ];
            let sides = [
                Side {
                    count,
                    stride: rest as isize * span * read,
                    swapped: transform.inverse && done == 1,
                    ..from.side
                },
                Side { count, stride: span * written, swapped: transform.inverse && later == 0, ..to.side },
            ];
            let steps = [Step::of_section(count), Step::between_sections(count, rest)].concat();
            let pass =
                Pass { sides, axes: axes(&from, &to, &within), steps, scale: if later == 0 { scale } else { 1.0 } };
            (from, done) = (to, done * count);
            pass
        };
        sections.iter().zip((0..sections.len()).rev()).map(pass).collect()
    }
}

/// The same rows on as few axes as can be.
fn merged(axes: impl Iterator<Item = Axis>) -> Vec<Axis> {
    let mut merged: Vec<Axis> = Vec::new();
    for axis in axes.filter(|axis| axis.extent > 1) {
        let spans = axis.strides.map(|stride| stride.wrapping_mul(axis.extent as isize));
        match merged.last_mut() {
            Some(outer) if outer.strides == spans && !outer.picks_factors && !axis.picks_factors => {
                *outer = Axis { extent: outer.extent * axis.extent, ..axis }
            }
            _ => merged.push(axis),
        }
    }
    if merged.is_empty() { vec![Axis { extent: 1, strides: [0; 2], picks_factors: false }] } else { merged }
}
