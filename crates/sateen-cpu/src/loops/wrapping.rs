//! Loops on 8- and 16-bit integers as they lie in memory, for the operations whose low bits need only low bits.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::num::Wrapping;

use sateen_math::Op;

use super::map::{Blockwise, Each, Map, Operands};
use super::{BLOCK, Stream};
use crate::isa::{Isa, Loop, Target};

macro_rules! operations {
    ($($op:ident $trait:ident $operator:tt)*) => {
        $(
            struct $op<T>(PhantomData<T>);

            impl<T: Copy + std::ops::$trait<Output = T>> Blockwise for $op<T> {
                type Output = T;

                #[inline(always)]
                unsafe fn block<S: Target>([a, b, _]: [Stream; 3], output: &mut [MaybeUninit<T>; BLOCK]) {
                    for (lane, output) in output.iter_mut().enumerate() {
                        // SAFETY: the caller's promise.
                        output.write(unsafe { a.read::<T>(lane) $operator b.read::<T>(lane) });
                    }
                }
            }

            impl<T: Copy + std::ops::$trait<Output = T>> Loop for $op<T> {
                type Arguments = Operands;

                #[inline(always)]
                unsafe fn run<S: Target>(operands: &Operands) {
                    // SAFETY: the caller's promise.
                    unsafe { Each::<Self>::run::<S>(operands) }
                }
            }
        )*

        /// The loop for `op` on integers of `size` bytes, if there is one.
        pub fn function(op: Op, size: usize, isa: Isa) -> Option<Map> {
            match (op, size) {
                $(
                    (Op::$op, 1) => Some(isa.compile_narrow::<$op<Wrapping<u8>>>()),
                    (Op::$op, 2) => Some(isa.compile_narrow::<$op<Wrapping<u16>>>()),
                )*
                _ => None,
            }
        }
    };
}

operations!(Add Add + Subtract Sub - Multiply Mul * BitwiseAnd BitAnd & BitwiseOr BitOr | BitwiseXor BitXor ^);
