//! Runs a tiny kernel's fixed list of calls.

use sateen_plan::Result;
use sateen_plan::backend::{Address, Arguments};

use crate::loops::BlockPtr;
use crate::loops::map::Output;
use crate::prepare::kernel::straight::{Call, Place, Straight};
use crate::workers::Workers;

/// # Safety
/// As for `Backend::launch`.
pub unsafe fn run(kernel: &Straight, workers: &Workers, arguments: Arguments<'_>) -> Result<()> {
    // SAFETY: the caller's promise.
    workers.run(1, 1, kernel.scratch, |scratch, _| unsafe { make_calls(kernel, arguments, scratch) })
}

/// # Safety
/// The arguments are as a launch requires, and `scratch` has this kernel's size.
#[inline(always)]
unsafe fn make_calls(kernel: &Straight, Arguments { pointers, scalars, .. }: Arguments<'_>, scratch: Address) {
    let locate = |place: &Place| {
        let address = pointers.get(place.pointer).unwrap_or(&scratch).wrapping_add(place.blocks.address);
        BlockPtr { address, ..place.blocks }
    };
    for (call, place) in &kernel.calls {
        let to = locate(place).address;
        let output = Output::new(if place.blocks.step == 0 { 1 } else { kernel.lanes }, to);
        // SAFETY: the caller's promise. Each buffer has its slack, and memory is used in place only in whole blocks.
        unsafe {
            match call {
                Call::Scalar { number, copier } => copier.splat_scalar(scalars[*number], to),
                Call::Constant { value, copier } => copier.splat_scalar(*value, to),
                Call::Splat { from, copier } => copier.splat(locate(from).address, to),
                Call::Copy { from, copier, pads } => {
                    copier.copy_run(locate(from).address, to, kernel.lanes);
                    if *pads {
                        copier.pad(to, kernel.lanes);
                    }
                }
                Call::Map { work, operands } => work.run(operands, locate, output),
            }
        }
    }
}
