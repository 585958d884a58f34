//! Writes values to listed positions, in order and on one thread, so that the last of equal positions wins.

use sateen_plan::Result;
use sateen_plan::backend::Arguments;
use sateen_plan::task::Scatter;

use crate::loops::copy::with_size;
use crate::workers::Workers;

/// The values that are written between two polls of the stop.
const BATCH: usize = 1 << 16;

/// # Safety
/// As for `Backend::launch`.
pub unsafe fn run(&Scatter { dtype, count, .. }: &Scatter, workers: &Workers, arguments: Arguments<'_>) -> Result<()> {
    let [destination, positions, values] = [0, 1, 2].map(|number| arguments.pointers[number]);
    for first in (0..count).step_by(BATCH) {
        workers.stop.check()?;
        // SAFETY: the caller promises the positions, the values and what each position names.
        with_size!(dtype.size(), E => (first..count.min(first + BATCH)).for_each(|i| unsafe {
            let position = (positions as *const i64).add(i).read_unaligned() as isize;
            (destination as *mut E).offset(position).write_unaligned((values as *const E).add(i).read_unaligned());
        }));
    }
    Ok(())
}
