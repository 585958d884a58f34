//! The steps of a case that sort, search, select by a mask and sum by index, with their naive meanings.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use fastrand::Rng;
use sateen_engine::{Combine, Index, IndexMode, Key, Side, Term};
use sateen_math::{DType, Op, Scalar};

use super::case::{Both, Case};
use super::data::{self, choose};
use super::naive::{self, Naive, apply};

/// NaNs are greatest, the two zeros are equal, and complex numbers go by real part first.
fn compare(a: Scalar, b: Scalar) -> Ordering {
    if a.dtype().is_complex() {
        let by = |part| compare(apply(part, &[a]), apply(part, &[b]));
        return by(Op::IsNan).then_with(|| by(Op::Real)).then_with(|| by(Op::Imag));
    }
    let (is_nan, is_less) = (|x| apply(Op::IsNan, &[x]).to::<bool>(), |x, y| apply(Op::Less, &[x, y]).to::<bool>());
    is_nan(a).cmp(&is_nan(b)).then_with(|| is_less(b, a).cmp(&is_less(a, b)))
}

/// Any way to write that `dtype` takes.
pub fn combine(rng: &mut Rng, dtype: DType) -> Combine {
    let combine = choose(rng, &[Combine::Replace, Combine::Add, Combine::Add, Combine::Minimum, Combine::Maximum]);
    if combine.op().is_none_or(|op| op.takes(dtype)) { combine } else { Combine::Replace }
}

/// Combines each of the values with the element at the row-major position that `places` has for it.
pub fn scatter(destination: &mut Naive, places: &Naive, values: &Naive, combine: Combine) {
    let mut bins = BTreeMap::<i64, Vec<Scalar>>::new();
    places.values.iter().zip(&values.values).for_each(|(at, &value)| bins.entry(at.to()).or_default().push(value));
    for (at, values) in bins {
        let (old, dtype) = (&mut destination.values[at as usize], destination.dtype);
        *old = match combine.op() {
            Some(op) => apply(op, &[*old, naive::fold(op, &values, dtype).cast(dtype)]),
            None => values[values.len() - 1],
        };
    }
}

impl Case<'_> {
    /// A sort, the positions of one, or either part of `top_k`.
    pub fn sort(&mut self, x: &Both, axis: usize) -> (String, Both) {
        let (length, [descending, positions, is_top]) = (x.naive.shape[axis], [0; 3].map(|_| self.rng.bool()));
        let mut shape = x.naive.shape.clone();
        shape[axis] = if is_top { data::extent(&mut self.rng, length).min(length) } else { length };
        let (mut orders, dtype) = (BTreeMap::new(), if positions { DType::I64 } else { x.naive.dtype });
        let naive = Naive::from_fn(&shape, dtype, |index| {
            let line = |at: usize| [&index[..axis], &[at], &index[axis + 1..]].concat();
            let sorted = orders.entry(line(0)).or_insert_with(|| {
                let mut sorted: Vec<_> =
                    (0..length).map(|at| (x.naive.at(&line(at)), Scalar::new(at as i64))).collect();
                sorted.sort_by(|a, b| if descending { compare(b.0, a.0) } else { compare(a.0, b.0) });
                sorted
            });
            if positions { sorted[index[axis]].1 } else { sorted[index[axis]].0 }
        });
        let both = x.map(naive, |term, _| match (is_top, positions) {
            (true, _) => {
                term.top_k(shape[axis], axis as isize, descending).map(|it| if positions { it.1 } else { it.0 })
            }
            (false, true) => term.argsort(axis as isize, descending),
            (false, false) => term.sort(axis as isize, descending),
        });
        (format!("sort on {axis}, descending: {descending}, positions: {positions}, top_k: {is_top}"), both)
    }

    /// The places of the elements in a sorted vector.
    pub fn search(&mut self, x: &Both) -> (String, Both) {
        let (length, side) =
            (data::extent(&mut self.rng, self.most), choose(&mut self.rng, &[Side::Left, Side::Right]));
        let vector = self.leaf(&[length], x.naive.dtype);
        let mut sorted = vector.naive.values.clone();
        sorted.sort_by(|&a, &b| compare(a, b));
        let limit = if side == Side::Left { Ordering::Less } else { Ordering::Equal };
        let place = |value| sorted.partition_point(|&element| compare(element, value) <= limit) as i64;
        let naive = Naive::from_fn(&x.naive.shape, DType::I64, |index| place(x.naive.at(index)).into());
        let term = |term: &Term, device: usize| vector.terms[device].sort(0, false)?.searchsorted(term, side);
        (format!("search from the {side:?}"), x.map(naive, term))
    }

    /// The slices along an axis where a mask holds.
    pub fn mask(&mut self, x: &Both, axis: usize) -> Both {
        let (mask, mut shape) = (self.leaf(&[x.naive.shape[axis]], DType::Bool), x.naive.shape.clone());
        let kept: Vec<usize> = (0..shape[axis]).filter(|&at| mask.naive.values[at].to()).collect();
        shape[axis] = kept.len();
        x.map(x.naive.pick(&shape, |index| index[axis] = kept[index[axis]]), |term, device| {
            term.index(&[vec![Key::Basic(Index::ALL); axis], vec![Key::Array(mask.terms[device].clone())]].concat())
        })
    }

    /// Sums of slices along the leading axes: in few bins or in many, and often with one of them crowded.
    pub fn segment_sum(&mut self, x: &Both) -> (String, Both) {
        let (leading, row) = x.naive.shape.split_at(self.rng.usize(1..=x.naive.shape.len()));
        let width: usize = row.iter().product();
        let count = data::extent(&mut self.rng, self.most / width.max(1)).max(1);
        let (mode, crowding) = (choose(&mut self.rng, &[IndexMode::Check, IndexMode::Clip]), self.rng.u8(..3));
        let lowest = if mode == IndexMode::Check { -(count as i64) } else { 0 };
        let mut segment = |_| if self.rng.u8(..3) < crowding { 0 } else { self.rng.i64(lowest..count as i64) };
        let segments: Vec<i64> = (0..leading.iter().product()).map(&mut segment).collect();
        let mut bins = vec![Vec::new(); count * width];
        for (at, &value) in x.naive.values.iter().enumerate() {
            bins[segments[at / width].rem_euclid(count as i64) as usize * width + at % width].push(value);
        }
        let dtype = x.naive.dtype.sum();
        let values = bins.iter().map(|values| naive::fold(Op::Add, values, dtype).cast(dtype)).collect();
        let both = x.map(Naive { shape: [&[count], row].concat(), dtype, values }, |term, device| {
            let segments = sateen_engine::Array::from_slice(&segments, leading, &self.devices[device])?;
            term.segment_sum(&segments.term(), count, mode)
        });
        (format!("segment_sum over {leading:?}"), both)
    }
}
