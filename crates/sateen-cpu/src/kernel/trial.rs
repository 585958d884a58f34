//! Finds out whether a kernel gains by prefetching, by timing it both ways as it runs.
//!
//! A processor's own prefetcher can keep more reads in flight than software does, or far fewer, and which is quicker
//! also depends on the kernel's arithmetic. So now and then a thread does one stretch of its work the other way, and
//! compares that with the stretches on both sides. No result depends on it.

use std::sync::atomic::{AtomicI32, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::loops::traffic::PIECE;

/// The pieces of a stretch: enough that those in flight at its ends hardly count.
const STRETCH: isize = (1 << 19) / PIECE as isize;
/// The most votes that either way leads by.
const SURE: i32 = 4;
/// With such a lead, one thread's share of a launch in this many holds a trial.
const SELDOM: u32 = 7;

/// What a kernel's trials have shown so far.
pub struct Verdict {
    /// The votes for prefetching, less those against.
    lead: AtomicI32,
    shares: AtomicU32,
}

impl Default for Verdict {
    fn default() -> Verdict {
        Verdict { lead: AtomicI32::new(SURE - 1), shares: AtomicU32::new(0) }
    }
}

impl Verdict {
    /// Counts a trial, unless the other way's time lies between those of the usual way.
    fn vote(&self, usually_prefetches: bool, [before, other, after]: [Duration; 3]) {
        let for_usual = i32::from(other > before.max(after)) - i32::from(other < before.min(after));
        let vote = if usually_prefetches { for_usual } else { -for_usual };
        // A vote that is lost to another thread's only delays the verdict.
        self.lead.store((self.lead.load(Relaxed) + vote).clamp(-SURE, SURE), Relaxed);
    }
}

/// One thread's way through a launch: a stretch to warm up, three that may be timed, and the rest.
#[derive(Default)]
pub struct Trial {
    prefetches: bool,
    /// The stretches that have begun, and the pieces left of the last.
    stretches: usize,
    left: isize,
    start: Option<Instant>,
    times: [Duration; 3],
}

impl Trial {
    /// Whether to prefetch the next `pieces`.
    #[inline]
    pub fn prefetches(&mut self, pieces: usize, verdict: &Verdict) -> bool {
        if self.left <= 0 {
            self.begin_stretch(verdict, Instant::now);
        }
        self.left -= pieces as isize;
        self.prefetches
    }

    #[cold]
    fn begin_stretch(&mut self, verdict: &Verdict, now: impl FnOnce() -> Instant) {
        (self.left, self.stretches) = (STRETCH, self.stretches + 1);
        if self.stretches == 1 {
            let (lead, share) = (verdict.lead.load(Relaxed), verdict.shares.fetch_add(1, Relaxed));
            self.prefetches = lead >= 0;
            self.left = if lead.abs() < SURE || share.is_multiple_of(SELDOM) { STRETCH } else { isize::MAX };
            return;
        }
        let now = now();
        if let Some(start) = self.start.replace(now) {
            self.times[self.stretches - 3] = now - start;
        }
        match self.stretches {
            3 | 4 => self.prefetches = !self.prefetches,
            5 => {
                verdict.vote(self.prefetches, self.times);
                self.left = isize::MAX;
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs one thread's share, whose stretches take `cost` microseconds. Gives how many of its ten were prefetched.
    fn share(verdict: &Verdict, cost: impl Fn(usize, bool) -> u64) -> usize {
        let (mut trial, mut now) = (Trial::default(), Instant::now());
        let stretch = |number: &usize| {
            if trial.left <= 0 {
                trial.begin_stretch(verdict, || now);
            }
            let prefetches = trial.prefetches(STRETCH as usize, verdict);
            now += Duration::from_micros(cost(*number, prefetches));
            prefetches
        };
        (0..10).filter(stretch).count()
    }

    #[test]
    fn the_quicker_way_wins_and_is_then_seldom_questioned() {
        let verdict = Verdict::default();
        for (quicker, prefetched) in [(false, 1), (true, 69)] {
            let cost = |_, prefetches| if prefetches == quicker { 20 } else { 25 };
            (0..30).for_each(|_| _ = share(&verdict, cost));
            assert_eq!((0..SELDOM).map(|_| share(&verdict, cost)).sum::<usize>(), prefetched);
        }
    }

    #[test]
    fn a_machine_that_only_slows_down_or_speeds_up_changes_nothing() {
        let verdict = Verdict::default();
        for _ in 0..10 {
            assert_eq!(share(&verdict, |number, _| 20 + number as u64), 9);
            assert_eq!(share(&verdict, |number, _| 40 - number as u64), 9);
        }
    }
}
