//! Cuts a graph into kernels.
//!
//! Everything fuses unless a rule says that a node must be *stored*. The planner lowers each wanted node to a kernel
//! ([`lower`]); where that fails it names a node to store, which becomes wanted in its turn. When no more are named,
//! [`schedule`] joins nodes of one shape into kernels with several outputs and orders them, and [`arena`] finds room
//! for the temporaries. A back end may then run one kernel as two [`Stages`].

mod arena;
mod emit;
mod lower;
mod nest;
mod schedule;
mod simplify;
mod stages;
mod storage;

use crate::Plan;
use crate::graph::Graph;
pub use stages::Stages;

/// Plans the graph's outputs.
pub fn plan(graph: &Graph) -> Plan {
    let mut storage = storage::Storage::new(graph);
    loop {
        // Each failed attempt stores one more node at least, so this ends.
        if let Some(steps) = schedule::attempt(&mut storage) {
            return arena::place(graph, steps);
        }
    }
}
