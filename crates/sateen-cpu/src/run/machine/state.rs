//! What one thread knows while it runs a kernel: where it is, and where each value lies.

use sateen_math::DType;
use sateen_plan::Kernel;
use sateen_plan::backend::{Address, Arguments};
use sateen_plan::kernel::Action;

use crate::interrupt::Stop;
use crate::loops::prefetch::{PrefetchQueue, Prefetcher};
use crate::loops::{BLOCK, BlockPtr, LINE, offset, streaming};
use crate::prepare::kernel::schedule::Schedule;
use crate::prepare::kernel::step::Slot;
use crate::prepare::kernel::tile::Tile;
use crate::prepare::kernel::tiled::Tiled;

/// One slot of the table.
#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    /// Where the value is now: in its buffer, or in a tensor.
    pub at: BlockPtr,
    pub buffer: Address,
    /// For rows that are read in place, the elements from one to the next.
    pub pitch: Option<isize>,
    /// Whether its last, partial block is in the buffer, as for `Reading::Split`.
    pub split: bool,
    /// For a kept buffer, which lanes it holds, and the tile's shape at that time.
    holds: (isize, usize),
    /// Where its loop has streamed it to, or 0.
    pub streamed_to: Address,
}

impl Entry {
    /// The block that follows `whole` ones, and is the last.
    #[inline(always)]
    pub fn rest(&self, whole: usize) -> BlockPtr {
        let first = if self.split { self.buffer } else { self.at.address };
        BlockPtr { address: first + whole * self.at.step, ..self.at }
    }
}

/// An interpreter of a kernel's steps. Whoever makes one vouches for the launch's memory, and running it is then safe.
pub struct Machine<'a> {
    pub(super) kernel: &'a Tiled,
    pub(super) arguments: Arguments<'a>,
    pub scratch: Address,
    pub(super) stop: Stop,
    pub(super) entries: &'a mut [Entry],
    pub tile: Tile<'a>,
    /// The present chunk's number among those that are reduced together, and whether it is their last.
    pub(super) chunk: (usize, bool),
    pub(super) queue: PrefetchQueue,
    /// Whether it is known that no store of this launch replaces a load.
    pub(super) disjoint: bool,
    /// Whether this launch streams the stores that may be streamed.
    pub(super) streams: bool,
    /// Where the next loop is to stream its result, or 0.
    pub(super) stream_to: Address,
}

/// The scratch memory of a machine: the schedule's buffers, and then the table.
pub fn scratch_bytes(kernel: &Tiled) -> usize {
    kernel.schedule.arena.bytes + (kernel.schedule.buffers.len() * size_of::<Entry>()).next_multiple_of(LINE)
}

/// Whether some store overwrites a load, which then starts at the same address.
fn is_in_place(Kernel { body, accesses, .. }: &Kernel, pointers: &[Address]) -> bool {
    let start =
        |pointer: usize, access: usize, dtype: DType| offset(pointers[pointer], accesses[access].offset, dtype.size());
    body.instructions.iter().any(|instruction| {
        let Action::Load { pointer, access, dtype, .. } = instruction.action else { return false };
        body.stores.iter().any(|store| start(store.pointer, store.access, store.dtype) == start(pointer, access, dtype))
    })
}

impl Drop for Machine<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.streams {
            streaming::fence();
        }
    }
}

impl<'a> Machine<'a> {
    /// A machine that has run no step.
    ///
    /// # Safety
    /// As for [`Machine::new`].
    #[inline(always)]
    pub(super) unsafe fn blank(kernel: &'a Tiled, arguments: Arguments<'a>, scratch: Address, stop: Stop) -> Self {
        let Schedule { ref buffers, ref arena, streams, gains_if_disjoint, .. } = kernel.schedule;
        let table = (scratch + arena.bytes) as *mut Entry;
        // SAFETY: the table has space for an entry for each slot, and each is written before the slice is made.
        let entries = unsafe {
            for (slot, &BlockPtr { address, step }) in buffers.iter().enumerate() {
                let buffer = scratch + address;
                table.add(slot).write(Entry { at: BlockPtr { address: buffer, step }, buffer, ..Entry::default() });
            }
            std::slice::from_raw_parts_mut(table, buffers.len())
        };
        let disjoint = gains_if_disjoint && !is_in_place(&kernel.tiling.kernel, arguments.pointers);
        let (tile, queue, streams) = (Tile::new(&kernel.tiling), PrefetchQueue::default(), streams && disjoint);
        let (chunk, stream_to) = ((0, true), 0);
        Machine { kernel, arguments, scratch, stop, entries, tile, chunk, queue, disjoint, streams, stream_to }
    }

    /// Where the lanes of a slot of level 1 lie, and the bytes from one of its iterations to the next.
    pub fn rows(&self, slot: Slot) -> (Address, isize) {
        let Entry { at, pitch, .. } = self.entries[slot];
        (at.address, pitch.unwrap_or(self.tile.lanes[0] as isize) * (at.step / BLOCK) as isize)
    }

    /// The prefetcher for a loop over the lanes of `level`.
    pub fn prefetcher(&mut self, level: usize, rate: usize) -> Prefetcher {
        self.queue.take(self.tile.lanes[level], rate)
    }

    /// Notes that a kept buffer is to hold `lanes`, and tells whether it does already.
    #[inline(always)]
    pub(super) fn holds(&mut self, slot: Slot, lanes: isize) -> bool {
        let wanted = (lanes, self.tile.shape);
        std::mem::replace(&mut self.entries[slot].holds, wanted) == wanted
    }
}
