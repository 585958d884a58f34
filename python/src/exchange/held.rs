//! What a Python array holds.

use std::collections::HashMap;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use sateen_engine::{Array, Export, Shape, Term, Views};
use sateen_math::Scalar;

use super::owner::releasing;

/// A term. If it is the last view of foreign memory, dropping it releases the owner there and then.
pub struct Held(ManuallyDrop<Content>);

enum Content {
    Term(Stored),
    /// The value of an array with no axes on the CPU, such as `x[3]`. Most are only computed with, and never need memory.
    /// Once one has been given memory, which may be written to, only that counts.
    Number(Scalar, OnceLock<Box<Stored>>),
}

struct Stored(Term, OnceLock<Box<Extras>>);

/// What few arrays need.
#[derive(Default)]
struct Extras {
    export: OnceLock<Export>,
    /// Each shape that the array has been given. All are kept, since a call that is under way may be using an earlier one.
    views: Mutex<HashMap<Shape, Arc<Term>>>,
    /// The last of those, or null.
    reshaped: AtomicPtr<Term>,
}

impl Held {
    /// Keeps an export for as long as the Python array lives, which is all that the CUDA array interface promises.
    pub(super) fn keep(&self, export: impl FnOnce() -> Export) {
        self.extras().export.get_or_init(export);
    }

    /// From now on stands for `view`, which is the same elements under another shape.
    pub fn reshape(&self, view: Term) {
        let (Extras { views, reshaped, .. }, shape) = (self.extras(), view.shape().into());
        reshaped.store(Arc::as_ptr(views.lock().entry(shape).or_insert(Arc::new(view))).cast_mut(), Ordering::Release);
    }

    fn extras(&self) -> &Extras {
        self.stored().1.get_or_init(Box::default)
    }

    /// This gives a number its memory.
    #[inline(always)]
    fn stored(&self) -> &Stored {
        #[cold]
        fn store(value: Scalar, stored: &OnceLock<Box<Stored>>) -> &Stored {
            let term = || Array::of_number(value).expect("the CPU has room for one element").into();
            stored.get_or_init(|| Box::new(Stored(term(), OnceLock::new())))
        }
        match &*self.0 {
            Content::Term(stored) => stored,
            Content::Number(value, stored) => store(*value, stored),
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
        Held(ManuallyDrop::new(Content::Term(Stored(term, OnceLock::new()))))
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
        let Stored(term, extras) = self.stored();
        // SAFETY: the pointer is null, or is to one of the `views`, which last as long as `self`.
        extras.get().and_then(|extras| unsafe { extras.reshaped.load(Ordering::Acquire).as_ref() }).unwrap_or(term)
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
