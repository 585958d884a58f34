//! Reductions whose logical order jumps about in memory.

use sateen_cpu::{Cpu, Isa};
use sateen_math::Complex;
use sateen_plan::Backend;

use super::*;

/// How many axes are kept, and each one's extent and stride.
type Layout<'a> = (usize, &'a [(usize, isize)]);

impl Builder {
    /// Loops that follow a layout, and a load of it.
    fn laid_out(seed: usize, (kept, axes): Layout<'_>, dtype: DType) -> (Builder, Value) {
        let mut builder = Builder::new(seed as u64, &[], 1);
        let levels = axes.iter().zip(0..).map(|(&(extent, _), at)| Axis { extent, level: usize::from(at >= kept) });
        builder.axes = levels.collect();
        let reach =
            |sign: isize| axes.iter().map(|&(n, stride)| (n - 1) * (sign * stride).max(0) as usize).sum::<usize>();
        builder.memory.push(builder.dice.memory(dtype, reach(1) + reach(-1) + 1, reach(-1)));
        builder.accesses.push(Access { offset: 0, strides: axes.iter().map(|axis| axis.1).collect() });
        let x = builder.push(Action::Load { pointer: 0, dtype, access: 0, shift: None }, dtype.compute(), 1);
        (builder, x)
    }

    /// Checks the kernel, whose strategy must have these words where there are vectors and next to no cache.
    fn check_by(self, words: &str) {
        let isa = Isa::present().pop().unwrap();
        let cpu = Cpu::with(isa, 1).unwrap().with_cache_bytes(256);
        let (body, axes, accesses) = (Arc::new(self.body.clone()), self.axes.clone(), self.accesses.clone());
        let strategy = cpu.prepare(&Task::Kernel(Kernel::new(body, axes, accesses)), &[]).unwrap().strategy();
        let is_left_out = isa == Isa::Scalar || (words.contains("staggered") && !cfg!(feature = "tuned"));
        assert!(is_left_out || strategy.contains(words), "{:?} is run by {strategy}", self.axes);
        self.check();
    }
}

#[test]
fn reductions_in_two_stages_match_the_reference() {
    let layouts: [Layout<'_>; 7] = [
        (0, &[(37, 1), (64, 37)]),
        (0, &[(3, 1), (1000, 3)]),
        (0, &[(130, -1), (48, 133)]),
        (0, &[(9, 1), (32, 9), (40, -288)]),
        (1, &[(3, 1200), (30, 1), (40, 30)]),
        (1, &[(5, 640), (7, 3200), (640, 1)]),
        (2, &[(2, -1024), (3, 6144), (3, 2048), (1024, 1)]),
    ];
    for (seed, layout) in layouts.into_iter().cycle().take(42).enumerate() {
        let dtype = [DType::F32, DType::F64, DType::F16, DType::F32, DType::Complex64, DType::F32][seed / 7];
        let (mut builder, x) = Builder::laid_out(seed, layout, dtype);
        let origin = builder.load(dtype, 0);
        let x = builder.apply(Op::Subtract, x, origin);
        let sum = Reducer::Fold(Op::Add);
        let mut results = [Reducer::Custom(sum.program(dtype.compute())), sum]
            .map(|reducer| builder.push(Action::Reduce(reducer, [x][..].into()), dtype.compute(), 0))
            .to_vec();
        if !dtype.is_complex() {
            results.extend(builder.moments(x, 0));
        }
        for value in results {
            let value = builder.apply(Op::Multiply, value, origin);
            builder.store(value, dtype.compute(), 0);
        }
        builder.check_by("blocks of");
    }
}

#[test]
fn staggered_blocks_match_the_reference() {
    let layouts: [Layout<'_>; 13] = [
        (0, &[(37, 1), (129, 37)]),
        (0, &[(3, 1), (9001, 3)]),
        (0, &[(130, -1), (255, 133)]),
        (0, &[(67, 1), (514, -67)]),
        (0, &[(33, 1), (1208, 40)]),
        (0, &[(1601, 1), (131, 1603)]),
        (0, &[(16, 2), (1001, 32)]),
        (0, &[(19, 1), (13, 19), (75, 247)]),
        (1, &[(3, 4410), (30, 1), (147, 30)]),
        (2, &[(2, -4600), (3, 9200), (23, 1), (196, 23)]),
        (0, &[(5, 4400), (33, 1), (133, 33)]),
        (0, &[(2, 15_000), (3, 5000), (17, 1), (290, 17)]),
        (1, &[(2, 12_600), (3, -4200), (31, 1), (135, 31)]),
    ];
    for (seed, layout) in layouts.into_iter().cycle().take(39).enumerate() {
        let dtype = [DType::F32, DType::F64, DType::F16, DType::Complex64, DType::Complex128][seed % 5];
        let (mut builder, x) = Builder::laid_out(seed, layout, dtype);
        let origin = builder.load(dtype, 0);
        // A sum of terms about 0 shows a change of order, as does a product, which stays in range with factors about 1.
        let [mean, geometric] = [Complex::new(1.01, 0.01 / 64.0), Complex::new(1.00334, 0.0)]
            .map(|value| builder.push(Action::Constant(Scalar::new(value).cast(dtype.compute())), dtype.compute(), 0));
        let (centred, factor) = (builder.apply(Op::Subtract, x, mean), builder.apply(Op::Divide, x, geometric));
        let term = builder.apply(Op::Multiply, centred, origin);
        let folds = [(Op::Add, x), (Op::Add, term), (Op::Multiply, factor)];
        let mut results = Vec::new();
        for &(op, x) in &folds[..1 + builder.dice.below(if dtype.is_complex() { 2 } else { 3 })] {
            results.push(builder.push(Action::Reduce(Reducer::Fold(op), [x][..].into()), dtype.compute(), 0));
            if op == Op::Add && !dtype.is_complex() && builder.dice.below(3) > 0 {
                let about = builder.apply(Op::Subtract, x, mean);
                let x = builder.dice.pick(&[x, about]);
                results.extend(builder.moments(x, 0));
            }
        }
        for value in results {
            let value = builder.apply(Op::Multiply, value, origin);
            builder.store(value, dtype.compute(), 0);
        }
        builder.check_by("staggered");
    }
}

#[test]
fn a_last_block_of_any_length_has_its_moments() {
    for rows in 129..145 {
        let (mut builder, x) = Builder::laid_out(rows, (1, &[(2, 5000), (33, 1), (rows, 33)]), DType::F64);
        let origin = builder.load(DType::F64, 0);
        let about = builder.apply(Op::Subtract, x, origin);
        for x in [x, about] {
            for value in builder.moments(x, 0) {
                builder.store(value, DType::F64, 0);
            }
        }
        builder.check_by("staggered");
    }
}

#[test]
fn long_transposed_rows_match_the_reference_with_any_reducers() {
    for axes in [&[(5, 1), (16_387, 5)][..], &[(3, 1), (131, 3), (127, 393)]] {
        let (mut builder, x) = Builder::laid_out(axes.len(), (0, axes), DType::F32);
        let sum = builder.push(Action::Reduce(Reducer::Fold(Op::Add), [x][..].into()), DType::F32, 0);
        let others = [0; 4].map(|_| builder.reduce(x, 0));
        for value in builder.moments(x, 0).into_iter().chain([sum]).chain(others) {
            builder.store(value, DType::F32, 0);
        }
        builder.check();
    }
}
