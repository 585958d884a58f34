//! Implements `Backend`. A launch's raw addresses get the bounds of what its task touches, and all that runs from there
//! on is checked against those.

mod fourier;
mod jobs;
mod order;

use std::any::Any;

use sateen_plan::backend::{Address, Arguments, Prepared};
use sateen_plan::{Backend, HAS_LOOPS, Result, Task, error};
use smallvec::SmallVec;

use crate::device::Cpu;
use crate::hardware::span::Pointer;
use crate::interrupt::{self, Stop};
use crate::launch::Launch;
use crate::prepare::{PreparedTask, Program};
use crate::run::backup::Backup;
use crate::workers::Workers;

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
            Task::Loop(looped) => self.is_new(&looped.kernel.body),
            Task::Pieces(pieces) => pieces.iter().filter(|piece| self.is_new(&piece.kernel.body)).count() > 0,
            _ => false,
        };
        Ok(Box::new(PreparedTask::new(task, self.config, new)))
    }

    unsafe fn launch(&self, prepared: &dyn Prepared, arguments: Arguments<'_>) -> Result<()> {
        let task = (prepared as &dyn Any).downcast_ref::<PreparedTask>();
        let task = task.ok_or_else(|| error!(Device, "launch: the task was prepared for another device"))?;
        let (mut stop, overwrites) = interrupt::begin_launch(task.cycles);
        stop.check()?;
        let mut pointers = SmallVec::<[Pointer<'_>; 6]>::new();
        for (&address, bounds) in arguments.pointers.iter().zip(&task.bounds) {
            // SAFETY: the caller promises what the task touches, and the bounds lie between such bytes of one array.
            pointers.push(unsafe { Pointer::new(address, &bounds.bytes, bounds.written) });
        }
        // SAFETY: the caller's promise.
        let workspace = unsafe { Pointer::new(arguments.workspace, &(0..task.workspace as isize), true) }.writable();
        let mut backup = None;
        if overwrites && stop.is_possible() {
            backup = task.backup.as_ref().and_then(|regions| Backup::take(regions, &pointers, self.config.isa));
            stop = if backup.is_some() { stop } else { Stop::NEVER };
        }
        let workers = &Workers { threads: &self.threads, stop };
        let launch = Launch { pointers: &pointers, scalars: arguments.scalars, workspace, workers };
        let result = match &task.program {
            Program::Kernel(program) => jobs::kernel(program, launch),
            Program::Pieces(pieces) => pieces.iter().try_for_each(|(program, piece)| {
                let own = piece.pointers.start..piece.pointers.end.min(pointers.len());
                let (pointers, scalars) = (&pointers[own], &launch.scalars[piece.scalars.clone()]);
                jobs::kernel(program, Launch { pointers, scalars, ..launch })
            }),
            Program::Loop(program) if HAS_LOOPS => jobs::looped(program, launch),
            Program::Loop(_) => unreachable!("this build makes no loops"),
            Program::Product(program) => jobs::product(program, launch),
            Program::Fourier(program) => fourier::run(program, launch),
            Program::Cumulative(program) => jobs::cumulative(program, launch),
            // SAFETY: the caller's promise.
            Program::Order(program) => unsafe { order::run(program, workers, arguments) },
        };
        result.inspect_err(|_| backup.into_iter().for_each(Backup::restore))
    }

    fn follow(&self, _other: &dyn Backend) -> Result<()> {
        Ok(())
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }
}
