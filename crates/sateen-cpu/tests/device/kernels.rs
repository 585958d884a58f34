//! Kernels over random layouts, with extents that straddle blocks, tiles and chunks.

use std::sync::Arc;

use sateen_math::{DType, Function, Op, Scalar};
use sateen_plan::kernel::{Access, Action, Axis, Body, Instruction, Store, Value};
use sateen_plan::reducer::Reducer;
use sateen_plan::reference::{self, Memory};
use sateen_plan::{Kernel, Task};

use crate::{Dice, bytes, check, copied};

struct Builder {
    dice: Dice,
    axes: Vec<Axis>,
    accesses: Vec<Access>,
    body: Body,
    memory: Vec<Memory>,
}

impl Builder {
    /// Loops with about `size` iterations in all, and up to `ranks[level]` axes on each level.
    fn new(seed: u64, ranks: &[usize], size: usize) -> Builder {
        let mut dice = Dice(seed);
        let mut axes = Vec::new();
        while !(size / 16..=size)
            .contains(&axes.iter().fold(1, |count: usize, axis: &Axis| count.saturating_mul(axis.extent)))
        {
            axes.clear();
            for (level, &rank) in ranks.iter().enumerate() {
                for _ in 0..if level == 0 { dice.below(rank + 1) } else { 1 + dice.below(rank) } {
                    let extents = [2, 3, 4, 5, 8, 13, 16, 32, 50, 64, 129, 256, 1000, 2048, 4099, 9001, 24576];
                    axes.push(Axis { extent: dice.pick(&extents[..if level == 2 { 11 } else { 17 }]), level });
                }
            }
        }
        Builder { dice, axes, accesses: Vec::new(), body: Body::default(), memory: Vec::new() }
    }

    /// New memory, with the axes up to `level` in some order, some reversed or with gaps, and perhaps `broadcast`.
    fn layout(&mut self, dtype: DType, level: usize, broadcast: bool) -> (usize, usize) {
        let mut order: Vec<usize> = (0..self.axes.len()).filter(|&axis| self.axes[axis].level <= level).collect();
        for i in (0..order.len()).filter(|_| self.dice.0 & 1 << 40 == 0).collect::<Vec<_>>() {
            order.swap(i, self.dice.below(i + 1));
        }
        let (mut strides, mut span, mut origin) = (vec![0; self.axes.len()], 1, 0);
        for &axis in order.iter().rev() {
            let (extent, roll) = (self.axes[axis].extent, self.dice.below(12));
            span += usize::from(roll == 0);
            match roll {
                1 | 2 if broadcast => continue,
                3 => (strides[axis], origin) = (-(span as isize), origin + span * (extent - 1)),
                _ => strides[axis] = span as isize,
            }
            span *= extent;
        }
        self.memory.push(self.dice.memory(dtype, span, origin));
        self.accesses.push(Access { offset: 0, strides: strides.into() });
        (self.memory.len() - 1, self.accesses.len() - 1)
    }

    fn push(&mut self, action: Action, dtype: DType, level: usize) -> Value {
        self.body.instructions.push(Instruction { action, dtype, level });
        self.body.instructions.len() - 1
    }

    fn load(&mut self, dtype: DType, level: usize) -> Value {
        let (pointer, access) = self.layout(dtype, level, true);
        self.push(Action::Load { pointer, dtype, access, shift: None }, dtype.compute(), level)
    }

    fn apply(&mut self, op: Op, a: Value, b: Value) -> Value {
        let (dtype, levels) =
            (self.body.instructions[a].dtype, [a, b].map(|value| self.body.instructions[value].level));
        self.push(Action::Apply(Function::Op(op), [a, b][..].into()), dtype, levels[0].max(levels[1]))
    }

