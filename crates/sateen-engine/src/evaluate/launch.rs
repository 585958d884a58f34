//! Binds a plan to memory and launches it.

use std::sync::Arc;

use sateen_cpu::interrupt;
use sateen_math::Scalar;
use sateen_plan::backend::{Address, Arguments};
use sateen_plan::linalg::Check;
use sateen_plan::loops::{Repeat, Rows};
use sateen_plan::plan::{Offset, Pointer, Slot, Step};
use sateen_plan::{Backend, Plan, Result, Task};

use super::room::Room;
use super::watch::{self, Launch};
use super::{Arrays, decompose};
use crate::buffer::{Buffer, Claim, Memory};
use crate::device::{Counter, Device};
use crate::node::Array;
use crate::plans::{Bundle, Executable};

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

        let recording = watch::is_watched() && {
            let made = fresh.iter().map(|array| &array.buffer).chain(&arena);
            watch::note(self, device, inputs, destinations.iter().map(|memory| memory.buffer).chain(made))?
        };
        // New results come first among the destinations, and need no claim: the marks of deferred work keep others off.
        let new = if destinations.len() == self.fresh.len() {
            self.fresh.iter().map_while(Option::as_ref).count()
        } else {
            0
        };
        let (mut room, written) = (Room::new(), &destinations[new..]);
        let buffers = room.fill(inputs.len() + written.len(), |number| match inputs.get(number) {
            Some(input) => (&**input.buffer, false),
            None => (&**written[number - inputs.len()].buffer, true),
        });
        let _claim = Claim::new(device, buffers)?;
        let backend = device.backend()?;
        let bundles = if device.is_cpu() || recording { &[] } else { self.bundles(backend) };
        device.with_workspace(self.workspace, |workspace| {
            let mut launcher = Launcher { executable: self, bundles, backend, workspace, recording, next: 0, count: 0 };
            // SAFETY: the plan touches only elements of these layouts and of its arena, all of them alive and on this
            // device, and the claim keeps other threads and queues off the shared ones.
            let result = unsafe { launcher.run(&self.plan, &self.fresh, address, scalars) };
            device.count(Counter::Launches, launcher.count);
            result
        })?;
        Ok(fresh)
    }
}

/// What queueing one step of a loop costs the host at least, in cycles.
const STEP_CYCLES: usize = 256;

/// Launches the steps of a plan, and of the loops within it.
struct Launcher<'a> {
    executable: &'a Arc<Executable>,
    bundles: &'a [Option<Bundle>],
    backend: &'a dyn Backend,
    workspace: Address,
    recording: bool,
    /// The number of the prepared task that comes next.
    next: usize,
    /// The launches so far.
    count: usize,
}

