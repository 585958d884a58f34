//! Fused kernels give the reference's bits.

use std::sync::Arc;

use sateen_cuda::Cuda;
use sateen_math::{Complex, DType, Distribution, Formula, Op, Pointwise, Scalar, Visitor};
use sateen_plan::kernel::{Access, Action, Axis, Body, Instruction, Store};
use sateen_plan::reference::{self, Memory};
use sateen_plan::{Kernel, Task};

use crate::rig::{self, each_case, first_difference, gpu, memory_of, random_value};
use crate::samples::{self, Form, Sample};

fn check(cuda: &Cuda, case: usize, kernel: Kernel, mut memory: Vec<Memory>, dtypes: &[DType], scalars: &[Scalar]) {
    let (got, strategy) = rig::run(cuda, &Task::Kernel(kernel.clone()), &memory, scalars);
    reference::run(&kernel, &mut memory, scalars);
    for (pointer, &dtype) in dtypes.iter().enumerate() {
        if let Some(difference) = first_difference(dtype, &got[pointer], &memory[pointer]) {
            panic!("case {case}, pointer {pointer}: {difference}\n{strategy}\n{kernel:?}");
        }
    }
}

#[test]
fn random_kernels_match_the_reference() {
    let Some(cuda) = gpu() else { return };
    each_case(450, |seed| {
        let sample = Sample::random(seed);
        check(&cuda, seed, sample.kernel(), sample.memory, &sample.dtypes, &sample.scalars);
    });
}

/// A form, the extents of each level, and the axes' order in memory.
type Case = (Form, &'static [&'static [usize]], &'static [usize]);

/// Sizes at which the schedule changes, and which random samples are too small to reach.
pub const LARGE: &[Case] = &[
    (samples::stencil, &[&[37, 518]], &[0, 1]),
    (samples::statistics, &[&[], &[300_001]], &[0]),
    (samples::statistics, &[&[40], &[9000]], &[1, 0]),
    (samples::softmax, &[&[2], &[50_000]], &[0, 1]),
    (samples::softmax, &[&[12], &[20_000]], &[1, 0]),
    (samples::nearest, &[&[17_000], &[5], &[16]], &[0, 1, 2]),
    (samples::nearest, &[&[515], &[301], &[3]], &[0, 1, 2]),
    (samples::below_peak, &[&[3], &[50_001]], &[0, 1]),
    (samples::box_stencil, &[&[9, 21, 37]], &[0, 1, 2]),
    (samples::take_rows, &[&[700, 12]], &[0, 1]),
    (samples::take_rows, &[&[300, 6]], &[0, 1]),
    (samples::below_peak, &[&[5], &[32_768]], &[0, 1]),
    (samples::softmax, &[&[5], &[17_003]], &[0, 1]),
    (samples::sum, &[&[8200], &[1030]], &[0, 1]),
    (samples::sum, &[&[2], &[9_000_001]], &[0, 1]),
    (samples::sum, &[&[2100], &[9000]], &[0, 1]),
    (samples::statistics, &[&[1024], &[9001]], &[1, 0]),
    (samples::sum, &[&[270_001], &[70]], &[1, 0]),
];

#[test]
fn large_kernels_match_the_reference() {
    let Some(cuda) = gpu() else { return };
    each_case(LARGE.len(), |case| {
        let Some(&(form, extents, order)) = LARGE.get(case) else { return };
        let mut sample = Sample::new(extents, order);
        form(&mut sample, DType::F32);
        check(&cuda, case, sample.kernel(), sample.memory, &sample.dtypes, &sample.scalars);
    });
}

/// Every function with each compute dtype that it takes, and the dtypes of its operands.
pub fn formulas() -> Vec<(Pointwise, Vec<DType>)> {
    struct Operands;
    impl Visitor for Operands {
        type Output = Vec<DType>;
        fn visit<F: Formula>(self) -> Vec<DType> {
            use sateen_math::Element;
            [F::A::DTYPE, F::B::DTYPE, F::B::DTYPE][..F::ARITY].into()
        }
    }
    let others = [
        Pointwise::Select,
        Pointwise::Compose,
        Pointwise::StrongProduct,
        Pointwise::Above,
        Pointwise::MultiplyHigh,
        Pointwise::FmaOdd,
    ];
    let draws = [Distribution::Bits, Distribution::UniformF32, Distribution::UniformF64].map(Pointwise::Draw);
    let by_dtype = DType::ALL.iter().flat_map(|&dtype| [Pointwise::Cast(dtype), Pointwise::NextAfter(dtype)]);
    let functions = Op::ALL.iter().map(|&op| Pointwise::Op(op)).chain(others).chain(draws).chain(by_dtype);
    let typed = |function: Pointwise| {
        DType::ALL.iter().filter_map(move |&dtype| Some((function, function.dispatch(dtype, Operands)?)))
    };
    functions.flat_map(typed).collect()
}

/// One kernel that applies each of `formulas` to operands of its own, and the dtype of each pointer.
pub fn applying(formulas: &[(Pointwise, Vec<DType>)], extent: usize) -> (Kernel, Vec<DType>) {
    let (mut body, mut dtypes) = (Body::default(), Vec::new());
    for (function, operands) in formulas {
        let first = body.instructions.len();
        for &dtype in operands {
            let action = Action::Load { pointer: dtypes.len(), dtype, access: 0, shift: None };
            body.instructions.push(Instruction { action, dtype, level: 0 });
            dtypes.push(dtype);
        }
        let (value, dtype) = (body.instructions.len(), function.result(operands[operands.len() - 1]).unwrap());
        body.instructions.push(Instruction {
            action: Action::Apply(*function, (first..value).collect()),
            dtype,
            level: 0,
        });
        body.stores.push(Store { value, pointer: dtypes.len(), dtype, access: 0, level: 0 });
        dtypes.push(dtype);
    }
    let (axes, accesses) = (vec![Axis { extent, level: 0 }], vec![Access { offset: 0, strides: [1][..].into() }]);
    (Kernel::new(Arc::new(body), axes, accesses), dtypes)
}

#[test]
fn every_formula_matches_the_reference_on_special_values_and_random_bits() {
    const SPECIAL: [f64; 12] =
        [0.0, 0.5, 1.0, 2.0, 2.5, 65520.0, 2147483648.0, 1e19, 1e-40, 1e-310, f64::INFINITY, f64::NAN];
    let Some(cuda) = gpu() else { return };
    let formulas = formulas();
    each_case(formulas.len(), |case| {
        let (mut rng, extent) = (fastrand::Rng::with_seed(case as u64), 1 << 13);
        let (kernel, dtypes) = applying(formulas.get(case..=case).unwrap_or(&formulas[..1]), extent);
        let mut value = |dtype, i| {
            let [re, im] = [(); 2].map(|()| rng.choice(SPECIAL).unwrap() * if rng.bool() { 1.0 } else { -1.0 });
            match if i < extent / 2 { i % 3 } else { rng.usize(..3) } {
                0 => Scalar::new(Complex { re, im }).cast(dtype),
                1 => Scalar::from_bytes(dtype, &rng.u128(..).to_le_bytes()),
                _ => random_value(&mut rng, dtype),
            }
        };
        let memory = dtypes.iter().map(|&dtype| memory_of(0, (0..extent).map(|i| value(dtype, i)))).collect();
        check(&cuda, case, kernel, memory, &dtypes, &[]);
    });
}
