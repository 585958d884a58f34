//! Sorts, searches and scatters against their plain meanings, at sizes that reach each method.

use sateen_math::{DType, Scalar};
use sateen_plan::Task;
use sateen_plan::order::{Combine, Scatter, Search, Sort};
use sateen_plan::reference::Memory;

use crate::{Dice, bytes, check, copied};

fn real_dtypes() -> impl Iterator<Item = DType> + Clone {
    DType::ALL.iter().copied().filter(|dtype| !dtype.is_complex())
}

impl Dice {
    fn bits(&mut self) -> u64 {
        (0..3).fold(0, |bits, _| bits << 24 ^ self.below(1 << 24) as u64)
    }

    /// Elements of one of six kinds: any bits, few values, special values, a tight cluster with outliers, rising, or equal.
    fn keys(&mut self, dtype: DType, count: usize, kind: usize) -> Memory {
        const SPECIAL: [f64; 7] = [0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -1.5];
        let centre = self.bits() >> 2;
        let raw = |bits: u64| Scalar::from_bytes(dtype, &bits.to_le_bytes());
        let key = |at| match kind % 6 {
            0 => raw(self.bits()),
            1 => Scalar::new(self.below(5) as f64 * 0.7).cast(dtype),
            2 => Scalar::new(self.pick(&SPECIAL)).cast(dtype),
            3 if self.below(200) == 0 => raw(self.bits()),
            3 => raw(centre + self.below(3000) as u64),
            4 => Scalar::new(at as i64).cast(dtype),
            _ => raw(centre),
        };
        Memory { bytes: bytes((0..count).map(key)), origin: 0 }
    }

    fn sort(&mut self, dtype: DType, [rows, length, keep]: [usize; 3], positions: bool, kind: usize) {
        let task = Sort { dtype, rows, length, keep, descending: self.below(2) == 0, positions };
        let memory = [self.keys(dtype, rows * length, kind), self.keys(task.result(), rows * keep, 5)];
        let mut expected = copied(&memory);
        task.run(expected.as_mut_slice().try_into().unwrap());
        check(&Task::Sort(task), &memory, &expected);
    }

    /// Half of the positions go to one bin if it is `crowded`, and a few lie outside.
    fn scatter(&mut self, dtype: DType, combine: Combine, [count, bins, width]: [usize; 3], crowded: bool) {
        let fresh = combine == Combine::Add && dtype == dtype.compute() && self.below(2) == 0;
        let start = if fresh || self.below(2) == 0 { 0 } else { -(self.below(bins) as isize) };
        let (reach, from_end) = (start..start + bins as isize, start == 0 && self.below(2) == 0);
        let favourite = self.below(bins) as i64;
        let mut position = |_| match self.below(100) {
            0 => self.pick(&[i64::MIN, i64::MAX, -1, -2]),
            1..50 if crowded => start as i64 + favourite,
            _ => start as i64 + self.below(bins) as i64,
        };
        let positions = Memory { bytes: bytes((0..count).map(|at| Scalar::new(position(at)))), origin: 0 };
        let mut values = self.memory(dtype, count * width, 0);
        if combine != Combine::Replace {
            let value = |bytes| Scalar::from_bytes(dtype, bytes);
            let signed = |value: Scalar| if self.below(9) == 0 { Scalar::new(-0.0).cast(dtype) } else { value };
            values.bytes = bytes(values.bytes.chunks(dtype.size()).map(value).map(signed).map(Scalar::widen));
        }
        let memory = [self.memory(dtype, bins * width, start.unsigned_abs() * width), positions, values];
        let (task, mut expected) = (Scatter { dtype, combine, fresh, count, width, reach, from_end }, copied(&memory));
        task.run(expected.as_mut_slice().try_into().unwrap());
        check(&Task::Scatter(task), &memory, &expected);
    }
}

