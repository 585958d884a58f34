//! Runs plans on the processor, with SIMD and threads.
//!
//! This crate is internal: use `sateen`. It depends on `sateen-plan` and `sateen-math`.
//!
//! Nothing is compiled at run time. `loops` holds a precompiled vector loop for each function, and `kernel` interprets
//! a fused kernel as a list of such loops over tiles that stay in the cache. Preparing a task is safe code that settles
//! every size and offset; running one works on raw addresses, under the contract of [`Backend::launch`].

mod caches;
mod isa;
mod kernel;
mod loops;
mod matmul;
mod memory;
mod pieces;
mod scan;
mod scatter;
mod workers;

use std::any::Any;
use std::hash::BuildHasher;
use std::num::NonZero;
use std::sync::{Mutex, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashSet};
use sateen_plan::backend::{Address, Arguments, Prepared};
use sateen_plan::{Backend, Result, Task, ensure, error};

pub use caches::Caches;
pub use isa::Isa;
use memory::Pool;
use workers::Workers;

/// The most threads that may be asked for.
const MAX_THREADS: usize = 1024;
/// The most kernel bodies that are remembered as seen.
const MAX_SEEN: usize = 1 << 14;

/// The processor as a device. Work runs before `launch` returns.
pub struct Cpu {
    isa: Isa,
    caches: Caches,
    workers: Workers,
    pool: Pool,
    seen: Mutex<FxHashSet<u64>>,
}

impl Cpu {
    /// The widest instruction set and every core, unless `SATEEN_ISA` or `SATEEN_THREADS` says otherwise.
    pub fn new() -> Result<Cpu> {
        let setting = |name| std::env::var_os(name).filter(|text| !text.is_empty());
        let isa = match setting("SATEEN_ISA") {
            None => Isa::present().pop().unwrap_or(Isa::Scalar),
            Some(text) => Isa::present().into_iter().find(|isa| text == isa.name()).ok_or_else(|| {
                error!(Value, "cpu: SATEEN_ISA is {text:?}, but this processor has {}", Isa::list_present())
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
        ensure!(isa.is_present(), Device, "cpu: this processor lacks {isa}; it has {}", Isa::list_present());
        ensure!((1..=MAX_THREADS).contains(&threads), Value, "cpu: {threads} threads is not from 1 to {MAX_THREADS}");
        Ok(Cpu {
            isa,
            caches: Caches::present(),
            workers: Workers::new(threads),
            pool: Pool::default(),
            seen: Mutex::default(),
        })
    }

    /// The device as if it had other caches.
    pub fn with_caches(self, caches: Caches) -> Cpu {
        Cpu { caches, ..self }
    }

    /// The instruction set in use.
    pub fn isa(&self) -> Isa {
        self.isa
    }

    /// The most threads that one task uses.
    pub fn threads(&self) -> usize {
        self.workers.threads()
    }

    /// Notes a kernel's body, and tells whether it is new.
    fn is_new(&self, body: &sateen_plan::kernel::Body) -> bool {
        let hash = FxBuildHasher.hash_one(body);
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        if seen.len() == MAX_SEEN {
            seen.clear();
        }
        seen.insert(hash)
    }
}

/// A task with every size and loop settled.
trait Runnable: Send + Sync {
    /// # Safety
    /// As for [`Backend::launch`].
    unsafe fn run(&self, workers: &Workers, arguments: Arguments<'_>) -> Result<()>;

    /// As [`Prepared::workspace`].
    fn workspace(&self) -> usize {
        0
    }

    /// One line on how it runs.
    fn strategy(&self) -> String;
}

struct Ready {
    task: Box<dyn Runnable>,
    isa: Isa,
    new: bool,
}

impl Prepared for Ready {
    fn workspace(&self) -> usize {
        self.task.workspace()
    }

    fn compiled(&self) -> bool {
        self.new
    }

    fn strategy(&self) -> String {
        format!("{}: {}", self.isa, self.task.strategy())
    }
}

impl Backend for Cpu {
    fn allocate(&self, bytes: usize) -> Result<Address> {
        self.pool.allocate(bytes)
    }

    unsafe fn free(&self, address: Address, bytes: usize) {
        // SAFETY: the caller's promise, and every pool takes its memory from the same allocator.
        unsafe { self.pool.free(address, bytes) }
    }

    fn release_pool(&self) -> Result<()> {
        self.pool.release();
        Ok(())
    }

    unsafe fn upload(&self, source: &[u8], destination: Address) -> Result<()> {
        // SAFETY: the caller promises that the destination is valid for this many bytes.
        unsafe { std::ptr::copy(source.as_ptr(), destination as *mut u8, source.len()) };
        Ok(())
    }

    unsafe fn download(&self, source: Address, destination: &mut [u8]) -> Result<()> {
        // SAFETY: the caller promises that the source is valid for this many bytes.
        unsafe { std::ptr::copy(source as *const u8, destination.as_mut_ptr(), destination.len()) };
        Ok(())
    }

    fn prepare(&self, task: &Task, _alignments: &[usize]) -> Result<Box<dyn Prepared>> {
        let new = match task {
            Task::Kernel(kernel) => self.is_new(&kernel.body),
            Task::Pieces(pieces) => pieces.iter().filter(|piece| self.is_new(&piece.kernel.body)).count() > 0,
            _ => false,
        };
        let task: Box<dyn Runnable> = match task {
            Task::Kernel(kernel) => kernel::prepare(kernel, self),
            Task::Pieces(pieces) => Box::new(pieces::Pieces::new(pieces, self)),
            Task::Scan(scan) => Box::new(scan::Scanner::new(scan, self.isa, self.threads())),
            Task::Scatter(scatter) => Box::new(scatter.clone()),
            Task::Matmul(matmul) => matmul::prepare(matmul, self),
        };
        Ok(Box::new(Ready { task, isa: self.isa, new }))
    }

    unsafe fn launch(&self, prepared: &dyn Prepared, arguments: Arguments<'_>) -> Result<()> {
        let ready = (prepared as &dyn Any).downcast_ref::<Ready>();
        let ready = ready.ok_or_else(|| error!(Device, "launch: the task was prepared for another device"))?;
        // SAFETY: the caller's promise.
        unsafe { ready.task.run(&self.workers, arguments) }
    }

    fn follow(&self, _other: &dyn Backend) -> Result<()> {
        Ok(())
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }
}
