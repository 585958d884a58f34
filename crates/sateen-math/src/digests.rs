//! A fingerprint of every function's bits, by which any target or device shows that it computes what the others do.
//!
//! `digests.txt` has a line for each [`Case`]: a hash of its results on [`SAMPLES`] operands of every dtype that it
//! takes. [`mismatches`] checks this target against it.

use core::fmt;

use crate::element::sealed::Sealed;
use crate::{DType, Distribution, Element, Kind, Op, Pointwise, Scalar, with_element};

/// The committed digests.
pub const FILE: &str = include_str!("../digests.txt");

/// The number of results that each dtype adds to a digest.
pub const SAMPLES: usize = 384;

/// A function with a line in the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    /// A row of the table.
    Op(Op),
    /// The cast to this dtype.
    Cast(DType),
    /// Random values, at the positions from 0 of [`Case::DRAW`] under [`Case::SEED`].
    Draw(Distribution),
}

impl Case {
    /// The number of the draw that is digested.
    pub const DRAW: u64 = 0x1_0000_0003;
    /// The seed of the draw that is digested.
    pub const SEED: u64 = 0x0123_4567_89ab_cdef;

    /// Every case, in the order of the file.
    pub fn all() -> impl Iterator<Item = Case> {
        use Distribution::{Bits, NormalF32, NormalF64, UniformF32, UniformF64};
        let (ops, casts) = (Op::ALL.iter().map(|&op| Case::Op(op)), DType::ALL.iter().map(|&to| Case::Cast(to)));
        ops.chain(casts).chain([Bits, UniformF32, UniformF64, NormalF32, NormalF64].map(Case::Draw))
    }

    /// The dtypes of the operands.
    pub fn dtypes(self) -> impl Iterator<Item = DType> {
        DType::ALL.iter().copied().filter(move |&dtype| match self {
            Case::Op(op) => op.takes(dtype),
            Case::Cast(to) => !dtype.is_complex() || to.is_complex() || to == DType::Bool,
            Case::Draw(_) => dtype == DType::U64,
        })
    }

    /// Its [`operand`]. Real `pow` has a way of its own with multiples of a half, so a third of its exponents are such.
    pub fn operand(self, dtype: DType, position: usize, index: usize) -> Scalar {
        match (self, dtype.kind(), position, index) {
            (Case::Op(Op::Pow), Kind::Real, 1, 144..) if index % 3 == 1 => {
                Scalar::new((mix(index as u64) % 133) as f32 / 2.0 - 33.0).cast(dtype)
            }
            _ => operand(dtype, position, index),
        }
    }

    /// Result number `index` for operands of `dtype`, computed on this target.
    fn result(self, dtype: DType, index: usize) -> Option<Scalar> {
        let operands = [0, 1, 2].map(|position| self.operand(dtype, position, index));
        match self {
            Case::Op(op) => Scalar::apply(op, &operands[..op.arity()]),
            Case::Cast(to) => Some(operands[0].cast(to)),
            Case::Draw(kind) => {
                Pointwise::Draw(kind).evaluate(&[index as u64, Case::DRAW, Case::SEED].map(Scalar::new))
            }
        }
    }

    /// The digest of the results that `results` gives for each dtype.
    pub fn digest_with<I: IntoIterator<Item = Scalar>>(self, results: impl FnMut(DType) -> I) -> u64 {
        let all = self.dtypes().flat_map(results);
        all.zip(0..).fold(0, |sum, (value, position)| sum.wrapping_add(digest_of(position, value)))
    }

    /// The digest on this target.
    pub fn digest(self) -> u64 {
        self.digest_with(|dtype| (0..SAMPLES).filter_map(move |index| self.result(dtype, index)))
    }

    /// The digest in the file.
    pub fn committed(self) -> Option<u64> {
        let line = FILE.lines().nth(Case::all().position(|case| case == self)?)?;
        u64::from_str_radix(line.get(..16)?, 16).ok()
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Case::Op(op) => f.write_str(op.name()),
            Case::Cast(to) => write!(f, "cast to {to}"),
            Case::Draw(kind) => write!(f, "draw {kind:?}"),
        }
    }
}

/// The cases whose digest on this target is not the committed one.
pub fn mismatches() -> impl Iterator<Item = Case> {
    Case::all().filter(|case| case.committed() != Some(case.digest()))
}

/// Scatters the bits of `x`, one to one: a step of SplitMix64.
#[inline]
pub fn mix(x: u64) -> u64 {
    let x = x.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

/// The number of stored significand bits of a float dtype's parts, and the bits of infinity.
const fn format(dtype: DType) -> (u32, u64) {
    match dtype.real() {
        DType::BF16 => (7, 0x7f80),
        DType::F16 => (10, 0x7c00),
        DType::F32 => (23, 0x7f80_0000),
        _ => (52, 0x7ff << 52),
    }
}

/// The bits of each part of `value`, with all NaNs alike.
#[inline(always)]
pub fn canonical<T: Element>(value: T) -> [u64; 2] {
    let (magnitude, (_, infinity)) = (u64::MAX >> (65 - 8 * size_of::<T::Real>()), const { format(T::DTYPE) });
    let [re, im] = value.to_parts();
    let part = |bits| if const { T::DTYPE.is_float() } && bits & magnitude > infinity { u64::MAX } else { bits };
    [part(re), part(im)]
}

/// What `value` at `position` adds to a digest.
pub fn digest_of(position: u64, value: Scalar) -> u64 {
    let [re, im] = with_element!(value.dtype(), T => canonical(value.read::<T>()));
    mix(mix(mix(position) ^ re) ^ im)
}

/// Operand number `position` of sample `index`. The first 144 samples pair up 12 special values in every way; the rest
/// take turns to be random bits and numbers of modest size.
pub fn operand(dtype: DType, position: usize, index: usize) -> Scalar {
    let (width, (fraction, infinity)) = (8 * dtype.real().size() as u32, format(dtype));
    let (sign, one, unit) = (1u64 << (width - 1), infinity >> 1 & infinity, 1u64 << fraction);
    let part = |number: usize| {
        let random = mix((index * 8 + number) as u64);
        let special = if dtype.is_float() {
            let positive = [0, one, infinity, infinity + unit / 2, 1, infinity - 1];
            let turn = if number < 2 { [index % 12, index / 12][number] } else { random as usize & 0xff } % 12;
            positive[turn / 2] | (sign * (turn % 2) as u64)
        } else {
            let values = [0, 1, 2, 3, 7, 31, 32, 64, sign - 1, sign, u64::MAX - 1, u64::MAX];
            values[if number == 0 { index } else { index / 12 + number - 1 } % 12]
        };
        match (dtype.kind(), index) {
            (Kind::Bool, _) => random & 1,
            (_, ..144) => special,
            _ if index.is_multiple_of(3) => random,
            _ if dtype.is_float() => (one - 4 * unit + random % (10 * unit)) | (mix(random) & sign),
            _ => (random % 81).wrapping_sub(40),
        }
    };
    let parts = if dtype.is_complex() { [part(2 * position), part(2 * position + 1)] } else { [part(position), 0] };
    with_element!(dtype, T => Scalar::new(T::from_parts(parts)))
}
