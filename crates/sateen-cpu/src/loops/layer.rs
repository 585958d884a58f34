//! Each lane's row of terms times a matrix of weights that all lanes share, as in a layer of a policy.
//!
//! Each term and each column of the result is a value of its own, with the lanes side by side. A column is one chain of
//! `fma` from +0, and several columns stay in registers through all the terms. Where so few lanes would leave half of each
//! register empty, as for a single simulation, a register holds neighbouring columns of one lane instead.

use sateen_math::DType;

use super::BLOCK;
use super::block::Blocks;
use crate::hardware::span::{Span, SpanMut};
use crate::hardware::target::{compile, loop_type};
use crate::hardware::vector::{MAX_LANES, Vector, with_vector};
use crate::isa::Isa;

pub struct Layer<'a> {
    /// Where each value lies, and its buffer.
    pub slots: &'a [Slot<'a>],
    /// The slot of each term, and of each column that is wanted.
    pub terms: &'a [usize],
    pub columns: &'a [Option<usize>],
    /// A dense row for each term.
    pub weights: Span<'a>,
    /// A dense row that is added to the columns, and a number that they are then at least.
    pub bias: Option<Span<'a>>,
    pub floor: Option<Span<'a>>,
    /// It works on one vector if that holds the lanes, and otherwise on whole blocks.
    pub lanes: usize,
}

/// An entry in a thread's table of values.
#[derive(Clone, Copy)]
pub struct Slot<'a> {
    pub lanes: Blocks<'a>,
    pub buffer: SpanMut<'a>,
}

/// With fewer terms, handing each column's lanes to its slot one by one costs more than full registers save.
const MIN_TERMS_ACROSS: usize = 16;

loop_type!(LayerLoop(Layer));

/// `None` if there is no loop for `dtype`.
pub fn function(dtype: DType, isa: Isa) -> Option<LayerLoop> {
    with_vector!(isa, dtype, s, V => {
        // The sums take half of 32 registers, or of 16.
        const SUMS: usize = if size_of::<V>() == 64 { 16 } else { 8 };
        const FEW: usize = if V::LANES >= 8 { 4 } else { V::LANES / 2 };
        Some::<LayerLoop>(compile!(on s, multiply::<V, SUMS, { SUMS / 2 }, FEW, { SUMS / FEW }>))
    })
}

#[inline(always)]
fn multiply<V: Vector, const SUMS: usize, const HALF: usize, const FEW: usize, const WIDE: usize>(
    s: V::Target,
    layer: &Layer<'_>,
) {
    let (columns, lanes) = (layer.columns.len(), layer.lanes.next_multiple_of(BLOCK));
    if layer.lanes <= V::LANES {
        let mut done = 0;
        if layer.lanes <= FEW && layer.terms.len() >= MIN_TERMS_ACROSS && columns >= V::LANES {
            done = across::<V, FEW, WIDE>(s, layer, done);
            done = across::<V, FEW, 1>(s, layer, done);
        }
        let done = patches::<V, 1, SUMS>(s, layer, 0, done);
        let done = patches::<V, 1, 4>(s, layer, 0, done);
        patches::<V, 1, 1>(s, layer, 0, done);
        return;
    }
    for lane in (0..lanes).step_by(2 * V::LANES) {
        patches::<V, 2, HALF>(s, layer, lane, 0);
    }
    // The columns that are left go one by one, over enough vectors that no `fma` waits for the one before.
    let (done, long) = (columns - columns % HALF, lanes - lanes % (8 * V::LANES));
    for lane in (0..long).step_by(8 * V::LANES) {
        patches::<V, 8, 1>(s, layer, lane, done);
    }
    for lane in (long..lanes).step_by(2 * V::LANES) {
        patches::<V, 2, 1>(s, layer, lane, done);
    }
}

/// Makes each sum at least the number at `floor`, if there is one.
#[inline(always)]
fn raise<V: Vector>(s: V::Target, sums: &mut [V], floor: Option<Span<'_>>) {
    if let Some(floor) = floor {
        let floor = V::splat(s, floor.read());
        for sum in sums {
            *sum = sum.maximum(floor);
        }
    }
}

