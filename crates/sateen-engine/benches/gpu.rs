//! Times each kind of kernel on a GPU, beside a copy: `cargo bench -p sateen-engine --bench gpu [WORD...]` runs the
//! workloads whose names contain any of the words.

use std::time::Instant;

use sateen_engine::{Array, Assignment, Device, Index, IndexMode, Over, Result, Rng, Term, Views, evaluate};
use sateen_math::DType::{self, BF16, Complex64, F16, F32, F64, I32, U8};
use sateen_math::Op::{self, *};

const N: usize = 1 << 26;

struct Workload {
    name: String,
    dtype: DType,
    shapes: Vec<Vec<usize>>,
    formula: Formula,
}

type Formula = fn(&[Term]) -> Result<Vec<Term>>;

/// Writes a formula as nested calls: `Add(Exp(x[0]), {1.0})`, with a number in braces.
macro_rules! term {
    ({$number:expr}) => { Term::weak($number) };
    ($op:ident($($first:tt $(($($inner:tt)*))? $([$at:expr])?),+)) => {
        Term::apply(Op::$op, &[$(&term!($first $(($($inner)*))? $([$at])?)),+])?
    };
    ($term:ident $([$at:expr])?) => { $term$([$at])?.clone() };
}

fn range(start: isize, stop: isize, step: isize) -> Index {
    Index::Range { start: Some(start), stop: (stop != 0).then_some(stop), step }
}

fn softmax(x: &Term, axis: isize) -> Result<Vec<Term>> {
    let peak = x.max(Over::axes(&[axis]).kept())?;
    let terms = term!(Exp(Subtract(x, peak)));
    Ok(vec![terms.binary(Divide, &terms.sum(Over::axes(&[axis]).kept(), None)?)?])
}

fn layer_norm(x: &[Term]) -> Result<Vec<Term>> {
    let centred = x[0].binary(Subtract, &x[0].mean(Over::axes(&[-1]).kept())?)?;
    let variance = centred.unary(Square)?.mean(Over::axes(&[-1]).kept())?;
    Ok(vec![term!(Add(Multiply(Divide(centred, Sqrt(Add(variance, { 1e-5 }))), x[1]), x[2]))])
}

fn adam(x: &[Term]) -> Result<Vec<Term>> {
    let first = term!(Add(Multiply({ 0.9 }, x[2]), Multiply({ 0.1 }, x[1])));
    let second = term!(Add(Multiply({ 0.999 }, x[3]), Multiply({ 0.001 }, Square(x[1]))));
    Ok(vec![term!(Subtract(x[0], Divide(Multiply({ 1e-3 }, first), Add(Sqrt(second), { 1e-8 })))), first, second])
}

fn gru_gates(x: &[Term]) -> Result<Vec<Term>> {
    let new = term!(Tanh(Add(x[2], Multiply(Sigmoid(x[1]), x[3]))));
    Ok(vec![term!(Add(new, Multiply(Sigmoid(x[0]), Subtract(x[3], new))))])
}

fn black_scholes(x: &[Term]) -> Result<Vec<Term>> {
    let normal = |d: Term| Ok(term!(Add({ 0.5 }, Multiply({ 0.5 }, Erf(Multiply(d, { 0.5f64.sqrt() }))))));
    let spread = term!(Multiply({ 0.3 }, Sqrt(x[2])));
    let d = term!(Divide(Add(Log(Divide(x[0], x[1])), Multiply({ 0.065 }, x[2])), spread));
    let [up, down]: [Result<Term>; 2] = [normal(d.clone()), normal(term!(Subtract(d, spread)))];
    let (up, down) = (up?, down?);
    Ok(vec![term!(Subtract(Multiply(x[0], up), Multiply(Multiply(x[1], Exp(Multiply({ -0.02 }, x[2]))), down)))])
}

fn laplacian(x: &[Term]) -> Result<Vec<Term>> {
    let at = |row, column| x[0].slice(&[range(row, row - 2, 1), range(column, column - 2, 1)]);
    let u = [at(0, 1)?, at(2, 1)?, at(1, 0)?, at(1, 2)?, at(1, 1)?];
    Ok(vec![term!(Subtract(Add(Add(Add(u[0], u[1]), u[2]), u[3]), Multiply({ 4.0 }, u[4])))])
}

fn nearest_centre(x: &[Term]) -> Result<Vec<Term>> {
    let offsets = x[0].expand_dims(&[1])?.binary(Subtract, &x[1])?;
    Ok(vec![offsets.unary(Square)?.sum(Over::axes(&[-1]), None)?.min(Over::axes(&[-1]))?])
}

fn take_rows(x: &[Term]) -> Result<Vec<Term>> {
    let rows = term!(Multiply(x[1], { 1e6 })).cast(DType::I64)?;
    Ok(vec![x[0].take(&rows, 0, IndexMode::Wrap)?])
}

