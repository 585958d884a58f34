//! Seeded random numbers. Element `i` of draw number `d` is Philox4x32-10 of the counter (i, d) under the seed, so a draw
//! is an expression like any other: it fuses, and is the same on every device.

use std::array::from_fn;
use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use sateen_math::{DType, Distribution, Kind, Op, Pointwise, Scalar, scalar};
use sateen_plan::{Result, ensure, error};

use crate::node::Source;
use crate::small::is_unobserved;
use crate::term::whole_number;
use crate::{DefaultMode, Device, Term, buffer, draws, record};

/// What a saved generator starts with: a name, and the version of the format.
const STATE_HEADER: &[u8; 8] = b"SATRNG\0\x01";

/// A seed and a count of draws. A clone goes its own way.
#[derive(Debug)]
pub struct Rng {
    seed: u64,
    /// Shared with the recordings that advance it.
    draws: Arc<AtomicU64>,
    /// When it was made, by the buffers' clock.
    made_at: u64,
    /// Set if it stands for a generator that an exported function is given. `seed` then means nothing.
    unknown: Option<Arc<Unknown>>,
}

/// The state of a generator that is known only when exported code runs.
#[derive(Debug)]
struct Unknown {
    seed: Term,
    /// The number of its first draw.
    first: Term,
    /// Whether anything has tried to read it.
    was_saved: Arc<AtomicBool>,
}

impl Clone for Rng {
    fn clone(&self) -> Rng {
        Rng { unknown: self.unknown.clone(), ..Rng::after(self.seed, self.draws.load(Relaxed)) }
    }
}

impl Rng {
    /// A generator that has made no draw.
    pub fn new(seed: u64) -> Rng {
        Rng::after(seed, 0)
    }

    fn after(seed: u64, draws: u64) -> Rng {
        Rng { seed, draws: Arc::new(draws.into()), made_at: buffer::now(), unknown: None }
    }

    /// An independent generator, whose seed is this one's next draw.
    pub fn split(&self) -> Rng {
        if let Some(Unknown { seed, was_saved, .. }) = self.unknown.as_deref() {
            let seed = self.draw(Distribution::Bits, &[], &seed.device().unwrap_or_default()).expect("a 0-d draw fits");
            let unknown = Unknown { seed, first: Term::constant(0u64), was_saved: was_saved.clone() };
            return Rng { unknown: Some(unknown.into()), ..Rng::new(0) };
        }
        let number = self.draws.fetch_add(1, Relaxed);
        draws::note(&self.draws, self.made_at, number, None);
        let position = [0, number, self.seed].map(Scalar::new);
        Rng::new(Pointwise::Draw(Distribution::Bits).evaluate(&position).expect("it takes `u64`").to())
    }

    /// The state: an 8-byte header with the format's version, then the seed and the count as little-endian `u64`.
    pub fn to_bytes(&self) -> Vec<u8> {
        let [seed, draws] = self.state().map(u64::to_le_bytes);
        [*STATE_HEADER, seed, draws].concat()
    }

    /// The seed and the count.
    pub(crate) fn state(&self) -> [u64; 2] {
        self.unknown.iter().for_each(|unknown| unknown.was_saved.store(true, Relaxed));
        [self.seed, self.draws.load(Relaxed)]
    }

    /// Two handles on one generator, whose [state](Rng::state) is the elements of a traced array.
    #[cfg(feature = "export")]
    pub(crate) fn stand_ins(state: &crate::Array) -> Result<[Rng; 2]> {
        let unknown = Unknown { seed: state.at_flat(0)?.0, first: state.at_flat(1)?.0, was_saved: Arc::default() };
        let rng = Rng { unknown: Some(unknown.into()), ..Rng::new(0) };
        Ok([Rng { draws: rng.draws.clone(), unknown: rng.unknown.clone(), ..rng }, rng])
    }

    /// The draws that a stand-in has made, unless something was made from its state, which is meaningless.
    #[cfg(feature = "export")]
    pub(crate) fn draws_of_stand_in(&self) -> Option<u64> {
        (!self.unknown.as_ref()?.was_saved.load(Relaxed)).then(|| self.draws.load(Relaxed))
    }

