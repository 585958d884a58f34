//! Interprets a chain's links on some vectors of one run.

use sateen_plan::backend::Address;

use super::link::{Input, Link};
use crate::loops::map::Output;
use crate::loops::map::convert::from_halves;
use crate::loops::target::Target;
use crate::loops::vector::Vector;

/// What a chain's loop works on, as `Chain::run` describes it.
pub struct Work {
    pub links: *const [Link],
    pub operands: *const Input,
    pub addresses: *const Address,
    pub shape: [usize; 3],
    pub output: Output,
}

/// A chain, and the lanes that it has come to.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    links: &'a [Link],
    operands: *const Input,
    inputs: *const Address,
    width: usize,
    pub run: usize,
    /// The first lane within that run.
    pub lane: usize,
}

/// The vector with this number among `f16` values.
///
/// # Safety
/// The processor has `S` and `V`, a vector of `f32`. The block that holds it is readable.
#[inline(always)]
unsafe fn widened<S: Target, V: Vector>(address: Address, number: usize) -> V {
    let lane = number * V::LANES;
    // SAFETY: the caller's promise.
    unsafe {
        let wide = from_halves::<S>((address as *const [u16; 16]).add(lane / 16).read_unaligned());
        V::read(wide.as_ptr() as Address, lane % 16 / V::LANES)
    }
}

impl Cursor<'_> {
    /// # Safety
    /// The work's chain outlives the cursor.
    #[inline(always)]
    pub unsafe fn new(&Work { links, operands, addresses, shape: [_, _, width], .. }: &Work) -> Self {
        // SAFETY: the caller's promise.
        Cursor { links: unsafe { &*links }, operands, inputs: addresses, width, run: 0, lane: 0 }
    }

    /// The chain's result for the next `N` vectors. Operands may be `HALVES` only if that is set.
    ///
    /// # Safety
    /// The processor has `S` and `V`, and those lanes of each operand are readable.
    #[inline(always)]
    pub unsafe fn evaluate<S: Target, V: Vector, const N: usize, const HALVES: bool>(self) -> [V; N] {
        let Cursor { links, mut operands, mut inputs, width, run, lane } = self;
        let among_all = run * width + lane;
        // SAFETY: the caller's promise.
        unsafe {
            let mut x = [V::splat(0.0.into()); N];
            // Each way that the operands can lie has its own copy of the loop over the vectors.
            macro_rules! each {
                (|$x:pat_param $(, $operand:ident)*| $value:expr) => {
                    each!(@take [$($operand)*] [] _number $x, $value)
                };
                (@take [] [$($reads:tt)*] $number:ident $x:pat_param, $value:expr) => {
                    for ($number, x) in x.iter_mut().enumerate() {
                        $($reads)*
                        let $x = *x;
                        *x = $value;
                    }
                };
                (@take [$next:ident $($rest:ident)*] [$($reads:tt)*] $number:ident $($tail:tt)*) => {{
                    let (operand, input) = (operands.read(), inputs.read());
                    (operands, inputs) = (operands.add(1), inputs.add(1));
                    match operand {
                        Input::PerRun(pitch) => {
                            let element = input.wrapping_add_signed(run as isize * pitch) as *const V::Element;
                            let $next = V::splat(element.read_unaligned());
                            each!(@take [$($rest)*] [$($reads)*] $number $($tail)*)
                        }
                        Input::Lanes { halves: true, repeated } if HALVES => {
                            let from = input + if repeated { lane } else { among_all } * size_of::<u16>();
                            each!(@take [$($rest)*] [$($reads)* let $next = widened::<S, V>(from, $number);] $number $($tail)*)
                        }
                        Input::Lanes { repeated, .. } => {
                            let from = input + if repeated { lane } else { among_all } * size_of::<V::Element>();
                            each!(@take [$($rest)*] [$($reads)* let $next = V::read(from, $number);] $number $($tail)*)
                        }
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
}
