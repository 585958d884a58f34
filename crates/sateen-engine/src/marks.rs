//! The marks that deferred work leaves on a buffer, so that any other use of it can tell in one load that nothing is due.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

/// What is done to a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

/// How many threads have deferred a read of a buffer, in the low half, and how many a write, in the high half.
#[derive(Default)]
pub struct Marks(AtomicU64);

/// How many marks there are on buffers that another library knows. Those may overlap other buffers, which bear no mark.
pub static SHARED_MARKS: AtomicUsize = AtomicUsize::new(0);

impl Access {
    /// What one thread's deferred access adds to the marks.
    #[inline]
    pub const fn mark(self) -> u64 {
        match self {
            Access::Read => 1,
            Access::Write => 1 << 32,
        }
    }
}

impl Marks {
    /// The marks of a buffer that one thread has yet to write.
    #[inline]
    pub fn written() -> Marks {
        Marks(Access::Write.mark().into())
    }

    #[inline]
    pub fn add(&self, marks: u64) {
        self.0.fetch_add(marks, Ordering::AcqRel);
    }

    #[inline]
    pub fn remove(&self, marks: u64) {
        self.0.fetch_sub(marks, Ordering::AcqRel);
    }

    /// Whether work other than that which left the marks `own` must run before `access`.
    #[inline]
    pub fn bar(&self, access: Access, own: u64) -> bool {
        let others = self.0.load(Ordering::Acquire) - own;
        others >= if access == Access::Write { 1 } else { Access::Write.mark() }
    }
}
