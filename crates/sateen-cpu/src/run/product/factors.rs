//! Finds the factors of a product, and packs them as the micro-kernels take them.

use std::ops::Range;

use sateen_plan::task::{Factor, Matmul};

use crate::hardware::span::{Span, SpanMut};
use crate::loops::block::{Blocks, Operands};
use crate::loops::copy::Dim;
use crate::loops::product::Layout;
use crate::prepare::product::rectangles::{Rectangles, left_dims};

/// The rows of the right factor that are packed together: few enough for the processor to prefetch along each.
const STRIPE: usize = 16;

/// The position of the matrix with this number in a batch.
pub fn position(batch: &[usize], strides: &[isize], mut matrix: usize) -> isize {
    let mut position = 0;
    for (&extent, &stride) in batch.iter().zip(strides).rev() {
        (position, matrix) = (position + (matrix % extent) as isize * stride, matrix / extent);
    }
    position
}

/// The positions in both factors of the first term of one result's element.
pub fn corner(Matmul { batch, left, right, .. }: &Matmul, matrix: usize, [row, column]: [usize; 2]) -> [isize; 2] {
    let first = |factor: &Factor| factor.offset + position(batch, &factor.batch, matrix);
    [first(left) + row as isize * left.row, first(right) + column as isize * right.column]
}

/// `count` panels of the right factor, with the first two of `Patches::pitches`.
#[derive(Clone, Copy)]
pub struct Panels<'a> {
    pub count: usize,
    pub first: Span<'a>,
    pub pitches: [isize; 2],
}

impl Rectangles {
    /// Packs part of a factor as `lanes` elements of the compute dtype at `to`. `copy` moves them as they are.
    #[inline(always)]
    fn pack<'a>(&self, factor: &Factor, [scratch, to]: [SpanMut<'a>; 2], lanes: usize, copy: impl FnOnce(SpanMut<'a>)) {
        let raw = if self.widen.is_some() { scratch + self.scratch.raw } else { to };
        copy(raw);
        if let Some(widen) = self.widen {
            widen.run(&Operands::new(lanes, to, &[Blocks::dense(raw, self.copiers[0].size)]));
        }
        if factor.conjugate {
            self.conjugate.run(&Operands::new(lanes, to, &[Blocks::dense(to, self.size)]));
        }
    }

    /// Some `terms` of the left factor from the first of a rectangle's remaining `rows` on, and their strides in bytes. At
    /// the start of a group it packs that group, so the rows must be asked for in order.
    #[inline(always)]
    pub(super) fn left<'a>(
        &self,
        scratch: SpanMut<'a>,
        from: Span<'a>,
        rows: Range<usize>,
        terms: usize,
    ) -> (Span<'a>, [isize; 2]) {
        let Matmul { m, k, ref left, .. } = self.matmul;
        let Some(plan) = &self.packing else {
            return (from, [left.row, left.column].map(|stride| stride * self.size as isize));
        };
        let (count, packed) = (rows.len().min(self.group), scratch + self.scratch.left);
        let (dims, within) = (left_dims(&self.matmul, count, terms), rows.start % self.group);
        if within == 0 {
            let lanes = dims.iter().map(|dim| (dim.extent - 1) * dim.to as usize).sum::<usize>() + 1;
            self.pack(left, [scratch, packed], lanes, |to| {
                match (count, terms) == (m.min(self.group), k.min(self.depth)) {
                    true => self.copiers[0].copy_planned(plan, from, to),
                    false => self.copiers[0].copy(from, to, &mut { dims }),
                }
            });
        }
        let strides = dims.map(|dim| dim.to * self.size as isize);
        (packed.read_only().offset(strides[0], within), strides)
    }

    /// Some terms of the right factor's columns as panels as wide as a patch: those that are used where they lie, and
    /// then those that are packed.
    pub(super) fn right<'a>(
        &self,
        scratch: SpanMut<'a>,
        from: Span<'a>,
        [terms, columns]: [usize; 2],
    ) -> [Panels<'a>; 2] {
        let Rectangles { size, wide, copiers: [ref copier, _], matmul: Matmul { ref right, .. }, .. } = *self;
        let (transposed, along) = (self.layout == Layout::Transposed, wide as isize * right.column);
        let (count, pitch) =
            (usize::from(self.right_in_place) * (columns / wide), if transposed { right.column } else { right.row });
        let in_place = Panels { count, first: from, pitches: [along, pitch].map(|stride| stride * size as isize) };
        let (from, columns) = (from.offset(count as isize * along, copier.size), columns - count * wide);
        let (whole, rest, panel, packed) = (columns / wide, columns % wide, terms * wide, scratch + self.scratch.right);
        let (by_term, by_column) = if transposed { (1, terms as isize) } else { (wide as isize, 1) };
        let copy = |from, to, [panels, terms, columns]: [usize; 3]| {
            let (panels, terms) = (Dim::new(panels, along, panel as isize), Dim::new(terms, right.row, by_term));
            copier.copy(from, to, &mut [panels, terms, Dim::new(columns, right.column, by_column)])
        };
        let count = columns.div_ceil(wide);
        if count > 0 {
            self.pack(right, [scratch, packed], count * panel, |to| {
                let stripe = if right.column == 1 { STRIPE } else { terms };
                for first in (0..terms).step_by(stripe).filter(|_| whole > 0) {
                    let (from, to) = (
                        from.offset(first as isize * right.row, copier.size),
                        to.offset(first as isize * by_term, copier.size),
                    );
                    copy(from, to, [whole, stripe.min(terms - first), wide]);
                }
                if rest > 0 {
                    // Stale lanes could be subnormal, which is slow.
                    let to = to + whole * panel * copier.size;
                    copier.copy_dim(Blocks::zeros().span, to, Dim::new(panel, 0, 1));
                    copy(from.offset(whole as isize * along, copier.size), to, [1, terms, rest]);
                }
            });
        }
        let pitches = [panel, if transposed { terms } else { wide }].map(|stride| (stride * size) as isize);
        [in_place, Panels { count, first: packed.read_only(), pitches }]
    }
}
