//! Random graphs, in which any value can feed loops, reductions and stores at once, mostly over memory that is used in
//! place.

use super::*;

impl Builder {
    /// New memory with the axes up to `level` in order, and a `gap` after each run of the innermost.
    fn in_order(&mut self, dtype: DType, level: usize, gap: usize) -> (usize, usize) {
        let (mut strides, mut span) = (vec![0; self.axes.len()], 1);
        for axis in (0..self.axes.len()).rev().filter(|&axis| self.axes[axis].level <= level) {
            strides[axis] = span as isize;
            span = span * self.axes[axis].extent + if span == 1 { gap } else { 0 };
        }
        self.memory.push(self.dice.memory(dtype, span, 0));
        self.accesses.push(Access { offset: 0, strides: strides.into() });
        (self.memory.len() - 1, self.accesses.len() - 1)
    }

    fn usual_layout(&mut self, dtype: DType, level: usize, broadcast: bool) -> (usize, usize) {
        match self.dice.below(8) {
            0 => self.layout(dtype, level, broadcast),
            roll => self.in_order(dtype, level, if roll == 1 { 2 } else { 0 }),
        }
    }

    /// Adds one value, which uses some of `values`.
    fn grow(&mut self, values: &[Value], dtype: DType) -> Value {
        let [a, b] = [0; 2].map(|_| self.dice.pick(values));
        let level = self.body.instructions[a].level;
        let unary = if dtype.is_float() { &[Op::Sin, Op::Cos, Op::Tanh, Op::Abs][..] } else { &[Op::Square] };
        match self.dice.below(8) {
            0..3 if level > 0 => self.reduce(a, level - 1),
            3 => {
                let op = self.dice.pick(unary);
                self.push(Action::Apply(Pointwise::Op(op), [a][..].into()), dtype.compute(), level)
            }
            _ => {
                let op = self.dice.pick(&[Op::Add, Op::Subtract, Op::Multiply, Op::Maximum]);
                self.apply(op, a, b)
            }
        }
    }
}

fn check_graphs(ranks: &[usize]) {
    each_layout(ranks, |builder, dtype| {
        let (dtype, deepest) = (if dtype.is_complex() { DType::I32 } else { dtype }, ranks.len() - 1);
        let (mut values, mut replaceable) = (Vec::new(), None);
        for number in 0..2 + builder.dice.below(3) {
            let level = if number < 2 { deepest } else { builder.dice.below(deepest + 1) };
            let (pointer, access) = builder.usual_layout(dtype, level, number > 0);
            values.push(builder.push(Action::Load { pointer, dtype, access, shift: None }, dtype.compute(), level));
            if number == 0 && builder.dice.below(3) == 0 {
                replaceable = Some((pointer, access));
            }
        }
        for _ in 0..1 + builder.dice.below(8) {
            values.push(builder.grow(&values, dtype));
        }
        let stored = builder.dice.below(deepest.min(1) + 1);
        for (age, mut value) in values.into_iter().rev().enumerate() {
            if age > 0 && builder.dice.below(2) == 0 {
                continue;
            }
            while builder.body.instructions[value].level > stored {
                value = builder.reduce(value, builder.body.instructions[value].level - 1);
            }
            let level = builder.body.instructions[value].level;
            let replaced = replaceable.take_if(|_| level == deepest);
            let (pointer, access) = replaced.unwrap_or_else(|| builder.usual_layout(dtype, level, false));
            builder.body.stores.push(Store { value, pointer, dtype, access, level });
        }
    });
}

#[test]
fn elementwise_graphs_match_the_reference() {
    check_graphs(&[2]);
}

#[test]
fn graphs_over_rows_match_the_reference() {
    check_graphs(&[1, 1]);
    check_graphs(&[2, 2]);
}

#[test]
fn graphs_over_nested_rows_match_the_reference() {
    check_graphs(&[1, 1, 1]);
}

#[test]
fn a_ragged_row_that_is_reduced_as_it_lies_can_also_be_multiplied() {
    for length in [300, 1001, 1500, 4001] {
        let mut builder = Builder::new(length as u64, &[], 1);
        builder.axes = vec![Axis { extent: 9, level: 0 }, Axis { extent: length, level: 1 }];
        let [weights, x] = [0; 2].map(|_| {
            let (pointer, access) = builder.in_order(DType::F32, 1, 0);
            builder.push(Action::Load { pointer, dtype: DType::F32, access, shift: None }, DType::F32, 1)
        });
        for terms in [builder.apply(Op::Multiply, weights, x), weights] {
            let sum = builder.push(Action::Reduce(Reducer::Fold(Op::Add), [terms][..].into()), DType::F32, 0);
            builder.store(sum, DType::F32, 0);
        }
        builder.check();
    }
}
