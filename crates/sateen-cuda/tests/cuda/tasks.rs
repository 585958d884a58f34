//! Scans against their definition.

use fastrand::Rng;
use sateen_math::reduce::tree;
use sateen_math::{DType, Op, Scalar};
use sateen_plan::Task;
use sateen_plan::task::Cumulative;

use crate::rig::{self, each_case, element, first_difference, gpu, memory_of, random_memory};

pub fn apply(op: Op, operands: &[Scalar]) -> Scalar {
    Scalar::apply(op, operands).unwrap()
}

/// Extents from `choices` whose product is at most `most`.
pub fn extents<const N: usize>(rng: &mut Rng, choices: &[usize], most: usize) -> [usize; N] {
    let draws = std::iter::repeat_with(|| std::array::from_fn(|_| *rng.choice(choices).unwrap()));
    { draws }.find(|extents| extents.iter().product::<usize>() <= most).unwrap()
}

pub fn random_scan(rng: &mut Rng) -> Cumulative {
    let [outer, length, inner] = extents(rng, &[1, 1, 1, 2, 3, 16, 37, 300, 1024, 5000, 70_001], 1 << 18);
    let dtype =
        rng.choice([DType::F32, DType::F32, DType::F64, DType::I64, DType::Complex64, DType::Complex128]).unwrap();
    Cumulative { op: if length < 100 && rng.bool() { Op::Multiply } else { Op::Add }, dtype, outer, length, inner }
}

#[test]
fn each_element_of_a_scan_has_the_bits_of_a_reduction() {
    let Some(cuda) = gpu() else { return };
    each_case(150, |seed| {
        let mut rng = Rng::with_seed(seed as u64);
        let scan @ Cumulative { op, dtype, outer, length, inner } = random_scan(&mut rng);
        let count = outer * length * inner;
        let memory = [(); 2].map(|()| random_memory(&mut rng, dtype, count));
        let mut sums: Vec<Scalar> = (0..count).map(|at| element(&memory[0], dtype, at as isize)).collect();
        let last = tree(length, |i| sums[i * inner], |a, b| apply(op, &[a, b]));
        for half in (0..length.next_power_of_two().ilog2()).map(|level| 1 << level) {
            for at in (0..count).filter(|at| (at / inner % length) & half != 0) {
                sums[at] = apply(op, &[sums[at - (at / inner % length % half + 1) * inner], sums[at]]);
            }
        }
        assert_eq!(Some(sums[(length - 1) * inner]), last);
        let (got, _) = rig::run(&cuda, &Task::Cumulative(scan.clone()), &memory, &[]);
        assert_eq!(first_difference(dtype, &got[1], &memory_of(memory[1].origin, sums)), None, "case {seed}: {scan:?}");
    });
}
