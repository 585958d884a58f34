//! Tasks that are ready to launch: our kernels, a call of cuBLAS, or a graph of either.

use std::any::Any;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use parking_lot::Mutex;
use sateen_plan::backend::{Arguments, Prepared};
use sateen_plan::{Result, Task, error};

use super::blas::Gemm;
use super::device::{Device, Module};
use super::driver::{EARLY_START, LaunchConfiguration, call};
use super::library::Handle;
use crate::print::{Launch, Program};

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
    Kernels {
        launches: Vec<(Handle, Launch)>,
        zeroed: bool,
    },
    Gemm(Gemm),
    /// Only one thread at a time may use a graph.
    Graph(Mutex<Handle>),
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
        let program = Program::new(task, alignments, device.architecture)?;
        let (module, compiled) = device.module(&program)?;
        let Program { launches, workspace, zeroed, strategies, .. } = program;
        let launches = launches.into_iter().map(|launch| Ok((module.function(&launch.name)?, launch)));
        let work = Work::Kernels { launches: launches.collect::<Result<_>>()?, zeroed };
        Ok(Ready { device, work, modules: vec![module], workspace, compiled, strategy: strategies.join("; then ") })
    }

    #[inline]
    pub fn of(prepared: &dyn Prepared) -> Result<&Ready> {
        (prepared as &dyn Any).downcast_ref().ok_or_else(|| error!(Device, "cuda: the task was prepared for the CPU"))
    }

    /// Captures launches as a graph.
    ///
    /// # Safety
    /// As for `Backend::record`. The context is current, and nothing else uses `stream`.
    pub unsafe fn record(
        device: &'static Device,
        stream: Handle,
        launches: &[(&Ready, Arguments<'_>)],
    ) -> Result<Ready> {
        /// Other threads may go on with any call to the driver meanwhile.
        const RELAXED: i32 = 2;
        let (driver, mut graph, mut executable) = (device.driver, Handle::default(), Handle::default());
        // SAFETY: captured launches do not run. The capture always ends, and its graph is destroyed once.
        unsafe {
            call!(driver, cuStreamBeginCapture_v2(stream, RELAXED))?;
            let captured = launches.iter().try_for_each(|(ready, arguments)| ready.launch(stream, *arguments));
            call!(driver, cuStreamEndCapture(stream, &mut graph))?;
            let made = captured.and_then(|()| call!(driver, cuGraphInstantiateWithFlags(&mut executable, graph, 0)));
            (driver.cuGraphDestroy)(graph);
            made?;
        }
        let modules = launches.iter().flat_map(|(ready, _)| ready.modules.iter().cloned()).collect();
        let (work, strategy) = (Work::Graph(Mutex::new(executable)), format!("a graph of {} tasks", launches.len()));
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
                    if *zeroed {
                        call!(driver, cuMemsetD8Async(arguments.workspace, 0, self.workspace, stream))?;
                    }
                    launches.iter().try_for_each(|(function, Launch { grid: [x, y], threads, parameters, .. })| {
                        let configuration = LaunchConfiguration {
                            grid: [*x, *y, 1],
                            block: [*threads, 1, 1],
                            shared_bytes: 0,
                            stream,
                            attributes: &EARLY_START,
                            attribute_count: self.device.starts_early.into(),
                        };
                        let mut bytes = parameters.fill(arguments);
                        let mut size = bytes.len();
                        let [buffer_tag, size_tag] = [1, 2].map(std::ptr::without_provenance_mut::<c_void>);
                        let mut extra =
                            [buffer_tag, bytes.as_mut_ptr().cast(), size_tag, (&raw mut size).cast(), null_mut()];
                        call!(driver, cuLaunchKernelEx(&configuration, *function, null_mut(), extra.as_mut_ptr()))
                    })
                }
                Work::Gemm(gemm) => {
                    self.device.blas().expect("it was found when preparing").run(gemm, stream, arguments)
                }
                Work::Graph(graph) => call!(driver, cuGraphLaunch(*graph.lock(), stream)),
            }
        }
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

impl Drop for Ready {
    fn drop(&mut self) {
        if let Work::Graph(graph) = &mut self.work
            && let Ok(_current) = self.device.enter()
        {
            // SAFETY: this is the graph's last use; the driver lets a replay that is under way finish.
            unsafe { (self.device.driver.cuGraphExecDestroy)(*graph.get_mut()) };
        }
    }
}
