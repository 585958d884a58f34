//! Kernels of every form that the planner may make, over seeded random layouts.

use std::sync::Arc;

use fastrand::Rng;
use sateen_math::{DType, Op, Pointwise, Scalar};
use sateen_plan::Kernel;
use sateen_plan::kernel::{Access, Action, Axis, Body, Instruction, Store, Value};
use sateen_plan::reducer::{Program, Reducer};
use sateen_plan::reference::Memory;

use crate::rig::{memory_of, random_memory, random_value};

/// A kernel under construction, with its inputs.
pub struct Sample {
    rng: Rng,
    axes: Vec<Axis>,
    accesses: Vec<Access>,
    body: Body,
    /// The order of the axes in memory that most operands share, slowest first.
    order: Vec<usize>,
    /// Whether operands may stray from being dense in that order.
    awkward: bool,
    pub memory: Vec<Memory>,
    pub dtypes: Vec<DType>,
    pub scalars: Vec<Scalar>,
}

/// Builds a body for operands of a dtype.
pub type Form = fn(&mut Sample, DType);

/// Each form, with its number of levels and the dtypes that it takes.
pub const FORMS: &[(Form, usize, &[DType])] = &[
    (map, 1, DType::ALL),
    (in_place, 1, DType::ALL),
    (gather, 1, DType::ALL),
    (sum, 2, DType::ALL),
    (statistics, 2, REAL),
    (compose, 2, &[DType::U32, DType::F64]),
    (softmax, 2, REAL),
    (nearest, 3, REAL),
    (nested_softmax, 3, REAL),
];
const REAL: &[DType] = &[DType::F32, DType::F16, DType::F64, DType::F32, DType::BF16];

impl Sample {
    /// A sample with these extents at each level, whose operands are dense in `order`.
    pub fn new(extents: &[&[usize]], order: &[usize]) -> Sample {
        let levels = extents.iter().enumerate();
        let axes =
            levels.flat_map(|(level, extents)| extents.iter().map(move |&extent| Axis { extent, level })).collect();
        let (accesses, body, memory, dtypes, scalars) = Default::default();
        Sample {
            rng: Rng::with_seed(0),
            axes,
            accesses,
            body,
            order: order.into(),
            awkward: false,
            memory,
            dtypes,
            scalars,
        }
    }

    pub fn random(seed: usize) -> Sample {
        const EXTENTS: &[usize] =
            &[2, 3, 4, 5, 8, 12, 16, 31, 32, 64, 100, 128, 257, 768, 1024, 1030, 4096, 5001, 40960];
        let mut rng = Rng::with_seed(seed as u64);
        let (form, levels, dtypes) = FORMS[seed % FORMS.len()];
        let extents = loop {
            let mut draw = |level| {
                (0..rng.usize(usize::from(level > 0)..=[3, 2, 2][level]))
                    .map(|_| *rng.choice(EXTENTS).unwrap())
                    .collect()
            };
            let extents: Vec<Vec<usize>> = (0..levels).map(&mut draw).collect();
            let counts: Vec<u128> = extents.iter().map(|level| level.iter().product::<usize>() as u128).collect();
            if counts.iter().product::<u128>() <= 1 << 16 && counts.get(2).is_none_or(|&count| count <= 4096) {
                break extents;
            }
        };
        let mut order: Vec<usize> = (0..extents.concat().len()).collect();
        if rng.bool() {
            rng.shuffle(&mut order);
        }
        let extents: Vec<&[usize]> = extents.iter().map(Vec::as_slice).collect();
        let dtype = *rng.choice(dtypes).unwrap();
        let mut sample = Sample { awkward: rng.bool(), rng, ..Sample::new(&extents, &order) };
        form(&mut sample, dtype);
        sample
    }

    pub fn kernel(&self) -> Kernel {
        Kernel::new(Arc::new(self.body.clone()), self.axes.clone(), self.accesses.clone())
    }

    fn push(&mut self, action: Action, dtype: DType, level: usize) -> Value {
        self.body.instructions.push(Instruction { action, dtype, level });
        self.body.instructions.len() - 1
    }