    /// Reduces `x` to `level` with one reducer or another, and gives a part of the result that has `x`'s dtype.
    fn reduce(&mut self, x: Value, level: usize) -> Value {
        let dtype = self.body.instructions[x].dtype;
        let sum = Reducer::Fold(Op::Add);
        let reducers =
            [Reducer::Custom(sum.program(dtype)), sum, Reducer::Fold(Op::Maximum), Reducer::ArgMin, Reducer::Moments];
        let reducer =
            self.dice.pick(&reducers[..if dtype.is_complex() { 2 } else { 4 + usize::from(dtype.is_float()) }]);
        let mut operands = vec![x];
        if reducer == Reducer::Moments {
            for value in [Scalar::new(0).cast(dtype), Scalar::new(1i64)] {
                operands.push(self.push(Action::Constant(value), value.dtype(), 0));
            }
        } else if reducer == Reducer::ArgMin {
            let inside = |from: usize| self.axes[from + 1..].iter().filter(|axis| axis.level == level + 1);
            let stride = |at: usize| inside(at).map(|axis| axis.extent as isize).product::<isize>();
            let strides = (0..self.axes.len()).map(|at| if self.axes[at].level == level + 1 { stride(at) } else { 0 });
            self.accesses.push(Access { offset: 0, strides: strides.collect() });
            operands.push(self.push(Action::Index(self.accesses.len() - 1), DType::I64, level + 1));
        }
        let first = self.push(Action::Reduce(reducer.clone(), operands[..].into()), dtype, level);
        match reducer {
            Reducer::Moments => self.push(Action::Part(first, 1), dtype, level),
            Reducer::ArgMin => {
                let place = self.push(Action::Part(first, 1), DType::I64, level);
                self.push(Action::Apply(Function::Cast(dtype), [place][..].into()), dtype, level)
            }
            _ => first,
        }
    }

    fn store(&mut self, value: Value, dtype: DType, level: usize) {
        let (pointer, access) = self.layout(dtype, level, false);
        self.body.stores.push(Store { value, pointer, dtype, access, level });
    }

    fn check(self) {
        let kernel = Kernel { body: Arc::new(self.body), axes: self.axes, accesses: self.accesses };
        let mut expected = copied(&self.memory);
        reference::run(&kernel, &mut expected, &[]);
        check(&Task::Kernel(kernel), &self.memory, &expected);
    }
}

/// Runs `build` on many layouts, for dtypes of every size.
fn each_layout(ranks: &[usize], build: impl Fn(&mut Builder, DType)) {
    let dtypes = [DType::F32, DType::U8, DType::F32, DType::F64, DType::F16, DType::F32, DType::Complex128];
    for seed in 0..std::env::var("SATEEN_TEST_CASES").map_or(56, |cases| cases.parse().unwrap()) {
        let mut builder = Builder::new(seed, ranks, if seed % 8 == 0 { 120_000 } else { 12_000 });
        build(&mut builder, dtypes[seed as usize % dtypes.len()]);
        builder.check();
    }
}

#[test]
fn elementwise_kernels_match_the_reference() {
    each_layout(&[4], |builder, dtype| {
        let (a, b) = (builder.load(dtype, 0), builder.load(dtype, 0));
        let product = builder.apply(Op::Multiply, a, b);
        let result = builder.apply(Op::Subtract, b, product);
        builder.store(result, dtype, 0);
        builder.store(a, dtype, 0);
    });
}

#[test]
fn cheap_results_of_costly_functions_match_the_reference() {
    each_layout(&[1, 1], |builder, dtype| {
        let x = builder.load(dtype, 1);
        let costly = if dtype.is_float() { Op::Exp } else { Op::Square };
        let [first, second] = [0; 2].map(|_| {
            let y = builder.load(dtype, 1);
            let y = builder.push(Action::Apply(Function::Op(costly), [y][..].into()), dtype.compute(), 1);
            builder.apply(Op::Add, x, y)
        });
        let total = builder.reduce(second, 0);
        let third = builder.apply(Op::Subtract, first, total);
        for value in [first, second, third] {
            builder.store(value, dtype.compute(), 1);
        }
    });
}

#[test]
fn folds_and_comparisons_of_integers_match_the_reference() {
    each_layout(&[1, 1], |builder, _| {
        let dtype = builder.dice.pick(&[DType::I8, DType::U8, DType::I16, DType::U16, DType::I32, DType::U64]);
        let x = builder.load(dtype, 1);
        let bytes = &mut builder.memory[0].bytes;
        bytes.iter_mut().for_each(|byte| *byte = builder.dice.below(4000).saturating_sub(3744) as u8 ^ 0x61);
        let y = builder.load(dtype, 1);
        let op = builder.dice.pick(&[Op::Equal, Op::NotEqual, Op::Less, Op::LessEqual, Op::Greater, Op::GreaterEqual]);
        let condition = builder.push(Action::Apply(Function::Op(op), [x, y][..].into()), DType::Bool, 1);
        let [least, greatest] = [Op::Minimum, Op::Maximum].map(|op| builder.apply(op, x, y));
        let chosen =
            builder.push(Action::Apply(Function::Select, [condition, least, greatest].into()), dtype.compute(), 1);
        builder.store(chosen, dtype, 1);
        builder.store(least, dtype.compute(), 1);
        for op in [Op::Add, Op::Multiply, Op::Minimum, Op::Maximum] {
            let value = builder.push(Action::Reduce(Reducer::Fold(op), [x][..].into()), dtype.compute(), 0);
            builder.store(value, dtype.compute(), 0);
        }
    });
}

