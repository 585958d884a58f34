//! Sorts, searches, scatters and long running sums: work that is no loop over tiles. It is safe code on slices.
//!
//! | Module | Job |
//! |---|---|
//! | `sort`, `select`, `mask`, `search` | Rows in order; their first few; the positions of true elements; bisection |
//! | `scatter` | Writes by index whose order is free or plain |
//! | `leaves`, `bins`, `rows` | Sums of floats in bins that are narrow and full; narrow; and any others |
//! | `running` | Running sums and products of long rows |
//! | `argsort`, `quicksort`, `network` | Sort positions by rank; unsigned keys; and many short lists at once |
//! | `partition`, `ranks`, `stored`, `team`, `tree` | What those share |

mod argsort;
mod bins;
mod leaves;
pub mod mask;
mod network;
mod partition;
mod quicksort;
mod ranks;
mod rows;
mod running;
mod scatter;
mod search;
mod select;
mod sort;
mod stored;
mod team;
mod tree;

use std::ops::Range;

use sateen_math::DType;
use sateen_plan::order::{Scatter, Search, Sort};
use sateen_plan::task::Cumulative;
use sateen_plan::{Result, Task};

use crate::hardware::cache::can_stream;
use crate::hardware::slices::cast_slice;
use crate::isa::{Isa, TUNED};
use crate::loops::copy::Copier;
use crate::workers::Workers;
use team::Team;

/// How a task runs.
enum Method {
    Sort(Sort),
    Select(Sort),
    Mask(Sort),
    Search(Search),
    Scatter(Scatter),
    Bins(Scatter),
    Rows(Scatter),
    /// With the loops that write it past the cache, if it would not stay there.
    Running(Cumulative, Option<Copier>),
}

/// The bytes that a task reaches through one of its pointers.
pub struct Operand {
    pub pointer: usize,
    pub bytes: Range<isize>,
}

pub struct OrderProgram {
    method: Method,
    threads: usize,
    isa: Isa,
}

impl OrderProgram {
    /// `None` for a task that runs in another way.
    pub fn new(task: &Task, threads: usize, isa: Isa, cache_bytes: usize) -> Option<OrderProgram> {
        let method = match task {
            Task::Sort(sort) if mask::suits(sort) => Method::Mask(sort.clone()),
            Task::Sort(sort) if TUNED && select::suits(sort) => Method::Select(sort.clone()),
            Task::Sort(sort) => Method::Sort(sort.clone()),
            Task::Search(search) => Method::Search(search.clone()),
            Task::Scatter(task) => {
                // A complex element is two real ones, whose sums do not meet.
                let (dtype, width) = (task.dtype.real(), task.width * task.dtype.size() / task.dtype.real().size());
                match (Scatter { dtype, width, ..task.clone() }) {
                    task if scatter::suits(&task) => Method::Scatter(task),
                    task if TUNED && bins::suits(&task) => Method::Bins(task),
                    task => Method::Rows(task),
                }
            }
            Task::Cumulative(scan) if TUNED && running::suits(scan) => {
                let streams = can_stream(isa) && 2 * scan.outer * scan.length * scan.dtype.size() >= cache_bytes;
                Method::Running(scan.clone(), streams.then(|| Copier::streamed(scan.dtype.size(), isa)))
            }
            _ => return None,
        };
        Some(OrderProgram { method, threads, isa })
    }

    /// The destination, and then what is read.
    pub fn operands(&self) -> (Operand, Vec<Operand>) {
        let dense =
            |pointer, count: usize, dtype: DType| Operand { pointer, bytes: 0..(count * dtype.size()) as isize };
        match &self.method {
            Method::Sort(sort) | Method::Select(sort) | Method::Mask(sort) => {
                (dense(1, sort.rows * sort.keep, sort.result()), vec![dense(0, sort.rows * sort.length, sort.dtype)])
            }
            &Method::Search(Search { dtype, rows, length, count, .. }) => (
                dense(2, rows * count, DType::I64),
                vec![dense(0, rows * length, dtype), dense(1, rows * count, dtype)],
            ),
            Method::Scatter(task) | Method::Bins(task) | Method::Rows(task) => {
                let bin = (task.width * task.dtype.size()) as isize;
                let values = dense(2, task.count * task.width, task.combine.values(task.dtype));
                let destination = Operand { pointer: 0, bytes: task.reach.start * bin..task.reach.end * bin };
                (destination, vec![dense(1, task.count, DType::I64), values])
            }
            Method::Running(scan, _) => {
                let [source, destination] = [0, 1].map(|pointer| dense(pointer, scan.outer * scan.length, scan.dtype));
                (destination, vec![source])
            }
        }
    }

    /// Whether a source may be the destination itself, and is then given as empty.
    pub fn works_in_place(&self) -> bool {
        matches!(self.method, Method::Running(..))
    }

    pub fn workspace(&self) -> usize {
        match &self.method {
            Method::Sort(task) => sort::workspace(task, self.threads),
            Method::Search(task) => search::workspace(task),
            Method::Bins(task) => bins::workspace(task),
            Method::Rows(task) => rows::workspace(task),
            Method::Running(task, Some(_)) => running::workspace(task, self.threads),
            _ => 0,
        }
    }

    pub fn strategy(&self) -> String {
        let method = match self.method {
            Method::Sort(_) => "quicksort and sorting networks",
            Method::Select(_) => "a filter against the best so far",
            Method::Mask(_) => "a count, and then the positions",
            Method::Search(_) => "bisections side by side",
            Method::Scatter(_) => "in order",
            Method::Bins(_) => "values grouped by bin",
            Method::Rows(_) => "positions sorted by bin",
            Method::Running(..) => "blocks that pass their totals on",
        };
        format!("{method}, threads: {}", self.threads)
    }

    /// Runs it on the bytes of its [operands](OrderProgram::operands), which are aligned for their elements.
    pub fn run(
        &self,
        workers: &Workers,
        destination: &mut [u8],
        sources: &[&[u8]],
        workspace: &mut [u8],
    ) -> Result<()> {
        let team = Team { workers, threads: self.threads, isa: self.isa };
        let positions = || cast_slice(sources[0]);
        match &self.method {
            Method::Sort(task) => sort::run(team, task, sources[0], destination, workspace),
            Method::Select(task) if TUNED => select::run(team, task, sources[0], destination),
            Method::Mask(task) => mask::run(team, task, sources[0], destination),
            Method::Search(task) => search::run(team, task, [sources[0], sources[1]], destination, workspace),
            Method::Scatter(task) => scatter::run(team, task, destination, positions(), sources[1]),
            Method::Bins(task) if TUNED => bins::run(team, task, destination, positions(), sources[1], workspace),
            Method::Rows(task) => rows::run(team, task, destination, positions(), sources[1], workspace),
            Method::Running(task, streamed) if TUNED => {
                running::run(team, task, *streamed, sources[0], destination, workspace)
            }
            _ => unreachable!("only a tuned build chooses the method"),
        }
    }
}
