//! Tensor memory. Large buffers are pooled, since their page faults cost more than most arithmetic on them.

use std::alloc::{Layout, alloc, dealloc};
use std::sync::Mutex;

use sateen_plan::backend::{ALIGNMENT, Address};
use sateen_plan::{Result, error};

/// The least size that is pooled. The system's allocator keeps smaller blocks itself.
const LARGE: usize = 1 << 17;
/// The most bytes that wait in a pool.
const MAX_BYTES: usize = 1 << 31;
/// The most buffers that wait in a pool.
const MAX_BUFFERS: usize = 64;
const HUGE_PAGE: usize = 1 << 21;

/// Freed buffers, oldest first. The lock is only ever tried, so a fork while it is held cannot hang the child.
#[derive(Default)]
pub struct Pool(Mutex<Vec<Block>>);

/// Memory from the global allocator, which it goes back to when dropped.
struct Block {
    address: Address,
    layout: Layout,
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: a block owns an allocation of its layout.
        unsafe { dealloc(self.address as *mut u8, self.layout) }
    }
}

/// What is really allocated for `bytes`. Large sizes round up to one of 16 classes in each octave. Small ones take
/// slack to align within, which is several times quicker than asking the allocator for the alignment.
fn layout(bytes: usize) -> Option<Layout> {
    if bytes < LARGE {
        return Layout::from_size_align(bytes + ALIGNMENT, 1).ok();
    }
    let size = bytes.checked_next_multiple_of(1 << (bytes.ilog2() - 4))?;
    Layout::from_size_align(size, if size >= 2 * HUGE_PAGE { HUGE_PAGE } else { ALIGNMENT }).ok()
}

fn fresh(layout: Layout) -> Option<Address> {
    // SAFETY: no layout here has size 0.
    let start = std::ptr::NonNull::new(unsafe { alloc(layout) })?.as_ptr();
    #[cfg(target_os = "linux")]
    if layout.align() == HUGE_PAGE {
        // SAFETY: advice on pages that we own, which changes no content.
        unsafe { libc::madvise(start.cast(), layout.size(), libc::MADV_HUGEPAGE) };
    }
    Some(start as Address)
}

impl Pool {
    pub fn allocate(&self, bytes: usize) -> Result<Address> {
        let failure = || error!(Memory, "allocate: out of memory for {bytes} bytes on cpu");
        let layout = layout(bytes).ok_or_else(failure)?;
        if bytes >= LARGE
            && let Ok(mut blocks) = self.0.try_lock()
            && let Some(found) = blocks.iter().rposition(|block| block.layout == layout)
        {
            return Ok(std::mem::ManuallyDrop::new(blocks.remove(found)).address);
        }
        let again = || {
            self.release();
            fresh(layout)
        };
        let start = fresh(layout).or_else(again).ok_or_else(failure)?;
        if bytes >= LARGE {
            return Ok(start);
        }
        let skipped = ALIGNMENT - start % ALIGNMENT;
        // SAFETY: at least one byte of the slack is skipped; the last of them records how many.
        unsafe { ((start + skipped - 1) as *mut u8).write(skipped as u8) };
        Ok(start + skipped)
    }

    /// # Safety
    /// `address` came from `allocate(bytes)` on some pool, and is not used again.
    pub unsafe fn free(&self, address: Address, bytes: usize) {
        let Some(layout) = layout(bytes) else { return };
        if bytes < LARGE {
            // SAFETY: `allocate` wrote this byte.
            let skipped = unsafe { ((address - 1) as *const u8).read() };
            return drop(Block { address: address - usize::from(skipped), layout });
        }
        let block = Block { address, layout };
        if layout.size() <= MAX_BYTES
            && let Ok(mut blocks) = self.0.try_lock()
        {
            blocks.push(block);
            while blocks.len() > MAX_BUFFERS
                || blocks.iter().map(|block| block.layout.size()).sum::<usize>() > MAX_BYTES
            {
                blocks.remove(0);
            }
        }
    }

    pub fn release(&self) {
        drop(self.0.try_lock().map(|mut blocks| std::mem::take(&mut *blocks)));
    }
}
