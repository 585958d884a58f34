//! Lays out buffers one after another, in a thread's scratch memory or a launch's workspace.

use sateen_plan::backend::ALIGNMENT;

#[derive(Default)]
pub struct Arena {
    pub bytes: usize,
}

impl Arena {
    /// The offset of a new, aligned buffer.
    pub fn reserve(&mut self, bytes: usize) -> usize {
        let offset = self.bytes;
        self.bytes += bytes.next_multiple_of(ALIGNMENT);
        offset
    }
}
