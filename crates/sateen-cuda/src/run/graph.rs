//! Kernels that run one after another, as a CUDA graph.
//!
//! The graph is built node by node. Capturing a stream would be shorter, but for as long as a capture lasts, a wait for
//! the whole device by any thread of any library fails, and ends the capture too.

use std::ffi::{c_uint, c_void};
use std::ptr::{null, null_mut};

use parking_lot::Mutex;
use sateen_plan::Result;
use sateen_plan::backend::Address;

use super::device::Device;
use super::driver::{EARLY_START_EDGE, KernelNode, MemsetNode, call};
use super::library::Handle;
use crate::print::Launch;

/// A graph that is being built. The context must be current while it lives.
pub struct Chain {
    device: &'static Device,
    graph: Handle,
    last: Option<Handle>,
    last_is_kernel: bool,
}

impl Chain {
    pub fn new(device: &'static Device) -> Result<Chain> {
        let mut graph = Handle::default();
        // SAFETY: the pointer is to a local.
        unsafe { call!(device.driver, cuGraphCreate(&mut graph, 0)) }?;
        Ok(Chain { device, graph, last: None, last_is_kernel: false })
    }

    /// Adds a node that zeroes some bytes.
    ///
    /// # Safety
    /// They are valid whenever the graph is launched.
    pub unsafe fn zero(&mut self, address: Address, bytes: usize) -> Result<()> {
        let memset = MemsetNode { address, pitch: bytes, value: 0, element_size: 1, width: bytes, height: 1 };
        let (device, mut node) = (self.device, Handle::default());
        // SAFETY: the pointers are to locals, and the caller vouches for the memory.
        unsafe {
            call!(device.driver, cuGraphAddMemsetNode(&mut node, self.graph, null(), 0, &memset, device.context))
        }?;
        self.link(node, false, false)
    }

    /// Adds a kernel, whose parameters the driver copies from `extra`.
    ///
    /// # Safety
    /// The kernel could be launched with these values whenever the graph is.
    pub unsafe fn kernel(
        &mut self,
        function: Handle,
        grid: [c_uint; 3],
        block: [c_uint; 3],
        &Launch { shared_bytes, starts_early, .. }: &Launch,
        extra: *mut *mut c_void,
    ) -> Result<()> {
        let (parameters, unused, mut node) = (null_mut(), Default::default(), Handle::default());
        let kernel = KernelNode { function, grid, block, shared_bytes, parameters, extra, unused };
        // SAFETY: the pointers are to locals, and the caller vouches for the kernel.
        unsafe { call!(self.device.driver, cuGraphAddKernelNode_v2(&mut node, self.graph, null(), 0, &kernel)) }?;
        self.link(node, true, starts_early)
    }

    /// Makes a new node wait for the one before it.
    fn link(&mut self, node: Handle, is_kernel: bool, starts_early: bool) -> Result<()> {
        let (driver, is_early) = (self.device.driver, self.last_is_kernel && starts_early);
        self.last_is_kernel = is_kernel;
        let Some(last) = self.last.replace(node) else { return Ok(()) };
        // SAFETY: both nodes are of this graph, and each list has one entry.
        let status = unsafe {
            match driver.cuGraphAddDependencies_v2.filter(|_| is_early && self.device.starts_early) {
                Some(add) => add(self.graph, &last, &node, &EARLY_START_EDGE, 1),
                None => (driver.cuGraphAddDependencies)(self.graph, &last, &node, 1),
            }
        };
        driver.check(status, "cuGraphAddDependencies")
    }

    pub fn finish(self) -> Result<Graph> {
        let mut executable = Handle::default();
        // SAFETY: the pointer is to a local.
        unsafe { call!(self.device.driver, cuGraphInstantiateWithFlags(&mut executable, self.graph, 0)) }?;
        Ok(Graph { device: self.device, executable: Mutex::new(executable) })
    }
}

impl Drop for Chain {
    fn drop(&mut self) {
        // SAFETY: this is the graph's last use; what was instantiated from it does not refer to it.
        unsafe { (self.device.driver.cuGraphDestroy)(self.graph) };
    }
}

/// A graph that is ready to launch.
pub struct Graph {
    device: &'static Device,
    /// Only one thread at a time may use it.
    executable: Mutex<Handle>,
}

impl Graph {
    /// # Safety
    /// The context is current, the stream is alive, and what the nodes were promised holds.
    pub unsafe fn launch(&self, stream: Handle) -> Result<()> {
        // SAFETY: the caller vouches for it.
        unsafe { call!(self.device.driver, cuGraphLaunch(*self.executable.lock(), stream)) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if let Ok(_current) = self.device.enter() {
            // SAFETY: this is the graph's last use; the driver lets a replay that is under way finish.
            unsafe { (self.device.driver.cuGraphExecDestroy)(*self.executable.get_mut()) };
        }
    }
}
