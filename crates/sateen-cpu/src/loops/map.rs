//! A loop around each formula.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use sateen_math::{DType, Element, Formula, Function, Kind, Op, Visitor};
use sateen_plan::backend::Address;

use super::numbers::{Exact, Numbers, is_long, lift, lower, lower_exact, read};
use super::traffic::{self, Ahead, LAG, Spill};
use super::twice::{Abreast, Twice};
use super::{BLOCK, Stream, convert, divisor, power};
use crate::isa::{Compiled, Isa, Loop, Target};

/// Where an elementwise loop's results go, and the traffic that it does on the side.
#[derive(Clone, Copy)]
pub struct Output {
    pub blocks: usize,
    pub address: Address,
    pub ahead: Ahead,
    pub spill: Spill,
}

impl Output {
    /// For a loop over at least `lanes` lanes that does nothing on the side.
    #[inline(always)]
    pub fn new(lanes: usize, address: Address) -> Output {
        Output { blocks: lanes.div_ceil(BLOCK), address, ahead: Ahead::default(), spill: Spill::default() }
    }

    /// Writes `values`, which are `count` blocks from the block `first` on.
    ///
    /// # Safety
    /// The processor has `S`. The blocks, the queue and the spill are valid, and the earlier blocks have been written.
    #[inline(always)]
    pub(super) unsafe fn write<S: Target, Blocks>(&mut self, first: usize, count: usize, values: Blocks) {
        let bytes = size_of::<Blocks>() / count;
        // SAFETY: the caller's promise.
        unsafe {
            ((self.address + first * bytes) as *mut Blocks).write_unaligned(values);
            self.wrote::<S>(first, count, bytes);
        }
    }

    /// Does the traffic that goes with `count` blocks of `bytes` each, from the block `first` on.
    ///
    /// # Safety
    /// As for [`Output::write`], and these blocks have been written too.
    #[inline(always)]
    pub(super) unsafe fn wrote<S: Target>(&mut self, first: usize, count: usize, bytes: usize) {
        let (end, Spill { from, to }) = (first + count, self.spill);
        // SAFETY: the caller's promise.
        unsafe {
            if const { !matches!(S::ISA, Isa::Scalar) } {
                self.ahead.prefetch(count * BLOCK);
            }
            if const { traffic::can_stream(S::ISA) } && to != 0 && end > LAG {
                let count = if count == 1 { 1 } else { count.min(end - LAG) };
                let start = (end - LAG - count) * bytes;
                traffic::stream(from + start, to + start, count * bytes);
            }
        }
    }
}

/// What an elementwise loop works on. Each stream that it uses is valid for the output's blocks. The output is dense,
/// and overlaps an input only if both start at one address and its elements are no larger.
#[derive(Clone, Copy)]
pub struct Operands {
    pub inputs: [Stream; 3],
    pub output: Output,
}

