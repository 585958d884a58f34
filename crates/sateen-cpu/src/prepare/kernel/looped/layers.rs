//! Finds the work that a product's loop can do on its columns before it stores them: adding a bias, and then a ReLU.
//!
//! A step has an instruction of each for every column, which for a policy of 64 units is most of the step.

use sateen_math::{Op, Pointwise};
use sateen_plan::kernel::{Action, Value, Weights};
use sateen_plan::loops::LoopKernel;

/// What becomes of all the columns of one product.
pub struct Finish {
    /// One row, which is added.
    pub bias: Weights,
    /// A number that each column is then at least.
    pub floor: Option<Value>,
    /// Each instruction that it does, with the column that then stands for it.
    pub done: Vec<(Value, Value)>,
}

/// Each product that has a [`Finish`], with that.
pub fn finishes(looped: &LoopKernel) -> Vec<(Value, Finish)> {
    let (instructions, accesses) = (&looped.kernel.body.instructions, &looped.kernel.accesses);
    let mut users = vec![Vec::new(); instructions.len()];
    let mut columns = vec![Vec::new(); instructions.len()];
    for (user, instruction) in instructions.iter().enumerate() {
        match instruction.action {
            Action::Part(product, column) => columns[product].push((column, user)),
            _ => instruction.action.operands().iter().for_each(|&operand| users[operand].push(Some(user))),
        }
    }
    let stored = looped.kernel.body.stores.iter().map(|store| store.value);
    stored
        .chain(looped.carried.iter().flat_map(|carried| [carried.first, carried.next]))
        .for_each(|value| users[value].push(None));

    // If the value's only use is by `op`, which commutes: that instruction, and its other operand.
    let only_use = |value: Value, op: Op| {
        let &[Some(user)] = &users[value][..] else { return None };
        let Action::Apply(Pointwise::Op(own), operands) = &instructions[user].action else { return None };
        (*own == op).then(|| (user, operands[usize::from(operands[0] == value)]))
    };
    let finish = |product: Value| {
        let Action::Product(weights, _) = &instructions[product].action else { return None };
        let mut all = [&[(0, product)], &columns[product][..]].concat();
        all.sort_unstable();
        all.iter().map(|&(column, _)| column).eq(0..weights.columns).then_some(())?;
        let sums: Vec<(Value, Value)> =
            all.iter().map(|&(_, value)| only_use(value, Op::Add)).collect::<Option<_>>()?;
        let place = |&(_, bias): &(Value, Value)| match instructions[bias].action {
            Action::Load { pointer, dtype, access, shift: None } if dtype == instructions[product].dtype => {
                accesses[access].strides.iter().all(|&stride| stride == 0).then_some((pointer, accesses[access].offset))
            }
            _ => None,
        };
        let (pointer, offset) = place(&sums[0])?;
        sums.iter().zip(offset..).all(|(sum, offset)| place(sum) == Some((pointer, offset))).then_some(())?;

        let maxima: Option<Vec<(Value, Value)>> = sums.iter().map(|&(sum, _)| only_use(sum, Op::Maximum)).collect();
        let is_number = |value: Value| {
            let instruction = &instructions[value];
            instruction.level == 0 && matches!(instruction.action, Action::Scalar(_) | Action::Constant(_))
        };
        let maxima = maxima.filter(|all| all.iter().all(|&(_, floor)| floor == all[0].1 && is_number(floor)));
        let of_columns = all.iter().cycle().map(|&(_, value)| value);
        let done = sums.iter().chain(maxima.iter().flatten()).map(|&(value, _)| value).zip(of_columns).collect();
        let bias = Weights { pointer, offset, strides: [0, 1], columns: weights.columns };
        Some((product, Finish { bias, floor: maxima.map(|all| all[0].1), done }))
    };
    (0..instructions.len()).filter_map(finish).collect()
}
