//! The draws of a traced function that stands for many calls, such as the step of a loop.
//!
//! A draw's number is an argument of its term. If one call takes 3 draws from a generator, call `i` adds `3 i` to each
//! of those numbers, and after `n` calls the generator has counted `3 n` draws.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustc_hash::FxHashMap;
use sateen_math::{DType, Op};
use sateen_plan::Result;

use crate::buffer;
use crate::node::{Node, Term};
use crate::record;

/// One draw.
struct Entry {
    counter: Arc<AtomicU64>,
    /// When its generator was made, by the buffers' clock.
    made_at: u64,
    number: u64,
    /// The argument that its number comes from, unless the host computed it.
    argument: Option<Term>,
}

thread_local! {
    /// The draws since the outermost [`Draws::of`] began, if one has.
    static LOG: RefCell<Option<Vec<Entry>>> = const { RefCell::new(None) };
}

/// Notes that a generator has just counted the draw `number`.
pub(crate) fn note(counter: &Arc<AtomicU64>, made_at: u64, number: u64, argument: Option<&Term>) {
    let entry = || Entry { counter: counter.clone(), made_at, number, argument: argument.cloned() };
    let _ = LOG.try_with(|log| log.borrow_mut().as_mut().map(|log| log.push(entry())));
}

/// What one call took from a generator: `count` draws, from number `first` on.
struct Taken {
    counter: Arc<AtomicU64>,
    first: u64,
    count: u64,
}

/// What one call drew from the generators that were there before it. One that the call makes starts afresh in each.
#[derive(Default)]
pub(crate) struct Draws {
    taken: Vec<Taken>,
    /// The argument of each draw, by its identity, with how far it moves from one call to the next.
    arguments: FxHashMap<*const Node, (Term, u64)>,
    /// Whether it split one of them. The host computes the new seed, so that cannot move from call to call.
    pub has_split: bool,
}

impl Draws {
    /// Calls `work`, and gives its draws too.
    pub fn of<R>(work: impl FnOnce() -> R) -> (R, Draws) {
        struct Outermost(bool);
        impl Drop for Outermost {
            fn drop(&mut self) {
                drop(self.0.then(|| LOG.take()));
            }
        }
        let start = |log: &mut Option<Vec<Entry>>| (Outermost(log.is_none()), log.get_or_insert_default().len());
        let (started_at, (_outermost, earlier)) = (buffer::tick(), LOG.with_borrow_mut(start));
        let (result, mut draws) = (work(), Draws::default());
        LOG.with_borrow(|log| {
            let entries = log.iter().flat_map(|log| &log[earlier..]).filter(|entry| entry.made_at < started_at);
            for Entry { counter, number, argument, .. } in entries {
                let known = draws.taken.iter().find(|taken| Arc::ptr_eq(&taken.counter, counter));
                let count = known.map(|taken| taken.count).unwrap_or_else(|| {
                    let count = counter.load(Relaxed).wrapping_sub(*number);
                    draws.taken.push(Taken { counter: counter.clone(), first: *number, count });
                    count
                });
                draws.has_split |= argument.is_none();
                draws.arguments.extend(argument.iter().map(|argument| (argument.0.id(), (argument.clone(), count))));
            }
        });
        (result, draws)
    }

    /// Whether no term has a number that moves.
    pub fn is_empty(&self) -> bool {
        self.arguments.is_empty()
    }

    /// Whether it drew from any of those generators, or split one.
    #[cfg(feature = "export")]
    pub fn took_any(&self) -> bool {
        !self.taken.is_empty()
    }

    /// Whether another call took as many draws from the same generators.
    pub fn is_like(&self, other: &Draws) -> bool {
        let count = |taken: &Taken| (Arc::as_ptr(&taken.counter), taken.count);
        self.taken.iter().map(count).eq(other.taken.iter().map(count))
    }

    /// How far `term` moves from one call to the next, if it is the number of a draw.
    pub fn stride_of(&self, term: &Term) -> Option<u64> {
        self.arguments.get(&term.0.id()).map(|&(_, stride)| stride)
    }

    /// The call's `results` as those of the call with the number `call`, a 0-d integer.
    pub fn moved(&self, results: &[Term], call: &Term) -> Result<Vec<Term>> {
        let (call, mut shared) = (call.cast(DType::U64)?, Default::default());
        let moved = |term: &Term| {
            let distance = |stride: u64| call.binary(Op::Multiply, &Term::extent(stride as isize).cast(DType::U64)?);
            self.stride_of(term).map(|stride| term.binary(Op::Add, &distance(stride)?)).transpose()
        };
        results.iter().map(|result| result.rewritten_with(&mut shared, false, moved)).collect()
    }

    /// Leaves each generator where that many `calls` would.
    pub fn repeat(&self, calls: usize) {
        for Taken { counter, first, count } in &self.taken {
            let next = first.wrapping_add(count.wrapping_mul(calls as u64));
            counter.store(next, Relaxed);
            record::note_next_draw(counter, next);
        }
    }
}
