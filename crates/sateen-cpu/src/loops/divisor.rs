//! Quotients and remainders of integers by one divisor, which take a multiplication and no division.
//!
//! The method is Granlund and Montgomery's, for unsigned numbers. A negative `x` has the quotient `!(!x / divisor)`.

use std::marker::PhantomData;

use sateen_math::{DType, Element, Formula, Kind, Op};

use super::BLOCK;
use super::map::{Applied, Each, Operands};
use crate::isa::{Loop, Target};

/// Whether [`Divided`] takes `F`.
pub const fn takes<F: Formula>() -> bool {
    matches!(F::OP, Some(Op::FloorDivide | Op::Remainder))
        && matches!(F::A::DTYPE, DType::I32 | DType::U32 | DType::I64 | DType::U64)
}

/// The loop for `F`, with a quicker way where all lanes share a divisor above 1.
pub struct Divided<F>(PhantomData<F>);

#[inline(always)]
fn high_product_32(a: u32, b: u32) -> u32 {
    ((u64::from(a) * u64::from(b)) >> 32) as u32
}

/// It takes four products of halves, which is what vectors have.
#[inline(always)]
fn high_product_64(a: u64, b: u64) -> u64 {
    const HALF: u64 = u32::MAX as u64;
    let middle = (a >> 32) * (b & HALF) + (((a & HALF) * (b & HALF)) >> 32);
    (a >> 32) * (b >> 32) + (middle >> 32) + (((a & HALF) * (b >> 32) + (middle & HALF)) >> 32)
}

macro_rules! divide {
    ($name:ident: $word:ty, $signed:ty, $double:ty, $high_product:ident) => {
        /// Runs the loop if its divisor is of that kind, and tells whether it is.
        ///
        /// # Safety
        /// As for [`Loop::run`].
        #[inline(always)]
        unsafe fn $name<F: Formula, S: Target>(operands: &Operands) -> bool {
            let Operands { inputs: [mut dividends, divisors, _], mut output } = *operands;
            let signed = matches!(F::A::DTYPE.kind(), Kind::Signed);
            // SAFETY: `Operands` promises a block.
            let divisor: $word = unsafe { divisors.read(0) };
            if divisors.step != 0 || divisor < 2 || (signed && (divisor as $signed) < 0) {
                return false;
            }
            let (shift, wide) = ((divisor - 1).ilog2(), <$double>::from(divisor));
            let factor = ((((2 << shift) - wide) << <$word>::BITS) / wide + 1) as $word;
            for done in 0..output.blocks {
                // SAFETY: `Operands` promises these blocks, the queue and the spill.
                let mut block: [$word; BLOCK] = unsafe { dividends.read(0) };
                for x in &mut block {
                    let sign = if signed { (*x as $signed >> (<$word>::BITS - 1)) as $word } else { 0 };
                    let (size, high) = (*x ^ sign, $high_product(*x ^ sign, factor));
                    let quotient = (high + ((size - high) >> 1)) >> shift ^ sign;
                    let rest = x.wrapping_sub(quotient.wrapping_mul(divisor));
                    *x = if const { matches!(F::OP, Some(Op::Remainder)) } { rest } else { quotient };
                }
                // SAFETY: as above.
                unsafe { output.write::<S, _>(done, 1, block) };
                dividends.advance();
            }
            true
        }
    };
}

divide!(divide_32: u32, i32, u64, high_product_32);
divide!(divide_64: u64, i64, u128, high_product_64);

impl<F: Formula> Loop for Divided<F> {
    type Arguments = Operands;

    #[inline(always)]
    unsafe fn run<S: Target>(operands: &Operands) {
        // SAFETY: the caller's promise.
        unsafe {
            let short = const { F::A::DTYPE.size() == size_of::<u32>() };
            if !(if short { divide_32::<F, S>(operands) } else { divide_64::<F, S>(operands) }) {
                S::compile::<Each<Applied<F>>>()(operands);
            }
        }
    }
}