    /// The generator that [`Rng::to_bytes`] saved.
    pub fn from_bytes(bytes: &[u8]) -> Result<Rng> {
        match bytes.as_chunks() {
            ([header, seed, draws], []) if header == STATE_HEADER => {
                Ok(Rng::after(u64::from_le_bytes(*seed), u64::from_le_bytes(*draws)))
            }
            ([header, ..], _) if header[..7] == STATE_HEADER[..7] && header[7] > STATE_HEADER[7] => Err(error!(
                Format,
                "restore: the generator state has version {}, which needs a newer Sateen", header[7]
            )),
            _ => Err(error!(Format, "restore: these {} bytes are not a whole generator state", bytes.len())),
        }
    }

    /// The next draw. Callers check their arguments first, so that a mistake does not advance the generator.
    pub(crate) fn draw(&self, distribution: Distribution, shape: &[usize], device: &Device) -> Result<Term> {
        let index = Term::iota(shape, Some(device))?.cast(DType::U64)?;
        let number = self.draws.fetch_add(1, Relaxed);
        let (seed, (start, offset)) = match self.unknown.as_deref() {
            Some(Unknown { seed, first, .. }) => (seed.clone(), (Some(first.clone()), number)),
            None => {
                let (start, offset) = record::draw_number(&self.draws, number)?;
                (Term::scalar(self.seed), (start.map(Term::from), offset))
            }
        };
        let offset = Term::scalar(offset);
        draws::note(&self.draws, self.made_at, number, Some(&offset));
        let number = start.map_or(Ok(offset.clone()), |start| start.binary(Op::Add, &offset))?;
        let function = Pointwise::Draw(distribution);
        let dtype = function.result(DType::U64).expect("it takes `u64`");
        Term::function("random", function, [index, number, seed], dtype)
    }

    /// The parameters of a distribution, cast and checked to broadcast to `shape`.
    fn parameters(name: &str, parameters: [&Term; 2], shape: &[usize], dtype: DType) -> Result<[Term; 2]> {
        let [a, b] = parameters.map(|parameter| parameter.stretched(name, shape).and_then(|_| parameter.cast(dtype)));
        Ok([a?, b?])
    }

    /// Values from `low` up to but not including `high`, of a real float dtype.
    pub fn uniform(&self, low: &Term, high: &Term, shape: &[usize], dtype: DType, device: &Device) -> Result<Term> {
        ensure!(dtype.kind() == Kind::Real, DType, "uniform: draws real floats, not {dtype}");
        let [low, high] = Rng::parameters("uniform", [low, high], shape, dtype)?;
        let (wide_low, wide_high) = (low.cast(dtype.compute())?, high.cast(dtype.compute())?);
        if let (Source::Number(low), Source::Number(high)) = (&wide_low.0.source, &wide_high.0.source) {
            let width = Scalar::new(high.value.to::<f64>() - low.value.to::<f64>()).cast(dtype.compute());
            ensure!(width.to::<f64>().is_finite(), Value, "uniform: the range is not finite in {dtype}");
        }
        let unit = self.draw(
            if dtype == DType::F64 { Distribution::UniformF64 } else { Distribution::UniformF32 },
            shape,
            device,
        )?;
        let value =
            Term::apply(Op::Fma, &[&unit, &wide_high.binary(Op::Subtract, &wide_low)?, &wide_low])?.cast(dtype)?;
        // Rounding can reach the open end, which then counts as the closed one.
        value.binary(Op::Equal, &high)?.select(&low, &value)
    }

    /// Normal values of a real float dtype. A deviation that is a number must not be negative.
    pub fn normal(
        &self,
        mean: &Term,
        deviation: &Term,
        shape: &[usize],
        dtype: DType,
        device: &Device,
    ) -> Result<Term> {
        ensure!(dtype.kind() == Kind::Real, DType, "normal: draws real floats, not {dtype}");
        let negative = deviation.as_number().is_some_and(|deviation| deviation.to::<f64>() < 0.0);
        ensure!(!negative, Value, "normal: the scale is negative");
        let [mean, deviation] = Rng::parameters("normal", [mean, deviation], shape, dtype.compute())?;
        let unit = self.draw(
            if dtype == DType::F64 { Distribution::NormalF64 } else { Distribution::NormalF32 },
            shape,
            device,
        )?;
        Term::apply(Op::Fma, &[&unit, &deviation, &mean])?.cast(dtype)
    }

