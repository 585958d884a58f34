//! Stops long work when its caller asks, as Python does at Ctrl-C.
//!
//! A caller runs its work inside [`watch`], and hands over a flag that any thread or signal handler may set. Each
//! thread of a launch reads that flag between tiles, and the launch then fails with [`io::ErrorKind::Interrupted`].
//! A stopped launch leaves its results unfinished, so launches that write to existing arrays run under [`overwrite`].

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use sateen_plan::{Error, ErrorKind, Result};

/// Gives the flag that asks for a stop, or `None` if the work must run to its end.
pub type Listen = fn() -> Option<&'static AtomicBool>;

/// Work of fewer cycles than this, about 0.1 ms, never calls its [`Listen`].
const LISTEN_AFTER: usize = 1 << 18;
/// What a launch costs besides its arithmetic, in cycles.
const LAUNCH_CYCLES: usize = 256;
/// Work is never stopped this early, so that a short series of launches, such as a training step, runs whole.
const GRACE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
enum Watch {
    /// The work has taken about this many cycles, fewer than [`LISTEN_AFTER`].
    Short(Listen, usize),
    Long(Stop),
}

/// Whether this thread's launches write to existing arrays.
#[derive(Clone, Copy, PartialEq)]
enum Writes {
    OnlyNewArrays,
    /// The next launch is the first to do so.
    Next,
    /// One has done so, and the rest must follow.
    Begun,
}

struct State {
    watch: Cell<Watch>,
    writes: Cell<Writes>,
}

thread_local! {
    static STATE: State =
        const { State { watch: Cell::new(Watch::Long(Stop::NEVER)), writes: Cell::new(Writes::OnlyNewArrays) } };
}

/// Runs `work`, whose launches on the CPU fail once the flag from `listen` is set. `listen` may be costly: it is called
/// at most once, on this thread, and only if the work turns out to be long.
#[inline]
pub fn watch<T>(listen: Listen, work: impl FnOnce() -> T) -> T {
    struct Restore(Watch);
    impl Drop for Restore {
        fn drop(&mut self) {
            STATE.with(|state| state.watch.set(self.0));
        }
    }
    let _restore = Restore(STATE.with(|state| state.watch.replace(Watch::Short(listen, 0))));
    work()
}

/// Fails if this thread's work is to stop. A loop on the host calls this before each step of about `cycles`.
pub fn check(cycles: usize) -> Result<()> {
    STATE.with(|state| state.stop(cycles)).check()
}

/// Makes this thread's launches all or nothing, until the guard is dropped. The first may still be stopped, and then
/// leaves its destinations as they were. The others run to their end.
#[inline]
pub fn overwrite() -> Overwrite {
    Overwrite(STATE.with(|state| state.writes.replace(Writes::Next)))
}

/// The guard that [`overwrite`] gives.
#[must_use]
pub struct Overwrite(Writes);

impl Drop for Overwrite {
    #[inline]
    fn drop(&mut self) {
        STATE.with(|state| state.writes.set(self.0));
    }
}

/// What may stop a launch of about `cycles`, and whether it then has to put back what it overwrote.
#[inline]
pub(crate) fn begin_launch(cycles: usize) -> (Stop, bool) {
    STATE.with(|state| match state.writes.get() {
        Writes::Begun => (Stop::NEVER, false),
        Writes::OnlyNewArrays => (state.stop(cycles), false),
        Writes::Next => {
            state.writes.set(Writes::Begun);
            (state.stop(cycles), true)
        }
    })
}

impl State {
    #[inline]
    fn stop(&self, cycles: usize) -> Stop {
        match self.watch.get() {
            Watch::Long(stop) => stop,
            Watch::Short(listen, before) => {
                let cycles = cycles.saturating_add(before + LAUNCH_CYCLES);
                if cycles < LISTEN_AFTER {
                    self.watch.set(Watch::Short(listen, cycles));
                    return Stop::NEVER;
                }
                let stop = Stop(listen().map(|flag| (flag, Instant::now() + GRACE)));
                self.watch.set(Watch::Long(stop));
                stop
            }
        }
    }
}

/// What the threads of a launch poll: the caller's flag, and the time from which that counts.
#[derive(Clone, Copy)]
pub(crate) struct Stop(Option<(&'static AtomicBool, Instant)>);

impl Stop {
    pub const NEVER: Stop = Stop(None);

    pub fn is_possible(self) -> bool {
        self.0.is_some()
    }

    /// Whether to stop. Once true, it stays so.
    #[inline(always)]
    pub fn is_due(&self) -> bool {
        self.0.is_some_and(|(flag, from)| flag.load(Ordering::Acquire) && Instant::now() >= from)
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        match self.is_due() {
            true => Err(Error::new(ErrorKind::Io(io::ErrorKind::Interrupted), "evaluate: the work was interrupted")),
            false => Ok(()),
        }
    }
}
