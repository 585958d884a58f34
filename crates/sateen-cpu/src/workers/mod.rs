//! Shares numbered jobs among threads, each with scratch memory and the default floating-point mode.

pub mod mode;
mod placement;

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use rayon::{ThreadPool, ThreadPoolBuilder};
use sateen_plan::backend::Address;
use sateen_plan::{Result, error};

/// The rough number of cycles that is worth waking one more thread for.
const CYCLES_PER_THREAD: usize = 25_000;

/// How many of `threads` a task of about `cycles` should use.
pub fn threads_for(cycles: usize, threads: usize) -> usize {
    (cycles / CYCLES_PER_THREAD).clamp(1, threads)
}

/// What each thread does, given its scratch memory and its source of jobs.
type Work<'a> = dyn Fn(Address, Jobs<'_>) + Sync + 'a;

/// The threads of one device. They start on first use, and again in a forked child, which inherits none of them.
pub struct Workers {
    threads: usize,
    pool: Mutex<Option<Helpers>>,
}

struct Helpers {
    process: u32,
    pool: Option<ThreadPool>,
}

impl Drop for Helpers {
    fn drop(&mut self) {
        if self.process != std::process::id() {
            // Its locks may be held by threads that this process does not have.
            std::mem::forget(self.pool.take());
        }
    }
}

impl Workers {
    pub fn new(threads: usize) -> Workers {
        Workers { threads, pool: Mutex::new(None) }
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Runs `work` on up to `threads` threads, the caller's among them, until each of `jobs` has been taken once and
    /// done. Each gets `scratch` bytes, aligned and with unspecified contents. On an error, no job has been taken.
    #[inline]
    pub fn run(
        &self,
        threads: usize,
        jobs: usize,
        scratch: usize,
        work: impl Fn(Address, Jobs<'_>) + Sync,
    ) -> Result<()> {
        let alone = threads.min(jobs) == 1;
        let done = enter(scratch, |address| match alone {
            true => work(address, Jobs { taken: 0..jobs, shares: &[], next: 0, left: 0 }),
            false => self.share(threads.min(jobs), jobs, (address, scratch), &work),
        });
        done.ok_or_else(|| error!(Memory, "launch: out of memory for {scratch} bytes of scratch on cpu"))
    }

    /// The caller never waits for a helper to wake: one that comes late finds the offer withdrawn.
    fn share(&self, threads: usize, jobs: usize, (address, scratch): (Address, usize), work: &Work<'_>) {
        let bound = |thread: usize| (jobs as u128 * thread as u128 / threads as u128) as usize;
        let share = |thread| Share { next: AtomicUsize::new(bound(thread)), end: bound(thread + 1) };
        let shares: Vec<Share> = (0..threads).map(share).collect();
        let jobs = |thread| Jobs { taken: 0..0, shares: &shares, next: thread, left: threads };
        let help = |thread| {
            enter(scratch, |address| work(address, jobs(thread)));
        };
        // SAFETY: helpers use the reference only under the read lock, and the offer takes it back under the write lock
        // when it is dropped, which is before `help` is.
        let help = unsafe { std::mem::transmute::<&(dyn Fn(usize) + Sync), Help>(&help) };
        let offer = Offer(Arc::new(RwLock::new(Some(help))));
        let core = placement::current();
        self.with_pool(|pool| {
            for thread in 1..threads {
                let offer = offer.0.clone();
                pool.spawn(move || {
                    core.into_iter().for_each(placement::avoid);
                    offer.try_read().iter().flat_map(|help| **help).for_each(|help| help(thread));
                });
            }
        });
        work(address, jobs(0));
    }

    /// Does nothing if the system refuses threads, or if the lock is held, as it may be for ever after a fork.
    fn with_pool(&self, spawn: impl FnOnce(&ThreadPool)) {
        let Ok(mut helpers) = self.pool.try_lock() else { return };
        let process = std::process::id();
        helpers.take_if(|helpers| helpers.process != process);
        let start = || {
            let builder = ThreadPoolBuilder::new().num_threads(self.threads - 1);
            Helpers { process, pool: builder.thread_name(|number| format!("sateen-{number}")).build().ok() }
        };
        helpers.get_or_insert_with(start).pool.as_ref().map(spawn);
    }
}

type Help = &'static (dyn Fn(usize) + Sync);

/// Work that helpers may join until this is dropped, which waits for those that did.
struct Offer(Arc<RwLock<Option<Help>>>);

impl Drop for Offer {
    fn drop(&mut self) {
        // A helper has at most one job left, which is often shorter than a sleep.
        let spin = |_| self.0.try_write().map_err(|_| std::hint::spin_loop()).ok();
        *(0..2000).find_map(spin).unwrap_or_else(|| self.0.write().unwrap_or_else(PoisonError::into_inner)) = None;
    }
}

/// The jobs that one thread starts on, on a cache line of their own.
#[repr(align(128))]
struct Share {
    next: AtomicUsize,
    end: usize,
}

/// One thread's source of jobs: its own share in order, so that its cache stays warm from one task to the next, and
/// then what is left of the others'.
pub struct Jobs<'a> {
    taken: Range<usize>,
    shares: &'a [Share],
    next: usize,
    left: usize,
}

impl Iterator for Jobs<'_> {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        while self.left > 0 {
            let share = &self.shares[self.next];
            let job = share.next.fetch_add(1, Ordering::Relaxed);
            if job < share.end {
                return Some(job);
            }
            (self.next, self.left) = ((self.next + 1) % self.shares.len(), self.left - 1);
        }
        self.taken.next()
    }
}

/// A cache line of initialised bytes.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Line([u8; 64]);

/// At least `bytes` of aligned zeros, unless memory has run out.
pub fn lines(bytes: usize) -> Option<Vec<Line>> {
    let (mut lines, count) = (Vec::new(), bytes.div_ceil(size_of::<Line>()));
    lines.try_reserve_exact(count).ok()?;
    lines.resize(count, Line([0; 64]));
    Some(lines)
}

/// Runs `work` in the default mode on this thread's scratch memory; `None` if that cannot be had.
#[inline]
fn enter(bytes: usize, work: impl FnOnce(Address)) -> Option<()> {
    thread_local!(static SCRATCH: Cell<Vec<Line>> = const { Cell::new(Vec::new()) });
    let mut scratch = SCRATCH.try_with(Cell::take).unwrap_or_default();
    if size_of_val(&*scratch) < bytes {
        scratch = lines(bytes)?;
    }
    let mode = mode::DefaultMode::enter();
    work(scratch.as_mut_ptr() as Address);
    drop(mode);
    // This fails only while the thread ends, and then the memory is freed instead.
    let _ = SCRATCH.try_with(|kept| kept.set(scratch));
    Some(())
}
