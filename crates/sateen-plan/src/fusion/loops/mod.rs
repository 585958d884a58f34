//! Plans loops.
//!
//! [`arrange`] first rewrites the function. It cuts each loop down to what is needed of it, and if that is not one kernel
//! it tries for several loops that are. [`parts`] takes loops apart, [`split`] finds the parts, and [`batch`] computes for
//! all the steps at once what no step has to wait for.
//!
//! [`work`] then makes one item of work of each loop: a kernel if [`scalars`] can write the step out, or else a plan that
//! is repeated.

mod batch;
mod parts;
mod scalars;
mod split;
mod work;

use crate::binding::{Binding, Machine};
use crate::function::{Function, Node, Operation};

/// What decides between one kernel and repeated launches. Neither changes a bit of the result.
struct Limits {
    /// The most instructions of a step that is written out, and the most scalars that it carries.
    instructions: usize,
    carried: usize,
    /// The most elements of the matrices that all lanes share and that are multiplied whole, not written out.
    weights: usize,
    /// With this many lanes a kernel is always quicker. With fewer, the time for each instruction counts.
    busy_lanes: usize,
    /// The cycles of a launch, and of an instruction besides its arithmetic.
    launch_cycles: usize,
    instruction_cycles: usize,
    /// The most bytes that one part of a loop stacks for another.
    stacked_bytes: usize,
}

impl Limits {
    /// The processor interprets each instruction over a tile of lanes, and gains from stacks that stay in its cache.
    const CPU: Limits = Limits {
        instructions: 3000,
        carried: 160,
        weights: 1 << 15,
        busy_lanes: 64,
        launch_cycles: 1200,
        instruction_cycles: 4,
        stacked_bytes: 16 << 20,
    };
    /// A GPU gives each lane a thread, whose registers hold the carried scalars. Longer steps take seconds to compile.
    const GPU: Limits = Limits {
        instructions: 5000,
        carried: 160,
        weights: 0,
        busy_lanes: 1024,
        launch_cycles: 4500,
        instruction_cycles: 0,
        stacked_bytes: 256 << 20,
    };

    fn of(binding: &Binding) -> &'static Limits {
        match binding.machine {
            Machine::Cpu => &Limits::CPU,
            Machine::Gpu => &Limits::GPU,
            Machine::Microcontroller => &Limits { weights: 0, busy_lanes: 0, stacked_bytes: 0, ..Limits::CPU },
        }
    }
}

fn is_loop(node: &Node) -> bool {
    matches!(node.operation, Operation::Loop(_))
}

/// The function with each loop in the form in which it is to run.
pub fn arrange(function: Function, binding: &Binding) -> Function {
    if !function.has_loop() {
        return function;
    }
    let arranged =
        parts::rebuilt(&without_calls(&function), &|builder, looping| split::place(builder, &looping, binding));
    // That leaves the forms that were tried and given up, and a node even for each last value that nothing reads.
    parts::rebuilt(&arranged, &|builder, looping| looping.add_to(builder)).pruned(|_| false)
}

/// The function with no `Call` in it or in its loops.
fn without_calls(function: &Function) -> Function {
    let mut function = function.without_calls();
    for node in &mut function.nodes {
        if let Operation::Loop(repeat) = &mut node.operation {
            *repeat = parts::with_body(repeat, without_calls(repeat.body.function()).without_matrix_checks()).into();
        }
    }
    function
}
