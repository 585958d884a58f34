//! A loop around each formula, and around common pairs of them.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use sateen_math::lane::{Ieee, Lane, Lanes, Value};
use sateen_math::{DType, Formula, Function, Op, Visitor};
use sateen_plan::backend::Address;

use super::numbers::{Numbers, lift, lower, read};
use super::{BLOCK, Stream, convert};
use crate::isa::{Compiled, Isa, Loop, Target};

/// What an elementwise loop works on. Each stream that it uses is valid for `blocks` blocks. The output is dense, and
/// overlaps an input only if both start at one address and its elements are no larger.
#[derive(Clone, Copy)]
pub struct Operands {
    pub blocks: usize,
    pub output: Address,
    pub inputs: [Stream; 3],
}

impl Operands {
    /// For a loop over at least `lanes` lanes, of one input or more.
    #[inline(always)]
    pub fn new(lanes: usize, output: Address, inputs: &[Stream]) -> Operands {
        let input = |number: usize| inputs[number.min(inputs.len() - 1)];
        Operands { blocks: lanes.div_ceil(BLOCK), output, inputs: [input(0), input(1), input(2)] }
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
        let Operands { mut blocks, output, inputs: [mut a, mut b, mut c] } = *operands;
        let mut output = output as *mut [MaybeUninit<B::Output>; BLOCK];
        while blocks > 0 {
            let mut block = [MaybeUninit::uninit(); BLOCK];
            // SAFETY: `Operands` promises these blocks.
            unsafe {
                B::block::<S>([a, b, c], &mut block);
                output.write_unaligned(block);
                output = output.add(1);
            }
            a.advance();
            b.advance();
            c.advance();
            blocks -= 1;
        }
    }
}

/// Runs `F` on a block, and tells whether any lane is flagged.
///
/// # Safety
/// As for [`Blockwise::block`].
#[inline(always)]
unsafe fn attempt<F: Formula, S: Target, const CAREFUL: bool>(
    [a, b, c]: [Stream; 3],
    output: &mut [MaybeUninit<F::R>; BLOCK],
) -> bool {
    let (mut lane, mut flagged) = (0, false);
    while lane < BLOCK {
        // SAFETY: the caller's promise, for the operands that the formula has.
        let (a, b, c) = unsafe {
            let b = if F::ARITY > 1 { read(b, lane) } else { F::B::default() };
            (read::<F::A>(a, lane), b, if F::ARITY > 2 { read(c, lane) } else { b })
        };
        let result = F::apply::<Numbers<S, CAREFUL>>(lift(a), lift::<_, F::B>(b), lift::<_, F::B>(c));
        let (value, flag) = lower::<S, CAREFUL, F::R>(result);
        output[lane] = MaybeUninit::new(value);
        flagged |= flag;
        lane += 1;
    }
    flagged
}

/// A formula's common path on all lanes at once; a block with a rare input is done again with branches.
struct Quick<F>(PhantomData<F>);
/// A formula with its branches.
struct Careful<F>(PhantomData<F>);

impl<F: Formula> Blockwise for Quick<F> {
    type Output = F::R;

    #[inline(always)]
    unsafe fn block<S: Target>(inputs: [Stream; 3], output: &mut [MaybeUninit<F::R>; BLOCK]) {
        // SAFETY: the caller's promise; `again` is one block.
        unsafe {
            if const { matches!(S::ISA, Isa::Scalar) } {
                attempt::<F, S, true>(inputs, output);
            } else if attempt::<F, S, false>(inputs, output) {
                let mut again = [MaybeUninit::uninit(); BLOCK];
                let operands = Operands { blocks: 1, output: again.as_mut_ptr() as Address, inputs };
                S::Narrow::compile::<Each<Careful<F>>>()(&operands);
                *output = again;
            }
        }
    }
}

impl<F: Formula> Blockwise for Careful<F> {
    type Output = F::R;

    #[inline(always)]
    unsafe fn block<S: Target>(inputs: [Stream; 3], output: &mut [MaybeUninit<F::R>; BLOCK]) {
        // SAFETY: the caller's promise.
        unsafe { attempt::<F, S, true>(inputs, output) };
    }
}

impl Visitor for Isa {
    type Output = Map;

    fn visit<F: Formula>(self) -> Map {
        self.compile::<Each<Quick<F>>>()
    }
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
                match then { $(Then::$then => isa.compile::<Each<Careful<Merged<T, FIRST, { Then::$then as u8 }>>>>(),)* }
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
