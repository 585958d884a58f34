//! Chains that take a tile run by run, or end in a sum.

use super::*;

const DTYPES: [DType; 3] = [DType::F32, DType::F64, DType::F16];

impl Builder {
    fn with_extents(seed: usize, extents: &[usize]) -> Builder {
        let mut builder = Builder::new(seed as u64, &[], 1);
        builder.axes = extents.iter().enumerate().map(|(level, &extent)| Axis { extent, level }).collect();
        builder
    }

    /// Memory that ends with the last element that `strides` reach.
    fn strided(&mut self, dtype: DType, strides: &[usize]) -> (usize, usize) {
        let last: usize = self.axes.iter().zip(strides).map(|(axis, stride)| (axis.extent - 1) * stride).sum();
        self.memory.push(self.dice.memory(dtype, last + 1, 0));
        self.accesses.push(Access { offset: 0, strides: strides.iter().map(|&stride| stride as isize).collect() });
        (self.memory.len() - 1, self.accesses.len() - 1)
    }

    fn load_by(&mut self, dtype: DType, strides: &[usize]) -> Value {
        let (pointer, access) = self.strided(dtype, strides);
        let level = strides.iter().rposition(|&stride| stride != 0).unwrap_or(0);
        self.push(Action::Load { pointer, dtype, access, shift: None }, dtype.compute(), level)
    }

    /// An operation that is rounded to `dtype`.
    fn rounded(&mut self, op: Op, [a, b]: [Value; 2], dtype: DType) -> Value {
        let exact = self.apply(op, a, b);
        let level = self.body.instructions[exact].level;
        let cast = Action::Apply(Pointwise::Cast(dtype), [exact][..].into());
        if dtype == DType::F16 { self.push(cast, DType::F32, level) } else { exact }
    }

    fn sum(&mut self, x: Value) -> Value {
        let Instruction { dtype, level, .. } = self.body.instructions[x];
        self.push(Action::Reduce(Reducer::Fold(Op::Add), [x][..].into()), dtype, level - 1)
    }

    /// The sum of one short formula or another of `a` and `b`.
    fn summed(&mut self, formula: usize, [a, b]: [Value; 2], dtype: DType) -> Value {
        let (op, operands) = match formula % 4 {
            0 => (Op::Multiply, [a, b]),
            1 => (Op::Multiply, [a; 2]),
            2 => (Op::Multiply, [self.rounded(Op::Subtract, [a, b], dtype); 2]),
            _ => (Op::Divide, [self.rounded(Op::Subtract, [b, a], dtype), a]),
        };
        let term = self.rounded(op, operands, dtype);
        self.sum(term)
    }
}

#[test]
fn normalised_rows_and_columns_match_the_reference() {
    let shapes =
        [[7, 128], [37, 160], [11, 384], [5, 768], [9, 1001], [3, 1024], [2, 9216], [300, 5], [1100, 37], [129, 300]];
    for (seed, [rows, length]) in shapes.into_iter().flat_map(|shape| [shape; 6]).enumerate() {
        let (mut builder, dtype) = (Builder::with_extents(seed, &[rows, length]), DTYPES[seed % 3]);
        let strides = if rows > 100 { [1, rows] } else { [length + seed / 3 % 2 * 5, 1] };
        let (x, gain) = (builder.load_by(dtype, &strides), builder.load_by(dtype, &[0, 1 + seed % 5 / 4]));
        let mean = builder.sum(x);
        let centred = builder.rounded(Op::Subtract, [x, mean], dtype);
        let square = builder.apply(Op::Multiply, centred, centred);
        let (variance, bias) = (builder.sum(square), builder.load_by(dtype, &[1, 0]));
        let unit = builder.rounded(Op::Divide, [centred, variance], dtype);
        let scaled = builder.rounded(Op::Multiply, [gain, unit], dtype);
        let value = builder.rounded(Op::Add, [scaled, bias], dtype);
        let (pointer, access) = if seed % 4 == 0 { (0, 0) } else { builder.strided(dtype, &strides) };
        builder.body.stores.push(Store { value, pointer, dtype, access, level: 1 });
        builder.check();
    }
}