#[test]
fn wide_sums_of_narrow_integers_match_the_reference() {
    each_layout(&[1, 1], |builder, _| {
        for dtype in [DType::Bool, DType::I8, DType::U8, DType::I16, DType::U16, DType::I32, DType::U32] {
            let (x, wide) = (builder.load(dtype, 1), builder.dice.pick(&[DType::I64, DType::U64]));
            // Bytes near the ends of their range would overflow any partial sum that is too narrow.
            let (bytes, base) =
                (&mut builder.memory.last_mut().unwrap().bytes, builder.dice.pick(&[0, 0x7c, 0x80, 0xfc]));
            bytes.iter_mut().for_each(|byte| *byte = base + builder.dice.below(4) as u8);
            let x = builder.push(Action::Apply(Function::Cast(wide), [x][..].into()), wide, 1);
            let sum = builder.push(Action::Reduce(Reducer::Fold(Op::Add), [x][..].into()), wide, 0);
            builder.store(sum, wide, 0);
        }
    });
}

#[test]
fn sums_and_moments_of_every_length_match_the_reference() {
    for length in (2..=290).chain([511, 513, 1001, 1023, 1024, 1025, 1153, 2047, 2049]) {
        for (rows, strides) in [(3, [length as isize, 1]), (19, [1, 19])] {
            let (mut builder, dtype) = (Builder::new(length as u64, &[], 1), [DType::F32, DType::F64][length % 3 / 2]);
            builder.axes = vec![Axis { extent: rows, level: 0 }, Axis { extent: length, level: 1 }];
            builder.memory.push(builder.dice.memory(dtype, rows * length, 0));
            builder.accesses.push(Access { offset: 0, strides: strides[..].into() });
            let x = builder.push(Action::Load { pointer: 0, dtype, access: 0, shift: None }, dtype, 1);
            let [zero, one] = [Scalar::new(0).cast(dtype), Scalar::new(1i64)]
                .map(|value| builder.push(Action::Constant(value), value.dtype(), 0));
            let sum = builder.push(Action::Reduce(Reducer::Fold(Op::Add), [x][..].into()), dtype, 0);
            let mean = builder.push(Action::Reduce(Reducer::Moments, [x, zero, one].into()), dtype, 0);
            let squares = builder.push(Action::Part(mean, 1), dtype, 0);
            [sum, mean, squares].into_iter().for_each(|value| builder.store(value, dtype, 0));
            builder.check();
        }
    }
}

#[test]
fn a_sine_and_a_cosine_together_have_the_bits_of_each_apart() {
    each_layout(&[2], |builder, dtype| {
        let dtype = if dtype.compute() == DType::F32 { DType::F32 } else { DType::F64 };
        // Some angles are huge.
        let scale = Scalar::new(builder.dice.pick(&[-3.0, 1.1e6, 1.1e12])).cast(dtype);
        let (x, scale) = (builder.load(dtype, 0), builder.push(Action::Constant(scale), dtype, 0));
        let angle = builder.apply(Op::Multiply, x, scale);
        for op in [Op::Cos, Op::Sin] {
            let value = builder.push(Action::Apply(Function::Op(op), [angle][..].into()), dtype, 0);
            builder.store(value, dtype, 0);
        }
    });
}

