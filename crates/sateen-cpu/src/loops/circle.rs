//! The sine and the cosine of one angle together, which is nearly half the work of each apart.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use sateen_math::formulas::circular;
use sateen_math::lane::{Ieee, Lane, Lanes, Value};
use sateen_math::{Complex, DType, Formula, Op};

use super::map::{Applied, Blockwise, Each, Map};
use super::{BLOCK, Stream};
use crate::isa::{Isa, Target};

/// The loop that gives pairs of a sine and a cosine, and the loops that take each out of those.
pub fn loops(dtype: DType, isa: Isa) -> Option<(Map, [Map; 2])> {
    macro_rules! of {
        ($T:ty) => {
            Some((
                isa.compile::<Each<Applied<Both<$T>>>>(),
                [isa.compile::<Each<Part<$T, 0>>>(), isa.compile::<Each<Part<$T, 1>>>()],
            ))
        };
    }
    match dtype {
        DType::F32 => of!(f32),
        DType::F64 => of!(f64),
        _ => None,
    }
}

struct Both<T>(PhantomData<T>);

impl<T: Ieee + Value<Part = T>> Formula for Both<T>
where
    Complex<T>: Value<Part = T>,
{
    const ARITY: usize = 1;
    const OP: Option<Op> = Some(Op::Sin);
    type A = T;
    type B = T;
    type R = Complex<T>;

    #[inline(always)]
    fn apply<M: Lanes>(x: T::On<M>, _: T::On<M>, _: T::On<M>) -> <Complex<T> as Value>::On<M> {
        let (sin, cos) = circular::sin_cos::<M, T>(Lane(T::split::<M>(x)[0]));
        Complex::<T>::join::<M>([sin.0, cos.0])
    }
}

struct Part<T, const PART: usize>(PhantomData<T>);

impl<T: Copy, const PART: usize> Blockwise for Part<T, PART> {
    type Output = T;

    #[inline(always)]
    unsafe fn block<S: Target>([input, ..]: [Stream; 3], output: &mut [MaybeUninit<T>; BLOCK]) {
        // SAFETY: the caller's promise.
        let pairs: [[T; 2]; BLOCK] = unsafe { input.read(0) };
        for (output, pair) in output.iter_mut().zip(&pairs) {
            output.write(pair[PART]);
        }
    }
}
