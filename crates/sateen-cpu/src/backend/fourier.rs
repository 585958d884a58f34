//! Deals the tiles of a Fourier transform out to threads, pass after pass.

use sateen_plan::Result;
use sateen_plan::fourier::Array;

use crate::fourier::SharedFourier;
use crate::launch::Launch;

pub fn run(SharedFourier { program, start, .. }: &SharedFourier, launch: Launch<'_>) -> Result<()> {
    program.passes.iter().try_for_each(|pass| {
        let (each, all) = (pass.tiles_per_job(), pass.tiles());
        // SAFETY: each row belongs to one tile, and touches no element that another row of its pass writes.
        unsafe {
            launch.share([pass.threads, all.div_ceil(each), pass.scratch()], |launch, scratch, jobs| {
                let written = |array| if array == Array::Workspace { launch.workspace } else { launch.writable(1) };
                let [from, to] = pass.sides.map(|side| side.array);
                let from = if from == Array::Source {
                    launch.readable(0).offset(*start, 1)
                } else {
                    written(from).read_only()
                };
                jobs.items(each, all).for_each(|tile| pass.run(tile, from, written(to), scratch));
            })
        }
    })
}
