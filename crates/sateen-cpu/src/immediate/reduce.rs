//! Sums, products, extremes and their positions, in the order of `sateen_math::reduce`.

use sateen_math::{Complex, DType, Element, Op, Ordered, reduce, scalar};
use sateen_plan::reducer::Reducer;
use sateen_plan::shape::AxisSet;
use smallvec::SmallVec;

use super::{Immediate, Strided, with_scratch};
use crate::hardware::cache::Prefetcher;
use crate::hardware::span::{Raw, Span, SpanMut};
use crate::hardware::vector::MAX_LANES;
use crate::loops::BLOCK;
use crate::loops::block::Blocks;
use crate::loops::copy::Dim;
use crate::loops::numbers::Arithmetic;
use crate::loops::reduce::{GroupLoop, Groups, dots, folds, merge, widening_sums};

/// `count` dense rows of `length` elements, and where a result for each goes.
#[derive(Clone, Copy)]
struct Rows<'a> {
    from: Span<'a>,
    to: SpanMut<'a>,
    count: usize,
    length: usize,
}

/// The bytes that a vector loop works in: its results, and an eighth of a row. Dot products and complex sums take
/// `two_stages`, and keep up to an eighth of each row, and of one more, in whole vectors.
#[inline(always)]
fn room(count: usize, length: usize, dtype: DType, two_stages: bool) -> usize {
    let kept = if two_stages { (count + 1) * (length / 8 + MAX_LANES) } else { length / 8 };
    (count + kept + 2 * BLOCK) * dtype.size()
}

impl Immediate {
    /// Writes the reduction of some axes to a dense output: by a `Fold`, or the positions of `ArgMin` or `ArgMax`. The
    /// source has a compute dtype, or any that the sum [widens](Immediate::widens) to the output's.
    pub fn reduce(&self, reducer: &Reducer, source: Strided<'_>, axes: AxisSet, output: Strided<'_>) {
        // The box that copies the source to dense rows, with the reduced axes last.
        let (mut dims, mut size, mut length) = (SmallVec::<[Dim; 4]>::new(), 1, 1);
        for reduced in [true, false] {
            length = size;
            for axis in (0..source.shape.len()).rev().filter(|&axis| axes.contains(axis) == reduced) {
                dims.push(Dim::new(source.shape[axis], source.strides[axis], size as isize));
                size *= source.shape[axis];
            }
        }
        let (dtype, copier) = (source.dtype, self.copier(source.dtype));
        let is_dense = dims.iter().all(|dim| dim.extent == 1 || dim.from == dim.to);
        let (count, copied) = (if length == size { 1 } else { size / length }, if is_dense { 0 } else { size });
        let is_widened = *reducer == Reducer::Fold(Op::Add) && dtype != output.dtype;
        let loops = if is_widened { None } else { self.reducing(reducer, dtype, length) };
        with_scratch(
            copied * dtype.size() + room(count, length, dtype, dtype.is_complex() && loops.is_some()),
            |scratch| {
                let mut rows = Rows { from: source.pointer.readable(), to: output.pointer.writable(), count, length };
                if !is_dense {
                    dims.reverse();
                    copier.copy(rows.from, scratch, &mut dims);
                    rows.from = scratch.read_only();
                }
                let (from, to, origins) = (rows.from, [scratch + copied * dtype.size(), rows.to], Blocks::zeros());
                let groups = &Groups { from, origins, to, count, length, width: 1, prefetcher: Prefetcher::default() };
                if is_widened {
                    let sums = widening_sums(dtype, self.isa).expect("it widens this dtype");
                    return sums.run(&Groups { to: [rows.to; 2], ..*groups });
                }
                let Some((fold, search)) = loops else { return rows.one_by_one(reducer, dtype) };
                fold.run(groups);
                match search {
                    Some(search) => search.run(groups),
                    None => copier.copy_run(to[0].read_only(), rows.to, count),
                }
            },
        )
    }

    /// The vector loop that reduces rows of `length`, if there is one, and any that then finds where the results lie.
    #[inline(always)]
    fn reducing(&self, reducer: &Reducer, dtype: DType, length: usize) -> Option<(GroupLoop, Option<GroupLoop>)> {
        if let Some(folds) = folds(reducer, dtype, self.isa) {
            return Some((folds.along, None));
        }
        // Another library's `bool` may be any byte.
        let merges =
            (length >= 2 * BLOCK && dtype != DType::Bool).then(|| merge::merges(reducer, dtype, self.isa))??;
        Some((merges.whole?, merges.search))
    }

    /// Whether a sum can cast elements of `dtype` to the dtype of its result as it reads them.
    pub fn widens(dtype: DType, result: DType) -> bool {
        matches!(result, DType::I64 | DType::U64) && !dtype.is_float() && dtype.size() < result.size()
    }

