//! One step, from one tile to another.
//!
//! A run of numbers that share a factor may be shorter than a register. The register then reaches into the runs after it,
//! so every loop writes its runs in rising order, and each overwrites what the one before spilled.

use sateen_plan::fourier::{Factors, MAX_RADIX, Stage, Step, butterfly};

use super::cover::{covering, starts};
use crate::hardware::complex::Packed;
use crate::hardware::span::{Grid, Span, SpanMut};
use crate::hardware::target::{Target, loop_type};
use crate::isa::Isa;

pub struct Sweep<'a> {
    pub step: &'a Step,
    /// `MakeReal` works on this tile in place.
    pub from: SpanMut<'a>,
    pub to: SpanMut<'a>,
    /// Pairs of parts. A factor is two of them, its *halves*: `(re, re)` and `(-im, im)`.
    ///
    /// A stage has each part of its roots twice, and then `[group, k - 1, half]`. Other steps have `[row, k, half]`, or
    /// `[k, half, row]` and a register's padding where each of a tile's rows takes the next row of factors.
    pub table: Span<'a>,
    /// The tile's rows.
    pub width: usize,
    /// The first one's position on the axis that picks factors, and whether the others follow it there.
    pub picked: usize,
    pub is_across: bool,
}

loop_type!(SweepLoop(Sweep));

#[inline(always)]
pub fn run<V: Packed>(s: V::Target, sweep: &Sweep<'_>) {
    let &Sweep { step, from, to, table, width, picked, is_across } = sweep;
    let size = V::SIZE as isize;
    let axes = |count: usize| [(count, width as isize * size), (starts::<V>(width), size)];
    match *step {
        // Portable code is for testing and for rare processors, so it has one loop for all radices.
        Step::Stage(stage) if const { matches!(V::Target::ISA, Isa::Scalar) } => {
            butterflies::<V, MAX_RADIX>(s, stage, sweep)
        }
        Step::Stage(stage) => match stage.radix {
            2 => butterflies::<V, 2>(s, stage, sweep),
            3 => butterflies::<V, 3>(s, stage, sweep),
            4 => butterflies::<V, 4>(s, stage, sweep),
            5 => butterflies::<V, 5>(s, stage, sweep),
            7 => butterflies::<V, 7>(s, stage, sweep),
            8 => butterflies::<V, 8>(s, stage, sweep),
            9 => butterflies::<V, 9>(s, stage, sweep),
            _ => butterflies::<V, MAX_RADIX>(s, stage, sweep),
        },
        Step::Multiply(Factors { rows, count, period, .. }, length) => {
            let (x, y, row) = (from.grid(axes(count)), to.grid(axes(count)), picked / period % rows);
            if is_across && period == 1 {
                let half = rows as isize * size;
                let factors = (table + row * V::SIZE).grid([(count, 2 * half), (2, half), axes(count)[1]]);
                for k in 0..count {
                    for at in covering::<V>(width) {
                        let factor = [V::new(s, factors.get([k, 0, at])), V::new(s, factors.get([k, 1, at]))];
                        y.set([k, at], times(V::new(s, x.get([k, at])), factor).lanes());
                    }
                }
            } else {
                let factors = (table + row * count * 2 * V::SIZE).items(count);
                for k in 0..count {
                    let factor = spread(s, factors.get([k]));
                    for at in covering::<V>(width) {
                        y.set([k, at], times(V::new(s, x.get([k, at])), factor).lanes());
                    }
                }
            }
            let registers = ((length - count) * width).div_ceil(V::LANES);
            let padding = (to + count * width * V::SIZE).items(registers);
            for number in 0..registers {
                padding.set([number], V::splat(s, Default::default()).lanes());
            }
        }
        Step::Split(Factors { count, .. }) | Step::Merge(Factors { count, .. }) => {
            let splits = matches!(step, Step::Split(_));
            let (half, length) = if splits { (count - 1, count - 1) } else { (count, count + 1) };
            let (x, y, factors) = (from.grid(axes(length)), to.grid(axes(count)), table.items(count));
            for k in 0..count {
                let wrapped = |at: usize| if at == length { 0 } else { at };
                let [first, second] = if splits { [wrapped(k), wrapped(half - k)] } else { [half - k, k] };
                let factor = spread(s, factors.get([k]));
                for at in covering::<V>(width) {
                    let (a, b) = (V::new(s, x.get([first, at])), V::new(s, x.get([second, at])).conjugate());
                    y.set([k, at], (a + b + times(a - b, factor)).lanes());
                }
            }
        }
        Step::Mirror(length) => {
            let (x, y) = (from.grid(axes(length / 2 + 1)), to.grid(axes(length)));
            for k in 0..length {
                for at in covering::<V>(width) {
                    let value = V::new(s, x.get([k.min(length - k), at]));
                    y.set([k, at], if k <= length / 2 { value.conjugate() } else { value }.lanes());
                }
            }
        }
        Step::MakeReal(k) => {
            let parts = (from + (k * width * V::SIZE + V::SIZE / 2)).grid([(width, size)]);
            (0..width).for_each(|row| parts.set([row], V::Part::default()));
        }
    }
}

/// A stage whose radix is `R`, or any where that is `MAX_RADIX`.
#[inline(always)]
fn butterflies<V: Packed, const R: usize>(s: V::Target, stage: Stage, sweep: &Sweep<'_>) {
    let (radix, groups, run) = (if R == MAX_RADIX { stage.radix } else { R }, stage.groups, stage.stride * sweep.width);
    let (bytes, within) = ((run * V::SIZE) as isize, (starts::<V>(run), V::SIZE as isize));
    let x = sweep.from.grid([(groups, bytes), (radix, groups as isize * bytes), within]);
    let y = sweep.to.grid([(groups, radix as isize * bytes), (radix, bytes), within]);
    let (entry, zero) = (2 * V::SIZE as isize, V::splat(s, Default::default()));
    let factors: Grid<'_, _, 2> = sweep
        .table
        .offset(radix as isize, 2 * V::SIZE)
        .grid([(groups, (radix as isize - 1) * entry), (radix - 1, entry)]);
    let (mut roots, mut points, mut outputs) = ([[zero; 2]; R], [zero; R], [zero; R]);
    let (roots, points, outputs, given) =
        (&mut roots[..radix], &mut points[..radix], &mut outputs[..radix], sweep.table.items(radix));
    for (k, root) in roots.iter_mut().enumerate() {
        *root = spread(s, given.get([k]));
    }
    for group in 0..groups {
        for at in covering::<V>(run) {
            for (j, point) in points.iter_mut().enumerate() {
                *point = V::new(s, x.get([group, j, at]));
            }
            butterfly(points, outputs, roots);
            if groups > 1 {
                for (k, output) in outputs[1..].iter_mut().enumerate() {
                    *output = times(*output, spread(s, factors.get([group, k])));
                }
            }
            for (k, output) in outputs.iter().enumerate() {
                y.set([group, k, at], output.lanes());
            }
        }
    }
}

/// Each of two pairs in all lanes.
#[inline(always)]
fn spread<V: Packed>(s: V::Target, [first, second]: [[V::Part; 2]; 2]) -> [V; 2] {
    [V::splat(s, first), V::splat(s, second)]
}

/// The product with a factor's two halves.
#[inline(always)]
fn times<V: Packed>(x: V, [real, imaginary]: [V; 2]) -> V {
    x.scaled_add(real, x.swapped().scaled(imaginary))
}
