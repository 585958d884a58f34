//! Copies a plane whose source and destination are dense along different axes.

use super::plane::{Plane, strided};
use crate::hardware::span::{Plain, Span, SpanMut};
use crate::hardware::target::Target;
use crate::loops::block::lanes;

/// The loop for a plane with `inner.to` and `outer.from` both 1.
#[inline(always)]
pub fn transpose<S: Target, E: Plain>(s: S, plane: &Plane<'_>) {
    let Plane { outer, inner, .. } = *plane;
    let packed = |extent: usize, stride: isize| if extent as isize == stride { extent } else { 0 };
    match (packed(outer.extent, inner.from), packed(inner.extent, outer.to)) {
        (2, _) => groups::<E, 2, false>(plane, inner.extent, outer.to),
        (3, _) => groups::<E, 3, false>(plane, inner.extent, outer.to),
        (4, _) => groups::<E, 4, false>(plane, inner.extent, outer.to),
        (_, 2) => groups::<E, 2, true>(plane, outer.extent, inner.from),
        (_, 3) => groups::<E, 3, true>(plane, outer.extent, inner.from),
        (_, 4) => groups::<E, 4, true>(plane, outer.extent, inner.from),
        _ => match outer.extent.min(inner.extent) {
            8.. if const { size_of::<E>() <= 4 } => squares::<S, E, 8>(s, plane),
            4.. => squares::<S, E, 4>(s, plane),
            _ => strided::<E>(plane),
        },
    }
}

/// Deals `count` consecutive groups of `N` out to `N` rows that lie `pitch` apart, or with `ZIP` collects them.
#[inline(always)]
fn groups<E: Plain, const N: usize, const ZIP: bool>(plane: &Plane<'_>, count: usize, pitch: isize) {
    let size = size_of::<E>() as isize;
    let (grouped, rows) = ([(count, N as isize * size), (N, size)], [(count, size), (N, pitch * size)]);
    let from = plane.from.grid::<E, 2>(if ZIP { rows } else { grouped });
    let to = plane.to.grid(if ZIP { grouped } else { rows });
    for group in 0..count {
        for row in 0..N {
            to.set([group, row], from.get([group, row]));
        }
    }
}

/// Covers a plane with squares of side `N`, which overlap at its far edges. It follows the rows that lie furthest
/// apart, since those are the least likely to stay in the cache together.
#[inline(always)]
fn squares<S: Target, E: Plain, const N: usize>(s: S, &Plane { from, to, outer, inner, .. }: &Plane<'_>) {
    let (slow, fast) = if inner.from.abs() > outer.to.abs() { (inner, outer) } else { (outer, inner) };
    let (size, pitches) = (size_of::<E>(), [inner.sides(size_of::<E>())[0].1, outer.sides(size_of::<E>())[1].1]);
    for i in 0..slow.extent.div_ceil(N) {
        for j in 0..fast.extent.div_ceil(N) {
            let (i, j) = ((i * N).min(slow.extent - N) as isize, (j * N).min(fast.extent - N) as isize);
            let (from, to) =
                (from.offset(i * slow.from + j * fast.from, size), to.offset(i * slow.to + j * fast.to, size));
            let shuffled = match const { (size_of::<E>(), N) } {
                (2, 8) => shuffle::<S, 8, 1>(s, from, to, pitches),
                (4, 4) => shuffle::<S, 4, 1>(s, from, to, pitches),
                (4, 8) => shuffle::<S, 4, 2>(s, from, to, pitches),
                (8, 4) => shuffle::<S, 2, 2>(s, from, to, pitches),
                _ => None,
            };
            if shuffled.is_none() {
                let from = from.grid::<E, 2>([(N, size as isize), (N, pitches[0])]);
                let to = to.grid([(N, pitches[1]), (N, size as isize)]);
                (0..N).for_each(|row| (0..N).for_each(|column| to.set([row, column], from.get([row, column]))));
            }
        }
    }
}

/// Transposes a square in registers, if `S` has the shuffles. Each row is one or two `HALVES` of `N` elements.
#[inline(always)]
fn shuffle<S: Target, const N: usize, const HALVES: usize>(
    s: S,
    from: Span<'_>,
    to: SpanMut<'_>,
    pitches: [isize; 2],
) -> Option<()> {
    let from = from.grid([(N * HALVES, pitches[0]), (HALVES, 16)]);
    let to = to.grid::<[[u8; 16]; HALVES], 1>([(N * HALVES, pitches[1])]);
    for half in 0..HALVES {
        let rows =
            s.transpose::<N>(lanes!(row => [from.get([row, half]), from.get([row + N * (HALVES - 1), half])]))?;
        for (number, row) in rows.iter().enumerate() {
            to.set([half * N + number], *row.first_chunk()?);
        }
    }
    Some(())
}
