//! Discrete Fourier transforms along one axis or several, with the same bits on every device and in any batch.
//!
//! ```
//! use sateen::{fft, prelude::*};
//!
//! let x = Tensor::<f64>::from_nested([1.0, 2.0, 0.0, -1.0], &Device::best())?;
//! let spectrum = fft::rfft(&x, -1);
//! assert_eq!(spectrum.clone().to_vec()?, [Complex::new(2.0, 0.0), Complex::new(1.0, -3.0), Complex::new(0.0, 0.0)]);
//! assert_eq!(fft::irfft(spectrum, -1).to_vec()?, [1.0, 2.0, 0.0, -1.0]);
//! # Ok::<(), sateen::Error>(())
//! ```
//!
//! The second argument is some [`Axes`], such as `-1`, `[0, 1]` or `..`, or else [`over`] them, with lengths and a norm.
//! The last of them is the one along which a real signal's spectrum is halved.

pub use sateen_engine::Norm;
use sateen_engine::{FourierOptions, Signal, Term};

use crate::{AnyElement, Axes, Complex, Device, Dyn, Expr, Operand, Real};

/// An element that can be transformed: `f32`, `f64`, their complex numbers, or [`Dyn`].
pub trait Sample: AnyElement {
    /// The real number of the same precision.
    type Real: Sample;
    /// The complex number of the same precision.
    type Complex: Sample;
}

macro_rules! samples {
    ($($type:ty: $real:ty, $complex:ty;)*) => {$(
        impl Sample for $type {
            type Real = $real;
            type Complex = $complex;
        }
    )*};
}

samples! {
    f32: f32, Complex<f32>;
    f64: f64, Complex<f64>;
    Complex<f32>: f32, Complex<f32>;
    Complex<f64>: f64, Complex<f64>;
    Dyn: Dyn, Dyn;
}

/// The axes of a transform, with its lengths and its norm: see [`over`].
#[derive(Clone, Debug)]
pub struct Over {
    axes: Option<Vec<isize>>,
    lengths: Option<Vec<Option<usize>>>,
    norm: Norm,
}

/// The axes of a transform, to which lengths and a norm can be added.
///
/// ```
/// # use sateen::{fft, prelude::*};
/// let image = Tensor::<f32>::ones([6, 5], &Device::best())?;
/// let padded = fft::over(..).lengths([8, 9]).norm(fft::Norm::Ortho);
/// let spectrum = fft::rfft(&image, padded.clone());
/// assert_eq!(spectrum.shape()?, [8, 5]);
/// assert_eq!(fft::irfft(spectrum, padded).shape()?, [8, 9]);
/// # Ok::<(), sateen::Error>(())
/// ```
pub fn over(axes: impl Axes) -> Over {
    Over { axes: axes.chosen().over().axes.map(Vec::from), lengths: None, norm: Norm::Backward }
}

impl Over {
    /// The signal's length along each axis. The operand is cut, or padded with zeros, to fit.
    pub fn lengths(self, lengths: impl AsRef<[usize]>) -> Over {
        Over { lengths: Some(lengths.as_ref().iter().copied().map(Some).collect()), ..self }
    }

    /// Which direction is divided by the lengths. By default that is the inverse.
    pub fn norm(self, norm: Norm) -> Over {
        Over { norm, ..self }
    }
}

impl<A: Axes> From<A> for Over {
    fn from(axes: A) -> Over {
        over(axes)
    }
}

macro_rules! transforms {
    ($($(#[$doc:meta])* $name:ident($($bound:tt)*) -> $result:ident: $signal:ident, $inverse:literal;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name<'a, T: $($bound)*>(x: impl Operand<'a, T>, axes: impl Into<Over>) -> Expr<'a, T::$result> {
            let (x, Over { axes, lengths, norm }) = (x.into_expr(), axes.into());
            let (name, axes, lengths) = (stringify!($name), axes.as_deref(), lengths.as_deref());
            let options = FourierOptions { name, signal: Signal::$signal, inverse: $inverse, axes, lengths, norm };
            Expr::build(|| x.term?.fourier(options))
        }
    )*};
}

transforms! {
    /// The spectrum: `y[k] = Σ x[j] exp(-2πi jk / n)` along each axis.
    fft(Sample) -> Complex: Complex, false;
    /// The inverse of [`fft`].
    ifft(Sample) -> Complex: Complex, true;
    /// The first `n / 2 + 1` elements of a real signal's spectrum. The others are their conjugates.
    rfft(Sample<Real = T>) -> Complex: Real, false;
    /// The inverse of [`rfft`]. From `m` elements it gives `2 (m - 1)`, so an odd length [must be given](Over::lengths).
    irfft(Sample) -> Real: Real, true;
    /// The real spectrum of a Hermitian signal, from its first half. Its length is as for [`irfft`].
    hfft(Sample) -> Real: Hermitian, false;
    /// The inverse of [`hfft`].
    ihfft(Sample<Real = T>) -> Complex: Hermitian, true;
}

/// The frequency of each element of the [`fft`] of `length` samples that lie `spacing` apart.
///
/// ```
/// # use sateen::{fft, prelude::*};
/// let frequencies = fft::fftfreq::<f32>(4, 0.125, &Device::best());
/// assert_eq!(frequencies.clone().to_vec()?, [0.0, 2.0, -4.0, -2.0]);
/// assert_eq!(fft::fftshift(frequencies, ..).to_vec()?, [-4.0, -2.0, 0.0, 2.0]);
/// # Ok::<(), sateen::Error>(())
/// ```
#[track_caller]
pub fn fftfreq<'a, T: Real>(length: usize, spacing: f64, device: &Device) -> Expr<'a, T> {
    Expr::build(|| Term::frequencies(length, spacing, false, T::DTYPE, device))
}

/// As [`fftfreq`], for [`rfft`].
#[track_caller]
pub fn rfftfreq<'a, T: Real>(length: usize, spacing: f64, device: &Device) -> Expr<'a, T> {
    Expr::build(|| Term::frequencies(length, spacing, true, T::DTYPE, device))
}

/// Rolls a spectrum so that frequency 0 lies in the middle of each of these axes.
#[track_caller]
pub fn fftshift<'a, T: AnyElement>(x: impl Operand<'a, T>, axes: impl Axes) -> Expr<'a, T> {
    Expr::build(|| x.into_expr().term?.fourier_shift(axes.chosen().over().axes, false))
}

/// The inverse of [`fftshift`].
#[track_caller]
pub fn ifftshift<'a, T: AnyElement>(x: impl Operand<'a, T>, axes: impl Axes) -> Expr<'a, T> {
    Expr::build(|| x.into_expr().term?.fourier_shift(axes.chosen().over().axes, true))
}
