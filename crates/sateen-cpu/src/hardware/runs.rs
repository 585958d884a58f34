//! The operands of a loop over several *runs* of lanes, with their bounds checked once for the whole loop.
//!
//! An interpreter that learns at run time which operand comes next cannot have a [`Span`]'s checks moved out of its
//! loops, and they would take longer than its arithmetic. Here one check of a position serves all the operands.

use std::marker::PhantomData;

use sateen_plan::backend::Address;
use smallvec::SmallVec;

use super::span::{Pointer, Span};

/// Where an operand's runs lie: each `pitch` bytes after the one before.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub first: Span<'a>,
    pub pitch: isize,
    pub holds: Holds,
}

/// What a run of an operand is.
#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    /// An element for each lane.
    Lanes,
    /// The same, but of half the size: an `f16` for an `f32`.
    Halves,
    /// One element, which stands for all its lanes.
    Single,
}

#[derive(Clone, Copy)]
struct Operand {
    first: Address,
    pitch: isize,
    holds: Holds,
}

/// Operands that each have `count` readable runs: of `bytes`, of half as many, or of one element of `size`.
#[derive(Clone, Copy)]
pub struct Runs<'a> {
    operands: &'a [Operand],
    count: usize,
    bytes: usize,
    size: usize,
}

impl Runs<'_> {
    /// Calls `work` with the `sources`, after checking that each has `count` runs of `lanes` elements of `size`.
    #[inline(always)]
    pub fn with<'a>(
        sources: impl Iterator<Item = Source<'a>>,
        [count, lanes, size]: [usize; 3],
        work: impl FnOnce(Runs<'_>),
    ) {
        let (mut operands, bytes) = (SmallVec::<[Operand; 16]>::new(), lanes.saturating_mul(size));
        for Source { first, pitch, holds } in sources {
            let run = match holds {
                Holds::Lanes => bytes,
                Holds::Halves => bytes / 2,
                Holds::Single => size,
            };
            // Making a grid checks all its items.
            first.grid::<u8, 2>([(count, pitch), (run, 1)]);
            operands.push(Operand { first: first.address(), pitch, holds });
        }
        work(Runs { operands: &operands, count, bytes, size })
    }
}

impl<'a> Runs<'a> {
    /// One `run` of each operand, with elements of type `E`.
    #[inline(always)]
    pub fn run<E>(self, run: usize) -> Run<'a, E> {
        assert!(run < self.count && size_of::<E>() == self.size, "an access is out of bounds");
        Run { operands: self.operands, run, start: 0, left: self.bytes, element: PhantomData }
    }
}

/// The `left` bytes of one run of each operand, from the byte `start` on.
pub struct Run<'a, E> {
    operands: &'a [Operand],
    run: usize,
    start: usize,
    left: usize,
    element: PhantomData<E>,
}

impl<'a, E> Run<'a, E> {
    /// The number of the next lane, and so many `lanes` from there on, if there are as many left.
    #[inline(always)]
    pub fn next(&mut self, lanes: usize) -> Option<(usize, Cursor<'a, E>)> {
        let (start, bytes) = (self.start, lanes.saturating_mul(size_of::<E>()));
        (self.left, self.start) = (self.left.checked_sub(bytes)?, start + bytes);
        Some((
            start / size_of::<E>(),
            Cursor { operands: self.operands, run: self.run, start, bytes, element: PhantomData },
        ))
    }
}

/// One position in the operands that have not been taken yet.
pub struct Cursor<'a, E> {
    operands: &'a [Operand],
    run: usize,
    start: usize,
    bytes: usize,
    element: PhantomData<E>,
}

/// What an operand has at a position.
pub enum Piece<'a> {
    Single(Span<'a>),
    Lanes(Span<'a>),
    Halves(Span<'a>),
}

impl<'a, E> Cursor<'a, E> {
    /// The next operand's elements. The spans are just as long as those, so reading them needs no check at run time.
    #[inline(always)]
    pub fn take(&mut self) -> Piece<'a> {
        let (&Operand { first, pitch, holds }, rest) = self.operands.split_first().expect("an operand is left");
        let run = first.wrapping_add_signed(pitch.wrapping_mul(self.run as isize));
        self.operands = rest;
        // SAFETY: `Runs::with` found each run within a span that outlives `'a`, and `Run::next` these bytes within a run.
        let span = |start: usize, bytes| unsafe { Pointer::new(run + start, &(0..bytes as isize), false).readable() };
        match holds {
            Holds::Lanes => Piece::Lanes(span(self.start, self.bytes)),
            Holds::Halves => Piece::Halves(span(self.start / 2, self.bytes / 2)),
            Holds::Single => Piece::Single(span(0, size_of::<E>())),
        }
    }
}

#[test]
fn no_run_leaves_its_span() {
    let read = |shape: [usize; 3], run: usize, lane: usize| {
        let (numbers, mut read) = ([1u16, 2, 3, 4, 5], 0);
        let source = Source { first: Span::of(&numbers), pitch: 4, holds: Holds::Lanes };
        Runs::with([source].into_iter(), shape, |runs| {
            let mut run = runs.run::<u16>(run);
            if let Piece::Lanes(span) = run.next(lane).and_then(|_| run.next(1)).unwrap().1.take() {
                read = span.read::<u16>();
            }
        });
        read
    };
    let refused = |shape, run, lane| std::panic::catch_unwind(|| read(shape, run, lane)).is_err();
    assert_eq!(read([2, 3, 2], 1, 2), 5);
    assert!(refused([2, 4, 2], 0, 0) && refused([3, 2, 2], 0, 0) && refused([2, 3, 1], 0, 0));
    assert!(refused([2, 2, 2], 2, 0) && refused([2, 2, 2], 0, 2));
}