    /// Whether [`Immediate::dots`] is the way for rows of this dtype and `length`.
    pub fn has_dots(&self, dtype: DType, length: usize) -> bool {
        (dtype.is_complex() || length >= 2 * BLOCK) && dots(dtype, self.isa).is_some()
    }

    /// Writes the sums of `conj(a) × b` along the last axis to a dense output. The factors are dense, and alike.
    pub fn dots(&self, [a, b]: [Strided<'_>; 2], output: Strided<'_>) {
        let (dtype, (&length, rows)) = (a.dtype, a.shape.split_last().expect("there is an axis to sum"));
        let (sums, count) = (dots(dtype, self.isa).expect("it has them"), rows.iter().product::<usize>());
        with_scratch(room(count, length, dtype, true), |scratch| {
            let (from, origins) = (a.pointer.readable(), Blocks::dense(b.pointer.readable(), dtype.size()));
            let (to, prefetcher) = ([scratch; 2], Prefetcher::default());
            sums.run(&Groups { from, origins, to, count, length, width: 1, prefetcher });
            self.copier(dtype).copy_run(scratch.read_only(), output.pointer.writable(), count);
        })
    }
}

impl Rows<'_> {
    fn one_by_one(self, reducer: &Reducer, dtype: DType) {
        match (reducer, dtype) {
            (Reducer::Fold(Op::Add), DType::I32 | DType::U32) => self.in_any_order(u32::wrapping_add),
            (Reducer::Fold(Op::Add), DType::I64 | DType::U64) => self.in_any_order(u64::wrapping_add),
            (Reducer::Fold(Op::Multiply), DType::I32 | DType::U32) => self.in_any_order(u32::wrapping_mul),
            (Reducer::Fold(Op::Multiply), DType::I64 | DType::U64) => self.in_any_order(u64::wrapping_mul),
            (Reducer::Fold(op @ (Op::Add | Op::Multiply)), DType::F32) => self.by_tree::<f32>(*op),
            (Reducer::Fold(op @ (Op::Add | Op::Multiply)), DType::F64) => self.by_tree::<f64>(*op),
            (Reducer::Fold(op), DType::Complex64) => self.by_tree::<Complex<f32>>(*op),
            (Reducer::Fold(op), DType::Complex128) => self.by_tree::<Complex<f64>>(*op),
            (_, DType::Bool) => self.extremes::<bool>(reducer),
            (_, DType::I32) => self.extremes::<i32>(reducer),
            (_, DType::U32) => self.extremes::<u32>(reducer),
            (_, DType::I64) => self.extremes::<i64>(reducer),
            (_, DType::U64) => self.extremes::<u64>(reducer),
            (_, DType::F32) => self.extremes::<f32>(reducer),
            (_, DType::F64) => self.extremes::<f64>(reducer),
            _ => unreachable!("{dtype} has no order, or is no compute dtype"),
        }
    }

    /// Writes what `result` makes of each row, given its elements by position.
    #[inline(always)]
    fn each<T: Element, R: Element>(self, result: impl Fn(Row<'_, T>) -> R) {
        for row in 0..self.count {
            let elements = (self.from + row * self.length * size_of::<T>()).items(self.length);
            (self.to + row * size_of::<R>()).write(Raw::new(result(elements)));
        }
    }

    #[inline(always)]
    fn in_any_order<T: Element>(self, merge: impl Fn(T, T) -> T) {
        self.each(|row| (1..self.length).fold(row.get([0]).get(), |all, i| merge(all, row.get([i]).get())))
    }

    fn by_tree<T: Element + Arithmetic>(self, op: Op) {
        let merge = |a, b| if op == Op::Add { T::add(a, b) } else { T::multiply(a, b) };
        self.each(|row: Row<'_, T>| reduce::tree(self.length, |i| row.get([i]).get(), merge).unwrap_or_default())
    }

    fn extremes<T: Ordered>(self, reducer: &Reducer) {
        match reducer {
            Reducer::ArgMin => self.positions(|best: T, next| best <= next),
            Reducer::ArgMax => self.positions(|best: T, next| best >= next),
            Reducer::Fold(Op::Minimum | Op::Multiply) => self.in_any_order(scalar::minimum::<T>),
            _ => self.in_any_order(scalar::maximum::<T>),
        }
    }

    /// The position in each row of the first NaN, or else of the first element that `stays` against all the others.
    #[inline(always)]
    fn positions<T: Ordered>(self, stays: impl Fn(T, T) -> bool) {
        self.each(|row: Row<'_, T>| {
            let (mut best, mut position) = (row.get([0]).get(), 0);
            for i in 1..self.length {
                let next = row.get([i]).get();
                if !stays(best, next) {
                    if scalar::isnan(best) {
                        break;
                    }
                    (best, position) = (next, i);
                }
            }
            position as i64
        })
    }
}

type Row<'a, T> = crate::hardware::span::Grid<'a, Raw<T>, 1>;
