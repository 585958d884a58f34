//! An interpreter for a loop whose lanes fit in one vector, such as a single simulation.
//!
//! Calling a loop over a block takes some 10 ns, whatever it does. Here an operation is one vector instruction on
//! *registers*, which are vectors in scratch memory, and takes about 1 ns. Anything else is left to the caller.

use std::ops::Range;

use sateen_math::{DType, Op, Pointwise};

use crate::hardware::span::{Pointer, Span, SpanMut};
use crate::hardware::target::{compile, loop_type};
use crate::hardware::vector::{MAX_LANES, Vector, with_vector};
use crate::isa::Isa;

/// Positions in elements: `offset + lane × lane_stride + step × step_stride`.
#[derive(Clone, Copy)]
pub struct Positions {
    pub offset: isize,
    pub lane_stride: isize,
    pub step_stride: isize,
}

impl Positions {
    #[inline(always)]
    pub fn at(self, lane: usize, step: usize) -> isize {
        self.offset + lane as isize * self.lane_stride + step as isize * self.step_stride
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    Minimum,
    Maximum,
    Clip,
    Fma,
    StrongProduct,
    Above,
    Square,
    Sqrt,
    Negative,
    Abs,
    Copy,
    /// `b` or `c`, by the `bool` bytes that lie at the start of `a`.
    Select,
    /// `a * b + c` with two roundings, and `maximum(a + b, c)`: see [`Instruction::joined`].
    MultiplyThenAdd,
    AddThenMaximum,
    /// Reads or writes the register, as the transfer does whose number is the first operand.
    Load,
    Store,
    /// Has the caller do the work whose number is the first operand.
    Call,
}

impl Operation {
    /// The operation that is `function` on real floats, if there is one.
    pub fn of(function: Pointwise) -> Option<Operation> {
        let op = match function {
            Pointwise::Op(op) => op,
            Pointwise::StrongProduct => return Some(Operation::StrongProduct),
            Pointwise::Select => return Some(Operation::Select),
            Pointwise::Above => return Some(Operation::Above),
            _ => return None,
        };
        Some(match op {
            Op::Add => Operation::Add,
            Op::Subtract => Operation::Subtract,
            Op::Multiply => Operation::Multiply,
            Op::Divide => Operation::Divide,
            Op::Minimum => Operation::Minimum,
            Op::Maximum => Operation::Maximum,
            Op::Clip => Operation::Clip,
            Op::Fma => Operation::Fma,
            Op::Square => Operation::Square,
            Op::Sqrt => Operation::Sqrt,
            Op::Negative => Operation::Negative,
            Op::Abs => Operation::Abs,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy)]
pub struct Instruction {
    pub operation: Operation,
    pub register: u32,
    pub operands: [u32; 3],
    /// How many of the next instructions have the same operation.
    pub repeats: u16,
}

impl Instruction {
    /// One instruction for this and the `next`, if that takes its result and overwrites it, and they are a common pair.
    pub fn joined(self, next: Instruction) -> Option<Instruction> {
        let operation = match (self.operation, next.operation) {
            (Operation::Multiply, Operation::Add) => Operation::MultiplyThenAdd,
            (Operation::Add, Operation::Maximum) => Operation::AddThenMaximum,
            _ => return None,
        };
        let ([a, b, _], [c, d, _], own) = (self.operands, next.operands, self.register);
        let operands = [a, b, if c == own { d } else { c }];
        (next.register == own && (c == own) != (d == own)).then_some(Instruction {
            operation,
            register: own,
            operands,
            repeats: 0,
        })
    }
}

/// The instructions for even steps and for odd ones, which find the carried values in other registers.
#[derive(Default)]
pub struct Code {
    pub instructions: [Vec<Instruction>; 2],
    /// The pointer and the positions of each load and store.
    pub transfers: Vec<(usize, Positions)>,
}

pub struct Steps<'a> {
    pub code: &'a Code,
    pub steps: Range<usize>,
    pub pointers: &'a [Pointer<'a>],
    /// The first register, and how many there are.
    pub registers: (SpanMut<'a>, usize),
    pub lanes: Range<usize>,
    /// Does the work with a number, in a step.
    pub call: &'a dyn Fn(usize, usize),
}

loop_type!(Interpreter(Steps));

/// The interpreter for `dtype`, and the lanes of its registers.
pub fn interpreter(dtype: DType, isa: Isa) -> Option<(Interpreter, usize)> {
    with_vector!(isa, dtype, s, V => Some::<(Interpreter, _)>((compile!(on s, interpret::<V>), V::LANES)))
}

#[inline(always)]
fn interpret<V: Vector>(s: V::Target, work: &Steps<'_>) {
    let (Steps { code, pointers, call, .. }, (scratch, count)) = (work, work.registers);
    let (registers, first, lanes) = (scratch.items::<V::Lanes>(count), work.lanes.start, work.lanes.len());
    for step in work.steps.clone() {
        let mut instructions = code.instructions[step % 2].iter();
        while let Some(&Instruction { operation, register, operands: [a, b, c], repeats }) = instructions.next() {
            macro_rules! with {
                ($($operand:ident)* => $value:expr) => {{
                    $(let $operand = V::new(s, registers.get([$operand as usize]));)*
                    $value
                }};
            }
            // The columns of a layer each take the same operation, which is then chosen once.
            macro_rules! each {
                ($a:ident $b:ident $($c:ident)? => $value:expr) => {{
                    registers.set([register as usize], with!($a $b $($c)? => $value).lanes());
                    for &Instruction { register, operands: [$a, $b, $($c,)? ..], .. } in instructions.by_ref().take(repeats as usize) {
                        registers.set([register as usize], with!($a $b $($c)? => $value).lanes());
                    }
                    continue;
                }};
            }
            let result = match operation {
                Operation::Add => each!(a b => a + b),
                Operation::Subtract => with!(a b => a - b),
                Operation::Multiply => with!(a b => a * b),
                Operation::Divide => with!(a b => a / b),
                Operation::Minimum => with!(a b => a.minimum(b)),
                Operation::Maximum => with!(a b => a.maximum(b)),
                Operation::Clip => with!(a b c => a.maximum(b).minimum(c)),
                Operation::Fma => with!(a b c => a.fma(b, c)),
                Operation::StrongProduct => with!(a b => (a * b).unless_zero(a).unless_zero(b)),
                Operation::Above => with!(a b => a.above(s, b)),
                Operation::Square => with!(a => a * a),
                Operation::Sqrt => with!(a => a.sqrt()),
                Operation::Negative => with!(a => a.negative()),
                Operation::Abs => with!(a => a.abs()),
                Operation::Copy => with!(a => a),
                Operation::Select => {
                    let (mask, mut signs) = (scratch + a as usize * size_of::<V>(), [V::Element::from(0.0); MAX_LANES]);
                    for (sign, byte) in signs.iter_mut().zip(mask.read::<[u8; MAX_LANES]>()) {
                        *sign = f32::from(byte).into();
                    }
                    with!(b c => V::new(s, Span::of(&signs).read()).where_positive(b, c))
                }
                Operation::MultiplyThenAdd => with!(a b c => a * b + c),
                Operation::AddThenMaximum => each!(a b c => (a + b).maximum(c)),
                Operation::Load => {
                    let (pointer, positions) = code.transfers[a as usize];
                    let from = pointers[pointer].readable().offset(positions.at(first, step), V::SIZE);
                    // The lanes past the last are like the first, and so no slower.
                    let padded = V::splat(s, from.read());
                    match positions.lane_stride {
                        0 => padded,
                        1 => padded.with_first(lanes, from),
                        stride => {
                            let own = scratch + register as usize * size_of::<V>();
                            padded.write(own);
                            for lane in 1..lanes {
                                (own + lane * V::SIZE)
                                    .write(from.offset(lane as isize * stride, V::SIZE).read::<V::Element>());
                            }
                            continue;
                        }
                    }
                }
                Operation::Store => {
                    let (pointer, positions) = code.transfers[a as usize];
                    let to = pointers[pointer].writable().offset(positions.at(first, step), V::SIZE);
                    match positions.lane_stride {
                        0 if first > 0 => {}
                        0 => with!(register => to.write(register.first_lane())),
                        1 if lanes == V::LANES => with!(register => register.write(to)),
                        stride => {
                            let from = (scratch + register as usize * size_of::<V>()).items::<V::Element>(lanes);
                            let to = to.grid([(lanes, stride * V::SIZE as isize)]);
                            (0..lanes).for_each(|lane| to.set([lane], from.get([lane])));
                        }
                    }
                    continue;
                }
                Operation::Call => {
                    call(a as usize, step);
                    continue;
                }
            };
            registers.set([register as usize], result.lanes());
        }
    }
}
