//! Several tasks as one graph, which the host launches in less time than their kernels one by one.
//!
//! Addresses and scalars may change from launch to launch: the nodes that read those are then updated.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use sateen_math::Scalar;
use sateen_plan::Result;
use sateen_plan::backend::{Address, Arguments};

use super::device::Device;
use super::graph::{Chain, Graph};
use super::kernels::Kernels;
use super::library::Handle;
use crate::print::{Argument, Launch};

/// One task of a bundle.
pub struct Part {
    pub kernels: Arc<Kernels>,
    /// Which of the bundle's pointers and scalars are its own.
    pub pointers: Range<usize>,
    pub scalars: Range<usize>,
}

impl Part {
    fn own<'a>(&self, Arguments { pointers, scalars, workspace }: Arguments<'a>) -> Arguments<'a> {
        Arguments { pointers: &pointers[self.pointers.clone()], scalars: &scalars[self.scalars.clone()], workspace }
    }
}

pub struct Bundle {
    parts: Vec<Part>,
    /// It is made at the first launch.
    graph: Mutex<Option<Built>>,
}

/// A graph, and the arguments that its nodes have.
struct Built {
    graph: Graph,
    /// A graph's launches wait for each other, whatever their streams, so only this one launches it.
    stream: Handle,
    pointers: Vec<Address>,
    scalars: Vec<Scalar>,
    workspace: Address,
}

impl Bundle {
    pub fn new(parts: Vec<Part>) -> Bundle {
        Bundle { parts, graph: Mutex::new(None) }
    }

    /// The nodes of its graph.
    fn nodes(&self) -> impl Iterator<Item = (&Part, Handle, &Launch)> {
        self.parts
            .iter()
            .flat_map(|part| part.kernels.launches.iter().map(move |(function, launch)| (part, *function, launch)))
    }

    /// # Safety
    /// As for `Backend::launch`. The context is current.
    pub unsafe fn launch(&self, device: &'static Device, stream: Handle, arguments: Arguments<'_>) -> Result<()> {
        let (_current, mut kept) = (device.enter()?, self.graph.lock());
        // SAFETY: the caller vouches for these arguments, and every node has them when the graph is launched. After an
        // error some might not, so the graph is then dropped.
        unsafe {
            let built = match kept.take() {
                Some(built) if built.stream != stream => {
                    *kept = Some(built);
                    drop(kept);
                    return self
                        .parts
                        .iter()
                        .try_for_each(|part| part.kernels.launch(device, stream, part.own(arguments)));
                }
                Some(built) => self.update(built, arguments)?,
                None => self.build(device, stream, arguments)?,
            };
            kept.insert(built).graph.launch(stream)
        }
    }

    /// # Safety
    /// As for [`Bundle::launch`].
    unsafe fn build(&self, device: &'static Device, stream: Handle, arguments: Arguments<'_>) -> Result<Built> {
        let mut chain = Chain::new(device)?;
        for (part, function, launch) in self.nodes() {
            // SAFETY: the caller vouches for the arguments.
            unsafe { chain.add(function, launch, part.own(arguments)) }?;
        }
        let Arguments { pointers, scalars, workspace } = arguments;
        let (pointers, scalars) = (pointers.into(), scalars.into());
        Ok(Built { graph: chain.finish()?, stream, pointers, scalars, workspace })
    }

    /// Gives the arguments to the nodes that have others.
    ///
    /// # Safety
    /// As for [`Bundle::launch`].
    unsafe fn update(&self, mut built: Built, arguments: Arguments<'_>) -> Result<Built> {
        let before = Arguments { pointers: &built.pointers, scalars: &built.scalars, workspace: built.workspace };
        for (node, (part, function, launch)) in self.nodes().enumerate() {
            let (old, new) = (part.own(before), part.own(arguments));
            let has_changed = |argument| match argument {
                Argument::Pointer(number) => old.pointers[number] != new.pointers[number],
                Argument::Workspace => old.workspace != new.workspace,
                Argument::Scalar(number) => old.scalars[number].to_bytes() != new.scalars[number].to_bytes(),
            };
            if launch.parameters.arguments().any(has_changed) {
                // SAFETY: the node was added for this launch, and the caller vouches for the arguments.
                unsafe { built.graph.update(node, function, launch, new) }?;
            }
        }
        built.pointers.copy_from_slice(arguments.pointers);
        built.scalars.copy_from_slice(arguments.scalars);
        built.workspace = arguments.workspace;
        Ok(built)
    }
}
