//! The sine and the cosine of one angle together, which is nearly half the work of each apart.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use sateen_math::formulas::circular;
use sateen_math::lane::{Ieee, Lane, Lanes, Value};
use sateen_math::{Complex, DType, Formula, Op};

use super::map::{Blockwise, Each, Map, common_abreast, one_by_one};
use super::{BLOCK, Stream};
use crate::isa::{Isa, Target};

/// The loop that gives the sines of its first input, and writes the cosines to its second, which overlaps nothing.
pub fn function(dtype: DType, isa: Isa) -> Option<Map> {
    match dtype {
        DType::F32 => Some(isa.compile::<Each<Both<f32>>>()),
        DType::F64 => Some(isa.compile::<Each<Both<f64>>>()),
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

impl<T: Copy> Blockwise for Both<T>
where
    Self: Formula<R = Complex<T>>,
{
    type Output = T;

    #[inline(always)]
    unsafe fn block<S: Target>(inputs: [Stream; 3], sines: &mut [MaybeUninit<T>; BLOCK]) {
        let (mut cosines, mut flags, mut any) = (*sines, [true; BLOCK], S::ISA == Isa::Scalar);
        if const { !matches!(S::ISA, Isa::Scalar) } {
            let keep = |lane: usize, pair: Complex<T>, flag: bool| {
                (sines[lane], cosines[lane]) = (MaybeUninit::new(pair.re), MaybeUninit::new(pair.im));
                (flags[lane], any) = (flag, any | flag);
            };
            // SAFETY: the caller's promise.
            unsafe { common_abreast::<Self, S>(inputs, keep) };
        }
        // SAFETY: the caller's promise, in which the second input's block is writable. Each flagged pair is written.
        unsafe {
            let room = inputs[1].address as *mut MaybeUninit<T>;
            room.cast::<[MaybeUninit<T>; BLOCK]>().write_unaligned(cosines);
            if any {
                // Copies, so that the common path's values can stay in registers.
                let (inputs, mut again, mut pairs) = ([inputs[0]; 3], *sines, [MaybeUninit::uninit(); BLOCK]);
                one_by_one::<Self>(&inputs, &mut pairs, flags);
                for lane in (0..BLOCK).filter(|&lane| flags[lane]) {
                    again[lane].write(pairs[lane].assume_init().re);
                    room.add(lane).write_unaligned(MaybeUninit::new(pairs[lane].assume_init().im));
                }
                *sines = again;
            }
        }
    }
}
