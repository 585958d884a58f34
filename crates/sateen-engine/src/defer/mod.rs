//! Decides when operations run. Usually that is at once. Within a [`Fusing`] scope they are deferred, and run together
//! when it ends or as soon as a value is needed. Within a [`trace`] they only build a function.
//!
//! [`pending`] is a thread's deferred work, and [`threads`] finds the work that a use of an array must wait for.
//! [`contents`] tracks what each buffer will hold, and [`window`] turns views and partial writes into nodes. A
//! [`tape`] follows the operations in any of these modes, for a gradient. Indices get their [`check`] at once.

mod check;
mod contents;
mod pending;
pub(crate) mod tape;
mod threads;
mod trace;
pub(crate) mod window;

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::Arc;

use parking_lot::Mutex;
use sateen_math::Op;
use sateen_plan::Result;

use pending::{Obstacle, STARTED_AT};
pub use threads::forget_unused;
pub(crate) use threads::{settle, settle_buffer};
pub use trace::trace;
pub(crate) use trace::{Trace, at_once, known_elements, trace_terms};

use crate::buffer;
use crate::device::Device;
use crate::evaluate::direct::{self, Plain};
use crate::evaluate::watch::{self, Watchers};
use crate::evaluate::{Arrays, Flat};
pub(crate) use crate::marks::Access;
use crate::node::{Array, Term};
use crate::term::dependence::differentiations;
use crate::term::{Assignment, Destination};
use crate::views::Views;

/// An operand that another library may change is copied, so that its operation can wait, if it has at most this many
/// elements or is small beside the result. Otherwise the operation runs at once.
const MAX_COPIED: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    AtOnce,
    Fusing,
    Tracing,
}

thread_local! {
    static MODE: Cell<Mode> = const { Cell::new(Mode::AtOnce) };
}

/// Whether this thread's operations only build a function, so that its arrays have no values.
#[inline]
pub fn is_tracing() -> bool {
    MODE.get() == Mode::Tracing
}

/// Whether this thread's operations are neither deferred nor traced.
#[inline]
pub(crate) fn is_at_once() -> bool {
    MODE.get() == Mode::AtOnce
}

/// A scope in which this thread's operations are deferred. They mean just what they do outside it.
///
/// Scopes nest, and only the outermost one's end runs the work. Dropping it does that too, but cannot report an error.
pub struct Fusing {
    is_outermost: bool,
    thread: PhantomData<*const ()>,
}

impl Fusing {
    /// Whether this thread is within a scope.
    #[inline]
    pub fn is_active() -> bool {
        MODE.get() == Mode::Fusing
    }

    /// Starts a scope.
    #[inline]
    pub fn start() -> Fusing {
        let is_outermost = MODE.get() == Mode::AtOnce;
        if is_outermost {
            STARTED_AT.set(buffer::now());
            MODE.set(Mode::Fusing);
        }
        Fusing { is_outermost, thread: PhantomData }
    }

    /// Ends the scope. If it is the outermost, `run` must call its argument, which runs the work, on this thread.
    #[inline]
    pub fn end_with<E>(mut self, run: impl FnOnce(fn() -> Result<()>) -> Result<(), E>) -> Result<(), E> {
        if !std::mem::take(&mut self.is_outermost) {
            return Ok(());
        }
        MODE.set(Mode::AtOnce);
        run(threads::run_own)
    }

    /// Ends the scope.
    pub fn end(self) -> Result<()> {
        self.end_with(|work| work())
    }
}

impl Drop for Fusing {
    #[inline]
    fn drop(&mut self) {
        if self.is_outermost {
            MODE.set(Mode::AtOnce);
            drop(threads::run_own());
        }
    }
}

/// Runs the work that this thread has deferred so far.
#[inline]
pub fn flush() -> Result<()> {
    match MODE.get() {
        #[cfg(feature = "fusing")]
        Mode::Fusing | Mode::Tracing => threads::run_own(),
        _ => Ok(()),
    }
}

/// As [`flush`], but an error comes from the next flush, or from the end of the scope.
pub(crate) fn flush_or_keep_error() {
    #[cfg(feature = "fusing")]
    if let Err(error) = flush() {
        threads::with_own(|own| own.failure = Some(error));
    }
}

/// The description of every plan that this thread runs from when it is made until it ends.
pub struct Explanation {
    text: Arc<Mutex<String>>,
    enclosing: Option<Arc<Mutex<String>>>,
    thread: PhantomData<*const ()>,
}

impl Explanation {
    /// Starts to describe.
    pub fn start() -> Result<Explanation> {
        flush()?;
        let text = Arc::<Mutex<String>>::default();
        let enclosing = watch::replace(Watchers { explanation: Some(text.clone()), ..watch::watchers() }).explanation;
        Ok(Explanation { text, enclosing, thread: PhantomData })
    }

    /// Runs what is deferred, and gives the text.
    pub fn end(self) -> Result<String> {
        flush()?;
        Ok(self.text.lock().clone())
    }
}

impl Drop for Explanation {
    fn drop(&mut self) {
        flush_or_keep_error();
        watch::replace(Watchers { explanation: self.enclosing.take(), ..watch::watchers() });
    }
}

/// Runs the assignments together, in as few passes as the planner finds, and gives the new arrays in order.
///
/// Every value reads the old elements of every destination. After an error, no destination has changed.
#[inline]
pub fn evaluate(assignments: &[Assignment]) -> Result<Arrays> {
    #[cfg(feature = "transforms")]
    if differentiations() > 0 {
        return tape::evaluate(assignments);
    }
    evaluate_unseen(assignments)
}

