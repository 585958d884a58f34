//! Cuts a function into kernels.
//!
//! Everything fuses unless a rule says that a node must be *stored*. [`repeats`] first stores the nodes that would be
//! computed many times over. [`work`] then lists what the outputs need, and [`lower`] makes a kernel of each item; where
//! that fails it names a node to store, which is needed in its turn. When no more are named, [`order`] sorts the list so
//! that temporaries die soon, [`join`] makes neighbours into kernels with several outputs or into a product's
//! [`epilogue`], [`schedule`] makes steps of those, and [`arena`] finds room for the temporaries. A back end may then
//! run one kernel as two [`Stages`]. [`loops`] makes one item of each loop.

mod arena;
mod emit;
mod epilogue;
mod join;
mod loops;
mod lower;
mod nest;
mod order;
mod ordering;
mod region;
mod repeats;
mod schedule;
mod simplify;
mod stages;
mod storage;
mod work;

use crate::binding::{Binding, Machine};
use crate::{Function, HAS_LOOPS, Plan};
pub(crate) use simplify::merge_axes;
pub use stages::Stages;

/// Plans a call of `function`.
pub fn plan(function: Function, binding: &Binding) -> Plan {
    let function = if HAS_LOOPS { loops::arrange(function, binding) } else { function }.inlined();
    let function =
        if binding.machine == Machine::Microcontroller { function.without_matrix_checks() } else { function };
    let mut storage = storage::Storage::new(&function, binding);
    repeats::store_repeated(&mut storage);
    loop {
        // Each failed attempt stores one more node at least, so this ends.
        if let Some((steps, in_place)) = schedule::attempt(&mut storage) {
            return Plan { in_place, ..arena::place(function.nodes(), steps, binding.machine) };
        }
    }
}
