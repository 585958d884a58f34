//! Kernels that reduce.

use super::*;

#[test]
fn folds_and_comparisons_of_integers_match_the_reference() {
    each_layout(&[1, 1], |builder, _| {
        let dtype = builder.dice.pick(&[DType::I8, DType::U8, DType::I16, DType::U16, DType::I32, DType::U64]);
        let x = builder.load(dtype, 1);
        let bytes = &mut builder.memory[0].bytes;
        bytes.iter_mut().for_each(|byte| *byte = builder.dice.below(4000).saturating_sub(3744) as u8 ^ 0x61);
        let y = builder.load(dtype, 1);
        let op = builder.dice.pick(&[Op::Equal, Op::NotEqual, Op::Less, Op::LessEqual, Op::Greater, Op::GreaterEqual]);
        let condition = builder.push(Action::Apply(Pointwise::Op(op), [x, y][..].into()), DType::Bool, 1);
        let [least, greatest] = [Op::Minimum, Op::Maximum].map(|op| builder.apply(op, x, y));
        let chosen =
            builder.push(Action::Apply(Pointwise::Select, [condition, least, greatest].into()), dtype.compute(), 1);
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
            let x = builder.push(Action::Apply(Pointwise::Cast(wide), [x][..].into()), wide, 1);
            let sum = builder.push(Action::Reduce(Reducer::Fold(Op::Add), [x][..].into()), wide, 0);
            builder.store(sum, wide, 0);
        }
    });
}

#[test]
fn sums_and_moments_of_every_length_match_the_reference() {
    for length in (2..=290).chain([511, 513, 1001, 1023, 1024, 1025, 1153, 2047, 2049]) {
        for (rows, strides) in [([3, 35][length / 2 % 2], [length as isize, 1]), (19, [1, 19])] {
            let (mut builder, dtype) = (Builder::new(length as u64, &[], 1), [DType::F32, DType::F64][length % 3 / 2]);
            builder.axes = vec![Axis { extent: rows, level: 0 }, Axis { extent: length, level: 1 }];
            builder.memory.push(builder.dice.memory(dtype, rows * length, 0));
            builder.accesses.push(Access { offset: 0, strides: strides[..].into() });
            let x = builder.push(Action::Load { pointer: 0, dtype, access: 0, shift: None }, dtype, 1);
            let sum = builder.push(Action::Reduce(Reducer::Fold(Op::Add), [x][..].into()), dtype, 0);
            let [mean, squares] = builder.moments(x, 0);
            [sum, mean, squares].into_iter().for_each(|value| builder.store(value, dtype, 0));
            builder.check();
        }
    }
}

#[test]
fn moments_about_an_origin_match_the_reference() {
    for ranks in [&[2, 2][..], &[1, 1, 1]] {
        each_layout(ranks, |builder, dtype| {
            let (dtype, deepest) = (if dtype.compute() == DType::F32 { dtype } else { DType::F64 }, ranks.len() - 1);
            let level = builder.dice.below(deepest);
            let (x, origin) = (builder.load(dtype, deepest), builder.load(dtype, level));
            let offset = builder.apply(Op::Subtract, x, origin);
            for part in builder.moments(offset, deepest - 1) {
                let value = if deepest > 1 { builder.reduce(part, 0) } else { part };
                builder.store(value, dtype.compute(), 0);
            }
        });
    }
}