/// A formula with one result.
macro_rules! one {
    ($x:ident => $term:expr) => {
        |$x| Ok(vec![$term])
    };
}

#[rustfmt::skip]
fn workloads() -> Vec<Workload> {
    let mut all = Vec::new();
    let mut add = |name: &str, dtypes: &[DType], cases: &[&[&[usize]]], formula: Formula| {
        for (&dtype, shapes) in dtypes.iter().flat_map(|dtype| cases.iter().map(move |shapes| (dtype, shapes))) {
            let name = format!("{name} {dtype} {:?}", shapes[0]);
            all.push(Workload { name, dtype, shapes: shapes.iter().map(|shape| shape.to_vec()).collect(), formula });
        }
    };
    let (vector, table, square): (&[usize], &[usize], &[usize]) = (&[N], &[N / 1024, 1024], &[8192, 8192]);
    let awkward: &[&[&[usize]]] = &[&[&[N / 4, 4]], &[&[N / 3, 3]], &[&[N / 100, 100]], &[&[N / 1001, 1001]], &[&[N / 50_000, 50_000]]];

    add("map/copy", &[F32], &[&[vector]], one!(x => x[0].clone()));
    add("map/tanh_fma", &[F32], &[&[vector; 3]], one!(x => term!(Tanh(Add(Multiply(x[0], x[1]), x[2])))));
    add("map/multiply", &[F32, F16, U8, Complex64], &[&[vector; 2]], one!(x => term!(Multiply(x[0], x[1]))));
    add("map/widen", &[U8], &[&[vector]], one!(x => x[0].cast(F32)?));
    add("map/exp", &[F32, BF16, F64], &[&[vector]], one!(x => term!(Exp(x[0]))));
    add("map/log", &[F32], &[&[vector]], one!(x => term!(Log(x[0]))));
    add("map/tanh", &[F32], &[&[vector]], one!(x => term!(Tanh(x[0]))));
    add("map/sin", &[F32], &[&[vector]], one!(x => term!(Sin(x[0]))));
    add("map/erf", &[F32], &[&[vector]], one!(x => term!(Erf(x[0]))));
    add("map/gru_gates", &[F32], &[&[vector; 4], &[&[4096][..]; 4]], gru_gates);
    add("map/adam", &[F32], &[&[vector; 4]], adam);
    add("map/black_scholes", &[F32], &[&[vector; 3]], black_scholes);
    add("map/add", &[F32], &[&[&[64], &[64]], &[table, &[1024]], &[&[N / 3, 3], &[3]], &[&[N / 1001, 1001], &[1001]]], one!(x => term!(Add(x[0], x[1]))));
    add("map/unaligned", &[F32, F16], &[&[vector]], one!(x => x[0].slice(&[range(1, 0, 1)])?));
    add("map/laplacian", &[F32], &[&[square]], laplacian);
    add("map/take_rows", &[F32], &[&[&[N / 256, 256], &[N / 256]]], take_rows);

    add("transpose/add", &[F32, F16], &[&[square; 2], &[&[8191, 8191][..]; 2]], one!(x => x[0].binary(Add, &x[1].transpose()?)?));
    add("transpose/copy", &[F32, U8, F64], &[&[square]], one!(x => x[0].transpose()?));
    add("transpose/copy", &[F32], &[&[&[N / 3, 3]], &[&[3, N / 3]]], one!(x => x[0].transpose()?));
    add("transpose/nhwc", &[F32], &[&[&[N / 16384, 16, 32, 32]]], one!(x => x[0].permute_dims(&[0, 2, 3, 1])?));
    add("transpose/rank6", &[F32], &[&[&[N / 32768, 8, 8, 8, 8, 8]]], one!(x => x[0].permute_dims(&[4, 2, 5, 0, 3, 1])?));

    add("rows/sum", &[F32, F16, U8], &[&[vector], &[table]], one!(x => x[0].sum(Over::axes(&[-1]), None)?));
    add("rows/sum", &[F32], awkward, one!(x => x[0].sum(Over::axes(&[-1]), None)?));
    add("rows/sum_transposed", &[F32], &[&[square]], one!(x => x[0].transpose()?.sum(Over::ALL, None)?));
    add("rows/argmax", &[F32, F16], &[&[table]], one!(x => x[0].argmax(Over::axes(&[1]))?));
    add("rows/var", &[F32], &[&[table], &[&[N / 1001, 1001]]], one!(x => x[0].var(Over::axes(&[1]), 0.0)?));
    add("rows/abs_diff", &[F32], &[&[vector; 2]], one!(x => term!(Abs(Subtract(x[0], x[1]))).sum(Over::ALL, None)?));
    add("rows/softmax", &[F32, BF16], &[&[table], &[square]], |x| softmax(&x[0], 1));
    add("rows/softmax", &[F32], awkward, |x| softmax(&x[0], 1));
    add("rows/layer_norm", &[F32, F16], &[&[table, &[1024], &[1024]], &[&[N / 768, 768], &[768], &[768]]], layer_norm);

    add("columns/sum", &[F32, F16], &[&[table]], one!(x => x[0].sum(Over::axes(&[0]), None)?));
    add("columns/sum", &[F32], awkward, one!(x => x[0].sum(Over::axes(&[0]), None)?));
    add("columns/sum_middle", &[F32], &[&[&[1024, 256, 256]], &[&[N / 990, 33, 30]]], one!(x => x[0].sum(Over::axes(&[1]), None)?));
    add("columns/var", &[F32], &[&[table]], one!(x => x[0].var(Over::axes(&[0]), 0.0)?));
    add("columns/argmax", &[F32], &[&[table]], one!(x => x[0].argmax(Over::axes(&[0]))?));
    add("columns/standardize", &[F32], &[&[table]],
        one!(x => x[0].binary(Subtract, &x[0].mean(Over::axes(&[0]))?)?.binary(Divide, &x[0].std(Over::axes(&[0]), 0.0)?)?));
    add("columns/softmax", &[F32], &[&[&[1024, 256, 256]]], |x| softmax(&x[0], 1));
    add("nested/nearest", &[F32], &[&[&[N / 256, 16], &[64, 16]], &[&[N / 1024, 100], &[50, 100]], &[&[N / 64, 3], &[100, 3]]], nearest_centre);

    add("scan/rows", &[F32], &[&[vector], &[table]], one!(x => x[0].cumulative_sum(-1, None, false)?));
    add("scan/columns", &[F32], &[&[table]], one!(x => x[0].cumulative_sum(0, None, false)?));
    let (large, batched): (&[usize], &[usize]) = (&[4096, 4096], &[N / 8192, 32, 32]);
    add("product/tuned", &[F16, BF16], &[&[large; 2], &[batched; 2]], one!(x => x[0].matmul(&x[1], false, None)?));
    add("product/exact", &[F32, F64, I32], &[&[large; 2]], one!(x => x[0].matmul(&x[1], true, None)?));
    add("product/exact", &[F32], &[&[square, &[8192]]], one!(x => x[0].matmul(&x[1], true, None)?));
    all
}

