use sateen_fixed::prelude::*;
use sateen_fixed::{Numeric, f16, scalar};
use sateen_math::reduce::{PRODUCT_BLOCK, tree};

use crate::sample;

fn naive<T: Numeric, const M: usize, const K: usize, const N: usize>(
    a: &Matrix<T, M, K>,
    b: &Matrix<T, K, N>,
) -> Matrix<T, M, N> {
    Matrix::from_fn(|[i, j]: [usize; 2]| {
        let chain = |block: usize| {
            let terms = (block * PRODUCT_BLOCK..K).take(PRODUCT_BLOCK);
            terms.fold(T::default(), |sum, k| scalar::fma(a[[i, k]], b[[k, j]], sum))
        };
        tree(K.div_ceil(PRODUCT_BLOCK), chain, scalar::add).unwrap_or_default()
    })
}

fn is_exact<T: Numeric, const M: usize, const K: usize, const N: usize>() {
    let (a, b) = (sample::<T, Shape2<M, K>>(1), sample::<T, Shape2<K, N>>(2));
    assert_eq!(a.matmul(&b), naive(&a, &b), "{M} × {K} × {N}");
}

#[test]
fn every_tile_and_remainder_runs_the_one_chain() {
    is_exact::<f32, 1, 9, 70>();
    is_exact::<f32, 6, 5, 19>();
    is_exact::<f64, 11, 7, 3>();
    is_exact::<i8, 5, 30, 9>();
    is_exact::<f32, 2, 0, 2>();
}

#[test]
fn long_products_sum_their_blocks_by_the_tree() {
    is_exact::<f32, 1, 1025, 2>();
    is_exact::<f32, 2, 6200, 2>();
}

#[test]
fn views_and_vectors_multiply_as_their_copies() {
    let (a, b) = (sample::<f32, Shape2<3, 5>>(1), sample::<f32, Shape2<5, 10>>(2));
    let wanted = naive(&a, &b);
    assert_eq!(b.t().matmul(&a.t()), wanted.t());
    assert_eq!(a.matmul(&b.block::<5, 9>([0, 1]).unwrap()), wanted.block::<3, 9>([0, 1]).unwrap());
    let (row, column) = (a.row(2).unwrap(), b.column(4).unwrap());
    assert_eq!(row.matmul(&b), wanted.row(2).unwrap());
    assert_eq!(a.matmul(&column), wanted.column(4).unwrap());
    assert_eq!(row.matmul(&column).item(), wanted[[2, 4]]);
}

#[test]
fn a_transpose_multiplies_as_its_copy_through_whole_and_partial_panels() {
    let (a, w) = (sample::<f32, Shape2<6, 7>>(1), sample::<f32, Shape2<70, 7>>(2));
    assert_eq!(a.matmul(&w.t()), naive(&a, &w.t().to_owned()));
    assert_eq!(a.row(1).unwrap().matmul(&w.t()), a.matmul(&w.t()).row(1).unwrap());
    let (a, w) = (sample::<f64, Shape2<1, 3000>>(1), sample::<f64, Shape2<9, 3000>>(2));
    assert_eq!(a.matmul(&w.t()), naive(&a, &w.t().to_owned()));
}

#[test]
fn accumulating_adds_the_finished_product() {
    let (a, b, c) = (sample::<f32, Shape2<3, 5>>(1), sample::<f32, Shape2<5, 4>>(2), sample::<f32, Shape2<4, 3>>(3));
    let mut sum = c;
    sum.view_mut().t().add_matmul(&a, &b);
    assert_eq!(sum.t(), c.t() + a.matmul(&b));
}

#[test]
fn halves_accumulate_in_single_precision() {
    let (a, b) = (sample::<f16, Shape2<2, 40>>(1), sample::<f16, Shape2<40, 3>>(2));
    assert_eq!(a.matmul(&b), naive(&a.cast::<f32>(), &b.cast()).cast());
}
