//! What a Python array holds.

use std::mem::ManuallyDrop;
use std::sync::OnceLock;

use sateen_engine::{Export, Term};

use super::owner::releasing;

/// A term. If it is the last view of foreign memory, dropping it releases the owner there and then.
pub struct Held(ManuallyDrop<(Term, OnceLock<Box<Export>>)>);

impl Held {
    /// Keeps an export for as long as the Python array lives, which is all that the CUDA array interface promises.
    pub(super) fn keep(&self, export: impl FnOnce() -> Export) {
        self.0.1.get_or_init(|| Box::new(export()));
    }
}

impl From<Term> for Held {
    #[inline]
    fn from(term: Term) -> Held {
        Held(ManuallyDrop::new((term, OnceLock::new())))
    }
}

impl std::ops::Deref for Held {
    type Target = Term;

    #[inline]
    fn deref(&self) -> &Term {
        &self.0.0
    }
}

impl Drop for Held {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: it is not used again.
        releasing(|| unsafe { ManuallyDrop::drop(&mut self.0) });
    }
}
