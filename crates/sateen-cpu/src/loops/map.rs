//! A loop around each formula, and around common pairs of them.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use sateen_math::lane::{Ieee, Lane, Lanes, Value};
use sateen_math::{DType, Element, Formula, Function, Kind, Op, Visitor};
use sateen_plan::backend::Address;

use super::numbers::{Exact, Numbers, lift, lower, lower_exact, read};
use super::traffic::{self, Ahead, LAG, Spill};
use super::{BLOCK, Stream, convert};
use crate::isa::{Compiled, Isa, Loop, Target};

/// What an elementwise loop works on. Each stream that it uses is valid for `blocks` blocks. The output is dense, and
/// overlaps an input only if both start at one address and its elements are no larger.
#[derive(Clone, Copy)]
pub struct Operands {
    pub blocks: usize,
    pub output: Address,
    pub inputs: [Stream; 3],
    pub ahead: Ahead,
    pub spill: Spill,
}

impl Operands {
    /// For a loop over at least `lanes` lanes, of one input or more.
    #[inline(always)]
    pub fn new(lanes: usize, output: Address, inputs: &[Stream]) -> Operands {
        let input = |number: usize| inputs[number.min(inputs.len() - 1)];
        let (ahead, spill) = Default::default();
        Operands { blocks: lanes.div_ceil(BLOCK), output, inputs: [input(0), input(1), input(2)], ahead, spill }
    }
}

/// An elementwise loop.
pub type Map = Compiled<Operands>;

/// What an elementwise loop does with one block.
pub trait Blockwise {
    type Output: Copy;

    /// Fills `output` from the inputs' present blocks.
    ///
    /// # Safety
    /// The processor has `S`, and the blocks are readable.
    unsafe fn block<S: Target>(inputs: [Stream; 3], output: &mut [MaybeUninit<Self::Output>; BLOCK]);
}

/// The loop around a [`Blockwise`].
pub struct Each<B>(PhantomData<B>);

impl<B: Blockwise> Loop for Each<B> {
    type Arguments = Operands;

    #[inline(always)]
    unsafe fn run<S: Target>(operands: &Operands) {
        let Operands { blocks, output, inputs: [mut a, mut b, mut c], mut ahead, spill } = *operands;
        let (mut done, bytes) = (0, BLOCK * size_of::<B::Output>());
        let unspilled = if spill.to == 0 { usize::MAX } else { LAG };
        while done < blocks {
            let mut block = [MaybeUninit::uninit(); BLOCK];
            // SAFETY: `Operands` promises these blocks, the queue and the spill.
            unsafe {
                B::block::<S>([a, b, c], &mut block);
                (output as *mut [MaybeUninit<B::Output>; BLOCK]).add(done).write_unaligned(block);
                if const { !matches!(S::ISA, Isa::Scalar) } {
                    ahead.prefetch();
                }
                if const { traffic::can_stream(S::ISA) } && done >= unspilled {
                    traffic::stream(spill.from + (done - LAG) * bytes, spill.to + (done - LAG) * bytes, bytes);
                }
            }
            a.advance();
            b.advance();
            c.advance();
            done += 1;
        }
    }
}

/// One lane of each of a formula's operands.
///
/// # Safety
/// The streams that it uses are readable.
#[inline(always)]
unsafe fn operands<F: Formula>([a, b, c]: [Stream; 3], lane: usize) -> (F::A, F::B, F::B) {
    // SAFETY: the caller's promise.
    unsafe {
        let b = if F::ARITY > 1 { read(b, lane) } else { F::B::default() };
        (read(a, lane), b, if F::ARITY > 2 { read(c, lane) } else { b })
    }
}

/// Runs `F` with its branches on the lanes whose bits are set.
///
/// # Safety
/// As for [`Blockwise::block`].
#[inline(never)]
unsafe fn one_by_one<F: Formula>(inputs: &[Stream; 3], output: &mut [MaybeUninit<F::R>; BLOCK], mut lanes: u32) {
    while lanes != 0 {
        let lane = lanes.trailing_zeros() as usize;
        // SAFETY: the caller's promise.
        let (a, b, c) = unsafe { operands::<F>(*inputs, lane) };
        output[lane] =
            MaybeUninit::new(lower_exact(F::apply::<Exact>(lift(a), lift::<_, F::B>(b), lift::<_, F::B>(c))));
        lanes &= lanes - 1;
    }
}

/// A formula's common path on all lanes at once, and then its rare lanes one by one.
struct Applied<F>(PhantomData<F>);

impl<F: Formula> Blockwise for Applied<F> {
    type Output = F::R;

