//! Kernels that run one after another, as a CUDA graph.
//!
//! A graph is built node by node. Capturing a stream would be shorter, but for as long as a capture lasts, a wait for
//! the whole device by any thread of any library fails, and ends the capture too.

use std::ptr::null;

use parking_lot::Mutex;
use sateen_plan::Result;
use sateen_plan::backend::Arguments;

use super::device::Device;
use super::driver::{EARLY_START_EDGE, KernelNode, call};
use super::library::Handle;
use crate::print::Launch;

/// A graph that is being built, in which each node waits for the one before.
pub struct Chain {
    device: &'static Device,
    graph: Handle,
    nodes: Vec<Handle>,
}

impl Chain {
    /// The context must be current for this and the other methods.
    pub fn new(device: &'static Device) -> Result<Chain> {
        let mut graph = Handle::default();
        // SAFETY: the pointer is to a local.
        unsafe { call!(device.driver, cuGraphCreate(&mut graph, 0)) }?;
        Ok(Chain { device, graph, nodes: Vec::new() })
    }

    /// Adds a kernel.
    ///
    /// # Safety
    /// It could be launched with these arguments whenever the graph is, unless it is given others first.
    pub unsafe fn add(&mut self, function: Handle, launch: &Launch, arguments: Arguments<'_>) -> Result<()> {
        let (driver, graph, mut node) = (self.device.driver, self.graph, Handle::default());
        // SAFETY: the pointers are to locals, and the caller vouches for the kernel.
        KernelNode::with(function, launch, arguments, |kernel| unsafe {
            call!(driver, cuGraphAddKernelNode_v2(&mut node, graph, null(), 0, kernel))
        })?;
        self.nodes.push(node);
        let [.., before, _] = &self.nodes[..] else { return Ok(()) };
        // SAFETY: both nodes are of this graph, and each list has one entry.
        let status = unsafe {
            match driver.cuGraphAddDependencies_v2.filter(|_| launch.starts_early && self.device.starts_early) {
                Some(add) => add(graph, before, &node, &EARLY_START_EDGE, 1),
                None => (driver.cuGraphAddDependencies)(graph, before, &node, 1),
            }
        };
        driver.check(status, "cuGraphAddDependencies")
    }

    pub fn finish(self) -> Result<Graph> {
        let mut executable = Handle::default();
        // SAFETY: the pointer is to a local.
        unsafe { call!(self.device.driver, cuGraphInstantiateWithFlags(&mut executable, self.graph, 0)) }?;
        Ok(Graph { chain: self, executable: Mutex::new(executable) })
    }
}

impl Drop for Chain {
    fn drop(&mut self) {
        if let Ok(_current) = self.device.enter() {
            // SAFETY: this is the last use of the graph and of its nodes.
            unsafe { (self.device.driver.cuGraphDestroy)(self.graph) };
        }
    }
}

/// A graph that is ready to launch. The context must be current for its methods.
pub struct Graph {
    /// The driver finds a node of the executable by the node that it was made from.
    chain: Chain,
    /// Only one thread at a time may use it.
    executable: Mutex<Handle>,
}

impl Graph {
    /// Gives the node with this number other arguments. Launches that are queued already keep theirs.
    ///
    /// # Safety
    /// The node was added with this function and this launch. Otherwise as for [`Chain::add`].
    pub unsafe fn update(
        &self,
        number: usize,
        function: Handle,
        launch: &Launch,
        arguments: Arguments<'_>,
    ) -> Result<()> {
        let (driver, node) = (self.chain.device.driver, self.chain.nodes[number]);
        // SAFETY: the pointers are to locals, and the caller vouches for the rest.
        KernelNode::with(function, launch, arguments, |kernel| unsafe {
            call!(driver, cuGraphExecKernelNodeSetParams_v2(*self.executable.lock(), node, kernel))
        })
    }

    /// # Safety
    /// The stream is alive, and what the nodes were promised holds.
    pub unsafe fn launch(&self, stream: Handle) -> Result<()> {
        // SAFETY: the caller vouches for it.
        unsafe { call!(self.chain.device.driver, cuGraphLaunch(*self.executable.lock(), stream)) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if let Ok(_current) = self.chain.device.enter() {
            // SAFETY: this is the graph's last use; the driver lets a launch that is under way finish.
            unsafe { (self.chain.device.driver.cuGraphExecDestroy)(*self.executable.get_mut()) };
        }
    }
}
