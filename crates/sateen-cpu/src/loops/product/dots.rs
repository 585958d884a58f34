//! The loops for products of two vectors, which have nothing to reuse.

use sateen_math::DType;

use super::patches::transposed;
use crate::hardware::span::{Span, SpanMut};
use crate::hardware::target::{Target, compile, loop_type};
use crate::hardware::vector::{MAX_LANES, Vector, with_vector};
use crate::isa::Isa;
use crate::loops::BLOCK;
use crate::loops::block::lanes;
use crate::loops::numbers::{Arithmetic, with_arithmetic};

/// The chains that run side by side one element at a time, which hides the delay of each `fma`.
const SIDE_BY_SIDE: usize = 4;

/// Where a chain's factors start, and where its sum goes.
pub type Place<'a> = ([Span<'a>; 2], SpanMut<'a>);

/// Chains that share no factor.
#[derive(Clone, Copy)]
pub struct Chains<'a> {
    places: &'a [Place<'a>; MAX_LANES],
    terms: usize,
    /// The bytes from term to term in each factor.
    strides: [isize; 2],
}

loop_type!(ChainsLoop(Chains));

/// The loop for chains of one length and one layout.
#[derive(Clone, Copy)]
pub struct DotLoop {
    function: ChainsLoop,
    /// The chains that it takes at a time.
    pub width: usize,
    terms: usize,
    strides: [isize; 2],
}

impl DotLoop {
    /// For `count` chains of so many `terms` of a compute `dtype`, which lie `strides` elements apart in the two factors.
    pub fn new(dtype: DType, [count, terms]: [usize; 2], strides: [isize; 2], isa: Isa) -> DotLoop {
        let in_vectors = (strides == [1, 1] && terms >= BLOCK && count > SIDE_BY_SIDE).then(|| {
            with_vector!(isa, dtype, s, V => Some::<(ChainsLoop, _)>((compile!(on s, in_lanes::<V, { V::LANES }>), V::LANES)))
        });
        let singly = || (with_arithmetic!(dtype, T => compile!(narrow isa, side_by_side::<_, T>)), SIDE_BY_SIDE);
        let (function, width) = in_vectors.flatten().unwrap_or_else(singly);
        DotLoop { function, width, terms, strides: strides.map(|stride| stride * dtype.size() as isize) }
    }

    /// Runs one group of chains, among so many in `all`. A group that is not full repeats its last.
    #[inline]
    pub fn run<'a>(&self, group: usize, all: usize, place: impl Fn(usize) -> Place<'a>) {
        let mut places = [Place::default(); MAX_LANES];
        for (lane, own) in places[..self.width].iter_mut().enumerate() {
            *own = place((all - 1).min(group * self.width + lane));
        }
        self.function.run(&Chains { places: &places, terms: self.terms, strides: self.strides })
    }
}

#[inline(always)]
fn side_by_side<S: Target, T: Arithmetic>(_: S, &Chains { places, terms, strides }: &Chains<'_>) {
    let places: [Place<'_>; SIDE_BY_SIDE] = lanes!(i => places[i]);
    let factors = [0, 1].map(|side| places.map(|(factors, _)| factors[side].grid::<T, 1>([(terms, strides[side])])));
    let mut sums = [T::default(); SIDE_BY_SIDE];
    for term in 0..terms {
        sums = lanes!(i => T::fma::<S>(factors[0][i].get([term]), factors[1][i].get([term]), sums[i]));
    }
    places.iter().zip(sums).for_each(|((_, to), sum)| to.write(sum));
}

/// Gives each chain of dense terms one of the `N` lanes, and transposes `N` terms of each factor at a time.
#[inline(always)]
fn in_lanes<V: Vector, const N: usize>(s: V::Target, &Chains { places, terms, .. }: &Chains<'_>) {
    let (squares, mut sums) = (terms / N, V::constant(s, 0.0));
    let mut rows = [[places[0].0[0].items::<[V::Element; N]>(squares); N]; 2];
    for (side, rows) in rows.iter_mut().enumerate() {
        rows.iter_mut().zip(places).for_each(|(row, (factors, _))| *row = factors[side].items(squares));
    }
    for square in 0..squares {
        let left = transposed::<V, N>(
            s,
            #[inline(always)]
            |lane| rows[0][lane].get([square]),
        );
        // Two squares of `f32` do not fit in the registers, and the compiler would spill parts of both again and again.
        let left = if V::SIZE == 4 { std::hint::black_box(&left) } else { &left };
        let right = transposed::<V, N>(
            s,
            #[inline(always)]
            |lane| rows[1][lane].get([square]),
        );
        for term in 0..N {
            sums = left[term].fma(right[term], sums);
        }
    }
    for term in squares * N..terms {
        let mut elements = [[V::Element::from(0.0); N]; 2];
        for (lane, (factors, _)) in places[..N].iter().enumerate() {
            [elements[0][lane], elements[1][lane]] = factors.map(|factor| (factor + term * V::SIZE).read());
        }
        sums = V::read(s, Span::of(&elements[0])).fma(V::read(s, Span::of(&elements[1])), sums);
    }
    let sums = [sums.lanes()];
    let sums = Span::of(&sums).items::<V::Element>(N);
    places[..N].iter().enumerate().for_each(|(lane, (_, to))| to.write(sums.get([lane])));
}
