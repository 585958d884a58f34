//! Runs the linear algebra that the host computes: all of the CPU's, and the decompositions that a GPU has no kernels for.

use std::any::Any;

use sateen_plan::backend::{Arguments, Prepared};
use sateen_plan::linalg::Linalg;
use sateen_plan::{Backend, Result, Task};

use crate::device::Device;

struct OnHost(Linalg);

impl Prepared for OnHost {
    fn workspace(&self) -> usize {
        0
    }

    fn compiled(&self) -> bool {
        false
    }

    fn strategy(&self) -> String {
        "on the host".into()
    }
}

/// As `Backend::prepare`, for any task.
pub(super) fn prepare(device: &Device, task: &Task, alignments: &[usize]) -> Result<Box<dyn Prepared>> {
    match task {
        Task::Linalg(task) if device.is_cpu() || task.routine.needs_host(task.extents) => {
            Ok(Box::new(OnHost(task.clone())))
        }
        _ => device.backend()?.prepare(task, alignments),
    }
}

/// Whether no back end knows this launch.
pub(crate) fn is_on_host(prepared: &dyn Prepared) -> bool {
    (prepared as &dyn Any).is::<OnHost>()
}

/// As `Backend::launch`, for whatever [`prepare`] gave.
///
/// # Safety
/// As for `Backend::launch`.
#[inline(never)]
pub(crate) unsafe fn launch(backend: &dyn Backend, prepared: &dyn Prepared, arguments: Arguments<'_>) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        #[cfg(feature = "linalg")]
        if let Some(OnHost(task)) = (prepared as &dyn Any).downcast_ref() {
            return match (backend as &dyn Any).downcast_ref() {
                Some(cpu) => host::run(cpu, task, arguments.pointers),
                None => host::run_for_gpu(backend, task, arguments.pointers),
            };
        }
        backend.launch(prepared, arguments)
    }
}

#[cfg(feature = "linalg")]
mod host {
    use std::any::Any;
    use std::sync::OnceLock;

    use sateen_cpu::{Cpu, Isa};
    use sateen_linalg::{self as linalg, Abandoned, Batch, Crew, Element, Operand};
    use sateen_math::DType;
    use sateen_plan::backend::Address;
    use sateen_plan::linalg::{Linalg, Routine};
    use sateen_plan::task::Factor;
    use sateen_plan::{Backend, Layout, Result, error};

    use crate::device::Device;

    /// The work that is worth waking one more thread for.
    const CYCLES_PER_THREAD: usize = 100_000;

    /// # Safety
    /// `pointers` are what the task needs, in the host's memory.
    pub unsafe fn run(cpu: &Cpu, task: &Linalg, pointers: &[Address]) -> Result<()> {
        let operand = |(&Factor { offset, ref batch, row, column, conjugate }, pointer): (&Factor, &Address)| Operand {
            address: pointer.wrapping_add_signed(offset * task.dtype.size() as isize),
            strides: [batch[0], row, column],
            is_conjugated: conjugate,
        };
        let operands = Vec::from_iter(task.operands.iter().zip(pointers).map(operand));
        let batch = Batch {
            routine: match task.routine {
                Routine::Cholesky => linalg::Routine::Cholesky,
                Routine::Lu => linalg::Routine::Lu,
                Routine::Substitute { unit } => linalg::Routine::Substitute { unit },
                Routine::Qr(_) => linalg::Routine::Qr,
                Routine::Eigh(_) => linalg::Routine::Eigh,
                Routine::Tridiagonal => linalg::Routine::Tridiagonal,
                Routine::Band(_) => linalg::Routine::Band,
                Routine::Reflect => linalg::Routine::Reflect,
                Routine::Svd(_) => linalg::Routine::Svd,
                Routine::Eig(_) => linalg::Routine::Eig,
                Routine::Expm => linalg::Routine::Expm,
            },
            element: match task.dtype {
                DType::F32 => Element::F32,
                DType::F64 => Element::F64,
                DType::Complex64 => Element::Complex64,
                _ => Element::Complex128,
            },
            count: task.batch,
            extents: task.extents,
            operands: &operands,
            results: pointers[operands.len()],
            length: task.routine.length(task.extents),
        };
        let vector_bits = match cpu.isa() {
            Isa::Avx512 => 512,
            Isa::Avx2 => 256,
            _ => 128,
        };
        let (threads, outcome) = ((batch.cycles() / CYCLES_PER_THREAD).clamp(1, cpu.threads()), OnceLock::new());
        let crew = Crew::new(threads);
        cpu.run_together(threads, batch.cycles(), &|thread, stop| match thread {
            // SAFETY: the caller's promise.
            0 => _ = outcome.set(unsafe { batch.run(&crew, vector_bits, stop) }),
            _ => crew.help(thread, stop),
        })?;
        match outcome.get() {
            Some(Err(Abandoned::OutOfMemory)) => {
                Err(error!(Memory, "{}: out of memory for {:?}", task.routine.name(), task.extents))
            }
            _ => Ok(()),
        }
    }

    /// Copies the one operand to the host, and the results back.
    ///
    /// # Safety
    /// `pointers` are what the task needs, in the memory of `gpu`.
    pub unsafe fn run_for_gpu(gpu: &dyn Backend, task: &Linalg, pointers: &[Address]) -> Result<()> {
        let (&Factor { offset, ref batch, row, column, .. }, [m, n]) = (&task.operands[0], task.extents);
        let (size, reach) =
            (task.dtype.size(), Layout::new("linalg", &[task.batch, m, n], &[batch[0], row, column])?.reach());
        let result_size = if matches!(task.routine, Routine::Eig(_)) { DType::Complex128.size() } else { size };
        let (start, read) = ((offset + reach.start) * size as isize, reach.len() * size);
        let (place, written) =
            (read.next_multiple_of(64), task.batch * task.routine.length(task.extents) * result_size);
        let device = Device::cpu();
        let cpu: &Cpu = (device.backend()? as &dyn Any).downcast_ref().expect("it is the CPU's back end");
        let memory = cpu.allocate(place + written)?;
        // SAFETY: the caller's promise. The operand's elements lie in one array, as does all between them, and the new memory
        // has room for those and the results.
        unsafe {
            let bytes = |start: usize, length| std::slice::from_raw_parts_mut((memory + start) as *mut u8, length);
            let result = (gpu.download(pointers[0].wrapping_add_signed(start), bytes(0, read)))
                .and_then(|()| run(cpu, task, &[memory.wrapping_add_signed(-start), memory + place]))
                .and_then(|()| gpu.upload(bytes(place, written), pointers[1]));
            cpu.free(memory, place + written);
            result
        }
    }
}
