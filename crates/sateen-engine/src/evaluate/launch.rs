//! Binds a plan to memory and launches it.

use std::sync::Arc;

use sateen_math::Scalar;
use sateen_plan::backend::{Address, Arguments};
use sateen_plan::plan::{Slot, Step};
use sateen_plan::{Result, ensure};
use smallvec::SmallVec;

use super::{Arrays, Executable};
use crate::buffer::{Buffer, Claim};
use crate::device::Counter;
use crate::record::{self, Launch};
use crate::{Array, Device};

/// The first element of an array, and what keeps it alive.
#[derive(Clone, Copy)]
pub(crate) struct Memory<'a> {
    pub buffer: &'a Arc<Buffer>,
    pub address: Address,
}

impl Executable {
    /// Runs the plan, and gives its new arrays. The operands must be like those that it was made for in dtype, layout,
    /// alignment and overlap, which is what its key holds.
    #[inline]
    pub(crate) fn run(
        self: &Arc<Self>,
        device: &Device,
        inputs: &[Memory<'_>],
        scalars: &[Scalar],
        destinations: &[Memory<'_>],
    ) -> Result<Arrays> {
        // Everything is allocated before anything is written.
        let (mut fresh, mut outputs, mut given) = (Arrays::new(), SmallVec::<[Address; 4]>::new(), destinations.iter());
        for output in &self.fresh {
            if let Some((shape, dtype)) = output {
                fresh.push(Array::unwritten(shape, *dtype, device)?);
            }
            let array = if output.is_some() { fresh.last().map(Array::memory) } else { given.next().copied() };
            outputs.push(array.expect("each output has an array").address);
        }
        let arena = if self.plan.arena > 0 { Some(Buffer::allocate(device, self.plan.arena)?) } else { None };
        let address = |slot: &Slot| match *slot {
            Slot::Input(number) => inputs[number].address,
            Slot::Output(number) => outputs[number],
            Slot::Temporary(number) => arena.as_ref().map_or(0, |(_, start)| start + self.plan.temporaries[number]),
        };

        let recording = record::is_active();
        if recording {
            ensure!(
                self.prepared.len() == self.plan.steps.len(),
                Value,
                "record: checking indices waits for the device; use the mode `clip` or `wrap`"
            );
            let arrays = inputs.iter().chain(destinations).copied().chain(fresh.iter().map(Array::memory));
            record::keep(device, arrays.map(|array| array.buffer).chain(arena.iter().map(|(buffer, _)| buffer)))?;
        }
        let (reads, writes) = (
            inputs.iter().map(|array| (&**array.buffer, false)),
            destinations.iter().map(|array| (&**array.buffer, true)),
        );
        let mut claim = Claim::default();
        claim.take(device, reads.chain(writes))?;
        let backend = device.backend()?;
        device.with_workspace(self.workspace, |workspace| {
            let mut number = 0;
            for step in &self.plan.steps {
                match step {
                    Step::Launch { pointers: places, scalars: slots, .. } => {
                        let (mut pointers, given) = (SmallVec::<[Address; 8]>::new(), scalars);
                        let mut scalars = SmallVec::<[Scalar; 6]>::new();
                        for slot in places {
                            pointers.push(address(slot));
                        }
                        for &slot in slots {
                            scalars.push(given[slot]);
                        }
                        let arguments = Arguments { pointers: &pointers, scalars: &scalars, workspace };
                        // SAFETY: the plan touches only elements of these layouts and of its arena, all of them alive
                        // and on this device, and the claim keeps other threads and queues off the shared ones.
                        unsafe { backend.launch(&*self.prepared[number], arguments) }?;
                        if recording {
                            record::log(Launch {
                                executable: self.clone(),
                                number,
                                pointers: pointers.to_vec(),
                                scalars: scalars.to_vec(),
                            });
                        }
                        number += 1;
                    }
                    Step::Check { witness, extent } => {
                        let mut bytes = [0; 8];
                        // SAFETY: an earlier launch on this queue wrote an `i64` there.
                        unsafe { backend.download(address(witness), &mut bytes) }?;
                        let index = i64::from_le_bytes(bytes);
                        ensure!(index == 0, Index, "index {index} is out of range for an axis of extent {extent}");
                    }
                }
            }
            device.count(Counter::Launches, number);
            Ok(())
        })?;
        Ok(fresh)
    }
}
