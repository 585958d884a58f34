//! The memory that other libraries are viewing, so that it is recognised when it comes back.
//!
//! An array that goes out and returns is then a view of its old buffer. Were it foreign memory, each round trip would
//! add an owner that keeps the one before it alive, and the two buffers' uses would not be ordered.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::Device;
use crate::buffer::Buffer;

/// The GPU if any, the start and the end of the addresses, and a number that tells equal exports apart.
type Key = (Option<usize>, usize, usize, u64);

static EXPORTS: Mutex<BTreeMap<Key, Arc<Buffer>>> = Mutex::new(BTreeMap::new());

/// Keeps memory alive for another library. Any thread may drop it.
pub struct Export(Key);

impl Export {
    pub(crate) fn new(buffer: &Arc<Buffer>, device: &Device, span: Range<usize>) -> Export {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let key = (device.cuda_ordinal(), span.start, span.end, COUNT.fetch_add(1, Relaxed));
        EXPORTS.lock().insert(key, buffer.clone());
        Export(key)
    }
}

impl Drop for Export {
    fn drop(&mut self) {
        // The buffer outlasts the lock, since its owner may hold another export.
        let buffer = EXPORTS.lock().remove(&self.0);
        drop(buffer);
    }
}

/// The buffer of an export that covers these addresses.
pub(crate) fn covering(device: &Device, span: Range<usize>) -> Option<Arc<Buffer>> {
    /// How many exports that start nearest are tried. A miss costs only one more owner.
    const NEAREST: usize = 16;
    let (gpu, exports) = (device.cuda_ordinal(), EXPORTS.lock());
    let mut earlier = exports.range((gpu, 0, 0, 0)..=(gpu, span.start, usize::MAX, u64::MAX)).rev().take(NEAREST);
    earlier.find(|&(&(_, _, end, _), _)| !span.is_empty() && span.end <= end).map(|(_, buffer)| buffer.clone())
}
