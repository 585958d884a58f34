//! Applies a formula of `sateen-math` to blocks: its common path in vectors, and then its rare inputs one by one.

use sateen_math::{Element, Formula, Op};

use crate::hardware::span::Raw;
use crate::hardware::target::{Portable, Target};
use crate::isa::Isa;
use crate::loops::BLOCK;
use crate::loops::block::{Blocks, Operands, fill};
use crate::loops::numbers::{Exact, Numbers, lift, lower, lower_exact};

/// [`one_by_one`] for some formula that gives `R`.
type OneByOne<R> = fn(&[Blocks<'_>; 3], usize, &mut [Raw<R>; BLOCK], &[bool; BLOCK]);

/// Runs `F` with its branches on the flagged lanes of the block with this `number`.
#[inline(never)]
fn one_by_one<F: Formula>(inputs: &[Blocks; 3], number: usize, block: &mut [Raw<F::R>; BLOCK], flags: &[bool; BLOCK]) {
    for lane in 0..BLOCK {
        if flags[lane] {
            let at = number * BLOCK + lane;
            let b: F::B = if F::ARITY > 1 { element(&inputs[1], at) } else { Default::default() };
            let (a, c): (F::A, _) = (element(&inputs[0], at), if F::ARITY > 2 { element(&inputs[2], at) } else { b });
            block[lane] = Raw::new(lower_exact(F::apply::<Exact>(lift(a), lift(b), lift(c))));
        }
    }
}

#[inline(never)]
fn element<E: Element>(input: &Blocks<'_>, lane: usize) -> E {
    input.skip(lane as isize).span.read::<Raw<E>>().get()
}

/// The loop without vectors. One copy of it serves all the formulas that give `R`.
#[inline(never)]
fn portable<R: Element>(operands: &Operands<'_>, one_by_one: OneByOne<R>) {
    fill!(Portable::TOKEN, operands.output, number => {
        let mut block = [Raw::new(R::default()); BLOCK];
        one_by_one(&operands.inputs, number, &mut block, &[true; BLOCK]);
        block
    })
}

/// Whether `F` is short and makes the two parts of its result in different ways. The compiler would unroll its loop
/// whole and then fail to pack it into vectors, so it is not told the number of lanes.
const fn defeats_unrolling<F: Formula>() -> bool {
    F::R::DTYPE.is_complex() && (matches!(F::OP, Some(Op::Conj)) || (F::ARITY == 1 && !F::A::DTYPE.is_complex()))
}

/// Whether a whole block of `F` takes longer than the rest of a small call, so that it computes only the lanes that are used.
const fn is_costly<F: Formula>() -> bool {
    F::A::DTYPE.is_complex() && matches!(F::OP, Some(op) if op.cost() >= Op::Sqrt.cost())
}

#[inline(always)]
pub fn apply<S: Target, F: Formula>(s: S, operands: &Operands<'_>) {
    if const { matches!(S::ISA, Isa::Scalar) } {
        return portable(operands, one_by_one::<F>);
    }
    let (inputs, output) = (&operands.inputs, operands.output);
    let a = inputs[0].lanes::<Raw<F::A>>(output.blocks);
    let b = if const { F::ARITY > 1 } { Some(inputs[1].lanes::<Raw<F::B>>(output.blocks)) } else { None };
    let c = if const { F::ARITY > 2 } { Some(inputs[2].lanes::<Raw<F::B>>(output.blocks)) } else { b };
    fill!(s, output, number => {
        let (mut block, mut flags, mut any, mut lane) = ([Raw::new(F::R::default()); BLOCK], [false; BLOCK], false, 0);
        let lanes = match () {
            // Such numbers fill a vector with 8 at most, so the loop needs no remainder.
            _ if const { is_costly::<F>() } => (operands.used + 7).min(BLOCK) & !7,
            _ if const { defeats_unrolling::<F>() } => std::hint::black_box(BLOCK).min(BLOCK),
            _ => BLOCK,
        };
        while lane < lanes {
            let (b, c) = match (b, c) {
                (Some(b), Some(c)) if const { F::ARITY > 1 } => (b.get([number, lane]).get(), c.get([number, lane]).get()),
                _ => Default::default(),
            };
            let (value, flag) = lower::<F::R>(F::apply::<Numbers>(lift(a.get([number, lane]).get()), lift(b), lift(c)));
            (block[lane], flags[lane], any) = (Raw::new(value), flag, any | flag);
            lane += 1;
        }
        if any {
            // Copies, so that the common path's values can stay in registers.
            let mut again = block;
            one_by_one::<F>(inputs, number, &mut again, &{ flags });
            block = again;
        }
        block
    })
}
