//! Lets Ctrl-C stop work that runs without the GIL.
//!
//! Python's handlers need the GIL, which work must not wait for. So while long work runs, a handler of our own stands
//! in front of Python's: it passes SIGINT on, and sets the flag that the CPU's threads poll. Stopping loses the work, so
//! that is done only where `KeyboardInterrupt` is sure to follow. A program's own handler runs when the call returns.

use std::cell::Cell;
use std::io::ErrorKind::Interrupted;
use std::sync::atomic::AtomicBool;

use pyo3::prelude::*;
use pyo3::types::IntoPyDict;
use sateen_engine::{Error, ErrorKind};

use crate::cached::Cached;
use crate::error::Raised;

/// Its number on every system.
const SIGINT: i32 = 2;

thread_local! {
    /// Whether this is the thread on which Python runs its signal handlers, once that is known.
    static IS_MAIN: Cell<Option<bool>> = const { Cell::new(None) };
}

/// Whether Ctrl-C would raise `KeyboardInterrupt` in this thread.
#[inline]
pub fn is_stoppable(py: Python<'_>) -> PyResult<bool> {
    static GET_HANDLER: Cached<Py<PyAny>> = Cached::new();
    static DEFAULT_HANDLER: Cached<Py<PyAny>> = Cached::new();
    // `signal.getsignal` wraps this one in a search of an enum, which takes a microsecond.
    let handler = || GET_HANDLER.import(py, "_signal", "getsignal")?.call1((SIGINT,));
    Ok(is_main(py)? && handler()?.is(DEFAULT_HANDLER.import(py, "signal", "default_int_handler")?))
}

fn is_main(py: Python<'_>) -> PyResult<bool> {
    if IS_MAIN.get().is_none() {
        let threading = py.import("threading")?;
        let main = threading.call_method0("main_thread")?.getattr("ident")?;
        IS_MAIN.set(Some(main.eq(threading.call_method0("get_ident")?)?));
    }
    Ok(IS_MAIN.get() == Some(true))
}

/// Runs `work` on the main thread, with launches that fail after Ctrl-C.
#[cfg(unix)]
#[inline]
pub fn until_ctrl_c<T>(work: impl FnOnce() -> T) -> T {
    let _uninstall = handler::Uninstall;
    sateen_engine::interrupt::watch(handler::install, work)
}

/// Other systems deliver Ctrl-C when the call returns.
#[cfg(not(unix))]
pub fn until_ctrl_c<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// Runs `work` that Ctrl-C came before: it is stopped if it turns out to be long.
pub fn after_ctrl_c<T>(work: impl FnOnce() -> T) -> T {
    static PRESSED: AtomicBool = AtomicBool::new(true);
    sateen_engine::interrupt::watch(|| Some(&PRESSED), work)
}

/// The exception for an error of the work: `KeyboardInterrupt`, if Ctrl-C caused it.
#[cold]
pub fn exception(py: Python<'_>, error: Error) -> Raised {
    let signal = if error.kind() == ErrorKind::Io(Interrupted) { py.check_signals().err() } else { None };
    signal.map_or_else(|| error.into(), Raised::from)
}

/// The thread that forks is the child's main thread.
#[pyfunction]
fn after_fork() {
    IS_MAIN.set(Some(true));
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    if cfg!(unix) {
        let hooks = [("after_in_child", wrap_pyfunction!(after_fork, module)?)].into_py_dict(py)?;
        py.import("os")?.call_method("register_at_fork", (), Some(&hooks))?;
    }
    // The imports are done now, since a call may come while the interpreter shuts down.
    is_stoppable(py).map(drop)
}

#[cfg(unix)]
mod handler {
    use std::cell::Cell;
    use std::mem::{transmute, zeroed};
    use std::ptr::{null, null_mut};
    use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

    use libc::{SA_SIGINFO, SIG_DFL, SIG_IGN, SIGINT, c_int, c_void, sigaction, siginfo_t};

    type Plain = extern "C" fn(c_int);
    type WithInfo = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

    static PRESSED: AtomicBool = AtomicBool::new(false);
    /// The handler that ours stands in front of, which is Python's or leads to it: if it is [`Plain`], and if not.
    static NEXT: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];

    thread_local! {
        /// What SIGINT did before, while our handler is installed.
        static DISPLACED: Cell<Option<Box<sigaction>>> = const { Cell::new(None) };
    }

    extern "C" fn on_sigint(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
        // SAFETY: `install` stores a handler in the place for its type, and 0, which is `None`, in the other.
        let (plain, with_info) = unsafe {
            (
                transmute::<usize, Option<Plain>>(NEXT[0].load(SeqCst)),
                transmute::<usize, Option<WithInfo>>(NEXT[1].load(SeqCst)),
            )
        };
        plain.inspect(|next| next(signal));
        with_info.inspect(|next| next(signal, info, context));
        PRESSED.store(true, SeqCst);
    }

    fn ours() -> usize {
        on_sigint as WithInfo as usize
    }

    fn current() -> sigaction {
        // SAFETY: an action is plain data, and the call only writes it. If that fails, zeros mean the default action.
        unsafe {
            let mut action = zeroed();
            sigaction(SIGINT, null(), &mut action);
            action
        }
    }

    /// Puts our handler in front of the present one, if there is one, and gives the flag that it sets.
    pub fn install() -> Option<&'static AtomicBool> {
        let displaced = Some(current()).filter(|action| ![SIG_DFL, SIG_IGN, ours()].contains(&action.sa_sigaction))?;
        let with_info = displaced.sa_flags & SA_SIGINFO != 0;
        NEXT[usize::from(with_info)].store(displaced.sa_sigaction, SeqCst);
        NEXT[usize::from(!with_info)].store(0, SeqCst);
        PRESSED.store(false, SeqCst);
        DISPLACED.try_with(|kept| kept.set(Some(Box::new(displaced)))).ok()?;
        let mut action = displaced;
        (action.sa_sigaction, action.sa_flags) = (ours(), action.sa_flags | SA_SIGINFO);
        // SAFETY: the handler has the type that the flags name, and only uses atomics and calls the next handler.
        (unsafe { sigaction(SIGINT, &action, null_mut()) } == 0).then_some(&PRESSED)
    }

    /// Takes our handler away when it is dropped, unless another has replaced it meanwhile.
    pub struct Uninstall;

    impl Drop for Uninstall {
        #[inline]
        fn drop(&mut self) {
            if let Ok(Some(displaced)) = DISPLACED.try_with(Cell::take)
                && current().sa_sigaction == ours()
            {
                // SAFETY: it is the action that the system gave.
                unsafe { sigaction(SIGINT, &*displaced, null_mut()) };
            }
        }
    }
}
