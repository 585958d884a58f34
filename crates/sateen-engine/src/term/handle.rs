//! A counted reference to a node.
//!
//! It is `Arc`, but for three things. Most nodes have one owner and live for one call, so dropping the only reference
//! takes no atomic write, and the memory goes to a short list that the thread's next nodes come from: together that
//! halves the cost of a small expression. And a chain of any length drops without recursion.

use std::cell::RefCell;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Node, Source, Term};
use crate::{Array, Assignment, Destination};

/// The most spare nodes that a thread keeps.
const SPARES: usize = 64;

struct Counted {
    references: AtomicUsize,
    /// Once nothing refers to it, the next node that waits to be dropped.
    next: Option<NonNull<Counted>>,
    node: Node,
}

thread_local! {
    #[allow(clippy::vec_box)] // The boxes are what is kept.
    static SPARE: RefCell<Vec<Box<MaybeUninit<Counted>>>> = const { RefCell::new(Vec::new()) };
}

#[inline]
fn spare() -> Box<MaybeUninit<Counted>> {
    SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten().unwrap_or_else(Box::new_uninit)
}

/// A node that nothing refers to yet, so that its lists can be filled where they lie.
pub(crate) struct Draft(Box<Counted>);

impl Draft {
    /// Takes the memory first, so that the node is built in it.
    #[inline(always)]
    pub fn new(node: impl FnOnce() -> Node) -> Draft {
        Draft(Box::write(spare(), Counted { references: AtomicUsize::new(1), next: None, node: node() }))
    }

    #[inline(always)]
    pub fn node(&mut self) -> &mut Node {
        &mut self.0.node
    }
}

impl From<Draft> for Handle {
    #[inline(always)]
    fn from(draft: Draft) -> Handle {
        Handle(Box::leak(draft.0).into())
    }
}

/// Points to a boxed, initialised `Counted`, whose count includes it.
pub(crate) struct Handle(NonNull<Counted>);

// SAFETY: as for `Arc`: it gives only shared access to a node, which is `Send + Sync`, and counts atomically.
unsafe impl Send for Handle {}
// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}
const _: () = {
    const fn is_shareable<T: Send + Sync>() {}
    is_shareable::<Node>();
};

impl Handle {
    #[inline(always)]
    pub fn new(node: impl FnOnce() -> Node) -> Handle {
        Draft::new(node).into()
    }

    /// Gives up this reference, and tells whether it was the last.
    #[inline]
    fn release(&self) -> bool {
        let references = &self.counted().references;
        // With a count of 1 there is no other reference that could be cloned meanwhile.
        references.load(Ordering::Acquire) == 1 || references.fetch_sub(1, Ordering::AcqRel) == 1
    }

    #[inline]
    fn counted(&self) -> &Counted {
        // SAFETY: it lives while this reference is counted.
        unsafe { self.0.as_ref() }
    }

    /// What tells this node from every other that is alive.
    #[inline]
    pub fn id(&self) -> *const Node {
        &raw const self.counted().node
    }

    /// Whether anything else refers to the node.
    #[inline]
    pub fn is_shared(&self) -> bool {
        self.counted().references.load(Ordering::Relaxed) > 1
    }
}

impl std::ops::Deref for Handle {
    type Target = Node;

    #[inline]
    fn deref(&self) -> &Node {
        &self.counted().node
    }
}

impl Clone for Handle {
    #[inline]
    fn clone(&self) -> Handle {
        if self.counted().references.fetch_add(1, Ordering::Relaxed) > isize::MAX as usize {
            std::process::abort();
        }
        Handle(self.0)
    }
}

impl Drop for Handle {
    #[inline]
    fn drop(&mut self) {
        if self.release() {
            // SAFETY: that was the last reference.
            unsafe { free(self.0) }
        }
    }
}

/// Drops a node, and those that only it refers to.
///
/// # Safety
/// Nothing refers to the node.
unsafe fn free(first: NonNull<Counted>) {
    let mut waiting = Some(first);
    while let Some(mut pointer) = waiting {
        // SAFETY: nothing refers to a waiting node, so it is ours to empty and drop, and its box to reuse.
        let memory = unsafe {
            let Counted { next, node, .. } = pointer.as_mut();
            waiting = *next;
            for Term(operand) in node.operands.iter().filter(|operand| operand.0.release()) {
                (*operand.0.as_ptr()).next = waiting.replace(operand.0);
            }
            node.operands.set_len(0);
            pointer.drop_in_place();
            Box::from_raw(pointer.as_ptr().cast::<MaybeUninit<Counted>>())
        };
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            if spare.len() < SPARES {
                spare.push(memory);
            }
        });
    }
}

impl Term {
    /// Calls `run` on `[Assignment::fresh(self)]`, without counting that reference.
    #[inline(always)]
    pub(crate) fn as_fresh<R>(&self, run: impl FnOnce(&[Assignment]) -> R) -> R {
        // The copy is only borrowed, and is never dropped.
        let (value, destination) = (Term(Handle(self.0.0)), Destination::Fresh);
        run(&*ManuallyDrop::new([Assignment { value, destination }]))
    }

    /// The array, if the term is nothing more.
    #[inline]
    pub fn as_array(&self) -> Option<&Array> {
        // SAFETY: an array is a transparent wrapper of such a term.
        matches!(self.0.source, Source::Array(_)).then(|| unsafe { &*std::ptr::from_ref(self).cast::<Array>() })
    }
}
