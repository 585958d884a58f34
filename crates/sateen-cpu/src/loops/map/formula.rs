//! Applies a formula of `sateen-math` to a block: its common path in vectors, and then its rare inputs one by one.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use sateen_math::{Element, Formula, Op};

use super::block::Blockwise;
use crate::isa::Isa;
use crate::loops::numbers::{Exact, Numbers, lift, lower, lower_exact, read};
use crate::loops::target::Target;
use crate::loops::{BLOCK, BlockPtr};

/// One lane of each of a formula's operands.
///
/// # Safety
/// The inputs that it uses are readable.
#[inline(always)]
unsafe fn operands<F: Formula>([a, b, c]: [BlockPtr; 3], lane: usize) -> (F::A, F::B, F::B) {
    // SAFETY: the caller's promise.
    unsafe {
        let b = if F::ARITY > 1 { read(b, lane) } else { F::B::default() };
        (read(a, lane), b, if F::ARITY > 2 { read(c, lane) } else { b })
    }
}

/// Runs `F` with its branches on the lanes that are flagged.
///
/// # Safety
/// As for [`Blockwise::block`].
#[inline(never)]
unsafe fn one_by_one<F: Formula>(
    inputs: &[BlockPtr; 3],
    output: &mut [MaybeUninit<F::R>; BLOCK],
    flags: [bool; BLOCK],
) {
    for lane in (0..BLOCK).filter(|&lane| flags[lane]) {
        // SAFETY: the caller's promise.
        let (a, b, c) = unsafe { operands::<F>(*inputs, lane) };
        output[lane] =
            MaybeUninit::new(lower_exact(F::apply::<Exact>(lift(a), lift::<_, F::B>(b), lift::<_, F::B>(c))));
    }
}

/// Whether `F` is short and makes the two parts of its result in different ways. The compiler would unroll its loop
/// whole and then fail to pack it into vectors, so it is not told the number of lanes.
const fn defeats_unrolling<F: Formula>() -> bool {
    F::R::DTYPE.is_complex() && (matches!(F::OP, Some(Op::Conj)) || (F::ARITY == 1 && !F::A::DTYPE.is_complex()))
}

/// A formula's common path on all lanes at once, and then its rare lanes one by one.
pub struct Applied<F>(PhantomData<F>);

impl<F: Formula> Blockwise for Applied<F> {
    type Output = F::R;

    #[inline(always)]
    unsafe fn block<S: Target>(inputs: [BlockPtr; 3], output: &mut [MaybeUninit<F::R>; BLOCK]) {
        if const { matches!(S::ISA, Isa::Scalar) } {
            // SAFETY: the caller's promise.
            return unsafe { one_by_one::<F>(&inputs, output, [true; BLOCK]) };
        }
        let (mut lane, mut flags, mut any) = (0, [false; BLOCK], false);
        let lanes = if const { defeats_unrolling::<F>() } { std::hint::black_box(1) * BLOCK } else { BLOCK };
        while lane < lanes {
            // SAFETY: the caller's promise.
            let (a, b, c) = unsafe { operands::<F>(inputs, lane) };
            let (value, flag) = lower::<F::R>(F::apply::<Numbers>(lift(a), lift::<_, F::B>(b), lift::<_, F::B>(c)));
            // SAFETY: `lanes` is `BLOCK`.
            unsafe { output.get_unchecked_mut(lane).write(value) };
            (flags[lane], any) = (flag, any | flag);
            lane += 1;
        }
        if any {
            // Copies, so that the common path's values can stay in registers.
            let (inputs, mut again) = ([inputs[0], inputs[1], inputs[2]], *output);
            // SAFETY: the caller's promise.
            unsafe { one_by_one::<F>(&inputs, &mut again, flags) };
            *output = again;
        }
    }
}
