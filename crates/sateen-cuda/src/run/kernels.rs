//! The loaded kernels of one task, and how they are launched one by one.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use sateen_plan::Result;
use sateen_plan::backend::Arguments;

use super::device::{Device, Module};
use super::driver::{EARLY_START, KernelNode, LaunchConfiguration, call};
use super::library::Handle;
use crate::print::Launch;

pub struct Kernels {
    /// The code of the functions.
    _module: Arc<Module>,
    /// In order, each with its function.
    pub launches: Vec<(Handle, Launch)>,
}

impl KernelNode {
    /// Calls `give` with the description of a launch with these arguments.
    #[inline]
    pub fn with<R>(
        function: Handle,
        launch: &Launch,
        arguments: Arguments<'_>,
        give: impl FnOnce(&KernelNode) -> R,
    ) -> R {
        let &Launch { grid: [x, y], threads, shared_bytes, .. } = launch;
        let mut bytes = launch.parameters.fill(arguments);
        let mut size = bytes.len();
        let [buffer_tag, size_tag] = [1, 2].map(std::ptr::without_provenance_mut::<c_void>);
        let mut extra = [buffer_tag, bytes.as_mut_ptr().cast(), size_tag, (&raw mut size).cast(), null_mut()];
        let (grid, block, parameters, extra) = ([x, y, 1], [threads, 1, 1], null_mut(), extra.as_mut_ptr());
        give(&KernelNode { function, grid, block, shared_bytes, parameters, extra, unused: Default::default() })
    }
}

impl Kernels {
    /// The context must be current.
    pub fn new(module: Arc<Module>, launches: Vec<Launch>) -> Result<Kernels> {
        let found =
            launches.into_iter().map(|launch| Ok((module.function(&launch.name, launch.shared_bytes)?, launch)));
        Ok(Kernels { launches: found.collect::<Result<_>>()?, _module: module })
    }

    /// # Safety
    /// As for `Backend::launch`. The context is current.
    #[inline]
    pub unsafe fn launch(&self, device: &Device, stream: Handle, arguments: Arguments<'_>) -> Result<()> {
        let driver = device.driver;
        // SAFETY: the caller vouches for the memory. The driver copies the parameters, which are laid out as the kernel
        // declares them, before it returns.
        unsafe {
            for (function, launch) in &self.launches {
                KernelNode::with(*function, launch, arguments, |kernel| {
                    let &KernelNode { grid, block, shared_bytes, extra, .. } = kernel;
                    let (attributes, attribute_count) =
                        (&EARLY_START, (device.starts_early && launch.starts_early).into());
                    let configuration =
                        LaunchConfiguration { grid, block, shared_bytes, stream, attributes, attribute_count };
                    call!(driver, cuLaunchKernelEx(&configuration, *function, null_mut(), extra))
                })?;
            }
        }
        Ok(())
    }
}
