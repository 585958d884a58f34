//! Threads that wait for short jobs.
//!
//! A decomposition shares out thousands of jobs of a few microseconds, too short to wake a thread for. So one thread leads,
//! and the others spin until it has jobs for them. It never waits for a helper that has not taken a job.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError, RwLock};
use std::time::Duration;

/// Why work was given up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abandoned {
    /// The caller asked for that.
    Stopped,
    /// There was no memory for a working copy.
    OutOfMemory,
}

/// Unwinds to [`Crew::lead`], with no message.
pub fn abandon(cause: Abandoned) -> ! {
    panic::resume_unwind(Box::new(cause))
}

/// Tells whether to stop early.
pub type Stop<'a> = &'a (dyn Fn() -> bool + Sync);

type Job<'a> = &'a (dyn Fn(usize) + Sync);

/// The next job of one thread's share, on a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
struct Counter(AtomicUsize);

/// The threads that work on one batch: one leads, and any number of the others [help](Crew::help).
pub struct Crew {
    /// What is to be done, and how many jobs of it there are. A helper holds the read lock while it takes part.
    offer: RwLock<Option<(Job<'static>, usize)>>,
    offers_made: Counter,
    shares: Vec<Counter>,
    is_done: AtomicBool,
    failure: Mutex<Option<Box<dyn Any + Send>>>,
}

/// Waits until `is_ready`: at first on the spot, and later leaving the core to others.
fn wait(mut is_ready: impl FnMut() -> bool) {
    let mut tries = 0u32;
    while !is_ready() {
        tries = tries.saturating_add(1);
        match tries {
            0..500 => std::hint::spin_loop(),
            500..5000 => std::thread::yield_now(),
            _ => std::thread::sleep(Duration::from_micros(50)),
        }
    }
}

impl Crew {
    /// A crew of up to this many threads, with the leader.
    pub fn new(threads: usize) -> Crew {
        let (offer, offers_made, is_done, failure) = Default::default();
        Crew { offer, offers_made, shares: (0..threads).map(|_| Counter::default()).collect(), is_done, failure }
    }

    /// Takes jobs as the thread with this number, from 1 on, until the leader is done or `stop` says so.
    pub fn help(&self, thread: usize, stop: Stop<'_>) {
        let (mut seen, is_over) = (0, || self.is_done.load(Ordering::Acquire) || stop());
        loop {
            wait(|| self.offers_made.0.load(Ordering::Acquire) != seen || is_over());
            if is_over() {
                return;
            }
            seen = self.offers_made.0.load(Ordering::Acquire);
            if let Ok(Some((job, count))) = self.offer.try_read().as_deref() {
                self.take_jobs(thread, *job, *count);
            }
        }
    }

    /// Runs `work` as thread 0, and then dismisses the helpers.
    pub(crate) fn lead(&self, vector_bits: usize, stop: Stop<'_>, work: &dyn Fn(Team<'_>)) -> Result<(), Abandoned> {
        let team = Team { vector_bits, crew: Some(self).filter(|_| self.shares.len() > 1), stop };
        let result = panic::catch_unwind(AssertUnwindSafe(|| work(team)));
        self.is_done.store(true, Ordering::Release);
        result.map_err(|payload| *payload.downcast().unwrap_or_else(|payload| panic::resume_unwind(payload)))
    }

    /// Does the thread's own share, which is the same part of the matrix each time, and then what is left of the others'.
    fn take_jobs(&self, thread: usize, job: Job<'_>, count: usize) {
        let threads = self.shares.len();
        let take_all = || {
            for owner in (thread..threads).chain(0..thread) {
                let (next, end) = (&self.shares[owner].0, (count * (owner + 1)).div_ceil(threads));
                let after = |number| (number < end).then_some(number + 1);
                while let Ok(number) = next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, after) {
                    job(number);
                }
            }
        };
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(take_all)) {
            self.failure.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(payload);
        }
    }

    fn share(&self, count: usize, job: Job<'_>) {
        let set_offer = |offer| wait(|| self.offer.try_write().map(|mut place| *place = offer).is_ok());
        for (owner, share) in self.shares.iter().enumerate() {
            share.0.store((count * owner).div_ceil(self.shares.len()), Ordering::Relaxed);
        }
        // SAFETY: helpers use the reference only under the read lock, and it is taken back under the write lock before this
        // function ends. Nothing between the two unwinds.
        set_offer(Some((unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(job) }, count)));
        self.offers_made.0.fetch_add(1, Ordering::Release);
        self.take_jobs(0, job, count);
        set_offer(None);
        let failure = self.failure.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(payload) = failure {
            panic::resume_unwind(payload)
        }
    }
}

/// What a routine runs on. It decides the speed, and no result.
#[derive(Clone, Copy)]
pub struct Team<'a> {
    /// The widest vectors to use, if the processor has them.
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    pub vector_bits: usize,
    crew: Option<&'a Crew>,
    stop: Stop<'a>,
}

impl<'a> Team<'a> {
    /// The fewest multiply-adds of a product that are worth sharing.
    const MIN_SHARED: usize = 1 << 17;

    pub fn threads(self) -> usize {
        self.crew.map_or(1, |crew| crew.shares.len())
    }

    /// This thread alone.
    pub fn alone(self) -> Team<'a> {
        Team { crew: None, ..self }
    }

    /// The team for work that takes as long as a product of so many multiply-adds.
    pub fn for_work(self, multiply_adds: usize) -> Team<'a> {
        if multiply_adds < Team::MIN_SHARED { self.alone() } else { self }
    }

    /// Abandons the work if the caller has asked for that.
    pub fn poll(self) {
        if (self.stop)() {
            abandon(Abandoned::Stopped)
        }
    }

    /// Calls `work` with each item and its number, in any order and on any thread.
    pub fn each<P: Send>(self, items: Vec<P>, work: impl Fn(Team<'_>, usize, P) + Sync) {
        let items = Vec::from_iter(items.into_iter().map(|item| Mutex::new(Some(item))));
        self.numbered(items.len(), &|team, number| {
            let item = items[number].lock().unwrap_or_else(PoisonError::into_inner).take();
            work(team, number, item.expect("each job is taken once"))
        })
    }

    /// Calls `work` with each number below `count`. A job runs on one thread, unless it is the only one.
    pub fn numbered(self, count: usize, work: &(dyn Fn(Team<'_>, usize) + Sync)) {
        match self.crew {
            Some(crew) if count > 1 => crew.share(count, &|number| work(self.alone(), number)),
            _ => (0..count).for_each(|number| work(self, number)),
        }
    }
}
