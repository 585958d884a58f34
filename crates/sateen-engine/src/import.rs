//! Views of memory that another library owns.

use std::any::Any;

use sateen_math::DType;
use sateen_plan::backend::ALIGNMENT;
use sateen_plan::{Layout, Result, ensure};

use crate::buffer::Buffer;
use crate::device::Device;
use crate::exports;
use crate::node::{Array, Elements};
use crate::overlap::Footprint;

/// Memory that is not Sateen's.
pub struct Foreign {
    /// The address of the first element.
    pub address: usize,
    /// The elements' dtype.
    pub dtype: DType,
    /// Where the other elements lie.
    pub layout: Layout,
    /// The device, whose stream is ordered after the owner's last use of the memory.
    pub device: Device,
    /// Whether Sateen may write to it. It will not if two elements share a position.
    pub writable: bool,
    /// What keeps the memory alive, or `None` if it is only borrowed. It is dropped once the last view has gone and the
    /// work queued on it is done: on any thread, under any of the engine's locks.
    pub owner: Option<Box<dyn Any + Send + Sync>>,
}

impl Array {
    /// Views foreign memory with no copy. The address must be a multiple of the size of one real part. The owner is
    /// dropped at once if there are no elements, or if they lie in a live [`Export`](crate::Export).
    ///
    /// # Safety
    /// Every element is valid memory of the device until the owner is dropped, or if there is none, whenever the array,
    /// a view of it or a term on it is used. Nothing else writes it while Sateen reads, or touches it while Sateen writes.
    pub unsafe fn from_foreign(foreign: Foreign) -> Result<Array> {
        let Foreign { address, dtype, layout, device, writable, owner } = foreign;
        let address = if layout.size() == 0 { ALIGNMENT } else { address };
        let aligned = address != 0 && address.is_multiple_of(dtype.real().size());
        ensure!(aligned, Value, "cannot view {dtype} elements at the misaligned address {address:#x} without a copy");
        device.backend()?;
        let span = Footprint { address, dtype, layout: &layout }.span();
        let owner = owner.map(|owner| match span.is_empty() {
            true => Box::new(()),
            false => exports::holder_of(&device, &span).map_or(owner, |buffer| Box::new(buffer)),
        });
        let (offset, buffer) = (address.wrapping_sub(span.start), Buffer::foreign(&device, span, owner));
        Ok(Elements { buffer, offset, dtype, writable: writable && layout.is_injective(), layout, device }.into())
    }
}
