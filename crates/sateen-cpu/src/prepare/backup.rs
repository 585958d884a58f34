//! Decides whether a task that overwrites an array can afford a backup of it, which lets the task be interrupted.

use sateen_plan::{Kernel, Task};

use crate::isa::Isa;
use crate::loops::copy::{Copier, Dim};

/// A launch of fewer cycles on each thread, about 0.1 s, is not worth stopping.
const MIN_CYCLES: usize = 1 << 28;
/// With at least this many cycles for each byte that it writes, a launch is slowed by only a few percent.
const MIN_CYCLES_PER_BYTE: usize = 8;
/// The largest backup.
const MAX_BYTES: usize = 1 << 30;

/// Elements that a task writes through one of its pointers.
pub struct Region {
    pub pointer: usize,
    /// The position of the first element.
    pub first: isize,
    /// The axes, with strides `from` the destination `to` a dense copy.
    pub dims: Vec<Dim>,
    pub bytes: usize,
    pub copier: Copier,
}

impl Region {
    /// Each of the `axes` is an extent and a stride, outermost first.
    fn new(pointer: usize, first: isize, axes: &[(usize, isize)], size: usize, isa: Isa) -> Region {
        let (mut dims, mut count) = (Vec::new(), 1);
        for &(extent, stride) in axes.iter().rev() {
            dims.insert(0, Dim::new(extent, stride, count as isize));
            count *= extent;
        }
        Region { pointer, first, dims, bytes: count.saturating_mul(size), copier: Copier::new(size, isa) }
    }

    /// The stores of a kernel, whose pointers are the task's from `first_pointer` on.
    fn of_stores(kernel: &Kernel, first_pointer: usize, isa: Isa) -> impl Iterator<Item = Region> {
        kernel.body.stores.iter().map(move |store| {
            let (access, axes) = (&kernel.accesses[store.access], &kernel.axes[..kernel.axes_of(store.level).end]);
            let axes: Vec<_> = axes.iter().zip(&access.strides).map(|(axis, &stride)| (axis.extent, stride)).collect();
            Region::new(first_pointer + store.pointer, access.offset, &axes, store.dtype.size(), isa)
        })
    }
}

/// All that a task writes, if it takes enough `cycles` on each thread to be worth a backup.
pub fn regions(task: &Task, cycles: usize, isa: Isa) -> Option<Vec<Region>> {
    let dense = |pointer, count, size| vec![Region::new(pointer, 0, &[(count, 1)], size, isa)];
    let regions = match task {
        _ if cycles < MIN_CYCLES => return None,
        // A loop writes only new arrays.
        Task::Loop(_) => return None,
        Task::Kernel(kernel) => Region::of_stores(kernel, 0, isa).collect(),
        Task::Pieces(pieces) => {
            pieces.iter().flat_map(|piece| Region::of_stores(&piece.kernel, piece.pointers.start, isa)).collect()
        }
        Task::Matmul(matmul) => match matmul.epilogue_kernel() {
            Some(kernel) => Region::of_stores(&kernel, 0, isa).collect(),
            None => dense(2, matmul.results(), matmul.result.size()),
        },
        // A copy of the destination would take as long as these do.
        Task::Cumulative(_) | Task::Scatter(_) | Task::Sort(_) | Task::Search(_) => return None,
    };
    let bytes = regions.iter().map(|region| region.bytes).fold(0, usize::saturating_add);
    (bytes <= MAX_BYTES.min(cycles / MIN_CYCLES_PER_BYTE)).then_some(regions)
}
