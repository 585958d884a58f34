//! Binds a plan to memory and launches it.

use std::sync::Arc;

use sateen_math::Scalar;
use sateen_plan::backend::{Address, Arguments};
use sateen_plan::plan::{Slot, Step};
use sateen_plan::{Result, ensure};

use super::{Arrays, Executable, Room};
use crate::buffer::{Buffer, Claim};
use crate::device::Counter;
use crate::record::{self, Launch};
use crate::{Array, Device, interrupt};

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
        let mut fresh = Arrays::new();
        for (shape, dtype) in self.fresh.iter().flatten() {
            fresh.push(Array::unwritten(shape, *dtype, device)?);
        }
        let (mut room, mut made, mut given) = (Room::new(), fresh.iter(), destinations.iter());
        let outputs = &*room.fill(self.fresh.len(), |number| {
            let array =
                if self.fresh[number].is_some() { made.next().map(Array::memory) } else { given.next().copied() };
            array.expect("each output has an array").address
        });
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
        let mut room = Room::new();
        let buffers = room.fill(inputs.len() + destinations.len(), |number| match inputs.get(number) {
            Some(input) => (&**input.buffer, false),
            None => (&**destinations[number - inputs.len()].buffer, true),
        });
        let _claim = Claim::new(device, buffers)?;
        let backend = device.backend()?;
        device.with_workspace(self.workspace, |workspace| {
            let (mut number, mut overwrite) = (0, None);
            for step in &self.plan.steps {
                match step {
                    Step::Launch { pointers: places, scalars: slots, .. } => {
                        let mut rooms = (Room::new(), Room::new());
                        let pointers = &*rooms.0.fill(places.len(), |number| address(&places[number]));
                        let scalars = &*rooms.1.fill(slots.len(), |number| scalars[slots[number]]);
                        let arguments = Arguments { pointers, scalars, workspace };
                        let exists =
                            |slot: &Slot| matches!(*slot, Slot::Output(output) if self.fresh[output].is_none());
                        if overwrite.is_none() && places.iter().any(exists) {
                            overwrite = Some(interrupt::overwrite());
                        }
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
