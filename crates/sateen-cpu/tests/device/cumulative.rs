//! Running sums and products against a tree over each prefix.

use sateen_math::{DType, Op, Scalar, reduce};
use sateen_plan::Task;
use sateen_plan::task::Cumulative;

use crate::{Dice, bytes, check, copied, element};

#[test]
fn each_element_of_a_scan_is_the_reduction_of_its_prefix() {
    let mut dice = Dice(1);
    for [outer, length, inner] in [[1, 1, 1], [1, 300, 1], [3, 37, 3], [2, 21, 19], [1, 5, 1100], [40, 3, 1]] {
        for (op, dtype) in [(Op::Add, DType::F32), (Op::Multiply, DType::Complex128), (Op::Add, DType::I64)] {
            let count = outer * length * inner;
            let memory = [dice.memory(dtype, count, 0), dice.memory(dtype, count, 0)];
            let mut expected = copied(&memory);
            expected[1].bytes = bytes((0..count).map(|at| {
                let index = at / inner % length;
                let term = |i: usize| element(&memory[0], dtype, (at - (index - i) * inner) as isize);
                reduce::tree(index + 1, term, |a, b| Scalar::apply(op, &[a, b]).unwrap()).unwrap()
            }));
            check(&Task::Cumulative(Cumulative { op, dtype, outer, length, inner }), &memory, &expected);
        }
    }
}

#[test]
fn long_rows_that_threads_share_have_the_bits_of_the_tree() {
    let mut dice = Dice(2);
    let cases = [(DType::F32, 1, 150_001), (DType::F64, 2, 65_536), (DType::I32, 5, 4100), (DType::U64, 1, 50_000)];
    for (dtype, outer, length) in cases.into_iter().chain([(DType::F32, 70, 301), (DType::F64, 9, 4095)]) {
        let memory = [0; 2].map(|_| dice.memory(dtype, outer * length, 0));
        let (mut expected, mut subtrees) = (copied(&memory), Vec::new());
        expected[1].bytes = bytes((0..outer * length).map(|at| {
            let (index, join) = (at % length, |later, earlier| Scalar::apply(Op::Add, &[earlier, later]).unwrap());
            subtrees.truncate(index.count_ones() as usize);
            let merged = subtrees.split_off(subtrees.len() - index.trailing_ones() as usize);
            subtrees.push(merged.into_iter().rev().fold(element(&memory[0], dtype, at as isize), join));
            subtrees.iter().copied().rev().reduce(join).unwrap()
        }));
        check(&Task::Cumulative(Cumulative { op: Op::Add, dtype, outer, length, inner: 1 }), &memory, &expected);
    }
}

#[test]
fn a_long_scan_keeps_each_column_s_total_from_one_batch_of_rows_to_the_next() {
    let (mut dice, dtype, length) = (Dice(3), DType::I64, 9001);
    for inner in [1, 3, 9] {
        let memory = [0; 2].map(|_| dice.memory(dtype, length * inner, 0));
        let (mut expected, mut totals) = (copied(&memory), vec![Scalar::new(0i64); inner]);
        expected[1].bytes = bytes((0..length * inner).map(|at| {
            let total = &mut totals[at % inner];
            *total = Scalar::apply(Op::Add, &[*total, element(&memory[0], dtype, at as isize)]).unwrap();
            *total
        }));
        check(&Task::Cumulative(Cumulative { op: Op::Add, dtype, outer: 1, length, inner }), &memory, &expected);
    }
}
