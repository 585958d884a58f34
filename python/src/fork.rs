//! Keeps `os.fork` from leaving its child a lock that another thread held.
//!
//! The thread that forks has the GIL, so only threads that run our code without the GIL can hold a lock: those in a long
//! call, and those in a DLPack deleter. Each holds a [`Running`], and a fork waits until none does.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

/// How many [`Running`]s there are, or `FORKING`.
static RUNNING: AtomicUsize = AtomicUsize::new(0);
const FORKING: usize = usize::MAX;

/// Puts off any fork until it is dropped. Its holder must not wait for the GIL.
pub struct Running(());

impl Running {
    pub fn start() -> Running {
        change_once_possible(|count| (count != FORKING).then(|| count + 1));
        Running(())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        RUNNING.fetch_sub(1, SeqCst);
    }
}

/// This polls, since a lock's queue of waiters would name threads that the child lacks.
fn change_once_possible(change: impl Fn(usize) -> Option<usize>) {
    while RUNNING.fetch_update(SeqCst, SeqCst, &change).is_err() {
        std::thread::sleep(Duration::from_micros(100));
    }
}

/// Python's hooks only tell which forks are its own, since a later hook may give up the GIL. The waiting is done in the C
/// library's, right at the fork. Other forks start a program at once, and may come from within a call, so they never wait.
#[cfg(unix)]
pub mod hooks {
    use std::cell::Cell;

    use pyo3::prelude::*;
    use pyo3::types::IntoPyDict;

    use super::{FORKING, RUNNING, SeqCst, change_once_possible};

    thread_local! {
        /// Set while this thread is in `os.fork`.
        static ANNOUNCED: Cell<bool> = const { Cell::new(false) };
    }

    #[pyfunction]
    fn announce() {
        ANNOUNCED.set(true);
    }

    extern "C" fn close() {
        if ANNOUNCED.get() {
            change_once_possible(|count| (count == 0).then_some(FORKING));
        }
    }

    extern "C" fn open() {
        if ANNOUNCED.replace(false) {
            RUNNING.store(0, SeqCst);
        }
    }

    pub fn register(py: Python<'_>) -> PyResult<()> {
        // SAFETY: the handlers only use atomics and sleep, which is allowed around a fork.
        unsafe { libc::pthread_atfork(Some(close), Some(open), Some(open)) };
        let hooks = [("before", wrap_pyfunction!(announce, py)?)].into_py_dict(py)?;
        py.import("os")?.call_method("register_at_fork", (), Some(&hooks)).map(drop)
    }
}
