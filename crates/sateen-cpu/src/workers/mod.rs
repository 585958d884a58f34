//! Shares numbered jobs among threads, each with scratch memory and the default floating-point mode.

pub mod mode;
mod placement;

use std::cell::Cell;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};
use std::time::{Duration, Instant};

use rayon_core::{ThreadPool, ThreadPoolBuilder};
use sateen_plan::{Result, error};

use crate::hardware::cache::{LINE, fence};
use crate::hardware::span::SpanMut;
use crate::interrupt::Stop;

/// How long a helper waits awake for more work.
const LINGER: Duration = Duration::from_micros(200);

/// What each thread does, given its scratch memory and its source of jobs.
type Body<'a> = dyn Fn(SpanMut<'_>, Jobs<'_>) + Sync + 'a;

/// The threads of one device. They start on first use, and again in a forked child, which inherits none of them.
pub struct Threads {
    count: usize,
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

/// The threads of a device, as one launch uses them.
pub struct Workers<'a> {
    pub threads: &'a Threads,
    /// A long job polls this, and returns early once it is due.
    pub stop: Stop,
}

impl Workers<'_> {
    /// Runs `work` on up to `threads` threads, the caller's among them, until each of `jobs` has been taken once and
    /// done. Each gets `scratch` bytes, aligned and with unspecified contents. It fails if there is no such memory, if
    /// the stop is due, or if `work` panics on any thread.
    #[inline]
    pub fn run(
        &self,
        threads: usize,
        jobs: usize,
        scratch: usize,
        work: impl Fn(SpanMut<'_>, Jobs<'_>) + Sync,
    ) -> Result<()> {
        self.with_scratch(scratch, |own| match threads.min(jobs) {
            1 => catch(|| work(own, Jobs { taken: 0..jobs, shares: &[], next: 0, left: 0, stop: &self.stop })),
            threads => self.share(threads, jobs, (own, scratch), &work),
        })
    }

    /// As [`Workers::run`], for work that stays on the caller's thread.
    #[inline]
    pub fn alone(&self, scratch: usize, work: impl FnOnce(SpanMut<'_>)) -> Result<()> {
        self.with_scratch(scratch, |own| catch(|| work(own)))
    }

    #[inline]
    fn with_scratch(&self, scratch: usize, work: impl FnOnce(SpanMut<'_>) -> Result<()>) -> Result<()> {
        enter(scratch, work)
            .ok_or_else(|| error!(Memory, "launch: out of memory for {scratch} bytes of scratch on cpu"))??;
        self.stop.check()
    }

    /// The caller never waits for a helper to wake: one that comes late finds the offer withdrawn.
    fn share(&self, threads: usize, jobs: usize, (own, bytes): (SpanMut<'_>, usize), work: &Body<'_>) -> Result<()> {
        let bound = |thread: usize| (jobs as u128 * thread as u128 / threads as u128) as usize;
        let share = |thread| Share { next: AtomicUsize::new(bound(thread)), end: bound(thread + 1) };
        let (shares, failure): (Vec<Share>, _) = ((0..threads).map(share).collect(), OnceLock::new());
        let take_part = |thread, scratch: SpanMut<'_>| {
            let jobs = Jobs { taken: 0..0, shares: &shares, next: thread, left: threads, stop: &self.stop };
            if let Err(error) = catch(|| work(scratch, jobs)) {
                failure.get_or_init(|| error);
            }
        };
        // A helper that gets no scratch memory takes no job, and leaves its share to the others.
        let help = |thread| _ = enter(bytes, |scratch| take_part(thread, scratch));
        // SAFETY: helpers use the reference only under the read lock, and the offer takes it back under the write lock
        // when it is dropped, which is before `help` is.
        let help = unsafe { std::mem::transmute::<&(dyn Fn(usize) + Sync), Help>(&help) };
        let offer = Offer(Arc::new(RwLock::new(Some(help))));
        let core = placement::current();
        self.threads.with_pool(|pool| {
            for thread in 1..threads {
                let offer = offer.0.clone();
                pool.spawn(move || {
                    core.into_iter().for_each(placement::avoid);
                    offer.try_read().iter().flat_map(|help| **help).for_each(|help| help(thread));
                    linger();
                });
            }
        });
        take_part(0, own);
        drop(offer);
        failure.get().cloned().map_or(Ok(()), Err)
    }
}

/// Keeps a helper awake after its work, though it gives way to any other thread. The next launch often comes soon, and
/// waking a thread can take 100 µs.
fn linger() {
    thread_local!(static SINCE: Cell<Option<Instant>> = const { Cell::new(None) });
    // Work that it takes on meanwhile only starts the time anew.
    if SINCE.replace(Some(Instant::now())).is_none() {
        while SINCE.get().is_some_and(|since| since.elapsed() < LINGER) {
            rayon_core::yield_now();
            std::thread::yield_now();
        }
        SINCE.set(None);
    }
}

/// Turns a panic into an error. In a helper thread it would otherwise abort the process.
#[inline]
fn catch(work: impl FnOnce()) -> Result<()> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let cause = text.or(payload.downcast_ref::<&str>().copied()).and_then(|text| text.lines().next());
        error!(Device, "launch: a thread on cpu panicked: {}", cause.unwrap_or("no message"))
    })
}

