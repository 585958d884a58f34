//! Splits a reduction into two stages where its logical order would jump about in memory, as in `sum(a.T)`.
//!
//! Each aligned *subtree* of 2^n elements can be reduced on its own. The first stage does that for all of them, in the
//! order of memory, and the second reduces their states in logical order. If 2^n divides the last reduced extent, the
//! first stage is an ordinary kernel, and otherwise it is [`staggered`].

use sateen_plan::Kernel;
use sateen_plan::fusion::Stages;
use sateen_plan::kernel::{Action, Instruction};
use sateen_plan::reducer::Reducer;

use super::footprint::{Footprint, footprints};
use super::staggered::{self, Staggered};
use super::tiled::Tiled;
use super::tiling::takes_any_order;
use crate::prepare::arena::Arena;
use crate::prepare::config::Config;

/// The most memory for the states between the stages.
const MAX_BYTES: usize = 1 << 23;
/// The least subtree at which the second stage is a small part of the work.
const MIN_SUBTREE: usize = 8;
/// The same, where the second stage must interpret its reducer and a single stage would transpose nothing.
const MIN_INTERPRETED_SUBTREE: usize = 128;
/// From this length on, subtrees that divide the extent are as quick as longer, staggered ones.
const AMPLE_SUBTREE: usize = 32;

pub enum FirstStage {
    Aligned(Box<Tiled>),
    Staggered(Box<Staggered>),
}

pub struct Staged {
    pub first: FirstStage,
    pub second: Tiled,
    /// The elements of a subtree.
    subtree: usize,
    /// The number of the launch's pointers that the stages take. Their further ones lie at `offsets` in the workspace.
    pub pointers: usize,
    pub offsets: Vec<usize>,
    pub workspace: usize,
}

/// Whether an access is slow enough to read in the order of level 1 that it gains by subtrees of this length.
fn gains(access: &Footprint, kernel: &Kernel, subtree: usize, config: Config) -> bool {
    let (order, reduced) = (access.axes(), kernel.axes_of(1));
    let last = reduced.end - 1;
    match order[..] {
        // A kept axis lies between stretches of 1 to 32 KB, as in the mean of each channel of many images.
        [fastest, next, ..] if fastest == last && next < reduced.start => {
            let interpreted = |instruction: &Instruction| {
                matches!(instruction.action, Action::Reduce(Reducer::Moments | Reducer::Custom(_), _))
            };
            (subtree >= MIN_INTERPRETED_SUBTREE || !kernel.body.instructions.iter().any(interpreted))
                && (1 << 10..1 << 15).contains(&(access.strides[next] * access.size))
                && access.bytes >= config.cache_bytes / 4
        }
        _ => is_transposed(access, kernel, config) && kernel.axes[last].extent > 4 * MIN_SUBTREE,
    }
}

/// Whether an access is transposed, and too large for that to cost nothing.
fn is_transposed(access: &Footprint, kernel: &Kernel, config: Config) -> bool {
    access.transposed_axis(kernel).is_some()
        && access.strides[kernel.axes.len() - 1] > 0
        && access.bytes >= config.cache_bytes / 512
}

fn is_small(stages: &Stages) -> bool {
    stages.buffers.iter().copied().fold(0, usize::saturating_add) <= MAX_BYTES
}

impl Staged {
    pub fn new(kernel: &Kernel, config: Config) -> Option<Staged> {
        if kernel.levels() != 2 || kernel.axes_of(1).len() < 2 {
            return None;
        }
        let mut accesses = footprints(kernel);
        let least = accesses.first()?.bytes / 8;
        accesses.retain(|access| access.bytes >= least);
        if !kernel.body.is_splittable() || kernel.body.instructions.iter().all(takes_any_order) {
            return None;
        }
        let subtree = 1 << kernel.axes.last()?.extent.trailing_zeros();
        let aligned = || {
            let worth = subtree >= MIN_SUBTREE && accesses.iter().all(|access| gains(access, kernel, subtree, config));
            let stages = worth.then(|| Stages::new(kernel, subtree)).flatten().filter(is_small)?;
            let first = Tiled::new(&stages.kernels[0], config);
            Some(Staged::of(FirstStage::Aligned(Box::new(first)), stages, subtree, config))
        };
        let staggered = || {
            let axis = accesses[0].transposed_axis(kernel)?;
            let fits = |access: &Footprint| {
                is_transposed(access, kernel, config) && access.transposed_axis(kernel) == Some(axis)
            };
            let (stages, subtree) = (staggered::subtree_lengths(kernel, axis).filter(|_| accesses.iter().all(fits)))
                .map_while(|subtree| Some((staggered::stages(kernel, subtree)?, subtree)))
                .find(|(stages, _)| is_small(stages))?;
            let first = Staggered::new(&stages.kernels[0], axis, subtree, config)?;
            Some(Staged::of(FirstStage::Staggered(Box::new(first)), stages, subtree, config))
        };
        if subtree >= AMPLE_SUBTREE { aligned().or_else(staggered) } else { staggered().or_else(aligned) }
    }

    /// `first` runs the first of the `stages`.
    fn of(first: FirstStage, stages: Stages, subtree: usize, config: Config) -> Staged {
        let Stages { kernels: [_, second], pointers, buffers } = stages;
        let (second, own) =
            (Tiled::new(&second, config), if let FirstStage::Aligned(tiled) = &first { tiled.workspace() } else { 0 });
        let mut arena = Arena { bytes: second.workspace().max(own) };
        let offsets = buffers.into_iter().map(|bytes| arena.reserve(bytes)).collect();
        Staged { first, second, subtree, pointers, offsets, workspace: arena.bytes }
    }

    pub fn strategy(&self) -> String {
        let first = match &self.first {
            FirstStage::Aligned(tiled) => tiled.strategy(),
            FirstStage::Staggered(staggered) => staggered.strategy(),
        };
        format!("blocks of {} in {first}; then {}", self.subtree, self.second.strategy())
    }
}
