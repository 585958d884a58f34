//! Quotients and remainders of integers by one divisor, which take a multiplication and no division.
//!
//! The method is Granlund and Montgomery's, for unsigned numbers. A negative `x` has the quotient `!(!x / divisor)`.

use std::hint::black_box;
use std::marker::PhantomData;
use std::mem::transmute;

use sateen_math::{DType, Element, Formula, Kind, Op, Pointwise};
use sateen_plan::backend::Address;

use super::block::{Each, Map, Operands};
use super::formula::Applied;
use crate::isa::Isa;
use crate::loops::target::{Loop, Target};
use crate::loops::{BLOCK, BlockPtr};

/// Whether [`Divided`] takes `F`.
pub const fn takes<F: Formula>() -> bool {
    matches!(F::OP, Some(Op::FloorDivide | Op::Remainder))
        && matches!(F::A::DTYPE, DType::I32 | DType::U32 | DType::I64 | DType::U64)
}

/// The loop for `F`, with a quicker way where all lanes share a divisor above 1.
pub struct Divided<F>(PhantomData<F>);

const HALF: u64 = u32::MAX as u64;

/// The high word of each lane's product with a factor, which comes as its low 32 bits and the rest.
#[inline(always)]
fn high_products_16(mut block: [u16; BLOCK], [factor, _]: [u64; 2]) -> [u16; BLOCK] {
    for x in &mut block {
        *x = ((u32::from(*x) * u32::from(factor as u16)) >> 16) as u16;
    }
    block
}

/// The same for 32 bits. Vectors multiply every second such lane.
#[inline(always)]
fn high_products_32(block: [u32; BLOCK], [factor, _]: [u64; 2]) -> [u32; BLOCK] {
    // SAFETY: integers of the same size in all.
    let (mut pairs, factor) = (unsafe { transmute::<[u32; BLOCK], [u64; BLOCK / 2]>(block) }, factor & HALF);
    for pair in &mut pairs {
        *pair = ((*pair & HALF) * factor) >> 32 | ((*pair >> 32) * factor) & !HALF;
    }
    // SAFETY: as above.
    unsafe { transmute(pairs) }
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

/// Writes what `divide` makes of each block of the first input.
///
/// # Safety
/// As for [`Loop::run`].
#[inline(always)]
unsafe fn each<S: Target, E>(operands: &Operands, divide: impl Fn([E; BLOCK]) -> [E; BLOCK]) {
    let Operands { inputs: [mut dividends, ..], mut output } = *operands;
    for done in 0..output.blocks {
        // SAFETY: `Operands` promises these blocks.
        unsafe { output.write::<S, _>(done, 1, divide(dividends.read(0))) };
        dividends.advance();
    }
}

impl<F: Formula> Loop for Divided<F> {
    type Arguments = Operands;

    #[inline(always)]
    unsafe fn run<S: Target>(operands: &Operands) {
        let (divisors, size) = (operands.inputs[1], F::A::DTYPE.size());
        let (signed, remainder) =
            const { (matches!(F::A::DTYPE.kind(), Kind::Signed), matches!(F::OP, Some(Op::Remainder))) };
        // SAFETY: the caller's promise, and each word has the size of the elements.
        unsafe {
            if divisors.step == 0
                && size == 4
                && let Some(divisor) = Divisor32::new(divisors.read(0), signed)
            {
                each::<S, _>(
                    operands,
                    #[inline(always)]
                    |block| divisor.divide(block, remainder),
                );
            } else if divisors.step == 0
                && size == 8
                && let Some(divisor) = Divisor64::new(divisors.read(0), signed)
            {
                each::<S, _>(
                    operands,
                    #[inline(always)]
                    |block| divisor.divide(block, remainder),
                );
            } else {
                S::compile::<Each<Applied<F>>>()(operands);
            }
        }
    }
}

/// The loop that applies `op` to a narrow integer `dtype` and one `i32`, and leaves the low bits, if `op` divides.
pub fn narrow(op: Op, dtype: DType, isa: Isa) -> Option<Map> {
    fn of<E: Narrow>(op: Op, isa: Isa) -> Option<Map> {
        match op {
            Op::FloorDivide => Some(isa.compile::<NarrowDivided<E, false>>()),
            Op::Remainder => Some(isa.compile::<NarrowDivided<E, true>>()),
            _ => None,
        }
    }
    match dtype {
        DType::I8 => of::<i8>(op, isa),
        DType::U8 => of::<u8>(op, isa),
        DType::I16 => of::<i16>(op, isa),
        DType::U16 => of::<u16>(op, isa),
        _ => None,
    }
}

trait Narrow: Element + Into<i32> {
    fn wrap(x: i32) -> Self;
}

macro_rules! narrow {
    ($($type:ty)*) => {$(
        impl Narrow for $type {
            #[inline(always)]
            fn wrap(x: i32) -> Self {
                x as Self
            }
        }
    )*};
}

narrow!(i8 u8 i16 u16);

#[inline(always)]
fn converted<A: Copy, B: Copy + Default>(block: [A; BLOCK], convert: impl Fn(A) -> B) -> [B; BLOCK] {
    let mut results = [B::default(); BLOCK];
    for lane in 0..BLOCK {
        results[lane] = convert(block[lane]);
    }
    results
}

struct NarrowDivided<E, const REMAINDER: bool>(PhantomData<E>);

impl<E: Narrow, const REMAINDER: bool> Loop for NarrowDivided<E, REMAINDER> {
    type Arguments = Operands;

    #[inline(always)]
    unsafe fn run<S: Target>(operands: &Operands) {
        let (divisors, signed) = (operands.inputs[1], const { matches!(E::DTYPE.kind(), Kind::Signed) });
        // SAFETY: the caller's promise, and a local block is valid for the loop on `i32`.
        unsafe {
            if let Some(divisor) = u16::try_from(divisors.read::<i32>(0)).ok().and_then(|x| Divisor16::new(x, signed)) {
                return each::<S, E>(
                    operands,
                    #[inline(always)]
                    |block| {
                        converted(divisor.divide(converted(block, |x| x.into() as u16), REMAINDER), |x| {
                            E::wrap(x.into())
                        })
                    },
                );
            }
            let op = if REMAINDER { Op::Remainder } else { Op::FloorDivide };
            let general = Pointwise::Op(op).dispatch(DType::I32, S::ISA).expect("`i32` can be divided");
            each::<S, E>(
                operands,
                #[inline(always)]
                |block| {
                    let mut wide = converted(block, E::into);
                    let address = wide.as_mut_ptr() as Address;
                    general(&Operands::new(BLOCK, address, &[BlockPtr::dense(address, size_of::<i32>()), divisors]));
                    converted(wide, E::wrap)
                },
            );
        }
    }
}