impl Threads {
    /// Up to `count` threads, with the caller's own. WebAssembly has no others.
    pub fn new(count: usize) -> Threads {
        Threads { count: if cfg!(target_family = "wasm") { 1 } else { count }, pool: Mutex::new(None) }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Does nothing if the system refuses threads, or if the lock is held, as it may be for ever after a fork.
    fn with_pool(&self, spawn: impl FnOnce(&ThreadPool)) {
        let Ok(mut helpers) = self.pool.try_lock() else { return };
        let process = std::process::id();
        helpers.take_if(|helpers| helpers.process != process);
        let start = || {
            let builder = ThreadPoolBuilder::new().num_threads(self.count - 1);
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
    stop: &'a Stop,
}

impl Jobs<'_> {
    /// The numbers of `all` the items, where each job is `each` of them in a row.
    #[inline]
    pub fn items(self, each: usize, all: usize) -> impl Iterator<Item = usize> {
        let stop = self.stop;
        self.flat_map(move |job| job * each..all.min((job + 1) * each)).take_while(|_| !stop.is_due())
    }
}

impl Iterator for Jobs<'_> {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        if self.stop.is_due() {
            return None;
        }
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

/// Runs `work` in the default mode on this thread's scratch memory; `None` if that cannot be had.
#[inline]
fn enter<T>(bytes: usize, work: impl FnOnce(SpanMut<'_>) -> T) -> Option<T> {
    thread_local!(static SCRATCH: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });
    let (mut scratch, bytes) = (SCRATCH.try_with(Cell::take).unwrap_or_default(), bytes.saturating_add(LINE));
    if scratch.len() < bytes {
        scratch = Vec::new();
        scratch.try_reserve_exact(bytes).ok()?;
        scratch.resize(bytes, 0);
    }
    let (mode, span) = (mode::DefaultMode::enter(), SpanMut::of_mut(&mut scratch[..bytes]));
    let result = work(span + span.address().wrapping_neg() % LINE);
    fence();
    drop(mode);
    // This fails only while the thread ends, and then the memory is freed instead.
    let _ = SCRATCH.try_with(|kept| kept.set(scratch));
    Some(result)
}

#[test]
fn a_panic_on_any_thread_is_an_error_and_the_threads_go_on() {
    let workers = Workers { threads: &Threads::new(3), stop: Stop::NEVER };
    let (caller, all_joined) = (std::thread::current().id(), std::sync::Barrier::new(3));
    for in_helper in [true, false, true] {
        let work = |_: SpanMut<'_>, _: Jobs<'_>| {
            all_joined.wait();
            assert!((std::thread::current().id() == caller) == in_helper, "a slip");
        };
        assert_eq!(workers.run(3, 3, 0, work).unwrap_err().to_string(), "launch: a thread on cpu panicked: a slip");
    }
    let done = AtomicUsize::new(0);
    workers.run(3, 100, 0, |_, jobs| _ = done.fetch_add(jobs.count(), Ordering::Relaxed)).unwrap();
    assert_eq!(done.into_inner(), 100);
}
