//! Keeps the old contents of what a long launch overwrites, so that a launch that is stopped can put them back.

use sateen_plan::Task;
use sateen_plan::backend::Address;
use sateen_plan::kernel::{Kernel, Store};

use crate::Isa;
use crate::loops::copy::{Mover, Side};
use crate::loops::offset;

/// A launch of fewer cycles on each thread, about 0.1 s, is not worth stopping.
const MIN_CYCLES: usize = 1 << 28;
/// With at least this many cycles for each byte that it writes, a launch is slowed by only a few percent.
const MIN_CYCLES_PER_BYTE: usize = 8;
/// The largest backup.
const MAX_BYTES: usize = 1 << 30;

/// Elements that a task writes through one of its pointers.
pub struct Region {
    pointer: usize,
    /// The position of the first element.
    first: isize,
    /// The axes, with strides `from` the destination `to` a dense copy.
    sides: Vec<Side>,
    bytes: usize,
    mover: Mover,
}

impl Region {
    /// Each of the `axes` is an extent and a stride, outermost first.
    fn new(pointer: usize, first: isize, axes: &[(usize, isize)], size: usize, isa: Isa) -> Region {
        let (mut sides, mut count) = (Vec::new(), 1);
        for &(extent, stride) in axes.iter().rev() {
            sides.insert(0, Side::new(extent, stride, count as isize));
            count *= extent;
        }
        Region { pointer, first, sides, bytes: count.saturating_mul(size), mover: Mover::new(size, isa) }
    }

    fn of_store(kernel: &Kernel, store: &Store, isa: Isa) -> Region {
        let (access, axes) = (&kernel.accesses[store.access], &kernel.axes[..kernel.axes_of(store.level).end]);
        let axes: Vec<_> = axes.iter().zip(&access.strides).map(|(axis, &stride)| (axis.extent, stride)).collect();
        Region::new(store.pointer, access.offset, &axes, store.dtype.size(), isa)
    }
}

/// All that a task writes, if it takes enough `cycles` on each thread to be worth a backup.
pub fn regions(task: &Task, cycles: usize, isa: Isa) -> Option<Vec<Region>> {
    let dense = |pointer, count, size| vec![Region::new(pointer, 0, &[(count, 1)], size, isa)];
    let regions = match task {
        _ if cycles < MIN_CYCLES => return None,
        Task::Kernel(kernel) => kernel.body.stores.iter().map(|store| Region::of_store(kernel, store, isa)).collect(),
        Task::Matmul(matmul) => {
            dense(2, matmul.batch.iter().product::<usize>() * matmul.m * matmul.n, matmul.result.size())
        }
        // A copy of the destination would take as long as these do.
        Task::Scan(_) | Task::Scatter(_) => return None,
    };
    let bytes = regions.iter().map(|region| region.bytes).fold(0, usize::saturating_add);
    (bytes <= MAX_BYTES.min(cycles / MIN_CYCLES_PER_BYTE)).then_some(regions)
}

/// Each region with its address, and its old elements in the spare capacity of a vector.
pub struct Backup<'a>(Vec<(&'a Region, Address, Vec<u8>)>);

impl<'a> Backup<'a> {
    /// `None` if memory has run out.
    ///
    /// # Safety
    /// The regions are a task's, and the pointers are valid for a launch of that task while the backup lives.
    pub unsafe fn take(regions: &'a [Region], pointers: &[Address]) -> Option<Backup<'a>> {
        let copy = |region: &'a Region| {
            let (address, mut old) = (offset(pointers[region.pointer], region.first, region.mover.size), Vec::new());
            old.try_reserve_exact(region.bytes).ok()?;
            // SAFETY: the caller's promise, and the vector has room for the region.
            unsafe { region.mover.copy(address, old.as_mut_ptr() as Address, &mut region.sides.clone()) };
            Some((region, address, old))
        };
        regions.iter().map(copy).collect::<Option<_>>().map(Backup)
    }

    pub fn restore(self) {
        for (region, address, old) in self.0 {
            let mut sides = region.sides.clone();
            sides.iter_mut().for_each(Side::reverse);
            // SAFETY: the promise of `take`, which made the same copy the other way.
            unsafe { region.mover.copy(old.as_ptr() as Address, address, &mut sides) };
        }
    }
}