/// The seconds of one call: the best of three rounds of about 10 ms.
fn time(device: &Device, mut call: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut round = |calls: usize| -> Result<f64> {
        let start = Instant::now();
        (0..calls).try_for_each(|_| call())?;
        device.synchronize()?;
        Ok(start.elapsed().as_secs_f64() / calls as f64)
    };
    let calls = ((0.01 / round(2)?) as usize).max(2);
    (0..3).try_fold(f64::INFINITY, |best, _| Ok(best.min(round(calls)?)))
}

fn report(name: &str, seconds: f64, bytes: usize, first: f64) {
    println!("{name:52} {:10.1} {:7.0} {:10.1}", seconds * 1e6, bytes as f64 / seconds / 1e9, first * 1e3);
}

fn main() -> Result<()> {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let chosen = |name: &str| words.is_empty() || words.iter().any(|word| name.contains(word));
    let (device, rng) = (Device::cuda(0)?, Rng::new(0));
    println!("{:52} {:>10} {:>7} {:>10}", "workload", "µs a call", "GB/s", "first, ms");
    for Workload { name, dtype, shapes, formula } in workloads().into_iter().filter(|workload| chosen(&workload.name)) {
        let draw = |shape: &Vec<usize>| {
            rng.uniform(&Term::weak(0.5), &Term::weak(4.0), shape, F32, &device)?.cast(dtype)?.eval()
        };
        let operands = shapes.iter().map(draw).collect::<Result<Vec<Array>>>()?;
        let results = formula(&operands.iter().map(Array::term).collect::<Vec<Term>>())?;
        let assignments: Vec<Assignment> = results.iter().map(Assignment::fresh).collect();
        device.synchronize()?;
        let start = Instant::now();
        let bytes =
            evaluate(&assignments)?.iter().chain(&operands).map(|array| array.size() * array.dtype().size()).sum();
        device.synchronize()?;
        let first = start.elapsed().as_secs_f64();
        report(&name, time(&device, || evaluate(&assignments).map(drop))?, bytes, first);
    }
    if chosen("transfer") {
        let host = Array::from_slice(&vec![1f32; N], &[N], &Device::cpu())?;
        let resident = host.to_device(&device)?;
        report("transfer/upload", time(&device, || host.to_device(&device).map(drop))?, 4 * N, 0.0);
        report("transfer/download", time(&device, || resident.to_device(host.device()).map(drop))?, 4 * N, 0.0);
    }
    Ok(())
}
