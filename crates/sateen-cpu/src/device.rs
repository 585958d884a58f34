//! The processor as a device: its settings, its threads and its memory.

use std::hash::BuildHasher;
use std::num::NonZero;
use std::sync::{Mutex, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashSet};
use sateen_plan::{Result, ensure, error};

use crate::interrupt::{self, Stop};
use crate::isa::Isa;
use crate::memory::Pool;
use crate::prepare::Config;
use crate::workers::{Threads, Workers};

/// The most threads that may be asked for.
const MAX_THREADS: usize = 1024;
/// The most kernel bodies that are remembered as seen.
const MAX_SEEN: usize = 1 << 14;
/// The size that the last-level cache is taken to have.
const CACHE_BYTES: usize = 1 << 25;

/// The processor as a device. Work runs before `launch` returns.
pub struct Cpu {
    pub(crate) config: Config,
    pub(crate) threads: Threads,
    pub(crate) pool: Pool,
    seen: Mutex<FxHashSet<u64>>,
}

impl Cpu {
    /// The widest instruction set and every core, unless `SATEEN_ISA` or `SATEEN_THREADS` says otherwise.
    pub fn new() -> Result<Cpu> {
        let setting = |name| std::env::var_os(name).filter(|text| !text.is_empty());
        let isa = match setting("SATEEN_ISA") {
            None => Isa::present().pop().unwrap_or(Isa::Scalar),
            Some(text) => Isa::present().into_iter().find(|isa| text == isa.name()).ok_or_else(|| {
                error!(Value, "cpu: SATEEN_ISA is {text:?}, but this processor and build have {}", Isa::list_present())
            })?,
        };
        let threads = match setting("SATEEN_THREADS") {
            None => std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS),
            Some(text) => (text.to_str().and_then(|text| text.parse().ok()))
                .filter(|threads| (1..=MAX_THREADS).contains(threads))
                .ok_or_else(|| {
                    error!(Value, "cpu: SATEEN_THREADS is {text:?}, not a number from 1 to {MAX_THREADS}")
                })?,
        };
        Cpu::with(isa, threads)
    }

    /// A device that uses `isa`, and up to `threads` threads with the caller's own.
    pub fn with(isa: Isa, threads: usize) -> Result<Cpu> {
        ensure!(isa.is_built(), Device, "cpu: {isa} needs Sateen's feature `tuned`");
        ensure!(isa.is_present(), Device, "cpu: this processor lacks {isa}; it has {}", Isa::list_present());
        ensure!((1..=MAX_THREADS).contains(&threads), Value, "cpu: {threads} threads is not from 1 to {MAX_THREADS}");
        let threads = Threads::new(threads);
        let config = Config { isa, threads: threads.count(), cache_bytes: CACHE_BYTES };
        Ok(Cpu { config, threads, pool: Pool::default(), seen: Mutex::default() })
    }

    /// The device as if its last-level cache had this size, which decides when kernels prefetch and stream.
    pub fn with_cache_bytes(self, cache_bytes: usize) -> Cpu {
        Cpu { config: Config { cache_bytes, ..self.config }, ..self }
    }

    /// The instruction set in use.
    pub fn isa(&self) -> Isa {
        self.config.isa
    }

    /// The most threads that one task uses.
    pub fn threads(&self) -> usize {
        self.config.threads
    }

    /// Calls `work` once with each number below `threads`: 0 on this thread, and the others on whichever threads are free,
    /// or else afterwards. Its second argument tells whether to stop early, which work of about `cycles` may be asked to.
    /// The call then fails, and may have left numbers out.
    pub fn run_together(
        &self,
        threads: usize,
        cycles: usize,
        work: &(dyn Fn(usize, &(dyn Fn() -> bool + Sync)) + Sync),
    ) -> Result<()> {
        let (stop, overwrites) = interrupt::begin_launch(cycles);
        let workers = Workers { threads: &self.threads, stop: if overwrites { Stop::NEVER } else { stop } };
        workers.run(threads, threads, 0, |_, jobs| jobs.for_each(|job| work(job, &|| workers.stop.is_due())))
    }

    /// Notes a kernel's body, and tells whether it is new.
    pub(crate) fn is_new(&self, body: &sateen_plan::kernel::Body) -> bool {
        let hash = FxBuildHasher.hash_one(body);
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        if seen.len() == MAX_SEEN {
            seen.clear();
        }
        seen.insert(hash)
    }
}
