//! Each thread's deferred work, and how any thread makes it run.
//!
//! No thread holds two threads' locks at once, or waits for anything but buffers and devices while it holds one.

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

thread_local! {
    static OWN: Arc<Mutex<Pending>> = {
        let (own, mut all) = (Arc::default(), ALL.lock());
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&own));
        own
    };
}

/// Calls `act` on this thread's work.
#[inline]
pub(super) fn with_own<R>(act: impl FnOnce(&mut Pending) -> R) -> R {
    OWN.with(|own| act(&mut own.lock()))
}

/// Runs this thread's work. It also fails if that did on another thread.
#[inline]
pub(super) fn run_own() -> Result<()> {
    let mut foreign = Vec::new();
    with_own(|own| {
        let result = if own.is_empty() { Ok(()) } else { own.run(&mut foreign) };
        own.failure.take().map_or(result, Err)
    })
}

/// Runs the work that must come before these accesses: other threads', and with `own_too` this one's.
#[cold]
pub(super) fn run_before(accesses: &[(&Arc<Buffer>, Access)], own_too: bool) -> Result<()> {
    let all: Vec<_> = ALL.lock().iter().filter_map(Weak::upgrade).collect();
    let (own, mut foreign) = (OWN.try_with(Arc::as_ptr).ok(), Vec::new());
    for work in &all {
        let is_own = own == Some(Arc::as_ptr(work));
        let Some(mut work) = (own_too || !is_own).then(|| work.lock()) else { continue };
        if accesses.iter().any(|&(buffer, access)| work.bars(buffer, access)) {
            if is_own { work.run(&mut foreign) } else { work.run_for_owner(&mut foreign) }?;
        }
    }
    Ok(())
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
