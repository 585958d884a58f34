//! Matrix products against the definition of their order.

use sateen_math::reduce::{self, PRODUCT_BLOCK};
use sateen_math::{DType, Op, Pointwise, Scalar};
use sateen_plan::Task;
use sateen_plan::task::{Factor, Matmul};

use crate::{Dice, bytes, check, copied, element};

#[test]
fn an_exact_product_is_a_tree_of_fma_chains() {
    let dtypes = [DType::F32, DType::F64, DType::F16, DType::I8, DType::I64, DType::Complex64, DType::Complex32];
    let shapes = [
        [1, 1, 1, 1],
        [3, 17, 35, 9],
        [1, 2, 3, 7 * 1024 + 5],
        [2, 50, 1, 300],
        [1, 1070, 9, 2],
        [1, 5, 600, 20],
        [1, 17, 260, 30],
        [2, 13, 32, 32],
    ];
    check_products(&dtypes, &shapes);
}

#[test]
fn vectors_and_narrow_results_keep_that_order() {
    let shapes = [[1, 1, 1, 5200], [7, 1, 1, 33], [2, 70, 1, 1100], [1, 1, 2100, 41], [1, 45, 3, 50], [3, 2, 50, 17]];
    check_products(
        &[DType::F32, DType::F64, DType::F32, DType::F64, DType::BF16, DType::I32, DType::Complex128],
        &shapes,
    );
}

#[test]
fn results_of_any_width_keep_that_order() {
    check_products(
        &[DType::F32, DType::F64, DType::F32, DType::Complex128],
        &[[2, 35, 70, 55], [1, 101, 16, 270], [1, 213, 7, 14]],
    );
}

#[test]
fn long_products_and_those_of_few_rows_keep_that_order() {
    let shapes = [[1, 5, 18, 4 * 1024 + 3], [2, 1, 2, 17 * 1024], [1, 9, 50, 43], [1, 1, 150, 23]];
    check_products(&[DType::F32, DType::F64, DType::F16, DType::Complex64], &shapes);
}

/// Each shape is the batch, m, n and k.
fn check_products(dtypes: &[DType], shapes: &[[usize; 4]]) {
    let mut dice = Dice(2);
    for (dtype, [batch, m, n, k]) in dtypes.iter().flat_map(|&dtype| shapes.iter().map(move |&shape| (dtype, shape))) {
        let mut factor = |rows: usize, columns: usize| {
            let (row, column) = dice.pick(&[(columns as isize, 1), (1, rows as isize)]);
            let batch = vec![dice.pick(&[0, (rows * columns) as isize])];
            let (offset, row) = if dice.below(5) == 0 { ((rows as isize - 1) * row, -row) } else { (0, row) };
            Factor { offset, batch, row, column, conjugate: dtype.is_complex() && dice.below(2) == 0 }
        };
        let (left, right) = (factor(m, k), factor(k, n));
        let memory = [m * k, k * n, m * n].map(|count| dice.memory(dtype, batch * count, 0));
        let apply = |op, operands: &[Scalar]| Pointwise::Op(op).evaluate(operands).unwrap();
        let read = |side: usize, matrix: usize, row: usize, column: usize| {
            let factor = [&left, &right][side];
            let position = factor.offset
                + matrix as isize * factor.batch[0]
                + row as isize * factor.row
                + column as isize * factor.column;
            let value = element(&memory[side], dtype, position).widen();
            if factor.conjugate { apply(Op::Conj, &[value]) } else { value }
        };
        let mut expected = copied(&memory);
        expected[2].bytes = bytes((0..batch * m * n).map(|at| {
            let (matrix, i, j) = (at / (m * n), at / n % m, at % n);
            let step = |sum, term| apply(Op::Fma, &[read(0, matrix, i, term), read(1, matrix, term, j), sum]);
            let terms = |block: usize| block * PRODUCT_BLOCK..k.min((block + 1) * PRODUCT_BLOCK);
            let chain = |block| terms(block).fold(Scalar::new(0).cast(dtype.compute()), step);
            reduce::tree(k.div_ceil(PRODUCT_BLOCK), chain, |a, b| apply(Op::Add, &[a, b])).unwrap().narrow(dtype)
        }));
        let matmul =
            Matmul { dtype, result: dtype, exact: true, batch: vec![batch], m, n, k, left, right, epilogue: None };
        check(&Task::Matmul(matmul), &memory, &expected);
    }
}
