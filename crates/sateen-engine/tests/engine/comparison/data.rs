//! Random shapes, values and views.

use fastrand::Rng;
use sateen_engine::{Index, Views};
use sateen_math::{Complex, DType, Scalar};

use super::naive::Naive;

pub fn choose<T: Clone>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())].clone()
}

pub fn dtype(rng: &mut Rng) -> DType {
    if rng.u8(..3) == 0 { DType::F32 } else { choose(rng, DType::ALL) }
}

/// An extent of `most` or less: often tiny, or next to the sizes that kernels are blocked by.
pub fn extent(rng: &mut Rng, most: usize) -> usize {
    let power = 1 << rng.u32(..=most.max(1).ilog2());
    let options =
        [rng.usize(1..=5), rng.usize(2..=20), power, power, power + 1, power - 1, rng.usize(power..2 * power)];
    if rng.u8(..80) == 0 { 0 } else { choose(rng, &options).clamp(1, most.max(1)) }
}

/// A shape of at most `most` elements, and often of nearly that many.
pub fn shape(rng: &mut Rng, most: usize) -> Vec<usize> {
    let (mut shape, mut left) = (Vec::new(), most);
    for remaining in (0..choose(rng, &[0, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 4, 6])).rev() {
        let filling = choose(rng, &[left, left - left / 7, left / 4 * 4]).max(1);
        shape.push(if remaining == 0 && rng.bool() { filling } else { extent(rng, left) });
        left /= shape[shape.len() - 1].max(1);
    }
    rng.shuffle(&mut shape);
    shape
}

/// A modest value, or with `wild` sometimes a special one or random bits.
pub fn value(rng: &mut Rng, dtype: DType, wild: bool) -> Scalar {
    const SPECIAL: [f64; 10] = [0.0, -0.0, 1.0, -1.0, 0.5, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 1e-40, 6e-8];
    let mut part = || if wild && rng.u8(..8) == 0 { choose(rng, &SPECIAL) } else { rng.f64() * 4.0 - 1.5 };
    let modest = Complex::new(part(), part());
    match dtype {
        DType::Bool => Scalar::new(rng.bool()),
        _ if wild && rng.u8(..8) == 0 => Scalar::from_bytes(dtype, &rng.u128(..).to_le_bytes()),
        _ if dtype.is_float() => Scalar::new(modest).cast(dtype),
        _ => Scalar::new(rng.i64(-9..40)).cast(dtype),
    }
}

/// A view, in a form that both evaluators take.
#[derive(Clone, Debug)]
pub enum View {
    Slice { axis: usize, start: usize, count: usize, step: isize },
    At { axis: usize, position: usize },
    Permute(Vec<usize>),
    NewAxis(usize),
    Broadcast(Vec<usize>),
    Diagonal,
}

impl View {
    /// Any view of `shape`, of at most `most` elements.
    pub fn random(rng: &mut Rng, shape: &[usize], most: usize) -> View {
        let (rank, size) = (shape.len(), shape.iter().product::<usize>());
        let axis = rng.usize(..rank.max(1));
        match rng.u8(..10) {
            0..=2 if size > 0 && rank > 0 => {
                let (step, start) = (choose(rng, &[1isize, 1, -1, 2, -3]), rng.usize(..shape[axis].min(3)));
                let count = (shape[axis] - start).div_ceil(step.unsigned_abs());
                View::Slice { axis, start: if step > 0 { start } else { shape[axis] - 1 - start }, count, step }
            }
            3 if size > 0 && rank > 0 => View::At { axis, position: rng.usize(..shape[axis]) },
            4 if rank < 7 => View::NewAxis(rng.usize(..=rank)),
            5 if rank < 7 => View::Broadcast([&[extent(rng, most / size.max(1))], shape].concat()),
            6 if rank >= 2 && rng.bool() => View::Diagonal,
            _ => View::Permute(order(rng, rank)),
        }
    }

    /// The shape of an array, and views that take it to `shape` with steps, gaps, reversed and exchanged axes.
    pub fn onto(rng: &mut Rng, shape: &[usize], repeats: bool) -> (Vec<usize>, Vec<View>) {
        if rng.u8(..5) < 2 {
            return (shape.to_vec(), Vec::new());
        }
        let axes = if rng.bool() { order(rng, shape.len()) } else { (0..shape.len()).collect() };
        let (mut base, mut views) = (vec![0; shape.len()], Vec::new());
        for (&axis, &count) in axes.iter().zip(shape) {
            let (step, before, after) =
                (choose(rng, &[1isize, 1, 1, 1, -1, 2, -2]), rng.usize(..4) / 2, rng.usize(..4) / 3);
            let span = count.saturating_sub(1) * step.unsigned_abs();
            if repeats && rng.u8(..8) == 0 {
                base[axis] = 1;
            } else if rng.usize(..shape.len()) < 2 {
                base[axis] = before + span + 1 + after;
                views.push(View::Slice { axis, start: before + if step < 0 { span } else { 0 }, count, step });
            } else {
                base[axis] = count;
            }
        }
        views.extend([View::Permute(axes), View::Broadcast(shape.to_vec())]);
        (base, views)
    }

    pub fn on<V: Views>(&self, source: &V) -> V {
        match self {
            &View::Slice { axis, start, count, step } => {
                let stop = Some(start as isize + count as isize * step).filter(|&stop| stop >= 0);
                source.slice_axis(axis as isize, Index::Range { start: Some(start as isize), stop, step })
            }
            &View::At { axis, position } => source.slice_axis(axis as isize, Index::At(position as isize)),
            View::Permute(axes) => source.permute_dims(&signed(axes)),
            &View::NewAxis(axis) => source.expand_dims(&[axis as isize]),
            View::Broadcast(shape) => source.broadcast_to(shape),
            View::Diagonal => source.diagonal(0),
        }
        .unwrap()
    }

    pub fn on_naive(&self, source: &Naive) -> Naive {
        let mut shape = source.shape.clone();
        match self {
            &View::Slice { axis, start, count, step } => {
                shape[axis] = count;
                source.pick(&shape, |index| index[axis] = start.wrapping_add_signed(index[axis] as isize * step))
            }
            &View::At { axis, position } => {
                shape.remove(axis);
                source.pick(&shape, |index| index.insert(axis, position))
            }
            View::Permute(axes) => source.permute(axes),
            &View::NewAxis(axis) => {
                shape.insert(axis, 1);
                Naive { shape, ..source.clone() }
            }
            View::Broadcast(shape) => source.pick(shape, |_| ()),
            View::Diagonal => {
                let (columns, last) = (shape.pop().unwrap(), shape.len() - 1);
                shape[last] = shape[last].min(columns);
                source.pick(&shape, |index| index.push(index[last]))
            }
        }
    }
}

fn order(rng: &mut Rng, rank: usize) -> Vec<usize> {
    let mut axes: Vec<usize> = (0..rank).collect();
    rng.shuffle(&mut axes);
    axes
}

pub fn signed(values: &[usize]) -> Vec<isize> {
    values.iter().map(|&value| value as isize).collect()
}
