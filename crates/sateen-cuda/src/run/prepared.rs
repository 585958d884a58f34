//! Tasks that are ready to launch: our kernels, a call of cuBLAS, a bundle of kernels, or a recording.

use std::any::Any;
use std::sync::Arc;

use sateen_plan::backend::{Address, Arguments, Member, Prepared};
use sateen_plan::{Result, Task, error};

use super::blas::Gemm;
use super::bundle::{self, Bundle};
use super::device::Device;
use super::graph::{Chain, Graph};
use super::kernels::Kernels;
use super::library::Handle;
use crate::print::{Program, wants_tensor_cores};

pub struct Ready {
    device: &'static Device,
    work: Work,
    workspace: usize,
    compiled: bool,
    strategy: String,
}

enum Work {
    Kernels(Arc<Kernels>),
    Gemm(Gemm),
    Bundle(Bundle),
    Recording(Vec<Part>),
}

/// A stretch of a recording. Only capturing a stream could put a call of cuBLAS in a graph, so each is made again.
enum Part {
    Graph { graph: Graph, _code: Vec<Arc<Kernels>> },
    Gemm { gemm: Gemm, pointers: Vec<Address>, workspace: Address },
}

impl Ready {
    /// The context must be current.
    pub fn new(device: &'static Device, task: &Task, alignments: &[usize]) -> Result<Ready> {
        if let Task::Matmul(matmul) = task
            && let Some(gemm) = Gemm::new(matmul, alignments).filter(|_| device.blas().is_some())
        {
            let (workspace, work) = (gemm.workspace(), Work::Gemm(gemm));
            return Ok(Ready { device, work, workspace, compiled: false, strategy: "cuBLAS".into() });
        }
        let wanted = matches!(task, Task::Matmul(matmul) if wants_tensor_cores(matmul, device.architecture));
        let tensor_cores = wanted && device.has_exact_tensor_cores()?;
        Ready::of_program(device, Program::new(task, alignments, device.architecture, tensor_cores)?)
    }

    /// The context must be current.
    pub fn of_program(device: &'static Device, program: Program) -> Result<Ready> {
        let (module, compiled) = device.module(&program)?;
        let (workspace, strategy) = (program.workspace, program.strategies.join("; then "));
        Ok(Ready {
            device,
            work: Work::Kernels(Arc::new(Kernels::new(module, program.launches)?)),
            workspace,
            compiled,
            strategy,
        })
    }

    #[inline]
    pub fn of(prepared: &dyn Prepared) -> Result<&Ready> {
        (prepared as &dyn Any).downcast_ref().ok_or_else(|| error!(Device, "cuda: the task was prepared for the CPU"))
    }

    fn own_kernels(&self) -> Option<&Arc<Kernels>> {
        if let Work::Kernels(kernels) = &self.work { Some(kernels) } else { None }
    }

    /// As `Backend::bundle`.
    pub fn bundle(device: &'static Device, members: &[Member<'_>]) -> Option<Ready> {
        let (mut parts, mut workspace, mut pointers, mut scalars) = (Vec::new(), 0, 0..0, 0..0);
        for member in members {
            let ready = Ready::of(member.prepared).ok()?;
            pointers = pointers.end..pointers.end + member.pointers;
            scalars = scalars.end..scalars.end + member.scalars;
            let (kernels, pointers, scalars) = (ready.own_kernels()?.clone(), pointers.clone(), scalars.clone());
            parts.push(bundle::Part { kernels, pointers, scalars });
            workspace = ready.workspace.max(workspace);
        }
        let strategy = format!("a bundle of {} tasks", parts.len());
        Some(Ready { device, work: Work::Bundle(Bundle::new(parts)), workspace, compiled: false, strategy })
    }

    /// Packs each run of our kernels as a graph.
    ///
    /// # Safety
    /// As for `Backend::record`. The context is current.
    pub unsafe fn record(device: &'static Device, tasks: &[(&Ready, Arguments<'_>)]) -> Result<Ready> {
        let mut parts = Vec::new();
        for run in tasks.chunk_by(|a, b| a.0.own_kernels().is_some() && b.0.own_kernels().is_some()) {
            if let (Work::Gemm(gemm), Arguments { pointers, workspace, .. }) = (&run[0].0.work, run[0].1) {
                parts.push(Part::Gemm { gemm: gemm.clone(), pointers: pointers.into(), workspace });
                continue;
            }
            let (mut chain, mut code) = (Chain::new(device)?, Vec::new());
            for &(ready, arguments) in run {
                let kernels =
                    ready.own_kernels().ok_or_else(|| error!(Value, "record: a replay cannot be recorded"))?;
                for (function, launch) in &kernels.launches {
                    // SAFETY: the caller vouches for the memory at each replay, and the recording keeps the code.
                    unsafe { chain.add(*function, launch, arguments) }?;
                }
                code.push(kernels.clone());
            }
            parts.push(Part::Graph { graph: chain.finish()?, _code: code });
        }
        let (work, strategy) = (Work::Recording(parts), format!("a recording of {} tasks", tasks.len()));
        Ok(Ready { device, work, workspace: 0, compiled: false, strategy })
    }

    /// # Safety
    /// As for `Backend::launch`. The context is current.
    #[inline]
    pub unsafe fn launch(&self, stream: Handle, arguments: Arguments<'_>) -> Result<()> {
        // SAFETY: the caller vouches for the memory.
        unsafe {
            match &self.work {
                Work::Kernels(kernels) => kernels.launch(self.device, stream, arguments),
                Work::Bundle(bundle) => bundle.launch(self.device, stream, arguments),
                Work::Gemm(gemm) => self.multiply(gemm, stream, arguments),
                Work::Recording(parts) => parts.iter().try_for_each(|part| match part {
                    Part::Graph { graph, .. } => self.device.enter().and_then(|_current| graph.launch(stream)),
                    Part::Gemm { gemm, pointers, workspace } => {
                        self.multiply(gemm, stream, Arguments { pointers, scalars: &[], workspace: *workspace })
                    }
                }),
            }
        }
    }

    /// # Safety
    /// As for `Backend::launch`.
    unsafe fn multiply(&self, gemm: &Gemm, stream: Handle, arguments: Arguments<'_>) -> Result<()> {
        // cuBLAS loads code as it needs it.
        let _current = self.device.enter()?;
        // SAFETY: the caller's promises are the same.
        unsafe { self.device.blas().expect("it was found when preparing").run(gemm, stream, arguments) }
    }
}

impl Prepared for Ready {
    fn workspace(&self) -> usize {
        self.workspace
    }

    fn kernels(&self) -> usize {
        self.own_kernels().map_or(0, |kernels| kernels.launches.len())
    }

    fn compiled(&self) -> bool {
        self.compiled
    }

    fn strategy(&self) -> String {
        self.strategy.clone()
    }
}
