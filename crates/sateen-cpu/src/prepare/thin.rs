//! Products that reuse too little to repay packing: a vector on either side, or many tiny matrices. Unless they must
//! be exact, they run as a kernel that multiplies and sums.

use std::sync::Arc;

use sateen_math::{Op, Pointwise};
use sateen_plan::Kernel;
use sateen_plan::kernel::{Access, Action, Axis, Body, Instruction, Store};
use sateen_plan::reducer::Reducer;
use sateen_plan::task::Matmul;

/// The most multiplications in a matrix that counts as tiny.
const TINY: usize = 256;

pub fn kernel(matmul: &Matmul) -> Option<Kernel> {
    let Matmul { dtype, result, exact, ref batch, m, n, k, ref left, ref right } = *matmul;
    if exact || k == 1 || (m > 1 && n > 1 && (m * n).saturating_mul(k) > TINY) {
        return None;
    }
    // Each loop, with its stride in the left factor, the right factor and the result.
    let matrices = |axis: usize| (batch[axis + 1..].iter().product::<usize>() * m * n) as isize;
    let outer = (0..batch.len()).map(|axis| (batch[axis], 0, [left.batch[axis], right.batch[axis], matrices(axis)]));
    let inner = [(m, 0, [left.row, 0, n as isize]), (n, 0, [0, right.column, 1]), (k, 1, [left.column, right.row, 0])];
    let loops: Vec<_> = outer.chain(inner).filter(|&(extent, ..)| extent > 1).collect();
    let axes = loops.iter().map(|&(extent, level, _)| Axis { extent, level }).collect();
    let access = |(number, offset): (usize, isize)| Access {
        offset,
        strides: loops.iter().map(|(.., strides)| strides[number]).collect(),
    };
    let accesses = [left.offset, right.offset, 0].into_iter().enumerate().map(access).collect();

    let mut instructions = Vec::new();
    let mut push = |action, level| {
        instructions.push(Instruction { action, dtype: dtype.compute(), level });
        instructions.len() - 1
    };
    let factors = [(0, left), (1, right)].map(|(pointer, factor)| {
        let load = push(Action::Load { pointer, dtype, access: pointer, shift: None }, 1);
        if factor.conjugate { push(Action::Apply(Pointwise::Op(Op::Conj), [load][..].into()), 1) } else { load }
    });
    let product = push(Action::Apply(Pointwise::Op(Op::Multiply), factors[..].into()), 1);
    let value = push(Action::Reduce(Reducer::Fold(Op::Add), [product][..].into()), 0);
    let stores = vec![Store { value, pointer: 2, dtype: result, access: 2, level: 0 }];
    Some(Kernel { body: Arc::new(Body { instructions, stores }), axes, accesses })
}
