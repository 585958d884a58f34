//! Random graphs over masks and narrow integers, parts of which run at the width that those have in memory.

use super::*;

const NARROW: [DType; 4] = [DType::I8, DType::U8, DType::I16, DType::U16];
const COMPARISONS: [Op; 6] = [Op::Equal, Op::NotEqual, Op::Less, Op::LessEqual, Op::Greater, Op::GreaterEqual];
const BINARY: [Op; 6] = [Op::Add, Op::Multiply, Op::Minimum, Op::Maximum, Op::BitwiseRightShift, Op::FloorDivide];
/// Within, at and beyond the ends of the dtypes and of the counts of a shift.
const NUMBERS: [i32; 16] = [-40_000, -129, -128, -1, 0, 1, 3, 7, 8, 15, 16, 127, 128, 255, 256, 65_535];

impl Builder {
    fn function(&mut self, function: Pointwise, operands: &[Value], dtype: DType) -> Value {
        let level = operands.iter().map(|&value| self.body.instructions[value].level).max().unwrap();
        self.push(Action::Apply(function, operands.into()), dtype.compute(), level)
    }

    /// Adds an integer or a mask to its list. Most casts are to `dtype`.
    fn grow_narrow(&mut self, [integers, masks]: &mut [Vec<Value>; 2], dtype: DType) {
        let ([a, b, c], [m, n]) = ([0; 3].map(|_| self.dice.pick(integers)), [0; 2].map(|_| self.dice.pick(masks)));
        let (other, op) = (self.dice.pick(&NARROW), |dice: &mut Dice, ops: &[Op]| Pointwise::Op(dice.pick(ops)));
        let (function, operands, result) = match self.dice.below(14) {
            0..3 => (op(&mut self.dice, &BINARY), vec![a, b], DType::I32),
            3 | 4 => (op(&mut self.dice, &COMPARISONS), vec![a, b], DType::Bool),
            5 => (op(&mut self.dice, &[Op::Abs, Op::Square, Op::Negative, Op::BitwiseInvert]), vec![a], DType::I32),
            6 => (Pointwise::Op(Op::Clip), vec![a, b, c], DType::I32),
            7 => (Pointwise::Select, vec![m, a, b], DType::I32),
            8 => (Pointwise::Cast(DType::Bool), vec![a], DType::Bool),
            9 => (op(&mut self.dice, &[Op::BitwiseAnd, Op::BitwiseXor, Op::Equal, Op::Less]), vec![m, n], DType::Bool),
            10 => (Pointwise::Cast(other), vec![self.dice.pick(&[a, m])], other),
            _ => (Pointwise::Cast(dtype), vec![a], dtype),
        };
        let value = self.function(function, &operands, result);
        if result == DType::Bool { masks.push(value) } else { integers.push(value) }
    }

    /// Stores one reduction or another of a value of level 1.
    fn store_reduced(&mut self, value: Value) {
        let dtype = self.body.instructions[value].dtype;
        let (reducer, wide) = match self.dice.below(6) {
            0 | 1 => (Reducer::Fold(self.dice.pick(&[Op::Minimum, Op::Maximum])), dtype),
            2 | 3 => (Reducer::Fold(Op::Add), DType::I64),
            _ => (self.dice.pick(&[Reducer::ArgMin, Reducer::ArgMax]), DType::I32),
        };
        let mut operands =
            vec![if wide == dtype { value } else { self.function(Pointwise::Cast(wide), &[value], wide) }];
        let has_place = !matches!(reducer, Reducer::Fold(_));
        if has_place {
            self.accesses
                .push(Access { offset: 0, strides: self.axes.iter().map(|axis| axis.level as isize).collect() });
            operands.push(self.push(Action::Index(self.accesses.len() - 1), DType::I64, 1));
        }
        let reduced = self.push(Action::Reduce(reducer, operands[..].into()), wide, 0);
        if has_place {
            let place = self.push(Action::Part(reduced, 1), DType::I64, 0);
            self.store(place, DType::I64, 0);
        }
        if !has_place || self.dice.below(3) == 0 {
            self.store(reduced, wide, 0);
        }
    }
}

#[test]
fn graphs_of_masks_and_narrow_integers_match_the_reference() {
    for seed in 0..500 {
        let ranks = [&[2][..], &[1, 1]][seed as usize % 2];
        let (mut builder, level) =
            (Builder::new(seed, ranks, if seed % 50 < 2 { 60_000 } else { 1500 }), ranks.len() - 1);
        let dtype = builder.dice.pick(&NARROW);
        let mut values =
            [dtype, DType::Bool].map(|dtype| Vec::from([level, 0, level].map(|at| builder.load(dtype, at))));
        // Another library's `bool` may be any byte, and a few values make some elements equal.
        for bytes in builder.memory.iter_mut().map(|memory| &mut memory.bytes) {
            bytes.iter_mut().for_each(|byte| *byte = builder.dice.pick(&[0, 0, 1, 2, 0x7f, 0x80, 0xff]));
        }
        for _ in 0..2 {
            let number = Scalar::new(builder.dice.pick(&NUMBERS));
            values[0].push(builder.push(Action::Constant(number), DType::I32, 0));
        }
        (0..4 + builder.dice.below(16)).for_each(|_| builder.grow_narrow(&mut values, dtype));
        for (list, dtype) in values.iter().zip([dtype, DType::Bool]) {
            for &value in list.iter().rev().take(4) {
                match builder.body.instructions[value].level {
                    1 => builder.store_reduced(value),
                    _ => {
                        let stored = builder.dice.pick(&[dtype, dtype.compute()]);
                        builder.store(value, stored, 0)
                    }
                }
            }
        }
        builder.check();
    }
}
