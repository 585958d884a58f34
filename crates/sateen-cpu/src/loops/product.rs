//! The loops of a matrix product. In a *micro-kernel*, a small *patch* of the result stays in registers while the terms
//! are added, with a chain of `fma` in each lane.

use std::marker::PhantomData;
use std::ops::Neg;

use sateen_math::{DType, reduce};

use super::BLOCK;
use super::block::lanes;
use super::numbers::{Arithmetic, with_arithmetic};
use crate::hardware::cache::Prefetcher;
use crate::hardware::span::{Plain, Span, SpanMut};
use crate::hardware::target::{Target, compile, loop_type};
use crate::hardware::vector::{Vector, with_vector};
use crate::isa::Isa;

/// The elements from one row of a packed left factor to the next. It divides `PRODUCT_BLOCK`.
pub const PACKED_TERMS: usize = 256;
/// The terms from one prefetch to the next.
pub const GROUP: usize = 8;
/// The chains that [`chains`] runs side by side, which hides the delay of each `fma`.
pub const CHAINS: usize = 4;

/// How a micro-kernel finds its factors.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// The left factor is `[rows][PACKED_TERMS]`, and the right one has dense rows.
    Packed,
    /// The left factor has any strides.
    Strided,
    /// So has this one's, and the right factor has dense columns, which are transposed in registers.
    Transposed,
}

/// `count` patches side by side, each with its own *panel* of the right factor.
#[derive(Clone, Copy)]
pub struct Patches<'a> {
    pub count: usize,
    pub terms: usize,
    pub left: Span<'a>,
    pub right: Span<'a>,
    pub sums: SpanMut<'a>,
    /// The bytes from row to row and from term to term in `left`.
    pub strides: [isize; 2],
    /// The bytes from panel to panel, from one dense row or column of a panel to the next, and from row to row in `sums`.
    pub pitches: [isize; 3],
    /// Whether the chains start from +0, and not from what `sums` holds.
    pub fresh: bool,
    /// Each [`GROUP`] of a patch's terms counts as a block.
    pub prefetchers: [Prefetcher<'a>; 2],
}

loop_type!(MicroKernel(Patches));

/// Lanes that fit in a register.
trait Accumulator: Copy {
    type Target: Target;
    type Element: Plain + Default;
    type Lanes: Plain;

    fn of(s: Self::Target, lanes: Self::Lanes) -> Self;
    fn repeated(s: Self::Target, element: Self::Element) -> Self;
    fn to_lanes(self) -> Self::Lanes;
    fn plus_product(self, a: Self, b: Self) -> Self;
}

impl<V: Vector<Element: Default>> Accumulator for V {
    type Target = V::Target;
    type Element = V::Element;
    type Lanes = V::Lanes;

    #[inline(always)]
    fn of(s: V::Target, lanes: V::Lanes) -> V {
        V::new(s, lanes)
    }
    #[inline(always)]
    fn repeated(s: V::Target, element: V::Element) -> V {
        V::splat(s, element)
    }
    #[inline(always)]
    fn to_lanes(self) -> V::Lanes {
        self.lanes()
    }
    #[inline(always)]
    fn plus_product(self, a: V, b: V) -> V {
        a.fma(b, self)
    }
}

/// Lanes that the compiler is left to vectorise.
#[derive(Clone, Copy)]
struct Numbers<S, T, const N: usize>([T; N], PhantomData<S>);

impl<S: Target, T: Arithmetic, const N: usize> Accumulator for Numbers<S, T, N> {
    type Target = S;
    type Element = T;
    type Lanes = [T; N];

    #[inline(always)]
    fn of(_: S, lanes: [T; N]) -> Self {
        Numbers(lanes, PhantomData)
    }
    #[inline(always)]
    fn repeated(s: S, element: T) -> Self {
        Self::of(s, [element; N])
    }
    #[inline(always)]
    fn to_lanes(self) -> [T; N] {
        self.0
    }
    #[inline(always)]
    fn plus_product(self, a: Self, b: Self) -> Self {
        Numbers(lanes!(i => T::fma::<S>(a.0[i], b.0[i], self.0[i])), PhantomData)
    }
}

