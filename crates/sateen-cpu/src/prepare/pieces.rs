//! Prepares the pieces of one result, such as the inside and the edges of a periodic stencil, as kernels in a row.

use sateen_plan::Kernel;
use sateen_plan::task::Piece;

use super::config::Config;
use super::kernel::{self, KernelProgram};
use crate::loops::BLOCK;

/// A piece of fewer elements than this gains less from aligned stores than another kernel costs.
const MIN_ALIGNED: usize = 1 << 14;

/// Each program in the order to run them, with the piece that says which arguments it takes.
pub fn prepare(pieces: &[Piece], config: Config) -> Vec<(KernelProgram, Piece)> {
    let mut joined: Vec<(Option<Kernel>, &Piece)> = pieces.iter().map(|piece| (piece.without_gaps(), piece)).collect();
    // A piece whose rows run together goes first, so that the others write over what it leaves in the gaps.
    joined.sort_by_key(|(kernel, _)| kernel.is_none());
    let mut programs = Vec::new();
    for (kernel, piece) in joined {
        let mut kernel = kernel.unwrap_or_else(|| piece.kernel.clone());
        let head = split_off_head(&mut kernel);
        let parts = head.into_iter().chain([kernel]);
        programs.extend(parts.map(|kernel| (kernel::prepare(&kernel, config), Piece { kernel, ..piece.clone() })));
    }
    programs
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