impl Operands {
    /// For a loop over at least `lanes` lanes, of one input or more.
    #[inline(always)]
    pub fn new(lanes: usize, output: Address, inputs: &[Stream]) -> Operands {
        let input = |number: usize| inputs[number.min(inputs.len() - 1)];
        Operands { inputs: [input(0), input(1), input(2)], output: Output::new(lanes, output) }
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
        let (Operands { inputs: [mut a, mut b, mut c], mut output }, mut done) = (*operands, 0);
        while done < output.blocks {
            let mut block = [MaybeUninit::uninit(); BLOCK];
            // SAFETY: `Operands` promises these blocks, the queue and the spill.
            unsafe {
                B::block::<S>([a, b, c], &mut block);
                output.write::<S, _>(done, 1, block);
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

/// Runs `F` with its branches on the lanes that are flagged.
///
/// # Safety
/// As for [`Blockwise::block`].
#[inline(never)]
pub(super) unsafe fn one_by_one<F: Formula>(
    inputs: &[Stream; 3],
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
const fn is_lopsided<F: Formula>() -> bool {
    F::R::DTYPE.is_complex() && (matches!(F::OP, Some(Op::Conj)) || (F::ARITY == 1 && !F::A::DTYPE.is_complex()))
}

/// Whether `F` is long enough to gain by running [`Twice`].
const fn is_long_chain<F: Formula>() -> bool {
    is_real(F::A::DTYPE) && matches!(F::OP, Some(op) if op.cost() >= 10)
}

/// A formula's common path on one lane, and whether the lane is rare.
#[inline(always)]
fn common<F: Formula, const SOFT: bool>(a: F::A, b: F::B, c: F::B) -> (F::R, bool) {
    lower::<SOFT, _>(F::apply::<Numbers<SOFT>>(lift(a), lift::<_, F::B>(b), lift::<_, F::B>(c)))
}

/// As [`common`], on each lane of a block, with several far apart side by side. Gives `keep` each lane and its result.
///
/// # Safety
/// The streams that it uses are readable.
#[inline(always)]
pub(super) unsafe fn common_abreast<F: Formula, S: Target>(inputs: [Stream; 3], keep: impl FnMut(usize, F::R, bool)) {
    // SAFETY: the caller's promise.
    unsafe {
        if const { matches!((S::ISA, F::A::DTYPE), (Isa::Avx2, _) | (Isa::Avx512, DType::F64)) } {
            abreast::<F, Twice<Twice<Numbers<false>>>>(inputs, keep)
        } else {
            abreast::<F, Twice<Numbers<false>>>(inputs, keep)
        }
    }
}

/// # Safety
/// As for [`common_abreast`].
#[inline(always)]
unsafe fn abreast<F: Formula, M: Abreast>(inputs: [Stream; 3], mut keep: impl FnMut(usize, F::R, bool)) {
    let (mut lane, apart) = (0, BLOCK / M::COUNT);
    while lane < apart {
        // SAFETY: the caller's promise.
        let operands = |number: usize| unsafe { operands::<F>(inputs, lane + number * apart) };
        let (a, b, c) =
            (M::join(|i| operands(i).0), M::join::<F::B>(|i| operands(i).1), M::join::<F::B>(|i| operands(i).2));
        let (results, mut number) = (F::apply::<M>(a, b, c), 0);
        while number < M::COUNT {
            let (value, flag) = M::element::<F::R>(results, number);
            keep(lane + number * apart, value, flag);
            number += 1;
        }
        lane += 1;
    }
}

/// A formula's common path on all lanes at once, and then its rare lanes one by one.
pub struct Applied<F>(PhantomData<F>);

impl<F: Formula> Blockwise for Applied<F> {
    type Output = F::R;

    #[inline(always)]
    unsafe fn block<S: Target>(inputs: [Stream; 3], output: &mut [MaybeUninit<F::R>; BLOCK]) {
        if const { matches!(S::ISA, Isa::Scalar) } {
            // SAFETY: the caller's promise.
            return unsafe { one_by_one::<F>(&inputs, output, [true; BLOCK]) };
        }
        let (mut lane, mut flags, mut any) = (0, [false; BLOCK], false);
        let lanes = if const { is_lopsided::<F>() } { std::hint::black_box(1) * BLOCK } else { BLOCK };
        if const { is_long_chain::<F>() } {
            let keep = |lane: usize, value, flag: bool| {
                (output[lane], flags[lane], any) = (MaybeUninit::new(value), flag, any | flag);
            };
            // SAFETY: the caller's promise.
            unsafe { common_abreast::<F, S>(inputs, keep) };
        }
        while const { !is_long_chain::<F>() } && lane < lanes {
            // SAFETY: the caller's promise.
            let (a, b, c) = unsafe { operands::<F>(inputs, lane) };
            let (value, flag) = if const { matches!(S::ISA, Isa::Avx2) && is_long(F::A::DTYPE) } {
                common::<F, true>(a, b, c)
            } else {
                common::<F, false>(a, b, c)
            };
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

impl Visitor for Isa {
    type Output = Map;

    fn visit<F: Formula>(self) -> Map {
        if const { divisor::takes::<F>() } {
            return self.compile::<divisor::Divided<F>>();
        }
        // The width matters most to long chains of cheap steps, which are of real floats or of `i32`, to costly integer
        // ones, and to complex numbers' sizes.
        if const {
            let costly = matches!(F::OP, Some(Op::Pow));
            let real = is_real(F::A::DTYPE) || is_real(F::R::DTYPE);
            match F::A::DTYPE.is_complex() {
                true => matches!(F::OP, Some(Op::Abs)),
                false => real || F::ARITY == 3 || costly || matches!(F::A::DTYPE, DType::I32),
            }
        } {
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
        (Function::Op(Op::Pow), DType::F32) if isa != Isa::Scalar => power::function::<f32>(isa),
        (Function::Op(Op::Pow), DType::F64) if isa != Isa::Scalar => power::function::<f64>(isa),
        _ => function.dispatch(dtype, isa).expect("a kernel is well typed"),
    }
}
