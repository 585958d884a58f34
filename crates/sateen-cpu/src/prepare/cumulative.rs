//! Cuts a scan into strips of columns, which threads take independently.

use sateen_plan::task::Cumulative;

use super::config::Config;
use crate::loops::cumulative::{self, LANES, MAX_WIDTH, StripLoop};

/// The fewest elements of a job.
const MIN_JOB: usize = 1 << 14;

pub struct CumulativeProgram {
    pub scan: Cumulative,
    pub function: StripLoop,
    pub threads: usize,
    /// The columns of one strip.
    pub width: usize,
    pub strips_per_job: usize,
    /// The bytes of a strip's carries.
    pub scratch: usize,
}

impl CumulativeProgram {
    pub fn new(scan: &Cumulative, config: Config) -> CumulativeProgram {
        let Cumulative { op, dtype, outer, length, inner } = *scan;
        let threads = config.threads_for(outer * length * inner);
        let width = inner.div_ceil(threads.div_ceil(outer)).next_multiple_of(LANES).min(MAX_WIDTH);
        CumulativeProgram {
            scan: scan.clone(),
            function: cumulative::function(op, dtype, config.isa),
            threads,
            width,
            strips_per_job: MIN_JOB.div_ceil(length * inner.min(width)),
            scratch: (length.ilog2() as usize + 1) * MAX_WIDTH * dtype.size(),
        }
    }

    pub fn strategy(&self) -> String {
        format!("strips of {} columns, threads: {}", self.width.min(self.scan.inner), self.threads)
    }
}
