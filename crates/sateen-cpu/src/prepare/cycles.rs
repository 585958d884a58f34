//! Rough counts of the cycles that work takes on one thread, from the second-level cache.

use sateen_math::{DType, Op, Pointwise, Scalar};
use sateen_plan::kernel::{Action, Instruction};
use sateen_plan::loops::LoopKernel;
use sateen_plan::task::Matmul;
use sateen_plan::{Kernel, Task};

use crate::loops::{BLOCK, LINE};

pub fn of_task(task: &Task) -> usize {
    match task {
        Task::Kernel(kernel) => of_kernel(kernel),
        Task::Loop(looped) => of_loop(looped),
        Task::Pieces(pieces) => pieces.iter().map(|piece| of_kernel(&piece.kernel)).fold(0, usize::saturating_add),
        Task::Fourier(task) => {
            let length = task.transform.complex_length();
            let convolves = if sateen_plan::fourier::radices(length).is_some() { 1 } else { 4 };
            task.results().saturating_mul(task.result().size() * (length.ilog2() as usize + 4) * convolves) / 32
        }
        Task::Cumulative(scan) => scan.outer * scan.length * scan.inner,
        Task::Scatter(scatter) => {
            scatter.count * (scatter.width + 4) + usize::from(scatter.fresh) * scatter.reach.len() * scatter.width / 4
        }
        Task::Sort(sort) => (sort.rows * sort.length).saturating_mul(if sort.dtype == DType::Bool { 1 } else { 16 }),
        Task::Search(search) => (search.rows * search.count).saturating_mul(4 * search.length.ilog2() as usize + 4),
        Task::Linalg(_) => 0,
        Task::Matmul(matmul) => {
            of_product(matmul).saturating_add(matmul.epilogue_kernel().as_ref().map_or(0, of_kernel))
        }
    }
}

/// One operation on a vector of 64 bytes counts as a cycle.
pub fn of_kernel(kernel: &Kernel) -> usize {
    let elements =
        |level: usize| (0..=level).fold(1, |count: usize, level| count.saturating_mul(kernel.iterations(level)));
    let is_two = |value: usize| matches!(kernel.body.instructions[value].action, Action::Constant(x) if x == Scalar::new(2).cast(x.dtype()));
    let is_narrow = |value: usize| {
        let Instruction { action, dtype, .. } = &kernel.body.instructions[value];
        dtype.is_integer()
            && match action {
                Action::Apply(Pointwise::Cast(_), operands) => {
                    kernel.body.instructions[operands[0]].dtype == DType::Bool
                }
                Action::Load { dtype: stored, .. } => stored != dtype,
                _ => false,
            }
    };
    let is_place = |value: usize| {
        let takes_it = |user: &Instruction| matches!(&user.action, Action::Reduce(_, parts) if parts[1..] == [value]);
        kernel.body.instructions.iter().any(takes_it)
    };
    let instructions = kernel.body.instructions.iter().enumerate().map(|(value, instruction)| {
        let (cost, level) = match &instruction.action {
            // The positions of an `argmax` are never written out.
            Action::Index(_) if is_place(value) => (0, 0),
            Action::Scalar(_) | Action::Constant(_) | Action::Part(..) => (0, 0),
            Action::Load { shift: Some(_), .. } => (32, instruction.level),
            Action::Index(_) | Action::Load { .. } => (4, instruction.level),
            Action::Apply(Pointwise::Op(Op::Pow), operands) if is_two(operands[1]) => (4, instruction.level),
            Action::Apply(function, _) => (function.cost() as usize, instruction.level),
            Action::Product(weights, terms) => (terms.len() * weights.columns / 2, instruction.level),
            // Masks and narrow integers are reduced before they are widened.
            Action::Reduce(_, operands) if is_narrow(operands[0]) => (1, instruction.level + 1),
            Action::Reduce(_, operands) => (4 * operands.len(), instruction.level + 1),
        };
        elements(level).saturating_mul(cost * instruction.dtype.size())
    });
    let stores = kernel.body.stores.iter().map(|store| elements(store.level).saturating_mul(6 * store.dtype.size()));
    instructions.chain(stores).fold(0, usize::saturating_add) / 64
}

/// However few its lanes are, a loop works on a whole block of them.
pub fn of_loop(looped: &LoopKernel) -> usize {
    let mut kernel = looped.kernel.clone();
    kernel.axes[LoopKernel::LANES].extent = looped.lanes().next_multiple_of(BLOCK);
    of_kernel(&kernel)
}

/// What it adds to read or write so many elements that lie `gap` bytes apart. Each may need a cache line of its own, and from
/// 2 KiB on the processor no longer fetches them ahead.
pub fn of_misses(count: usize, gap: usize) -> usize {
    count.saturating_mul(match gap {
        ..LINE => 0,
        LINE..2048 => 4,
        _ => 16,
    })
}

/// Packing the factors costs as much as 8 more rows and terms.
pub fn of_product(&Matmul { dtype, ref batch, m, n, k, .. }: &Matmul) -> usize {
    let bytes = dtype.compute().size() * if dtype.is_complex() { 2 } else { 1 };
    [m + 8, n, k + 8, bytes].iter().chain(batch).fold(1, |count: usize, &factor| count.saturating_mul(factor)) / 128
}