/// The micro-kernel for `ROWS` rows of `WIDE` vectors, in [`Layout::Packed`] or else in [`Layout::Strided`].
#[inline(always)]
fn patches<A: Accumulator, const ROWS: usize, const WIDE: usize, const STRIDED: bool>(s: A::Target, work: &Patches) {
    let Patches { count, terms, pitches, fresh, prefetchers: [mut soon, mut later], .. } = *work;
    let (size, vectors) = (size_of::<A::Element>() as isize, (WIDE, size_of::<A>() as isize));
    let [by_row, by_term] = if STRIDED { work.strides } else { [PACKED_TERMS as isize * size, size] };
    let left = work.left.grid([(terms, by_term), (ROWS, by_row)]);
    let right = work.right.grid([(count, pitches[0]), (terms, pitches[1]), vectors]);
    let sums = work.sums.grid([(count, size_of::<[A; WIDE]>() as isize), (ROWS, pitches[2]), vectors]);
    for number in 0..count {
        let (mut patch, mut term) = ([[A::repeated(s, Default::default()); WIDE]; ROWS], 0);
        macro_rules! each {
            (|$row:ident, $vector:ident| $body:expr) => {
                for $row in 0..ROWS {
                    for $vector in 0..WIDE {
                        $body
                    }
                }
            };
        }
        if !fresh {
            each!(|row, vector| patch[row][vector] = A::of(s, sums.get([number, row, vector])));
        }
        while term < terms {
            soon.prefetch_far(BLOCK);
            later.prefetch_far(BLOCK);
            let end = terms.min(term + GROUP);
            while term < end {
                each!(|row, vector| {
                    let (a, b) = (A::repeated(s, left.get([term, row])), A::of(s, right.get([number, term, vector])));
                    patch[row][vector] = patch[row][vector].plus_product(a, b)
                });
                term += 1;
            }
        }
        each!(|row, vector| sums.set([number, row, vector], patch[row][vector].to_lanes()));
    }
}

/// The micro-kernel for `ROWS` rows of one vector of `N` lanes, in [`Layout::Transposed`].
#[inline(always)]
fn transposing<V: Vector, const ROWS: usize, const N: usize>(s: V::Target, work: &Patches<'_>) {
    let Patches { count, terms, strides, pitches, fresh, prefetchers: [mut soon, mut later], .. } = *work;
    for number in 0..count {
        let (right, sums) = (work.right.offset(pitches[0], number), work.sums + number * size_of::<V>());
        let zero = V::constant(s, 0.0);
        let mut patch = if fresh { [zero; ROWS] } else { V::read_many(s, sums.read_only(), pitches[2] as usize) };
        for first in (0..terms.div_ceil(N)).map(|square| square * N) {
            let (from, present, mut square) = (right + first * V::SIZE, N.min(terms - first), [zero; N]);
            if present == N {
                square = V::read_many(s, from, pitches[1] as usize);
            } else {
                for (column, vector) in square.iter_mut().enumerate() {
                    *vector = zero.with_first(present, from.offset(pitches[1], column));
                }
            }
            // Each round moves one bit of an element's lane to the number of its vector.
            for _ in 0..N.ilog2() {
                let before = square;
                for i in 0..N / 2 {
                    let [even, odd] = before[2 * i].unzip(before[2 * i + 1]);
                    (square[i], square[i + N / 2]) = (even.sorted(), odd.sorted());
                }
            }
            let left = work.left.offset(strides[1], first).grid([(present, strides[1]), (ROWS, strides[0])]);
            for (term, &b) in square.iter().enumerate() {
                for (row, sum) in patch.iter_mut().enumerate() {
                    if term < present {
                        *sum = V::splat(s, left.get([term, row])).fma(b, *sum);
                    }
                }
            }
            soon.prefetch_far(N * BLOCK / GROUP);
            later.prefetch_far(N * BLOCK / GROUP);
        }
        for (row, sum) in patch.iter().enumerate() {
            sum.write(sums.offset(pitches[2], row));
        }
    }
}

/// The micro-kernels of one dtype and layout.
pub struct MicroKernels {
    pub columns: usize,
    /// By their number of rows, tallest first and down to 1.
    pub loops: Vec<(usize, MicroKernel)>,
}

