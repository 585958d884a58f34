//! A counted reference to a node.
//!
//! It is `Arc`, but for three things. Most nodes have one owner and live for one call, so dropping the only reference
//! takes no atomic write, and the memory goes to a short list that the thread's next nodes come from: together that
//! halves the cost of a small expression. And a chain of any length drops without recursion.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Array, Node, OPERANDS, Source, Term};

/// The most spare nodes that a thread keeps.
const SPARES: usize = 64;

struct Counted {
    references: AtomicUsize,
    /// Once nothing refers to it, the next node that waits to be emptied, or the next spare one.
    next: Option<NonNull<Counted>>,
    node: Node,
}

/// A list of boxed nodes that are [blank](Node::blank), each with a count of 1.
struct Spares {
    first: Cell<Option<NonNull<Counted>>>,
    count: Cell<usize>,
}

thread_local! {
    static SPARE: Spares = const { Spares { first: Cell::new(None), count: Cell::new(0) } };
}

impl Spares {
    #[inline(always)]
    fn pop(&self) -> Option<Box<Counted>> {
        // SAFETY: the list owns its boxes.
        let mut spare = unsafe { Box::from_raw(self.first.get()?.as_ptr()) };
        self.first.set(spare.next.take());
        self.count.set(self.count.get() - 1);
        Some(spare)
    }

    #[inline(always)]
    fn push(&self, mut spare: Box<Counted>) {
        if self.count.get() < SPARES {
            (spare.next, *spare.references.get_mut()) = (self.first.get(), 1);
            self.first.set(Some(Box::leak(spare).into()));
            self.count.set(self.count.get() + 1);
        }
    }
}

impl Drop for Spares {
    fn drop(&mut self) {
        while self.pop().is_some() {}
    }
}

/// A node that nothing refers to yet, so that it can be filled where it lies.
pub(crate) struct Draft(Box<Counted>);

impl Draft {
    /// A [blank](Node::blank) node.
    #[inline(always)]
    pub fn new() -> Draft {
        #[cold]
        fn boxed() -> Box<Counted> {
            Box::new(Counted { references: AtomicUsize::new(1), next: None, node: Node::blank() })
        }
        Draft(SPARE.try_with(Spares::pop).ok().flatten().unwrap_or_else(boxed))
    }

    #[inline(always)]
    pub fn node(&mut self) -> &mut Node {
        &mut self.0.node
    }

    /// Gives a blank node its operands.
    #[inline(always)]
    pub fn with_operands<const N: usize>(mut self, operands: [Term; N]) -> Draft {
        const { assert!(N <= OPERANDS) };
        let list = &mut self.node().operands;
        assert!(!list.spilled());
        // SAFETY: the list has room for this many.
        unsafe {
            list.as_mut_ptr().cast::<[Term; N]>().write(operands);
            list.set_len(N);
        }
        self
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
    while let Some(pointer) = waiting {
        // SAFETY: nothing refers to a waiting node, so it is ours. Its operands are released here, and not again.
        let mut counted = unsafe {
            let mut counted = Box::from_raw(pointer.as_ptr());
            waiting = counted.next;
            for Term(operand) in counted.node.operands.iter().filter(|operand| operand.0.release()) {
                (*operand.0.as_ptr()).next = waiting.replace(operand.0);
            }
            counted.node.operands.set_len(0);
            counted
        };
        counted.node.clear();
        let _ = SPARE.try_with(|spares| spares.push(counted));
    }
}

impl Term {
    /// Calls `run` on `wrap(self)`, without counting that reference. `wrap` must only move the term into its result.
    #[inline(always)]
    pub(crate) fn lend<W, R>(&self, wrap: fn(Term) -> W, run: impl FnOnce(&W) -> R) -> R {
        // The copy is only borrowed, and is never dropped.
        run(&ManuallyDrop::new(wrap(Term(Handle(self.0.0)))))
    }

    /// The array, if the term is nothing more.
    #[inline]
    pub fn as_array(&self) -> Option<&Array> {
        // SAFETY: an array is a transparent wrapper of such a term.
        matches!(self.0.source, Source::Array(_)).then(|| unsafe { &*std::ptr::from_ref(self).cast::<Array>() })
    }
}