    /// Integers from `low` to `last`, both included. An empty range is an error between numbers, and gives `low` otherwise.
    ///
    /// A fraction of 128 random bits, from two draws, is scaled to the range, so no value is favoured by more than 2^−64.
    pub fn integers(&self, low: &Term, last: &Term, shape: &[usize], dtype: DType, device: &Device) -> Result<Term> {
        ensure!(!dtype.is_float(), DType, "integers: draws integers, not {dtype}");
        if let [Some(low), Some(last)] = [low, last].map(|end| end.as_number().map(whole_number)) {
            ensure!(low <= last, Value, "integers: the range from {low} to {last} is empty");
        }
        let [low, last] = Rng::parameters("integers", [low, last], shape, dtype)?;
        let (low, last) = (low.cast(DType::U64)?, last.binary(Op::Maximum, &low)?.cast(DType::U64)?);
        let count = last.binary(Op::Subtract, &low)?.binary(Op::Add, &Term::constant(1u64))?;
        let (upper, lower) =
            (self.draw(Distribution::Bits, shape, device)?, self.draw(Distribution::Bits, shape, device)?);
        let high_half = |bits: &Term| {
            Term::function("integers", Pointwise::MultiplyHigh, [bits.clone(), count.clone()], DType::U64)
        };
        let middle = upper.binary(Op::Multiply, &count)?;
        let carry = middle.binary(Op::Add, &high_half(&lower)?)?.binary(Op::Less, &middle)?;
        // A count of 0 is all 2^64 values.
        count.select(&high_half(&upper)?.binary(Op::Add, &carry)?, &upper)?.binary(Op::Add, &low)?.cast(dtype)
    }
}

/// Draws of a few `f64` or `i64` with no term, one element at a time. Each fills `elements` with the bits of the draw above,
/// or gives `None`, having drawn nothing, for bad arguments and wherever the draw must be a term.
impl Rng {
    /// Each element is what `finish` makes of its part of the next `N` draws.
    #[inline(always)]
    fn fill<const N: usize, T>(
        &self,
        from: Distribution,
        elements: &mut [T],
        finish: impl Fn([Scalar; N]) -> T,
    ) -> Option<()> {
        (is_unobserved() && Device::cpu().immediate().is_some()).then_some(())?;
        let (first, _mode) = (self.draws.fetch_add(N as u64, Relaxed), DefaultMode::enter());
        for (element, index) in elements.iter_mut().zip(0u64..) {
            let position =
                |later: usize| black_box([index, first.wrapping_add(later as u64), self.seed].map(Scalar::new));
            *element = black_box(finish(from_fn(|later| {
                Pointwise::Draw(from).evaluate(&position(later)).expect("it takes `u64`")
            })));
        }
        Some(())
    }

    /// As [`Rng::uniform`].
    #[inline]
    pub fn fill_uniform(&self, low: f64, high: f64, elements: &mut [f64]) -> Option<()> {
        (high - low).is_finite().then_some(())?;
        self.fill(Distribution::UniformF64, elements, |[unit]| {
            let value = scalar::fma(unit.to(), black_box(high) - low, low);
            if value == high { low } else { value }
        })
    }

    /// As [`Rng::normal`].
    #[inline]
    pub fn fill_normal(&self, mean: f64, deviation: f64, elements: &mut [f64]) -> Option<()> {
        deviation.is_sign_positive().then_some(())?;
        self.fill(Distribution::NormalF64, elements, |[unit]| scalar::fma(unit.to(), deviation, mean))
    }

    /// As [`Rng::integers`].
    #[inline]
    pub fn fill_integers(&self, low: i64, last: i64, elements: &mut [i64]) -> Option<()> {
        let count = (low <= last).then(|| u128::from(last.abs_diff(low)) + 1)?;
        self.fill(Distribution::Bits, elements, |halves: [Scalar; 2]| {
            let [upper, lower] = halves.map(|half| u128::from(half.to::<u64>()) * count);
            low.wrapping_add(((upper + (lower >> 64)) >> 64) as i64)
        })
    }
}