#[test]
fn sums_of_short_formulae_of_every_length_match_the_reference() {
    for (seed, length) in (2..=70).chain([127, 128, 136, 160, 255, 257, 384, 1001, 1024, 4104, 9001]).enumerate() {
        for (formula, rows) in [2, 5, 131, 290].into_iter().enumerate().filter(|(_, rows)| rows * length < 40_000) {
            let (mut builder, dtype) = (Builder::with_extents(seed, &[rows, length]), DTYPES[seed % 3]);
            let strides = if rows > 100 { [1, rows] } else { [length, 1] };
            let other = builder.dice.pick(&[strides, [0, 1], [1, 0]]);
            let operands = [strides, other].map(|strides| builder.load_by(dtype, &strides));
            let value = builder.summed(seed + formula, operands, dtype);
            builder.store(value, dtype.compute(), 0);
            builder.check();
        }
    }
}

#[test]
fn sums_between_all_pairs_match_the_reference() {
    let shapes =
        [[300, 7, 16], [130, 40, 3], [1030, 5, 2], [257, 3, 13], [5, 9, 128], [2, 30, 160], [3, 11, 72], [4, 4, 333]];
    for (seed, [points, centres, length]) in shapes.into_iter().flat_map(|shape| [shape; 12]).enumerate() {
        let (mut builder, dtype) = (Builder::with_extents(seed, &[points, centres, length]), DTYPES[seed % 3]);
        let pitch = length + builder.dice.below(2);
        let other = builder.dice.pick(&[[0, pitch, 1], [0, pitch, 1], [0, 1, centres], [0, 1, 0], [1, 0, 0]]);
        let operands = [[length, 0, 1], other].map(|strides| builder.load_by(dtype, &strides));
        let distance = builder.summed(seed, operands, dtype);
        let value = builder.reduce(distance, 0);
        builder.store(value, dtype.compute(), 0);
        builder.check();
    }
}

#[test]
fn sums_over_the_inside_of_a_grid_match_the_reference() {
    let shapes = [
        [1, 1, 70, 128],
        [1, 1, 97, 131],
        [1, 1, 9, 4094],
        [1, 1, 3, 9001],
        [1, 3, 41, 150],
        [2, 2, 30, 257],
        [3, 1, 5, 333],
        [5, 1, 200, 49],
    ];
    for (seed, extents) in shapes.into_iter().flat_map(|shape| [shape; 6]).enumerate() {
        let (mut builder, dtype) = (Builder::new(seed as u64, &[], 1), DTYPES[seed % 3]);
        let kept = || (0..4).filter(|&axis| extents[axis] > 1);
        builder.axes = kept().map(|axis| Axis { extent: extents[axis], level: axis.min(1) }).collect();
        // Each axis has some more elements in memory than the kernel takes.
        let strides = |spare: usize| -> Vec<usize> {
            kept().map(|axis| extents[axis + 1..].iter().map(|extent| extent + spare).product()).collect()
        };
        let [a, b] = [2, seed % 2].map(|spare| {
            let (pointer, access) = builder.strided(dtype, &strides(spare));
            builder.push(Action::Load { pointer, dtype, access, shift: None }, dtype.compute(), 1)
        });
        let sum = builder.summed(seed, [a, b], dtype);
        builder.store(sum, dtype.compute(), 0);
        if seed % 6 >= 3 {
            let value = builder.rounded(Op::Divide, [a, sum], dtype);
            let (pointer, access) = if seed % 4 == 0 { (0, 0) } else { builder.strided(dtype, &strides(seed % 2)) };
            builder.body.stores.push(Store { value, pointer, dtype, access, level: 1 });
        }
        builder.check();
    }
}
