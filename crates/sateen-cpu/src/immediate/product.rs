//! The product of two small matrices: one chain of `fma` through each block of terms, and a tree over the blocks.

use sateen_math::reduce::{PRODUCT_BLOCK, tree};

use super::{Immediate, Strided, with_scratch};
use crate::hardware::span::{Span, SpanMut};
use crate::hardware::target::{Target, compile, loop_type};
use crate::loops::block::lanes;
use crate::loops::numbers::{Arithmetic, with_arithmetic};
use crate::loops::product::dots::DotLoop;

/// Chains of one length along two axes. Each axis is an extent, and the bytes of a step in each factor and in the sums.
#[derive(Clone, Copy)]
pub struct Chains<'a> {
    factors: [Span<'a>; 2],
    sums: SpanMut<'a>,
    axes: [(usize, [isize; 3]); 2],
    terms: (usize, [isize; 2]),
}

loop_type!(ChainsLoop(Chains));

/// Runs the chains from `first` on along the inner axis, `N` side by side to hide the delay of each `fma`, while there
/// are that many. Gives the first that is left.
#[inline(always)]
fn side_by_side<S: Target, T: Arithmetic, const N: usize>(chains: &Chains<'_>, first: usize) -> usize {
    let Chains { factors, sums, axes: [outer, inner], terms } = *chains;
    let groups = (inner.0 - first) / N;
    let axes = |side: usize| [(outer.0, outer.1[side]), (groups, N as isize * inner.1[side]), (N, inner.1[side])];
    let factor = |side: usize| {
        let [rows, groups, lanes] = axes(side);
        factors[side].offset(inner.1[side], first).grid::<T, 4>([rows, groups, lanes, (terms.0, terms.1[side])])
    };
    if groups > 0 {
        let (left, right, sums) = (factor(0), factor(1), sums.offset(inner.1[2], first).grid(axes(2)));
        for (row, group) in (0..outer.0).flat_map(|row| (0..groups).map(move |group| (row, group))) {
            let mut totals = [T::default(); N];
            for term in 0..terms.0 {
                totals = lanes!(i => T::fma::<S>(left.get([row, group, i, term]), right.get([row, group, i, term]), totals[i]));
            }
            (0..N).for_each(|i| sums.set([row, group, i], totals[i]));
        }
    }
    first + groups * N
}

#[inline(always)]
fn run<S: Target, T: Arithmetic>(_: S, chains: &Chains<'_>) {
    let first = side_by_side::<S, T, 4>(chains, 0);
    let first = side_by_side::<S, T, 2>(chains, first);
    side_by_side::<S, T, 1>(chains, first);
}

impl Immediate {
    /// Writes the product of two matrices or vectors, of one compute dtype other than `bool`, to a dense output.
    pub fn product(&self, left: Strided<'_>, right: Strided<'_>, output: Strided<'_>) {
        let (dtype, size) = (left.dtype, left.dtype.size() as isize);
        let axis = |factor: &Strided<'_>, axis: usize| (factor.shape[axis], factor.strides[axis] * size);
        let (m, by_row) = if left.shape.len() == 2 { axis(&left, 0) } else { (1, 0) };
        let (n, by_column) = if right.shape.len() == 2 { axis(&right, 1) } else { (1, 0) };
        let ((k, by_left), (_, by_right)) = (axis(&left, left.shape.len() - 1), axis(&right, 0));
        let function: ChainsLoop = with_arithmetic!(dtype, T => compile!(narrow self.isa, run::<_, T>));
        let (factors, blocks) = ([left.pointer.readable(), right.pointer.readable()], k.div_ceil(PRODUCT_BLOCK));

        let pitch = blocks as isize * size;
        let (rows, columns) = ((m, [by_row, 0, n as isize * pitch]), (n, [0, by_column, pitch]));
        let axes = if n >= m.min(4) { [rows, columns] } else { [columns, rows] };
        let all = Chains { factors, sums: output.pointer.writable(), axes, terms: (k, [by_left, by_right]) };
        if blocks == 1 {
            return function.run(&all);
        }
        with_scratch(m * n * pitch as usize, |sums| {
            let steps = [by_left, by_right].map(|step| step * PRODUCT_BLOCK as isize);
            let block = |number: usize, terms: usize| Chains {
                factors: [0, 1].map(|side| factors[side].offset(steps[side], number)),
                sums: sums.offset(size, number),
                axes,
                terms: (terms, all.terms.1),
            };
            // Two vectors have only their blocks to run side by side.
            let together = if m * n == 1 && k >= 2 * PRODUCT_BLOCK { k / PRODUCT_BLOCK } else { 0 };
            if together > 0 {
                let dots = DotLoop::new(dtype, [together, PRODUCT_BLOCK], [by_left / size, by_right / size], self.isa);
                let place = |number| {
                    let Chains { factors, sums, .. } = block(number, PRODUCT_BLOCK);
                    (factors, sums)
                };
                (0..together.div_ceil(dots.width)).for_each(|group| dots.run(group, together, place));
            }
            for number in together..blocks {
                function.run(&block(number, PRODUCT_BLOCK.min(k - number * PRODUCT_BLOCK)));
            }
            with_arithmetic!(dtype, T => for element in 0..m * n {
                let sums = sums.offset(pitch, element).items::<T>(blocks);
                all.sums.offset(size, element).write(tree(blocks, |block| sums.get([block]), T::add).unwrap_or_default());
            })
        })
    }
}
