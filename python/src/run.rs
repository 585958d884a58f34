//! Runs the engine's work, without the GIL if it may take long, and hands the results to Python.
//!
//! Work never needs the GIL back before it ends, as foreign memory is held through references whose release can wait.
//! So a thread may block on a buffer, or wait for all work to end, while it holds the GIL.

use std::cell::Cell;

use pyo3::prelude::*;
use sateen_engine::{Array, Assignment, Computed, Fusing, Plain, Term, Views, apply_directly, apply_to_numbers};
use sateen_engine::{forget_unused, promote, takes_numbers, try_defer};
use sateen_math::{Op, Scalar};
use sateen_plan::shape;

use crate::array::PyArray;
use crate::error::{Result, require};
use crate::fork::Running;
use crate::{Object, interrupt, numpy, operand};

/// Work on this many elements takes long enough to be worth handing the GIL over.
pub const LONG: usize = 1 << 15;

thread_local! {
    /// Set while a user's merge of two states is being built, whose operations stay lazy.
    static MERGING: Cell<bool> = const { Cell::new(false) };
    /// Set once a fused call has deferred work that may take long. Any later call may be the one that runs it.
    static DEFERRED_LONG: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` without the GIL. Ctrl-C stops it, if it is long.
pub fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> sateen_engine::Result<T> + Send) -> Result<T> {
    let stoppable = interrupt::is_stoppable(py)?;
    let running = Running::start();
    DEFERRED_LONG.set(Fusing::is_active());
    let result = py.detach(|| {
        let _running = running;
        if stoppable { interrupt::until_ctrl_c(work) } else { work() }
    });
    result.map_err(|error| interrupt::exception(py, error))
}

/// Whether work on about `size` elements is sure to be over soon. It is not if it may need work that Ctrl-C stopped.
#[inline]
fn is_short(size: usize) -> bool {
    size < LONG && !forget_unused()
}

/// Runs `work`, which touches about `size` elements.
#[inline]
pub fn sized<T: Send>(
    py: Python<'_>,
    size: usize,
    work: impl FnOnce() -> sateen_engine::Result<T> + Send,
) -> Result<T> {
    if is_short(size) && !DEFERRED_LONG.get() { Ok(work()?) } else { detached(py, work) }
}

/// Calls `work`, which runs all that this thread has deferred.
#[inline]
pub fn deferred(py: Python<'_>, work: impl FnOnce() -> sateen_engine::Result<()> + Send) -> Result<()> {
    let result = sized(py, 0, work);
    DEFERRED_LONG.set(false);
    result
}

/// Runs all that this thread has deferred.
pub fn flush(py: Python<'_>) -> Result<()> {
    if Fusing::is_active() { deferred(py, sateen_engine::flush) } else { Ok(()) }
}

/// Notes that an operation on about `size` elements may have been deferred.
#[inline]
fn note_deferred(size: usize) {
    if size >= LONG {
        DEFERRED_LONG.set(true);
    }
}

/// Runs `work`, which reads `array` on the host and so waits for its device.
pub fn reading<T: Send>(
    py: Python<'_>,
    array: &Array,
    work: impl FnOnce() -> sateen_engine::Result<T> + Send,
) -> Result<T> {
    sized(py, if array.device().is_cpu() { array.size() } else { LONG }, work)
}

/// `op` of numbers alone, Python's, NumPy's or computed ones, if the engine has a short way for them.
#[inline(always)]
pub fn on_numbers(op: Op, operands: &[&Object<'_>]) -> Option<Scalar> {
    let mut numbers = [(Scalar::new(false), false); 3];
    for (number, operand) in numbers.iter_mut().zip(operands) {
        *number = operand::known(operand)?;
    }
    let has_asked = operands.iter().any(|operand| PyArray::of(operand).is_some());
    (has_asked || takes_numbers()).then(|| apply_to_numbers(op, &numbers[..operands.len()]))?
}

/// `op` of small or deferred arrays and numbers by the engine's shortest way, if they are a case that it takes.
#[inline]
pub fn directly(op: Op, operands: &[&Object<'_>], in_place: bool) -> Option<Result<Option<Array>>> {
    let (mut plain, mut size, mut computed) = ([Plain::Number(false.into()); 3], 1usize, None);
    let (mut shape, mut last): (&[usize], _) = (&[], None);
    for (number, (place, operand)) in plain.iter_mut().zip(operands).enumerate() {
        let mut typed = |value: Scalar| {
            computed = Some(computed.map_or(value.dtype(), |dtype| promote::promote(dtype, value.dtype())));
            value
        };
        *place = match PyArray::of(operand) {
            Some(array) if array.term.number().is_some() && !(in_place && number == 0) && takes_numbers() => {
                Plain::Number(typed(array.term.number()?))
            }
            Some(array) => {
                let array = last.insert(array.term().as_array()?);
                // The product of the sizes of unlike shapes bounds the size that they broadcast to.
                if !shape::same(array.shape(), shape) {
                    (size, shape) = (size.saturating_mul(array.size()), array.shape());
                }
                Plain::Array(array)
            }
            None => Plain::Number(operand::number(operand).or_else(|| numpy::scalar(operand).map(typed))?),
        };
    }
    // NumPy's number has a dtype, and a computed one a device too. Those must not matter if it is to go as Python's do.
    let last = last?;
    if computed.is_some_and(|dtype| !last.device().is_cpu() || !promote::can_cast(dtype, last.dtype())) {
        return None;
    }
    let is_quick = (is_short(size) || Fusing::is_active()) && !MERGING.get();
    let result = is_quick.then(|| apply_directly(op, &plain[..operands.len()], in_place))??;
    note_deferred(size);
    Some(result.map_err(Into::into))
}

/// Computes a term into a new array. `size` is the number of elements that it reads, if that exceeds its own.
#[inline]
pub fn eval(py: Python<'_>, term: &Term, size: usize) -> Result<PyArray> {
    if MERGING.get() {
        return Ok(PyArray::lazy(term.clone()));
    }
    let size = size.max(term.size());
    if let Some(computed) = (size < LONG).then(|| term.eval_small()).flatten() {
        return Ok(computed?.into());
    }
    if let Some(mut arrays) = Fusing::is_active().then(|| try_defer(&[Assignment::fresh(term)])).flatten() {
        note_deferred(size);
        return Ok(PyArray::computed(arrays.remove(0)));
    }
    // A long join of many small pieces is still quickest with no plan.
    let unplanned = || (size >= LONG).then(|| term.eval_small()).flatten();
    Ok(sized(py, size, || unplanned().unwrap_or_else(|| term.eval().map(Computed::Array)))?.into())
}

/// Defers what `build` makes of one array by the engine's shortest way, if this thread is fusing and nothing is in the way.
#[inline(always)]
pub fn defer_from(operand: &Term, build: impl FnOnce(&Term) -> sateen_engine::Result<Term>) -> Option<PyArray> {
    let array = (!MERGING.get()).then(|| sateen_engine::try_defer_from(operand.as_array()?, build))??;
    note_deferred(operand.size());
    Some(PyArray::computed(array))
}

/// Computes several terms together. `size` is as for [`eval`].
pub fn together(py: Python<'_>, terms: &[Term], size: usize) -> Result<Vec<PyArray>> {
    let assignments: Vec<Assignment> = terms.iter().map(Assignment::fresh).collect();
    let arrays = match try_defer(&assignments).inspect(|_| note_deferred(size)) {
        Some(arrays) => arrays,
        None => sized(py, size, || sateen_engine::evaluate(&assignments))?,
    };
    Ok(arrays.into_iter().map(PyArray::computed).collect())
}

/// Writes a term to an array, cast and broadcast to fit. `size` is as for [`eval`].
#[inline]
pub fn assign(py: Python<'_>, array: &Array, term: &Term, size: usize) -> Result<()> {
    let (assignment, size) = ([Assignment::to(array.clone(), term.clone())?], size.max(array.size()));
    if let Some(written) = (size < LONG).then(|| assignment[0].run_small()).flatten() {
        return Ok(written?);
    }
    match try_defer(&assignment) {
        Some(_) => note_deferred(size),
        None => drop(sized(py, size, || sateen_engine::evaluate(&assignment))?),
    }
    Ok(())
}

/// Writes a result to an array that the caller gave for it, with no cast to a lower kind.
#[inline]
pub fn write(py: Python<'_>, name: &str, array: &Array, term: &Term, size: usize) -> Result<()> {
    promote::check_write(name, term.dtype(), term.is_weak(), array.dtype())?;
    let (shape, room) = (term.shape(), array.shape());
    require!(shape.len() <= room.len(), Shape, "{name}: cannot write a result of shape {shape:?} to shape {room:?}");
    assign(py, array, term, size)
}

/// Where a function's result goes: the arguments `out` and `accumulate`.
#[derive(Clone, Copy, Default)]
pub struct Out<'a, 'py> {
    pub array: Option<&'a Bound<'py, PyArray>>,
    pub accumulate: bool,
}

impl<'py> Out<'_, 'py> {
    /// Computes a term, and gives the array that holds it.
    #[inline]
    pub fn deliver(self, py: Python<'py>, name: &str, term: &Term, size: usize) -> Result<Bound<'py, PyArray>> {
        let Some(out) = self.array else {
            require!(!self.accumulate, Value, "{name}: accumulate=True needs an array in out= to add to");
            return eval(py, term, size)?.into_object(py);
        };
        let value = if self.accumulate { &out.get().term().binary(Op::Add, term)? } else { term };
        write(py, name, out.get().array()?, value, size)?;
        Ok(out.clone())
    }

    /// As [`Out::deliver`], for a result that must not be broadcast to fit.
    pub fn deliver_exact(self, py: Python<'py>, name: &str, term: &Term, size: usize) -> Result<Bound<'py, PyArray>> {
        let shape = term.shape();
        let room = self.array.map_or(shape, |out| out.get().term().shape());
        require!(shape == room, Shape, "{name}: the result has shape {shape:?}, but out has shape {room:?}");
        self.deliver(py, name, term, size)
    }
}

/// Whether this thread is within [`merging`].
#[inline]
pub fn is_merging() -> bool {
    MERGING.get()
}

/// Runs `build`, in which this thread's operations give lazy terms.
pub fn merging<T>(build: impl FnOnce() -> T) -> T {
    let earlier = MERGING.replace(true);
    let result = build();
    MERGING.set(earlier);
    result
}