    /// A new operand that moves along the axes of `levels`, as its pointer and its access.
    fn operand(&mut self, dtype: DType, levels: &[usize], stores: bool) -> (usize, usize) {
        let mut order = self.order.clone();
        let awkward = self.awkward && self.rng.bool();
        if self.axes.iter().all(|axis| axis.level == 0) && self.rng.u8(..3) == 0 {
            self.rng.shuffle(&mut order);
        }
        let (mut access, mut count) = (Access { offset: 0, strides: vec![0; order.len()].into() }, 1);
        for &axis in order.iter().rev().filter(|&&axis| levels.contains(&self.axes[axis].level)) {
            let (step, padding) = match if awkward { self.rng.u8(..8) } else { 7 } {
                0 if !stores => continue,
                1 => (-1, 0),
                2 => (2, 0),
                3 => (1, 1),
                4 => (1, self.axes[axis].extent.wrapping_neg() % 8),
                _ => (1, 0),
            };
            access.strides[axis] = step * count;
            access.offset += (-step).max(0) * count * (self.axes[axis].extent as isize - 1);
            count *= step.abs() * (self.axes[axis].extent + padding) as isize;
        }
        self.accesses.push(access);
        self.memory.push(random_memory(&mut self.rng, dtype, count as usize + GATHERED));
        self.dtypes.push(dtype);
        (self.memory.len() - 1, self.accesses.len() - 1)
    }

    fn load(&mut self, dtype: DType, levels: &[usize], shift: Option<Value>) -> Value {
        let (pointer, access) = self.operand(dtype, levels, false);
        self.push(Action::Load { pointer, dtype, access, shift }, dtype.compute(), levels[levels.len() - 1])
    }

    fn store(&mut self, value: Value, dtype: DType, level: usize) {
        let (pointer, access) = self.operand(dtype, &[0, 1][..=level], true);
        self.body.stores.push(Store { value, pointer, dtype, access, level });
    }

    fn scalar(&mut self, dtype: DType) -> Value {
        self.scalars.push(random_value(&mut self.rng, dtype.compute()));
        self.push(Action::Scalar(self.scalars.len() - 1), dtype.compute(), 0)
    }

    fn constant(&mut self, value: Scalar) -> Value {
        self.push(Action::Constant(value), value.dtype(), 0)
    }

    /// The number of an element within its level.
    fn index(&mut self, level: usize) -> Value {
        let (mut strides, mut count) = (vec![0; self.axes.len()], 1);
        for (stride, axis) in strides.iter_mut().zip(&self.axes).rev().filter(|(_, axis)| axis.level == level) {
            (*stride, count) = (count, count * axis.extent as isize);
        }
        self.accesses.push(Access { offset: 0, strides: strides.into() });
        self.push(Action::Index(self.accesses.len() - 1), DType::I64, level)
    }

    fn op(&mut self, op: Op, operands: &[Value]) -> Value {
        let instructions = &self.body.instructions;
        let level = operands.iter().map(|&operand| instructions[operand].level).max().unwrap();
        let dtype = op.result(instructions[operands[0]].dtype).unwrap();
        self.push(Action::Apply(Pointwise::Op(op), operands.into()), dtype, level)
    }

    fn reduce(&mut self, reducer: Reducer, operands: &[Value], level: usize) -> Value {
        self.push(Action::Reduce(reducer, operands.into()), self.body.instructions[operands[0]].dtype, level)
    }

    fn store_part(&mut self, reduction: Value, part: usize, dtype: DType) {
        let value = self.push(Action::Part(reduction, part), dtype.compute(), 0);
        self.store(value, dtype, 0);
    }
}

/// The elements that each operand has to spare for a gather.
const GATHERED: usize = 5;

pub fn map(k: &mut Sample, dtype: DType) {
    let [a, b, c] = [k.load(dtype, &[0], None), k.load(dtype, &[0], None), k.scalar(dtype)];
    let product = k.op(Op::Multiply, &[a, b]);
    let [sum, equal] = [k.op(Op::Add, &[product, c]), k.op(Op::Equal, &[a, b])];
    k.store(sum, dtype, 0);
    k.store(equal, DType::Bool, 0);
}

