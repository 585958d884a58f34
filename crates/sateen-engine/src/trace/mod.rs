//! Traces a function that is written one operation at a time, so that it runs as few kernels with the same meaning.
//!
//! While a [`Trace`] is active, evaluation on its thread is deferred. A new array is a *variable*: it has a layout but
//! no memory, and stands for a term. A write to memory is *pending*, and a later read of the same elements takes its
//! term. All of those terms read memory as it was at the start of the present *stage*. A read or write that overlaps a
//! pending write in any other way ends the stage, whose writes then run together in one evaluation.

mod deferred;
mod fused;
mod numbers;
mod signature;

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use sateen_math::{DType, Scalar};
use sateen_plan::{Layout, Result, ensure, error};

use deferred::Deferred;
pub use fused::Fused;
pub(crate) use numbers::Traced;
use numbers::{HostStep, Tape};

use crate::evaluate::Arrays;
use crate::term::Number;
use crate::{Array, Assignment, Device, Term, record};

/// What the memory of a traced array will be at each call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Argument(usize),
    Variable(usize),
}

/// Work on the host that makes one array from others.
type HostCall = Box<dyn Fn(&[Array]) -> Result<Array> + Send + Sync>;

struct State {
    deferred: Deferred,
    tape: Tape,
    /// The stand-ins of the arrays that it was given, and the dtypes of the numbers.
    arguments: Vec<Array>,
    numbers: Vec<DType>,
    /// Something that was done which calls could not repeat.
    spoiled: Option<&'static str>,
}

thread_local! {
    static ACTIVE: Cell<bool> = const { Cell::new(false) };
    static STATE: RefCell<Option<State>> = const { RefCell::new(None) };
}

fn state<R>(act: impl FnOnce(&mut State) -> Result<R>) -> Result<R> {
    STATE.with_borrow_mut(|state| act(state.as_mut().ok_or_else(escaped)?))
}

pub(crate) fn escaped() -> crate::Error {
    error!(Value, "fuse: a traced value was used outside the call that made it; return it from the function instead")
}

/// A trace in progress on this thread. Dropping it abandons the trace, and nothing has happened.
pub struct Trace(PhantomData<*const ()>);

impl Trace {
    /// Whether this thread is tracing.
    #[inline]
    pub fn is_active() -> bool {
        ACTIVE.get()
    }

    /// Starts a trace, and gives the traced arrays to call the function with.
    pub fn start(arrays: &[&Array]) -> Result<(Trace, Vec<Array>)> {
        static TRACES: AtomicU64 = AtomicU64::new(0);
        ensure!(!Trace::is_active(), Value, "fuse: this thread is already tracing a function");
        let id = TRACES.fetch_add(1, Relaxed);
        let stand_in = |(number, array): (usize, &&Array)| {
            if array.is_traced() { Err(escaped()) } else { Ok(array.stand_in(id, Role::Argument(number))) }
        };
        let stand_ins = arrays.iter().enumerate().map(stand_in).collect::<Result<Vec<_>>>()?;
        let (deferred, tape, arguments) = (Deferred::new(id), Tape::new(id), stand_ins.clone());
        STATE.set(Some(State { deferred, tape, arguments, numbers: Vec::new(), spoiled: None }));
        ACTIVE.set(true);
        Ok((Trace(PhantomData), stand_ins))
    }

    /// Appends a weak number to those that each call of this thread's trace takes, and gives its stand-in.
    pub fn number(value: Scalar) -> Result<Term> {
        state(|state| {
            state.numbers.push(value.dtype());
            Ok(state.tape.push(HostStep::Argument(state.numbers.len() - 1), value, true))
        })
    }

    /// Ends the trace with the function's results, and compiles it. Nothing runs until it is called.
    pub fn finish(self, results: &[&Array]) -> Result<Fused> {
        let state = STATE.take().ok_or_else(escaped)?;
        drop(self);
        state
            .spoiled
            .map_or(Ok(()), |what| Err(error!(Value, "fuse: {what} cannot be traced; do it outside the function")))?;
        Fused::new(state, results)
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        ACTIVE.set(false);
        STATE.take();
    }
}

/// Fails while this thread traces, as the elements are not known yet.
#[inline]
pub(crate) fn refuse_read() -> Result<()> {
    ensure!(
        !Trace::is_active(),
        Value,
        "fuse: an array's values are not known while the function is traced, so it cannot branch on them or give a shape \
         that depends on them; select with `where`, or return the array and use it outside"
    );
    Ok(())
}

pub(crate) fn spoil(what: &'static str) {
    STATE.with_borrow_mut(|state| state.iter_mut().for_each(|state| state.spoiled = Some(what)));
}

pub(crate) fn defer(assignments: &[Assignment]) -> Result<Arrays> {
    state(|state| state.deferred.assign(assignments))
}

/// Casts a traced number, whose cast for the present call is `value`.
pub(crate) fn cast(number: &Number, value: Scalar) -> Result<Term> {
    state(|state| state.tape.cast(number, value))
}

/// The number of a draw that a generator has just counted as `number`, such that each call advances it.
pub(crate) fn draw_number(counter: &Arc<AtomicU64>, number: u64, device: &Device) -> Result<Term> {
    if !record::is_active() {
        return state(|state| Ok(state.tape.draw(counter, number)));
    }
    // A recording must be told of each draw, and reads its number from memory.
    counter.fetch_sub(1, Relaxed);
    let counter = counter.clone();
    let next = move |_: &[Array]| record::draw_number(&counter, counter.fetch_add(1, Relaxed))?.eval();
    Ok(Array::from_host_call(&[], &[], DType::U64, device, next)?.term())
}

impl Array {
    /// `call(operands)`, which may read them on the host and must give a new dense array like the one described. In a
    /// trace it runs at each call of the function.
    pub fn from_host_call(
        operands: &[&Array],
        shape: &[usize],
        dtype: DType,
        device: &Device,
        call: impl Fn(&[Array]) -> Result<Array> + Send + Sync + 'static,
    ) -> Result<Array> {
        let operands: Vec<Array> = operands.iter().copied().cloned().collect();
        if !Trace::is_active() {
            return call(&operands);
        }
        sateen_plan::shape::check("fuse", shape)?;
        let (layout, target) = (Layout::dense(shape), device.clone());
        let checked = move |operands: &[Array]| {
            let array = call(operands)?;
            let alike = array.layout == layout && array.dtype == dtype && array.device == target;
            ensure!(
                alike && array.writable && array.address.is_multiple_of(16),
                Value,
                "fuse: work on the host gave {array:?}"
            );
            Ok(array)
        };
        state(|state| state.deferred.host_call(operands, shape, dtype, device, Box::new(checked)))
    }
}
