//! Follows a function that is written one operation at a time, to get the pure function that it computes.
//!
//! Unlike a trace, a *tape* lets the operations happen, so the function may branch on values or write to any array. Beside
//! them it keeps a term for each buffer that depends on the function's arguments. Any other array that those terms read is
//! *captured* as a copy, since it may be overwritten later. In a fused call such copies cost nothing unless work must run.
//!
//! Tapes nest, and each sees all that happens within it, but for the operations of a trace that started later.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use rustc_hash::{FxHashMap, FxHashSet};
use sateen_math::DType;
use sateen_plan::function::{Operation, Role};
use sateen_plan::{Layout, Result, ensure};
use smallvec::SmallVec;

use super::contents::Contents;
use super::window::Starts;
use super::{evaluate_unseen, is_tracing};
use crate::buffer::Buffer;
use crate::evaluate::Arrays;
use crate::node::{Array, Term};
use crate::term::dependence::{Dependence, Dependences, Differentiation, differentiations};
use crate::term::{Assignment, Destination, Rewritten};
use crate::views::Views;

/// A user's rule for the cotangents of a function's arguments, from those of its results. `None` stands for zeros.
pub type Pullback = Box<dyn Fn(&[Array]) -> Result<Vec<Option<Array>>> + Send + Sync>;

/// A tape starts with room for so many buffers, since most would otherwise grow several times.
const USUAL_BUFFERS: usize = 56;

thread_local! {
    /// This thread's tapes, the outermost first.
    static TAPES: RefCell<Vec<Tape>> = const { RefCell::new(Vec::new()) };
    /// How many of the first are older than the innermost trace.
    static HIDDEN: Cell<usize> = const { Cell::new(0) };
}

/// Its maps go by the address of a `Buffer`, which a weak reference keeps from being used again.
#[derive(Default)]
struct Tape {
    /// Not 0, and greater than that of any tape around it.
    id: usize,
    followed: FxHashMap<*const Buffer, Followed>,
    captured: FxHashMap<*const Buffer, Captured>,
    pullbacks: Vec<Pullback>,
}

struct Followed {
    buffer: Weak<Buffer>,
    contents: Contents,
    /// Never `None`.
    dependence: Dependence,
}

/// The copies of a buffer's views since it was last written, by their offset, dtype and layout.
struct Captured {
    _buffer: Weak<Buffer>,
    copies: FxHashMap<(usize, DType, Layout), Term>,
}

/// An assignment in a tape's own terms.
struct Resolved {
    value: Term,
    positions: Option<Term>,
    dependence: Dependence,
}

/// An entry for each assignment, which is `None` if the tape need not follow it.
type Resolutions = SmallVec<[Option<Resolved>; 1]>;

impl Tape {
    /// Memory that another library knows can change unseen, so it is not followed. Nothing in it has a derivative.
    fn can_follow(array: &Array) -> bool {
        array.size() > 0 && array.buffer.shared_at() == 0
    }

    fn dependence(&self, array: &Array) -> Dependence {
        let followed = self.followed.get(&Arc::as_ptr(&array.buffer));
        followed.filter(|_| Tape::can_follow(array)).map_or(Dependence::None, |followed| followed.dependence)
    }

    /// Notes that a new array holds `value`.
    fn follow(&mut self, array: &Array, value: Term, dependence: Dependence) {
        if array.size() > 0 {
            let followed =
                Followed { buffer: Arc::downgrade(&array.buffer), contents: Contents::new(value), dependence };
            self.followed.insert(Arc::as_ptr(&array.buffer), followed);
            self.mark(&array.buffer, dependence);
        }
    }

    /// Keeps [`Buffer::tape`] right after a write.
    fn mark(&self, buffer: &Buffer, dependence: Dependence) {
        let marked = buffer.tape.load(Relaxed);
        if marked == 0 || marked >= self.id {
            buffer.tape.store(if dependence == Dependence::Smooth { self.id } else { 0 }, Relaxed);
        }
    }

