//! Runs a scan, strip by strip.

use sateen_plan::Result;
use sateen_plan::backend::Arguments;
use sateen_plan::task::Cumulative;

use crate::loops::cumulative::Strip;
use crate::prepare::cumulative::CumulativeProgram;
use crate::workers::Workers;

/// The rows that are scanned between two polls of the stop.
const BATCH: usize = 1 << 12;

/// # Safety
/// As for `Backend::launch`.
pub unsafe fn run(program: &CumulativeProgram, workers: &Workers, arguments: Arguments<'_>) -> Result<()> {
    let Cumulative { dtype, outer, length, inner, .. } = program.scan;
    let (across, each) = (inner.div_ceil(program.width), program.strips_per_job);
    workers.run(program.threads, (outer * across).div_ceil(each), program.scratch, |carries, jobs| {
        for strip in jobs.flat_map(|job| job * each..(outer * across).min((job + 1) * each)) {
            let column = strip % across * program.width;
            let start = (strip / across * length * inner + column) * dtype.size();
            let (from, to) = (arguments.pointers[0] + start, arguments.pointers[1] + start);
            for first in (0..length).step_by(BATCH).take_while(|_| !workers.stop.is_due()) {
                let (rows, width) = (first..length.min(first + BATCH), program.width.min(inner - column));
                // SAFETY: the caller promises the arrays, and each strip belongs to one job.
                unsafe { (program.function)(&Strip { from, to, rows, pitch: inner, width, carries }) };
            }
        }
    })
}
