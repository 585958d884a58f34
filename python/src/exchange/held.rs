//! What a Python array holds.

use std::mem::ManuallyDrop;
use std::sync::OnceLock;

use sateen_engine::{Array, Export, Term};
use sateen_math::Scalar;

use super::owner::releasing;

/// A term. If it is the last view of foreign memory, dropping it releases the owner there and then.
pub struct Held(ManuallyDrop<Content>);

enum Content {
    Term(Term, OnceLock<Box<Export>>),
    /// The value of an array with no axes on the CPU, such as `x[3]`. Most are only computed with, and never need memory.
    /// Once one has been given memory, which may be written to, only that counts.
    Number(Scalar, OnceLock<Term>),
}

impl Held {
    /// Keeps an export for as long as the Python array lives, which is all that the CUDA array interface promises.
    pub(super) fn keep(&self, export: impl FnOnce() -> Export) {
        if let Content::Term(_, kept) = &*self.0 {
            kept.get_or_init(|| Box::new(export()));
        }
    }

    /// The value, if it is a number that has no memory.
    #[inline(always)]
    pub fn number(&self) -> Option<Scalar> {
        match &*self.0 {
            Content::Number(value, stored) if stored.get().is_none() => Some(*value),
            _ => None,
        }
    }
}

impl From<Term> for Held {
    #[inline(always)]
    fn from(term: Term) -> Held {
        Held(ManuallyDrop::new(Content::Term(term, OnceLock::new())))
    }
}

impl From<Scalar> for Held {
    #[inline(always)]
    fn from(value: Scalar) -> Held {
        Held(ManuallyDrop::new(Content::Number(value, OnceLock::new())))
    }
}

impl std::ops::Deref for Held {
    type Target = Term;

    /// This gives a number its memory.
    #[inline(always)]
    fn deref(&self) -> &Term {
        #[cold]
        fn store(value: Scalar, stored: &OnceLock<Term>) -> &Term {
            stored.get_or_init(|| Array::of_number(value).expect("the CPU has room for one element").into())
        }
        match &*self.0 {
            Content::Term(term, _) => term,
            Content::Number(value, stored) => store(*value, stored),
        }
    }
}

impl Drop for Held {
    #[inline(always)]
    fn drop(&mut self) {
        if self.number().is_none() {
            // SAFETY: it is not used again.
            releasing(|| unsafe { ManuallyDrop::drop(&mut self.0) });
        }
    }
}