    /// What the array holds now, as a term. `outer` are the tapes that must see a copy being made.
    fn read(&mut self, array: &Array, outer: &mut [Tape]) -> Result<Term> {
        let key = Arc::as_ptr(&array.buffer);
        if let Some(followed) = self.followed.get_mut(&key).filter(|_| Tape::can_follow(array)) {
            return Ok(followed.contents.read(array, Starts::Fixed));
        }
        let blank = || Captured { _buffer: Arc::downgrade(&array.buffer), copies: FxHashMap::default() };
        let copies = &mut self.captured.entry(key).or_insert_with(blank).copies;
        let view = (array.offset, array.dtype, array.layout.clone());
        if let Some(copy) = copies.get(&view).filter(|_| array.buffer.shared_at() == 0) {
            return Ok(copy.clone());
        }
        let copy = copy(&array.without_repeats(), outer)?.0.stretched("grad", array.shape())?;
        copies.insert(view, copy.clone());
        Ok(copy)
    }

    /// The term with each array replaced by what it holds now. It is one of several that `is_last` ends.
    fn resolve(&mut self, term: &Term, outer: &mut [Tape], shared: &mut Rewritten, is_last: bool) -> Result<Term> {
        term.rewritten_with(shared, is_last, |term| match (term.read(), term.operation()) {
            (Some(array), _) => self.read(array, outer).map(Some),
            // The operation itself checks its indices, unless that too is only traced.
            (_, Some(Operation::Checked { .. })) if !is_tracing() => {
                self.resolve(&term.0.operands[0], outer, &mut Rewritten::default(), true).map(Some)
            }
            _ => Ok(None),
        })
    }

    /// The assignments that it must follow, before they have written anything.
    fn prepare(&mut self, assignments: &[Assignment], outer: &mut [Tape]) -> Result<Resolutions> {
        let (mut dependences, mut shared) = (Dependences::default(), Rewritten::default());
        let mut prepare = |Assignment { value, destination }: &Assignment, is_last: bool| {
            let positions =
                if let Destination::Scatter(_, positions, _) = destination { Some(positions) } else { None };
            let mut of = |term| dependences.of(term, |term| term.read().map(|array| self.dependence(array)));
            let dependence = positions.map_or(Dependence::None, &mut of).max(of(value));
            match destination.array().map(|array| (array, self.dependence(array))) {
                _ if value.size() == 0 => return Ok(None),
                None if dependence == Dependence::None => return Ok(None),
                Some((_, Dependence::None)) if dependence != Dependence::Smooth => return Ok(None),
                Some((array, Dependence::None)) => {
                    ensure!(
                        array.buffer.shared_at() == 0,
                        Value,
                        "grad: a value that carries a gradient cannot be written to memory that another library knows; \
                         write to a copy of that array, or pass the value through stop_gradient"
                    );
                    let whole = array.whole_buffer();
                    self.follow(&whole, copy(&whole, outer)?.0, Dependence::Stepwise);
                }
                _ => {}
            }
            let positions =
                positions.map(|positions| self.resolve(positions, outer, &mut shared, false)).transpose()?;
            Ok(Some(Resolved { value: self.resolve(value, outer, &mut shared, is_last)?, positions, dependence }))
        };
        let mut resolved = Resolutions::new();
        for (assignment, count) in assignments.iter().zip(1..) {
            resolved.push(prepare(assignment, count == assignments.len())?);
        }
        Ok(resolved)
    }

    /// Notes what the assignments have done.
    fn commit(&mut self, assignments: &[Assignment], resolved: Resolutions, fresh: &[Array]) {
        let mut fresh = fresh.iter();
        for (Assignment { destination, .. }, resolved) in assignments.iter().zip(resolved) {
            let array = destination.array().or_else(|| fresh.next()).expect("each assignment has an array");
            let key = Arc::as_ptr(&array.buffer);
            self.captured.remove(&key);
            let Some(Resolved { value, positions, dependence }) = resolved else { continue };
            let Some(followed) = self.followed.get_mut(&key) else {
                self.follow(array, value, dependence);
                continue;
            };
            let is_all = positions.is_none() && array.size() * array.dtype.size() == array.buffer.bytes();
            let dependence = dependence.max(if is_all { Dependence::Stepwise } else { followed.dependence });
            followed.dependence = dependence;
            followed.contents.write(destination, value, positions, Starts::Fixed);
            self.mark(&array.buffer, dependence);
        }
    }
}