#[test]
fn rows_with_gaps_between_them_match_the_reference() {
    for (width, dtype) in [128, 129, 191, 253].into_iter().zip([DType::F32, DType::F16, DType::F64, DType::U8]) {
        let mut builder = Builder::new(width as u64, &[0], 1);
        builder.axes = [37, width].map(|extent| Axis { extent, level: 0 }).into();
        let [a, b, c] = [width + 2, width, 2 * width].map(|pitch| {
            builder.memory.push(builder.dice.memory(dtype, 36 * pitch + width, 0));
            builder.accesses.push(Access { offset: 0, strides: [pitch as isize, 1][..].into() });
            let pointer = builder.memory.len() - 1;
            builder.push(Action::Load { pointer, dtype, access: pointer, shift: None }, dtype.compute(), 0)
        });
        let sum = builder.apply(Op::Add, b, b);
        let product = builder.apply(Op::Multiply, sum, a);
        let value = builder.apply(Op::Subtract, product, c);
        builder.body.stores.push(Store { value, pointer: 1, dtype, access: 1, level: 0 });
        builder.check();
    }
}

#[test]
fn the_smallest_kernels_match_the_reference_even_in_place() {
    for (seed, extent) in (0..120).zip([1, 2, 31, 32, 33, 64, 100, 256].into_iter().cycle()) {
        let (mut builder, dtype) =
            (Builder::new(seed, &[0], 1), [DType::F32, DType::U8, DType::F16][seed as usize % 3]);
        builder.axes.extend((extent > 1).then_some(Axis { extent, level: 0 }));
        let (pointer, access) = builder.layout(dtype, 0, false);
        let a = builder.push(Action::Load { pointer, dtype, access, shift: None }, dtype.compute(), 0);
        let b = builder.load(dtype, 0);
        let product = builder.apply(Op::Multiply, a, b);
        let value = builder.apply(Op::Subtract, product, a);
        builder.body.stores.push(Store { value, pointer, dtype, access, level: 0 });
        for other in [a, product, value].into_iter().take(seed as usize % 5) {
            builder.store(other, dtype, 0);
        }
        builder.check();
    }
}

#[test]
fn chains_of_cheap_operations_match_the_reference() {
    each_layout(&[2], |builder, dtype| {
        let dtype = if dtype.compute() == DType::F32 { dtype } else { DType::F64 };
        let leaves = [0; 4].map(|_| builder.load(dtype, 0));
        let unary = |builder: &mut Builder, function, x| {
            builder.push(Action::Apply(function, [x][..].into()), dtype.compute(), 0)
        };
        let mut x = leaves[0];
        for _ in 0..builder.dice.below(24) {
            let [a, b] = [0; 2].map(|_| match builder.dice.below(4) {
                0 => builder.load(dtype, 0),
                _ => builder.dice.pick(&leaves),
            });
            let other = if builder.dice.below(3) == 0 { builder.apply(Op::Multiply, a, b) } else { a };
            let op = builder.dice.pick(&[Op::Add, Op::Subtract, Op::Multiply, Op::Divide, Op::Minimum, Op::Maximum]);
            x = match builder.dice.below(8) {
                0 => unary(builder, Function::Op(Op::Negative), x),
                1 => [Op::Abs, Op::Sqrt, Op::Square].iter().fold(x, |x, &op| unary(builder, Function::Op(op), x)),
                2 => builder.push(Action::Apply(Function::Op(Op::Clip), [x, a, b].into()), dtype.compute(), 0),
                3..6 => builder.apply(op, x, other),
                _ => builder.apply(op, other, x),
            };
            x = if dtype == DType::F16 { unary(builder, Function::Cast(dtype), x) } else { x };
        }
        builder.store(x, dtype, 0);
    });
}

#[test]
fn filling_up_a_row_changes_no_bit_of_its_sum_or_extremes() {
    for length in (2..70).chain([127, 128, 129, 255, 1001, 1024, 1025, 2049]) {
        for (dtype, op) in [DType::F32, DType::F64]
            .into_iter()
            .flat_map(|dtype| [Op::Add, Op::Minimum, Op::Maximum].map(|op| (dtype, op)))
        {
            let (mut dice, rows) = (Dice(length as u64), [2, 5][length % 2]);
            let mut memory = vec![dice.memory(dtype, rows * length, 0), dice.memory(dtype, rows, 0)];
            let zeros = bytes(std::iter::repeat_n(Scalar::new(-0.0).cast(dtype), length));
            memory[0].bytes[..zeros.len()].copy_from_slice(&zeros);
            let axes = vec![Axis { extent: rows, level: 0 }, Axis { extent: length, level: 1 }];
            let accesses =
                [[length as isize, 1], [1, 0]].map(|strides| Access { offset: 0, strides: strides[..].into() });
            let mut builder = Builder { dice, axes, accesses: accesses.into(), body: Body::default(), memory };
            let x = builder.push(Action::Load { pointer: 0, dtype, access: 0, shift: None }, dtype, 1);
            let value = builder.push(Action::Reduce(Reducer::Fold(op), [x][..].into()), dtype, 0);
            builder.body.stores.push(Store { value, pointer: 1, dtype, access: 1, level: 0 });
            builder.check();
        }
    }
}