impl Launcher<'_> {
    /// Runs a plan. An output for which `fresh` has `None` is an existing array.
    ///
    /// # Safety
    /// The slots' addresses and the scalars are what `Backend::launch` needs for each of the plan's launches.
    #[inline(always)]
    unsafe fn run<T>(
        &mut self,
        plan: &Plan,
        fresh: &[Option<T>],
        address: impl Fn(&Slot) -> Address,
        scalars: &[Scalar],
    ) -> Result<()> {
        let target = |Pointer { slot, offsets }: &Pointer| {
            let advance = |address: usize, offset: &Offset| {
                address.wrapping_add_signed(scalars[offset.scalar].to::<i64>() as isize * offset.factor)
            };
            offsets.iter().fold(address(slot), advance)
        };
        let exists =
            |place: &Pointer| matches!(place.slot, Slot::Output(n) if fresh.get(n).is_some_and(Option::is_none));
        let mut overwrite = None;
        let mut steps = plan.steps.iter();
        while let Some(step) = steps.next() {
            match step {
                Step::Launch { task, pointers, scalars: slots } => {
                    let Launcher { executable, workspace, next: number, .. } = *self;
                    let (launches, prepared, places, slots) = match self.bundles.get(number) {
                        Some(Some(Bundle { launches, prepared, pointers, scalars })) => {
                            steps = steps.as_slice()[launches - 1..].iter();
                            (*launches, &**prepared, pointers, scalars)
                        }
                        _ => (1, &*executable.prepared[number], pointers, slots),
                    };
                    let mut rooms = (Room::new(), Room::new());
                    let pointers = &*rooms.0.fill(places.len(), |number| target(&places[number]));
                    let scalars = &*rooms.1.fill(slots.len(), |number| scalars[slots[number]]);
                    if overwrite.is_none() && places.iter().any(exists) {
                        overwrite = Some(interrupt::overwrite());
                    }
                    let arguments = Arguments { pointers, scalars, workspace };
                    // SAFETY: the caller's promise.
                    unsafe {
                        match task {
                            Task::Linalg(_) => decompose::launch(self.backend, prepared, arguments),
                            _ => self.backend.launch(prepared, arguments),
                        }
                    }?;
                    if self.recording {
                        let (pointers, scalars) = (pointers.to_vec(), scalars.to_vec());
                        watch::log(Launch { executable: executable.clone(), number, pointers, scalars });
                    }
                    (self.next, self.count) = (number + launches, self.count + launches);
                }
                // SAFETY: the caller's promise.
                Step::Repeat(repeat) => unsafe { self.repeat(repeat, &target, scalars) }?,
                Step::Check { check: Check::Matrix(_), .. } if self.recording => {}
                Step::Check { witness, check } => {
                    let mut bytes = [0; 8];
                    // SAFETY: an earlier launch on this queue wrote an `i64` there.
                    unsafe { self.backend.download(address(witness), &mut bytes) }?;
                    if bytes != [0; 8] {
                        return Err(check.error(i64::from_le_bytes(bytes)));
                    }
                }
            }
        }
        Ok(())
    }

    /// Runs a loop's body for each row.
    ///
    /// # Safety
    /// As for [`Launcher::run`], for the plan that has the loop, whose pointers `target` finds.
    #[inline(never)]
    unsafe fn repeat(&mut self, repeat: &Repeat, target: &dyn Fn(&Pointer) -> Address, outer: &[Scalar]) -> Result<()> {
        let Repeat { count, body, carried, .. } = repeat;
        let locate = |rows: &Rows| (target(&rows.pointer).wrapping_add_signed(rows.start), rows.stride);
        let mut inputs = Vec::from_iter(carried.iter().map(|turns| &turns.first).chain(&repeat.inputs).map(locate));
        let written = |turn: usize| carried.iter().map(move |turns| &turns.written[turn]).chain(&repeat.outputs);
        let outputs = [0, 1].map(|turn| Vec::from_iter(written(turn).map(locate)));
        let (arena, first, mut scalars) = (target(&repeat.scratch), self.next, Vec::new());
        for step in 0..*count {
            interrupt::check(STEP_CYCLES)?;
            let left = count - 1 - step;
            let (row, outputs) = (if repeat.reverse { left } else { step }, &outputs[left % 2]);
            scalars.clear();
            scalars.extend(repeat.scalars.iter().map(|scalar| scalar.map_or(Scalar::new(row as i64), |n| outer[n])));
            let in_row = |(start, stride): (Address, isize)| start.wrapping_add_signed(row as isize * stride);
            let address = |slot: &Slot| match *slot {
                Slot::Input(number) => in_row(inputs[number]),
                Slot::Output(number) => in_row(outputs[number]),
                Slot::Temporary(number) => arena + body.temporaries[number],
            };
            self.next = first;
            // SAFETY: the caller's promise, which covers every row of the loop's operands and results, and its scratch.
            unsafe { self.run::<()>(body, &[], address, &scalars) }?;
            inputs[..carried.len()].copy_from_slice(&outputs[..carried.len()]);
        }
        Ok(())
    }
}