/// Evaluates the assignments, and has each of the tapes follow that.
fn record(assignments: &[Assignment], tapes: &mut [Tape]) -> Result<Arrays> {
    let Some((tape, outer)) = tapes.split_last_mut() else { return evaluate_unseen(assignments) };
    let resolved = tape.prepare(assignments, outer)?;
    let fresh = record(assignments, outer)?;
    tape.commit(assignments, resolved, &fresh);
    Ok(fresh)
}

/// A copy that only these tapes see being made.
fn copy(array: &Array, tapes: &mut [Tape]) -> Result<Array> {
    Ok(record(&[Assignment::fresh(&array.0)], tapes)?.remove(0))
}

/// Calls `act` on the tapes that see this thread's operations.
fn with_tapes<R>(act: impl FnOnce(&mut [Tape]) -> R) -> R {
    TAPES.with_borrow_mut(|tapes| act(&mut tapes[HIDDEN.get()..]))
}

/// How many tapes this thread has, hidden ones too.
pub(crate) fn count() -> usize {
    TAPES.with_borrow(Vec::len)
}

/// How many of them are older than the innermost trace.
pub(crate) fn hidden() -> usize {
    HIDDEN.get()
}

/// [`evaluate`](super::evaluate), while some thread is differentiating.
#[cold]
pub(super) fn evaluate(assignments: &[Assignment]) -> Result<Arrays> {
    if differentiations() > count() {
        TAPES.with_borrow(|own| refuse_loss(assignments, own))?;
    }
    with_tapes(|tapes| record(assignments, tapes))
}

/// Fails if the assignments would lose a derivative that none of this thread's tapes follows.
fn refuse_loss(assignments: &[Assignment], own: &[Tape]) -> Result<()> {
    let is_foreign = |array: &Array| {
        let id = array.buffer.tape.load(Relaxed);
        id != 0 && own.iter().all(|tape| tape.id != id)
    };
    let (mut on_arrays, mut on_arguments) = (Dependences::default(), Dependences::default());
    for Assignment { value, destination } in assignments {
        let by_array = on_arrays.of(value, |term| term.read().is_some_and(is_foreign).then_some(Dependence::Smooth));
        ensure!(
            by_array != Dependence::Smooth && !destination.array().is_some_and(is_foreign),
            Value,
            "grad: an array that carries a gradient cannot be used on another thread; pass it through stop_gradient"
        );
        ensure!(
            on_arguments.of(value, |term| term.is_argument().then_some(Dependence::Smooth)) != Dependence::Smooth,
            Value,
            "grad: evaluating this expression would drop its gradient; go on with the expression, or call stop_gradient"
        );
    }
    Ok(())
}

/// Gives a role to what the arrays' buffers hold, wherever a gradient may meet that: on the tapes, and in a trace.
pub(crate) fn relabel(arrays: &[Array], role: Role) {
    let mut seen = FxHashSet::default();
    for array in arrays.iter().filter(|array| count() > 0 && seen.insert(Arc::as_ptr(&array.buffer))) {
        with_tapes(|tapes| {
            let followed = tapes.iter_mut().filter_map(|tape| tape.followed.get_mut(&Arc::as_ptr(&array.buffer)));
            followed.for_each(|followed| followed.contents.relabel(role));
        });
        super::trace::relabel(array, role);
    }
}

/// Hides this thread's tapes from the operations of a trace, until it is dropped.
pub(super) struct Hidden(usize);

impl Hidden {
    pub fn start() -> Hidden {
        Hidden(HIDDEN.replace(count()))
    }
}

impl Drop for Hidden {
    fn drop(&mut self) {
        HIDDEN.set(self.0);
    }
}

