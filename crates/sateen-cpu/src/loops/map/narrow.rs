//! Loops on 8- and 16-bit integers as they lie in memory, where those give the bits of their `i32` formulas.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::num::Wrapping;
use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Neg, Sub};

use sateen_math::{Op, Pointwise};

use super::block::{Blockwise, Each, Map};
use crate::isa::Isa;
use crate::loops::target::Target;
use crate::loops::{BLOCK, BlockPtr};

/// Chooses by a mask. Given an `if`, the compiler chooses which operand to load, one lane at a time.
trait Blend: Sized + BitAnd<Output = Self> + BitXor<Output = Self> {
    fn mask(set: bool) -> Self;
}

impl<T: From<bool>> Blend for Wrapping<T>
where
    Self: BitAnd<Output = Self> + BitXor<Output = Self> + Neg<Output = Self>,
{
    #[inline(always)]
    fn mask(set: bool) -> Self {
        -Wrapping(T::from(set))
    }
}

macro_rules! loops {
    ($($name:ident<$T:ident: $bound:path>($($operand:ident: $type:ty),*) -> $result:ty = $value:expr;)*) => {$(
        struct $name<$T>(PhantomData<$T>);

        impl<$T: Copy + $bound> Blockwise for $name<$T> {
            type Output = $result;

            #[inline(always)]
            unsafe fn block<S: Target>([$($operand,)* ..]: [BlockPtr; 3], output: &mut [MaybeUninit<$result>; BLOCK]) {
                for (lane, output) in output.iter_mut().enumerate() {
                    // SAFETY: the caller's promise.
                    let ($($operand),*) = unsafe { ($($operand.read::<$type>(lane)),*) };
                    output.write($value);
                }
            }
        }
    )*};
}

loops! {
    WrappingAdd<T: Add<Output = T>>(a: T, b: T) -> T = a + b;
    WrappingSub<T: Sub<Output = T>>(a: T, b: T) -> T = a - b;
    WrappingMul<T: Mul<Output = T>>(a: T, b: T) -> T = a * b;
    And<T: BitAnd<Output = T>>(a: T, b: T) -> T = a & b;
    Or<T: BitOr<Output = T>>(a: T, b: T) -> T = a | b;
    Xor<T: BitXor<Output = T>>(a: T, b: T) -> T = a ^ b;
    Select<T: Blend>(condition: u8, a: T, b: T) -> T = b ^ ((a ^ b) & T::mask(condition != 0));
}

/// The loop for `function` on the low `size` bytes of its integers, if the low bytes of its result need no others.
pub fn wrapping(function: Pointwise, size: usize, isa: Isa) -> Option<Map> {
    macro_rules! table {
        ($T:ty) => {
            Some(match function {
                Pointwise::Op(Op::Add) => isa.compile_narrow::<Each<WrappingAdd<$T>>>(),
                Pointwise::Op(Op::Subtract) => isa.compile_narrow::<Each<WrappingSub<$T>>>(),
                Pointwise::Op(Op::Multiply) => isa.compile_narrow::<Each<WrappingMul<$T>>>(),
                Pointwise::Op(Op::BitwiseAnd) => isa.compile_narrow::<Each<And<$T>>>(),
                Pointwise::Op(Op::BitwiseOr) => isa.compile_narrow::<Each<Or<$T>>>(),
                Pointwise::Op(Op::BitwiseXor) => isa.compile_narrow::<Each<Xor<$T>>>(),
                Pointwise::Select => isa.compile_narrow::<Each<Select<$T>>>(),
                _ => return None,
            })
        };
    }
    if size == 1 { table!(Wrapping<u8>) } else { table!(Wrapping<u16>) }
}
