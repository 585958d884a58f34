//! A dozen workloads in `f32`, on Sateen, `ndarray` and, with the feature `candle`, `candle-core`.
//!
//! Run `cargo run --release --features candle -- --bench`. Each call makes its own result. `ndarray` uses its parallel
//! `Zip` wherever that fits, with the whole formula in one closure.

use divan::Bencher;
use ndarray::{Array1, Array2, Axis, Zip};
use sateen::prelude::*;

const TABLE: [usize; 2] = [1 << 14, 1 << 10];
const SQUARE: [usize; 2] = [1 << 12, 1 << 12];
const MATRIX: [usize; 2] = [1 << 10, 1 << 10];

fn main() {
    divan::Divan::default().sample_count(7).config_with_args().main();
}

/// Times `run` and the freeing of its result. A first, cold call would mislead divan's choice of a sample's size.
fn time<R>(bencher: Bencher, mut run: impl FnMut() -> R) {
    run();
    bencher.bench_local(|| divan::black_box_drop(run()));
}

/// Values spread over [−2, 2).
fn values([rows, columns]: [usize; 2]) -> Vec<f32> {
    (0..(rows * columns) as u32).map(|i| (i.wrapping_mul(0x9e37_79b9) >> 8) as f32 / (1 << 22) as f32 - 2.0).collect()
}

fn tensor(shape: [usize; 2]) -> Tensor<f32> {
    Tensor::from_vec(values(shape), shape, &Device::cpu()).unwrap()
}

fn array(shape: [usize; 2]) -> Array2<f32> {
    Array2::from_shape_vec(shape, values(shape)).unwrap()
}

#[cfg(feature = "candle")]
fn candle_tensor(shape: [usize; 2]) -> candle_core::Tensor {
    candle_core::Tensor::from_vec(values(shape), &shape, &candle_core::Device::Cpu).unwrap()
}

/// Each row names a workload and its operands, and writes it for Sateen, `ndarray` and candle.
macro_rules! workloads {
    ($($name:ident($($operand:ident: $shape:expr),*) { $sateen:expr; $ndarray:expr; $candle:expr; })*) => {$(
        mod $name {
            use super::*;

            #[divan::bench]
            fn sateen(bencher: Bencher) {
                $(let $operand = &tensor($shape);)*
                time(bencher, || $sateen.eval().unwrap());
            }

            #[divan::bench]
            fn ndarray(bencher: Bencher) {
                $(let $operand = &array($shape);)*
                time(bencher, || $ndarray);
            }

            #[cfg(feature = "candle")]
            #[divan::bench]
            fn candle(bencher: Bencher) {
                $(let $operand = &candle_tensor($shape);)*
                let run = || -> candle_core::Result<_> { $candle };
                time(bencher, || run().unwrap());
            }
        }
    )*};
}

/// Applies `row` to each row of `x` and of a new array, in parallel.
fn by_rows(
    x: &Array2<f32>,
    row: impl Fn(ndarray::ArrayView1<f32>, ndarray::ArrayViewMut1<f32>) + Sync + Send,
) -> Array2<f32> {
    let mut result = Array2::zeros(x.raw_dim());
    Zip::from(x.rows()).and(result.rows_mut()).par_for_each(row);
    result
}

fn row_sums(x: &Array2<f32>) -> Array1<f32> {
    Zip::from(x.rows()).par_map_collect(|row| row.sum())
}

