//! The tasks that sort, search and write by index, each with its meaning in plain code. Back ends are tested against that.
//!
//! There is one *order*, which [`rank`] gives: that of the numbers, with −0 equal to +0, and all NaNs equal and above
//! infinity. A `bool` is true if its byte is not 0. Complex numbers are not among the dtypes here.

use std::collections::BTreeMap;
use std::ops::Range;

use sateen_math::{DType, Kind, Op, Scalar, reduce};

use crate::reference::Memory;

/// A stable sort of each row of a dense `[rows, length]` source, whose first `keep` go to a dense `[rows, keep]`
/// destination. Equal elements keep their order, descending too.
///
/// The first positions of a descending sort of `bool` are those of the true elements, which is how a mask selects.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sort {
    /// The source's dtype: any that is not complex.
    pub dtype: DType,
    /// The number of rows.
    pub rows: usize,
    /// The elements of each row of the source.
    pub length: usize,
    /// The elements of each row of the destination, at most `length`.
    pub keep: usize,
    /// Whether the greatest comes first.
    pub descending: bool,
    /// Whether the destination gets each element's `i64` position in its row, and not its value.
    pub positions: bool,
}

/// For each of the dense `[rows, count]` values, the `i64` number of elements that lie before it in its row of a dense
/// `[rows, length]` array. If that row is not in rising order, the result is still the one of [`Search::run`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Search {
    /// The dtype of both operands: any that is not complex.
    pub dtype: DType,
    /// The number of rows.
    pub rows: usize,
    /// The sorted elements of each row.
    pub length: usize,
    /// The values that are sought in each row.
    pub count: usize,
    /// Whether the elements that equal a value lie before it.
    pub right: bool,
}

/// What a scatter makes of an old element and the values that go to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Combine {
    /// The last value.
    Replace,
    /// The old element plus the `sum` of the values in their order. Not for `bool`.
    Add,
    /// The least of all. NaN propagates, and −0 is below +0. Not for complex numbers.
    Minimum,
    /// The greatest of all, likewise.
    Maximum,
}

impl Combine {
    /// The function that joins two values, unless the later one replaces the earlier.
    pub fn op(self) -> Option<Op> {
        match self {
            Combine::Replace => None,
            Combine::Add => Some(Op::Add),
            Combine::Minimum => Some(Op::Minimum),
            Combine::Maximum => Some(Op::Maximum),
        }
    }

    /// The dtype of the values that go to elements of `dtype`. They are joined in it, and the result then rounds to `dtype`.
    pub fn values(self, dtype: DType) -> DType {
        if self == Combine::Replace { dtype } else { dtype.compute() }
    }
}

/// Combines dense `[count, width]` values with the *bins* that `count` dense `i64` positions name. Bin `b` is the `width`
/// elements of the destination from `b × width` on. A bin that no position names is not touched, unless `fresh` is set.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scatter {
    /// The destination's dtype. The values are numbers that it holds, in [`Combine::values`] of it.
    pub dtype: DType,
    /// What becomes of each element.
    pub combine: Combine,
    /// Whether the destination holds nothing yet: each bin gets just the sum of its values, or +0 if it has none. Then
    /// `combine` is `Add`, `dtype` is a compute dtype and `reach` starts at 0.
    pub fresh: bool,
    /// The number of positions.
    pub count: usize,
    /// The elements of a bin.
    pub width: usize,
    /// The bins, which may start below 0. A position outside them names the nearest.
    pub reach: Range<isize>,
    /// Whether a negative position first has `reach.end` added. Then `reach` starts at 0.
    pub from_end: bool,
}

/// The bits of a real float dtype's infinity. A greater magnitude is a NaN.
#[inline(always)]
pub fn infinity(dtype: DType) -> u64 {
    match dtype {
        DType::BF16 => 0x7f80,
        DType::F16 => 0x7c00,
        DType::F32 => f32::INFINITY.to_bits().into(),
        _ => f64::INFINITY.to_bits(),
    }
}

