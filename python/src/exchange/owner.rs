//! Holds the Python objects that keep foreign memory alive, and lets go of each when that is safe.
//!
//! The last view of such memory may go on any thread, with or without the GIL, under a lock of the engine or of another
//! library, or after the interpreter has ended. Waiting for the GIL there could deadlock. So could releasing the object,
//! which may run any Python code and hand the GIL over. So a dropped [`Owner`] only joins a list, which is emptied by the
//! first of these:
//!
//! - the end of [`releasing`], which surrounds the usual ways to drop a last view: `del x`, and our DLPack deleter;
//! - the main thread, between two bytecodes;
//! - a short-lived thread, which holds no lock and so can wait for the GIL.
//!
//! Nothing here trusts PyO3's note of whether the GIL is held, since PyTorch gives it up within our calls.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use pyo3::exceptions::PyException;
use pyo3::ffi;
use pyo3::prelude::*;

use crate::{Object, export};

/// How long the thread that dropped an owner is given to release it, before another asks for the GIL.
const GRACE: Duration = Duration::from_millis(5);
/// The longest wait for that other thread. It runs out only if the GIL's holder is waiting for the waiter.
const PATIENCE: Duration = Duration::from_secs(1);

/// A strong reference, which is leaked unless it is released.
struct Reference(NonNull<ffi::PyObject>);

// SAFETY: the object is touched only with the GIL.
unsafe impl Send for Reference {}

/// A Python object that keeps some memory alive. Dropping it never waits for the GIL, and runs no Python code.
pub struct Owner {
    object: NonNull<ffi::PyObject>,
    /// See [`Owner::of`].
    source: Option<NonNull<ffi::PyObject>>,
}

// SAFETY: the objects are touched only with the GIL.
unsafe impl Send for Owner {}
// SAFETY: a shared reference gives no access.
unsafe impl Sync for Owner {}

impl Owner {
    /// An object whose release may do anything.
    pub fn new(object: Object<'_>) -> Box<Owner> {
        Box::new(Owner { object: NonNull::new(object.into_ptr()).expect("an object has an address"), source: None })
    }

    /// An object whose release runs no Python code while `source` has other references, and so need not be put off.
    /// That is the case of an operand, which the caller still holds.
    ///
    /// # Safety
    /// `object` is `source`, or keeps it alive.
    pub unsafe fn of(object: Object<'_>, source: &Object<'_>) -> Box<Owner> {
        let mut owner = Owner::new(object);
        owner.source = NonNull::new(source.as_ptr());
        owner
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        // SAFETY: the GIL is held, `object` keeps `source` alive, and the reference is ours.
        let released = if_gil_is_held(|| unsafe {
            let inert = self.source.is_some_and(|source| ffi::Py_REFCNT(source.as_ptr()) > 1);
            inert.then(|| ffi::Py_DECREF(self.object.as_ptr())).is_some()
        });
        if released == Some(true) {
            return;
        }
        let mut state = Shared::get().lock();
        state.dropped.push(Reference(self.object));
        ANY_DROPPED.store(true, Ordering::Relaxed);
        if RELEASING.get() || state.pauses > 0 {
            return;
        }
        let has_gil = released.is_some();
        if has_gil && !state.main_thread_asked {
            // SAFETY: the GIL is held, so the interpreter is there.
            state.main_thread_asked = unsafe { ffi::Py_AddPendingCall(Some(release_on_main_thread), null_mut()) } == 0;
        }
        state.start_helper(!has_gil);
    }
}

/// `PyGILState_Check`. Every CPython has it, but not in the stable ABI, so it is found at run time.
static GIL_CHECK: OnceLock<unsafe extern "C" fn() -> c_int> = OnceLock::new();

/// A Python in which `ctypes` cannot find it leaves every release to the helper.
fn find_gil_check<'py>(py: Python<'py>) -> PyResult<()> {
    let find = |ctypes: Bound<'py, PyModule>| Ok((ctypes.getattr("pythonapi")?.get_item("PyGILState_Check")?, ctypes));
    let (function, ctypes) = match py.import("ctypes").and_then(find) {
        Err(error) if error.is_instance_of::<PyException>(py) => return Ok(()),
        found => found?,
    };
    let address = ctypes.call_method1("cast", (function, ctypes.getattr("c_void_p")?))?.getattr("value")?;
    let address = address.extract::<usize>()? as *const c_void;
    // SAFETY: that is the function's type.
    GIL_CHECK.get_or_init(|| unsafe { std::mem::transmute(address) });
    Ok(())
}

/// Whether this thread holds the GIL. `None` if it is not one of a running Python's, or the check was not found.
fn holds_gil() -> Option<bool> {
    let check = GIL_CHECK.get()?;
    // SAFETY: both may be called at any time.
    unsafe { (!ffi::PyGILState_GetThisThreadState().is_null()).then(|| check() != 0) }
}

/// Runs `work` if this thread holds the GIL.
fn if_gil_is_held<R>(work: impl FnOnce() -> R) -> Option<R> {
    // SAFETY: Python is running. Once a subinterpreter has been made the check may always say yes, and only then can
    // `PyGILState_Ensure` have to wait.
    holds_gil()?.then(|| unsafe {
        let state = ffi::PyGILState_Ensure();
        let result = work();
        ffi::PyGILState_Release(state);
        result
    })
}

