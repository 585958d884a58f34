//! Gives a kernel that gathers whole rows, as an embedding does, a level of loops for those rows. Each row's position is
//! then computed once and not for each element, and the row is copied at a stretch.

use std::sync::Arc;

use sateen_plan::Kernel;
use sateen_plan::kernel::Action;

/// The fewest iterations that are worth the steps of a second level.
const MIN_ITERATIONS: usize = 1 << 10;

/// The kernel with its last axis as level 1, if it has just one level and some gather's shift is the same all along that
/// axis. Nothing is reduced there, so every store is of level 1.
pub fn by_rows(kernel: &Kernel) -> Option<Kernel> {
    let gathers = !kernel.gathers.is_empty() && kernel.levels() == 1 && kernel.iterations(0) >= MIN_ITERATIONS;
    let last = kernel.axes.len().checked_sub(1).filter(|&last| gathers && last > 0)?;
    let (mut body, mut gains) = ((*kernel.body).clone(), false);
    for value in 0..body.instructions.len() {
        let action = &body.instructions[value].action;
        let of_operands = action.operands().iter().map(|&operand| body.instructions[operand].level).max().unwrap_or(0);
        let moves = matches!(action, &(Action::Load { access, .. } | Action::Index(access))
            if kernel.accesses[access].strides[last] != 0);
        gains |= moves && of_operands == 0 && matches!(action, Action::Load { shift: Some(_), .. });
        body.instructions[value].level = of_operands.max(moves.into());
    }
    body.stores.iter_mut().for_each(|store| store.level = 1);
    let mut kernel = Kernel { body: Arc::new(body), ..kernel.clone() };
    kernel.axes[last].level = 1;
    gains.then_some(kernel)
}