#[test]
fn short_rows_of_every_dtype_are_sorted_stably() {
    let mut dice = Dice(1);
    for (dtype, kind) in real_dtypes().flat_map(|dtype| (0..6).map(move |kind| (dtype, kind))) {
        for positions in [false, true] {
            let (rows, length) = dice.pick(&[(1, 1usize), (40, 3), (1, 95), (19, 130), (1, 2500), (300, 17), (9, 600)]);
            let keep = dice.pick(&[length, length, 1, length.div_ceil(2), length.div_ceil(40)]);
            dice.sort(dtype, [rows, length, keep], positions, kind);
        }
    }
}

#[test]
fn long_rows_are_sorted_stably_by_several_threads() {
    let mut dice = Dice(2);
    for (kind, dtype) in
        [DType::F32, DType::I16, DType::F64, DType::U64, DType::I64, DType::U32].into_iter().enumerate()
    {
        for positions in [false, true] {
            dice.sort(dtype, [1, 140_001, 140_001], positions, kind);
        }
        dice.sort(dtype, [1, 70_001, 50], kind % 2 == 0, kind + 4);
    }
}

#[test]
fn a_mask_gives_the_positions_of_one_kind_and_then_of_the_other() {
    let mut dice = Dice(3);
    for (length, keep, kind) in [(140_000, 100_000, 1), (1000, 1000, 1), (1000, 3, 4), (777, 700, 3), (200, 200, 2)] {
        (0..2).for_each(|_| dice.sort(DType::Bool, [1, length, keep], true, kind));
    }
}

#[test]
fn a_search_takes_the_plain_steps_in_sorted_rows_and_in_others() {
    let mut dice = Dice(4);
    for (kind, dtype) in real_dtypes().cycle().take(39).enumerate() {
        let [rows, length, count] = dice.pick(&[[1, 1, 5], [1, 1000, 5000], [7, 33, 3], [3, 64, 900]]);
        let mut sorted = [0; 2].map(|_| dice.keys(dtype, rows * length, kind));
        if dice.below(4) > 0 {
            Sort { dtype, rows, length, keep: length, descending: false, positions: false }.run(&mut sorted);
        }
        let ([_, sorted], task) = (sorted, Search { dtype, rows, length, count, right: dice.below(2) == 0 });
        let memory = [sorted, dice.keys(dtype, rows * count, kind), dice.keys(DType::I64, rows * count, 5)];
        let mut expected = copied(&memory);
        task.run(expected.as_mut_slice().try_into().unwrap());
        check(&Task::Search(task), &memory, &expected);
    }
}

#[test]
fn every_dtype_combines_with_its_bins_and_leaves_the_others() {
    let mut dice = Dice(5);
    for &dtype in DType::ALL {
        let combines = [Combine::Replace, Combine::Add, Combine::Minimum, Combine::Maximum];
        for combine in combines.into_iter().filter(|combine| combine.op().is_none_or(|op| op.takes(dtype))) {
            for _ in 0..3 {
                let sizes =
                    [[1, 1, 1], [300, 20, 1], [20, 900, 2], [200, 90, 3], [60, 9, 40], [14_000, 30, 1], [9, 4, 600]];
                let (sizes, crowded) = (dice.pick(&sizes), dice.below(2) == 0);
                if dtype != DType::Bool || combine != Combine::Add {
                    dice.scatter(dtype, combine, sizes, crowded);
                }
            }
        }
    }
}

#[test]
fn each_bin_has_the_bits_of_a_sum_whether_crowded_or_sparse() {
    let mut dice = Dice(6);
    let sizes = [[300_000, 7, 1], [100_000, 300_000, 1], [40_000, 5000, 3], [30_000, 1_000_000, 1], [9000, 500, 20]];
    for (sizes, dtype) in sizes.into_iter().zip([DType::F32, DType::F64].into_iter().cycle()) {
        [true, false].into_iter().for_each(|crowded| dice.scatter(dtype, Combine::Add, sizes, crowded));
    }
    dice.scatter(DType::I64, Combine::Replace, [30_000, 200_000, 1], true);
    dice.scatter(DType::I32, Combine::Add, [4000, 5000, 30], true);
}
