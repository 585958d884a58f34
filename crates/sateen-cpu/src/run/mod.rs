//! Runs prepared programs on raw addresses. It decides nothing: every size, offset and loop comes from `prepare`.
//!
//! All of it rests on one promise, that of [`Backend::launch`], and on scratch memory being laid out as the program
//! says.

mod backup;
mod cumulative;
mod kernel;
mod looped;
mod machine;
mod merger;
mod order;
mod product;
mod staggered;
mod staggered_tree;
mod straight;
mod tiled;
mod tree;

use std::any::Any;

use sateen_plan::backend::{Address, Arguments, Prepared};
use sateen_plan::{Backend, Result, Task, error};

use crate::device::Cpu;
use crate::interrupt::{self, Stop};
use crate::prepare::{PreparedTask, Program};
use crate::workers::Workers;
use backup::Backup;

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
        let mut backup = None;
        if overwrites && stop.is_possible() {
            // SAFETY: the caller's promise.
            backup = task.regions.as_ref().and_then(|regions| unsafe { Backup::take(regions, arguments.pointers) });
            stop = if backup.is_some() { stop } else { Stop::NEVER };
        }
        // SAFETY: the caller's promise.
        let result = unsafe { run(&task.program, &Workers { threads: &self.threads, stop }, arguments) };
        result.inspect_err(|_| backup.into_iter().for_each(Backup::restore))
    }

    fn follow(&self, _other: &dyn Backend) -> Result<()> {
        Ok(())
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }
}

/// # Safety
/// As for [`Backend::launch`].
#[inline]
unsafe fn run(program: &Program, workers: &Workers, arguments: Arguments<'_>) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match program {
            Program::Kernel(program) => kernel::run(program, workers, arguments),
            Program::Loop(program) => looped::run(program, workers, arguments),
            Program::Pieces(pieces) => pieces.iter().try_for_each(|(program, piece)| {
                let (pointers, scalars) =
                    (&arguments.pointers[piece.pointers.clone()], &arguments.scalars[piece.scalars.clone()]);
                kernel::run(program, workers, Arguments { pointers, scalars, ..arguments })
            }),
            Program::Product(program) => product::run(program, workers, arguments),
            Program::ProductThen(product, epilogue) => {
                let Arguments { pointers, workspace, .. } = arguments;
                let factors = &[pointers[0], pointers[1], workspace];
                product::run(product, workers, Arguments { pointers: factors, ..arguments })?;
                let pointers = &[&[workspace], &pointers[1..]].concat();
                kernel::run(epilogue, workers, Arguments { pointers, workspace: 0, ..arguments })
            }
            Program::Cumulative(program) => cumulative::run(program, workers, arguments),
            Program::Order(task) => order::run(task, arguments),
        }
    }
}