#[test]
fn reductions_of_a_middle_axis_match_the_reference() {
    let shapes =
        [3, 4, 7, 8, 17, 32, 33, 100, 127].into_iter().flat_map(|width| [2, 5, 11, 16, 37].map(|n| (width, n)));
    for (seed, (width, length)) in shapes.enumerate() {
        let (mut builder, slabs) = (Builder::new(seed as u64, &[], 1), 2 + 9000 / (width * length));
        let dtype = [DType::F32, DType::F64, DType::F32, DType::F16][seed % 4];
        builder.axes = [(slabs, 0), (width, 0), (length, 1)].map(|(extent, level)| Axis { extent, level }).into();
        builder.memory = [0; 2].map(|_| builder.dice.memory(dtype, slabs * length * width, 0)).into();
        builder.accesses = [width, 0]
            .map(|pitch| Access {
                offset: 0,
                strides: [length * width, 1, pitch].iter().map(|&s| s as isize).collect(),
            })
            .into();
        let [x, first] = [(0, 1), (1, 0)].map(|(access, level)| {
            builder.push(Action::Load { pointer: 0, dtype, access, shift: None }, dtype.compute(), level)
        });
        let offset = builder.apply(Op::Subtract, x, first);
        let [sum, product, greatest] = [Op::Add, Op::Multiply, Op::Maximum]
            .map(|op| builder.push(Action::Reduce(Reducer::Fold(op), [x][..].into()), dtype.compute(), 0));
        for value in builder.moments(offset, 0).into_iter().chain([sum, product, greatest]) {
            builder.store(value, dtype.compute(), 0);
        }
        if seed % 3 == 0 {
            let value = builder.apply(Op::Divide, x, sum);
            builder.body.stores.push(Store { value, pointer: 1, dtype, access: 0, level: 1 });
        }
        builder.check();
    }
}

#[test]
fn the_first_of_equal_extremes_or_the_first_nan_has_its_place() {
    for length in [2, 31, 32, 33, 64, 65, 130, 1001, 5000] {
        for (dtype, reducer) in
            [DType::F32, DType::F64].into_iter().flat_map(|dtype| [(dtype, Reducer::ArgMin), (dtype, Reducer::ArgMax)])
        {
            let (mut builder, rows) = (Builder::new(length as u64, &[], 1), 12);
            let worst = if reducer == Reducer::ArgMin { f64::INFINITY } else { f64::NEG_INFINITY };
            let elements = (0..rows * length).map(|at| {
                let rare = [[0.0, -0.0], [f64::NAN, -worst], [worst; 2], [-worst, 1.0]][at / length % 4];
                Scalar::new(if builder.dice.below(length) < 3 { builder.dice.pick(&rare) } else { worst }).cast(dtype)
            });
            builder.memory = vec![Memory { bytes: bytes(elements), origin: 0 }];
            builder.axes = vec![Axis { extent: rows, level: 0 }, Axis { extent: length, level: 1 }];
            builder.accesses =
                [length as isize, 0].map(|pitch| Access { offset: 0, strides: [pitch, 1][..].into() }).into();
            let x = builder.push(Action::Load { pointer: 0, dtype, access: 0, shift: None }, dtype, 1);
            let index = builder.push(Action::Index(1), DType::I64, 1);
            let extreme = builder.push(Action::Reduce(reducer, [x, index][..].into()), dtype, 0);
            let place = builder.push(Action::Part(extreme, 1), DType::I64, 0);
            builder.store(extreme, dtype, 0);
            builder.store(place, DType::I64, 0);
            builder.check();
        }
    }
}

#[test]
fn filling_up_a_row_changes_no_bit_of_its_sum_product_or_extremes() {
    for length in (2..70).chain([127, 128, 129, 255, 1001, 1024, 1025, 2049]) {
        for (dtype, op) in [DType::F32, DType::F64]
            .into_iter()
            .flat_map(|dtype| [Op::Add, Op::Multiply, Op::Minimum, Op::Maximum].map(|op| (dtype, op)))
        {
            let (mut dice, rows) = (Dice(length as u64), [2, 5, 37][length % 3]);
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
fn extremes_and_integer_sums_over_axes_in_any_order_match_the_reference() {
    each_layout(&[1, 3], |builder, dtype| {
        let dtype = if dtype.is_complex() { DType::I64 } else { dtype };
        let (x, y) = (builder.load(dtype, 1), builder.load(dtype, 1));
        let ops = [Op::Minimum, Op::Maximum, if dtype.is_float() { Op::Maximum } else { Op::Add }];
        for op in ops {
            let value = builder.push(Action::Reduce(Reducer::Fold(op), [x][..].into()), dtype.compute(), 0);
            let difference = builder.apply(Op::Subtract, y, value);
            builder.store(value, dtype.compute(), 0);
            builder.store(difference, dtype.compute(), 1);
        }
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