/// Whether `State::dropped` may hold anything, which can be asked without its lock.
static ANY_DROPPED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Set while this thread is bound to empty the list before it goes on.
    static RELEASING: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
struct State {
    dropped: Vec<Reference>,
    main_thread_asked: bool,
    helper_runs: bool,
    /// Whether the helper is to skip `GRACE`.
    urgent: bool,
    /// No helper is started while this is above 0: see [`_pause_releasing`].
    pauses: usize,
}

#[derive(Default)]
struct Shared {
    process: u32,
    state: Mutex<State>,
    changed: Condvar,
}

impl Shared {
    /// The child of a `fork` starts afresh: it has no helper, and a thread that it lacks may hold the lock.
    fn get() -> &'static Shared {
        static SHARED: AtomicPtr<Shared> = AtomicPtr::new(null_mut());
        loop {
            let (known, process) = (SHARED.load(Ordering::Acquire), std::process::id());
            // SAFETY: it is null or leaked.
            if let Some(shared) = unsafe { known.as_ref() }.filter(|shared| shared.process == process) {
                return shared;
            }
            let fresh = Box::leak(Box::new(Shared { process, ..Shared::default() }));
            _ = SHARED.compare_exchange(known, fresh, Ordering::AcqRel, Ordering::Acquire);
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_for_helper(&self) {
        drop(self.changed.wait_timeout_while(self.lock(), PATIENCE, |state| state.helper_runs));
    }
}

impl State {
    fn start_helper(&mut self, urgent: bool) {
        if !self.helper_runs && self.pauses == 0 {
            self.helper_runs = std::thread::Builder::new().name("sateen-release".into()).spawn(help).is_ok();
        }
        if urgent {
            self.urgent = true;
            Shared::get().changed.notify_all();
        }
    }
}

fn help() {
    let shared = Shared::get();
    drop(shared.changed.wait_timeout_while(shared.lock(), GRACE, |state| !state.urgent));
    let mut state = shared.lock();
    while !state.dropped.is_empty() && state.pauses == 0 {
        drop(state);
        // SAFETY: the GIL is held.
        let attached = Python::try_attach(|_| unsafe { release_all() }).is_some();
        state = shared.lock();
        if !attached {
            break;
        }
    }
    (state.helper_runs, state.urgent) = (false, false);
    shared.changed.notify_all();
}

extern "C" fn release_on_main_thread(_: *mut c_void) -> c_int {
    Shared::get().lock().main_thread_asked = false;
    // SAFETY: Python holds the GIL for a pending call.
    unsafe { release_all() };
    0
}

/// Empties the list. An object that holds a view of other foreign memory adds to it, so a chain of any length is
/// released by this loop, and not by recursion.
///
/// # Safety
/// This thread holds the GIL.
unsafe fn release_all() {
    let outer = RELEASING.replace(true);
    while ANY_DROPPED.swap(false, Ordering::Relaxed) {
        let dropped = std::mem::take(&mut Shared::get().lock().dropped);
        // SAFETY: the GIL is held, and each reference is ours.
        dropped.into_iter().for_each(|reference| unsafe { ffi::Py_DECREF(reference.0.as_ptr()) });
    }
    RELEASING.set(outer);
}

/// Runs `work`, and then releases the owners that it dropped. The caller is outside the engine, on any thread.
#[inline]
pub fn releasing<R>(work: impl FnOnce() -> R) -> R {
    struct Scope<'a>(&'a Cell<bool>);
    impl Drop for Scope<'_> {
        #[inline]
        fn drop(&mut self) {
            self.0.set(false);
            if ANY_DROPPED.load(Ordering::Relaxed) {
                release_now();
            }
        }
    }
    RELEASING.with(|releasing| {
        let _outermost = (!releasing.replace(true)).then(|| Scope(releasing));
        work()
    })
}

#[cold]
fn release_now() {
    // SAFETY: the GIL is held.
    if if_gil_is_held(|| unsafe { release_all() }).is_none() {
        Shared::get().lock().start_helper(true);
        // PyTorch gives up the GIL to free a tensor, and the statement after `del` may expect the memory back.
        if holds_gil() == Some(false) {
            Shared::get().wait_for_helper();
        }
    }
}

/// Lets the helper finish, and starts no other. A thread that asks for the GIL is killed while the interpreter exits, and
/// during a `fork` may leave the child a held lock.
#[pyfunction]
fn _pause_releasing(py: Python<'_>) {
    let mut state = Shared::get().lock();
    state.pauses += 1;
    state.start_helper(true);
    drop(state);
    py.detach(|| Shared::get().wait_for_helper());
    // SAFETY: the GIL is held.
    unsafe { release_all() };
}

#[pyfunction]
fn _resume_releasing(_py: Python<'_>) {
    let mut state = Shared::get().lock();
    state.pauses = state.pauses.saturating_sub(1);
    drop(state);
    // SAFETY: the GIL is held.
    unsafe { release_all() };
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    export!(module: _pause_releasing, _resume_releasing);
    find_gil_check(module.py())
}