impl MicroKernels {
    fn of<A: Accumulator, const ROWS: usize, const WIDE: usize, const STRIDED: bool>(s: A::Target) -> MicroKernels {
        let mut loops: Vec<(usize, MicroKernel)> = vec![
            (4, compile!(on s, patches::<A, 4, WIDE, STRIDED>)),
            (1, compile!(on s, patches::<A, 1, WIDE, STRIDED>)),
        ];
        if const { ROWS > 4 } {
            loops.insert(0, (ROWS, compile!(on s, patches::<A, ROWS, WIDE, STRIDED>)));
        }
        MicroKernels { columns: WIDE * size_of::<A>() / size_of::<A::Element>(), loops }
    }

    /// Patches that fill the registers, for a result of so many `columns`, if `isa` has vectors of `dtype`.
    pub fn of_vectors(dtype: DType, isa: Isa, layout: Layout, columns: usize) -> Option<MicroKernels> {
        with_vector!(isa, dtype, s, V => {
            const LANES: usize = V::LANES;
            const ROWS: usize = if size_of::<V>() == 64 { 12 } else { 6 };
            const WIDE: usize = if size_of::<V>() == 16 { 4 } else { 2 };
            Some(match (layout, columns <= LANES) {
                (Layout::Packed, false) => MicroKernels::of::<V, ROWS, WIDE, false>(s),
                (Layout::Packed, true) => MicroKernels::of::<V, 12, 1, false>(s),
                (Layout::Strided, false) => MicroKernels::of::<V, ROWS, WIDE, true>(s),
                (Layout::Strided, true) => MicroKernels::of::<V, 12, 1, true>(s),
                (Layout::Transposed, _) => MicroKernels {
                    columns: LANES,
                    loops: vec![(4, compile!(on s, transposing::<V, 4, LANES>)), (1, compile!(on s, transposing::<V, 1, LANES>))],
                },
            })
        })
    }

    /// Patches in [`Layout::Packed`], for any compute dtype that is not complex.
    pub fn of_numbers(dtype: DType, isa: Isa) -> MicroKernels {
        use crate::hardware::target::Portable;
        let short = dtype.size() == 4;
        #[cfg(target_arch = "x86_64")]
        match (Target::within(isa), Target::within(isa)) {
            (Some(s), _) if short => {
                return MicroKernels::of::<Numbers<crate::hardware::x86::Avx2, u32, 8>, 6, 2, false>(s);
            }
            (_, Some(s)) => return MicroKernels::of::<Numbers<crate::hardware::x86::Avx512, u64, 8>, 6, 2, false>(s),
            _ => {}
        }
        match dtype {
            DType::F32 => MicroKernels::of::<Numbers<_, f32, 2>, 4, 1, false>(Portable::TOKEN),
            DType::F64 => MicroKernels::of::<Numbers<_, f64, 2>, 4, 1, false>(Portable::TOKEN),
            _ if short => MicroKernels::of::<Numbers<_, u32, 4>, 4, 2, false>(Portable::TOKEN),
            _ => MicroKernels::of::<Numbers<_, u64, 2>, 4, 1, false>(Portable::TOKEN),
        }
    }
}

/// Multiplies every second of `2 × pairs` rows of `width` complex numbers by i.
pub fn times_i<T: Plain + Neg<Output = T>>(rows: SpanMut<'_>, pairs: usize, width: usize) {
    let size = size_of::<[T; 2]>();
    let numbers =
        (rows + width * size).grid::<[T; 2], 2>([(pairs, (2 * width * size) as isize), (width, size as isize)]);
    for pair in 0..pairs {
        for column in 0..width {
            let [re, im] = numbers.get([pair, column]);
            numbers.set([pair, column], [-im, re]);
        }
    }
}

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

/// Adds up each of `rows` rows of `blocks` chains' sums.
pub fn add_blocks(dtype: DType, from: Span<'_>, to: SpanMut<'_>, [rows, blocks]: [usize; 2]) {
    with_arithmetic!(dtype, T => for row in 0..rows {
        let sums = (from + row * blocks * size_of::<T>()).items::<T>(blocks);
        (to + row * size_of::<T>()).write(reduce::tree(blocks, |block| sums.get([block]), T::add).unwrap_or_default());
    })
}
