//! One loop for a chain of cheap operations on real floats.
//!
//! It keeps a running value `x` in eight registers and interprets the chain on those, so nothing between two operations
//! goes through memory, and all operands are read side by side. Each operation has its own rounding.

use std::marker::PhantomData;

use sateen_math::DType;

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
    pub output: Output,
}

/// The loop for `dtype`, if there is one.
pub fn function(dtype: DType, isa: Isa) -> Option<Compiled<Links>> {
    with_vector!(isa, dtype, S, V => {
        const SHORT: usize = BLOCK / V::LANES;
        Some(S::compile::<Chain<V, { if SHORT > 8 { SHORT } else { 8 } }, SHORT>>())
    })
}

/// Runs on `LONG` vectors at a time, and at the end on `SHORT` ones, which are one block.
struct Chain<V, const LONG: usize, const SHORT: usize>(PhantomData<V>);

impl<V: Vector, const LONG: usize, const SHORT: usize> Loop for Chain<V, LONG, SHORT> {
    type Arguments = Links;

    #[inline(always)]
    unsafe fn run<S: Target>(&Links { links, inputs, mut output }: &Links) {
        let mut done = 0;
        // SAFETY: `Links` promises these blocks, and the loop is compiled only for sets that have `V`.
        unsafe {
            while done + LONG / SHORT <= output.blocks {
                output.write::<S, _>(done, LONG / SHORT, follow::<S, V, LONG>(&*links, inputs, done));
                done += LONG / SHORT;
            }
            while LONG > SHORT && done < output.blocks {
                output.write::<S, _>(done, 1, follow::<S, V, SHORT>(&*links, inputs, done));
                done += 1;
            }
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
    first: usize,
) -> [V; N] {
    // SAFETY: the caller's promise.
    unsafe {
        let mut x = [V::splat(0.0.into()); N];
        macro_rules! each {
            (|$x:pat_param $(, $operand:ident)*| $value:expr) => {{
                $(
                    let $operand = inputs.read();
                    inputs = inputs.add(1);
                )*
                for (number, x) in x.iter_mut().enumerate() {
                    let (_block, _within) = (first + number * V::LANES / BLOCK, number % (BLOCK / V::LANES));
                    $(let $operand = V::read($operand.address + _block * $operand.step, _within);)*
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
