//! The loop for products of two vectors, which have nothing to reuse.

use sateen_math::DType;

use crate::hardware::span::{Span, SpanMut};
use crate::hardware::target::{Target, compile, loop_type};
use crate::isa::Isa;
use crate::loops::block::lanes;
use crate::loops::numbers::{Arithmetic, with_arithmetic};

/// The chains that [`chains`] runs side by side, which hides the delay of each `fma`.
pub const CHAINS: usize = 4;

/// Chains that share no factor: for each, where its factors start and where its sum goes.
#[derive(Clone, Copy)]
pub struct Chains<'a> {
    pub places: [([Span<'a>; 2], SpanMut<'a>); CHAINS],
    pub terms: usize,
    /// The bytes from term to term in each factor.
    pub strides: [isize; 2],
}

loop_type!(ChainsLoop(Chains));

/// The loop that runs chains of a compute `dtype`, one element at a time.
pub fn chains(dtype: DType, isa: Isa) -> ChainsLoop {
    #[inline(always)]
    fn run<S: Target, T: Arithmetic>(_: S, &Chains { places, terms, strides }: &Chains<'_>) {
        let factors =
            [0, 1].map(|side| places.map(|(factors, _)| factors[side].grid::<T, 1>([(terms, strides[side])])));
        let mut sums = [T::default(); CHAINS];
        for term in 0..terms {
            sums = lanes!(i => T::fma::<S>(factors[0][i].get([term]), factors[1][i].get([term]), sums[i]));
        }
        places.iter().zip(sums).for_each(|((_, to), sum)| to.write(sum));
    }
    with_arithmetic!(dtype, T => compile!(narrow isa, run::<_, T>))
}
