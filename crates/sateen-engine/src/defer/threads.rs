//! Each thread's deferred work, and how any thread makes it run.
//!
//! No thread holds two threads' locks at once, or waits for anything but buffers and devices while it holds one.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use sateen_plan::Result;

use super::pending::Pending;
use crate::buffer::{Buffer, Memory};
use crate::evaluate::is_settled;
use crate::marks::Access;
use crate::node::Array;

/// The work of every thread that has ever deferred some, and still runs.
static ALL: Mutex<Vec<Weak<Mutex<Pending>>>> = Mutex::new(Vec::new());
/// Work that Ctrl-C stopped, which belongs to no thread any more, and whether there is any.
static POSTPONED: Mutex<Vec<Arc<Mutex<Pending>>>> = Mutex::new(Vec::new());
static ANY_POSTPONED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static OWN: RefCell<Arc<Mutex<Pending>>> = RefCell::new(listed());
}

/// Empty work that other threads can find.
fn listed() -> Arc<Mutex<Pending>> {
    let (work, mut all) = (Arc::default(), ALL.lock());
    all.retain(|other| other.strong_count() > 0);
    all.push(Arc::downgrade(&work));
    work
}

/// Calls `act` on this thread's work.
#[inline(always)]
pub(super) fn with_own<R>(act: impl FnOnce(&mut Pending) -> R) -> R {
    OWN.with_borrow(|own| act(&mut own.lock()))
}

/// Runs this thread's work, and leaves it none. It also fails if that work did on another thread.
#[inline]
pub(super) fn run_own() -> Result<()> {
    let (result, is_stopped) = with_own(|own| {
        let result = if own.is_empty() { Ok(()) } else { own.run() };
        let is_stopped = !own.is_empty();
        if is_stopped {
            own.postpone();
        }
        (own.failure.take().map_or(result, Err), is_stopped)
    });
    forget_unused();
    if is_stopped {
        POSTPONED.lock().push(OWN.replace(listed()));
        ANY_POSTPONED.store(true, Ordering::Relaxed);
    }
    result
}

/// Drops any work that Ctrl-C stopped, and whose results nothing refers to by now. Tells whether some is left, which
/// the use of any array may then run.
#[inline]
pub fn forget_unused() -> bool {
    #[cold]
    fn is_any_left() -> bool {
        let mut postponed = POSTPONED.lock();
        postponed.retain(|work| !work.try_lock().is_some_and(|mut work| work.clear_if_unused()));
        ANY_POSTPONED.store(!postponed.is_empty(), Ordering::Relaxed);
        !postponed.is_empty()
    }
    ANY_POSTPONED.load(Ordering::Relaxed) && is_any_left()
}

/// Runs the work that must come before these accesses: other threads', and with `own_too` this one's.
#[cold]
#[inline(never)]
pub(super) fn run_before(accesses: &[(&Arc<Buffer>, Access)], own_too: bool) -> Result<()> {
    if !cfg!(feature = "fusing") {
        return Ok(());
    }
    let all: Vec<_> = ALL.lock().iter().filter_map(Weak::upgrade).collect();
    let own = OWN.try_with(|own| Arc::as_ptr(&own.borrow())).ok();
    let bars = |work: &Pending| accesses.iter().any(|&(buffer, access)| work.bars(buffer, access));
    for work in all.iter().filter(|&work| own != Some(Arc::as_ptr(work))) {
        let mut work = work.lock();
        if bars(&work) {
            work.run_for_owner()?;
        }
    }
    if own_too && own.is_some() && with_own(|own| bars(own)) { run_own() } else { Ok(()) }
}

/// Runs any deferred work, of any thread, that must come before `access` to the buffer, which then has its values.
#[inline]
pub(crate) fn settle_buffer(buffer: &Arc<Buffer>, access: Access) -> Result<()> {
    let memory = [Memory { buffer, offset: 0 }];
    if !is_settled(&memory, &memory[..usize::from(access == Access::Write)]) {
        run_before(&[(buffer, access)], true)?;
    }
    buffer.require_values()
}

/// The same for an array's buffer.
#[inline]
pub(crate) fn settle(array: &Array, access: Access) -> Result<()> {
    settle_buffer(&array.buffer, access)
}
