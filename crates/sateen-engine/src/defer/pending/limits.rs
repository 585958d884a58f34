//! Bounds the work that is deferred, in nodes and in the memory that it keeps alive.

use std::sync::Arc;

use super::{Noted, Obstacle, Pending};

/// Work runs once it has this many nodes, which bounds the size of a plan, and keeps the nodes in the cache.
const MAX_NODES: usize = 512;
/// Unless the arrays that it would have to give memory take more than this for each node. They may be temporaries that
/// are too large to store, and that will be gone soon.
const BYTES_PER_NODE: usize = 32 << 10;
/// Work also runs once it alone keeps this many bytes of arrays alive, besides the two largest.
const MAX_KEPT_BYTES: usize = 16 << 20;

impl Pending {
    /// Refuses more work once there is too much.
    #[inline]
    pub(super) fn review(&mut self) -> Result<(), Obstacle> {
        let size = self.nodes;
        let is_due = size >= self.next_review.max(MAX_NODES) || self.new_bytes >= MAX_KEPT_BYTES;
        if is_due && self.is_too_large() { Err(Obstacle::Earlier) } else { Ok(()) }
    }

    #[cold]
    fn is_too_large(&mut self) -> bool {
        let size = self.nodes;
        let in_use = self.variables.iter().filter(|variable| variable.is_in_use());
        let needed = in_use.fold(0usize, |bytes, variable| bytes.saturating_add(variable.buffer.bytes()));
        let (mut kept, mut largest) = (0usize, 0);
        for Noted { buffer, views, .. } in self.noted.iter().filter(|noted| !noted.views.is_empty()) {
            if Arc::strong_count(buffer) == 1 + views.len() {
                (kept, largest) = (kept.saturating_add(buffer.bytes()), largest.max(buffer.bytes()));
            }
        }
        let is_long = size >= MAX_NODES && needed / BYTES_PER_NODE <= size;
        let is_heavy = kept.saturating_sub(largest.saturating_mul(2)) >= MAX_KEPT_BYTES && needed / 2 <= kept;
        let is_too_large = (is_long || is_heavy) && (needed == 0 || !self.settings.forbids_allocation);
        if !is_too_large {
            // Growing by a share keeps the looks cheap. An odd step finds a point between the turns of any loop.
            (self.next_review, self.new_bytes) = (size + ((size / 64) | 1), 0);
        }
        is_too_large
    }
}