#[test]
fn reductions_match_the_reference() {
    each_layout(&[2, 3], |builder, dtype| {
        let x = builder.load(dtype, 1);
        let result = builder.reduce(x, 0);
        builder.store(result, dtype.compute(), 0);
    });
}

#[test]
fn rows_that_use_their_own_reductions_match_the_reference() {
    each_layout(&[2, 2], |builder, dtype| {
        let (x, y) = (builder.load(dtype, 1), builder.load(dtype, 0));
        let first = builder.reduce(x, 0);
        let centred = builder.apply(Op::Subtract, x, first);
        let second = builder.reduce(centred, 0);
        let shift = builder.apply(Op::Add, second, y);
        let result = builder.apply(Op::Add, centred, shift);
        builder.store(result, dtype.compute(), 1);
        builder.store(first, dtype.compute(), 0);
    });
}

#[test]
fn nested_reductions_match_the_reference() {
    each_layout(&[2, 2, 2], |builder, dtype| {
        let (point, centre, shift) = (builder.load(dtype, 2), builder.load(dtype, 2), builder.dice.below(2));
        let shift = builder.load(dtype, shift);
        let offset = builder.apply(Op::Subtract, point, centre);
        let offset = builder.apply(Op::Add, offset, shift);
        let distance = builder.reduce(offset, 1);
        let nearest = builder.reduce(distance, 0);
        builder.store(nearest, dtype.compute(), 0);
    });
}

#[test]
fn streamed_results_are_whole_at_any_alignment() {
    let cases = [
        (DType::U8, 1003, 3),
        (DType::F32, 1021, 1),
        (DType::F32, 90, 0),
        (DType::F32, 1021, 2),
        (DType::F32, 5003, 4),
        (DType::Complex128, 2048, 5),
    ];
    for (dtype, width, gap) in cases {
        let (size, rows) = (dtype.size(), (1 << 19) / dtype.size() / width);
        let (pitch, pattern) = (width + gap, Dice(3).memory(dtype, 997, 0).bytes);
        let source = pattern.repeat(rows * (width + 2) / 997 + 1);
        let origin = dtype.real().size();
        let memory =
            [Memory { bytes: source, origin: 0 }, Memory { bytes: vec![7; rows * pitch * size + origin], origin }];
        let mut expected = copied(&memory);
        for (to, from) in
            expected[1].bytes[origin..].chunks_mut(pitch * size).zip(memory[0].bytes.chunks((width + 2) * size))
        {
            to[..width * size].copy_from_slice(&from[..width * size]);
        }
        let load = Action::Load { pointer: 0, dtype, access: 0, shift: None };
        // Two changes of sign make a chain, which streams several blocks at once. Taking the least of a value and its
        // exponential leaves the streaming to that costlier loop, a tile later.
        let apply = |op, operands: &[Value]| Action::Apply(Function::Op(op), operands.into());
        let actions = std::iter::once(load).chain(match gap {
            2 => vec![apply(Op::Negative, &[0]), apply(Op::Negative, &[1])],
            4 => vec![apply(Op::Exp, &[0]), apply(Op::Minimum, &[0, 1])],
            _ => Vec::new(),
        });
        let instructions: Vec<_> =
            actions.map(|action| Instruction { action, dtype: dtype.compute(), level: 0 }).collect();
        let stores = vec![Store { value: instructions.len() - 1, pointer: 1, dtype, access: 1, level: 0 }];
        let body = Body { instructions, stores };
        let axes = [rows, width].map(|extent| Axis { extent, level: 0 }).into();
        let accesses =
            [width + 2, pitch].map(|pitch| Access { offset: 0, strides: [pitch as isize, 1][..].into() }).into();
        check(&Task::Kernel(Kernel { body: Arc::new(body), axes, accesses }), &memory, &expected);
    }
}