/// One of this thread's tapes. Dropping it ends the tape, which must then be the innermost.
pub(crate) struct Taping {
    _differentiation: Differentiation,
}

impl Taping {
    /// Starts a tape on which each of `arguments`, which nothing else uses, holds the term beside it.
    pub fn start<'a>(arguments: impl Iterator<Item = (&'a Array, Term)>) -> Taping {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let mut tape = Tape { id: STARTED.fetch_add(1, Relaxed) + 1, ..Tape::default() };
        tape.followed.reserve(USUAL_BUFFERS);
        arguments.for_each(|(array, term)| tape.follow(array, term, Dependence::Smooth));
        TAPES.with_borrow_mut(|tapes| tapes.push(tape));
        Taping { _differentiation: Differentiation::start(&[]) }
    }

    /// Ends the tape. Gives what `results` hold, and the pullbacks that those terms name by number.
    pub fn finish(self, results: &[Array]) -> Result<(Vec<Term>, Vec<Pullback>)> {
        with_tapes(|tapes| {
            let (tape, outer) = tapes.split_last_mut().expect("the tape is the innermost");
            let terms = results.iter().map(|result| tape.read(result, outer)).collect::<Result<_>>()?;
            Ok((terms, std::mem::take(&mut tape.pullbacks)))
        })
    }
}

impl Drop for Taping {
    fn drop(&mut self) {
        let tape = TAPES.with_borrow_mut(Vec::pop).expect("the tape is the innermost");
        for buffer in tape.followed.values().filter_map(|followed| followed.buffer.upgrade()) {
            tape.mark(&buffer, Dependence::None);
        }
    }
}

/// A call whose derivative one tape takes from the user, rather than from its operations.
pub(crate) struct Opaque {
    /// The position of that tape among those that see this thread's operations.
    level: usize,
    /// The call's arguments, in that tape's terms.
    pub arguments: Vec<Term>,
    /// Copies of them that carry no derivative on that tape, for the call to use.
    pub copies: Vec<Array>,
}

impl Opaque {
    /// Starts one on the innermost tape on which an argument has a derivative, if there is any.
    pub fn start(arguments: &[Array]) -> Result<Option<Opaque>> {
        with_tapes(|tapes| {
            let carries = |tape: &Tape| arguments.iter().any(|array| tape.dependence(array) == Dependence::Smooth);
            let Some(level) = tapes.iter().rposition(carries) else { return Ok(None) };
            let (tape, outer) = tapes[..=level].split_last_mut().expect("it is among them");
            let copies = arguments.iter().map(|array| copy(array, outer)).collect::<Result<_>>()?;
            let arguments = arguments.iter().map(|array| tape.read(array, outer)).collect::<Result<_>>()?;
            Ok(Some(Opaque { level, arguments, copies }))
        })
    }

    /// Ends it, and gives copies of its `results`. On the tape they hold what `call` makes of their terms, which also gets
    /// the number of the pullback. Gives `None` if they have a derivative already, from something besides the arguments.
    pub fn finish(
        &self,
        results: &[Array],
        pullback: Pullback,
        call: impl FnOnce(Vec<Term>, usize) -> Vec<Term>,
    ) -> Result<Option<Vec<Array>>> {
        with_tapes(|tapes| {
            if results.iter().any(|array| tapes[self.level].dependence(array) == Dependence::Smooth) {
                return Ok(None);
            }
            let copies = results.iter().map(|array| copy(array, tapes)).collect::<Result<Vec<_>>>()?;
            let (tape, outer) = tapes[..=self.level].split_last_mut().expect("it is among them");
            let terms = results.iter().map(|array| tape.read(array, outer)).collect::<Result<_>>()?;
            let terms = call(terms, tape.pullbacks.len());
            tape.pullbacks.push(pullback);
            for (array, term) in copies.iter().zip(terms) {
                tape.follow(
                    array,
                    term,
                    if array.dtype.is_float() { Dependence::Smooth } else { Dependence::Stepwise },
                );
            }
            Ok(Some(copies))
        })
    }
}
