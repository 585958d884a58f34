//! The units of work that a back end runs. None is empty: every extent is 1 or more.

use std::ops::Range;

use sateen_math::{DType, Op};

use crate::fourier::Fourier;
use crate::kernel::{Access, Action, Instruction, Kernel};
use crate::linalg::Linalg;
use crate::loops::LoopKernel;
use crate::order::{Scatter, Search, Sort};
pub use crate::product::{Epilogue, Factor, Matmul};

/// One launch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Task {
    /// A fused kernel, which numbers its own pointers.
    Kernel(Kernel),
    /// One kernel whose outer loops are cut into pieces, as where a `concat` or a `roll` changes what it reads. No piece
    /// touches what another writes, so they may run in any order, or at once.
    Pieces(Vec<Piece>),
    /// All the steps of a loop, in a kernel that numbers its own pointers.
    Loop(LoopKernel),
    /// Pointers: the source, then the destination, which may be the same.
    Cumulative(Cumulative),
    /// Pointers: the source, then the destination, which does not overlap it.
    Fourier(Fourier),
    /// Pointers: the destination, the positions, then the values. No element of the first is among the others.
    Scatter(Scatter),
    /// Pointers: the source, then the destination, which does not overlap it.
    Sort(Sort),
    /// Pointers: the sorted rows, the values, then the destination, which overlaps neither.
    Search(Search),
    /// Pointers: the left operand, the right operand, then a dense destination that overlaps neither, or else
    /// those of its [`Epilogue`].
    Matmul(Matmul),
    /// Pointers: the operands, then a dense destination that overlaps none. The engine runs it where it needs the host.
    Linalg(Linalg),
}

/// One of [`Task::Pieces`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Piece {
    /// Its loops, and what is computed in them.
    pub kernel: Kernel,
    /// Which of the task's pointers are the kernel's.
    pub pointers: Range<usize>,
    /// Which of the task's scalars are the kernel's.
    pub scalars: Range<usize>,
    /// The number of the kernel that it was cut from. Several kernels that write parts of one array may share a task.
    pub cut_from: usize,
    /// Whether the pieces of its kernel write a dense range of each destination, and read none of that. Others then fill the
    /// gaps between its rows.
    pub has_filled_gaps: bool,
}

impl Piece {
    /// The kernel with its rows run together across short gaps, if that can be done. The inside of a periodic stencil
    /// then needs no loop over rows. It writes nonsense in the gaps, so it must end before any other piece starts.
    pub fn without_gaps(&self) -> Option<Kernel> {
        /// A gap may be at most this fraction of a row.
        const MAX_GAP: usize = 4;
        let gathers = |instruction: &Instruction| matches!(instruction.action, Action::Load { shift: Some(_), .. });
        if !self.has_filled_gaps || self.kernel.levels() > 1 || self.kernel.body.instructions.iter().any(gathers) {
            return None;
        }
        let mut kernel = self.kernel.clone();
        while let [.., rows, row] = kernel.axes[..] {
            let (inner, stored) = (kernel.axes.len() - 1, &kernel.accesses[kernel.body.stores[0].access]);
            let pitch = stored.strides[inner - 1] / stored.strides[inner];
            // Each position in a gap then lies between two that the access uses, and so within its array's memory.
            let is_even = |access: &Access| access.strides[inner].checked_mul(pitch) == Some(access.strides[inner - 1]);
            let gap = usize::try_from(pitch).ok().and_then(|pitch| pitch.checked_sub(row.extent));
            if gap.is_none_or(|gap| gap > row.extent / MAX_GAP) || !kernel.accesses.iter().all(is_even) {
                break;
            }
            kernel.axes.remove(inner - 1);
            kernel.axes[inner - 1].extent += (rows.extent - 1) * pitch as usize;
            kernel.accesses.iter_mut().for_each(|access| _ = access.strides.remove(inner - 1));
        }
        (kernel.axes.len() < self.kernel.axes.len()).then_some(kernel)
    }
}

/// Running sums or products along the middle axis of a dense `[outer, length, inner]` array. Element `i` has the bits
/// of the reduction of elements `0..=i`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cumulative {
    /// `Add` or `Multiply`.
    pub op: Op,
    /// A compute dtype other than `bool`.
    pub dtype: DType,
    /// The extent before the scanned axis.
    pub outer: usize,
    /// The extent of the scanned axis.
    pub length: usize,
    /// The extent after the scanned axis.
    pub inner: usize,
}
