//! Splits the terms of a long product, so that a small result still gives many threads or chains their work.
//!
//! Each part is a power of two of whole blocks, and so a subtree of the product's order. The parts' results are then
//! summed as any reduction is, which is the rest of that tree.

use std::sync::Arc;

use sateen_math::Op;
use sateen_math::reduce::PRODUCT_BLOCK;
use sateen_plan::Kernel;
use sateen_plan::kernel::{Access, Action, Axis, Body, Instruction, Store};
use sateen_plan::reducer::Reducer;
use sateen_plan::task::{Factor, Matmul};

use crate::prepare::config::Config;
use crate::prepare::cycles;

/// The most bytes of a result whose terms are split. Threads that cut up a larger one lose little by each reading a
/// whole factor.
const MAX_RESULT_BYTES: usize = 1 << 16;
const PARTS_PER_THREAD: usize = 4;

/// The terms of each part, which are all of them unless threads gain by splitting.
pub fn terms_for_threads(matmul: &Matmul, config: Config) -> usize {
    let (threads, blocks) = (config.threads_for(cycles::of_product(matmul)), matmul.k / PRODUCT_BLOCK);
    let is_small = matmul.results().saturating_mul(matmul.dtype.compute().size()) <= MAX_RESULT_BYTES;
    if threads == 1 || blocks < 2 || !is_small || matmul.k / 8 < matmul.m + matmul.n {
        return matmul.k;
    }
    PRODUCT_BLOCK << (blocks / (PARTS_PER_THREAD * threads)).max(1).ilog2()
}

pub struct Split {
    /// The whole parts as one batch, and then the shorter last one, if there is one. Their results are not rounded.
    pub products: Vec<Matmul>,
    /// Adds up those results, which lie one after another at pointer 0, and stores the product through pointer 1.
    pub sum: Kernel,
}

impl Split {
    /// Parts of so many `terms`, which are fewer than all.
    pub fn new(matmul: &Matmul, terms: usize) -> Split {
        let (dtype, results, whole) = (matmul.dtype.compute(), matmul.results(), matmul.k / terms);
        let parts = |first: usize, count: usize, k: usize| {
            let factor = |factor: &Factor, stride: isize| Factor {
                offset: factor.offset + (first * terms) as isize * stride,
                batch: [&[terms as isize * stride], &factor.batch[..]].concat(),
                ..factor.clone()
            };
            let (left, right) = (factor(&matmul.left, matmul.left.column), factor(&matmul.right, matmul.right.row));
            let batch = [&[count], &matmul.batch[..]].concat();
            Matmul { result: dtype, batch, k, left, right, epilogue: None, ..matmul.clone() }
        };
        let mut products = vec![parts(0, whole, terms), parts(whole, 1, matmul.k % terms)];
        products.retain(|product| product.k > 0);

        let instructions = vec![
            Instruction { action: Action::Load { pointer: 0, dtype, access: 0, shift: None }, dtype, level: 1 },
            Instruction { action: Action::Reduce(Reducer::Fold(Op::Add), [0].into_iter().collect()), dtype, level: 0 },
        ];
        let stores = vec![Store { value: 1, pointer: 1, dtype: matmul.result, access: 1, level: 0 }];
        // A kernel has no loop of one iteration.
        let skipped = usize::from(results == 1);
        let axes = [Axis { extent: results, level: 0 }, Axis { extent: matmul.k.div_ceil(terms), level: 1 }];
        let access = |strides: [isize; 2]| Access { offset: 0, strides: strides[skipped..].into() };
        let accesses = vec![access([1, results as isize]), access([1, 0])];
        Split { products, sum: Kernel::new(Arc::new(Body { instructions, stores }), axes[skipped..].into(), accesses) }
    }
}
