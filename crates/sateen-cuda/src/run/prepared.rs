//! Tasks that are ready to launch: our kernels, a call of cuBLAS, or a recording of either.

use std::any::Any;
use std::ffi::{c_uint, c_void};
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::Arc;

use sateen_plan::backend::{Address, Arguments, Prepared};
use sateen_plan::{Result, Task, error};

use super::blas::Gemm;
use super::device::{Device, Module};
use super::driver::{EARLY_START, LaunchConfiguration, call};
use super::graph::{Chain, Graph};
use super::library::Handle;
use crate::print::{Launch, Program, wants_tensor_cores};

pub struct Ready {
    device: &'static Device,
    work: Work,
    /// The code that it launches.
    modules: Vec<Arc<Module>>,
    workspace: usize,
    compiled: bool,
    strategy: String,
}

enum Work {
    Kernels { launches: Vec<(Handle, Launch)>, zeroed: Range<usize> },
    Gemm(Gemm),
    Recording(Vec<Part>),
}

/// A stretch of a recording. Only capturing a stream could put a call of cuBLAS in a graph, so each is made again.
enum Part {
    Graph(Graph),
    Gemm { gemm: Gemm, pointers: Vec<Address>, workspace: Address },
}

/// Calls `give` with a kernel's grid, its block, and the `extra` list that holds its parameters.
#[inline]
fn with_parameters(
    Launch { grid: [x, y], threads, parameters, .. }: &Launch,
    arguments: Arguments<'_>,
    give: impl FnOnce([c_uint; 3], [c_uint; 3], *mut *mut c_void) -> Result<()>,
) -> Result<()> {
    let mut bytes = parameters.fill(arguments);
    let mut size = bytes.len();
    let [buffer_tag, size_tag] = [1, 2].map(std::ptr::without_provenance_mut::<c_void>);
    let mut extra = [buffer_tag, bytes.as_mut_ptr().cast(), size_tag, (&raw mut size).cast(), null_mut()];
    give([*x, *y, 1], [*threads, 1, 1], extra.as_mut_ptr())
}

impl Ready {
    /// The context must be current.
    pub fn new(device: &'static Device, task: &Task, alignments: &[usize]) -> Result<Ready> {
        if let Task::Matmul(matmul) = task
            && let Some(gemm) = Gemm::new(matmul, alignments).filter(|_| device.blas().is_some())
        {
            let (workspace, work) = (gemm.workspace(), Work::Gemm(gemm));
            return Ok(Ready {
                device,
                work,
                modules: Vec::new(),
                workspace,
                compiled: false,
                strategy: "cuBLAS".into(),
            });
        }
        let wanted = matches!(task, Task::Matmul(matmul) if wants_tensor_cores(matmul, device.architecture));
        let tensor_cores = wanted && device.has_exact_tensor_cores()?;
        Ready::of_program(device, Program::new(task, alignments, device.architecture, tensor_cores)?)
    }

    /// The context must be current.
    pub fn of_program(device: &'static Device, program: Program) -> Result<Ready> {
        let (module, compiled) = device.module(&program)?;
        let Program { launches, workspace, zeroed, strategies, .. } = program;
        let launches =
            launches.into_iter().map(|launch| Ok((module.function(&launch.name, launch.shared_bytes)?, launch)));
        let work = Work::Kernels { launches: launches.collect::<Result<_>>()?, zeroed };
        Ok(Ready { device, work, modules: vec![module], workspace, compiled, strategy: strategies.join("; then ") })
    }

    #[inline]
    pub fn of(prepared: &dyn Prepared) -> Result<&Ready> {
        (prepared as &dyn Any).downcast_ref().ok_or_else(|| error!(Device, "cuda: the task was prepared for the CPU"))
    }

    /// Packs each run of our kernels as a graph.
    ///
    /// # Safety
    /// As for `Backend::record`. The context is current.
    pub unsafe fn record(device: &'static Device, tasks: &[(&Ready, Arguments<'_>)]) -> Result<Ready> {
        let (mut parts, mut open) = (Vec::new(), None::<Chain>);
        for &(ready, arguments) in tasks {
            match &ready.work {
                Work::Kernels { launches, zeroed } => {
                    let mut chain = open.take().map_or_else(|| Chain::new(device), Ok)?;
                    // SAFETY: the caller vouches for the memory at each replay, and the recording keeps the modules.
                    unsafe {
                        if !zeroed.is_empty() {
                            chain.zero(arguments.workspace + zeroed.start, zeroed.len())?;
                        }
                        for (function, launch) in launches {
                            with_parameters(launch, arguments, |grid, block, extra| {
                                chain.kernel(*function, grid, block, launch, extra)
                            })?;
                        }
                    }
                    open = Some(chain);
                }
                Work::Gemm(gemm) => {
                    parts.extend(open.take().map(Chain::finish).transpose()?.map(Part::Graph));
                    let Arguments { pointers, workspace, .. } = arguments;
                    parts.push(Part::Gemm { gemm: gemm.clone(), pointers: pointers.into(), workspace });
                }
                Work::Recording(_) => return Err(error!(Value, "record: a replay cannot be recorded")),
            }
        }
        parts.extend(open.map(Chain::finish).transpose()?.map(Part::Graph));
        let modules = tasks.iter().flat_map(|(ready, _)| ready.modules.iter().cloned()).collect();
        let (work, strategy) = (Work::Recording(parts), format!("a recording of {} tasks", tasks.len()));
        Ok(Ready { device, work, modules, workspace: 0, compiled: false, strategy })
    }

    /// # Safety
    /// As for `Backend::launch`. The context is current.
    #[inline]
    pub unsafe fn launch(&self, stream: Handle, arguments: Arguments<'_>) -> Result<()> {
        let driver = self.device.driver;
        // SAFETY: the caller vouches for the memory. The driver copies the parameters, which are laid out as the kernel
        // declares them, before it returns.
        unsafe {
            match &self.work {
                Work::Kernels { launches, zeroed } => {
                    if !zeroed.is_empty() {
                        call!(driver, cuMemsetD8Async(arguments.workspace + zeroed.start, 0, zeroed.len(), stream))?;
                    }
                    launches.iter().try_for_each(|(function, launch)| {
                        with_parameters(launch, arguments, |grid, block, extra| {
                            let configuration = LaunchConfiguration {
                                grid,
                                block,
                                shared_bytes: launch.shared_bytes,
                                stream,
                                attributes: &EARLY_START,
                                attribute_count: (self.device.starts_early && launch.starts_early).into(),
                            };
                            call!(driver, cuLaunchKernelEx(&configuration, *function, null_mut(), extra))
                        })
                    })
                }
                Work::Gemm(gemm) => self.multiply(gemm, stream, arguments),
                Work::Recording(parts) => parts.iter().try_for_each(|part| match part {
                    Part::Graph(graph) => self.device.enter().and_then(|_current| graph.launch(stream)),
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

    fn compiled(&self) -> bool {
        self.compiled
    }

    fn strategy(&self) -> String {
        self.strategy.clone()
    }
}