/// The same, unknown to any tape.
#[inline]
fn evaluate_unseen(assignments: &[Assignment]) -> Result<Arrays> {
    match MODE.get() {
        #[cfg(feature = "fusing")]
        Mode::Fusing => defer(assignments, false),
        Mode::Tracing => trace::assign(assignments),
        _ => run(assignments),
    }
}

/// Defers the assignments if this thread is fusing and nothing must run for that, so it never takes long.
#[inline]
pub fn try_defer(assignments: &[Assignment]) -> Option<Arrays> {
    let can_defer = Fusing::is_active() && differentiations() == 0;
    can_defer.then(|| threads::with_own(|own| own.add(assignments, false)).ok())?
}

/// As [`try_defer`], for a new array of a few operations that `build` makes of `array` alone, such as a reduction.
#[inline]
pub fn try_defer_from(array: &Array, build: impl FnOnce(&Term) -> Result<Term>) -> Option<Array> {
    let can_defer = Fusing::is_active() && differentiations() == 0;
    can_defer.then(|| threads::with_own(|own| own.derive(array, build)))?
}

/// Does what evaluating [`Term::apply`] does, into a new array or with `in_place` into the first operand, but builds no
/// term. While this thread is fusing, it never takes long.
///
/// Gives `None`, having done nothing, unless the case is a plain one: the arrays have one dtype, which
/// the operation and the numbers keep, and nothing stands in its way.
#[inline]
pub fn apply_directly(op: Op, operands: &[Plain<'_>], in_place: bool) -> Option<Result<Option<Array>>> {
    (differentiations() == 0).then_some(())?;
    // A complex square differs from the power where it is not finite.
    let is_real = matches!(operands, [Plain::Array(base), _] if !base.dtype.is_complex());
    let is_square = op == Op::Pow && is_real && direct::is_square(operands);
    let (op, operands) = if is_square { (Op::Square, &operands[..1]) } else { (op, operands) };
    let Some(first) = direct::plain_case(op, operands, in_place) else {
        return is_at_once().then(|| direct::apply_rewritten(op, operands, in_place))?;
    };
    match MODE.get() {
        Mode::AtOnce => direct::apply(op, operands, first, in_place),
        Mode::Fusing => threads::with_own(|own| own.apply(op, operands, first, in_place))
            .map(|array| Ok((!in_place).then_some(array))),
        Mode::Tracing => None,
    }
}

/// Runs the assignments now, after any deferred work that they must follow.
fn run(assignments: &[Assignment]) -> Result<Arrays> {
    let settled = Flat::with(|flat| {
        flat.fill(assignments)?;
        if flat.is_settled() { flat.run().map(Some) } else { run_before(flat, true).map(|()| None) }
    })?;
    // Variables have addresses now, so what overlaps must be found again.
    settled.map_or_else(|| Flat::with(|flat| flat.fill(assignments).and_then(|()| flat.run())), Ok)
}

fn run_before(flat: &Flat<'_>, own_too: bool) -> Result<()> {
    let reads = flat.inputs.iter().map(|array| (&array.buffer, Access::Read));
    let writes = flat.destinations().flatten().map(|array| (&array.buffer, Access::Write));
    threads::run_before(&reads.chain(writes).collect::<Vec<_>>(), own_too)
}

/// Defers the assignments, after clearing each obstacle to that.
fn defer(assignments: &[Assignment], others_ran: bool) -> Result<Arrays> {
    let obstacle = match threads::with_own(|own| own.add(assignments, others_ran)) {
        Ok(arrays) => return Ok(arrays),
        Err(obstacle) => obstacle,
    };
    match obstacle {
        Obstacle::Earlier => threads::run_own().and_then(|()| defer(assignments, others_ran)),
        Obstacle::OtherThread => {
            Flat::with(|flat| flat.fill(assignments).and_then(|()| run_before(flat, false)))?;
            defer(assignments, true)
        }
        Obstacle::Check => defer(&rewritten(assignments, check::checked)?, others_ran),
        Obstacle::Shared => with_copies(assignments)?.map_or_else(|| run(assignments), |new| defer(&new, others_ran)),
        Obstacle::Urgent => run(assignments),
    }
}

fn rewritten(
    assignments: &[Assignment],
    mut replace: impl FnMut(&Term) -> Result<Option<Term>>,
) -> Result<Vec<Assignment>> {
    let rewrite = |Assignment { value, destination }: &Assignment| {
        let destination = match destination {
            Destination::Scatter(array, positions, combine) => {
                Destination::Scatter(array.clone(), positions.rewritten(&mut replace)?, *combine)
            }
            other => other.clone(),
        };
        Ok(Assignment { value: value.rewritten(&mut replace)?, destination })
    };
    assignments.iter().map(rewrite).collect()
}

/// The assignments with a copy for each operand that was shared within the call, unless that would cost too much.
fn with_copies(assignments: &[Assignment]) -> Result<Option<Vec<Assignment>>> {
    let started_at = STARTED_AT.get();
    let is_shared = |array: &Array| array.buffer.shared_at() > started_at;
    let most = assignments.iter().map(|assignment| assignment.value.size() / 4).fold(MAX_COPIED, usize::max);
    let mut flat = Flat::default();
    flat.fill(assignments)?;
    let copied = flat.inputs.iter().filter(|array| is_shared(array)).map(|array| array.size());
    let writes_shared = flat.destinations().flatten().any(is_shared);
    if copied.fold(0, usize::saturating_add) > most || writes_shared || Device::forbids_allocation() {
        return Ok(None);
    }
    let copy = |array: &Array| Ok(run(&[Assignment::fresh(&array.0)])?.remove(0).into());
    rewritten(assignments, |term| term.as_array().filter(|array| is_shared(array)).map(copy).transpose()).map(Some)
}
