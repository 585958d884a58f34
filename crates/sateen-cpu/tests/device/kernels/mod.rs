//! Kernels over random layouts, with extents that straddle blocks, tiles and chunks.

mod elementwise;
mod graphs;
mod narrow;
mod reductions;
mod runs;
mod transposed;

use std::sync::Arc;

use sateen_math::{DType, Op, Pointwise, Scalar};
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
        self.push(Action::Apply(Pointwise::Op(op), [a, b][..].into()), dtype, levels[0].max(levels[1]))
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
                self.push(Action::Apply(Pointwise::Cast(dtype), [place][..].into()), dtype, level)
            }
            _ => first,
        }
    }

    /// The mean and the sum of squared deviations of `x`, on `level`.
    fn moments(&mut self, x: Value, level: usize) -> [Value; 2] {
        let dtype = self.body.instructions[x].dtype;
        let [zero, one] = [Scalar::new(0).cast(dtype), Scalar::new(1i64)]
            .map(|value| self.push(Action::Constant(value), value.dtype(), 0));
        let mean = self.push(Action::Reduce(Reducer::Moments, [x, zero, one].into()), dtype, level);
        [mean, self.push(Action::Part(mean, 1), dtype, level)]
    }

    fn store(&mut self, value: Value, dtype: DType, level: usize) {
        let (pointer, access) = self.layout(dtype, level, false);
        self.body.stores.push(Store { value, pointer, dtype, access, level });
    }

    fn check(self) {
        let kernel = Kernel::new(Arc::new(self.body), self.axes, self.accesses);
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
