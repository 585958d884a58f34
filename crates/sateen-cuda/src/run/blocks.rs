//! The freed blocks that a queue keeps for its own later work, which is ordered after their last use.
//!
//! The driver's pool takes a microsecond or two, as long as a small launch, so small blocks are kept. On a GPU with no
//! pool, giving any block back means waiting for the whole device, so large ones are kept too.

use rustc_hash::FxHashMap;
use sateen_plan::backend::Address;

use super::device::Device;
use super::retired::Retired;

/// Blocks of up to this many bytes come in powers of two, from `SMALLEST` on.
const SMALL: usize = 1 << 20;
const SMALLEST: usize = 256;
/// With no pool, larger blocks come in multiples of this, which is the size of the driver's pages.
const PAGE: usize = 2 << 20;
/// The most blocks that a queue keeps of each size.
const KEPT: usize = 32;

/// The size of the block that holds `bytes`.
#[inline]
pub fn size_for(device: &Device, bytes: usize) -> usize {
    match bytes {
        ..=SMALL => bytes.max(SMALLEST).next_power_of_two(),
        _ if device.pool.is_none() => bytes.next_multiple_of(PAGE),
        _ => bytes,
    }
}

#[derive(Default)]
pub struct Blocks {
    by_size: FxHashMap<usize, Vec<Address>>,
    bytes: usize,
}

impl Blocks {
    #[inline]
    pub fn take(&mut self, size: usize) -> Option<Address> {
        self.by_size.get_mut(&size)?.pop().inspect(|_| self.bytes -= size)
    }

    /// Keeps a block, unless it is better given back. No more than a quarter of the device's memory is kept.
    #[inline]
    pub fn keep(&mut self, device: &Device, address: Address, size: usize) -> bool {
        if (size > SMALL && device.pool.is_some()) || self.bytes + size > device.capacity / 4 {
            return false;
        }
        let blocks = self.by_size.entry(size).or_default();
        let kept = blocks.len() < KEPT;
        if kept {
            blocks.push(address);
            self.bytes += size;
        }
        kept
    }

    pub fn retire_all(&mut self) -> impl Iterator<Item = Retired> + use<> {
        let sizes = std::mem::take(self).by_size.into_iter();
        sizes.flat_map(|(size, blocks)| blocks.into_iter().map(move |address| Retired::Block(address, size)))
    }
}
