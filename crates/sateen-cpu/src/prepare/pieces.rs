//! Prepares the pieces of one result, such as the inside and the edges of a periodic stencil, as kernels in a row.

use sateen_plan::Kernel;
use sateen_plan::kernel::Action;
use sateen_plan::task::Piece;

use super::config::Config;
use super::kernel::seams::{Seam, Seams};
use super::kernel::{self, KernelProgram};
use crate::loops::BLOCK;

/// A piece of fewer elements than this gains less from aligned stores than another kernel costs.
const MIN_ALIGNED: usize = 1 << 14;
/// The longest rows that take in their edges. Copying a longer one costs more than its edge does as a piece.
const MAX_SEAMED_ROW: isize = 256;

/// Each program in the order to run them, with the piece that says which arguments it takes.
pub fn prepare(pieces: &[Piece], config: Config) -> Vec<(KernelProgram, Piece)> {
    let (mut rest, mut parts) = (Vec::from_iter(pieces), Vec::new());
    // A piece whose rows run together goes first, so that the others write over what it leaves in the gaps.
    for (piece, mut kernel) in pieces.iter().filter_map(|piece| Some((piece, piece.without_gaps()?))) {
        rest.retain(|&other| !std::ptr::eq(other, piece));
        let seams = take_in_edges(piece, &mut kernel, &mut rest);
        parts.push((piece, kernel, seams));
    }
    parts.extend(rest.into_iter().map(|piece| (piece, piece.kernel.clone(), Vec::new())));
    let mut programs = Vec::new();
    for (piece, mut kernel, seams) in parts {
        for kernel in split_off_head(&mut kernel).into_iter().chain([kernel]) {
            programs.push((kernel::with_seams(&kernel, &seams, config), Piece { kernel, ..piece.clone() }));
        }
    }
    programs
}

/// A piece that does the same work as the inside of a result, on another box of that result.
struct Edge {
    /// Its positions, counted from the inside's first, with an axis for each of the inside's.
    place: Seam,
    /// For each access, how far its elements lie from where the inside's would go on.
    shifts: Vec<isize>,
}

impl Edge {
    /// `row` is the `inside` as one long row.
    fn new(inside: &Piece, row: &Kernel, other: &Piece) -> Option<Edge> {
        let Kernel { body, accesses, axes, .. } = &other.kernel;
        let is_alike = (&inside.pointers, &inside.scalars, &row.body) == (&other.pointers, &other.scalars, body);
        // What lies between the parts of two kernels may be written by neither.
        if !is_alike || other.cut_from != inside.cut_from {
            return None;
        }
        let stored = body.stores[0].access;
        let (first, strides) = (accesses[stored].offset - row.accesses[stored].offset, &accesses[stored].strides);
        let inside_strides = inside.kernel.accesses[stored].strides.iter();
        let mut place = Seam { first, axes: inside_strides.map(|&stride| (1, stride)).collect(), shift: 0 };
        for (axis, &stride) in axes.iter().zip(strides) {
            place.axes.iter_mut().find(|own| **own == (1, stride))?.0 = axis.extent as isize;
        }
        let only_loads = |access: usize| {
            let counts = body.instructions.iter().any(|it| matches!(it.action, Action::Index(own) if own == access));
            !counts && body.stores.iter().all(|store| store.access != access)
        };
        let shifts = row.accesses.iter().zip(accesses).enumerate().map(|(access, (ours, theirs))| {
            let step = ours.strides[0];
            let shift = theirs.offset - ours.offset - first * step;
            let keeps_step = theirs.strides.iter().copied().eq(strides.iter().map(|stride| stride * step));
            (keeps_step && (shift == 0 || (step == 1 && only_loads(access)))).then_some(shift)
        });
        Some(Edge { place, shifts: shifts.collect::<Option<_>>()? })
    }
}

/// Makes `row`, which is the `inside` as one long row, do the work of the edges among the `others`, and removes those.
/// Apart, each element of a column would take a cache line of its own, for every access. Gives the seams of each access.
fn take_in_edges(inside: &Piece, row: &mut Kernel, others: &mut Vec<&Piece>) -> Vec<Seams> {
    let strides = &inside.kernel.accesses[row.body.stores[0].access].strides;
    if row.axes.len() > 1 || !matches!(strides[..], [.., ..=MAX_SEAMED_ROW, 1]) {
        return Vec::new();
    }
    let (mut edges, mut apart) = (Vec::from_iter(Edge::new(inside, row, inside)), Vec::new());
    for &other in &*others {
        match Edge::new(inside, row, other) {
            Some(edge) => edges.push(edge),
            None => apart.push(other),
        }
    }
    let hulls = edges.iter().map(|edge| edge.place.hull());
    let all = hulls.fold(0..0, |all, one| all.start.min(one.start)..all.end.max(one.end));
    // Seams are copied twice, and what lies between the edges is computed twice.
    if edges.len() < 2 || all.len() > 2 * row.axes[0].extent {
        return Vec::new();
    }
    (*others, row.axes[0].extent) = (apart, all.len());
    let seams = row.accesses.iter_mut().enumerate().map(|(number, access)| {
        let seam = |Edge { place, shifts }: &Edge| Seam {
            first: access.offset + place.first,
            shift: shifts[number],
            ..place.clone()
        };
        let seams = Seams::new(edges.iter().map(seam).collect());
        access.offset += all.start * access.strides[0];
        seams
    });
    seams.collect()
}

/// Takes the first few iterations off a long, dense piece, so that the rest writes whole blocks of a new array. Only
/// such stores can be streamed from inside their loop.
fn split_off_head(kernel: &mut Kernel) -> Option<Kernel> {
    let stored = &kernel.accesses[kernel.body.stores[0].access];
    let count = (-stored.offset).rem_euclid(BLOCK as isize);
    if count == 0 || kernel.levels() > 1 || stored.strides[..] != [1] || kernel.axes[0].extent < MIN_ALIGNED {
        return None;
    }
    // A loop has at least two iterations.
    let count = if count == 1 { 1 + BLOCK as isize } else { count };
    let mut head = kernel.clone();
    head.axes[0].extent = count as usize;
    kernel.axes[0].extent -= count as usize;
    kernel.accesses.iter_mut().for_each(|access| access.offset += count * access.strides[0]);
    Some(head)
}
