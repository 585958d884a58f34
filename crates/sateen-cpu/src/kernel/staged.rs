//! Runs a reduction in two stages where its logical order would jump about in memory.

use sateen_plan::backend::{Address, Arguments};
use sateen_plan::fusion::Stages;
use sateen_plan::kernel::{Action, Instruction};
use sateen_plan::reducer::Reducer;
use sateen_plan::{Kernel, Result};
use smallvec::SmallVec;

use super::tiling::{Traffic, takes_any_order, traffic};
use crate::memory::Arena;
use crate::workers::Workers;
use crate::{Cpu, Runnable};

/// The most memory for the states between the stages.
const MAX_BYTES: usize = 1 << 23;
/// The least block at which the second stage is a small part of the work.
const MIN_BLOCK: usize = 8;
/// The same, where it interprets a reducer and one stage would transpose nothing.
const MIN_INTERPRETED_BLOCK: usize = 128;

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
        // It is transposed, and not just a few streams that take turns.
        [fastest, ..] if (reduced.start..last).contains(&fastest) => {
            access.strides[last] > 0
                && kernel.axes[last].extent > 4 * MIN_BLOCK
                && access.bytes >= cpu.caches.last / 512
        }
        _ => false,
    }
}

impl Staged {
    pub fn new(kernel: &Kernel, cpu: &Cpu) -> Option<Staged> {
        let block = 1 << kernel.axes.last()?.extent.trailing_zeros();
        if kernel.levels() != 2 || kernel.axes_of(1).len() < 2 || block < MIN_BLOCK {
            return None;
        }
        let accesses = traffic(kernel);
        let least = accesses.first()?.bytes / 8;
        let worth = accesses.iter().all(|access| access.bytes < least || gains(access, kernel, block, cpu));
        if !worth || !kernel.body.is_splittable() || kernel.body.instructions.iter().all(takes_any_order) {
            return None;
        }
        let Stages { kernels, pointers, buffers } = Stages::new(kernel, block)?;
        if buffers.iter().copied().fold(0, usize::saturating_add) > MAX_BYTES {
            return None;
        }
        let mut arena = Arena::default();
        let offsets = buffers.into_iter().map(|bytes| arena.reserve(bytes)).collect();
        let kernels = kernels.map(|kernel| super::prepare(&kernel, cpu));
        Some(Staged { kernels, block, pointers, offsets, rest: arena.bytes })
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
