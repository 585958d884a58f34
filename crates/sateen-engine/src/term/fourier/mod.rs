//! Fourier transforms with the Array API's arguments, and their frequencies.

mod along;

use sateen_math::{DType, Op, Scalar};
use sateen_plan::fourier::{Form, Transform};
use sateen_plan::shape::AxisSet;
use sateen_plan::{Result, Shape, ensure, shape};

use super::Term;
use crate::device::Device;
use crate::number::DefaultMode;
use crate::promote;
use crate::views::Views;

/// The longest transform. Bluestein's method squares positions below twice this, in 64 bits.
const MAX_LENGTH: usize = if usize::BITS < 64 { 1 << 26 } else { 1 << 31 };

/// Which of a transform and its inverse is divided by the length.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Norm {
    /// The inverse.
    #[default]
    Backward,
    /// Each, by the square root of the length, so that both keep the Euclidean norm.
    Ortho,
    /// The forward transform.
    Forward,
}

/// What a transform's signal is. A real signal has a Hermitian spectrum, and the other way round, and only half of a
/// Hermitian sequence is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signal {
    /// As for `fft`.
    Complex,
    /// As for `rfft`.
    Real,
    /// As for `hfft`.
    Hermitian,
}

/// The arguments of a transform.
#[derive(Clone, Copy, Debug)]
pub struct FourierOptions<'a> {
    /// The function, for errors.
    pub name: &'a str,
    /// What the signal is.
    pub signal: Signal,
    /// Whether it goes from the spectrum to the signal.
    pub inverse: bool,
    /// The axes, of which the last is the one that a Hermitian sequence has half of. By default they are all, or else as
    /// many of the last as there are lengths.
    pub axes: Option<&'a [isize]>,
    /// The length along each, to which the operand is cut or padded with zeros, or `None` for what it has.
    pub lengths: Option<&'a [Option<usize>]>,
    /// The scale.
    pub norm: Norm,
}

impl Term {
    /// The discrete Fourier transform. Integers are transformed as `f64`, and 16-bit floats as `f32`.
    pub fn fourier(&self, options: FourierOptions<'_>) -> Result<Term> {
        let FourierOptions { name, signal, inverse, axes, lengths, norm } = options;
        let last = Vec::from_iter(-(lengths.map_or(self.rank(), <[_]>::len) as isize)..0);
        let axes = axes.unwrap_or(&last);
        AxisSet::new(name, Some(axes), self.rank())?;
        let count = lengths.map_or(axes.len(), <[_]>::len);
        ensure!(count == axes.len(), Value, "{name}: {count} lengths do not match the axes {axes:?}");
        ensure!(signal == Signal::Complex || count > 0, Value, "{name}: a real transform needs an axis");
        let gives_reals = signal != Signal::Complex && inverse == (signal == Signal::Real);
        let takes_reals = signal != Signal::Complex && !gives_reals;
        let dtype = self.dtype();
        ensure!(
            !takes_reals || !dtype.is_complex(),
            DType,
            "{name}: takes real numbers, not {dtype}; take `real` first"
        );
        let part = if dtype.is_float() { dtype.real().compute() } else { DType::F64 };

        let _mode = DefaultMode::enter();
        let (mut x, mut transforms) = (self.clone(), Vec::new());
        for (number, &axis) in axes.iter().enumerate() {
            let (axis, real) =
                (shape::axis(name, axis, self.rank())?, signal != Signal::Complex && number == count - 1);
            let extent = self.shape()[axis];
            let own = if real && gives_reals { extent.saturating_sub(1).saturating_mul(2) } else { extent };
            let length = lengths.and_then(|lengths| lengths[number]).unwrap_or(own);
            ensure!(
                (1..=MAX_LENGTH).contains(&length),
                Value,
                "{name}: the length along axis {axis} of shape {:?} would be {length}, and must be from 1 to {MAX_LENGTH}",
                self.shape()
            );
            let scale = match norm {
                Norm::Ortho => (1.0 / length as f64).sqrt(),
                _ if inverse == (norm == Norm::Backward) => 1.0 / length as f64,
                _ => 1.0,
            };
            // A Hermitian signal's transform is the conjugate of the real one in the other direction.
            let inverse = inverse != (signal == Signal::Hermitian);
            let form = if real { Form::Real } else { Form::Complex };
            let transform = Transform { axis, length, inverse, form, scale: Scalar::new(scale) };
            if extent > transform.extents()[0] {
                x = x.narrow(axis as isize, 0, transform.extents()[0])?;
            }
            transforms.push(transform);
        }
        // The real transform comes where the numbers are real.
        if !gives_reals {
            transforms.reverse();
        }
        let conjugate =
            |x: Term, is_due: bool| if is_due && signal == Signal::Hermitian { x.unary(Op::Conj) } else { Ok(x) };
        x = conjugate(x.cast(if takes_reals { part } else { promote::complex_of(part) })?, gives_reals)?;
        for transform in transforms {
            let mut shape = Shape::from_slice(x.shape());
            shape[transform.axis] = transform.length;
            shape::check(name, &shape)?;
            x = x.padded(transform.axis, transform.extents()[0])?.transformed(transform)?;
        }
        conjugate(x, takes_reals)
    }

    /// The frequency of each element of the spectrum of `length` samples that lie `spacing` apart: 0, the positive ones,
    /// and unless the signal is `real` the negative ones. They are computed in `f64`.
    pub fn frequencies(length: usize, spacing: f64, real: bool, dtype: DType, device: &Device) -> Result<Term> {
        let (name, _mode) = (if real { "rfftfreq" } else { "fftfreq" }, DefaultMode::enter());
        ensure!(length > 0, Value, "{name}: the length is 0");
        ensure!(spacing != 0.0, Value, "{name}: the spacing is 0");
        ensure!(dtype.is_float() && !dtype.is_complex(), DType, "{name}: frequencies are real floats, not {dtype}");
        let count = shape::check(name, &[if real { length / 2 + 1 } else { length }])?;
        let mut cycles = Term::iota(&[count], Some(device))?;
        if !real {
            let is_negative = cycles.binary(Op::GreaterEqual, &Term::extent(length.div_ceil(2) as isize))?;
            cycles = is_negative.select(&cycles.binary(Op::Subtract, &Term::extent(length as isize))?, &cycles)?;
        }
        cycles.binary(Op::Multiply, &Term::scalar(1.0 / (length as f64 * spacing)))?.cast(dtype)
    }

    /// Rolls some axes, or all, so that frequency 0 comes to the middle, or with `inverse` back to the start.
    pub fn fourier_shift(&self, axes: Option<&[isize]>, inverse: bool) -> Result<Term> {
        let axes = AxisSet::new(if inverse { "ifftshift" } else { "fftshift" }, axes, self.rank())?;
        (0..self.rank()).filter(|&axis| axes.contains(axis)).try_fold(self.clone(), |term, axis| {
            let shift = (self.shape()[axis] / 2) as isize;
            term.roll(&[if inverse { -shift } else { shift }], Some(&[axis as isize]))
        })
    }
}