/// Computes `VECTORS` vectors from `lane` on, for the columns from `first` on, `COLUMNS` at a time. Gives the first
/// column that is left.
#[inline(always)]
fn patches<V: Vector, const VECTORS: usize, const COLUMNS: usize>(
    s: V::Target,
    &Layer { slots, terms, columns, weights, bias, floor, .. }: &Layer<'_>,
    lane: usize,
    mut first: usize,
) -> usize {
    while let Some(wanted) = columns.get(first..first + COLUMNS) {
        let rows = [(terms.len(), (columns.len() * V::SIZE) as isize), (COLUMNS, V::SIZE as isize)];
        let (weights, mut sums) = ((weights + first * V::SIZE).grid(rows), [[V::constant(s, 0.0); VECTORS]; COLUMNS]);
        for (row, &term) in terms.iter().enumerate() {
            let term = slots[term].lanes.skip(lane as isize);
            let term = V::read_many::<VECTORS>(s, term.span, term.stride as usize * V::LANES);
            for (column, sums) in sums.iter_mut().enumerate() {
                let weight = V::splat(s, weights.get([row, column]));
                for (sum, term) in sums.iter_mut().zip(term) {
                    *sum = term.fma(weight, *sum);
                }
            }
        }
        if let Some(bias) = bias {
            let bias = (bias + first * V::SIZE).items(COLUMNS);
            for (column, sums) in sums.iter_mut().enumerate() {
                for sum in sums {
                    *sum = *sum + V::splat(s, bias.get([column]));
                }
            }
        }
        raise(s, sums.as_flattened_mut(), floor);
        for (sums, slot) in sums.into_iter().zip(wanted) {
            if let Some(slot) = slot {
                V::write_many(sums, slots[*slot].buffer + lane * V::SIZE);
            }
        }
        first += COLUMNS;
    }
    first
}

/// Computes the first `FEW` lanes, for `VECTORS` vectors of columns at a time from `first` on.
/// Gives the first column that is left.
#[inline(always)]
fn across<V: Vector, const FEW: usize, const VECTORS: usize>(
    s: V::Target,
    &Layer { slots, terms, columns, weights, bias, floor, .. }: &Layer<'_>,
    mut first: usize,
) -> usize {
    while let Some(wanted) = columns.get(first..first + VECTORS * V::LANES) {
        let rows = [(terms.len(), (columns.len() * V::SIZE) as isize), (VECTORS, size_of::<V>() as isize)];
        let (weights, mut sums) = ((weights + first * V::SIZE).grid(rows), [[V::constant(s, 0.0); VECTORS]; FEW]);
        for (row, &term) in terms.iter().enumerate() {
            let lanes = slots[term].lanes.span.items(FEW);
            for (lane, sums) in sums.iter_mut().enumerate() {
                let term = V::splat(s, lanes.get([lane]));
                for (vector, sum) in sums.iter_mut().enumerate() {
                    *sum = term.fma(V::new(s, weights.get([row, vector])), *sum);
                }
            }
        }
        if let Some(bias) = bias {
            let bias = (bias + first * V::SIZE).items(VECTORS);
            for sums in &mut sums {
                for (vector, sum) in sums.iter_mut().enumerate() {
                    *sum = *sum + V::new(s, bias.get([vector]));
                }
            }
        }
        raise(s, sums.as_flattened_mut(), floor);
        let mut stored = [[V::constant(s, 0.0).lanes(); VECTORS]; FEW];
        for (stored, sum) in stored.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
            *stored = sum.lanes();
        }
        let by_lane = [(FEW, (VECTORS * size_of::<V>()) as isize), (VECTORS * V::LANES, V::SIZE as isize)];
        let stored = Span::of(&stored).grid::<V::Element, 2>(by_lane);
        for (column, slot) in wanted.iter().enumerate() {
            if let Some(slot) = slot {
                // One whole store, which the next load can be served from. The lanes past the last repeat the others.
                let mut lanes = [V::Element::from(0.0); MAX_LANES];
                (0..V::LANES).for_each(|lane| lanes[lane] = stored.get([lane % FEW, column]));
                V::read(s, Span::of(&lanes)).write(slots[*slot].buffer);
            }
        }
        first += VECTORS * V::LANES;
    }
    first
}