/// An unsigned integer of the dtype's size that is ordered as the element with these bits is.
pub fn rank(dtype: DType, bits: u64) -> u64 {
    let (sign, infinity) = (1 << (8 * dtype.size() - 1), infinity(dtype));
    match (dtype.kind(), bits & !sign) {
        (Kind::Bool, _) => bits.min(1),
        (Kind::Unsigned, _) => bits,
        (Kind::Signed, _) => bits ^ sign,
        (_, magnitude) if magnitude > infinity => sign + infinity + 1,
        (_, magnitude) if bits < sign => sign + magnitude,
        (_, magnitude) => sign - magnitude,
    }
}

impl Memory {
    fn place(&self, dtype: DType, position: isize) -> Range<usize> {
        let start = self.origin.wrapping_add_signed(position * dtype.size() as isize);
        start..start + dtype.size()
    }

    fn read(&self, dtype: DType, position: isize) -> Scalar {
        Scalar::from_bytes(dtype, &self.bytes[self.place(dtype, position)])
    }

    fn write(&mut self, position: isize, value: Scalar) {
        let place = self.place(value.dtype(), position);
        self.bytes[place].copy_from_slice(&value.to_bytes()[..value.dtype().size()]);
    }

    fn rank(&self, dtype: DType, position: usize) -> u64 {
        let bytes = self.bytes[self.place(dtype, position as isize)].iter().rev();
        rank(dtype, bytes.fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }
}

impl Sort {
    /// The destination's dtype.
    pub fn result(&self) -> DType {
        if self.positions { DType::I64 } else { self.dtype }
    }

    /// Runs it slowly.
    pub fn run(&self, [source, destination]: &mut [Memory; 2]) {
        let Sort { dtype, rows, length, keep, descending, positions } = *self;
        for row in 0..rows {
            let mut order: Vec<usize> = (0..length).collect();
            order.sort_by_key(|at| source.rank(dtype, row * length + at) ^ if descending { u64::MAX } else { 0 });
            for (place, &at) in order[..keep].iter().enumerate() {
                let value = source.read(dtype, (row * length + at) as isize);
                destination
                    .write((row * keep + place) as isize, if positions { Scalar::new(at as i64) } else { value });
            }
        }
    }
}

impl Search {
    /// Runs it slowly.
    pub fn run(&self, [sorted, values, destination]: &mut [Memory; 3]) {
        for number in 0..self.rows * self.count {
            let (first, value) = (number / self.count * self.length, values.rank(self.dtype, number));
            let lies_before = |at: usize| {
                let element = sorted.rank(self.dtype, first + at);
                element < value || (self.right && element == value)
            };
            // The place is within `start..=start + length`, and every value takes the same number of steps.
            let (mut start, mut length) = (0, self.length);
            while length > 1 {
                start += if lies_before(start + length / 2) { length / 2 } else { 0 };
                length = length.div_ceil(2);
            }
            destination.write(number as isize, Scalar::new(start as i64 + i64::from(lies_before(start))));
        }
    }
}

impl Scatter {
    /// The bin that a position names.
    #[inline(always)]
    pub fn bin(&self, position: i64) -> isize {
        let (start, end) = (self.reach.start as i64, self.reach.end as i64);
        (position + if self.from_end && position < 0 { end } else { 0 }).max(start).min(end - 1) as isize
    }

    /// Runs it slowly.
    pub fn run(&self, [destination, positions, values]: &mut [Memory; 3]) {
        let (dtype, width) = (self.dtype, self.width as isize);
        let mut elements = BTreeMap::<isize, Vec<Scalar>>::new();
        for number in 0..self.count as isize {
            let first = self.bin(positions.read(DType::I64, number).to()) * width;
            for column in 0..width {
                let value = values.read(self.combine.values(dtype), number * width + column);
                elements.entry(first + column).or_default().push(value);
            }
        }
        if self.fresh {
            (0..self.reach.end * width).for_each(|at| destination.write(at, Scalar::new(false).cast(dtype)));
        }
        for (at, values) in elements {
            let join =
                |a, b: Scalar| self.combine.op().map_or(b, |op| Scalar::apply(op, &[a, b]).expect("it takes them"));
            let all = reduce::tree(values.len(), |number| values[number], join).expect("there is one").cast(dtype);
            destination.write(at, if self.fresh { all } else { join(destination.read(dtype, at), all) });
        }
    }
}
