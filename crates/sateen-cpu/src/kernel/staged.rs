//! Runs a reduction in two stages where its logical order would jump about in memory.

use sateen_plan::backend::{Address, Arguments};
use sateen_plan::fusion::Stages;
use sateen_plan::kernel::{Action, Instruction};
use sateen_plan::reducer::Reducer;
use sateen_plan::{Kernel, Result};
use smallvec::SmallVec;

use super::accesses::{Traffic, traffic};
use super::staggered::{self, Staggered};
use super::tiling::takes_any_order;
use crate::memory::Arena;
use crate::workers::Workers;
use crate::{Cpu, Runnable};

/// The most memory for the states between the stages.
const MAX_BYTES: usize = 1 << 23;
/// The least block at which the second stage is a small part of the work.
const MIN_BLOCK: usize = 8;
/// The same, where it interprets a reducer and one stage would transpose nothing.
const MIN_INTERPRETED_BLOCK: usize = 128;
/// The least block that is as quick as longer, staggered ones.
const AMPLE_BLOCK: usize = 32;

pub struct Staged {
    kernels: [Box<dyn Runnable>; 2],
    block: usize,
    /// The number of the launch's pointers that they take. The others lie at `offsets` in the workspace.
    pointers: usize,
    offsets: Vec<usize>,
    /// Where the kernels' own workspace starts.
    rest: usize,
}

/// Whether an access is slow enough to read in the order of level 1 that it gains by blocks of this length.
fn gains(access: &Traffic, kernel: &Kernel, block: usize, cpu: &Cpu) -> bool {
    let (order, reduced) = (access.axes(), kernel.axes_of(1));
    let last = reduced.end - 1;
    match order[..] {
        // A kept axis comes between short runs, which are too long to share cache lines.
        [fastest, next, ..] if fastest == last && next < reduced.start => {
            let interpreted = |instruction: &Instruction| {
                matches!(instruction.action, Action::Reduce(Reducer::Moments | Reducer::Custom(_), _))
            };
            (block >= MIN_INTERPRETED_BLOCK || !kernel.body.instructions.iter().any(interpreted))
                && (1 << 10..1 << 15).contains(&(access.strides[next] * access.size))
                && access.bytes >= cpu.caches.last / 4
        }
        _ => is_transposed(access, kernel, cpu) && kernel.axes[last].extent > 4 * MIN_BLOCK,
    }
}

/// Whether an access is transposed, and too large for that to cost nothing.
fn is_transposed(access: &Traffic, kernel: &Kernel, cpu: &Cpu) -> bool {
    access.transposed_axis(kernel).is_some()
        && access.strides[kernel.axes.len() - 1] > 0
        && access.bytes >= cpu.caches.last / 512
}

fn is_small(stages: &Stages) -> bool {
    stages.buffers.iter().copied().fold(0, usize::saturating_add) <= MAX_BYTES
}

impl Staged {
    pub fn new(kernel: &Kernel, cpu: &Cpu) -> Option<Staged> {
        if kernel.levels() != 2 || kernel.axes_of(1).len() < 2 {
            return None;
        }
        let mut accesses = traffic(kernel);
        let least = accesses.first()?.bytes / 8;
        accesses.retain(|access| access.bytes >= least);
        if !kernel.body.is_splittable() || kernel.body.instructions.iter().all(takes_any_order) {
            return None;
        }
        let block = 1 << kernel.axes.last()?.extent.trailing_zeros();
        let aligned = || {
            let worth = block >= MIN_BLOCK && accesses.iter().all(|access| gains(access, kernel, block, cpu));
            let stages = worth.then(|| Stages::new(kernel, block)).flatten().filter(is_small)?;
            Some(Staged::of(super::prepare(&stages.kernels[0], cpu), stages, block, cpu))
        };
        let staggered = || {
            let axis = accesses[0].transposed_axis(kernel)?;
            let fits =
                |access: &Traffic| is_transposed(access, kernel, cpu) && access.transposed_axis(kernel) == Some(axis);
            let (stages, block) = (staggered::blocks(kernel, axis).filter(|_| accesses.iter().all(fits)))
                .map_while(|block| Some((staggered::stages(kernel, block)?, block)))
                .find(|(stages, _)| is_small(stages))?;
            Some(Staged::of(Box::new(Staggered::new(&stages.kernels[0], axis, block, cpu)?), stages, block, cpu))
        };
        if block >= AMPLE_BLOCK { aligned().or_else(staggered) } else { staggered().or_else(aligned) }
    }

    /// `first` runs the first of the `stages`.
    fn of(first: Box<dyn Runnable>, stages: Stages, block: usize, cpu: &Cpu) -> Staged {
        let (Stages { kernels: [_, second], pointers, buffers }, mut arena) = (stages, Arena::default());
        let offsets = buffers.into_iter().map(|bytes| arena.reserve(bytes)).collect();
        Staged { kernels: [first, super::prepare(&second, cpu)], block, pointers, offsets, rest: arena.bytes }
    }
}

impl Runnable for Staged {
    unsafe fn run(&self, workers: &Workers, arguments: Arguments<'_>) -> Result<()> {
        let mut pointers = SmallVec::<[Address; 8]>::from_slice(&arguments.pointers[..self.pointers]);
        pointers.extend(self.offsets.iter().map(|offset| arguments.workspace + offset));
        let arguments = Arguments { pointers: &pointers, workspace: arguments.workspace + self.rest, ..arguments };
        // SAFETY: the caller's promise, in which the workspace has room for the states and for either kernel's own.
        self.kernels.iter().try_for_each(|kernel| unsafe { kernel.run(workers, arguments) })
    }

    fn workspace(&self) -> usize {
        self.rest + self.kernels[0].workspace().max(self.kernels[1].workspace())
    }

    fn strategy(&self) -> String {
        format!("blocks of {} in {}; then {}", self.block, self.kernels[0].strategy(), self.kernels[1].strategy())
    }
}