    #[inline(always)]
    unsafe fn block<S: Target>(inputs: [Stream; 3], output: &mut [MaybeUninit<F::R>; BLOCK]) {
        if const { matches!(S::ISA, Isa::Scalar) } {
            // SAFETY: the caller's promise.
            return unsafe { one_by_one::<F>(&inputs, output, u32::MAX) };
        }
        let (mut lane, mut rare) = (0, 0);
        while lane < BLOCK {
            // SAFETY: the caller's promise.
            let (a, b, c) = unsafe { operands::<F>(inputs, lane) };
            let (value, flag) = lower(F::apply::<Numbers>(lift(a), lift::<_, F::B>(b), lift::<_, F::B>(c)));
            output[lane] = MaybeUninit::new(value);
            rare |= (flag as u32) << lane;
            lane += 1;
        }
        if rare != 0 {
            // Copies, so that the common path's values can stay in registers.
            let (inputs, mut again) = ([inputs[0], inputs[1], inputs[2]], *output);
            // SAFETY: the caller's promise.
            unsafe { one_by_one::<F>(&inputs, &mut again, rare) };
            *output = again;
        }
    }
}

impl Visitor for Isa {
    type Output = Map;

    fn visit<F: Formula>(self) -> Map {
        // Long chains of cheap steps, where the width matters most, are of real floats.
        if const { !F::A::DTYPE.is_complex() && (is_real(F::A::DTYPE) || is_real(F::R::DTYPE) || F::ARITY == 3) } {
            self.compile::<Each<Applied<F>>>()
        } else {
            self.compile_narrow::<Each<Applied<F>>>()
        }
    }
}

const fn is_real(dtype: DType) -> bool {
    matches!(dtype.kind(), Kind::Real)
}

/// The loop for `function`, where its last operand has `dtype`.
pub fn function(function: Function, dtype: DType, isa: Isa) -> Map {
    match (function, dtype) {
        (Function::Cast(DType::F16), DType::F32) if isa != Isa::Scalar => convert::round_to_half(isa),
        _ => function.dispatch(dtype, isa).expect("a kernel is well typed"),
    }
}

/// What a merged pair does with the result `x` of its first operation.
#[derive(Clone, Copy)]
pub enum Then {
    /// `x + c`.
    Add,
    /// `x - c`.
    Subtract,
    /// `c - x`.
    SubtractFrom,
    /// `x * c`.
    Multiply,
    /// `x / c`.
    Divide,
    /// `x * x`.
    Square,
    /// `|x|`.
    Abs,
}

/// Two operations in one loop, each with its own rounding. Both are numbered as in [`Then`].
struct Merged<T, const FIRST: u8, const SECOND: u8>(PhantomData<T>);

#[inline(always)]
fn step<M: Lanes, T: Ieee, const THEN: u8>(x: Lane<M, T>, c: Lane<M, T>) -> Lane<M, T> {
    use Then::*;
    match const { [Add, Subtract, SubtractFrom, Multiply, Divide, Square, Abs][THEN as usize] } {
        Add => x + c,
        Subtract => x - c,
        SubtractFrom => c - x,
        Multiply => x * c,
        Divide => x / c,
        Square => x * x,
        Abs => x.abs(),
    }
}

impl<T: Ieee + Value<Part = T>, const FIRST: u8, const SECOND: u8> Formula for Merged<T, FIRST, SECOND> {
    const ARITY: usize = if SECOND < Then::Square as u8 { 3 } else { 2 };
    type A = T;
    type B = T;
    type R = T;

    #[inline(always)]
    fn apply<M: Lanes>(a: T::On<M>, b: T::On<M>, c: T::On<M>) -> T::On<M> {
        let (a, b, c) = (Lane(T::split::<M>(a)[0]), Lane(T::split::<M>(b)[0]), Lane(T::split::<M>(c)[0]));
        T::join::<M>([step::<M, T, SECOND>(step::<M, T, FIRST>(a, b), c).0; 2])
    }
}

/// One loop for `first(a, b)` and what follows it, if there is one.
pub fn merged(first: Op, then: Then, dtype: DType, isa: Isa) -> Option<Map> {
    fn row<T: Ieee + Value<Part = T>, const FIRST: u8>(then: Then, isa: Isa) -> Map {
        macro_rules! table {
            ($($then:ident)*) => {
                match then { $(Then::$then => isa.visit::<Merged<T, FIRST, { Then::$then as u8 }>>(),)* }
            };
        }
        table!(Add Subtract SubtractFrom Multiply Divide Square Abs)
    }
    fn of<T: Ieee + Value<Part = T>>(first: Op, then: Then, isa: Isa) -> Option<Map> {
        match first {
            Op::Add => Some(row::<T, { Then::Add as u8 }>(then, isa)),
            Op::Subtract => Some(row::<T, { Then::Subtract as u8 }>(then, isa)),
            Op::Multiply => Some(row::<T, { Then::Multiply as u8 }>(then, isa)),
            _ => None,
        }
    }
    match dtype {
        DType::F32 => of::<f32>(first, then, isa),
        DType::F64 => of::<f64>(first, then, isa),
        _ => None,
    }
}
