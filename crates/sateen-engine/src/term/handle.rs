//! A counted reference to a node.
//!
//! It is `Arc`, but for three things. Most nodes have one owner and live for one call, so dropping the only reference
//! takes no atomic write, and the memory goes to a short list that the thread's next nodes come from: together that
//! halves the cost of a small expression. And a chain of any length drops without recursion.

use std::cell::RefCell;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering, fence};

use smallvec::SmallVec;

use super::Node;

/// The most spare nodes that a thread keeps.
const SPARES: usize = 64;

struct Counted {
    references: AtomicUsize,
    node: Node,
}

thread_local! {
    #[allow(clippy::vec_box)] // The boxes are what is kept.
    static SPARE: RefCell<Vec<Box<MaybeUninit<Counted>>>> = const { RefCell::new(Vec::new()) };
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
    /// Takes the memory first, so that the node is built in it.
    #[inline(always)]
    pub fn new(node: impl FnOnce() -> Node) -> Handle {
        let memory = SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten().unwrap_or_else(Box::new_uninit);
        Handle(Box::leak(Box::write(memory, Counted { references: AtomicUsize::new(1), node: node() })).into())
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
    fn drop(&mut self) {
        // References that are still counted, and that nothing else will give up.
        let (mut waiting, mut next) = (SmallVec::<[NonNull<Counted>; 16]>::new(), Some(self.0));
        while let Some(mut pointer) = next.take().or_else(|| waiting.pop()) {
            // SAFETY: this reference is still counted.
            let references = unsafe { &pointer.as_ref().references };
            // With a count of 1 there is no other reference that could be cloned meanwhile.
            if references.load(Ordering::Relaxed) != 1 && references.fetch_sub(1, Ordering::Release) != 1 {
                continue;
            }
            fence(Ordering::Acquire);
            // SAFETY: that was the last reference, so the node is ours to empty and drop, and its box to reuse.
            let memory = unsafe {
                while let Some(operand) = pointer.as_mut().node.operands.pop() {
                    waiting.push(ManuallyDrop::new(operand).0.0);
                }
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
}