/// Combines three neighbours in the padded rows of a matrix.
pub fn stencil(k: &mut Sample, dtype: DType) {
    let pitch = k.axes[1].extent + 2;
    k.memory.push(random_memory(&mut k.rng, dtype, k.axes[0].extent * pitch));
    k.dtypes.push(dtype);
    let [a, b, c] = [0, 1, 2].map(|access| {
        k.accesses.push(Access { offset: access as isize, strides: [pitch as isize, 1][..].into() });
        k.push(Action::Load { pointer: 0, dtype, access, shift: None }, dtype.compute(), 0)
    });
    let value = k.op(Op::Fma, &[a, b, c]);
    k.store(value, dtype, 0);
}

/// Swaps two operands.
fn in_place(k: &mut Sample, dtype: DType) {
    let operands = [k.operand(dtype, &[0], true), k.operand(dtype, &[0], true)];
    let values = operands
        .map(|(pointer, access)| k.push(Action::Load { pointer, dtype, access, shift: None }, dtype.compute(), 0));
    for ((pointer, access), value) in operands.into_iter().rev().zip(values) {
        k.body.stores.push(Store { value, pointer, dtype, access, level: 0 });
    }
}

fn gather(k: &mut Sample, dtype: DType) {
    let shift = k.load(DType::I64, &[0], None);
    let count = k.memory[0].bytes.len() / 8;
    k.memory[0] = memory_of(0, (0..count).map(|_| Scalar::new(k.rng.i64(0..=GATHERED as i64))));
    let [taken, index] = [k.load(dtype, &[0], Some(shift)), k.index(0)];
    k.store(taken, dtype, 0);
    k.store(index, DType::I64, 0);
}

/// The same along each axis of a box, whose rows and planes are padded.
pub fn box_stencil(k: &mut Sample, dtype: DType) {
    let [planes, rows, row] = [0, 1, 2].map(|axis| k.axes[axis].extent + 1);
    k.memory.push(random_memory(&mut k.rng, dtype, planes * rows * row));
    k.dtypes.push(dtype);
    let strides = [(rows * row) as isize, row as isize, 1];
    let [a, b, c] = [0, 1, 2].map(|access| {
        k.accesses.push(Access { offset: strides[access], strides: strides[..].into() });
        k.push(Action::Load { pointer: 0, dtype, access, shift: None }, dtype.compute(), 0)
    });
    let value = k.op(Op::Fma, &[a, b, c]);
    k.store(value, dtype, 0);
}

/// Reads whole rows of a table, whose numbers another operand holds.
pub fn take_rows(k: &mut Sample, dtype: DType) {
    let (rows, width) = (k.axes[0].extent, k.axes[1].extent);
    k.memory.push(memory_of(0, (0..rows).map(|_| Scalar::new(k.rng.i64(0..rows as i64)))));
    k.memory.push(memory_of(0, (0..rows * width).map(|_| random_value(&mut k.rng, dtype))));
    k.dtypes.extend([DType::I64, dtype]);
    let accesses = [(0, [1, 0]), (width as isize, [0, 0]), (0, [0, 1])];
    k.accesses.extend(accesses.map(|(offset, strides)| Access { offset, strides: strides[..].into() }));
    let row = k.push(Action::Load { pointer: 0, dtype: DType::I64, access: 0, shift: None }, DType::I64, 0);
    let pitch = k.push(Action::Index(1), DType::I64, 0);
    let shift = Some(k.op(Op::Multiply, &[row, pitch]));
    let taken = k.push(Action::Load { pointer: 1, dtype, access: 2, shift }, dtype.compute(), 0);
    k.store(taken, dtype, 0);
}

pub fn sum(k: &mut Sample, dtype: DType) {
    let [x, start] = [k.load(dtype, &[0, 1], None), k.load(dtype, &[0], None)];
    let sum = k.reduce(Reducer::Fold(Op::Add), &[x], 0);
    let total = k.op(Op::Add, &[start, sum]);
    k.store(total, dtype, 0);
}

