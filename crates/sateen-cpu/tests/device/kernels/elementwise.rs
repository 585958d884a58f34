//! Elementwise loops, and how they read and write memory.

use sateen_math::digests::mix;

use super::*;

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
            let y = builder.push(Action::Apply(Pointwise::Op(costly), [y][..].into()), dtype.compute(), 1);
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
fn a_sine_and_a_cosine_together_have_the_bits_of_each_apart() {
    each_layout(&[2], |builder, dtype| {
        let dtype = if dtype.compute() == DType::F32 { DType::F32 } else { DType::F64 };
        // Some angles are huge.
        let scale = Scalar::new(builder.dice.pick(&[-3.0, 1.1e6, 1.1e12])).cast(dtype);
        let (x, scale) = (builder.load(dtype, 0), builder.push(Action::Constant(scale), dtype, 0));
        let angle = builder.apply(Op::Multiply, x, scale);
        for op in [Op::Cos, Op::Sin] {
            let value = builder.push(Action::Apply(Pointwise::Op(op), [angle][..].into()), dtype, 0);
            builder.store(value, dtype, 0);
        }
    });
}

#[test]
fn powers_match_the_reference_whichever_stages_their_neighbours_need() {
    each_layout(&[2], |builder, dtype| {
        let dtype = if dtype.compute() == DType::F32 { DType::F32 } else { DType::F64 };
        let constant = |builder: &mut Builder, choices: &[f64]| {
            let value = Scalar::new(builder.dice.pick(choices)).cast(dtype);
            builder.push(Action::Constant(value), dtype, 0)
        };
        // Multiples of `step`, of either sign and some of them 0.
        let steps = |builder: &mut Builder, scales: &[f64], step: &[f64]| {
            let (x, one) = (builder.load(dtype, 0), constant(builder, &[1.0]));
            let (centred, scale) = (builder.apply(Op::Subtract, x, one), constant(builder, scales));
            let (scaled, step) = (builder.apply(Op::Multiply, centred, scale), constant(builder, step));
            let whole = builder.push(Action::Apply(Pointwise::Op(Op::Round), [scaled][..].into()), dtype, 0);
            builder.apply(Op::Multiply, whole, step)
        };
        let x = steps(builder, &[30.0, 3e4], &[1e-9, 0.003, 0.3, 7e12]);
        let shared = constant(builder, &[3.0, 4.0, 13.0, 32.0, 33.0, 0.0, -1.0, -6.0, 0.5, -1.5, 31.5, 2.2]);
        for y in [shared, steps(builder, &[9.0, 180.0], &[1.0, 0.5, 0.3])] {
            // NaNs have no fixed bits.
            let (power, seven) = (builder.apply(Op::Pow, x, y), constant(builder, &[7.0]));
            let is_nan = builder.push(Action::Apply(Pointwise::Op(Op::IsNan), [power][..].into()), DType::Bool, 0);
            let value = builder.push(Action::Apply(Pointwise::Select, [is_nan, seven, power].into()), dtype, 0);
            builder.store(value, dtype, 0);
        }
    });
}

#[test]
fn each_lane_of_a_last_block_has_its_own_exponent() {
    each_layout(&[2], |builder, _| {
        let [x, y] = [0; 2].map(|_| builder.load(DType::F32, 0));
        for exponent in builder.memory[1].bytes.chunks_mut(4) {
            exponent.copy_from_slice(&(builder.dice.below(41) as f32 / 2.0 - 10.0).to_le_bytes());
        }
        let power = builder.apply(Op::Pow, x, y);
        builder.store(power, DType::F32, 0);
    });
}

#[test]
fn a_small_kernel_can_replace_its_angles_with_their_sines_or_cosines() {
    for (extent, order) in [2, 32, 64, 100].into_iter().flat_map(|n| [(n, [Op::Sin, Op::Cos]), (n, [Op::Cos, Op::Sin])])
    {
        for dtype in [DType::F32, DType::F64] {
            let mut builder = Builder::new(extent as u64, &[0], 1);
            builder.axes.push(Axis { extent, level: 0 });
            builder.memory.push(builder.dice.memory(dtype, extent, 0));
            builder.accesses.push(Access { offset: 0, strides: [1][..].into() });
            let angle = builder.push(Action::Load { pointer: 0, dtype, access: 0, shift: None }, dtype, 0);
            let [other, value] =
                order.map(|op| builder.push(Action::Apply(Pointwise::Op(op), [angle][..].into()), dtype, 0));
            builder.body.stores.push(Store { value, pointer: 0, dtype, access: 0, level: 0 });
            builder.store(other, dtype, 0);
            builder.check();
        }
    }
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
                0 => unary(builder, Pointwise::Op(Op::Negative), x),
                1 => [Op::Abs, Op::Sqrt, Op::Square].iter().fold(x, |x, &op| unary(builder, Pointwise::Op(op), x)),
                2 => builder.push(Action::Apply(Pointwise::Op(Op::Clip), [x, a, b].into()), dtype.compute(), 0),
                3..6 => builder.apply(op, x, other),
                _ => builder.apply(op, other, x),
            };
            x = if dtype == DType::F16 { unary(builder, Pointwise::Cast(dtype), x) } else { x };
        }
        builder.store(x, dtype, 0);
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
        let apply = |op, operands: &[Value]| Action::Apply(Pointwise::Op(op), operands.into());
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
        check(&Task::Kernel(Kernel::new(Arc::new(body), axes, accesses)), &memory, &expected);
    }
}

#[test]
fn quotients_by_one_divisor_match_the_reference_beside_its_multiples() {
    for (dtype, seed) in [DType::I8, DType::U8, DType::I16, DType::U16, DType::I32, DType::U32, DType::I64, DType::U64]
        .into_iter()
        .flat_map(|dtype| (0..200).map(move |seed| (dtype, seed)))
    {
        let (mut builder, bits) = (Builder::new(seed, &[], 1), 8 * dtype.size() as u64);
        let power = 1u64 << (seed / 5 * 13 % (8 * dtype.compute().size() as u64).min(bits + 10));
        let divisor =
            [power, power + 1, power - 1, mix(seed) % power + power, (seed / 5).wrapping_sub(9)][seed as usize % 5];
        let dividends = (0..96).map(|lane| {
            let near = [mix(lane), u64::MAX, u64::MAX >> 1, mix(lane) >> (lane % 64)][lane as usize % 4] >> (64 - bits);
            let multiple = near - near % divisor.max(1);
            [multiple, multiple.wrapping_sub(1), near, multiple.wrapping_neg(), !multiple, !near][lane as usize / 4 % 6]
        });
        builder.memory.push(Memory { bytes: bytes(dividends.map(|x| Scalar::new(x).cast(dtype))), origin: 0 });
        builder.axes = vec![Axis { extent: 96, level: 0 }];
        builder.accesses.push(Access { offset: 0, strides: [1][..].into() });
        let x = builder.push(Action::Load { pointer: 0, dtype, access: 0, shift: None }, dtype.compute(), 0);
        let divisor = builder.push(Action::Constant(Scalar::new(divisor).cast(dtype.compute())), dtype.compute(), 0);
        for op in [Op::FloorDivide, Op::Remainder] {
            let value = builder.apply(op, x, divisor);
            builder.store(value, dtype, 0);
        }
        builder.check();
    }
}
