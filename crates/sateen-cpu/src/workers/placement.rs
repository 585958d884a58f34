//! Keeps a helper thread off the core of the thread that it helps.
//!
//! When another library's idle threads spin, as OpenMP's do for 200 ms after each call, Linux sees no free core and
//! wakes the helper on the caller's, where it gains nothing. A spinning thread gives way at once to one that is put
//! beside it.

#[cfg(target_os = "linux")]
pub use linux::{avoid, current};

/// The core that this thread is on, where the system tells.
#[cfg(not(target_os = "linux"))]
pub fn current() -> Option<usize> {
    None
}

/// Lets this thread run on any of its cores but one.
#[cfg(not(target_os = "linux"))]
pub fn avoid(_core: usize) {}

#[cfg(target_os = "linux")]
mod linux {
    use std::cell::Cell;

    use libc::{CPU_CLR, CPU_COUNT, CPU_EQUAL, cpu_set_t};

    #[derive(Clone, Copy)]
    struct Placed {
        avoided: usize,
        /// The cores that the thread was given, and those that it has kept.
        given: cpu_set_t,
        kept: cpu_set_t,
    }

    /// The core that this thread is on, where the system tells.
    pub fn current() -> Option<usize> {
        // SAFETY: it takes nothing, and only reads.
        usize::try_from(unsafe { libc::sched_getcpu() }).ok().filter(|&core| core < 8 * size_of::<cpu_set_t>())
    }

    /// Lets this thread run on any of its cores but one, which came from [`current`]. It never gains a core that it
    /// was not given, and asks the system nothing while the core stays the same.
    pub fn avoid(core: usize) {
        thread_local!(static PLACED: Cell<Option<Placed>> = const { Cell::new(None) });
        let earlier = PLACED.get();
        if earlier.is_some_and(|placed| placed.avoided == core) {
            return;
        }
        // SAFETY: a set is plain bits, each call is told its size, and `core` lies within it.
        unsafe {
            let mut now: cpu_set_t = std::mem::zeroed();
            if libc::sched_getaffinity(0, size_of::<cpu_set_t>(), &mut now) != 0 {
                return;
            }
            // If something else has set the thread's cores since, those are the ones that it is given.
            let given = earlier.filter(|placed| CPU_EQUAL(&placed.kept, &now)).map_or(now, |placed| placed.given);
            let mut kept = given;
            CPU_CLR(core, &mut kept);
            let moved = CPU_COUNT(&kept) > 0 && libc::sched_setaffinity(0, size_of::<cpu_set_t>(), &kept) == 0;
            PLACED.set(Some(Placed { avoided: core, given, kept: if moved { kept } else { now } }));
        }
    }

    #[test]
    fn a_thread_leaves_the_core_that_it_avoids_and_can_come_back() {
        let several = std::thread::available_parallelism().unwrap().get() > 1;
        let visit = move || {
            for _ in 0..4 {
                let core = current().unwrap();
                avoid(core);
                assert!(!several || current() != Some(core));
            }
        };
        std::thread::spawn(visit).join().unwrap();
    }
}
