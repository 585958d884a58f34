//! One loop for a chain of cheap operations on real floats.
//!
//! It keeps a running value `x` in eight registers and interprets the chain on those, so nothing between two operations
//! goes through memory, and all operands are read side by side. Each operation has its own rounding.

use std::marker::PhantomData;

use sateen_math::DType;
use sateen_plan::backend::Address;

use super::convert::{from_halves, to_halves};
use super::map::Output;
use super::vector::{Vector, with_vector};
use super::{BLOCK, Stream};
use crate::isa::{Compiled, Isa, Loop, Target};

/// The most operands of a chain, with the one that `x` starts as.
pub const MAX_OPERANDS: usize = 16;

/// What becomes of `x`. A link takes the next operands in turn as `a` and `b`, if it names them.
#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    /// `x + a`.
    Add,
    /// `x - a`.
    Subtract,
    /// `a - x`.
    SubtractFrom,
    /// `x * a`.
    Multiply,
    /// `x / a`.
    Divide,
    /// `a / x`.
    DivideInto,
    /// `minimum(x, a)`.
    Minimum,
    /// `maximum(x, a)`.
    Maximum,
    /// `x + a * b`.
    AddProduct,
    /// `x - a * b`.
    SubtractProduct,
    Square,
    Sqrt,
    Negative,
    Abs,
    /// The nearest `f16` to an `f32`.
    RoundToHalf,
}

/// What the loop works on. There is an input for `x` and for each operand, with the promises of `map::Operands`.
pub struct Links {
    pub links: *const [Link],
    pub inputs: *const Stream,
    /// A bit for each input that holds `f16`, from the lowest up.
    pub halves: u16,
    pub output: Output,
}

/// The loop for `dtype`, if there is one. That for `f32` can be made to read some inputs as `f16`, and to write it.
pub fn function(dtype: DType, isa: Isa, [reads_halves, writes_halves]: [bool; 2]) -> Option<Compiled<Links>> {
    with_vector!(isa, dtype, S, V => {
        const SHORT: usize = BLOCK / V::LANES;
        const LONG: usize = if SHORT > 8 { SHORT } else { 8 };
        const SINGLE: bool = size_of::<<V as Vector>::Element>() == size_of::<f32>();
        Some(match (reads_halves, writes_halves) {
            (false, false) => S::compile::<Chain<V, LONG, SHORT, false, false>>(),
            (true, false) => S::compile::<Chain<V, LONG, SHORT, SINGLE, false>>(),
            (_, true) => S::compile::<Chain<V, LONG, SHORT, SINGLE, SINGLE>>(),
        })
    })
}

/// Runs on `LONG` vectors at a time, and at the end on `SHORT` ones, which are one block.
struct Chain<V, const LONG: usize, const SHORT: usize, const READS_HALVES: bool, const WRITES_HALVES: bool>(
    PhantomData<V>,
);

impl<V: Vector, const LONG: usize, const SHORT: usize, const READS_HALVES: bool, const WRITES_HALVES: bool> Loop
    for Chain<V, LONG, SHORT, READS_HALVES, WRITES_HALVES>
{
    type Arguments = Links;

    #[inline(always)]
    unsafe fn run<S: Target>(&Links { links, inputs, halves, mut output }: &Links) {
        let (mut done, halves) = (0, if READS_HALVES { halves } else { 0 });
        // SAFETY: `Links` promises these blocks, and the loop is compiled only for sets that have `V`.
        unsafe {
            while done + LONG / SHORT <= output.blocks {
                let x = follow::<S, V, LONG>(&*links, inputs, halves, done);
                write::<S, V, LONG, WRITES_HALVES>(&mut output, done, x);
                done += LONG / SHORT;
            }
            while LONG > SHORT && done < output.blocks {
                let x = follow::<S, V, SHORT>(&*links, inputs, halves, done);
                write::<S, V, SHORT, WRITES_HALVES>(&mut output, done, x);
                done += 1;
            }
        }
    }
}

/// Writes `x` from the block `first` on.
///
/// # Safety
/// As for [`Output::write`]. Only `f32` is written as `HALVES`.
#[inline(always)]
unsafe fn write<S: Target, V: Vector, const N: usize, const HALVES: bool>(
    output: &mut Output,
    first: usize,
    x: [V; N],
) {
    let blocks = N * V::LANES / BLOCK;
    // SAFETY: the caller's promise.
    unsafe {
        if !HALVES {
            return output.write::<S, _>(first, blocks, x);
        }
        for block in 0..blocks {
            let [low, high] = x.as_ptr().cast::<[[f32; 16]; 2]>().add(block).read();
            output.write::<S, _>(first + block, 1, [to_halves::<S>(low), to_halves::<S>(high)]);
        }
    }
}

/// The vector with this number from the block `first` on.
///
/// # Safety
/// The processor has `S` and `V`, and the block is readable. Only `f32` is read from `half` ones.
#[inline(always)]
unsafe fn read<S: Target, V: Vector>((stream, half): (Stream, bool), first: usize, number: usize) -> V {
    let (lane, block) = (number * V::LANES % BLOCK, first + number * V::LANES / BLOCK);
    let stream = Stream { address: stream.address + block * stream.step, ..stream };
    // SAFETY: the caller's promise.
    unsafe {
        match half {
            true => V::read(from_halves::<S>(stream.read(lane / 16)).as_ptr() as Address, lane % 16 / V::LANES),
            false => V::read(stream.address, lane / V::LANES),
        }
    }
}

/// The chain's result for `N` vectors from the block `first` on.
///
/// # Safety
/// The processor has `S` and `V`, and those lanes of each input are readable.
#[inline(always)]
unsafe fn follow<S: Target, V: Vector, const N: usize>(
    links: &[Link],
    mut inputs: *const Stream,
    mut halves: u16,
    first: usize,
) -> [V; N] {
    // SAFETY: the caller's promise.
    unsafe {
        let mut x = [V::splat(0.0.into()); N];
        macro_rules! each {
            (|$x:pat_param $(, $operand:ident)*| $value:expr) => {{
                $(
                    let $operand = (inputs.read(), halves & 1 != 0);
                    (inputs, halves) = (inputs.add(1), halves >> 1);
                )*
                for (_number, x) in x.iter_mut().enumerate() {
                    $(let $operand = read::<S, V>($operand, first, _number);)*
                    let $x = *x;
                    *x = $value;
                }
            }};
        }
        each!(|_, a| a);
        for link in links {
            match link {
                Link::Add => each!(|x, a| V::add(x, a)),
                Link::Subtract => each!(|x, a| V::subtract(x, a)),
                Link::SubtractFrom => each!(|x, a| V::subtract(a, x)),
                Link::Multiply => each!(|x, a| V::multiply(x, a)),
                Link::Divide => each!(|x, a| V::divide(x, a)),
                Link::DivideInto => each!(|x, a| V::divide(a, x)),
                Link::Minimum => each!(|x, a| V::minimum(x, a)),
                Link::Maximum => each!(|x, a| V::maximum(x, a)),
                Link::AddProduct => each!(|x, a, b| V::add(x, V::multiply(a, b))),
                Link::SubtractProduct => each!(|x, a, b| V::subtract(x, V::multiply(a, b))),
                Link::Square => each!(|x| V::multiply(x, x)),
                Link::Sqrt => each!(|x| V::sqrt(x)),
                Link::Negative => each!(|x| V::negative(x)),
                Link::Abs => each!(|x| V::abs(x)),
                Link::RoundToHalf => each!(|x| V::round_to_half(x)),
            }
        }
        x
    }
}
