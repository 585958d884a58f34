//! Quotients and remainders of integers by one divisor, which take a multiplication and no division.
//!
//! The method is Granlund and Montgomery's, for unsigned numbers. A negative `x` has the quotient `!(!x / divisor)`.

use std::hint::black_box;

use sateen_math::{DType, Element, Formula, Kind, Op, Pointwise};

use super::formula;
use super::narrow::with_narrow;
use crate::hardware::span::{Plain, Span, SpanMut};
use crate::hardware::target::{Target, compile};
use crate::isa::{Isa, TUNED};
use crate::loops::BLOCK;
use crate::loops::block::{Blocks, Map, Operands, fill, lanes};

/// Whether [`apply`] takes `F`.
pub const fn takes<F: Formula>() -> bool {
    TUNED
        && matches!(F::OP, Some(Op::FloorDivide | Op::Remainder))
        && matches!(F::A::DTYPE, DType::I32 | DType::U32 | DType::I64 | DType::U64)
}

const HALF: u64 = u32::MAX as u64;

/// The high word of each lane's product with a factor, which comes as its low 32 bits and the rest.
#[inline(always)]
fn high_products_16(block: [u16; BLOCK], [factor, _]: [u64; 2]) -> [u16; BLOCK] {
    lanes!(lane => ((u32::from(block[lane]) * u32::from(factor as u16)) >> 16) as u16)
}

/// The same for 32 bits. Vectors multiply every second such lane.
#[inline(always)]
fn high_products_32(block: [u32; BLOCK], [factor, _]: [u64; 2]) -> [u32; BLOCK] {
    let (mut pairs, factor) = (Span::of(&block).read::<[u64; BLOCK / 2]>(), factor & HALF);
    for pair in &mut pairs {
        *pair = ((*pair & HALF) * factor) >> 32 | ((*pair >> 32) * factor) & !HALF;
    }
    Span::of(&pairs).read()
}

/// The same for 64 bits, from four products of halves.
#[inline(always)]
fn high_products_64(mut block: [u64; BLOCK], [low, high]: [u64; 2]) -> [u64; BLOCK] {
    let (low, high) = (low & HALF, high & HALF);
    for x in &mut block {
        let middle = (*x >> 32) * low + (((*x & HALF) * low) >> 32);
        *x = (*x >> 32) * high + (middle >> 32) + (((*x & HALF) * high + (middle & HALF)) >> 32);
    }
    block
}

macro_rules! divisor {
    ($name:ident: $word:ty, $signed:ty, $double:ty, $high_products:ident) => {
        #[derive(Clone, Copy)]
        struct $name {
            divisor: $word,
            factor: [u64; 2],
            shift: u32,
            signed: bool,
        }

        impl $name {
            /// `None` unless it is above 1, where words are `signed` or not.
            #[inline(always)]
            fn new(divisor: $word, signed: bool) -> Option<$name> {
                if divisor < 2 || (signed && (divisor as $signed) < 0) {
                    return None;
                }
                let (shift, wide) = ((divisor - 1).ilog2(), <$double>::from(divisor));
                let factor = ((((2 << shift) - wide) << <$word>::BITS) / wide + 1) as u64;
                // Without `black_box`, the compiler rejoins the halves and multiplies by all 64 bits, one lane at a
                // time.
                Some($name { divisor, factor: [factor & HALF, factor >> 32].map(black_box), shift, signed })
            }

            /// Each lane's quotient, or else its `remainder`.
            #[inline(always)]
            fn divide(self, mut block: [$word; BLOCK], remainder: bool) -> [$word; BLOCK] {
                let sign = |x: $word| if self.signed { (x as $signed >> (<$word>::BITS - 1)) as $word } else { 0 };
                let mut sizes = block;
                sizes.iter_mut().for_each(|x| *x ^= sign(*x));
                let highs = $high_products(sizes, self.factor);
                for (lane, x) in block.iter_mut().enumerate() {
                    let quotient = (highs[lane] + ((sizes[lane] - highs[lane]) >> 1)) >> self.shift ^ sign(*x);
                    *x = if remainder { x.wrapping_sub(quotient.wrapping_mul(self.divisor)) } else { quotient };
                }
                block
            }
        }
    };
}

divisor!(Divisor16: u16, i16, u32, high_products_16);
divisor!(Divisor32: u32, i32, u64, high_products_32);
divisor!(Divisor64: u64, i64, u128, high_products_64);

/// The loop for `F`, with a quicker way where all lanes share a divisor above 1.
#[inline(always)]
pub fn apply<S: Target, F: Formula>(s: S, operands: &Operands<'_>) {
    let Operands { inputs: [dividends, divisors, _], output, .. } = *operands;
    let (signed, remainder) =
        const { (matches!(F::A::DTYPE.kind(), Kind::Signed), matches!(F::OP, Some(Op::Remainder))) };
    macro_rules! by_shared {
        ($Divisor:ident) => {
            if let Some(divisor) = $Divisor::new(divisors.span.read(), signed).filter(|_| divisors.stride == 0) {
                let dividends = dividends.whole(output.blocks);
                return fill!(s, output, number => divisor.divide(dividends.get([number]), remainder));
            }
        };
    }
    if const { F::A::DTYPE.size() == 4 } {
        by_shared!(Divisor32)
    } else {
        by_shared!(Divisor64)
    }
    formula::apply::<S, F>(s, operands)
}

/// The loop that applies `op` to a narrow integer `dtype` and one `i32`, and leaves the low bits, if `op` divides.
pub fn narrow(op: Op, dtype: DType, isa: Isa) -> Option<Map> {
    with_narrow!(dtype, E => match op {
        _ if !TUNED => None,
        Op::FloorDivide => Some::<Map>(compile!(isa, |s, operands| divide(s, operands, false, |x| x as E))),
        Op::Remainder => Some::<Map>(compile!(isa, |s, operands| divide(s, operands, true, |x| x as E))),
        _ => None,
    })
}

/// Divides narrow integers at their own width, or if the divisor does not allow that, as `i32`.
#[inline(always)]
fn divide<S: Target, E>(s: S, operands: &Operands<'_>, remainder: bool, wrap: impl Fn(i32) -> E)
where
    E: Element + Plain + Into<i32>,
{
    let Operands { inputs: [dividends, divisors, _], output, .. } = *operands;
    let (dividends, signed) = (dividends.lanes::<E>(output.blocks), const { matches!(E::DTYPE.kind(), Kind::Signed) });
    if let Some(divisor) = u16::try_from(divisors.span.read::<i32>()).ok().and_then(|x| Divisor16::new(x, signed)) {
        return fill!(s, output, number => {
            let results = divisor.divide(lanes!(lane => dividends.get([number, lane]).into() as u16), remainder);
            lanes!([BLOCK] lane => wrap(results[lane].into()))
        });
    }
    let op = if remainder { Op::Remainder } else { Op::FloorDivide };
    let general = Pointwise::Op(op).dispatch(DType::I32, S::ISA).expect("`i32` can be divided");
    fill!(s, output, number => {
        let mut wide: [i32; BLOCK] = lanes!(lane => dividends.get([number, lane]).into());
        let span = SpanMut::of_mut(&mut wide);
        general.run(&Operands::new(BLOCK, span, &[Blocks::dense(span, size_of::<i32>()), divisors]));
        lanes!([BLOCK] lane => wrap(wide[lane]))
    })
}
