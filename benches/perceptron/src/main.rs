//! A 64→64→64→4 perceptron in `f32`, and a few other kernels, on `sateen-fixed` and on `nalgebra`'s `SMatrix`.
//!
//! Run `cargo run --release -- --bench`. Each library has its weights in the order that it multiplies fastest, which
//! is the same order in memory.

use std::hint::black_box;

use divan::Bencher;
use nalgebra::{SMatrix, SVector};
use sateen_fixed::prelude::*;

struct Layer<const I: usize, const O: usize> {
    weights: Matrix<f32, I, O>,
    bias: Vector<f32, O>,
}

struct Peer<const I: usize, const O: usize> {
    weights: SMatrix<f32, O, I>,
    bias: SVector<f32, O>,
}

fn layer<const I: usize, const O: usize>(seed: u64) -> Layer<I, O> {
    let mut rng = Rng::new(seed);
    Layer { weights: rng.normal(0.0, 0.125), bias: rng.normal(0.0, 0.125) }
}

fn peer<const I: usize, const O: usize>(seed: u64) -> Peer<I, O> {
    let Layer { weights, bias } = layer::<I, O>(seed);
    Peer { weights: SMatrix::from_column_slice(weights.as_slice()), bias: SVector::from_column_slice(bias.as_slice()) }
}

type Hidden = Vector<f32, 64>;

fn ours(activation: impl Fn(Hidden) -> Hidden) -> impl Fn() -> [f32; 4] {
    let model = (layer::<1, 64>(0).bias, layer::<64, 64>(1), layer::<64, 64>(2), layer::<64, 4>(3));
    move || {
        let (x, first, second, last) = black_box(&model);
        let x = activation(x.matmul(&first.weights) + first.bias);
        let x = activation(x.matmul(&second.weights) + second.bias);
        (x.matmul(&last.weights) + last.bias).to_array()
    }
}

#[allow(clippy::op_ref)] // By value, nalgebra would copy each matrix.
fn theirs(activation: impl Fn(f32) -> f32) -> impl Fn() -> [f32; 4] {
    let model = (peer::<1, 64>(0).bias, peer::<64, 64>(1), peer::<64, 64>(2), peer::<64, 4>(3));
    move || {
        let (x, first, second, last) = black_box(&model);
        let x = (&first.weights * x + first.bias).map(&activation);
        let x = (&second.weights * x + second.bias).map(&activation);
        (&last.weights * x + last.bias).into()
    }
}

/// Declares a benchmark of each library, from an expression that gives the closure to time.
macro_rules! compare {
    ($($name:ident: $ours:expr, $theirs:expr;)*) => {$(
        #[divan::bench_group(sample_size = 100, sample_count = 200)]
        mod $name {
            use super::*;

            #[divan::bench]
            fn sateen(bencher: Bencher) {
                bencher.bench_local($ours);
            }

            #[divan::bench]
            fn nalgebra(bencher: Bencher) {
                bencher.bench_local($theirs);
            }
        }
    )*};
}

fn of_ours<const N: usize, R>(work: impl Fn(&Matrix<f32, N, N>) -> R) -> impl Fn() -> R {
    let x = layer::<N, N>(1).weights;
    move || work(black_box(&x))
}

fn of_theirs<const N: usize, R>(work: impl Fn(&SMatrix<f32, N, N>) -> R) -> impl Fn() -> R {
    let x = peer::<N, N>(1).weights;
    move || work(black_box(&x))
}

compare! {
    perceptron_relu: ours(|x| x.maximum(0.0)), theirs(|x| x.max(0.0));
    perceptron_tanh: ours(|x| x.tanh()), theirs(f32::tanh);
    product_4x4: of_ours::<4, _>(|x| x.matmul(x)), of_theirs::<4, _>(|x| x * x);
    product_32x32: of_ours::<32, _>(|x| x.matmul(x)), of_theirs::<32, _>(|x| x * x);
    product_64x64_by_column: of_ours::<64, _>(|x| x.row(0).map(|row| x.matmul(&row))), of_theirs::<64, _>(|x| x.tr_mul(&x.column(0)));
    sum_64x64: of_ours::<64, _>(|x| x.sum(..)), of_theirs::<64, _>(|x| x.sum());
    sum_64x64_across: of_ours::<64, _>(|x| x.sum(Axis::<0>)), of_theirs::<64, _>(|x| x.column_sum());
    variance_64x64: of_ours::<64, _>(|x| x.var(..)), of_theirs::<64, _>(|x| x.variance());
}

/// `x.matmul(&w.t())`, beside copying the transpose first, for some rows of `x`.
#[divan::bench_group(sample_size = 20, sample_count = 200)]
mod transposed {
    use super::*;

    #[divan::bench(consts = [1, 32])]
    fn view<const M: usize>(bencher: Bencher) {
        let (x, w) = (layer::<M, 64>(1).weights, layer::<64, 64>(2).weights);
        bencher.bench_local(|| black_box(&x).matmul(&black_box(&w).t()));
    }

    #[divan::bench(consts = [1, 32])]
    fn copy<const M: usize>(bencher: Bencher) {
        let (x, w) = (layer::<M, 64>(1).weights, layer::<64, 64>(2).weights);
        bencher.bench_local(|| black_box(&x).matmul(&black_box(&w).t().to_owned()));
    }
}

fn main() {
    let (a, b) = (ours(|x| x.tanh())(), theirs(f32::tanh)());
    assert!(a.iter().zip(b).all(|(a, b)| (a - b).abs() < 1e-5), "the two perceptrons differ: {a:?} and {b:?}");
    divan::main();
}
