//! Prepares the pieces of one result, such as the inside and the edges of a periodic stencil, as kernels in a row.

use sateen_plan::Kernel;
use sateen_plan::kernel::Action;
use sateen_plan::task::Piece;

use super::config::Config;
use super::kernel::pattern::Seams;
use super::kernel::{self, KernelProgram};
use crate::loops::BLOCK;

/// A piece of fewer elements than this gains less from aligned stores than another kernel costs.
const MIN_ALIGNED: usize = 1 << 14;
/// The longest rows that take in their edges. Copying a longer one costs more than its edge does as a piece.
const MAX_SEAMED_ROW: isize = 384;
/// The widest edge that they take in.
const MAX_EDGE: usize = 4;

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

/// A piece that does the same work as the `inside`, for some columns beside each of its rows.
struct Edge {
    /// Its first column, counted from the inside's, and how many it has.
    first: isize,
    width: usize,
    /// For each access, how far its elements lie from where the inside's row would go on.
    shifts: Vec<isize>,
}

impl Edge {
    fn new(inside: &Piece, other: &Piece) -> Option<Edge> {
        let (ours, theirs, outer) = (&inside.kernel, &other.kernel, inside.kernel.axes.len() - 1);
        let is_alike =
            (&inside.pointers, &inside.scalars, &ours.body) == (&other.pointers, &other.scalars, &theirs.body);
        let width = match theirs.axes.strip_prefix(&ours.axes[..outer]).filter(|_| is_alike)? {
            [] => 1,
            [columns] if columns.extent <= MAX_EDGE => columns.extent,
            _ => return None,
        };
        let stored = ours.body.stores[0].access;
        let first = theirs.accesses[stored].offset - ours.accesses[stored].offset;
        let only_loads = |access: usize| {
            let counts =
                ours.body.instructions.iter().any(|it| matches!(it.action, Action::Index(own) if own == access));
            !counts && ours.body.stores.iter().all(|store| store.access != access)
        };
        let shifts = ours.accesses.iter().zip(&theirs.accesses).enumerate().map(|(access, (ours, theirs))| {
            let shift = theirs.offset - ours.offset - first * ours.strides[outer];
            let can_shift = shift == 0 || (ours.strides[outer] == 1 && only_loads(access));
            (ours.strides.starts_with(&theirs.strides) && can_shift).then_some(shift)
        });
        Some(Edge { first, width, shifts: shifts.collect::<Option<_>>()? })
    }
}

/// Makes `joined`, which is the `inside` as one long row, do the work of the edges among the `others`, and removes those.
/// Apart, each element of an edge would take a cache line of its own, for every access. Gives the seams of each access.
fn take_in_edges(inside: &Piece, joined: &mut Kernel, others: &mut Vec<&Piece>) -> Vec<Seams> {
    let (Kernel { axes, accesses, .. }, store) = (&inside.kernel, &inside.kernel.body.stores[0]);
    let (&[.., period @ ..=MAX_SEAMED_ROW, 1], [long]) = (&accesses[store.access].strides[..], &mut joined.axes[..])
    else {
        return Vec::new();
    };
    let mut edges = Vec::from_iter(others.iter().filter_map(|&other| Some((other, Edge::new(inside, other)?))));
    // The columns so far, counted from the inside's first.
    let (row, length) = (axes[axes.len() - 1].extent as isize, long.extent as isize);
    let (mut columns, mut seams) = (0..row, vec![Seams::default(); accesses.len()]);
    while let Some(next) = edges
        .iter()
        .position(|(_, edge)| edge.first == columns.end || edge.first + edge.width as isize == columns.start)
    {
        let (piece, Edge { first, width, shifts }) = edges.swap_remove(next);
        let end = first + width as isize;
        if end.max(columns.end) - first.min(columns.start) > period {
            continue;
        }
        others.retain(|&other| !std::ptr::eq(other, piece));
        columns = first.min(columns.start)..end.max(columns.end);
        for ((seams, access), shift) in seams.iter_mut().zip(accesses).zip(shifts) {
            if seams.period == 0 {
                *seams = Seams { period, dense: access.offset..access.offset + length, shifted: Vec::new() };
            }
            match shift {
                0 if first < 0 => seams.dense.start = access.offset + first,
                0 => seams.dense.end = access.offset + length - row + end,
                _ => seams.shifted.extend((first..end).map(|column| (access.offset + column, shift))),
            }
        }
    }
    long.extent += columns.len() - row as usize;
    joined.accesses.iter_mut().for_each(|access| access.offset += columns.start * access.strides[0]);
    seams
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
