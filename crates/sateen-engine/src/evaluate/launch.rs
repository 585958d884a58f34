//! Binds a plan to memory and launches it.

use std::sync::Arc;

use sateen_math::Scalar;
use sateen_plan::backend::Arguments;
use sateen_plan::plan::{Offset, Pointer, Slot, Step};
use sateen_plan::{Result, ensure};

use super::Arrays;
use super::room::Room;
use super::watch::{self, Launch};
use crate::buffer::{Buffer, Claim, Memory};
use crate::device::{Counter, Device};
use crate::node::Array;
use crate::plans::Executable;

impl Executable {
    /// Runs the plan, and gives its new arrays. The operands must be like those that it was made for in dtype, layout,
    /// alignment and overlap, which is what its key holds. If `destinations` has memory for every output, nothing is new.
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
        let is_new = |number: usize| self.fresh[number].is_some() && destinations.len() < self.fresh.len();
        for (shape, dtype) in self.fresh.iter().flatten().take(self.fresh.len() - destinations.len()) {
            fresh.push(Array::unwritten(shape, *dtype, device)?);
        }
        let (mut room, mut made, mut given) = (Room::new(), fresh.iter(), destinations.iter());
        let outputs = &*room.fill(self.fresh.len(), |number| {
            let array = if is_new(number) { made.next().map(Array::memory) } else { given.next().copied() };
            array.expect("each output has an array").address()
        });
        let arena = if self.plan.arena > 0 { Some(Buffer::allocate(device, self.plan.arena)?) } else { None };
        let address = |slot: &Slot| match *slot {
            Slot::Input(number) => inputs[number].address(),
            Slot::Output(number) => outputs[number],
            Slot::Temporary(number) => arena.as_ref().map_or(0, |arena| arena.start() + self.plan.temporaries[number]),
        };
        let target = |Pointer { slot, offsets }: &Pointer| {
            let advance = |address: usize, offset: &Offset| {
                address.wrapping_add_signed(scalars[offset.scalar].to::<i64>() as isize * offset.factor)
            };
            offsets.iter().fold(address(slot), advance)
        };

        let recording = watch::is_watched() && {
            let made = fresh.iter().map(|array| &array.buffer).chain(&arena);
            watch::note(self, device, inputs, destinations.iter().map(|memory| memory.buffer).chain(made))?
        };
        let mut room = Room::new();
        let buffers = room.fill(inputs.len() + destinations.len(), |number| match inputs.get(number) {
            Some(input) => (&**input.buffer, false),
            None => (&**destinations[number - inputs.len()].buffer, true),
        });
        let _claim = Claim::new(device, buffers)?;
        let backend = device.backend()?;
        device.with_workspace(self.workspace, |workspace| {
            let mut number = 0;
            for step in &self.plan.steps {
                match step {
                    Step::Launch { pointers: places, scalars: slots, .. } => {
                        let mut rooms = (Room::new(), Room::new());
                        let pointers = &*rooms.0.fill(places.len(), |number| target(&places[number]));
                        let scalars = &*rooms.1.fill(slots.len(), |number| scalars[slots[number]]);
                        let arguments = Arguments { pointers, scalars, workspace };
                        // SAFETY: the plan touches only elements of these layouts and of its arena, all of them alive
                        // and on this device, and the claim keeps other threads and queues off the shared ones.
                        unsafe { backend.launch(&*self.prepared[number], arguments) }?;
                        if recording {
                            watch::log(Launch {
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
