//! What a device must offer.

use std::any::Any;

use sateen_math::Scalar;

use crate::{Result, Task};

/// An address in a device's memory.
pub type Address = usize;

/// Every allocation and workspace starts at a multiple of this many bytes.
pub const ALIGNMENT: usize = 64;

/// One queue of work on one device: the CPU, or a CUDA stream. Work runs in the order in which it is given. Any thread
/// may call any method.
pub trait Backend: Any + Send + Sync {
    /// Allocates `bytes` (1 or more) with unspecified contents, for work given to this queue from now on.
    fn allocate(&self, bytes: usize) -> Result<Address>;

    /// Frees memory once the work given to this queue so far is done.
    ///
    /// # Safety
    /// `address` came from `allocate(bytes)` on a queue of the same device, and no later work uses it.
    unsafe fn free(&self, address: Address, bytes: usize);

    /// Gives pooled memory back to the system.
    fn release_pool(&self) -> Result<()>;

    /// Copies from the host. `source` is no longer needed when this returns.
    ///
    /// # Safety
    /// `destination` is valid for `source.len()` bytes, and no other queue's work touches them.
    unsafe fn upload(&self, source: &[u8], destination: Address) -> Result<()>;

    /// Copies to the host, and waits for it.
    ///
    /// # Safety
    /// `source` is valid for `destination.len()` bytes, and no other queue's work writes them.
    unsafe fn download(&self, source: Address, destination: &mut [u8]) -> Result<()>;

    /// Compiles a task, or finds it compiled, for any queue of this device. `alignments` gives, for each pointer, a
    /// power of two up to 16 that will divide its address at every launch. It is at least the size of one (real) part.
    fn prepare(&self, task: &Task, alignments: &[usize]) -> Result<Box<dyn Prepared>>;

    /// Queues a prepared task. It allocates no device memory, so it can be recorded.
    ///
    /// # Safety
    /// `prepared` came from this device. Each pointer is valid for all that the task reads or writes through it, and
    /// each scalar has the compute dtype that the task expects. `workspace` is valid for [`Prepared::workspace`] bytes.
    /// No other queue's work, and no other thread, writes what the task reads or touches what it writes.
    unsafe fn launch(&self, prepared: &dyn Prepared, arguments: Arguments<'_>) -> Result<()>;

    /// Packs launches so that they replay faster than one by one; `None` if this device gains nothing by that.
    ///
    /// # Safety
    /// What [`Backend::launch`] needs holds for each launch at each replay.
    unsafe fn record(&self, _launches: &[(&dyn Prepared, Arguments<'_>)]) -> Result<Option<Box<dyn Prepared>>> {
        Ok(None)
    }

    /// Packs tasks that each have [kernels](Prepared::kernels) as one that is quicker to launch. It takes the pointers
    /// and the scalars of them all, in order, and does what they do in turn. It suits any queue of this device.
    fn bundle(&self, _members: &[Member<'_>]) -> Option<Box<dyn Prepared>> {
        None
    }

    /// Makes this queue's later work wait for the work given so far to `other`, a queue of the same device.
    fn follow(&self, other: &dyn Backend) -> Result<()>;

    /// Waits until the work given so far is done.
    fn wait(&self) -> Result<()>;
}

/// What one launch works on. A packed recording takes the default, which is empty.
#[derive(Clone, Copy, Default)]
pub struct Arguments<'a> {
    /// The task's pointers.
    pub pointers: &'a [Address],
    /// The task's scalars, each of a compute dtype.
    pub scalars: &'a [Scalar],
    /// Scratch memory with unspecified contents, or 0 if the task needs none.
    pub workspace: Address,
}

/// One of the tasks of a [bundle](Backend::bundle).
pub struct Member<'a> {
    /// The task.
    pub prepared: &'a dyn Prepared,
    /// The number of its pointers.
    pub pointers: usize,
    /// The number of its scalars.
    pub scalars: usize,
}

/// A task that is ready to launch.
pub trait Prepared: Any + Send + Sync {
    /// The bytes of scratch memory that each launch needs.
    fn workspace(&self) -> usize;

    /// The bytes of the host's memory that preparing it took for tables, which may far outweigh its task.
    fn table_bytes(&self) -> usize {
        0
    }

    /// The kernels that it would add to a [bundle](Backend::bundle), or 0 if it cannot be in one.
    fn kernels(&self) -> usize {
        0
    }

    /// Whether preparing it made code that this process had not made or loaded before. Extents, strides and scalars
    /// are arguments of that code, apart from a few classes of small or awkward sizes.
    fn compiled(&self) -> bool;

    /// One line on how the device runs it, for `explain`.
    fn strategy(&self) -> String;
}
