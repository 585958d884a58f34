//! The memory that other libraries are viewing, so that it is recognised when it comes back.
//!
//! An array that goes out and returns is then kept alive by its first buffer, and not by the other library's object.
//! Otherwise each round trip would add an owner that keeps the one before it alive.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::buffer::Buffer;
use crate::device::Device;
use crate::node::Array;

/// The GPU if any, the start and the end of the addresses, and a number that tells equal exports apart.
type Key = (Option<usize>, usize, usize, u64);

static EXPORTS: Mutex<BTreeMap<Key, Arc<Buffer>>> = Mutex::new(BTreeMap::new());

/// Keeps memory alive for another library. Any thread may drop it.
pub struct Export(Key);

impl Array {
    /// Keeps the elements alive for another library, after [`Array::share`].
    ///
    /// If Sateen allocated them on a GPU, they are not reused until every stream has done the work that it had when they
    /// were let go. Foreign memory is kept that long only for a consumer that is known to be `on_own_stream`: otherwise
    /// it goes back to its owner without delay.
    pub fn export(&self, on_own_stream: bool) -> Export {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        self.buffer.on_other_streams.fetch_or(on_own_stream || self.buffer.is_ours(), Relaxed);
        let Range { start, end } = self.span();
        let key = (self.device.cuda_ordinal(), start, end, COUNT.fetch_add(1, Relaxed));
        EXPORTS.lock().insert(key, self.buffer.clone());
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

/// The buffer that keeps these addresses alive, if an export covers them.
pub(crate) fn holder_of(device: &Device, span: &Range<usize>) -> Option<Arc<Buffer>> {
    /// How many exports that start nearest are tried. A miss costs only one more owner.
    const NEAREST: usize = 16;
    let (gpu, exports) = (device.cuda_ordinal(), EXPORTS.lock());
    let mut earlier = exports.range((gpu, 0, 0, 0)..=(gpu, span.start, usize::MAX, u64::MAX)).rev().take(NEAREST);
    earlier.find(|&(&(_, _, end, _), _)| span.end <= end).map(|(_, buffer)| buffer.holder().clone())
}
