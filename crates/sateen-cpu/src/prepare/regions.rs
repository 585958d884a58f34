//! The memory that a task touches. That gives the bounds of its pointers, and what to back up before a launch that
//! overwrites an array, so that the launch can be interrupted.

use std::ops::Range;

use sateen_plan::kernel::Action;
use sateen_plan::task::{Epilogue, Factor};
use sateen_plan::{Kernel, Task};

/// A launch of fewer cycles on each thread, about 0.1 s, is not worth stopping.
const MIN_CYCLES: usize = 1 << 28;
/// With at least this many cycles for each byte that it writes, a launch is slowed by only a few percent.
const MIN_CYCLES_PER_BYTE: usize = 8;
/// The largest backup.
const MAX_BYTES: usize = 1 << 30;

/// Elements that a task reads or writes through one of its pointers.
pub struct Region {
    pub pointer: usize,
    /// The position of the first element, and each axis's extent and stride.
    pub first: isize,
    pub axes: Vec<(usize, isize)>,
    /// The bytes of an element.
    pub size: usize,
    pub written: bool,
}

/// The bytes around a pointer that hold all its regions, and whether any is written.
#[derive(Clone, Default)]
pub struct Bounds {
    pub bytes: Range<isize>,
    pub written: bool,
}

impl Region {
    pub fn bytes(&self) -> usize {
        self.axes.iter().map(|&(extent, _)| extent).fold(self.size, usize::saturating_mul)
    }
}

/// The loads and stores of a kernel, whose pointers are the task's from `first_pointer` on.
fn of_kernel(kernel: &Kernel, first_pointer: usize) -> Vec<Region> {
    let region = |pointer: usize, access: usize, size, written| {
        let (first, strides) = (kernel.accesses[access].offset, &kernel.accesses[access].strides);
        let axes = kernel.axes.iter().zip(strides).filter(|(_, stride)| **stride != 0);
        let axes = axes.map(|(axis, &stride)| (axis.extent, stride)).collect();
        Region { pointer: first_pointer + pointer, first, axes, size, written }
    };
    let stores = kernel.body.stores.iter().map(|store| region(store.pointer, store.access, store.dtype.size(), true));
    let mut regions = Vec::from_iter(stores);
    for instruction in &kernel.body.instructions {
        if let Action::Product(weights, terms) = &instruction.action {
            let (axes, size) =
                ([terms.len(), weights.columns].into_iter().zip(weights.strides).collect(), instruction.dtype.size());
            regions.push(Region {
                pointer: first_pointer + weights.pointer,
                first: weights.offset,
                axes,
                size,
                written: false,
            });
        }
        let Action::Load { pointer, dtype, access, shift } = instruction.action else { continue };
        let load = || region(pointer, access, dtype.size(), false);
        let gathers = kernel.gathers.iter().filter(|gather| (gather.0, gather.1) == (pointer, access));
        let ends = gathers.flat_map(|&(.., ends)| ends);
        match shift {
            Some(_) => regions.extend(ends.map(|shift| Region { first: load().first + shift, ..load() })),
            None => regions.push(load()),
        }
    }
    regions
}

pub fn of_task(task: &Task) -> Vec<Region> {
    let dense = |pointer, count, size, written| Region { pointer, first: 0, axes: vec![(count, 1)], size, written };
    match task {
        Task::Kernel(kernel) => of_kernel(kernel, 0),
        Task::Loop(looped) => of_kernel(&looped.kernel, 0),
        Task::Pieces(pieces) => {
            pieces.iter().flat_map(|piece| of_kernel(&piece.kernel, piece.pointers.start)).collect()
        }
        Task::Matmul(matmul) => {
            let factor = |pointer, Factor { offset, batch, row, column, .. }: &Factor, [rows, columns]: [usize; 2]| {
                let batch = matmul.batch.iter().copied().zip(batch.iter().copied());
                let axes = batch.chain([(rows, *row), (columns, *column)]).collect();
                Region { pointer, first: *offset, axes, size: matmul.dtype.size(), written: false }
            };
            let mut regions = match matmul.epilogue_kernel() {
                Some(kernel) => of_kernel(&kernel, 0),
                None => vec![dense(2, matmul.results(), matmul.result.size(), true)],
            };
            regions.retain(|region| region.pointer != Epilogue::PRODUCT);
            regions.extend([
                factor(0, &matmul.left, [matmul.m, matmul.k]),
                factor(1, &matmul.right, [matmul.k, matmul.n]),
            ]);
            regions
        }
        Task::Fourier(task) => {
            let axes = task.layout.shape().iter().copied().zip(task.layout.strides().iter().copied()).collect();
            let source = Region { pointer: 0, first: task.offset, axes, size: task.dtype.size(), written: false };
            vec![source, dense(1, task.results(), task.result().size(), true)]
        }
        Task::Cumulative(scan) => [0, 1]
            .map(|pointer| dense(pointer, scan.outer * scan.length * scan.inner, scan.dtype.size(), pointer == 1))
            .into(),
        // These make slices of their operands, and only their backups need a region.
        Task::Sort(sort) => {
            vec![dense(1, sort.rows * sort.keep, sort.result().size(), true)]
        }
        Task::Search(search) => vec![dense(2, search.rows * search.count, size_of::<i64>(), true)],
        Task::Scatter(_) | Task::Linalg(_) => Vec::new(),
    }
}

/// The bounds of each pointer, up to the last that has a region.
pub fn bounds(regions: &[Region]) -> Vec<Bounds> {
    let mut all = vec![Bounds::default(); regions.iter().map(|region| region.pointer + 1).max().unwrap_or(0)];
    for &Region { pointer, first, ref axes, size, written } in regions {
        let reaches = axes.iter().map(|&(extent, stride)| (extent as isize - 1) * stride);
        let start = (first + reaches.clone().filter(|&reach| reach < 0).sum::<isize>()) * size as isize;
        let end = (first + reaches.filter(|&reach| reach > 0).sum::<isize>() + 1) * size as isize;
        let Bounds { bytes, written: before } = all[pointer].clone();
        let bytes = if bytes.is_empty() { start..end } else { bytes.start.min(start)..bytes.end.max(end) };
        all[pointer] = Bounds { bytes, written: written || before };
    }
    all
}

/// All that a task writes, if it takes enough `cycles` on each thread to be worth a backup.
pub fn worth_a_backup(mut regions: Vec<Region>, cycles: usize) -> Option<Vec<Region>> {
    regions.retain(|region| region.written);
    let bytes = regions.iter().map(Region::bytes).fold(0, usize::saturating_add);
    (cycles >= MIN_CYCLES && (1..=MAX_BYTES.min(cycles / MIN_CYCLES_PER_BYTE)).contains(&bytes)).then_some(regions)
}