workloads! {
    add(a: TABLE, b: TABLE) {
        a + b;
        Zip::from(a).and(b).par_map_collect(|a, b| a + b);
        a + b;
    }
    add_64(a: [1, 64], b: [1, 64]) {
        a + b;
        a + b;
        a + b;
    }
    tanh_of_product_plus_64(a: [1, 64], b: [1, 64], c: [1, 64]) {
        (a * b + c).tanh();
        Zip::from(a).and(b).and(c).map_collect(|a, b, c| (a * b + c).tanh());
        ((a * b)? + c)?.tanh();
    }
    add_row(a: TABLE, b: [1, TABLE[1]]) {
        a + b;
        Zip::from(a).and_broadcast(b).par_map_collect(|a, b| a + b);
        a.broadcast_add(b);
    }
    add_transposed(a: SQUARE, b: SQUARE) {
        a + b.t();
        Zip::from(a).and(b.t()).par_map_collect(|a, b| a + b);
        a + b.t()?;
    }
    exp(a: TABLE) {
        a.exp();
        Zip::from(a).par_map_collect(|a| a.exp());
        a.exp();
    }
    tanh_of_product_plus(a: TABLE, b: TABLE, c: TABLE) {
        (a * b + c).tanh();
        Zip::from(a).and(b).and(c).par_map_collect(|a, b, c| (a * b + c).tanh());
        ((a * b)? + c)?.tanh();
    }
    sum_all(a: TABLE) {
        a.sum(..);
        row_sums(a).sum();
        a.sum_all();
    }
    sum_rows(a: TABLE) {
        a.sum(1);
        row_sums(a);
        a.sum(1);
    }
    sum_columns(a: TABLE) {
        a.sum(0);
        a.sum_axis(Axis(0));
        a.sum(0);
    }
    abs_diff(a: TABLE, b: TABLE) {
        (a - b).abs().sum(..);
        Zip::from(a).and(b).par_fold(|| 0.0, |sum, a, b| sum + (a - b).abs(), |a, b| a + b);
        (a - b)?.abs()?.sum_all();
    }
    softmax(x: TABLE) {
        {
            let e = (x - x.max(keepdims(1))).exp();
            e.clone() / e.sum(keepdims(1))
        };
        by_rows(x, |x, mut e| {
            let peak = x.fold(f32::NEG_INFINITY, |peak, &x| peak.max(x));
            e.zip_mut_with(&x, |e, x| *e = (x - peak).exp());
            let sum = e.sum();
            e /= sum;
        });
        {
            let e = x.broadcast_sub(&x.max_keepdim(1)?)?.exp()?;
            e.broadcast_div(&e.sum_keepdim(1)?)
        };
    }
    matmul(a: MATRIX, b: MATRIX) {
        a.matmul(b);
        a.dot(b);
        a.matmul(b);
    }
}

#[divan::bench(sample_size = 1000)]
fn assign_tanh_of_product_plus_64(bencher: Bencher) {
    let [a, b, c, mut result] = [[1, 64]; 4].map(tensor);
    time(bencher, || result.assign((&a * &b + &c).tanh()).unwrap());
}

#[divan::bench]
fn matmul_exact(bencher: Bencher) {
    let (a, b) = (&tensor(MATRIX), &tensor(MATRIX));
    time(bencher, || a.matmul_exact(b).eval().unwrap());
}

/// A stencil written element by element, with an index for each axis.
mod indexed_loop {
    use super::*;

    macro_rules! stencil {
        ($from:ident, $to:ident) => {
            for i in 1..divan::black_box(MATRIX[0]) - 1 {
                for j in 1..divan::black_box(MATRIX[1]) - 1 {
                    $to[[i, j]] = $from[[i - 1, j]] + $from[[i + 1, j]] + $from[[i, j - 1]] + $from[[i, j + 1]];
                }
            }
        };
    }

    #[divan::bench]
    fn sateen(bencher: Bencher) {
        let (a, mut b) = (tensor(MATRIX), tensor(MATRIX));
        time(bencher, || {
            let (from, mut to) = (a.elements().unwrap(), b.elements_mut().unwrap());
            stencil!(from, to);
        });
    }

    #[divan::bench]
    fn ndarray(bencher: Bencher) {
        let (from, mut to) = (array(MATRIX), array(MATRIX));
        time(bencher, || stencil!(from, to));
    }
}