pub fn statistics(k: &mut Sample, dtype: DType) {
    let [x, index] = [k.load(dtype, &[0, 1], None), k.index(1)];
    let [zero, one] = [Scalar::new(0).cast(dtype.compute()), Scalar::new(1i64)].map(|value| k.constant(value));
    let whole = k.op(Op::Floor, &[x]);
    let moments = k.reduce(Reducer::Moments, &[x, zero, one], 0);
    let [greatest, least] =
        [k.reduce(Reducer::ArgMax, &[whole, index], 0), k.reduce(Reducer::Fold(Op::Minimum), &[x], 0)];
    k.store(moments, dtype.compute(), 0);
    k.store_part(moments, 1, dtype.compute());
    k.store_part(moments, 2, DType::I64);
    k.store_part(greatest, 1, DType::I64);
    k.store(least, dtype, 0);
}

/// Composes the maps x ↦ ax + b, which do not commute.
fn compose(k: &mut Sample, dtype: DType) {
    let mut program = Program::new(&[dtype, dtype]);
    program.results =
        vec![program.apply(Pointwise::Op(Op::Multiply), &[0, 2]), program.apply(Pointwise::Op(Op::Fma), &[1, 2, 3])];
    let [a, b] = [k.load(dtype, &[0, 1], None), k.load(dtype, &[1], None)];
    let odd = if dtype.is_float() {
        k.op(Op::Sign, &[a])
    } else {
        let one = k.constant(Scalar::new(1u32));
        k.op(Op::BitwiseOr, &[a, one])
    };
    let composed = k.reduce(Reducer::Custom(Arc::new(program)), &[odd, b], 0);
    k.store_part(composed, 1, dtype);
}

/// Ends a softmax over `level`, up to its division, and gives the terms and their sum.
fn exponentials(k: &mut Sample, x: Value, level: usize) -> [Value; 2] {
    let peak = k.reduce(Reducer::Fold(Op::Maximum), &[x], level - 1);
    let shifted = k.op(Op::Subtract, &[x, peak]);
    let terms = k.op(Op::Exp, &[shifted]);
    [terms, k.reduce(Reducer::Fold(Op::Add), &[terms], level - 1)]
}

pub fn softmax(k: &mut Sample, dtype: DType) {
    let (pointer, access) = k.operand(dtype, &[0, 1], true);
    let x = k.push(Action::Load { pointer, dtype, access, shift: None }, dtype.compute(), 1);
    let [terms, sum] = exponentials(k, x, 1);
    let value = k.op(Op::Divide, &[terms, sum]);
    k.body.stores.push(Store { value, pointer, dtype, access, level: 1 });
    k.store(sum, dtype.compute(), 0);
}

/// Statistics of each row's distances from its greatest element: two passes that store nothing for each element.
pub fn below_peak(k: &mut Sample, dtype: DType) {
    let [x, index] = [k.load(dtype, &[0, 1], None), k.index(1)];
    let [zero, one] = [Scalar::new(0).cast(dtype.compute()), Scalar::new(1i64)].map(|value| k.constant(value));
    let peak = k.reduce(Reducer::Fold(Op::Maximum), &[x], 0);
    let below = k.op(Op::Subtract, &[x, peak]);
    let [moments, least] =
        [k.reduce(Reducer::Moments, &[below, zero, one], 0), k.reduce(Reducer::ArgMin, &[below, index], 0)];
    k.store_part(moments, 1, dtype.compute());
    k.store_part(moments, 2, DType::I64);
    k.store_part(least, 1, DType::I64);
}

pub fn nearest(k: &mut Sample, dtype: DType) {
    let [point, centre, index] = [k.load(dtype, &[0, 2], None), k.load(dtype, &[1, 2], None), k.index(1)];
    let offset = k.op(Op::Subtract, &[point, centre]);
    let square = k.op(Op::Square, &[offset]);
    let distance = k.reduce(Reducer::Fold(Op::Add), &[square], 1);
    let nearest = k.reduce(Reducer::ArgMin, &[distance, index], 0);
    k.store(nearest, dtype.compute(), 0);
    k.store_part(nearest, 1, DType::I64);
}

fn nested_softmax(k: &mut Sample, dtype: DType) {
    let x = k.load(dtype, &[0, 1, 2], None);
    let [_, inner] = exponentials(k, x, 2);
    let [terms, sum] = exponentials(k, inner, 1);
    let value = k.op(Op::Divide, &[terms, sum]);
    k.store(value, dtype, 1);
}
